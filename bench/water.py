"""Boxes of SPC/E water for timing: the liquid's density and disorder, without its hydrogen bonds. In nm."""

from collections.abc import Callable, Sequence
from typing import Any

import farsum
import numpy as np
from binding import Array
from scipy.spatial import KDTree

COULOMB = 138.935457644382  # kJ nm / (mol e^2)
MOLECULES_PER_VOLUME = 33.4
CHARGES = (-0.8476, 0.4238, 0.4238)
HALF_SPAN, HEIGHT = 0.08165, 0.05774  # of the hydrogens, and of the oxygen above their midpoint
JITTER = 0.02  # leaves 0.1 between any two molecules of a large box
BRICK = (1, 1.1, 1.3)
CONVERGED, JUDGED_ATOMS, NEIGHBOURS = 1e-8, 10000, 24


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

    @property
    def options(self) -> dict[str, Any]:
        """For farsum."""
        return {"cell": self.edges, "exclusions": self.exclusions}

    def round_to_floats(self) -> None:
        """So that a peer that takes floats solves the very same problem."""
        for lengths in self.positions, self.edges:
            lengths[:] = lengths.astype(np.float32)

    def gradient_from(self, forces: Array) -> Array:
        """Of the potential, from forces in kJ / (mol nm)."""
        return np.asarray(forces / (-COULOMB * self.charges[:, None]))


def gradient_judge(water: Water, exact: Array) -> Callable[[Array], float]:
    """The contract's measure in a periodic box, at a sample of the atoms."""
    atoms = np.random.default_rng(3).permutation(len(water.charges))[:JUDGED_ATOMS]
    tree = KDTree(water.positions % water.edges, boxsize=water.edges, balanced_tree=False)
    distances, others = tree.query(tree.data[atoms], NEIGHBOURS)
    distances[others // 3 == atoms[:, None] // 3] = np.inf  # the excluded pairs
    largest_terms = (abs(water.charges[others]) / distances**2).max(axis=1)
    wanted = exact[atoms]
    scales = np.maximum(np.linalg.norm(wanted, axis=1), largest_terms)

    def error(gradient: Array) -> float:
        misses = np.linalg.norm(gradient[atoms] - wanted, axis=1)
        return float(np.sqrt(np.mean((misses / scales) ** 2)))

    return error


def converged_judge(water: Water, backend: Any) -> Callable[[Array], float]:
    """For boxes too large for a plain Ewald sum."""
    exact = farsum.evaluate(water.positions, water.charges, **water.options, tol=CONVERGED, backend=backend)
    return gradient_judge(water, exact.gradient)
