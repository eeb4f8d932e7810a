"""Searching, sorting and paging the shared table."""

import pyarrow as pa
import pytest
from django.http import QueryDict

from frontend.tables import table_page

BUSES = pa.table(
    {
        "bus": ["15101", "51010", "5101", "7", "10"],
        "name": ["SAN JUAN 2", "", "SAN  JUAN", "BUS 9", "(A+B"],
        "vm_pu": [1.0, 0.9, 1.1, None, 0.95],
    }
)
OUTAGES = pa.table(
    {
        "contingency": ["branch.2-100-1", "branch.2-10-1", "gen.10-1", "branch.10-3-1", "branch.2-9-1", "intact"],
        "weakest_bus": ["bus.7", "bus.7", "bus.7", "bus.7", "bus.5101", None],
        "area": ["10", "1", "1", "1", "1", "1"],
    }
)


def first_cells(table, query, buses=None):
    return [row[0][1] for row in table_page(table, QueryDict(query), buses)["rows"]]


def test_names_sort_by_the_numbers_in_them():
    assert first_cells(BUSES, "sort=bus") == ["7", "10", "5101", "15101", "51010"]
    expected = ["intact", "gen.10-1", "branch.10-3-1", "branch.2-100-1", "branch.2-10-1", "branch.2-9-1"]
    assert first_cells(OUTAGES, "sort=-contingency") == expected


@pytest.mark.parametrize(("column", "last"), [("name", "51010"), ("vm_pu", "7")])
def test_empty_cells_come_last_in_either_direction(column, last):
    assert [first_cells(BUSES, f"sort={sign}{column}")[-1] for sign in ("", "-")] == [last, last]


@pytest.mark.parametrize("words", ["bus.5101", "Bus 5101", " 5101 ", "san juan", "Bus 5101 SAN JUAN"])
@pytest.mark.parametrize("sort", ["", "vm_pu"])
def test_every_name_of_a_bus_finds_it_first(words, sort):
    assert first_cells(BUSES, f"q={words}&sort={sort}", BUSES)[0] == "5101"


def test_a_bus_finds_its_branches_and_units_but_not_an_area_of_its_number():
    assert first_cells(OUTAGES, "q=Bus 10") == ["branch.2-10-1", "gen.10-1", "branch.10-3-1"]


@pytest.mark.parametrize("words", ["Unit 10-1", "gen.10-1", "GENERATOR 10-1", "10-1"])
def test_every_name_of_a_unit_finds_it_first(words):
    assert first_cells(OUTAGES, f"q={words}")[0] == "gen.10-1"


def test_a_bus_is_found_by_name_in_a_table_that_has_only_its_number():
    assert first_cells(OUTAGES, "q=juan", BUSES) == ["branch.2-9-1"]


@pytest.mark.parametrize(("words", "found"), [("(a%2Bb", ["10"]), ("bus 9", ["7"]), (".*", []), ("\\Q%00ß", [])])
def test_a_search_is_plain_text(words, found):
    assert first_cells(BUSES, f"q={words}", BUSES) == found


@pytest.mark.parametrize("table", [BUSES.slice(0, 0), BUSES.select(["vm_pu"])])
def test_a_table_with_no_rows_or_no_text_finds_nothing(table):
    assert first_cells(table, "q=7&sort=bus&find=bus.7") == []


def test_a_wanted_row_turns_the_page_and_drops_only_a_search_that_hides_it():
    table = pa.table({"bus": [str(bus) for bus in range(100, 0, -1)]})

    def state(query):
        context = table_page(table, QueryDict(query))
        return context["page"].number, context["search"]

    assert state("find=bus.25&sort=bus") == (3, "")
    assert state("find=bus.25&sort=bus&q=9") == (3, "")
    assert state("find=bus.25&q=25") == (1, "25")
    assert state("find=bus.999&q=9&page=2") == (2, "9")


def test_chosen_columns_come_first_and_the_rest_on_demand():
    def names(query):
        return [column["name"] for column in table_page(BUSES, QueryDict(query))["columns"]]

    assert names("columns=vm_pu,absent,bus") == ["vm_pu", "bus"]
    assert names("columns=vm_pu,bus&all=on") == ["vm_pu", "bus", "name"]
    assert names("columns=absent") == BUSES.column_names
