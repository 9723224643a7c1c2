"""--cell, --periodic, --energy and --virial."""

import re
import unittest

import numpy as np
from command import BODIES, CommandTest, ewald_sums, listed, pair_terms, parse_csv

CELL = np.array([[-3.0, 0.25, 0], [0.5, 2.5, -0.25], [0.25, -0.5, 3.25]])
SIX = ([0, 1, 2, 0, 0, 1], [0, 1, 2, 1, 2, 2])


class Cells(CommandTest):
    def test_three_edges_or_three_vectors(self):
        self.assert_close(self.sums("bodies.npy", "--cell", listed(CELL)), ewald_sums(BODIES, CELL))
        self.assert_close(self.sums("bodies.npy", "--cell=3,4,5"), ewald_sums(BODIES, np.diag([3.0, 4, 5])))

    def test_letters_choose_the_vectors(self):
        for axes, cell, anion, constant in [
            ("x", "0,0,2,0,0,0,0,0,0", "0 0 1", -2 * np.log(2)),
            ("y", "7,2,0", "0 1 0", -2 * np.log(2)),
            ("zx", "1,1,0,0,0,0,1,-1,0", "1 0 0", -1.6155426267128),
        ]:
            name = self.write("ions.txt", f"0 0 0 1\n{anion} -1\n")
            potentials = self.sums(name, "--cell", cell, "--periodic", axes)[:, 0]
            self.assert_close(potentials, np.array([constant, -constant]))
        self.assert_sums(self.sums("bodies.npy", "--cell=3,4,5", "--periodic=none"))

    def test_targets(self):
        point = [0.5, 0.25, 9, 0]
        result = self.sums(
            "bodies.npy", "--cell", listed(CELL), "--targets", self.write("at.txt", listed(point))
        )
        self.assert_close(result, ewald_sums(np.vstack([BODIES, point]), CELL)[-1:])

    def test_generated_particles_fill_the_cell(self):
        def generated(*options):
            self.farsum("eval", "--generate=neutral", "-n5", "--tol=1e-12", "-o", "out.xyz", *options)
            return np.loadtxt(self.folder / "out.xyz", skiprows=2, usecols=range(1, 9))

        unit, skewed = generated("--periodic=xyz"), generated("--cell", listed(CELL))
        self.assert_close(skewed[:, :3], unit[:, :3] @ CELL)
        for table, cell in ((unit, np.eye(3)), (skewed, CELL)):
            self.assert_close(table[:, 3:7], ewald_sums(table[:, [0, 1, 2, 7]], cell))
        self.assert_fails("needs a volume", "sweep", "--cell=1,1,0", "--periodic=xy")

    def test_verify(self):
        done = self.farsum("eval", "--generate=neutral", "-n500", "--tol=1e-4", "--periodic=xyz", "--verify")
        self.assertIn("periodic in xyz", done.stderr.decode())
        for error in re.search(r"potential (\S+), gradient (\S+)", done.stderr.decode()).groups():
            self.assertTrue(0 < float(error) <= 1e-4, error)

    def test_refusals(self):
        for options, message, status in [
            ("--cell 1,1,1,90,90,90", "3 numbers .* or 9 .* not 6", 2),
            ("--cell 1,nan,1", "finite", 2),
            ("--cell 1,1,1 --periodic xx", "letters xyz", 2),
            ("--cell 1,1,1 --periodic abc", "letters xyz", 2),
            ("--periodic xyz", "bodies.npy has no cell", 1),
            ("--cell 1,1,0", "singular", 1),
        ]:
            self.assert_fails(message, "eval", "bodies.npy", "-o", "out.npy", *options.split(), status=status)
        self.assertFalse((self.folder / "out.npy").exists())


class Totals(CommandTest):
    def totals(self, *options):
        printed = self.farsum("eval", "bodies.npy", "--tol=1e-12", *options).stdout
        return printed.decode().splitlines()[0], parse_csv(printed)[0]

    def test_open_space(self):
        terms, charges = pair_terms(BODIES, BODIES).sum(axis=1), BODIES[:, 3]
        energy, virial = charges @ terms[:, 0] / 2, -BODIES[:, :3].T @ (charges[:, None] * terms[:, 1:])
        virial_names = "virial_xx,virial_yy,virial_zz,virial_xy,virial_xz,virial_yz"
        for options, names, expected in [
            (["--energy"], "energy", [energy]),
            (["--virial"], virial_names, virial[SIX]),
            (["--virial", "--energy", "-o", "out.npy"], f"energy,{virial_names}", [energy, *virial[SIX]]),
        ]:
            header, values = self.totals("--prefactor=-2", *options)
            self.assertEqual(header, names)
            self.assert_close(values / -2, np.array(expected))
        self.assert_sums(np.load(self.folder / "out.npy") / -2)

    def test_a_periodic_virial_is_the_slope_of_the_energy(self):
        bodies = np.column_stack([BODIES[:, :3] % 3, BODIES[:, 3]])
        np.save(self.folder / "bodies.npy", bodies)

        def energy(row, column, strain):
            stretch = np.eye(4)
            stretch[row, column] += strain
            return bodies[:, 3] @ ewald_sums(bodies @ stretch, CELL @ stretch[:3, :3])[:, 0] / 2

        _, values = self.totals("--energy", "--virial", "--cell", listed(CELL))
        self.assert_close(values[0], energy(0, 0, 0))
        slopes = [(energy(*pair, -1e-5) - energy(*pair, 1e-5)) / 2e-5 for pair in zip(*SIX, strict=True)]
        np.testing.assert_allclose(values[1:], slopes, rtol=0, atol=1e-8)

    def test_the_virial_of_rock_salt_meets_the_tolerance(self):
        np.save(self.folder / "bodies.npy", [[0, 0, 0, 1], [1, 0, 0, -1]])
        energy = -1.747564594633182  # and minus the scale of the error contract
        _, virial = self.totals("--virial", "--cell=0,1,1,1,0,1,1,1,0")
        np.testing.assert_allclose(virial, energy / 3 * np.eye(3)[SIX], rtol=0, atol=-1e-12 * energy)

    def test_refusals(self):
        self.assert_fails("standard output", "eval", "bodies.npy", "--energy", "-o-", status=2)
        self.assert_fails("--targets", "eval", "bodies.npy", "--virial", "--targets=bodies.npy", status=2)


if __name__ == "__main__":
    unittest.main()
