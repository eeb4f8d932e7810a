"""The steps with which every workflow on P-V curves begins: solve the intact grid, and rank the outages."""

from collections.abc import Iterable
from dataclasses import dataclass, fields
from functools import cached_property
from math import isnan

import pyarrow as pa

from engine.errors import InputError, name_some
from engine.grid.contingencies import INTACT, Contingency
from engine.grid.describing import about_buses, about_outage
from engine.grid.limits import Limits
from engine.grid.network import Network
from engine.powerflow.scenario import Stress
from engine.powerflow.settings import CurveSettings, chosen_outages
from engine.powerflow.solver import Curve, Solver
from engine.powerflow.states import StateSampler
from engine.powerflow.variation import Variation
from engine.voltage.margin_table import Summary
from engine.voltage.margins import Margin, rank, trace_outage
from engine.voltage.transfer.today import LimitToday, limit_today
from engine.workflow.steps import Chunking, Outcome, Workflow
from engine.workflow.tables import table_of

# A curve takes about this long, in seconds: a fixed part, and a part for each bus. Regulators multiply it.
_CURVE_SECONDS = 3e-4
_BUS_SECONDS = 4e-6
_REGULATED = 10
_CHUNK_SECONDS = 0.7


def curve_seconds(network: Network, stress: Stress) -> float:
    regulated = len(network.regulators.setting) and (stress.taps or stress.shunts)
    return (_CURVE_SECONDS + _BUS_SECONDS * network.bus_count) * (_REGULATED if regulated else 1)


def curve_to_nose(solver: Solver, contingency: Contingency = INTACT) -> Curve | None:
    """The curve that `trace_outage` gives, without its long search for the reason where there is none."""
    try:
        scenario = solver.scenario(contingency)
    except InputError:
        return None
    if not scenario.load_growth_mva.any():
        return None
    curve = solver.curve(scenario)
    return curve if curve.has_nose else None


@dataclass(frozen=True, kw_only=True)
class MarginSummary(LimitToday):
    """What a result's page says of the margins."""

    assumptions: str
    intact: Margin
    worst: str
    """Of the outages that have a curve."""
    worst_margin_pct: float
    outages: int
    negative: int
    """How many collapse today."""
    short_today: int
    """How many leave too little capacity for today's load."""
    failed: int
    kept: str = ""
    """Which outages of a long list were kept. Empty if all were."""


class CurveWorkflow(Workflow[Outcome]):
    settings: CurveSettings

    def __init__(self, network: Network, settings: CurveSettings) -> None:
        self.network = network
        self.settings = settings

    @property
    def solver(self) -> Solver:
        self._solver.stop = self.stop
        return self._solver

    @cached_property
    def _solver(self) -> Solver:
        return self.settings.solver(self.network)

    @cached_property
    def _chosen(self) -> tuple[list[Contingency], list[str]]:
        return chosen_outages(self.network, self.settings.contingencies)

    @property
    def outages(self) -> list[Contingency]:
        """The intact grid first."""
        return self._chosen[0]

    def chunking(self, items: int, effort: float) -> Chunking:
        """`effort` is the cost of an item, in plain curves."""
        seconds = effort * curve_seconds(self.network, self.solver.stress)
        return Chunking(items, max(int(_CHUNK_SECONDS / seconds), 1))

    def require_intact_curve(self) -> Margin:
        """Raises InputError unless the intact grid has one."""
        intact, curve = trace_outage(self.solver, INTACT)
        if curve is None:
            hint = " Textbook assumptions lift the slack's limits." if self.solver.stress.ratings else ""
            raise InputError(f"The intact grid has no P-V curve. {intact.note}{hint}")
        return intact

    def plan_outages(self, effort: float) -> Chunking:
        """Raises InputError unless the intact grid has a curve."""
        intact = self.require_intact_curve()
        outages, idle = self._chosen
        if idle:
            self.log(f"Left out, being out of service already: {name_some(idle, 20)}.")
        self.log(f"The intact grid collapses at {intact.p_max_mw:,.0f} MW. Outages to study: {len(outages) - 1:,}.")
        return self.chunking(len(outages), effort)

    @cached_property
    def outages_by_name(self) -> dict[str, Contingency]:
        return {outage.name: outage for outage in self.outages}

    def limits_of(self, topologies: Iterable[Contingency], variation: Variation) -> Limits:
        """The network's operating limits, with the topologies that a model was trained on."""
        solver = self.solver
        scenarios = ((outage, solver.scenario(outage)) for outage in topologies)
        statuses = ((outage, left.closed, left.running) for outage, left in scenarios)
        return Limits.of(self.network, statuses, StateSampler(solver, variation).switching())

    def log_margins(self, rows: list[Margin]) -> None:
        for sentence in Summary(_ranked(rows)).sentences():
            self.log(sentence)

    def margin_table(self, rows: list[Margin]) -> pa.Table:
        """The worst first."""
        ranked = _ranked(rows)
        names = [field.name for field in fields(Margin)]
        names.insert(names.index("load_mw"), "collapses_today")
        columns = {name: [getattr(row, name) for row in ranked] for name in names}
        network = self.network
        columns["outage_at"] = [about_outage(network, self.outages_by_name[row.contingency]) for row in ranked]
        weakest = set(columns["weakest_bus"])
        about = {name: about_buses(network, [bus]) for bus, name in enumerate(network.bus_names) if name in weakest}
        columns["weakest_bus_at"] = [about.get(row.weakest_bus, "") for row in ranked]
        return table_of(columns)

    def margin_summary(self, rows: list[Margin]) -> MarginSummary:
        """`rows` starts with the intact grid."""
        ranked = _ranked(rows)
        worst_curve = next(row for row in ranked if not isnan(row.margin_pct))
        return MarginSummary(
            **vars(limit_today(self.solver, self.outages_by_name, rows)),
            assumptions=self.settings.describe_stress(),
            intact=rows[0],
            worst=worst_curve.contingency,
            worst_margin_pct=worst_curve.margin_pct,
            outages=len(rows) - 1,
            negative=len(Summary(ranked).collapsing),
            short_today=sum(row.p_capacity_mw < row.load_mw for row in rows[1:]),
            failed=sum(isnan(row.margin_pct) for row in rows),
        )


def _ranked(rows: list[Margin]) -> list[Margin]:
    return sorted(rows, key=lambda row: rank(row.end, row.margin_pct))
