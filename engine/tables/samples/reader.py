"""From a planner's table to samples, with an account of every column that is not learned from."""

import re
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from typing import IO

import numpy as np
import pyarrow.compute as pc

from engine.arrays import Array, Floats
from engine.errors import InputError, name_some
from engine.learn.checks.ranges import Guards
from engine.learn.samples import Samples, unused_name
from engine.measurements.attributes import Attribute, compute
from engine.measurements.quantities import PLAUSIBLE
from engine.stop import StopFlag
from engine.tables.headings import heading_key, is_remarks
from engine.tables.numbers import percent_note
from engine.tables.samples import screening
from engine.tables.samples.batches import BatchedTable, read_batches
from engine.tables.samples.columns import NUMBER, TEXT, TIME, Column, as_text, encode, kind_of, table_mark
from engine.tables.samples.labels import Choices, Labels, from_bands, from_values
from engine.tables.samples.naming import Named, difference, name_column
from engine.tables.table import error_note

MAX_CATEGORIES = 255
_ONLY_MEASURED = "Leave out a column that is a result of the study and cannot be measured in operation."
_OUTAGE = re.compile("contingenc|outage", re.IGNORECASE)


@dataclass
class Report:
    warnings: list[str] = field(default_factory=list)
    left_out: dict[str, str] = field(default_factory=dict)
    """By heading, the reason."""
    decisive: list[str] = field(default_factory=list)
    """The attributes that were kept although each alone gives the label."""


@dataclass(frozen=True)
class Imported:
    samples: Samples
    safe_class: str | None
    basis: str
    plausible: dict[str, tuple[float, float]]
    report: Report


def preview(name: str, file: IO[bytes], rows: int = 4) -> tuple[list[dict[str, object]], list[str]]:
    """Each column's heading, its first cells, what it holds, and why it would be left out as far as they show.

    Also gives the notes on what was read.
    """
    table = read_batches(name, file)
    batch = next(table.batches, None)
    if batch is None:
        raise InputError(f"{name} has no rows below its header.")
    columns: list[dict[str, object]] = []
    for heading, cells in zip(table.header, batch, strict=True):
        if heading:
            kind = kind_of(cells)
            text = as_text(cells)
            values = pc.unique(text.drop_null())
            columns.append(
                {
                    "heading": heading,
                    "cells": [(cell or "")[:40] for cell in text[:rows].to_pylist()],
                    "kind": kind,
                    "values": encode(values)[1] if len(values) <= 10 else [],
                    "reason": "it is a time" if kind == TIME else screening.by_heading(name_column(heading)),
                }
            )
    return columns, table.notes


def read_samples(name: str, file: IO[bytes], choices: Choices, stop: StopFlag | None = None) -> Imported:
    table = read_batches(name, file, choices.label)
    header = table.header
    label = _find(name, header, choices.label)
    group = _find(name, header, choices.group) if choices.group else None
    unwanted, keep = ({_find(name, header, one) for one in names} for names in (choices.leave_out, choices.keep))
    if group == label:
        raise InputError("The group must be another column than the label.")
    report = Report()
    named = {at: name_column(heading) for at, heading in enumerate(header)}
    columns = {label: Column(header[label], NUMBER if choices.band_edges else TEXT)}
    for at, heading in enumerate(header):
        reason = "you left it out" if at in unwanted else None if at in keep else screening.by_heading(named[at])
        if at == group:
            columns[at] = Column(heading, TEXT)
        elif at != label and reason:
            report.left_out[heading] = reason
        elif at != label:
            columns[at] = Column(heading, (NUMBER if named[at].is_measurement else None) if heading else TEXT)
    for at, column in columns.items():
        column.unit = table.layout.unit(at) if column.kind != TEXT else ""
    _gather(name, table, columns, label, report, stop)

    notes: dict[str, Array] = {}
    if choices.band_edges:
        margin = notes[unused_name(header[label], ["steered"])] = columns.pop(label).take_numbers()
        labels = from_bands(margin, header[label], choices)
    else:
        labels = from_values(columns.pop(label).text(), header[label], choices)
    report.warnings += labels.warnings
    groups = {}
    if group is not None:
        note = unused_name(header[group], ["steered", "margin_pct", *notes])  # Training knows these two by name.
        notes[note] = _groups(columns.pop(group), report)
        schemes = ["unseen_states", "unseen_contingencies"] if _OUTAGE.search(header[group]) else ["unseen_states"]
        groups = dict.fromkeys(schemes, note)

    # Memory is taken as rows of this are filled, while the columns give theirs up.
    values = np.empty((len(columns), len(labels.codes)))
    found = list[Named]()
    for at, column in columns.items():
        row = values[len(found)]
        forced = at in keep
        one = _attribute(column, named[at], row, report, at, forced)
        if one and (forced or not _leaks(one, column.heading, row, labels, header[label], report)):
            found.append(one)
    attributes = _with_angle_differences(found, values, report)
    if not attributes:
        reasons = [f"“{heading}” ({reason})" for heading, reason in report.left_out.items()]
        raise InputError(f"{name} has no column to learn from. Left out: {name_some(reasons) or 'none'}.")
    samples = Samples(tuple(attributes), values[: len(attributes)].T, labels.classes, labels.codes, notes, groups)
    _add_warnings(samples, report)
    return Imported(samples, labels.safe_class, labels.basis, _plausible(found), report)


