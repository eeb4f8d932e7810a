"""Finds states whose readings are each ordinary, but were never seen together."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from engine.arrays import Bools, Floats
from engine.learn.model_file import is_list, is_number, require, require_keys

# A state is novel at this many times the distance of the furthest one seen: near the limit, and at light load.
# Light states are few and far apart, so they have a limit of their own.
_LIGHT_PCT, _REACH = 20.0, (1.5, 2.0)
# No combination of readings is taken to be known more closely than this share of their spreads.
_FINEST = 0.003


@dataclass(frozen=True)
class Novelty:
    """By Mahalanobis' distance. Another dispatch or topology breaks relations that every training state keeps."""

    centre: Floats
    whitening: Floats
    limits: tuple[float, float]

    @classmethod
    def fit(cls, values: Floats, others: Floats, margin_pct: Floats) -> "Novelty":
        """The `others` only help to set the limits. The margins are of both, in that order."""
        centre, spread = values.mean(axis=0), values.std(axis=0).clip(min=1e-6)
        blocks = np.array_split(values, 1 + len(values) // 10_000)
        products = sum(scaled.T @ scaled for scaled in ((block - centre) / spread for block in blocks))
        root = np.linalg.cholesky(products / len(values) + _FINEST**2 * np.eye(len(centre)))
        # Single precision keeps the stored numbers short.
        whitening = np.triu(np.linalg.inv(root).T / spread[:, None]).astype(np.float32).astype(str).astype(float)
        fitted = cls(centre, whitening, (0, 0))
        seen = np.concatenate([fitted.distance(block) for block in (*blocks, others)])
        near = float(seen[margin_pct < 1.25 * _LIGHT_PCT].max(initial=0))
        return replace(fitted, limits=(_REACH[0] * near, _REACH[1] * float(seen.max())))

    def distance(self, values: Floats) -> Floats:
        return np.linalg.norm((values - self.centre) @ self.whitening, axis=1)

    def marks(self, values: Floats, margin_pct: Floats) -> Bools:
        """For complete states, with their estimated margins."""
        return self.distance(values) > np.where(margin_pct < _LIGHT_PCT, *self.limits)

    def to_json(self) -> dict[str, Any]:
        triangle = self.whitening[np.triu_indices(len(self.centre))]
        return {"centre": self.centre.tolist(), "whitening": triangle.tolist(), "limits": list(self.limits)}

    @classmethod
    def from_json(cls, data: Any, size: int) -> "Novelty":
        require_keys(data, {"centre", "whitening", "limits"}, "the test of novelty")
        cells = size * (size + 1) // 2
        require(
            is_list(data["centre"], is_number, size, size)
            and is_list(data["whitening"], lambda cell: is_number(cell) and abs(cell) < 1e30, cells, cells)
            and is_list(data["limits"], is_number, 2, 2),
            "the test of novelty must have a centre, a triangular matrix and two limits that suit its attributes",
        )
        whitening = np.zeros((size, size))
        whitening[np.triu_indices(size)] = data["whitening"]
        return cls(np.array(data["centre"], float), whitening, (data["limits"][0], data["limits"][1]))
