"""Turns a long table's columns into rows. NumPy would read the whole table once for each column."""

from collections.abc import Iterator
from typing import TypeVar

import numpy as np
from numpy.typing import NDArray

Kind = TypeVar("Kind", bound=np.generic)

_ROWS_IN_CACHE = 1024
_COLUMNS_AT_ONCE = 16
"""A cache line of float32."""


def transposed(table: NDArray[Kind]) -> NDArray[Kind]:
    turned = np.empty(table.shape[::-1], table.dtype)
    for start in range(0, len(table), _ROWS_IN_CACHE):
        turned[:, start : start + _ROWS_IN_CACHE] = table[start : start + _ROWS_IN_CACHE].T
    return turned


def each_column(table: NDArray[Kind]) -> Iterator[NDArray[Kind]]:
    for first in range(0, table.shape[1], _COLUMNS_AT_ONCE):
        yield from transposed(table[:, first : first + _COLUMNS_AT_ONCE])
