#!/usr/bin/env python3
"""A periodic box of water: farsum's Coulomb forces beside OpenMM's, and the energy drift against tol.

In the runs farsum is a force inside OpenMM, which keeps the molecules rigid and adds Lennard-Jones. Units
are nm, ps and kJ/mol.
"""

import argparse
from typing import Any

import farsum
import numpy as np
import openmm
from openmm import app, unit

COULOMB = 138.935457644382  # kJ nm / (mol e^2)
TIME_STEP, TEMPERATURE = 0.0005, 300

parser = argparse.ArgumentParser(description=__doc__)
parser.add_argument("--edge", type=float, default=2.5, help="of the box, in nm")
parser.add_argument("--steps", type=int, default=200, help="of 0.5 fs, in each run")
parser.add_argument("--tol", type=float, nargs="+", default=(1e-2, 1e-3, 1e-4, 1e-6))
arguments = parser.parse_args()
if arguments.steps < 10:
    parser.error("--steps: a run needs at least 10")

force_field, box = app.ForceField("tip3p.xml"), app.Modeller(app.Topology(), [])
box.addSolvent(force_field, boxSize=[arguments.edge] * 3)
molecules, cutoff = box.topology.getNumResidues(), min(1.0, 0.49 * arguments.edge)
charges = np.tile([-0.834, 0.417, 0.417], molecules)
exclusions = [
    (3 * molecule + i, 3 * molecule + j) for molecule in range(molecules) for i, j in ((0, 1), (0, 2), (1, 2))
]


def plain(quantity: Any) -> Any:
    return quantity.value_in_unit_system(unit.md_unit_system)


def water_system(method: Any, ewald_tolerance: float = 5e-4, charged: bool = True) -> Any:
    system = force_field.createSystem(
        box.topology,
        method,
        nonbondedCutoff=cutoff,
        switchDistance=0.8 * cutoff,
        ewaldErrorTolerance=ewald_tolerance,
        removeCMMotion=False,
    )
    (force,) = (force for force in system.getForces() if isinstance(force, openmm.NonbondedForce))
    if not charged:
        for atom in range(len(charges)):
            force.setParticleParameters(atom, 0, *force.getParticleParameters(atom)[1:])
    return system


def farsum_system(tol: float) -> Any:
    plan = farsum.Plan(
        plain(box.positions), cell=[arguments.edge] * 3, exclusions=exclusions, prefactor=COULOMB, tol=tol
    )

    def coulomb(state: Any) -> tuple[float, Any]:
        plan.move(plain(state.getPositions(asNumpy=True)), refit=True)
        result = plan.evaluate(charges, outputs=("energy", "force"))
        return result.energy, result.force

    system = water_system(app.CutoffPeriodic, charged=False)
    system.addForce(openmm.PythonForce(coulomb))
    return system


def warm_state() -> Any:
    """Relaxes the contacts across the new box's faces, and heats it."""
    integrator = openmm.LangevinMiddleIntegrator(TEMPERATURE, 50, 4 * TIME_STEP)
    integrator.setRandomNumberSeed(1)
    context = openmm.Context(water_system(app.PME), integrator)
    context.setPositions(box.positions)
    openmm.LocalEnergyMinimizer.minimize(context, maxIterations=20)
    integrator.step(100)
    return context.getState(positions=True, velocities=True)


def in_double_precision(system: Any) -> Any:
    context = openmm.Context(
        system, openmm.VerletIntegrator(TIME_STEP), openmm.Platform.getPlatform("Reference")
    )
    context.setState(start)
    return context


def forces(system: Any) -> Any:
    return plain(in_double_precision(system).getState(forces=True).getForces(asNumpy=True))


def total_energies(system: Any) -> Any:
    """Per molecule, at the start and after each tenth of a run."""
    context, energies = in_double_precision(system), []
    for steps in [1] + 10 * [arguments.steps // 10]:
        context.getIntegrator().step(steps)
        state = context.getState(energy=True)
        energies.append(plain(state.getPotentialEnergy() + state.getKineticEnergy()) / molecules)
    return np.array(energies)


start = warm_state()
others = forces(water_system(app.CutoffPeriodic, charged=False))
ewald = forces(water_system(app.Ewald, 1e-11)) - others
ours = {tol: forces(farsum_system(tol)) - others for tol in arguments.tol}

print(f"Coulomb forces on the first of {molecules} molecules, in kJ/mol/nm:")
print(f"  {f'farsum, tol {min(ours):g}':>36}  {'OpenMM, Ewald':>36}")
for name, *pair in zip("OHH", ours[min(ours)], ewald, strict=False):
    print(name, *("".join(f"{component:12.5f}" for component in force) + " " for force in pair))

times = TIME_STEP * (arguments.steps // 10) * np.arange(11)
drifts = {tol: np.polyfit(times, total_energies(farsum_system(tol)), 1)[0] for tol in ours}
errors = {tol: np.linalg.norm(ours[tol] - ewald) / np.linalg.norm(ewald) for tol in ours}

# The time step makes the energy wander too, but alike in all the runs as long as they stay close together.
print(f"\nRelative error of the forces, and drift over {times[-1]:g} ps in kJ/mol/ps for each molecule:")
print(f"{'tol':>6} {'error':>9} {'drift':>9}   less the finest run's")
for tol, drift in drifts.items():
    print(f"{tol:6.0e} {errors[tol]:9.1e} {drift:9.1e} {drift - drifts[min(drifts)]:23.1e}")
