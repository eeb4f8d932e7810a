"""What every reader of tables shares: sheets, units, totals, per cent, errors and thousands."""

import io

import numpy as np
import pytest
import xlsxwriter

from engine.errors import InputError
from engine.grid.metered import meters_fit, read_metered
from engine.grid.outage_files import read_outages
from engine.grid.profiles import read_profile
from engine.grid.series_tables import profile_fit
from engine.tables.samples import batches
from engine.tables.samples.labels import Choices
from engine.tables.samples.reader import read_samples
from engine.tables.snapshots import read_snapshot_table
from engine.tables.tabular import as_text, read_rows, read_sheet
from tests.cases import case
from tests.table_files import COVER, INPUTS, as_csv, workbook

P, Q, V = "gen.39-1.p_mw", "gen.30-1.q_mvar", "bus.14.vm_pu"
HOURS = [f"2030-01-15 {hour}:00" for hour in range(10, 14)]


def content(file):
    if isinstance(file, str):
        return file.encode() if "\n" in file else (INPUTS / file).read_bytes()
    return file


def profile(file):
    return read_profile(case("case39"), as_text(read_sheet("t", content(file), profile_fit)))


def total_mw(found):
    return found.load_factors[:, found.load_column] @ case("case39").buses.load_mva.real


def snapshots(file):
    return read_snapshot_table("t", content(file), [P, Q, V, "share"])


def samples(file, label="state", **choices):
    return read_samples("t", io.BytesIO(content(file)), Choices(label, **choices))


def attribute(found, name):
    return found.samples.values[:, [each.name for each in found.samples.attributes].index(name)]


def meters(file):
    return read_metered(case("case39"), as_text(read_sheet("t", content(file), meters_fit)))


def outages(file):
    return [(outage.label, *outage.elements) for outage in read_outages("t.csv", content(file))[0]]


def test_a_cell_shown_as_85_per_cent_is_85_per_cent_of_the_rating():
    found = profile("profile-percent-cells.xlsx")
    assert found.values[:, found.changes.targets("gen", "p_mw").columns[0]] == pytest.approx([884, 624])
    assert found.load_factors[:, found.load_column[3]] == pytest.approx([1.04, 0.98])


@pytest.mark.parametrize(
    "file",
    ["profile-pctsign.csv", "total\n85%\n90 %\n", "total pu\n85%\n0.9\n", "hour,total\n,%\n1,85\n2,90\n"],
)
def test_a_profile_in_per_cent(file):
    assert total_mw(profile(file)) == pytest.approx(6254.23 * np.array([0.85, 0.9]))


def test_a_daily_total_is_no_hour():
    assert total_mw(profile("profile-daily-total.csv")) == pytest.approx([6000] * 12)


@pytest.mark.parametrize(
    ("file", "loads"),
    [("samples-percent-cells.csv", [6326, 7020.9, 5925.4]), ("samples-german-thousands.csv", [6326, 7021, 5925])],
)
def test_samples_with_per_cent_and_thousands(file, loads):
    found = samples(file, "Margin (%)", band_edges=[1, 5])
    assert found.samples.notes["Margin (%)"][[0, 1, 6]].tolist() == [6.36, 5.04, -0.15]
    assert attribute(found, "Load (MW)")[:3].tolist() == loads
    assert (attribute(found, "Wind (MW)")[0], len(found.samples.labels)) == (855.4, 200)


def test_a_point_that_may_group_thousands_is_named():
    with pytest.raises(InputError, match=f"{P}, row 2: “1.000” may have a decimal point or a thousands"):
        snapshots("assess-thousands-points.csv")


def test_the_sheet_after_a_cover_is_read_and_named():
    found = snapshots("assess-cover.xlsx")
    assert found.snapshots == [{V: 1, P: 900}]
    assert found.notes == ["Read the sheet “Data” of t. Not read: “Notes”."]


