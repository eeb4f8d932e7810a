"""The learner of short rule lists."""

from math import inf

import numpy as np

from engine.arrays import Array, Floats, Ints
from engine.learn.learners.short_lists.kernels.bits import WORD
from engine.learn.learners.short_lists.kernels.terms import MISSING, put_in_bins
from engine.learn.learners.short_lists.search import MAX_TERMS, Draft, Search
from engine.learn.learners.short_lists.sum_search import SumSearch
from engine.learn.learners.thresholds import rounded_up, usual_ranges
from engine.learn.models.rule_list import RuleList
from engine.learn.models.rules import Condition
from engine.learn.models.sums import NO_SUMS, Sums
from engine.learn.recipe import Recipe
from engine.stop import StopFlag

_MAX_RULES = 300
_SHORT_LIST = 15
# Fewer samples leave much that no rule fits, and a last rule of the safe class would call all of that safe.
_MIN_ORDERED_ROWS = 2000
_MIN_STARTING_SHARE = 0.1
_SAFE = 0  # Classes run from the safest.
_FIRST_ROUNDS = 44
_ROUNDS_A_RULE = 1.6
_QUANTILES_FROM = 4000
_METER_STEPS = 500
# A term must put right this many samples in a table of 60,000, and fewer in a smaller one.
_PRICE = 1.5
_PRICED_ROWS = 60_000
_LEAST_PRICE = 0.4
_SOFT_PRICE = 0.1
# In a large table, terms that gain next to nothing would take up the columns that better sums need.
_SOFT_PRICE_A_ROW = 4e-5
# A sum can be bent round any few samples whose classes are taken as certain.
_SUM_PRICE = 4


def fit(values: Floats, labels: Ints, classes: int, recipe: Recipe, stop: StopFlag | None = None) -> RuleList:
    """At most `max_rules` rules with round thresholds, that keep the cost of errors least. Option: `most_terms`."""
    cuts = [_cuts(column, usual) for column, usual in zip(values.T, usual_ranges(values), strict=True)]
    columns = np.full((values.shape[1], len(values) + -len(values) % WORD), MISSING, np.uint8)
    for codes, column, edges in zip(columns, values.T, cuts, strict=True):
        put_in_bins(np.ascontiguousarray(column, float), edges, codes)
    costs = np.array(recipe.costs or 1 - np.eye(classes), np.float32)
    most = min(recipe.max_rules or _MAX_RULES, _MAX_RULES)
    price = max(_PRICE * (len(labels) / _PRICED_ROWS) ** 0.5, _LEAST_PRICE)
    if (shares := recipe.options.get("shares")) is None:
        by_row = costs[labels]
        price *= _SUM_PRICE if recipe.sum_terms > 1 else 1
    else:  # Doubt about the class makes every error cost less.
        by_row = (shares @ costs).astype(np.float32)
        price = max(price * _SOFT_PRICE, _SOFT_PRICE_A_ROW * len(labels))
    terms = min(recipe.options.get("most_terms", MAX_TERMS), MAX_TERMS)
    arguments = columns, by_row, most, terms, price, np.random.default_rng(recipe.seed)
    scores = recipe.options.get("scores")
    if scores is None or recipe.sum_terms < 2 or columns[:, : len(values)].max() == MISSING:
        search = Search(*arguments)
    else:
        search = SumSearch(*arguments, values=values, scores=scores, terms=recipe.sum_terms)
    rounds = round(_FIRST_ROUNDS + _ROUNDS_A_RULE * most)
    cheapest = int(by_row.sum(axis=0).argmin())
    starts = _starts(by_row, cheapest, most, recipe)
    found = []
    for last in starts or [cheapest]:
        drafts = search.run(last, rounds, stop or StopFlag(), ordered=bool(starts))
        found.append((search.cost, _rule_list(search, drafts, cuts)))
    return min(found, key=lambda each: each[0])[1]


def _starts(costs: Array, cheapest: int, most: int, recipe: Recipe) -> list[int]:
    """The classes from which to grow a list outwards, each as its last rule. Empty if their order is of no help.

    A score is often the least of those of many ways to fail. A long list is then best with a rule for each, and the
    safe class last. A short one may do better with several ways in each rule, which says that none of them is near.
    """
    if recipe.safe_class is None or len(costs) < _MIN_ORDERED_ROWS:
        return []
    shares = np.bincount(costs.argmin(axis=1)) / len(costs)
    common = np.flatnonzero(shares >= _MIN_STARTING_SHARE).tolist()
    if most <= _SHORT_LIST:
        return sorted({*common[:1], cheapest, *common[-1:]})
    return [_SAFE] if _SAFE in common and "shares" in recipe.options else []


def _rule_list(search: Search, drafts: list[Draft], cuts: list[Floats]) -> RuleList:
    sums = NO_SUMS
    if isinstance(search, SumSearch):
        sums, own_cuts = _number_sums(search, drafts)
        cuts = cuts + own_cuts
    conditions = tuple(_conditions(draft.terms, cuts) for draft in drafts)
    return RuleList(conditions, np.array([draft.label for draft in drafts]), sums)


def _number_sums(search: SumSearch, drafts: list[Draft]) -> tuple[Sums, list[Floats]]:
    """The sums and their cuts, in the order in which the rules come to them. The drafts' terms are changed to suit."""
    first = search.first_sum
    tested = dict.fromkeys(column for draft in drafts for column in draft.terms[:, 0].tolist() if column >= first)
    place = {column: first + number for number, column in enumerate(tested)}
    for draft in drafts:
        draft.terms[:, 0] = [place.get(column, column) for column in draft.terms[:, 0].tolist()]
    fitted = [search.fitted[column] for column in tested]
    return Sums(tuple(each.sum for each in fitted), first), [each.cuts for each in fitted]


def _cuts(column: Floats, usual: Floats) -> Floats:
    """Round values that part the column about evenly. The last is infinite."""
    some = column[:: 1 + len(column) // _QUANTILES_FROM]
    some = np.sort(some[~np.isnan(some)])
    if not len(some):
        return np.array([inf])
    some = np.append(rounded_up(some, usual, _METER_STEPS), inf)
    if len(_distinct(some)) > MISSING:
        some = some[np.arange(1, MISSING + 1) * (len(some) - 1) // MISSING]
    return _distinct(some)


def _distinct(rising: Floats) -> Floats:
    return rising[np.append(True, rising[1:] != rising[:-1])]


def _conditions(terms: Ints, cuts: list[Floats]) -> tuple[Condition, ...]:
    """Terms on one attribute are merged."""
    bounds: dict[int, list[float]] = {}
    for attribute, cut, side in terms.tolist():
        above, at_most = bounds.get(attribute, [-inf, inf])
        threshold = float(cuts[attribute][min(cut, len(cuts[attribute]) - 2)])
        bounds[attribute] = [max(above, threshold), at_most] if side else [above, min(at_most, threshold)]
    return tuple(Condition(attribute, *ends) for attribute, ends in bounds.items())