def _find(name: str, header: Sequence[str], heading: str) -> int:
    keys = list(map(heading_key, header))
    key = heading_key(heading)
    if not key or key not in keys:
        raise InputError(f"{name} has no column “{heading}”. Its columns: {name_some(list(filter(None, header)))}.")
    return keys.index(key)


def _gather(
    name: str, table: BatchedTable, columns: dict[int, Column], label: int, report: Report, stop: StopFlag | None
) -> None:
    """Rows with no label are passed over."""
    first_row = 0
    rows = 0
    unlabelled = 0
    shown = "." if table.sheet.mark == "." else None
    for batch in table.batches:
        if stop:
            stop.check()
        shown = shown or table_mark([batch[at] for at, column in columns.items() if column.kind != TEXT])
        wanted = as_text(batch[label], columns[label].kind).is_valid().to_numpy(zero_copy_only=False)
        if not wanted.all():
            filled = [as_text(cells.filter(~wanted)).is_valid().to_numpy(zero_copy_only=False) for cells in batch]
            unlabelled += int(np.any(filled, axis=0).sum())
        for at, column in columns.items():
            column.add(batch[at], wanted, shown or table.sheet.mark, first_row)
        first_row = first_row + len(wanted)
        rows = rows + int(wanted.sum())
    if not rows:
        raise InputError(f"{name} has no row with a value under “{columns[label].heading}”.")
    report.warnings += table.notes
    in_percent = [column for column in columns.values() if column.in_percent and not column.unit]
    report.warnings += [percent_note(f"“{column.heading}”", column.in_percent) for column in in_percent[:5]]
    if errors := [cell for column in columns.values() for cell in column.errors]:
        report.warnings.append(error_note(errors))
    if unlabelled:
        report.warnings.append(f"{unlabelled:,} of the rows had no label and could not be used.")


def _groups(column: Column, report: Report) -> Array:
    codes, names = encode(column.text())
    if len(np.unique(codes)) < 2:
        raise InputError(f"The group “{column.heading}” has one value, so no group could be held out.")
    if empty := int((codes < 0).sum()):
        report.warnings.append(f"The rows with no “{column.heading}” ({empty:,}) count as one group.")
    return np.array([*names, ""], object)[codes]


def _attribute(column: Column, named: Named, values: Floats, report: Report, at: int, keep: bool) -> Named | None:
    """Fills in `values`. None if the column is left out."""
    heading = column.heading or f"column {at + 1}"
    reason = None
    if column.kind == NUMBER:
        values[:] = column.take_numbers()
        if np.isnan(values).all():
            reason = "it is empty"
        elif named.is_measurement:
            _drop_impossible(named.attribute, values, report)
        elif not keep:
            reason = screening.by_values(named, values)
    elif column.kind == TEXT:
        cells = column.text()
        distinct = pc.count_distinct(cells).as_py()
        if not column.heading:
            report.left_out |= {heading: "it has no heading"} if distinct else {}
            return None
        if distinct > MAX_CATEGORIES or (not keep and distinct > max(len(cells) / 2, 10)):
            reason = f"it is text with {distinct:,} different values, too many for a rule"
        else:
            codes, categories = encode(cells)
            values[:] = np.where(codes < 0, np.nan, codes)
            named = replace(named, attribute=replace(named.attribute, unit="", categories=tuple(categories)))
    else:
        reason = "it is a time" if column.kind else "it is empty"
    if reason:
        report.left_out[heading] = reason
    return None if reason else named


