"""What the endpoints of monitors take and give. The settings page checks its form with these too."""

from typing import Any, ClassVar

from drf_spectacular.utils import extend_schema_field
from rest_framework import serializers

from studies.assessment.serializers import ResultSerializer, SnapshotsField
from studies.assessment.services import AlarmLevel
from studies.audits.models import AuditVerdict
from studies.core.serializers import (
    RECORD,
    EditSerializer,
    OneTeamSerializer,
    RecordField,
    RecordSerializer,
    RevisionField,
    StrictSerializer,
    TeamField,
    UploadField,
)
from studies.monitors.coverage import silence_warning, tag_warnings, untagged
from studies.monitors.models import (
    SETTINGS,
    STALE,
    SUPERSEDED,
    WAITING,
    Delivery,
    DeliveryStatus,
    Monitor,
    Reading,
    Replay,
    ReplayStep,
    Webhook,
)
from studies.monitors.services import MAX_POSTED
from studies.monitors.tags import MAX_TAGS, read_tag_file
from studies.registry.lookup import PRODUCTION, find_registered
from studies.registry.models import RegisteredModel

ASSESSED = ("time", "version", "state", "headline", "result")


class MeasurementTagSerializer(StrictSerializer):
    tag = serializers.CharField(max_length=200, help_text="The name that the feed sends.")
    measurement = serializers.CharField(max_length=500)
    sign = serializers.IntegerField(default=1, min_value=-1, max_value=1, help_text="1 or -1.")
    scale = serializers.FloatField(default=1.0, help_text="The measurement is sign × scale × the value sent.")

    def validate_sign(self, sign: int) -> int:
        if not sign:
            raise serializers.ValidationError("The sign must be 1 or -1.")
        return sign


class MonitorSettingsSerializer(StrictSerializer, serializers.ModelSerializer[Monitor]):
    model = serializers.CharField(source="registered", max_length=300, required=False, help_text="`name@production`.")
    tags = serializers.ListField(child=MeasurementTagSerializer(), max_length=MAX_TAGS, required=False)
    good_flags = serializers.ListField(
        child=serializers.CharField(max_length=50),
        max_length=50,
        required=False,
        help_text="The quality flags that mean good, in any letter case. Any other makes its value missing.",
    )

    class Meta:
        model = Monitor
        fields: tuple[str, ...] = ("name", "model", *SETTINGS)
        extra_kwargs: ClassVar = {"name": {"required": False}}

    def validate_model(self, reference: str) -> RegisteredModel:
        name, at, alias = reference.rpartition("@")
        if at and alias.lower() != PRODUCTION:
            raise serializers.ValidationError(f"A monitor follows an alias. Write {name}@{PRODUCTION}.")
        return find_registered(self.context["request"].user, name if at else reference)


class MonitorChangeSerializer(EditSerializer, MonitorSettingsSerializer):
    class Meta(MonitorSettingsSerializer.Meta):
        fields = (*MonitorSettingsSerializer.Meta.fields, "revision")


class NewMonitorSerializer(OneTeamSerializer, MonitorSettingsSerializer):
    name = serializers.CharField(max_length=200)
    model = serializers.CharField(source="registered", max_length=300, help_text="`name@production`.")
    team = TeamField(required=False)

    class Meta(MonitorSettingsSerializer.Meta):
        fields = (*MonitorSettingsSerializer.Meta.fields, "team")


class TagFileSerializer(MonitorSettingsSerializer):
    # Takes the tags from a file. A docstring would show in the API's schema.
    file = UploadField(help_text="The tag map, as CSV or XLSX.")

    def get_fields(self) -> dict[str, Any]:
        return {name: field for name, field in super().get_fields().items() if name != "tags"}

    def to_internal_value(self, data: Any) -> Any:
        settings = super().to_internal_value(data)
        tags, warnings, _ = read_tag_file(settings.pop("file"))
        checked = MonitorSettingsSerializer(data={"tags": tags})
        checked.is_valid(raise_exception=True)
        return settings | {"tags": checked.validated_data["tags"], "warnings": warnings}

    class Meta(MonitorSettingsSerializer.Meta):
        fields = (*MonitorSettingsSerializer.Meta.fields, "file")


class MonitorUploadSerializer(TagFileSerializer, MonitorChangeSerializer):
    class Meta(MonitorSettingsSerializer.Meta):
        fields = (*MonitorChangeSerializer.Meta.fields, "file")


class NewMonitorUploadSerializer(NewMonitorSerializer, TagFileSerializer):
    class Meta(MonitorSettingsSerializer.Meta):
        fields = (*NewMonitorSerializer.Meta.fields, "file")


