#!/usr/bin/env python3
"""Time whole steps on the GPU, tree included, beside the peers that are installed (jzfmm, jaxfmm).

Prints Markdown tables, and writes gpu.csv and gpu.svg. Exits with status 1 if a step of farsum's fails.
"""

import argparse
import csv
import importlib.util
import json
import subprocess
import sys
import tempfile
from collections.abc import Iterator
from pathlib import Path

import numpy as np
from binding import Array
from judge import Judge, rms, start_workers
from matplotlib.figure import Figure
from peers import PEERS
from results import Row, print_table, read_csv, save_plot, write_csv
from shapes import SHAPES, generate

CODES = {"farsum": "farsum", "jzfmm": "jz-fmm", "jaxfmm": "jaxFMM (gradient only)"}
PEER_WORKLOADS = ("cube", "plummer")  # equal masses, which is what the peers are made for
PHASES = ("tree", "load", "p2p", "p2m", "m2m", "control", "m2l", "p2l", "l2l", "l2p", "m2p", "store")
ERRORS = ("measured_potential", "measured_gradient")


def output_of(command: list[str], limit: float, directory: Path) -> list[str]:
    """The whole lines that a program printed before it ended, or was ended."""
    with tempfile.TemporaryFile("w+") as output:
        try:
            status = subprocess.run(command, stdout=output, timeout=limit, cwd=directory).returncode
            trouble = f"ended with status {status}" if status else ""
        except subprocess.TimeoutExpired:
            trouble = f"was stopped after {limit:g} s"
        if trouble:
            print(f"{' '.join(command)} {trouble}", file=sys.stderr)
        output.seek(0)
        return [line for line in output if line.endswith("\n")]


def time_farsum(path: Path, n: int, options: argparse.Namespace) -> Iterator[Row]:
    cases = [f"{path.name},{n},{tolerance:.0e}" for tolerance in options.tol]
    command = [str(options.steps.resolve()), options.backend, *cases]
    rows = {row["tol"]: row for row in csv.DictReader(output_of(command, options.limit, path.parent))}
    for tolerance in (f"{tolerance:.0e}" for tolerance in options.tol):
        yield {"code": "farsum", "setting": f"tol={tolerance}", "tol": tolerance} | rows.get(tolerance, {})


def time_peers(path: Path, positions: Array, charges: Array, options: argparse.Namespace) -> Iterator[Row]:
    with start_workers() as workers:
        judge = Judge(workers, positions[: options.samples], positions, charges)
    script = Path(__file__).resolve().with_name("peers.py")
    for peer in options.peers:
        command = [sys.executable, str(script), peer, path.name, str(options.samples)]
        for line in output_of(command, options.limit, path.parent):
            if line.startswith('{"setting"'):
                measured = json.loads(line)
                errors = rms(judge.errors(np.array(measured["field"])))
                row = {
                    "code": peer,
                    "setting": measured["setting"],
                    "step": f"{1e3 * measured['seconds']:.4g}",
                }
                yield row | {name: f"{error:.3g}" for name, error in zip(ERRORS, errors, strict=True)}


def time_workload(workload: str, n: int, options: argparse.Namespace) -> list[Row]:
    positions, charges = generate(workload, n)
    # So that a peer that takes floats solves the very same problem.
    positions = positions.astype(np.float32).astype(np.float64)
    with tempfile.TemporaryDirectory() as directory:
        path = Path(directory, "particles")
        np.concatenate((positions.ravel(), charges)).tofile(path)
        rows = list(time_farsum(path, len(charges), options))
        if options.peers and workload in PEER_WORKLOADS:
            rows += time_peers(path, positions, charges, options)
    return [row | {"workload": workload, "n": str(len(charges))} for row in rows]


def title(row: Row) -> str:
    return f"{row['workload'].replace('_', ' ')}, {int(row['n']):,}"


def error_of(row: Row) -> float:
    """The worse of the two, where the potential may be missing."""
    potential, gradient = (float(row[name]) for name in ERRORS)
    return gradient if np.isnan(potential) else float(np.maximum(potential, gradient))


