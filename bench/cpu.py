#!/usr/bin/env python3
"""Time the CPU back end: potential and gradient, tree included, in seconds.

  table     errors and phases, on one thread
  fmm3d     FMM3D beside it (pip install fmm3dpy), and cpu.svg if matplotlib is installed
  memory    the peak resident size with the caller's arrays, and what a cold call takes more
  variants  the best kernels against the next best: AVX-512 against AVX2, where there are both
  growth    from N to 10 N particles
  small     one call against the direct sum, from one particle up
  direct    the direct sum's rate
  scaling   all cores against one, at 10 N, beside the direct sum

Prints Markdown tables. Exits with status 1 if a case of farsum's fails.
"""

import argparse
import importlib.util
import sys
import tempfile
from collections.abc import Callable
from functools import cache
from itertools import product
from math import inf, nan
from pathlib import Path
from typing import Any

import numpy as np
from cpu_cases import IN_PYTHON, WORKLOADS, Case, Runner, blank
from cpu_step import read_particles
from judge import CORES, Judge, rms, start_workers

Options = argparse.Namespace
Row = dict[str, Any]
Figures = Callable[[Case], Row]

PHASES = ("tree", "load", "p2p", "p2m", "m2m", "control", "m2l", "p2l", "l2l", "l2p", "m2p", "store")
USUAL_TOL = 1e-6
DIRECT_N = 60_000
GROWTH_STEPS = 8


def grid(code: str, options: Options) -> list[Case]:
    return [Case(code, workload, options.n, tol) for workload, tol in product(options.workloads, options.tol)]


def label(case: Case) -> Row:
    return {"workload": case.workload, "tol": f"{case.tol:.0e}"}


def table(options: Options, of: Figures) -> list[Row]:
    return [
        label(case)
        | {name: of(case)[name] for name in ("warm", "potential", "gradient", "order", "passes")}
        | {phase: f"{of(case)[phase + '_seconds']:.3f}" for phase in PHASES}
        for case in grid("farsum", options)
    ]


def fmm3d(options: Options, of: Figures) -> list[Row]:
    return [
        label(own)
        | {"farsum": of(own)["warm"], "error": of(own)["error"]}
        | {"FMM3D": of(peer)["warm"], "its error": of(peer)["error"]}
        | {"ratio": of(peer)["warm"] / of(own)["warm"]}
        for own, peer in zip(grid("farsum", options), grid("fmm3d", options), strict=True)
    ]


def memory(options: Options, of: Figures) -> list[Row]:
    return [
        label(case)
        | {"peak MB": of(case)["peak"] / 1e6, "warm": of(case)["warm"], "cold": of(case)["cold"]}
        | {"cold extra": of(case)["cold"] - of(case)["warm"]}
        for case in grid("fmm", options)
    ]


def variants(options: Options, of: Figures) -> list[Row]:
    rows = []
    for case in grid("fmm", options)[: len(options.tol)]:
        best, plainer = (of(Case("fmm", case.workload, case.n, case.tol, 1, k))["warm"] for k in (0, 1))
        rows.append(label(case) | {"best": best, "next best": plainer, "ratio": plainer / best})
    return rows


def growth(options: Options, of: Figures) -> list[Row]:
    sizes = [round(options.n * 10 ** (step / GROWTH_STEPS)) for step in range(GROWTH_STEPS + 1)]
    rows = []
    for workload in options.workloads[:2]:
        runs = [of(Case("fmm", workload, n, USUAL_TOL)) for n in sizes]
        each = np.array([1e6 * run["warm"] for run in runs]) / sizes
        rows.append(
            {"workload": workload}
            | {f"µs each at {n:.2g}": time for n, time in zip(sizes, each, strict=True)}
            | {"saw-tooth": each.max() / each.min(), "time grows": runs[-1]["warm"] / runs[0]["warm"]}
            | {"memory grows": runs[-1]["peak"] / runs[0]["peak"]}
        )
    return rows


def small(options: Options, of: Figures) -> list[Row]:
    """The size at which one call, less 20 µs, fares worst."""
    settings = [*product(options.workloads, options.tol, [1])]
    settings.append((options.workloads[0], USUAL_TOL, options.threads))
    rows = []
    for workload, tol, threads in settings:
        case = Case("race", workload, min(DIRECT_N, options.n), tol, threads)
        sizes = of(case).get("sizes", [(nan, nan, nan)])
        ratio, n, call, direct = max(((call - 20e-6) / direct, n, call, direct) for n, call, direct in sizes)
        rows.append(label(case) | {"threads": threads, "worst N": n, "call": call, "direct": direct})
        rows[-1]["(call - 20 µs) / direct"] = ratio
    return rows


def direct_case(options: Options, threads: int) -> Case:
    return Case("direct", options.workloads[0], min(DIRECT_N, options.n), USUAL_TOL, threads)