@pytest.mark.parametrize(
    "cover", [[["Column", "Meaning"], [V, "Voltage"], [P, "Output"]], [["It has"], [V, P], ["Voltage", "Output"]]]
)
def test_a_key_to_the_columns_is_not_the_table(cover):
    assert snapshots(workbook(Key=cover, Data=[[V, P], [1, 900]])).snapshots == [{V: 1, P: 900}]


BUS_14 = {f"bus.14.{quantity}" for quantity in ("vm_pu", "va_deg", "load_mw", "load_mvar")}


@pytest.mark.parametrize(
    ("file", "points"),
    [
        ("meters-yn.csv", BUS_14),
        ("meters-matrix.csv", {V, "bus.4.vm_pu", "bus.4.va_deg"}),
        ("Meters\nNo.;METERED?;Point\n1;1;bus.14\n2;0;bus.4\n3;;bus.5\nTotal;1;\n", BUS_14),
        ("point,status\nbus.14,In service\nbus.4,Out of service\n", BUS_14),
        ("point,exclude\nbus.14,\nbus.4,x\n", BUS_14),
        ("Point,Voltage,P,Q\nbus.14,✓,,\ngen.30-1,,no,yes\nbus.4,,,\n", {V, Q}),
        ('point,quantity\nbus.14,Voltage\ngen.30-1,"P, Q"\n', {V, Q, "gen.30-1.p_mw"}),
        (f"Buses\n{V}\n# since May\nGenerators\n{Q}\nChecked in June\n", {V, Q}),
        (workbook(Notes=[["Such as"], ["bus.4"]], List=[[V], [Q]]), {V, Q}),
    ],
    ids=range(9),
)
def test_only_the_points_that_are_marked_are_metered(file, points):
    assert meters(file) == points


@pytest.mark.parametrize(
    ("file", "expected"),
    [
        ("outages-psse-id.csv", [("", "branch.5-6-2")]),
        ("outages-case.csv", [("Tower 12", "branch.5-6-1", "branch.6-7-1")]),
        ("I,J,K,CKT\n5,6,0,'2 '\n1,2,3,T1\n", [("", "branch.5-6-2"), ("", "branch.1-2-3-T1")]),
        ("ID,From,To,Circuit No.\n1,5,6,2\n2,6,7,1\n", [("", "branch.5-6-2"), ("", "branch.6-7-1")]),
        ("From 1,To 1,Ckt 1,From 2,To 2,Ckt 2\n5,6,2,6,7,1\n", [("", "branch.5-6-2", "branch.6-7-1")]),
        ("id,element\n7,gen.30-1\n7,gen.31-1\n", [("7", "gen.30-1", "gen.31-1")]),
        ("Tower,gen.30-1\nTOWER,gen.31-1\n", [("Tower", "gen.30-1", "gen.31-1")]),
        ("element,Include\ngen.30-1,Y\ngen.31-1,N\n", [("", "gen.30-1")]),
        ("name,from,to\nTotal loss of A,5,6\nTotal,5,6\n", [("Total loss of A", "branch.5-6-1")]),
    ],
)
def test_an_outage_lists_columns_are_applied(file, expected):
    assert outages(file) == expected


def test_an_action_that_is_no_outage_is_not_studied_as_one():
    found, _ = read_outages("t.csv", b"name,element,action\nA,gen.30-1,Trip\nB,branch.5-6-1,close\n")
    assert [bool(outage.problem) for outage in found] == [False, True]


def megawatts_by(reader, cells, heading="{}", below=(), above=(), save=as_csv):
    """A column of four values in MW, through any reader of numbers. `above` and `below` are further rows."""
    name = {"samples": "load_mw", "snapshots": P, "profile": "gen.39-1.p_mw"}[reader]
    rows = [["time", heading.format(name), "state"], *above, *zip(HOURS, cells, "abab", strict=True), *below]
    file = save(rows)
    if reader == "samples":
        return attribute(samples(file), heading.format(name)).tolist()
    if reader == "snapshots":
        return [state[P] for state in snapshots(file).snapshots]
    return profile(file).values[:, 0].tolist()


