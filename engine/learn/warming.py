"""Runs the kernels that most learning needs, on a toy problem."""

import numpy as np

from engine.learn.learners.perceptron_fitting import fit_perceptron
from engine.learn.recipe import Recipe
from engine.learn.samples import Samples
from engine.learn.training import train
from engine.measurements.attributes import Attribute


def warm() -> None:
    values = np.random.default_rng(0).random((60, 2))
    attributes = tuple(Attribute(name, name, "", (name,)) for name in "xy")
    samples = Samples(attributes, values, ("low", "high"), (values.sum(axis=1) > 1).astype(int), {}, {})
    for learner in ("c45", "rule_list"):
        train(samples, Recipe(learner=learner, max_rules=3, sum_terms=2))
    fit_perceptron(values, values[:, 0], hidden=(2,), rates=[(0.1, 1)], batch_size=30, alpha=0)
