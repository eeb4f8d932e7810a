"""A model small enough to follow by eye, with limits and two trained outages.

lowest of buses 1 and 2 ≤ 0.8 → E; else ≤ 0.9 → (Q ≤ 50 → A, else E); else (Q ≤ 80 → N, else A)
"""

import json

from engine.grid.limits import Limits
from engine.measurements.quantities import PLAUSIBLE
from engine.notebook.model import Model
from engine.predictors import load_predictor

V1, V2, Q = "bus.1.vm_pu", "bus.2.vm_pu", "gen.1-1.q_mvar"
NORMAL, ALERT, EMERGENCY = ({V1: volts, V2: 1.0, Q: 20.0} for volts in (0.98, 0.85, 0.75))


def definition():
    return {
        "format_version": 1,
        "type": "rules",
        "classes": ["N", "A", "E"],
        "attributes": [
            {"name": "low", "label": "Lowest voltage", "unit": "pu", "inputs": [V1, V2], "operation": "lowest_live"},
            {"name": Q, "label": "Unit 1 output", "unit": "Mvar", "inputs": [Q], "operation": "value"},
        ],
        "decider": {
            "type": "tree",
            "labels": [0, 2, 0, 1, 0, 1, 2, 0, 1],
            "attribute": [0, -1, 0, 1, 1, -1, -1, -1, -1],
            "threshold": [0.8, None, 0.9, 50, 80, None, None, None, None],
            "child_count": [2, 0, 2, 2, 2, 0, 0, 0, 0],
            "counts": [
                *([50, 25, 25], [0, 0, 20], [50, 25, 5], [0, 15, 5], [50, 10, 0]),
                *([0, 15, 0], [0, 0, 5], [50, 0, 0], [0, 10, 0]),
            ],
        },
        "counts": [[0, 0, 0], [0, 0, 20], *[[0, 0, 0]] * 3, [0, 15, 0], [0, 0, 5], [50, 0, 0], [0, 10, 0]],
        "ranges": [[0.7, 1.05], [0, 100]],
        "gaps": None,
        "confidence": [0.5, 0.95, 0.5, 0.5, 0.5, 0.9, 0.7, 0.98, 0.8],
        "intervals": [[0.6, 0.99]] * 9,
        "least_spread": {},
        "opinion": None,
        "weighs_missing": False,
        "safe_class": "N",
        "plausible": dict(PLAUSIBLE),
    }


LIMITS = {
    "voltage_pu": {"bus.1": [0.95, 1.05], "bus.3": [0.95, 1.05]},
    "rating_mva": {"branch.1-2-1": 100},
    "status": {"branch.1-2-1": 1, "branch.2-3-1": 1, "branch.1-3-1": 0, "gen.3-1": 1},
    "outages": [[["branch.1-2-1"], []], [["branch.2-3-1"], ["gen.3-1"]]],
}
NAMES = {"N": "Normal", "A": "Alert", "E": "Emergency"}
METRICS = {"accuracy": 0.9, "declined": 0, "samples": 30, "folds": 5, "recall": dict.fromkeys(NAMES, 0.9)}
METRICS["confusion"] = [[9, 1, 0, 0], [0, 9, 1, 0], [0, 1, 9, 0]]


def model_file(folder, second_voltage=V2):
    """The bytes of its file, which a server can import."""
    predictor = load_predictor(json.loads(json.dumps(definition()).replace(V2, second_voltage)))
    model = Model(predictor, "The distance to collapse.", NAMES, {"random_folds": METRICS}, Limits.from_json(LIMITS))
    model.save(folder / "model.json")
    return (folder / "model.json").read_bytes()
