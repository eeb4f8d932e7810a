"""A study's list of metered points can be read, downloaded and changed."""

from django.core.files.uploadedfile import SimpleUploadedFile

from studies.models import Study
from tests.web.forms import form_with
from tests.web.runs.test_form import opened

TICKED = "point,metered\nbus.9,Y\nbus.5,N\ngen.2-1.q_mvar,Y\nbus.4,Y\n"
POINTS = ["bus.4", "bus.9", "gen.2-1.q_mvar"]


def points_of(caller, pk):
    return [row["point"] for row in caller.csv(f"studies/{pk}/metered-points.csv")]


def test_only_the_ticked_points_are_shown_and_the_download_serves_another_study(ada):
    network = ada.upload()
    study = ada.start("voltage_rules", network, meters=TICKED).json()
    assert "3 listed: bus.4, bus.9, gen.2-1.q_mvar" in ada.get(study["page"]).text
    download = ada.get(f"/api/v1/studies/{study['id']}/metered-points.csv").getvalue().decode()
    assert points_of(ada, ada.start("voltage_rules", network, meters=download).json()["id"]) == POINTS
    unmetered = ada.start("voltage_rules", network).json()
    assert ada.get(f"/api/v1/studies/{unmetered['id']}/metered-points.csv").status_code == 404


def test_a_point_that_is_added_to_a_table_with_ticks_counts_and_outlasts_an_unreadable_file(ada):
    network = ada.upload()
    study = ada.start("voltage_rules", network, meters=TICKED).json()
    form = opened(ada, network, "voltage_rules", f"?like={study['id']}")
    refused = form.send(meters=form["meters"] + "bus.14", meters_file=SimpleUploadedFile("a.xlsx", b"PK\3\4"))
    assert refused.status_code == 400
    assert form_with(ada, refused, "draft").send().status_code == 302
    assert set(points_of(ada, Study.objects.latest("id").pk)) == {*POINTS, "bus.14"}
