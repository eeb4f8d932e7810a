"""The settings of transient rules, and the experiment that they ask for."""

import textwrap
from collections.abc import Mapping
from dataclasses import dataclass
from math import ceil
from typing import Annotated, ClassVar, Literal

import numpy as np
from msgspec import Meta

from engine.arrays import Ints
from engine.errors import InputError, SettingError, name_some
from engine.grid.network import Network
from engine.learn.recipe import Recipe
from engine.learn.steps.miss_cost import COSTS
from engine.powerflow.settings import LoadLevel, SetpointScatter, StateSettings, TapSteps, listed_outages
from engine.results import MAX_BASIS
from engine.transient.disturbances import EventSettings
from engine.transient.fleet import Fleet
from engine.transient.locations import units_at
from engine.transient.rules.sampling import LONGEST_S, Experiment
from engine.transient.rules.sites import Sites
from engine.transient.swings import STABLE
from engine.transient.written_events import EVENTS
from engine.workflow.settings import Names, Percent, Seed

FOLDS = 5
# Where the user names no faults for preventive rules, so many of the most severe are taken.
CHOSEN_FAULTS = 3
_MAX_PREVENTIVE_FAULTS = 200
_MIN_STATES = 10
_SUM_TERMS = 8
_TRIPS = {"reclosed": (False,), "tripped": (True,), "either": (False, True)}
_ENDINGS = {
    "reclosed": "reclosed, so the rules do not hold for one that is left open",
    "tripped": "left open",
    "either": "reclosed or left open",
}
_UNJUDGED = {
    "synchronism": "synchronism",
    "damping": "damping",
    "voltage": "voltage recovery",
    "frequency": "frequency",
}

ClearingTime = Annotated[float, Meta(ge=0.01, le=LONGEST_S)]


