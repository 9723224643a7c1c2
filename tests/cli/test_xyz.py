import shlex
import unittest

import numpy as np
from command import BODIES, CommandTest, ewald_sums, has_library, listed, pair_terms, parse_csv

CELL = np.array([[3.0, 0.25, 0], [0.5, 2.5, -0.25], [0.25, -0.5, 3.25]])
LATTICE = f'Lattice="{listed(CELL, " ")}"'
PROPERTIES = "Properties=species:S:1:pos:R:3:charge:R:1"
IONS = np.array([[0, 0, 0, 1], [1, 0, 0, -1.0]])


def frame(header=PROPERTIES, bodies=BODIES, line="Na {0} {1} {2} {3}"):
    return "\n".join([str(len(bodies)), header, *(line.format(*body) for body in bodies)]) + "\n"


# A cell, open space with other columns, nothing at all, and a chain.
TRAJECTORY = (
    frame(f"{LATTICE} {PROPERTIES}")
    + frame("Properties=q:R:1:pos:R:3:Z:I:1", BODIES[:2], "{3} {0} {1} {2} 17")
    + frame(bodies=[])
    + frame(f'Lattice="2 0 0 0 0 0 0 0 0" {PROPERTIES} pbc="T F F"', IONS, "Cs {0} {1} {2} {3}")
)
FIELDS = [
    ewald_sums(BODIES, CELL),
    pair_terms(BODIES[:2], BODIES[:2]).sum(axis=1),
    np.empty((0, 4)),
    np.outer(IONS[:, 3], [-2 * np.log(2), 0, 0, 0]),
]


def parse_xyz(path):
    """Each frame's keys, species and numbers."""
    lines, frames = iter(path.read_text().splitlines()), []
    for count in lines:
        keys = dict(pair.split("=") for pair in shlex.split(next(lines)))
        atoms = [next(lines).split() for _ in range(int(count))]
        frames.append((keys, [atom[0] for atom in atoms], np.array([atom[1:] for atom in atoms], float)))
    return frames


