"""The solver that a study's parameters ask for."""

from copy import copy

from engine.powerflow.settings import StressSettings
from engine.powerflow.solver import Solver
from engine.stop import StopFlag
from studies import models
from studies.networks.services import open_network


def study_solver(study: models.Study) -> Solver:
    """A study with no assumptions about generation, such as a power flow, gets the textbook's."""
    shared = StressSettings.among({"assumptions": "textbook", **study.parameters}).solver(
        open_network(study.required_network)
    )
    # A worker's studies use the same solver, and leave their stop flags on it. That of a cancelled one is set.
    solver = copy(shared)
    solver.stop = StopFlag()
    return solver
