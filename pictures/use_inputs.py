"""The files and feeds that a user of the 39-bus case would bring from other tools."""

import io
from datetime import datetime, timedelta
from itertools import islice

import numpy as np
import pandas as pd
from playwright.sync_api import FilePayload

from engine.grid.contingencies import branch_outages
from engine.powerflow.meters import Meters
from engine.powerflow.quantities import Quantities
from engine.powerflow.settings import CurveSettings
from tests.cases import case
from tests.live_cases import solvable_cases
from tests.series_files import without, written

UNSTUDIED_LINE = "branch.15-16-1"
# Twelve cases in a row in a new topology make a drift.
_CASES_FOR_A_DRIFT = 13


def outages() -> list[str]:
    return [outage.name for outage in branch_outages(case("case39")) if outage.name != UNSTUDIED_LINE]


def samples(simulated: bytes) -> FilePayload:
    """A study's samples, cut down to what another tool would report."""
    table = pd.read_csv(io.BytesIO(simulated))
    readings = table.filter(regex=r"^bus\.\d+\.vm_pu$|^gen\.[\d-]+\.q_mvar$").round(3)
    return _csv("winter.csv", table[["curve", "margin_pct"]].round(2).join(readings).rename_axis("case_id"))


def at_loads(measurements: list[str], shares: list[float]) -> list[dict[str, float]]:
    """The readings of the intact grid, at these shares of the load at which it collapses."""
    solver = CurveSettings().solver(case("case39"))
    curve = solver.curve(solver.intact)
    points = solver.points_at(curve, np.array(shares) * curve.k_max)
    readings = Meters(solver.network, measurements).read(Quantities(solver.system, solver.intact, points))
    return [dict(zip(measurements, row, strict=True)) for row in readings.round(3).tolist()]


def rising_load(measurements: list[str], count: int) -> list[dict[str, float]]:
    return at_loads(measurements, np.linspace(0.88, 0.97, count).tolist())


def hours(measurements: list[str]) -> FilePayload:
    shares = {"Morning": 0.85, "Noon": 0.9, "Afternoon": 0.97, "Evening peak": 0.997}
    table = pd.DataFrame(at_loads(measurements, list(shares.values())), index=pd.Index(shares, name="name"))
    table.insert(0, "time", [datetime(2024, 1, 15, 9) + timedelta(hours=3 * row) for row in range(len(table))])
    return _csv("hours.csv", table)


def estimator_cases() -> list[FilePayload]:
    """An ordinary case, then a run of cases with a line out that the rules never saw."""
    network = case("case39")
    cases = [network, *islice(solvable_cases(without(network, UNSTUDIED_LINE), 0, 0.95, 1.1), _CASES_FOR_A_DRIFT)]
    return [{"name": "estimator.raw", "mimeType": "text/plain", "buffer": written(each)} for each in cases]


def _csv(name: str, table: pd.DataFrame) -> FilePayload:
    return {"name": name, "mimeType": "text/csv", "buffer": table.to_csv().encode()}
