#!/usr/bin/env python3
"""What dipoles, Hessians, vectors, softening and subsets cost, as multiples of a plain sum.

The input is a Plummer sphere of unit scale radius. Times include the tree, except the subset's, and the
measured error follows each in brackets, as a multiple of the tolerance.
"""

import argparse
import importlib
import statistics
import time
from typing import Any

import farsum
import numpy as np
from results import print_table
from shapes import generate

Keywords = dict[str, Any]
REPEATS, SAMPLES = 3, 1000


def cases(n: int, library: Any) -> dict[str, tuple[Keywords, Keywords]]:
    """For each, the keywords of its plan and of its evaluation."""
    positions, masses = generate("plummer", n)
    rng = np.random.default_rng(2)
    squares = (positions**2).sum(axis=1)
    spacing = (0.75 / np.pi * n * (1 + squares) ** -2.5) ** (-1 / 3)
    points, plain = {"positions": library.asarray(positions)}, {"charges": library.asarray(masses)}
    eight = {"charges": library.asarray(masses * rng.uniform(0.5, 1.5, (8, n)))}
    return {
        "plain": (points, plain),
        "dipoles": (points, {"dipoles": library.asarray(rng.normal(size=(n, 3)))}),
        "Hessian": (points, plain | {"outputs": ("potential", "gradient", "hessian")}),
        "8 vectors": (points | {"expected_vectors": 8}, eight),
        "spline, 0.1 spacings": (points | {"softening": library.asarray(0.1 * spacing)}, plain),
        "Plummer, 0.01": (points | {"softening": 0.01, "softening_kernel": "plummer"}, plain),
        "central 1%": (points, plain | {"active": library.asarray(np.argsort(squares)[: n // 100])}),
    }


def median_seconds(plan: farsum.Plan, positions: Any, arguments: Keywords) -> float:
    times = []
    for _ in range(1 + REPEATS):
        start = time.perf_counter()
        if positions is not None:
            plan.move(positions)
        float(plan.evaluate(**arguments).gradient.ravel()[0])  # waits for a GPU
        times.append(time.perf_counter() - start)
    return statistics.median(times[1:])


def measured_error(options: Keywords, arguments: Keywords) -> float:
    report = farsum.evaluate(**options, **arguments, verify=SAMPLES).report
    if report.recomputed:
        return float("inf")
    return float(np.nanmax([report.potential_error, report.gradient_error, report.hessian_error]))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("backend", choices=("cpu", "cuda"), help="cuda needs CuPy")
    parser.add_argument("-n", type=float, default=1e6)
    parser.add_argument("--tol", type=float, nargs="+", default=(1e-3, 1e-6))
    given = parser.parse_args()
    sums = cases(int(given.n), importlib.import_module("cupy" if given.backend == "cuda" else "numpy"))
    rows = []
    for tol in given.tol:
        row, plain = {"tol": f"{tol:g}"}, {}
        for name, (own, arguments) in sums.items():
            options = own | {"tol": tol, "backend": given.backend}
            reused = "active" in arguments
            with farsum.Plan(**options) as plan:
                seconds = median_seconds(plan, None if reused else own["positions"], arguments)
                if name == "plain":
                    plain = {False: seconds, True: median_seconds(plan, None, arguments)}
            cost = f"{1e3 * seconds:.3g} ms" if name == "plain" else f"{seconds / plain[reused]:.2f}"
            row[name] = f"{cost} ({measured_error(options, arguments) / tol:.2f})"
        rows.append(row)
    print_table(rows, ["tol", *sums])


if __name__ == "__main__":
    main()
