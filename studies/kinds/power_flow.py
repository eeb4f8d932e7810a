"""The `power_flow` study."""

from studies.jobs.pipeline import Stage, Step
from studies.kinds.base import Compared, Kind
from studies.kinds.parameters.stress import PowerFlowParameters
from studies.networks.flow_tables import flow_summary, flow_tables
from studies.networks.solvers import study_solver


def solve(step: Step) -> None:
    solver = study_solver(step.job.study, step.stop)
    tables = flow_tables(solver, solver.power_flow())
    for name, columns in tables.items():
        step.add_table(name, columns)
    step.facts |= flow_summary(solver.network, tables)


KIND = Kind(
    "power_flow",
    "Power flow",
    "Solves the case at today's load, and gives its voltages, its flows and the limits that it breaks.",
    PowerFlowParameters,
    (Stage(solve, "Solving the power flow"),),
    compared=Compared("Voltages", "buses", ("bus",), "vm_pu"),
)
