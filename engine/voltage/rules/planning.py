"""What a study of voltage rules reads, and which curves it samples."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from math import ceil

import numpy as np
import pyarrow as pa

from engine.arrays import Ints
from engine.errors import InputError
from engine.grid.metered import read_metered
from engine.grid.network import Network
from engine.grid.selection import parse_interface
from engine.learn.selection.ranking import leading
from engine.measurements.attributes import Attribute
from engine.powerflow.solver import Solver
from engine.powerflow.variation import Variation
from engine.voltage.rules.attributes import Keys, everyday_attributes, operating_attributes, published_attributes
from engine.voltage.rules.participation import Participation
from engine.voltage.rules.settings import VoltageRulesSettings
from engine.workflow.tables import table_of

INTACT_SHARE = 0.1
# By group: the fewest key elements, and the most.
_KEY_COUNTS = {"buses": (20, 80), "branches": (20, 50), "generators": (20, 30)}
# About how many attributes are derived, beside those of each key element: of any grid, and of a sink.
_DERIVED = 100, 120


@dataclass(frozen=True)
class Readings:
    attributes: list[Attribute]
    unmetered: list[Attribute]
    """Read too, to find the further meters that would help."""
    keys: dict[str, Ints]
    """The key elements, by group."""


def _groups(network: Network) -> Iterator[tuple[str, list[str]]]:
    return zip(_KEY_COUNTS, (network.bus_names, network.branch_names, network.generator_names), strict=True)


def choose_readings(solver: Solver, pooled: Participation, settings: VoltageRulesSettings) -> Readings:
    metered = read_metered(solver.network, settings.meters) if settings.meters else None
    keys = _keys(solver.network, pooled, settings, metered)
    attributes = _attributes(solver, keys, settings)
    if not attributes:
        raise InputError("No rule can use the metered points. List bus voltages, or the power of branches or units.")
    unmetered = []
    if metered and settings.trade_offs:
        possible = _attributes(solver, _keys(solver.network, pooled, settings), settings)
        unmetered = [each for each in possible if len(each.inputs) == 1 and each.name not in metered]
    return Readings(attributes, unmetered, {group: getattr(keys, group) for group in _KEY_COUNTS})


def _keys(
    network: Network, pooled: Participation, settings: VoltageRulesSettings, metered: set[str] | None = None
) -> Keys:
    """With a list of metered points, the best of those, however little they take part."""
    chosen = {}
    elements = {name.rpartition(".")[0] for name in metered or ()}
    for group, names in _groups(network):
        low, high = _KEY_COUNTS[group]
        rows = np.flatnonzero([metered is None or name in elements for name in names])
        scores = getattr(pooled, group)[rows]
        cut = getattr(settings, f"key_{group}")
        min_count = low if metered is None else high
        chosen[group] = rows[leading(scores, cut, share=0.99, min_count=min_count, max_count=high)]
    keys = Keys(chosen["buses"], chosen["branches"], chosen["generators"], pooled.cut_off == 0)
    return keys if metered is None else replace(keys, is_metered=metered.__contains__)


def _attributes(solver: Solver, keys: Keys, settings: VoltageRulesSettings) -> list[Attribute]:
    if not settings.derived_attributes:
        return published_attributes(solver.system, keys)
    interfaces = [parse_interface(solver.network, text) for text in settings.interfaces]
    if settings.preset == "published":
        return operating_attributes(solver.system, keys, interfaces)
    return everyday_attributes(solver.system, keys, interfaces, solver.stress.sink)


def most_attributes(network: Network, settings: VoltageRulesSettings) -> int:
    """About as many as there can be, before the key elements are known."""
    buses, branches, units = (
        min(getattr(settings, f"key_{group}") or _KEY_COUNTS[group][1], len(names)) for group, names in _groups(network)
    )
    count = 2 * buses + branches + units
    if settings.derived_attributes:
        count += units + min(_DERIVED[0] + _DERIVED[1] * bool(settings.sink), network.bus_count)
    if settings.meters and not settings.trade_offs:
        return min(count, 2 * len(read_metered(network, settings.meters)))
    return count


def participation_tables(network: Network, pooled: Participation, readings: Readings) -> dict[str, pa.Table]:
    tables = {}
    for group, names in _groups(network):
        scores = getattr(pooled, group) / np.maximum(pooled.curves, 1)
        ranked = leading(scores, len(scores))
        kept = np.isin(ranked, readings.keys[group])
        columns = {"element": np.array(names)[ranked], "participation": scores[ranked], "kept": kept}
        tables[f"participation_{group}"] = table_of(columns)
    return tables


def plan_curves(settings: VoltageRulesSettings, variation: Variation, usable: list[int], usual: int) -> list[int]:
    """The outage of each curve, by position. `usable` are those that have one, and `usual` is the number wanted."""
    # Without variation, further patterns would repeat these curves, and so leak into the held-out folds.
    patterns = settings.load_patterns if varies(variation) else 1
    if settings.margin_basis == "worst_contingency":
        return [0] * (patterns or usual)
    if patterns:
        return usable * patterns
    return usable * ceil(usual * (1 - INTACT_SHARE) / len(usable)) + [0] * int(usual * INTACT_SHARE)


def varies(variation: Variation) -> bool:
    """Whether one outage has different curves. The load level alone only moves a state along its curve."""
    idle = "load_level", "renewable_output", "merit_order_share", "cost_only_share", "max_units_off"
    unvaried = Variation()
    return variation.follows_load or replace(variation, **{name: getattr(unvaried, name) for name in idle}) != unvaried
