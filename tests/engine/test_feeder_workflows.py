import numpy as np
import pytest

from engine.errors import InputError, SettingError
from engine.feeder.fault_sweep import FaultSweep, FaultSweepSettings
from engine.feeder.locator.settings import FaultLocatorSettings
from engine.feeder.locator.workflow import FaultLocator
from engine.feeder.reader import read_feeder
from engine.workflow import local
from tests.locators import THREE_LINES, small_locator, small_setup
from tests.opendss import Reference


def test_a_sweeps_summary_holds_the_currents_that_opendss_finds():
    files = {"three.dss": THREE_LINES.encode()}
    settings = FaultSweepSettings.of(meter="head", buses=["n2"], resistances_ohm=[1, 10])
    result = local.run(FaultSweep(read_feeder(files).feeder, settings))
    assert result.tables["faults"]["type"].tolist() == ["AG", "AG"]
    for current, ohm in ((result.summary.largest, 1), (result.summary.least, 10)):
        expected = abs(Reference(files).fault("AG", ohm, meter="head", bus="n2").meter_a[0, 0])
        assert (current.amperes, current.rf_ohm) == (pytest.approx(expected, rel=1e-3), ohm)


@pytest.mark.parametrize(("source_ohm", "warned"), [((0, 0.001), True), ((0.2, 1.5), False)])
def test_a_sweep_warns_of_an_infinite_source(source_ohm, warned):
    feeder = read_feeder({"three.dss": THREE_LINES.encode()}).feeder
    settings = FaultSweepSettings.of(meter="head", buses=["n2"], resistances_ohm=[1], source_ohm=source_ohm)
    notes = local.run(FaultSweep(feeder, settings)).summary.notes
    assert any("next to no impedance" in note for note in notes) == warned


def test_fresh_faults_are_labelled_with_the_models_own_zones():
    locator = small_locator()
    settings = FaultLocatorSettings.of(meter="head", voltage_meters=locator.sensors.buses, indicators=["l4"])
    faults = list(FaultLocator(small_setup().feeder, settings).fresh_states(locator, 200, np.random.default_rng(0)))
    verdicts = locator.verdicts([fault.snapshot for fault in faults])
    assert {fault.label for fault in faults} == set(locator.classes)
    assert np.mean([verdict.label == fault.label for verdict, fault in zip(verdicts, faults, strict=True)]) > 0.8


@pytest.mark.parametrize(
    ("given", "error", "words"),
    [
        ({}, InputError, "meter"),
        ({"meter": "head", "source_ohm": [1]}, InputError, "source_ohm"),
        ({"meter": "head", "switches": {"tie": "ajar"}}, InputError, "switches"),
        ({"meter": "head", "preset": "published", "svms": "none"}, SettingError, "^svms: The published preset"),
    ],
)
def test_a_wrong_setting_is_named(given, error, words):
    with pytest.raises(error, match=words):
        FaultLocatorSettings.of(**given)