def _drop_impossible(attribute: Attribute, values: Floats, report: Report) -> None:
    """A model refuses such a reading, so it is not learned from either. Tools write -9999 for "no solution"."""
    low, high = Guards((attribute,), np.empty(0), plausible=PLAUSIBLE).possible_readings[:, 0]
    wrong = (values < low) | (values > high)
    if count := int(wrong.sum()):
        example = f"“{attribute.name}” is {values[wrong][0]:g}, outside {low:g} to {high:g}"
        if 2 * count > (~np.isnan(values)).sum():
            raise InputError(f"{example}, and so are most of its values. Check its unit.")
        report.warnings.append(f"{example}. Such values ({count:,}) count as missing.")
        values[wrong] = np.nan


def _leaks(named: Named, heading: str, values: Floats, labels: Labels, label: str, report: Report) -> bool:
    if named.angle_family:
        return False
    reason, decides = screening.giveaway(named, values, bool(named.attribute.categories), labels.codes, label)
    if not reason and screening.restates_label(named, values, labels):
        reason = screening.RESTATES_LABEL
    if not reason and named.attribute.categories and is_remarks(heading):
        reason = "it holds remarks"
    if reason:
        report.left_out[heading] = reason
    elif decides:
        report.decisive.append(named.attribute.name)
    return bool(reason)


def _with_angle_differences(found: list[Named], values: Floats, report: Report) -> list[Attribute]:
    """Angles may have any reference, so each is taken relative to one of its kind. Moves up the rows of `values`."""
    attributes: list[Attribute | None] = [one.attribute for one in found]
    for family in dict.fromkeys(one.angle_family for one in found if one.angle_family):
        members = [at for at, one in enumerate(found) if one.angle_family == family]
        members.sort(key=lambda at: (not found[at].attribute.name.startswith("pre.meter.v"), found[at].attribute.name))
        # The most complete; of those, the tool's own reference, which never varies; of a feeder's, a steady voltage.
        base = min(members, key=lambda at: (np.isnan(values[at]).sum(), np.nanmax(values[at]) > np.nanmin(values[at])))
        for at in set(members) - {base}:
            attributes[at] = relative = difference(found[at], found[base])
            values[at] = compute([relative], values[[at, base]].T)[:, 0]
        attributes[base] = None
        report.left_out[found[base].attribute.name] = (
            "the other angles are taken relative to it" if len(members) > 1 else "an angle alone has no reference"
        )
    kept = {at: attribute for at, attribute in enumerate(attributes) if attribute}
    if len({attribute.name for attribute in kept.values()}) < len(kept):
        raise InputError("The table holds an angle difference as well as the angles that it is made of. Leave one out.")
    for position, at in enumerate(kept):
        values[position] = values[at]
    return list(kept.values())


def _plausible(found: list[Named]) -> dict[str, tuple[float, float]]:
    """The ranges go by a part of a name, which a column of the planner's own, such as "status", may share."""
    others = {part for one in found if not one.is_measurement for part in one.attribute.name.split(".")}
    return {ending: limits for ending, limits in PLAUSIBLE.items() if ending not in others}


def _add_warnings(samples: Samples, report: Report) -> None:
    # Only the first few are named, and a copy of the label is the least expected.
    copies = (screening.RESTATES_LABEL, screening.MARKS_ONE_CLASS)
    left_out = sorted(report.left_out.items(), key=lambda item: item[1] not in copies)
    if unasked := [f"“{name}” ({why})" for name, why in left_out if not why.startswith(("you", "the"))]:
        report.warnings.append(f"Not learned from: {name_some(unasked)}.")
    if report.decisive:
        report.warnings.append(decisive_warning(report.decisive))
    results = [one.name for one in samples.attributes if screening.is_named_like_result(one.name)]
    if results := [f"“{name}”" for name in results if name not in report.decisive]:
        report.warnings.append(f"Named like a result, yet learned from: {name_some(results)}. {_ONLY_MEASURED}")
    columns = zip(samples.attributes, samples.values.T, strict=True)
    if sparse := [f"“{attribute.name}”" for attribute, values in columns if np.isnan(values).mean() > 0.1]:
        report.warnings.append(
            f"Over a tenth of the cells are empty in {name_some(sparse)}. Where its rules need a missing value, a "
            "model with a safe class may give no answer, and that counts as wrong."
        )
    measured = not all(attribute.categories for attribute in samples.attributes)
    if (
        measured
        and not samples.groups
        and (count := screening.repeated_rows(samples.values)) > 10 + len(samples.labels) / 20
    ):
        report.warnings.append(
            f"{count:,} rows repeat an earlier one. If they are copies, the accuracy on random folds flatters the "
            "rules: remove them, or choose a group column."
        )


def decisive_warning(names: Sequence[str]) -> str:
    return f"The label follows from {name_some(f'“{name}”' for name in names)} alone. {_ONLY_MEASURED}"
