"""Threads and processes."""

import multiprocessing
import sys
import threading
import time
import unittest
from concurrent.futures import ThreadPoolExecutor

import farsum
import numpy as np
from sums import CHARGES, POSITIONS, Q, SumTest

# Enough for several threads, and for the automatic choice of a GPU.
MANY = np.random.default_rng(2).random((25000, 3))
ONES = np.ones(len(MANY))
PATIENCE = 120  # seconds after which a worker counts as hung
inherited = {}


def solve(backend):
    return farsum.evaluate(MANY, ONES, tol=1e-2, threads=2, backend=backend)


def use_inherited_plan(_):
    return inherited["plan"].evaluate(ONES)


def in_worker(method, function, argument=None):
    with multiprocessing.get_context(method).Pool(1) as pool:
        return pool.apply_async(function, [argument]).get(PATIENCE)


class Threads(SumTest):
    def test_the_gil_is_released(self):
        plan, calling, seen = farsum.Plan(MANY, tol=1e-2, threads=1), threading.Event(), []

        def work():
            calling.set()
            plan.evaluate(ONES, outputs="potential", out=np.empty(len(MANY)))
            calling.clear()

        # Now this thread runs only when the other one gives way of its own accord.
        self.addCleanup(sys.setswitchinterval, sys.getswitchinterval())
        sys.setswitchinterval(PATIENCE)
        for _ in range(20):
            worker = threading.Thread(target=work)
            worker.start()
            while worker.is_alive():
                frame = sys._current_frames().get(worker.ident)
                seen.append(frame and frame.f_locals.get("function"))
                time.sleep(0)
            if "run" in seen:
                return
        self.fail("this thread never ran during the sum")

    def test_threads_share_a_plan(self):
        plan = farsum.Plan(POSITIONS, tol=1e-3, leaf_size=8, threads=1)
        vectors = [*CHARGES, np.ones_like(Q)]
        expected = [plan.evaluate(charges) for charges in vectors]

        def work(index):
            for _ in range(10):
                plan.move(POSITIONS)
                result = plan.evaluate(vectors[index])
                self.assert_same(result, expected[index])
                self.assertEqual(result.report.estimated_error, expected[index].report.estimated_error)

        with ThreadPoolExecutor(len(vectors)) as pool:
            list(pool.map(work, range(len(vectors))))


class Processes(SumTest):
    def test_spawn(self):
        self.assert_same(in_worker("spawn", solve, "auto"), solve("auto"))

    def test_fork_after_the_parent_has_summed(self):
        solve("auto")
        expected = solve("cpu")
        result = in_worker("fork", solve, "auto")
        self.assertEqual(result.report.backend, "cpu")
        self.assert_same(result, expected)

    def test_an_inherited_plan(self):
        with farsum.Plan(MANY, tol=1e-2, threads=2, backend="cpu") as inherited["plan"]:
            expected = use_inherited_plan(None)
            self.assert_same(in_worker("fork", use_inherited_plan), expected)
            self.assert_same(use_inherited_plan(None), expected)

    @unittest.skipUnless(farsum.device_count(), "needs a GPU")
    def test_cuda_after_a_fork_is_refused(self):
        with farsum.Plan(MANY, tol=1e-2, backend="cuda") as inherited["plan"]:
            expected = use_inherited_plan(None)
            self.assertRaisesRegex(ValueError, "spawn", in_worker, "fork", use_inherited_plan)
            self.assertRaisesRegex(farsum.Error, "spawn", in_worker, "fork", solve, "cuda")
            self.assert_same(use_inherited_plan(None), expected)


if __name__ == "__main__":
    unittest.main()
