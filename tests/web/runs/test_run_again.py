"""A study is never run again with something else in the place of what it was given."""

import pytest

from studies.models import Study
from tests.web.dynamics import add_dyr, dyr_file, upload_kundur
from tests.web.forms import form_with
from tests.web.runs.test_form import opened, switched
from tests.web.series import upload_series

OUTAGES = ["branch.1-2-1", "branch.2-3-1"]


def saved_list(caller, network):
    return caller.send("contingency-lists/", {"network": network["id"], "name": "Winter", "outages": OUTAGES}).json()


def latest():
    return Study.objects.latest("id")


@pytest.mark.parametrize("fate", ["deleted", "edited"])
def test_the_studys_own_copy_stands_in_for_a_list_that_is_no_longer_the_same(ada, fate):
    network = ada.upload()
    saved = saved_list(ada, network)
    study = ada.start("pv_margins", network, contingencies={"list": saved["id"]}).json()
    address = f"/api/v1/contingency-lists/{saved['id']}/"
    changed = ada.delete(address) if fate == "deleted" else ada.patch(address, {"outages": ["gen.2-1"]}, format="json")
    assert changed.status_code < 300
    form = switched(opened(ada, network, "pv_margins", f"?like={study['id']}"), network, "severity")
    assert form.send().status_code == 302
    assert latest().parameters["contingencies"] == {"list": None, "name": "Winter", "outages": OUTAGES}


@pytest.mark.parametrize("parameter", ["contingencies", "series", "dynamic_data"])
def test_what_was_deleted_is_refused_however_often_the_form_is_sent(ada, parameter):
    network = upload_kundur(ada, dyr_file())
    key, collection, record = {
        "contingencies": lambda: ("list", "contingency-lists", kundur_list(ada, network)),
        "series": lambda: ("series", "series", upload_series(ada, network)),
        "dynamic_data": lambda: ("dynamic_data", "dynamic-data", add_dyr(ada, network, dyr_file()).json()),
    }[parameter]()
    query = f"?{key}={record['id']}"
    left_open = opened(ada, network, "transient_rules", query)
    assert ada.delete(f"/api/v1/{collection}/{record['id']}/").status_code == 204
    for form in (left_open, opened(ada, network, "transient_rules", query)):
        assert form.send(f"{form.action}?estimate").status_code == 200
        refused = form.send(samples="777")
        assert "no longer there" in refused.text
        again = form_with(ada, refused, "draft")
        assert (again[parameter], again["samples"]) == (left_open[parameter], "777")
        assert again.send().status_code in (400, 404)
    assert not Study.objects.exists()


def kundur_list(caller, network):
    return caller.send("contingency-lists/", {"network": network["id"], "outages": ["branch.7-8-1"]}).json()


def test_a_variant_is_studied_with_the_copy_of_a_deleted_list_and_no_setting_differs(ada):
    network = upload_kundur(ada, dyr_file())
    saved = kundur_list(ada, network)
    study = ada.run("simulation", network, contingencies={"list": saved["id"]}, horizon_s=2)
    ada.delete(f"/api/v1/contingency-lists/{saved['id']}/")
    variant = ada.finish(
        "networks", ada.send(f"networks/{network['id']}/variants/", {"name": "V", "changes": {"bus.7.load_mw": 1100}})
    )
    again = ada.finish("studies", ada.send(f"studies/{study['id']}/run-again/", {"network": variant["id"]}))
    assert again["parameters"]["contingencies"]["outages"] == ["branch.7-8-1"]
    assert 'id="differences"' not in ada.get(f"/studies/{study['id']}/compare/{again['id']}/").text
    assert opened(ada, variant, "simulation", f"?like={again['id']}").send().status_code == 302
    assert (latest().network_id, latest().parameters) == (variant["id"], again["parameters"])


def test_only_a_name_that_was_given_is_kept_and_only_for_the_same_kind(ada):
    network = ada.upload()
    unnamed = ada.start("pv_margins", network).json()
    named = ada.send("studies/", {"kind": "pv_margins", "network": network["id"], "name": "Peak"}).json()
    asked = [("pv_margins", named), ("pv_margins", unnamed), ("actions", named)]
    assert [opened(ada, network, kind, f"?like={study['id']}")["name"] for kind, study in asked] == ["Peak", "", ""]
