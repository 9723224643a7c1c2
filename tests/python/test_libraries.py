"""Arrays of CuPy, PyTorch, JAX and pandas. The tests of a library skip without it, or without a GPU."""

import importlib
import pickle
import unittest

import farsum
import numpy as np
from sums import CHARGES, DIPOLES, FIELDS, POSITIONS, TARGETS, D, N, Q, SumTest, direct, force
from test_repeat import Steps, StepsOnStreams, evaluate

MANY = np.random.default_rng(3).random((50000, 3))


def require(name, gpu=False):
    if gpu and not farsum.device_count():
        raise unittest.SkipTest("needs a GPU")
    try:
        return importlib.import_module(name)
    except ImportError:
        raise unittest.SkipTest(f"needs {name}") from None


class AnyLibrary:
    """A subclass has `put`, from NumPy to its library and device, and `get`, which checks for those."""

    backend = "cuda"

    def test_every_output(self):
        names = (*FIELDS, "force", "energy")
        result = farsum.evaluate(*map(self.put, (POSITIONS, CHARGES, DIPOLES)), outputs=names, tol=1e-9)
        exact = direct(charges=CHARGES[2], dipoles=DIPOLES[2])
        exact["force"] = force(exact, CHARGES[2], DIPOLES[2])
        for name in exact:
            self.assert_close(self.get(getattr(result, name))[2], exact[name], 1e-8)
        energy = (CHARGES[2] @ exact["potential"] + np.vdot(DIPOLES[2], exact["gradient"])) / 2
        self.assertAlmostEqual(self.get(result.energy)[2] / energy, 1, 7)
        self.assertEqual(result.report.backend, self.backend)
        self.assertEqual(pickle.loads(pickle.dumps(result)).report.p2p_pairs, result.report.p2p_pairs)

    def test_types_and_layouts(self):
        whole = np.round(200 * POSITIONS)
        exact = direct(whole, whole[:, 0])["gradient"]
        for dtype in "f8", "f4", "f2", "i4", "u1":
            for positions in self.put(whole.astype(dtype)), self.put(whole.T.astype(dtype, order="C")).T:
                self.assert_close(self.get(farsum.evaluate(positions, positions[:, 0]).gradient), exact)
        with self.assertRaisesRegex(ValueError, "^charges"):
            farsum.evaluate(POSITIONS, self.put(Q + 0j))

    def test_mixed_with_numpy(self):
        for positions, charges in (self.put(POSITIONS), Q), (POSITIONS, self.put(Q)):
            result = farsum.evaluate(positions, charges, outputs="force", active=[5, 1])
            self.assert_close(self.get(result.force), force(direct(), Q, 0 * D)[[5, 1]])
        out = {"gradient": np.empty((N, 3)), "force": np.empty((N, 3))}
        farsum.evaluate(self.put(POSITIONS), self.put(Q), out=out)
        self.assert_close(out["gradient"], direct()["gradient"])
        self.assert_close(out["force"], force(direct(), Q, 0 * D))

    def test_active(self):
        plan, chosen = farsum.Plan(self.put(POSITIONS)), np.array([200, 1, 9])
        for active in chosen, chosen.astype("i4"), chosen.astype("u1"), Q > 0:
            result = plan.evaluate(self.put(Q), active=self.put(active), outputs="force")
            self.assert_close(self.get(result.force), force(direct(), Q, 0 * D)[active])
        self.assertEqual(self.get(plan.evaluate(Q, active=self.put(Q > 99)).gradient).shape, (0, 3))

    def test_softening(self):
        lengths = abs(Q) / 10
        keywords = {"targets": TARGETS, "softening": lengths, "target_softening": np.array(0.1)}
        keywords = {name: self.put(value) for name, value in keywords.items()}
        result = farsum.evaluate(self.put(POSITIONS), Q, softening_kernel="plummer", **keywords)
        exact = direct(targets=TARGETS, plummer=np.maximum(lengths, 0.1))
        self.assert_close(self.get(result.gradient), exact["gradient"])

    def test_a_cell_with_exclusions(self):
        arrays = {
            "cell": np.eye(3) + 0.1,
            "exclusions": np.array([[0, 1], [7, 2]]),
            "exclusion_scales": Q[:2],
        }
        options = {"outputs": ("gradient", "virial"), "tol": 1e-9}
        expected = farsum.evaluate(POSITIONS, Q, **arrays, **options)
        arrays = {name: self.put(value) for name, value in arrays.items()}
        result = farsum.evaluate(self.put(POSITIONS), self.put(Q), **arrays, **options)
        for name in options["outputs"]:
            self.assert_close(self.get(getattr(result, name)), getattr(expected, name), 1e-6)

    def test_results_share_no_memory(self):
        plan = farsum.Plan(self.put(POSITIONS))
        results = [plan.evaluate(self.put(charges)) for charges in CHARGES]
        for result, charges in zip(results, CHARGES, strict=True):
            self.assert_close(self.get(result.potential), direct(charges=charges)["potential"])


