"""Two P-V studies side by side, such as before and after a reinforcement."""

from collections.abc import Mapping
from dataclasses import dataclass
from enum import IntEnum
from functools import cached_property
from math import inf, isclose
from typing import Any

import pyarrow as pa

from engine.errors import InputError, name_some
from engine.grid.contingencies import INTACT
from engine.powerflow.settings import listed_outages
from studies.core.tables import read_table
from studies.kinds.parameters.curves import CurveParameters
from studies.models import Status, Study
from studies.runs.parameter_text import in_words, readable_parameters

Row = dict[str, Any]

# A smaller change is within the accuracy to which a nose is found.
_MIN_CHANGE_PCT = 0.01
_TEXTS = ("contingency", "outcome", "before_end", "after_end")
_FLAGS = ("before_collapses_today", "after_collapses_today")
_COLUMNS = (
    "contingency", "outcome", "before_margin_pct", "after_margin_pct", "change_pct", "before_margin_mw",
    "after_margin_mw", "change_mw", "before_p_max_mw", "after_p_max_mw", "before_end", "after_end",
    "before_collapses_today", "after_collapses_today",
)  # fmt: skip
OUTCOMES = ("better", "worse", "unchanged", "no margin", "only before", "only after")


class Standing(IntEnum):
    """What it takes for the grid to solve after an outage, from the worst to the best."""

    NO_SOLUTION = 0
    EVERY_LOAD_LIGHTER = 1
    LESS_STRESS = 2
    SOLVES_TODAY = 3


def has_margins(study: Study) -> bool:
    return study.job.status == Status.SUCCEEDED and "margins" in study.job.tables


def differing(fields: Mapping[str, Any], before: Study, after: Study) -> list[dict[str, str]]:
    """Those of these parameters that the studies do not share, in words."""
    first, second = map(readable_parameters, (before, after))
    return [
        {"parameter": name, "label": str(field.label), "before": in_words(field, old), "after": in_words(field, new)}
        for name, field in fields.items()
        if _content(old := first.get(name)) != _content(new := second.get(name))
    ]


def _content(value: Any) -> Any:
    """A copy of a saved list no longer has the list's id once it has been run again."""
    return value["outages"] if isinstance(value, dict) and "outages" in value else value


@dataclass(frozen=True)
class Comparison:
    """Outages are matched by name. Each change is after less before."""

    before: Study
    after: Study

    def __post_init__(self) -> None:
        for study in (self.before, self.after):
            if not has_margins(study):
                why = "is not a P-V study" if study.job.status == Status.SUCCEEDED else f"is {study.job.status}"
                raise InputError(f"“{study}” has no margins to compare: it {why}.")

    @cached_property
    def _margins(self) -> list[dict[str, Row]]:
        """Each study's rows by name, the worst first."""
        sides = ([*map(_of_whole_load, rows)] if self._bases_differ else rows for rows in self._stored)
        return [{row["contingency"]: row for row in rows} for rows in sides]

    @cached_property
    def _stored(self) -> list[list[Row]]:
        return [read_table(study.job, "margins").to_pylist() for study in (self.before, self.after)]

    @cached_property
    def _bases_differ(self) -> bool:
        """Whether one study's margins are shares of the whole load, and the other's of a sink's."""
        return len({all(map(_is_of_whole_load, rows)) for rows in self._stored}) > 1

    @cached_property
    def rows(self) -> list[Row]:
        """The intact grid, then the outages by the lesser of their margins. Those with no margin found come first."""
        before, after = self._margins
        rows = [_row(name, before.get(name), after.get(name)) for name in before | after]
        return sorted(rows, key=lambda row: (row["contingency"] != INTACT.name, _least(row)))

    @property
    def table(self) -> pa.Table:
        types = dict.fromkeys(_COLUMNS, pa.float64())
        types |= dict.fromkeys(_TEXTS, pa.string()) | dict.fromkeys(_FLAGS, pa.bool_())
        return pa.Table.from_pylist(self.rows, pa.schema(types))

    @property
    def cured(self) -> list[str]:
        """The outages that collapse the grid at today's load before the change, and not after it."""
        return self._collapsing(before=True, after=False)

    @property
    def newly_collapsing(self) -> list[str]:
        return self._collapsing(before=False, after=True)

    def _collapsing(self, *, before: bool, after: bool) -> list[str]:
        return [row["contingency"] for row in self.rows[1:] if [row[flag] for flag in _FLAGS] == [before, after]]

    @property
    def counts(self) -> dict[str, int]:
        """Of the outages, by outcome."""
        outcomes = [row["outcome"] for row in self.rows[1:]]
        return {outcome.replace(" ", "_"): outcomes.count(outcome) for outcome in OUTCOMES}

    @property
    def least(self) -> dict[str, Row]:
        """Each study's worst row, among all of its own. It has no margin if it has no solution."""
        return {
            side: next(row for row in rows.values() if row["collapses_today"] or row["margin_pct"] is not None)
            for side, rows in zip(("before", "after"), self._margins, strict=True)
        }

    @property
    def without_margin(self) -> str:
        """In words, the outages that `least` passes over in either study."""
        rows = (row for side in self._margins for row in side.values())
        passed_over = (row["contingency"] for row in rows if row["margin_pct"] is None and not row["collapses_today"])
        return name_some(dict.fromkeys(passed_over))

    @property
    def least_change_mw(self) -> float | None:
        """None where the two least margins are not measured alike."""
        before, after = self.least.values()
        change_mw: float | None = _row("", before, after)["change_mw"]
        return change_mw

    @property
    def differences(self) -> list[dict[str, str]]:
        """The settings that differ, of those that a margin depends on. Differing outages show in the rows instead."""
        fields = {name: field for name, field in CurveParameters().fields.items() if name != "contingencies"}
        return differing(fields, self.before, self.after)

    @property
    def warnings(self) -> list[str]:
        """Reasons, besides the `differences`, why a change may not be due to the change in the grid."""
        warnings = []
        old, new = (rows[INTACT.name]["p_max_mw"] - rows[INTACT.name]["margin_mw"] for rows in self._margins)
        if not isclose(old, new, rel_tol=1e-4):
            warnings.append(f"Today's load differs: {old:,.1f} MW before and {new:,.1f} MW after.")
        if self._bases_differ:
            warnings.append("Only one study gives its margins in % of a sink's load. Here both are of the whole load.")
        first, second = (
            {outage.name: set(outage.elements) for outage in listed_outages(study.parameters["contingencies"])}
            for study in (self.before, self.after)
        )
        if redefined := [name for name, elements in first.items() if second.get(name, elements) != elements]:
            warnings.append(f"These outages have the same name but remove other elements: {name_some(redefined)}.")
        if len(self.rows) > 1 and self._margins[0].keys() & self._margins[1].keys() == {INTACT.name}:
            warnings.append("The studies have no outage in common, so only the intact grids are compared.")
        if (versions := (self.before.product_version, self.after.product_version))[0] != versions[1]:
            warnings.append(f"The studies were run by Gridlore {' and '.join(versions)}.")
        return warnings


