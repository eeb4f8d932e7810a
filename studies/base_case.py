"""A network's own operating point, as a snapshot."""

from engine.grid.measurements import QUANTITIES
from studies.models import Network
from studies.tables import read_table

_ELEMENTS = (("buses", "bus", "bus."), ("branches", "branch", ""), ("generators", "generator", ""))


def base_case_snapshot(network: Network) -> dict[str, float]:
    """From the tables of its power flow. A case that does not solve has no voltages or flows."""
    return {
        f"{prefix}{row[key]}.{quantity}": row[quantity]
        for table, key, prefix in _ELEMENTS
        for row in read_table(network.job, table).to_pylist()
        for quantity in QUANTITIES
        if row.get(quantity) is not None
    }
