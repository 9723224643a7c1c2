#!/usr/bin/env python3
"""Time whole steps on the GPU, tree included, beside the peers that are installed (jzfmm, jaxfmm).

Prints Markdown tables, and writes gpu.csv and gpu.svg. Exits with status 1 if a step of farsum's fails. A
peer's setting that fails or runs out of time is named and left out. Most of the peers' time goes into
compiling, which JAX_COMPILATION_CACHE_DIR saves from one run to the next.
"""

import argparse
import csv
import importlib.util
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack
from dataclasses import dataclass
from pathlib import Path

import numpy as np
from contest import Entrant
from judge import Judge, rms, start_workers
from matplotlib.figure import Figure
from peers import PEERS
from results import Row, print_table, read_csv, save_plot, write_csv
from shapes import SHAPES, generate

CODES = {"farsum": "farsum", "jzfmm": "jz-fmm", "jaxfmm": "jaxFMM (gradient only, tree reused)"}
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


@dataclass(frozen=True)
class Input:
    workload: str
    n: int
    path: Path  # positions, then charges

    def label(self, row: Row) -> Row:
        return row | {"workload": self.workload, "n": str(self.n)}


def write_input(workload: str, n: float, directory: Path) -> Input:
    positions, charges = generate(workload, int(n))
    path = directory / f"{workload}_{len(charges)}"
    # Rounded, so that a peer that takes floats solves the very same problem.
    np.concatenate((positions.astype(np.float32).ravel(), charges)).tofile(path)
    return Input(workload, len(charges), path)


def time_farsum(given: Input, options: argparse.Namespace) -> Iterator[Row]:
    tolerances = [f"{tolerance:.0e}" for tolerance in options.tol]
    cases = [f"{given.path.name},{given.n},{tolerance}" for tolerance in tolerances]
    command = [str(options.steps.resolve()), options.backend, *cases]
    rows = {row["tol"]: row for row in csv.DictReader(output_of(command, options.limit, given.path.parent))}
    for tolerance in tolerances:
        row = {"code": "farsum", "setting": f"tol={tolerance}", "tol": tolerance}
        yield given.label(row | rows.get(tolerance, {}))


def make_judges(inputs: list[Input], samples: int) -> Iterator[Judge]:
    """On the cores that the peers' compilers leave idle."""
    with start_workers(niceness=19) as workers:
        for given in inputs:
            coordinates, charges = np.split(np.fromfile(given.path), [3 * given.n])
            positions = coordinates.reshape(-1, 3)
            yield Judge(workers, positions[:samples], positions, charges)


def time_peers(inputs: list[Input], options: argparse.Namespace) -> Iterator[Row]:
    deadline = time.monotonic() + options.compile_limit
    with ExitStack() as stack:
        entrants = {
            (given, peer, setting): stack.enter_context(
                Entrant("peers.py", peer, setting, given.path, options.samples)
            )
            for given in inputs
            for peer in options.peers
            for setting in PEERS[peer]
        }
        judges = dict(zip(inputs, make_judges(inputs, options.samples), strict=True))
        ready = {case: entrant for case, entrant in entrants.items() if entrant.next_line(deadline)}
        for (given, peer, setting), entrant in ready.items():
            if measured := entrant.measure(options.limit):
                errors = rms(judges[given].errors(np.array(measured["field"])))
                row = {
                    "code": peer,
                    "setting": setting,
                    "step": f"{1e3 * measured['seconds']:.4g}",
                    "first": f"{1e3 * measured['preparation']:.0f}",
                }
                yield given.label(
                    row | {name: f"{error:.3g}" for name, error in zip(ERRORS, errors, strict=True)}
                )


def title(row: Row) -> str:
    return f"{row['workload'].replace('_', ' ')}, {int(row['n']):,}"


def error_of(row: Row) -> float:
    """The worse of the two, where the potential may be missing."""
    potential, gradient = (float(row[name]) for name in ERRORS)
    return gradient if np.isnan(potential) else float(np.maximum(potential, gradient))


def beside_farsum(peer: Row, own: list[Row]) -> Row:
    """Adds farsum's fastest step on the same input whose measured error is no larger."""
    matches = [row for row in own if title(row) == title(peer) and error_of(row) <= error_of(peer)]
    if not matches:
        return peer
    best = min(matches, key=lambda row: float(row["step"]))
    ratio = float(peer["step"]) / float(best["step"])
    return peer | {"farsum": f"{best['step']} ({best['error']})", "ratio": f"{ratio:.1f}"}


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
        print("\nMilliseconds for a peer's warm step, and for farsum's at no larger a measured error:")
        peers = (beside_farsum(row, own) | {"code": CODES[row["code"]]} for row in rows if row not in own)
        print_table(peers, ("case", "code", "setting", "step", "error", "farsum", "ratio"))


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
        panel.set(title=f"{name} particles", xlabel="measured rms relative error", ylabel="ms for a step")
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
    add("--compile-limit", type=float, default=600, help="seconds for all peers (default: %(default)s)")
    add("--samples", type=int, default=250, help="targets at which a peer is judged (default: %(default)s)")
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
    with tempfile.TemporaryDirectory() as directory, ThreadPoolExecutor() as threads:
        pending = [
            threads.submit(write_input, workload, n, Path(directory))
            for n in options.n
            for workload in options.workloads
        ]
        inputs = [future.result() for future in pending]
        for given in inputs:
            rows += time_farsum(given, options)
            write_csv(options.out / "gpu.csv", rows)  # an interrupted run keeps what it has
        shared = [given for given in inputs if given.workload in PEER_WORKLOADS]
        for row in time_peers(shared, options) if options.peers else ():
            rows.append(row)
            write_csv(options.out / "gpu.csv", rows)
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
