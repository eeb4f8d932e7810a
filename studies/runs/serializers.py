"""What the endpoints of studies take and give."""

from typing import Any

from django.urls import reverse
from drf_spectacular.utils import PolymorphicProxySerializer, extend_schema_field
from rest_framework import serializers

from engine.powerflow.preview import QUANTITIES, Preview, Range, Reading
from studies.core.serializers import RECORD, RecordField, StrictSerializer, TeamField
from studies.jobs.serializers import JOB, JobOwnerSerializer
from studies.kinds import KINDS
from studies.models import Network, SampleSet, Study
from studies.runs import services, state_preview
from studies.runs.comparison import OUTCOMES, Comparison
from studies.runs.limit_today import limit_today


@extend_schema_field(
    PolymorphicProxySerializer(
        "Parameters", [kind.parameters for kind in KINDS.values()], resource_type_field_name=None
    )
)
class ParametersField(serializers.DictField):
    pass


class StudyRequestSerializer(StrictSerializer):
    kind = serializers.ChoiceField(list(KINDS))
    network = RecordField(Network, required=False)
    sample_set = RecordField(SampleSet, required=False, help_text="In place of a network.")
    parameters = ParametersField(default=dict, help_text="Those of the kind. Each has a default.")
    name = serializers.CharField(max_length=200, default="", allow_blank=True)
    team = TeamField(required=False, help_text="If given, it must be the network's.")

    def validate(self, attrs: dict[str, Any]) -> dict[str, Any]:
        given = [attrs.pop(key) for key in ("network", "sample_set") if key in attrs]
        if len(given) != 1:
            raise serializers.ValidationError({"network": "Give either a network or a sample_set."})
        (subject,) = given
        if attrs.pop("team", subject.team) != subject.team:
            raise serializers.ValidationError(
                {"team": f"The {subject._meta.verbose_name} belongs to team {subject.team}."}
            )
        return attrs | {"subject": subject}


class SizeSerializer(serializers.Serializer[services.Size]):
    cpu_seconds = serializers.FloatField(allow_null=True, help_text="Rough. Null while the upload is being read.")
    workers = serializers.IntegerField()
    seconds = serializers.FloatField(allow_null=True, help_text="If it had all the workers to itself.")
    refusal = serializers.CharField(allow_blank=True, help_text="Why it is too large to start, if it is.")
    chosen = serializers.DictField(help_text="The numbers that it would get for parameters that were left empty.")


class StateReadingSerializer(serializers.Serializer[Reading]):
    value = serializers.FloatField()
    element = serializers.CharField(allow_blank=True, help_text="The bus or branch that has it, if any.")


class StateRangeSerializer(serializers.Serializer[Range]):
    name = serializers.CharField(help_text=f"One of {', '.join(QUANTITIES)}.")
    case = StateReadingSerializer()
    least = StateReadingSerializer()
    median = serializers.FloatField()
    most = StateReadingSerializer()


class PreviewSerializer(serializers.Serializer[Preview]):
    summary = serializers.SerializerMethodField()
    warning = serializers.SerializerMethodField(help_text="Empty unless no operator could hold many of the states.")
    states = serializers.IntegerField(help_text="How many were drawn. The next three count among these.")
    unsolved = serializers.IntegerField()
    outside_voltage_limits = serializers.IntegerField()
    overloaded = serializers.IntegerField()
    ranges = StateRangeSerializer(many=True, help_text="Over the states that have a solution.")

    def get_summary(self, preview: Preview) -> str:
        return state_preview.summary(preview)

    def get_warning(self, preview: Preview) -> str:
        return state_preview.warning(preview)


class FlowLimitSerializer(serializers.Serializer[Any]):
    flow_mw = serializers.FloatField(allow_null=True, help_text="Today's, into the sink, before any outage.")
    limit_mw = serializers.FloatField(allow_null=True, help_text="Null if no load in the sink is light enough.")
    binding = serializers.CharField(help_text="The contingency that sets the limit, or `intact`.")
    cause = serializers.CharField(help_text="`collapse`, `low_voltage`, `overload` or `capacity`.")
    element = serializers.CharField(allow_blank=True, help_text="The bus or branch at which that happens.")
    sink_mw = serializers.FloatField(help_text="The sink's load today.")
    sink_limit_mw = serializers.FloatField(allow_null=True, help_text="The sink's load at the limit.")


