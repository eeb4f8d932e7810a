"""How the name that a feed or a table writes is matched with a tag or a measurement."""

from collections.abc import Callable, Iterable, Sequence
from functools import cached_property

from engine.errors import name_some
from engine.tables.headings import heading_key, is_unit, loose_key, split_brackets


class AnyCase:
    """The exact spelling stands, and otherwise any letter case does. A name that fits two is neither of them."""

    def __init__(self, names: Iterable[str]) -> None:
        self._names = dict.fromkeys(names)

    def candidates(self, written: str) -> Sequence[str]:
        return [written] if written in self._names else self._by_case.get(heading_key(written), ())

    def find(self, written: str) -> str | None:
        found = self.candidates(written)
        return found[0] if len(found) == 1 else None

    def doubts(self, written: Sequence[str]) -> list[str]:
        """A sentence for each name that fits several, unless all of those are written too."""
        present = set(written)
        fitting = {name: self.candidates(name) for name in written}
        return [
            f"“{name[:80]}” could be {' or '.join(found[:5])}. Spell it exactly as one of them."
            for name, found in fitting.items()
            if len(found) > 1 and not present.issuperset(found)
        ]

    @property
    def alike(self) -> str:
        """In words, the names that differ only in their letter case."""
        return name_some(" and ".join(names[:5]) for names in self._by_case.values() if len(names) > 1)

    @cached_property
    def _by_case(self) -> dict[str, list[str]]:
        return self._grouped(heading_key)

    def _grouped(self, key: Callable[[str], str]) -> dict[str, list[str]]:
        groups: dict[str, list[str]] = {}
        for name in self._names:
            groups.setdefault(key(name), []).append(name)
        return groups


class Spelling(AnyCase):
    """For the cells of a table, which may also have spaces for underscores and hyphens, and a unit in brackets."""

    def candidates(self, written: str) -> Sequence[str]:
        if found := super().candidates(written) or self._loosely.get(loose_key(written)):
            return found
        name, unit = split_brackets(written)
        return self.candidates(name) if unit and is_unit(unit) else ()

    @cached_property
    def _loosely(self) -> dict[str, list[str]]:
        return self._grouped(loose_key)

    def columns(self, header: Sequence[str]) -> dict[int, str]:
        """The name of each column that has one. Beside U1_MW itself, U1-MW is something else."""
        found = {at: name for at, heading in enumerate(header) if (name := self.find(heading))}
        close = {at: name for at, name in found.items() if heading_key(header[at]) == heading_key(name)}
        taken = set(close.values())
        return {at: name for at, name in found.items() if at in close or name not in taken}

    def count(self, cells: Iterable[str]) -> int:
        worded = (cell for cell in set(cells) if not is_plain_number(cell) or cell in self._names)
        return len({name for cell in worded for name in self.candidates(cell)[:1]})


def is_plain_number(cell: str) -> bool:
    return not cell.strip("0123456789.,+-")
