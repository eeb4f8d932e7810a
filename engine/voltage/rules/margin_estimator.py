"""The second opinion: a margin estimated by a perceptron, with an interval calibrated on held-out states."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import Annotated, Any

import numpy as np
from msgspec import Meta

from engine.arrays import Bools, Floats, Ints
from engine.learn.checks.envelope import Envelope
from engine.learn.checks.novelty import REACH, Novelty
from engine.learn.checks.ranges import Guards, StoredGuards
from engine.learn.conformal import ENDS, Conformal
from engine.learn.learners.frozen_check import FrozenCheck
from engine.learn.learners.perceptron import Perceptron
from engine.learn.model_file import Number, Positive, parse, require
from engine.learn.models.predictor import Verdict
from engine.learn.samples import Samples, part_of
from engine.measurements.attributes import Attribute
from engine.measurements.findings import Bar, Finding
from engine.voltage.rules.classes import CLASS_NAMES

HELD_SHARE = 0.15
_MAX_PCT = 99.0
# Light states are few and far apart, so the test of novelty gives them a limit of their own, with a longer reach.
_LIGHT_PCT = 20.0
_LIGHT_REACH = 2.0
_MUCH_LESS = "the second opinion puts its margin nearer to an emergency than to a normal state"


@dataclass(frozen=True)
class MarginNets:
    margin: Perceptron
    """Gives arcsinh(margin / soft): a scale that is linear up to about `soft`, and logarithmic beyond."""
    load: Perceptron
    """Gives the logarithm of the load in MW, of which a margin is a share."""
    soft: float
    in_mw: bool
    """Whether the first gives MW, and not %."""

    def in_own_unit(self, values: Floats) -> Floats:
        margin = np.sinh(self.margin.predict(values).clip(-20, 20)) * self.soft
        return margin if self.in_mw else np.minimum(margin, _MAX_PCT)

    def estimate(self, values: Floats) -> tuple[Floats, Floats]:
        """In % and in MW."""
        margin = self.in_own_unit(values)
        load_mw = np.exp(self.load.predict(values).clip(-30, 30))
        if self.in_mw:
            return 100 * margin / np.maximum(load_mw + margin, load_mw / 100), margin
        return margin, load_mw * margin / (100 - margin)


def fit_novelty(values: Floats, others: Floats, margin_pct: Floats) -> Novelty:
    """The `others` only help to set the limits. The margins are of both, in that order."""
    envelope = Envelope.fit(values)
    seen = np.r_[envelope.distance(values), envelope.distance(others)]
    near = float(seen[margin_pct < 1.25 * _LIGHT_PCT].max(initial=0))
    return Novelty(envelope, (REACH * near, _LIGHT_REACH * float(seen.max())))


class _StoredEstimator(StoredGuards):
    novelty: Any
    margin: Any
    load: Any
    edges: list[Number]
    zones: Annotated[list[Number], Meta(max_length=100)]
    errors: list[tuple[Number, Number, Number, Number]]
    """By zone: what to add to an estimate for the ends of its interval, in % and then in MW."""
    soft: Positive
    in_mw: bool
    frozen: Any

    def __post_init__(self) -> None:
        require(self.edges == sorted(self.edges, reverse=True), "edges must fall")
        require(self.zones == sorted(self.zones), "zones must rise")
        require(len(self.errors) == len(self.zones) + 1, "errors must have a row for each zone")


@dataclass(frozen=True)
class MarginEstimator:
    guards: Guards
    novelty: Novelty
    nets: MarginNets
    edges: Floats
    """Falling, and in the unit of the nets. A margin below the first is of the second class, and so on."""
    conformal_pct: Conformal
    conformal_mw: Conformal
    """Both have the same zones, by the estimate in %, since errors grow with the margin."""
    frozen: FrozenCheck | None = None

    @property
    def attributes(self) -> tuple[Attribute, ...]:
        return self.guards.attributes

    def findings(self, values: Floats) -> Iterator[Finding]:
        yield from self.guards.too_alike(values)
        filled = self.novelty.envelope.filled(values)
        margins = self.nets.estimate(filled)
        yield self.novelty.finding(values, filled, (margins[0] >= _LIGHT_PCT).astype(np.int64))
        # Halfway between the edges, on the scale on which the margin is learned.
        middle = np.sinh(np.arcsinh(self.edges / self.nets.soft).mean()) * self.nets.soft
        yield Finding(margins[self.nets.in_mw] < middle, Bar.SAFE, _MUCH_LESS, warns=False)
        if self.frozen:
            yield self.frozen.finding(filled)

    def is_of_first_class(self, values: Floats) -> Bools:
        return self.classify(*self.nets.estimate(values)) == 0

    def is_well_within_first_class(self, values: Floats) -> Bools:
        """Whether, on the readings that are present, the margin is beyond the first edge by twice its likely error."""
        margins = self.nets.estimate(self.novelty.envelope.filled(values))
        margin = margins[self.nets.in_mw]
        error = margin - self.intervals(*margins)[:, 2 * self.nets.in_mw]
        return margin - 2 * error > self.edges[0] + 0.625 * np.ptp(self.edges)

    def classify(self, margin_pct: Floats, margin_mw: Floats) -> Ints:
        return ((margin_mw if self.nets.in_mw else margin_pct)[:, None] < self.edges).sum(axis=1)

    def intervals(self, margin_pct: Floats, margin_mw: Floats) -> Floats:
        """For each estimate, the ends of its interval in %, and then in MW."""
        return np.c_[
            self.conformal_pct.interval(margin_pct, keys=margin_pct),
            self.conformal_mw.interval(margin_mw, keys=margin_pct),
        ]

    def with_checks_from(self, samples: Samples, rows: Ints) -> "MarginEstimator":
        """Its perceptrons stay."""
        place = {attribute: column for column, attribute in enumerate(samples.attributes)}
        columns = np.array([place[attribute] for attribute in self.attributes])
        groups = samples.group_codes("unseen_states")
        only_for_limits = (np.random.default_rng(0).random(groups.max() + 1) < HELD_SHARE)[groups[rows]]
        fitted = rows[~only_for_limits]
        others = rows[only_for_limits]
        margin_pct = samples.notes["margin_pct"][np.r_[fitted, others]]
        novelty = fit_novelty(part_of(samples, fitted, columns), part_of(samples, others, columns), margin_pct)
        safe = part_of(samples, rows[samples.labels[rows] == 0], columns)
        return replace(self, novelty=novelty, frozen=self.frozen and self.frozen.at_its_cost_on(safe))

    def advise(
        self, verdicts: Iterator[Verdict], values: Floats, doubted: Bools, classes: tuple[str, ...]
    ) -> Iterator[Verdict]:
        lacking = np.isnan(values) | self.guards.unseen(values)
        usable = ~doubted & ~lacking.any(axis=1)
        margin_pct, margin_mw = self.nets.estimate(values[usable])
        table = np.c_[margin_pct, margin_mw, self.intervals(margin_pct, margin_mw)].round(3)
        found = zip(self.classify(margin_pct, margin_mw).tolist(), table.tolist(), strict=True)
        for row, (verdict, known) in enumerate(zip(verdicts, usable.tolist(), strict=True)):
            verdict.more["second_opinion"] = None
            if known:
                label, estimates = next(found)
                _add_estimate(verdict, classes[label], *estimates)
            elif verdict.label is not None and not doubted[row]:
                needed = self.attributes[lacking[row].argmax()].label
                verdict.warnings.append(f"No second opinion: “{needed}” is missing, or unlike the training data.")
            yield verdict

    def to_json(self) -> dict[str, Any]:
        nets = vars(self.nets) | {"margin": self.nets.margin.to_json(), "load": self.nets.load.to_json()}
        errors = np.c_[self.conformal_pct.scores, self.conformal_mw.scores]
        arrays = {"edges": self.edges.tolist(), "zones": self.conformal_pct.zones.tolist(), "errors": errors.tolist()}
        checks = {"novelty": self.novelty.to_json(), "frozen": self.frozen and self.frozen.to_json()}
        return self.guards.to_json() | nets | arrays | checks

    @classmethod
    def from_json(cls, data: Any, classes: int) -> "MarginEstimator":
        stored = parse({"soft": 3.0, "in_mw": False, "frozen": None} | data, _StoredEstimator, "opinion")
        guards = Guards.from_stored(stored)
        size = len(guards.attributes)
        require(len(stored.edges) == classes - 1, "the second opinion must have an edge between each two classes")
        require(size and not guards.inputs.categories, "the second opinion must rest on numbers")
        zones = np.array(stored.zones)
        errors = np.array(stored.errors)
        margin, load = (Perceptron.from_json(net, size) for net in (stored.margin, stored.load))
        return cls(
            guards,
            Novelty.from_json(stored.novelty, size, zones=2),
            MarginNets(margin, load, stored.soft, stored.in_mw),
            np.array(stored.edges),
            Conformal(ENDS, zones, errors[:, :2]),
            Conformal(ENDS, zones, errors[:, 2:]),
            None if stored.frozen is None else FrozenCheck.from_json(stored.frozen, size),
        )


def _add_estimate(verdict: Verdict, label: str, margin_pct: float, margin_mw: float, *ends: float) -> None:
    agrees = None if verdict.label is None else label == verdict.label
    verdict.more["second_opinion"] = {
        "label": label,
        "margin_pct": margin_pct,
        "margin_pct_interval": list(ends[:2]),
        "margin_mw": margin_mw,
        "margin_mw_interval": list(ends[2:]),
        "agrees": agrees,
    }
    if agrees is False:
        verdict.warnings.append(
            f"The second opinion differs: it puts the margin at {margin_pct:.2f}% ({margin_mw:,.0f} MW), "
            f"which is {CLASS_NAMES.get(label, label)}. Take the more severe of the two."
        )
