"""What OpenMP and CUDA need for a forked child to work."""

import ctypes
import os

from ._library import library

_SOFT_PAUSE = 1

# A runtime that is already global, such as PyTorch's, serves libfarsum in place of its own.
_process = ctypes.CDLL(None)
_openmp = _process if hasattr(_process, "GOMP_parallel") else library
_can_pause = hasattr(_openmp, "omp_pause_resource_all")

cuda_is_lost = False  # an ancestor may have started CUDA, which does not survive a fork
threads_are_lost = False  # OpenMP would wait for ever for an ancestor's threads


def _end_threads() -> None:
    if _can_pause:
        _openmp.omp_pause_resource_all(_SOFT_PAUSE)


def _note_losses() -> None:
    global cuda_is_lost, threads_are_lost
    threads_are_lost = not _can_pause
    try:
        ctypes.CDLL("libcuda.so.1", mode=os.RTLD_NOLOAD)
    except OSError:
        return
    cuda_is_lost = True


# Hooks that are registered later run before the first of these, and after the second.
os.register_at_fork(before=_end_threads, after_in_child=_note_losses)
