"""The linear algebra under every fit: one triangular factor, built from blocks of rows."""

from collections.abc import Iterator, Sequence

import numpy as np
from numpy.typing import NDArray

from sysid.data.arrays import Array

MAX_COLUMNS = 1000
MAX_WORK = 10**12  # rows × columns²
MAX_CELLS = 5 * 10**8  # rows × columns, where the whole matrix is held

# A column is taken as known to this share of its size; what lies below is rounding.
ROUNDING = 1e-13
# An input excites nothing with detail below this share of its variation: six printed digits.
RESOLUTION = 1e-6


class NotIdentifiableError(ValueError):
    """The data fit many values of the parameters equally well."""


def check_size(rows: int, columns: int, *, held: bool = False) -> None:
    """Refuse a problem that would take hours or, if its matrix is `held`, exhaust the memory."""
    if columns > MAX_COLUMNS:
        raise ValueError(
            f"{columns:,} regressors exceed the limit of {MAX_COLUMNS:,}; use fewer orders or lags"
        )
    if rows * columns**2 > MAX_WORK or (held and rows * columns > MAX_CELLS):
        raise ValueError(
            f"{rows:,} rows of {columns:,} regressors are too many; "
            "use fewer orders or lags, or a part of the record"
        )


def blocks(columns: Sequence[Array], shifts: Array) -> Iterator[Array]:
    """The columns less their shifts, transposed, in pieces that fit the processor's cache."""
    rows = len(columns[0])
    size = max(2**16 // len(columns), 4096)
    buffer = np.empty((len(columns), min(size, rows)))
    for start in range(0, rows, size):
        block = buffer[:, : rows - start]
        for line, column, shift in zip(block, columns, shifts.tolist(), strict=True):
            np.subtract(column[start : start + size], shift, out=line)
        yield block


def r_factor(matrix: Array) -> Array:
    """The upper triangular R with RᵀR = matrixᵀ matrix."""
    return np.asarray(np.linalg.qr(matrix, mode="r"))


def triangular(columns: Sequence[Array], shifts: Array) -> Array:
    """The square R of the QR factorisation of the columns less their shifts.

    The Cholesky factor of the Gram matrix is the same R at a fraction of the cost, but loses
    twice the digits. It is used on long records where ten digits remain.
    """
    n = len(columns)
    if len(columns[0]) > 500:
        gram = np.zeros((n, n))
        for block in blocks(columns, shifts):
            gram += block @ block.T
        sizes = np.sqrt(gram.diagonal())
        if sizes.all() and np.linalg.eigvalsh(gram / sizes / sizes[:, None])[0] > 1e-5:
            return np.asarray(np.linalg.cholesky(gram).T, float)
    r: Array = np.zeros((n, n))
    for block in blocks(columns, shifts):
        r = r_factor(np.hstack([r.T, block]).T)
    return r


def column_sizes(matrix: Array) -> Array:
    """The length of each column."""
    return np.sqrt(np.einsum("ij,ij->j", matrix, matrix))


def _leading(flags: NDArray[np.bool_]) -> int:
    return len(flags) if flags.all() else int(flags.argmin())


def leading_inverse(r: Array, floors: Array, input_floors: Array | None = None) -> Array:
    """The inverse of the largest leading block of R whose columns are independent.

    Columns count as dependent if changing each by its floor could make them so. The first
    columns must also be independent among themselves at their coarser `input_floors`.
    """
    n = _leading(np.abs(r.diagonal()[: len(floors)]) > floors)
    inverse = np.asarray(np.linalg.inv(r[:n, :n]), float)
    with np.errstate(over="ignore", invalid="ignore"):
        for floor in (floors, input_floors):
            if floor is not None and (k := min(n, len(floor))):
                sound = _leading(column_sizes(floor[:k, None] * inverse[:k, :k]) < 1)
                n = sound if sound < k else n
    return inverse[:n, :n]
