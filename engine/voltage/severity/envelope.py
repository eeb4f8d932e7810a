"""How the attributes of the learning states hang together: what is strange, and what a missing value must be near."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from engine.arrays import Bools, Floats
from engine.learn.model_file import is_list, require, require_keys
from engine.voltage.severity.tree import is_moderate

# No combination of attributes is trusted to vary by less than the root of this, in standard deviations.
_FLOOR = 1e-5


@dataclass(frozen=True)
class Envelope:
    """A normal distribution. Flows, loads and voltages obey Kirchhoff's laws, so it is thin in most directions, and a
    faulty meter or an unknown outage leaves it while every reading is still within its own range."""

    mean: Floats
    sd: Floats
    whitening: Floats
    """Turns standardised values into independent ones of unit variance."""

    @classmethod
    def fit(cls, values: Floats) -> "Envelope":
        mean, sd = values.mean(axis=0), values.std(axis=0).clip(min=1e-6)
        standard = (values - mean) / sd
        correlation = standard.T @ standard / len(values) + _FLOOR * np.eye(len(mean))
        return cls(mean, sd, np.linalg.inv(np.linalg.cholesky(correlation)).T.round(5))

    def strangeness(self, values: Floats) -> Floats:
        """Mahalanobis's distance, scaled to be about 1 for a usual state."""
        return np.sqrt(((((values - self.mean) / self.sd) @ self.whitening) ** 2).sum(axis=1) / max(len(self.mean), 1))

    def complete(self, values: Floats, missing: Bools) -> tuple[Floats, Floats]:
        """The rows with the likeliest values in the missing columns, and independent moves of one deviation there."""
        unknown, known = self.whitening[missing], self.whitening[~missing]
        precisions, axes = np.linalg.eigh(unknown @ unknown.T)
        root = axes / np.sqrt(precisions.clip(min=1e-9))
        standard = ((values - self.mean) / self.sd)[:, ~missing]
        filled, moves = values.copy(), np.zeros((len(root), len(self.mean)))
        filled[:, missing] = self.mean[missing] - standard @ (known @ unknown.T @ root @ root.T) * self.sd[missing]
        moves[:, missing] = root.T * self.sd[missing]
        return filled, moves

    def to_json(self) -> dict[str, Any]:
        return {name: column.tolist() for name, column in vars(self).items()}

    @classmethod
    def from_json(cls, data: Any, size: int) -> "Envelope":
        def is_row(row: Any) -> bool:
            return is_list(row, is_moderate, size, size)

        require_keys(data, {"mean", "sd", "whitening"}, "an envelope")
        require(
            is_row(data["mean"])
            and is_row(data["sd"])
            and all(sd >= 1e-9 for sd in data["sd"])
            and is_list(data["whitening"], is_row, size, size),
            "an envelope must give a mean, a positive deviation and a row of whitening for each input",
        )
        whitening = np.array(data["whitening"], float).reshape(size, size)
        return cls(np.array(data["mean"], float), np.array(data["sd"], float), whitening)
