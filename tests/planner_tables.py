"""A made-up table of study results, as another tool might export it."""

import io

import numpy as np
import pandas as pd


def study_results(rows=600, seed=0):
    """The margin follows from the voltage, the angle between the two buses, and the season."""
    rng = np.random.default_rng(seed)
    voltage, angle = rng.uniform(0.9, 1.02, rows).round(4), rng.uniform(0, 30, rows).round(2)
    reference, season = rng.uniform(-90, 90, rows).round(2), rng.choice(["Sommer", "Frühling", "Winter"], rows)
    margin = (100 * (voltage - 0.9) - angle / 10 + 3 * (season != "Winter") - 2).round(3)
    columns = {
        "case_id": np.arange(rows) + 1,
        "saved": pd.date_range("2030-01-13", periods=rows, freq="h"),
        "curve": np.arange(rows) // 4,
        "bus.4.vm_pu": voltage,
        "bus.1.va_deg": reference,
        "bus.4.va_deg": (reference - angle).round(2),
        "Load (MW)": rng.uniform(800, 2400, rows).round(1),
        "season": season,
        "margin": margin,
        "state": np.array(["emergency", "alert", "normal"])[np.digitize(margin, [1, 5])],
    }
    return pd.DataFrame(columns)


def saved(table, extension, **options):
    file = io.BytesIO()
    getattr(table, f"to_{extension.replace('xlsx', 'excel')}")(file, **{"index": False} | options)
    return file.getvalue()
