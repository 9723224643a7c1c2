"""Periodic cells, exclusions and the virial, against sums in NumPy."""

import itertools
import unittest

import farsum
import numpy as np
from ewald import ewald, scale_pairs, slab
from sums import CHARGES, DIPOLES, POSITIONS, TARGETS, SumTest, direct

N = 24
X, Q, D = 3 * POSITIONS[:N] - 1, CHARGES[0, :N], DIPOLES[0, :N]  # partly outside the cells
NEUTRAL = Q - Q.mean()
BOX = np.diag([1.0, 1.25, 0.9])
SKEWED = np.array([[1.1, 0.1, 0], [0.4, 0.9, -0.2], [-0.3, 0.2, 1.2]])
PAIRS = np.array([[0, 1], [2, 1], [0, 23], [7, 9], [15, 4]])
SCALES = np.array([0, 0.5, 1 / 1.2, 0, -2])
EXCLUDED = {"exclusions": PAIRS, "exclusion_scales": SCALES}


def with_exclusions(positions, charges, cell):
    exact = direct(positions, charges) if cell is None else ewald(positions, charges, cell)
    return scale_pairs(exact, positions, charges, PAIRS, SCALES, cell)


class Cells(SumTest):
    def test_against_ewald(self):
        for cell, charges in (np.eye(3), NEUTRAL), (BOX, Q), (SKEWED, Q), (SKEWED[::-1], abs(Q)):
            exact = ewald(X, charges, cell)
            for tol in 1e-4, 1e-10:
                with self.subTest(cell=cell, tol=tol):
                    self.assert_fields(farsum.evaluate(X, charges, cell=cell, tol=tol), exact, tol)

    def test_targets_and_vectors(self):
        result = farsum.evaluate(X, CHARGES[:, :N], cell=SKEWED, targets=TARGETS[:9])
        self.assert_close(result.gradient[2], ewald(X, CHARGES[2, :N], SKEWED, TARGETS[:9])["gradient"])

    def test_a_dipole_is_two_close_charges(self):
        step = 1e-5
        ends, charges = np.vstack([X + step * D, X - step * D]), np.repeat([0.5, -0.5], N) / step
        result = farsum.evaluate(X, dipoles=D, cell=SKEWED, targets=TARGETS[:9], tol=1e-8)
        self.assert_fields(result, ewald(ends, charges, SKEWED, TARGETS[:9]), 1e-7)

    def test_forms_of_a_cell(self):
        cell = np.diag([1.0, 2, 3])
        expected = farsum.evaluate(X, Q, cell=cell)
        for form in [1, 2, 3], cell.tolist(), cell.astype(">f4"), cell.astype(int):
            self.assert_same(farsum.evaluate(X, Q, cell=form, periodic=np.ones(3, bool)), expected)
        self.assert_same(farsum.evaluate(X, Q, cell=SKEWED.copy("F")), farsum.evaluate(X, Q, cell=SKEWED))

    def test_no_periodic_row_means_open_space(self):
        for cell in None, np.zeros((3, 3)), BOX:
            self.assert_same(farsum.evaluate(X, Q, cell=cell, periodic=[False] * 3), farsum.evaluate(X, Q))

    def test_a_slab(self):
        cell = np.array([[1, 0, 0], [0.3, 0.8, 0], [0, 0, 0]])
        for charges in NEUTRAL, abs(Q):
            result = farsum.evaluate(X, charges, cell=cell, periodic=(True, True, False), tol=1e-9)
            self.assert_fields(result, slab(X, charges, cell), 1e-9)

    def test_a_chain_along_each_axis(self):
        for axis in np.eye(3, dtype=int):
            result = farsum.evaluate([0 * axis, axis], [1, -1], cell=2 * axis, periodic=axis, tol=1e-12)
            np.testing.assert_allclose(result.potential, np.log(4) * np.array([-1, 1]), rtol=1e-12)

    def test_a_charged_wire(self):
        result = farsum.evaluate([[0, 0, 0]], [1], cell=[3, 0, 0], periodic=(True, False, False), tol=1e-12)
        np.testing.assert_allclose(result.potential, 2 / 3 * (np.euler_gamma - np.log(2)), rtol=1e-12)

    def test_the_report(self):
        self.assertEqual(farsum.evaluate(X, Q, cell=BOX, **EXCLUDED).report.images, 0)
        report = farsum.evaluate(X, Q, cell=BOX, **EXCLUDED, leaf_size=32, verify=True).report
        self.assertIsInstance(report.images, int)
        self.assertGreater(min(report.images, report.image_seconds, report.exclusion_seconds), 0)
        self.assertLessEqual(report.gradient_error, 1e-6)
        self.assertEqual(farsum.evaluate(X, Q).report.images, 0)


