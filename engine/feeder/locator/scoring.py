"""How a locator does on faults whose places are known."""

from collections.abc import Iterable, Mapping
from typing import Any

import numpy as np

from engine.arrays import Array, Floats
from engine.feeder.locator.matching import likeliest
from engine.feeder.locator.model import SEARCH_SHARE, Locator
from engine.feeder.locator.readings import Reading
from engine.learn.model import DECLINED

_COLUMNS = ("given", "chance", "true_chance", "rank", "covered", "searched", "type", "lp_svm", "km", "reactance_km")


def outcomes(locator: Locator, faults: Iterable[tuple[Reading, int]]) -> dict[str, Floats]:
    """A row for each reading and its true section. A fault that is declined counts as missed in every column."""
    rows: list[tuple[Any, ...]] = []
    for reading, section in faults:
        if (found := locator.locate(reading, [])) is None:
            rows.append((DECLINED, 0, 0, np.inf, 0, len(locator.sections.lines), -1, DECLINED, np.nan, np.nan))
            continue
        zones, zone = found.by_zone(len(locator.classes)), locator.sections.zone[section]
        kind, searched = int(found.by_type.argmax()), likeliest(found.by_section, SEARCH_SHARE)
        by_machine = locator.lp_svm_zone(reading, kind)
        rows.append(
            (
                zones.argmax(),
                zones.max(),
                zones[zone],
                (zones >= zones[zone]).sum(),
                section in searched,
                len(searched),
                kind,
                DECLINED if by_machine is None else by_machine,
                locator.listed(found, most=1)[0]["distance_km"] or np.nan,
                locator.reactance_distance_km(reading, kind),
            )
        )
    return dict(zip(_COLUMNS, np.array(rows, float).T, strict=True))


def summary(found: Mapping[str, Array]) -> dict[str, float]:
    return {
        "right_zone": float((found["rank"] == 1).mean()),
        "top_three": float((found["rank"] <= 3).mean()),
        "stated_confidence": float(found["chance"].mean()),
        "search_coverage": float(found["covered"].mean()),
        "median_sections": float(np.median(found["searched"])),
    }


def median_error(estimates: Floats, truth: Floats) -> float | None:
    errors = abs(estimates - truth)
    return float(np.nanmedian(errors)) if np.isfinite(errors).any() else None
