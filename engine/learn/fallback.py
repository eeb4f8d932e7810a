"""What a tree can still say when readings are missing. Nothing is imputed."""

import numpy as np

from engine.arrays import Bools, Floats, Ints
from engine.learn.tree import Tree


def possible_outcomes(tree: Tree, low: Floats, high: Floats, confidence: Floats) -> tuple[Bools, Ints]:
    """For rows whose attributes are known only to lie within bounds: the classes they could get, and of the leaves
    they could reach, the least confident."""
    labels = tree.distribution.argmax(axis=1)
    classes = np.zeros((len(low), tree.counts.shape[1]), bool)
    weakest, least = np.zeros(len(low), np.int64), np.full(len(low), np.inf)
    pending = [(0, np.arange(len(low)))]
    while pending:
        node, rows = pending.pop()
        if not tree.child_count[node]:
            classes[rows, labels[node]] = True
            weaker = rows[confidence[node] < least[rows]]
            weakest[weaker], least[weaker] = node, confidence[node]
            continue
        column, threshold = tree.attribute[node], tree.threshold[node]
        sides = rows[low[rows, column] <= threshold], rows[high[rows, column] > threshold]
        pending += [(child, side) for child, side in zip(tree.children(node), sides, strict=True) if len(side)]
    return classes, weakest
