#!/usr/bin/env python3
"""The energy's drift in rigid SPC/E water, with farsum and with OpenMM's PME at the same measured error.

All runs start from one equilibrated state, and share OpenMM's leapfrog, constraints and switched
Lennard-Jones. The error is the contract's, against OpenMM's Ewald sum. Energies are in kT for each degree of
freedom, and the fluctuation is the rms about a straight line. Units are nm, ps and kJ/mol.

The code "refit" is farsum with that option, under which atoms change their box less often.
"""

import argparse
import copy
import multiprocessing
import os
from collections.abc import Callable
from concurrent.futures import ProcessPoolExecutor
from functools import partial
from typing import Any

import farsum
import numpy as np
import openmm
from binding import Array
from pme import TIME_STEP, context_of, gradient_in, plain, pme_system
from results import print_heading, print_line
from water import COULOMB, HALF_SPAN, HEIGHT, Water, gradient_judge

MASSES = (15.9994, 1.008, 1.008)
SIGMA, EPSILON = 0.316557, 0.650194  # of the oxygen
CUTOFF, SWITCH = 0.9, 0.7
TEMPERATURE, BOLTZMANN = 300, 0.0083144626
FRICTION, WARMING_STEPS = 5, 5000
FRAMES = 5  # of the warming's second half, at which errors are measured
SAMPLE_STEPS, BLOCKS = 20, 10


with_pme = partial(pme_system, cutoff=CUTOFF, masses=MASSES)


def with_farsum(water: Water, tol: float, refit: bool = False) -> tuple[openmm.System, openmm.NonbondedForce]:
    system, force = with_pme(water, tol)
    force.setNonbondedMethod(force.CutoffPeriodic)
    for atom in range(len(water.charges)):
        force.setParticleParameters(atom, 0, 1, 0)
    plan = farsum.Plan(water.positions, **water.options, prefactor=COULOMB, tol=tol, backend="cpu", threads=1)

    def coulomb(state: openmm.State) -> tuple[float, Array]:
        plan.move(plain(state.getPositions(asNumpy=True)), refit=refit)
        result = plan.evaluate(water.charges, outputs=("energy", "force"))
        return result.energy, result.force

    system.addForce(openmm.PythonForce(coulomb))
    return system, force


SYSTEMS: dict[str, Callable[[Water, float], Any]] = {
    "farsum": with_farsum,
    "refit": partial(with_farsum, refit=True),
    "PME": with_pme,
}


def liquid(water: Water, code: str, tolerance: float) -> openmm.System:
    """With Lennard-Jones and rigid molecules."""
    system, force = SYSTEMS[code](water, tolerance)
    force.setUseSwitchingFunction(True)
    force.setSwitchingDistance(SWITCH)
    for oxygen in range(0, len(water.charges), 3):
        force.setParticleParameters(oxygen, force.getParticleParameters(oxygen)[0], SIGMA, EPSILON)
    for first, second in water.exclusions.tolist():
        system.addConstraint(first, second, 2 * HALF_SPAN if first % 3 else np.hypot(HALF_SPAN, HEIGHT))
    return system


