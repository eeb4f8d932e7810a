"""Where an audit's states come from: the simulator that made the model's samples, or another sample set."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from engine.errors import InputError
from engine.grid.elements import Elements
from engine.learn.evaluation.states import LabelledState
from engine.learn.evaluation.validation import SCHEMES, scored
from engine.learn.models.predictor import Predictor
from engine.learn.samples import Samples
from engine.powerflow.settings import NO_SCATTER
from studies.kinds.base import KINDS, AuditRequest, Kind
from studies.kinds.earlier_settings import EARLIER_SETTINGS
from studies.models import Family, Network, Study, TrainedModel
from studies.networks.services import open_network
from studies.runs.lineage import lineage
from studies.teams.models import User


def simulation_of(model: TrainedModel) -> Study | None:
    """The study that simulated its samples. A model that was retrained on them has another study of its own."""
    study = model.study
    return study.source.study if study and study.source else study


def original_of(model: TrainedModel) -> TrainedModel:
    """The model of the study that simulated its samples. It knows what their classes mean."""
    study = simulation_of(model)
    return study.model if study else model


def made_by(model: TrainedModel) -> Mapping[str, Any]:
    study = simulation_of(model)
    return {"kind": study.kind, "parameters": study.settled_parameters} if study else lineage(model) or {"kind": ""}


def study_of(model: TrainedModel) -> tuple[str, dict[str, Any]]:
    """The kind and the parameters of the study that simulated its samples. The kind is empty if none is known."""
    made = made_by(model)
    return made["kind"], EARLIER_SETTINGS.get(made["kind"], {}) | made.get("parameters", {})


def examiner(model: TrainedModel) -> Kind | None:
    """The kind of study that can simulate fresh states for it."""
    kind = KINDS.get(made_by(model)["kind"])
    return kind if kind and kind.examine else None


def audit_parameters(
    model: TrainedModel, network: Network, user: User | None, series: Mapping[str, Any] | None = None
) -> tuple[Kind, dict[str, Any]]:
    """An imported model's come from its file, so they are checked like any caller's."""
    kind = examiner(model)
    if kind is None:
        raise InputError(f"No simulation is known for the samples of “{model}”. Audit it on another sample set.")
    if kind.takes != network.family:
        raise InputError(f"“{model}” is audited on {Family(kind.takes).label}, and “{network}” is not one.")
    parameters = study_of(model)[1]
    if kind.name == "voltage_rules" and parameters.get("sink") and not parameters.keys() & {"edges_pct", "edges_mw"}:
        raise InputError(
            f"The classes of “{model}” are shares of the whole load, though it has a sink, so fresh states would get "
            "other classes. Audit it on another sample set, or train it again."
        )
    if series:
        if "series" not in kind.parameters().fields:
            raise InputError(f"“{model}” does not learn on a grid's states, so it cannot be audited on a series.")
        parameters = {**parameters, **NO_SCATTER, "profile": "", "series": series}
    checked = kind.parameters(data=parameters, context={"user": user, "team": model.team})
    if not checked.is_valid():
        names = ", ".join(f"`{name}`" for name in checked.errors)
        advice = "".join(f" {error}" for error in checked.errors.get("series", ()))
        raise InputError(f"The settings that “{model}” was trained with cannot be used again: {names}.{advice}")
    valid = dict(checked.validated_data)
    return kind, _without_idle(valid, network) if network.family == Family.GRID else valid


def _without_idle(parameters: dict[str, Any], network: Network) -> dict[str, Any]:
    """What the model's settings name may be out of service already in the network that it is audited on."""
    changed: dict[str, Any] = {}
    if isinstance(listed := parameters.get("contingencies"), list):
        changed["contingencies"] = {"list": None, "name": "of the model's outages", "outages": listed}
    for name in "prior_outages", "faults":
        if names := parameters.get(name):
            elements = Elements(open_network(network))
            changed[name] = [each for each in names if not _is_idle(elements, each)]
    if changed.get("prior_outages") == []:
        changed["prior_outage_pct"] = 0.0
    return parameters | changed


def _is_idle(elements: Elements, written: str) -> bool:
    name = elements.find(written)
    return name is not None and not name.startswith("load.") and not any(elements.rows(name))


def simulated_states(kind: str, request: AuditRequest) -> list[LabelledState]:
    examine = KINDS[kind].examine
    return list(examine(request)) if examine else []


def _columns(samples: Samples) -> dict[str, int]:
    plain = ((place, each) for place, each in enumerate(samples.attributes) if each.operation == "value")
    return {attribute.inputs[0].casefold(): place for place, attribute in plain}


def class_labels(samples: Samples, model: Predictor) -> list[str]:
    """The samples' classes, as the model spells those that it has."""
    known = {label.casefold(): label for label in model.classes}
    return [label if label in model.classes else known.get(label.casefold(), label) for label in samples.classes]


def sample_states(samples: Samples, model: Predictor, rows: range) -> list[LabelledState]:
    """Names of columns and of classes are matched in any letter case."""
    labels = class_labels(samples, model)
    columns = {name.casefold(): column for name, column in samples.readings().items()}
    readings = {}
    nominal = {each.inputs[0].casefold(): each.categories for each in samples.attributes if each.categories}
    part = np.array(rows)[scored(samples)[rows.start : rows.stop]]
    for name in model.measurements:
        if (column := columns.get(name.casefold())) is not None:
            values = column[part].tolist()
            categories = nominal.get(name.casefold())
            readings[name] = [categories[int(v)] if v == v else None for v in values] if categories else values
    scheme = next((scheme for scheme in SCHEMES if scheme in samples.groups), "")
    note = samples.notes[samples.groups[scheme]] if scheme else None
    groups = samples.group_codes(scheme)
    return [
        LabelledState(
            {name: values[place] for name, values in readings.items()},
            labels[samples.labels[row]],
            int(groups[row]),
            "All samples" if note is None else str(note[row]),
        )
        for place, row in enumerate(part.tolist())
    ]


def repeated_share(samples: Samples, training: Samples) -> float:
    """The share of the samples that equal a training sample in every number that both tables have."""
    ours = _columns(samples)
    theirs = _columns(training)
    shared = [name for name in ours if name in theirs and not samples.attributes[ours[name]].categories]

    def digests(table: Samples, columns: dict[str, int]) -> Any:
        digest = np.zeros(len(table.labels), np.uint64)
        for name in shared:
            bits = np.nan_to_num(table.values[:, columns[name]].astype(float) + 0.0, nan=np.inf).view(np.uint64)
            digest = (digest ^ (digest >> np.uint64(29))) * np.uint64(0x9E3779B97F4A7C15) + bits
        return digest

    learned = digests(training, theirs)
    # Where the training samples often repeat one another, equal rows say nothing of where they came from.
    if not shared or len(np.unique(learned)) < 0.9 * len(learned):
        return 0.0
    return float(np.isin(digests(samples, ours), learned).mean())
