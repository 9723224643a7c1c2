"""OpenMM's particle-mesh Ewald on a box of water, with Coulomb forces only.

boxes.py runs it as `pme.py cpu|cuda ATOMS TOLERANCE,CUTOFF`, an entrant of contest.py.
"""

import json
import statistics
import sys
import time
from collections.abc import Sequence
from typing import Any

import numpy as np
import openmm
from binding import Array
from openmm.unit import md_unit_system
from water import BRICK, Water, converged_judge

TIME_STEP = 0.002  # ps
SPEEDS = (0.37, 1.2, 1.2)  # nm / ps along an axis: the rms for O, H, H of rigid water at 300 K
COASTING_MASS = 1e12  # so that the forces do not matter
ROUNDS, WARM_STEPS, TIMED_STEPS = 4, 4, 16


def plain(quantity: Any) -> Any:
    return quantity.value_in_unit_system(md_unit_system)


def pme_system(
    water: Water, tolerance: float, cutoff: float, masses: Sequence[float]
) -> tuple[openmm.System, openmm.NonbondedForce]:
    """`masses` are a molecule's."""
    system, force = openmm.System(), openmm.NonbondedForce()
    system.setDefaultPeriodicBoxVectors(*np.diag(water.edges))
    force.setNonbondedMethod(force.PME)
    force.setEwaldErrorTolerance(tolerance)
    force.setCutoffDistance(cutoff)
    force.setUseDispersionCorrection(False)
    for atom, charge in enumerate(map(float, water.charges)):
        system.addParticle(masses[atom % 3])
        force.addParticle(charge, 1.0, 0.0)
    for first, second in water.exclusions.tolist():
        force.addException(first, second, 0.0, 1.0, 0.0)
    system.addForce(force)
    return system, force


def context_of(system: openmm.System, platform: str, integrator: Any = None) -> openmm.Context:
    return openmm.Context(
        system,
        integrator or openmm.VerletIntegrator(TIME_STEP),
        openmm.Platform.getPlatformByName(platform),
        {"Precision": "mixed"} if platform == "CUDA" else {},
    )


def gradient_in(context: openmm.Context, water: Water) -> Array:
    context.setPositions(water.positions)
    return water.gradient_from(plain(context.getState(forces=True).getForces(asNumpy=True)))


def step_seconds(context: openmm.Context) -> float:
    """Atoms go to and fro at thermal speeds, so the neighbour list is rebuilt as often as in a run."""
    count, integrator, times = context.getSystem().getNumParticles(), context.getIntegrator(), []
    velocities = np.random.default_rng(2).normal(size=(count, 3)) * np.tile(SPEEDS, count // 3)[:, None]
    for turn in range(ROUNDS):
        context.setVelocities((-1) ** turn * velocities)
        integrator.step(WARM_STEPS)  # a GPU then lags behind as much at the start as at the end
        start = time.perf_counter()
        integrator.step(TIMED_STEPS)
        times.append((time.perf_counter() - start) / TIMED_STEPS)
    return statistics.median(times)


def main(backend: str, atoms: str, setting: str) -> None:
    water, (tolerance, cutoff) = Water(int(atoms), BRICK), map(float, setting.split(","))
    water.round_to_floats()
    judge = converged_judge(water, backend)
    context = context_of(pme_system(water, tolerance, cutoff, [COASTING_MASS] * 3)[0], backend.upper())
    error = judge(gradient_in(context, water))
    context.getIntegrator().step(1)  # compiles the rest
    context.getState(energy=True)  # leaves a GPU idle
    print("ready", flush=True)
    input()
    print(json.dumps({"seconds": step_seconds(context), "error": error}), flush=True)


if __name__ == "__main__":
    main(*sys.argv[1:])
