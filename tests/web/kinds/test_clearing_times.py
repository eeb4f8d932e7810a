import pytest
from django.core.files.uploadedfile import SimpleUploadedFile

from studies.core.quotas import stored_bytes
from studies.jobs.runner import Runner
from studies.models import Network, Study
from studies.teams.models import Team
from tests.cases import case_path, reference
from tests.dynamics import ANDES, kundur_dyr
from tests.formats import zipped
from tests.web.dynamics import KUNDUR_DYR, add_dyr, dyr_file, upload_kundur

CLASSICAL = (ANDES / "kundur/kundur_gencls.dyr").read_text()


def times(ada, study, table="clearing_times"):
    assert study["status"] == "succeeded", study["error"]
    return {row.get("bus") or row["line"]: float(row["cct_s"]) for row in ada.table(study, table)}


def figure(ada, study, name, **query):
    return ada.get(f"/studies/{study['id']}/figures/{name}.json", query).json()


def test_a_case_with_its_dyr_gives_ranked_times_and_their_curves(ada):
    network = upload_kundur(ada, dyr_file(CLASSICAL))
    assert not any("not read" in warning for warning in network["warnings"])
    study = ada.run("clearing_times", network, buses=[6, "7", "bus.9", 10])
    found = times(ada, study)
    assert list(found.values()) == sorted(found.values())
    for row in reference("transient_kundur_gencls")["clearing_times"]:
        assert found[str(row["bus"])] == pytest.approx(row["stable_s"], abs=0.003)
    assert "Toggle records" in ada.get(study["page"]).text
    assert figure(ada, study, "ranked")["data"][0]["y"][0] == "bus.6"
    assert sum(time is not None for time in figure(ada, study, "diagram")["data"][1]["marker"]["color"]) == 4
    assert "Stable" in figure(ada, study, "swings", fault="9")["layout"]["title"]["text"]
    assert "Unstable" in figure(ada, study, "longer-swings", fault="bus.9")["layout"]["title"]["text"]
    voltages = figure(ada, study, "longer-swings", duration_ms="50", quantity="vm_pu")["data"]
    assert [trace["y"][0] for trace in voltages] == pytest.approx([1] * 4)
    assert "no fault" in figure(ada, study, "swings", fault="bus.1")["message"]
    assert "duration" in figure(ada, study, "longer-swings", duration_ms="nan")["message"]


def test_a_study_keeps_to_the_data_that_it_began_with(ada):
    network = upload_kundur(ada, dyr_file(CLASSICAL))
    first = ada.start("clearing_times", network, buses=[7])
    stored = stored_bytes(team := Team.objects.get())
    added = add_dyr(ada, network, dyr_file()).json()
    assert stored_bytes(team) == stored + len(KUNDUR_DYR)
    assert added["report"]["models"] == {"EXDC2": 4, "GENROU": 4, "TGOV1": 4}
    first, second = ada.finish("studies", first), ada.run("clearing_times", network, buses=[7])
    assert [study["parameters"]["dynamic_data"] for study in (first, second)] == ["case", str(added["id"])]
    assert [times(ada, study)["7"] for study in (first, second)] == pytest.approx([0.671, 0.4635], abs=0.005)

    assert "is needed by" in ada.delete(f"/api/v1/dynamic-data/{added['id']}/").text
    ada.delete(f"/api/v1/studies/{second['id']}/")
    stored = stored_bytes(team)
    assert ada.delete(f"/api/v1/dynamic-data/{added['id']}/").status_code == 204
    assert stored_bytes(team) == stored - len(KUNDUR_DYR)


def test_the_upload_page_offers_to_take_a_dyr_file_with_the_case(ada):
    assert "dynamic data (.dyr)" in ada.get("/networks/upload/").text
    case = SimpleUploadedFile("kundur.raw", (ANDES / "kundur/kundur.raw").read_bytes())
    ada.post("/networks/upload/", {"file": [case, dyr_file()], "team": "North"})
    network = Network.objects.get()
    assert times(ada, ada.run("clearing_times", {"id": network.pk}, buses="7")).keys() == {"7"}


def test_a_study_can_be_queued_behind_a_zipped_upload(ada):
    content = zipped({"a/case.RAW": (ANDES / "kundur/kundur.raw").read_bytes(), "a/case.DYR": KUNDUR_DYR})
    network = ada.post("/api/v1/networks/", {"file": SimpleUploadedFile("case.zip", content)}).json()
    assert times(ada, ada.run("clearing_times", network, buses="7")) == {"7": pytest.approx(0.4635, abs=0.005)}


def test_an_unknown_model_stops_the_study_until_a_substitute_is_chosen(ada):
    network = upload_kundur(ada, dyr_file(kundur_dyr("GENROU", ESST2A="1 2 3") + "7 'CLODBL' * 1 2 /"))
    refused = ada.start("clearing_times", network, substitutes=["clodbl=omit"])
    assert refused.status_code == 400
    assert "ESST2A at gen.1-1, gen.2-1, gen.3-1, gen.4-1" in refused.text
    assert "CLODBL" not in refused.text
    unknown = ada.read(f"networks/{network['id']}/dynamics/")["sources"][0]["report"]["unknown"]
    assert [(row["model"], list(row["substitutes"])) for row in unknown] == [
        ("ESST2A", ["SEXS", "omit"]),
        ("CLODBL", ["omit"]),
    ]

    form = f"/networks/{network['id']}/new-study/clearing_times/"
    assert "In place of ESST2A" in ada.get(form).text
    assert ada.post(form, {"buses": "7", "substitutes": ["ESST2A=SEXS", "CLODBL=omit"]}).status_code == 302
    Runner().work()
    page = ada.get(Study.objects.get().get_absolute_url()).text
    assert "rest on substitutes" in page
    assert "A typical simple exciter" in page


