#!/usr/bin/env python3
"""Potentials on a fixed geometry, on the GPU: a frozen plan beside jaxFMM 0.6. Prints CSV.

    fixed.py PARTICLES SECONDS SHAPE...

Each of jaxFMM's settings compiles in a process of its own, for at most so many seconds. Errors are the
contract's, at sampled particles.
"""

import importlib
import json
import sys
import time
from collections.abc import Callable, Iterator
from contextlib import ExitStack, redirect_stdout
from functools import partial

import farsum
import numpy as np
from binding import Array
from contest import Entrant
from judge import Judge, rms, start_workers
from peers import Solver, measure, on_device
from shapes import generate

SAMPLES = 250
TOLERANCES = 1e-2, 1e-3, 1e-4, 1e-5, 1e-6
SETTINGS = ("kifmm", 3), ("kifmm", 4), ("kifmm", 6), ("uniform", 3), ("uniform", 6)


def particles(shape: str, count: str) -> tuple[Array, Array]:
    """Rounded, so that a code that takes floats solves the very same problem."""
    positions, charges = (
        each.astype(np.float32).astype(float) for each in generate(shape, int(float(count)))
    )
    return positions, charges


def as_rows(factor: float, potential: Array) -> Array:
    return np.column_stack((factor * potential, np.zeros((len(potential), 3))))


def jaxfmm_solver(engine: str, order: int, positions: Array, charges: Array) -> Solver:
    points, values = on_device(positions, charges, long_integers=True)
    module = importlib.import_module(f"jaxfmm.{engine}")
    step = partial(module.compile_evaluator(module.setup(points, p=order)), values)
    step().block_until_ready()
    return step, partial(as_rows, 4 * np.pi)


def farsum_solver(tol: float, positions: Array, charges: Array) -> Solver:
    import cupy

    plan, values = farsum.Plan(cupy.asarray(positions), tol=tol, outputs="potential"), cupy.asarray(charges)
    plan.evaluate(values)
    plan.freeze()

    class Done:
        def __init__(self) -> None:
            self.potential = plan.evaluate(values).potential

        def block_until_ready(self) -> "Done":
            cupy.cuda.Device().synchronize()
            return self

        def __array__(self) -> Array:
            return np.asarray(self.potential.get())

    return Done, partial(as_rows, 1)


def enter(engine: str, order: str, shape: str, count: str) -> None:
    with redirect_stdout(sys.stderr):
        solver = jaxfmm_solver(engine, int(order), *particles(shape, count))
    print("ready", flush=True)
    if sys.stdin.readline():
        print(json.dumps(measure(solver, SAMPLES)), flush=True)


def contest(count: str, limit: str, *shapes: str) -> Iterator[tuple[object, ...]]:
    deadline = time.monotonic() + float(limit)
    with ExitStack() as stack, start_workers(niceness=19) as workers:
        entrants = {
            (shape, f"jaxFMM {engine} p={order}"): stack.enter_context(
                Entrant("fixed.py", "--enter", engine, order, shape, count)
            )
            for shape in shapes
            for engine, order in SETTINGS
        }
        inputs = {shape: particles(shape, count) for shape in shapes}
        judges = {shape: Judge(workers, x[:SAMPLES], x, q) for shape, (x, q) in inputs.items()}
        runs: dict[tuple[str, str], Callable[[], dict[str, object]]] = {
            case: partial(entrant.measure, 60)
            for case, entrant in entrants.items()
            if entrant.next_line(deadline)
        }
        for shape in shapes:
            for tol in TOLERANCES:
                runs[shape, f"farsum tol={tol:g}"] = partial(
                    measure, farsum_solver(tol, *inputs[shape]), SAMPLES
                )
        for (shape, code), run in runs.items():
            if found := run():
                error = rms(judges[shape].errors(np.array(found["field"])))[0]
                yield shape, code, f"{1e3 * np.array(found['seconds']):.2f}", f"{error:.1e}"


if __name__ == "__main__":
    if len(sys.argv) < 4:
        sys.exit(__doc__)
    if sys.argv[1] == "--enter":
        enter(*sys.argv[2:])
    else:
        print("shape,code,ms,error")
        for row in contest(*sys.argv[1:]):
            print(*row, sep=",", flush=True)
