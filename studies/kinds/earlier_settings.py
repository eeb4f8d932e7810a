"""What studies did before they had some of today's parameters. Stored studies and model files lack those."""

from typing import Any

from engine.voltage.large_grids import ALL_OUTAGES

_FIXED_CONTROLS = {"setpoint_scatter_pu": 0.0, "tap_steps": 0, "unit_outage_pct": 0.0, "merit_order_pct": 0.0}
_DYNAMICS = {"keep_figures": False, "compensators_regulate": False}
_EVERY_OUTAGE = {"max_outages": ALL_OUTAGES}
EARLIER_SETTINGS: dict[str, dict[str, Any]] = {
    "voltage_rules": _FIXED_CONTROLS | _EVERY_OUTAGE | {"sum_terms": 1},
    "severity": _FIXED_CONTROLS | _EVERY_OUTAGE,
    "transfer_limits": _EVERY_OUTAGE,
    "transient_rules": _FIXED_CONTROLS | _DYNAMICS | {"learner": "ant_miner"},
    "clearing_times": _DYNAMICS,
}
