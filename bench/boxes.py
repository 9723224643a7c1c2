#!/usr/bin/env python3
"""Periodic sums over the lattice of boxes.

`water` times steps from C: a brick of water, beside OpenMM's PME if that is installed, and a rhombic
dodecahedron that changes at each step and gives its virial. It writes water.csv as it goes, and then a table
and a plot, which `plot` makes again from that file.

`shapes` times other cells, slabs, a wire and crystals as multiples of a cube of water, and `haloes` a
clustered box of masses, which takes a tree.

`estimates` sets the estimated error beside the measured one, on liquids and on crystals at random places or
on the corners of their boxes; it exits with status 1 if a sum missed its tolerance.
"""

import argparse
import csv
import importlib.util
import itertools
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator, Sequence
from contextlib import ExitStack
from pathlib import Path
from typing import Any

import farsum
import numpy as np
from binding import Array
from contest import Entrant
from matplotlib.figure import Figure
from results import Row, print_heading, print_line, print_table, read_csv, save_plot, write_csv
from water import BRICK, Water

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
# The kind of a case of `steps`, the edges' proportions and the tilt.
CELLS = {"brick": ("water", BRICK, 0.0), "dodecahedron": ("pressure", (1, 1, 0.5**0.5), 0.5)}
GRID_PHASE = np.array([0.2071, 0.3660, 0.1180])  # as in lib/boxes/grid.h
# Proportions, tilt and periodic directions.
SHAPES = {
    "cube": ((1, 1, 1), 0, 3),
    "1:1:100": ((1, 1, 100), 0, 3),
    "1:30:30": ((1, 30, 30), 0, 3),
    "triclinic": ((1, 1.2, 0.8), 0.37, 3),
    "slab": ((1, 1, 1), 0, 2),
    "film": ((20, 20, 1), 0, 2),
    "wire": ((10, 1, 1), 0, 1),
}
PLOTTED = {"brick": ("farsum", "o", "C0"), "PME": ("OpenMM's PME", "s", "C1")}
System = tuple[Array, Array, dict[str, Any]]


def cell_of(water: Water, tilt: float) -> Array:
    cell = np.diag(water.edges)
    cell[2, :2] = tilt * water.edges[:2]
    return cell


def time_farsum(program: Path, backend: str, cell: str, atoms: int, tols: Sequence[float]) -> Iterator[Row]:
    shape, moved, _ = cell.partition(" without refit")
    kind, proportions, tilt = CELLS[shape]
    refit = "" if moved else ",refit"
    water = Water(atoms, proportions)
    with tempfile.NamedTemporaryFile() as file:
        np.concatenate([water.positions, water.charges, cell_of(water, tilt)], axis=None).tofile(file.name)
        cases = [f"{file.name},{len(water.charges)},{tol:g},0,fmm,device,{kind}{refit}" for tol in tols]
        output = subprocess.check_output([program, backend, *cases], text=True)
    for row in csv.DictReader(output.splitlines()):
        error = "nan" if float(row["misses"]) else row["measured_gradient"]
        case = {"series": cell, "setting": f"tol {row['tol']}", "atoms": str(atoms)}
        yield case | {"ms": row["step"], "error": error, "order": row["order"], "passes": row["passes"]}


def time_pme(given: argparse.Namespace) -> Iterator[Row]:
    """OpenMM takes far longer to get ready than to be timed, so all its cases do that at once."""
    if not importlib.util.find_spec("openmm"):
        print("OpenMM is not installed, and is left out", file=sys.stderr)
        return
    deadline = time.monotonic() + given.limit
    with ExitStack() as stack:
        entrants = {
            (atoms, setting): stack.enter_context(Entrant("pme.py", given.backend, atoms, setting))
            for atoms in map(int, given.n)
            for setting in given.pme
        }
        ready = {case: entrant for case, entrant in entrants.items() if entrant.next_line(deadline)}
        for (atoms, setting), entrant in ready.items():
            if measured := entrant.measure(given.limit):
                tolerance, cutoff = setting.split(",")
                case = {"series": "PME", "setting": f"tolerance {tolerance}, cutoff {cutoff} nm"}
                figures = {"ms": f"{1e3 * measured['seconds']:.4g}", "error": f"{measured['error']:.4g}"}
                yield case | {"atoms": str(atoms)} | figures


