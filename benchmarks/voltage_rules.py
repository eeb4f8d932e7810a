"""`voltage_rules` from the request to validated rules, on a real server with two warm workers; then the model's answers
over REST on everyday states from an independent solver.

python -m benchmarks.voltage_rules [CASE ...] [--textbook] [--ratings] [--published] [--techniques]
    [--set NAME=JSON ...]

Each option prints a table, and `--textbook` is the default. `--ratings` has the study with no setting changed.
"""

import argparse
import json
import tempfile
import time

import numpy as np

from benchmarks.fresh_states import BANDS, fresh_states
from tests.cases import case_path
from tests.live import Server, wait_for

CURVES = 1000
SCHEMES = ("unseen_states", "unseen_contingencies", "random_folds")
FEWER_EXTRAS = {"second_opinion": False, "trade_offs": False}
TECHNIQUES = {
    "All of them": {},
    "A greedy C4.5 tree, not a list": {"learner": "c45"},
    "No derived attributes": {"derived_attributes": False},
    "No steering": {"steering": False},
    "Trained without noise": {"noise": False},
    "No weighted sums": {"sum_terms": 1},
    "Fixed setpoints and commitment": {"setpoint_scatter_pu": 0, "unit_outage_pct": 0},
    "Equal costs": {"miss_cost": 1},
    "With Relief-F": {"selection": "relieff"},
}


def timed(api, network, **parameters):
    """The cells of the time on the clock and of the CPU time; and the model."""
    began = time.perf_counter()
    # Asking more often would take the workers' cores.
    study = api.finished(api.start("voltage_rules", network, **parameters), pause=0.5)
    assert study["status"] == "succeeded", study["error"]
    seconds = f"{time.perf_counter() - began:.0f}", f"{study['cpu_seconds']:.0f}"
    return seconds, api.read(f"models/{study['model']}/")


def answers(api, model, names, readings):
    needed = model["measurements"]
    table = readings[:, [names.index(name) for name in needed]].astype(float).round(5)
    results = []
    for block in np.array_split(table, 1 + len(table) // 2000):
        snapshots = [dict(zip(needed, row, strict=True)) for row in block.tolist()]
        results += api.post(f"models/{model['id']}/assess/", json={"snapshots": snapshots}).json()["results"]
    return results


def on_the_bands(labels, margins):
    bands = zip("EAN", BANDS, strict=True)
    return np.mean([(labels[(low <= margins) & (margins < high)] == label).mean() for label, (low, high) in bands])


def too_mild(labels, margins):
    return (((labels == "N") & (margins < 5)) | ((labels == "A") & (margins < 1))).mean()


def row(*cells):
    print(f"| {' | '.join(map(str, cells))} |", flush=True)


def heading(*titles):
    row(*titles)
    print("|---" * len(titles) + "|")


def textbook(api, name, network, settings):
    names, readings, margins = fresh_states(name, CURVES)
    seconds, model = timed(api, network, **settings)
    results = answers(api, model, names, readings)
    figures = model["validation"]
    labels = np.array([r["label"] for r in results])
    estimates = [r["second_opinion"] or {} for r in results]
    low, high = np.array([each.get("margin_pct_interval", [np.nan] * 2) for each in estimates]).T
    row(
        name,
        *seconds,
        model["rule_count"],
        *(f"{figures[scheme]['band_accuracy']:.1%}" for scheme in SCHEMES[:2]),
        f"{on_the_bands(labels, margins):.1%}",
        f"{on_the_bands(np.array([each.get('label') for each in estimates]), margins):.1%}",
        f"{((low <= margins) & (margins <= high)).mean():.1%}",
        f"{too_mild(labels, margins):.1%}",
        f"{np.mean([bool(result['warnings']) for result in results]):.1%}",
        f"{(labels[margins < 1] == 'N').sum()} of {(margins < 1).sum():,}",
        f"{(labels[margins > 10] == 'N').mean():.1%}",
    )


def ratings(api, name, network, settings):
    """No independent solver here has these assumptions, so the figures are the study's own, on held-out states."""
    seconds, model = timed(api, network, **settings | {"assumptions": "ratings"})
    stated, unseen = (model["validation"][scheme] for scheme in SCHEMES[:2])
    shares = stated["band_accuracy"], unseen["band_accuracy"], stated["second_opinion"]["band_accuracy"]
    shares += stated["too_mild"], stated["declined"]
    missed = f"{stated['emergencies_called_normal']:.2%}"
    row(name, *seconds, model["rule_count"], *(f"{share:.1%}" for share in shares), missed)


def published(api, name, network, settings):
    seconds, model = timed(api, network, **settings | {"preset": "published"})
    figures = model["validation"]
    size = f"{figures['random_folds']['samples']:,}", model["rule_count"]
    row(name, *seconds, *size, *(f"{figures[scheme]['accuracy']:.1%}" for scheme in SCHEMES[::-2]))


def techniques(api, name, network, settings):
    names, readings, margins = fresh_states(name, CURVES)
    for title, changes in TECHNIQUES.items():
        model = timed(api, network, **settings | FEWER_EXTRAS | changes)[1]
        labels = np.array([result["label"] for result in answers(api, model, names, readings)])
        missed = (labels[margins < 1] != "E").mean()
        row(name, title, f"{on_the_bands(labels, margins):.1%}", f"{missed:.1%}")


HEADINGS = {
    textbook: (
        *("Seconds", "CPU s", "Rules", "Stated", "Stated for unseen outages", "Everyday states", "Second opinion"),
        *("Its 90% interval", "Too mild", "With a warning", "Emergencies called normal", "Light loads called normal"),
    ),
    ratings: (
        *("Seconds", "CPU s", "Rules", "Stated", "Stated for unseen outages", "Second opinion"),
        *("Too mild", "Declined", "Emergencies called normal"),
    ),
    published: ("Seconds", "CPU s", "Samples", "Rules", "Random folds", "Unseen curves"),
    techniques: ("Techniques", "Everyday states", "Emergencies missed"),
}


def main():
    parser = argparse.ArgumentParser()
    parser.add_argument("cases", nargs="*", default=["case39", "case118", "case_ACTIVSg500"])
    for table in HEADINGS:
        parser.add_argument(f"--{table.__name__}", dest="tables", action="append_const", const=table)
    parser.add_argument("--set", nargs="*", default=[])
    options = parser.parse_args()
    settings = {name: json.loads(value) for name, _, value in (text.partition("=") for text in options.set)}
    with tempfile.TemporaryDirectory() as folder, Server(folder, "--workers", "2", "--no-examples") as server:
        wait_for(lambda: server.workers() == 2)
        api = server.api()
        networks = {name: api.upload(case_path(name)) for name in options.cases}
        for table in options.tables or [textbook]:
            print(f"\n{table.__name__}\n")
            heading("Case", *HEADINGS[table])
            for name, network in networks.items():
                table(api, name, network, {"assumptions": "textbook"} | settings)


if __name__ == "__main__":
    main()
