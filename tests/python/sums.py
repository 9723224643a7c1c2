"""A direct sum in NumPy, and the particles that the package's tests share."""

import unittest

import numpy as np

N = 300
_random = np.random.default_rng(6)
POSITIONS = _random.random((N, 3))
TARGETS = 2 * _random.random((70, 3)) - 0.5
CHARGES = _random.normal(size=(3, N))
DIPOLES = 0.1 * _random.normal(size=(3, N, 3))
Q, D = CHARGES[0], DIPOLES[0]
FIELDS = ("potential", "gradient", "hessian")


def direct(positions=POSITIONS, charges=Q, dipoles=None, targets=None, plummer=0):
    """Potential, gradient and Hessian by name. `plummer` is a length for each pair, or for all."""
    x = (positions if targets is None else targets)[:, None] - positions
    squared = (x * x).sum(-1) + plummer**2
    if targets is None:
        np.fill_diagonal(squared, np.inf)
    q = np.zeros(len(positions)) if charges is None else charges
    d = np.zeros_like(positions) if dipoles is None else dipoles
    r1, r3, r5, r7 = (squared ** (-power / 2) for power in (1, 3, 5, 7))
    along = (x * d).sum(-1)
    radial = -q * r3 - 3 * along * r5
    mixed = np.einsum("ts,tsi,sj->tij", -3 * r5, x, d)
    hessian = np.einsum("ts,tsi,tsj->tij", 3 * q * r5 + 15 * along * r7, x, x)
    return {
        "potential": (q * r1 + along * r3).sum(1),
        "gradient": np.einsum("ts,tsi->ti", radial, x) + r3 @ d,
        "hessian": hessian + mixed + mixed.swapaxes(1, 2) + radial.sum(1)[:, None, None] * np.eye(3),
    }


def force(exact, charges, dipoles):
    return -charges[:, None] * exact["gradient"] - np.einsum("nij,nj->ni", exact["hessian"], dipoles)


class SumTest(unittest.TestCase):
    def assert_close(self, values, exact, tol=1e-6):
        """The rms of each row's error, over its size or the median size, is within `tol`."""
        self.assertEqual(tuple(values.shape), exact.shape)
        rows = len(exact), -1
        sizes = np.linalg.norm(exact.reshape(rows), axis=1)
        errors = np.linalg.norm((values - exact).reshape(rows), axis=1) / np.maximum(sizes, np.median(sizes))
        self.assertLessEqual(np.sqrt(np.mean(errors**2)), tol)

    def assert_fields(self, result, exact, tol=1e-6, names=FIELDS[:2]):
        for name in names:
            self.assert_close(getattr(result, name), exact[name], tol)

    def assert_same(self, result, other):
        np.testing.assert_array_equal(result.potential, other.potential)
        np.testing.assert_array_equal(result.gradient, other.gradient)
