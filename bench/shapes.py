"""Seeded inputs that are hard for a fast multipole method, each in its own way."""

from collections.abc import Callable

import numpy as np
from binding import Array
from numpy.random import Generator

Particles = tuple[Array, Array]  # positions and charges
SHAPES: dict[str, Callable[[Generator, int], Particles]] = {}


def shape(make: Callable[[Generator, int], Particles]) -> Callable[[Generator, int], Particles]:
    SHAPES[make.__name__] = make
    return make


def generate(name: str, n: int, seed: int = 1) -> Particles:
    """About n particles in random order, so that the first few are a fair sample."""
    rng = np.random.default_rng(seed)
    positions, charges = SHAPES[name](rng, n)
    order = rng.permutation(len(charges))
    return np.ascontiguousarray(positions[order]), charges[order]


def directions(rng: Generator, n: int) -> Array:
    points = rng.normal(size=(n, 3))
    return np.asarray(points / np.linalg.norm(points, axis=1, keepdims=True))


def grid(n: int) -> Array:
    """An odd number of sites along each edge, so that planes of them lie on the box's middle."""
    side = round(n ** (1 / 3)) | 1
    return np.indices((side,) * 3, dtype=np.float64).reshape(3, -1).T


@shape
def cube(rng: Generator, n: int) -> Particles:
    return rng.random((n, 3)), np.full(n, 1 / n)


@shape
def signed_cube(rng: Generator, n: int) -> Particles:
    return rng.random((n, 3)), rng.uniform(-1, 1, n)


@shape
def plummer(rng: Generator, n: int) -> Particles:
    enclosed = np.cbrt(rng.uniform(0, 0.999, (n, 1)))
    return directions(rng, n) * enclosed / np.sqrt(1 - enclosed**2), np.full(n, 1 / n)


@shape
def sphere(rng: Generator, n: int) -> Particles:
    return directions(rng, n), rng.uniform(-1, 1, n)


@shape
def line(rng: Generator, n: int) -> Particles:
    return rng.random((n, 3)) * (1, 0, 0), np.ones(n)


@shape
def sheet(rng: Generator, n: int) -> Particles:
    return rng.random((n, 3)) * (1, 1, 0), rng.uniform(-1, 1, n)


@shape
def rock_salt(_: Generator, n: int) -> Particles:
    sites = grid(n)
    return sites, 1 - 2 * (sites.sum(axis=1) % 2)


@shape
def mass_lattice(_: Generator, n: int) -> Particles:
    sites = grid(n)
    return sites, np.ones(len(sites))


@shape
def star_and_disc(rng: Generator, n: int) -> Particles:
    radius, angle = 10 ** rng.uniform(-1, 1, n), rng.uniform(0, 2 * np.pi, n)
    positions = radius[:, None] * np.column_stack((np.cos(angle), np.sin(angle), rng.normal(0, 0.02, n)))
    charges = np.full(n, 1e-3 / n)
    positions[0], charges[0] = 0, 1
    return positions, charges


@shape
def heavy_masses(rng: Generator, n: int) -> Particles:
    positions, charges = cube(rng, n)
    charges[:5] = 10
    return positions, charges


@shape
def tight_binaries(rng: Generator, n: int) -> Particles:
    centres, masses = plummer(rng, n // 2)
    partners = centres + directions(rng, n // 2) * 10 ** rng.uniform(-11, -5, (n // 2, 1))
    return np.vstack((centres, partners)), np.tile(masses, 2)


@shape
def nested_decades(rng: Generator, n: int) -> Particles:
    size = 10.0 ** -rng.integers(0, 13, n)
    return rng.normal(size=(n, 3)) * size[:, None], size / n


@shape
def far_clusters(rng: Generator, n: int) -> Particles:
    positions, charges = plummer(rng, n)
    positions[::2] += (1e6, 3e5, 0)
    return positions, charges


@shape
def far_from_origin(rng: Generator, n: int) -> Particles:
    positions, charges = signed_cube(rng, n)
    return positions + np.array((1e9, -3e8, 7e7)), charges


@shape
def cgs(rng: Generator, n: int) -> Particles:
    """A cluster of galaxies in centimetres and grams."""
    positions, charges = plummer(rng, n)
    return 3e24 * positions, 2e48 * charges


@shape
def si(rng: Generator, n: int) -> Particles:
    """Ions in metres and coulombs."""
    return 1e-8 * rng.random((n, 3)), rng.choice((-1.6e-19, 1.6e-19), n)


@shape
def duplicates(rng: Generator, n: int) -> Particles:
    """About four particles on each site, and a twentieth of them all on one."""
    sites = rng.integers(0, n // 4, n)
    sites[: n // 20] = 0
    return rng.random((n // 4, 3))[sites], rng.uniform(0.5, 1.5, n)


@shape
def tracers(rng: Generator, n: int) -> Particles:
    """One particle in a thousand has mass, so that most targets have no near field."""
    positions, charges = cube(rng, n)
    charges[max(n // 1000, 2) :] = 0
    return positions, charges
