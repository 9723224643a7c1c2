"""farsum.jax.evaluate under jit, grad and vmap."""

import unittest

import farsum
import numpy as np
from derivatives import (
    BATCH,
    CASES,
    CELL,
    CELLS,
    CHARGES,
    PAIRS,
    TOL,
    D,
    Q,
    T,
    X,
    assert_derivatives,
    direction,
    losses,
    slopes,
)
from test_libraries import require


class OnCPU(unittest.TestCase):
    platform = "cpu"

    @classmethod
    def setUpClass(cls):
        cls.jax = jax = require("jax", gpu=cls.platform == "gpu")
        jax.config.update("jax_enable_x64", True)
        jax.config.update("jax_default_device", jax.devices(cls.platform)[0])
        jax.config.update("jax_disable_most_optimizations", True)  # compiling takes longer than these sums

    def test_values_are_those_of_a_plain_sum(self):
        variables, constants = CASES["a cell"]
        found = self.jax.jit(lambda each: farsum.jax.evaluate(**each, **constants))(variables)
        expected = farsum.evaluate(**variables, **constants)
        for name in constants["outputs"]:
            self.assertEqual(getattr(found, name).device.platform, self.platform)
            np.testing.assert_allclose(getattr(found, name), getattr(expected, name), rtol=1e-6)
        self.assertIsNone(found.report)

    def test_derivatives(self):
        """The formulas are shared, and test_torch.py has all the cases."""
        for case in "charges", "active", "targets in a cell", "a slab", "the hessian of dipoles at targets":
            variables, constants = CASES[case]

            def loss(variables, output, constants=constants):
                return losses(farsum.jax.evaluate(**variables, **constants, tol=TOL), np.asarray)[output]

            outputs = losses(farsum.evaluate(**variables, **constants), np.asarray)
            found = self.jax.jit(lambda at, of=outputs: {name: self.jax.grad(loss)(at, name) for name in of})
            with self.subTest(case):
                assert_derivatives(self, variables, constants, self.jax.device_get(found(variables)))

    def test_a_loss_on_the_energys_derivatives(self):
        def energy(positions, cell, charges, dipoles):
            keywords = {"cell": cell, "outputs": "energy", "tol": 1e-9, **PAIRS}
            return farsum.jax.evaluate(positions, charges, dipoles, **keywords).energy

        def loss(charges, dipoles):
            return sum((each**2).sum() for each in self.jax.grad(energy, (0, 1))(X, CELL, charges, dipoles))

        found = self.jax.jit(self.jax.grad(loss, (0, 1)))(Q, D)
        loss, step = self.jax.jit(loss), 1e-4
        ahead, behind = (loss(Q + each * direction(Q), D + each * direction(D)) for each in (step, -step))
        slope = sum(np.vdot(each, direction(each)) for each in self.jax.device_get(found))
        self.assertAlmostEqual(slope / float((ahead - behind) / (2 * step)), 1, 5)

    def test_the_energys_hessian_in_a_scan(self):
        def energy(charges):
            def step(total, positions):
                return total + farsum.jax.evaluate(positions, charges, outputs="energy").energy, None

            return self.jax.lax.scan(step, 0.0, np.stack([X, 2 * X]))[0]

        distances = np.linalg.norm(X[:, None] - X, axis=2) + np.diag(np.inf + Q)
        found = self.jax.jit(self.jax.jacrev(self.jax.jacrev(energy)))(Q)
        np.testing.assert_allclose(found, 1.5 / distances, rtol=1e-6)

    def test_vmap(self):
        def energy(positions, cell):
            return farsum.jax.evaluate(positions, Q, cell=cell, outputs="energy").energy

        systems, cells = np.stack([X, 2 * X[::-1]]), np.stack([CELL, 2 * CELL.T])
        energies, slopes = self.jax.vmap(self.jax.value_and_grad(energy))(systems, cells)
        for k in range(2):
            expected = farsum.evaluate(systems[k], Q, cell=cells[k], outputs=("energy", "force"))
            np.testing.assert_allclose(energies[k], expected.energy, rtol=1e-6)
            np.testing.assert_allclose(-slopes[k], expected.force, rtol=1e-6)

    def test_a_traced_batch(self):
        def loss(positions, cells, batching):
            result = farsum.jax.evaluate(
                positions, Q, cell=cells, **batching, outputs=("energy", "force"), tol=TOL
            )
            return sum(losses(result, np.asarray).values())

        found = self.jax.device_get(self.jax.jit(self.jax.grad(loss, (0, 1)))(X, CELLS, BATCH))
        variables, constants = {**CHARGES, "cell": CELLS}, {**BATCH, "outputs": ("energy", "force")}
        for name, derivative in zip(("positions", "cell"), found, strict=True):
            terms = derivative * direction(variables[name])
            slope = sum(slopes(variables, constants, name).values())
            self.assertLess(abs(terms.sum() - slope), 10 * TOL * abs(terms).sum())

        def energies(batch, size):
            return farsum.jax.evaluate(X, Q, batch=batch, batch_size=size, outputs="energy").energy

        compiled = self.jax.jit(energies, static_argnums=1)
        expected = farsum.evaluate(X, Q, batch=BATCH["batch"], outputs="energy").energy
        np.testing.assert_allclose(compiled(BATCH["batch"], 4), expected, rtol=1e-6)
        self.assertRaisesRegex(ValueError, "^batch_size", compiled, BATCH["batch"], None)

    def test_float32(self):
        def loss(positions, output, **keywords):
            return getattr(farsum.jax.evaluate(positions, Q, outputs=output, **keywords), output)[0].sum()

        expected = self.jax.grad(loss)(X, "force")
        self.jax.config.update("jax_enable_x64", False)
        self.addCleanup(self.jax.config.update, "jax_enable_x64", True)
        found = self.jax.grad(loss)(X.copy(), "force")  # JAX remembers the type that it gave to X itself
        self.assertEqual(found.dtype, np.float32)
        np.testing.assert_allclose(found, expected, atol=1e-5 * np.abs(expected).max())
        self.assertRaisesRegex(ValueError, "^tol.*x64", loss, X, "force", tol=1e-8)
        self.assertRaisesRegex(NotImplementedError, "^tol.*x64.*virial", self.jax.grad(loss), X, "virial")

    def test_refusals(self):
        evaluate, grad = farsum.jax.evaluate, self.jax.grad
        with self.assertRaisesRegex(NotImplementedError, "^softening"):
            grad(lambda length: evaluate(X, Q, softening=length).potential.sum())(0.1)
        with self.assertRaisesRegex(NotImplementedError, "^targets.*dipoles"):
            grad(
                lambda points: evaluate(
                    X, Q, D, targets=points, softening=0.1, outputs="hessian"
                ).hessian.sum()
            )(T)
        self.assertRaisesRegex(ValueError, "^out", evaluate, X, Q, out={"potential": 0 * Q})
        self.assertRaisesRegex(ValueError, "^positions.*shape", evaluate, X.T, Q)
        with self.assertRaisesRegex((ValueError, RuntimeError), "charges.*finite"):
            evaluate(X, np.nan * Q).potential.block_until_ready()


class OnGPU(OnCPU):
    platform = "gpu"


if __name__ == "__main__":
    unittest.main()
