#!/usr/bin/env python3
"""Measure the error against the tolerance on hard shapes, or with --time what those shapes cost.

Writes accuracy.csv, accuracy.svg and accuracy-tail.svg, or shape-times.csv, and prints a Markdown table.
Exits with status 1 if a sum fails or misses its tolerance.
"""

import argparse
import statistics
import sys
import time
from collections import defaultdict
from concurrent.futures import Executor
from pathlib import Path
from typing import Any

import farsum
import matplotlib
import numpy as np
from binding import Array
from judge import Judge, rms, start_workers
from matplotlib.figure import Figure
from results import Row, print_heading, print_line, print_row, save_plot, write_csv
from shapes import SHAPES, generate

OUTPUTS = ("potential", "gradient")
WATCHED_EACH = 8
WATCHED_LIMIT = 100  # times the tolerance
WARM_STEPS = 3
REFUSALS = (ValueError, MemoryError, farsum.Error)


def choices(report: farsum.Report) -> Row:
    return {
        "order": "direct" if report.method == "direct" else str(report.order),
        "precision": report.precision,
        "passes": str(report.passes),
    }


def watched_particles(positions: Array, charges: Array, field: Array) -> list[int]:
    """The heaviest, the outermost, and those with the largest potential and gradient."""
    remoteness = np.linalg.norm(positions - np.median(positions, axis=0), axis=1)
    ranks = np.abs(charges), remoteness, np.abs(field[:, 0]), np.linalg.norm(field[:, 1:], axis=1)
    return [int(i) for rank in ranks for i in np.argsort(rank)[-WATCHED_EACH:]]


def measure_shape(
    name: str, plans: dict[float, farsum.Plan], workers: Executor, options: argparse.Namespace
) -> list[tuple[Row, Array]]:
    """For each tolerance, a row and the sampled particles' errors. Errors are multiples of the tolerance."""
    positions, charges = generate(name, int(options.n), options.seed)
    samples = min(options.samples, len(charges))
    judge, targets = None, list(range(samples))
    measured: list[tuple[Row, Array]] = []
    for tolerance, plan in plans.items():
        row = {"shape": name, "n": str(len(charges)), "tol": f"{tolerance:.0e}"}
        try:
            plan.move(positions)
            result = plan.evaluate(charges)
        except REFUSALS as error:
            measured.append((row | {"failure": str(error)}, np.empty(0)))
            continue
        field = np.column_stack((result.potential, result.gradient))
        if judge is None:
            targets += watched_particles(positions, charges, field)
            judge = Judge(workers, positions[targets], positions, charges)
        sampled, watched = np.split(judge.errors(field[targets], tolerance) / tolerance, [samples])
        figures: dict[str, Any] = dict(zip(OUTPUTS, rms(sampled), strict=True))
        figures |= {"worst": sampled.max(), "watched": watched.max()}
        figures["estimate"] = result.report.estimated_error / tolerance
        row |= {key: f"{value:.3g}" for key, value in figures.items()} | choices(result.report)
        if not (rms(sampled).max() <= 1 and watched.max() <= WATCHED_LIMIT):
            row["failure"] = "missed the tolerance"
        measured.append((row, sampled.max(axis=1)))
    return measured


def plot_errors(rows: list[Row]) -> Figure:
    figure = Figure(figsize=(9, 4.2))
    panels = figure.subplots(1, 2, sharex=True, sharey=True, squeeze=False)[0]
    for panel, output in zip(panels, OUTPUTS, strict=True):
        for index, name in enumerate(dict.fromkeys(row["shape"] for row in rows)):
            own = [row for row in rows if row["shape"] == name and output in row]
            panel.loglog(
                [float(row["tol"]) for row in own],
                [float(row[output]) for row in own],
                "-" if index < 10 else "--",
                color=f"C{index % 10}",
                label=name.replace("_", " "),
            )
        panel.axhline(1, color="black")
        panel.set(title=output.capitalize(), xlabel="tol")
        panel.minorticks_off()
    panels[0].set(ylabel="rms relative error / tol", ylim=(1e-4, max(2, panels[0].get_ylim()[1])))
    panels[0].invert_xaxis()
    figure.legend(*panels[0].get_legend_handles_labels(), loc="outside right center")
    return figure


def plot_tail(errors: dict[str, list[Array]]) -> Figure:
    figure = Figure(figsize=(6.5, 4))
    panel = figure.subplots()
    for index, (tolerance, parts) in enumerate(errors.items()):
        falling = np.sort(np.concatenate(parts))[::-1]
        if len(falling):
            rank = np.unique(np.geomspace(1, len(falling), 120).round().astype(int))
            colour = matplotlib.colormaps["viridis"](0.9 * index / len(errors))
            panel.loglog(falling[rank - 1], rank / len(falling), color=colour, label=f"tol = {tolerance}")
    panel.axvline(1, color="black")
    panel.set(
        title="Single particles of all shapes: the worse of potential and gradient",
        xlabel="relative error / tol",
        ylabel="share of particles with at least this error",
        xlim=(1e-3, max(WATCHED_LIMIT, panel.get_xlim()[1])),
    )
    panel.minorticks_off()
    panel.legend(loc="lower left")
    return figure


