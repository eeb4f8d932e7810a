"""Reads loads and local generation from a solved circuit."""

from typing import Any

import numpy as np

from engine.arrays import Complexes, Floats
from engine.errors import InputError
from engine.feeder.dss.circuit import Circuit, columns, none_of, phasors
from engine.feeder.load_models import generator_curve, load_curve
from engine.feeder.model import Loads, Ports

_TITLES = {"load": "Loads", "generator": "Generators", "pvsystem": "PV systems", "storage": "Storage units"}
Curve = tuple[complex, Floats, Complexes]


def read_loads(circuit: Circuit) -> tuple[Loads, Ports]:
    loads: list[tuple[Any, ...]] = []
    ports: list[tuple[Any, ...]] = []
    for kind, title in _TITLES.items():
        for name in circuit.each(kind, title):
            nodes, phases, opened = circuit.terminal_nodes()[0], circuit.element.NumPhases, circuit.open_conductors()
            delta = circuit.text("conn") == "delta"
            base_v = 1000 * circuit.number("kv") / (1 if delta or phases == 1 else np.sqrt(3))
            kva, limits, terms = _load(circuit, name) if kind == "load" else _generator(circuit, kind, name)
            if not (base_v > 0 and np.isfinite(terms).all() and np.isfinite(limits).all()):
                raise InputError(f"{kind}.{name} needs a positive kV, and a power and voltage limits that are numbers.")
            if len(opened) == phases:
                continue
            for phase in range(phases):
                other = nodes[(phase + 1) % len(nodes) if delta else -1]
                ports.append((len(loads), other if phase in opened else nodes[phase], other, base_v))
            loads.append((f"{kind}.{name}", circuit.terminal_buses()[0], kva, kind != "load", limits, terms))
    types = none_of(str), none_of(int), none_of(complex), none_of(bool), none_of(float, 4), none_of(complex, 5, 3)
    return Loads(*columns(loads, *types)), Ports(*columns(ports, *[none_of(int)] * 3, none_of(float)))


def _load(circuit: Circuit, name: str) -> Curve:
    load = circuit.api.Loads
    load.Name = name
    model, multiplier = load.Model, circuit.api.Solution.LoadMult if load.Status == 0 else 1
    kva = complex(load.kW * multiplier, load.kvar * (1 if model in (6, 7) else multiplier))
    limits = circuit.number("vlowpu"), load.Vminpu, max(load.Vmaxpu, 1e-3)
    return kva, *load_curve(model, kva, limits, (load.CVRwatts, load.CVRvars), load.ZIPV if model == 8 else ())


def _generator(circuit: Circuit, kind: str, name: str) -> Curve:
    model = round(circuit.number("model"))
    if model == (6 if kind == "generator" else 3) or (kind != "generator" and circuit.text("controlmode") == "gfm"):
        raise InputError(f"{kind}.{name} has a user-written or grid-forming model, which Gridlore cannot use.")
    low, high = circuit.number("vminpu"), max(circuit.number("vmaxpu"), 1e-3)
    limits_current = model == 7 if kind == "generator" else kind == "pvsystem" and circuit.flag("limitcurrent")
    kva = -complex(circuit.number("kw") if kind == "storage" else 0, circuit.number("kvar"))
    if kind == "pvsystem":
        circuit.api.PVSystems.Name = name
        kva = -complex(circuit.api.PVSystems.kW, circuit.api.PVSystems.kvar)
    elif kind == "generator" and model == 3:
        # It holds its voltage, so only the solution knows its reactive power.
        kva = phasors(circuit.element.Powers).sum()
    elif kind == "generator":
        circuit.api.Generators.Name = name
        kva = -complex(circuit.api.Generators.kW, circuit.api.Generators.kvar)
    fixed_var = kind == "generator" and model == 5
    return kva, *generator_curve(
        kva, low, high, impedance=model == 2, limits_current=limits_current, fixed_var=fixed_var
    )
