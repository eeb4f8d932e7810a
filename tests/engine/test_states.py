import random
from contextlib import suppress
from dataclasses import replace

import numpy as np
import pytest

from engine.errors import InputError
from engine.grid.contingencies import INTACT, list_contingencies
from engine.grid.network import Regulators
from engine.grid.profiles import read_profile
from engine.powerflow.scenario import Stress
from engine.powerflow.solver import Solver
from engine.powerflow.states import StateSampler
from engine.powerflow.variation import Variation, marked_renewable
from engine.voltage.margins import trace_outage
from tests.cases import case, case_path, parse

PROFILE = "time,total,area.1,bus.4,bus.4.load_mvar,gen.30-1\n01:00,6000,2000.5,400,100,250\n02:00,5000,1800,300,-20,0\n"


def draws(variation, count=200, name="case39", **stress):
    sampler = StateSampler(Solver(case(name) if isinstance(name, str) else name, stress=Stress(**stress)), variation)
    return sampler, [sampler.draw(np.random.default_rng(number)) for number in range(count)]


def everything(network):
    outages = tuple(list_contingencies(network, "n-1")[1:])
    controls = {"setpoint_scatter_pu": 0.01, "unit_outage_share": 0.5, "merit_order_share": 0.5}
    weather = {"renewables": (0, 2), "renewable_output": (0.1, 0.9)}
    return Variation((0.8, 1.1), 0.1, 0.1, 0.2, 0.3, 0.5, **controls, **weather, prior_outages=outages, prior_share=0.5)


def test_load_scatter_alone_is_even_and_keeps_the_power_factor():
    sampler, states = draws(Variation(load_scatter=0.1))
    today = sampler.solver.schedule.load_mva
    factors = np.array([state.schedule.load_mva[today != 0] / today[today != 0] for state in states])
    assert abs(factors.imag).max() < 1e-12
    assert np.quantile(factors.real, [0, 0.25, 0.5, 1]) == pytest.approx([0.9, 0.95, 1, 1.1], abs=0.004)
    assert {state.prior for state in states} == {INTACT}


@pytest.mark.parametrize("ratings", [False, True])
def test_generation_follows_the_load_whatever_varies(ratings):
    sampler, states = draws(replace(everything(case("case39")), merit_order_share=0), ratings=ratings)
    today, rating = sampler.solver.schedule, case("case39").generators.p_max_mw
    losses = today.p_mw.sum() - today.load_mva.real.sum()
    for state in states:
        assert state.schedule.p_mw.sum() - state.schedule.load_mva.real.sum() == pytest.approx(losses)
    shares = np.array([state.schedule.p_mw[[0, 2]] / rating[[0, 2]] for state in states])
    assert (shares[shares > 0].min(), shares.max()) == pytest.approx((0.1, 0.9))
    assert np.mean([state.prior != INTACT for state in states]) == pytest.approx(0.5, abs=0.1)


def test_a_state_has_the_margins_of_the_same_state_written_as_a_case():
    sampler, states = draws(everything(case("case118")), 8, "case118")
    outage = list_contingencies(case("case118"), ["branch.38-65-1"])[1]
    for state in states:
        own, view = Solver(sampler.network_at(state)), sampler.solver_at(state)
        for each in outage, INTACT, outage:
            assert trace_outage(view, each)[0].p_max_mw == pytest.approx(trace_outage(own, each)[0].p_max_mw, rel=1e-4)


def test_wind_does_not_rise_along_a_curve_under_ratings():
    sampler, (state,) = draws(Variation(renewables=(0,), renewable_output=(0.2, 0.2)), 1, ratings=True)
    solver = sampler.solver_at(state)
    nose = solver.quantities(trace_outage(solver, INTACT)[1].states[-1:])
    assert nose.generator_mva[0, 0].real == pytest.approx(0.2 * case("case39").generators.p_max_mw[0])


