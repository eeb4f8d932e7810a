from django.urls import reverse

from tests.web.access.callers import Callers

ROUTES = {"api:study-meters"}


def test_a_meter_list_is_for_the_studys_team(ada):
    study = ada.start("voltage_rules", ada.upload(), meters="bus.4\nbus.5").json()
    Callers().check("get", reverse("api:study-meters", args=[study["id"]]))