def direct(options: Options, of: Figures) -> list[Row]:
    cases = [direct_case(options, threads) for threads in (1, options.threads)]
    return [{"threads": c.threads, "N": c.n, "1e9 pairs/s": c.n**2 / of(c)["warm"] / 1e9} for c in cases]


def scaling(options: Options, of: Figures) -> list[Row]:
    counts = (1, options.threads)
    pairs = {"direct": [direct_case(options, threads) for threads in counts]}
    for workload in options.workloads[:2]:
        pairs[workload] = [Case("fmm", workload, 10 * options.n, USUAL_TOL, threads) for threads in counts]
    rows: list[Row] = []
    for name, cases in pairs.items():
        one, many = (of(case)["warm"] for case in cases)
        rows.append({"sum": name, "1 thread": one, f"{options.threads} at once": many, "gain": one / many})
        rows[-1]["share of direct's"] = rows[-1]["gain"] / rows[0]["gain"]
    return rows


SECTIONS = {f.__name__: f for f in (table, fmm3d, memory, variants, growth, small, direct, scaling)}


def cases_of(options: Options) -> list[Case]:
    """A dry run of the sections shows what they ask for."""
    asked: list[Case] = []

    def note(case: Case) -> Row:
        asked.append(case)
        return blank()

    for name in options.sections:
        SECTIONS[name](options, note)
    return asked


def add_errors(runner: Runner, options: Options) -> None:
    """Measured at the first particles, which are a random sample."""
    with start_workers() as workers:

        @cache
        def judge(workload: str) -> Judge:
            positions, charges = read_particles(str(runner.folder / workload), options.n)
            return Judge(workers, positions[: options.samples], positions, charges)

        for case, result in runner.results.items():
            if case.code in IN_PYTHON and result:
                errors = rms(judge(case.workload).errors(np.array(result.pop("field"))))
                result |= {"potential": errors[0], "gradient": errors[1], "error": errors.max()}


def print_section(name: str, rows: list[Row]) -> None:
    cells = [[f"{cell:.3g}" if isinstance(cell, float) else str(cell) for cell in r.values()] for r in rows]
    print(f"\n## {name}\n")
    for line in (rows[0], ["---"] * len(rows[0]), *cells):
        print("| " + " | ".join(line) + " |", flush=True)


def plot(options: Options, runner: Runner) -> None:
    from matplotlib.figure import Figure
    from results import save_plot

    figure = Figure(figsize=(3 * len(options.workloads), 3.2))
    for index, workload in enumerate(options.workloads):
        panel = figure.add_subplot(1, len(options.workloads), index + 1)
        for code, name in zip(IN_PYTHON, ("farsum", "FMM3D"), strict=True):
            runs = [runner[case] for case in grid(code, options) if case.workload == workload]
            panel.loglog([run["error"] for run in runs], [run["warm"] for run in runs], "o-", label=name)
        panel.set(title=f"{workload}, {options.n:,} particles", xlabel="measured rms relative error")
        panel.invert_xaxis()
    figure.axes[0].set(ylabel="seconds on one thread")
    figure.axes[0].legend()
    save_plot(figure, options.out / "cpu.svg")


def parse_options() -> Options:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)

    def add(name: str, text: str, **details: Any) -> None:
        parser.add_argument(name, help=f"{text} (default: %(default)s)", **details)

    add("--sections", "what to report", nargs="+", choices=SECTIONS, default=list(SECTIONS), metavar="NAME")
    add("-n", "particles", type=lambda text: int(float(text)), default=1_000_000)
    add("--workloads", "some sections take only the first", nargs="+", choices=WORKLOADS, default=WORKLOADS)
    add("--tol", "tolerances", nargs="+", type=float, default=(1e-3, 1e-6, 1e-9, 1e-12))
    add("--threads", "where a section takes more than one", type=int, default=CORES)
    add("--jobs", "one-thread cases that run side by side", type=int, default=1)
    add("--limit", "seconds after which unfinished cases are left out", type=float, default=inf)
    add("--repeats", "warm runs, of which the fastest counts", type=int, default=2)
    add("--samples", "targets at which errors are measured", type=int, default=500)
    add("--calls", "the program", type=Path, default=Path("build/bench/calls"))
    add("--out", "where cpu.svg goes", type=Path, default=Path())
    options = parser.parse_args()
    if any(case.code not in IN_PYTHON for case in cases_of(options)) and not options.calls.is_file():
        parser.error(f"{options.calls} does not exist: build it with make, or name it with --calls")
    return options


def main() -> int:
    options = parse_options()
    options.out.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory() as folder:
        runner = Runner(options, Path(folder))
        runner.run_all(cases_of(options))
        add_errors(runner, options)
    for name in options.sections:
        print_section(name, SECTIONS[name](options, runner.__getitem__))
    if "fmm3d" in options.sections and importlib.util.find_spec("matplotlib"):
        plot(options, runner)
    return int(runner.failed)


if __name__ == "__main__":
    sys.exit(main())
