"""What studies of many faults put on a grid, beyond the three-phase fault that leaves it whole."""

from dataclasses import dataclass, replace
from typing import Annotated, Literal

from msgspec import Meta

from engine.arrays import Floats
from engine.errors import InputError, SettingError, name_some
from engine.grid.network import DEAD, Network
from engine.powerflow.scenario import Scenario, Schedule
from engine.powerflow.settings import chosen_outages
from engine.transient.criteria import CRITERIA, SYNCHRONISM, Criteria, Criterion
from engine.transient.dynamics import Dynamics, DynamicsUsed
from engine.transient.events import Events
from engine.transient.faults import FAULT_AT_S, Fault
from engine.transient.fleet import Fleet
from engine.transient.outage_events import outage_faults
from engine.transient.settings import DynamicSettings
from engine.transient.simulator import Start
from engine.transient.swings import FAILED, STABLE, UNSTABLE, Finding, Swing
from engine.transient.written_events import WrittenEvents

Disturbance = Fault | Events
# A run goes on for at least this long after its last switching.
MIN_AFTER_S = 0.2
# In a shorter run, the damping of the slow swings can seldom be judged.
_DAMPING_HORIZON_S = 10.0


@dataclass(frozen=True, kw_only=True)
class FaultSettings(DynamicSettings, Criteria):
    criteria: tuple[Criterion, ...] = SYNCHRONISM.criteria
    phases: Literal[1, 3] = 3

    def __post_init__(self) -> None:
        super().__post_init__()
        if "damping" in self.criteria and self.horizon_s < _DAMPING_HORIZON_S:
            raise SettingError("horizon_s", f"To judge damping, simulate {_DAMPING_HORIZON_S:g} s or more.")

    def fault(self) -> Fault:
        """It has no place or duration yet."""
        return Fault(0, x_pu=self.fault_x_pu, phases=self.phases)

    def checked_fleet(self, network: Network, dynamics: Dynamics) -> Fleet:
        """Raises InputError where the criteria cannot be judged on it."""
        fleet = self.fleet(network, dynamics)
        self.lowest_hz(fleet.frequency_hz)
        if len(fleet.units) < 2 and "synchronism" in self.criteria:
            raise InputError("Rotor angles can be compared only where two or more units have a machine model.")
        return fleet

    @property
    def phases_in_words(self) -> str:
        return "single-phase" if self.phases == 1 else "three-phase"

    @property
    def criteria_in_words(self) -> str:
        lowest = f"{self.nadir_hz:g} Hz" if self.nadir_hz else "the start of load shedding"
        words = {
            "synchronism": f"all rotor angles stay within {self.max_spread_deg:g}° of each other",
            "voltage": f"the loads' voltages recover to {self.recovery_pct:g}%",
            "damping": f"swings have {self.min_damping_pct:g}% damping",
            "frequency": f"the frequency stays above {lowest}",
        }
        return " and ".join(words[name] for name in CRITERIA if name in self.criteria)

    def used(self, network: Network, dynamics: Dynamics) -> DynamicsUsed:
        fleet = self.fleet(network, dynamics)
        return DynamicsUsed.of(dynamics, fleet, self.loads(), single_phase=self.has_one_phase)

    @property
    def has_one_phase(self) -> bool:
        return self.phases == 1


@dataclass(frozen=True, kw_only=True)
class EventSettings(FaultSettings, WrittenEvents):
    reclose_s: Annotated[float, Meta(ge=0.01, le=59)] | None = None
    """How long a tripped line stays open. None for good."""

    @property
    def has_outages(self) -> bool:
        return self.contingencies not in ("none", [])

    @property
    def has_events(self) -> bool:
        return bool(self.events or self.sequences or self.has_outages)

    @property
    def has_one_phase(self) -> bool:
        written = (*self.events, *(event for each in self.sequences for event in each.events))
        return self.phases == 1 or any(event.get("phases") == 1 for event in written)

    def fault(self) -> Fault:
        return replace(super().fault(), reclose_s=self.reclose_s)

    @property
    def room_s(self) -> float:
        """The longest that a fault may last, so that all that follows it is simulated."""
        return round(self.horizon_s - FAULT_AT_S - (self.reclose_s or 0) - MIN_AFTER_S, 3)

    def named_events(self, network: Network) -> dict[str, Disturbance]:
        """The sequences, and the faults that the contingencies clear, which have no duration yet."""
        named: dict[str, Disturbance] = {**self.written_events(network)}
        for outage in chosen_outages(network, self.contingencies)[0][1:]:
            for name, fault in outage_faults(network, outage, self.fault()):
                if named.setdefault(name, fault) is not fault:
                    raise InputError(f"A sequence and a contingency are both named “{name}”.")
        if self.has_events and not named:
            raise InputError("Every outage of the list is out of service already, so there is nothing to simulate.")
        return named


def lasting(disturbance: Disturbance, duration_s: float) -> Disturbance:
    """With its first fault cleared after this long."""
    if isinstance(disturbance, Fault):
        return replace(disturbance, duration_s=duration_s)
    return disturbance.lasting(duration_s)


def can_happen(disturbance: Disturbance, network: Network, scenario: Scenario) -> bool:
    """Whether this state has in service the places of its faults, and some of what it takes out."""
    switchings = (Events.of(disturbance) if isinstance(disturbance, Fault) else disturbance).switchings
    out_before = network.branches.in_service & ~scenario.closed
    for fault in (fault for switching in switchings for fault in switching.faults):
        if scenario.kind[fault.near_bus(network)] == DEAD or (fault.branch is not None and out_before[fault.branch]):
            return False
    # To reclose a branch that was out before would put it back in service.
    if any(out_before[list(switching.closed)].any() for switching in switchings):
        return False
    outages = [each.outage for each in switchings if each.outage.branches or not each.outage.only_branches]
    return not outages or any(outage.can_happen(scenario.closed, scenario.running) for outage in outages)


def require_models(network: Network, schedule: Schedule) -> None:
    started = (schedule.running & ~network.generators.in_service).nonzero()[0]
    if len(started):
        raise InputError(
            "These units run in some of the hours, but have no machine model since the case has them out of "
            f"service: {name_some(network.generator_names[row] for row in started)}. Put them in service."
        )


def require_rest(start: Start) -> None:
    if (rest := start.run(Fault(0))).outcome != STABLE:
        why = rest.problem or f"Its rotor angles spread to {rest.spread_deg:,.0f}°."
        raise InputError(f"The case does not hold still even with no fault. {why} Check the dynamic data.")


def judged(
    start: Start, disturbance: Disturbance, criteria: Criteria, *, curves: bool = False, moments_s: Floats | None = None
) -> Swing:
    """A run is stable only where it is shown to meet every criterion, so one that cannot be judged is unstable."""
    swing = start.run(disturbance, curves=curves, criteria=criteria, moments_s=moments_s)
    return replace(swing, outcome=UNSTABLE) if swing.outcome == STABLE and swing.doubt else swing


def unmet(swing: Swing) -> Finding | None:
    """Why a judged run is unstable."""
    if swing.outcome != UNSTABLE:
        return None
    worst = swing.worst
    return worst if worst and worst.verdict == FAILED else swing.doubt


def verdict_in_words(finding: Finding) -> str:
    """Such as "synchronism lost" or "damping not judged"."""
    is_lost = (finding.criterion, finding.verdict) == ("synchronism", FAILED)
    return f"{finding.criterion} {'lost' if is_lost else finding.verdict}"
