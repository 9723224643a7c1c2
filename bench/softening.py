#!/usr/bin/env python3
"""What softening costs where lengths span many particles, as multiples of the same sum without it.

Times include the tree, and the measured error follows each in brackets, as a multiple of the tolerance.
Lengths are the spline's, in scale radii, unless the name says Plummer.
"""

import argparse
import importlib
from collections.abc import Callable
from typing import Any

import farsum
import numpy as np
from binding import Array
from features import Keywords, measured_error, median_seconds
from results import print_heading, print_line
from shapes import generate

Galaxy = tuple[Array, Array, Keywords]  # positions, masses and softening
Radii = Array | float


def hernquist(rng: np.random.Generator, n: int, scale: Radii = 1.0) -> Array:
    """The inner 98% of the mass."""
    directions = rng.normal(size=(n, 3))
    radii = scale / (rng.uniform(0, 0.98, n) ** -0.5 - 1)
    return np.asarray(directions * (radii / np.linalg.norm(directions, axis=1))[:, None])


def spacing(rng: np.random.Generator, positions: Array, count: float, scale: float = 1) -> Array:
    """Among so many particles of such a sphere, with the scatter of an estimate from their neighbours."""
    radii = np.linalg.norm(positions, axis=1)
    volumes = 2 * np.pi * radii * (radii + scale) ** 3 / (count * scale)
    return np.asarray(np.cbrt(volumes) * rng.lognormal(0, 0.07, len(radii)))


def bulge(rng: np.random.Generator, n: int) -> Galaxy:
    return hernquist(rng, n), np.ones(n), {"softening": 0.5}


def plummers_law(rng: np.random.Generator, n: int) -> Galaxy:
    return *generate("plummer", n), {"softening": 0.05, "softening_kernel": "plummer"}


def three_species(rng: np.random.Generator, n: int) -> Galaxy:
    scales, masses, lengths = np.array([[1, 1, 0.1], [3, 2, 0.3], [20, 30, 1]])[rng.integers(3, size=n)].T
    return hernquist(rng, n, scales), masses.copy(), {"softening": lengths.copy()}


def adaptive(rng: np.random.Generator, n: int) -> Galaxy:
    positions = hernquist(rng, n)
    return positions, np.ones(n), {"softening": np.maximum(0.8 * spacing(rng, positions, n), 0.2)}


def adaptive_plummer(rng: np.random.Generator, n: int) -> Galaxy:
    positions, masses, spline = adaptive(rng, n)
    return positions, masses, {"softening": 0.3 * spline["softening"], "softening_kernel": "plummer"}


def stars_gas_and_halo(rng: np.random.Generator, n: int) -> Galaxy:
    scales, masses, lengths = np.array([[1, 1, 0.1], [2, 1, 0], [10, 10, 0.5]])[rng.integers(3, size=n)].T
    positions = hernquist(rng, n, scales)
    of_gas = np.maximum(0.8 * spacing(rng, positions, n / 3, 2), 0.02)
    return positions, masses.copy(), {"softening": np.where(lengths > 0, lengths, of_gas)}


def by_mass(rng: np.random.Generator, n: int) -> Galaxy:
    masses = rng.lognormal(0, 0.5, n)
    return hernquist(rng, n), masses, {"softening": 0.2 * np.cbrt(masses)}


def two_decades(rng: np.random.Generator, n: int) -> Galaxy:
    return hernquist(rng, n), np.ones(n), {"softening": 10 ** rng.uniform(-2, 0, n)}


GALAXIES: tuple[Callable[[np.random.Generator, int], Galaxy], ...] = (
    bulge,
    plummers_law,
    three_species,
    adaptive,
    adaptive_plummer,
    stars_gas_and_halo,
    by_mass,
    two_decades,
)


def cost(galaxy: Galaxy, tol: float, backend: Any) -> str:
    library = importlib.import_module("cupy" if backend == "cuda" else "numpy")
    positions, charges = library.asarray(galaxy[0]), {"charges": library.asarray(galaxy[1])}
    plain = {"positions": positions, "tol": tol, "backend": backend}
    softened = plain | {key: library.asarray(of) if np.ndim(of) else of for key, of in galaxy[2].items()}
    seconds = []
    for options in softened, plain:
        with farsum.Plan(**options, threads=1) as plan:
            seconds.append(median_seconds(plan, positions, charges))
    return f"{seconds[0] / seconds[1]:.2g} ({measured_error(softened, charges) / tol:.2f})"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("backend", choices=("cpu", "cuda"), help="cpu is one core, and cuda needs CuPy")
    parser.add_argument("-n", type=float, default=1e6)
    parser.add_argument("--tol", type=float, nargs="+", default=(1e-3, 1e-6))
    parser.add_argument("--only", nargs="+", choices=[make.__name__ for make in GALAXIES])
    given = parser.parse_args()
    print_heading(["galaxy", *(f"tol {tol:g}" for tol in given.tol)])
    for make in GALAXIES:
        if not given.only or make.__name__ in given.only:
            galaxy = make(np.random.default_rng(1), int(given.n))
            print_line([make.__name__, *(cost(galaxy, tol, given.backend) for tol in given.tol)])


if __name__ == "__main__":
    main()
