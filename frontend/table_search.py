"""Finding a table's rows by any name that the product gives an element, and putting names in their natural order."""

import re
from dataclasses import dataclass

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from engine.arrays import Ints

# How well a row answers a search, best first. A row is ABOUT the element that its first text names.
ABOUT, NAMES, CONTAINS, MISSES = range(4)
_KINDS = {
    "bus": ("bus",),
    "branch": ("branch", "line"),
    "line": ("branch", "line"),
    "transformer": ("branch",),
    "gen": ("gen",),
    "generator": ("gen",),
    "unit": ("gen",),
}
_KIND_AND_ID = re.compile(rf"({'|'.join(_KINDS)})[. ]+(.+)")
_DIGITS = 20


def column_kind(column: str) -> str:
    """The kind of element whose bare ids a column may hold, as `from_bus` holds "14" for bus.14."""
    ending = column.rpartition("_")[2]
    return ending if ending in ("bus", "line") else ""


def _folded(cells: pa.Array | pa.ChunkedArray) -> pa.Array:
    """Files pad their names with spaces, which a page shows as one."""
    return pc.utf8_lower(pc.replace_substring_regex(cells, r"\s\s+", " "))


def _distinct(cells: pa.ChunkedArray) -> tuple[pa.Array, Ints]:
    """A column's texts, once each, and each row's place among them. Long tables repeat few texts."""
    encoded = cells.fill_null("").combine_chunks().dictionary_encode()
    return _folded(encoded.dictionary), encoded.indices.to_numpy()


def natural_ranks(cells: pa.ChunkedArray) -> pa.Array:
    """They put bus 2 before bus 10. An empty cell has none, so that it comes last in either direction."""
    texts, places = _distinct(cells)
    padded = pc.replace_substring_regex(texts, r"\d+", "0" * _DIGITS + r"\0")
    keys = pc.replace_substring_regex(padded, rf"0*(\d{{{_DIGITS}}})", r"\1")
    return pc.if_else(pc.equal(texts, ""), None, pc.rank(keys, tiebreaker="dense")).take(places)


@dataclass(frozen=True)
class Search:
    exact: list[str]
    """Whole cells, such as "bus.14"."""
    parts: list[str]
    """Parts of cells."""
    bus: str = ""
    """The id of a bus whose branches, units and measurements count too."""
    similar: tuple[str, ...] = ()
    """Buses whose names contain the words."""

    @classmethod
    def of(cls, words: str, buses: pa.Table | None = None) -> "Search":
        """`buses` has the `bus` and `name` of each, for a table that knows them only by number."""
        words = " ".join(words.lower().split())
        named = _KIND_AND_ID.fullmatch(words)
        kinds, key = (_KINDS[named[1]], named[2]) if named else (("bus", "branch", "line", "gen"), words)
        elements = [f"{kind}{joint}{key}" for kind in kinds for joint in ". "]
        called, similar = _buses_called(words, key, buses) if buses else ([], [])
        parts = [words, *elements] if named else [words]
        return cls([words, *elements, *called], parts, key if "bus" in kinds else "", tuple(similar))

    def grades(self, table: pa.Table) -> Ints:
        grades = np.full(table.num_rows, MISSES)
        texts = [name for name in table.column_names if pa.types.is_string(table[name].type)]
        for name in texts:
            cells, places = _distinct(table[name])
            found = self._grades(cells, column_kind(name), ABOUT if name == texts[0] else NAMES)
            grades = np.minimum(grades, found[places])
        return grades

    def _grades(self, cells: pa.Array, kind: str, best: int) -> Ints:
        full = pc.binary_join_element_wise(f"{kind}.", cells, "") if kind else cells
        exact = [pc.is_in(each, pa.array(self.exact, pa.string())) for each in (cells, full)]
        related = [pc.match_substring_regex(cells, self._at_bus)] if self.bus else []
        partly = [pc.match_substring(cells, part) for part in self.parts]
        partly += [pc.starts_with(full, part) for part in self.parts[1:]]
        partly += [pc.is_in(each, pa.array(self.similar, pa.string())) for each in (cells, full)]
        grades = np.full(len(cells), MISSES)
        for grade, tests in ((CONTAINS, partly), (NAMES, related), (best, exact)):
            for passed in tests:
                grades[passed.to_numpy(zero_copy_only=False)] = grade
        return grades

    @property
    def _at_bus(self) -> str:
        bus = "".join(rf"\x{{{ord(letter):x}}}" for letter in self.bus)
        return rf"\b(gen[. ]{bus}-|branch[. ]{bus}-|branch[. ][^-]+-{bus}-|bus[. ]{bus}($|[., ]))"


def _buses_called(words: str, key: str, buses: pa.Table) -> tuple[list[str], list[str]]:
    """Those with this very name, with or without their number before it, and those whose names contain it."""
    ids, names = _folded(buses["bus"]), _folded(buses["name"])
    elements = pc.binary_join_element_wise("bus.", ids, "")
    with_number = pc.binary_join_element_wise(ids, names, " ")
    called = pc.or_(pc.is_in(names, pa.array([words, key])), pc.equal(with_number, key))
    return elements.filter(called).to_pylist(), elements.filter(pc.match_substring(names, words)).to_pylist()
