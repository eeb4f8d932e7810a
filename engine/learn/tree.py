"""A decision tree as plain arrays."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from engine.arrays import Floats, Ints


@dataclass(frozen=True)
class Tree:
    """Node 0 is the root. A node's children are consecutive, and come after it."""

    attribute: Ints
    threshold: Floats
    """The first child takes values up to this and the second the rest. NaN where each value has a child of its own."""
    first_child: Ints
    child_count: Ints
    counts: Floats
    """The weight of training cases at each node, by class."""

    @classmethod
    def reachable(
        cls, attribute: Ints, threshold: Floats, first_child: Ints, child_count: Ints, counts: Floats
    ) -> "Tree":
        """The tree without the nodes that pruning has cut off."""
        kept, firsts, sizes = [0], first_child.tolist(), child_count.tolist()
        for node in kept:
            kept.extend(range(firsts[node], firsts[node] + sizes[node]))
        children = child_count[kept]
        tested = np.where(children > 0, attribute[kept], -1), np.where(children > 0, threshold[kept], np.nan)
        return cls(*tested, 1 + children.cumsum() - children, children, counts[kept])

    def children(self, node: int) -> range:
        return range(self.first_child[node], self.first_child[node] + self.child_count[node])

    @property
    def leaf_count(self) -> int:
        return int((self.child_count == 0).sum())

    @cached_property
    def parent(self) -> Ints:
        return np.r_[0, np.repeat(np.arange(len(self.counts)), self.child_count)]

    @cached_property
    def depth(self) -> Ints:
        depths = [0]
        for parent in self.parent[1:].tolist():
            depths.append(depths[parent] + 1)
        return np.array(depths)

    @cached_property
    def distribution(self) -> Floats:
        """Each node's class shares. A leaf that no case reached has its parent's."""
        counts = self.counts.copy()
        for node in np.flatnonzero(counts.sum(axis=1) == 0):
            counts[node] = counts[self.parent[node]]
        shares: Floats = counts / counts.sum(axis=1, keepdims=True)
        return shares

    def descend(self, values: Floats, start: Ints | None = None) -> Ints:
        """The leaf of each row, or the node whose test it cannot answer."""
        nodes = np.zeros(len(values), np.int64) if start is None else start.copy()
        moving = np.flatnonzero(self.child_count[nodes])
        while len(moving):
            at = nodes[moving]
            value, threshold = values[moving, self.attribute[at]], self.threshold[at]
            branch = np.where(np.isnan(threshold), value, value > threshold)
            known = ~np.isnan(value) & (branch >= 0) & (branch < self.child_count[at])
            moving = moving[known]
            nodes[moving] = self.first_child[at[known]] + branch[known]
            moving = moving[self.child_count[nodes[moving]] > 0]
        return nodes

    def probabilities(self, values: Floats) -> Floats:
        """Class shares. A row that cannot answer a test follows every branch, weighted by its training cases."""
        result, size = np.zeros((len(values), self.counts.shape[1])), self.counts.sum(axis=1)
        nodes: Ints
        rows, nodes, weights = np.arange(len(values)), np.zeros(len(values), np.int64), np.ones(len(values))
        while len(rows):
            nodes = self.descend(values[rows], nodes)
            fan = self.child_count[nodes]
            np.add.at(result, rows[fan == 0], (weights[:, None] * self.distribution[nodes])[fan == 0])
            rows, weights = np.repeat(rows, fan), np.repeat(weights, fan)
            nodes = np.repeat(self.first_child[nodes] - fan.cumsum() + fan, fan) + np.arange(len(rows))
            weights *= size[nodes] / size[self.parent[nodes]].clip(min=1e-300)
        return result

    def to_json(self) -> dict[str, Any]:
        return {
            "attribute": self.attribute.tolist(),
            "threshold": [None if np.isnan(value) else value for value in self.threshold.tolist()],
            "child_count": self.child_count.tolist(),
            "counts": self.counts.tolist(),
        }

    @classmethod
    def from_json(cls, data: dict[str, Any]) -> "Tree":
        children = np.array(data["child_count"], np.int64)
        tests = np.array(data["attribute"], np.int64), np.array(data["threshold"], float)
        return cls(*tests, 1 + children.cumsum() - children, children, np.array(data["counts"], float))
