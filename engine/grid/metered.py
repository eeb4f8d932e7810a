"""Reads a list of metered points."""

from engine.errors import InputError
from engine.grid.measurements import split
from engine.grid.network import Network, name_some
from engine.tabular import read_rows

_QUANTITIES = {
    "bus": ("vm_pu", "va_deg", "load_mw", "load_mvar"),
    "branch": ("p_mw", "q_mvar", "status"),
    "gen": ("p_mw", "q_mvar", "status"),
}


def read_metered(network: Network, text: str) -> set[str]:
    """The measurements in a table whose cells name them, or name elements of which everything is measured.

    Cells that begin like no element's name, such as titles, headings and remarks, are passed over.
    """
    names = {name.casefold(): name for name in (*network.bus_names, *network.branch_names, *network.generator_names)}
    metered, unknown = set[str](), []
    for cell in (cell.strip() for row in read_rows("The list of metered points", text.encode()) for cell in row):
        kind = cell.partition(".")[0].casefold()
        if "." not in cell or kind not in _QUANTITIES:
            continue
        element, quantity = split(cell.casefold())
        if cell.casefold() in names:
            metered.update(f"{names[cell.casefold()]}.{each}" for each in _QUANTITIES[kind])
        elif element in names and quantity in _QUANTITIES[kind]:
            metered.add(f"{names[element]}.{quantity}")
        else:
            unknown.append(cell[:60])
    if unknown:
        raise InputError(
            f"The list of metered points names {name_some(unknown)}, which the network does not have. "
            "A branch's flow is measured at its from end, and is named as in the case."
        )
    if not metered:
        raise InputError("The list of metered points names none. Write names such as bus.14 or gen.30-1.q_mvar.")
    return metered
