"""The colours of classes, for every page and every drawing. Colour-blind readers can tell them apart."""

from collections.abc import Mapping
from itertools import cycle, islice

BLUE, ORANGE, RED = "#0072b2", "#e69f00", "#b8322a"
# Those that are hardest to tell from the others come last.
_BETWEEN = (ORANGE, "#56b4e9", "#f0e442", "#009e73", "#34424f", "#cc79a7")
_BY_NAME = {"normal": BLUE, "alert": ORANGE, "emergency": RED}


def class_colours(class_names: Mapping[str, str]) -> dict[str, str]:
    """By label. The classes come safest first: the first is blue, and the last is red.

    The three usual names keep their colours where one of them is missing.
    """
    usual = [_BY_NAME.get(name.casefold(), "") for name in class_names.values()]
    if all(usual) and len(set(usual)) == len(usual):
        return dict(zip(class_names, usual, strict=True))
    between = islice(cycle(_BETWEEN), max(len(class_names) - 2, 0))
    return dict(zip(class_names, [BLUE, *between, RED], strict=False))
