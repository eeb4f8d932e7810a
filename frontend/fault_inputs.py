"""The inputs in which a fault's phasors and sensors are typed, and a planner's words for what is wrong with them."""

from collections.abc import Iterator, Mapping
from typing import Any

from django.http import HttpRequest

from engine.errors import InputError
from engine.feeder.locator.model import Locator
from engine.feeder.locator.readings import MOMENTS
from engine.measurements.readings import as_number
from frontend.edit_conflicts import TITLES
from frontend.views.posted import Input, PageForm, error_lines

_WHEN = dict(zip(MOMENTS, ("before the fault", "during the fault"), strict=True))


def phasor_rows(locator: Locator, values: Mapping[str, Any]) -> dict[str, Any]:
    """For faults/phasors.html and faults/sensors.html. A cell is a measurement's name, its label and its value."""

    def row(title: str, element: str, quantity: str, unit: str) -> dict[str, Any]:
        labels = {
            f"{moment}.{element}.{quantity}_{part}": f"{title} {_WHEN[moment]} ({word})"
            for moment in MOMENTS
            for part, word in ((unit.lower(), "rms"), ("deg", "angle"))
        }
        cells = [(name, label, values.get(name, "")) for name, label in labels.items()]
        return {"title": f"{title} ({unit})", "cells": cells}

    meter = [
        row(f"{what} {phase}", "meter", f"{symbol}{phase.lower()}", unit)
        for what, symbol, unit in (("Voltage", "v", "V"), ("Current", "i", "A"))
        for phase in "ABC"
    ]
    buses = [
        row(f"Bus {bus}, phase {phase}", f"bus.{bus}", f"v{phase.lower()}", "V")
        for bus, phases in zip(locator.sensors.buses, locator.sensors.phases, strict=True)
        for phase, present in zip("ABC", phases, strict=True)
        if present
    ]
    flags = [(line, str(values.get(f"indicator.{line}", ""))[:1]) for line in locator.sensors.indicators]
    return {"meter_rows": meter, "bus_rows": buses, "indicators": flags}


def labels_of(locator: Locator) -> dict[str, str]:
    """By the name of each phasor's measurement."""
    rows = phasor_rows(locator, {})
    return {name: label for row in (*rows["meter_rows"], *rows["bus_rows"]) for name, label, _ in row["cells"]}


def typed_measurements(request: HttpRequest, locator: Locator) -> dict[str, float | None]:
    """An empty field is one that did not report."""
    typed = PageForm(request, {name: Input(str.strip) for name in locator.measurements}).body
    numbers = {name: as_number(text) if text else None for name, text in typed.items()}
    for name, text in typed.items():
        if text and numbers[name] is None:
            raise InputError(f"{labels_of(locator).get(name, name)}: “{text[:40]}” is not a number.")
    return numbers


def refusals(errors: Mapping[str, Any]) -> Iterator[str]:
    """A serializer's errors, each under its input's label."""
    for name, inner in errors.items():
        if isinstance(inner, Mapping):
            yield from refusals(inner)
        else:
            title = TITLES.get(name, name.replace("_", " ").capitalize())
            yield f"{title}: {' '.join(error_lines(inner))}"
