#!/usr/bin/env python3
"""What Lennard-Jones terms add to a step, and whole steps of OpenMM with and without farsum.

    force_fields.py terms cpu|cuda ATOMS...
    force_fields.py openmm CPU|CUDA ATOMS...

The system is OpenMM's box of TIP3P water, repeated, with a cut-off of 1 nm. Errors are the rms of the forces'
over the rms force, against farsum at 1e-7.
"""

import importlib
import statistics
import sys
import tempfile
import time
from collections.abc import Callable
from pathlib import Path
from typing import Any

import farsum.openmm
import numpy as np
import openmm
from binding import Array
from openmm import app
from openmm.unit import md_unit_system

MASSES, CHARGES = (15.9994, 1.008, 1.008), (-0.834, 0.417, 0.417)
SIGMAS, EPSILONS = (0.315075, 0.04, 0.04), (0.635968, 0, 0)
OF_CHARMMS_HYDROGEN = 0.192464  # its epsilon, with which every atom has terms
BONDS = ((0, 1, 0.09572), (0, 2, 0.09572), (1, 2, 0.15139))
CUTOFF, EXACT = 1.0, 1e-7


def plain(quantity: Any) -> Any:
    return quantity.value_in_unit_system(md_unit_system)


def water(atoms: float) -> tuple[Array, Array]:
    """Positions, and the edges of their box."""
    box = app.PDBFile(str(Path(app.__file__).parent / "data" / "tip3p.pdb"))
    sites, edges = (
        plain(box.getPositions(asNumpy=True)),
        np.array(plain(box.topology.getUnitCellDimensions())),
    )
    side = max(round((atoms / len(sites)) ** (1 / 3)), 1)
    counts = side, side, max(round(atoms / len(sites) / side**2), 1)
    shifts = np.indices(counts).reshape(3, -1).T * edges
    return (shifts[:, None] + sites).reshape(-1, 3), edges * counts


def error_of(forces: Array, exact: Array) -> float:
    return float(np.linalg.norm(forces - exact) / np.linalg.norm(exact))


def median_seconds(work: Callable[[], object], repeats: int) -> float:
    times = []
    for _ in range(repeats):
        start = time.perf_counter()
        work()
        times.append(time.perf_counter() - start)
    return statistics.median(times)


def time_terms(backend: str, atoms: float) -> None:
    xp = importlib.import_module("cupy" if backend == "cuda" else "numpy")
    sites, edges = water(atoms)
    molecules = len(sites) // 3
    positions, charges = xp.asarray(sites), xp.asarray(np.tile(CHARGES, molecules))
    pairs = (3 * np.arange(molecules)[:, None, None] + np.array(BONDS)[:, :2].astype(int)).reshape(-1, 2)
    common = {
        "cell": edges,
        "exclusions": pairs,
        "prefactor": 138.935,
        "backend": backend,
        "outputs": ("force", "energy"),
    }
    wells: dict[str, Any] = {
        "sigmas": np.tile(SIGMAS, molecules),
        "epsilons": np.tile(EPSILONS, molecules),
        "cutoff": CUTOFF,
    }
    split = {"split": "c2", "split_distance": CUTOFF}
    cases: dict[str, dict[str, Any]] = {
        "Coulomb": split,  # so that the library writes the forces here too
        "and oxygens' terms": wells,
        "with a switch": {**wells, "switch_distance": 0.8},
        "and all atoms' terms": {**wells, "epsilons": np.maximum(wells["epsilons"], OF_CHARMMS_HYDROGEN)},
        "fast part": {**wells, **split, "part": "fast"},
    }
    for name, options in cases.items():
        exact = farsum.evaluate(positions, charges, tol=EXACT, **common, **options).force
        plan = farsum.Plan(positions, tol=1e-3, threads=1, **common, **options)

        def step(plan: Any = plan) -> Any:
            plan.move(positions, refit=True)
            force = plan.evaluate(charges).force
            if backend == "cuda":
                xp.cuda.Device().synchronize()
            return force

        seconds = median_seconds(step, 41 if backend == "cuda" else 9)
        print(f"{len(sites):8} {name:21} {1e3 * seconds:8.3f} ms ({error_of(step(), exact):.1e})", flush=True)


def rigid_water(count: int, edges: Array) -> openmm.System:
    system, force = openmm.System(), openmm.NonbondedForce()
    system.setDefaultPeriodicBoxVectors(*np.diag(edges))
    force.setNonbondedMethod(force.PME)
    force.setCutoffDistance(CUTOFF)
    for atom in range(count):
        system.addParticle(MASSES[atom % 3])
        force.addParticle(CHARGES[atom % 3], SIGMAS[atom % 3], EPSILONS[atom % 3])
    for oxygen in range(0, count, 3):
        for first, second, length in BONDS:
            system.addConstraint(oxygen + first, oxygen + second, length)
            force.addException(oxygen + first, oxygen + second, 0, 1, 0)
    system.addForce(force)
    return system


def context_for(system: openmm.System, platform: str, positions: Array) -> openmm.Context:
    integrator = openmm.LangevinMiddleIntegrator(300, 1, 0.002)
    properties = {"Precision": "mixed"} if platform == "CUDA" else {}
    context = openmm.Context(system, integrator, openmm.Platform.getPlatformByName(platform), properties)
    context.setPositions(positions)
    return context


def forces_in(context: openmm.Context) -> Array:
    return np.asarray(plain(context.getState(forces=True).getForces(asNumpy=True)))


def seconds_a_step(context: openmm.Context, steps: int) -> float:
    def run() -> None:
        context.getIntegrator().step(steps)
        context.getState(energy=True)  # waits

    context.setVelocitiesToTemperature(300, 1)
    run()
    return median_seconds(run, 3) / steps


def time_openmm(platform: str, atoms: float) -> None:
    positions, edges = water(atoms)
    system = rigid_water(len(positions), edges)
    with tempfile.TemporaryDirectory() as folder:
        plugin = farsum.openmm.build_plugin(Path(folder) / "plugin.so")
        systems = {
            f"farsum, {tol:g}": farsum.openmm.replace(system, tol, plugin=plugin)
            for tol in (EXACT, 1e-3, 5e-5)
        }
    contexts = {name: context_for(each, platform, positions) for name, each in systems.items()}
    for tolerance in 5e-4, 1.3e-4:
        system.getForce(0).setEwaldErrorTolerance(tolerance)
        contexts[f"PME, {tolerance:g}"] = context_for(system, platform, positions)
    exact = forces_in(contexts.pop(f"farsum, {EXACT:g}"))
    for name, context in contexts.items():
        error = error_of(forces_in(context), exact)
        seconds = seconds_a_step(context, 100 if platform == "CUDA" else 5)
        print(f"{len(positions):8} {name:14} {1e3 * seconds:8.3f} ms ({error:.1e})", flush=True)


if __name__ == "__main__":
    if len(sys.argv) < 4 or sys.argv[1] not in ("terms", "openmm"):
        sys.exit(__doc__)
    for size in sys.argv[3:]:
        (time_terms if sys.argv[1] == "terms" else time_openmm)(sys.argv[2], float(size))
