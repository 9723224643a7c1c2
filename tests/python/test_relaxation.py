"""A line search needs an energy whose slope is the force. Skips without SciPy."""

import unittest

import farsum
import numpy as np

try:
    from scipy import optimize, spatial
except ImportError:
    optimize = spatial = None

# Rock salt, in eV and angstroms.
COULOMB, SPACING, REPULSION, DECAY = 14.3996, 2.82, 1100, 0.321
SMALL_FORCE = 1e-5


def relax(side, tol):
    """SciPy's result and farsum's last report, for `side` cubed ions that start off their sites."""
    indices = np.indices((side,) * 3).reshape(3, -1).T
    sites, charges, edge = SPACING * (indices + 0.5), (-1.0) ** indices.sum(axis=1), SPACING * side
    i, j = spatial.KDTree(sites, boxsize=edge).query_pairs(1.01 * SPACING, output_type="ndarray").T
    start = sites + np.random.default_rng(1).normal(0, 0.08, sites.shape)
    plan = farsum.Plan(start, cell=[edge] * 3, prefactor=COULOMB, tol=tol, outputs=("energy", "force"))
    reports = []

    def energy_and_gradient(coordinates):
        positions = coordinates.reshape(-1, 3)
        plan.move(positions)
        result = plan.evaluate(charges)
        reports.append(result.report)
        bonds = positions[i] - positions[j]
        bonds -= edge * np.round(bonds / edge)
        lengths = np.linalg.norm(bonds, axis=1, keepdims=True)
        born = REPULSION * np.exp(-lengths / DECAY)
        forces, pushes = result.force, born / DECAY * bonds / lengths
        np.add.at(forces, i, pushes)
        np.add.at(forces, j, -pushes)
        return result.energy + born.sum(), -forces.ravel()

    options = {"gtol": SMALL_FORCE, "ftol": 0, "maxiter": 150}
    found = optimize.minimize(
        energy_and_gradient, start.ravel(), jac=True, method="L-BFGS-B", options=options
    )
    return found, reports[-1]


@unittest.skipUnless(optimize, "needs scipy")
class RockSalt(unittest.TestCase):
    def assert_relaxes(self, side, method):
        (coarse, report), (fine, _) = relax(side, 1e-5), relax(side, 1e-10)
        self.assertEqual((report.method, report.images), (method, 0))
        for found in coarse, fine:
            self.assertLessEqual(abs(found.jac).max(), SMALL_FORCE)
        self.assertLessEqual(coarse.nfev, 1.2 * fine.nfev)
        np.testing.assert_allclose(coarse.x, fine.x, rtol=0, atol=1e-4)

    def test_by_ewalds_sum(self):
        self.assert_relaxes(4, "direct")

    def test_over_boxes(self):
        self.assert_relaxes(12, "fmm")


if __name__ == "__main__":
    unittest.main()
