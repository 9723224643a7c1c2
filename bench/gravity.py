"""farsum beside REBOUND's tree, pytreegrav and FMM3D at equal measured error, as a table and as gravity.csv.

Needs `pip install rebound pytreegrav fmm3dpy matplotlib` and the farsum package. Each code finds the
accelerations of one Plummer sphere in one call, tree included. There is no softening, since the peers'
kernels differ. Times are the processor's, so set OMP_NUM_THREADS=1.
"""

import argparse
import ctypes
import functools
import time
from collections.abc import Callable
from importlib.metadata import version
from pathlib import Path
from typing import NamedTuple

import farsum
import numpy as np
from binding import Array
from judge import Judge, rms, start_workers
from results import write_csv
from shapes import generate

Solver = Callable[[Array, Array], tuple[Array, float]]  # the accelerations, and their seconds

TOLERANCES = (1e-2, 3e-3, 1e-3, 3e-4, 1e-4, 3e-5, 1e-5, 3e-6, *(10.0**-digits for digits in range(6, 13)))
WARM_UP = 2000  # particles, on which numba compiles


class Run(NamedTuple):
    error: float
    seconds: float


def plummer_sphere(count: int) -> Array:
    """In Morton order, because REBOUND walks its tree in the caller's order and would miss the cache."""
    positions, _ = generate("plummer", count)
    cells = ((positions / 128 + 0.5) * 2**20).astype(np.int64)
    keys = sum((cells >> bit & 1) @ [1, 2, 4] << 3 * bit for bit in range(20))
    return np.asarray(positions[np.argsort(keys)])


def timed(work: Callable[[], Array]) -> tuple[Array, float]:
    start = time.process_time()
    return work(), time.process_time() - start


def with_farsum(positions: Array, masses: Array, tol: float) -> tuple[Array, float]:
    return timed(
        lambda: (
            farsum.evaluate(positions, masses, tol=tol, outputs="gradient", backend="cpu", threads=1).gradient
        )
    )


def with_pytreegrav(positions: Array, masses: Array, theta: float, quadrupole: bool) -> tuple[Array, float]:
    import pytreegrav

    return timed(
        lambda: pytreegrav.Accel(positions, masses, theta=theta, quadrupole=quadrupole, method="tree")
    )


def with_rebound(positions: Array, masses: Array, theta: float) -> tuple[Array, float]:
    import rebound

    sim, blank = rebound.Simulation(), rebound.Particle()
    for _ in masses:
        rebound.clibrebound.reb_simulation_add(ctypes.byref(sim), blank)
    sim.set_serialized_particle_data(xyz=positions, m=masses)
    sim.root_size, sim.gravity, sim.opening_angle2 = 2.01 * np.abs(positions).max(), "tree", theta**2
    _, seconds = timed(lambda: rebound.clibrebound.reb_simulation_update_acceleration(ctypes.byref(sim)))
    sim.process_messages()
    return np.array([(p.ax, p.ay, p.az) for p in sim.particles]), seconds


def with_fmm3d(positions: Array, masses: Array, eps: float) -> tuple[Array, float]:
    import fmm3dpy

    sources, charges = np.asfortranarray(positions.T), 4 * np.pi * masses
    return timed(lambda: fmm3dpy.lfmm3d(eps=eps, sources=sources, charges=charges, pg=2).grad.T)


def peers(more: bool) -> list[tuple[str, str, Solver]]:
    """The tree codes at their default opening angles, and with `more` all at other settings too."""
    listed: list[tuple[str, str, Solver]] = []
    for theta in (0.7, 0.5, 0.3) if more else (0.5,):
        listed.append(("rebound", f"θ = {theta}", functools.partial(with_rebound, theta=theta)))
    for theta, quadrupole in ((0.7, False), (0.7, True), (0.4, True))[: 3 if more else 1]:
        solver = functools.partial(with_pytreegrav, theta=theta, quadrupole=quadrupole)
        listed.append(("pytreegrav", f"θ = {theta}{', quadrupoles' * quadrupole}", solver))
    for eps in (1e-3, 1e-6, 1e-9)[: 3 if more else 1]:
        listed.append(("fmm3dpy", f"eps = {eps:.0e}", functools.partial(with_fmm3d, eps=eps)))
    return listed


class Problem:
    def __init__(self, count: int, samples: int) -> None:
        self.positions, self.masses = plummer_sphere(count), np.full(count, 1 / count)
        self.sample = np.random.default_rng(2).choice(count, min(samples, count), replace=False)
        with start_workers() as workers:
            self.judge = Judge(workers, self.positions[self.sample], self.positions, self.masses)
        self.ours: dict[float, Run] = {}

    def run(self, solver: Solver) -> Run:
        solver(self.positions[:WARM_UP], self.masses[:WARM_UP])
        accelerations, seconds = solver(self.positions, self.masses)
        field = np.column_stack((self.judge.exact[:, 0], accelerations[self.sample]))
        return Run(float(rms(self.judge.errors(field))[1]), seconds)

    def match(self, error: float) -> tuple[float, Run]:
        """farsum's loosest tolerance whose measured error is no larger."""
        for tol in TOLERANCES:
            if tol not in self.ours:
                self.ours[tol] = self.run(functools.partial(with_farsum, tol=tol))
            if self.ours[tol].error <= error:
                return tol, self.ours[tol]
        raise SystemExit(f"no tolerance in {TOLERANCES} reaches an error of {error:.1e}")


def row_of(code: str, setting: str, run: Run) -> dict[str, str]:
    return {"code": code, "setting": setting, "error": f"{run.error:.3g}", "seconds": f"{run.seconds:.3g}"}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("-n", "--count", type=float, default=1e6)
    parser.add_argument("--samples", type=int, default=500, help="particles at which errors are measured")
    parser.add_argument("--more", action="store_true", help="further settings of the peers; slow")
    parser.add_argument("--out", type=Path, default=Path(), help="where gravity.csv goes")
    given = parser.parse_args()
    problem = Problem(int(given.count), given.samples)
    print(f"N = {int(given.count)}; rms relative error of {len(problem.sample)} accelerations; one thread.\n")
    print("| Code | Setting | Error | Seconds | farsum's `tol` | Error | Seconds | Speed-up |")
    print("| --- | --- | ---: | ---: | ---: | ---: | ---: | ---: |")
    rows = []
    for name, setting, solver in peers(given.more):
        theirs = problem.run(solver)
        rows.append(row_of(name, setting, theirs))
        tol, ours = problem.match(theirs.error)
        print(
            f"| {name} {version(name)} | {setting} | {theirs.error:.1e} | {theirs.seconds:.3g} "
            f"| {tol:.0e} | {ours.error:.1e} | {ours.seconds:.3g} | {theirs.seconds / ours.seconds:.1f} |",
            flush=True,
        )
    rows += (row_of("farsum", f"tol = {tol:.0e}", run) for tol, run in problem.ours.items())
    write_csv(given.out / "gravity.csv", rows)


if __name__ == "__main__":
    main()
