"""Operating states with their transfer limits."""

from collections import Counter
from collections.abc import Collection, Iterable, Sequence
from dataclasses import dataclass, fields
from math import isnan, nan

import numpy as np

from engine.arrays import Bools, Floats, Ints, Texts
from engine.errors import InputError, name_some
from engine.grid.contingencies import INTACT, Contingency
from engine.powerflow.meters import Meters
from engine.powerflow.states import OperatingState, StateSampler
from engine.voltage.severity.simulation import solved_today, with_solved_slack
from engine.voltage.transfer.bounds import Cause
from engine.voltage.transfer.exact import Transfer, ties_of
from engine.voltage.transfer.screen import PilotState, Screen, Search, Sensitivities
from engine.voltage.transfer.settings import HELD_OUT
from engine.voltage.transfer.swings import Swings

# The limits of so many outages are kept for a state.
_MAX_NEAR = 8
_MIN_LEARNED = 20
_PILOT_DRAWS = 4
# Streams of random numbers apart from the states' own.
_PILOT, _SPLIT = 1, 2


@dataclass(frozen=True)
class States:
    """One row for each state that has a solution before any contingency."""

    number: Ints
    group: Ints
    """States of one day of a profile share this, and are held out together."""
    held_out: Bools
    prior: Texts
    readings: Floats
    readings_at_limit: Floats
    """Both exact. The second are with the sink's load at the limit, or today's if there is no limit."""
    flow_mw: Floats
    cause: Texts
    near: Texts
    near_mw: Floats
    """The outages near binding and their limits, the least first, padded with "" and NaN. A first limit of NaN means
    that no load in the sink survives that outage. Only the first is sure to be there for a held-out state."""

    @classmethod
    def join(cls, parts: Sequence["States"]) -> "States":
        return cls(*(np.concatenate([getattr(part, field.name) for part in parts]) for field in fields(cls)))

    def of(self, rows: Bools) -> "States":
        return States(*(getattr(self, field.name)[rows] for field in fields(self)))

    @property
    def binding(self) -> Texts:
        return self.near[:, 0]

    @property
    def limit_mw(self) -> Floats:
        return self.near_mw[:, 0]

    @property
    def has_limit(self) -> Bools:
        return ~np.isnan(self.limit_mw)

    @property
    def ceiling_mw(self) -> Floats:
        """The most that a safe limit may be. Where no load survives, it must at least rule out the present flow."""
        return np.where(self.has_limit, self.limit_mw, self.flow_mw)

    @property
    def insecure(self) -> Bools:
        return ~(self.flow_mw <= self.limit_mw)

    def require_enough(self, drawn: int) -> None:
        """Raises InputError unless there are states with a limit to learn from, and to test on."""
        learned = np.sum(self.has_limit & ~self.held_out)
        if learned >= _MIN_LEARNED and any(self.has_limit & self.held_out & (self.prior == INTACT.name)):
            return
        unsurvived = [name for name, _ in Counter(self.binding[~self.has_limit].tolist()).most_common()]
        cause = f" In the others, no load in the sink survives {name_some(unsurvived)}." if unsurvived else ""
        raise InputError(
            f"Of {drawn:,} states, {len(self.number):,} have a solution and {self.has_limit.sum():,} of those have a "
            f"limit, too few to learn from.{cause} Scatter the states less, or give more of them."
        )