class Moves(SumTest):
    def test_the_cell_changes_and_the_rest_stays(self):
        state = {"cell": BOX, "periodic": (True, False, True), **EXCLUDED}
        plan = farsum.Plan(X + 1, **state)
        for change in {}, {"cell": SKEWED}, {}, {"cell": None}, {"cell": BOX}:
            plan.move(X, **change)
            state |= change
            fresh = EXCLUDED if state["cell"] is None else state
            self.assert_same(plan.evaluate(NEUTRAL), farsum.evaluate(X, NEUTRAL, **fresh))

    def test_an_open_plan_takes_a_cell_and_reads_it_again(self):
        plan, cell = farsum.Plan(X), BOX.copy()
        plan.move(X, cell=cell)
        cell *= 1.01
        plan.move(X)
        self.assert_fields(plan.evaluate(Q), ewald(X, Q, cell))

    def test_a_refusal_keeps_the_points(self):
        plan = farsum.Plan(X, cell=BOX, **EXCLUDED)
        expected = plan.evaluate(Q)
        for name, positions, keywords in (
            ("cell", X + 0.1, {"cell": np.ones((3, 3))}),
            ("cell", X + 0.1, {"cell": np.eye(2)}),
            ("positions", X[:, :2], {"cell": SKEWED}),
            ("positions", X * np.nan, {"cell": BOX}),
            ("exclusions", X[:-1], {}),
            ("targets|exclusions", X, {"targets": TARGETS}),
        ):
            with self.subTest(name):
                self.assertRaisesRegex(ValueError, f"^({name}):", plan.move, positions, **keywords)
                self.assert_same(plan.evaluate(Q), expected)

    def test_a_cell_that_came_with_refused_points_is_not_kept(self):
        plan = farsum.Plan(X, cell=BOX)
        expected = plan.evaluate(Q)
        self.assertRaises(ValueError, plan.move, X * np.nan, cell=SKEWED)
        self.assertRaisesRegex(farsum.Error, "move it again", plan.evaluate, Q)
        plan.move(X)
        self.assert_same(plan.evaluate(Q), expected)


class Exclusions(SumTest):
    def test_open_and_periodic(self):
        for cell in None, BOX, SKEWED:
            with self.subTest(cell=cell):
                result = farsum.evaluate(X, Q, cell=cell, **EXCLUDED, tol=1e-9)
                self.assert_fields(result, with_exclusions(X, Q, cell), 1e-9)

    def test_one_scale_or_none(self):
        for scale in None, 0.5:
            result = farsum.evaluate(X, Q, exclusions=PAIRS, exclusion_scales=scale)
            self.assert_fields(result, scale_pairs(direct(X, Q), X, Q, PAIRS, scale or 0))

    def test_forms_of_the_pairs(self):
        expected = farsum.evaluate(X, Q, **EXCLUDED)
        typed = (PAIRS.astype(dtype) for dtype in ("i4", "u1", ">i8"))
        for pairs in PAIRS.tolist(), PAIRS.copy("F"), PAIRS[:, ::-1], *typed:
            self.assert_same(farsum.evaluate(X, Q, exclusions=pairs, exclusion_scales=list(SCALES)), expected)
        for pairs in [], PAIRS[:0]:
            self.assert_same(
                farsum.evaluate(X, Q, exclusions=pairs, exclusion_scales=[]), farsum.evaluate(X, Q)
            )

    def test_the_pairs_are_not_read_again(self):
        pairs, scales = PAIRS.copy(), SCALES.copy()
        plan = farsum.Plan(X + 1, exclusions=pairs, exclusion_scales=scales)
        pairs[:], scales[:] = -1, np.nan
        plan.move(X)
        self.assert_fields(plan.evaluate(Q), with_exclusions(X, Q, None))


class Virial(SumTest):
    def test_against_the_energy_under_strain(self):
        def energy(strain, cell):
            stretch = np.eye(3) + strain
            return (
                Q @ with_exclusions(X @ stretch, Q, None if cell is None else cell @ stretch)["potential"] / 2
            )

        step = 1e-5
        for cell in None, SKEWED:
            result = farsum.evaluate(X, Q, cell=cell, **EXCLUDED, outputs=("energy", "virial"), tol=1e-10)
            self.assertAlmostEqual(result.energy / energy(0, cell), 1, 9)
            self.assertAlmostEqual(result.virial.trace() / result.energy, 1, 8)
            for i, j in itertools.combinations_with_replacement(range(3), 2):
                strain = step * np.outer(np.eye(3)[i], np.eye(3)[j])
                expected = (energy(-strain, cell) - energy(strain, cell)) / (2 * step)
                np.testing.assert_allclose(result.virial[[i, j], [j, i]], expected, atol=1e-7)

    def test_vectors_and_the_prefactor(self):
        result = farsum.evaluate(X, [Q, 2 * Q], cell=BOX, outputs="virial", prefactor=-3, tol=1e-9)
        single = farsum.evaluate(X, Q, cell=BOX, outputs="virial", tol=1e-9).virial
        np.testing.assert_allclose(result.virial, [-3 * single, -12 * single], atol=1e-6)
        self.assertEqual((single.shape, result.energy, result.potential), ((3, 3), None, None))


if __name__ == "__main__":
    unittest.main()
