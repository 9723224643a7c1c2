#!/usr/bin/env python3
"""A brick of water on one core: farsum beside GROMACS's PME at the same measured error.

farsum bins the atoms anew at each step, and gives the energy too. Where there is a doubt GROMACS has the
benefit: it gives only forces, its pair list has no buffer and is charged once in 40 steps, and it is tuned to
farsum's error rounded up, on top of which comes that of its floats. Its cutoff, splitting, mesh and order are
tuned at the smallest size. There is no Lennard-Jones, though its kernels still evaluate that for some atoms.
"""

import argparse
import functools
import itertools
import math
import re
import statistics
import subprocess
import sys
import tempfile
from dataclasses import dataclass
from pathlib import Path

import numpy as np
from periodic import Case, Workload, water_box
from results import print_heading, print_line
from water import BRICK, CHARGES, converged_judge

LIST_STEPS = 40
TIMED_ATOM_STEPS, LEAST_STEPS = 5e5, 5
NEAR_SHARE = 0.7  # of the error
MESH_TRIALS, SPACING_GUESS = 3, 2.2
FINEST_SPACING = 0.05  # nm; at 80 points for each atom a longer cutoff is far quicker

# Heavy atoms stay where they are. Bonds of type 5 only make the exclusions.
TOPOLOGY = """[defaults]
1 2
[atomtypes]
X 1e9 0 A 0 0
[moleculetype]
SOL 2
[atoms]
1 X 1 SOL A 1 {}
2 X 1 SOL A 1 {}
3 X 1 SOL A 1 {}
[bonds]
1 2 5
1 3 5
[system]
water
[molecules]
SOL {}
"""


@dataclass(frozen=True)
class Setting:
    cutoff: float
    rtol: float
    spacing: float
    order: int

    def __str__(self) -> str:
        return f"cutoff {self.cutoff:g}, rtol {self.rtol:.1e}, spacing {self.spacing:.3f}, order {self.order}"


@dataclass(frozen=True)
class Timing:
    """Seconds for a step."""

    near: float
    mesh: float

    @property
    def total(self) -> float:
        return self.near + self.mesh


