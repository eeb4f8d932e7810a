"""Fits the check for frozen readings, and sets its limit on samples that the fit did not see."""

from collections.abc import Callable, Sequence
from typing import NamedTuple

import numpy as np

from engine.arrays import Bools, Floats
from engine.learn.checks.envelope import Envelope
from engine.learn.checks.safe_states import kinds_of
from engine.learn.learners.frozen_check import FrozenCheck
from engine.learn.learners.perceptron_fitting import fit_perceptron
from engine.measurements.attributes import Attribute
from engine.stop import StopFlag

_MIN_ROWS = 15
_DRAWS_PER_ROW = 3
_MAX_DRAWS = 15_000
_TESTED_DRAWS = 2000
_RATES = (3e-3, 20), (5e-4, 6)
# In standard deviations. Finer relations than this are not relied on, since meters would not keep them.
_FINEST = 0.05
# The limit lets this share of the unsafe states look safe, whichever kind froze, unless that costs too many sound ones.
_PASSING = 0.005
_MAX_COST = 0.03


class Labelled(NamedTuple):
    values: Floats
    is_safe: Bools

    @property
    def has_enough(self) -> bool:
        return min(self.is_safe.sum(), (~self.is_safe).sum()) >= _MIN_ROWS

    def safe(self, count: int, rng: np.random.Generator) -> Floats:
        return self.values[rng.choice(np.flatnonzero(self.is_safe), count)]

    def spoilt(self, frozen: Bools, rng: np.random.Generator) -> Floats:
        """An unsafe state for each row of `frozen`, with a safe one's values where that says so."""
        rows = rng.choice(np.flatnonzero(~self.is_safe), len(frozen))
        return np.where(frozen, self.safe(len(frozen), rng), self.values[rows])


def fit_frozen_check(
    attributes: Sequence[Attribute],
    fitted: Labelled,
    held: Labelled,
    looks_safe: Callable[[Floats], Bools],
    seed: int,
    stop: StopFlag | None = None,
) -> FrozenCheck | None:
    """`looks_safe` tells which states would pass without it. None with too few samples, or one kind of reading."""
    has_unit = np.array([bool(attribute.unit) for attribute in attributes])
    kinds = np.array([kind for kind in kinds_of(attributes).T if has_unit[kind].all()])
    if len(kinds) < 2 or not (fitted.has_enough and held.has_enough):
        return None
    rng = np.random.default_rng(seed)
    count = min(_DRAWS_PER_ROW * len(fitted.values), _MAX_DRAWS)
    spoilt = fitted.spoilt(rng.choice(kinds, count), rng)
    # Whitened, a broken relation between readings stands out as much as the commonest variation does.
    sound = Envelope.fit(fitted.values, _FINEST)
    whitening = sound.whitening / sound.sd[:, None]
    perceptron = fit_perceptron(
        (np.r_[fitted.safe(count, rng), spoilt] - sound.mean) @ whitening,
        np.repeat([0.0, 1.0], count),
        hidden=(64, 32),
        rates=_RATES,
        alpha=0.1,
        batch_size=int(np.clip(count // 30, 16, 256)),
        seed=seed,
        stop=stop,
    ).after(sound.mean, whitening)

    def limit_for(kind: Bools) -> float:
        values = held.spoilt(np.tile(kind, (_TESTED_DRAWS, 1)), rng)
        scores = perceptron.predict(values)
        return float(np.quantile(np.where(looks_safe(values), scores, scores.max()), _PASSING))

    scores = perceptron.predict(held.values[held.is_safe])
    limit = max(min(map(limit_for, kinds)), float(np.quantile(scores, 1 - _MAX_COST)))
    return FrozenCheck(perceptron, limit, float(np.mean(scores > limit)))