class Reading(CommandTest):
    def test_columns(self):
        for properties, line in [
            ("species:S:1:pos:R:3:initial_charges:R:1:forces:R:3", "Na {0} {1} {2} {3} 7 8 9"),
            ("id:I:1:Charges:R:1:label:S:1:fixed:L:3:pos:R:3", '7\t{3} #a" T F T {0} {1} {2} '),
            ("species:S:1:masses:R:1:pos:R:3:q:R:1", "  Na 23 {0:e} {1} {2} {3}"),
        ]:
            self.assert_reads("in.xyz", frame(f"Properties={properties}", line=line))
        self.assert_reads("in.EXTXYZ", "\ufeff" + frame().replace("\n", "\r\n") + "\r\n\r\n")
        self.assert_reads("in.txt", frame().rstrip(), "--format=xyz")

    def test_spellings_of_the_header(self):
        nine = listed(CELL, " ")
        for header in [
            f"{LATTICE} {PROPERTIES}",
            f'{PROPERTIES} pbc="T T T" lattice = "{nine}"',
            f'"Lattice"={CELL.tolist()} pbc=[True, TRUE, true] {PROPERTIES}',
            f'Lattice={{{nine}}} pbc="1 1 1" Properties="species:S:1:pos:R:3:charge:R:1"',
            f"Bob's flag empty= Lattice='{nine}' {PROPERTIES}",
            f'note="not \\" pbc=\\"F F F\\"" names=["]", "pbc=F"] old_Lattice="1 1 1" {LATTICE} {PROPERTIES}',
        ]:
            with self.subTest(header):
                self.assert_close(self.sums(self.write("in.xyz", frame(header))), FIELDS[0])
        self.assert_reads("in.xyz", frame(f'{LATTICE} {PROPERTIES} pbc="F F F"'))

    def test_options_override_the_file(self):
        self.assert_reads("in.xyz", frame(f"{LATTICE} {PROPERTIES}"), "--periodic=none")
        for header, options in [
            (f'{LATTICE} pbc="F F F"', ["--periodic=xyz"]),
            ('Lattice="9 9 9"', ["--cell", listed(CELL)]),
            ('pbc="F F F"', ["--cell", listed(CELL)]),
        ]:
            name = self.write("in.xyz", frame(f"{header} {PROPERTIES}"))
            self.assert_close(self.sums(name, *options), FIELDS[0])
        chain = self.write("in.xyz", frame(f'pbc="T F F" {PROPERTIES}', IONS))
        self.assert_close(self.sums(chain, "--cell=2,5,5"), FIELDS[3])

    def test_columns_option(self):
        self.assert_refuses("in.xyz", frame("water"), ":2: plain XYZ has no charges.*--charges.*--columns")
        self.assert_reads("in.xyz", frame(""), "--columns=species,x,y,z,q")
        both = frame(f"{PROPERTIES}:initial_charges:R:1", line="Na {0} {1} {2} 7 {3}")
        self.assert_refuses("in.xyz", both, "charges in columns 5 and 6 differ.* --columns")
        self.assert_reads("in.xyz", both, "--columns=2,3,4,6")
        self.assert_reads("in.xyz", both, "--columns=x,y,z,initial_charges")

    def test_two_columns_of_charges_that_do_not_disagree(self):
        for charges in "{3} {3}", "0 {3}", "{3} 0":
            line = "Na {0} {1} {2} " + charges
            self.assert_reads("in.xyz", frame(f"{PROPERTIES}:initial_charges:R:1", line=line))
        self.assert_refuses("in.xyz", frame(line="Na {0} {1} {2} 0"), "every charge or mass is zero")

    def test_charges_by_species(self):
        atoms = "".join(
            f"{name} {x} {y} {z}\n" for name, (x, y, z, _) in zip(["C", "Cl", "Ca"], BODIES, strict=True)
        )
        self.assert_reads("in.xyz", f"3\n\n{atoms}", "--charges", "Cl=-1, Ca=+2,C=0.5,H=1")
        self.assert_reads("in.xyz", frame(), "--charges=Na=2", bodies=BODIES * [1, 1, 1, 0] + [0, 0, 0, 2])
        self.assert_refuses("in.xyz", f"3\n\n{atoms}", "no charge for 'Ca'", "--charges=C=1,Cl=1")
        for bad in "O", "O=", "=1", "O=1,", "O=1e", "O=-0,8", "O=nan", "O=1,O=2":
            self.assert_fails("--charges", "eval", "in.xyz", "-o-", f"--charges={bad}", status=2)

    def test_a_cell_in_free_text(self):
        plain = "--columns=species,x,y,z,q"
        for comment in (
            "# CELL(abcABC): 22.6 22.6 22.6 90 90 90 Step: 0",
            "12.0 12.0 12.0",
            'cell="9 0 0 0 9 0"',
        ):
            self.assert_refuses("in.xyz", frame(comment), "looks like a cell.*--cell", plain)
            self.assert_reads("in.xyz", frame(comment), plain, "--periodic=none")
        for comment in "i = 0, time = 0.5, E = -17.2", "-76.02", "cut from a box of ice, 3 atoms":
            self.assert_reads("in.xyz", frame(comment), plain)

    def test_targets_need_no_charges(self):
        points = BODIES + 1
        name = self.write("at.xyz", frame("probes", points, "He {0} {1} {2}"))
        self.assert_sums(self.sums("bodies.npy", "--targets", name), BODIES, points)
        self.assert_fails(
            "must be one", "eval", "bodies.npy", "-o-", "--targets", self.write(name, TRAJECTORY)
        )

    def test_refusals(self):
        whole = frame()
        for text, message in [
            ("1 2 3 4\n", ":1: .*--format text"),
            ("\n\n", "no frames"),
            (whole + "3\n", ":6: .* ends after 0"),
            (whole.replace("3", "4", 1), ":1: .* ends after 3"),
            (whole.replace("3", "4", 1) + whole, ":6: 1 field where atom 4 of the 4"),
            (whole.replace("3", "2", 1), ":5: expected the next frame's count"),
            (whole.replace("1.5", "1,5"), r":3: column 2 \(x\) is '1,5'"),
            (whole.replace("2.0", "nan"), ":5: column 5"),
            (frame(PROPERTIES + ":forces:R:3"), ":3: 5 fields .* should have 8"),
            (frame("Properties=species:S:1:pos:R:3:masses:R:1"), ":2: Properties has no charge"),
            (frame("Properties=species:S:1:velo:R:3:charge:R:1"), "no pos"),
            (frame("Properties=species:S:1:pos:R"), "name:type:count"),
            (frame(f'{PROPERTIES} Lattice="1 0 0 0 1 0'), 'Lattice opens with " but is not closed'),
            (frame(f"{PROPERTIES} Lattice=1 0 0 0 1 0 0 0 1"), "Lattice has 1 number"),
            (frame(f'{PROPERTIES} Lattice="1 1 inf"'), "'inf'"),
            (frame(f"{PROPERTIES} {LATTICE} {LATTICE}"), "twice"),
            (frame(f"{PROPERTIES} {LATTICE} pbc=T T F"), "three of T or F"),
            (frame(f'{PROPERTIES} pbc="T T T"'), "no cell"),
        ]:
            with self.subTest(message):
                self.assert_refuses("in.xyz", text, message)
        self.assert_refuses("in.txt", whole, "--format xyz")


