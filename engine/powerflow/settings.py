"""The settings that say how a grid is solved, stressed and varied, in the planner's names."""

from dataclasses import dataclass
from typing import Annotated, Any, Literal, NotRequired, TypedDict

import numpy as np
from msgspec import Meta

from engine.errors import InputError, SettingError, name_some
from engine.grid.contingencies import INTACT, Contingency, Outage, list_contingencies, resolve
from engine.grid.elements import Elements
from engine.grid.network import MACHINE, Network
from engine.grid.profiles import Profile, named_profile, read_profile
from engine.grid.selection import select_buses
from engine.grid.series import NamedSeries
from engine.powerflow.scenario import Stress
from engine.powerflow.solver import Solver
from engine.powerflow.variation import Variation, marked_renewable
from engine.stop import StopFlag
from engine.workflow.settings import Names, Percent, Settings

MARKED = "marked"
_PICK_UP = {"output": "in proportion to their output", "reserve": "in proportion to their reserve"}

# With these settings, each state is an hour of its series as it is.
NO_SCATTER: dict[str, Any] = {
    **{f"{name}_scatter_pct": 0.0 for name in ("load", "area", "reactive", "dispatch", "shunt")},
    "setpoint_scatter_pu": 0.0,
    "tap_steps": 0,
    "unit_outage_pct": 0.0,
    "prior_outage_pct": 0.0,
    "prior_outages": [],
}

LoadLevel = Annotated[float, Meta(ge=5, le=500)]
Scatter = Annotated[float, Meta(ge=0, le=50)]
SetpointScatter = Annotated[float, Meta(ge=0, le=0.05)]
TapSteps = Annotated[int, Meta(ge=0, le=32)]


class NamedOutage(TypedDict):
    name: NotRequired[str]
    elements: list[str]


class SavedList(TypedDict):
    """A study's copy of a saved contingency list."""

    name: str
    outages: list[str | list[str] | NamedOutage]


Contingencies = Literal["n-1", "branches", "none"] | list[str | list[str] | NamedOutage] | SavedList


def listed_outages(choice: Contingencies) -> list[Outage]:
    """The outages that a choice spells out. "n-1" and its like spell out none."""
    listed = [] if isinstance(choice, str) else choice["outages"] if isinstance(choice, dict) else choice
    return [Outage.parse(written) for written in listed]


def chosen_outages(network: Network, choice: Contingencies) -> tuple[list[Contingency], list[str]]:
    """The intact grid first. With the names of those left out: a list serves many cases, so some of it may be out of
    service in one. Only a saved list may be so altogether."""
    if isinstance(choice, str):
        return list_contingencies(network, choice), []
    resolved = resolve(network, listed_outages(choice))
    if isinstance(choice, dict):
        resolved.require_all(f"Mend the list “{choice['name']}”, or choose another.")
    elif resolved.problems or not resolved.contingencies:
        return list_contingencies(network, choice), []
    return [INTACT, *resolved.contingencies], resolved.idle


@dataclass(frozen=True, kw_only=True)
class PowerFlowSettings(Settings):
    q_limits: bool = True


@dataclass(frozen=True, kw_only=True)
class StressSettings(PowerFlowSettings):
    """How a P-V curve loads the grid."""

    assumptions: Literal["ratings", "textbook"] = "ratings"
    sink: Names = ()
    source: Names = ()
    pick_up: Literal["output", "reserve", "slack"] = "output"
    taps: Literal["locked", "regulating"] = "locked"
    shunts: Literal["locked", "regulating"] = "locked"

    def stress(self, network: Network) -> Stress:
        """Raises InputError where the direction does not suit the network."""
        sink = select_buses(network, self.sink)
        source = select_buses(network, self.source)
        units = network.generators
        if sink.any() and not network.buses.load_mva.real[sink].sum() > 0:
            raise InputError(f"There is no load to grow in {', '.join(self.sink)}.")
        growing = sink if sink.any() else np.ones_like(sink)
        buses = network.buses
        if buses.unscaled_load_mva[growing].any() and not buses.scalable(buses.load_mva).real[growing].sum() > 0:
            place = ", ".join(self.sink) or "the case"
            raise InputError(f"No load can grow in {place}: the file marks every load there as not scalable.")
        if source.any() and not source[units.bus[units.in_service & (units.kind == MACHINE)]].any():
            raise InputError(f"No generator is in service in {', '.join(self.source)}.")
        if source.any() and self.pick_up == "slack":
            raise InputError("With pick-up by the slack alone, leave `source` empty.")
        return Stress(
            ratings=self.assumptions == "ratings",
            sink=tuple(np.flatnonzero(sink).tolist()),
            source=tuple(np.flatnonzero(source).tolist()),
            pick_up=self.pick_up,
            taps=self.taps == "regulating",
            shunts=self.shunts == "regulating",
        )

    def solver(self, network: Network, stop: StopFlag | None = None) -> Solver:
        """The last two are kept, since one takes as long to prepare as several curves take to trace.

        A kept one gets this stop flag, since its last user may have been cancelled.
        """
        stress = self.stress(network)
        for q_limits, solver in _recent:
            if solver.network is network and (q_limits, solver.stress) == (self.q_limits, stress):
                solver.stop = stop or StopFlag()
                return solver
        solver = Solver(network, q_limits=self.q_limits, stress=stress, stop=stop)
        _recent[:] = [(self.q_limits, solver), *_recent[:1]]
        return solver

    def describe_stress(self) -> str:
        """The assumptions in plain words."""
        ratings = self.assumptions == "ratings"
        load = f"The load in {', '.join(self.sink)}" if self.sink else "Every scalable load"
        units = f"the units in {', '.join(self.source)}" if self.source else "all units"
        supply = "the slack alone" if self.pick_up == "slack" else f"{units} {_PICK_UP[self.pick_up]}"
        reactive = "ignored" if not self.q_limits else "applied" if ratings else "applied to all but the slack"
        return (
            f"{load} grows at constant power factor, supplied by {supply}, "
            f"{'within their MW ratings while any has reserve' if ratings else 'with no MW limit'}. "
            f"Reactive limits are {reactive}. Taps are {self.taps}; switched shunts are {self.shunts}."
        )


