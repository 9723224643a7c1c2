#!/usr/bin/env python3
"""Times batches of systems, and prints CSV. A step is a warm plan's `move` and `evaluate`.

crystals  Forces and virials of rattled, strained rock salt, with the worst crystal's measured error.
haloes    Plummer spheres of 30 to 3,000 particles, beside one sphere and one cube of as many particles.
peers     The crystals beside torch-pme and nvalchemi-toolkit-ops, where those are installed.

On the CPU the times are the process's, so use one thread. A GPU and the peers need PyTorch.
"""

import argparse
import statistics
import time
from collections.abc import Callable, Iterator
from typing import Any, NamedTuple

import farsum
import numpy as np

Step = Callable[[], Any]


class Crystals(NamedTuple):
    """Each has `side`³ ions, about a unit apart, in the order of np.indices."""

    side: int
    positions: Any  # (B, N, 3)
    charges: Any  # (B, N)
    cells: Any  # (B, 3, 3)


class Clock:
    def __init__(self, device: str, repeats: int) -> None:
        self.device, self._repeats = device, repeats

    def put(self, array: Any) -> Any:
        if self.device == "cpu":
            return array
        import torch

        return torch.tensor(array, device=self.device)

    def _now(self) -> float:
        if self.device == "cpu":
            return time.process_time()
        import torch

        torch.cuda.synchronize()
        return time.perf_counter()

    def milliseconds(self, step: Step) -> float:
        times = []
        for _ in range(self._repeats + 1):
            start = self._now()
            step()
            times.append(self._now() - start)
        return 1e3 * statistics.median(times[1:])


def new_crystals(count: int, side: int) -> Crystals:
    random, sites = np.random.default_rng(0), np.indices((side,) * 3).reshape(3, -1).T
    cells = side * (np.eye(3) + 0.03 * random.normal(size=(count, 3, 3)))
    positions = (sites + 0.05 * random.normal(size=(count, len(sites), 3))) @ cells / side
    return Crystals(side, positions, np.tile((-1.0) ** sites.sum(1), (count, 1)), cells)


def stepper(clock: Clock, positions: Any, charges: Any, **keywords: Any) -> Step:
    positions, charges = clock.put(positions), clock.put(charges)
    if "batch" in keywords:
        keywords["batch"] = clock.put(keywords["batch"])
    plan = farsum.Plan(positions, backend="cpu" if clock.device == "cpu" else "cuda", **keywords)

    def step() -> farsum.Result:
        plan.move(positions)
        return plan.evaluate(charges)

    return step


def crystal_stepper(clock: Clock, crystals: Crystals, **keywords: Any) -> Step:
    count, size = crystals.charges.shape
    keywords |= (
        {"cell": crystals.cells, "batch": np.arange(count).repeat(size)}
        if count > 1
        else {"cell": crystals.cells[0]}
    )
    outputs = "force", "energy", "virial"
    return stepper(
        clock, crystals.positions.reshape(-1, 3), crystals.charges.ravel(), outputs=outputs, **keywords
    )


def worst_error(report: farsum.Report) -> str:
    return f"{max(report.potential_error, report.gradient_error):.1e}"


def time_crystals(clock: Clock, options: argparse.Namespace) -> Iterator[tuple[object, ...]]:
    yield "systems", "atoms", "tol", "ms", "error", "passes", "serial_systems"
    for count, side in options.sizes or [(1000, 4)]:
        crystals = new_crystals(count, side)
        some = Crystals(side, *(each[: options.checked] for each in crystals[1:]))
        for tol in options.tol or [1e-5]:
            step = crystal_stepper(clock, crystals, tol=tol)
            error = worst_error(crystal_stepper(clock, some, tol=tol, verify=64)().report)
            spent, report = clock.milliseconds(step), step().report
            yield count, side**3, tol, f"{spent:.2f}", error, report.passes, report.serial_systems


def plummer_sphere(random: np.random.Generator, count: int) -> Any:
    directions = random.normal(size=(count, 3))
    radii = (random.uniform(0, 0.99, count) ** (-2 / 3) - 1) ** -0.5
    return directions * (radii / np.linalg.norm(directions, axis=1))[:, None]


