"""Lists of metered points, as people write them."""

import pytest

from engine.errors import InputError
from engine.grid.metered import read_metered
from tests.cases import case


@pytest.mark.parametrize(
    "text",
    [
        "\ufeffbus.4.vm_pu,gen.2-1.q_mvar",
        "Bus. and unit meters\n2030-01-31\n\nno;point;remark\n1;BUS.4.VM_PU;at bus 4\n2; gen.2-1.q_mvar ;",
        "element,quantity\nbus.4,vm_pu\ngen.2-1,Q_Mvar",
    ],
)
def test_any_usual_layout_gives_the_same_points(text):
    assert read_metered(case("case14"), text) == {"bus.4.vm_pu", "gen.2-1.q_mvar"}


@pytest.mark.parametrize("row", ["Bus 5", "5", "bus_5.vm_pu", "'bus.5", "bus.5,no", "branch.2-1-1", "bus.5.p_mw"])
def test_a_row_that_cannot_be_used_is_named(row):
    with pytest.raises(InputError, match=row.partition(",")[0]):
        read_metered(case("case14"), f"bus.4\n{row}")


def test_an_element_stands_for_all_its_quantities_and_a_title_for_none():
    assert read_metered(case("case14"), "gen.2-1") == {"gen.2-1.p_mw", "gen.2-1.q_mvar", "gen.2-1.status"}
    with pytest.raises(InputError, match="names none"):
        read_metered(case("case14"), "Meters")
