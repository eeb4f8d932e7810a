"""How the attributes of the training states hang together: what is strange, and what a missing value must be near."""

from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass, fields
from functools import cached_property
from typing import Any

import numpy as np

from engine.arrays import Bools, Floats
from engine.learn.model_file import Deviation, Moderate, Stored, numbers, parse

_BLOCK_ROWS = 2000
# A triangular matrix is multiplied in strips of so many columns, to leave out most of its zeros.
_STRIP = 96
_FINEST = 0.003


class _StoredEnvelope(Stored):
    mean: list[Moderate]
    sd: list[Deviation]
    whitening: list[list[Moderate]]


@dataclass(frozen=True)
class Envelope:
    """A normal distribution. Measurements that obey physical laws make it thin in most directions, so a faulty meter
    or an unknown state leaves it while every reading is still within its own range."""

    mean: Floats
    sd: Floats
    whitening: Floats
    """Upper triangular. Turns standardised values into independent ones of unit variance."""

    @classmethod
    def fit(cls, values: Floats, finest: float = _FINEST) -> "Envelope":
        mean = values.mean(axis=0)
        products = np.zeros((len(mean), len(mean)))
        for block in _blocks(values):
            centred = block - mean
            products += centred.T @ centred
        sd = np.sqrt(products.diagonal() / len(values)).clip(min=1e-6)
        return cls(mean, sd, cls.whitening_of(products / np.outer(sd, sd) / len(values), finest))

    @staticmethod
    def whitening_of(covariance: Floats, finest: float) -> Floats:
        """No combination of attributes is trusted to vary by less than `finest` standard deviations."""
        root = np.linalg.cholesky(covariance + finest**2 * np.eye(len(covariance)))
        return np.triu(np.linalg.inv(root).T).round(5)

    @cached_property
    def log_volume(self) -> float:
        """The logarithm of the determinant of the standardised covariance."""
        return float(-2 * np.log(self.whitening.diagonal()).sum())

    def distance(self, values: Floats) -> Floats:
        """Mahalanobis's, of complete rows."""
        return np.sqrt(np.concatenate([self._squared_distance(block) for block in _blocks(values)]))

    def _squared_distance(self, values: Floats) -> Floats:
        """Single precision halves the time, and is far finer than any limit."""
        standard = np.empty_like(values, np.float32)
        np.multiply(values - self.mean, 1 / self.sd, out=standard, casting="same_kind")
        squares = np.zeros(len(values))
        for strip in self._strips:
            white = standard[:, : len(strip)] @ strip
            squares += np.einsum("ij,ij->i", white, white)
        return squares

    @cached_property
    def _strips(self) -> list[Floats]:
        starts = range(0, len(self.mean), _STRIP)
        return [self.whitening[: start + _STRIP, start : start + _STRIP].astype(np.float32) for start in starts]

    def filled(self, values: Floats) -> Floats:
        """With the likeliest value for each that is missing. A row's distance is then that of its known values."""
        missing = np.isnan(values)
        if not missing.any():
            return values
        filled = values.copy()
        for rows, pattern in by_pattern(missing):
            filled[rows] = self.complete(values[rows], pattern)[0]
        return filled

    def complete(self, values: Floats, missing: Bools) -> tuple[Floats, Floats]:
        """The rows with the likeliest values in the missing columns, and independent moves of one deviation there."""
        unknown = self.whitening[missing]
        precisions, axes = np.linalg.eigh(unknown @ unknown.T)
        root = axes / np.sqrt(precisions.clip(min=1e-9))
        known = np.where(missing, 0, (values - self.mean) / self.sd)
        filled = values.copy()
        filled[:, missing] = self.mean[missing] - known @ self.whitening @ unknown.T @ root @ root.T * self.sd[missing]
        moves = np.zeros((len(root), len(self.mean)))
        moves[:, missing] = root.T * self.sd[missing]
        return filled, moves

    def to_json(self) -> dict[str, Any]:
        return {field.name: getattr(self, field.name).tolist() for field in fields(self)}

    @classmethod
    def from_json(cls, data: Any, size: int) -> "Envelope":
        stored = parse(data, _StoredEnvelope, "envelope")
        return cls(
            numbers(stored.mean, (size,), "envelope.mean"),
            numbers(stored.sd, (size,), "envelope.sd"),
            numbers(stored.whitening, (size, size), "envelope.whitening"),
        )


def by_pattern(missing: Bools) -> Iterator[tuple[list[int], Bools]]:
    """The rows that lack the same values, and which those are. Complete rows are left out."""
    alike = defaultdict(list)
    for row in np.flatnonzero(missing.any(axis=1)).tolist():
        alike[missing[row].tobytes()].append(row)
    return ((rows, missing[rows[0]]) for rows in alike.values())


def _blocks(values: Floats) -> Iterator[Floats]:
    """So that a large table is not copied whole."""
    return (values[first : first + _BLOCK_ROWS] for first in range(0, max(len(values), 1), _BLOCK_ROWS))
