"""The parameter by which a study names a series."""

from typing import Any

from django.http import Http404
from drf_spectacular.utils import extend_schema_field
from rest_framework import serializers

from studies.series.models import StoredSeries

_REFERENCE = {
    "type": "object",
    "properties": {
        "id": {"type": "integer", "nullable": True},
        "name": {"type": "string"},
        "sha256": {"type": "string"},
    },
    "required": ["id", "name", "sha256"],
}


def is_reference(value: Any) -> bool:
    return isinstance(value, dict) and set(value) == {"id", "name", "sha256"}


@extend_schema_field({"oneOf": [{"type": "integer"}, _REFERENCE]})
class SeriesField(serializers.Field[Any, Any, Any, Any]):
    """It takes an id, and its value is {"id", "name", "sha256"}."""

    def __init__(self, **options: Any) -> None:
        usual: dict[str, Any] = {"default": None, "allow_null": True}
        super().__init__(**usual | options)

    def to_internal_value(self, data: Any) -> dict[str, Any]:
        if is_reference(data):
            return self._same_file(data).reference
        pk = serializers.IntegerField(min_value=0, max_value=2**63 - 1).run_validation(data)
        record = StoredSeries.objects.visible_to(self.context["user"]).filter(pk=pk).first()
        if record is None:
            raise Http404(f"There is no series {pk} in your teams. It may have been deleted.")
        if record.team != self.context["team"]:
            raise serializers.ValidationError(f"The series belongs to team {record.team}, and the network does not.")
        return record.reference

    def _same_file(self, reference: dict[str, Any]) -> StoredSeries:
        """An earlier study's value, sent again. It may come from another server, where ids are others."""
        records = StoredSeries.objects.filter(team=self.context["team"])
        same = [each for each in records if each.upload["sha256"] == reference["sha256"]]
        if not same:
            name = str(reference["name"])[:200]
            raise serializers.ValidationError(f"The team has no series “{name}”. Upload the same file again.")
        return max(same, key=lambda each: (each.pk == reference["id"], bool(each.file)))

    def to_representation(self, value: Any) -> Any:
        return value
