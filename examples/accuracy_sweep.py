#!/usr/bin/env python3
"""Plots the error and the time of a sum against the expansion order, and against the tolerance."""

import argparse
import time
from typing import Any

import farsum
import numpy as np
from matplotlib.figure import Figure

SAMPLES = 200

parser = argparse.ArgumentParser(description=__doc__)
parser.add_argument("-n", type=int, default=50000, help="random charges of both signs in a cube")
parser.add_argument("--digits", type=int, default=10, choices=range(3, 13), help="how far to go")
parser.add_argument("-o", default="accuracy_sweep.png", help="the plot's file")
arguments = parser.parse_args()

random = np.random.default_rng(1)
positions, charges = random.random((arguments.n, 3)), random.uniform(-1, 1, arguments.n)
exact = np.empty((SAMPLES, 3))
for i in range(SAMPLES):
    towards = np.delete(positions, i, axis=0) - positions[i]
    exact[i] = np.delete(charges, i) / np.linalg.norm(towards, axis=1) ** 3 @ towards


def measure(**options: Any) -> tuple[float, float]:
    """The gradient's rms relative error, and the seconds of a warm step."""
    with farsum.Plan(positions, **options) as plan:
        plan.evaluate(charges)
        start = time.perf_counter()
        plan.move(positions)
        gradient = plan.evaluate(charges).gradient
        seconds = time.perf_counter() - start
    error = np.sqrt(np.mean(((gradient[:SAMPLES] - exact) ** 2).sum(1) / (exact**2).sum(1)))
    print(f"{options}: error {error:.1e} in {seconds:.3f} s")
    return error, seconds


orders = range(2, 3 * arguments.digits, 4)
tolerances = [10.0**-digits for digits in range(2, arguments.digits + 1)]
by_order = np.array([measure(order=order) for order in orders])
by_tolerance = np.array([measure(tol=tol) for tol in tolerances])

figure = Figure(figsize=(11, 3.6), layout="constrained")
left, middle, right = figure.subplots(1, 3, sharey=True, squeeze=False)[0]
left.semilogy(orders, by_order[:, 0], "o-")
left.set(xlabel="order", ylabel="rms relative error of the gradient")
middle.loglog(tolerances, by_tolerance[:, 0], "o-C1", tolerances, tolerances, ":k")
middle.set(xlabel="tol (dotted: the bound)", title=f"{arguments.n} charges")
middle.invert_xaxis()
right.loglog(by_order[:, 1], by_order[:, 0], "o-", label="fixed order")
right.loglog(by_tolerance[:, 1], by_tolerance[:, 0], "o-", label="tol")
right.set(xlabel="seconds a step")
right.legend()
figure.savefig(arguments.o)