class Mutable(Steps, AnyLibrary):
    def test_out(self):
        table = self.put(np.zeros((N, 7)))
        out = {"potential": table[:, 0], "gradient": table[:, 1:4], "force": table[:, 4:]}
        self.assertIs(farsum.evaluate(self.put(POSITIONS), Q, out=out).gradient, out["gradient"])
        exact = direct()
        columns = np.column_stack([exact["potential"], exact["gradient"], force(exact, Q, 0 * D)])
        self.assert_close(self.get(table), columns)


class WithStreams(StepsOnStreams, Mutable):
    """A subclass has `new_stream`, a context that does not wait for the default stream, and `stall`."""

    def test_pending_work_on_other_streams(self):
        true_positions, true_charges = self.put(MANY), self.put(MANY[:, 0] - 0.5)
        plan = farsum.Plan(true_positions, tol=1e-3)
        expected = self.get(plan.evaluate(true_charges).gradient * 2)
        for _ in range(3):
            with self.new_stream():
                positions, charges = true_positions * np.nan, true_charges * np.nan
                self.stall()
                positions[...] = true_positions
                plan.move(positions)
                self.stall()
                charges[...] = true_charges
                result = plan.evaluate(charges)
                doubled = result.gradient * 2
                positions[...], charges[...] = 0, 0
                np.testing.assert_array_equal(self.get(doubled), expected)
        self.assertGreater(result.report.m2l_seconds, 0)


class CuPy(WithStreams, SumTest):
    @classmethod
    def setUpClass(cls):
        cls.cupy = require("cupy", gpu=True)
        spin = "long long t = clock64(); while (clock64() - t < 100000000);"
        cls.spin = cls.cupy.RawKernel(f'extern "C" __global__ void spin() {{ {spin} }}', "spin")

    def put(self, values):
        return self.cupy.asarray(values)

    def get(self, array):
        self.assertIsInstance(array, self.cupy.ndarray)
        return array.get()

    def new_stream(self):
        return self.cupy.cuda.Stream(non_blocking=True)

    def stall(self):
        self.spin((1,), (1,), ())

    def test_reversed_and_broadcast(self):
        result = farsum.evaluate(self.put(POSITIONS)[::-1, ::-1], self.cupy.broadcast_to(self.put(2.0), (N,)))
        self.assert_close(self.get(result.gradient), direct(POSITIONS[::-1, ::-1], 0 * Q + 2)["gradient"])

    def test_what_cannot_share_a_stream_is_refused(self):
        torch = require("torch")
        with self.assertRaisesRegex(ValueError, "^dipoles: from PyTorch"):
            farsum.evaluate(POSITIONS, self.put(Q), torch.tensor(D, device="cuda"))
        with self.assertRaisesRegex(ValueError, "^positions.*CPU"):
            farsum.evaluate(self.put(POSITIONS), Q, backend="cpu")


