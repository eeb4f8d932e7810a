"""Runs every kernel once on a toy problem, so that no study waits for the compiler."""

import hashlib
import io
import logging
import platform
import sys
from collections import deque
from collections.abc import Callable
from contextlib import ExitStack, suppress
from pathlib import Path

import numba
import numpy as np
from filelock import FileLock, Timeout

import engine
from engine.compiled import cache_root
from engine.grid.contingencies import INTACT
from engine.grid.formats.matpower import from_tables
from engine.learn import warming
from engine.powerflow.dispatch import fleet_of, share_out
from engine.powerflow.noses import switch_distances
from engine.powerflow.openings import count_survived, ready_to_open
from engine.powerflow.solver import Solver
from engine.voltage.margins import margins
from engine.voltage.modes import critical_mode
from studies.core.tables import write_table
from studies.kinds.base import KINDS

_PATIENCE_SECONDS = 0.1

logger = logging.getLogger(__name__)


def _power_flow() -> None:
    bus = np.array([[1, 3, 0, 0, 0, 0, 1, 1, 0, 1, 1, 2, 0], [2, 1, 50, 10, 0, 0, 1, 1, 0, 1, 1, 2, 0.9]], float)
    gen = np.array([[1, 50, 0, 99, -99, 1, 100, 1, 99]], float)
    branch = np.array([[1, 2, 0, 0.2, 0, 0, 0, 0, 0, 0, 1]])
    solver = Solver(from_tables({"baseMVA": 100.0, "bus": bus, "gen": gen, "branch": branch}))
    curve = solver.curve(solver.scenario(INTACT, solver.schedule))
    solver.points_at(curve, np.array([0.5, 2]))
    critical_mode(solver.system, curve)
    margins(solver, [INTACT])
    count_survived(*ready_to_open(solver.system, curve.scenario), np.arange(0), curve.points[0], solver.stop.cell)
    switch_distances(curve.scenario.equations, curve.points[0], curve.points[0].tangent)
    share_out(fleet_of(np.arange(1), np.ones(1), np.ones(1)), 1.0)


def _learning() -> None:
    warming.warm()
    write_table({"x": np.zeros(1), "name": ["x"]}, io.BytesIO())


def _run_alone(step: Callable[[], object]) -> bool:
    """Returns False, having done nothing, if another process is at the same step."""
    with ExitStack() as held:
        try:
            name = f"{step.__module__}.{step.__name__}.lock"
            held.enter_context(FileLock(cache_root() / name, timeout=_PATIENCE_SECONDS))
        except Timeout:
            return False
        except OSError:
            logger.warning("%s cannot be written, so solvers may be compiled at every start", cache_root())
        try:
            step()
        except Exception:
            logger.exception("A step of the warm-up failed")
    return True


def warm_up(before_each: Callable[[], object] = lambda: None, *, backwards: bool = False) -> None:
    """Processes that share a cache share the compiling: each skips a step that another is at, and loads it later.

    What most studies need comes first, unless `backwards`.
    """
    steps = [_power_flow, _learning, *dict.fromkeys(kind.warm for kind in KINDS.values() if kind.warm)]
    waiting = deque(steps[::-1] if backwards else steps)
    while waiting:
        before_each()
        if not _run_alone(step := waiting.popleft()):
            waiting.append(step)
    with suppress(OSError):
        _note().touch()


def _note() -> Path:
    """Beside the compiled kernels, and named after all that decides whether they can be used again."""
    digest = hashlib.sha256(f"{sys.version} {numba.__version__} {platform.machine()}".encode())
    for path in sorted(Path(engine.__path__[0]).rglob("*.py")):
        digest.update(f"{path} {path.stat().st_mtime_ns}".encode())
    return cache_root() / f"compiled-{digest.hexdigest()[:16]}"


def is_compiled() -> bool:
    """If so, the steps only load the cache, and a worker need not wait for them to be ready."""
    return _note().exists()
