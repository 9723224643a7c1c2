"""Quantities of astropy, OpenMM, pint and unyt. None is imported unless the caller has done so already."""

import functools
import sys
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np


@dataclass(frozen=True)
class _Library:
    module: str
    quantity: str  # the name of its class
    split: Callable[[Any], tuple[Any, Any]]  # a quantity's numbers, in place where possible, and its unit
    converter: str  # the method that gives its numbers in another unit


_LIBRARIES = (
    _Library("astropy.units", "Quantity", lambda q: (q.value, q.unit), "to_value"),
    _Library("openmm.unit", "Quantity", lambda q: (q.value_in_unit(q.unit), q.unit), "value_in_unit"),
    _Library("pint", "Quantity", lambda q: (q.magnitude, q.units), "m_as"),
    _Library("unyt", "unyt_array", lambda q: (q.ndview, q.units), "to_value"),
)


@dataclass(frozen=True)
class Unit:
    library: _Library
    own: Any  # the library's object

    def __str__(self) -> str:
        return str(self.own)

    def _alike(self, other: "Unit") -> Any:
        if other.library != self.library:
            raise ValueError(f"the unit {other} is from {other.library.module}, but {self} is not")
        return other.own

    def __mul__(self, other: "Unit") -> "Unit":
        return Unit(self.library, self.own * self._alike(other))

    def __pow__(self, power: int) -> "Unit":
        return Unit(self.library, self.own**power)

    def factor_to(self, other: "Unit") -> float:
        target = self._alike(other)
        if self.own == target:
            return 1
        try:
            return float(getattr(1.0 * self.own, self.library.converter)(target))
        except Exception:  # each library has its own
            raise ValueError(f"the unit {self} cannot be converted to {other}") from None


def _imported() -> Iterator[tuple[_Library, type]]:
    for library in _LIBRARIES:
        if quantity := getattr(sys.modules.get(library.module), library.quantity, None):
            yield library, quantity


def _split_items(items: Any, libraries: list[tuple[_Library, type]]) -> tuple[Any, Unit | None]:
    if all(type(item) in (float, int) for item in items):
        return items, None
    parts = [_split(item, libraries) for item in items]
    common = parts[0][1]
    if any((unit is None) != (common is None) for _, unit in parts):
        raise ValueError("only some of the elements have a unit")
    if common is None:
        return items, None
    return [
        np.multiply(numbers, unit.factor_to(common), dtype=float) for numbers, unit in parts if unit
    ], common


def _split(value: Any, libraries: list[tuple[_Library, type]]) -> tuple[Any, Unit | None]:
    for library, quantity in libraries:
        if isinstance(value, quantity):
            numbers, unit = library.split(getattr(value, "physical", value))  # astropy has logarithmic units
            return numbers, Unit(library, unit)
    if isinstance(value, list | tuple):
        return _split_items(value, libraries)
    return value, None


@functools.lru_cache
def _may_have_unit(cls: type) -> bool:
    """No later import changes the answer, as a class's bases are older than it."""
    column = getattr(sys.modules.get("astropy.table"), "Column", None)
    return cls is column or issubclass(cls, (list, tuple, *(quantity for _, quantity in _imported())))


def split_unit(value: Any) -> tuple[Any, Unit | None]:
    """The bare numbers, and their unit if they have one. A list may hold quantities."""
    if not _may_have_unit(value.__class__):
        return value, None
    table = sys.modules.get("astropy.table")
    if table and type(value) is table.Column and value.unit is not None:
        value = value.quantity
    libraries = list(_imported())
    return _split(value, libraries) if libraries else (value, None)


def pure_numbers(value: Any) -> Any:
    """For an argument that has no dimension."""
    numbers, unit = split_unit(value)
    if unit is None:
        return numbers
    try:
        factor = unit.factor_to(unit**0)
    except ValueError:
        raise ValueError(
            f"expected plain numbers, not the unit {unit}; results are plain too, in the units of the "
            "positions and charges"
        ) from None
    return numbers if factor == 1 else np.multiply(numbers, factor, dtype=float)
