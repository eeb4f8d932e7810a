"""A network's downloads, as every kind of caller."""

from django.urls import reverse

from tests.web.access.callers import Callers

ROUTES = {"api:network-case"}


def test_downloads(ada):
    network, callers = ada.upload()["id"], Callers()
    callers.check("get", reverse("api:network-case", args=[network, "raw"]))
    callers.check("get", reverse("network", args=[network]) + "?download=m")
