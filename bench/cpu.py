#!/usr/bin/env python3
"""Time the CPU back end beside FMM3D: potential and gradient, tree included, with errors and phases."""

import argparse
import ctypes
import itertools
import os
import time
from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

Array = NDArray[np.float64]
WORKLOADS = ("cube", "plummer", "sphere")
PHASES = ("tree", "load", "p2p", "p2m", "m2m", "control", "m2l", "p2l", "l2l", "l2p", "m2p", "store")
REPORTED = ("order", "passes", "host_bytes", *(f"{phase}_seconds" for phase in PHASES))
BACKEND_CPU = 1


@dataclass
class Field:
    potential: Array
    gradient: Array


class Description(ctypes.Structure):
    """A farsum_input or farsum_output of packed doubles on the host, in which all but `data` is zero."""

    _fields_ = (("data", ctypes.c_void_p), ("defaults", ctypes.c_int64 * 9))


class Plan:
    def __init__(self, library: ctypes.CDLL, tolerance: float, threads: int) -> None:
        self.library = library
        self.handle = ctypes.c_void_p()
        if library.farsum_plan_create(ctypes.byref(self.handle)):
            raise MemoryError
        self.call("set_backend", BACKEND_CPU)
        self.call("set_tolerance", ctypes.c_double(tolerance))
        self.call("set_threads", threads)

    def call(self, name: str, *arguments: object) -> None:
        if getattr(self.library, f"farsum_{name}")(self.handle, *arguments):
            raise RuntimeError(self.library.farsum_message(self.handle).decode())

    def solve(self, positions: Array, charges: Array, out: Field) -> None:
        points, *values = (
            ctypes.byref(Description(array.ctypes.data))
            for array in (positions, charges, out.potential, out.gradient)
        )
        self.call("set_points", ctypes.c_int64(len(charges)), points, ctypes.c_int64(0), None)
        self.call("evaluate", *values)

    def report(self, name: str) -> float:
        names = itertools.takewhile(bool, map(self.library.farsum_report_name, itertools.count()))
        value = ctypes.c_double()
        self.call("report", list(names).index(name.encode()), ctypes.byref(value))
        return value.value

    def close(self) -> None:
        self.library.farsum_plan_destroy(self.handle)


def load_library(path: str) -> ctypes.CDLL:
    library = ctypes.CDLL(path)
    library.farsum_message.restype = library.farsum_report_name.restype = ctypes.c_char_p
    return library


def generate(workload: str, n: int) -> tuple[Array, Array]:
    """Charges of both signs in a cube or on a sphere, or equal masses in a Plummer sphere."""
    rng = np.random.default_rng(1)
    if workload == "cube":
        return rng.random((n, 3)), rng.uniform(-1, 1, n)
    points = rng.normal(size=(n, 3))
    points /= np.linalg.norm(points, axis=1, keepdims=True)
    if workload == "sphere":
        return points, rng.uniform(-1, 1, n)
    root = np.cbrt(rng.uniform(0, 0.999, (n, 1)))
    return points * root / np.sqrt(1 - root**2), np.full(n, 1 / n)


class Judge:
    """Measures errors as the tolerance means them, at the first particles, which are a random sample."""

    def __init__(self, positions: Array, charges: Array, samples: int) -> None:
        self.samples = min(samples, len(charges))
        self.exact = np.empty((self.samples, 4))
        self.scale = np.empty((self.samples, 2))
        columns = np.ascontiguousarray(positions.T)
        for i in range(self.samples):
            apart = columns - columns[:, i, None]
            square = (apart**2).sum(axis=0)
            square[square == 0] = np.inf
            terms = charges / np.sqrt(square)
            potential, gradient = terms.sum(), (apart * (terms / square)).sum(axis=1)
            self.exact[i] = potential, *gradient
            self.scale[i, 0] = max(abs(potential), np.abs(terms).max())
            self.scale[i, 1] = max(np.linalg.norm(gradient), np.abs(charges / square).max())

    def errors(self, field: Field) -> Array:
        potential = field.potential[: self.samples] - self.exact[:, 0]
        gradient = np.linalg.norm(field.gradient[: self.samples] - self.exact[:, 1:], axis=1)
        relative = np.column_stack((potential, gradient)) / self.scale
        return np.asarray(np.sqrt(np.mean(relative**2, axis=0)), dtype=np.float64)