def time_haloes(clock: Clock, options: argparse.Namespace) -> Iterator[tuple[object, ...]]:
    yield "sizes", "particles", "tol", "ms", "error", "passes", "one_sphere_ms", "one_cube_ms"
    random = np.random.default_rng(0)
    spreads = {
        "even_in_log": 30 * 100 ** random.random(options.haloes),
        "even": random.uniform(30, 3000, options.haloes),
    }
    for name, sizes in spreads.items():
        batch = np.arange(options.haloes).repeat(sizes.astype(int))
        sphere, masses = plummer_sphere(random, len(batch)), np.ones(len(batch))
        haloes, some = sphere + 1e3 * random.random((options.haloes, 3))[batch], batch < options.checked
        for tol in options.tol or [1e-3, 1e-6]:
            keywords = {"tol": tol, "softening": options.softening}
            step = stepper(clock, haloes, masses, batch=batch, **keywords)
            checked = farsum.evaluate(
                clock.put(haloes[some]), masses[some], batch=batch[some], verify=True, **keywords
            )
            row = (
                name,
                len(batch),
                tol,
                f"{clock.milliseconds(step):.1f}",
                worst_error(checked.report),
                step().report.passes,
            )
            wholes = (
                stepper(clock, points, masses, **keywords) for points in (sphere, random.random(sphere.shape))
            )
            yield *row, *(f"{clock.milliseconds(whole):.1f}" for whole in wholes)


def time_peers(clock: Clock, options: argparse.Namespace) -> Iterator[tuple[object, ...]]:
    """Each code's quickest setting that has the forces' relative L2 error within the tolerance."""
    import batch_peers
    import torch

    yield "systems", "atoms", "code", "setting", "ms", "error"
    (allowed,) = options.tol or [1e-4]
    for count, side in options.sizes or [
        (1, 4),
        (32, 4),
        (1000, 4),
        (1, 10),
        (64, 10),
        (8, 20),
        (1, 22),
        (1, 46),
    ]:
        crystals = new_crystals(count, side)
        exact = torch.as_tensor(crystal_stepper(clock, crystals, tol=1e-9)().force)

        def ours(crystals: Crystals = crystals) -> batch_peers.Ladder:
            for tol in allowed * np.logspace(2, -2, 9):
                step = crystal_stepper(clock, crystals, tol=min(tol, 1e-2))
                yield f"tol {tol:.0e}", lambda step=step: torch.as_tensor(step().force)  # type: ignore[misc]

        tensors = [torch.tensor(each, device=clock.device) for each in crystals[1:]]
        for code, ladders in {"farsum": [ours()], **batch_peers.ladders(side, allowed, tensors)}.items():
            rows = []
            for ladder in ladders:
                for setting, step in ladder:
                    if (error := float((step().reshape(-1, 3) - exact).norm() / exact.norm())) <= allowed:
                        rows.append((clock.milliseconds(step), setting, error))
                        break
            spent, setting, error = min(rows, default=(np.nan, "none", np.nan))
            yield count, side**3, code, setting, f"{spent:.2f}", f"{error:.1e}"


def main() -> None:
    tables = {"crystals": time_crystals, "haloes": time_haloes, "peers": time_peers}
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("table", choices=tables)
    parser.add_argument("--device", default="cpu")
    parser.add_argument("--tol", type=float, nargs="+")
    parser.add_argument(
        "--sizes",
        type=lambda text: [*map(int, text.split("x"))],
        nargs="+",
        help="as 1000x4, for so many crystals of 4³ ions",
    )
    parser.add_argument("--haloes", type=int, default=10000)
    parser.add_argument("--softening", type=float, default=0)
    parser.add_argument("--checked", type=int, default=20, help="systems whose error is measured")
    parser.add_argument("--repeats", type=int, default=5)
    options = parser.parse_args()
    for row in tables[options.table](Clock(options.device, options.repeats), options):
        print(*row, sep=",", flush=True)


if __name__ == "__main__":
    main()
