"""A solvated protein against the Coulomb part of OpenMM, in double precision. Skips without OpenMM."""

import unittest
from pathlib import Path

import farsum
import numpy as np
from sums import SumTest

try:
    import openmm
    from openmm import app, unit
except ImportError:
    openmm = None

COULOMB = 138.935457644382  # kJ nm / (mol e^2)


def plain(quantity):
    return quantity.value_in_unit_system(unit.md_unit_system)


def coulomb_only(force):
    """Strips Lennard-Jones from a NonbondedForce. Returns its charges, excepted pairs and their scales."""
    charges, pairs, scales = [], [], []
    for atom in range(force.getNumParticles()):
        charge, sigma, _ = force.getParticleParameters(atom)
        force.setParticleParameters(atom, charge, sigma, 0)
        charges.append(plain(charge))
    for index in range(force.getNumExceptions()):
        i, j, product, sigma, _ = force.getExceptionParameters(index)
        force.setExceptionParameters(index, i, j, product, sigma, 0)
        pairs.append((i, j))
        scales.append(plain(product) and plain(product) / (charges[i] * charges[j]))
    return np.array(charges), np.array(pairs), np.array(scales)


@unittest.skipUnless(openmm, "needs openmm")
class Villin(SumTest):
    @classmethod
    def setUpClass(cls):
        pdb = app.PDBFile(str(Path(app.__file__).parent / "data" / "test.pdb"))
        system = app.ForceField("amber14-all.xml", "amber14/tip3p.xml").createSystem(
            pdb.topology, app.Ewald, nonbondedCutoff=1.3, ewaldErrorTolerance=1e-11
        )
        (force,) = (force for force in system.getForces() if isinstance(force, openmm.NonbondedForce))
        force.setForceGroup(1)
        cls.charges, cls.pairs, cls.scales = coulomb_only(force)
        platform = openmm.Platform.getPlatformByName("Reference")
        context = openmm.Context(system, openmm.VerletIntegrator(0.001), platform)
        context.setPositions(pdb.positions)
        state = context.getState(positions=True, energy=True, forces=True, groups={1})
        cls.positions = plain(state.getPositions(asNumpy=True))
        cls.cell = plain(state.getPeriodicBoxVectors(asNumpy=True))
        cls.energy, cls.forces = plain(state.getPotentialEnergy()), plain(state.getForces(asNumpy=True))

    def assert_agreement(self, positions, tol):
        result = farsum.evaluate(
            positions,
            self.charges,
            cell=self.cell,
            exclusions=self.pairs,
            exclusion_scales=self.scales,
            prefactor=COULOMB,
            outputs=("force", "energy"),
            tol=tol,
        )
        self.assertLessEqual(abs(result.energy / self.energy - 1), tol)
        self.assert_close(result.force, self.forces, tol)

    def test_the_force_field_both_excludes_and_scales(self):
        np.testing.assert_allclose(np.unique(self.scales.round(9)), [0, 1 / 1.2])

    def test_energy_and_forces(self):
        self.assert_agreement(self.positions, 1e-6)

    def test_with_the_protein_cut_by_the_cells_faces(self):
        edges = np.diag(self.cell)
        self.assert_agreement((self.positions - self.positions[0]) % edges, 1e-8)


if __name__ == "__main__":
    unittest.main()