def semicolons(rows):
    return as_csv(rows, ";")


def behind_a_cover(rows):
    return workbook(Cover=COVER, Data=[["Winter 2030"], [], *([None, *row] for row in rows)])


MW = [1100, 980.5, 1020, 1000]
READERS = pytest.mark.parametrize("reader", ["samples", "snapshots", "profile"])


@READERS
@pytest.mark.parametrize(
    "form",
    [
        {"cells": ["1.100", "980,5", "1.020", "1.000"], "save": semicolons},
        {"cells": ["1,100", "980.5", "1,020", "1,000"], "save": semicolons},
        {"cells": ["1 100", "980,5", "1 020,0", "1 000"], "save": behind_a_cover},
        {"above": [["hh:mm", "[MW]", "-"]]},
        {"above": [["", "MW", ""]], "save": behind_a_cover},
        {"below": [["Daily total", 4100.5, "a"], ["Average", 1025.1, ""], ["Source: the historian"]]},
        {"below": [["", 4100.5, ""]]},
        {"below": [["Итого", 4100.5, "a"]]},
    ],
    ids=range(8),
)
def test_every_reader_gives_the_same_numbers(reader, form):
    assert megawatts_by(reader, **({"cells": MW} | form)) == MW


@READERS
@pytest.mark.parametrize(
    ("form", "cause"),
    [
        (
            {"cells": ["1.100", "980", "1.020", "1.000"]},
            "(data row 1|, row 2): “1.100” may have a decimal point or a thousands",
        ),
        ({"cells": ["1.100", "1.200", "1.020", "1.000"], "save": semicolons}, "“1.100” may have a decimal point"),
        ({"cells": ["1,100", "980", "1,020", "1,000"], "save": semicolons}, "“1,100” may have a decimal comma"),
        ({"cells": ["1.125", "0,5", "1,5", "2"], "save": semicolons}, "“1.125” may have a decimal point"),
        ({"cells": [(0.85, "0%"), 1, 2, 3], "save": behind_a_cover}, "“85%” is in per cent"),
        ({"cells": MW, "above": [["", "kW", ""]]}, "is in “kW”"),
        ({"cells": [1, "(2)", 3, 5]}, r"(data row 2|, row 3): “\(2\)” is not a number"),
    ],
    ids=range(7),
)
def test_every_reader_names_the_same_doubts(reader, form, cause):
    with pytest.raises(InputError, match=cause):
        megawatts_by(reader, **form)


@READERS
def test_a_workbooks_own_numbers_are_never_in_doubt(reader):
    assert megawatts_by(reader, [1.125, 980, 1020, 1000], save=behind_a_cover) == [1.125, 980, 1020, 1000]


def test_a_voltage_in_pu_has_no_thousands():
    assert (
        snapshots(f"{V};{P}\n1,023;1\n").snapshots == snapshots(f"{V};{P}\n1.023;1\n").snapshots == [{V: 1.023, P: 1}]
    )


def test_per_cent_is_a_share_in_pu_and_otherwise_as_shown():
    rows = [[V, "share", P], [(0.98, "0.0%"), (0.07, "0.000%;[Red]-0.000%"), (85, '0"%"')]]
    found = snapshots(workbook(Data=rows))
    assert found.snapshots == [{V: 0.98, "share": 7, P: 85}]
    assert found.notes[1] == "In column share, “7%” is read as 7, and so on."


def test_per_cent_is_seen_in_another_programs_workbook_and_in_its_own_sheet_only():
    file = io.BytesIO()
    with xlsxwriter.Workbook(file) as book:
        percent = book.add_format({"num_format": 10})
        first, second = book.add_worksheet("A & B"), book.add_worksheet()
        first.write_row("AB3", [0.5, 0.25])
        first.write("AB4", 0.125, percent)
        second.write("AC3", 1, percent)
    assert read_rows("t", file.getvalue()) == [["0.5", "0.25"], ["12.5%", ""]]