def time_water(given: argparse.Namespace) -> Iterator[Row]:
    for series in given.series:
        if series == "PME":
            yield from time_pme(given)
            continue
        for atoms in map(int, given.n):
            yield from time_farsum(given.steps, given.backend, series, atoms, given.tol)


def curves_of(rows: list[Row]) -> dict[tuple[str, str], list[Row]]:
    curves: dict[tuple[str, str], list[Row]] = {}
    for row in sorted(rows, key=lambda row: int(row["atoms"])):
        curves.setdefault((row["series"], row["setting"]), []).append(row)
    return curves


def print_times(rows: list[Row]) -> None:
    def cell(row: Row) -> str:
        error = float(row["error"])
        return f"{float(row['ms']):.3g} ({'missed' if np.isnan(error) else f'{error:.1e}'})"

    lines = [
        {"atoms": ", ".join(name)} | {f"{int(row['atoms']):,}": cell(row) for row in curve}
        for name, curve in curves_of(rows).items()
    ]
    print("Milliseconds for a step (and the gradient's measured error):")
    print_table(lines, ["atoms", *(f"{atoms:,}" for atoms in sorted({int(row["atoms"]) for row in rows}))])


def plot_times(rows: list[Row]) -> Figure:
    figure = Figure(figsize=(6, 4))
    panel = figure.add_subplot(title="Water in a brick", xlabel="atoms", ylabel="ms for a step")
    for series, (code, marker, colour) in PLOTTED.items():
        curves = curves_of([row for row in rows if row["series"] == series]).values()
        for curve, line in zip(curves, itertools.cycle(("-", "--", ":"))):
            atoms, times, errors = ([float(row[name]) for row in curve] for name in ("atoms", "ms", "error"))
            label = f"{code}, measured error up to {np.max(errors):.1e}"
            panel.loglog(atoms, times, marker + line, color=colour, label=label)
    panel.legend()
    return figure


def show_water(given: argparse.Namespace) -> None:
    table = given.out / "water.csv"
    if given.section == "water":
        given.out.mkdir(parents=True, exist_ok=True)
        rows = []
        for row in time_water(given):
            rows.append(row)
            write_csv(table, rows)  # an interrupted run keeps what it has
    rows = read_csv(table)
    print_times(rows)
    save_plot(plot_times(rows), given.out / given.plot)


def crystal(name: str, count: int) -> System:
    sites, charges = CRYSTALS[name]
    repeats = round((count / len(charges)) ** (1 / 3))
    corners = np.indices((repeats,) * 3).reshape(3, -1, 1).transpose(1, 2, 0)
    positions = (corners + sites).reshape(-1, 3).astype(float)
    return positions, np.tile(np.array(charges, float), repeats**3), {"cell": [repeats] * 3}


def time_step(system: System, tol: float, backend: Any) -> tuple[float, farsum.Report]:
    """The least of a few, from Python and without `refit`."""
    library = importlib.import_module("cupy" if backend == "cuda" else "numpy")
    positions, charges = map(library.asarray, system[:2])
    plan, times = farsum.Plan(positions, tol=tol, backend=backend, **system[2]), []
    for _ in range(3):
        start = time.perf_counter()
        plan.move(positions)
        result = plan.evaluate(charges)
        float(result.potential[0])  # waits
        times.append(time.perf_counter() - start)
    return min(times), result.report


def time_shapes(given: argparse.Namespace) -> None:
    count, systems = int(given.n[-1]), {}
    for name, (proportions, tilt, directions) in SHAPES.items():
        water = Water(count, proportions)
        options = {"cell": cell_of(water, tilt), "periodic": np.arange(3) < directions}
        systems[name] = water.positions, water.charges, options | {"exclusions": water.exclusions}
    systems |= {name: crystal(name, count) for name in CRYSTALS}
    print_heading(["tol", *systems])
    for tol in given.tol:
        each = [time_step(system, tol, given.backend)[0] / len(system[1]) for system in systems.values()]
        print_line([f"{tol:g}", *(f"{seconds / each[0]:.2f}" for seconds in each)])


