"""Checks on the readings of a swing that rules make whatever they test.

Frozen speeds, or angles that are in radians or wrapped, give attributes that can pass for those of a mild swing.
"""

from dataclasses import replace

import numpy as np

from engine.learn.guards import Guards
from engine.learn.model import RuleModel
from engine.learn.samples import Samples
from engine.transient.attributes import mismatch_attribute

# In degrees. It allows for meters' errors, and for light machines that swing too fast to be followed every third cycle.
_MISMATCH = (0.0, 6.0)
_SPREAD = "rotor_spread.clear"


def with_telemetry_checks(model: RuleModel, samples: Samples) -> RuleModel:
    """It no longer calls a swing stable if angles and speeds disagree, or if the angles at clearing look wrapped."""
    column = [attribute.name for attribute in samples.attributes].index(_SPREAD)
    spread, guards = samples.attributes[column], model.guards
    machines = [name.removesuffix(".angle_deg.clear") for name in spread.inputs]
    checks = {
        mismatch_attribute(machines, np.array(spread.weights)): np.linspace(*_MISMATCH),
        spread: samples.values[:, column],
    }
    checks = {attribute: values for attribute, values in checks.items() if attribute not in guards.attributes}
    more = Guards.fit(checks, checks.values())
    ranges, gaps = (np.vstack([getattr(guards, name), getattr(more, name)]) for name in ("ranges", "gaps"))
    attributes = guards.attributes + more.attributes
    return replace(model, guards=replace(guards, attributes=attributes, ranges=ranges, gaps=gaps))
