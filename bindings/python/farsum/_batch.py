"""The arguments of farsum_set_batch that make a batch of some points."""

import ctypes
import operator
from typing import Any

import numpy as np

from . import _library
from ._arrays import Array
from ._cell import flags_of
from ._kinds import NUMPY, Foreign, Shape

CELL_SHAPES = "(B, 3, 3), or (3, 3) or (3,) for all the systems"


def check_batching(has_batch: bool, has_size: bool, has_targets: bool) -> None:
    if has_size and not has_batch:
        raise ValueError("batch_size: there is no batch")
    if has_targets and has_batch:
        raise ValueError(
            "targets: they would belong to no system of the batch; add them as sources without a charge"
        )


def stated_count(size: Any, cell: Shape | None, periodic: Shape | None) -> Any:
    """How many systems there are, by `batch_size` and the shapes of the others; None if none of them says."""
    if cell is not None and cell != (3,) and (cell[-2:] != (3, 3) or len(cell) > 3):
        raise ValueError(f"cell: expected the shape {CELL_SHAPES}, not {cell}")
    if periodic is not None and (periodic[-1:] != (3,) or len(periodic) > 2):
        raise ValueError(f"periodic: expected the shape (B, 3) or (3,), not {periodic}")
    if size is not None and not (hasattr(size, "__index__") and 0 <= size < 2**31):
        raise ValueError(f"batch_size: expected a count of systems, not {size!r}")
    count, source = size, "batch_size"
    for name, shape, axes in ("cell", cell, 3), ("periodic", periodic, 2):
        if shape is not None and len(shape) == axes:
            if count is not None and shape[0] != count:
                raise ValueError(f"{name}: it is for {shape[0]} systems, but {source} is for {count}")
            count, source = shape[0], name
    return count


def count_named(systems: Any) -> int:
    """Up to the highest in an array of any library, or a list."""
    highest = -1 if not len(systems) else systems.max() if hasattr(systems, "max") else max(systems)
    return max(int(highest) + 1, 0)


class Batch:
    def __init__(
        self, systems: Array, size: object, cell: Array | None, periodic: object, sources: int
    ) -> None:
        if systems.shape != (sources,):
            raise systems.wrong_shape((sources,))
        if systems.dtype.kind not in "iu" and sources:
            raise ValueError(f"batch: expected integers, not {systems.data.dtype}")
        flags = None if periodic is None else flags_of(periodic, cell is not None, many=True)
        count = stated_count(size, cell.shape if cell else None, None if flags is None else flags.shape)
        if count is None:
            count = count_named(systems.as_kind(NUMPY) if isinstance(systems.kind, Foreign) else systems.data)
        if count > _library.MAX_COUNT:
            raise ValueError(f"batch: {count} systems are more than {_library.MAX_COUNT}")
        self.systems, self.count = systems, operator.index(count)
        self._cells = self._flags = None
        if cell:
            rows = cell.as_kind(NUMPY)
            self._cells = np.empty((self.count, 3, 3))
            self._cells[...] = np.diag(rows) if rows.ndim == 1 else rows
            self._flags = np.empty((self.count, 3), np.intc)
            self._flags[...] = 1 if flags is None else flags

    def argument(self, sources: _library.Input, lengths: _library.Input | None) -> _library.Batch:
        """It is valid while this batch lives."""
        arrays = sources, self.systems.as_input(indices=True), lengths
        cells = (None if each is None else each.ctypes.data for each in (self._cells, self._flags))
        pointers = (None if each is None else ctypes.pointer(each) for each in arrays)
        return _library.Batch(self.count, self.systems.shape[0], *pointers, *cells)
