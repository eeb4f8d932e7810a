"""The `fault_sweep` study."""

from rest_framework import serializers

from engine.feeder.fault_sweep import MAX_FAULT_OHM, MAX_RESISTANCES, FaultSweep, FaultSweepSettings, SweepPlan
from engine.feeder.faults import TYPES
from engine.feeder.sweep import warm
from studies.kinds.base import BASIC, Compared, Kind, seed_field
from studies.kinds.parameters.feeders import FeederParameters, NumbersField
from studies.kinds.parameters.stress import NamesField
from studies.kinds.workflows import stages_of, store_summary
from studies.models import Family, Network, Study
from studies.networks.feeders import open_feeder

_LOADS = {"group": "Loads"}


class FaultSweepParameters(FeederParameters):
    settings_type = FaultSweepSettings

    buses = NamesField(
        style=BASIC,
        label="Buses",
        help_text="Name the buses to fault, with commas. Leave it empty for all those above 1 kV that the meter feeds.",
    )
    types = NamesField(
        most=50,
        style=BASIC,
        label="Fault types",
        help_text=f"Give any of {', '.join(TYPES)}, where G is the ground. Leave it empty for all. "
        "A type is left out where one of its phases is absent.",
    )
    resistances_ohm = NumbersField(
        0,
        MAX_FAULT_OHM,
        min_length=1,
        max_length=MAX_RESISTANCES,
        label="Fault resistances (Ω)",
        help_text="Each fault is tried with each of these. The resistance lies between the two phases of AB, BC "
        "and CA, and otherwise in each faulted phase.",
    )
    points_per_line = serializers.IntegerField(
        label="Points along each line",
        help_text="This many faults are spaced evenly along the line that feeds each bus, besides those at the buses.",
    )
    load_pct = serializers.FloatField(
        style=_LOADS, label="Load (%)", help_text="Every load is set to this share of the file's."
    )
    states = serializers.IntegerField(
        style=_LOADS,
        label="Load states",
        help_text="The sweep is repeated in this many states. After the first, the whole load varies by ±30%, each "
        "customer's by ±20% more, and generation from 0 to 100%.",
    )
    seed = seed_field("load states")

    def validate_types(self, names: list[str]) -> list[str]:
        return list(dict.fromkeys(name.upper() for name in names))

    def check(self, subject: Network) -> None:
        SweepPlan.of(open_feeder(subject), FaultSweepSettings.among(self.validated_data))

    def cost(self, subject: Network) -> float:
        settings = FaultSweepSettings.among(self.validated_data)
        return 0.2 + SweepPlan.of(open_feeder(subject), settings).seconds * settings.states


def _workflow(study: Study) -> FaultSweep:
    return FaultSweep(open_feeder(study.required_network), FaultSweepSettings.among(study.parameters))


def plan_of(study: Study) -> SweepPlan:
    return _workflow(study).planned


KIND = Kind(
    "fault_sweep",
    "Fault sweep",
    "Gives the currents and voltages at the meter for every type of fault, at every bus, through a "
    "range of resistances.",
    FaultSweepParameters,
    stages_of(FaultSweep, _workflow, lambda step, result: store_summary(step, result.summary, result.tables)),
    takes=Family.FEEDER,
    order=60,
    warm=warm,
    compared=Compared("Largest current at the meter", "buses", ("bus",), "largest_a"),
)
