"""What names and comments say of cells, softening, units and dipoles, in each format."""

import unittest

import numpy as np
from command import CommandTest, has_library, listed, softened_sums

BODIES = np.random.default_rng(4).uniform(0, 2, (12, 4))
X, Q = BODIES[:, :3], BODIES[:, 3]
ONES, VARIED = np.ones(12), np.arange(1.0, 13)
PLAIN = "--columns=species,x,y,z,q"


def rows(*more, start="", separator=" "):
    return "".join(f"{start}{listed(row, separator)}\n" for row in np.column_stack([BODIES, *more]))


def csv(header, *more):
    return f"{header}\n{rows(*more, separator=',')}"


def xyz(comment, *more):
    return f"12\n{comment}\n{rows(*more, start='H ')}"


def extended(name, values):
    return xyz(f"Properties=species:S:1:pos:R:3:charge:R:1:{name}:R:{values.size // 12}", values)


class Text(CommandTest):
    def assert_reads(self, name, content, *options):
        super().assert_reads(name, content, *options, bodies=BODIES)

    def test_a_column_gives_a_cell_only_if_it_is_constant(self):
        for name in "Lx", "box_length", "BoxSize", "cell_a":
            self.assert_refuses("in.csv", csv(f"x,y,z,q,{name}", 9 * ONES), "size of a cell.*--cell")
            self.assert_reads("in.csv", csv(f"x,y,z,q,{name}", 9 * ONES), "--periodic=none")
            self.assert_reads("in.csv", csv(f"x,y,z,q,{name}", VARIED))
        for name in "cell_id", "cellIndex", "lj_epsilon", "eps_xx", "epsr", "reps", "soft_band", "mu":
            self.assert_reads("in.csv", csv(f"x,y,z,q,{name}", ONES))

    def test_a_cell_in_a_comment(self):
        atom = "ATOM 1 O HOH 1 1.0 2.0 3.0 0.5 1.5\n"
        for text in [
            "box 10.0",
            "cell 10",
            "N = 12, L = 10",
            "a=9.0 b=9.0 c=9.0",
            "ABC 9 9 9",
            "in a 20 A box",
            "boxlen: 4",
        ]:
            with self.subTest(text):
                self.assert_refuses("in.xyz", xyz(text), "like a cell.*--cell", PLAIN)
                self.assert_refuses("in.txt", f"# {text}\n{rows()}", "cell in a comment.*--cell")
                self.assert_refuses("in.pqr", f"REMARK {text}\n{atom}", "cell in a remark.*--cell")
        crystal = "REMARK UNIT CELL 9 9 9\nCRYST1 9.0 9.0 9.0 90.0 90.0 90.0 P 21 21 21 4\n"
        self.sums(self.write("in.pqr", crystal + atom))

    def test_prose_is_only_prose(self):
        for text in [
            "water box",
            "water box 216 molecules",
            "step temp lx ly lz 100",
            "l = 2",
            "M/L = 3",
            "steps = 10",
            "sigma = 3.4, epsilon = 0.2",
            "softening = 0.0",
            "software 2.1",
        ]:
            with self.subTest(text):
                self.assert_reads("in.xyz", xyz(text), PLAIN)
                self.assert_reads("in.txt", f"# {text}\n# x y z q\n{rows()}")

    def test_softening_by_any_name(self):
        expected = softened_sums(BODIES, 1)
        for name in [
            "grav_softening",
            "gravitational_softening",
            "ForceSoftening",
            "soft_len",
            "softlen",
            "plummer_eps",
            "soft_kpc",
        ]:
            with self.subTest(name):
                self.assert_close(self.sums(self.write("in.csv", csv(f"x,y,z,m,{name}", ONES))), expected)
                self.assert_close(self.sums(self.write("in.xyz", extended(name, ONES))), expected)
        self.assert_refuses("in.csv", csv("x,y,z,m,softening_class", ONES), "may be a softening")
        self.assert_refuses("in.xyz", extended("softening_class", ONES), "may be a softening")

    def test_softening_in_a_comment(self):
        for text in "eps = 1.0", "softening 1.0", "soft_len: 2", "Plummer softening of 0.05 kpc":
            self.assert_refuses("in.txt", f"# {text}\n{rows()}", "gives a softening.*--softening")
            self.assert_reads("in.txt", f"# {text}\n{rows()}", "--softening=0")
        self.assert_refuses("in.xyz", xyz("softening=0.1"), "gives a softening", PLAIN)

    def test_comoving_units_and_h(self):
        def table(unit, other):
            return csv(f"x [{unit}],y [{unit}],z [{unit}],m,softening [{other}]", 0 * ONES)

        for units in ("kpc/h", "kpc"), ("ckpc", "pkpc"), ("Mpc", "h^-1 Mpc"):
            self.assert_refuses("in.csv", table(*units), "convert them")
        for units in ("kpc/h", "h^-1 kpc"), ("kpc", "pkpc"):
            self.assert_reads("in.csv", table(*units))
        self.write("at.csv", table("kpc", "kpc"))
        self.assert_refuses("in.csv", table("ckpc", "ckpc"), "convert the targets", "--targets=at.csv")

    def test_dipoles(self):
        along_z = np.outer(ONES, [0, 0, 1])
        for name, content in [
            ("in.csv", csv("x,y,z,q,mux,muy,muz", along_z)),
            ("in.csv", csv("x,y,z,q,dipole_1,dipole_2,dipole_3", along_z)),
            ("in.xyz", extended("dipoles", along_z)),
        ]:
            self.assert_refuses(name, content, "has a dipole.*--columns")
            self.assert_reads(name, content, "--columns=x,y,z,q")
        self.assert_reads("in.xyz", extended("dipoles", 0 * along_z))


