"""Local search for the ordered list of so many short rules that costs least."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from engine.arrays import Array, Floats, Ints
from engine.learn.learners.short_lists.kernels.bits import as_bits
from engine.learn.learners.short_lists.kernels.cover import Aim, Cover, at_stake, reassign
from engine.learn.learners.short_lists.kernels.rules import Bins, grow, polish
from engine.learn.learners.short_lists.kernels.terms import LANES, passing
from engine.stop import StopFlag

MAX_TERMS = 5
# A term is chosen on at most so many helped and so many harmed rows. Its cut is then set on all of them.
_GROWN_ON = 200
_POLISHED_ON = 700
_TRIES = 4
_MAX_IDLE = 30
# The last rule's class is chosen as if it also had so many average rows.
_USUAL_ROWS = 3
_OUTWARD_SHARE = 0.6
_REFITS_A_ROUND = 2
# Each term is sought among so many blocks of attributes, drawn at random.
_MAX_BLOCKS = 6


@dataclass
class Draft:
    terms: Ints
    label: int
    slot: int = -1
    """Its row in the table of which rules fit which samples."""


class Search:
    def __init__(
        self, columns: Array, costs: Array, max_rules: int, max_terms: int, price: float, rng: np.random.Generator
    ) -> None:
        """`columns` are as in `Bins`, and `costs` by row and class given. A term must save `price`, and a rule twice
        that again."""
        lanes = np.arange(-(-len(columns) // LANES) * LANES).reshape(-1, LANES) % len(columns)
        blocks = np.empty((len(lanes), columns.shape[1], LANES), np.uint8)
        for block, attributes in zip(blocks, lanes, strict=True):
            np.stack([columns[attribute] for attribute in attributes], axis=1, out=block)
        self.bins = Bins(columns, blocks)
        self._always = np.empty(0, np.int64)
        """The blocks in which every term is sought."""
        self.max_rules = max_rules
        self.max_terms = max_terms
        self.price = price
        self.rng = rng
        self.rules: list[Draft] = []
        self._least = costs.min(axis=1)
        self._usual_costs = _USUAL_ROWS * costs.mean(axis=0)
        self._best_class = costs.argmin(axis=1)
        self._all = as_bits(np.ones(len(costs), bool))
        slots = max_rules + 2
        self.cover = Cover(
            costs,
            cheapest=np.array([as_bits(column == self._least) for column in costs.T]),
            fits=np.zeros((slots, len(self._all)), np.uint64),
            labels=np.zeros(slots, np.int64),
            useful=np.zeros(slots),
            first=np.zeros(len(costs), np.int16),
            second=np.zeros(len(costs), np.int16),
            paid=np.zeros(len(costs), np.float32),
        )

    def run(self, last: int, rounds: int, stop: StopFlag, *, ordered: bool) -> list[Draft]:
        """A new list, grown from a last rule of this class.

        Where the classes are `ordered`, most rounds only add rules that lead away from it. An exception to a rule that
        is still rough would hide its errors, and so keep it from being mended.
        """
        self._start(last)
        outward = round(_OUTWARD_SHARE * rounds) if ordered else 0
        self._grow(outward, self._too_near_the_last, stop)
        self._may_relabel = True
        self._grow(rounds - outward, self._wrong, stop)
        for place in range(len(self.rules)):
            stop.check()
            self._refit(place)
        self._trim()
        while self._refit_last():
            self._trim()
        return self.rules

    @property
    def cost(self) -> float:
        """Of the list's errors and of its terms."""
        return float(self.cover.paid.sum(dtype=float) + self._prices().sum())

    def _start(self, last: int) -> None:
        self.rules = [Draft(np.empty((0, 3), np.int64), last, 0)]
        self._order = np.zeros(1, np.int64)
        self._free = list(range(self.max_rules + 1, 0, -1))
        self._may_relabel = False
        self.cover.fits[:] = 0
        self.cover.fits[0] = self._all
        self._relabel_last(last)

    def _wrong(self) -> Ints:
        return np.flatnonzero(self.cover.paid > self._least)

    def _too_near_the_last(self) -> Ints:
        """The wrong rows whose class lies further from the last rule's than the one that they are given."""
        wrong = self._wrong()
        last = self.rules[-1].label
        given = self.cover.labels[self.cover.first[wrong]]
        return wrong[abs(self._best_class[wrong] - last) > abs(given - last)]

    def _grow(self, rounds: int, seeds: Callable[[], Ints], stop: StopFlag) -> None:
        """Each round adds the best of a few new rules, refits some old ones, and drops the least useful if need be."""
        idle = 0
        for _ in range(rounds):
            stop.check()
            wrong = seeds()
            if not len(wrong) or idle > _MAX_IDLE:
                return
            idle = 0 if self._add(wrong[self.rng.integers(len(wrong), size=_TRIES)]) else idle + 1
            self._improve()
            self._trim()

    def _improve(self) -> None:
        for place in self.rng.integers(len(self.rules), size=_REFITS_A_ROUND).tolist():
            self._refit(place)

    def _replace_column(self, column: int, codes: Array) -> None:
        """A rule that tests it must then be committed."""
        columns, blocks = self.bins
        columns[column] = codes
        for place in range(column, len(blocks) * LANES, len(columns)):
            blocks[place // LANES, :, place % LANES] = codes

    def _aim(self, place: int, label: int, replacing: bool) -> Aim:
        slot = self.rules[place].slot if replacing else -1
        return Aim(label, slot, at_stake(self.cover, self._order, place, replacing, label))

    def _some_blocks(self, terms: int) -> Ints:
        """For each of so many terms, the blocks in which to seek it."""
        others = len(self.bins.blocks) - len(self._always)
        drawn = self.rng.random((terms, others)).argsort()[:, : _MAX_BLOCKS - len(self._always) // 3]
        return np.concatenate([drawn, self._always[None].repeat(terms, axis=0)], axis=1)

    def _add(self, seeds: Ints) -> bool:
        tries = []
        for seed in seeds.tolist():
            place = int((self._order == self.cover.first[seed]).argmax())
            aim = self._aim(place, int(self.cover.costs[seed].argmin()), replacing=False)
            terms, gain = grow(self.bins, self.cover, aim, seed, self._some_blocks(self.max_terms - 1), _GROWN_ON)
            tries.append((gain, place, aim, terms))
        _, place, aim, terms = max(tries, key=lambda each: each[0])
        terms, worth = self._polish(aim, terms)
        if worth <= 2 * self.price:
            return False
        rule = Draft(terms, aim.label, self._free.pop())
        self.rules.insert(place, rule)
        self._order = np.insert(self._order, place, rule.slot)
        self.cover.labels[rule.slot] = rule.label
        self._commit(rule)
        return True

    def _refit(self, place: int) -> None:
        if place == len(self.rules) - 1:
            if self._may_relabel:
                self._refit_last()
            return
        rule = self.rules[place]
        rule.terms = self._polish(self._aim(place, rule.label, replacing=True), rule.terms)[0]
        self._commit(rule)

    def _refit_last(self) -> bool:
        """Gives it the cheapest class for its rows, or for the table if it has next to none. Whether that was new."""
        rule = self.rules[-1]
        label = int(((self.cover.first == rule.slot) @ self.cover.costs + self._usual_costs).argmin())
        is_new = label != rule.label
        if is_new:
            self._relabel_last(label)
        return is_new

    def _polish(self, aim: Aim, terms: Ints) -> tuple[Ints, float]:
        chosen = self._some_blocks(min(len(terms) + 1, self.max_terms))
        shuffled = terms[self.rng.permutation(len(terms))]
        return polish(self.bins, self.cover, aim, shuffled, chosen, _POLISHED_ON, self.price)

    def _relabel_last(self, label: int) -> None:
        """All rows start again from the last rule."""
        cover = self.cover
        self.rules[-1].label = cover.labels[0] = label
        cover.first[:] = cover.second[:] = cover.useful[:] = 0
        cover.paid[:] = cover.costs[:, label]
        reassign(cover, self._order, self._all)

    def _commit(self, rule: Draft) -> None:
        self._set_fit(rule.slot, passing(self.bins.columns, rule.terms, -1, self._all))

    def _set_fit(self, slot: int, rows: Array) -> None:
        changed = self.cover.fits[slot] ^ rows
        self.cover.fits[slot] = rows
        reassign(self.cover, self._order, changed)

    def _prices(self) -> Floats:
        """Of all the rules but the last."""
        return self.price * np.array([2.0 + len(rule.terms) for rule in self.rules[:-1]])

    def _trim(self) -> None:
        while len(self.rules) > 1:
            worth = self.cover.useful[self._order[:-1]] - self._prices()
            if len(self.rules) <= self.max_rules and worth.min() > 0:
                return
            place = int(worth.argmin())
            slot = self.rules.pop(place).slot
            self._order = np.delete(self._order, place)
            self._set_fit(slot, np.zeros_like(self._all))
            self._free.append(slot)
