"""Runs the cases of cpu.py, each once and in a process of its own."""

import argparse
import json
import os
import signal
import subprocess
import sys
import time
from collections import defaultdict
from collections.abc import Iterable
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from math import inf, log10, nan
from pathlib import Path
from typing import Any

import numpy as np
from binding import Array

WORKLOADS = ("cube", "plummer", "sphere")
IN_PYTHON = ("farsum", "fmm3d")


def generate(workload: str, n: int) -> tuple[Array, Array]:
    """Charges of both signs in a cube or on a sphere, or equal masses in a Plummer sphere."""
    rng = np.random.default_rng(1)
    if workload == "cube":
        return rng.random((n, 3)), rng.uniform(-1, 1, n)
    points = rng.normal(size=(n, 3))
    points /= np.linalg.norm(points, axis=1, keepdims=True)
    if workload == "sphere":
        return points, rng.uniform(-1, 1, n)
    root = np.cbrt(rng.uniform(0, 0.999, (n, 1)))
    return points * root / np.sqrt(1 - root**2), np.full(n, 1 / n)


def blank(**known: Any) -> dict[str, Any]:
    """Figures that are NaN unless known."""
    return defaultdict(lambda: nan, known)


@dataclass(frozen=True)
class Case:
    code: str  # one of IN_PYTHON, or a mode of calls.c
    workload: str
    n: int
    tol: float
    threads: int = 1
    downgrade: int = 0

    def turn(self) -> tuple[bool, float]:
        """Long cases go first, to pack well. The peer comes last, and there the quick ones go first."""
        work = self.n * log10(self.tol) ** 2 * (1 + self.downgrade)
        return (True, work) if self.code == "fmm3d" else (False, -work)


class Runner:
    """A case that fails or runs out of time is named, and all its figures are NaN."""

    def __init__(self, options: argparse.Namespace, folder: Path) -> None:
        self.options, self.folder = options, folder
        self.deadline = time.monotonic() + options.limit
        self.results: dict[Case, dict[str, Any]] = {}
        self.failed = False

    def __getitem__(self, case: Case) -> dict[str, Any]:
        return blank(**self.results[case])

    def write_input(self, workload: str, n: int) -> None:
        np.column_stack(generate(workload, n)).tofile(self.folder / workload)

    def command(self, case: Case) -> list[str]:
        what = (case.code, self.folder / case.workload, case.n, case.tol)
        repeats = 1 if case.threads == 1 and case.n > 2 * self.options.n else self.options.repeats
        if case.code in IN_PYTHON:
            script = Path(__file__).with_name("cpu_step.py")
            return list(map(str, (sys.executable, script, *what, self.options.samples, repeats)))
        return list(map(str, (self.options.calls, *what, case.threads, case.downgrade, repeats)))

    def run(self, case: Case) -> dict[str, Any]:
        left = self.deadline - time.monotonic()
        environment = os.environ | {"OMP_NUM_THREADS": str(case.threads), "OPENBLAS_NUM_THREADS": "1"}
        with subprocess.Popen(
            self.command(case), stdout=subprocess.PIPE, env=environment, start_new_session=True
        ) as process:
            try:
                output = process.communicate(timeout=None if left == inf else max(left, 0))[0]
            except subprocess.TimeoutExpired:
                os.killpg(process.pid, signal.SIGKILL)
                print(f"{case} ran out of time", file=sys.stderr)
                return {}
        if process.returncode:
            print(f"{case} failed", file=sys.stderr)
            self.failed |= case.code != "fmm3d"
            return {}
        return dict(json.loads(output))

    def run_all(self, cases: Iterable[Case]) -> None:
        """Cases with several threads have the machine to themselves."""
        ordered = sorted(dict.fromkeys(cases), key=Case.turn)
        sizes = {case.workload: case.n for case in sorted(ordered, key=lambda case: case.n)}
        single = [case for case in ordered if case.threads == 1]
        with ThreadPoolExecutor(self.options.jobs) as pool:
            list(pool.map(self.write_input, sizes, sizes.values()))
            self.results |= {case: self.run(case) for case in ordered if case.threads > 1}
            self.results |= zip(single, pool.map(self.run, single), strict=True)
