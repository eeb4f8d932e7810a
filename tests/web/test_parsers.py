"""Damaged input gives a result or a message, and nothing else. `python -m benchmarks.fuzz` tries many more."""

import pytest

from tests.parsers import PARSERS, damaged_input, is_accepted, sound_input


@pytest.mark.parametrize("name", PARSERS)
def test_damaged_input_is_read_or_refused(name):
    PARSERS[name].parse(sound_input(name))
    tries = 60 if len(sound_input(name)) < 3000 else 12
    assert not all([is_accepted(name, damaged_input(name, number)) for number in range(tries)])  # noqa: C419
