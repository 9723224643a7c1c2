"""Ewald's sum in NumPy, for a few dozen charges in a cell that is not far from a cube."""

import itertools
import math

import numpy as np

REACH = 5.7  # in screening lengths, where a Gaussian is below 1e-14
erfc = np.vectorize(math.erfc)


def lattice(rows, radius):
    """Its points within `radius` of the origin."""
    counts = np.ceil(radius * np.linalg.norm(np.linalg.inv(rows), axis=0)).astype(int)
    points = np.array(list(itertools.product(*(range(-count, count + 1) for count in counts)))) @ rows
    return points[np.linalg.norm(points, axis=1) <= radius]


def nearest_image(x, cell):
    x = x - np.round(x @ np.linalg.inv(cell)) @ cell
    images = x + np.array(list(itertools.product((-1, 0, 1), repeat=3))) @ cell
    return images[np.linalg.norm(images, axis=1).argmin()]


def ewald(positions, charges, cell, targets=None):
    """Potential and gradient by name, with tin-foil boundaries and a neutralising background."""
    volume = abs(np.linalg.det(cell))
    alpha = 4 / volume ** (1 / 3)
    points = positions if targets is None else targets
    x = points[:, None] - positions
    x -= np.round(x @ np.linalg.inv(cell)) @ cell
    x = x + lattice(cell, REACH / alpha + np.linalg.norm(x, axis=2).max())[:, None, None]
    r = np.linalg.norm(x, axis=3)
    r[r == 0] = np.inf
    screened = erfc(alpha * r) / r
    slope = -(screened + 2 * alpha / np.sqrt(np.pi) * np.exp(-((alpha * r) ** 2))) / r**2

    k = lattice(2 * np.pi * np.linalg.inv(cell).T, 2 * alpha * REACH)
    k = k[k.any(axis=1)]
    squares = (k * k).sum(1)
    weights = 4 * np.pi / volume * np.exp(-squares / (4 * alpha**2)) / squares
    waves = np.exp(1j * points @ k.T) * weights * (charges @ np.exp(-1j * positions @ k.T))

    potential = screened.sum(0) @ charges + waves.real.sum(1) - np.pi * charges.sum() / (volume * alpha**2)
    if targets is None:
        potential -= 2 * alpha / np.sqrt(np.pi) * charges
    return {
        "potential": potential,
        "gradient": np.einsum("nts,s,ntsi->ti", slope, charges, x) - waves.imag @ k,
    }


def slab(positions, charges, cell):
    """Charges that repeat in the xy plane: a stack of distant layers, less its background and zero."""
    stack = np.vstack([cell[:2], [0, 0, np.ptp(positions[:, 2]) + 5 * np.abs(cell[:2]).sum(0).max()]])
    exact, factor = ewald(positions, charges, stack), 2 * np.pi / abs(np.linalg.det(stack))
    z = positions[:, 2, None] - positions[:, 2]
    exact["potential"] -= factor * (z**2 + stack[2, 2] ** 2 / 6) @ charges
    exact["gradient"][:, 2] -= 2 * factor * z @ charges
    return exact


def scale_pairs(exact, positions, charges, pairs, scales, cell=None):
    """`exact` with these pairs scaled on their nearest images."""
    exact = {name: exact[name].copy() for name in ("potential", "gradient")}
    for pair, scale in zip(pairs, np.broadcast_to(scales, len(pairs)), strict=True):
        for i, j in pair, pair[::-1]:
            x = positions[i] - positions[j]
            x = x if cell is None else nearest_image(x, cell)
            change = (scale - 1) * charges[j] / np.linalg.norm(x)
            exact["potential"][i] += change
            exact["gradient"][i] -= change * x / (x @ x)
    return exact
