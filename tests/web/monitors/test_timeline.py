"""The strip and the list of changes, of a replay and of a live monitor, and what a monitor says of audits."""

import re
from datetime import UTC, datetime, timedelta

import numpy as np
import pytest
from django.urls import reverse

from engine.learn.evaluation.audit import DECLINED, Claim, Marks, judge
from frontend.timeline import timeline
from studies.audits.models import Audit
from studies.registry.services import publish
from tests.small_model import ALERT, EMERGENCY, NORMAL
from tests.web.conftest import Caller
from tests.web.monitors.test_monitors import now, post, replay

START = datetime(2024, 3, 17, tzinfo=UTC)
STEP = timedelta(seconds=10)
FLICKER = [NORMAL | {"bus.3.vm_pu": 1.0}, NORMAL | {"bus.3.vm_pu": 0.7}]
DAY = FLICKER * 400 + [ALERT | {"bus.3.vm_pu": 1.0}] * 50 + FLICKER[:1] * 149 + [EMERGENCY | {"bus.3.vm_pu": 1.0}]


@pytest.fixture
def monitor(ada, version):
    return ada.send("monitors/", {"name": "North grid", "model": "volts@production", "frozen_after_s": 0}).json()


def changes(page):
    return [(spell.name, spell.count) for spell in page.context["changes"]]


def test_a_replay_draws_an_alert_at_its_time_and_lists_it_after_any_flicker(ada, monitor):
    rows = [["time", *DAY[0]], *([START + row * STEP, *values.values()] for row, values in enumerate(DAY))]
    page = ada.get(replay(ada, monitor, "\n".join(",".join(map(str, row)) for row in rows)).json()["page"])
    bars = re.findall(r'<i class="(alert|severe)" [^>]*style="--left: ([\d.]+)%; width: ([\d.]+)%"', page.text)
    assert [(state, float(left), float(width)) for state, left, width in bars] == [
        ("alert", 80, 5),
        ("severe", 99.9, 0.1),
    ]
    assert changes(page) == [("Normal", 800), ("Alert", 50), ("Normal", 149), ("Emergency", 1)]
    assert [(spell.state, spell.qualified) for spell in page.context["changes"][:3:2]] == [
        ("caution", 400),
        ("clear", 0),
    ]


def test_a_live_monitor_and_its_history_lead_with_the_changes_of_class(ada, monitor):
    series = [EMERGENCY] * 2 + FLICKER * 500 + [ALERT] + FLICKER * 20
    post(ada, monitor, *((10 * age, values) for age, values in enumerate(reversed(series))))
    assert changes(ada.get(monitor["page"]))[:2] == [("Normal", 40), ("Alert", 1)]
    assert changes(ada.get(f"{monitor['page']}history/")) == [
        ("Normal", 40),
        ("Alert", 1),
        ("Normal", 1000),
        ("Emergency", 2),
    ]


def test_an_emergency_leads_even_where_the_class_itself_flickers():
    states = [("clear", "Normal"), ("alert", "Alert")] * 9000 + [("severe", "Emergency")] + [("clear", "Normal")] * 1999
    rows = [(START + row * STEP, *state, "volts@1") for row, state in enumerate(states)]
    drawn = timeline(rows, 6 * STEP, START + len(rows) * STEP)
    assert [(total.whole.name, total.whole.first, total.spells, total.seconds) for total in drawn.classes] == [
        ("Emergency", 18_001, 1, 10),
        ("Alert", 2, 9000, 90_000),
        ("Normal", 1, 9001, 109_990),
    ]
    assert [(bar.spell.state, round(bar.left_pct, 6)) for bar in drawn.bars] == [
        ("clear", 0),
        ("alert", 0.005),
        ("severe", 90),
    ]


def test_a_monitor_says_that_its_models_latest_audit_failed(ada, monitor, version):
    def audited(verdict, name="Secret grid"):
        result = {"missing": [], "classes": []}
        Audit.objects.create(team=version.model.team, model=version.model, name=name, verdict=verdict, result=result)
        told = "failed its latest audit" in ada.get(monitor["page"]).text, "Audit failed" in ada.get("/monitors/").text
        return now(ada, monitor)["audit"], *told

    assert monitor["audit"] is None
    assert audited("failed") == ("failed", True, True)
    assert audited("passed") == ("passed", False, False)
    assert audited("failed") == ("failed", True, True)
    assert audited("passed", "Another grid")[:2] == ("passed", True)

    publish(user=Caller("bob", "North", "approver").user, registered=version.registered, published=True)
    eve = Caller("eve", "South", "admin")
    page = eve.get(eve.send("monitors/", {"name": "Theirs", "model": "North/volts@production"}).json()["page"]).text
    assert ("failed its latest audit" in page, "Secret grid" in page) == (True, False)


@pytest.mark.parametrize(("true", "given", "missing"), [("N", DECLINED, ["bus.4.vm_pu"]), ("secure", "N", [])])
def test_any_later_audit_replaces_a_stored_failure_on_a_table_that_did_not_match(
    ada, monitor, version, true, given, missing
):
    claim = Claim(("N",), {"N": "Normal"}, None, {"accuracy": 0.99, "recall": {"N": 0.99}})

    def audited(name, true, given, missing=()):
        result = judge(claim, Marks(np.full(500, true), np.full(500, given), np.arange(500)), missing)
        model = version.model
        Audit.objects.create(team=model.team, model=model, name=name, verdict=result["verdict"], result=result)
        return [ada.get(page).text for page in (monitor["page"], reverse("model-assess", args=[model.pk]))]

    live, assess = audited("Respelt", true, given, missing)
    assert "failed its latest audit" in live
    assert "any new audit will replace it" in assess
    assert not any("failed its latest audit" in page for page in audited("Corrected", "N", "N"))