@pytest.mark.parametrize("error", ["#N/A", "#DIV/0!", "#REF!", "=A1*2"])
def test_an_error_is_a_missing_value_that_is_named_or_else_a_refusal(error):
    rows = [[P, "state"], [1.5, "a"], [error, "b"], [2.5, "a"]]
    file = workbook(Data=rows)
    cell = f"row 3: “{error if '#' in error else '#UNCALCULATED!'}”"
    assert np.isnan(snapshots(file).snapshots[1][P])
    assert cell in snapshots(file).notes[1]
    assert np.isnan(attribute(samples(file), P)[1])
    assert cell.replace("row 3", "data row 2") in samples(file).report.warnings[1]
    with pytest.raises(InputError, match=cell):
        profile(file)
    with pytest.raises(InputError, match=cell):
        outages(workbook(Data=[["from", "to", "ckt"], [1, 2, 1], [5, 6, error]]))
    with pytest.raises(InputError, match=cell):
        meters(workbook(Data=[["point", "metered"], ["bus.4", "Y"], ["bus.5", error]]))


@pytest.mark.parametrize("block", [300, 2**20])
def test_subtotals_and_statistics_are_no_samples_but_a_load_level_called_peak_is(block, monkeypatch):
    monkeypatch.setattr(batches, "_BLOCK", block)
    rng = np.random.default_rng(0)
    rows = [[("Peak", "Average", "Min")[row % 3], *rng.uniform(1, 9, 2).round(2)] for row in range(60)]
    found = samples(
        as_csv([["level", "x", "m"], *rows[:30], ["Subtotal", 150, 150], *rows[30:], ["Grand total", 300, 300]]),
        "m",
        band_edges=[5],
    )
    assert attribute(found, "x").tolist() == [row[1] for row in rows]
    assert "“Subtotal, 150, 150”, “Grand total, 300, 300”" in found.report.warnings[0]


def test_remarks_are_not_learned_from():
    found = samples("x,Comments,state\n1.5,new,a\n2.5,new,b\n0.5,old,a\n3.5,old,b\n")
    assert found.report.left_out == {"Comments": "it holds remarks"}


def test_a_total_may_stand_in_any_column_of_times_but_a_word_for_a_reading_is_none():
    assert len(total_mw(profile("year,month,day,hour,total\n2030,1,1,1,6000\n2030,1,1,2,6000\n,,,Total,12000\n"))) == 2
    assert len(snapshots(f"time,{P},{V}\n8:00,900,1\n9:00,Max,1\n").snapshots) == 2


def test_hours_may_be_called_peak_or_add_up():
    assert len(total_mw(profile("period,total\nPeak,6000\nNight,4000\nMinimum,3500\n"))) == 3
    assert len(total_mw(profile("time,total\n1:00,2000\n2:00,2000\n3:00,2000\n4:00,6000\n"))) == 4


def test_a_heading_may_have_spaces_for_underscores_and_its_unit_in_brackets():
    found = snapshots("Bus.14.Vm Pu,gen.39-1.p_mw [MW]\n1,900\nBus.14.Vm Pu,gen.39-1.p_mw [MW]\n0.9,800\n")
    assert found.snapshots == [{V: 1, P: 900}, {V: 0.9, P: 800}]