def haloes(rng: np.random.Generator, count: int) -> System:
    """Three fifths of the masses are in Hernquist spheres of 30 to 1e5, at 200 times the mean density."""
    side = count ** (1 / 3)
    masses = rng.uniform(1e5**-0.9, 30**-0.9, count // 500) ** (-1 / 0.9)
    members = (masses * 0.6 * count / masses.sum()).astype(int)
    root = np.sqrt(rng.uniform(0, 0.64, members.sum()))
    radii = np.repeat((members / (800 * np.pi / 3)) ** (1 / 3), members) * root / (4 - 4 * root)
    offsets = rng.normal(size=(len(radii), 3))
    offsets *= (radii / np.linalg.norm(offsets, axis=1))[:, None]
    offsets += np.repeat(side * rng.random((len(members), 3)), members, axis=0)
    positions = np.vstack([offsets, side * rng.random((count - len(radii), 3))])
    return positions, np.ones(count), {"cell": [side] * 3}


def time_haloes(given: argparse.Namespace) -> None:
    print_heading(["masses", "tol", "ms", "bytes each", "order", "passes"])
    for count in map(int, given.n):
        system = haloes(np.random.default_rng(given.seed), count)
        for tol in given.tol:
            seconds, report = time_step(system, tol, given.backend)
            figures = 1e3 * seconds, max(report.host_bytes, report.device_bytes) / count
            print_line([*(f"{each:.3g}" for each in (count, tol, *figures, report.order, report.passes))])


def draw_systems(rng: np.random.Generator, count: int) -> Iterator[tuple[str, System]]:
    water = Water(count, list(1 + rng.random(3) / 2))
    cell = cell_of(water, rng.choice([0, 0.5]))
    yield "water", (water.positions, water.charges, {"cell": cell, "exclusions": water.exclusions})
    yield "random charges", (rng.random((count, 3)) @ cell, rng.uniform(-1, 1, count), {"cell": cell})
    yield "random masses", (rng.random((count, 3)) @ cell, np.ones(count), {"cell": cell})
    for name in CRYSTALS:
        positions, charges, options = crystal(name, count)
        positions += rng.normal(0, rng.choice([0, 0.02]), positions.shape)
        boxes = rng.integers(3, 7)  # along an edge, which is right in some draws
        shift = rng.random(3) if rng.integers(2) else (GRID_PHASE + rng.normal(0.5, 0.01, 3)) / boxes
        yield name, (positions + shift * options["cell"], charges, options)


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
    add = parser.add_argument
    add("section", choices=("water", "plot", "shapes", "haloes", "estimates"))
    add("backend", choices=("cpu", "cuda"), nargs="?", default="cuda")
    add("--steps", type=Path, default=Path("build/bench/steps"), help="the program")
    add("-n", type=float, nargs="+", default=(3e3, 9e3, 24e3, 96e3, 33e4, 1e6), help="particles")
    add("--tol", type=float, nargs="+", default=(1e-3, 5e-5), help="but for estimates")
    series = ("brick", "PME", "dodecahedron", "brick without refit")
    add("--series", nargs="+", choices=series, default=series)
    add("--pme", nargs="+", default=("5e-4,0.9", "2e-5,1.2"), metavar="TOLERANCE,CUTOFF", help="in nm")
    add("--limit", type=float, default=55, help="seconds for OpenMM to get ready (default: %(default)s)")
    add("--out", type=Path, default=Path(), metavar="DIR", help="where the files go")
    add("--plot", default="pme.png", metavar="NAME", help="which may also end in .svg (default: %(default)s)")
    add("--draws", type=int, default=100, help="of each system, at tolerances down to 1e-10")
    add("--seed", type=int, default=1)
    given = parser.parse_args()
    if given.section == "estimates":
        return int(not compare_estimates(given))
    {"shapes": time_shapes, "haloes": time_haloes}.get(given.section, show_water)(given)
    return 0


if __name__ == "__main__":
    sys.exit(main())