def test_switched_shunts_move_by_whole_blocks_within_their_range():
    columns = -1, 3, 0.0, 0.0, 100.0, 25.0, 3, 0.95, 1.05, 1
    network = replace(case("case39"), regulators=Regulators(*(np.array([value]) for value in columns)))
    _, states = draws(Variation(shunt_scatter=1), name=network)
    assert {state.schedule.settings[0] for state in states} == {0, 25, 50, 75, 100}


@pytest.mark.parametrize("ratings", [False, True])
def test_wind_helps_to_replace_a_lost_unit_only_in_the_textbook(ratings):
    sampler, (state,) = draws(Variation(renewables=(0,), renewable_output=(0.2, 0.4)), 1, ratings=ratings)
    after = sampler.scenario(state, list_contingencies(case("case39"), ["gen.32-1"])[1])
    assert (after.schedule.p_mw[0] == state.schedule.p_mw[0]) == ratings


def test_a_case_marks_its_wind_and_solar_units():
    units = case("case9").generators
    named = replace(units, name=np.array(["Windsor 2", "Glen Wind 1", "solar"]))
    assert marked_renewable(replace(case("case9"), generators=named)).tolist() == [1, 2]


def test_matpowers_fuels_mark_them_too():
    fuels = "mpc.genfuel = {'coal'; 'solar'; 'wind'};"
    assert marked_renewable(parse(case_path("case9").read_text() + fuels)[0]).tolist() == [1, 2]


def test_a_profile_sets_the_total_and_each_part_that_it_names():
    network = case("case39")
    _, states = draws(Variation(profile=read_profile(network, PROFILE)), 20)
    assert {state.hour for state in states} == {0, 1}
    for state in states:
        load = state.schedule.load_mva
        found = load.real.sum(), load.real[network.buses.area == 1].sum(), load[3], state.schedule.p_mw[0]
        assert found == pytest.approx([(6000, 2000.5, 400 + 100j, 250), (5000, 1800, 300 - 20j, 0)][state.hour])


@pytest.mark.parametrize(
    "text",
    [
        "Total load\n\nHour;Total load (MW)\n1;3127,115\n2;6254,23\n",
        "\ufeffDate,Time,LOAD_PU\r\n1/2/2027,1:00,0.5\r\n\r\n1/2/2027,2:00,1\r\n",
        "hour,total pu,Remarks\n1,0.5,cold\n2,1,\nTotal,1.5,\n",
        "demand %\n50\n100\n",
    ],
)
def test_a_profile_may_be_spelt_in_many_ways(text):
    profile = read_profile(case("case39"), text)
    assert profile.load_factors[:, profile.load_column[3]] == pytest.approx([0.5, 1])


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("total\n0.8\n0.9\n", "end the heading in “pu”"),
        ("hour,total\n1,6000\n2,\n", "no usable value for total in row 3"),
        ("total,wind\n6000,3\n", "“wind” is not understood"),
        ("gen.30-2\n100\n", "Nearest: gen.30-1"),
        ("area.9\n100\n", "no “area.9”"),
        ("bus.2\n100\n", "no load to scale"),
        ("total,area.1\n2000,2500\n", "does not agree"),
        ("gen.30-1,GEN.30-1.p_mw\n1,2\n", "two columns"),
        ("6000\n5000\n", "no header"),
    ],
)
def test_a_faulty_profile_names_the_cause(text, message):
    with pytest.raises(InputError, match=message):
        read_profile(case("case39"), text)


def test_a_damaged_profile_is_read_or_refused():
    rng, read = random.Random(0), 0
    for _ in range(500):
        text = list(PROFILE)
        for _ in range(rng.randint(1, 4)):
            text[rng.randrange(len(text))] = rng.choice(["", *',;\n"-.e9% \t'])
        with suppress(InputError):
            read += np.isfinite(read_profile(case("case39"), "".join(text)).load_factors).all()
    assert 0 < read < 500
