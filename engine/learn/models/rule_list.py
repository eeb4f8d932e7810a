"""An ordered list of rules, of which the first that fits applies."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import cached_property
from math import inf, isfinite
from typing import Annotated, Any, Literal

import numpy as np
from msgspec import Meta

from engine.arrays import Bools, Floats, Ints
from engine.learn.model_file import Count, Moderate, Number, Stored, parse, require
from engine.learn.models.rules import UNDECIDED, Condition
from engine.learn.models.sums import MAX_TERMS, NO_SUMS, Sums, WeightedSum

MAX_RULES = 2000
MAX_CONDITIONS = 20_000
_CELLS_AT_ONCE = 200_000

_StoredRule = Annotated[list[tuple[Count, Number | None, Number | None]], Meta(max_length=100)]
"""Each condition is [attribute, above, at most]. Positions past the model's attributes are those of its sums."""
_StoredSum = Annotated[list[tuple[Count, Moderate]], Meta(min_length=1, max_length=MAX_TERMS)]
"""Each term is [attribute, factor]."""


class _StoredRuleList(Stored):
    type: Literal["rule_list"]
    conditions: Annotated[list[_StoredRule], Meta(min_length=1, max_length=MAX_RULES)]
    labels: list[Count]
    sums: Annotated[list[_StoredSum], Meta(max_length=MAX_RULES)]

    def __post_init__(self) -> None:
        terms = [term for rule in self.conditions for term in rule]
        require(len(terms) <= MAX_CONDITIONS, f"the rules have more than {MAX_CONDITIONS:,} conditions")
        require(all(term[1:] != (None, None) for term in terms), "a condition has no bound")
        require(not self.conditions[-1], "the last rule must have no conditions")
        require(len(self.labels) == len(self.conditions), "labels must give a class for each rule")


@dataclass(frozen=True)
class RuleList:
    conditions: tuple[tuple[Condition, ...], ...]
    """By rule. The last rule has none."""
    labels: Ints
    sums: Sums = NO_SUMS

    @property
    def tested(self) -> Ints:
        """The attributes that conditions test, alone or in a sum."""
        columns = self._terms[0]
        plain = columns[columns < self.sums.first] if self.sums.each else columns
        return np.union1d(plain, [term for each in self.sums.each for term in each.attributes]).astype(np.int64)

    def renumbered(self, columns: Ints) -> "RuleList":
        """With each attribute known by its position among these sorted columns."""
        place = {column: position for position, column in enumerate(columns.tolist())}
        sums = (replace(each, attributes=tuple(place[term] for term in each.attributes)) for each in self.sums.each)
        return self._moved(place, Sums(tuple(sums), len(columns)))

    def with_sums_from(self, first: int) -> "RuleList":
        """For a model that has so many attributes."""
        return self._moved({}, replace(self.sums, first=first))

    def _moved(self, place: dict[int, int], sums: Sums) -> "RuleList":
        place = place | {self.sums.first + number: sums.first + number for number in range(len(sums.each))}
        rules = (
            tuple(replace(test, attribute=place.get(test.attribute, test.attribute)) for test in rule)
            for rule in self.conditions
        )
        return RuleList(tuple(rules), self.labels, sums)

    def paths(self) -> Iterator[tuple[int, tuple[Condition, ...]]]:
        return enumerate(self.conditions)

    def decide(self, values: Floats) -> Ints:
        """Each row's rule, or UNDECIDED if a missing value leaves open whether an earlier one fits."""
        columns, above, at_most = self._terms
        outcomes = np.empty(len(values), np.int64)
        size = _CELLS_AT_ONCE // (len(columns) + 1)
        for start in range(0, len(values), size):
            tested = self.sums.beside(values[start : start + size]).T[columns]
            first = self._none_in_rule((tested <= above) | (tested > at_most)).argmax(axis=0)
            if (missing := np.isnan(tested)).any():
                first[~self._none_in_rule(missing)[first, np.arange(len(first))]] = UNDECIDED
            outcomes[start : start + size] = first
        return outcomes

    def lacking(self, values: Floats) -> Ints:
        """For undecided rows, the first attribute that the rules need and do not have."""
        columns, above, at_most = self._terms
        tested = self.sums.beside(values).T[columns]
        first = self._none_in_rule((tested <= above) | (tested > at_most)).argmax(axis=0)
        rule = np.repeat(np.arange(len(self.labels)), [len(rule) for rule in self.conditions])
        lacking = columns[(np.isnan(tested) & (rule[:, None] == first)).argmax(axis=0)]
        for row in np.flatnonzero(lacking >= self.sums.first) if self.sums.each else ():
            terms = list(self.sums.each[lacking[row] - self.sums.first].attributes)
            lacking[row] = terms[np.isnan(values[row, terms]).argmax()]
        return lacking

    def possible(self, low: Floats, high: Floats) -> Iterator[tuple[int, Ints]]:
        """Each rule, with the rows that could reach it when their values are known only to lie within bounds."""
        columns, above, at_most = self._terms
        low, high = self.sums.beside_bounds(low, high)
        low = low.T[columns]
        high = high.T[columns]
        may = self._none_in_rule((high <= above) | (low > at_most))
        must = self._none_in_rule(((low <= above) & (above > -inf)) | (high > at_most))
        return enumerate(map(np.flatnonzero, may & (np.arange(len(may))[:, None] <= must.argmax(axis=0))))

    @cached_property
    def _terms(self) -> tuple[Ints, Floats, Floats]:
        table = np.array([(t.attribute, t.above, t.at_most) for rule in self.conditions for t in rule]).reshape(-1, 3)
        return table[:, 0].astype(np.int64), table[:, [1]], table[:, [2]]

    @cached_property
    def _slots(self) -> Ints:
        """By rule, its terms. Short rules are filled up with the position after the last term."""
        sizes = np.array([len(rule) for rule in self.conditions])
        slots = (sizes.cumsum() - sizes)[:, None] + np.arange(sizes.max())
        return np.where(np.arange(sizes.max()) < sizes[:, None], slots, sizes.sum())

    def _none_in_rule(self, marked: Bools) -> Bools:
        """From marks by term and row: by rule and row, whether none of its terms is marked."""
        return ~np.asarray(np.vstack([marked, np.zeros(marked.shape[1], bool)])[self._slots].any(axis=1))

    def to_json(self) -> dict[str, Any]:
        rules = [
            [
                [t.attribute, *(float(bound) if isfinite(bound) else None for bound in (t.above, t.at_most))]
                for t in rule
            ]
            for rule in self.conditions
        ]
        sums = [[list(term) for term in zip(each.attributes, each.factors, strict=True)] for each in self.sums.each]
        return {"type": "rule_list", "conditions": rules, "labels": self.labels.tolist(), "sums": sums}

    @classmethod
    def from_json(cls, data: dict[str, Any], attributes: int, classes: int) -> "RuleList":
        stored = parse({"sums": []} | data, _StoredRuleList, "rule_list")
        conditions = tuple(
            tuple(Condition(tested, -inf if a is None else a, inf if b is None else b) for tested, a, b in rule)
            for rule in stored.conditions
        )
        sums = tuple(WeightedSum(*zip(*terms, strict=True)) for terms in stored.sums)
        testable = attributes + len(sums)
        require(all(test.attribute < testable for rule in conditions for test in rule), "a rule tests no attribute")
        require(all(max(each.attributes) < attributes for each in sums), "a sum has a term that is no attribute")
        require(max(stored.labels) < classes, "a rule has no class")
        return cls(conditions, np.array(stored.labels, np.int64), Sums(sums, attributes))
