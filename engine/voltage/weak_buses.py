"""Weak buses: those whose voltage falls fastest at the nose of a P-V curve."""

from collections import defaultdict
from collections.abc import Iterable
from math import nan
from typing import NamedTuple

import numpy as np

from engine.arrays import Floats
from engine.errors import InputError
from engine.grid.describing import about_buses
from engine.powerflow.equations import VOLTS
from engine.powerflow.solver import Curve, Solver
from engine.voltage.margins import Margin
from engine.voltage.reactive import qv_curve

_LISTED = 10
# A voltage that moves less, for a unit of the curve's tangent, is held by its regulator.
_HELD = 1e-9


class WeakBus(NamedTuple):
    bus: str
    weakness_pct: float
    """How fast its voltage falls, against the weakest bus's."""
    nose_vm_pu: float
    qv_margin_mvar: float
    """At today's load. NaN where there is none, and `note` says why."""
    note: str
    bus_at: str


class WeakSpot(NamedTuple):
    """A bus that is the weakest on some of a study's curves."""

    bus: str
    curves: int
    least_margin_mw: float
    contingency: str
    """The one with that margin."""


def fall_rates(solver: Solver, curve: Curve) -> Floats:
    """How fast each bus's voltage falls at the nose. It is 1 at the bus that `Solver.weakest_bus` names."""
    rates: Floats = abs(curve.states[-1][1].tangent[VOLTS])[solver.system.place]
    if rates.max() < _HELD:
        raise InputError(
            "Every bus holds its voltage at this collapse, so the limit is one of angle. "
            f"The angle moves fastest at {solver.weakest_bus(curve)}."
        )
    return rates / float(rates.max())


def weak_buses(solver: Solver, curve: Curve) -> list[WeakBus]:
    """The weakest first. A point inside a transformer is listed only if it is the weakest of all."""
    network = solver.network
    rates = fall_rates(solver, curve)
    weakest = network.bus_names.index(solver.weakest_bus(curve))
    ranked = np.argsort(-rates, kind="stable")
    others = ranked[(rates[ranked] > _HELD) & ~network.inner_buses[ranked] & (ranked != weakest)]
    nose_pu = curve.states[-1][1].z[VOLTS][solver.system.place]
    return [
        WeakBus(
            network.bus_names[bus],
            100 * float(rates[bus]),
            float(nose_pu[bus]),
            *_qv_margin(solver, curve, bus),
            about_buses(network, [bus]),
        )
        for bus in [weakest, *others[: _LISTED - 1].tolist()]
    ]


def _qv_margin(solver: Solver, curve: Curve, bus: int) -> tuple[float, str]:
    try:
        return qv_curve(solver, curve, bus).margin_mvar, ""
    except InputError as error:
        return nan, str(error)


def weak_spots(margins: Iterable[Margin]) -> list[WeakSpot]:
    """The one with the least margin first."""
    by_bus = defaultdict(list)
    for row in sorted((row for row in margins if row.weakest_bus), key=lambda row: row.margin_mw):
        by_bus[row.weakest_bus].append(row)
    return [WeakSpot(bus, len(rows), rows[0].margin_mw, rows[0].contingency) for bus, rows in by_bus.items()]