@extend_schema_field(ResultSerializer)
class StoredResultField(serializers.JSONField):
    pass


class StepSerializer(serializers.ModelSerializer[Any]):
    result = StoredResultField()

    class Meta:
        model: Any = ReplayStep
        fields: tuple[str, ...] = ASSESSED


class ReadingSerializer(StepSerializer):
    class Meta:
        model = Reading
        fields = (*ASSESSED, "received_at")


class MonitorSerializer(RecordSerializer):
    model = serializers.CharField(source="reference", allow_null=True, help_text="Null once it cannot be reached.")
    version = serializers.CharField(source="version.model.name", allow_null=True, help_text="In production now.")
    state = serializers.CharField(
        help_text=f"The state now: {', '.join([WAITING, STALE, SUPERSEDED, *AlarmLevel.values])}."
    )
    audit = serializers.CharField(
        allow_null=True,
        help_text=f"That version's latest audit: {', '.join(AuditVerdict.values)}. Null if it has had none.",
    )
    latest = ReadingSerializer(allow_null=True, help_text="The newest snapshot, however stale.")
    tags = serializers.ListField(child=MeasurementTagSerializer())
    good_flags = serializers.ListField(child=serializers.CharField())
    alarm_state = serializers.CharField(help_text="The state in its last alarm. It lags `state` by the hold-off.")
    warnings = serializers.SerializerMethodField(help_text="On the tag map, its file, the feed and its clock.")
    untagged = serializers.SerializerMethodField(help_text="What the version needs, and no tag gives.")
    revision = RevisionField()

    def get_warnings(self, monitor: Monitor) -> list[str]:
        on_feed = filter(None, (silence_warning(monitor), monitor.clock_warning))
        return [*monitor.warnings, *tag_warnings(monitor), *on_feed]

    def get_untagged(self, monitor: Monitor) -> list[str]:
        return untagged(monitor)

    class Meta:
        model = Monitor
        fields = (
            *RECORD,
            "page",
            "model",
            "version",
            "audit",
            "state",
            "alarm_state",
            "latest",
            *SETTINGS,
            "warnings",
            "untagged",
            "revision",
        )


_STAMPED = {
    "type": "object",
    "required": ["time", "values"],
    "additionalProperties": False,
    "properties": {
        "time": {"description": "ISO 8601, or seconds since 1970.", "oneOf": [{"type": "string"}, {"type": "number"}]},
        "values": {"type": "object", "description": 'By tag: a number, or {"value": 1.5, "quality": "good"}.'},
    },
}


@extend_schema_field({"type": "array", "items": _STAMPED, "maxItems": MAX_POSTED})
class StampedField(SnapshotsField):
    pass


class PostedSerializer(StrictSerializer):
    snapshots = StampedField()


class TakenSerializer(serializers.Serializer[Any]):
    results = StepSerializer(many=True)
    warnings = serializers.ListField(child=serializers.CharField(), help_text="On the feed's clock.")


class NewReplaySerializer(StrictSerializer):
    monitor = serializers.IntegerField()
    file = UploadField(help_text="CSV or XLSX: a column called time, one for each tag, and any “TAG quality” columns.")


class ReplaySerializer(RecordSerializer):
    warnings = serializers.ListField(child=serializers.CharField(), help_text="The sheet read, and what was not.")

    class Meta:
        model = Replay
        fields = (*RECORD, "page", "monitor", "version", "rows", "warnings")


class NewWebhookSerializer(StrictSerializer):
    monitor = RecordField(Monitor)
    url = serializers.CharField(max_length=1000, help_text="On a host that the server's operator has listed.")


class WebhookSerializer(serializers.ModelSerializer[Any]):
    waiting = serializers.IntegerField(help_text="How many deliveries are pending.")
    error = serializers.CharField(
        allow_null=True, allow_blank=True, help_text="Why the last attempt failed. Null before the first."
    )

    class Meta:
        model = Webhook
        fields: tuple[str, ...] = ("id", "monitor", "url", "created_at", "waiting", "error")


class WebhookSecretSerializer(WebhookSerializer):
    class Meta(WebhookSerializer.Meta):
        fields = (*WebhookSerializer.Meta.fields, "secret")


class DeliverySerializer(serializers.ModelSerializer[Any]):
    id = serializers.UUIDField(source="key", help_text="Its `webhook-id` header.")
    status = serializers.CharField(help_text=f"{', '.join(DeliveryStatus.values)}.")
    body = serializers.DictField(help_text="What is sent.")

    class Meta:
        model = Delivery
        fields = ("id", "created_at", "status", "attempts", "error", "finished_at", "body")
