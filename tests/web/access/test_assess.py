"""The routes that assess: anyone in the team may, and nobody outside it."""

import pytest
from django.test import Client
from django.urls import reverse

from tests.small_model import NORMAL
from tests.web.conftest import Caller
from tests.web.monitors.conftest import put_in_production

ROUTES = {"model-assess", "assess", "api:model-assess", "api:assess"}


@pytest.mark.parametrize(
    ("team", "role", "status"),
    [("South", "admin", 404), *(("North", role, 200) for role in ("viewer", "planner", "approver", "admin"))],
)
def test_who_may_assess(ada, team, role, status):
    model, caller = put_in_production(ada).model_id, Caller("bob", team, role)
    for url in (reverse("model-assess", args=[model]), reverse("assess", args=["North/volts@production"])):
        assert (caller.get(url).status_code, caller.post(url).status_code) == (status, status)
        assert "/accounts/login/" in Client().get(url).url
    for url, body in (
        (reverse("api:model-assess", args=[model]), {}),
        (reverse("api:assess"), {"model": "North/volts@1"}),
    ):
        assert caller.post(url, body | {"snapshots": [NORMAL]}, format="json").status_code == status
        assert Client().post(url).status_code == 401
