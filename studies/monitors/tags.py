"""Tag maps: from the names, signs and units of SCADA or PMU data to measurements."""

from collections import Counter
from collections.abc import Container, Iterable, Sequence
from math import isnan, nan
from typing import Any, NamedTuple

from django.core.files.uploadedfile import UploadedFile
from rest_framework.exceptions import ValidationError

from engine.errors import InputError, name_some
from engine.measurements.readings import Snapshot, as_number
from engine.tables.headings import FACTOR, heading_key, is_remarks
from engine.tables.quality_flags import find_flags
from engine.tables.spelling import AnyCase, Spelling
from engine.tables.table import Table, find_header, header_fit
from engine.tables.tabular import MAX_BYTES, read_sheet
from engine.tables.ticks import chooses_rows, chosen_rows

MAX_TAGS = 20_000
COLUMNS = ("tag", "measurement", "sign", "scale")
Tag = dict[str, Any]


class TagTable(NamedTuple):
    tags: list[Tag]
    notes: list[str]
    row_numbers: Sequence[int]


class TagMap:
    def __init__(
        self, tags: Sequence[Tag], good_flags: Iterable[str], nominal: Container[str] = (), known: Sequence[str] = ()
    ) -> None:
        """The `nominal` measurements are words, which have no sign or scale. The `known` ones may be sent by name."""
        self._nominal = nominal
        self.targets = {tag["tag"]: (tag["measurement"], tag["sign"] * tag["scale"]) for tag in tags}
        self._mapped = {tag["measurement"] for tag in tags}
        self._good = {"", *(flag.casefold() for flag in good_flags)}
        self._flag_keys: dict[tuple[str, ...], dict[str, str]] = {}
        self._names = AnyCase([*self.targets, *known])
        self._spellings: dict[tuple[str, ...], dict[str, str]] = {}
        self._doubts: dict[tuple[str, ...], list[str]] = {}

    def target(self, name: str) -> str:
        return self.targets[name][0] if name in self.targets else name

    def respell(self, values: Snapshot) -> Snapshot:
        """A name matches in any letter case, unless the snapshot also has it as the map or the model spells it."""
        keys = tuple(values)
        if keys not in self._spellings:
            found = {key: self._names.find(key) for key in keys}
            counts = Counter(found.values())
            self._spellings[keys] = {
                key: name for key, name in found.items() if name and name not in values and counts[name] == 1
            }
        names = self._spellings[keys]
        return {names.get(key, key): value for key, value in values.items()} if names else values

    def doubts(self, values: Snapshot) -> list[str]:
        """On the names that were not used, since each fits several."""
        keys = tuple(values)
        if keys not in self._doubts:
            self._doubts[keys] = self._names.doubts(keys)
        return self._doubts[keys]

    def translate(self, values: Snapshot, expired: Sequence[str] = ()) -> tuple[dict[str, Any], dict[str, str]]:
        """The measurements, and by measurement the tags whose quality is bad or cannot be told.

        A name that is not in the map stands for itself. One bad value must not cost a live feed its whole snapshot,
        so whatever should be a number and is not counts as missing. So does an `expired` value, and one whose flag is.
        """
        values = self.respell(values)
        measurements: dict[str, Any] = {}
        flagged = {}
        flag_keys = self._flags_among(tuple(values))
        doubted = {owner for key, owner in flag_keys.items() if not self._is_good(values[key])}
        if expired:
            doubted.update(flag_keys[key] for key in expired if key in flag_keys)
            values = {**values, **dict.fromkeys(expired)}
        for name, given in values.items():
            if name in flag_keys:
                continue
            target, factor = self.targets.get(name, (name, 1))
            if name not in self.targets and name in self._mapped and target in measurements:
                continue  # The tag's value stands, in whichever order the two came.
            value, good = self._unwrapped(given) if isinstance(given, dict) else (given, True)
            if not good or (doubted and not doubted.isdisjoint(("", name.casefold(), target.casefold()))):
                value = None
                flagged[target] = name
            if target in self._nominal:
                measurements[target] = value
                continue
            number = None if isinstance(value, bool) and not target.endswith(".status") else as_number(value)
            measurements[target] = nan if number is None else number * factor
        return measurements, flagged

    def _flags_among(self, keys: tuple[str, ...]) -> dict[str, str]:
        if keys not in self._flag_keys:
            unmapped = [key for key in keys if key not in self.targets and key not in self._nominal]
            self._flag_keys[keys] = find_flags(unmapped, keys)
        return self._flag_keys[keys]

    def _unwrapped(self, given: dict[str, Any]) -> tuple[Any, bool]:
        """The value, and whether it is good. Any key but these two might be a flag that says otherwise."""
        parts = {key.casefold(): part for key, part in given.items()}
        understood = len(parts) == len(given) and parts.keys() <= {"value", "quality"}
        return parts.get("value"), understood and self._is_good(parts.get("quality"))

    def _is_good(self, flag: Any) -> bool:
        return flag is None or str(flag).strip().casefold() in self._good


