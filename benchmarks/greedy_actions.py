"""A plan by brute force, with no sensitivities: trace a step of every action, and take the one that gives most.

It has the same levers, costs and limits as Gridlore's search. The step that pays best is repeated for as long as it
pays better than the runner-up did, and the last one is cut back to just reach the target. Where a limit bars a step, a
quarter of it is tried, and redispatch is tried against the unit whose opposite step paid best. Load is shed once
nothing else helps.
"""

from copy import copy
from math import inf

import numpy as np

from engine.grid.changes import Changes
from engine.grid.contingencies import INTACT
from engine.powerflow import continuation
from engine.powerflow.changes import changed
from engine.powerflow.equations import K
from engine.powerflow.guides import NO_GUIDE
from engine.powerflow.scenario import TEXTBOOK, build_scenario
from engine.voltage.actions.estimates import Estimates
from engine.voltage.actions.levers import Levers
from engine.voltage.actions.trial import NO_MARGIN, Traced, Trial
from engine.voltage.margins import follow_outage
from engine.voltage.worst_outage import point_at, solution_after

# By control, in the lever's own amounts: 0.01 pu, or 20 MW. The others move by whole steps.
STEPS = {"vm_set_pu": 1.0, "p_mw": 20.0, "load_mw": 20.0}
# MW of margin for each unit of control, below which a step does not count as helping.
LEAST_RETURN = 0.05
# A step's curve is traced from this share of the present nose, where it has a solution there.
NEAR_NOSE = 0.98