class LimitTodaySerializer(FlowLimitSerializer):
    lower_limits = FlowLimitSerializer(many=True, help_text="Of other causes that come first, the least first.")
    uncovered = serializers.ListField(child=serializers.CharField(), help_text="Outages that no load survives.")


class StudySerializer(JobOwnerSerializer):
    warnings = serializers.ListField(
        source="doubts", child=serializers.CharField(), help_text="The doubts about its network. Read these first."
    )
    progress = serializers.FloatField(source="job.progress")
    activity = serializers.CharField(source="job.activity", allow_blank=True)
    seconds_left = serializers.FloatField(source="job.seconds_left", allow_null=True)
    cpu_seconds = serializers.FloatField(source="job.cpu_seconds")
    resumable = serializers.BooleanField(source="job.resumable")
    sample_set = serializers.SerializerMethodField(help_text="The one that it made, or was run on.")
    model = serializers.IntegerField(source="model.pk", allow_null=True)
    transfer_limit = serializers.SerializerMethodField(help_text="The limit today. Null for a study with no sink.")

    class Meta:
        model = Study
        fields = (
            "warnings", *RECORD, *JOB, "kind", "network", "parameters", "product_version",
            "progress", "activity", "seconds_left", "cpu_seconds", "estimated_cpu_seconds", "resumable",
            "sample_set", "model", "transfer_limit",
        )  # fmt: skip

    @extend_schema_field(LimitTodaySerializer(allow_null=True))
    def get_transfer_limit(self, study: Study) -> dict[str, Any] | None:
        return limit_today(study)

    def get_sample_set(self, study: Study) -> int | None:
        return study.sample_set.pk if hasattr(study, "sample_set") else study.source_id


class RunAgainSerializer(StrictSerializer):
    network = RecordField(Network, help_text="Such as a variant of the study's own.")
    name = serializers.CharField(max_length=200, default="", allow_blank=True)


class RepeatedStudySerializer(StudySerializer):
    comparison_page = serializers.SerializerMethodField(help_text="Where the browser shows it beside the first study.")

    class Meta:
        model = Study
        fields = (*StudySerializer.Meta.fields, "comparison_page")

    def get_comparison_page(self, study: Study) -> str:
        address = reverse("study-comparison", args=[self.context["before"].pk, study.pk])
        return str(self.context["request"].build_absolute_uri(address))


class DifferenceSerializer(serializers.Serializer[dict[str, str]]):
    parameter = serializers.CharField()
    before = serializers.CharField()
    after = serializers.CharField()


class ComparedOutageSerializer(serializers.Serializer[dict[str, object]]):
    contingency = serializers.CharField()
    outcome = serializers.CharField(help_text=f"One of: {', '.join(OUTCOMES)}.")
    before_margin_pct = serializers.FloatField(allow_null=True)
    after_margin_pct = serializers.FloatField(allow_null=True)
    change_pct = serializers.FloatField(allow_null=True, help_text="After less before, in percentage points.")
    before_margin_mw = serializers.FloatField(allow_null=True)
    after_margin_mw = serializers.FloatField(allow_null=True)
    change_mw = serializers.FloatField(allow_null=True)
    before_p_max_mw = serializers.FloatField(allow_null=True)
    after_p_max_mw = serializers.FloatField(allow_null=True)
    before_end = serializers.CharField(allow_blank=True)
    after_end = serializers.CharField(allow_blank=True)
    before_collapses_today = serializers.BooleanField(allow_null=True)
    after_collapses_today = serializers.BooleanField(allow_null=True)


class StudyComparisonSerializer(serializers.Serializer[Comparison]):
    before = serializers.IntegerField(source="before.pk")
    after = serializers.IntegerField(source="after.pk")
    differences = DifferenceSerializer(many=True, help_text="The assumptions that differ.")
    warnings = serializers.ListField(child=serializers.CharField())
    counts = serializers.DictField(child=serializers.IntegerField(), help_text="Of the outages, by outcome.")
    cured = serializers.ListField(child=serializers.CharField(), help_text="Outages that collapse only before.")
    newly_collapsing = serializers.ListField(child=serializers.CharField(), help_text="Those that do only after.")
    rows = ComparedOutageSerializer(many=True, help_text="The intact grid first.")
