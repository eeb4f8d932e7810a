"""Studies that keep only some of a long list of outages, and defaults that follow from the size of the grid."""

from dataclasses import replace

import numpy as np
import pytest

from engine.errors import InputError, SettingError
from engine.grid.contingencies import INTACT, list_contingencies
from engine.powerflow.meters import Meters
from engine.powerflow.states import StateSampler
from engine.voltage import large_grids
from engine.voltage.curves import curve_to_nose
from engine.voltage.margins import trace_outage
from engine.voltage.rules.planning import most_attributes
from engine.voltage.rules.settings import VoltageRulesSettings
from engine.voltage.rules.workflow import VoltageRules
from engine.voltage.severity.settings import SeveritySettings
from engine.voltage.severity.simulation import simulate, solved_today
from engine.voltage.severity.workflow import ContingencySeverity
from engine.voltage.transfer.screen import Screen
from engine.voltage.transfer.settings import TransferLimitsSettings
from engine.voltage.transfer.simulation import Simulator
from engine.voltage.transfer.workflow import TransferLimits
from engine.workflow.local import LocalRun
from tests.cases import case

POCKET = ["bus.4", "bus.7", "bus.8"]


def run_through(workflow, last):
    local = LocalRun(workflow.steps[0])
    for local.step in workflow.steps[: 1 + [step.name for step in workflow.steps].index(last)]:
        chunks = local.chunks.get(local.step, local.step.usual_chunks)
        local.kept[local.step] = [workflow.perform(local, chunk) for chunk in range(chunks)]
    return local.kept[local.step]


def studies(name, **given):
    network = case(name)
    sink = [network.bus_names[network.buses.load_mva.real.argmax()]]
    return (
        VoltageRules(network, VoltageRulesSettings.of(**given)),
        ContingencySeverity(network, SeveritySettings.of(**given)),
        TransferLimits(network, TransferLimitsSettings.of(sink=sink, **given)),
    )


@pytest.mark.parametrize("sink", [[], ["bus.44", "bus.45", "bus.52", "bus.53"]])
def test_an_outage_that_is_left_out_takes_under_a_hundredth_of_the_load_at_the_nose(sink):
    study = ContingencySeverity(case("case118"), SeveritySettings.of(sink=sink, max_outages=10))
    run_through(study, "solve_intact")
    nose = study.solver.curve(study.solver.intact)
    lightest = nose.scenario.lightest
    left = [trace_outage(study.solver, outage)[1].k_max for outage in study.left_out]
    assert len(left) > 100
    assert min(left) - lightest > 0.99 * (nose.k_max - lightest)
    assert f"the {len(study.kept) - 1} that matter most" in study.describe_kept()


def test_severity_studies_the_same_worst_outages_as_when_it_traces_them_all():
    def studied(**given):
        study = ContingencySeverity(case("case39"), SeveritySettings.of(worst=3, merit_order_pct=0, **given))
        (plan,) = run_through(study, "plan")
        return len(plan.margins), [study.kept[at].name for at in plan.studied]

    (few, worst_of_few), (every, worst_of_all) = studied(max_outages=3), studied()
    assert few < every
    assert worst_of_few == worst_of_all


def test_rules_for_after_the_worst_outage_still_try_those_that_were_left_out():
    given = {"margin_basis": "worst_contingency", "load_patterns": 5, "max_outages": 1}
    study = VoltageRules(case("case39"), VoltageRulesSettings.of(**given))
    run_through(study, "plan")
    assert study.left_out
    assert set(study.screen.shortlist) == set(study.outages[1:])


def test_the_check_of_a_transfers_screen_finds_an_outage_that_was_wrongly_left_out():
    settings = TransferLimitsSettings.of(sink=POCKET, prior_outage_pct=0, unit_outage_pct=0)
    network = case("case39")
    mild, severe = list_contingencies(network, ["branch.26-28-1", "gen.32-1"])[1:]
    simulator = Simulator(StateSampler(settings.solver(network), settings.variation(network)), [mild], (), 0)
    screen = Screen.of_all([0])
    assert simulator.missed_mw(range(3), screen, []).max() == pytest.approx(0, abs=1e-6)
    assert simulator.missed_mw(range(3), screen, [severe]).min() > 50


def test_outages_that_limit_a_transfer_in_other_ways_are_not_weighed():
    assert TransferLimitsSettings.of(sink=POCKET, causes=["overload"]).most_outages(10_000) > 20_000
    with pytest.raises(SettingError, match="collapse alone"):
        TransferLimitsSettings.of(sink=POCKET, causes=["overload"], max_outages=5)


