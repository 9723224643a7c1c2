"""As much of farsum.h as the benchmarks need, for packed doubles on the host."""

import ctypes
import itertools
from typing import Any

import numpy as np
from numpy.typing import NDArray

Array = NDArray[np.floating[Any]]
BACKENDS = ("auto", "cpu", "cuda")  # in the order of farsum_backend


class FarsumError(Exception):
    pass


class Description(ctypes.Structure):
    """A farsum_input or farsum_output in which all but `data` is zero."""

    _fields_ = (("data", ctypes.c_void_p), ("defaults", ctypes.c_int64 * 9))


class Plan:
    def __init__(self, library: str, backend: str, tolerance: float) -> None:
        self.library = ctypes.CDLL(library)
        self.library.farsum_message.restype = self.library.farsum_report_name.restype = ctypes.c_char_p
        self.handle = ctypes.c_void_p()
        if self.library.farsum_plan_create(ctypes.byref(self.handle)):
            raise MemoryError
        self.call("set_backend", BACKENDS.index(backend))
        self.call("set_tolerance", ctypes.c_double(tolerance))

    def call(self, name: str, *arguments: object) -> None:
        if getattr(self.library, f"farsum_{name}")(self.handle, *arguments):
            raise FarsumError(self.library.farsum_message(self.handle).decode())

    def step(self, positions: Array, charges: Array, potential: Array, gradient: Array) -> None:
        """Builds the tree and fills the last two arrays."""
        arrays = (positions, charges, potential, gradient)
        if not all(array.flags.c_contiguous and array.dtype == np.float64 for array in arrays):
            raise ValueError("the arrays must be packed doubles")
        points, *values = (ctypes.byref(Description(array.ctypes.data)) for array in arrays)
        self.call("set_points", ctypes.c_int64(len(charges)), points, ctypes.c_int64(0), None)
        self.call("evaluate", *values)

    def report(self) -> dict[str, float]:
        names = itertools.takewhile(bool, map(self.library.farsum_report_name, itertools.count()))
        items = {}
        for item, name in enumerate(names):
            value = ctypes.c_double()
            self.call("report", item, ctypes.byref(value))
            items[name.decode()] = value.value
        return items

    def close(self) -> None:
        self.library.farsum_plan_destroy(self.handle)