class Greedy:
    def __init__(self, network, settings):
        start = Trial(settings.solver(network), settings.contingencies)
        self.levers = Levers(start.solver.system, settings)
        self.estimates = Estimates(start, self.levers)
        self.unsolved = [name for name in start.lowest() if start.margin_mw(name) == NO_MARGIN]
        self.order = []
        self.here = self.estimates.start
        self.margin_mw = self._worst_mw(self.here)
        self._low = np.where(self.levers.least > 0, self.levers.least, self.levers.low)
        self._is_mw = np.array([lever.kind == "redispatch" for lever in self.levers.each])
        self._lookups = {}

    def reach(self, target_mw):
        for shedding in (False, True):
            while self.margin_mw < target_mw and self._advance(target_mw, shedding):
                pass
        return self

    def _worst_mw(self, tried):
        worst = tried.trial.lowest(first=self.order, without=self.unsolved)[0]
        self.order = list(dict.fromkeys([worst, *self.order]))
        return tried.trial.margin_mw(worst)

    def _steps(self, shedding):
        levers, amounts = self.levers, self.here.amounts
        for index, lever in enumerate(levers.each):
            is_off = lever.needs and not amounts[levers.needs[index]]
            if levers.sheds[index] != shedding or is_off or (levers.opens[index] and amounts[levers.opens].any()):
                continue
            for way, end in ((1, lever.high), (-1, self._low[index])):
                if way * (end - amounts[index]) > 1e-3:
                    size = 1 if lever.whole else STEPS.get(lever.control, 10.0)
                    yield way * size * (np.arange(len(levers)) == index)

    def _after(self, step):
        return self.levers.rounded((self.here.amounts + step).clip(self._low, self.levers.high))

    def _control(self, amounts):
        return self.levers.cost @ abs(amounts - self.here.amounts)

    def _at_most(self, step, outage, near):
        """Its return after the outage that is now the worst, which no other outage can improve on."""
        amounts = self._after(step)
        moved = [(self.levers.each[index], amounts[index]) for index in np.flatnonzero(step)]
        if moved[0][0].control == "running":
            tried = self.estimates.attempt(amounts)
            margin_mw = tried.trial.margin_mw(outage.name) if tried else NO_MARGIN
        else:
            changes = {name: value for lever, amount in moved for name, value in lever.changes(amount).items()}
            margin_mw = _margin_mw(self._solver_with(changes), outage, near)
        return (margin_mw - self.margin_mw) / max(self._control(amounts), 1e-9)

    def _solver_with(self, changes):
        """It shares the present solver's pattern, which is far quicker than a variant."""
        solver = self.here.trial.solver
        if (names := tuple(changes)) not in self._lookups:
            self._lookups[names] = Changes(solver.network, names)
        lookup = self._lookups[names]
        lookup.network = solver.network
        probe = copy(solver)
        for cached in ("_start", "schedule"):
            vars(probe).pop(cached, None)
        schedule = changed(solver.base.schedule, lookup, np.array(list(changes.values())))
        probe.base = build_scenario(solver.system, TEXTBOOK, INTACT, schedule)
        probe = probe.with_stress(solver.stress)
        probe.scenario = lambda outage, _=None: build_scenario(probe.system, probe.stress, outage, probe.schedule)
        return probe

    def _return(self, step):
        """With every outage and every limit. Also the state that it leads to, and its margin."""
        amounts = self._after(step)
        too_much = amounts[self.levers.sheds].sum() > self.levers.most_shed_mw
        tried = None if too_much or not self._control(amounts) else self.estimates.attempt(amounts)
        if tried is None or not tried.is_clean:
            return -inf, None, -inf
        margin_mw = self._worst_mw(tried)
        return (margin_mw - self.margin_mw) / self._control(amounts), tried, margin_mw

    def _best_step(self, shedding):
        """What it returns and leads to, the step, and the most that any other can return."""
        trial = self.here.trial
        outage = trial.outages[trial.lowest(first=self.order, without=self.unsolved)[0]]
        curve = trial.trace(outage.name).curve
        near = point_at(trial.solver, curve, NEAR_NOSE * curve.k_max)
        waiting = [(self._at_most(step, outage, near), step, True) for step in self._steps(shedding)]
        waiting.sort(key=lambda each: -each[0])
        partners = [step for _, step, _ in waiting if step[self._is_mw].any()]
        best = (0 if shedding else LEAST_RETURN), None, None, None
        while waiting and waiting[0][0] > best[0]:
            bound, step, may_vary = waiting.pop(0)
            found = self._return(step)
            if found[0] > best[0]:
                best = *found, step
            elif found[1] is None and may_vary and not step[self.levers.whole].any():
                opposite = (other for other in partners if other.sum() * step[self._is_mw].sum() < 0)
                pairs = [step + other for other in opposite if not other @ step][:1]
                waiting += [
                    (bound, step / 4, False),
                    *((self._at_most(pair, outage, near), pair, False) for pair in pairs),
                ]
                waiting.sort(key=lambda each: -each[0])
        return *best, waiting[0][0] if waiting else 0

    def _advance(self, target_mw, shedding):
        gives, tried, margin_mw, step, runner_up = self._best_step(shedding)
        if step is None:
            return False
        while gives > max(0.9 * runner_up, 0 if shedding else LEAST_RETURN):
            if margin_mw >= target_mw and not step[self.levers.whole].any():
                tried, margin_mw = self._cut_back(tried, margin_mw, target_mw)
            self.here, self.margin_mw = tried, margin_mw
            if margin_mw >= target_mw:
                break
            gives, tried, margin_mw = self._return(step)
        return True

    def _cut_back(self, tried, margin_mw, target_mw):
        step = tried.amounts - self.here.amounts
        share = (target_mw - self.margin_mw) / (margin_mw - self.margin_mw)
        for more in (1.01, 1.1, 1.5):
            _, shorter, shorter_mw = self._return(step * min(share * more, 1))
            if shorter_mw >= target_mw:
                return shorter, shorter_mw
        return tried, margin_mw


def _margin_mw(solver, outage, near):
    if near is None or not (solved := solution_after(solver, outage, near)):
        return Traced(*follow_outage(solver, outage)).margin_mw
    scenario, start = solved
    points, _ = continuation.trace(scenario.equations, start, NO_GUIDE, solver.stop.cell)
    return (points[-1].z[K] - 1) * scenario.load_mw