class TorchOnCPU(Mutable, SumTest):
    device, backend = "cpu", "cpu"

    @classmethod
    def setUpClass(cls):
        cls.torch = require("torch", gpu=cls.device == "cuda")

    def put(self, values):
        return self.torch.tensor(values, device=self.device)

    def get(self, tensor):
        self.assertEqual((tensor.device.type, tensor.dtype), (self.device, self.torch.float64))
        return tensor.cpu().numpy()

    def test_autograd_is_not_dropped_silently(self):
        charges = self.put(Q).requires_grad_()
        self.assertRaisesRegex(ValueError, "^charges.*detach", farsum.Plan(POSITIONS).evaluate, charges)
        with self.torch.no_grad():
            self.assert_close(self.get(farsum.evaluate(POSITIONS, charges).potential), direct()["potential"])

    def test_a_steady_step_notices_what_a_tensor_hides(self):
        charges, table = self.put(D)[:, 0], self.put(np.zeros((N, 2)))
        others = self.put(Q).requires_grad_(), self.put(Q).to_sparse(), self.put(Q).to("meta")
        self.assert_as_checked([evaluate(self.put(Q))], map(evaluate, others))
        table[:, 1] = charges
        negated = self.torch.view_as_complex(table).conj().imag
        self.assert_as_checked([evaluate(table[:, 1])], [evaluate(negated)])
        with self.torch.no_grad():
            plan = self.steady_plan(evaluate(others[0]))
        self.assertRaisesRegex(ValueError, "^charges.*detach", plan.evaluate, others[0])

    def test_tensors_that_numpy_has_no_match_for(self):
        for charges in self.put(Q).bfloat16(), self.put(1j * Q).conj().imag, self.put(Q)[:1].expand(N):
            exact = direct(charges=np.array(charges.tolist()))["potential"]
            self.assert_close(self.get(farsum.evaluate(POSITIONS, charges).potential), exact)
        self.assertRaisesRegex(ValueError, "^charges", farsum.evaluate, POSITIONS, self.put(Q).to_sparse())


class TorchOnGPU(WithStreams, TorchOnCPU):
    device, backend = "cuda", "cuda"

    def new_stream(self):
        return self.torch.cuda.stream(self.torch.cuda.Stream())

    def stall(self):
        self.torch.cuda._sleep(100000000)


class JaxOnCPU(AnyLibrary, SumTest):
    platform, backend = "cpu", "cpu"

    def setUp(self):
        self.jax = require("jax", gpu=self.platform == "gpu")
        self.jax.config.update("jax_enable_x64", True)
        try:
            self.device = self.jax.devices(self.platform)[0]
        except RuntimeError:
            self.skipTest("needs JAX for CUDA")

    def put(self, values):
        return self.jax.device_put(values, self.device)

    def get(self, array):
        self.assertEqual(array.devices(), {self.device})
        return np.asarray(array)

    def test_without_x64(self):
        self.jax.config.update("jax_enable_x64", False)
        positions, charges = self.put(POSITIONS), self.put(Q)
        result = farsum.evaluate(positions, charges)
        self.assertEqual(result.gradient.dtype, np.float32)
        exact = direct(self.get(positions).astype(float), self.get(charges))
        self.assert_close(self.get(result.gradient), exact["gradient"])
        self.assertRaisesRegex(
            ValueError, "^tol.*jax_enable_x64", farsum.evaluate, positions, charges, tol=1e-9
        )

    def test_column_major(self):
        layouts, positions = require("jax.experimental.layout"), self.put(POSITIONS)
        positions = self.jax.device_put(positions, layouts.Format(layouts.Layout((1, 0)), positions.sharding))
        self.assertEqual(positions.format.layout.major_to_minor, (1, 0))
        self.assert_close(self.get(farsum.evaluate(positions, Q).gradient), direct()["gradient"])

    def test_refusals(self):
        with self.assertRaisesRegex(ValueError, "^out.*JAX"):
            farsum.evaluate(POSITIONS, Q, out={"potential": self.put(0 * Q)})
        with self.assertRaisesRegex(ValueError, "^charges.*jit"):
            self.jax.jit(lambda charges: farsum.evaluate(POSITIONS, charges).potential)(Q)

    def test_pending_work(self):
        late = self.jax.jit(lambda x: self.jax.lax.fori_loop(0, 400, lambda _, y: y[::-1] * -1, x))
        positions, charges = self.put(MANY[:5000]), self.put(MANY[:5000, 0])
        plan = farsum.Plan(positions, tol=1e-2)
        expected = self.get(plan.evaluate(charges).gradient * 2)
        for _ in range(3):
            plan.move(late(positions))
            np.testing.assert_array_equal(self.get(plan.evaluate(late(charges)).gradient * 2), expected)


class JaxOnGPU(JaxOnCPU):
    platform, backend = "gpu", "cuda"


class Pandas(SumTest):
    def test_columns(self):
        frame = require("pandas").DataFrame(POSITIONS, columns=list("xyz")).assign(q=Q, name="ion")
        for table in frame, frame.convert_dtypes():
            self.assert_fields(farsum.evaluate(table[["x", "y", "z"]], table.q), direct())


if __name__ == "__main__":
    unittest.main()
