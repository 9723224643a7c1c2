import csv
import io
import shutil
import unittest
from xml.etree import ElementTree

import numpy as np
from command import CommandTest

QUICK = ("--repeats=1", "--leaf-size=16", "--samples=200")


def rows_of(text):
    return list(csv.DictReader(io.StringIO(text)))


class Studies(CommandTest):
    def test_sweep_shows_the_error_falling(self):
        rows = rows_of(self.farsum("sweep", "-n2000", "--orders=2,6,10", "--csv", *QUICK).stdout.decode())
        self.assertEqual([row["order"] for row in rows], ["2", "6", "10"])
        errors = [float(row["gradient_error"]) for row in rows]
        self.assertTrue(errors[0] > 5 * errors[1] > 25 * errors[2] > 0, errors)

    def test_bench_prints_tables_and_writes_csv(self):
        printed = self.farsum("bench", "-n2000", "--tol=1e-3", "-o", "out.csv", *QUICK).stdout.decode()
        self.assertIn("crossover", printed)
        rows = rows_of((self.folder / "out.csv").read_text())
        self.assertEqual([row["n"] for row in rows], ["100", "300", "1000", "2000"])
        for row in rows:
            self.assertEqual(row["direct_targets"], row["n"])
            self.assertLessEqual(float(row["gradient_error"]), 1e-3)
            self.assertIn(row["gradient_error"], printed)
        self.assert_fails("past the 3 particles", "bench", "bodies.npy", "--sizes=4")

    def test_periodic_studies_meet_their_reference(self):
        for cell in ("--periodic=xyz", "--periodic=xy", "--cell=1,0,0,0.3,1.2,0,0,-0.2,0.9"):
            with self.subTest(cell):
                sweep = self.farsum("sweep", "-n400", "--orders=2,8", "--csv", cell, *QUICK).stdout.decode()
                coarse, fine = (float(row["gradient_error"]) for row in rows_of(sweep))
                self.assertTrue(coarse > 10 * fine > 0, (coarse, fine))
                done = self.farsum("bench", "-n400", "--tol=1e-4", "--csv", cell, *QUICK)
                rows = rows_of(done.stdout.decode())
                self.assertEqual([row["n"] for row in rows], ["100", "300", "400"])
                self.assertTrue(all(float(row["gradient_error"]) <= 1e-4 for row in rows), rows)
                self.assertIn("images", done.stderr.decode())

    @unittest.skipUnless(shutil.which("gnuplot"), "needs gnuplot")
    def test_a_file_name_stays_text_in_a_plot(self):
        name = "a_b^2 'c' \"d\" `touch ran` <&> @e \u00c5.npy"
        np.save(self.folder / name, np.random.default_rng(1).random((1000, 4)))
        for study in (("sweep", "--orders=2,4"), ("bench", "--tol=1e-3")):
            self.farsum(*study, name, "--plot", "out.svg", *QUICK)
            self.assertIn(name, "".join(ElementTree.parse(self.folder / "out.svg").getroot().itertext()))
        self.assertFalse((self.folder / "ran").exists())


if __name__ == "__main__":
    unittest.main()
