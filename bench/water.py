"""Boxes of SPC/E water for timing: the liquid's density and disorder, without its hydrogen bonds. In nm."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from binding import Array

MOLECULES_PER_VOLUME = 33.4
CHARGES = (-0.8476, 0.4238, 0.4238)
HALF_SPAN, HEIGHT = 0.08165, 0.05774  # of the hydrogens, and of the oxygen above their midpoint
JITTER = 0.02  # leaves 0.1 between any two molecules of a large box


def _centres(molecules: int, edges: Array, rng: np.random.Generator) -> Array:
    """Sites of a grid with a few left empty. Each row and layer slides, so that no tree lines up with it."""
    layers, rows, columns = np.ceil(edges[::-1] * MOLECULES_PER_VOLUME ** (1 / 3)).astype(int)
    z, y, x = np.indices((layers, rows, columns)) + 0.5
    x = (x / columns + rng.random((layers, rows, 1))) % 1
    y = (y / rows + rng.random((layers, 1, 1))) % 1
    sites = np.stack([x, y, z / layers], axis=-1).reshape(-1, 3) * edges
    taken = rng.permutation(len(sites)) < molecules
    return np.asarray(sites[taken] + rng.uniform(-JITTER, JITTER, (molecules, 3)))


def _unit(vectors: Array) -> Array:
    return np.asarray(vectors / np.linalg.norm(vectors, axis=1, keepdims=True))


class Water:
    """Whole molecules, each O, H, H, that fill a brick whose edges are in these proportions."""

    def __init__(self, atoms: int, proportions: Sequence[float]) -> None:
        molecules, rng = atoms // 3, np.random.default_rng(1)
        scale = (molecules / MOLECULES_PER_VOLUME / np.prod(proportions)) ** (1 / 3)
        self.edges: Array = scale * np.array(proportions)
        centres = _centres(molecules, self.edges, rng)
        axis = _unit(rng.normal(size=(molecules, 3)))
        across = HALF_SPAN * _unit(np.cross(axis, rng.normal(size=(molecules, 3))))
        self.positions: Array = np.hstack(
            [centres + HEIGHT * axis, centres + across, centres - across]
        ).reshape(-1, 3)
        self.charges: Array = np.tile(CHARGES, molecules)
        self.exclusions: Any = (3 * np.arange(molecules)[:, None] + [0, 1, 0, 2, 1, 2]).reshape(-1, 2)
