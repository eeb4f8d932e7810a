"""Whether a table can fairly test a model. A verdict is kept for good, so one that cannot is refused by name."""

from difflib import get_close_matches

import numpy as np

from engine.arrays import Floats
from engine.errors import InputError, name_some
from engine.learn.evaluation.audit import TOLERANCE
from engine.learn.models.rules import exact
from engine.learn.samples import SampleFile, Samples
from engine.tables.samples.columns import value_key
from engine.tables.samples.labels import bands_in
from engine.voltage.rules.classes import CLASSES
from engine.voltage.rules.settings import VoltageRulesSettings
from engine.voltage.severity.model import SeverityModel
from studies.assessment.services import nominal_measurements, open_model
from studies.audits import sources
from studies.core import files
from studies.models import SampleSet, TrainedModel
from studies.runs.lineage import lineage
from studies.samples.contents import open_samples
from studies.samples.services import import_facts

# No grid drifts by this factor. Degrees against radians, the nearest pair of units, differ by 57.
_MAX_SCALE = 30
_MAX_HINTS = 10
# Of a column's rows. More would fail a model on their own.
_MAX_UNKNOWN_WORDS = TOLERANCE


def check_description(model: TrainedModel, sample_set: SampleSet) -> None:
    """What can be told without reading the samples' values."""
    learned_from = {file["sha256"] for file in (lineage(model) or {}).get("files", ())}
    if sample_set == model.sample_set or learned_from & {upload["sha256"] for upload in sample_set.uploads}:
        raise InputError(f"“{model}” was learned from these very samples. Audit it on others.")
    if sample_set.study and sources.examiner(model):
        raise InputError(f"“{sample_set}” holds attributes, not meters' readings. Audit “{model}” on its network.")
    problem = _other_bands(model, sample_set) or _other_classes(model, sample_set) or _lacking(model, sample_set)
    _refuse(model, sample_set, problem)


def check_contents(model: TrainedModel, sample_set: SampleSet) -> None:
    samples = open_samples(sample_set.file)
    problem = _text_for_numbers(model, samples) or _unlike_training(model, samples)
    _refuse(model, sample_set, problem)


def _refuse(model: TrainedModel, sample_set: SampleSet, problem: str | None) -> None:
    if problem:
        raise InputError(f"“{sample_set}” cannot test “{model}”. {problem}")


def _by_folded_name(samples: Samples) -> dict[str, Floats]:
    return {name.casefold(): column for name, column in samples.readings().items()}


def _quoted(names: list[str]) -> str:
    return name_some([f"“{name}”" for name in names])


def _other_bands(model: TrainedModel, sample_set: SampleSet) -> str | None:
    if not (bands := bands_in(sample_set.meaning["basis"])):
        return None
    advice = "Read the table again with the model's bands."
    if (own := bands_in(model.basis)) and own.casefold() != bands.casefold():
        return f"Its band edges make {bands}. The model's make {own}. {advice}"
    edges = _simulated_edges(model)
    if edges and edges != import_facts(sample_set)["choices"]["band_edges"]:
        return f"Its band edges make {bands}. The model's edges are {' and '.join(map(exact, edges))}. {advice}"
    return None


def _simulated_edges(model: TrainedModel) -> list[float]:
    """Where the study that made its samples cut the margin, if it did."""
    original = open_model(sources.original_of(model).key)
    if isinstance(original, SeverityModel):
        return [original.threshold_mw]
    study = sources.original_of(model).study
    if not (study and sources.examiner(model) and original.classes == CLASSES):
        return []
    edges = VoltageRulesSettings.among(study.parameters).edges
    return [edges.emergency, edges.alert]


def _class_words(model: TrainedModel, label: str) -> str:
    """A table must hold the label, where that is not the class's name."""
    name = model.class_names.get(label, label)
    return f"“{label}”" if name.casefold() == label.casefold() else f"{name} (written “{label}”)"


def _other_classes(model: TrainedModel, sample_set: SampleSet) -> str | None:
    predictor = open_model(model.key)
    known = {label.casefold() for label in predictor.classes}
    if unknown := [label for label in sample_set.meaning["class_names"] if label.casefold() not in known]:
        classes = name_some(_class_words(model, label) for label in predictor.classes)
        return f"The model has no class {_quoted(unknown)}. Its classes are {classes}."
    safe = sample_set.meaning["safe_class"]
    if safe and predictor.safe_class and safe.casefold() != predictor.safe_class.casefold():
        return f"Its safe class is “{safe}”, and the model's is {_class_words(model, predictor.safe_class)}."
    return None


def _lacking(model: TrainedModel, sample_set: SampleSet) -> str | None:
    predictor = open_model(model.key)
    attributes = files.read(sample_set.file, lambda file: SampleFile(file).attributes)
    headings = Samples(attributes, np.empty((0, len(attributes))), (), np.empty(0, np.int64), {}, {})
    present = _by_folded_name(headings)
    if not (missing := [name for name in predictor.measurements if name.casefold() not in present]):
        return None
    left_out = {heading.casefold(): reason for heading, reason in import_facts(sample_set).get("left_out", ())}
    needed = {name.casefold() for name in predictor.measurements}
    unused = [name for name in sample_set.attributes if name.casefold() not in needed]
    sentences = [f"It has no values of {_quoted(missing)}, which the model reads."]
    for name in missing[:_MAX_HINTS]:
        if reason := left_out.get(name.casefold()):
            sentences.append(f"“{name}” was left out: {reason}.")
        elif nearest := get_close_matches(name, unused, 1):
            sentences.append(f"Is “{nearest[0]}” meant to be “{name}”?")
    return " ".join(sentences)


def _text_for_numbers(model: TrainedModel, samples: Samples) -> str | None:
    words = _words(samples)
    nominal = nominal_measurements(model)
    text = [name for name in open_model(model.key).measurements if name.casefold() in words and name not in nominal]
    return f"It has text under {_quoted(text)}, where the model reads numbers." if text else None


def _unlike_training(model: TrainedModel, samples: Samples) -> str | None:
    """A column in another unit, or with words that the model has never seen."""
    if model.sample_set is None:
        return None
    training = files.read(model.sample_set.file, Samples.load)
    readings = _by_folded_name(samples)
    trained = _by_folded_name(training)
    words = _words(samples)
    trained_words = _words(training)
    for name in open_model(model.key).measurements:
        key = name.casefold()
        if key in trained_words:
            cells = readings[key][~np.isnan(readings[key])]
            known = set(map(value_key, trained_words[key]))
            spelt = {cell: words[key][int(cell)] if key in words else f"{cell:g}" for cell in np.unique(cells).tolist()}
            unknown = {cell: word for cell, word in spelt.items() if value_key(word) not in known}
            if np.isin(cells, list(unknown)).mean() > _MAX_UNKNOWN_WORDS:
                found = _quoted(list(unknown.values()))
                learned = _quoted(list(trained_words[key]))
                return f"“{name}” holds {found}, and the model knows only {learned}."
        elif key in trained:
            here = _size(readings[key])
            there = _size(trained[key])
            if here and there and not 1 / _MAX_SCALE < here / there < _MAX_SCALE:
                return f"“{name}” is about {here:.3g} here, and {there:.3g} in the model's samples. Check its unit."
    return None


def _words(samples: Samples) -> dict[str, tuple[str, ...]]:
    return {each.inputs[0].casefold(): each.categories for each in samples.attributes if each.categories}


def _size(values: Floats) -> float:
    """A large value that is no outlier. 0 if nearly all are nil or missing."""
    return float(np.percentile(np.nan_to_num(abs(values)), 90))
