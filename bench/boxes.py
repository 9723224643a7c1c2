#!/usr/bin/env python3
"""Periodic sums over the lattice of boxes.

`water` times steps from C: a brick of water, and a rhombic dodecahedron that changes at each step and gives
its virial. `estimates` sets the estimated error beside the measured one, on liquids and on crystals at random
places in their boxes; it exits with status 1 if a sum missed its tolerance.
"""

import argparse
import csv
import subprocess
import sys
import tempfile
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import farsum
import numpy as np
from binding import Array
from results import print_heading, print_line
from water import Water

FACE_CENTRED = np.array([[0, 0, 0], [0, 0.5, 0.5], [0.5, 0, 0.5], [0.5, 0.5, 0]])
# The sites of a cubic cell, and their charges.
CRYSTALS: dict[str, tuple[Any, Any]] = {
    "rock salt": (np.vstack([FACE_CENTRED, FACE_CENTRED + 0.5]), np.repeat([1, -1], 4)),
    "zinc blende": (np.vstack([FACE_CENTRED, FACE_CENTRED + 0.25]), np.repeat([1, -1], 4)),
    "caesium chloride": ([[0, 0, 0], [0.5, 0.5, 0.5]], [1, -1]),
    "perovskite": (np.vstack([FACE_CENTRED, [0.5, 0.5, 0.5]]), [2, -2, -2, -2, 4]),
    "cubic masses": ([[0, 0, 0]], [1]),
    "face-centred masses": (FACE_CENTRED, [1, 1, 1, 1]),
}
DODECAHEDRON = (1, 1, 0.5**0.5)
System = tuple[Array, Array, dict[str, Any]]


def cell_of(water: Water, tilt: float) -> Array:
    cell = np.diag(water.edges)
    cell[2, :2] = tilt * water.edges[:2]
    return cell


def time_water(given: argparse.Namespace) -> None:
    print_heading(["cell", "atoms", "tol", "ms", "gradient_error", "order", "passes"])
    for kind, proportions, tilt in ("water", (1, 1.1, 1.3), 0), ("pressure", DODECAHEDRON, 0.5):
        for atoms in given.n:
            water = Water(int(atoms), proportions)
            count = len(water.charges)
            with tempfile.NamedTemporaryFile() as file:
                np.concatenate([water.positions, water.charges, cell_of(water, tilt)], axis=None).tofile(
                    file.name
                )
                cases = [f"{file.name},{count},{tol},0,fmm,device,{kind}" for tol in given.tol]
                output = subprocess.check_output([given.steps, given.backend, *cases], text=True)
            for row in csv.DictReader(output.splitlines()):
                error = "missed" if float(row["misses"]) else f"{float(row['measured_gradient']):.1e}"
                name = "dodecahedron" if tilt else "brick"
                print_line([name, str(count), row["tol"], row["step"], error, row["order"], row["passes"]])


def draw_systems(rng: np.random.Generator, count: int) -> Iterator[tuple[str, System]]:
    water = Water(count, list(1 + rng.random(3) / 2))
    cell = cell_of(water, rng.choice([0, 0.5]))
    yield "water", (water.positions, water.charges, {"cell": cell, "exclusions": water.exclusions})
    yield "random charges", (rng.random((count, 3)) @ cell, rng.uniform(-1, 1, count), {"cell": cell})
    yield "random masses", (rng.random((count, 3)) @ cell, np.ones(count), {"cell": cell})
    for name, (sites, charges) in CRYSTALS.items():
        repeats = round((count / len(charges)) ** (1 / 3))
        corners = np.indices((repeats,) * 3).reshape(3, -1, 1).transpose(1, 2, 0)
        positions = (corners + sites).reshape(-1, 3) + repeats * rng.random(3)
        positions += rng.normal(0, rng.choice([0, 0.02]), positions.shape)
        yield name, (positions, np.tile(np.array(charges, float), repeats**3), {"cell": [repeats] * 3})


def compare_estimates(given: argparse.Namespace) -> bool:
    rng = np.random.default_rng(given.seed)
    reports: dict[str, list[tuple[float, farsum.Report]]] = {}
    for _ in range(given.draws):
        for name, (positions, charges, options) in draw_systems(rng, int(rng.uniform(400, 6000))):
            tol = 10 ** -rng.uniform(2, 10)
            result = farsum.evaluate(
                positions, charges, tol=tol, verify=200, backend=given.backend, **options
            )
            reports.setdefault(name, []).append((tol, result.report))
    print_heading(
        [
            "system",
            "worst error / tol",
            "estimate / error: least",
            "median",
            "mean rounds",
            "by a tree",
            "missed",
        ]
    )
    for name, found in reports.items():
        tols = np.array([tol for tol, _ in found])
        column = {item: np.array([report[item] for _, report in found]) for item in found[0][1]}
        errors = np.maximum(column["potential_error"], column["gradient_error"])
        ratios = column["estimated_error"] / errors
        figures = (errors / tols).max(), ratios.min(), np.median(ratios), column["passes"].mean()
        counts = np.count_nonzero(column["images"]), np.count_nonzero(column["recomputed"])
        print_line([name, *(f"{figure:.2g}" for figure in figures), *map(str, counts)])
    return not any(report.recomputed for found in reports.values() for _, report in found)


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("section", choices=("water", "estimates"))
    parser.add_argument("backend", choices=("cpu", "cuda"))
    parser.add_argument("--steps", type=Path, default=Path("build/bench/steps"), help="the program")
    parser.add_argument("-n", type=float, nargs="+", default=(24e3, 96e3, 33e4, 1e6), help="atoms of water")
    parser.add_argument("--tol", type=float, nargs="+", default=(1e-3, 5e-5), help="for water")
    parser.add_argument("--draws", type=int, default=100, help="of each system, at tolerances down to 1e-10")
    parser.add_argument("--seed", type=int, default=1)
    given = parser.parse_args()
    if given.section == "estimates":
        return int(not compare_estimates(given))
    time_water(given)
    return 0


if __name__ == "__main__":
    sys.exit(main())
