"""Each keyword computes what it says."""

import doctest
import itertools
import unittest

import farsum
import numpy as np
from sums import CHARGES, DIPOLES, FIELDS, POSITIONS, TARGETS, D, N, Q, SumTest, direct, force


class Sums(SumTest):
    def test_defaults(self):
        result = farsum.evaluate(POSITIONS, Q)
        self.assert_fields(result, direct())
        self.assertEqual((result.potential.dtype, result.gradient.dtype), (np.float64, np.float64))
        self.assertEqual((result.hessian, result.force, result.energy), (None, None, None))

    def test_docstring(self):
        (example,) = doctest.DocTestFinder().find(farsum.evaluate, globs={"evaluate": farsum.evaluate})
        self.assertEqual(tuple(doctest.DocTestRunner().run(example)), (0, 1))

    def test_sources_and_targets(self):
        for (charges, dipoles), targets in itertools.product([(Q, None), (None, D), (Q, D)], [None, TARGETS]):
            with self.subTest(charges=charges is Q, dipoles=dipoles is D, targets=targets is TARGETS):
                result = farsum.evaluate(
                    POSITIONS, charges, dipoles, targets=targets, outputs=FIELDS, tol=1e-4, leaf_size=8
                )
                self.assertEqual(result.report.method, "fmm")
                self.assert_fields(result, direct(POSITIONS, charges, dipoles, targets), 1e-4, FIELDS)

    def test_vectors_lead_every_output(self):
        for count in 1, 3:
            names = (*FIELDS, "force", "energy")
            result = farsum.evaluate(POSITIONS, CHARGES[:count], DIPOLES[:count], outputs=names, tol=1e-10)
            self.assertEqual([len(getattr(result, name)) for name in names], [count] * 5)
            for k, (q, d) in enumerate(zip(CHARGES[:count], DIPOLES[:count], strict=True)):
                exact = direct(POSITIONS, q, d)
                for name in FIELDS:
                    self.assert_close(getattr(result, name)[k], exact[name], 1e-10)
                self.assert_close(result.force[k], force(exact, q, d), 1e-9)
                energy = (q @ exact["potential"] + np.vdot(d, exact["gradient"])) / 2
                self.assertAlmostEqual(result.energy[k] / energy, 1, 8)

    def test_force_is_the_energys_slope(self):
        step = np.zeros((N, 3))
        step[7, 1] = 1e-6
        for charges, dipoles in (Q, None), (None, D), (Q, D):
            less, at, more = (
                farsum.evaluate(x, charges, dipoles, outputs=("force", "energy"), prefactor=-2.5, tol=1e-12)
                for x in (POSITIONS - step, POSITIONS, POSITIONS + step)
            )
            self.assertIsInstance(at.energy, float)
            self.assertEqual((at.potential, at.gradient, at.hessian), (None, None, None))
            self.assertAlmostEqual((less.energy - more.energy) / 2e-6 / at.force[7, 1], 1, 5)

    def test_prefactor(self):
        result = farsum.evaluate(POSITIONS, Q, prefactor=-3, outputs="potential")
        self.assert_close(result.potential, -3 * direct()["potential"])

    def test_order_and_method(self):
        for method, precision in ("fmm", "single"), ("treecode", "double"):
            result = farsum.evaluate(POSITIONS, Q, order=9, precision=precision, method=method, leaf_size=8)
            report = result.report
            self.assertEqual((report.method, report.order, report.precision), (method, 9, precision))
            self.assert_fields(result, direct(), 1e-3)

    def test_verify(self):
        plain, verified = (farsum.evaluate(POSITIONS, Q, tol=1e-3, leaf_size=8, verify=v) for v in (0, True))
        self.assertTrue(np.isnan(plain.report.gradient_error))
        self.assertTrue(0 < verified.report.gradient_error <= 1e-3)

    def test_l2_bound(self):
        exact = direct(targets=TARGETS)["potential"]
        result = farsum.evaluate(POSITIONS, Q, targets=TARGETS, tol=1e-3, leaf_size=8, l2_bound=True)
        self.assertLess(np.linalg.norm(result.potential - exact), 1e-3 * np.linalg.norm(exact))

    def test_active(self):
        exact, chosen = direct(dipoles=D), np.array([250, 3, 3, 17])
        mask = np.arange(N) % 7 == 0
        forms = [
            chosen.tolist(),
            chosen.astype("i4"),
            chosen.astype("u1"),
            chosen.astype(">i8"),
            chosen[::-1],
        ]
        for active in *forms, mask, mask.tolist():
            result = farsum.evaluate(POSITIONS, Q, D, active=active, outputs=("potential", "force"))
            self.assert_close(result.potential, exact["potential"][active])
            self.assert_close(result.force, force(exact, Q, D)[active], 1e-5)
        for none in [], np.zeros(N, bool):
            self.assertEqual(
                farsum.evaluate(POSITIONS, CHARGES, active=none, outputs="force").force.shape, (3, 0, 3)
            )

    def test_plummer_softening(self):
        own, theirs = np.linspace(0, 0.2, N), np.linspace(0.3, 0, len(TARGETS))
        for keywords, lengths in (
            ({"softening": 0.1}, 0.1),
            ({"softening": own}, np.maximum(own[:, None], own)),
            ({"softening": 0.1, "targets": TARGETS}, 0.1),
            ({"softening": own, "targets": TARGETS}, own),
            ({"softening": own, "targets": TARGETS, "target_softening": 0.1}, np.maximum(own, 0.1)),
            (
                {"softening": 0.1, "targets": TARGETS, "target_softening": theirs},
                np.maximum(theirs, 0.1)[:, None],
            ),
        ):
            with self.subTest(list(keywords)):
                result = farsum.evaluate(POSITIONS, Q, softening_kernel="plummer", outputs=FIELDS, **keywords)
                exact = direct(targets=keywords.get("targets"), plummer=lengths)
                self.assert_fields(result, exact, names=FIELDS)

    def test_the_spline_is_the_default_kernel(self):
        result = farsum.evaluate([[0, 0, 0]], [1], targets=[[0, 0, 0], [1.5, 0, 0]], softening=0.5, tol=1e-12)
        np.testing.assert_allclose(result.potential, [2, 1 / 1.5], rtol=1e-12)

    def test_no_particles(self):
        nothing = np.empty((0, 3))
        result = farsum.evaluate(nothing, [], outputs=("gradient", "energy"))
        self.assertEqual((result.gradient.shape, result.energy), ((0, 3), 0))
        self.assertEqual(farsum.evaluate(POSITIONS, Q, targets=nothing).gradient.shape, (0, 3))
        np.testing.assert_array_equal(farsum.evaluate(nothing, [], targets=TARGETS).gradient, 0 * TARGETS)


if __name__ == "__main__":
    unittest.main()
