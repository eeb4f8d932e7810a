"""The `severity` study: its errors for the worst unit and the worst line, or its time on a server with two workers.

python -m benchmarks.severity [CASE ...]
python -m benchmarks.severity --time
"""

import os
import sys
import tempfile
import time
from dataclasses import replace

import django
import numpy as np

from engine.grid.contingencies import list_contingencies
from engine.learn.attributes import measurements_of
from engine.powerflow.scenario import Stress
from engine.powerflow.solver import Solver
from engine.powerflow.states import StateSampler, Variation
from engine.voltage.margins import trace_outage
from engine.voltage.meters import Meters
from engine.voltage.severity.attributes import candidates
from engine.voltage.severity.simulation import simulate
from engine.voltage.severity.training import Lessons, learn_estimator
from engine.voltage.severity.validation import Learned, Trial
from tests.cases import case, case_path
from tests.live import Server, wait_for

FRESH_STATES = 500
HEADINGS = (
    "Case | Generation | Contingency | Severity's sd | Tree | Linear | Perceptron, tree's attributes | Perceptron | "
    "Error's sd over severity's | The same, intact states | Mean error | Misclassified | Coverage | "
    "Narrow states: error, coverage, declined"
)


def default_variation(network, outages):
    os.environ.setdefault("DJANGO_SETTINGS_MODULE", "tests.settings")
    django.setup()
    from studies.kinds.severity_parameters import SeverityParameters, with_prior_outages
    from studies.kinds.states import variation_of

    parameters = SeverityParameters().run_validation({})
    return with_prior_outages(variation_of(network, parameters), parameters, outages), parameters["states"]


def answers(model, snapshots, name):
    """One contingency's estimates, and the ends of their intervals. NaN where there is none."""
    found = np.full((len(snapshots), 3), np.nan)
    for at, verdict in enumerate(model.verdicts(snapshots)):
        for row in verdict.more["ranking"]:
            if row["contingency"] == name:
                found[at] = row["margin_mw"], *row["interval_mw"]
    return found.T


def on_narrow_states(model, lessons, column, name):
    """States of another distribution: the load's level and pattern alone vary, each by 10%."""
    names, computed = [*measurements_of(lessons.attributes), "margin_mw"], lessons.states.margins_mw[:, column]
    rows = np.column_stack([lessons.readings(), lessons.states.before_mw]).tolist()
    estimate, low, high = answers(model, [dict(zip(names, row, strict=True)) for row in rows], name)
    error, covered = np.sqrt(np.nanmean((estimate - computed) ** 2)), (low <= computed) & (computed <= high)
    return f"{error:.1f}, {covered.mean():.0%}, {np.isnan(estimate).mean():.1%}"


def default_trial(name, assumptions):
    """The solver, the worst unit and the worst line, and their estimators."""
    network = case(name)
    solver = Solver(network, stress=Stress(ratings=assumptions == "ratings"))
    ranked = sorted(list_contingencies(network, "n-1")[1:], key=lambda each: trace_outage(solver, each)[0].margin_mw)
    outages = [next(each for each in ranked if each.generators), next(each for each in ranked if each.branches)]
    attributes, (variation, count) = candidates(solver, outages), default_variation(network, outages)
    meters = Meters(network, measurements_of(attributes))
    states = simulate(StateSampler(solver, variation), meters, outages, 0, range(count))
    lessons = Lessons(attributes, states, meters.error_sd, 0)
    learned = [Learned(each.name, (), *learn_estimator(lessons, at)) for at, each in enumerate(outages)]
    return solver, outages, Trial(lessons, learn_estimator(lessons, None)[0], learned, 0.0)


def measure(name, assumptions):
    solver, outages, trial = default_trial(name, assumptions)
    lessons, meters = trial.lessons, Meters(solver.network, measurements_of(trial.lessons.attributes))
    rows = {row["contingency"]: row for row in trial.figures()["contingencies"]}
    fresh = simulate(StateSampler(solver, Variation((0.9, 1.1), 0.1)), meters, outages, 1, range(FRESH_STATES))
    for at, outage in enumerate(outages):
        row, published = rows[outage.name], learn_estimator(lessons, at, most_inputs=0)[1]["perceptron"]
        mw = row["severity_sd_mw"], row["tree_error_mw"], row["linear_error_mw"], published, row["perceptron_error_mw"]
        print(
            f"| {name} | {assumptions} | {outage.name} | {' | '.join(f'{each:.1f}' for each in mw)} "
            f"| {row['error_sd_mw'] / row['severity_sd_mw']:.2f} "
            f"| {row['intact_error_sd_mw'] / row['intact_severity_sd_mw']:.2f} | {row['error_mean_mw']:.1f} "
            f"| {row['misclassified_at_quartile']:.1%} | {row['coverage']:.1%} "
            f"| {on_narrow_states(trial.model, replace(lessons, states=fresh, seed=1), at, outage.name)} |",
            flush=True,
        )


def time_the_default():
    with tempfile.TemporaryDirectory() as folder, Server(folder, "--workers", "2", "--no-examples") as server:
        wait_for(lambda: server.workers() == 2)
        api = server.api()
        network, began = api.upload(case_path("case118")), time.monotonic()
        study = api.run("severity", network)
        print(f"5,000 states × 10 contingencies: {time.monotonic() - began:.0f} s, {study['cpu_seconds']:.0f} s of CPU")


def main():
    if "--time" in sys.argv:
        time_the_default()
        return
    print(f"| {HEADINGS} |\n{'|---' * (HEADINGS.count('|') + 1)}|")
    for name in sys.argv[1:] or ["case39", "case118"]:
        for assumptions in "textbook", "ratings":
            measure(name, assumptions)


if __name__ == "__main__":
    main()
