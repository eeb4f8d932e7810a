"""The ordering and the block LU, against dense algebra and SuperLU."""

import numpy as np
import pytest
import scipy.sparse as sp
from scipy.sparse.linalg import splu

from engine.grid.topology import adjacency
from engine.powerflow import lu
from engine.powerflow.ordering import analyse
from tests.cases import case


@pytest.mark.parametrize("seed", range(6))
def test_the_factors_solve_a_random_mesh_and_its_transpose(seed):
    """The first bus is a hub with more neighbours than the ordering counts."""
    rng = np.random.default_rng(seed)
    n = 80
    joined = rng.random((n, n)) < 0.01 * seed
    joined[0, : 12 * seed] = True
    _, pattern = analyse(sp.csr_array((joined | joined.T) & ~np.eye(n, dtype=bool), dtype=float))
    blocks = np.zeros((n + 2 * len(pattern.later), 4))
    blocks[pattern.block] = rng.normal(size=(len(pattern.block), 4))
    blocks[:n] = rng.normal(size=(n, 4)) + np.outer(rng.choice([-9, 9], n), [1, 0, 0, 0]) + [0, 0, 0, 9]
    dense = np.zeros((n, 2, n, 2))
    dense[pattern.row, :, pattern.column] = blocks[pattern.block].reshape(-1, 2, 2).mT
    dense[range(n), :, range(n)] = blocks[:n].reshape(-1, 2, 2).mT
    dense = dense.reshape(2 * n, 2 * n)
    sides = rng.normal(size=(2 * n, 2))
    for factors, matrix in (lu.transposed(blocks, n), dense.T), (blocks, dense):
        negative = lu.factor(pattern, factors)
        x = sides.reshape(n, 2, 2).mT.reshape(n, 4).copy()
        lu.solve(pattern, factors, x)
        assert x.reshape(n, 2, 2).mT.reshape(-1, 2) == pytest.approx(np.linalg.solve(matrix, sides), abs=1e-9)
        assert (-1) ** negative == np.linalg.slogdet(matrix).sign


@pytest.mark.parametrize("name", ["case300", "case_ACTIVSg2000"])
def test_the_order_fills_less_than_minimum_degree(name):
    graph = adjacency(case(name), case(name).branches.in_service)
    dominant = sp.csc_array(sp.diags_array(graph.sum(axis=1) + 1.0) - graph)
    superlu = splu(dominant, "MMD_AT_PLUS_A", diag_pivot_thresh=0, options={"SymmetricMode": True})
    assert len(analyse(graph)[1].later) < sp.triu(superlu.U, 1).count_nonzero()
