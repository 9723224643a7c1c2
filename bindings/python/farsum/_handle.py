"""A farsum_plan's life: its lock, its failures as exceptions, and the report that it still owes."""

import contextlib
import ctypes
import itertools
import os
import re
import threading
import weakref
from collections.abc import Callable

from . import _fork
from ._interrupt import Interrupts
from ._library import REPORT_ITEMS, Error, Status, library, plan_function
from ._result import Report
from ._team import Team

_report = library["farsum_report"]  # without `argtypes`, which would double the time to read all the items
_PYTHON_NAMES = {
    "sources": "positions",
    "n_sources": "positions",
    "n_targets": "targets",
    "systems": "batch",
    "source_lengths": "softening",
    "target_lengths": "target_softening",
    "length": "softening",
    "tolerance": "tol",
    "samples": "verify",
    "expected vectors": "expected_vectors",
    "hessian_matrix": "hessian",
    "energies": "energy",
    "virials": "virial",
    "first": "exclusions",
    "second": "exclusions",
    "scales": "exclusion_scales",
}
NO_POINTS = "the plan has no points since a move failed; move it again"
_FORK_ADVICE = "CUDA does not survive a fork: start workers with the method 'spawn'"


# Every move sets these, repeated or not, and no other step depends on them.
_OF_ONE_MOVE = "set_cell", "set_refit"


class Handle:
    """Hold `lock` around every use of it."""

    def __init__(self, team: Team) -> None:
        self.team = team
        self.lock = threading.RLock()
        self._pointer = ctypes.c_void_p()
        self._why_gone = "the plan is closed"
        self._owed: weakref.ref[Report] | None = None
        self._values = (ctypes.c_double * len(REPORT_ITEMS))()
        self._requests: list[tuple[object, ...]] = []  # the arguments that read each item into `_values`
        self.stream_owner: object = None
        self._options: dict[str, tuple[object, ...]] = {}  # what each setter last accepted
        self.changes = 0  # counts all that may unsettle a step: a new option, a failure, a fork, the end
        self._interrupts = Interrupts()
        try:
            team.create_plan(self._pointer)
        except Exception:
            team.disband()
            raise
        _handles.add(self)

    def together(self, step: str) -> contextlib.AbstractContextManager[None]:
        if not self._pointer:
            raise ValueError(self._why_gone)
        return self.team.together(step)

    def call(self, function: str, *arguments: object) -> None:
        if not self._pointer:
            raise ValueError(self._why_gone)
        if status := plan_function(function)(self._pointer, *arguments):
            self.changes += 1
            self._interrupts.raise_caught()
            raise self._failure(status)

    def set(self, setter: str, *arguments: object) -> None:
        """Calls a setter unless that would change nothing. Ranks always call, as they must call alike."""
        if self._options.get(setter) != arguments or self.team.distributed:
            self.changes += setter not in _OF_ONE_MOVE
            self._options.pop(setter, None)  # an interrupt may come just after the call
            self.call(setter, *arguments)
            self._options[setter] = arguments

    def _failure(self, status: int) -> Exception:
        message = library.farsum_message(self._pointer).decode()
        message = re.sub(
            r"^(rank \d+: |)([^:]+)", lambda at: at[1] + _PYTHON_NAMES.get(at[2], at[2]), message
        )
        if status == Status.OUT_OF_MEMORY:
            return MemoryError(message)
        if status == Status.SEQUENCE:
            return Error(NO_POINTS)
        if status in (Status.NO_DEVICE, Status.DEVICE):
            return Error(f"{message}; {_FORK_ADVICE}" if _fork.cuda_is_lost else message)
        return (
            Error(message)
            if status in (Status.ACCURACY, Status.MPI, Status.CANCELLED, Status.CONVERGENCE)
            else ValueError(message)
        )

    def begin(self, stream: int, stream_owner: object, threads: int) -> None:
        """Precedes new points or a new sum, and follows `settle_report`."""
        self.set("set_stream", stream)
        self.stream_owner = stream_owner  # a report is read on that stream later
        self.set("set_threads", 1 if _fork.threads_are_lost else threads)

    def run(self, job: object) -> None:
        self.set("set_progress", self._interrupts.callback(), None)
        self.call("run", job)

    def item(self, name: str) -> float:
        value = ctypes.c_double()
        self.call("report", REPORT_ITEMS.index(name), value)
        return value.value

    def promise_report(self) -> Report:
        """Reading a report waits for the GPU, so that is put off until it is wanted or would be lost."""
        report = Report(self.settle_report)
        self._owed = weakref.ref(report)
        return report

    def settle_report(self) -> None:
        """Fills in the latest report, if anybody holds it."""
        with self.lock:
            report = self._owed() if self._owed else None
            if report is not None:
                report._fill(self._read_items())
            self._owed = None

    def _read_items(self) -> bytes:
        """A held result has this done at every step, so the loop is left to C, with its arguments ready."""
        if not self._requests:
            size = ctypes.sizeof(ctypes.c_double)
            self._requests = [
                (self._pointer, item, ctypes.byref(self._values, item * size))
                for item in range(len(REPORT_ITEMS))
            ]
        status = next(filter(None, itertools.starmap(_report, self._requests)), 0)
        if not status:
            return bytes(self._values)
        if status == Status.NULL:  # the collector closed the plan meanwhile, and settled the report
            return b""
        raise self._failure(status)

    def _end(self, destroy: Callable[[ctypes.c_void_p], None]) -> None:
        with self.lock:
            self.changes += 1
            try:
                self.settle_report()
            finally:
                address, self._pointer.value = self._pointer.value, None
                if address:
                    destroy(ctypes.c_void_p(address))

    def close(self) -> None:
        self._end(self.team.disband)

    def leave(self) -> None:
        """Closes the plan without waiting for other ranks."""
        self._end(self.team.leave)

    def check_inheritance(self) -> None:
        """In a forked child, abandons a plan that can be neither used nor freed there."""
        self.changes += 1
        if not self.lock.acquire(blocking=False):
            self.lock = threading.RLock()
            self._abandon("another thread was using the plan when this process was forked")
            return
        self.lock.release()
        if self._pointer and self.team.distributed:
            self._abandon("the plan belongs to the parent process's rank; MPI does not survive a fork")
        elif self._pointer and self.item("device_bytes"):
            self._abandon(f"the plan is on the parent process's GPU; {_FORK_ADVICE}")

    def _abandon(self, reason: str) -> None:
        self._pointer.value, self._why_gone = None, reason


_handles: weakref.WeakSet[Handle] = weakref.WeakSet()


def _before_fork() -> None:
    for handle in list(_handles):
        handle.settle_report()


def _in_child() -> None:
    for handle in list(_handles):
        handle.check_inheritance()


os.register_at_fork(before=_before_fork, after_in_child=_in_child)
