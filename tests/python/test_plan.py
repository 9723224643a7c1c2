"""A plan's life, and that of its results."""

import copy
import gc
import pickle
import signal
import unittest
import weakref
from unittest import mock

import farsum
import numpy as np
from sums import CHARGES, POSITIONS, TARGETS, N, Q, SumTest, direct

TREE = {"tol": 1e-3, "leaf_size": 8}


def interrupted_after(plan, name):
    call = plan._handle.call

    def call_and_interrupt(function, *arguments):
        call(function, *arguments)
        if function == name:
            raise KeyboardInterrupt

    return mock.patch.object(plan._handle, "call", call_and_interrupt)


def without_times(report):
    return {name: repr(value) for name, value in report.items() if not name.endswith("_seconds")}


class Plans(SumTest):
    def test_move_changes_the_count(self):
        plan = farsum.Plan(POSITIONS[:50], **TREE)
        for count in N, 1, 120:
            plan.move(POSITIONS[:count])
            self.assert_same(plan.evaluate(Q[:count]), farsum.evaluate(POSITIONS[:count], Q[:count], **TREE))

    def test_move_keeps_what_is_not_given_again(self):
        state = {"targets": TARGETS, "softening": abs(Q) / 10, "target_softening": 0.1}
        plan = farsum.Plan(POSITIONS + 1, **state)
        for change in (
            {},
            {"softening": 0.2},
            {"targets": TARGETS[:5]},
            {"targets": None},
            {"softening": None},
        ):
            plan.move(POSITIONS, **change)
            state |= change
            if state["targets"] is None:
                state["target_softening"] = None
            self.assert_same(plan.evaluate(Q), farsum.evaluate(POSITIONS, Q, **state))

    def test_kept_lengths_must_still_fit(self):
        with self.assertRaisesRegex(ValueError, "^softening"):
            farsum.Plan(POSITIONS, softening=abs(Q)).move(POSITIONS[1:])

    def test_an_interrupted_move_leaves_no_stale_count(self):
        plan = farsum.Plan(POSITIONS[:5])
        with interrupted_after(plan, "set_softened_points"):
            self.assertRaises(KeyboardInterrupt, plan.move, POSITIONS)
        self.assertRaisesRegex(farsum.Error, "move it again", plan.evaluate, Q[:5])
        plan.move(POSITIONS)
        self.assert_fields(plan.evaluate(Q), direct())

    def test_an_interrupted_setter_is_called_again(self):
        plan = farsum.Plan(POSITIONS)
        with interrupted_after(plan, "set_softening"):
            self.assertRaises(KeyboardInterrupt, plan.move, POSITIONS, softening=0.3)
        plan.move(POSITIONS)
        self.assert_fields(plan.evaluate(Q), direct())

    def test_a_steady_step_makes_two_calls(self):
        plan = farsum.Plan(POSITIONS, softening=0.01)
        plan.evaluate(Q)
        with mock.patch.object(plan._handle, "call", wraps=plan._handle.call) as call:
            plan.move(2 * POSITIONS)
            plan.evaluate(Q)
        self.assertEqual([each.args[0] for each in call.call_args_list], ["set_softened_points", "run"])

    def test_a_kept_cell_is_read_again(self):
        cell = np.ones(3)
        plan = farsum.Plan(POSITIONS, cell=cell, tol=1e-3)
        cell *= 2
        plan.move(POSITIONS)
        self.assert_same(plan.evaluate(Q), farsum.evaluate(POSITIONS, Q, cell=cell, tol=1e-3))

    def test_keywords_of_evaluate_last_one_call(self):
        plan = farsum.Plan(POSITIONS, active=[4, 2], outputs=iter(["potential"]))
        self.assert_close(plan.evaluate(Q, active=None, outputs="gradient").gradient, direct()["gradient"])
        result = plan.evaluate(Q)
        self.assert_close(result.potential, direct()["potential"][[4, 2]])
        self.assertIsNone(result.gradient)

    def test_the_positions_are_not_read_again(self):
        positions = POSITIONS.copy()
        plan = farsum.Plan(positions)
        positions[:] = np.nan
        self.assert_fields(plan.evaluate(Q), direct())

    def test_a_frozen_plan_is_linear(self):
        plan, spike = farsum.Plan(POSITIONS, tol=1e-8, leaf_size=8), np.eye(N)[0]
        orders = [plan.evaluate(charges).report.order for charges in (np.ones(N), CHARGES[1])]
        self.assertNotEqual(*orders)
        plan.freeze()
        self.assertEqual(plan.evaluate(np.ones(N)).report.order, orders[1])
        one, other, both = (plan.evaluate(charges).potential for charges in (Q, spike, Q + spike))
        self.assert_close(one + other, both, 1e-13)
        plan.freeze(False)
        self.assertEqual(plan.evaluate(np.ones(N)).report.order, orders[0])

    def test_closing(self):
        with farsum.Plan(POSITIONS) as plan:
            result = plan.evaluate(Q)
        plan.close()
        self.assert_fields(result, direct())
        for call in lambda: plan.evaluate(Q), lambda: plan.move(POSITIONS), plan.freeze:
            self.assertRaisesRegex(ValueError, "closed", call)

    def test_a_plan_cannot_be_copied(self):
        for duplicate in copy.copy, pickle.dumps:
            self.assertRaises(TypeError, duplicate, farsum.Plan(POSITIONS))


