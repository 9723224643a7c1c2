"""Who makes a plan's calls: this process alone, or the ranks of an mpi4py communicator.

Over MPI nearly every call of the library is collective. So all ranks make the same calls whatever their
arguments, and any code between those that may raise runs inside `together`.
"""

import collections
import contextlib
import ctypes
import os
import sys
import zlib
from collections.abc import Callable, Iterator
from typing import Any

import numpy as np

from ._library import Error, Status, library, mpi_library

_NOTHING = contextlib.nullcontext()


class Team:
    """A process on its own. `Ranks` says how MPI differs."""

    distributed = False

    def together(self, step: str) -> contextlib.AbstractContextManager[None]:
        """A block without collective calls. An exception in it on any rank is raised on all."""
        return _NOTHING

    def anywhere(self, condition: bool) -> bool:
        return condition

    def create_plan(self, pointer: ctypes.c_void_p) -> None:
        if library.farsum_plan_create(ctypes.byref(pointer)):
            raise MemoryError("no memory for a plan")

    def disband(self, pointer: ctypes.c_void_p | None = None) -> None:
        """Destroys any plan. Collective."""
        library.farsum_plan_destroy(pointer)

    def leave(self, pointer: ctypes.c_void_p) -> None:
        """The same where the other ranks may be doing anything else."""
        self.disband(pointer)


ALONE = Team()

_ERRORS = (MemoryError, TypeError, ValueError, Error)
_Name = tuple[bytes, int]  # a team's token and size

# Plans that this rank has left and others may still hold. They go when a later plan finds that all have.
_left: dict[_Name, Callable[[], None]] = {}
_mpi_is_lost = False


def _mpi() -> Any:
    """None unless the caller has imported it, as that starts MPI."""
    return sys.modules.get("mpi4py.MPI")


def _mpi_runs() -> bool:
    return bool(_mpi() and _mpi().Is_initialized() and not _mpi().Is_finalized())


def _check_mpi_runs() -> None:
    if _mpi_is_lost:
        raise Error("comm: MPI does not survive a fork, and this process's parent had started it")
    if not _mpi_runs():
        raise Error("comm: MPI is not initialised, or has been finalised")


def _portable(error: Exception) -> tuple[type[Exception], str]:
    for known in _ERRORS:
        if isinstance(error, known):
            return known, str(error) or known.__name__
    return Error, f"{type(error).__name__}: {error}"


class Ranks(Team):
    distributed = True

    def __init__(self, comm: Any) -> None:
        if not _mpi() or not isinstance(comm, _mpi().Intracomm) or comm == _mpi().COMM_NULL:
            raise ValueError(f"comm: expected an intracommunicator of mpi4py that is not null, not {comm!r}")
        _check_mpi_runs()
        self._comm = comm.Dup()
        self._name: _Name = self._comm.bcast(os.urandom(16)), self._comm.size

    def _largest(self, *values: int) -> list[int]:
        largest = np.array(values, np.int64)
        self._comm.Allreduce(_mpi().IN_PLACE, largest, _mpi().MAX)
        return [int(value) for value in largest]

    @contextlib.contextmanager
    def together(self, step: str) -> Iterator[None]:
        _check_mpi_runs()
        try:
            yield
        except Exception as error:
            self._agree(step, error)
        else:
            self._agree(step, None)

    def _agree(self, step: str, error: Exception | None) -> None:
        comm, code = self._comm, zlib.crc32(step.encode())
        from_end, highest, negated_lowest = self._largest(
            0 if error is None else comm.size - comm.rank, code, -code
        )
        if from_end:
            first = comm.size - from_end
            kind, message = comm.bcast(None if error is None else _portable(error), first)
            raise kind(f"rank {first}: {message}") from error
        if highest != -negated_lowest:
            steps = comm.allgather(step)
            other = next(rank for rank, its in enumerate(steps) if its != steps[0])
            raise Error(f"rank {other} calls {steps[other]} while rank 0 calls {steps[0]}")

    def anywhere(self, condition: bool) -> bool:
        return bool(self._largest(condition)[0])

    def _destroy_left_plans(self) -> None:
        # Taken out meanwhile, as another thread may be making a plan on another communicator.
        mine = {name: destroy for name in list(_left) if (destroy := _left.pop(name, None))}
        for name, ranks in sorted(self._comm.allreduce(collections.Counter(list(mine))).items()):
            if ranks == name[1] and name in mine:
                mine.pop(name)()
        _left.update(mine)

    def create_plan(self, pointer: ctypes.c_void_p) -> None:
        self._destroy_left_plans()
        with self.together("Plan"):
            create = mpi_library().farsum_mpi_plan_create_fortran
        status = create(self._comm.py2f(), ctypes.byref(pointer))
        if status == Status.OUT_OF_MEMORY:
            raise MemoryError("a rank has no memory for a plan")
        if status:
            raise Error("comm: libfarsum_mpi cannot use it; build farsum with the same MPI as mpi4py")

    def disband(self, pointer: ctypes.c_void_p | None = None) -> None:
        if _mpi_runs():  # after that a plan can only stay until the process ends
            super().disband(pointer)
            self._comm.Free()

    def leave(self, pointer: ctypes.c_void_p) -> None:
        _left[self._name] = lambda: self.disband(pointer)


def team_of(comm: object) -> Team:
    return ALONE if comm is None else Ranks(comm)


def _in_child() -> None:
    global _mpi_is_lost
    _mpi_is_lost = bool(_mpi() and _mpi().Is_initialized())


os.register_at_fork(after_in_child=_in_child)
