"""From the caller's arrays to the library's descriptions of them, copying only what cannot be described."""

from collections.abc import Iterable
from typing import Any, TypeVar

import numpy as np

from ._kinds import NUMPY, Kind, Shape, adopt
from ._library import TYPES, Input, Output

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


class Array:
    """An argument, under the name that messages give it."""

    def __init__(self, name: str, kind: Kind, data: Any) -> None:
        self.name, self.kind, self.data = name, kind, data
        self.shape: Shape = tuple(data.shape)
        self.dtype = kind.dtype(data)

    @classmethod
    def of(cls, name: str, value: object) -> "Array":
        try:
            array = cls(name, *adopt(value))
        except (TypeError, ValueError, OverflowError) as error:
            raise ValueError(f"{name}: {error}") from None
        if not np.can_cast(array.dtype, np.float64, "same_kind"):
            raise ValueError(f"{name}: expected real numbers, not {array.data.dtype}")
        return array

    @classmethod
    def optional(cls, name: str, value: object) -> "Array | None":
        return None if value is None else cls.of(name, value)

    def wrong_shape(self, expected: object) -> ValueError:
        return ValueError(f"{self.name}: expected the shape {expected}, not {self.shape}")

    def as_kind(self, kind: Kind) -> Any:
        return self.data if kind == self.kind else kind.from_numpy(self.kind.to_numpy(self.data))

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
            self.data = self.kind.packed_copy(self.data, "int64" if indices else "float64")
            self.dtype = self.kind.dtype(self.data)
            description = self.describe(Input, component_axes)
            assert description is not None
        description.array = self.data  # so that a copy lives as long
        return description


def leading_kind(arrays: Iterable[Array | None], otherwise: Kind = NUMPY) -> Kind:
    """The kind on the GPU, of which there may be only one; else the first that is not NumPy."""
    foreign = [array for array in arrays if array and array.kind is not NUMPY]
    on_gpu = [array for array in foreign if array.kind.gpu is not None]
    for array in on_gpu[1:]:
        if array.kind != on_gpu[0].kind:
            raise ValueError(f"{array.name}: from {array.kind}, but {on_gpu[0].name} from {on_gpu[0].kind}")
    if on_gpu:
        return on_gpu[0].kind
    return foreign[0].kind if foreign and otherwise.gpu is None else otherwise