class Frames(CommandTest):
    def setUp(self):
        super().setUp()
        self.write("in.xyz", TRAJECTORY)

    def test_tables_list_them_in_turn(self):
        done = self.farsum("eval", "in.xyz", "--tol=1e-12", "-o", "out.npy", "--energy")
        self.assert_close(np.load(self.folder / "out.npy"), np.vstack(FIELDS))
        charges = [BODIES[:, 3], BODIES[:2, 3], [], IONS[:, 3]]
        energies = [field[:, 0] @ q / 2 for field, q in zip(FIELDS, charges, strict=True)]
        self.assert_close(parse_csv(done.stdout)[:, 0], np.array(energies))
        table = self.sums("in.xyz")
        self.assert_close(table[:, :4], np.vstack(FIELDS))
        self.assertEqual(table[:, 4].tolist(), [0, 0, 0, 1, 1, 3, 3])

    def test_xyz_output(self):
        done = self.farsum("eval", "in.xyz", "--tol=1e-12", "-o", "out.xyz", "--virial")
        frames = parse_xyz(self.folder / "out.xyz")
        self.assertEqual([species for _, species, _ in frames], [["Na"] * 3, ["17"] * 2, [], ["Cs"] * 2])
        self.assertEqual([keys["pbc"] for keys, _, _ in frames], ["T T T", "F F F", "F F F", "T F F"])
        self.assertEqual(["stress" in keys for keys, _, _ in frames], [True, False, False, False])
        self.assertTrue(frames[1][0]["Properties"].startswith("Z:I:1:"))
        keys, _, numbers = frames[0]
        self.assertEqual(
            keys["Properties"],
            "species:S:1:pos:R:3:potential:R:1:gradient:R:3:initial_charges:R:1:forces:R:3",
        )
        np.testing.assert_array_equal(numbers[:, [0, 1, 2, 7]], BODIES)
        self.assert_close(numbers[:, 3:7], FIELDS[0])
        self.assert_close(numbers[:, 8:], -BODIES[:, 3:] * FIELDS[0][:, 1:])
        self.assert_close(float(keys["energy"]), BODIES[:, 3] @ FIELDS[0][:, 0] / 2)
        virial, stress = (np.array(keys[name].split(), float) for name in ("virial", "stress"))
        np.testing.assert_array_equal(virial[[0, 4, 8, 1, 2, 5]], parse_csv(done.stdout)[0])
        self.assert_close(stress, -virial / np.linalg.det(CELL))
        np.testing.assert_array_equal(self.sums("out.xyz"), self.sums("in.xyz"))

    def test_targets_serve_every_frame(self):
        points, doubled = BODIES[:2] + 1, BODIES * [1, 1, 1, 2]
        np.save(self.folder / "at.npy", points)
        name = self.write("in.xyz", frame() + frame(bodies=doubled))
        self.farsum("eval", name, "--targets=at.npy", "--tol=1e-12", "-o", "out.xyz")
        frames = parse_xyz(self.folder / "out.xyz")
        for (keys, species, numbers), bodies in zip(frames, (BODIES, doubled), strict=True):
            self.assertEqual((set(keys), species), ({"Properties", "pbc"}, ["X", "X"]))
            self.assert_sums(numbers[:, 3:], bodies, points)

    def test_exclusions_serve_every_frame(self):
        pairs = ("--exclusions", self.write("pairs.txt", "0 1 0.5"))
        name = self.write("two.xyz", frame(bodies=IONS) + frame(bodies=IONS * [2, 1, 1, 1]))
        self.assert_close(self.sums(name, *pairs)[:, 0], np.array([-0.5, 0.5, -0.25, 0.25]))

    def test_one_can_be_chosen(self):
        self.assert_close(self.sums("in.xyz", "--frame=3"), FIELDS[3])
        self.farsum("eval", "in.xyz", "--frame=3", "-o", "out.xyz")
        self.assertEqual([species for _, species, _ in parse_xyz(self.folder / "out.xyz")], [["Cs"] * 2])
        self.assert_fails("has 4 frames", "eval", "in.xyz", "--frame=4", "-o-")
        done = self.farsum("sweep", "in.xyz", "--orders=4", "--repeats=1", "--csv")
        self.assertIn("first of the 4 frames", done.stderr.decode())
        self.assertTrue(done.stdout.splitlines()[1].startswith(b"3,"))

    @unittest.skipUnless(has_library("HDF5"), "needs HDF5")
    def test_a_snapshot_holds_only_one(self):
        self.assert_fails("4 frames; choose one with --frame", "eval", "in.xyz", "-o", "out.hdf5")

    def test_a_late_failure_writes_nothing(self):
        flat_cell = frame(f'Lattice="900 900 0" pbc="T T T" {PROPERTIES}')
        for late, message in (
            (flat_cell, r"singular[\s\S]*frame 4 of in.xyz"),
            (frame()[:-9], "in.xyz:20:"),
        ):
            self.write("in.xyz", TRAJECTORY + late)
            self.assert_fails(message, "eval", "in.xyz", "-o", self.write("out.xyz", "old"))
            self.assertEqual((self.folder / "out.xyz").read_text(), "old")
            self.assertEqual(self.farsum("eval", "in.xyz", "-o-", status=1).stdout, b"")


if __name__ == "__main__":
    unittest.main()
