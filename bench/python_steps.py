#!/usr/bin/env python3
"""Time warm steps from Python with arrays on the GPU, to set beside `steps cuda cube,N,TOL`.

Prints medians in milliseconds: a step with its tree, and on the tree that is there; the same while the
previous result is still held, so that its report must be saved; and farsum.evaluate, with a new plan.

With --added, prints the microseconds of a step made of two bare C calls, and what the package adds to them:
with new outputs, with `out`, and with the previous result held. The last column is the part of the third that
bare calls take to read out the report. Without a GPU, try `--added numpy -n 8`.
"""

import argparse
import ctypes
import importlib
import statistics
import time
from collections.abc import Callable
from typing import Any

import farsum
import numpy as np
from farsum._library import Input, Job, Output, library

REPEATS = 15
SECONDS = 2  # for each row of --added


def transfer_and_wait(name: str) -> tuple[Callable[[Any], Any], Callable[[], object]]:
    module = importlib.import_module(name)
    if name == "numpy":
        return module.array, lambda: None
    if name == "cupy":
        return module.asarray, module.cuda.Device().synchronize
    if name == "torch":
        return lambda values: module.tensor(values, device="cuda"), module.cuda.synchronize
    module.config.update("jax_enable_x64", True)
    return module.device_put, lambda: None  # its results are complete on return


def median_milliseconds(work: Callable[[], object], wait: Callable[[], object], hold: bool) -> float:
    times = []
    held: list[object] = [None]
    for _ in range(REPEATS):
        start = time.perf_counter()
        held[0] = work()
        if not hold:
            held[0] = None
        wait()
        times.append(time.perf_counter() - start)
    return 1e3 * statistics.median(times)


def measure(name: str, count: int, tol: float) -> list[float]:
    transfer, wait = transfer_and_wait(name)
    positions = transfer(np.random.default_rng(1).random((count, 3)))
    charges = transfer(np.full(count, 1 / count))
    with farsum.Plan(positions, tol=tol) as plan:

        def reused() -> farsum.Result:
            return plan.evaluate(charges)

        def step() -> farsum.Result:
            plan.move(positions)
            return reused()

        times = [median_milliseconds(work, wait, hold) for hold in (False, True) for work in (step, reused)]
    return [*times, median_milliseconds(lambda: farsum.evaluate(positions, charges, tol=tol), wait, False)]


def address(name: str, array: Any) -> int:
    return int(
        array.data.ptr if name == "cupy" else array.data_ptr() if name == "torch" else array.ctypes.data
    )


def bare_step(name: str, plan: ctypes.c_void_p, positions: Any, charges: Any, out: Any) -> Callable[[], None]:
    """As a C program would make it, with packed arrays that it has described beforehand."""
    sources, strengths = (Input(address(name, each), memory=name != "numpy") for each in (positions, charges))
    potential, gradient = (Output(address(name, each), memory=name != "numpy") for each in out)
    job = Job(
        ctypes.addressof(strengths),
        potential=ctypes.addressof(potential),
        gradient=ctypes.addressof(gradient),
    )
    job.descriptions = strengths, potential, gradient  # so that they live as long
    # Indexing gives functions without `argtypes`, which convert nothing.
    set_points, run = library["farsum_set_points"], library["farsum_run"]
    points = plan, ctypes.c_int64(len(positions)), ctypes.byref(sources), ctypes.c_int64(0), None
    work = plan, ctypes.byref(job)

    def step() -> None:
        if set_points(*points) or run(*work):
            raise RuntimeError(library.farsum_message(plan).decode())

    return step


def measure_added(name: str, count: int, tol: float) -> list[float]:
    """All variants take turns on one plan, so that they share its memory and any drift of the clocks."""
    transfer, wait = transfer_and_wait(name)
    positions = transfer(np.random.default_rng(1).random((count, 3)))
    charges = transfer(np.full(count, 1 / count))
    out = transfer(np.zeros(count)), transfer(np.zeros((count, 3)))
    with farsum.Plan(positions, tol=tol) as plan:
        pointer = plan._handle._pointer
        bare, report = bare_step(name, pointer, positions, charges, out), library["farsum_report"]
        items, value = range(len(plan.evaluate(charges).report)), ctypes.byref(ctypes.c_double())
        held: list[object] = [None]

        def new() -> None:
            plan.move(positions)
            plan.evaluate(charges)

        def given() -> None:
            plan.move(positions)
            plan.evaluate(charges, out=out)

        def holding() -> None:
            plan.move(positions)
            held[0] = plan.evaluate(charges)

        def bare_with_report() -> None:
            for item in items:
                report(pointer, item, value)
            bare()

        times: dict[Callable[[], None], list[float]] = {
            step: [] for step in (bare, new, given, holding, bare_with_report)
        }
        end = time.perf_counter() + SECONDS
        while time.perf_counter() < end:
            for step, seconds in times.items():
                for repeat in range(REPEATS):
                    start = time.perf_counter()
                    step()
                    wait()
                    if repeat:  # the first follows another variant
                        seconds.append(time.perf_counter() - start)
                held[0] = None
    base, *others = (1e6 * statistics.median(seconds) for seconds in times.values())
    return [base, *(other - base for other in others)]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("libraries", nargs="+", choices=("numpy", "cupy", "torch", "jax"))
    parser.add_argument("-n", type=float, nargs="+", help="equal masses in a cube; default 1e5 and 1e7")
    parser.add_argument("--tol", type=float, default=1e-3)
    parser.add_argument("--added", action="store_true", help="what Python adds to a step; default n 1e5")
    options = parser.parse_args()
    if options.added and "jax" in options.libraries:
        parser.error("--added needs arrays that can be written to, and JAX's cannot")
    columns = "bare,new,out,held,report" if options.added else "step,reused,step_held,reused_held,one_call"
    print(f"library,n,{columns}")
    for name in options.libraries:
        for count in options.n or ((1e5,) if options.added else (1e5, 1e7)):
            if options.added:
                cells = [f"{value:.1f}" for value in measure_added(name, int(count), options.tol)]
            else:
                cells = [f"{value:.3g}" for value in measure(name, int(count), options.tol)]
            print(name, f"{count:g}", *cells, sep=",", flush=True)


if __name__ == "__main__":
    main()
