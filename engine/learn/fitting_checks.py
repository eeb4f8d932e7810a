"""Fits to the samples the checks that a rule model makes."""

from dataclasses import replace

import numpy as np

from engine.arrays import Ints
from engine.learn.checks.ranges import Guards
from engine.learn.checks.safe_states_fitting import fit_safe_states
from engine.learn.models.rule_model import RuleModel
from engine.learn.samples import Samples
from engine.measurements.attributes import measurements_of
from engine.measurements.telemetry import ALWAYS_WATCHED

_OFTEN_MISSING = 0.01


def watched_columns(samples: Samples, tested: Ints) -> Ints:
    """The tested columns, then their plain inputs: a sum or a mean of many readings hides one that is far out."""
    inputs = set(measurements_of(samples.attributes[column] for column in tested))
    watched = [
        (attribute.operation == "value" and attribute.inputs[0] in inputs) or attribute.name == ALWAYS_WATCHED
        for attribute in samples.attributes
    ]
    return np.r_[tested, np.setdiff1d(np.flatnonzero(watched), tested)].astype(np.int64)


def fit_guards(samples: Samples, rows: Ints, columns: Ints) -> Guards:
    attributes = (samples.attributes[column] for column in columns)
    guards = Guards.fit(attributes, (samples.values[:, column][rows] for column in columns))
    return guards.with_least_spread(lambda attribute: samples.values[:, columns[attribute]][rows])


def with_safety_checks(
    model: RuleModel, samples: Samples, rows: Ints, columns: Ints, costs: list[list[float]] | None
) -> RuleModel:
    """What guards the safe class, where there is one. `columns` are those of the model's attributes."""
    if model.safe_class is None:
        return model
    safe = model.classes.index(model.safe_class)
    gaps = (np.isnan(samples.values[:, column]) for column in columns)
    missing = np.array([gap[rows].mean() if gap.any() else 0 for gap in gaps])
    numbers = np.array([column for column in columns if not samples.attributes[column].categories], np.int64)
    return replace(
        model,
        # A telemetry check already tests all the readings against each other.
        safe_states=None if model.answerer.telemetry else fit_safe_states(samples, rows, numbers, safe),
        miss_costs=_miss_costs(costs, safe),
        often_missing=tuple(np.flatnonzero(missing > _OFTEN_MISSING).tolist()),
    )


def _miss_costs(costs: list[list[float]] | None, safe: int) -> tuple[float, ...]:
    false_alarm = min((cost for cost in costs[safe] if cost > 0), default=0) if costs else 0
    return tuple(row[safe] / false_alarm for row in costs) if costs and false_alarm else ()


def with_checks_from(model: RuleModel, samples: Samples, costs: list[list[float]] | None) -> RuleModel:
    """A model that was stored with fewer checks, with all that training on these samples would give it."""
    column = {attribute: position for position, attribute in enumerate(samples.attributes)}
    if not all(attribute in column for attribute in model.attributes):
        return model
    rows = np.arange(len(samples.labels))
    columns: Ints = np.array([column[attribute] for attribute in model.attributes], np.int64)
    if model.rules:
        columns = watched_columns(samples, columns)
    guards = replace(fit_guards(samples, rows, columns), plausible=model.guards.plausible)
    return with_safety_checks(replace(model, guards=guards), samples, rows, columns, costs)
