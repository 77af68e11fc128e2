"""Picks a linear solver by the shape of the matrix: dense, banded, sparse LU or Krylov.

Each factors the transpose. That is dominant by columns, so no rows are swapped, and values of
very different sizes all keep their relative accuracy.
"""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cache
from typing import Any, TypeAlias

import numpy as np
from scipy.sparse import csc_array, csr_array

from mdp_modeler.solvers.dynamics import EPSILON, Dynamics, Floats, Ints, size_of
from mdp_modeler.solvers.structure import BAND_FILL, fills_in

# Takes the right-hand side, and whether to solve the transposed system.
Factors: TypeAlias = Callable[[Floats, bool], Floats]

DENSE_STATES = 99
_KRYLOV_RESTARTS = 50


@dataclass(frozen=True)
class Matrix:
    """A square matrix as its diagonal and its other entries. An entry on the diagonal is 0."""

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
    if (below + above) * count <= BAND_FILL * (entries + count):
        return _banded(matrix, reach, below, above)
    if dynamics is not None and entries > count and fills_in(dynamics):
        return _krylov(matrix)
    return _sparse(matrix)


def _singular(right: Floats, _transposed: bool) -> Floats:
    return np.full(len(right), np.nan)


def _dense(matrix: Matrix) -> Factors:
    full = np.zeros((len(matrix.diagonal),) * 2)
    full[matrix.columns, matrix.rows] = matrix.entries
    np.fill_diagonal(full, matrix.diagonal)
    try:
        inverse = np.linalg.inv(full)
    except np.linalg.LinAlgError:
        return _singular
    return lambda right, transposed: inverse @ right if transposed else right @ inverse


def _banded(matrix: Matrix, reach: Ints, below: int, above: int) -> Factors:
    from scipy.linalg import lapack

    below, above = max(below, 1), max(above, 1)
    height, middle = 2 * below + above + 1, below + above
    flat = np.zeros(len(matrix.diagonal) * height)
    flat[matrix.rows * height + (reach + middle)] = matrix.entries
    flat[middle::height] = matrix.diagonal
    bands = flat.reshape(-1, height).T
    if below == above == 1:
        *three, failed = lapack.dgttrf(bands[3, :-1], bands[2], bands[1, 1:])
    else:
        lu, pivots, failed = lapack.dgbtrf(bands, below, above, overwrite_ab=True)

    def solve(right: Floats, transposed: bool) -> Floats:
        if below == above == 1:
            return np.asarray(lapack.dgttrs(*three, right, trans="N" if transposed else "T")[0])
        return np.asarray(lapack.dgbtrs(lu, below, above, right, pivots, int(not transposed))[0])

    return _singular if failed else solve


def _sparse(matrix: Matrix) -> Factors:
    from scipy.sparse.linalg import splu

    try:
        lu: Any = splu(matrix.sparse().T, diag_pivot_thresh=0.0, relax=1, panel_size=1)
    except RuntimeError:
        return _singular
    return lambda right, transposed: lu.solve(right, "N" if transposed else "T")


def _krylov(matrix: Matrix) -> Factors:
    """Iterates to about 10 digits, which refinement adds to. Falls back on LU if that stalls."""
    system = matrix.sparse()
    system.data /= np.repeat(matrix.diagonal, np.diff(system.indptr))
    fallback = cache(lambda: _sparse(matrix))

    def solve(right: Floats, transposed: bool) -> Floats:
        if not fallback.cache_info().currsize:
            if transposed and (values := _iterated(system.T, right)) is not None:
                return values / matrix.diagonal
            if (
                not transposed
                and (values := _iterated(system, right / matrix.diagonal)) is not None
            ):
                return values
        return fallback()(right, transposed)

    return solve


def _iterated(system: csr_array | csc_array, right: Floats) -> Floats | None:
    """Two runs of 5 digits each: asking one for more than it can give makes it break down."""
    from scipy.sparse.linalg import gcrotmk

    values, left = np.zeros(len(right)), right
    for _ in range(2):
        if not 0 < (size := size_of(left)) < np.inf:
            return values + left
        step = size * gcrotmk(system, left / size, rtol=1e-5, maxiter=_KRYLOV_RESTARTS)[0]
        values += step
        left = right - system @ values
    rounding = 100 * EPSILON * size_of(values)
    return (
        values if size_of(left) <= min(1e-6 * size_of(right) + rounding, size_of(right)) else None
    )
