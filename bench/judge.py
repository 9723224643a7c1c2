"""Errors as the tolerance means them, against a direct sum that shares nothing with the library."""

import multiprocessing
import os
from concurrent.futures import Executor, ProcessPoolExecutor
from itertools import repeat

import numpy as np
from binding import Array
from numpy.typing import NDArray

CORES = len(os.sched_getaffinity(0))
LARGEST_BLOCK = 8192  # sources whose terms stay in the cache
RUN = 64  # terms added in double before the sum goes on in long double, which is slow
DOUBLE_FLOOR = 1e-15


def start_workers(niceness: int = 0) -> Executor:
    """Not forked, because the parent may hold OpenMP's threads or a GPU."""
    return ProcessPoolExecutor(CORES, multiprocessing.get_context("spawn"), os.nice, (niceness,))


def sum_block(targets: Array, sources: Array, charges: Array) -> tuple[NDArray[np.longdouble], Array, Array]:
    """Each target's potential and gradient, and the largest and the summed magnitudes of their terms."""
    field = np.empty((len(targets), 4), np.longdouble)
    largest, summed = np.empty((len(targets), 2)), np.empty((len(targets), 2))
    columns = np.ascontiguousarray(sources.T)
    terms, sizes = np.empty((4, len(charges))), np.empty((2, len(charges)))
    apart, runs = terms[1:], np.arange(0, len(charges), RUN)
    for i in range(len(targets)):
        np.subtract(columns, targets[i, :, None], out=apart)
        square = np.einsum("kj,kj->j", apart, apart)
        square[square == 0] = np.inf
        np.divide(charges, np.sqrt(square), out=terms[0])
        apart *= terms[0] / square
        np.abs(terms[0], out=sizes[0])
        np.divide(np.abs(charges), square, out=sizes[1])
        field[i] = np.add.reduceat(terms, runs, axis=1).sum(axis=1, dtype=np.longdouble)
        largest[i], summed[i] = sizes.max(axis=1), sizes.sum(axis=1)
    return field, largest, summed


def magnitudes(field: Array) -> Array:
    return np.column_stack((np.abs(field[:, 0]), np.linalg.norm(field[:, 1:], axis=1)))


def rms(errors: Array) -> Array:
    return np.asarray(np.sqrt(np.mean(errors**2, axis=0)))


class Judge:
    def __init__(self, workers: Executor, targets: Array, sources: Array, charges: Array) -> None:
        blocks = min(CORES * -(-len(charges) // (CORES * LARGEST_BLOCK)), len(charges))
        pieces = np.array_split(sources, blocks), np.array_split(charges, blocks)
        field, largest, summed = zip(*workers.map(sum_block, repeat(targets), *pieces), strict=True)
        self.exact = np.sum(field, axis=0).astype(np.float64)
        self.scale = np.maximum(magnitudes(self.exact), np.max(largest, axis=0))
        self.summed = np.sum(summed, axis=0)

    def errors(self, field: Array, tolerance: float = np.inf) -> Array:
        """The relative errors of potential and gradient at each target, from its row of four results."""
        scale = np.maximum(self.scale, DOUBLE_FLOOR / tolerance * self.summed)
        return np.asarray(magnitudes(field - self.exact) / scale)
