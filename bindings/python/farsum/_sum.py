"""One sum in the form that the frameworks differentiate, and what a framework must supply for that."""

import json
from collections.abc import Callable, Collection
from typing import Any, NamedTuple

from ._evaluation import MULTIPOLE_SHAPES, NAMES, ROW_SHAPES, TOTAL_SHAPES
from ._kinds import Shape

# What the library itself returns; the force is made from these.
OUTPUTS = tuple(name for name in NAMES if name not in ("force", "energy_terms", *MULTIPOLE_SHAPES))
Arrays = dict[str, Any]


class Sum(NamedTuple):
    """Arrays of one framework, or None. Charges, dipoles and outputs have the leading axis of K vectors."""

    positions: Any
    charges: Any
    dipoles: Any
    targets: Any
    cell: Any  # (3, 3) or (B, 3, 3), with zeros in the rows that do not repeat
    softening: Any
    target_softening: Any  # None only if all points have the same length, or there are no targets
    exclusions: Any
    exclusion_scales: Any
    batch: Any
    periodic: Any  # (B, 3), if and only if there is a batch; a lone system's is among the settings
    quadrupoles: Any  # of six components; only in a backward pass, beside dipoles

    @property
    def vectors(self) -> Any:
        return (self.dipoles if self.charges is None else self.charges).shape[0]

    @property
    def points(self) -> Any:
        """Where the results are."""
        return self.positions if self.targets is None else self.targets

    def shape_of(self, output: str) -> Shape:
        if output in TOTAL_SHAPES:
            systems = () if self.batch is None else self.periodic.shape[:1]
            return (self.vectors, *systems, *TOTAL_SHAPES[output])
        return (self.vectors, self.points.shape[0], *ROW_SHAPES[output])


class Framework(NamedTuple):
    """`run` takes a Sum, the other keywords as text, and the outputs' names. It can be differentiated."""

    xp: Any  # torch or jax.numpy
    run: Callable[[Sum, str, tuple[str, ...]], Arrays]
    constant: Callable[[Any], Any]  # the same values, without a derivative
    floats: Callable[[str, Any, Any], Any]  # an argument by name, in the widest type, beside a given array
    array: Callable[[str, Any], Any]  # an argument by name, in its own type and place
    take: Callable[[Any, Any], Any]  # rows of the second axis
    add_up: Callable[[Any, Any, Any], Any]  # rows of the first, by their indices, into so many


def in_order(names: Collection[str]) -> tuple[str, ...]:
    return tuple(name for name in OUTPUTS if name in names)


def encode(keywords: dict[str, Any]) -> str:
    """Text is a constant to both frameworks' compilers."""
    return json.dumps(keywords, sort_keys=True, default=lambda number: number.item())


def decode(settings: str) -> dict[str, Any]:
    keywords: dict[str, Any] = json.loads(settings)
    return keywords
