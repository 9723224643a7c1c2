"""Gaussian charges, against their formulas."""

import math
import unittest

import farsum
import numpy as np
from sums import CHARGES, POSITIONS, N, Q, SumTest

WIDTHS = np.linspace(0, 0.1, N)
GAUSSIAN = {"softening_kernel": "gaussian", "outputs": ("potential", "force", "energy")}


def open_potential(positions, charges, widths):
    r = np.linalg.norm(positions[:, None] - positions, axis=-1)
    np.fill_diagonal(r, np.inf)
    with np.errstate(divide="ignore"):
        return np.vectorize(math.erf)(r / np.hypot.outer(widths, widths) / math.sqrt(2)) / r @ charges


def fourier_potential(positions, charges, widths, edges):
    waves = 2 * np.pi * (np.indices((33, 33, 33)).reshape(3, -1).T - 16) / edges
    waves = waves[waves.any(axis=1)]
    squares = (waves**2).sum(axis=1)
    clouds = np.exp(1j * waves @ positions.T - np.outer(squares, widths**2) / 2)
    whole = 4 * np.pi / np.prod(edges) * ((clouds.conj() @ charges / squares) @ clouds).real
    return whole - charges / (math.sqrt(math.pi) * widths)


class Gaussians(SumTest):
    def test_unequal_widths_and_a_point_charge(self):
        result = farsum.evaluate(POSITIONS, Q, softening=WIDTHS, tol=1e-10, verify=True, **GAUSSIAN)
        self.assert_close(result.potential, open_potential(POSITIONS, Q, WIDTHS), 1e-10)
        self.assertLess(result.report.gradient_error, 1e-10)

    def test_a_batch_of_a_molecule_and_two_small_charged_cells(self):
        batch = np.repeat([0, 1, 2], [N - 20, 12, 8])
        widths = np.where(batch > 0, 2 * WIDTHS[::-1] + 0.1, WIDTHS)
        edges, charges = np.array([[1, 1, 1], [1, 1.1, 1.2], [0.7, 0.8, 1.3]]), np.abs(Q)
        cells = {"cell": edges[:, None] * np.eye(3), "periodic": np.repeat([[False], [True], [True]], 3, 1)}
        for tol in 1e-3, 1e-9:
            result = farsum.evaluate(
                POSITIONS, charges, softening=widths, batch=batch, tol=tol, **cells, **GAUSSIAN
            )
            for system in range(3):
                own = [array[batch == system] for array in (POSITIONS, charges, widths)]
                exact = fourier_potential(*own, edges[system]) if system else open_potential(*own)
                self.assert_close(result.potential[batch == system], exact, tol)
                self.assertAlmostEqual(result.energy[system] / (own[1] @ exact / 2), 1, delta=tol)
        with self.assertRaisesRegex(ValueError, "^softening.*8 times.*system 2"):
            farsum.evaluate(POSITIONS, charges, softening=0.5, batch=batch, **cells, **GAUSSIAN)

    def test_a_frozen_slab_is_linear_in_the_charges(self):
        slab = {"cell": [1, 1, 1], "periodic": (True, True, False)}
        with farsum.Plan(POSITIONS, softening=WIDTHS, tol=1e-4, **slab, **GAUSSIAN) as plan:
            adapted = plan.evaluate(Q).potential
            plan.freeze()
            first, second, both = (plan.evaluate(q).potential for q in (Q, CHARGES[1], Q + CHARGES[1]))
        self.assert_close(first, adapted, 2e-4)
        self.assert_close(first + second, both, 1e-11)


if __name__ == "__main__":
    unittest.main()
