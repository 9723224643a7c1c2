"""farsum.ase.Coulomb, against sums in NumPy and differences of its own energy."""

import copy
import io
import sys
import unittest

import farsum
import numpy as np
from ewald import ewald, slab
from sums import direct

try:
    import ase.io
    from ase import Atoms
    from ase.build import bulk
    from ase.calculators.calculator import PropertyNotImplementedError
    from ase.calculators.fd import calculate_numerical_forces, calculate_numerical_stress
except ImportError:
    sys.exit(77)

COULOMB = 14.3996454  # eV Å / e²
MADELUNG = 1.747564595


def salt(pbc=True, **options):
    """Eight shaken ions in a skewed cell, with a net charge."""
    atoms = bulk("NaCl", "rocksalt", 5.64, cubic=True)
    atoms.set_cell(atoms.cell + [[0, 0.4, 0], [-0.7, 0.2, 0], [0.3, 0.5, 0.6]], scale_atoms=True)
    atoms.rattle(0.2)
    atoms.pbc = pbc
    atoms.set_initial_charges([1, -0.9] * 4)
    atoms.calc = farsum.ase.Coulomb(**{"tol": 1e-11, **options})
    return atoms


class Coulomb(unittest.TestCase):
    def assert_field(self, atoms, exact, factor=COULOMB):
        charges = atoms.get_initial_charges()
        np.testing.assert_allclose(atoms.get_potential_energy(), factor * charges @ exact["potential"] / 2)
        np.testing.assert_allclose(atoms.get_forces(), -factor * charges[:, None] * exact["gradient"])

    def test_rock_salt(self):
        atoms = bulk("NaCl", "rocksalt", 5.64)
        atoms.set_initial_charges([1, -1])
        atoms.calc = farsum.ase.Coulomb(tol=1e-9)
        energy = -MADELUNG * COULOMB / 2.82
        self.assertAlmostEqual(atoms.get_potential_energy(), energy, 6)
        np.testing.assert_allclose(
            atoms.get_stress(voigt=False), -energy / 3 / atoms.cell.volume * np.eye(3), atol=1e-8
        )

    def test_one_calculator_follows_every_change(self):
        atoms = salt()

        def system():
            return atoms.positions, atoms.get_initial_charges(), atoms.cell.array

        self.assert_field(atoms, ewald(*system()))
        atoms.set_initial_charges(np.arange(8) - 3.2)
        self.assert_field(atoms, ewald(*system()))
        atoms.cell[2] *= 1.1
        del atoms[-1]
        self.assert_field(atoms, ewald(*system()))
        atoms.cell[:2, 2], atoms.cell[2], atoms.pbc = 0, 0, (True, True, False)
        self.assert_field(atoms, slab(*system()))
        atoms.pbc = False
        self.assert_field(atoms, direct(*system()[:2]))
        atoms.calc.set(prefactor=1 / 80)
        self.assert_field(atoms, direct(*system()[:2]), COULOMB / 80)

    def test_forces_and_stress_are_the_energys_slopes(self):
        for pbc in True, (True, False, True), False:
            with self.subTest(pbc=pbc):
                atoms = salt(pbc, exclusions=[[0, 1]])
                np.testing.assert_allclose(
                    atoms.get_forces(), calculate_numerical_forces(atoms, 1e-4), atol=1e-6
                )
                np.testing.assert_allclose(
                    atoms.get_stress(), calculate_numerical_stress(atoms, 1e-4), atol=1e-7
                )

    def test_copies_and_files(self):
        atoms, file = salt(), io.StringIO()
        energy, other = atoms.get_potential_energy(), copy.deepcopy(atoms)
        other.set_cell(2 * other.cell, scale_atoms=True)
        self.assertAlmostEqual(other.get_potential_energy(), energy / 2)
        ase.io.write(file, atoms, "extxyz")
        file.seek(0)
        self.assertAlmostEqual(ase.io.read(file, format="extxyz").get_potential_energy(), energy)

    def test_refusals(self):
        bare = Atoms("H2", [[0, 0, 0], [0, 0, 1]], calculator=farsum.ase.Coulomb())
        self.assertRaisesRegex(ValueError, "set_initial_charges", bare.get_forces)
        bare.set_initial_charges([1, 1])
        self.assertRaisesRegex(PropertyNotImplementedError, "^stress.*cell", bare.get_stress)
        bare.pbc = True
        self.assertRaisesRegex(ValueError, "^cell", bare.get_forces)
        self.assertRaisesRegex(ValueError, "^periodic.*atoms", salt(periodic=[1, 1, 0]).get_forces)
        self.assertRaisesRegex(ValueError, "^tol", salt(tol=1).get_forces)


if __name__ == "__main__":
    unittest.main()
