"""How molecular terms reach the library, which takes their arrays on the host."""

import math
from typing import Any

import numpy as np

from . import _polar
from ._arrays import Array
from ._exclusions import one_or_each, pair_columns, per_atom
from ._kinds import NUMPY
from ._library import COMBINATIONS, MODIFIERS, PARTS, SPLITS
from ._scalars import choice, real

Calls = dict[str, tuple[object, ...]]

# Each keyword, and one of which it needs to mean anything.
_NEEDS = {
    "sigmas": ("epsilons",),
    "epsilons": ("sigmas",),
    "combination": ("sigmas",),
    "types": ("lennard_jones_table",),
    "lennard_jones_table": ("types",),
    "exceptions": ("sigmas", "types"),
    "exception_sigmas": ("exception_epsilons",),
    "exception_epsilons": ("exceptions",),
    "cutoff": ("sigmas", "types"),
    "modifier": ("cutoff",),
    "switch_distance": ("cutoff",),
    "dispersion_correction": ("cutoff",),
    "split": ("split_distance",),
    "split_distance": ("split",),
    **_polar.NEEDS,
}
KEYWORDS = (*_NEEDS, "part", "quadrupoles", "induced_guess")


def part_to_sum(part: object, given: dict[str, Any]) -> int | None:
    """As a job names it; None for a plan that has only the Coulomb sum."""
    number = choice("part", given.get("part", "all") if part is None else part, PARTS)
    if number and "split" not in given:
        raise ValueError("part: it needs split and split_distance")
    return number if given.keys() & ("sigmas", "types", "split", *_polar.NEEDS) else None


def _wells(given: dict[str, Any]) -> tuple[object, ...]:
    sigmas, epsilons = (per_atom(name, given[name]) for name in ("sigmas", "epsilons"))
    if epsilons.shape != sigmas.shape:
        raise epsilons.wrong_shape(f"{sigmas.shape}, to match the sigmas")
    rule = choice("combination", given.get("combination", COMBINATIONS[0]), COMBINATIONS)
    return sigmas.shape[0], sigmas.as_input(), epsilons.as_input(), rule


def _table(given: dict[str, Any]) -> tuple[object, ...]:
    types, table = (
        per_atom("types", given["types"]),
        Array.of("lennard_jones_table", given["lennard_jones_table"]),
    )
    if types.dtype.kind not in "iu" and types.shape[0]:
        raise ValueError(f"types: expected integers, not {types.data.dtype}")
    if len(table.shape) != 3 or table.shape[0] != 2 or table.shape[1] != table.shape[2]:
        raise table.wrong_shape("(2, T, T), for a and b")
    a, b = np.ascontiguousarray(table.as_kind(NUMPY), dtype=float)
    return types.shape[0], types.as_input(indices=True), len(a), a.ctypes, b.ctypes


def _exceptions(given: dict[str, Any]) -> tuple[object, ...]:
    if "exception_epsilons" in given and "exception_sigmas" not in given:
        raise ValueError("exception_epsilons: it needs exception_sigmas")
    first, second = pair_columns("exceptions", given["exceptions"])
    (count,) = first.shape
    wells = (
        one_or_each(name, given.get(name, 0), count) for name in ("exception_sigmas", "exception_epsilons")
    )
    return (
        count,
        first.as_input(indices=True),
        second.as_input(indices=True),
        *(each.as_input() for each in wells),
    )


def _cutoff(given: dict[str, Any]) -> tuple[object, ...]:
    has_start = "switch_distance" in given
    modifier = choice("modifier", given.get("modifier", "switch" if has_start else "none"), MODIFIERS)
    if has_start != MODIFIERS[modifier].endswith("switch"):
        wish = "takes none" if has_start else "needs one"
        raise ValueError(f"switch_distance: the modifier {MODIFIERS[modifier]!r} {wish}")
    return (
        modifier,
        real("switch_distance", given.get("switch_distance", 0)),
        real("cutoff", given.get("cutoff", math.inf)),
    )


def molecule_settings(given: dict[str, Any]) -> Calls:
    """The arguments of the setters of farsum_molecules.h that these keywords call for."""
    for name, others in _NEEDS.items():
        if name in given and given[name] is not False and not given.keys() & others:
            raise ValueError(f"{name}: it needs {' or '.join(others)}")
    if "sigmas" in given and "types" in given:
        raise ValueError("types: give either a table, or sigmas and epsilons")
    calls: Calls = {}
    for name, setter, arguments in (
        ("sigmas", "set_lennard_jones", _wells),
        ("types", "set_lennard_jones_table", _table),
        ("exceptions", "set_lennard_jones_pairs", _exceptions),
        ("cutoff", "set_cutoff", _cutoff),
        ("frames", "set_frames", _polar.frames),
        ("polarizabilities", "set_polarization", _polar.polarization),
        ("radii", "set_kirkwood", _polar.solvent),
        ("cavity", "set_cavity", _polar.cavity),
    ):
        if name in given:
            calls[setter] = arguments(given)
    if given.get("dispersion_correction"):
        calls["set_dispersion_correction"] = (True,)
    if "split" in given:
        calls["set_split"] = (
            choice("split", given["split"], SPLITS),
            real("split_distance", given["split_distance"]),
        )
    return calls