def test_a_small_grid_keeps_every_outage_and_the_usual_numbers():
    assert [study.chosen for study in studies("case118")] == [{}, {"states": 5000}, {}]


def test_a_grid_of_10000_buses_gets_a_quarter_and_the_same_study_when_that_is_given():
    defaults = studies("case_ACTIVSg10k")
    assert [study.chosen for study in defaults] == [
        {"max_outages": 300, "curves": 1000},
        {"max_outages": 300, "states": 1250},
        {"max_outages": 300, "states": 1000},
    ]
    pocket = ContingencySeverity(case("case_ACTIVSg10k"), SeveritySettings.of(sink=["area.7"]))
    assert pocket.chosen["threshold_mw"] == 930  # Of 18,616 MW.
    assert not any(study.refusal for study in defaults)
    rules, _, transfer = (type(each)(each.network, replace(each.settings, **each.chosen)) for each in defaults)
    assert (rules.curve_count, transfer.size) == (defaults[0].curve_count, defaults[2].size)


def test_too_many_values_are_refused_in_the_first_step():
    study = VoltageRules(case("case118"), VoltageRulesSettings.of(load_patterns=500))
    with pytest.raises(InputError, match=r"over the limit of 100,000,000 values\. Lower `load_patterns`"):
        run_through(study, "count_outages")


@pytest.mark.parametrize("given", [{}, {"sink": POCKET}, {"preset": "published"}, {"derived_attributes": False}])
def test_the_attributes_are_about_as_many_as_foreseen(given):
    study = VoltageRules(case("case39"), VoltageRulesSettings.of(**given))
    (plan,) = run_through(study, "plan")
    assert 0.5 < len(plan.readings.attributes) / most_attributes(study.network, study.settings) < 1.2


def severity_sampler():
    settings = SeveritySettings.of(load_high_pct=140)
    return StateSampler(settings.solver(case("case39")), settings.variation(case("case39")))


def test_the_quick_ways_of_giving_a_state_up_agree_with_its_curve():
    sampler = severity_sampler()
    solved = []
    for number in range(40):
        solver = sampler.solver_at(sampler.draw(np.random.default_rng(number)))
        curve = trace_outage(solver, INTACT)[1]
        assert (curve and curve.k_max) == ((quick := curve_to_nose(solver)) and quick.k_max)
        solved.append(bool(curve and solver.states_at(curve, np.ones(1))))
        assert bool(solved_today(sampler, solver)) == solved[-1]
    assert 0 < sum(solved) < len(solved)


def test_a_state_is_secure_by_power_flows_exactly_when_it_is_by_curves():
    sampler = severity_sampler()
    outages = list_contingencies(case("case39"), ["gen.39-1", "branch.21-22-1", "branch.15-16-1"])[1:]
    traced, screened = (
        simulate(sampler, Meters(case("case39"), []), outages, 0, range(40), enough_mw) for enough_mw in (None, 600)
    )
    assert 0 < np.mean(traced.worst_mw < 600) < 1
    assert np.any(screened.after_mw == 600)
    np.testing.assert_allclose(screened.worst_mw.clip(max=600), traced.worst_mw.clip(max=600))


def test_a_state_with_no_solution_is_drawn_again_and_every_draw_is_counted():
    sampler = severity_sampler()
    meters = Meters(case("case39"), [])
    solvable = simulate(sampler, meters, [], 0, range(60)).number.tolist()
    states = simulate(sampler, meters, [], 0, range(20), tries=3)
    firsts = [next((each for each in solvable if each // 3 == place), None) for place in range(20)]
    assert states.number.tolist() == [each for each in firsts if each is not None]
    draws = sum(3 if first is None else first - 3 * place + 1 for place, first in enumerate(firsts))
    assert states.drawn(20, 3) == draws > 20


def test_on_a_large_grid_the_key_buses_include_the_weakest_of_far_more_drawn_states(monkeypatch):
    def share_watched():
        study = VoltageRules(case("case118"), VoltageRulesSettings.of(contingencies="none", key_buses=12))
        (plan,) = run_through(study, "plan")
        keys = {study.network.bus_names[bus] for bus in plan.readings.keys["buses"]}
        noses = study.drawn_noses(StateSampler(study.solver, study.variation), range(60), seed=1)
        return np.mean([study.solver.weakest_bus(curve) in keys for curve in noses])

    from_the_case = share_watched()
    monkeypatch.setattr(large_grids, "LARGE_BUSES", 100)
    assert share_watched() > 1.5 * from_the_case
