import unittest

import numpy as np
from command import CommandTest, ewald_sums

PQR = """REMARK   1 charges: 1 2 3 4 5
ATOM      1  N   MET     1      -9.703  40.250 -18.688  0.1592 1.8240
ATOM      2  CA  MET A  12B   -100.123-200.456-300.789 -0.0221 1.9080
TER
HETATM10001  O   HOH B1326     999.0001000.5002000.250 -0.8340 1.6612 O
ATOM 4 H5T DC5 1 1 2 3 1 0.6
END
"""
ATOMS = np.array(
    [
        [-9.703, 40.25, -18.688, 0.1592],
        [-100.123, -200.456, -300.789, -0.0221],
        [999, 1000.5, 2000.25, -0.834],
        [1, 2, 3, 1],
    ]
)


class Pqr(CommandTest):
    def test_records(self):
        self.assert_reads("in.pqr", PQR, bodies=ATOMS)
        self.assert_reads("IN.PQR", PQR.replace("\n", "\r\n").encode("utf-16"), bodies=ATOMS)
        self.assert_reads("in.dat", PQR, "--format", "pqr", bodies=ATOMS)

    def test_a_missing_or_extra_number_does_not_shift_the_rest(self):
        for record in ("ATOM", "ATOM 5 H DC5 1 1.0 2.0 3.0 0.5", "ATOM 5 H ALA 1 1.0 2.0 3.0 0.5 1.0 7.0"):
            self.assert_refuses("in.pqr", PQR + record, "in.pqr:8: .*x, y, z, charge and radius")

    def test_a_disguised_record_is_not_skipped(self):
        atom = "ATOM 5 H ALA 1 1.0 2.0 3.0 0.5 1.0"
        for record in (f"\x1b[31m{atom}\x1b[0m", atom.replace("TO", "\x1b[01;31m\x1b[KTO\x1b[m\x1b[K")):
            self.assert_refuses("in.pqr", PQR + record, "in.pqr:8: .*escape code")
        for record in (f'"{atom}"', f"12:{atom}", f"\u200b{atom}"):
            self.assert_refuses("in.pqr", PQR + record, "in.pqr:8: stray characters")
        self.assert_reads("in.pqr", f"# {atom}\nREMARK {atom}\n{PQR}", bodies=ATOMS)

    def test_bad_files_are_explained(self):
        self.assert_refuses("in.pqr", "REMARK\n", "no ATOM or HETATM")
        self.assert_refuses("in.pqr", PQR.replace("40.250", "******"), "in.pqr:2: .*not a finite number")
        for text, message in [
            (PQR.replace("ATOM      2", "ATON      2"), "in.pqr:3: 'ATON'"),
            (PQR.replace("1.8240\n", "1.8240"), "in.pqr:2: .*two records"),
            (PQR.replace("-0.0221 1.9080", "1.9080 -0.0221"), "in.pqr:3: the radius is -0.0221"),
            ("ATOM      1  N   GLY 1   1      -9.703  40.250  18.688  0.1592\n", "in.pqr:1: .*radius"),
            (
                "ATOM      1  N   MET A   1      -9.703  40.250 -18.688  1.00 31.50           N\n",
                "occupancies",
            ),
            ("ATOM 1 N MET 1 1.0 2.0 3.0 0.0 1.8\n", "every charge or mass is zero"),
        ]:
            self.assert_refuses("in.pqr", text, message)

    def test_models_are_frames(self):
        moved = ATOMS.copy()
        moved[0, 1] = 41.25
        text = f"MODEL 1\n{PQR}ENDMDL\nMODEL 2\n{PQR.replace('40.250', '41.250')}"
        self.assert_frames("in.pqr", text, [ATOMS, moved])
        self.assert_reads("in.pqr", text, "--frame=1", bodies=moved)

    def test_end_parts_frames_or_the_molecules_of_one_system(self):
        self.assert_reads("in.pqr", PQR.replace("TER", "END"), bodies=ATOMS)
        self.assert_refuses("in.pqr", PQR + PQR, "END parts the particles into 2 blocks")
        self.assert_reads("in.pqr", PQR + PQR, "--frame=1", bodies=ATOMS)

    def test_only_a_simulations_cryst1_is_a_cell(self):
        line = "CRYST1   30.000   40.000   50.000  90.00  90.00  60.00 {:11}   1\n"
        for group in "P 21 21 21", "P 1 21 1", "P -1":
            self.assert_reads("in.pqr", line.format(group) + PQR, bodies=ATOMS)
        self.assert_reads("in.pqr", "CRYST1 1.000 1.000 1.000 90.00 90.00 90.00 P 1 1\n" + PQR, bodies=ATOMS)
        self.assert_refuses("in.pqr", line.format("P 1") + PQR, "CRYST1.*--periodic xyz.*--periodic none")
        cell = np.array([[30, 0, 0], [20, 20 * np.sqrt(3), 0], [0, 0, 50]])
        self.assert_close(self.sums("in.pqr", "--periodic=xyz"), ewald_sums(ATOMS, cell))
        self.assert_sums(self.sums("in.pqr", "--periodic=none"), ATOMS)


if __name__ == "__main__":
    unittest.main()