class Contest:
    """Both codes on one box."""

    def __init__(self, program: str, atoms: int, directory: Path) -> None:
        self.program, self.directory = program, directory / str(atoms)
        self.water = water_box(atoms, BRICK)
        self.water.round_to_floats()
        self.workload = Workload(Case(proportions=BRICK, outputs=("gradient", "energy")), atoms, "cpu")
        self.workload.options["threads"] = 1
        self.judge = converged_judge(self.water, "cpu")
        self.steps = max(round(TIMED_ATOM_STEPS / atoms), LEAST_STEPS)
        self._write_input()

    def _write_input(self) -> None:
        self.directory.mkdir()
        (self.directory / "topol.top").write_text(TOPOLOGY.format(*CHARGES, len(self.water.charges) // 3))
        with (self.directory / "conf.g96").open("w") as file:
            print("TITLE\nwater\nEND\nPOSITION", file=file)
            np.savetxt(file, self.water.positions, "    1 SOL   A          1" + 3 * "%15.9f")
            np.savetxt(file, [self.water.edges], 3 * "%15.9f", header="END\nBOX", footer="END", comments="")

    def _call(self, *arguments: str) -> None:
        command = [self.program, "-quiet", "-nobackup", *arguments]
        done = subprocess.run(command, cwd=self.directory, capture_output=True, text=True)
        if done.returncode:
            sys.exit(f"{' '.join(command)} failed:\n{done.stderr}")

    def _run(self, setting: Setting, steps: int, *options: str) -> float:
        """The error at the first step."""
        parameters = {
            "nsteps": steps,
            "nstlist": self.steps,
            "nstfout": steps + 1,
            "nstcalcenergy": steps + 1,
            "nstenergy": 0,
            "nstlog": 0,
            "verlet-buffer-tolerance": -1,
            "coulombtype": "PME",
            "ewald-rtol": setting.rtol,
            "fourierspacing": setting.spacing,
            "pme-order": setting.order,
        } | dict.fromkeys(("rlist", "rcoulomb", "rvdw"), setting.cutoff)
        (self.directory / "grompp.mdp").write_text("".join(f"{k} = {v}\n" for k, v in parameters.items()))
        self._call("grompp", "-c", "conf.g96")
        self._call("mdrun", "-nt", "1", "-nb", "cpu", "-notunepme", "-noconfout", *options)
        # The trajectory has one frame, which ends with the forces.
        forces = np.fromfile(self.directory / "traj.trr", ">f4")[-self.water.positions.size :]
        return self.judge(self.water.gradient_from(forces.reshape(-1, 3)))

    def gromacs_error(self, setting: Setting) -> float:
        return self._run(setting, 0, "-reprod")  # which saves timing FFTW's plans

    def time_gromacs(self, setting: Setting) -> tuple[Timing, float]:
        error = self._run(setting, 2 * self.steps - 1, "-resetstep", str(self.steps))
        log = (self.directory / "md.log").read_text()

        def seconds(part: str) -> float:
            ((calls, total),) = re.findall(rf"^ {part} +1 +1 +(\d+) +([\d.]+)", log, re.MULTILINE)
            return float(total) / (int(calls) if part == "Neighbor search" else self.steps)

        near = seconds("Force") + seconds("NB X/F buffer ops.") + seconds("Neighbor search") / LIST_STEPS
        return Timing(near, seconds("PME mesh")), error

    def time_farsum(self, tol: float) -> tuple[float, float]:
        """The mean seconds, as GROMACS gives them, and the error."""
        seconds = statistics.mean(self.workload.time_steps(tol, self.steps))
        return seconds, self.judge(self.workload.result.gradient)


class Tuner:
    """The errors of rounding, of the near field and of the mesh add in quadrature."""

    def __init__(self, contest: Contest, cutoffs: list[float], orders: list[int]) -> None:
        self.contest, self.orders = contest, orders

        def error_on_fine_mesh(cutoff: float, rtol: float) -> float:
            return contest.gromacs_error(Setting(cutoff, rtol, cutoff / 16, 8))

        self.rounding = {cutoff: error_on_fine_mesh(cutoff, 1e-7) for cutoff in cutoffs}
        self.error_over_rtol = {cutoff: error_on_fine_mesh(cutoff, 1e-4) / 1e-4 for cutoff in cutoffs}

    def coarsest_mesh(self, cutoff: float, order: int, error: float) -> Setting | None:
        """The mesh's error goes as its spacing to the power of the order."""
        rtol, passed = NEAR_SHARE * error / self.error_over_rtol[cutoff], []
        spacing = SPACING_GUESS * cutoff / math.sqrt(-math.log(rtol)) * error ** (1 / order)
        for _ in range(MESH_TRIALS):
            if spacing < FINEST_SPACING:
                break
            setting = Setting(cutoff, rtol, spacing, order)
            squared_excess = (
                self.contest.gromacs_error(setting) ** 2 - self.rounding[cutoff] ** 2
            ) / error**2
            if squared_excess <= 1:
                passed.append(setting)
                if squared_excess > 0.75:
                    break
            of_mesh = max(squared_excess - NEAR_SHARE**2, 0.05) / (1 - NEAR_SHARE**2)
            spacing *= 0.97 / of_mesh ** (0.5 / order)
        return max(passed, key=lambda each: each.spacing) if passed else None

    def quickest(self, error: float) -> Setting:
        seconds = {}
        for cutoff, order in itertools.product(self.error_over_rtol, self.orders):
            if setting := self.coarsest_mesh(cutoff, order, error):
                seconds[setting] = self.contest.time_gromacs(setting)[0].total
                print(f"For {error:.1e}, {setting}: {1e3 * seconds[setting]:.3g} ms", file=sys.stderr)
        if not seconds:
            sys.exit(f"No setting of GROMACS's reaches an error of {error:.1e}.")
        return min(seconds, key=seconds.__getitem__)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    add = parser.add_argument
    add("--gmx", default="gmx", help="the program, in mixed precision and without MPI")
    add("-n", type=float, nargs="+", default=(24e3, 96e3, 33e4, 1e6), help="atoms")
    add("--tol", type=float, nargs="+", default=(1e-3, 5e-5), help="farsum's")
    add("--cutoffs", type=float, nargs="+", default=(0.9, 1.1, 1.3, 1.5), help="to try, in nm")
    add("--orders", type=int, nargs="+", default=(4, 5, 6), help="to try")
    given = parser.parse_args()
    version = subprocess.check_output([given.gmx, "--version"], text=True)
    print(*re.findall("^(?:GROMACS version|SIMD instructions).*", version, re.MULTILINE), sep="\n")

    with tempfile.TemporaryDirectory() as directory:
        contests = [Contest(given.gmx, atoms, Path(directory)) for atoms in sorted(set(map(int, given.n)))]
        tuned = functools.cache(Tuner(contests[0], given.cutoffs, given.orders).quickest)
        columns = ["farsum, ms (error)", "GROMACS, ms (error)", "near + mesh", "setting", "farsum / GROMACS"]
        print_heading(["atoms", "tol", *columns])
        for tol, contest in itertools.product(given.tol, contests):
            seconds, error = contest.time_farsum(tol)
            setting = tuned(2 ** (math.ceil(2 * math.log2(error)) / 2))  # so that sizes share a tuning
            timing, its_error = contest.time_gromacs(setting)
            cells = [
                f"{1e3 * seconds:.4g} ({error:.1e})",
                f"{1e3 * timing.total:.4g} ({its_error:.1e})",
                f"{1e3 * timing.near:.3g} + {1e3 * timing.mesh:.3g}",
                str(setting),
                f"{seconds / timing.total:.2f}",
            ]
            print_line([f"{len(contest.water.charges):,}", f"{tol:g}", *cells])


if __name__ == "__main__":
    main()