def equilibrate(water: Water, seed: int) -> tuple[list[Water], Array]:
    """Frames, and the last one's velocities."""
    integrator = openmm.LangevinMiddleIntegrator(TEMPERATURE, FRICTION, TIME_STEP)
    integrator.setRandomNumberSeed(seed)
    context = context_of(liquid(water, "PME", 1e-3), "CPU", integrator)
    context.setPositions(water.positions)
    openmm.LocalEnergyMinimizer.minimize(context, maxIterations=50)
    integrator.step(WARMING_STEPS // 2)
    frames = [copy.copy(water) for _ in range(FRAMES)]
    for frame in frames:
        integrator.step(WARMING_STEPS // 2 // FRAMES)
        state = context.getState(positions=True, velocities=True)
        frame.positions = plain(state.getPositions(asNumpy=True))
    return frames, plain(state.getVelocities(asNumpy=True))


def error_meter(frames: list[Water]) -> Callable[[str, float], float]:
    """The error of a code at a tolerance."""
    system, force = with_pme(frames[0], 1e-10)
    force.setNonbondedMethod(force.Ewald)
    ewald = context_of(system, "Reference")
    judges = [gradient_judge(frame, gradient_in(ewald, frame)) for frame in frames]

    def error(code: str, tolerance: float) -> float:
        context = context_of(SYSTEMS[code](frames[0], tolerance)[0], "CPU")
        errors = [judge(gradient_in(context, frame)) for judge, frame in zip(judges, frames, strict=True)]
        return float(np.sqrt(np.mean(np.square(errors))))

    return error


def matching_tolerance(error: Callable[[float], float], wanted: float) -> float:
    """By bisection, since the error jumps with the mesh's size."""
    low, high = wanted / 30, wanted * 10
    while high > 1.03 * low:
        middle = (low * high) ** 0.5
        low, high = (low, middle) if error(middle) > wanted else (middle, high)
    return low


def total_energies(
    water: Water, velocities: Array, time_step: float, samples: int, case: tuple[str, float]
) -> Array:
    context = context_of(liquid(water, *case), "CPU", openmm.VerletIntegrator(time_step))
    context.setPositions(water.positions)
    context.setVelocities(velocities)
    energies = np.empty(samples)
    for sample in range(samples):
        context.getIntegrator().step(SAMPLE_STEPS)
        state = context.getState(energy=True)
        energies[sample] = plain(state.getPotentialEnergy() + state.getKineticEnergy())
    return energies / (BOLTZMANN * TEMPERATURE * 2 * len(water.charges))  # six degrees to a molecule


def drift_and_fluctuation(energies: Array, nanoseconds: float) -> list[str]:
    """The energy also walks at random, so a fit's residuals would understate the drift's uncertainty."""
    rates = np.diff(energies.reshape(BLOCKS, -1).mean(axis=1)) * BLOCKS / nanoseconds
    # The means of a walk's blocks step with 2/3 of its own variance.
    uncertainty = np.sqrt(1.5 * rates.var(ddof=1) / len(rates))
    times = np.arange(len(energies))
    fluctuation = np.std(energies - np.polyval(np.polyfit(times, energies, 1), times))
    return [f"{rates.mean():+.4f} ± {uncertainty:.4f}", f"{fluctuation:.1e}"]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    add = parser.add_argument
    add("--tol", type=float, nargs="+", default=(3e-3, 5e-4), help="farsum's, for errors of 4e-4 and 2e-5")
    add("--codes", nargs="+", choices=SYSTEMS, default=list(SYSTEMS))
    add("--molecules", type=int, default=216, help="at least 200, for the cutoff (default: %(default)s)")
    add("--ps", type=float, default=100, help="of each run (default: %(default)s)")
    add("--fs", type=float, default=2, help="of a step (default: %(default)s)")
    add("--jobs", type=int, default=os.cpu_count(), help="runs at a time, each on one thread")
    add("--seed", type=int, default=1)
    given = parser.parse_args()
    os.environ["OPENMM_CPU_THREADS"] = "1"  # its mesh heeds only this

    frames, velocities = equilibrate(Water(3 * given.molecules, (1, 1, 1)), given.seed)
    error = error_meter(frames)
    cases = [
        (code, matching_tolerance(partial(error, code), error("farsum", tol)) if code == "PME" else tol)
        for tol in given.tol
        for code in given.codes
    ]

    time_step = given.fs / 1000
    samples = BLOCKS * max(round(given.ps / (time_step * SAMPLE_STEPS * BLOCKS)), 1)
    run = partial(total_energies, frames[-1], velocities, time_step, samples)
    print_heading(["code", "tolerance", "measured error", "drift in a ns", "fluctuation"])
    with ProcessPoolExecutor(given.jobs, multiprocessing.get_context("spawn")) as workers:
        for (code, tolerance), energies in zip(cases, workers.map(run, cases), strict=True):
            figures = drift_and_fluctuation(energies, samples * SAMPLE_STEPS * time_step / 1000)
            print_line([code, f"{tolerance:.2g}", f"{error(code, tolerance):.1e}", *figures])


if __name__ == "__main__":
    main()
