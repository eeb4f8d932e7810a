"""The `contingencies` parameter of the study kinds."""

from datetime import datetime
from functools import lru_cache
from typing import Any

from django.http import Http404
from drf_spectacular.utils import extend_schema_field
from rest_framework import serializers

from engine.grid.contingencies import (
    Contingency,
)
from engine.powerflow.settings import chosen_outages
from studies.kinds.base import BASIC, Parameters
from studies.models import Study
from studies.networks.services import open_network
from studies.outages.fields import OUTAGES_SCHEMA, OutagesField, is_text
from studies.outages.models import ContingencyList

_CHOICES = {"n-1": "Every branch and generator (N-1)", "branches": "Every branch", "none": "None: the intact grid only"}
_SAVED = {"type": "object", "properties": {"list": {"type": "integer"}}, "required": ["list"]}


@extend_schema_field({"oneOf": [{"type": "string", "enum": list(_CHOICES)}, OUTAGES_SCHEMA, _SAVED]})
class ContingenciesField(OutagesField):
    """A saved list is copied into the value, as {"list": id, "name": ..., "outages": [...]}."""

    choices = _CHOICES

    def to_internal_value(self, data: Any) -> Any:
        if isinstance(data, str) and data.lower() in self.choices:
            return data.lower()
        if isinstance(data, list):
            return super().to_internal_value(data)
        if isinstance(data, dict) and set(data) == {"list"}:
            return self._copy(serializers.IntegerField(min_value=0, max_value=2**63 - 1).run_validation(data["list"]))
        if isinstance(data, dict) and set(data) == {"list", "name", "outages"} and is_text(data["name"]):
            # An earlier study's parameters, sent again. The copy counts, whatever has become of the list.
            return {"list": None, "name": data["name"][:200], "outages": super().to_internal_value(data["outages"])}
        raise serializers.ValidationError(
            'Give "n-1", "branches", "none", a list of names such as ["branch.21-22-1"], or a saved list: {"list": id}.'
        )

    def _copy(self, pk: int) -> dict[str, Any]:
        saved = ContingencyList.objects.visible_to(self.context["user"]).filter(pk=pk).first()
        if saved is None:
            raise Http404(f"There is no contingency list {pk} in your teams. It may have been deleted.")
        if saved.team != self.context["team"]:
            raise serializers.ValidationError(f"The list belongs to team {saved.team}, and the network does not.")
        return {"list": saved.pk, "name": saved.name, "outages": saved.outages}


class OutageParameters(Parameters):
    contingencies = ContingenciesField(
        default="n-1",
        style=BASIC,
        label="Outages",
        help_text="Each outage is studied alone, beside the intact grid. A study keeps its own copy of a saved list.",
    )

    def check(self, subject: Any) -> None:
        super().check(subject)
        network = open_network(subject)
        if not isinstance(choice := self.validated_data["contingencies"], str):
            chosen_outages(network, choice)


@lru_cache(maxsize=4)
def _of_study(study: Study, created_at: datetime) -> tuple[list[Contingency], list[str]]:
    """A study never changes. Its time is in the key because a restored database may use an id again."""
    return chosen_outages(open_network(study.required_network), study.parameters["contingencies"])


def study_outages(study: Study) -> list[Contingency]:
    """The intact grid first."""
    return list(_of_study(study, study.created_at)[0])