class Simulator:
    """Each state depends only on the seed and its number."""

    def __init__(
        self,
        sampler: StateSampler,
        outages: Sequence[Contingency],
        causes: Collection[Cause],
        seed: int,
        swings: Swings | None = None,
    ) -> None:
        self.sampler = sampler
        self.outages = outages
        self.causes = causes
        self.seed = seed
        self.swings = swings
        self._ties = ties_of(sampler.solver)
        self._sensitivities = Sensitivities(sampler.solver.network, outages)

    def draw(self, number: int, *stream: int) -> OperatingState:
        return self.sampler.draw(np.random.default_rng([self.seed, number, *stream]))

    def transfer(self, state: OperatingState) -> Transfer | None:
        """None if the state has no solution, or no P-V curve."""
        solver = self.sampler.solver_at(state)
        if (solved := solved_today(self.sampler, solver)) is None:
            return None
        try:
            if not solver.stress.ratings:
                solver = with_solved_slack(self.sampler, state, solved)
            return Transfer(solver, self.causes, self._ties, self.swings)
        except InputError:
            return None

    def ranked(self, likeliest: Sequence[str]) -> list[int]:
        """The positions of all the outages, with those of these names first."""
        place = {name: at for at, name in enumerate(likeliest)}
        return sorted(range(len(self.outages)), key=lambda at: place.get(self.outages[at].name, len(place)))

    def pilot(self, numbers: Iterable[int], likeliest: Sequence[str]) -> list[PilotState]:
        """These are not the study's states, so the screen is never checked on those that made it."""
        pilot = []
        ranked = [self.outages[at] for at in self.ranked(likeliest)]
        for state, transfer in filter(None, map(self._pilot_state, numbers)):
            search = Search(transfer, near=True).try_all(ranked)
            at_limit = transfer.state_at(search.worst.growth) if state.prior == INTACT else None
            sensitivities = self._sensitivities.at(transfer.solver, at_limit) if at_limit else None
            weakest_bus = transfer.solver.weakest_bus(transfer.curve)
            pilot.append(PilotState([bound.outage for bound in search.near], sensitivities, weakest_bus))
        return pilot

    def _pilot_state(self, number: int) -> tuple[OperatingState, Transfer] | None:
        """One with no solution is drawn again: the study has no such states, and a small pilot makes no screen."""
        for attempt in range(_PILOT_DRAWS):
            state = self.draw(number, _PILOT, attempt)
            if (transfer := self.transfer(state)) and transfer.state_at(0):
                return state, transfer
        return None

    def search(self, transfer: Transfer, screen: Screen, *, near: bool = False) -> Search:
        search = Search(transfer, near=near).try_all(self.outages[at] for at in screen.shortlist)
        if len(screen.shortlist) < len(self.outages) and (at_limit := transfer.state_at(search.worst.growth)):
            suspects = screen.suspects(self._sensitivities.at(transfer.solver, at_limit))
            search.try_all(self.outages[at] for at in suspects)
        return search

    def missed_mw(self, numbers: Iterable[int], screen: Screen, left_out: Sequence[Contingency]) -> Floats:
        """By how much the screen overstates each state's limit, against every outage's curve.

        The outages that the study has `left_out` count too. A power flow tries each of those.
        """
        missed = []
        for transfer in filter(None, (self.transfer(self.draw(number)) for number in numbers)):
            screened = transfer.limit(self.search(transfer, screen).worst).limit_mw
            search = Search(transfer, near=False)
            search.add(transfer.trace_all(self.outages))
            traced = transfer.limit(search.try_all(left_out).worst).limit_mw
            missed.append(0.0 if isnan(screened) else np.inf if isnan(traced) else screened - traced)
        return np.array(missed)

    def simulate(self, numbers: Iterable[int], screen: Screen, meters: Meters, *, learned_from: bool = True) -> States:
        rows = []
        for number in numbers:
            state = self.draw(number)
            transfer = self.transfer(state)
            if transfer is None or not (today := transfer.state_at(0)):
                continue
            group = number if state.group is None else state.group
            # Nothing is learned from a state with a prior outage, which only sets that outage's offset.
            held_out = state.prior != INTACT or np.random.default_rng([self.seed, group, _SPLIT]).random() < HELD_OUT
            near = self.search(transfer, screen, near=learned_from and not held_out).near[:_MAX_NEAR]
            at_limits = [transfer.state_at(bound.growth) for bound in near]
            readings = meters.read(transfer.solver.quantities([today, at_limits[0] or today]))
            spare = _MAX_NEAR - len(near)
            names = [bound.outage for bound in near] + [""] * spare
            limits_mw = [*map(transfer.flow_mw, at_limits)] + [nan] * spare
            about = number, group, held_out, state.prior.name
            rows.append((*about, *readings, transfer.flow_mw(today), near[0].cause, names, limits_mw))
        readings_shape = (len(meters.measurements),)
        kinds = int, int, bool, np.str_, np.float32, np.float32, float, np.str_, np.str_, float
        shapes = (), (), (), (), readings_shape, readings_shape, (), (), (_MAX_NEAR,), (_MAX_NEAR,)
        return States(
            *(
                np.array([row[column] for row in rows], kind).reshape(len(rows), *shape)
                for column, (kind, shape) in enumerate(zip(kinds, shapes, strict=True))
            )
        )
