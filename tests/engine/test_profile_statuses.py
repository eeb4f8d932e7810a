from dataclasses import replace

import numpy as np
import pytest

from engine.errors import InputError
from engine.grid.profiles import read_profile
from engine.grid.series_tables import read_series_table
from engine.powerflow.scenario import Stress
from engine.powerflow.solver import Solver
from engine.powerflow.states import StateSampler
from engine.powerflow.variation import Variation
from tests.cases import case


def with_spares():
    """case39, with gen.34-1 and branch.21-22-1 out of service."""
    network = case("case39")
    units = replace(network.generators, in_service=np.array(network.generator_names) != "gen.34-1")
    branches = replace(network.branches, in_service=np.array(network.branch_names) != "branch.21-22-1")
    return replace(network, generators=units, branches=branches)


def sampler_of(text, network=None, ratings=False, **variation):
    network = network or case("case39")
    solver = Solver(network, stress=Stress(ratings=ratings))
    return StateSampler(solver, Variation(profile=read_profile(network, text), **variation))


def hour(sampler, row):
    return sampler.draw(np.random.default_rng(row), row)


def test_a_profile_sets_statuses_and_setpoints_also_of_what_the_case_has_out():
    header = "gen.34-1.status,gen.34-1.p_mw,gen.30-1.vm_set_pu,branch.22-21-1.status,bus.14.shunt_mvar,bus.2.load_mw"
    sampler = sampler_of(f"{header}\n1,400,1.02,closed,50,30\n0,400,0,open,0,0\n", with_spares())
    first, second = (sampler.network_at(hour(sampler, row)) for row in (0, 1))
    line = first.branch_names.index("branch.21-22-1")
    assert (first.generators.p_mw[4], first.generators.vm_set_pu[0]) == (400, 1.02)
    assert (first.buses.shunt_mva[13], first.buses.load_mva[1], first.branches.in_service[line]) == (50j, 30, True)
    assert (second.generators.p_mw[4], second.generators.vm_set_pu[0]) == (0, 1.0499)
    assert not second.branches.in_service[line]
    assert set(sampler.switching().elements) == {"gen.34-1", "branch.21-22-1"}


@pytest.mark.parametrize("ratings", [False, True])
def test_with_statuses_alone_the_running_units_share_the_load_within_their_limits(ratings):
    text = "total,gen.34-1.status,gen.30-1.status\n6100,1,0\n4000,0,1\n"
    sampler = sampler_of(text, with_spares(), ratings, merit_order_share=1)
    today, units = sampler.solver.schedule, case("case39").generators
    for row, off in enumerate((0, 4)):
        schedule = hour(sampler, row).schedule
        assert np.flatnonzero(~schedule.running).tolist() == [off]
        assert (schedule.p_mw > 0).tolist() == schedule.running.tolist()
        assert (schedule.p_mw <= np.maximum(units.p_max_mw, today.p_mw) + 1e-6).all()
        losses = today.p_mw.sum() - today.load_mva.real.sum()
        assert schedule.p_mw.sum() - schedule.load_mva.real.sum() == pytest.approx(losses)


def test_a_whole_dispatch_stands_as_given_until_it_is_scattered():
    names = case("case39").generator_names
    outputs = [0, 520, 600, 600, 500, 600, 500, 500, 700, 510]
    text = f"total,gen.30-1.status,{','.join(names)}\n5000,0,{','.join(map(str, outputs))}\n"
    assert hour(sampler_of(text), 0).schedule.p_mw == pytest.approx(outputs)
    scattered = hour(sampler_of(text, dispatch_scatter=0.3), 0).schedule.p_mw
    assert (scattered.sum(), scattered[0]) == pytest.approx((sum(outputs), 0))
    assert abs(scattered - outputs).max() > 5


HOURS = [(day, hour) for day in range(11, 17) for hour in range(24)][5:]


@pytest.mark.parametrize(
    ("header", "row"),
    [
        ("time", "2030-03-{0}T{1:02}:00+01:00"),
        ("Date,Time", "{0}/03/2030,{1}:00"),
        ("Date,Hour Ending", "03/{0}/2030,{2}"),
        ("Hour Ending", "03/{0}/2030 {2:02}:00"),
        ("Year,Month,Day,Period", "2030,3,{0},{2}"),
    ],
)
def test_states_are_grouped_by_the_day_of_their_row(header, row):
    text = f"{header},total\n" + "".join(f"{row.format(day, hour, hour + 1)},6000\n" for day, hour in HOURS)
    times = read_series_table("t", text.encode())[0].times
    assert times.astype(str).tolist() == [f"2030-03-{day}T{hour:02}:00:00" for day, hour in HOURS]
    assert [hour(sampler_of(text), row).group for row in (18, 19)] == [0, 1]


def test_with_no_times_a_day_is_24_rows_and_a_short_profile_holds_out_rows():
    assert hour(sampler_of("total\n" + "6000\n" * 240), 50).group == 2
    assert hour(sampler_of("total\n" + "6000\n" * 72), 50).group == 50
    assert StateSampler(Solver(case("case39")), Variation()).draw(np.random.default_rng(0)).group is None


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("gen.30-1.status\n1\n2\n", "gen.30-1.status is 2 in data row 2. It must be 0 or 1"),
        ("total,gen.30-1.status\n6000,1\n6000,\n", "no gen.30-1.status in row 3"),
        ("gen.30-1.vm_set_pu\n345\n", "from 0.5 to 1.5"),
        ("branch.21-23-1.status\n0\n", "Nearest: branch.21-22-1"),
        ("branch.21-22-1.p_mw\n100\n", "only .status"),
        ("bus.4.status\n0\n", "cannot be set"),
    ],
)
def test_a_faulty_setting_names_the_cause(text, message):
    with pytest.raises(InputError, match=message):
        read_profile(case("case39"), text)


def test_a_profile_of_every_output_is_not_committed_again_by_merit():
    network = case("case39")
    outputs = network.generators.p_mw * 0.6
    header = ",".join(["total", *(f"{unit}.p_mw" for unit in network.generator_names)])
    text = f"{header}\n{0.6 * network.buses.load_mva.real.sum()},{','.join(map(str, outputs))}\n"
    sampler = sampler_of(text, ratings=True, merit_order_share=1)
    for seed in range(10):
        schedule = sampler.draw(np.random.default_rng(seed), 0).schedule
        assert schedule.running.all()
        assert schedule.p_mw == pytest.approx(outputs, rel=0.02)
