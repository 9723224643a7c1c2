#!/usr/bin/env python3
"""Makes the tables of lib/control/measured.h again.

    measured.py [geometry] [rungs] [--backend cpu|cuda] [-n PARTICLES]

The header has the geometry's figures rounded. The first guesses, which cost only time if they are wrong, are
set to where the error control settles. It minds single targets too, so they differ from these by up to a
factor of about ten.
"""

import argparse
import itertools
from functools import partial
from math import comb
from typing import Any

import farsum
import numpy as np
from binding import Array
from numpy.random import Generator
from shapes import generate
from water import Water

ORDERS = (4, 7, 10, 12, 15, 18, 21, 26, 31, 39, 47, 55)
CELLS = np.array(list(itertools.product(range(-2, 4), repeat=3)), float)  # around one in octant 0
SQUARES = (CELLS**2).sum(axis=1)
AROUND = ((CELLS < 0) | (CELLS > 1)).any(axis=1)  # not in its own group
FAR, INSIDE = SQUARES >= 4, CELLS[:, 0] >= 0  # the latter of a body that has the cell at its face


def show(name: str, *values: Any) -> None:
    print(f"{name:28}", *(f"{value:.2g}" for value in values), flush=True)


def mean_terms(rng: Generator) -> None:
    apart = CELLS[:, None] + rng.random((20000, 3)) - rng.random((20000, 3))
    distance = np.linalg.norm(apart, axis=2)
    beyond = np.maximum(distance, 0.5)  # the gradient of a closer pair rounds on its own scale
    rings = SQUARES == 4, (SQUARES > 4) & (SQUARES <= 6), SQUARES > 6
    for name, square, field in (
        ("potential", distance**-2, (1 / distance).mean(axis=1) / AROUND.sum()),
        ("gradient", beyond**-4, (apart[..., 0] / beyond**3).mean(axis=1) * INSIDE / sum(AROUND & INSIDE)),
    ):
        parts = [square[cells].mean(axis=1).sum() / AROUND.sum() for cells in (~FAR, FAR)]
        show(name, *(square[ring].mean() for ring in rings), *parts, field[~FAR].sum(), field.sum())
    show("FS_BEYOND_NEAR", (1 / SQUARES[FAR]).sum() / (1 / SQUARES[AROUND]).sum())


def even_error(rng: Generator, order: int = 10) -> None:
    """By the norms of M2L's blocks from degree n to degree k, as in lib/sum/ladder.c, for facing cells."""
    squares = ((rng.random((400000, 3)) - 0.5) ** 2).sum(axis=1)
    moment = [np.mean(squares**n) for n in range(order + 9)]
    block = np.zeros((len(moment),) * 2)
    for n, k in itertools.product(range(1, len(moment)), repeat=2):
        block[n, k] = comb(2 * (n + k), 2 * n) / 4 ** (n + k) * moment[n] / (2 * n + 1) * k * moment[k - 1]
    even = block[order + 1 :, : order + 1].sum()
    show("FS_EVEN_ERROR", even / (even + block[:, order + 1 :].sum()))


def near_field(rng: Generator, n: int = 64) -> None:
    sources, targets = 3 * rng.random((2000, 27 * n, 3)) - 1, rng.random((2000, 1, 3))
    inverse = 1 / np.linalg.norm(sources - targets, axis=2)
    terms = rng.choice((-1, 1), inverse.shape) * inverse
    gradient = np.linalg.norm(((terms * inverse**2)[..., None] * (sources - targets)).sum(axis=1), axis=1)
    show("FS_POTENTIAL_BY_CHANCE", np.median(abs(terms.sum(axis=1))) / np.sqrt(n))
    show("FS_POTENTIAL_BY_SIGN", (inverse * (sources > 0).all(axis=2)).sum(axis=1).mean() / n)
    show("FS_CLOSENESS", np.sqrt(np.percentile(gradient, 4)) / np.cbrt(n))


def errors(orders: tuple[int, ...], x: Array, q: Array | None, **options: Any) -> Array:
    """The gradient's rms relative error at each fixed order."""
    exact = farsum.evaluate(x, q, tol=1e-12, **options).gradient
    size = np.linalg.norm(exact, axis=1, keepdims=True)
    found = (farsum.evaluate(x, q, order=order, **options).gradient for order in orders)
    return np.array([np.sqrt((((each - exact) / size) ** 2).sum(axis=1).mean()) for each in found])


def rungs(rng: Generator, n: int, backend: str) -> None:
    """The error control aims at about half the tolerance."""
    masses, (x, q), water = generate("plummer", n), generate("signed_cube", n), Water(n, (1, 1, 1))
    error = partial(errors, backend=backend)
    for order, *each in zip(ORDERS, error(ORDERS, *masses), error(ORDERS, x, q), strict=True):
        show(f"order {order}", *2 * np.array(each))
    usual = partial(error, (10, 12, 15))
    molecules = partial(usual, water.positions, water.charges)
    show("FS_HARDER_BY_DERIVATIVE", *usual(x, None, dipoles=rng.normal(size=(n, 3))) / usual(x, q))
    show("FS_HARDER_BY_EXCLUSIONS", *molecules(exclusions=water.exclusions) / molecules())
    show("FS_HARDER_BY_BACKGROUND", *usual(x, np.ones(n), cell=[1, 1, 1]) / usual(*masses))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("tables", nargs="*", default=["geometry", "rungs"])
    parser.add_argument("--backend", default="cpu")
    parser.add_argument("-n", type=int, default=100_000)
    given = parser.parse_args()
    if "geometry" in given.tables:
        for table in (mean_terms, even_error, near_field):
            table(np.random.default_rng(1))
    if "rungs" in given.tables:
        rungs(np.random.default_rng(1), given.n, given.backend)


if __name__ == "__main__":
    main()
