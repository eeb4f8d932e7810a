"""A fault locator's part of a page. Its maps show the feeder, so they have a route that only its own team may use."""

import re
from typing import Any
from urllib.parse import urlencode

from frontend.models import Figures
from studies.core.tables import read_table
from studies.faults.services import hit_rate, open_locator
from studies.models import Study, TrainedModel

FIGURES: Figures = {}
_PARAMETERS = {"Voltage meter": "voltage_meters", "Fault indicator": "indicators"}


def context(model: TrainedModel) -> dict[str, Any]:
    names = ("sensors", "suggestions", "svm") if model.study else ()
    tables = {name: read_table(model.study.job, name).to_pylist() for name in names if model.study}
    return {
        "locator": open_locator(model),
        "metrics": model.validation[model.schemes[0]],
        "tables": tables,
        "advice": _advice(model.study, tables["suggestions"]) if model.study else [],
        "notes": model.study.job.facts["notes"] if model.study else [],
        "events": model.fault_events.defer("waveforms")[:8],
        "hits": hit_rate(model.fault_events.all()),
    }


def _advice(study: Study, suggestions: list[dict[str, Any]]) -> list[dict[str, Any]]:
    """Each advised sensor has the query of a study form with it, and with those above it."""
    sensors = {name: list(study.parameters[name]) for name in _PARAMETERS.values()}
    stem = re.sub(r", with \d+ sensors?$", "", study.name)[:180]
    rows = []
    for row in suggestions:
        query = ""
        if row["place"]:
            sensors[_PARAMETERS[row["sensor"]]].append(row["place"])
            count = sum(map(len, sensors.values()))
            name = f"{stem}, with {count} sensor{'s' if count > 1 else ''}"
            lists = {parameter: ", ".join(places) for parameter, places in sensors.items()}
            query = urlencode({"like": study.pk, "name": name} | lists)
        rows.append(row | {"query": query})
    return rows