@unittest.skipUnless(has_library("LIBZIP"), "built without libzip")
class Npz(CommandTest):
    def save(self, **more):
        np.savez(self.folder / "in.npz", pos=X, q=Q, **more)
        return "in.npz"

    def test_cells(self):
        expected = self.sums(self.save(), "--cell=9,9,9")
        for name, value in dict(
            L=9,
            Lbox=9,
            boxlen=9,
            box_dims=[9] * 3,
            unit_cell=[9] * 3,
            dimensions=[9, 9, 9, 90, 90, 90],
            unitcell_vectors=9 * np.eye(3),
        ).items():
            with self.subTest(name):
                self.assert_fails(
                    "array for a cell.*--periodic xyz", "eval", self.save(**{name: value}), "-o-"
                )
                self.assert_close(self.sums("in.npz", "--periodic=xyz"), expected)
        for more in [
            dict(Lx=9),
            dict(cell_lengths=[9] * 3, cell_angles=[60] * 3),
            dict(box=np.ones((20, 3))),
        ]:
            self.assert_fails("give the cell with --cell", "eval", self.save(**more), "-o-")

    def test_what_would_be_left_out(self):
        for more in [
            dict(dipoles=X),
            dict(dipvec=X.T),
            dict(exclusions=[[0, 1]]),
            dict(star_pos=X, star_mass=Q),
            dict(targets=X[:5]),
        ]:
            with self.subTest(list(more)):
                self.assert_fails("--columns", "eval", self.save(**more), "-o-")
                self.assert_sums(self.sums("in.npz", "--columns=pos,q"), BODIES)

    def test_units(self):
        self.assert_fails(
            "convert them", "eval", self.save(softening=1, pos_unit="kpc", softening_unit="pc"), "-o-"
        )
        self.assert_sums(self.sums("in.npz", "--softening=0"), BODIES)

    def test_what_does_not_matter(self):
        for more in [
            dict(cell=VARIED, n_cells=4, dimensions=3),
            dict(initial_pos=X, total_mass=3, dipole=[1, 2, 3]),
            dict(pos_unit="kpc", vel_unit="km/s", mass_unit="M_sun"),
        ]:
            with self.subTest(list(more)):
                self.assert_sums(self.sums(self.save(**more)), BODIES)


if __name__ == "__main__":
    unittest.main()
