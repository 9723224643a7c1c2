"""How frames, polarizabilities and Kirkwood's solvent reach the library."""

from typing import Any

import numpy as np

from ._arrays import Array
from ._exclusions import one_or_each, per_atom
from ._kinds import NUMPY
from ._library import FRAMES, POLARIZATIONS, Input
from ._scalars import choice, real

WATER_DIELECTRIC = 78.3

# Each keyword, and one of which it needs to mean anything.
NEEDS = {
    "frames": ("frame_atoms",),
    "frame_atoms": ("frames",),
    "polarizabilities": ("polarizabilities",),
    "polarization": ("polarizabilities",),
    "tholes": ("polarizabilities",),
    "dampings": ("polarizabilities",),
    "radii": ("radii",),
    "solvent_dielectric": ("radii",),
    "descreening_radii": ("radii",),
    "descreening_scales": ("radii",),
    "descreening_offset": ("radii",),
    "cavity": ("radii",),
}


def _optional(given: dict[str, Any], name: str, count: int) -> Input | None:
    return one_or_each(name, given[name], count).as_input() if name in given else None


def _kinds(frames: object, count: int) -> Array:
    names = np.asarray(frames) if isinstance(frames, str | list | tuple | np.ndarray) else None
    if names is not None and names.dtype.kind == "U":
        distinct, which = np.unique(names, return_inverse=True)
        frames = np.array([choice("frames", str(each), FRAMES) for each in distinct])[
            which.reshape(names.shape)
        ]
    kinds = one_or_each("frames", frames, count)
    if kinds.dtype.kind not in "iu" and count:
        raise ValueError(f"frames: expected names or integers, not {kinds.data.dtype}")
    return kinds


def frames(given: dict[str, Any]) -> tuple[object, ...]:
    atoms = Array.of("frame_atoms", given["frame_atoms"])
    if atoms.shape[1:] != (3,):
        raise atoms.wrong_shape("(N, 3), for the z, x and y atoms")
    count = atoms.shape[0]
    if atoms.dtype.kind not in "iu" and count:
        raise ValueError(f"frame_atoms: expected integers, not {atoms.data.dtype}")
    columns = (
        _kinds(given["frames"], count),
        *(Array(atoms.name, NUMPY, each) for each in atoms.as_kind(NUMPY).T),
    )
    return count, *(each.as_input(indices=True) for each in columns)


def polarization(given: dict[str, Any]) -> tuple[object, ...]:
    volumes = per_atom("polarizabilities", given["polarizabilities"])
    (count,) = volumes.shape
    kind = choice("polarization", given.get("polarization", POLARIZATIONS[0]), POLARIZATIONS)
    return (
        count,
        kind,
        volumes.as_input(),
        _optional(given, "tholes", count),
        _optional(given, "dampings", count),
    )


def solvent(given: dict[str, Any]) -> tuple[object, ...]:
    radii = per_atom("radii", given["radii"])
    (count,) = radii.shape
    return (
        count,
        real("solvent_dielectric", given.get("solvent_dielectric", WATER_DIELECTRIC)),
        radii.as_input(),
        _optional(given, "descreening_radii", count),
        _optional(given, "descreening_scales", count),
        real("descreening_offset", given.get("descreening_offset", 0)),
    )


def cavity(given: dict[str, Any]) -> tuple[object, ...]:
    values = Array.of("cavity", given["cavity"])
    if values.shape != (3,):
        raise values.wrong_shape("(3,), for the tension, the probe and the offset")
    return tuple(map(float, values.as_kind(NUMPY)))