_recent: list[tuple[bool, Solver]] = []


@dataclass(frozen=True, kw_only=True)
class CurveSettings(StressSettings):
    contingencies: Contingencies = "n-1"


@dataclass(frozen=True, kw_only=True)
class StateSettings(Settings):
    """How the operating state varies."""

    load_low_pct: LoadLevel = 100.0
    load_high_pct: LoadLevel = 100.0
    load_scatter_pct: Scatter = 10.0
    area_scatter_pct: Scatter = 0.0
    reactive_scatter_pct: Percent = 0.0
    dispatch_scatter_pct: Percent = 0.0
    shunt_scatter_pct: Percent = 0.0
    setpoint_scatter_pu: SetpointScatter = 0.0
    tap_steps: TapSteps = 0
    unit_outage_pct: Percent = 0.0
    max_units_off_pct: Annotated[float, Meta(ge=0, le=50)] = 10.0
    merit_order_pct: Percent = 0.0
    renewables: Names = ()
    renewable_low_pct: Percent = 0.0
    renewable_high_pct: Percent = 100.0
    prior_outage_pct: Percent = 0.0
    prior_outages: Names = ()
    profile: str = ""
    """CSV text, with a row for each hour."""
    series: Any = None
    """A `NamedSeries`, in place of that text. Where no state is drawn, what a study keeps of one may stand for it."""

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.profile and self.series:
            raise SettingError("profile", "Give a series or a profile, not both.")
        for name in ("load", "renewable"):
            if getattr(self, f"{name}_low_pct") > (high := getattr(self, f"{name}_high_pct")):
                raise SettingError(f"{name}_low_pct", f"Must not be above the upper end of the range, {high:g}%.")

    def variation(self, network: Network) -> Variation:
        """Raises InputError where the settings do not suit the network."""
        if self.prior_outages and not self.prior_outage_pct:
            raise InputError(
                "Prior outages are listed, but the share of states with one is 0%. Raise it, or list none."
            )
        priors = chosen_outages(network, [*self.prior_outages] or "n-1")[0][1:] if self.prior_outage_pct else []
        if acting := [prior.name for prior in priors if prior.actions]:
            raise InputError(
                f"A prior outage only takes elements out, and these also change something: {name_some(acting)}. "
                "Make a variant of the network with those changes instead."
            )
        return Variation(
            load_level=(self.load_low_pct / 100, self.load_high_pct / 100),
            load_scatter=self.load_scatter_pct / 100,
            area_scatter=self.area_scatter_pct / 100,
            reactive_scatter=self.reactive_scatter_pct / 100,
            dispatch_scatter=self.dispatch_scatter_pct / 100,
            shunt_scatter=self.shunt_scatter_pct / 100,
            setpoint_scatter_pu=self.setpoint_scatter_pu,
            tap_steps=self.tap_steps,
            unit_outage_share=self.unit_outage_pct / 100,
            max_units_off=self.max_units_off_pct / 100,
            merit_order_share=self.merit_order_pct / 100,
            renewables=_renewables(network, self.renewables),
            renewable_output=(self.renewable_low_pct / 100, self.renewable_high_pct / 100),
            prior_outages=tuple(priors),
            prior_share=self.prior_outage_pct / 100,
            profile=self._profile(network),
        )

    def _profile(self, network: Network) -> Profile | None:
        if self.series is None:
            return read_profile(network, self.profile) if self.profile else None
        if not isinstance(self.series, NamedSeries):
            raise InputError("The setting `series` takes what engine.read_series gives.")
        return named_profile(network, self.series)


def _renewables(network: Network, names: Names) -> tuple[int, ...]:
    units = network.generators
    elements = Elements(network)
    chosen = set[int]()
    for name in names:
        if name.lower() == MARKED:
            chosen.update(marked_renewable(network).tolist())
            continue
        if name.lower().startswith("gen."):
            if (found := elements.find(name)) is None:
                raise InputError(f"The network has no unit “{name[:200]}” to treat as wind or solar.")
            chosen.update(elements.rows(found)[1])
            continue
        rows = np.flatnonzero(select_buses(network, [name])[units.bus] & units.in_service).tolist()
        if not rows:
            raise InputError(f"“{name[:200]}” has no unit in service to treat as wind or solar.")
        chosen.update(rows)
    return tuple(sorted(chosen))
