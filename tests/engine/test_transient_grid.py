import numpy as np
import pytest
import scipy.sparse as sp
from scipy.sparse.linalg import spsolve

from engine.powerflow.solver import Solver
from engine.transient.devices.grid import empty_grid, solve_dense, solve_other_buses, solve_sparse, switch
from engine.transient.faults import UNCHANGED
from tests.cases import case


@pytest.mark.parametrize(("port_count", "is_dense"), [(5, True), (60, False)])
def test_the_ports_and_then_the_other_buses_have_the_voltages_of_a_general_solver(port_count, is_dense):
    pattern = Solver(case("case118")).system.pattern
    rng = np.random.default_rng(0)
    ports = rng.choice(118, port_count, replace=False)
    grid = empty_grid(pattern, ports)
    own, mutual, currents = (rng.normal(size=(size, 2)) @ [1, 1j] for size in (118, len(pattern.block), port_count))
    matrix = np.zeros_like(grid.factors)
    matrix[:118] = own + 20
    matrix[pattern.block] = mutual
    injected = np.zeros(118, complex)
    injected[ports] = grid.currents[:] = currents
    whole = sp.csr_array((mutual, pattern.column, pattern.row_start), (118, 118)) + sp.diags_array(own + 20)
    expected = spsolve(whole, injected)

    assert switch(grid, matrix, *UNCHANGED)
    assert bool(len(grid.impedances)) == is_dense
    if is_dense:
        solve_dense(grid.impedances, grid.currents, grid.voltages)
    else:
        solve_sparse(grid)
    assert grid.voltages == pytest.approx(expected[ports])
    solve_other_buses(grid)
    assert grid.work == pytest.approx(expected)
