"""Rules: conditions on attributes, and the class that follows from them."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from math import inf, isnan

import numpy as np

from engine.learn.attributes import Attribute
from engine.learn.tree import Tree


def exact(number: float) -> str:
    """The shortest decimal that reads back as this number, so that the threshold shown is the one applied."""
    return np.format_float_positional(number + 0.0, trim="-")


@dataclass(frozen=True)
class Condition:
    """above < value <= at_most. A nominal test for the code c is c - 1 < value <= c."""

    attribute: int
    above: float = -inf
    at_most: float = inf

    def text(self, attributes: Sequence[Attribute]) -> str:
        attribute = attributes[self.attribute]
        bounds = [
            f"{sign} {exact(bound)}" for sign, bound in ((">", self.above), ("≤", self.at_most)) if abs(bound) < inf
        ]
        return f"{attribute.label} {' and '.join(bounds)} {attribute.unit}".rstrip().replace(" °", "°")


@dataclass(frozen=True)
class Rule:
    conditions: tuple[Condition, ...]
    label: int
    support: int
    """The training samples that it covers."""
    confidence: float

    def text(self, attributes: Sequence[Attribute]) -> str:
        return "; ".join(condition.text(attributes) for condition in self.conditions) or "Always"


def branch_condition(tree: Tree, child: int) -> Condition:
    """The test that leads from a node's parent to it."""
    node = tree.parent[child]
    attribute, threshold, branch = (
        int(tree.attribute[node]),
        float(tree.threshold[node]),
        child - int(tree.first_child[node]),
    )
    if isnan(threshold):
        return Condition(attribute, branch - 1, branch)
    return Condition(attribute, above=threshold) if branch else Condition(attribute, at_most=threshold)


def paths(tree: Tree) -> Iterator[tuple[int, tuple[Condition, ...]]]:
    """Each leaf, from left to right, with the conditions on the way to it. Those on one attribute are merged."""
    pending: list[tuple[int, dict[int, Condition]]] = [(0, {})]
    while pending:
        node, conditions = pending.pop()
        if not tree.child_count[node]:
            yield node, tuple(conditions.values())
        for child in reversed(tree.children(node)):
            new = branch_condition(tree, child)
            old = conditions.get(new.attribute, new)
            merged = Condition(new.attribute, max(old.above, new.above), min(old.at_most, new.at_most))
            pending.append((child, conditions | {new.attribute: merged}))
