"""The `transient_rules` study."""

from collections.abc import Iterator

from engine.learn.evaluation.states import LabelledState
from engine.learn.learners.ant_miner import learner
from engine.transient.rules.scoring import transient_metrics
from engine.transient.rules.settings import TransientRulesSettings
from engine.transient.rules.workflow import TransientRules
from studies.dynamics.sources import audited_dynamics, study_dynamics
from studies.kinds.base import AuditRequest, Kind
from studies.kinds.transient_rules.parameters import TransientRulesParameters
from studies.kinds.workflows import stages_of, store_training
from studies.models import Study
from studies.networks.services import open_network
from studies.series.services import with_series


def workflow_of(study: Study) -> TransientRules:
    """Once the study has finished, its settings hold what it chose for itself."""
    settings = TransientRulesSettings.among(with_series(study.settled_parameters))
    return TransientRules(open_network(study.required_network), study_dynamics(study), settings)


def examine(request: AuditRequest) -> Iterator[LabelledState]:
    dynamics = audited_dynamics(request.network, request.parameters["dynamic_data"])
    settings = TransientRulesSettings.among(with_series(request.parameters))
    workflow = TransientRules(open_network(request.network), dynamics, settings)
    workflow.stop = request.stop
    return workflow.fresh_states(request.model, request.count, request.rng)


KIND = Kind(
    "transient_rules",
    "Transient rules",
    "Learns a short list of rules that say whether the machines keep synchronism through a fault.",
    TransientRulesParameters,
    stages_of(TransientRules, workflow_of, store_training),
    order=61,
    warm=learner.warm,
    examine=examine,
    more_metrics=transient_metrics,
)
