"""What has been typed or chosen on the study form, which lasts through changes of its preset and its kind."""

from collections.abc import Mapping
from dataclasses import asdict, dataclass, field
from typing import Any

from django.core import signing
from django.core.files.uploadedfile import UploadedFile
from django.http import QueryDict
from rest_framework.serializers import ChoiceField

from engine.errors import InputError
from frontend import study_form
from studies.kinds import KINDS
from studies.runs.parameter_text import as_typed, choices_of

_SALT = "study draft"


@dataclass(frozen=True)
class Draft:
    kind: str
    chosen: dict[str, Any] = field(default_factory=dict)
    """By parameter, with those of the kinds that were shown before. All else is at its default."""

    def offered(self) -> dict[str, Any]:
        """The choices that this kind's form can hold."""
        fields = KINDS[self.kind].parameters().fields
        return {name: value for name, value in self.chosen.items() if name in fields and _fits(fields[name], value)}

    def values(self) -> dict[str, Any]:
        offered = self.offered()
        return KINDS[self.kind].parameters.preset_values(offered.get("preset")) | offered

    def read(self, posted: QueryDict, uploads: Mapping[str, Any]) -> dict[str, Any]:
        """The parameters in the form that showed this draft."""
        return study_form.read(KINDS[self.kind].parameters, posted, uploads, self.offered())

    def after(self, posted: QueryDict, uploads: Mapping[str, Any]) -> "Draft":
        """Once the form that showed this draft has been sent."""
        declared = KINDS[self.kind].parameters
        offered = self.offered()
        shown = {name: each.default for name, each in declared().fields.items()} | self.values()
        chosen = {name: value for name, value in self.chosen.items() if name not in offered}
        unreadable = study_form.unreadable(uploads)
        readable = {key: upload for key, upload in uploads.items() if key.removesuffix("_file") not in unreadable}
        for name, value in self.read(posted, readable).items():
            if not isinstance(value, UploadedFile) and (name in offered or as_typed(value) != as_typed(shown[name])):
                chosen[name] = value
        return Draft(self.kind, chosen)

    def signed(self) -> str:
        return signing.dumps(asdict(self), salt=_SALT, compress=True)

    @classmethod
    def from_signed(cls, text: str) -> "Draft":
        try:
            return cls(**signing.loads(text, salt=_SALT))
        except signing.BadSignature:
            raise InputError("This form was not drawn by this server. Open it again.") from None

    @classmethod
    def like(cls, kind: str, parameters: Mapping[str, Any]) -> "Draft":
        """Of an earlier study's parameters, those that are not simply its preset's."""
        declared = KINDS[kind].parameters
        usual = {name: each.default for name, each in declared().fields.items()}
        usual |= declared.preset_values(parameters.get("preset"))
        differing = (
            name for name in usual if name in parameters and as_typed(parameters[name]) != as_typed(usual[name])
        )
        return cls(kind, {name: parameters[name] for name in differing})


def _fits(parameter: Any, value: Any) -> bool:
    """Two kinds may give one parameter different choices."""
    return not isinstance(parameter, ChoiceField) or value is None or as_typed(value) in choices_of(parameter)
