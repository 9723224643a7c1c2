#!/usr/bin/env python3
"""Times a sum and its backward pass, as multiples of a plain sum, and prints CSV.

The plain sum is a warm plan's `move` and `evaluate` for the potential and the gradient. The points are new
at every step, and the derivatives are by the positions and the charges.
"""

import argparse
import functools
import math
import statistics
import time
from collections.abc import Callable
from typing import Any

import farsum
import numpy as np
import torch


def seconds(step: Callable[[Any], object], systems: list[Any]) -> float:
    times = []
    for positions in systems:
        start = time.perf_counter()
        step(positions)
        if positions.is_cuda:
            torch.cuda.synchronize()
        times.append(time.perf_counter() - start)
    return statistics.median(times[2:])


def train(loss: str, charges: Any, keywords: dict[str, Any], positions: Any) -> object:
    leaves = positions.detach().requires_grad_(), charges.detach().requires_grad_()
    result = farsum.evaluate(*leaves, outputs="gradient" if loss == "gradient" else "energy", **keywords)
    if loss == "energy":
        return torch.autograd.grad(result.energy, leaves)
    if loss == "gradient":
        return torch.autograd.grad(result.gradient.square().sum(), leaves)
    (slope,) = torch.autograd.grad(result.energy, leaves[0], create_graph=True)
    return torch.autograd.grad(slope.square().sum(), leaves[1])


def points(random: np.random.Generator, count: int, apart: bool) -> Any:
    """Atoms keep apart, here by half their spacing. Among random points a few close pairs rule a loss."""
    if not apart:
        return random.random((count, 3))
    side = math.ceil(count ** (1 / 3) - 1e-9)
    sites = random.permutation(np.indices((side,) * 3).reshape(3, -1).T)[:count]
    return (sites + 0.5 * random.random((count, 3))) / side


def measure(count: int, tol: float, periodic: bool, options: argparse.Namespace) -> list[float]:
    random = np.random.default_rng(0)
    device, steps_in_all = options.device, options.repeats + 2
    systems = [torch.tensor(points(random, count, options.atoms), device=device) for _ in range(steps_in_all)]
    charges = torch.tensor(random.uniform(-1, 1, count), device=device)
    keywords: dict[str, Any] = {"tol": tol, "cell": np.eye(3) if periodic else None}
    with farsum.Plan(systems[0], **keywords) as plan:

        def plain(positions: Any) -> object:
            plan.move(positions)
            return plan.evaluate(charges).gradient

        unit = seconds(plain, systems)
    steps = (functools.partial(train, loss, charges, keywords) for loss in ("energy", "gradient", "force"))
    return [1e3 * unit, *(seconds(step, systems) / unit for step in steps)]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("-n", type=float, nargs="+", default=[1e5])
    parser.add_argument("--tol", type=float, nargs="+", default=[1e-3, 1e-6])
    parser.add_argument("--device", default="cpu")
    parser.add_argument("--repeats", type=int, default=5)
    parser.add_argument("--atoms", action="store_true", help="in place of random points")
    options = parser.parse_args()
    print("n,tol,boundaries,plain_ms,energy,gradient,force_by_charges")
    for count in map(int, options.n):
        for periodic in False, True:
            for tol in options.tol:
                row = measure(count, tol, periodic, options)
                labels = count, tol, "periodic" if periodic else "open"
                print(*labels, *(f"{value:.2f}" for value in row), sep=",", flush=True)


if __name__ == "__main__":
    main()
