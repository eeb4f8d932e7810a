"""What the endpoints of fault events take and give."""

from typing import Any

from rest_framework import serializers

from engine.feeder.records.units import UNITS
from studies.core.serializers import (
    RECORD,
    EditSerializer,
    RecordField,
    RecordSerializer,
    RevisionField,
    StrictSerializer,
    UploadField,
)
from studies.faults.models import FaultEvent
from studies.models import TrainedModel


def _channel(what: str) -> serializers.IntegerField:
    return serializers.IntegerField(min_value=1, max_value=10**6, required=False, help_text=f"The channel of {what}.")


def _ratio(of: str) -> serializers.FloatField:
    text = f"The {of}'s primary over its secondary. It replaces the record's."
    return serializers.FloatField(min_value=1e-3, max_value=1e6, required=False, help_text=text)


def _unit(symbol: str, of: str) -> serializers.ChoiceField:
    text = f"What the file's {of} are in. It replaces the record's unit, and is needed where that is not clear."
    return serializers.ChoiceField(list(UNITS[symbol]), required=False, help_text=text)


class WiringSerializer(StrictSerializer):
    """What is left out is taken from the record."""

    va, vb, vc = (_channel(f"phase {phase}'s voltage") for phase in "ABC")
    ia, ib, ic = (_channel(f"phase {phase}'s current") for phase in "ABC")
    voltage_unit = _unit("V", "voltages")
    current_unit = _unit("A", "currents")
    ct_ratio = _ratio("CT")
    vt_ratio = _ratio("VT")
    reverse_currents = serializers.BooleanField(required=False)


class MeasurementsField(serializers.DictField):
    child = serializers.FloatField(allow_null=True)


class FaultEventRequestSerializer(StrictSerializer):
    model = RecordField(TrainedModel, help_text="A fault locator.")
    name = serializers.CharField(max_length=200, required=False)
    occurred_at = serializers.DateTimeField(required=False, help_text="By default, the record's trigger, or now.")
    measurements = MeasurementsField(required=False, help_text="By name. With a record, those of the other sensors.")


class FaultRecordRequestSerializer(FaultEventRequestSerializer):
    file = serializers.ListField(
        child=UploadField(), required=False, source="uploads", help_text="COMTRADE: .cfg and .dat, .cff, or a zip."
    )
    wiring = WiringSerializer(required=False)

    def to_internal_value(self, data: Any) -> Any:
        if hasattr(data, "getlist"):  # A form spells these two as measurements.NAME and wiring.NAME.
            form = data
            data = {}
            for key in form:
                group, _, name = key.partition(".")
                if name and group in ("measurements", "wiring") and group not in form:
                    data.setdefault(group, {})[name] = form[key]
                else:
                    data[key] = form.getlist(key) if key == "file" else form[key]
        return super().to_internal_value(data)


class FaultEventChangeSerializer(EditSerializer):
    name = serializers.CharField(max_length=200, required=False)
    occurred_at = serializers.DateTimeField(required=False, help_text="With no zone, it is in the server's.")
    model = RecordField(TrainedModel, required=False, help_text="Another locator, to answer anew.")
    confirmed_line = serializers.CharField(
        max_length=500, allow_blank=True, required=False, help_text="Where the crew found it. Empty to take that back."
    )
    note = serializers.CharField(max_length=2000, allow_blank=True, required=False)
    measurements = MeasurementsField(required=False, help_text="Added to those given before. Null removes one.")
    wiring = WiringSerializer(required=False)


class FaultEventSerializer(RecordSerializer):
    revision = RevisionField()

    class Meta:
        model = FaultEvent
        fields = (
            *RECORD, "page", "model", "occurred_at", "zone", "fault_type", "result", "snapshot", "channels", "wiring",
            "confirmed_line", "note", "zone_hit", "section_hit", "simulated", "revision",
        )  # fmt: skip


class HitRateSerializer(serializers.Serializer[Any]):
    events = serializers.IntegerField()
    confirmed = serializers.IntegerField()
    zone_hits = serializers.IntegerField()
    section_hits = serializers.IntegerField()
    zone_rate = serializers.FloatField(allow_null=True)
    section_rate = serializers.FloatField(allow_null=True)
