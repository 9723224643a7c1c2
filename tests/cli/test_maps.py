"""Potential maps, read back by GridDataFormats and ASE. Those tests skip without them."""

import importlib.util
import unittest

import numpy as np
from command import CommandTest, ewald_sums, pair_terms, softened_sums

BOHR = 0.52917721
ATOMS = np.array([[0, 0, 0, -0.8], [0.957, 0.1, -2.3, 0.45], [-0.24, 3.927, 1.0, 0.6]])
PQR = "".join(
    f"ATOM  {k + 1:5}  O   HOH     1    {x:8.3f}{y:8.3f}{z:8.3f} {q:7.4f} 1.5000\n"
    for k, (x, y, z, q) in enumerate(ATOMS)
)


def needs(module):
    return unittest.skipUnless(importlib.util.find_spec(module), f"needs {module}")


def nodes(origin, steps, shape):
    return origin + np.indices(shape).reshape(3, -1).T @ steps


def potential(points):
    return pair_terms(ATOMS, points).sum(axis=1)[:, 0]


class Maps(CommandTest):
    def setUp(self):
        super().setUp()
        self.write("in.pqr", PQR)
        np.save(self.folder / "in.npy", ATOMS)

    def dx(self, *arguments):
        """The nodes, the values and the text."""
        import gridData

        self.farsum("eval", *arguments, "-o", "map.dx")
        read = gridData.Grid(str(self.folder / "map.dx"))
        points = nodes(read.origin, np.diag(read.delta), read.grid.shape)
        return points, read.grid.ravel(), (self.folder / "map.dx").read_text()

    def cube(self, *arguments):
        """In angstroms."""
        from ase.io.cube import read_cube

        self.farsum("eval", *arguments, "-o", "map.cube")
        with open(self.folder / "map.cube") as file:
            read = read_cube(file)
        np.testing.assert_allclose(read["atoms"].positions, ATOMS[:, :3], atol=1e-7)
        points = nodes(read["origin"], read["spacing"], read["data"].shape)
        return points, read["data"].ravel(), (self.folder / "map.cube").read_text()

    @needs("gridData")
    def test_dx(self):
        points, values, text = self.dx("in.pqr", "--grid", "0.5", "--tol", "1e-12")
        self.assert_close(values, potential(points))
        np.testing.assert_array_equal(points[[0, -1]], [[-5.25, -5.25, -7.75], [6.25, 9.25, 6.25]])
        self.assertRegex(text, "^#.*Lengths in Angstrom\n# Potential in e/Angstrom\n")

    @needs("gridData")
    def test_softening_prefactor_and_cell(self):
        common = "in.npy", "--grid", "2", "--margin", "0", "--tol", "1e-12"
        points, values, text = self.dx(*common, "--softening", "0.7", "--prefactor", "560.46")
        self.assert_close(values, 560.46 * softened_sums(ATOMS, 0.7, points, 0)[:, 0])
        self.assertRegex(text, "input's unit\n.*input's charge/length, multiplied by 560.46\n")
        points, values, _ = self.dx(*common, "--cell", "5,6,7")
        probes = np.vstack([ATOMS, np.column_stack([points, 0 * values])[::4]])
        self.assert_close(values[::4], ewald_sums(probes, np.diag([5.0, 6, 7]))[len(ATOMS) :, 0])

    @needs("ase")
    def test_cube(self):
        table = "x (nm),y (nm),z (nm),q\n" + "".join(
            f"{x / 10},{y / 10},{z / 10},{q}\n" for x, y, z, q in ATOMS
        )
        for arguments, factor, units in (
            (("in.pqr", "--grid=0.7"), BOHR, "bohr\nPotential in hartree/e\n"),
            (("in.pqr", "--grid=0.7", "--prefactor=14.4"), 14.4, "bohr\n.*e/Angstrom, multiplied by 14.4\n"),
            (("in.npy", "--grid=0.7"), BOHR, "bohr, taking .* Angstrom\n.*hartree/e\n"),
            ((self.write("in.csv", table), "--grid=0.07"), BOHR, "bohr\n.*hartree/e\n"),
        ):
            with self.subTest(arguments):
                points, values, text = self.cube(*arguments, "--tol=1e-9")
                np.testing.assert_allclose(values, factor * potential(points), rtol=1e-7, atol=1e-8)
                self.assertRegex(text, units)

    def test_refusals(self):
        for message, *arguments in (
            ("both --grid", "-o", "map.dx"),
            ("both --grid", "--grid=1", "-o", "map.npy"),
            ("--margin needs", "--margin=1", "-o", "map.npy"),
            ("above 0", "--grid=0", "-o", "map.cube"),
            ("0 or more", "--grid=1", "--margin=-1", "-o", "map.dx"),
            ("do not go with --grid", "--grid=1", "--energy", "-o", "map.dx"),
        ):
            self.assert_fails(message, "eval", "in.pqr", *arguments, status=2)
        self.write("two.pqr", f"MODEL 1\n{PQR}ENDMDL\nMODEL 2\n{PQR}ENDMDL\n")
        self.assert_fails("2 frames.*--frame", "eval", "two.pqr", "--grid=1", "-o", "map.dx")
        self.assert_fails("larger --grid", "eval", "in.pqr", "--grid=1e-4", "-o", "map.dx")
        self.assert_fails("no particles", "eval", "--generate=cube", "-n0", "--grid=1", "-o", "map.dx")
        self.assertFalse((self.folder / "map.dx").exists())


if __name__ == "__main__":
    unittest.main()