@pytest.mark.parametrize(
    ("reader", "text", "cause"),
    [
        (profile, "total\n2000\n2000\n2000\n6000\n", "is the sum of the rows above"),
        (profile, "time,total\n8:00,6000\n9:00,6100\nDurchschnitt,6050\n", "“Durchschnitt, 6050”, has no time"),
        (profile, "time,total\n8:00,6000\n9:00,6100\n,12100\n", "Row 4 of the profile"),
        (snapshots, f"{P}\nOutput\nkW\n900\n", "“kW” is a unit among the readings"),
        (meters, "point,flag\nbus.14,1\nbus.4,\n", "yes or no in the column “flag”"),
        (meters, "point,condition\nbus.14,good\nbus.4,Faulty\n", "“Faulty” beside bus.4"),
        (meters, "point,type\nbus.14,PMU\nbus.4,none\n", "“none” in the column type"),
        (outages, "from,to,line\n5,6,2\n", "may give the circuits"),
        (outages, "case,element\nA,gen.30-1\nA,gen.31-1\n", "may join rows"),
        (profile, "total %\n85%\n0.9\n", "“0.9” has no % sign"),
        (profile, "gen.30-1 %\n0.85\n0.6\n", "may be 0.85% or 85%"),
        (profile, "hour,total\n,GW\n1,6.1\n", "is in “GW”"),
        (profile, "area,load\nNorth,6000\nSouth,5000\n", "“area” is not understood"),
        (profile, "total,checked\n6000,Y\n5000,N\n", "yes or no in the column “checked”"),
        (snapshots, f"name,value,unit\n{V},345,kV\n{P},900,MW\n", "is in “kV”"),
        (snapshots, f"{P} (kW)\n900\n", "is in “kW”"),
        (snapshots, f"{P},{Q}\n900,20\n{Q},{P}\n20,900\n", "a table with other columns"),
        (meters, "point,PMU\nbus.14,1\nbus.4,0\n", "yes or no in the column “PMU”"),
        (meters, "point,metered\nbus.14,planned\n", "“planned” is neither yes nor no"),
        (meters, "bus.14\nRiver 138 kV\nbus.4\n", "“River 138 kV” among its points"),
        pytest.param(snapshots, P + ",x" * 50_000 + "\n1\n", "limit of 50,000 columns", id="wide"),
        (meters, "bus.14,x\nbus.4,\n", "no header"),
        (meters, "point,quantity\nbus.14,current\n", "“current”"),
        (meters, "point,metered\nbus.14,Y\nRiver,Y\n", "“River” among its points"),
        (meters, "bus.14\n**bus.4**\n", r"\*\*bus.4"),
        (outages, "Id,From,To\n1,5,6\n2,6,7\n", "could number the outages or give their circuits"),
        (outages, "element,circuit\nbranch.5-6-1,2\n", "“circuit” of t.csv would be ignored"),
        (outages, "element,credible\ngen.30-1,Y\ngen.31-1,N\n", "yes or no in the column “credible”"),
    ],
)
def test_what_would_change_the_meaning_is_never_ignored(reader, text, cause):
    with pytest.raises(InputError, match=cause):
        reader(text)


def test_stray_nuls_are_blanks_in_any_table():
    assert total_mw(profile(b"total\0\n6000\0\n5000\n\0\0\0")) == pytest.approx([6000, 5000])
    assert attribute(samples(b"x,state\n1.5\0,a\n2.5,b\0\n0.5,a\n\0\0"), "x").tolist() == [1.5, 2.5, 0.5]
    with pytest.raises(InputError, match="is not a number"):
        profile(b"total\n6000\n50\x00\x0000\n6000\n")


@pytest.mark.parametrize("form", ["{:.1f}", "{:.2f}", "{:.6e}", "{:.2E}"])
def test_buses_circuits_and_ticks_may_be_written_as_floats(form):
    rows = [[form.format(number) for number in row] for row in ((21, 22, 1, 1), (5, 6, 1, 0))]
    assert outages(as_csv([["from", "to", "circuit", "include"], *rows])) == [("", "branch.21-22-1")]


@pytest.mark.parametrize("bus", ["1.01E+05", "2.000", "2.5"])
def test_a_bus_number_that_may_have_been_rounded_or_grouped_is_not_guessed(bus):
    assert outages(f"from,to\n1,{bus}\n") == [("", f"branch.1-{bus}-1")]


def test_a_column_that_opens_and_closes_is_never_ignored():
    with pytest.raises(InputError, match=r"“status” .* may say what each row does"):
        outages("contingency,element,status\nA,branch.5-6-1,Open\nA,branch.6-7-1,Closed\n")
