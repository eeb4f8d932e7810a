"""The parameters that say how a study varies the operating state, and the sampler that they ask for."""

from typing import Any, ClassVar, TypeVar

from rest_framework import serializers

from engine.errors import InputError, name_some
from engine.grid.profiles import Profile
from engine.grid.series_tables import profile_fit
from engine.powerflow.settings import MARKED, StateSettings
from engine.powerflow.variation import Variation
from engine.workflow.settings import Settings
from studies.kinds.base import Parameters
from studies.kinds.parameters.file_field import TableField
from studies.kinds.parameters.stress import NamesField
from studies.models import Network
from studies.networks.services import open_network
from studies.series.fields import SeriesField
from studies.series.services import with_series

Drawing = TypeVar("Drawing", bound=StateSettings)
_GROUP = {"group": "Operating states"}


def _percent(label: str, help_text: str) -> serializers.FloatField:
    return serializers.FloatField(style=_GROUP, label=label, help_text=help_text)


def _refuse_undoing(network: Network, profile: Profile) -> None:
    """An hour's values replace the network's, so a study of a variant would seem to show that it changes nothing."""
    given = set(profile.changes.names)
    changed = network.job.facts.get("changed", [])
    if undone := [name for name in changed if name.replace(".added_shunt_mvar", ".shunt_mvar") in given]:
        raise InputError(
            f"The hours set {name_some(undone)} themselves, which would undo this variant's changes. "
            "Use hours without those columns, or none."
        )


class StateParameters(Parameters):
    settings_type: ClassVar[type[Settings]] = StateSettings

    series = SeriesField(
        style=_GROUP | {"template": "series/field.html"},
        label="Your own hours",
        help_text="Choose a series of real cases or hourly values. Each state is then one of its hours, with the "
        "scatters on top.",
    )
    profile = TableField(
        profile_fit,
        style=_GROUP,
        label="Or an hourly profile",
        help_text="In place of a series, give a CSV or XLSX table with a row for each hour, and columns such as "
        "total, area.2, bus.14 or gen.30-1 (in MW) or gen.30-1.status. A long table is stored as a "
        "series.",
    )
    load_low_pct = _percent(
        "Lightest load (%)",
        "Each state's load is drawn evenly from this share of the case's load up to the heaviest. Your "
        "own hours take the place of this range.",
    )
    load_high_pct = _percent("Heaviest load (%)", "This is the upper end of that range, as a share of the case's load.")
    load_scatter_pct = _percent(
        "Load scatter (± %)", "Each load varies on its own by up to this much, at its own power factor."
    )
    area_scatter_pct = _percent("Area scatter (± %)", "All the loads of an area vary together by up to this much.")
    reactive_scatter_pct = _percent(
        "Reactive load scatter (± %)", "Each load's Mvar varies by up to this much, which changes its power factor."
    )
    dispatch_scatter_pct = _percent("Dispatch scatter (± %)", "Each unit's output in MW varies by up to this much.")
    shunt_scatter_pct = _percent(
        "Compensation scatter (± %)",
        "Each switched shunt moves by whole blocks, up to this share of its range. In a case that has "
        "none, each fixed shunt varies by this share of its Mvar.",
    )
    setpoint_scatter_pu = serializers.FloatField(
        style=_GROUP,
        label="Setpoint scatter (± pu)",
        help_text="All voltage setpoints move together by up to this much, and each moves alone by as much again.",
    )
    tap_steps = serializers.IntegerField(
        style=_GROUP,
        label="Tap scatter (± steps)",
        help_text="Each tap changer moves by up to this many steps, within its range.",
    )
    unit_outage_pct = _percent(
        "States with units off (%)",
        "In this share of the states, some units are off, as for maintenance. The slack always runs.",
    )
    max_units_off_pct = _percent(
        "Most units off (%)", "In such a state, at least one unit is off, and at most this share of those that run."
    )
    merit_order_pct = _percent(
        "States with a merit-order commitment (%)",
        "In this share of the states, units start and stop to follow the load, by cost if the case has "
        "costs. It needs a range of load, or your own hours.",
    )
    renewables = NamesField(
        style=_GROUP,
        label="Wind and solar units",
        help_text=f"These units follow the weather. Give names such as gen.30-1 or area.2, or the word “{MARKED}” "
        "for those that the case calls wind or solar.",
    )
    renewable_low_pct = _percent(
        "Least wind and solar (%)", "Their output is drawn from this share of their ratings upwards."
    )
    renewable_high_pct = _percent("Most wind and solar (%)", "Their output is drawn up to this share of their ratings.")
    prior_outage_pct = _percent(
        "States with a prior outage (%)", "In this share of the states, one of the prior outages has happened already."
    )
    prior_outages = NamesField(
        style=_GROUP,
        label="Prior outages",
        help_text="Name what may be out already, such as branch.21-22-1. Leave it empty for any branch or unit.",
    )

    def check(self, subject: Any) -> None:
        super().check(subject)
        if profile := self.variation(subject).profile:
            _refuse_undoing(subject, profile)

    def variation(self, subject: Any) -> Variation:
        """What the validated parameters vary. The form previews states that are drawn with it."""
        own = self.settings_type if issubclass(self.settings_type, StateSettings) else StateSettings
        return self.settings_of(own).variation(open_network(subject))

    def settings_of(self, settings_type: type[Drawing]) -> Drawing:
        """The validated parameters, as settings from which states can be drawn."""
        return settings_type.among(with_series(self.validated_data))
