"""A long JSON body of snapshots. It is read and assessed a piece at a time, since all of it would take gigabytes."""

import io
from collections.abc import Iterator
from typing import IO, Any

from django.conf import settings
from django.core.exceptions import RequestDataTooBig
from rest_framework.exceptions import ValidationError

from engine.errors import InputError
from engine.measurements.readings import SnapshotError
from engine.tables.json_pieces import spans
from engine.tables.snapshots import MAX_ROWS
from studies.assessment.api import ReadingsParser
from studies.assessment.serializers import TOO_MANY
from studies.assessment.services import Result, check_states, results
from studies.core import progress
from studies.core.serializers import StrictSerializer
from studies.models import TrainedModel

_PIECE_BYTES = 2**21
# Stands for the list in the pieces that do not open it.
_CONTINUED = "snapshots, continued"


class Batch:
    def __init__(self, file: IO[bytes], serializer: type[StrictSerializer]) -> None:
        self._file = file
        self._serializer = serializer
        self._spans = list(spans(file, _PIECE_BYTES, settings.DATA_UPLOAD_MAX_MEMORY_SIZE))
        first = self._parsed(*self._spans[0])
        self._around = first if len(self._spans) == 1 else first | self._parsed(*self._spans[-1])
        self.fields = self._checked(self._around)
        """The body's fields, with only some of its snapshots."""

    def _parsed(self, start: int, end: int | None) -> Any:
        self._file.seek(start)
        text = self._file.read(settings.DATA_UPLOAD_MAX_MEMORY_SIZE + 1 if end is None else end - start)
        opening = b'{"%b":[' % _CONTINUED.encode() if start else b""
        try:
            piece = ReadingsParser().parse(io.BytesIO(opening + text + (b"" if end is None else b"]}")))
        except RequestDataTooBig:
            raise InputError("The body must be an object with a list of `snapshots`, none of them this long.") from None
        if start and "snapshots" in piece:
            raise InputError("The body has `snapshots` twice.")
        return {"snapshots" if name == _CONTINUED else name: piece[name] for name in piece} if start else piece

    def _checked(self, body: Any) -> dict[str, Any]:
        checker = self._serializer(data=body)
        checker.is_valid(raise_exception=True)
        return dict(checker.validated_data)

    def results(self, model: TrainedModel) -> Iterator[Result]:
        before = 0
        names: set[str] = set()
        for done, span in enumerate(self._spans):
            progress.report(done / len(self._spans))
            snapshots = self._checked(self._around | self._parsed(*span))["snapshots"]
            if before + len(snapshots) > MAX_ROWS:
                raise ValidationError({"snapshots": [TOO_MANY]})
            names.update(*snapshots)
            check_states([dict.fromkeys(names)], model)
            try:
                yield from results(model, snapshots)
            except SnapshotError as error:
                raise SnapshotError(before + error.number, error.reason) from None
            before += len(snapshots)
            snapshots.clear()  # The serializer holds them in a cycle, and the collector is off.