def test_the_published_figures_are_the_examples_own_and_a_choice_for_a_like_case(ada):
    network = ada.upload("case39")
    assert "new_england" in ada.start("clearing_times", network).text
    study = ada.run("clearing_times", network, buses=[29], dynamic_data="new_england")
    assert "Athay" in ada.get(study["page"]).text
    Network.objects.update(example="case39")
    assert times(ada, ada.run("clearing_times", network, buses=[29])) == times(ada, study)

    renumbered = ada.upload(case_path("case39").read_text().replace("\t30\t", "\t130\t"))
    assert ada.read(f"networks/{renumbered['id']}/dynamics/") == {"sources": []}
    assert "Add a PSS/E DYR file" in ada.start("clearing_times", renumbered).text


def test_tripping_a_line_leaves_less_time_than_reclosing_it(ada):
    network, options = ada.upload("case39"), {"buses": [21], "lines": ["branch.21-22-1"], "positions_pct": [0]}
    tripped, reclosed = (
        ada.run("clearing_times", network, dynamic_data="new_england", line_clearing=way, **options)
        for way in ("trip", "reclose")
    )
    assert times(ada, reclosed, "line_clearing_times")["branch.21-22-1"] == times(ada, reclosed)["21"]
    assert times(ada, tripped, "line_clearing_times")["branch.21-22-1"] < 0.9 * times(ada, reclosed)["21"]
    assert "Unstable" in figure(ada, tripped, "longer-swings")["layout"]["title"]["text"]


def test_a_trip_that_cuts_machines_off_is_named_and_is_no_loss_of_synchronism(ada):
    study = ada.run("clearing_times", ada.upload("case39"), dynamic_data="new_england", buses=[16], lines="all")
    rows = ada.table(study, "line_clearing_times")
    assert min(float(row["cct_s"]) for row in rows) > 0.03
    cutting = [row for row in rows if row["cut_off"]]
    assert [row["line"] for row in cutting] == ["branch.16-19-1"] * 2
    for row in cutting:
        assert row["cut_off"] == "gen.33-1, gen.34-1"
        assert row["first_lost"] not in row["cut_off"]
        assert (float(row["lost_generation_mw"]), float(row["lost_load_mw"])) == (1140, 680)
    page = ada.get(study["page"]).text
    assert "cut off by the trip of branch.16-19-1 (gen.33-1, gen.34-1)" in page
    assert "earlier version" not in page

    drawn = figure(ada, study, "swings", fault="branch.16-19-1@0")
    assert "Stable" in drawn["layout"]["title"]["text"]
    assert {"gen.33-1 (cut off)", "gen.34-1 (cut off)", "gen.35-1"} < {trace["name"] for trace in drawn["data"]}
    assert max(abs(angle) for trace in drawn["data"] for angle in trace["y"]) < 360


def test_the_curve_of_a_machine_that_is_cut_off_alone_ends_there(ada):
    network = ada.upload((ANDES / "npcc/npcc.raw").read_bytes(), "npcc.raw")
    add_dyr(ada, network, dyr_file((ANDES / "npcc/npcc_full.dyr").read_text()))
    study = ada.run("clearing_times", network, buses=[1], lines=["branch.78-79-1"], positions_pct=[0])
    drawn = figure(ada, study, "longer-swings", fault="branch.78-79-1@0")
    ended = [trace for trace in drawn["data"] if None in trace["y"]]
    assert [trace["name"] for trace in ended] == ["gen.79-1 (cut off)"]
    cleared_s = 0.1 + times(ada, study, "line_clearing_times")["branch.78-79-1"]
    assert ended[0]["x"][ended[0]["y"].index(None)] == pytest.approx(cleared_s, abs=0.001)


def test_a_study_from_a_version_that_counted_cut_off_machines_opens_and_asks_to_be_run_again(ada):
    study = ada.run("clearing_times", upload_kundur(ada, dyr_file()), buses=[7])
    job = Study.objects.get().job
    del job.facts["cut_off"]
    job.save()
    assert "Run the study again" in ada.get(study["page"]).text


def test_bad_input_is_refused_with_its_cause(ada):
    network = upload_kundur(ada, dyr_file())
    for parameters, cause in (
        ({"buses": [77]}, "no “bus.77”"),
        ({"lines": ["branch.1-5-1"]}, "not a line"),
        ({"lines": "all", "positions_pct": [150]}, "0 to 100"),
        ({"p_power_pct": 60, "p_current_pct": 50}, "over 100%"),
        ({"motor_pct": 60, "p_current_pct": 50}, "over 100%"),
        ({"substitutes": ["GENROU=SEXS"]}, "must be GENCLS or omit"),
        ({"substitutes": ["ESST2A"]}, "MODEL=CHOICE"),
        ({"dynamic_data": "new_england"}, "does not have the dynamic data that were chosen (`new_england`)"),
    ):
        refused = ada.start("clearing_times", network, **parameters)
        assert (refused.status_code, cause in str(refused.json())) == (400, True), refused.text
    for text, cause in (
        ("1 'GENCLS' 1 4 0", "cut short"),
        ("99 'GENCLS' 1 4 0 /", "fit none"),
        ("hello", "no dynamic"),
    ):
        refused = add_dyr(ada, network, dyr_file(text))
        assert (refused.status_code, cause in refused.text) == (400, True), refused.text
