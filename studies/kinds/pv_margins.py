"""The `pv_margins` study."""

from engine.grid.contingencies import list_contingencies
from engine.powerflow.settings import listed_outages
from engine.voltage.curves import curve_seconds
from engine.voltage.pv_margins import MAX_QV_BUSES, PvMargins, PvMarginsSettings
from studies.kinds.base import Kind
from studies.kinds.parameters.curves import CurveParameters
from studies.kinds.parameters.stress import NamesField
from studies.kinds.workflows import stages_of, store_summary
from studies.models import Network
from studies.networks.services import open_network


class PvMarginsParameters(CurveParameters):
    settings_type = PvMarginsSettings

    interfaces = NamesField(
        most=100,
        label="Interfaces",
        help_text="Name up to 100 flows to report. Write area.1 > area.2 for all the ties between two sides, or "
        "branch.1-2-1 + branch.3-4-1 for a sum of branches.",
    )
    qv_buses = NamesField(
        most=MAX_QV_BUSES,
        label="Q-V buses",
        help_text=f"Name up to {MAX_QV_BUSES} buses whose reactive margin, in Mvar, is found after every outage. "
        "Each adds to the study's time.",
    )

    def check(self, subject: Network) -> None:
        super().check(subject)
        settings = PvMarginsSettings.among(self.validated_data)
        settings.watched_interfaces(open_network(subject))
        settings.watched_buses(open_network(subject))

    def cost(self, subject: Network) -> float:
        settings = PvMarginsSettings.among(self.validated_data)
        network = open_network(subject)
        choice = settings.contingencies
        curves = (
            len(list_contingencies(network, choice)) if isinstance(choice, str) else 1 + len(listed_outages(choice))
        )
        stress = settings.stress(network)
        effort = (1 + len(settings.watched_buses(network))) * (1.5 if stress.ratings else 1)
        return curves * effort * curve_seconds(network, stress)


KIND = Kind(
    "pv_margins",
    "P-V margins",
    "Finds how much more load the grid can carry before its voltage collapses, intact and after each outage.",
    PvMarginsParameters,
    stages_of(
        PvMargins,
        lambda study: PvMargins(open_network(study.required_network), PvMarginsSettings.among(study.parameters)),
        lambda step, result: store_summary(step, result.summary, result.tables),
    ),
)
