"""Relief-F where values are missing."""

import numpy as np
import pytest

from engine.learn.relieff import relieff


def test_missing_values_neither_hide_an_attribute_nor_promote_one():
    random = np.random.default_rng(0)
    values = random.random((2000, 6))
    labels = (values[:, 0] + values[:, 1] > 1).astype(int)
    whole = relieff(values, labels)
    values[:, 1:3][random.random((2000, 2)) < 0.3] = np.nan
    values[:, 3][(labels == 1) & (random.random(2000) < 0.5)] = np.nan
    values[:, 4] = np.nan
    weights = relieff(values, labels)
    assert weights[0] > weights[1] > 0.3 * whole[1]
    assert weights[[2, 3, 5]] == pytest.approx(0, abs=0.25 * weights[1])
    assert weights[4] == 0
