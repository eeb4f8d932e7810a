"""The `simulation` study."""

from collections.abc import Sequence
from typing import NamedTuple

from django.http import Http404
from rest_framework import serializers

from engine.arrays import Floats
from engine.errors import InputError
from engine.transient.channels import MAX_CHANNELS
from engine.transient.events import Events
from engine.transient.simulation import Simulation, SimulationSettings, relative_angles
from engine.transient.simulator import warm
from engine.transient.swings import Finding
from studies.core.tables import read_table
from studies.dynamics.reruns import require_quick
from studies.dynamics.sources import choose, study_dynamics
from studies.kinds.base import BASIC, Compared, Kind
from studies.kinds.parameters.dynamic_data import DynamicParameters
from studies.kinds.parameters.events import CriteriaParameters, EventsField, SequencesField
from studies.kinds.parameters.outages import ContingenciesField
from studies.kinds.parameters.stress import NamesField, PowerFlowParameters, split_names
from studies.kinds.workflows import stages_of, store_summary
from studies.models import Network, Status, Study
from studies.networks.services import open_network

_OUTAGES = {"group": "A list of contingencies", "first": True}


class _EventParameters(DynamicParameters):
    events = EventsField(
        style=BASIC,
        label="Events",
        help_text="List the faults and switchings, each with its time. With no events, the study shows whether "
        "the case holds still.",
    )
    sequences = SequencesField(
        style={"group": "More sequences of events", "first": True},
        label="Named sequences",
        help_text="Each sequence is simulated alone, and all are ranked. On the form, a row with no name belongs "
        "to the sequence above it.",
    )
    contingencies = ContingenciesField(
        style=_OUTAGES, label="Outages", help_text="Each outage is simulated alone, and all are ranked."
    )
    outage_fault = serializers.ChoiceField(
        [("three_phase", "A three-phase fault"), ("single_phase", "A single-phase fault"), ("none", "No fault")],
        style=_OUTAGES,
        label="Each outage follows",
        help_text="This fault starts at 0.1 s, and is tried at each of the element's ends in turn.",
    )
    outage_fault_s = serializers.FloatField(
        style=_OUTAGES,
        label="That fault lasts (s)",
        help_text="The outage then clears it. It must end at least 1 s before the simulation does.",
    )


class SimulationParameters(_EventParameters, CriteriaParameters, PowerFlowParameters):
    settings_type = SimulationSettings

    horizon_s = serializers.FloatField(
        style=BASIC,
        label="Simulated time (s)",
        help_text="The default gives voltages 20 s to recover from a fault at 1 s. Damping needs about 15 s after "
        "the last event to be judged.",
    )
    channels = NamesField(
        most=MAX_CHANNELS,
        style=BASIC,
        label="Curves to keep",
        help_text="Name measurements such as bus.16.vm_pu or gen.30-1.angle_deg. Leave it empty for those that "
        "move most. Any other can be plotted afterwards.",
    )

    def check(self, subject: Network) -> None:
        super().check(subject)
        self.check_dynamics(subject)
        self._workflow(subject).check()

    def cost(self, subject: Network) -> float:
        return 0.2 + self._workflow(subject).seconds

    def _workflow(self, subject: Network) -> Simulation:
        dynamics = choose(subject, self.validated_data["dynamic_data"]).read()
        return Simulation(open_network(subject), dynamics, SimulationSettings.among(self.validated_data))


def workflow_of(study: Study) -> Simulation:
    settings = SimulationSettings.among(study.parameters)
    return Simulation(open_network(study.required_network), study_dynamics(study), settings)


class Recorded(NamedTuple):
    events: Events
    channels: dict[str, Floats]
    relative_angles: dict[str, Floats]
    findings: Sequence[Finding]


def recorded(study: Study, sequence: str, channels: str) -> Recorded:
    """Any channels of any of a finished study's sequences. Those that it did not keep are simulated again."""
    if study.kind != KIND.name or study.job.status != Status.SUCCEEDED:
        raise Http404("This study has no simulated curves.")
    workflow = workflow_of(study)
    name = sequence.strip() or study.job.facts["recorded"]
    names = split_names(channels)
    if name == study.job.facts["recorded"] and (kept := _columns(study, "curves", names)).keys() >= {"time_s", *names}:
        return Recorded(
            workflow.sequences[name], kept, _columns(study, "relative_angles", names), _findings(study, name)
        )
    require_quick(workflow)
    start = workflow.start()
    swing = workflow.record(start, name, names)
    if not swing.channels:
        raise InputError(f"The calculation failed. {swing.problem}")
    return Recorded(workflow.sequences[name], swing.channels, relative_angles(start, swing), swing.findings)


def _columns(study: Study, table: str, names: Sequence[str]) -> dict[str, Floats]:
    """The times and those of these channels that it has, or with no names all."""
    stored = read_table(study.job, table)
    held = stored.column_names
    return {name: stored[name].to_numpy() for name in (["time_s", *names] if names else held) if name in held}


def _findings(study: Study, sequence: str) -> list[Finding]:
    rows = read_table(study.job, "findings").to_pylist()
    return [Finding(**row) for row in rows if row.pop("sequence") == sequence]


KIND = Kind(
    "simulation",
    "Simulation",
    "Simulates faults, trips and reclosures in time, and judges them by synchronism, voltage "
    "recovery, damping and frequency.",
    SimulationParameters,
    stages_of(Simulation, workflow_of, lambda step, result: store_summary(step, result.summary, result.tables)),
    order=59,
    warm=warm,
    compared=Compared("Least margin", "sequences", ("sequence",), "margin_pct"),
)
