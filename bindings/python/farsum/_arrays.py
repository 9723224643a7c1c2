"""From the caller's arrays to the library's descriptions of them, copying only what cannot be described."""

import contextlib
from collections.abc import Iterable, Iterator
from typing import Any, TypeVar

import numpy as np

from ._kinds import NUMPY, Foreign, Kind, Shape, adopt, fetch
from ._library import TYPES, Input, Output
from ._units import Unit, pure_numbers, split_unit

Description = TypeVar("Description", Input, Output)
_TYPE_CODES = {np.dtype(name): code for code, name in enumerate(TYPES)}  # native byte order only


def _elements_are_apart(shape: Shape, strides: Shape, size: int) -> bool:
    """Whether each axis steps over all that the finer ones span, by whole elements."""
    span = size
    for stride, length in sorted(zip(map(abs, strides), shape, strict=True)):
        if length > 1 and (stride < span or stride % size):
            return False
        span += stride * (length - 1)
    return True


@contextlib.contextmanager
def naming(name: str) -> Iterator[None]:
    """Puts an argument's name before what its conversion raises."""
    try:
        yield
    except (TypeError, ValueError, OverflowError) as error:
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

    @classmethod
    def of(cls, name: str, value: object, has_dimension: bool = False) -> "Array":
        with naming(name):
            numbers, unit = split_unit(value) if has_dimension else (pure_numbers(value), None)
            array = cls(name, *adopt(numbers), unit)
        if not np.can_cast(array.dtype, np.float64, "same_kind"):
            raise ValueError(f"{name}: expected real numbers, not {array.data.dtype}")
        return array

    @classmethod
    def optional(cls, name: str, value: object, has_dimension: bool = False) -> "Array | None":
        return None if value is None else cls.of(name, value, has_dimension)

    def factor_to(self, unit: Unit | None, source: str) -> float:
        """`unit` is that of the arguments `source`, which bare numbers are taken to have."""
        if self.unit and not unit:
            raise ValueError(
                f"{self.name}: has the unit {self.unit}, but there is none on {source} to convert it to; "
                "give units to all, or to none"
            )
        with naming(self.name):
            return self.unit.factor_to(unit) if self.unit and unit else 1

    def convert(self, unit: Unit | None, source: str) -> None:
        if (factor := self.factor_to(unit, source)) != 1:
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

    def describe(self, structure: type[Description], component_axes: int) -> Description | None:
        """The array where it lies, if the library can reach it so. Its axes: [vector,] point, components."""
        if self.dtype not in _TYPE_CODES:
            return None
        description = structure(None, _TYPE_CODES[self.dtype], self.kind.gpu is not None)
        if 0 in self.shape:
            return description
        address, strides = self.kind.locate(self.data)
        size = self.dtype.itemsize
        if address % size or not _elements_are_apart(self.shape, strides, size):
            return None
        point_axis = len(strides) - component_axes - 1
        if component_axes:
            # A matrix is symmetric, so its nine components may run by rows or by columns.
            description.component_stride, *outer = sorted(strides[point_axis + 1 :], key=abs)
            if outer and outer[0] != 3 * description.component_stride:
                return None
        description.data = address
        # The stride of an axis of length 1 is arbitrary.
        description.stride = strides[point_axis] if self.shape[point_axis] > 1 else 0
        description.vector_stride = strides[0] if point_axis and self.shape[0] > 1 else 0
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


def _fetch_strays(arrays: list[Array], kind: Kind) -> None:
    """A foreign array gives way to any other kind that is on a GPU."""
    kinds = [each for each in (kind, *(array.kind for array in arrays)) if each.gpu is not None]
    for array in arrays:
        if kinds and array.kind != min(kinds, key=lambda each: isinstance(each, Foreign)):
            array.fetch_if_foreign()


def leading_kind(arrays: Iterable[Array | None], otherwise: Kind = NUMPY) -> Kind:
    """The kind on the GPU, of which there may be only one; else the first that is not NumPy."""
    others = [array for array in arrays if array and array.kind is not NUMPY]
    _fetch_strays(others, otherwise)
    others = [array for array in others if array.kind is not NUMPY]
    on_gpu = [array for array in others if array.kind.gpu is not None]
    for array in on_gpu[1:]:
        if array.kind != on_gpu[0].kind:
            raise ValueError(f"{array.name}: from {array.kind}, but {on_gpu[0].name} from {on_gpu[0].kind}")
    if on_gpu:
        return on_gpu[0].kind
    return others[0].kind if others and otherwise.gpu is None else otherwise
