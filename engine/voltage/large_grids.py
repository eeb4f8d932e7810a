"""How a study that learns from many states keeps within bounds on a large grid: fewer states, and fewer outages."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace
from functools import cached_property
from math import inf
from typing import Annotated

import numpy as np
from msgspec import Meta

from engine.arrays import Floats
from engine.errors import InputError
from engine.grid.contingencies import INTACT, Contingency
from engine.grid.network import DEAD
from engine.powerflow.equations import VOLTS
from engine.powerflow.newton import Point
from engine.powerflow.scenario import TEXTBOOK
from engine.powerflow.settings import CurveSettings
from engine.powerflow.solver import Curve, Solver
from engine.powerflow.states import StateSampler
from engine.voltage.curves import CurveWorkflow, MarginSummary, curve_seconds, curve_to_nose
from engine.voltage.margins import Margin
from engine.voltage.screen import screen_effort
from engine.voltage.worst_outage import solution_after
from engine.workflow.steps import Chunking, Outcome, Step

LARGE_BUSES = 2500
ALL_OUTAGES = 100_000
# What a worker can hold and learn from in 2 GB.
MAX_VALUES = 100_000_000
# The least that is kept of a long list, and what is kept on a grid that is only just large.
_USUAL_OUTAGES = 100, 1200
# Outages are weighed with the stressed load at this share of the nose's.
_NEAR_NOSE = 0.99
# A stream of random numbers apart from the states' own.
_NOSES = 3

WEIGHING_STEPS = (
    Step("count_outages", "Listing the outages", 0.1),
    Step("weigh_outages", "Finding the outages that matter most", 2, chunked=True),
)


def usual_share(bus_count: int) -> float:
    """Of the usual number of states or outages, what a grid of this size gets."""
    return min(LARGE_BUSES / bus_count, 1.0)


@dataclass(frozen=True, kw_only=True)
class ScaledSettings(CurveSettings):
    max_outages: Annotated[int, Meta(ge=1, le=ALL_OUTAGES)] | None = None
    """Of a longer list, those that matter most are kept. None for all, or fewer on a large grid."""

    def most_outages(self, bus_count: int) -> int:
        fewest, most = _USUAL_OUTAGES
        usual = max(int(most * usual_share(bus_count)), fewest) if bus_count > LARGE_BUSES else ALL_OUTAGES
        return self.max_outages or usual


def weight_of(solver: Solver, outage: Contingency, before: Point) -> float:
    """The sum of the voltage falls that it causes where the load grows. Infinite if it leaves no solution."""
    if (after := solution_after(solver, outage, before)) is None:
        return inf
    scenario, point = after
    fall_pu = (before.z[VOLTS] - point.z[VOLTS])[solver.system.place] * (scenario.kind != DEAD)
    return float(fall_pu[list(solver.stress.sink) or slice(None)].clip(min=0).sum())


class ScaledWorkflow(CurveWorkflow[Outcome]):
    """Its steps begin with `WEIGHING_STEPS`."""

    settings: ScaledSettings

    @property
    def is_large(self) -> bool:
        """Varied states of a large grid also collapse far from where the case does, so a study must watch there too."""
        return self.network.bus_count > LARGE_BUSES

    @property
    def chosen(self) -> dict[str, float]:
        """Of the settings that were left empty, the values that follow from the grid. No step need have run."""
        narrows = self.kept_count < len(self.outages) - 1
        return {"max_outages": self.kept_count} if narrows and not self.settings.max_outages else {}

    @property
    def refusal(self) -> str:
        """Why the study would not fit in a worker, if it would not. No step need have run."""
        return ""

    @property
    def kept_count(self) -> int:
        """How many outages are kept, unless more than that leave no solution near the nose."""
        return min(len(self.outages) - 1, self.settings.most_outages(self.network.bus_count))

    @property
    def weighed_count(self) -> int:
        listed = len(self.outages) - 1
        return listed if listed > self.kept_count else 0

    @property
    def weighing_seconds(self) -> float:
        return screen_effort(self.weighed_count) * curve_seconds(self.network, TEXTBOOK)

    @property
    def _weighed(self) -> Chunking:
        count = self.weighed_count
        return self.chunking(count, effort=screen_effort(count) / count if count else 1)

    def count_outages(self) -> None:
        if refusal := self.refusal:
            raise InputError(refusal)
        self.schedule(self.weigh_outages, self._weighed.count)

    @cached_property
    def _locked(self) -> Solver:
        """One power flow cannot tell where regulators would stand."""
        return self.solver.with_stress(replace(self.solver.stress, taps=False, shunts=False))

    @cached_property
    def _near_nose(self) -> Point:
        self.require_intact_curve()
        curve = self._locked.curve(self._locked.intact)
        lightest = curve.scenario.lightest
        loading = lightest + _NEAR_NOSE * (curve.k_max - lightest)
        if not (points := self._locked.points_at(curve, np.array([loading]))):
            raise InputError("The outages cannot be weighed near this grid's nose. Raise `max_outages`, or list fewer.")
        return points[0]

    def weigh_outages(self, chunk: int) -> Floats:
        self._locked.stop = self.stop
        outages = (self.outages[1 + item] for item in self._weighed.items_in(chunk))
        return np.array([weight_of(self._locked, outage, self._near_nose) for outage in outages])

    @cached_property
    def kept(self) -> list[Contingency]:
        """The intact grid first. Where some outages are left out, the weightiest of the others come first."""
        if not self.weighed_count:
            return self.outages
        weights = np.concatenate(list(self.results(self.weigh_outages)))
        count = max(self.kept_count, np.isinf(weights).sum())
        return [INTACT, *(self.outages[1 + at] for at in np.argsort(-weights, kind="stable")[:count])]

    @cached_property
    def left_out(self) -> list[Contingency]:
        names = {outage.name for outage in self.kept}
        return [outage for outage in self.outages if outage.name not in names]

    def describe_kept(self) -> str:
        """Empty if no outage was left out."""
        if not self.left_out:
            return ""
        return (
            f"Of {len(self.outages) - 1:,} outages, the {len(self.kept) - 1:,} that matter most in the case were kept. "
            f"The case survives each of the others at {_NEAR_NOSE:.0%} of the load at which it collapses."
        )

    def drawn_noses(self, sampler: StateSampler, numbers: Iterable[int], seed: int) -> Iterator[Curve]:
        """The curves of some states, after each of the kept outages in turn. They are none of the study's own."""
        for number in numbers:
            state = sampler.draw(np.random.default_rng([seed, number, _NOSES]))
            if curve := curve_to_nose(sampler.solver_at(state), self.kept[number % len(self.kept)]):
                yield curve

    def margin_summary(self, rows: list[Margin]) -> MarginSummary:
        return replace(super().margin_summary(rows), kept=self.describe_kept())

    def plan_kept(self, effort: float) -> Chunking:
        """Raises InputError unless the intact grid has a curve."""
        size = self.plan_outages(effort).size
        if self.left_out:
            self.log(self.describe_kept())
        return Chunking(len(self.kept), size)
