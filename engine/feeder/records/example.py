"""The record that ships with the product: a fault simulated on the example feeder, as its relay would have seen it."""

from engine.feeder.examples import EXAMPLE_NAME
from engine.feeder.records.record import Record

FILE_NAME = "millbrook-simulated-fault.cff"
LINE = "l27"
FAULT_TYPE = "BG"
RESISTANCE_OHM = 2.0
STATION = "Millbrook (SIMULATED by Gridlore)"
DEVICE = f"Simulated {FAULT_TYPE} fault on line {LINE}"
TRUTH = (
    f"This is the example record. It was simulated on the {EXAMPLE_NAME}: "
    f"phase {FAULT_TYPE[0]} to ground through {RESISTANCE_OHM:g} Ω, halfway along line {LINE}."
)


def is_example(record: Record) -> bool:
    return (record.station, record.device) == (STATION, DEVICE)