def measure_errors(plans: dict[float, farsum.Plan], options: argparse.Namespace) -> list[Row]:
    rows, errors = [], defaultdict(list)
    print("The rms error over tol, for the worse of potential and gradient:")
    print_heading(["shape", *(f"{tolerance:.0e}" for tolerance in plans)])
    with start_workers() as workers:
        for name in options.shapes:
            cells = [name.replace("_", " ")]
            for row, sampled in measure_shape(name, plans, workers, options):
                rows.append(row)
                errors[row["tol"]].append(sampled)
                cells.append(f"{max(float(row.get(output, 'nan')) for output in OUTPUTS):.2g}")
            print_line(cells)
    write_csv(options.out / "accuracy.csv", rows)
    save_plot(plot_errors(rows), options.out / "accuracy.svg")
    save_plot(plot_tail(errors), options.out / "accuracy-tail.svg")
    return rows


def time_steps(plan: farsum.Plan, positions: Array, charges: Array) -> tuple[float, float, farsum.Report]:
    """The medians over warm steps of the time in the plan's phases, and by the caller's clock; a report."""
    out = np.empty_like(charges), np.empty_like(positions)
    phases, whole = [], []
    for _ in range(1 + WARM_STEPS):
        start = time.perf_counter()
        plan.move(positions)
        report = plan.evaluate(charges, out=out).report
        whole.append(time.perf_counter() - start)
        seconds = {name: value for name, value in report.items() if name.endswith("_seconds")}
        phases.append(sum(seconds.values()) - seconds["load_seconds"] - seconds["store_seconds"])
    return statistics.median(phases[1:]), statistics.median(whole[1:]), report


def measure_times(plans: dict[float, farsum.Plan], options: argparse.Namespace) -> list[Row]:
    columns = (
        "shape",
        "tol",
        "step_ms",
        "step_ratio",
        "work_ms",
        "work_ratio",
        "order",
        "precision",
        "passes",
    )
    print("Warm steps from host arrays, tree included. Work leaves out loading charges and storing results.")
    print("Ratios are of the time per particle to the cube's.")
    print_heading(columns)
    rows = []
    cube: dict[tuple[float, str], float] = {}
    for name in dict.fromkeys(("cube", *options.shapes)):
        positions, charges = generate(name, int(options.time), options.seed)
        for tolerance, plan in plans.items():
            row = {"shape": name, "n": str(len(charges)), "tol": f"{tolerance:.0e}"}
            try:
                work, step, report = time_steps(plan, positions, charges)
                for kind, seconds in ("work", work), ("step", step):
                    each = seconds / len(charges)
                    row[f"{kind}_ms"] = f"{1e3 * seconds:.2f}"
                    row[f"{kind}_ratio"] = f"{each / cube.setdefault((tolerance, kind), each):.2f}"
                row |= choices(report)
            except REFUSALS as error:
                row["failure"] = str(error)
            rows.append(row)
            print_row(row, columns)
    write_csv(options.out / "shape-times.csv", rows)
    return rows


def parse_options() -> argparse.Namespace:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--backend", choices=("auto", "cpu", "cuda"), default="auto")
    parser.add_argument("-n", type=float, default=1e5, help="particles (default: 1e5)")
    parser.add_argument("--time", type=float, metavar="N", help="time steps of N particles instead")
    parser.add_argument(
        "--decades", type=int, nargs="+", metavar="D", help="tol = 1e-D (default: 2 to 12; with --time, 3 6)"
    )
    parser.add_argument("--shapes", nargs="+", choices=SHAPES, default=list(SHAPES), metavar="SHAPE")
    parser.add_argument("--samples", type=int, default=2000, help="targets judged (default: %(default)s)")
    parser.add_argument("--seed", type=int, default=1)
    parser.add_argument("--out", type=Path, default=Path(), metavar="DIR", help="where the files go")
    return parser.parse_args()


def main() -> int:
    options = parse_options()
    decades = options.decades or ((3, 6) if options.time else range(2, 13))
    tolerances = [float(f"1e-{decade}") for decade in decades]
    try:
        options.out.mkdir(parents=True, exist_ok=True)
        plans = {tol: farsum.Plan(np.empty((0, 3)), backend=options.backend, tol=tol) for tol in tolerances}
    except (OSError, *REFUSALS) as error:
        sys.exit(f"accuracy.py: {error}")
    rows = (measure_times if options.time else measure_errors)(plans, options)
    for plan in plans.values():
        plan.close()
    failed = [row for row in rows if "failure" in row]
    for row in failed:
        print(", ".join(f"{key} {value}" for key, value in row.items()), file=sys.stderr)
    return 1 if failed else 0


if __name__ == "__main__":
    sys.exit(main())
