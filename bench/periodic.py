#!/usr/bin/env python3
"""What periodic cells, exclusions and the virial cost, on water and on equal masses.

A step is a new tree, then potential and gradient; its time is the median of warm steps. A ratio is to the
case "open", or for masses to "open-masses". Errors are measured apart from the timing, as multiples of the
tolerance. Every case of water but "bare" has the exclusions within its molecules.
"""

import argparse
import functools
import importlib
import statistics
import time
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

import farsum
import numpy as np
from binding import Array
from results import Row, print_heading, print_row
from water import Water

CUBE = (1.0, 1.0, 1.0)
WARM_STEPS = 2
STRAIN = 1e-4  # of each edge in a step, under a barostat


@dataclass(frozen=True)
class Case:
    periodic: tuple[bool, bool, bool] = (True, True, True)
    proportions: tuple[float, float, float] = CUBE
    tilt: float = 0  # of the third lattice vector along the other two
    excluded: bool = True
    masses: bool = False
    strain: float = 0
    outputs: tuple[str, ...] = ("potential", "gradient")


OPEN = (False, False, False)
CASES = {
    "open": Case(OPEN),
    "bare": Case(OPEN, excluded=False),
    "cube": Case(),
    "long": Case(proportions=(1, 1, 20)),
    "flat": Case(proportions=(1, 20, 20)),
    "triclinic": Case(proportions=(1, 1.2, 1.5), tilt=0.3),
    "dodecahedron": Case(proportions=(1, 1, 0.5**0.5), tilt=0.5),
    "slab": Case((True, True, False)),
    "wire": Case((True, False, False)),
    "wire-virial": Case((True, False, False), outputs=("potential", "gradient", "energy", "virial")),
    "changing": Case(strain=STRAIN),
    "virial": Case(outputs=("potential", "gradient", "energy", "virial")),
    "open-masses": Case(OPEN, excluded=False, masses=True),
    "masses": Case(excluded=False, masses=True),
}
water_box = functools.cache(Water)


class Workload:
    """A case's arrays, where the back end wants them."""

    def __init__(self, case: Case, count: int, backend: str) -> None:
        self.library = importlib.import_module("cupy" if backend == "cuda" else "numpy")
        water = water_box(count, case.proportions)
        positions, charges = water.positions, water.charges
        if case.masses:
            positions = np.random.default_rng(1).random(positions.shape) * water.edges
            charges = np.ones(len(positions))
        self.positions, self.charges = self.library.asarray(positions), self.library.asarray(charges)
        self.cell, self.strain = np.diag(water.edges), case.strain
        self.cell[2, :2] = case.tilt * water.edges[:2]
        self.options: dict[str, Any] = {
            "backend": backend,
            "periodic": case.periodic,
            "exclusions": water.exclusions if case.excluded else None,
        }
        self.outputs = case.outputs

    def at_step(self, step: int) -> tuple[Any, Array]:
        """Positions and cell."""
        stretch = 1 + self.strain * np.random.default_rng(step).normal(size=3)
        return self.positions * self.library.asarray(stretch), self.cell * stretch

    def time_steps(self, tol: float, steps: int) -> Iterator[float]:
        """Each warm step's seconds. Leaves the latest one's `result`."""
        with farsum.Plan(
            self.positions, cell=self.cell, tol=tol, outputs=self.outputs, **self.options
        ) as plan:
            for step in range(WARM_STEPS + steps):
                positions, cell = self.at_step(step)
                float(positions[0, 0])  # waits for a GPU
                start = time.perf_counter()
                plan.move(positions, cell=cell)
                self.result = plan.evaluate(self.charges)
                float(self.result.gradient[0, 0])
                seconds = time.perf_counter() - start
                len(self.result.report)  # saves it now, or the next step would
                if step >= WARM_STEPS:
                    yield seconds

    def evaluate(self, tol: float, samples: int = 0) -> farsum.Result:
        positions, cell = self.at_step(0)
        return farsum.evaluate(positions, self.charges, cell=cell, tol=tol, verify=samples, **self.options)


def verified_errors(workload: Workload, tol: float, samples: int) -> Row:
    report = workload.evaluate(tol, samples).report
    errors = {name: report[name] / tol for name in ("potential_error", "gradient_error")}
    return {name: "missed" if report.recomputed else f"{error:.2f}" for name, error in errors.items()}


def phases(report: farsum.Report) -> str:
    times = {name.removesuffix("_seconds"): report[name] for name in report if name.endswith("_seconds")}
    return ", ".join(f"{name} {1e3 * seconds:.3g}" for name, seconds in times.items() if seconds > 1e-5)


def compare_cases(given: argparse.Namespace) -> None:
    shown = ["order", "levels", "passes", "images"]
    columns = ["tol", "case", "ms", "ratio", "potential_error", "gradient_error", *shown, "phases_in_ms"]
    print_heading(columns)
    for tol in given.tol:
        names, open_seconds = list(filter(given.cases.__contains__, CASES)), {}
        workloads = [Workload(CASES[name], int(given.n), given.backend) for name in names]
        runs = [workload.time_steps(tol, given.steps) for workload in workloads]
        times = zip(*zip(*runs, strict=True), strict=True) if given.in_turn else map(tuple, runs)
        for name, workload, seconds in zip(names, workloads, map(statistics.median, times), strict=True):
            case, report = CASES[name], workload.result.report
            if name.startswith("open"):
                open_seconds[case.masses] = seconds
            row = {"tol": f"{tol:g}", "case": name, "ms": f"{1e3 * seconds:.4g}"}
            row |= {item: str(report[item]) for item in shown} | {"phases_in_ms": phases(report)}
            if case.masses in open_seconds:
                row["ratio"] = f"{seconds / open_seconds[case.masses]:.2f}"
            if name in given.verify:
                row |= verified_errors(workload, tol, given.samples)
            print_row(row, columns)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("backend", choices=("cpu", "cuda"), help="cuda needs CuPy")
    parser.add_argument("-n", type=float, default=1e6, help="atoms")
    parser.add_argument("--tol", type=float, nargs="+", default=(1e-4,))
    parser.add_argument("--steps", type=int, default=7, help="timed steps")
    parser.add_argument(
        "--in-turn", action="store_true", help="a step of each case at a time, for a noisy machine"
    )
    names: dict[str, Any] = {"nargs": "*", "choices": CASES, "default": list(CASES), "metavar": "CASE"}
    parser.add_argument("--cases", **names, help=f"among {', '.join(CASES)}; default all")
    parser.add_argument(
        "--verify", **names, help="the cases whose error is measured; default all; may be none"
    )
    parser.add_argument("--samples", type=int, default=50, help="atoms at which it is measured")
    compare_cases(parser.parse_args())


if __name__ == "__main__":
    main()
