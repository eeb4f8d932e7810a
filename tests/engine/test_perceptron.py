import json

import numpy as np
import pytest
from sklearn.neural_network import MLPRegressor

from engine.errors import InputError
from engine.learn.learners.kernels.adam import descend
from engine.learn.learners.perceptron import Perceptron
from engine.learn.learners.perceptron_fitting import Layers, fit_perceptron


def samples(seed):
    values = np.random.default_rng(seed).uniform([0.9, -500, 1], [1.1, 500, 1], (600, 3))
    return values, 3000 + 2e4 * (values[:, 0] - 1) ** 2 + 100 * np.sin(values[:, 1] / 300)


@pytest.mark.parametrize("options", [{"hidden": (20,)}, {"hidden": (16, 8), "decorrelate": True}])
def test_a_stored_perceptron_predicts_in_physical_units(options):
    fitted = fit_perceptron(*samples(0), rates=[(1e-2, 40), (1e-3, 10)], batch_size=32, alpha=1e-3, **options)
    stored = json.loads(json.dumps(fitted.to_json()))
    values, targets = samples(1)
    values[:, 2] = 7  # It was constant in training, so it must count for nothing.
    assert (Perceptron.from_json(stored, 3).predict(values) - targets).std() < 0.06 * targets.std()


def test_the_steps_of_a_fit_are_those_of_scikit_learn():
    rng = np.random.default_rng(0)
    inputs, targets = rng.normal(size=(50, 4)).astype(np.float32), rng.normal(size=50).astype(np.float32)
    layers = Layers([4, 6, 3, 1], rng)
    peer = MLPRegressor(hidden_layer_sizes=(6, 3), alpha=0, batch_size=50, learning_rate_init=0.01)
    peer.partial_fit(inputs, targets)
    del peer._optimizer
    peer.coefs_, peer.intercepts_ = ([each.copy() for each in part] for part in (layers.weights, layers.biases))
    decay, means, squares = np.zeros((3, len(layers.parameters)), np.float32)
    for step in range(1, 21):
        peer.partial_fit(inputs, targets)
        layers.find_gradient(inputs, targets)
        descend(layers.parameters, layers.gradient, decay, means, squares, 0.01, step)
    for ours, theirs in zip(layers.weights + layers.biases, peer.coefs_ + peer.intercepts_, strict=True):
        assert ours == pytest.approx(theirs, abs=1e-4)


@pytest.mark.parametrize(
    "change",
    [{"weights": [[[1.0]]]}, {"biases": [[float("nan")]]}, {"activation": []}, {"weights": None}, {"more": 1}],
)
def test_a_malformed_perceptron_is_refused(change):
    good = {"weights": [[[1.0], [2.0]]], "biases": [[3.0]], "activation": "tanh"}
    assert Perceptron.from_json(good, 2).predict(np.ones((1, 2))) == [6]
    with pytest.raises(InputError, match="perceptron"):
        Perceptron.from_json(good | change, 2)
