"""The solver that a study's parameters ask for."""

from copy import copy

from engine.powerflow.settings import StressSettings
from engine.powerflow.solver import Solver
from engine.stop import StopFlag
from studies import models
from studies.networks.services import open_network


def study_solver(study: models.Study, stop: StopFlag | None = None) -> Solver:
    """A study with no assumptions about generation, such as a power flow, gets the textbook's.

    It is a copy, so that a caller may keep it: a worker's later studies put their own stop flags on the original.
    """
    settings = StressSettings.among({"assumptions": "textbook", **study.parameters})
    return copy(settings.solver(open_network(study.required_network), stop))
