"""What to do when a rule raises the alarm: the actions that give most margin in some of that rule's own states."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from itertools import islice

import numpy as np
import pyarrow as pa

from engine.arrays import Ints
from engine.errors import InputError
from engine.grid.contingencies import INTACT, Contingency
from engine.learn.evaluation.validation import outcomes_of, scored
from engine.learn.models.rule_model import RuleModel
from engine.learn.samples import Samples
from engine.powerflow.solver import Solver
from engine.powerflow.states import StateSampler
from engine.voltage.actions.advice import UnsafeState, advise
from engine.voltage.actions.settings import ActionsSettings
from engine.voltage.critical import case_at
from engine.voltage.margins import trace_outage
from engine.voltage.rules.settings import VoltageRulesSettings
from engine.workflow.tables import table_of_rows

# A study spends one state on this for so many of its curves, which adds a few per cent to its time.
_CURVES_OF_A_STATE = 50
_MOST_STATES = 200
# A study of few curves still has some, and more of them on a small grid, where they take no time.
_FEWEST_STATES = 4, 12
_FEWEST_BUS_STATES = 6000
_STATES_OF_A_RULE = 2, 6
_LOOKED_AT = 20_000
# A state that is drawn again counts only if its margin is the sample's, to this share of its load.
_SAME_MARGIN = 0.01


@dataclass(frozen=True)
class Remedies:
    sampler: StateSampler
    settings: VoltageRulesSettings
    outages: Mapping[str, Contingency]
    samples: Samples

    def table(self, model: RuleModel, curves: int) -> pa.Table | None:
        """The rules with the most samples come first, where there are too many for all."""
        numbered = enumerate(model.rules.items(), 1)
        unsafe = sorted((each for each in numbered if each[1][1].label), key=lambda each: -each[1][1].support)
        rows = np.flatnonzero(scored(self.samples) & (self.samples.labels > 0))
        if not (unsafe and len(rows)):
            return None
        rows = np.random.default_rng(self.settings.seed).permutation(rows)[:_LOOKED_AT]
        outcomes = outcomes_of(model, self.samples, rows)
        fewest = np.clip(_FEWEST_BUS_STATES // self.sampler.solver.network.bus_count, *_FEWEST_STATES)
        budget = int(np.clip(curves // _CURVES_OF_A_STATE, fewest, _MOST_STATES))
        count = int(np.clip(budget // len(unsafe), *_STATES_OF_A_RULE))
        found = [
            (number, advice)
            for number, (outcome, _) in sorted(unsafe[: budget // count])
            for advice in advise(list(islice(self._states(rows[outcomes == outcome], count), count)))
        ]
        if not found:
            return None
        numbers, advices = zip(*found, strict=True)
        return table_of_rows(advices).add_column(0, "rule", pa.array(numbers))

    def _states(self, rows: Ints, count: int) -> Iterator[UnsafeState]:
        """From different curves. Twice as many are tried as are wanted."""
        firsts = np.sort(np.unique(self.samples.notes["curve"][rows], return_index=True)[1])
        return filter(None, map(self._state, rows[firsts][: 2 * count]))

    def _state(self, row: int) -> UnsafeState | None:
        """The sample as a case of its own, drawn again from its curve's seed."""
        note = {name: column[row].item() for name, column in self.samples.notes.items()}
        solver = self.sampler.solver_at(self.sampler.draw(np.random.default_rng([self.settings.seed, note["curve"]])))
        if (curve := trace_outage(solver, self.outages[note["contingency"]])[1]) is None:
            return None
        load_mw = curve.scenario.load_mw
        try:
            case = case_at(solver, curve, 1 + (note["load_mw"] - curve.scenario.sink_mw) / load_mw)
        except InputError:
            return None
        outage = self.outages[note.get("worst_outage", INTACT.name)]
        at_case = Solver(case, q_limits=self.settings.q_limits, stress=solver.stress, stop=solver.stop)
        allowed = ActionsSettings(allow=("setpoints", "shunts", "redispatch", "shedding"), shunts=self.settings.shunts)
        state = UnsafeState(at_case, outage, allowed)
        return state if abs(state.margin_mw - note["margin_mw"]) <= _SAME_MARGIN * load_mw else None
