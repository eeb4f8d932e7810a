"""The record that ships is of the fault that it names."""

import comtrade
import numpy as np

from engine.feeder.records import example
from engine.feeder.records.event import find_event
from engine.feeder.records.reader import read_record
from tests.example_record import PATH, solved_fault
from tests.records import phasors


def test_the_comtrade_package_opens_it_unaided_and_finds_it_marked_as_simulated():
    record = comtrade.load(str(PATH))
    assert record.analog_channel_ids == ["VA", "VB", "VC", "IA", "IB", "IC"]
    assert (record.frequency, record.rev_year, record.total_samples) == (60, "2013", 461)
    assert "SIMULATED" in record.station_name
    assert f"halfway along line {example.LINE}" in record.hdr
    before_kv = np.array(record.analog[0][:160]) * 60
    np.testing.assert_allclose(1000 * before_kv.std(), solved_fault()["pre.meter.va_v"], rtol=2e-3)


def test_its_phasors_are_those_that_opendss_finds_on_the_example_feeder():
    record = read_record({PATH.name: PATH.read_bytes()})
    event = find_event(record)
    assert (example.is_example(record), event.warnings) == (True, ())
    solved = solved_fault()
    turn = np.exp(-1j * np.radians(solved["pre.meter.va_deg"]))
    for moment in ("pre", "fault"):
        np.testing.assert_allclose(phasors(event.snapshot, moment), turn * phasors(solved, moment), rtol=5e-3)
