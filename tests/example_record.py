"""Remakes the example record: `python -m tests.example_record`.

OpenDSS solves the fault, so the record owes nothing to the fault sweep from which a locator learns.
"""

from pathlib import Path

import numpy as np

from engine.feeder.examples import EXAMPLE_METER, example_files
from engine.feeder.records import example
from tests.opendss import Reference
from tests.records import snapshot_of, waveforms, write_record

PATH = Path(__file__).parents[1] / "frontend" / "static" / "gridlore" / example.FILE_NAME
RATIOS = [(7200, 120)] * 3 + [(600, 5)] * 3
REMARKS = f"{example.TRUTH} No real relay recorded it.".replace("Ω", "ohm")


def solved_fault():
    dss = Reference(example_files())
    before = dss.measure(EXAMPLE_METER)
    during = dss.fault(example.FAULT_TYPE, example.RESISTANCE_OHM, meter=EXAMPLE_METER, line=example.LINE, along=0.5)
    return snapshot_of(*(np.r_[moment.meter_v[0], moment.meter_a[0]] for moment in (before, during)))


def example_record():
    time, values = waveforms(solved_fault(), per_cycle=32, tau_s=0.006, noise=0.002)
    title = f"{example.STATION},{example.DEVICE}"
    files = write_record(
        time, values, form="ascii", revision=2013, cff=True, title=title, ratios=RATIOS, remarks=REMARKS
    )
    return files["event.cff"]


if __name__ == "__main__":
    PATH.write_bytes(example_record())
