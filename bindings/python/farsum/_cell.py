"""The arguments of farsum_set_cell."""

from typing import Any

import numpy as np

from ._arrays import Array
from ._kinds import NUMPY
from ._library import Flags


def flags_of(periodic: object, has_cell: bool, many: bool = False) -> Any:
    flags = Array.of("periodic", periodic).as_kind(NUMPY)
    if (flags.shape != (3,) and not many) or not ((flags == 0) | (flags == 1)).all():
        raise ValueError(f"periodic: expected three bools, one for each row of the cell, not {periodic!r}")
    if flags.any() and not has_cell:
        raise ValueError("periodic: there is no cell to repeat")
    return flags


def periodic_flags(periodic: object, has_cell: bool) -> object:
    return None if periodic is None else Flags(*map(int, flags_of(periodic, has_cell)))


def lattice_vectors(array: Array) -> object:
    if array.shape not in ((3, 3), (3,)):
        raise array.wrong_shape("(3, 3), or (3,) for the edges of a box; more cells need a `batch`")
    return vectors_of(array.as_kind(NUMPY))


def vectors_of(rows: Any) -> bytes:
    """As bytes they compare by value, and so an unchanged cell is not set again."""
    return np.asarray(rows if rows.ndim == 2 else np.diag(rows), float).tobytes()
