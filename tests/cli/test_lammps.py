import unittest

import numpy as np
from command import BODIES, CommandTest, ewald_sums

BOX = "pp pp pp\n-1 2\n0 4\n1 6"
TILTED = "xy xz yz pp pp pp\n-2 2.5 -1\n-0.75 4 0.5\n1 6 -0.75"
CELL, ORIGIN = np.array([[3, 0, 0], [-1, 4, 0], [0.5, -0.75, 5]]), np.array([-1, 0, 1])


def dump(names="id q x y z", line="{i} {3} {0} {1} {2}", box="ff ss fm\n-9 9\n-9 9\n-9 9", bodies=BODIES):
    atoms = "".join(line.format(*body, i=i + 1) + "\n" for i, body in enumerate(bodies))
    counts = f"ITEM: TIMESTEP\n0\nITEM: NUMBER OF ATOMS\n{len(bodies)}\n"
    return f"{counts}ITEM: BOX BOUNDS {box}\nITEM: ATOMS {names}\n{atoms}"


class Dumps(CommandTest):
    def test_columns(self):
        self.assert_reads("dump.melt", dump())
        self.assert_reads("in.xyz", "\ufeffITEM: UNITS\r\nreal\r\nITEM: TIME\r\n0\r\n" + dump())
        self.assert_reads(
            "in.txt", dump("mass xs ys zs xu yu zu q", "7 0 0 0 {0} {1} {2} {3}").encode("utf-16")
        )
        self.assert_reads("in.txt", dump("x y z q v_q", "{0} {1} {2} 7 {3}"), "--columns=x,y,z,v_q")

    def test_charges_by_type_or_element(self):
        text = dump("type element x y z", "{i} E{i} {0} {1} {2}")
        self.assert_reads("in.dump", text, "--charges=1=0.5,2=-1,3=2")
        self.assert_reads("in.dump", text, "--charges=E1=0.5,E2=-1,E3=2")
        self.assert_refuses("in.dump", text, ":9: .*no charge q.*--charges")

    def test_cells(self):
        general = "abc origin pp pp pp\n" + "\n".join(" ".join(map(str, row)) for row in np.c_[CELL, ORIGIN])
        scaled = np.column_stack([(BODIES[:, :3] - ORIGIN) @ np.linalg.inv(CELL), BODIES[:, 3]])
        self.assert_close(
            self.sums(self.write("in.dump", dump(box=BOX))), ewald_sums(BODIES, np.diag([3.0, 4, 5]))
        )
        for box in TILTED, general:
            self.assert_close(self.sums(self.write("in.dump", dump(box=box))), ewald_sums(BODIES, CELL))
            name = self.write("in.dump", dump("id q xsu ysu zsu", box=box, bodies=scaled))
            points = np.zeros((1, 3))
            np.save(self.folder / "at.npy", points)
            self.assert_sums(self.sums(name, "--periodic=none", "--targets=at.npy"), BODIES, points)

    def test_a_wire(self):
        ions = np.array([[0, 0, 0, 1], [0, 1, 0, -1.0]])
        name = self.write("in.dump", dump(box="ff pp ss\n0 1\n0 2\n0 1", bodies=ions))
        self.assert_close(self.sums(name)[:, 0], -2 * np.log(2) * ions[:, 3])

    def test_frames(self):
        self.assert_frames(
            "in.dump", dump() + dump(bodies=[]) + dump(bodies=BODIES[1:]), [BODIES, BODIES[:0], BODIES[1:]]
        )

    def test_refusals(self):
        whole = dump()
        for text, message in [
            (whole.replace("ATOMS\n3", "ATOMS\n4000000000000"), "ends after 3"),
            (whole.replace("ATOMS\n3", "ATOMS\n2"), ":12: the frame lists only 2"),
            (whole[:-6], ":12: 4 fields under 5 names"),
            (whole + whole[:45], "cut short"),
            (dump(box="\n0 1\n0 1\n0 1"), "has a box.*--periodic"),
            (dump(box="pp pp pp\n0 1\n0 1"), "lacks NUMBER OF ATOMS or BOX BOUNDS"),
            (dump("id q x y vz"), "lack x y z"),
            (dump("q x y z mux muy muz", "{3} {0} {1} {2} 0 0 1"), "dipole"),
            (whole.replace("OF ATOMS", "OF ENTRIES"), "not a dump of atoms"),
        ]:
            with self.subTest(message):
                self.assert_refuses("in.dump", text, message)
        pairs = ("--exclusions", self.write("pairs.txt", "0 1"))
        self.assert_refuses("in.dump", dump(line="-{i} {3} {0} {1} {2}"), "sort id", *pairs)


if __name__ == "__main__":
    unittest.main()
