"""Simulates faults and other events from any solved operating point of one network."""

from functools import cached_property

import numpy as np

from engine.arrays import Floats
from engine.errors import InputError
from engine.grid.formats.draft import Draft
from engine.grid.network import SLACK
from engine.powerflow.quantities import Quantities
from engine.powerflow.solver import Solver
from engine.powerflow.system import System
from engine.stop import StopFlag
from engine.transient.channels import Channels
from engine.transient.criteria import SYNCHRONISM, Criteria
from engine.transient.dyr import read_dyr
from engine.transient.events import Events
from engine.transient.faults import Fault
from engine.transient.fleet import Fleet, assemble
from engine.transient.rest import IMPEDANCE, Loads, Rest, Wiring
from engine.transient.run import Course, Run
from engine.transient.separation import CutOff
from engine.transient.sequence_networks import SequenceNetworks
from engine.transient.stages import Stage, Stager
from engine.transient.swings import FAILED, INSTANTS, Swing

__all__ = ["IMPEDANCE", "INSTANTS", "Fault", "Loads", "Simulator", "Start", "warm"]

# A run whose error estimate is too large is repeated with half the step, this many times at most.
_HALVINGS = 4
_INFINITE_INERTIA_S = 1e6


class Simulator(Wiring):
    """What all operating points share. It and its starts serve one thread at a time."""

    def __init__(
        self,
        system: System,
        fleet: Fleet,
        *,
        horizon_s: float = 5.0,
        step_s: float | None = None,
        loads: Loads = IMPEDANCE,
        stop: StopFlag | None = None,
    ) -> None:
        """The step is half a cycle unless given, and shorter where a machine needs it."""
        super().__init__(system, fleet, loads)
        self.stop = stop or StopFlag()
        self.horizon_s = horizon_s
        self.frequency_hz = fleet.frequency_hz
        self.units = fleet.units
        self.step_s = min(step_s or 0.5 / fleet.frequency_hz, fleet.longest_step_s)
        per_inertia = np.maximum(fleet.tables[0]["per_inertia"], 0.5 / _INFINITE_INERTIA_S)
        self.inertia_mws: Floats = fleet.base_mva / (2 * per_inertia)

    def start(self, quantities: Quantities, row: int = 0) -> "Start":
        return Start(self, quantities, row)


class Start(Rest):
    """Simulates faults and other events from one operating point."""

    def __init__(self, simulator: Simulator, quantities: Quantities, row: int) -> None:
        super().__init__(simulator, quantities, row)
        self.simulator = simulator
        self.stager = Stager(self, simulator.inertia_mws)

    def cut_off(self, disturbance: Fault | Events) -> CutOff | None:
        """What it leaves parted from the grid, if anything. For a fault, that is on clearing."""
        if isinstance(disturbance, Fault):
            return self.stager.cut_off(self.stager.stages(Events.of(disturbance))[1])
        return self.stager.cut_off(self.stager.stages(disturbance)[-1])

    def run(
        self,
        disturbance: Fault | Events,
        *,
        curves: bool = False,
        channels: Channels | None = None,
        criteria: Criteria = SYNCHRONISM,
        moments_s: Floats | None = None,
    ) -> Swing:
        """Raises InputError for an event that cannot happen at this operating point."""
        events = self._as_events(disturbance) if isinstance(disturbance, Fault) else disturbance
        stages = self.stager.stages(events)
        shunts = [
            [(fault, self._shunt_pu(fault, stage)) for fault in switching.faults]
            for switching, stage in zip(events.switchings, stages, strict=True)
        ]
        course = Course(events, stages, self.stager.groups(events, stages), shunts)
        for halvings in range(_HALVINGS + 1):
            self.reset()
            step_s = self.simulator.step_s / 2**halvings
            swing = Run(self, course, step_s, criteria, channels, curves=curves, moments_s=moments_s).swing()
            if swing.outcome != FAILED:
                break
        return swing

    def _as_events(self, fault: Fault) -> Events:
        fault.check(self.stager.network)
        return Events.of(fault)

    def _shunt_pu(self, fault: Fault, stage: Stage) -> complex:
        """The admittance to ground that stands for a fault in the positive sequence."""
        network = self.stager.network
        bus = fault.near_bus(network) or 0
        schedule = stage.schedule
        if not self.stager.live[bus]:
            raise InputError(f"{network.bus_names[bus]} is out of service, so it cannot be faulted.")
        if fault.branch is not None and not schedule.closed[fault.branch]:
            raise InputError(f"{network.branch_names[fault.branch]} is out of service, so it cannot be faulted.")
        if stage.supply.dead[bus]:
            return 0
        own_pu = complex(fault.r_pu, fault.x_pu)
        if fault.phases == 3:
            return 1 / own_pu
        others_pu = self._sequence_networks.fault_impedance_pu(
            schedule.closed,
            schedule.running,
            bus=None if fault.is_along_line else bus,
            branch=fault.branch or 0,
            position=fault.position,
        )
        return 1 / (others_pu + 3 * own_pu)

    @cached_property
    def _sequence_networks(self) -> SequenceNetworks:
        fleet = self.simulator.fleet
        machines = self.devices.machines
        machines_pu = np.zeros(len(self.scenario.running), complex)
        machines_pu[fleet.units] = machines["admittance"] * machines["size"]
        return SequenceNetworks(self.stager.network, fleet.sequence, machines_pu, self.drawn_pu)


def warm() -> None:
    """Compile the kernels, by simulating two machines on a line."""
    draft = Draft(100.0)
    for bus in (draft.add_bus("1", kind=SLACK), draft.add_bus("2")):
        draft.add_generator(bus, vm_set_pu=1.0, p_mw=10, p_max_mw=100, source_pu=0.3j)
    draft.add_branch(0, 1, impedance_pu=0.1j)
    solver = Solver(draft.finish("").network)
    # Every family's table has one type, empty or not, so this compiles them all.
    data = read_dyr("", b"1 'GENCLS' 1 4 0 /\n2 'GENCLS' 1 4 0 /")
    simulator = Simulator(solver.system, assemble(solver.network, data), horizon_s=0.5)
    start = simulator.start(solver.quantities([(solver.base, solver.power_flow())]))
    start.run(Fault(0.05, bus=0), channels=Channels(solver.network, ["bus.1.vm_pu"]))
