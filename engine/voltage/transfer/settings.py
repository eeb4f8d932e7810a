"""The settings of transfer limits, and the size of a study that follows from them."""

from dataclasses import dataclass, replace
from math import ceil
from typing import Annotated

import numpy as np
from msgspec import Meta

from engine.errors import SettingError
from engine.grid.network import Network
from engine.powerflow.settings import SetpointScatter, StateSettings
from engine.powerflow.variation import Variation
from engine.voltage.large_grids import ALL_OUTAGES, ScaledSettings, usual_share
from engine.voltage.transfer.bounds import COLLAPSE, Cause
from engine.voltage.transfer.equations import MAX_PRIORS, MAX_TERMS
from engine.workflow.settings import Names, Percent, Seed

HELD_OUT = 0.6
MAX_STATES = 50_000
USUAL_STATES = 4000, 10_000
# An offset rests on the held-out states that it leaves unsafe. By default it has this many, or on a large grid no
# fewer than the second. It has one at the very least.
_USUAL_UNSAFE = 20
_FEWEST_UNSAFE = 3
_SPARE = 1.3
# In CPU seconds, what a study spends on its states, on the pilot and on checking the screen, as far as it may choose.
_STATES_SECONDS = 300
_PILOT_SECONDS = 40
_CHECK_SECONDS = 30
_PILOT_STATES = 40, 300
_FEWEST_CHECKED = 3
_CHECKED_SHARE = 0.02
# An outage is faulted at both ends, today and at the least limit so far. Only those that fail are searched.
_RUNS_AN_OUTAGE = 4
_RUNS_A_SEARCH = 25
_USUAL_SHORTLIST = 8


@dataclass(frozen=True, kw_only=True)
class TransferLimitsSettings(StateSettings, ScaledSettings):
    risk_pct: Annotated[float, Meta(ge=0.1, le=20)] = 1.0
    """The share of the states in which the limit may be above the true one."""
    max_terms: Annotated[int, Meta(ge=1, le=MAX_TERMS)] = 12
    causes: tuple[Cause, ...] = (COLLAPSE,)
    terms: Names = ()
    """The only terms that an equation may have, by their names or their elements'. Empty for any."""
    states: Annotated[int, Meta(ge=100, le=MAX_STATES)] | None = None
    """None for the usual number, which is less on a large network."""
    noise: bool = True
    seed: Seed = 0
    dispatch_scatter_pct: Percent = 25.0
    setpoint_scatter_pu: SetpointScatter = 0.01
    unit_outage_pct: Percent = 75.0
    prior_outage_pct: Percent = 12.0

    def __post_init__(self) -> None:
        if not self.sink:
            raise SettingError("sink", "Name the pocket whose import is limited, such as zone.19 or area.2.")
        if self.prior_outage_pct > 80:
            raise SettingError("prior_outage_pct", "At most 80%: the equations are learned from the other states.")
        if len(self.prior_outages) > MAX_PRIORS:
            raise SettingError("prior_outages", f"List {MAX_PRIORS} at most.")
        if self.states and self.states < (fewest := self._states_for(_SPARE)):
            raise SettingError("states", f"A risk of {self.risk_pct:g}% cannot be told from under {fewest:,} states.")
        if len(self.counted_causes) > 1 and (self.max_outages or ALL_OUTAGES) < ALL_OUTAGES:
            reason = "Outages are weighed by voltage collapse alone. With other causes, leave it empty and list fewer."
            raise SettingError("max_outages", reason)
        super().__post_init__()

    def most_outages(self, bus_count: int) -> int:
        return super().most_outages(bus_count) if len(self.counted_causes) == 1 else ALL_OUTAGES

    def variation(self, network: Network) -> Variation:
        return replace(super().variation(network), weakens_dispatch_scatter=False)

    @property
    def counted_causes(self) -> list[Cause]:
        """A collapse always counts."""
        return list(dict.fromkeys([COLLAPSE, *self.causes]))

    @property
    def risk(self) -> float:
        return self.risk_pct / 100

    def _states_for(self, unsafe: float) -> int:
        return ceil(unsafe / (self.risk * HELD_OUT * (1 - self.prior_outage_pct / 100)))

    def size(self, bus_count: int, curve_seconds: float, outages: int, left_out: int, run_seconds: float) -> "Size":
        """From the time that a plain curve takes, and one simulated fault where those count."""
        flow_seconds = 1e-4 + 0.25 * curve_seconds
        state = 5e-3 + curve_seconds * (7 + 0.015 * outages)
        state += run_seconds * (_RUNS_A_SEARCH + _RUNS_AN_OUTAGE * min(outages, _USUAL_SHORTLIST))
        pilot_state = state + outages * (flow_seconds + _RUNS_AN_OUTAGE * run_seconds)
        checked_state = state + outages * (1.5 * curve_seconds + _RUNS_AN_OUTAGE * run_seconds)
        checked_state += left_out * flow_seconds
        usual = max(np.clip(round(_STATES_SECONDS / state, -2), *USUAL_STATES), self._states_for(_USUAL_UNSAFE))
        usual = max(usual * usual_share(bus_count), self._states_for(_FEWEST_UNSAFE))
        states = self.states or int(min(usual, MAX_STATES))
        pilot = int(np.clip(min(_PILOT_SECONDS / pilot_state, states / 10), *_PILOT_STATES))
        checked = int(max(min(_CHECK_SECONDS / checked_state, _CHECKED_SHARE * states), _FEWEST_CHECKED))
        return Size((states, state), (pilot, pilot_state), (checked, checked_state))


@dataclass(frozen=True)
class Size:
    """Of each kind of state: how many there are, and about how many CPU seconds one takes."""

    states: tuple[int, float]
    pilot: tuple[int, float]
    checked: tuple[int, float]

    @property
    def seconds(self) -> float:
        return sum(count * each for count, each in (self.states, self.pilot, self.checked))