@dataclass(frozen=True, kw_only=True)
class TransientRulesSettings(EventSettings, StateSettings):
    preset: Literal["operations", "published"] = "operations"
    mode: Literal["post_fault", "preventive"] = "post_fault"
    faults: Names = ()
    clearing_high_s: ClearingTime | None = None
    clearing_low_s: ClearingTime = 0.05
    line_faults: Literal["either", "reclosed", "tripped"] = "either"
    samples: Annotated[int, Meta(ge=50, le=200_000)] = 9600
    faults_per_state: Annotated[int, Meta(ge=1, le=1000)] = 10
    same_faults: bool = False
    load_levels: Annotated[int, Meta(ge=2, le=100)] | None = None
    load_low_pct: LoadLevel = 75.0
    load_high_pct: LoadLevel = 130.0
    dispatch_scatter_pct: Percent = 50.0
    setpoint_scatter_pu: SetpointScatter = 0.01
    tap_steps: TapSteps = 2
    unit_outage_pct: Percent = 75.0
    merit_order_pct: Percent = 30.0
    prior_outage_pct: Percent = 10.0
    assumptions: Literal["ratings", "textbook"] = "ratings"
    pmus: Names = ()
    """The machines whose swing the rules may read. Empty for all."""
    noise: bool = True
    look_ahead: bool = True
    learner: Literal["rule_list", "ant_miner"] = "rule_list"
    max_rules: Annotated[int, Meta(ge=2, le=60)] | None = 10
    most_terms: Annotated[int, Meta(ge=1, le=8)] = 3
    missed_cost: Annotated[float, Meta(ge=0.1, le=100)] | None = None
    """None for the least that catches `caught_pct` of the instabilities."""
    caught_pct: Annotated[float, Meta(ge=50, le=99.9)] = 95.0
    ants: Annotated[int, Meta(ge=10, le=5000)] = 400
    persistence: Annotated[float, Meta(ge=0.05, le=0.99)] = 0.85
    compare: bool = True
    seed: Seed = 0

    presets: ClassVar[Mapping[str, Mapping[str, object]]] = {
        "published": {
            "assumptions": "textbook",
            "samples": 4800,
            "load_levels": 12,
            "load_scatter_pct": 0,
            "dispatch_scatter_pct": 20,
            "setpoint_scatter_pu": 0,
            "tap_steps": 0,
            "unit_outage_pct": 0,
            "merit_order_pct": 0,
            "prior_outage_pct": 0,
            "faults_per_state": 80,
            "same_faults": True,
            "clearing_low_s": 0.1,
            "clearing_high_s": 0.1,
            "line_faults": "reclosed",
            "noise": False,
            "look_ahead": False,
            "learner": "ant_miner",
            "max_rules": None,
            "missed_cost": 1,
        }
    }

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.reclose_s and self.line_faults == "reclosed":
            raise SettingError("reclose_s", "Only a line that is tripped can be reclosed later. Let some be left open.")
        if self.reclose_s and self.room_s < (self.clearing_high_s or LONGEST_S):
            raise SettingError("reclose_s", "The line must be reclosed well before the simulation ends.")
        if self.preventive:
            if self.pmus:
                raise SettingError("pmus", "Preventive rules read no swing. Leave this empty.")
            return
        if self.clearing_low_s > (longest := self.clearing_high_s or LONGEST_S):
            raise SettingError("clearing_low_s", f"Must not be above the longest clearing time, {longest:g} s.")
        if self.state_count < _MIN_STATES:
            problem = f"These make {self.state_count} operating states, and validation needs {_MIN_STATES}."
            raise SettingError("samples", f"{problem} Take more, or fewer faults in each state.")

    @property
    def preventive(self) -> bool:
        return self.mode == "preventive"

    @property
    def chooses_faults(self) -> bool:
        return self.preventive and not (self.faults or self.has_events)

    @property
    def only_sequences(self) -> bool:
        """Then no fault needs a clearing time."""
        return self.has_events and not (self.faults or self.has_outages)

    def sites(self, network: Network) -> Sites:
        return Sites.named(network, self.faults, self.named_events(network))

    @property
    def state_count(self) -> int:
        return self.samples if self.preventive else ceil(self.samples / self.faults_per_state)

    @property
    def recipe(self) -> Recipe:
        colony = {"ants": self.ants, "persistence": self.persistence, "most_terms": self.most_terms}
        return Recipe(
            max_rules=self.max_rules,
            safe_class=STABLE,
            seed=self.seed,
            learner=self.learner,
            selection="fuzzy_rough" if self.learner == "ant_miner" else "none",
            folds=FOLDS,
            costs=[[0, 1], [self.missed_cost or COSTS[0], 0]],
            simulated=True,
            sum_terms=_SUM_TERMS,
            options={"examples": "near", **colony},
        )

    def runs_per_state(self, network: Network) -> int:
        """Raises InputError where a fault's place is not in the network, or there are too many."""
        sites = self.sites(network)
        if not self.preventive:
            if self.same_faults and len(sites.events) > self.faults_per_state:
                raise InputError(
                    f"The contingencies and sequences make {len(sites.events):,} faults, but every state has the "
                    f"same {self.faults_per_state}. Raise `faults_per_state`, or choose `same_faults=false`."
                )
            return self.faults_per_state
        if self.chooses_faults:
            return CHOSEN_FAULTS
        runs = len(sites.buses) + 2 * len(_TRIPS[self.line_faults]) * len(sites.lines) + len(sites.events)
        if runs > _MAX_PREVENTIVE_FAULTS:
            raise InputError(
                f"These are {runs:,} faults, and preventive rules take at most {_MAX_PREVENTIVE_FAULTS}. "
                "Name those that a clearing-time study ranks first."
            )
        return runs

    def units_with_pmus(self, fleet: Fleet) -> Ints | None:
        """None if the rules may read every machine. Raises InputError unless they are two or more."""
        if not self.pmus:
            return None
        network = fleet.network
        units = fleet.units[(units_at(network, self.pmus) & network.generators.in_service)[fleet.units]]
        if len(units) < 2:
            raise InputError(
                f"A swing is read from PMUs at two or more synchronous machines in service, and there "
                f"{'is one' if len(units) else 'is none'} at {name_some(self.pmus)}."
            )
        return np.sort(units)

    def experiment(self, fleet: Fleet) -> Experiment:
        return Experiment(
            sites=self.sites(fleet.network),
            clearing_s=(self.clearing_low_s, self.clearing_high_s or LONGEST_S),
            preventive=self.preventive,
            faults_per_state=self.faults_per_state,
            same_faults=self.same_faults,
            load_levels=self.load_levels,
            trips=_TRIPS[self.line_faults],
            noise=self.noise,
            look_ahead=self.look_ahead,
            pmus=self.units_with_pmus(fleet),
            x_pu=self.fault_x_pu,
            phases=self.phases,
            reclose_s=self.reclose_s,
            criteria=self,
            seed=self.seed,
        )

    def basis(self) -> str:
        """What the class of a sample says, in plain words. The clearing time must have been settled."""
        through = [] if self.only_sequences else [self._faults_in_words()]
        if sequences := [EVENTS] * bool(self.events) + [each.name for each in self.sequences]:
            through.append(f"the sequences {name_some(sequences, 4)}, as written")
        on_lines = (
            any(not name.lower().startswith("bus.") for name in self.faults) if self.faults else not self.has_events
        )
        ending = _ENDINGS[self.line_faults]
        if self.reclose_s:
            ending = f"{'reclosed at once, or ' * (self.line_faults == 'either')}open for {self.reclose_s:g} s"
        lines = f" A faulted line is {ending}." if on_lines else ""
        read = f" The rules read only the machines at {name_some(self.pmus)}." if self.pmus else ""
        unjudged = "".join(f"{words}, " for name, words in _UNJUDGED.items() if name not in self.criteria)
        rest = f"{unjudged.removesuffix(', ')} or other faults" if unjudged else "other faults"
        return textwrap.shorten(
            f"Whether {self.criteria_in_words} for {self.horizon_s:g} s through {', and '.join(through)}."
            f"{lines}{read} It says nothing of {rest}.",
            MAX_BASIS,
        )

    def _faults_in_words(self) -> str:
        places = [name_some(self.faults, 12)] if self.faults else []
        if self.has_outages:
            listed = name_some((outage.name for outage in listed_outages(self.contingencies)), 4)
            places.append(f"the ends of the contingencies {listed or self.contingencies}, which each then takes out")
        at = " and at ".join(places) or "any bus or line"
        shortest = self.clearing_low_s
        longest = self.clearing_high_s
        if self.preventive:
            return f"every one of the {self.phases_in_words} faults at {at}, cleared in {longest:g} s"
        times = f"{longest:g}" if shortest == longest else f"{shortest:g} to {longest:g}"
        return f"a {self.phases_in_words} fault at {at}, cleared in {times} s"