def seconds(work: Callable[[], object]) -> float:
    start = time.perf_counter()
    work()
    return time.perf_counter() - start


def time_farsum(plan: Plan, positions: Array, charges: Array, judge: Judge, repeats: int) -> dict[str, str]:
    out = Field(np.ones_like(charges), np.ones_like(positions))

    def run() -> tuple[float, dict[str, float]]:
        elapsed = seconds(lambda: plan.solve(positions, charges, out))
        return elapsed, {name: plan.report(name) for name in REPORTED}

    cold, _ = run()
    warm, report = min((run() for _ in range(repeats)), key=lambda timed: timed[0])
    errors = judge.errors(out)
    return {
        "seconds": f"{warm:.3f}",
        "cold": f"{cold:.3f}",
        "pot_err": f"{errors[0]:.1e}",
        "grad_err": f"{errors[1]:.1e}",
        "order": f"{report['order']:.0f}",
        "passes": f"{report['passes']:.0f}",
        "plan_MB": f"{report['host_bytes'] / 1e6:.0f}",
        **{phase: f"{report[phase + '_seconds']:.3f}" for phase in PHASES},
    }


def time_fmm3d(tolerance: float, positions: Array, charges: Array, judge: Judge) -> dict[str, str]:
    import fmm3dpy  # only now, because it takes its thread count from the environment as it loads

    start = time.perf_counter()
    out = fmm3dpy.lfmm3d(eps=tolerance, sources=positions.T, charges=4 * np.pi * charges, pg=2)
    elapsed = time.perf_counter() - start
    errors = judge.errors(Field(out.pot, out.grad.T))
    return {"fmm3d": f"{elapsed:.3f}", "its_pot": f"{errors[0]:.1e}", "its_grad": f"{errors[1]:.1e}"}


def parse_options() -> argparse.Namespace:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.ArgumentDefaultsHelpFormatter
    )
    parser.add_argument("library", help="path of libfarsum.so, such as BUILD/.libs/libfarsum.so")
    parser.add_argument("-n", type=float, default=1e6, help="particles")
    parser.add_argument("--workloads", nargs="+", choices=WORKLOADS, default=WORKLOADS, help="what to sum")
    parser.add_argument("--tol", nargs="+", type=float, default=(1e-3, 1e-6, 1e-9, 1e-12), help="tolerances")
    parser.add_argument("--threads", type=int, default=1, help="for both codes")
    parser.add_argument("--repeats", type=int, default=2, help="warm runs, of which the fastest counts")
    parser.add_argument("--samples", type=int, default=500, help="targets at which errors are measured")
    parser.add_argument("--no-fmm3d", action="store_true", help="leave out FMM3D (pip install fmm3dpy)")
    return parser.parse_args()


def main() -> None:
    options = parse_options()
    os.environ["OMP_NUM_THREADS"] = str(options.threads)
    library = load_library(options.library)
    headed = False
    for workload in options.workloads:
        positions, charges = generate(workload, int(options.n))
        judge = Judge(positions, charges, options.samples)
        for tolerance in options.tol:
            plan = Plan(library, tolerance, options.threads)
            row = {"workload": workload, "tol": f"{tolerance:.0e}"}
            row |= time_farsum(plan, positions, charges, judge, options.repeats)
            plan.close()
            if not options.no_fmm3d:
                row |= time_fmm3d(tolerance, positions, charges, judge)
            for line in [[*row.values()]] if headed else [[*row], [*row.values()]]:
                print(" ".join(f"{cell:>8}" for cell in line), flush=True)
            headed = True


if __name__ == "__main__":
    main()
