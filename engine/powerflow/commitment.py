"""Which units run, and what each gives, as the load changes."""

from collections.abc import Callable

import numpy as np

from engine.arrays import Bools, Floats, Ints
from engine.grid.network import DEAD, MACHINE, NO_LIMIT_MW, SLACK
from engine.powerflow.dispatch import fleet_of, share_out
from engine.powerflow.system import System
from engine.powerflow.variation import named_renewable

# Fuel prices and offers move each unit's cost by about this share from day to day.
_COST_SCATTER = 0.15
# The running capacity is at least the first multiple of the output, and may be as much as the second or the case's.
_RESERVE = 1.05, 1.25
_BALANCED_MW = 1e-6
_MAX_RELIEFS = 20
# A unit is moved out of merit only if that takes away this share of the excess.
_MIN_RELIEF = 0.02


class Commitment:
    """Of one island's dispatchable units. Its methods change `running` and `p_mw`, which cover the whole network."""

    def __init__(self, system: System, rows: Ints, today_mw: Floats, *, ratings: bool) -> None:
        """`rows` may include units that the case has out of service. `today_mw` is the case's dispatch."""
        network = system.network
        units = network.generators
        self.rows = rows
        self._ratings = ratings
        self._today_mw = today = today_mw[rows]
        self._in_case = in_case = units.in_service[rows]
        cost = units.cost_per_mwh[rows]
        known = np.isfinite(cost)
        self._cost = np.where(known, cost, np.median(cost[known]) if known.any() else 0)
        self._high = np.maximum(units.p_max_mw[rows], today)
        # The case's own output is within limits, whatever the file says of them.
        self._low = np.minimum(units.p_min_mw[rows].clip(min=0), np.where(in_case, today, self._high))

        # A commitment cannot count on more wind or sun than there is today, nor on all of a unit that has no rating.
        self._size = np.where(self._high < NO_LIMIT_MW, self._high, today.clip(min=0) * _RESERVE[1])
        weather = named_renewable(network)[rows]
        self._size[weather] = today[weather].clip(min=0)
        self._most = np.where(weather, self._size, self._high)
        # A unit that runs for no MW is there to hold the voltage.
        self._must_run = (network.buses.kind[units.bus[rows]] == SLACK) | (in_case & (today <= 0))
        self._in_order = ~self._must_run & (self._size > 0)
        producing = today > 0
        self._usual_reserve = max(self._size[producing].sum() / max(today[producing].sum(), 1e-9), 1)

    def dispatch(
        self,
        off: Bools,
        running: Bools,
        p_mw: Floats,
        wanted_mw: float,
        rng: np.random.Generator,
        *,
        by_merit: bool,
        cost_only: bool,
    ) -> None:
        """`off` are the units that are to be out for maintenance, and are not in `running`."""
        off = off[self.rows]
        if by_merit:
            may_run = (running[self.rows] | self._in_order) & ~off
            off = self._put_off_maintenance(off, wanted_mw - self._most[may_run].sum(), running, p_mw, rng)
            self._commit(off, running, p_mw, wanted_mw, rng, cost_only=cost_only)
            on = running[self.rows]
            p_mw[self.rows] = p_mw[self.rows].clip(self._low, self._most) * on
            self._balance(on, self._most, p_mw, wanted_mw)
        elif self._ratings:
            self._put_off_maintenance(off, wanted_mw - self._high[running[self.rows]].sum(), running, p_mw, rng)
            self._balance(running[self.rows], self._high, p_mw, wanted_mw)
        else:
            self._balance(running[self.rows], None, p_mw, wanted_mw)

    def relieve(
        self, worst: Callable[[Floats], tuple[float, Floats] | None], off: Bools, running: Bools, p_mw: Floats
    ) -> None:
        """Runs units out of merit where the grid needs them: those that strain it most go back to their share of the
        case's dispatch. `worst` is `Angles.worst` for these outputs."""
        rows = self.rows
        wanted_mw = p_mw[rows].sum()
        usual_mw = (self._today_mw * wanted_mw / max(self._today_mw.sum(), 1e-9)).clip(self._low, self._most)
        settled = off[rows] | ~self._in_case
        held = np.zeros(len(rows), bool)
        for _ in range(_MAX_RELIEFS):
            if (found := worst(p_mw)) is None:
                return
            excess, effect = found
            effect = effect[rows] - np.average(effect[rows], weights=abs(p_mw[rows]) + 1e-9)
            strain = effect * (p_mw[rows] - usual_mw) * ~(settled | held)
            order = np.argsort(-strain)[: np.count_nonzero(strain > _MIN_RELIEF * excess)]
            moved = order[np.cumsum(strain[order]) - strain[order] < excess]
            held[moved] = True
            others = running[rows] & ~held
            left_mw = wanted_mw - usual_mw[held].sum()
            if not len(moved) or not self._low[others].sum() <= left_mw <= self._most[others].sum():
                return
            running[rows[moved]] = True
            p_mw[rows[moved]] = usual_mw[moved]
            self._balance(others, self._most, p_mw, left_mw)

    def _put_off_maintenance(
        self, off: Bools, short_mw: float, running: Bools, p_mw: Floats, rng: np.random.Generator
    ) -> Bools:
        """No operator lets a unit go that the load needs. Gives those that stay off."""
        if short_mw <= 0 or not off.any():
            return off
        order = rng.permutation(np.flatnonzero(off & (self._size > 0)))
        needed = order[np.cumsum(self._size[order]) - self._size[order] < short_mw]
        running[self.rows[needed]] = True
        p_mw[self.rows[needed]] = self._today_mw[needed]
        return off & ~running[self.rows]

    def _commit(
        self, off: Bools, running: Bools, p_mw: Floats, wanted_mw: float, rng: np.random.Generator, *, cost_only: bool
    ) -> None:
        """Runs the cheapest units that cover the wanted output and a reserve. Equal costs make a random order.

        Unless costs alone decide, those that the case has off come last, and only for the least reserve: its dispatch
        respects limits of the grid that costs know nothing of.
        """
        rows = self.rows
        preferred = self._in_case | cost_only
        cost = self._cost * rng.lognormal(0, _COST_SCATTER, len(rows))
        order = np.lexsort((rng.random(len(rows)), cost, ~preferred))
        order = order[(self._in_order & ~off)[order]]
        held = running[rows] & ~self._in_order
        held_mw = self._size[held & (self._today_mw > 0)].sum()
        capacity_mw = wanted_mw * rng.uniform(_RESERVE[0], max(_RESERVE[1], self._usual_reserve)) - held_mw
        preferred_mw = self._size[order[preferred[order]]].sum()
        capacity_mw = min(capacity_mw, max(preferred_mw - _BALANCED_MW, wanted_mw * _RESERVE[0] - held_mw))
        on = self._first_that_fit(order, capacity_mw, wanted_mw - self._low[held].sum())
        if self._most[on].sum() + self._most[held].sum() < wanted_mw:
            on = self._first_that_fit(order, capacity_mw, np.inf)
        started = on[~running[rows[on]]]
        running[rows[order]] = False
        running[rows[on]] = True
        p_mw[rows[started]] = self._size[started] / self._usual_reserve
        p_mw[rows] *= running[rows]

        # From as today's dispatch has them, some way towards the cheapest first.
        room = self._size[on] - self._low[on]
        above_mw = wanted_mw - p_mw[rows].sum() + (p_mw[rows[on]] - self._low[on]).sum()
        cheapest_first = self._low[on] + (above_mw - (np.cumsum(room) - room)).clip(0, room)
        way = min(2 * rng.random(), 1) if cost_only else rng.random() ** 2
        p_mw[rows[on]] += way * (cheapest_first - p_mw[rows[on]])

    def _first_that_fit(self, order: Ints, capacity_mw: float, room_mw: float) -> Ints:
        """Up to the capacity. A unit is passed over if its minimum would take the sum of minimums past the room."""
        chosen = []
        for unit, size, low in zip(order.tolist(), self._size[order].tolist(), self._low[order].tolist(), strict=True):
            if capacity_mw <= 0:
                break
            if low <= room_mw:
                chosen.append(unit)
                capacity_mw -= size
                room_mw -= low
        return np.array(chosen, np.int64)

    def _balance(self, on: Bools, most: Floats | None, p_mw: Floats, wanted_mw: float) -> None:
        """The running units make up the difference in proportion to their output: within limits, if `most` is given."""
        rows = self.rows[on]
        output_mw = p_mw[rows]
        change_mw = wanted_mw - output_mw.sum()
        if not len(rows) or abs(change_mw) <= _BALANCED_MW:
            return
        fleet = fleet_of(rows, output_mw, output_mw if most is None else most[on])
        p_mw[fleet.unit] += share_out(fleet, float(change_mw))[:, 0]
        if most is not None:
            _keep_minimums(rows, self._low[on], p_mw)


def _keep_minimums(rows: Ints, low: Floats, p_mw: Floats) -> None:
    """Units below their minimum rise to it, as far as the others can make room."""
    above = p_mw[rows] - low
    if above.min() >= 0:
        return
    short = np.maximum(-above, 0)
    room = np.maximum(above, 0)
    if moved := min(short.sum(), room.sum()):
        p_mw[rows] += moved * (short / short.sum() - room / room.sum())


def may_be_off(system: System) -> Bools:
    """The units that maintenance or a fault may take out: every machine but a slack's."""
    network = system.network
    units = network.generators
    return (units.kind == MACHINE) & ~np.isin(network.buses.kind[units.bus], (SLACK, DEAD))
