"""Energy conservation of a Plummer sphere in REBOUND, with its direct sum and with farsum.

Needs `pip install rebound` and the farsum package. Units are Henon's: G = M = 1 and E = -1/4.
"""

import argparse
import sys
import time
from typing import Any

import numpy as np
import rebound
from shapes import directions

CROSSING_TIME = 2 * 2**0.5
SCALE_RADIUS = 3 * np.pi / 16


def plummer_sphere(count: int) -> Any:
    """In equilibrium, by the recipe of Aarseth, Henon and Wielen (1974)."""
    random = np.random.default_rng(1)
    radius = (random.uniform(0, 0.999, count) ** (-2 / 3) - 1) ** -0.5
    # The squared speed over the squared escape speed has a beta distribution.
    speed = np.sqrt(2 * random.beta(1.5, 4.5, count) / (SCALE_RADIUS * np.hypot(1, radius)))
    positions: Any = SCALE_RADIUS * radius[:, None] * directions(random, count)
    velocities: Any = speed[:, None] * directions(random, count)
    sim = rebound.Simulation()
    for (x, y, z), (vx, vy, vz) in zip(positions, velocities, strict=True):
        sim.add(m=1 / count, x=x, y=y, z=z, vx=vx, vy=vy, vz=vz)
    sim.move_to_com()
    return sim


def energy(sim: Any) -> float:
    """REBOUND's own leaves the softening out."""
    positions, velocities, masses = np.empty((sim.N, 3)), np.empty((sim.N, 3)), np.empty(sim.N)
    sim.serialize_particle_data(xyz=positions, vxvyvz=velocities, m=masses)
    x, y, z = positions.T.copy()
    binding = 0.0
    for i in range(1, sim.N):
        squares = (x[:i] - x[i]) ** 2 + (y[:i] - y[i]) ** 2 + (z[:i] - z[i]) ** 2 + sim.softening**2
        binding += masses[i] * np.sum(masses[:i] / np.sqrt(squares))
    return float(0.5 * np.sum(masses[:, None] * velocities**2) - binding)


def run(solver: str, given: argparse.Namespace) -> None:
    sim = plummer_sphere(given.count)
    sim.integrator, sim.softening, sim.dt = "leapfrog", given.softening, CROSSING_TIME / given.steps
    gravity = None
    if solver == "farsum":
        from farsum.rebound import attach

        gravity = attach(sim, tol=given.tol, leaf_size=given.leaf_size)
    initial, changes, seconds = energy(sim), [], 0.0
    for _ in range(given.crossings):
        start = time.process_time()
        sim.steps(given.steps)
        seconds += time.process_time() - start
        changes.append(energy(sim) / initial - 1)
        print(f"{solver}: ΔE/E = {changes[-1]:+.2e} after {len(changes)} crossing times", file=sys.stderr)
    share = gravity.report.p2p_pairs / sim.N**2 if gravity and gravity.report else 1
    print(f"| {solver} | {max(map(abs, changes)):.2e} | {changes[-1]:+.2e} | {share:.0%} | {seconds:.0f} |")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--only", choices=["direct", "farsum"])
    parser.add_argument("--count", type=int, default=10000)
    parser.add_argument("--crossings", type=int, default=10)
    parser.add_argument("--steps", type=int, default=64, help="in a crossing time")
    parser.add_argument("--softening", type=float, default=0.03)
    parser.add_argument("--tol", type=float, default=1e-6)
    parser.add_argument("--leaf-size", type=int, help="farsum's; by default it chooses")
    given = parser.parse_args()
    print("| Gravity | Largest ΔE/E | Final ΔE/E | Pairs in the near field | CPU seconds |")
    print("| --- | ---: | ---: | ---: | ---: |")
    for solver in [given.only] if given.only else ["direct", "farsum"]:
        run(solver, given)


if __name__ == "__main__":
    main()
