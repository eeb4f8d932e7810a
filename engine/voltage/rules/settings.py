"""The settings of voltage rules."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from math import inf
from typing import Annotated, ClassVar, Literal

import numpy as np
from msgspec import Meta

from engine.errors import SettingError
from engine.grid.network import Network
from engine.learn.models.sums import MAX_TERMS
from engine.learn.recipe import Recipe, graded_costs
from engine.powerflow.settings import SetpointScatter, StateSettings, TapSteps, chosen_outages
from engine.powerflow.variation import Variation
from engine.voltage.large_grids import ScaledSettings
from engine.voltage.rules.classes import CLASSES, Edges
from engine.voltage.screen import MIN_PILOT, screen_effort
from engine.workflow.settings import Names, Percent, Seed

# Unless the user sets the number of load patterns, there are about this many samples, from at least so many curves.
_USUAL_SAMPLES = 48_000
_WANTED_CURVES = 2000
# There are fewer where curves are slow, as on a large grid, or where each pattern costs a search for its worst outage.
_USUAL_BUS_CURVES = 1e7
_MIN_CURVES = 100
_PILOT_BUS_CURVES = 4e6
_MAX_PILOT = 300
_ENOUGH_OUTAGES = 100
# Of the outages, a state usually tries so many and a tenth of all.
_USUAL_SHORTLIST = 10

Count = Annotated[int, Meta(ge=1, le=1000)]
EdgePct = Annotated[float, Meta(ge=-100, le=50)]
EdgeMw = Annotated[float, Meta(ge=-1e6, le=1e6)]


@dataclass(frozen=True, kw_only=True)
class VoltageRulesSettings(StateSettings, ScaledSettings):
    preset: Literal["operations", "published"] = "operations"
    margin_basis: Literal["present", "worst_contingency"] = "present"
    edges_pct: tuple[EdgePct, EdgePct] = (1.0, 5.0)
    edges_mw: tuple[EdgeMw, EdgeMw] | None = None
    """If given, they take the place of those in %."""
    max_rules: Annotated[int, Meta(ge=1, le=2000)] | None = 60
    max_measurements: Annotated[int, Meta(ge=1, le=200)] | None = None
    noise: bool = True
    meters: str = ""
    """CSV text whose cells name the metered points. Empty for any."""
    interfaces: Names = ()
    learner: Literal["rule_list", "c45"] = "rule_list"
    selection: Literal["relieff", "none"] = "none"
    miss_cost: Annotated[float, Meta(ge=1, le=100)] = 1.5
    sum_terms: Annotated[int, Meta(ge=1, le=MAX_TERMS)] = 8
    derived_attributes: bool = True
    steering: bool = True
    second_opinion: bool = True
    trade_offs: bool = True
    load_patterns: Annotated[int, Meta(ge=1, le=5000)] | None = None
    curves: Annotated[int, Meta(ge=_MIN_CURVES, le=100_000)] | None = None
    """About how many there are in all, unless the load patterns are given. None for the usual number."""
    points_per_band: Annotated[int, Meta(ge=1, le=200)] = 2
    key_buses: Count | None = None
    key_branches: Count | None = None
    key_generators: Count | None = None
    attributes_kept: Count | None = None
    reactive_scatter_pct: Percent = 10.0
    dispatch_scatter_pct: Percent = 40.0
    setpoint_scatter_pu: SetpointScatter = 0.01
    tap_steps: TapSteps = 2
    unit_outage_pct: Percent = 75.0
    merit_order_pct: Percent = 100.0
    prior_outage_pct: Percent = 5.0
    seed: Seed = 0

    presets: ClassVar[Mapping[str, Mapping[str, object]]] = {
        "published": {
            "assumptions": "textbook",
            "noise": False,
            "max_rules": None,
            "points_per_band": 15,
            "learner": "c45",
            "selection": "relieff",
            "miss_cost": 1,
            "reactive_scatter_pct": 0,
            "dispatch_scatter_pct": 0,
            "setpoint_scatter_pu": 0,
            "tap_steps": 0,
            "unit_outage_pct": 0,
            "merit_order_pct": 0,
            "prior_outage_pct": 0,
            "sum_terms": 1,
            "steering": False,
            "second_opinion": False,
            "trade_offs": False,
        }
    }

    def __post_init__(self) -> None:
        super().__post_init__()
        edges = self.edges
        name = "edges_mw" if edges.in_mw else "edges_pct"
        if edges.in_mw and self.edges_pct != VoltageRulesSettings.edges_pct:
            raise SettingError(name, "Give the edges either in % or in MW, not both.")
        if edges.width <= 0:
            raise SettingError(name, "Give the emergency edge first, and then a larger one for the alert.")
        if edges.emergency <= 0 and self.margin_basis == "present":
            reason = (
                "The grid as it is always has some margin. An edge of 0 or less needs rules for after the worst outage."
            )
            raise SettingError(name, reason)

    @property
    def edges(self) -> Edges:
        return Edges(*self.edges_mw, in_mw=True) if self.edges_mw else Edges(*self.edges_pct)

    @property
    def recipe(self) -> Recipe:
        return Recipe(
            attributes_kept=self.attributes_kept,
            max_rules=self.max_rules,
            max_measurements=self.max_measurements,
            safe_class=CLASSES[0],
            seed=self.seed,
            learner=self.learner,
            selection="relieff" if self.attributes_kept else self.selection,
            folds=10 if self.preset == "published" else 4,
            costs=None if self.miss_cost == 1 else graded_costs(len(CLASSES), self.miss_cost),
            simulated=True,
            sum_terms=self.sum_terms,
            options={"soft_edges": self.edges.soft(at_nose=self.margin_basis == "present")},
        )

    @property
    def samples_per_curve(self) -> int:
        return len(CLASSES) * self.points_per_band

    def variation(self, network: Network) -> Variation:
        """Unless prior outages are listed, they are the study's own: most of a large grid's would change nothing."""
        variation = super().variation(network)
        if self.prior_outages or not variation.prior_outages:
            return variation
        own = chosen_outages(network, self.contingencies)[0][1:]
        return replace(variation, prior_outages=tuple(own) or variation.prior_outages)

    def sampled_variation(self, network: Network, outages: int) -> Variation:
        """The paper has one load pattern and hundreds of outages. Its preset scatters loads only to make up for few."""
        variation = self.variation(network)
        plenty = self.preset == "published" and outages >= _ENOUGH_OUTAGES and not self.load_patterns
        return replace(variation, load_scatter=0) if plenty and self.margin_basis == "present" else variation

    def usual_curves(self, bus_count: int, outages: int) -> int:
        if self.curves:
            return self.curves
        affordable = _USUAL_BUS_CURVES / (bus_count * (1 + self.screening(bus_count, outages)))
        if self.margin_basis == "worst_contingency":  # Steering adds no curves to these, but more than doubles each.
            affordable *= 3
        return int(np.clip(affordable, _MIN_CURVES, self.wanted_curves))

    @property
    def wanted_curves(self) -> int:
        """The usual number on a small grid."""
        wanted = max(_USUAL_SAMPLES // self.samples_per_curve, _WANTED_CURVES)
        return wanted if self.margin_basis == "present" else wanted // 2

    def screening(self, bus_count: int, outages: int) -> float:
        """About what finding a state's worst outage costs, in curves."""
        if self.margin_basis == "present":
            return 0
        shortlist = _USUAL_SHORTLIST + outages / 10 if self.pilot_states(bus_count, outages) else outages
        return screen_effort(min(outages, shortlist))

    def pilot_states(self, bus_count: int, outages: int) -> int:
        """How many states try every outage, to find those that the others need not try."""
        if self.margin_basis == "present" or not outages:
            return 0
        count = int(np.clip(_PILOT_BUS_CURVES / (bus_count * screen_effort(outages)), 2 * MIN_PILOT, _MAX_PILOT))
        return count if 3 * count < (self.load_patterns or inf) else 0
