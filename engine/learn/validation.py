"""Cross-validation, by random folds and with whole groups held out."""

from dataclasses import dataclass, replace
from statistics import NormalDist
from typing import Any

import numpy as np

from engine.arrays import Bools, Floats, Ints
from engine.learn.learners import Recipe
from engine.learn.model import DECLINED, RuleModel
from engine.learn.rules import UNDECIDED
from engine.learn.samples import Samples
from engine.learn.training import Trained, part_of, train
from engine.stop import StopFlag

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


def run_fold(samples: Samples, recipe: Recipe, held: Bools, stop: StopFlag | None = None) -> tuple[Trained, Ints]:
    """A model that was selected and trained without the held samples, and the classes that it gives them."""
    trained = train(samples, recipe, np.flatnonzero(~held), stop)
    return trained, trained.model.classify(part_of(samples, np.flatnonzero(held), trained.used))[0]


def confusion(samples: Samples, predicted: Ints) -> Ints:
    """True classes by row, given classes by column. The last column counts declined answers."""
    classes = len(samples.classes)
    given = np.where(predicted == DECLINED, classes, predicted)
    return np.bincount(samples.labels * (classes + 1) + given, minlength=classes * (classes + 1)).reshape(classes, -1)


def figures(samples: Samples, predicted: Ints, folds: Ints) -> dict[str, Any]:
    """One scheme's figures. A declined answer counts as wrong."""
    matrix = confusion(samples, predicted)
    totals = matrix.sum(axis=1)
    return {
        "accuracy": float(matrix.trace() / totals.sum()),
        "recall": {name: float(matrix[c, c] / totals[c]) for c, name in enumerate(samples.classes) if totals[c]},
        "declined": float(matrix[:, -1].sum() / totals.sum()),
        "confusion": matrix.tolist(),
        "samples": int(totals.sum()),
        "folds": int(folds.max()) + 1,
    }


def with_held_out_confidence(trained: Trained, samples: Samples, predicted: Ints, scheme: str) -> RuleModel:
    """A rule fits its own samples too well, so a sample counts for it only if it was also right when held out."""
    model = trained.model
    labels, leaves = model.classify(samples.values[:, trained.used])
    size = len(model.confidence) + 1
    leaves[leaves == UNDECIDED] = size - 1
    right = np.bincount(leaves, (labels == samples.labels) & (predicted == samples.labels), size)
    covered = independent = np.bincount(leaves, minlength=size)
    if scheme in samples.groups:  # The samples of one group are too alike to count as separate trials.
        group = np.unique(samples.notes[samples.groups[scheme]], return_inverse=True)[1]
        independent = np.bincount(np.unique(group * size + leaves) % size, minlength=size)
    # Laplace's rule keeps a rule with few samples from claiming certainty.
    confidence, intervals = (right + 1) / (covered + 2), wilson(right / covered.clip(min=1), independent)
    return replace(model, confidence=confidence[:-1], intervals=intervals[:-1])


def wilson(share: Floats, trials: Ints) -> Floats:
    """Wilson's 95% score interval for each share, as rows of [low, high]."""
    z = NormalDist().inv_cdf(0.975)
    centre, half = share * trials + z**2 / 2, z * np.sqrt(trials * share * (1 - share) + z**2 / 4)
    return (np.array([centre - half, centre + half]) / (trials + z**2)).T.clip(0, 1)
