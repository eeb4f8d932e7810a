from dataclasses import replace

from django.core.files.uploadedfile import SimpleUploadedFile

from tests.series_files import written
from tests.web.conftest import SMALL_RULES
from tests.web.monitors.conftest import clock  # noqa: F401

RULES = SMALL_RULES | {"assumptions": "textbook"}


def loaded(network, factor):
    """With every load and output so many times the case's, and a flat start."""
    buses, units = network.buses, network.generators
    buses = replace(buses, load_mva=buses.load_mva * factor, vm_pu=buses.vm_pu * 0 + 1, va_deg=buses.va_deg * 0)
    return replace(network, buses=buses, generators=replace(units, p_mw=units.p_mw * factor))


def as_upload(network, extension="raw"):
    return SimpleUploadedFile(f"now.{extension}", written(network, extension))
