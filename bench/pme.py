"""OpenMM's particle-mesh Ewald on a box of water, with Coulomb forces only."""

import statistics
import time

import numpy as np
import openmm
from binding import Array
from openmm.unit import md_unit_system
from water import Water

COULOMB = 138.935457644382  # kJ nm / (mol e^2)
TIME_STEP = 0.002  # ps
SPEEDS = (0.37, 1.2, 1.2)  # nm / ps along an axis: the rms for O, H, H of rigid water at 300 K
MASS = 1e12  # so that the atoms coast, whatever the forces
ROUNDS, WARM_STEPS, TIMED_STEPS = 4, 4, 16


class PME:
    def __init__(self, water: Water, platform: str, precision: str) -> None:
        self.water = water
        self.platform = openmm.Platform.getPlatformByName(platform)
        self.properties = {"Precision": precision} if "Precision" in self.platform.getPropertyNames() else {}
        self.system, self.force = openmm.System(), openmm.NonbondedForce()
        self.system.setDefaultPeriodicBoxVectors(*np.diag(water.edges))
        self.force.setNonbondedMethod(self.force.PME)
        self.force.setUseDispersionCorrection(False)
        for charge in map(float, water.charges):
            self.system.addParticle(MASS)
            self.force.addParticle(charge, 1.0, 0.0)
        for first, second in water.exclusions.tolist():
            self.force.addException(first, second, 0.0, 1.0, 0.0)
        self.system.addForce(self.force)

    def measure(self, tolerance: float, cutoff: float) -> tuple[float, Array]:
        """The seconds of a step, and the potential's gradient at the start."""
        self.force.setEwaldErrorTolerance(tolerance)
        self.force.setCutoffDistance(cutoff)
        context = openmm.Context(
            self.system, openmm.VerletIntegrator(TIME_STEP), self.platform, self.properties
        )
        context.setPositions(self.water.positions)
        forces = context.getState(forces=True).getForces(asNumpy=True).value_in_unit_system(md_unit_system)
        return self._step_seconds(context), forces / (-COULOMB * self.water.charges[:, None])

    def _step_seconds(self, context: openmm.Context) -> float:
        """Atoms go to and fro at thermal speeds, so the neighbour list is rebuilt as often as in a run."""
        count, integrator, times = len(self.water.charges), context.getIntegrator(), []
        velocities = np.random.default_rng(2).normal(size=(count, 3)) * np.tile(SPEEDS, count // 3)[:, None]
        for turn in range(ROUNDS):
            context.setVelocities((-1) ** turn * velocities)
            integrator.step(WARM_STEPS)  # a GPU then lags behind as much at the start as at the end
            start = time.perf_counter()
            integrator.step(TIMED_STEPS)
            times.append((time.perf_counter() - start) / TIMED_STEPS)
        return statistics.median(times)
