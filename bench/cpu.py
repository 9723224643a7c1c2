#!/usr/bin/env python3
"""Time the CPU back end beside FMM3D: potential and gradient, tree included, with errors and phases."""

import argparse
import os
import time
from dataclasses import dataclass

import farsum
import numpy as np
from numpy.typing import NDArray

Array = NDArray[np.float64]
WORKLOADS = ("cube", "plummer", "sphere")
PHASES = ("tree", "load", "p2p", "p2m", "m2m", "control", "m2l", "p2l", "l2l", "l2p", "m2p", "store")


@dataclass
class Field:
    potential: Array
    gradient: Array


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


def time_farsum(
    tolerance: float, positions: Array, charges: Array, judge: Judge, options: argparse.Namespace
) -> dict[str, str]:
    out = Field(np.ones_like(charges), np.ones_like(positions))
    plan = farsum.Plan(positions[:0], tol=tolerance, backend="cpu", threads=options.threads, out=vars(out))

    def run() -> tuple[float, dict[str, float]]:
        start = time.perf_counter()
        plan.move(positions)
        result = plan.evaluate(charges)
        return time.perf_counter() - start, dict(result.report)

    cold, _ = run()
    warm, report = min((run() for _ in range(options.repeats)), key=lambda timed: timed[0])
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
    headed = False
    for workload in options.workloads:
        positions, charges = generate(workload, int(options.n))
        judge = Judge(positions, charges, options.samples)
        for tolerance in options.tol:
            row = {"workload": workload, "tol": f"{tolerance:.0e}"}
            row |= time_farsum(tolerance, positions, charges, judge, options)
            if not options.no_fmm3d:
                row |= time_fmm3d(tolerance, positions, charges, judge)
            for line in [[*row.values()]] if headed else [[*row], [*row.values()]]:
                print(" ".join(f"{cell:>8}" for cell in line), flush=True)
            headed = True


if __name__ == "__main__":
    main()