def check_tags(tags: Sequence[Tag]) -> None:
    for column in ("tag", "measurement"):
        if twice := [name for name, count in Counter(tag[column] for tag in tags).items() if count > 1]:
            raise InputError(f"The {column} “{twice[0]}” is in the tag map more than once.")
    for tag in tags:
        if not 0 < tag["scale"] <= 1e12:
            raise InputError(f"The scale of “{tag['tag']}” must be above 0 and at most 1e12. Give the sign apart.")


def respelt(tags: Sequence[Tag], known: Sequence[str]) -> list[Tag]:
    """With each measurement spelt as a model knows it."""
    names = Spelling(known).columns([tag["measurement"] for tag in tags])
    return [tag | {"measurement": names[at]} if at in names else tag for at, tag in enumerate(tags)]


def read_tags(filename: str, data: bytes) -> TagTable:
    """From a table with the columns tag and measurement, and optionally sign and scale."""
    sheet = read_sheet(filename, data, lambda rows: header_fit(rows, _score))
    header_row = find_header(sheet.rows, _score)
    keys = [] if header_row is None else list(map(heading_key, sheet.rows[header_row]))
    if header_row is None or any(keys.count(name) > 1 for name in COLUMNS):
        raise InputError(f"{filename} needs a header with tag and measurement, and optionally sign and scale.")
    table = Table(filename, sheet, header_row)
    places = {name: keys.index(name) for name in COLUMNS if name in keys}
    choices = [at for at, heading in enumerate(table.header) if chooses_rows(heading)]
    others = [at for at, cells in enumerate(table.columns) if at not in (*places.values(), *choices) and any(cells)]
    if unknown := [f"“{table.header[at][:40]}”" for at in others if not is_remarks(table.header[at])]:
        raise InputError(
            f"{filename} has columns that would be ignored: {name_some(unknown)}. Use only {', '.join(COLUMNS)}."
        )
    table.note_unread(others)
    table.keep_rows(chosen_rows(table, choices))
    if len(table.rows) > MAX_TAGS:
        raise InputError(f"{filename} is over the limit of {MAX_TAGS:,} tags.")
    table.refuse_errors(places.values())
    tags: list[Tag] = [{name: row[places[name]] for name in ("tag", "measurement")} for row in table.rows]
    for name in ("sign", "scale"):
        numbers = _factors(table, places[name], name == "sign") if name in places else [1.0] * len(tags)
        for row, (tag, number) in enumerate(zip(tags, numbers, strict=True)):
            if isnan(number):
                raise InputError(f"The {name} of “{tag['tag']}” is not a number, in {table.place(row)}.")
            tag[name] = number
    return TagTable(tags, table.notes, table.row_numbers)


def read_tag_file(upload: "UploadedFile[bytes]") -> TagTable:
    table = read_tags(upload.name or "The file", upload.read(MAX_BYTES + 1))
    if not table.tags:
        raise ValidationError({"file": [f"{upload.name} has no tags below its header."]})
    return table


def _score(row: list[str]) -> int:
    keys = set(map(heading_key, row))
    return len(keys.intersection(COLUMNS)) if {"tag", "measurement"} <= keys else 0


def _factors(table: Table, at: int, are_signs: bool) -> list[float]:
    """An empty cell is 1, and a sign may be written alone."""
    if unit := table.layout.unit(at):
        raise InputError(f"The {table.header[at]} in {table.name} is a plain factor, and cannot be in “{unit[:40]}”.")
    if empty := table.columns[at].count(""):
        table.notes.append(f"Empty cells in the column {table.header[at]} count as 1: {empty:,}.")
    alone = ("", "+", "-", "−") if are_signs else ("",)
    cells = [f"{cell}1" if cell in alone else cell for cell in table.columns[at]]
    numbers: list[float] = table.numbers(at, FACTOR, cells).tolist()
    return numbers
