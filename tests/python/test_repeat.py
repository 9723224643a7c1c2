"""A steady step skips the checks. Whatever changes, it must end as on a plan that never skips them."""

import contextlib
import itertools
import os
import signal
import sys
import types
import unittest
import weakref
from concurrent.futures import ThreadPoolExecutor
from unittest import mock

import farsum
import numpy as np
from farsum import _plan
from sums import CHARGES, FIELDS, POSITIONS, TARGETS, D, N, Q, SumTest, direct


def move(*arguments, **keywords):
    return lambda plan: plan.move(*arguments, **keywords)


def evaluate(*arguments, **keywords):
    return lambda plan: plan.evaluate(*arguments, **keywords)


@contextlib.contextmanager
def counting_checks():
    with (
        mock.patch.object(_plan, "Points", wraps=_plan.Points) as points,
        mock.patch.object(_plan, "Evaluation", wraps=_plan.Evaluation) as sums,
    ):
        yield lambda: (points.call_count, sums.call_count)


class Steps:
    """A subclass has `put` and `backend`, as in test_libraries."""

    def new_plan(self, **options):
        return farsum.Plan(self.put(POSITIONS), tol=1e-3, backend=self.backend, **options)

    def new_out(self, dtype="f8"):
        return self.put(np.zeros(N, dtype)), self.put(np.zeros((N, 3), dtype))

    def steady_plan(self, *step, **options):
        plan = self.new_plan(**options)
        for call in step * 4:
            call(plan)
        return plan

    def outcome(self, call, plan):
        try:
            result = call(plan)
        except (ValueError, farsum.Error) as error:
            return repr(error)
        if result is None:
            return None
        outcome = {name: value for name, value in result.report.items() if not isinstance(value, float)}
        for name in (*FIELDS, "force", "energy", "virial"):
            value = outcome[name] = getattr(result, name)
            if hasattr(value, "shape"):
                outcome[name] = type(value), value.dtype, value.tolist()
                value[...] = 0  # so that a later call has to write it
        return outcome

    def assert_as_checked(self, step, changes, **options):
        """Makes each change after steady steps, and goes on with those."""
        plan, checked = self.new_plan(**options), self.new_plan(**options)
        checked._may_repeat = lambda *arguments: False
        for number, change in enumerate(changes):
            for call in (*step * 4, *[change] * 4, *step[::-1]):
                self.assertTrue(self.outcome(call, plan) == self.outcome(call, checked), f"change {number}")

    def test_new_arrays_of_the_same_layout_are_not_checked_again(self):
        for form in (
            lambda: None,
            self.new_out,
            lambda: list(self.new_out("f4")),
            lambda: dict(zip(FIELDS, self.new_out(), strict=False)),
            lambda: farsum.Result(None, *self.new_out()),
        ):
            plan = self.steady_plan(move(self.put(POSITIONS)), evaluate(self.put(Q), out=form()))
            steps = [(self.put(k * POSITIONS), self.put(CHARGES[k]), form()) for k in (1, 2)]
            with counting_checks() as checks:
                results = [plan.move(x) or plan.evaluate(q, out=out) for x, q, out in steps]
            self.assertEqual(checks(), (0, 0))
            for k, result in enumerate(results, 1):
                exact = direct(k * POSITIONS, CHARGES[k])
                for name in FIELDS[:2]:
                    self.assert_close(np.array(getattr(result, name).tolist()), exact[name], 1e-3)
                self.assertGreater(result.report.p2p_pairs, 0)

    def test_steps_under_pressure_are_not_checked_again(self):
        options = {"cell": 3 * np.eye(3), "outputs": ("force", "energy", "virial")}
        plan, checked = self.new_plan(**options), self.new_plan(**options)
        checked._may_repeat = lambda *arguments: False
        for step in range(8):
            stretch = 1 + 1e-4 * step * np.arange(3)
            calls = (
                move(self.put(POSITIONS * stretch), cell=3 * np.diag(stretch), refit=step % 3 > 0),
                evaluate(self.put(CHARGES)),
            )
            with counting_checks() as checks:
                outcomes = [self.outcome(call, plan) for call in calls]
                self.assertTrue(step < 4 or checks() == (0, 0))
            self.assertTrue(outcomes == [self.outcome(call, checked) for call in calls])
        singular = move(self.put(POSITIONS), cell=np.ones((3, 3)))
        self.assertEqual(self.outcome(singular, plan), self.outcome(singular, checked))

    def test_other_arguments_are_repeated_too(self):
        lengths = {"softening": self.put(abs(Q) / 9), "target_softening": self.put(TARGETS[:, 0] ** 2)}
        for keywords in {"softening": 0.1}, {"cell": np.ones(3)}, {"targets": self.put(TARGETS), **lengths}:
            arguments = self.put(Q), self.put(D)
            step = (
                move(self.put(POSITIONS), **keywords),
                evaluate(*arguments, active=self.put(np.array([7, 2])), outputs=["hessian"]),
            )
            plan = self.steady_plan(*step)
            with counting_checks() as checks:
                for call in step:
                    call(plan)
            self.assertEqual(checks(), (0, 0))
            self.assert_as_checked(step, [move(self.put(POSITIONS / 2))])

    def test_changes_to_a_move(self):
        x = self.put(POSITIONS)
        others = [POSITIONS[:9], POSITIONS[:0], POSITIONS[:, :2], POSITIONS * np.nan, POSITIONS + 0j]
        others += [POSITIONS.astype("f4"), (POSITIONS * 1e6).astype("i8")]
        changes = [move(self.put(each.copy())) for each in others]
        changes += [move(self.put(POSITIONS.T.copy()).T), move(2 * POSITIONS), move(POSITIONS.tolist())]
        changes += [move(x, softening=each) for each in (0.2, -1.0, self.put(Q * Q), None, "wide")]
        changes += [move(x, cell=each) for each in (np.ones(3), np.ones(3) + 0j, np.zeros(3), [1, 2, 1])]
        changes += [move(x, targets=x), move(x, target_softening=0.1), move(x, indices=np.arange(N))]
        step = move(x, softening=0.1, cell=None, targets=None), evaluate(self.put(Q))
        self.assert_as_checked(step, changes)

    def test_changes_to_a_sum(self):
        q = self.put(Q)
        others = Q[:9], CHARGES, Q.astype("f4"), (9 * Q).astype("i8"), Q * np.nan, Q + 0j
        changes = [evaluate(self.put(each)) for each in others]
        changes += [evaluate(self.put(D)[:, 1]), evaluate(CHARGES[1]), evaluate(), evaluate(q, self.put(D))]
        changes += [evaluate(None, q), evaluate(q, out=()), evaluate(q, out={}), farsum.Plan.freeze]
        changes += [evaluate(q, active=self.put(each)) for each in (Q > 0, np.array([3]), np.array([N]))]
        changes += [evaluate(q, outputs=each) for each in ("hessian", "force", ["energy"], "colour", ())]
        changes += [lambda plan: plan.evaluate(q, outputs=iter(["gradient"])), farsum.Plan.close]
        self.assert_as_checked((move(self.put(POSITIONS)), evaluate(q)), changes)

    def test_changes_to_out(self):
        q, out, table = self.put(Q), self.new_out(), self.put(np.zeros((N, 4)))
        flat = self.put(np.zeros(3 * N))
        others = [None, out[::-1], out[:1], out[0], (out[0], None), self.new_out("f4"), self.new_out("i8")]
        others += [(q, out[1]), (q[:], out[1]), (flat[:N], flat.reshape(N, 3)), (table[:, 0], table[:, 1:])]
        others += [{"gradient": out[1], "potential": out[0]}, {"potential": out[0], "force": out[1]}]
        changes = [evaluate(q, out=each) for each in others] + [evaluate(out[0], out=out)]
        self.assert_as_checked((move(self.put(POSITIONS)), evaluate(q, out=out)), changes)

    def test_kept_arguments_are_the_latest(self):
        x, first, second = self.put(POSITIONS), self.put(TARGETS), self.put(TARGETS + 1)
        plan = self.steady_plan(move(x, targets=first), evaluate(Q))
        plan.move(x, targets=second)
        plan.move(x)
        potential = np.array(plan.evaluate(Q).potential.tolist())
        self.assert_close(potential, direct(targets=TARGETS + 1)["potential"], 1e-3)

    def test_no_array_is_kept_alive(self):
        x, q, out = self.put(POSITIONS), self.put(Q), self.new_out()
        plan = self.steady_plan(move(x), evaluate(q, out={"potential": out[0]}))
        result = plan.evaluate(q, out={"potential": out[0]})
        remains = [weakref.ref(each) for each in (x, q, out[0], result.gradient)]
        del x, q, out, result
        self.assertEqual([each() for each in remains], [None] * 4)


