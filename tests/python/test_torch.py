"""farsum.evaluate under PyTorch's autograd and torch.compile."""

import re
import runpy
import sys
import unittest
from pathlib import Path
from unittest import mock

import farsum
import numpy as np
from derivatives import BATCH, BOTH, CASES, CELL, CELLS, PAIRS, TOL, D, Q, T, X, assert_derivatives, losses
from sums import SumTest
from test_libraries import require

ROOT = Path(__file__).parents[2]


class OnCPU(SumTest):
    device = "cpu"

    @classmethod
    def setUpClass(cls):
        cls.torch = require("torch", gpu=cls.device == "cuda")

    def put(self, values):
        return self.torch.tensor(values, device=self.device)

    def leaves(self, *arrays):
        return [self.put(array).requires_grad_() for array in arrays]

    def test_every_output_by_every_argument(self):
        for case, (variables, constants) in CASES.items():
            with self.subTest(case):
                leaves = dict(zip(variables, self.leaves(*variables.values()), strict=True))
                derivatives = {}
                for output, loss in losses(farsum.evaluate(**leaves, **constants, tol=TOL), self.put).items():
                    found = self.torch.autograd.grad(loss, list(leaves.values()), retain_graph=True)
                    derivatives[output] = {n: d.numpy(force=True) for n, d in zip(leaves, found, strict=True)}
                assert_derivatives(self, variables, constants, derivatives)

    def test_gradcheck(self):
        def fields(positions, charges, dipoles, targets):
            result = farsum.evaluate(positions, charges, dipoles, targets=targets, tol=1e-12)
            return result.potential, result.gradient

        self.assertTrue(self.torch.autograd.gradcheck(fields, self.leaves(X, Q, D, T)))

    def test_gradgradcheck_on_the_energy(self):
        def energy(positions, charges, cell=None, periodic=None):
            keywords = {"cell": cell, "periodic": periodic, "outputs": "energy", "tol": 1e-9, **PAIRS}
            return farsum.evaluate(positions, charges, **keywords).energy

        self.assertTrue(self.torch.autograd.gradgradcheck(energy, self.leaves(X, Q)))
        check = {"fast_mode": True, "eps": 1e-4, "rtol": 1e-5}
        for periodic in None, (True, True, False):
            arguments = *self.leaves(X, Q, CELL), periodic
            self.assertTrue(self.torch.autograd.gradgradcheck(energy, arguments, **check))

    def test_gradgradcheck_on_a_batchs_energies(self):
        def energies(positions, charges, cells):
            return farsum.evaluate(positions, charges, cell=cells, outputs="energy", tol=1e-9, **BATCH).energy

        check = {"fast_mode": True, "eps": 1e-4, "rtol": 1e-5}
        self.assertTrue(self.torch.autograd.gradgradcheck(energies, self.leaves(X, Q, CELLS), **check))

    def test_indices_of_any_integer_type(self):
        def slopes(dtype):
            (positions,) = self.leaves(X)
            batch, active = BATCH["batch"].astype(dtype), np.array([5, 1], dtype)
            energy = farsum.evaluate(positions, Q, batch=batch, outputs="energy").energy
            potential = farsum.evaluate(positions, Q, batch=batch, active=active).potential
            return self.torch.autograd.grad(energy.square().sum() + potential.sum(), positions)[0]

        for dtype in "i1", "u2", "u4", "u8":
            self.assertTrue(self.torch.equal(slopes(dtype), slopes("i8")))
        self.assertRaisesRegex(ValueError, "^batch.*integers", slopes, bool)

    def test_a_loss_on_the_forces_of_dipoles_has_derivatives_by_their_strengths(self):
        def force(charges, dipoles, **keywords):
            (positions,) = self.leaves(X)
            energy = farsum.evaluate(
                positions, charges, dipoles, outputs="energy", tol=1e-12, **keywords
            ).energy
            return self.torch.autograd.grad(-energy, positions, create_graph=True)[0]

        charges, dipoles = self.leaves(Q, D)
        self.assertTrue(self.torch.autograd.gradcheck(force, (charges, dipoles), fast_mode=True))
        force(charges, dipoles, softening=0.1).square().sum().backward(inputs=[charges, dipoles])
        with self.assertRaisesRegex(NotImplementedError, "^positions.*force.*dipoles.*inputs"):
            force(charges, dipoles, softening=0.1).square().sum().backward()

    def test_an_inner_tensor_gets_its_derivative_when_it_alone_is_asked_for(self):
        positions, charges = (1 * leaf for leaf in self.leaves(X, Q))
        result = farsum.evaluate(positions, charges, outputs=("energy", "potential", "force"))
        self.assertTrue(
            self.torch.equal(
                self.torch.autograd.grad(result.energy, positions, retain_graph=True)[0], -result.force
            )
        )
        result.energy.backward(inputs=[charges])
        self.assertTrue(self.torch.equal(charges.grad, result.potential))

    def test_expansions_agree_with_autograd_of_all_pairs(self):
        random, torch = np.random.default_rng(1), self.torch
        positions, charges = self.leaves(random.random((4000, 3)), random.normal(size=4000))
        result = farsum.evaluate(positions, charges, outputs="gradient", leaf_size=40)
        self.assertGreater(result.report.m2l_pairs, 0)
        rows, weights = slice(0, 100), self.put(random.normal(size=(100, 3)))
        apart = positions[rows, None] - positions
        squared = apart.square().sum(2) + torch.eye(100, 4000, device=self.device)
        exact = -(apart * (charges * squared**-1.5)[..., None]).sum(1)
        found, expected = (
            torch.autograd.grad(gradient, (positions, charges), weights)
            for gradient in (result.gradient[rows], exact)
        )
        for ours, theirs in zip(found, expected, strict=True):
            self.assert_close(ours.numpy(force=True), theirs.numpy(force=True))

    def test_a_backward_pass_uses_the_tree_and_few_sums(self):
        for output, sums in ("energy", 1), ("gradient", 2):
            positions, charges = self.leaves(X + sums, Q)
            with (
                mock.patch.object(farsum.Plan, "move", autospec=True, side_effect=farsum.Plan.move) as move,
                mock.patch.object(
                    farsum.Plan, "evaluate", autospec=True, side_effect=farsum.Plan.evaluate
                ) as run,
            ):
                getattr(farsum.evaluate(positions, charges, outputs=output), output).sum().backward()
            self.assertEqual((move.call_count, run.call_count), (1, sums))

    def test_a_kept_plan_notices_changes_in_place(self):
        (charges,) = self.leaves(Q)
        positions, pairs = self.put(X), self.put([[0, 1]])
        for change in positions[0], pairs[0]:
            farsum.evaluate(positions, charges, exclusions=pairs)
            change += 1
            found = farsum.evaluate(positions, charges, exclusions=pairs).potential
            expected = farsum.evaluate(positions, charges.detach(), exclusions=pairs).potential
            self.assertTrue(self.torch.equal(found, expected))

    def test_float32_and_no_particles(self):
        positions, charges = self.leaves(X.astype("f4"), Q.astype("f4"))
        result = farsum.evaluate(positions, charges, outputs=("energy", "force"))
        result.energy.backward()
        self.assertEqual(result.force.dtype, self.torch.float64)
        self.assertTrue(self.torch.equal(positions.grad, -result.force.float()))
        positions, charges = self.leaves(X[:0], Q[:0])
        farsum.evaluate(positions, charges, targets=T).gradient.sum().backward()
        self.assertEqual(positions.grad.shape, (0, 3))

    def test_compile(self, backend="aot_eager"):
        def loss(positions, charges, cell, tol):
            names = "energy", "force", "virial"
            result = farsum.evaluate(
                positions, charges, cell=cell, outputs=names, prefactor=2.0, tol=tol, **PAIRS
            )
            return result.energy + result.force.square().sum() + result.virial.square().sum()

        compiled = self.torch.compile(loss, backend=backend, fullgraph=True, dynamic=True)
        leaves = self.leaves(X, Q, CELL)
        found, expected = (self.torch.autograd.grad(each(*leaves, 1e-5), leaves) for each in (compiled, loss))
        self.torch.testing.assert_close(found, expected)

    def test_compile_serves_batches_of_any_size(self):
        def loss(positions, charges, cells, batch, periodic):
            result = farsum.evaluate(
                positions, charges, cell=cells, batch=batch, periodic=periodic, outputs=("energy", "force")
            )
            return result.energy.square().sum() + result.force.square().sum()

        compiled = self.torch.compile(loss, backend="aot_eager", fullgraph=True, dynamic=True)
        for count, rows in (4, slice(None)), (5, slice(1, None)):
            leaves = self.leaves(X[rows], Q[rows], np.resize(CELLS, (count, 3, 3)))
            batch = self.put(BATCH["batch"][rows]), self.put(np.resize(BATCH["periodic"], (count, 3)))
            with self.torch._dynamo.config.patch(error_on_recompile=count > 4):
                found, expected = (
                    self.torch.autograd.grad(each(*leaves, *batch), leaves) for each in (compiled, loss)
                )
            self.torch.testing.assert_close(found, expected)

    def test_refusals(self):
        positions, charges, cell, length = self.leaves(X, Q, CELL, 0.1)
        for message, output, keywords in (
            ("^softening", "potential", {"softening": length}),
            ("^exclusion_scales", "energy", {"exclusions": [[0, 1]], "exclusion_scales": length}),
            ("^tol.*cell", "hessian", {"cell": cell, "tol": 1e-10}),
            ("^positions.*dipoles", "force", {"dipoles": D, "batch": [0] * len(D)}),
            ("^tol.*virial", "virial", {"tol": 1e-10}),
            ("^tol.*order", "virial", {"order": 4}),
        ):
            loss = getattr(farsum.evaluate(positions, charges, outputs=output, **keywords), output).sum()
            self.assertRaisesRegex(NotImplementedError, message, loss.backward)
        for message, keywords in (
            ("^charges.*shape", {"charges": charges[1:]}),
            ("^charges.*real", {"charges": 1j * charges}),
            ("^dipoles.*shape", {"dipoles": D[None]}),
            ("^cell.*shape", {"cell": CELL[:2]}),
            ("^periodic", {"cell": CELL, "periodic": [True]}),
            ("^outputs.*targets", {"targets": T, "outputs": "force"}),
            ("^tol", {"tol": 1}),
            ("^batch.*shape", {"batch": [0, 1]}),
            ("^cell.*4 systems", {"batch": BATCH["batch"], "batch_size": 5, "cell": CELLS}),
            ("^targets.*batch", {"batch": BATCH["batch"], "targets": T}),
            ("^charges.*out", {"out": {"potential": self.put(Q)}}),
        ):
            with self.assertRaisesRegex(ValueError, message):
                farsum.evaluate(**{**BOTH, "charges": charges, **keywords})
        with self.assertRaisesRegex(NotImplementedError, "forward-mode"):
            self.torch.func.jvp(lambda q: farsum.evaluate(X, q).potential, (self.put(Q),), (self.put(Q),))


class Tutorial(unittest.TestCase):
    def test_the_charges_are_learned(self):
        require("torch")
        with mock.patch.object(sys, "argv", ["train_charges.py", "--crystals=2"]):
            found = runpy.run_path(str(ROOT / "examples/train_charges.py"))
        np.testing.assert_allclose(found["learned"], found["TRUE_CHARGES"], rtol=1e-3)

    def test_the_page_quotes_the_example(self):
        blocks = re.findall(r"(?s)```python\n(.*?)```", (ROOT / "doc/training.md").read_text())
        self.assertTrue(blocks)
        for block in blocks:
            self.assertIn(block, (ROOT / "examples/train_charges.py").read_text())


class OnGPU(OnCPU):
    device = "cuda"


if __name__ == "__main__":
    unittest.main()
