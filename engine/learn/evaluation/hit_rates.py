"""How often each rule is right on states that it never saw."""

from dataclasses import replace

import numpy as np

from engine.arrays import Bools, Floats, Ints
from engine.learn.evaluation.intervals import clopper_pearson
from engine.learn.evaluation.validation import HeldOut, classify_rows, outcomes_of, scored
from engine.learn.models.rule_model import DECLINED, RuleModel
from engine.learn.models.rules import UNDECIDED
from engine.learn.samples import Samples


def with_hit_rates(model: RuleModel, samples: Samples, held_out: HeldOut, fresh: Samples | None = None) -> RuleModel:
    """The model was trained on the samples. Its rules are tried on the `fresh` ones, which played no part in that.

    Without any, a rule's hit rate is that of the folds' answers to its samples, or its own there if that is less. Its
    own flatters it, and the folds' rules are not quite the same, so the interval covers both.
    """
    rows = np.flatnonzero(scored(samples))
    outcomes = outcomes_of(model, samples, rows)
    size = len(model.confidence)
    decided = outcomes != UNDECIDED
    cells = outcomes[decided] * len(model.classes) + samples.labels[rows][decided]
    counts = np.bincount(cells, minlength=model.counts.size).reshape(size, -1)
    if fresh is not None:
        given, outcomes = classify_rows(model, fresh, np.arange(len(fresh.labels)))
        groups = fresh.group_codes(held_out.scheme)
        confidence, intervals = _hit_rates(given == fresh.labels, given != DECLINED, outcomes, groups, size)
        return replace(model, counts=counts, confidence=confidence, intervals=intervals)
    given = classify_rows(model, samples, rows)[0]
    truth = samples.labels[rows]
    groups = samples.group_codes(held_out.scheme)[rows]
    own, own_ends = _hit_rates(given == truth, given != DECLINED, outcomes, groups, size)
    folds, fold_ends = _hit_rates(held_out.predicted[rows] == truth, given != DECLINED, outcomes, groups, size)
    intervals = np.c_[np.minimum(own_ends[:, 0], fold_ends[:, 0]), own_ends[:, 1]]
    return replace(model, counts=counts, confidence=np.minimum(own, folds), intervals=intervals)


def _hit_rates(right: Bools, answered: Bools, outcomes: Ints, groups: Ints, size: int) -> tuple[Floats, Floats]:
    """By outcome, the share of its answers that were right, and that share's 95% interval."""
    outcomes = outcomes[answered]
    hits = np.bincount(outcomes, right[answered], size)
    answers = np.bincount(outcomes, minlength=size)
    # The samples of one group are too alike to count as separate trials.
    trials = np.bincount(np.unique(groups[answered] * size + outcomes) % size, minlength=size)
    # Laplace's rule keeps a rule with few answers from claiming certainty.
    return (hits + 1) / (answers + 2), clopper_pearson(hits / answers.clip(min=1), trials)
