"""Checks a model's JSON before it is used, since users import such files."""

import re
from collections.abc import Callable
from typing import Any

import numpy as np

from engine.arrays import Floats
from engine.errors import InputError
from engine.learn.attributes import takes

FORMAT_VERSION = 1
MOST_NODES, MOST_ATTRIBUTES, MOST_CLASSES, MOST_INPUTS = 100_000, 2000, 100, 20_000
# The sum of the nodes' depths, which bounds the length of all the rules together.
MOST_TESTS = 2_000_000
_NOT_TEXT = re.compile(r"[\x00-\x08\x0b\x0c\x0e-\x1f\ud800-\udfff\ufffe\uffff]")
_KEYS = {"format_version", "type", "classes", "attributes", "tree", "ranges", "gaps", "confidence", "intervals"}


def require(holds: object, fault: str) -> None:
    if not holds:
        raise InputError(f"The model is malformed: {fault}.")


def is_text(value: Any, shortest: int = 1) -> bool:
    return isinstance(value, str) and shortest <= len(value) <= 500 and not _NOT_TEXT.search(value)


def is_number(value: Any) -> bool:
    return isinstance(value, int | float) and not isinstance(value, bool) and abs(value) <= 1e300


def is_list(value: Any, of: Callable[[Any], bool], fewest: int = 0, most: float = np.inf) -> bool:
    return isinstance(value, list | tuple) and fewest <= len(value) <= most and all(map(of, value))


def is_range(value: Any) -> bool:
    return is_list(value, is_number, 2, 2) and value[0] <= value[1]


def is_map(value: Any, of: Callable[[Any], bool]) -> bool:
    return isinstance(value, dict) and all(map(is_text, value)) and all(map(of, value.values()))


def check_definition(data: Any) -> None:
    """Raise InputError unless this is what `RuleModel.to_json` could have written."""
    require(isinstance(data, dict) and type(data.get("format_version")) is int, "it has no format_version")
    if data["format_version"] > FORMAT_VERSION:
        raise InputError("This model was stored by a newer release of Gridlore.")
    require(data["format_version"] == FORMAT_VERSION, "its format_version is unknown")
    _require_keys(data, _KEYS | {"safe_class", "plausible"}, "its definition")
    require(data["type"] == "tree", "its type must be “tree”")
    classes, attributes = data["classes"], data["attributes"]
    require(
        is_list(classes, is_text, 1, MOST_CLASSES) and len(set(classes)) == len(classes),
        f"classes must be 1 to {MOST_CLASSES} different names",
    )
    require(data["safe_class"] is None or data["safe_class"] in classes, "safe_class is not one of its classes")
    require(is_map(data["plausible"], is_range), "plausible must give [low, high] for each quantity")
    _check_attributes(attributes)
    size = len(attributes)
    require(is_list(data["ranges"], is_range, size, size), "ranges must give [low, high] for each attribute")
    require(
        data["gaps"] is None
        or (
            is_list(data["gaps"], is_range, size, size)
            and all(a <= b and c <= d for (a, d), (b, c) in zip(data["ranges"], data["gaps"], strict=True))
        ),
        "gaps must give [low, high] within the range of each attribute",
    )
    nodes = _check_tree(data["tree"], size, len(classes))
    require(
        is_list(data["confidence"], is_number, nodes, nodes) and _are_shares(np.array(data["confidence"], float)),
        "confidence must give a number from 0 to 1 for each node",
    )
    require(
        data["intervals"] is None
        or (is_list(data["intervals"], is_range, nodes, nodes) and _are_shares(np.array(data["intervals"], float))),
        "intervals must give [low, high] within 0 to 1 for each node",
    )


def _are_shares(values: Floats) -> bool:
    return bool(((values >= 0) & (values <= 1)).all())


def _require_keys(data: Any, keys: set[str], what: str) -> None:
    require(isinstance(data, dict) and data.keys() == keys, f"{what} must hold exactly {', '.join(sorted(keys))}")


def _check_attributes(attributes: Any) -> None:
    require(
        isinstance(attributes, list) and len(attributes) <= MOST_ATTRIBUTES,
        f"attributes must be a list of at most {MOST_ATTRIBUTES:,}",
    )
    for number, attribute in enumerate(attributes, 1):
        what = f"attribute {number}"
        _require_keys(attribute, {"name", "label", "unit", "inputs", "operation"}, what)
        require(
            is_text(attribute["name"]) and is_text(attribute["label"]) and is_text(attribute["unit"], 0),
            f"the name, label and unit of {what} must each be text of at most 500 characters",
        )
        require(is_list(attribute["inputs"], is_text, 1), f"the inputs of {what} must be names of measurements")
        require(
            is_text(attribute["operation"]) and takes(attribute["operation"], len(attribute["inputs"])),
            f"the operation of {what} is unknown, or does not suit the number of its inputs",
        )
    require(len({attribute["name"] for attribute in attributes}) == len(attributes), "two attributes have one name")
    inputs = sum(len(attribute["inputs"]) for attribute in attributes)
    require(inputs <= MOST_INPUTS, f"its attributes have more than {MOST_INPUTS:,} inputs")


def _check_tree(tree: Any, attributes: int, classes: int) -> int:
    """Returns the number of nodes."""
    _require_keys(tree, {"attribute", "threshold", "child_count", "counts"}, "the tree")
    size = len(tree["counts"]) if isinstance(tree["counts"], list) else 0
    require(
        1 <= size <= MOST_NODES and all(isinstance(column, list) and len(column) == size for column in tree.values()),
        f"the tree's lists must have one length, of 1 to {MOST_NODES:,} nodes",
    )
    # Each node's children are the next nodes that have no parent yet.
    depths = [0]
    columns = tree["attribute"], tree["threshold"], tree["child_count"], tree["counts"]
    for node, (attribute, threshold, children, counts) in enumerate(zip(*columns, strict=True)):
        require(node < len(depths), f"node {node} cannot be reached from the root, or is its own ancestor")
        require(
            type(children) is int and children != 1 and 0 <= children <= size - len(depths),
            f"the children of node {node} are not in the tree",
        )
        depths += [depths[node] + 1] * children
        require(
            type(attribute) is int and (0 <= attribute < attributes if children else attribute == -1),
            f"node {node} tests an attribute that it cannot have",
        )
        require(
            (is_number(threshold) and children == 2) if children else threshold is None,
            f"node {node} must have a finite threshold and two children, or neither",
        )
        require(
            is_list(counts, is_number, classes, classes) and min(counts) >= 0 and (node or sum(counts) > 0),
            f"node {node} must count its samples of each class",
        )
    require(sum(depths) <= MOST_TESTS, "the tree is too deep for its size")
    return size
