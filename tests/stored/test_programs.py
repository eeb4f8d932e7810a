"""The Python programs that a release's manual showed still run, as do today's. tests/system runs the REST client."""

import re
from pathlib import Path

import pytest

from engine.powerflow.solver import Solver
from tests.cases import case, case_path
from tests.dynamics import ANDES
from tests.records import radial_fault, record_files

_PROGRAM = r"```python\n(.*?)```"
_DOCS = Path(__file__).parents[2] / "docs"
# By page, what must hold of the names that its program leaves.
CHECKS = {
    "architecture": lambda rows, **_: rows[0].contingency == "intact" and rows[0].margin_pct > 0,
    "states": lambda sampler, state, **_: sampler.network_at(state).bus_count == 39,
    "dynamics": lambda swing, **_: swing.spread_deg > 0,
    "feeders": lambda result, **_: abs(result.fault.meter_a).max() > 1000,
    "records": lambda event, **_: event.snapshot["fault.meter.ia_a"] > 1000,
}
PROGRAMS = {
    f"{path.stem}:{page}": program
    for path in (Path(__file__).parent / "releases").glob("*-programs.md")
    for page, program in re.findall(rf"## (\w+)\n\n{_PROGRAM}", path.read_text(), re.S)
} | {f"docs:{page}": re.search(_PROGRAM, next(_DOCS.rglob(f"{page}.md")).read_text(), re.S)[1] for page in CHECKS}


@pytest.mark.parametrize("name", PROGRAMS)
def test_a_documented_program_runs(name, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    Path("case39.m").write_bytes(case_path("case39").read_bytes())
    Path("a.raw").write_bytes((ANDES / "kundur/kundur.raw").read_bytes())
    Path("a.dyr").write_bytes((ANDES / "kundur/kundur_full.dyr").read_bytes())
    Path("relay").mkdir()
    for filename, content in record_files(radial_fault()).items():
        Path("relay", f"event{Path(filename).suffix}").write_bytes(content)
    names = {"solver": Solver(case("case39"))}
    exec(PROGRAMS[name], names)
    assert CHECKS[name.partition(":")[2]](**names)
