from django.urls import reverse

from tests.web.access.callers import Callers

READS = {"study-outage": [], "api:study-curve": ["pv"], "api:study-critical-case": ["m"]}
ROUTES = set(READS)


def test_curves_are_for_the_studys_team(ada):
    study, callers = ada.run("pv_margins", ada.upload(), contingencies="none"), Callers()
    for name, arguments in READS.items():
        callers.check("get", reverse(name, args=[study["id"], *arguments]))
