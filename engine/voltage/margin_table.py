"""A study's table of margins, and what it says in brief."""

from collections.abc import Sequence
from dataclasses import dataclass, fields
from math import isnan, nan
from typing import Any

import pyarrow as pa

from engine.errors import name_some
from engine.grid.contingencies import INTACT
from engine.voltage.margins import NO_GENERATION, NO_SOURCE, Margin, rank


def margins_in(table: pa.Table) -> list[Margin]:
    names = [field.name for field in fields(Margin) if field.name in table.column_names]
    return [_margin(row) for row in table.select(names).to_pylist()]


def _margin(row: dict[str, Any]) -> Margin:
    cells: dict[str, Any] = {name: nan if cell is None else cell for name, cell in row.items()}
    return Margin(**cells)


def with_collapses(table: pa.Table) -> pa.Table:
    """A table that was stored without the column `collapses_today` gains it, and is ranked by it."""
    if "collapses_today" in table.column_names:
        return table
    ends = [
        NO_SOURCE if row.end == NO_GENERATION and "of the source" in row.note else row.end for row in margins_in(table)
    ]
    table = table.set_column(table.column_names.index("end"), "end", pa.array(ends))
    rows = margins_in(table)
    flags = pa.array([row.collapses_today for row in rows])
    table = table.add_column(table.column_names.index("load_mw"), "collapses_today", flags)
    return table.take(sorted(range(len(rows)), key=lambda at: rank(rows[at].end, rows[at].margin_pct)))


@dataclass(frozen=True)
class Summary:
    """What the page, the log and the workbook lead with."""

    ranked: Sequence[Margin]

    @property
    def worst(self) -> Margin:
        return next(row for row in self.ranked if row.collapses_today or not isnan(row.margin_pct))

    @property
    def least_mw(self) -> Margin:
        """The ranking is by per cent, and an outage that cuts off load has fewer MW in each."""
        if self.worst.collapses_today:
            return self.worst
        return min((row for row in self.ranked if not isnan(row.margin_mw)), key=lambda row: row.margin_mw)

    @property
    def worst_margin_pct(self) -> float | None:
        return None if isnan(self.worst.margin_pct) else self.worst.margin_pct

    @property
    def collapsing(self) -> list[str]:
        """The outages after which today's load has no solution."""
        return [row.contingency for row in self.ranked if row.collapses_today and row.contingency != INTACT.name]

    @property
    def failed(self) -> list[str]:
        """The other outages that have no margin."""
        return [row.contingency for row in self.ranked if isnan(row.margin_pct) and not row.collapses_today]

    @property
    def collapse_warning(self) -> str:
        if not self.collapsing:
            return ""
        return f"The grid collapses at today's load after {name_some(self.collapsing)}."

    @property
    def direction_warning(self) -> str:
        names = [row.contingency for row in self.ranked if row.every_load_lightened]
        if not names:
            return ""
        return f"After {name_some(names)} the study's direction has no solution, so the margin lightens every load."

    def answer(self, load: str = "the load") -> str:
        """The least margin in MW, in plain sentences. `load` is what the study raises."""
        worst = self.worst
        outages = len(self.ranked) - 1
        if worst.contingency == INTACT.name:
            when = "In the intact grid"
        elif outages == 1:
            when = f"After {worst.contingency}"
        else:
            when = f"After {worst.contingency}, the worst of {outages:,} outages"
        if isnan(worst.margin_mw):
            sentences = [f"{when}, the grid has no solution at today's load, and no margin was found."]
        elif worst.margin_mw < 0:
            load = "the whole load" if worst.every_load_lightened else load
            sentences = [f"{when}, the voltage collapses today: {load} is {-worst.margin_mw:,.1f} MW too high."]
        else:
            sentences = [f"{when}, {load} can grow by {worst.margin_mw:,.1f} MW before the voltage collapses."]
        if worst.weakest_bus:
            sentences.append(f"The weakest bus there is {worst.weakest_bus}.")
        if (least := self.least_mw).margin_mw < worst.margin_mw - 0.05:
            sentences.append(f"In MW, the margin is least for {least.contingency}: {least.margin_mw:,.1f} MW.")
        if self.failed:
            sentences.append(f"No margin was found for {name_some(self.failed)}, which may be worse.")
        return " ".join(sentences)

    def sentences(self) -> list[str]:
        worst = self.worst
        least = f"The least margin is {worst.margin_pct:.1f}% ({worst.contingency})."
        if self.worst_margin_pct is None:
            least = f"The worst outage is {worst.contingency}, after which no solution was found."
        sentences = [self.collapse_warning, least, self.direction_warning]
        if self.failed:
            sentences.append(f"No nose was found for {name_some(self.failed)}. The margins table says why.")
        return list(filter(None, sentences))