class Reports(SumTest):
    def test_items(self):
        report = farsum.evaluate(POSITIONS, Q, method="direct", backend="cpu").report
        self.assertEqual((report["backend"], report.method, report.p2p_pairs), ("cpu", "direct", N * N))
        self.assertIsInstance(report.host_bytes, int)
        self.assertIsInstance(report.p2p_seconds, float)
        self.assertFalse(hasattr(report, "colour") or "colour" in report)

    def test_a_report_outlasts_the_plans_state(self):
        expected = without_times(farsum.Plan(POSITIONS, **TREE).evaluate(Q).report)
        self.assertEqual(expected["method"], "'fmm'")
        for change in (
            lambda plan: plan.move(POSITIONS[:5]),
            lambda plan: plan.evaluate(np.ones(N), outputs="potential"),
            lambda plan: self.assertRaises(ValueError, plan.evaluate, Q * np.nan),
            farsum.Plan.close,
        ):
            plan = farsum.Plan(POSITIONS, **TREE)
            report = plan.evaluate(Q).report
            change(plan)
            self.assertEqual(without_times(report), expected)

    def test_a_result_does_not_hold_the_plan(self):
        plan = farsum.Plan(POSITIONS)
        result, remains = plan.evaluate(Q), [weakref.ref(plan), weakref.ref(plan._handle)]
        del plan
        gc.collect()
        self.assertEqual([reference() for reference in remains], [None, None])
        self.assertGreater(result.report.p2p_pairs, 0)

    def test_ctrl_c_ends_a_sum_and_leaves_the_plan_usable(self):
        many = np.random.default_rng(1).random((1_000_000, 3))  # many minutes' work
        plan = farsum.Plan(many, method="direct", backend="cpu")
        self.addCleanup(
            signal.signal, signal.SIGALRM, signal.signal(signal.SIGALRM, signal.default_int_handler)
        )
        out = {"potential": np.zeros(len(many))}
        signal.setitimer(signal.ITIMER_REAL, 0.5)
        with self.assertRaises(KeyboardInterrupt):
            plan.evaluate(np.ones(len(many)), out=out)
        self.assertFalse(out["potential"].any())
        plan.move(POSITIONS)
        self.assert_same(plan.evaluate(Q), farsum.evaluate(POSITIONS, Q, method="direct", backend="cpu"))

    def test_results_pickle(self):
        plan = farsum.Plan(POSITIONS, **TREE)
        result = plan.evaluate(Q, outputs=("potential", "gradient", "energy"))
        twin = pickle.loads(pickle.dumps(result))
        self.assert_same(twin, result)
        self.assertEqual((twin.energy, repr(twin.report)), (result.energy, repr(result.report)))

    def test_the_package_shows_only_its_public_names(self):
        names = {name for name in vars(farsum) if not name.startswith("_")}
        self.assertEqual(names - {"fmm3d", "rebound"}, set(farsum.__all__))
        self.assertRegex(farsum.__version__, r"^\d+\.\d+\.\d+$")


if __name__ == "__main__":
    unittest.main()
