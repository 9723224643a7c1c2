"""From the caller's arrays to the library's descriptions of them, copying only what cannot be described."""

import contextlib
import functools
from collections.abc import Iterator, Sequence
from typing import Any, TypeVar

import numpy as np

from ._kinds import NUMPY, Foreign, Kind, Shape, adopt, fetch
from ._library import TYPES, Input, Output
from ._units import Unit, pure_numbers, split_unit

Description = TypeVar("Description", Input, Output)
_TYPE_CODES = {np.dtype(name): code for code, name in enumerate(TYPES)}  # native byte order only
_CONVERSION_ERRORS = (TypeError, ValueError, OverflowError)


def _elements_are_apart(shape: Shape, strides: Shape, size: int) -> bool:
    """Whether each axis steps over all that the finer ones span, by whole elements."""
    span = size
    for stride, length in sorted(zip(map(abs, strides), shape, strict=True)):
        if length > 1 and (stride < span or stride % size):
            return False
        span += stride * (length - 1)
    return True


@functools.lru_cache
def _layout(
    structure: type[Input | Output],
    dtype: np.dtype[Any],
    on_gpu: bool,
    shape: Shape,
    strides: Shape,
    component_axes: int,
) -> bytes | None:
    """An array's description but for its address, if it can have one."""
    if dtype not in _TYPE_CODES:
        return None
    description = structure(None, _TYPE_CODES[dtype], on_gpu)
    if 0 in shape:
        return bytes(description)
    if not _elements_are_apart(shape, strides, dtype.itemsize):
        return None
    point_axis = len(strides) - component_axes - 1
    if component_axes:
        # A matrix is symmetric, so its nine components may run by rows or by columns.
        description.component_stride, *outer = sorted(strides[point_axis + 1 :], key=abs)
        if outer and outer[0] != 3 * description.component_stride:
            return None
    # The stride of an axis of length 1 is arbitrary.
    description.stride = strides[point_axis] if shape[point_axis] > 1 else 0
    description.vector_stride = strides[0] if point_axis and shape[0] > 1 else 0
    return bytes(description)


@contextlib.contextmanager
def naming(name: str) -> Iterator[None]:
    """Puts an argument's name before what its conversion raises."""
    try:
        yield
    except _CONVERSION_ERRORS as error:
        raise ValueError(f"{name}: {error}") from None


class Array:
    """An argument, under the name that messages give it."""

    def __init__(self, name: str, kind: Kind, data: Any, unit: Unit | None = None) -> None:
        self.name, self.unit = name, unit
        self._hold(kind, data)

    def _hold(self, kind: Kind, data: Any) -> None:
        self.kind, self.data = NUMPY if isinstance(data, np.ndarray) else kind, data
        self.shape: Shape = tuple(data.shape)
        self.dtype = self.kind.dtype(data)
        self._place: tuple[int, Shape] | None = None
        self.description: Input | Output | None = None  # once `describe` has made one

    @staticmethod
    def of(name: str, value: object, has_dimension: bool = False) -> "Array":
        try:  # as `naming` does, which takes longer than all the rest
            numbers, unit = split_unit(value) if has_dimension else (pure_numbers(value), None)
            kind, data = adopt(numbers)
            array = Array(name, kind, data, unit)
        except _CONVERSION_ERRORS as error:
            raise ValueError(f"{name}: {error}") from None
        if array.dtype not in _TYPE_CODES and not np.can_cast(array.dtype, np.float64, "same_kind"):
            raise ValueError(f"{name}: expected real numbers, not {array.data.dtype}")
        return array

    @staticmethod
    def optional(name: str, value: object, has_dimension: bool = False) -> "Array | None":
        return None if value is None else Array.of(name, value, has_dimension)

    def factor_to(self, unit: Unit | None, source: str) -> float:
        """`unit` is that of the arguments `source`, which bare numbers are taken to have."""
        if not self.unit:
            return 1
        if not unit:
            raise ValueError(
                f"{self.name}: has the unit {self.unit}, but there is none on {source} to convert it to; "
                "give units to all, or to none"
            )
        with naming(self.name):
            return self.unit.factor_to(unit)

    def convert(self, unit: Unit | None, source: str) -> None:
        if self.unit and (factor := self.factor_to(unit, source)) != 1:
            self._hold(self.kind, self.kind.packed_copy(self.data, "float64") * factor)
        self.unit = unit

    def wrong_shape(self, expected: object) -> ValueError:
        return ValueError(f"{self.name}: expected the shape {expected}, not {self.shape}")

    def as_kind(self, kind: Kind) -> Any:
        is_alike = kind == self.kind and not isinstance(kind, Foreign)
        return self.data if is_alike else kind.from_numpy(self.kind.to_numpy(self.data))

    def fetch_if_foreign(self) -> None:
        if isinstance(self.kind, Foreign):
            with naming(self.name):
                self._hold(NUMPY, fetch(self.kind, self.data))

    def locate(self) -> tuple[int, Shape]:
        """The first element's address, and the strides in bytes. An empty array has neither."""
        if self._place is None:
            self._place = (0, ()) if 0 in self.shape else self.kind.locate(self.data)
        return self._place

    def describe(self, structure: type[Description], component_axes: int) -> Description | None:
        """The array where it lies, if the library can reach it so. Its axes: [vector,] point, components."""
        address, strides = self.locate()
        layout = _layout(
            structure, self.dtype, self.kind.gpu is not None, self.shape, strides, component_axes
        )
        if layout is None or address % self.dtype.itemsize:
            return None
        description = structure.from_buffer_copy(layout)
        description.data, self.description = address, description
        return description

    def as_input(self, component_axes: int = 0, indices: bool = False) -> Input:
        fits = self.dtype.kind == ("i" if indices else "f")
        description = self.describe(Input, component_axes) if fits else None
        if description is None:
            self._hold(self.kind, self.kind.packed_copy(self.data, "int64" if indices else "float64"))
            description = self.describe(Input, component_axes)
            assert description is not None
        description.array = self.data  # so that a copy lives as long
        return description


def _reconcile(arrays: list[Array], otherwise: Kind) -> Kind | None:
    """The leader of several kinds. A foreign array gives way to any other kind that is on a GPU."""
    kinds = [each for each in (otherwise, *(array.kind for array in arrays)) if each.gpu is not None]
    for array in arrays:
        if kinds and array.kind != min(kinds, key=lambda each: isinstance(each, Foreign)):
            array.fetch_if_foreign()
    others = [array for array in arrays if array.kind is not NUMPY]
    on_gpu = [array for array in others if array.kind.gpu is not None]
    for array in on_gpu[1:]:
        if array.kind != on_gpu[0].kind:
            raise ValueError(f"{array.name}: from {array.kind}, but {on_gpu[0].name} from {on_gpu[0].kind}")
    return (on_gpu or others)[0].kind if others else None


def leading_kind(arrays: Sequence[Array | None], otherwise: Kind = NUMPY) -> Kind:
    """The kind on the GPU, of which there may be only one; else the first that is not NumPy."""
    first = None
    for array in arrays:
        if not array or array.kind is NUMPY:
            continue
        first = first or array.kind
        if array.kind is not first or isinstance(first, Foreign):
            first = _reconcile([each for each in arrays if each], otherwise)
            break
    return first if first and (first.gpu is not None or otherwise.gpu is None) else otherwise
