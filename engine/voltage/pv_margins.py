"""The workflow of P-V margins: how much more load the grid carries, intact and after each outage."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from math import inf, isnan, nan
from typing import NamedTuple

import numpy as np

from engine.errors import InputError
from engine.grid.contingencies import Contingency
from engine.grid.describing import about_buses
from engine.grid.network import Network
from engine.grid.selection import Interface, between, parse_interface, select_buses
from engine.powerflow.settings import CurveSettings
from engine.powerflow.solver import Curve
from engine.voltage.curves import CurveWorkflow, MarginSummary
from engine.voltage.limits import watching_limits
from engine.voltage.margins import Margin, margins, trace_outage, with_limits
from engine.voltage.reactive import NO_MARGIN_TODAY, qv_curve
from engine.workflow.settings import Names
from engine.workflow.steps import Chunking, Step
from engine.workflow.tables import Tables, table_of, table_of_rows

MAX_QV_BUSES = 200


@dataclass(frozen=True, kw_only=True)
class PvMarginsSettings(CurveSettings):
    interfaces: Names = ()
    qv_buses: Names = ()

    def watched_interfaces(self, network: Network) -> list[Interface]:
        found = [parse_interface(network, text) for text in self.interfaces]
        if self.sink:
            sink = select_buses(network, self.sink)
            found.append(between(network, "into the sink", ~sink, sink))
        return found

    def watched_buses(self, network: Network) -> list[int]:
        buses: list[int] = np.flatnonzero(select_buses(network, self.qv_buses)).tolist()
        if len(buses) > MAX_QV_BUSES:
            raise InputError(f"That makes {len(buses):,} Q-V buses. The limit is {MAX_QV_BUSES}.")
        return buses


class InterfaceFlow(NamedTuple):
    contingency: str
    interface: str
    today_mw: float
    at_nose_mw: float


class QvMargin(NamedTuple):
    contingency: str
    bus: str
    margin_mvar: float
    vm_pu: float
    note: str
    bus_at: str


@dataclass(frozen=True)
class Traced:
    margins: list[Margin]
    flows: list[InterfaceFlow]
    qv_margins: list[QvMargin]


@dataclass(frozen=True)
class MarginsResult:
    summary: MarginSummary
    tables: Tables


class PvMargins(CurveWorkflow[MarginsResult]):
    settings: PvMarginsSettings
    steps = (
        Step("plan", "Solving the intact grid"),
        Step("trace_margins", "Tracing P-V curves", 98, chunked=True),
        Step("finish", "Ranking the outages"),
    )

    def plan(self) -> Chunking:
        """Outages that fit in one chunk are left to the last step: handing them on takes as long as many curves."""
        chunking = self.plan_outages(effort=1 + len(self._buses))
        if chunking.count > 1:
            self.schedule(self.trace_margins, chunking.count)
        return chunking

    def trace_margins(self, chunk: int) -> Traced:
        outages = [self.outages[item] for item in self.result(self.plan).items_in(chunk)]
        if not (self._interfaces or self._buses):
            return Traced(margins(self.solver, outages), [], [])
        solver = watching_limits(self.solver)
        traced = Traced([], [], [])
        for outage in outages:
            margin, curve = trace_outage(solver, outage)
            traced.margins.append(with_limits(solver, margin, curve))
            if curve is not None or margin.collapses_today:
                traced.flows.extend(self._flows(outage, curve))
                traced.qv_margins.extend(self._qv_margin(outage, curve, bus) for bus in self._buses)
        return traced

    def finish(self) -> MarginsResult:
        parts = list(self.results(self.trace_margins)) or [self.trace_margins(0)]
        rows = [row for part in parts for row in part.margins]
        self.log_margins(rows)
        qv_margins = [row for part in parts for row in part.qv_margins]
        qv_margins.sort(key=lambda row: -inf if isnan(row.margin_mvar) else row.margin_mvar)
        more: dict[str, Sequence[NamedTuple]] = {
            "interfaces": [row for part in parts for row in part.flows],
            "qv_margins": qv_margins,
        }
        tables = {name: table_of_rows(table) for name, table in more.items() if table}
        summary = self.margin_summary(rows)
        if summary.today:
            limits = [vars(limit) for limit in (summary.today, *summary.lower_limits)]
            tables["transfer_limit"] = table_of({name: [row[name] for row in limits] for name in limits[0]})
        return MarginsResult(summary, Tables({"margins": self.margin_table(rows)} | tables))

    @cached_property
    def _buses(self) -> list[int]:
        return self.settings.watched_buses(self.network)

    @cached_property
    def _interfaces(self) -> list[Interface]:
        return self.settings.watched_interfaces(self.network)

    def _flows(self, outage: Contingency, curve: Curve | None) -> Iterator[InterfaceFlow]:
        if curve is None or not self._interfaces:
            yield from (InterfaceFlow(outage.name, interface.name, nan, nan) for interface in self._interfaces)
            return
        solver = self.solver
        today = solver.states_at(curve, np.ones(1))
        solved = solver.quantities([*today, curve.states[-1]])
        for interface in self._interfaces:
            # Each flow is metered at the end that it leaves from.
            sent, returned = (solved.branch_mva(interface.branches, end=end).real for end in (0, 1))
            flows = np.where(interface.signs > 0, sent, returned).sum(axis=1).tolist()
            yield InterfaceFlow(outage.name, interface.name, flows[0] if today else nan, flows[-1])

    def _qv_margin(self, outage: Contingency, curve: Curve | None, bus: int) -> QvMargin:
        name = self.network.bus_names[bus]
        row = QvMargin(outage.name, name, nan, nan, NO_MARGIN_TODAY, about_buses(self.network, [bus]))
        if curve is None:
            return row
        try:
            found = qv_curve(self.solver, curve, bus)
        except InputError as error:
            return row._replace(note=str(error))
        return row._replace(margin_mvar=found.margin_mvar, vm_pu=float(found.vm_pu[-1]), note="")
