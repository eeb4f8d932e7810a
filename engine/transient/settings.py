"""The settings that every simulation of faults takes."""

from dataclasses import dataclass, replace
from typing import Annotated

from msgspec import Meta

from engine.errors import InputError
from engine.grid.network import Network
from engine.powerflow.settings import PowerFlowSettings, StressSettings
from engine.powerflow.solver import Solver
from engine.stop import StopFlag
from engine.transient.dynamics import Dynamics
from engine.transient.fleet import Fleet, assemble
from engine.transient.simulator import IMPEDANCE, Loads, Simulator, Start
from engine.transient.substitutes import without_figures
from engine.workflow.settings import Names, Percent

# A step takes about this long, in seconds, for each machine and for each bus. Currents that are iterated multiply it.
_MACHINE_SECONDS = 3e-8
_BUS_SECONDS = 1.2e-8
_ITERATED = 4


@dataclass(frozen=True, kw_only=True)
class DynamicSettings(PowerFlowSettings):
    substitutes: Names = ()
    """Each as MODEL=CHOICE."""
    keep_figures: bool = True
    """Whether GENCLS, SEXS and TGOV1 take what they can from the record that they replace."""
    compensators_regulate: bool = True
    p_current_pct: Percent = 0.0
    p_power_pct: Percent = 0.0
    q_current_pct: Percent = 0.0
    q_power_pct: Percent = 0.0
    motor_pct: Percent = 0.0
    horizon_s: Annotated[float, Meta(ge=0.5, le=60)] = 5.0
    fault_x_pu: Annotated[float, Meta(ge=1e-8, le=10)] = 1e-4
    step_s: Annotated[float, Meta(ge=1e-4, le=0.02)] | None = None
    frequency_hz: Annotated[float, Meta(ge=10, le=400)] | None = None

    def loads(self) -> Loads:
        shares = {name: getattr(self, f"{name}_pct") / 100 for name in vars(IMPEDANCE)}
        for part in "pq":
            if shares[f"{part}_current"] + shares[f"{part}_power"] > 1 + 1e-9:
                raise InputError(
                    f"The constant-current and constant-power shares of {part.upper()} add up to over 100%."
                )
        if shares["p_current"] + shares["p_power"] + shares["motor"] > 1 + 1e-9:
            raise InputError("The motors' share and the other shares of P add up to over 100%.")
        return Loads(**shares)

    def fleet(self, network: Network, dynamics: Dynamics) -> Fleet:
        """The last few are kept, since a large one is slow to assemble."""
        asked = (dynamics, self.substitutes, self.keep_figures, self.compensators_regulate, self.frequency_hz)
        for made_for, fleet in _recent:
            if fleet.network is network and made_for == asked:
                return fleet
        chosen = _by_model(self.substitutes)
        data = dynamics.data if self.keep_figures else without_figures(dynamics.data, chosen)
        data = replace(data, compensators_regulate=self.compensators_regulate)
        fleet = assemble(network, data, chosen, self.frequency_hz)
        _recent[:] = [(asked, fleet), *_recent[:3]]
        return fleet

    def simulator(self, solver: Solver, dynamics: Dynamics) -> Simulator:
        """It answers to the solver's stop flag."""
        fleet = self.fleet(solver.network, dynamics)
        return Simulator(
            solver.system, fleet, horizon_s=self.horizon_s, step_s=self.step_s, loads=self.loads(), stop=solver.stop
        )

    def start(self, network: Network, dynamics: Dynamics, stop: StopFlag) -> Start:
        """The machines at rest in the case's power flow."""
        solver = StressSettings(assumptions="textbook", q_limits=self.q_limits).solver(network, stop)
        return self.simulator(solver, dynamics).start(solver.quantities([(solver.base, solver.power_flow())]))

    def seconds_per_run(self, network: Network, dynamics: Dynamics) -> float:
        """About how long a stable fault takes to simulate."""
        fleet = self.fleet(network, dynamics)
        steps = self.horizon_s / min(self.step_s or 0.5 / fleet.frequency_hz, fleet.longest_step_s)
        step = _MACHINE_SECONDS * len(fleet.units) + _BUS_SECONDS * network.bus_count
        has_other_units = network.generators.in_service.sum() > len(fleet.units)
        return float(1e-4 + steps * step * (_ITERATED if has_other_units or self.loads() != IMPEDANCE else 1))


_recent: list[tuple[object, Fleet]] = []


def _by_model(substitutes: Names) -> dict[str, str]:
    chosen: dict[str, str] = {}
    for text in substitutes:
        model, _, choice = (part.strip() for part in text.partition("="))
        if not (model and choice):
            raise InputError(f"Write a substitute as MODEL=CHOICE, such as ESST2A=SEXS, not “{text[:80]}”.")
        if chosen.setdefault(model.upper(), choice).upper() != choice.upper():
            raise InputError(f"{model[:40]} has two substitutes.")
    return chosen
