"""Takes a model's measurements from a case."""

from collections.abc import Sequence
from dataclasses import dataclass

from engine.errors import InputError
from engine.grid import network as grid
from engine.grid.aligned_case import align
from engine.grid.formats.draft import Case
from engine.powerflow.settings import PowerFlowSettings, StressSettings
from engine.powerflow.solver import Solver
from engine.powerflow.stored_solution import doubts_about
from engine.stop import StopFlag
from engine.voltage.case_readings import margin_before, read_meters, require_elements, require_flow_measurements
from engine.voltage.severity.attributes import MARGIN
from studies.assessment.services import known_measurements, open_limits, open_model, own_measurements
from studies.audits.services import own_network
from studies.audits.sources import study_of
from studies.cases.reading import read_uploaded
from studies.core.serializers import Upload
from studies.models import Network, TrainedModel
from studies.networks.services import open_network
from studies.teams.models import Team, User
from studies.teams.scope import teams_of

_UNCOMPARED = "Your team lacks the model's network, so only the names in the case were compared with the model's."


@dataclass(frozen=True)
class MatchedCase:
    network: grid.Network
    """Under the names that the model knows."""
    base: Network | None
    """The model's own network, if the team has it."""
    doubts: list[str]
    """Why the model's answer may not hold for it."""


@dataclass(frozen=True)
class Measured:
    snapshot: dict[str, float]
    doubts: list[str]
    notes: list[str]
    """On the file."""


def require_case_input(model: TrainedModel) -> None:
    require_flow_measurements(open_model(model.key).measurements)


def takes_cases(model: TrainedModel) -> bool:
    try:
        require_case_input(model)
    except InputError:
        return False
    return True


def match(model: TrainedModel, case: Case, team: Team) -> MatchedCase:
    """Raises InputError for a case of another grid. A model may be published, but its network stays its team's."""
    if model.team_id != team.pk or (base := own_network(model)) is None:
        require_elements(case.network, known_measurements(model))
        return MatchedCase(case.network, None, case.skipped)
    network, differences = align(open_network(base), case.network)
    return MatchedCase(network, base, case.skipped + differences)


def measure(model: TrainedModel, case: MatchedCase, stop: StopFlag | None = None) -> Measured:
    """Raises InputError if the case does not solve."""
    kind, parameters = study_of(model)
    solver = Solver(case.network, q_limits=PowerFlowSettings.among(parameters).q_limits, stop=stop)
    needed = own_measurements(model)
    snapshot = read_meters(solver, needed, open_limits(model.key).measurements)
    if MARGIN.name in needed and kind == "severity":
        snapshot |= margin_before(solver.with_stress(StressSettings.among(parameters).stress(case.network)))
    notes = doubts_about(solver, solver.power_flow()) + [_UNCOMPARED] * (case.base is None)
    return Measured(snapshot, case.doubts, notes)


def working_team(user: User, model: TrainedModel | None = None) -> Team:
    """The model's own if the user is in it, or else their first."""
    teams = teams_of(user)
    if team := (model and teams.filter(pk=model.team_id).first()) or teams.first():
        return team
    raise InputError("You are in no team.")


def measure_upload(*, user: User, model: TrainedModel, uploads: Sequence[Upload]) -> Measured:
    require_case_input(model)
    return measure(model, match(model, read_uploaded(uploads), working_team(user, model)))
