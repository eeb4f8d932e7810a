"""Cross-validation, by random folds and with whole groups held out."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace

import numpy as np

from engine.arrays import Bools, Floats, Ints
from engine.learn.evaluation.intervals import grouped_interval
from engine.learn.models.rule_model import DECLINED, RuleModel
from engine.learn.recipe import Recipe
from engine.learn.samples import Samples, in_blocks
from engine.learn.training import Trained, train
from engine.stop import StopFlag

Metric = float | str | Sequence["Metric"] | Mapping[str, "Metric"] | None
Metrics = dict[str, Metric]

RANDOM_FOLDS = "random_folds"
# In the order in which they are reported. The first that applies is the model's stated accuracy.
SCHEMES = ("unseen_states", "unseen_contingencies", RANDOM_FOLDS)


@dataclass(frozen=True)
class HeldOut:
    """One scheme's answers: each sample's is from a model that was selected and trained on the other folds."""

    scheme: str
    folds: Ints
    predicted: Ints
    trained: list[Trained]
    """By fold."""


def scored(samples: Samples) -> Bools:
    """States that were steered to where a model fails are learned from, but would distort any metric."""
    return ~samples.notes["steered"] if "steered" in samples.notes else np.ones(len(samples.labels), bool)


def assign_folds(samples: Samples, seed: int, count: int = 10) -> dict[str, Ints]:
    """Each sample's fold in every scheme that applies. Schemes whose groups are the same share their folds."""
    shuffled = np.random.default_rng(seed).permutation(len(samples.labels))
    by_class = shuffled[np.argsort(samples.labels[shuffled], kind="stable")]
    folds: dict[str, Ints] = {}
    for scheme, note in samples.groups.items():
        first, group = np.unique(samples.notes[note], return_index=True, return_inverse=True)[1:]
        if len(first) > 1:
            folds[scheme] = (
                np.random.default_rng(seed).permutation(len(first))[first.argsort().argsort()[group]] % count
            )
    return folds | {RANDOM_FOLDS: by_class.argsort() % count}


def values_for(model: RuleModel, samples: Samples, rows: Ints) -> Floats:
    """What the model reads in these samples. Those of its checks that the samples cannot show are taken to pass."""
    answerer = model.answerer
    columns = {attribute.name: samples.values[:, column] for column, attribute in enumerate(samples.attributes)}
    columns = samples.notes | columns
    sound = answerer.telemetry.sound_values if answerer.telemetry else {}
    values = np.empty((len(answerer.attributes), len(rows)))
    for position, attribute in enumerate(answerer.attributes):
        name = attribute.name
        values[position] = columns[name][rows] if name in columns else sound.get(name, np.nan)
    return values.T


def classify_rows(model: RuleModel, samples: Samples, rows: Ints) -> tuple[Ints, Ints]:
    answers = [model.classify(values_for(model, samples, block)) for block in in_blocks(rows)]
    given, outcomes = zip(*answers, strict=True)
    return np.concatenate(given), np.concatenate(outcomes)


def outcomes_of(model: RuleModel, samples: Samples, rows: Ints) -> Ints:
    """No check changes which rule applies, so the slow ones are left out."""
    return classify_rows(replace(model, advisor=None, safe_states=None, metered=False), samples, rows)[1]


def classify_held(model: RuleModel, samples: Samples, held: Bools) -> Ints:
    """The classes of the held samples. Those that are never scored are not looked at, and stand as declined."""
    asked = scored(samples)
    given = np.full(held.sum(), DECLINED)
    given[asked[held]] = classify_rows(model, samples, np.flatnonzero(held & asked))[0]
    return given


def run_fold(samples: Samples, recipe: Recipe, held: Bools, stop: StopFlag | None = None) -> tuple[Trained, Ints]:
    """A model that was selected and trained without the held samples, and the classes that it gives them."""
    trained = train(samples, recipe, np.flatnonzero(~held), stop)
    return trained, classify_held(trained.model, samples, held)


def confusion(samples: Samples, predicted: Ints) -> Ints:
    """True classes by row, given classes by column. The last column counts declined answers."""
    classes = len(samples.classes)
    given = np.where(predicted == DECLINED, classes, predicted)
    return np.bincount(
        (samples.labels * (classes + 1) + given)[scored(samples)], minlength=classes * (classes + 1)
    ).reshape(classes, -1)


def metrics(samples: Samples, predicted: Ints, folds: Ints, scheme: str = "unseen_states") -> Metrics:
    """One scheme's metrics. A declined answer counts as wrong."""
    matrix = confusion(samples, predicted)
    totals = matrix.sum(axis=1)
    plain = scored(samples)
    # Random folds do not make related samples independent.
    groups = samples.group_codes(scheme if scheme in samples.groups else SCHEMES[0])
    return {
        "accuracy": float(matrix.trace() / totals.sum()),
        "accuracy_interval": list(grouped_interval((predicted == samples.labels)[plain], groups[plain])),
        "recall": {name: float(matrix[c, c] / totals[c]) for c, name in enumerate(samples.classes) if totals[c]},
        "declined": float(matrix[:, -1].sum() / totals.sum()),
        "confusion": matrix.tolist(),
        "samples": int(totals.sum()),
        "folds": int(folds.max()) + 1,
    }
