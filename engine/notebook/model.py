"""A trained model as a notebook holds it."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from datetime import date
from pathlib import Path
from typing import Any

import pandas as pd

from engine import assessment
from engine.errors import InputError, name_some
from engine.grid.limits import Limits
from engine.learn.export.tables import rule_table
from engine.learn.models.predictor import Predictor
from engine.learn.models.rule_model import RuleModel
from engine.measurements.readings import Snapshot
from engine.model_file import LONGEST_NAME, Lineage, ModelFile, is_name
from engine.notebook.arguments import plain
from engine.tables.snapshots import SnapshotTable, read_snapshot_table


@dataclass(frozen=True)
class Model:
    predictor: Predictor = field(repr=False)
    basis: str
    """What the class is a statement about."""
    class_names: dict[str, str]
    validation: Mapping[str, Mapping[str, Any]] = field(repr=False)
    """By scheme, as the API gives it."""
    limits: Limits = field(repr=False)
    lineage: Lineage | None = field(default=None, repr=False)
    notes: str = ""
    valid_from: date | None = None
    valid_until: date | None = None

    @property
    def measurements(self) -> list[str]:
        return self.predictor.measurements

    @property
    def rules(self) -> pd.DataFrame:
        if not isinstance(self.predictor, RuleModel):
            raise InputError(f"A {self.predictor.type} model has no list of rules.")
        return rule_table(self.predictor).to_pandas()

    def assess(self, states: pd.DataFrame | Snapshot | Sequence[Snapshot] | Path | str) -> pd.DataFrame:
        """A row for each state, with the fields of the API's results. A path is that of a CSV or XLSX file."""
        if isinstance(states, str | Path):
            table = self._read(Path(states))
            return pd.DataFrame(table.origins).join(self._results(table.snapshots))
        results = self._results(self._snapshots(states))
        return results.set_axis(states.index) if isinstance(states, pd.DataFrame) else results

    def _results(self, snapshots: Sequence[Snapshot]) -> pd.DataFrame:
        assessment.check_for_flags(snapshots, self.predictor, self.limits)
        notice = assessment.validity_warning(self.valid_from, self.valid_until, date.today())
        results = assessment.results(self.predictor, self.limits, self.basis, snapshots, [[notice]] * len(snapshots))
        return pd.DataFrame(results)

    def _snapshots(self, states: pd.DataFrame | Snapshot | Sequence[Snapshot]) -> Sequence[Snapshot]:
        if isinstance(states, pd.DataFrame):
            states = states.rename(columns=str)
            if states.columns.has_duplicates:
                raise InputError(f"The table has {name_some(states.columns[states.columns.duplicated()])} twice.")
            return states.to_dict("records")
        if isinstance(states, pd.Series | Mapping):
            return [plain(dict(states))]
        return [plain(dict(state)) for state in states]

    def _read(self, path: Path) -> SnapshotTable:
        names = [*assessment.own_measurements(self.predictor), *self.limits.measurements]
        nominal = self.predictor.inputs.categories if isinstance(self.predictor, RuleModel) else ()
        table = read_snapshot_table(path.name, path.read_bytes(), names, (), nominal)
        assessment.refuse_flags(table.flags)
        return table

    def save(self, path: Path | str, name: str = "") -> None:
        """As a file that a server's registry imports, under this name or else the file's."""
        name = name or Path(path).stem
        if not is_name(name):
            raise InputError(f"A model's name must be one line of at most {LONGEST_NAME} characters.")
        file = ModelFile(
            name=name,
            notes=self.notes,
            lineage=self.lineage,
            valid_from=self.valid_from,
            valid_until=self.valid_until,
            basis=self.basis,
            class_names=self.class_names,
            validation={scheme: dict(metrics) for scheme, metrics in self.validation.items()},
            definition=self.predictor.to_json(),
            limits=self.limits.to_json(),
        )
        Path(path).write_bytes(file.to_bytes())


def load_model(path: Path | str) -> Model:
    """From a file that `Model.save` or a server wrote."""
    file = ModelFile.from_bytes(Path(path).read_bytes())
    predictor, limits = file.load()
    dates = file.valid_from, file.valid_until
    return Model(predictor, file.basis, file.class_names, file.validation, limits, file.lineage, file.notes, *dates)