def _of_whole_load(margin: Row) -> Row:
    known = margin["margin_pct"] is not None and margin["p_max_mw"]
    return margin | {"margin_pct": 100 * margin["margin_mw"] / margin["p_max_mw"]} if known else margin


def _is_of_whole_load(margin: Row) -> bool:
    return isclose(margin["margin_pct"] or 0, _of_whole_load(margin)["margin_pct"] or 0, abs_tol=_MIN_CHANGE_PCT)


def _row(name: str, before: Row | None, after: Row | None) -> Row:
    row: Row = dict.fromkeys(_COLUMNS) | dict.fromkeys(_TEXTS, "") | {"contingency": name}
    for side, margin in (("before", before), ("after", after)):
        row |= {f"{side}_{column}": value for column, value in (margin or {}).items() if f"{side}_{column}" in row}
    if before is None or after is None:
        return row | {"outcome": "only before" if before else "only after"}
    measured_alike = bool(before.get("every_load_lightened")) == bool(after.get("every_load_lightened"))
    if measured_alike and None not in (before["margin_pct"], after["margin_pct"]):
        row["change_pct"] = after["margin_pct"] - before["margin_pct"]
        row["change_mw"] = after["margin_mw"] - before["margin_mw"]
    return row | {"outcome": _outcome(before, after, row["change_pct"])}


def _outcome(before: Row, after: Row, change_pct: float | None) -> str:
    gain = _standing(after) - _standing(before)
    if gain and not (_searched_less(before, after) or _searched_less(after, before)):
        return "better" if gain > 0 else "worse"
    if change_pct is None:
        return "no margin"
    return "unchanged" if abs(change_pct) < _MIN_CHANGE_PCT else "better" if change_pct > 0 else "worse"


def _standing(margin: Row) -> Standing:
    if not margin["collapses_today"]:
        return Standing.SOLVES_TODAY
    if margin["margin_pct"] is None:
        return Standing.NO_SOLUTION
    return Standing.EVERY_LOAD_LIGHTER if margin.get("every_load_lightened") else Standing.LESS_STRESS


def _searched_less(margin: Row, other: Row) -> bool:
    """Whether the other's negative margin may be missing here only because this study never lightened every load."""
    fewer_loads_tried = "every_load_lightened" in other.keys() - margin.keys()
    return fewer_loads_tried and _standing(margin) == Standing.NO_SOLUTION and bool(other["collapses_today"])


def _least(row: Row) -> float:
    margins = [row[f"{side}_margin_pct"] for side in ("before", "after") if row[f"{side}_end"]]
    return -inf if None in margins else min(margins)