def print_tables(rows: list[Row]) -> None:
    rows = [row | {"case": title(row), "error": f"{error_of(row):.1e}"} for row in rows]
    own = [row for row in rows if row["code"] == "farsum"]
    by_tolerance: dict[str, Row] = {}
    for row in own:
        note = ", after a miss" if float(row["misses"]) else ""
        cell = f"{row['step']} ({row['error']}{note})"
        by_tolerance.setdefault(row["tol"], {"tol": row["tol"]})[row["case"]] = cell
    print("Milliseconds for a warm step with its tree (and the measured error):")
    print_table(by_tolerance.values(), ["tol", *dict.fromkeys(row["case"] for row in own)])
    print("\nMilliseconds for a plan's first step, a step that reuses the tree, and each phase:")
    print_table(own, ("case", "tol", "order", "passes", "first", "step", "reused", *PHASES))
    if len(own) < len(rows):
        print("\nThe peers, in milliseconds for a warm step with its tree:")
        print_table((row for row in rows if row not in own), ("case", "code", "setting", "step", "error"))


def plot(rows: list[Row]) -> Figure:
    rows = [row for row in rows if row["workload"] in PEER_WORKLOADS] or rows
    titles = list(dict.fromkeys(map(title, rows)))
    across = min(len(titles), 2)
    down = -(-len(titles) // across)
    figure = Figure(figsize=(4.2 * across, 0.4 + 3 * down))
    key = {}
    for index, name in enumerate(titles):
        panel = figure.add_subplot(down, across, index + 1)
        for colour, (code, label) in enumerate(CODES.items()):
            own = [row for row in rows if title(row) == name and row["code"] == code]
            if own:
                errors, times = zip(*sorted((error_of(row), float(row["step"])) for row in own), strict=True)
                style = "o-" if code == "farsum" else "s"
                (key[label],) = panel.loglog(errors, times, style, color=f"C{colour}")
        panel.set(title=f"{name} particles", xlabel="measured rms relative error", ylabel="ms, tree included")
        panel.invert_xaxis()
    figure.legend(key.values(), key.keys(), loc="outside upper center", ncols=len(key))
    return figure


def parse_options() -> argparse.Namespace:
    parser = argparse.ArgumentParser(description=__doc__)
    add = parser.add_argument
    add("--steps", type=Path, default=Path("build/bench/steps"), help="the program (default: %(default)s)")
    add("--backend", choices=("cuda", "cpu"), default="cuda")
    add("-n", type=float, nargs="+", default=(1e6, 1e7), help="particles (default: 1e6 1e7)")
    add("--tol", type=float, nargs="+", default=(1e-3, 1e-6, 1e-9, 1e-12), help="powers of ten")
    add("--workloads", nargs="+", choices=SHAPES, default=(*PEER_WORKLOADS, "signed_cube"), metavar="SHAPE")
    add("--peers", nargs="*", choices=PEERS, default=list(PEERS), help="name none to time farsum alone")
    add("--limit", type=float, default=300, help="seconds for one code on one input (default: %(default)s)")
    add("--samples", type=int, default=500, help="targets at which a peer is judged (default: %(default)s)")
    add("--replot", type=Path, nargs="+", metavar="CSV", help="time nothing: join and show earlier results")
    add("--out", type=Path, default=Path(), metavar="DIR", help="where the files go")
    return parser.parse_args()


def measure(options: argparse.Namespace) -> list[Row]:
    if not options.steps.is_file():
        sys.exit(f"gpu.py: there is no {options.steps}; build it, or name it with --steps")
    for peer in [peer for peer in options.peers if not importlib.util.find_spec(peer)]:
        print(f"{peer} is not installed, and is left out", file=sys.stderr)
        options.peers.remove(peer)
    rows: list[Row] = []
    for n in options.n:
        for workload in options.workloads:
            rows += time_workload(workload, int(n), options)
            write_csv(options.out / "gpu.csv", rows)  # an interrupted run keeps what it has
    return rows


def reload(paths: list[Path]) -> list[Row]:
    """A later file's measurement replaces an earlier one's."""
    rows = (row for path in paths for row in read_csv(path))
    return list({(title(row), row["code"], row["setting"]): row for row in rows}.values())


def main() -> int:
    options = parse_options()
    options.out.mkdir(parents=True, exist_ok=True)
    rows = reload(options.replot) if options.replot else measure(options)
    timed = [row for row in rows if row.get("step")]
    if timed:
        print_tables(timed)
        save_plot(plot(timed), options.out / "gpu.svg")
    return 0 if len(timed) == len(rows) else 1


if __name__ == "__main__":
    sys.exit(main())
