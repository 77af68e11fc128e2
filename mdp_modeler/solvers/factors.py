"""Picks a linear solver by the shape of the matrix: dense, banded, sparse LU or Krylov.

Each factors the transpose. That is dominant by columns, so no rows are swapped, and values of
very different sizes all keep their relative accuracy.
"""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cache
from typing import TypeAlias

import numpy as np
from scipy.sparse import csr_array

from mdp_modeler.solvers.dynamics import Dynamics, Floats, Ints, size_of
from mdp_modeler.solvers.structure import fills_in

# Takes the right-hand side, and whether to solve the transposed system.
Factors: TypeAlias = Callable[[Floats, bool], Floats]

DENSE_STATES = 150
_KRYLOV_STEPS = 1000


@dataclass(frozen=True)
class Matrix:
    """A square matrix as its diagonal and its other entries."""

    diagonal: Floats
    rows: Ints
    columns: Ints
    entries: Floats

    def sparse(self) -> csr_array:
        states = np.arange(len(self.diagonal))
        rows = np.concatenate([self.rows, states], dtype=np.int32)
        columns = np.concatenate([self.columns, states], dtype=np.int32)
        entries = np.concatenate([self.entries, self.diagonal])
        return csr_array((entries, (rows, columns)), shape=(len(states), len(states)))


def factorise(matrix: Matrix, dynamics: Dynamics | None) -> Factors:
    """A solver for the matrix, which gives NaN if it is singular.

    It is a direct one unless `dynamics` is given and shows that LU factors would fill in.
    """
    count, entries = len(matrix.diagonal), len(matrix.entries)
    if count <= DENSE_STATES:
        return _dense(matrix)
    reach = matrix.columns - matrix.rows
    below, above = int(reach.max(initial=0)), -int(reach.min(initial=0))
    if (below + above) * count <= 8 * (entries + count):
        return _banded(matrix, below, above)
    if dynamics is not None and entries > count and fills_in(dynamics):
        return _krylov(matrix)
    return _sparse(matrix)


def _singular(right: Floats, _transposed: bool) -> Floats:
    return np.full(len(right), np.nan)


def _dense(matrix: Matrix) -> Factors:
    full = np.diag(matrix.diagonal)
    full[matrix.columns, matrix.rows] = matrix.entries
    try:
        inverse = np.linalg.inv(full)
    except np.linalg.LinAlgError:
        return _singular
    return lambda right, transposed: inverse @ right if transposed else right @ inverse


def _banded(matrix: Matrix, below: int, above: int) -> Factors:
    from scipy.linalg.lapack import dgbtrf, dgbtrs

    bands = np.zeros((2 * below + above + 1, len(matrix.diagonal)), order="F")
    bands[below + above] = matrix.diagonal
    bands[below + above + matrix.columns - matrix.rows, matrix.rows] = matrix.entries
    lu, pivots, failed = dgbtrf(bands, below, above, overwrite_ab=True)

    def solve(right: Floats, transposed: bool) -> Floats:
        values: Floats = dgbtrs(lu, below, above, right, pivots, trans=int(not transposed))[0]
        return values

    return _singular if failed else solve


def _sparse(matrix: Matrix) -> Factors:
    from scipy.sparse.linalg import splu

    try:
        lu = splu(matrix.sparse().T, diag_pivot_thresh=0.0, relax=1, panel_size=1)
    except RuntimeError:
        return _singular
    return lambda right, transposed: lu.solve(right, "N" if transposed else "T")


def _krylov(matrix: Matrix) -> Factors:
    """Iterates to 10 digits, which refinement doubles. Falls back on LU if it makes no headway."""
    from scipy.sparse.linalg import gcrotmk

    system = matrix.sparse()
    system.data /= np.repeat(matrix.diagonal, np.diff(system.indptr))
    fallback = cache(lambda: _sparse(matrix))

    def solve(right: Floats, transposed: bool) -> Floats:
        scaled = right if transposed else right / matrix.diagonal
        size = size_of(scaled)
        if not 0 < size < np.inf:
            return scaled
        if not fallback.cache_info().currsize:
            operator, scaled = system.T if transposed else system, scaled / size
            values, _ = gcrotmk(operator, scaled, rtol=1e-10, maxiter=_KRYLOV_STEPS // 20, m=20)
            if size_of(operator @ values - scaled) < 1e-3:
                return size * (values / matrix.diagonal if transposed else values)
        return fallback()(right, transposed)

    return solve
