"""Damaged input gives a result or a message, and nothing else. `python -m benchmarks.fuzz` tries many more."""

import pytest

from tests.parsers import PARSERS, damaged_input, is_accepted, sound_input


@pytest.mark.parametrize("name", PARSERS)
def test_damaged_input_is_read_or_refused(name):
    PARSERS[name].parse(sound_input(name))
    tries = max(6, min(60, 200_000 // len(sound_input(name))))
    assert not all([is_accepted(name, damaged_input(name, number)) for number in range(tries)])  # noqa: C419