class StepsOnStreams(Steps):
    """A subclass also has `new_stream`."""

    def test_the_stream_is_followed(self):
        step = move(self.put(POSITIONS)), evaluate(self.put(Q))
        for call in step:
            plan = self.steady_plan(*step)
            with mock.patch.object(plan._handle, "call", wraps=plan._handle.call) as calls:
                with self.new_stream():
                    call(plan)
                for each in step:
                    each(plan)
            streams = [each.args[1] for each in calls.call_args_list if each.args[0] == "set_stream"]
            self.assertEqual([bool(each) for each in streams], [True, False])


class NumPy(Steps, SumTest):
    put, backend = staticmethod(np.array), "cpu"

    def test_arrays_that_change_in_place(self):
        for index, name, value, message in [
            (0, "shape", (N // 2, 2), "^charges"),
            (2, "shape", (3, N), "^out.*shape"),
            (1, "dtype", np.int64, "^out.*float64"),
        ]:
            arrays = Q.copy(), *self.new_out()
            call = evaluate(arrays[0], out=arrays[1:])
            plan = self.steady_plan(call)
            setattr(arrays[index], name, value)
            self.assertRaisesRegex(ValueError, message, call, plan)

    def test_an_output_that_becomes_read_only(self):
        out = self.new_out()
        plan = self.steady_plan(evaluate(Q, out=out))
        out[1].flags.writeable = False
        self.assertRaisesRegex(ValueError, "^out.*writable", plan.evaluate, Q, out=out)

    def test_arrays_that_only_look_the_same(self):
        unaligned = np.zeros(8 * N + 1, "u1")[1:].view("f8")
        unaligned[:] = Q
        others = unaligned, Q.astype(">f8"), np.ma.array(Q), np.broadcast_to(1.0, N)
        self.assert_as_checked([evaluate(Q)], [*map(evaluate, others), evaluate(Q, out=(unaligned, None))])

    def test_a_cell_and_a_list_of_outputs_that_change_in_place(self):
        cell, names = np.ones(3), ["potential"]
        plan = self.steady_plan(move(POSITIONS), evaluate(Q, outputs=names), cell=cell)
        names.append("gradient")
        self.assertIsNotNone(plan.evaluate(Q, outputs=names).gradient)
        cell *= 2
        plan.move(POSITIONS)
        self.assert_fields(plan.evaluate(Q), vars(self.new_plan(cell=cell).evaluate(Q)), 2e-3)

    def test_a_call_that_changes_every_time_is_not_kept(self):
        plan = self.new_plan()
        with mock.patch.object(_plan, "RepeatSum") as kept:
            for count in range(1, 5):
                plan.evaluate(Q, active=np.arange(count))
        kept.assert_not_called()

    def test_another_thread_gets_no_signal_handlers(self):
        plan = self.steady_plan(evaluate(Q))
        with mock.patch.object(plan._handle, "call", wraps=plan._handle.call) as calls:
            with ThreadPoolExecutor(1) as pool:
                pool.submit(plan.evaluate, Q).result()
            plan.evaluate(Q)
        callbacks = [each.args[1] for each in calls.call_args_list if each.args[0] == "set_progress"]
        self.assertEqual([bool(each) for each in callbacks], [False, True])

    def test_a_forked_child_checks_again(self):
        plan = self.steady_plan(move(POSITIONS), evaluate(Q))
        with counting_checks() as checks:
            if not (child := os.fork()):
                try:
                    plan.move(POSITIONS)
                    plan.evaluate(Q)
                finally:
                    os._exit(sum(checks()))
        self.assertEqual(os.waitstatus_to_exitcode(os.waitpid(child, 0)[1]), 2)

    def test_ctrl_c(self):
        many = np.random.default_rng(1).random((15000, 3))
        plan = farsum.Plan(many, method="direct", backend="cpu", threads=1)
        for _ in range(2):
            expected = plan.evaluate(many[:, 0])
        previous = signal.signal(signal.SIGALRM, signal.default_int_handler)
        self.addCleanup(signal.signal, signal.SIGALRM, previous)
        with counting_checks() as checks, self.assertRaises(KeyboardInterrupt):
            signal.setitimer(signal.ITIMER_REAL, expected.report.p2p_seconds / 10)
            plan.evaluate(many[:, 0])
        self.assertEqual(checks(), (0, 0))
        with mock.patch.object(sys, "unraisablehook") as ignored:
            self.assert_same(plan.evaluate(many[:, 0]), expected)
        ignored.assert_not_called()


class Stub:
    """Passes for an array of CuPy's. Its device has the number None, so the sum stays on the host."""

    def __init__(self, array, gpu=None):
        self.array, self.device = array, types.SimpleNamespace(id=gpu)
        self.data = types.SimpleNamespace(ptr=array.ctypes.data, device_id=gpu)

    def __getattr__(self, name):
        return getattr(self.array, name)

    def __getitem__(self, index):
        return Stub(self.array[index])

    def __setitem__(self, index, value):
        self.array[index] = getattr(value, "array", value)

    def __neg__(self):
        return Stub(-self.array)

    def __mul__(self, other):
        return Stub(self.array * other.array)

    def astype(self, *arguments, **keywords):
        return Stub(self.array.astype(*arguments, **keywords))

    def reshape(self, *shape):
        return Stub(self.array.reshape(shape))

    def get(self):
        return self.array

    T = property(lambda self: Stub(self.array.T))


class StubOfCuPy(StepsOnStreams, SumTest):
    backend = "cpu"

    def setUp(self):
        self.stream, self.addresses = types.SimpleNamespace(ptr=0), itertools.count(64, 64)
        cupy = types.ModuleType("cupy")
        cupy.ndarray, cupy.asarray = Stub, self.put
        cupy.empty = lambda shape: Stub(np.empty(shape))
        cupy.flatnonzero = lambda mask: Stub(np.flatnonzero(mask.array))
        cupy.cuda = self.cuda = mock.MagicMock(get_current_stream=lambda: self.stream)
        cupy.cuda.runtime.getDevice = lambda: None
        modules = mock.patch.dict(sys.modules, cupy=cupy)
        modules.start()
        self.addCleanup(modules.stop)

    def put(self, values):
        return Stub(np.array(values))

    def new_stream(self):
        return mock.patch.object(self, "stream", types.SimpleNamespace(ptr=next(self.addresses)))

    def test_an_array_on_another_device(self):
        changes = move(Stub(POSITIONS, gpu=1)), evaluate(Stub(Q, gpu=1))
        for change in changes:
            plan = self.steady_plan(move(self.put(POSITIONS)), evaluate(self.put(Q)))
            self.assertRaises((ValueError, farsum.Error), change, plan)

    def test_another_current_device(self):
        plan = self.steady_plan(evaluate(self.put(Q)))
        self.cuda.runtime.getDevice = lambda: 1
        plan.evaluate(self.put(Q))
        self.cuda.Device.return_value.__enter__.assert_called()


if __name__ == "__main__":
    unittest.main()
