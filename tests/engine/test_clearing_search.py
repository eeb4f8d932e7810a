from types import SimpleNamespace

import numpy as np
import pytest

from engine.transient import clearing
from engine.transient.clearing import critical_clearing_time
from engine.transient.criteria import Criteria
from engine.transient.faults import Fault
from tests.clearing import searched_in_full
from tests.dynamics import at_rest, dynamic_case


@pytest.mark.parametrize("fault", [Fault(0, bus=3), Fault(0, bus=24), Fault(0, branch=34, trip=True)])
def test_passing_over_durations_halves_the_runs_and_keeps_the_answer(fault):
    start = at_rest(*dynamic_case("case39"))
    found, expected = critical_clearing_time(start, fault), searched_in_full(start, fault)
    assert (found.outcome, found.cct_s) == (expected.outcome, expected.cct_s)
    assert found.runs < 0.6 * expected.runs


@pytest.mark.parametrize(
    ("name", "horizon_s", "fault"),
    [
        ("kundur_gencls", 5, Fault(0.536, bus=4)),
        ("kundur_gencls", 15, Fault(0.444, bus=4)),
        ("kundur_gencls", 15, Fault(0.558, bus=1)),
        ("wecc_gencls", 15, Fault(0.66, bus=132)),
        ("wecc_gencls", 10, Fault(0.49, branch=165, trip=True, reclose_s=0.5)),
    ],
)
def test_an_unstable_range_between_stable_ones_is_found(name, horizon_s, fault):
    """Each fault is in the stable range above it."""
    start = at_rest(*dynamic_case(name), horizon_s=horizon_s)
    assert start.run(fault).outcome == "stable"
    assert critical_clearing_time(start, fault).cct_s == searched_in_full(start, fault).cct_s < fault.duration_s


@pytest.mark.parametrize(("peak_deg", "limit_deg"), [(150, 360), (20, 120)])
def test_two_runs_alike_are_not_trusted_after_a_quick_rise_or_close_to_the_limit(monkeypatch, peak_deg, limit_deg):
    """The swing peaks midway between two runs, at 0.32 and 0.4 s, which are therefore the same."""

    def judged(start, fault, criteria, moments_s):
        from_peak_s = abs(fault.duration_s - 0.36)
        angle_deg = peak_deg * max(1 - from_peak_s / 0.12, 0)
        outcome = "unstable" if from_peak_s < 0.01005 else "stable"
        return SimpleNamespace(outcome=outcome, spread_deg=102 + angle_deg, sampled_deg=np.array([[0, angle_deg]]))

    monkeypatch.setattr(clearing, "judged", judged)
    start = SimpleNamespace(simulator=SimpleNamespace(horizon_s=5))
    criteria = Criteria(criteria=("synchronism",), max_spread_deg=limit_deg)
    assert critical_clearing_time(start, Fault(0, bus=0), criteria=criteria).cct_s == 0.3499


def test_no_duration_is_passed_over_where_voltage_is_judged():
    start = at_rest(*dynamic_case("case39"))
    fault = Fault(0, bus=15)
    criteria = Criteria(criteria=("synchronism", "voltage"), dip_s=0.05)
    found, expected = critical_clearing_time(start, fault, criteria=criteria), searched_in_full(start, fault, criteria)
    assert found.cct_s == expected.cct_s
    assert found.runs >= (found.cct_s - 0.04) / 0.02 + 20


def test_sampled_angles_are_those_of_the_curves():
    swing = at_rest(*dynamic_case("case39")).run(Fault(0.1, bus=15), curves=True, moments_s=np.array([0, 2.001, 9]))
    rows = [0, np.argmax(swing.curves.time_s >= 2.001), -1]
    assert np.array_equal(swing.sampled_deg, swing.curves.angle_deg[rows])
