"""Batches of systems, against sums in NumPy."""

import unittest

import farsum
import numpy as np
from ewald import ewald, scale_pairs, slab
from sums import CHARGES, DIPOLES, FIELDS, POSITIONS, SumTest, direct
from test_libraries import require

N = 36
X, Q, D = POSITIONS[:N], CHARGES[0, :N], DIPOLES[0, :N]
BATCH = np.array([3, 0, 1] * 12)  # system 2 is empty
CELLS = np.array(
    [[[1.1, 0.1, 0], [0.4, 0.9, -0.2], [-0.3, 0.2, 1.2]], np.diag([1, 1.25, 0]), np.eye(3), np.zeros((3, 3))]
)
FLAGS = np.array([[1, 1, 1], [1, 1, 0], [1, 0, 0], [0, 0, 0]], bool)
MIXED = {"batch": BATCH, "cell": CELLS, "periodic": FLAGS}
TOTALS = ("energy", "virial")


class Batches(SumTest):
    def test_a_crystal_a_slab_and_a_molecule(self):
        result = farsum.evaluate(X, Q, **MIXED, tol=1e-9, prefactor=2, outputs=(*FIELDS[:2], *TOTALS))
        self.assertEqual((result.energy.shape, result.virial.shape), ((4,), (4, 3, 3)))
        self.assertEqual((result.energy[2], abs(result.virial[2]).max()), (0, 0))
        np.testing.assert_allclose(np.trace(result.virial, axis1=1, axis2=2), result.energy, rtol=1e-7)
        first, second, last = (system == BATCH for system in (0, 1, 3))
        for system, rows, exact in (
            (0, first, ewald(X[first], 2 * Q[first], CELLS[0])),
            (3, last, direct(X[last], 2 * Q[last])),
        ):
            self.assert_close(result.potential[rows], exact["potential"], 1e-9)
            self.assert_close(result.gradient[rows], exact["gradient"], 1e-9)
            self.assertAlmostEqual(result.energy[system] / (Q[rows] @ exact["potential"] / 2), 1, 8)
        self.assert_close(
            result.potential[second], slab(X[second], 2 * Q[second], CELLS[1])["potential"], 1e-9
        )

    def test_vectors_dipoles_softening_and_a_subset(self):
        lengths, active = np.linspace(0.01, 0.1, N), BATCH > 0
        keywords = {"softening": lengths, "softening_kernel": "plummer", "active": active, "outputs": FIELDS}
        result = farsum.evaluate(
            X, CHARGES[:, :N], DIPOLES[:, :N], batch=BATCH.astype("u1"), verify=True, **keywords
        )
        rows = BATCH == 3
        exact = direct(
            X[rows],
            CHARGES[2, :N][rows],
            DIPOLES[2, :N][rows],
            None,
            np.maximum.outer(lengths[rows], lengths[rows]),
        )
        for name in FIELDS:
            self.assert_close(getattr(result, name)[2, rows[active]], exact[name])
        self.assertLess(result.report.hessian_error, 1e-6)

    def test_one_cell_for_all_and_exclusions(self):
        rows, pairs, scales = np.flatnonzero(BATCH == 1), np.array([[0, 1], [7, 3]]), np.array([0, 0.5])
        result = farsum.evaluate(
            X, Q, batch=BATCH, cell=[1, 1, 1], exclusions=rows[pairs], exclusion_scales=scales
        )
        exact = scale_pairs(ewald(X[rows], Q[rows], np.eye(3)), X[rows], Q[rows], pairs, scales, np.eye(3))
        self.assert_close(result.gradient[rows], exact["gradient"])

    def test_a_heavy_particle_feels_nothing_of_its_own_images(self):
        """In a box, one of them may lie right at the cutoff."""
        edges = np.random.default_rng(0).uniform(1, 8, (200, 3))
        positions = (edges[:, None] * X[:2]).reshape(-1, 3)
        keywords = {"batch": np.arange(400) // 2, "cell": edges[:, None] * np.eye(3)}
        for periodic in FLAGS[:2]:
            light, heavy = (
                farsum.evaluate(positions, np.tile([first, 1], 200), **keywords, periodic=periodic, tol=tol)
                for first, tol in ((0, 1e-9), (1e6, 1e-4))
            )
            errors = np.linalg.norm(heavy.gradient - light.gradient, axis=1)[::2]
            squares = (positions[::2] - positions[1::2]) ** 2
            scales = np.maximum(np.linalg.norm(light.gradient[::2], axis=1), 1 / squares.sum(1))
            self.assertLess((errors / scales).max(), 1e-4)

    def test_particles_at_one_site_feel_no_force(self):
        keywords = {
            **MIXED,
            "cell": [1, 1.25, 2],
            "batch": np.repeat(range(4), 3),
            "outputs": (*FIELDS, *TOTALS),
        }
        positions = X[[0, 0, 1] * 4]
        whole, parted = (farsum.evaluate(positions, [a, 3 - a, 0] * 4, **keywords) for a in (3, 1))
        for result in whole, parted:
            self.assertEqual(result.report.serial_systems, 0)
            self.assertFalse(result.gradient.reshape(4, 3, 3)[:, :2].any())
        for name in keywords["outputs"]:
            np.testing.assert_allclose(getattr(parted, name), getattr(whole, name), rtol=1e-6, atol=1e-6)

    def test_the_number_of_systems(self):
        for count, keywords in (4, {}), (6, {"batch_size": 6}), (5, {"periodic": np.zeros((5, 3), bool)}):
            result = farsum.evaluate(X, CHARGES[:2, :N], batch=BATCH, outputs="energy", **keywords)
            self.assertEqual(result.energy.shape, (2, count))
        self.assertEqual(farsum.evaluate(X[:0], Q[:0], batch=[], outputs="energy").energy.shape, (0,))

    def test_a_plan_moves_from_batch_to_batch_and_to_one_system(self):
        steps = (
            MIXED,
            {"batch": BATCH % 2, "cell": CELLS[:2], "periodic": FLAGS[:2]},
            {"batch": None, "cell": CELLS[1], "periodic": FLAGS[1]},
            {"batch": BATCH, "cell": None, "periodic": None},
        )
        with farsum.Plan(X, outputs=("force", "energy")) as plan:
            for step in steps:
                for repeat in range(4):
                    plan.move(X, **({} if repeat else step))
                    found, expected = (
                        plan.evaluate(Q),
                        farsum.evaluate(X, Q, outputs=("force", "energy"), **step),
                    )
                    np.testing.assert_array_equal(found.force, expected.force)
                    np.testing.assert_array_equal(found.energy, expected.energy, strict=True)
            self.assertRaisesRegex(ValueError, "^batch.*index 0", plan.move, X, batch=-BATCH)
            np.testing.assert_array_equal(plan.evaluate(Q).energy, expected.energy)

    def test_refusals(self):
        for message, keywords in (
            ("^batch.*shape", {"batch": BATCH[1:]}),
            ("^batch.*integers", {"batch": BATCH / 1}),
            ("^batch.*index 0.*from 0 to 2", {"batch": BATCH, "batch_size": 3}),
            ("^batch.*more than", {"batch": BATCH << 40}),
            ("^batch_size.*count", {"batch": BATCH, "batch_size": 4.5}),
            ("^batch_size.*no batch", {"batch_size": 4}),
            ("^cell.*batch", {"cell": CELLS}),
            ("^cell.*shape", {"batch": BATCH, "cell": CELLS[:, 0]}),
            ("^cell.*4 systems.*batch_size", {**MIXED, "batch_size": 5}),
            ("^cell.*singular.*system 1", {**MIXED, "periodic": None}),
            ("^periodic.*3 systems.*cell", {**MIXED, "periodic": FLAGS[:3]}),
            ("^periodic.*no cell", {**MIXED, "cell": None}),
            ("^targets.*batch", {"batch": BATCH, "targets": X}),
            ("^exclusions.*two systems", {"batch": BATCH, "exclusions": [[0, 1]]}),
            ("^softening.*Plummer.*system 0", {**MIXED, "softening": 0.01, "softening_kernel": "plummer"}),
        ):
            with self.assertRaisesRegex(ValueError, message):
                farsum.evaluate(X, Q, **keywords)

    def test_arrays_stay_on_a_gpu(self):
        cupy = require("cupy", gpu=True)
        names = ("force", *TOTALS)
        on_gpu = {name: cupy.asarray(array) for name, array in MIXED.items()}
        found = farsum.evaluate(cupy.asarray(X), cupy.asarray(Q), cupy.asarray(D), **on_gpu, outputs=names)
        expected = farsum.evaluate(X, Q, D, **MIXED, outputs=names, tol=1e-9)
        self.assertEqual(found.report.backend, "cuda")
        for name in names:
            self.assert_close(getattr(found, name).get(), getattr(expected, name))


if __name__ == "__main__":
    unittest.main()
