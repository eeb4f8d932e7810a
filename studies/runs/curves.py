"""Any one curve of a finished study. It is traced again when asked for, which takes less than storing them all.

The last few are kept, since each part of a result page asks for the same two. A worker traces a large network's.
"""

from dataclasses import dataclass, fields
from functools import cached_property, lru_cache
from threading import Lock
from typing import Any

import numpy as np
import pyarrow as pa
from django.http import Http404

from engine.errors import InputError
from engine.grid.contingencies import list_contingencies
from engine.grid.network import Network
from engine.grid.selection import select_buses
from engine.powerflow.solver import Curve, Solver
from engine.voltage.critical import critical_case
from engine.voltage.limits import LimitEvent, reactive_limit_order
from engine.voltage.margins import follow_outage
from engine.voltage.reactive import qv_curve
from engine.voltage.weak_buses import WeakBus, weak_buses
from engine.workflow.tables import table_of_rows
from studies.core.tables import margin_summary
from studies.kinds.parameters.outages import study_outages
from studies.models import Status, Study
from studies.networks.solvers import study_solver

_POINTS = 30
# Each point is a power flow, so a large network's figures get fewer.
_FEWEST_POINTS = 15
_BUS_POINTS = 150_000
_KEPT_STUDIES = 2
_KEPT_CURVES = 3


@dataclass(frozen=True)
class Traced:
    outage: str
    solver: Solver
    curve: Curve
    worst_k: float
    """The loading at the study's worst nose. All its curves are drawn from one load, below that nose."""
    every_load_lightened: bool

    @property
    def drawn_points(self) -> int:
        return int(np.clip(_BUS_POINTS // self.solver.network.bus_count, _FEWEST_POINTS, _POINTS))

    def bus(self, name: str = "") -> int:
        """The bus with this id or name; by default the weakest."""
        if name := name.strip()[:200]:
            return int(select_buses(self.solver.network, [f"bus.{name.removeprefix('bus.')}"]).argmax())
        return self.solver.network.bus_names.index(self.solver.weakest_bus(self.curve))

    def pv(self, bus: int, points: int = _POINTS) -> dict[str, Any]:
        k_max = self.curve.k_max
        lightest = self.curve.scenario.lightest
        # A nose that was found with every load lightened is off this curve.
        worst_k = self.worst_k if self.worst_k > lightest else 1
        start = lightest + 0.9 * (min(k_max, worst_k, 1) - lightest)
        # The points crowd towards the nose, where the curve bends.
        loadings = k_max - (k_max - start) * np.linspace(1, 0, points, endpoint=False) ** 2
        solved = self.solver.quantities([*self.solver.states_at(self.curve, loadings), self.curve.states[-1]])
        return {"load_mw": solved.k * self.curve.scenario.load_mw, "vm_pu": solved.vm_pu[:, bus]}

    def qv(self, bus: int, points: int = _POINTS) -> dict[str, Any]:
        found = qv_curve(self.solver, self.curve, bus, points)
        return {"q_mvar": found.q_mvar, "vm_pu": found.vm_pu}

    def reactive_limits(self) -> dict[str, Any]:
        events = reactive_limit_order(self.solver, self.curve)
        return {field.name: [getattr(event, field.name) for event in events] for field in fields(LimitEvent)}

    def weak_buses(self) -> list[WeakBus]:
        return weak_buses(self.solver, self.curve)

    def table(self, name: str, bus: str = "") -> pa.Table:
        if name == "reactive_limits":
            return pa.table(self.reactive_limits())
        if name == "weak_buses":
            return table_of_rows(self.weak_buses())
        at_a_bus = {"pv": self.pv, "qv": self.qv}
        if name not in at_a_bus:
            raise Http404(f"A curve has no table “{name}”. Its tables: pv, qv, reactive_limits, weak_buses.")
        return pa.table(at_a_bus[name](self.bus(bus)))

    def critical_case(self) -> Network:
        return critical_case(self.solver, self.curve)


class _Tracer:
    """Of one study. Requests that come together wait for one tracing."""

    def __init__(self, study: Study) -> None:
        self.study = study
        self.lock = Lock()
        self.trace = lru_cache(_KEPT_CURVES)(self._trace)

    @cached_property
    def _solver(self) -> Solver:
        return study_solver(self.study)

    def _trace(self, name: str) -> Traced:
        solver = self._solver
        job = self.study.job
        listed = next((contingency for contingency in study_outages(self.study) if contingency.name == name), None)
        margin, curve = follow_outage(solver, listed or list_contingencies(solver.network, [name])[-1])
        if curve is None or not curve.has_nose:
            raise InputError(f"{name} has no curve. {margin.note}")
        worst = next(row for row in margin_summary(job).ranked if row.contingency == job.facts["worst"])
        return Traced(margin.contingency, solver, curve, worst.p_max_mw / worst.load_mw, margin.every_load_lightened)


@lru_cache(maxsize=_KEPT_STUDIES)
def _tracer(study: Study, margins_file: str) -> _Tracer:
    """A deleted study's number may be given again, but never its file's name."""
    return _Tracer(study)


def trace_again(study: Study, outage: str = "") -> Traced:
    """By default, the curve with the least margin."""
    if study.job.status != Status.SUCCEEDED or "margins" not in study.job.tables:
        raise Http404("This study has no P-V curves.")
    tracer = _tracer(study, study.job.tables["margins"])
    with tracer.lock:
        return tracer.trace(outage.strip()[:2000] or study.job.facts["worst"])
