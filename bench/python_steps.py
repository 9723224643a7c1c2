#!/usr/bin/env python3
"""Time warm steps from Python with arrays on the GPU, to set beside `steps cuda cube,N,TOL`.

Prints medians in milliseconds: a step with its tree, and on the tree that is there; the same while the
previous result is still held, so that its report must be saved; and farsum.evaluate, with a new plan.
"""

import argparse
import importlib
import statistics
import time
from collections.abc import Callable
from typing import Any

import farsum
import numpy as np

REPEATS = 15


def transfer_and_wait(name: str) -> tuple[Callable[[Any], Any], Callable[[], object]]:
    library = importlib.import_module(name)
    if name == "cupy":
        return library.asarray, library.cuda.Device().synchronize
    if name == "torch":
        return lambda values: library.tensor(values, device="cuda"), library.cuda.synchronize
    library.config.update("jax_enable_x64", True)
    return library.device_put, lambda: None  # its results are complete on return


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


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("libraries", nargs="+", choices=("cupy", "torch", "jax"))
    parser.add_argument("-n", type=float, nargs="+", default=(1e5, 1e7), help="equal masses in a cube")
    parser.add_argument("--tol", type=float, default=1e-3)
    options = parser.parse_args()
    print("library,n,step,reused,step_held,reused_held,one_call")
    for name in options.libraries:
        for count in options.n:
            times = measure(name, int(count), options.tol)
            print(name, f"{count:g}", *(f"{value:.3g}" for value in times), sep=",", flush=True)


if __name__ == "__main__":
    main()
