"""The settings of contingency severity."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Annotated

from msgspec import Meta

from engine.errors import SettingError
from engine.grid.contingencies import Contingency
from engine.grid.network import Network
from engine.powerflow.settings import (
    MARKED,
    LoadLevel,
    Scatter,
    SetpointScatter,
    StateSettings,
    TapSteps,
    listed_outages,
)
from engine.powerflow.variation import Variation
from engine.voltage.large_grids import LARGE_BUSES, ScaledSettings, usual_share
from engine.voltage.severity.model import MAX_CONTINGENCIES
from engine.workflow.settings import Names, Percent, Seed

USUAL_CONTINGENCIES = 10
USUAL_STATES = 5000
# On a large grid, no fewer than leave enough held out to calibrate an interval.
_FEWEST_USUAL_STATES = 400
# The usual threshold, as a share of the case's load.
USUAL_THRESHOLD = 0.05
# Unless the user lists the prior outages, there are only as many as can each be out in this many states.
_STATES_PER_PRIOR = 45
# The model declines a state in which a unit runs that it has never seen running, as in the hours of a market study.
_COST_ONLY_SHARE = 0.5


@dataclass(frozen=True, kw_only=True)
class SeveritySettings(StateSettings, ScaledSettings):
    worst: Annotated[int, Meta(ge=1, le=MAX_CONTINGENCIES)] | None = None
    """How many of the contingencies get an estimator. None for all of a list, or else the usual number."""
    threshold_mw: Annotated[float, Meta(ge=-1e7, le=1e7)] | None = None
    """The least margin that a secure state keeps. None for the usual share of the case's load."""
    states: Annotated[int, Meta(ge=100, le=20_000)] | None = None
    """None for the usual number, which is less on a large grid."""
    noise: bool = True
    seed: Seed = 0
    load_low_pct: LoadLevel = 70.0
    load_high_pct: LoadLevel = 120.0
    area_scatter_pct: Scatter = 5.0
    reactive_scatter_pct: Percent = 20.0
    dispatch_scatter_pct: Percent = 40.0
    shunt_scatter_pct: Percent = 50.0
    setpoint_scatter_pu: SetpointScatter = 0.015
    tap_steps: TapSteps = 2
    unit_outage_pct: Percent = 70.0
    merit_order_pct: Percent = 40.0
    renewables: Names = (MARKED,)
    prior_outage_pct: Percent = 10.0

    def __post_init__(self) -> None:
        listed = len(listed_outages(self.contingencies))
        if not listed and self.contingencies not in ("n-1", "branches"):
            raise SettingError(
                "contingencies", "Give at least one contingency, or `contingencies=n-1` for the worst of all."
            )
        if not self.worst and listed > MAX_CONTINGENCIES:
            reason = f"The list has {listed:,}. Say how many of the worst to study: {MAX_CONTINGENCIES} at most."
            raise SettingError("worst", reason)
        super().__post_init__()

    @property
    def studied_count(self) -> int:
        return self.worst or len(listed_outages(self.contingencies)) or USUAL_CONTINGENCIES

    def most_outages(self, bus_count: int) -> int:
        return max(super().most_outages(bus_count), self.studied_count)

    def state_count(self, bus_count: int) -> int:
        """Each state takes a curve for each contingency, so a large grid has fewer states for more contingencies."""
        if self.states or bus_count <= LARGE_BUSES:
            return self.states or USUAL_STATES
        share = usual_share(bus_count) * min((1 + USUAL_CONTINGENCIES) / (1 + self.studied_count), 1)
        return max(int(USUAL_STATES * share), _FEWEST_USUAL_STATES)

    def threshold_at(self, load_mw: float) -> float:
        return float(f"{USUAL_THRESHOLD * load_mw:.2g}") if self.threshold_mw is None else self.threshold_mw

    def variation(self, network: Network) -> Variation:
        return replace(super().variation(network), cost_only_share=_COST_ONLY_SHARE)

    def sampled_variation(self, network: Network, studied: Sequence[Contingency]) -> Variation:
        """Unless the user lists prior outages, they are the contingencies: after one trips, the others still matter."""
        variation = self.variation(network)
        if self.prior_outages:
            return variation
        count = int(self.state_count(network.bus_count) * variation.prior_share / _STATES_PER_PRIOR)
        return replace(variation, prior_outages=tuple(studied[:count]))
