import unittest

import numpy as np
from command import CommandTest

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
        self.assert_refuses("in.pqr", f"MODEL 1\n{PQR}ENDMDL\nMODEL 2\n{PQR}", "in.pqr:12: a second MODEL")


if __name__ == "__main__":
    unittest.main()
