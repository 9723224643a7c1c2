"""The examples, on small inputs. Each skips without the library that it needs."""

import contextlib
import importlib.util
import io
import re
import runpy
import sys
import tempfile
import unittest
from pathlib import Path
from unittest import mock

import numpy as np

EXAMPLES = Path(__file__).parents[2] / "examples"
PQR = """REMARK 1.0
ATOM      1  N   MET A   1    -100.000-200.000  10.000  1.0000 1.8000
HETATM10002  O   HOH     2    -103.000-204.000  10.000 -0.2500 1.5000
"""


def needs(module):
    return unittest.skipUnless(importlib.util.find_spec(module), f"needs {module}")


class Examples(unittest.TestCase):
    def setUp(self):
        scratch = tempfile.TemporaryDirectory()
        self.addCleanup(scratch.cleanup)
        self.picture = Path(scratch.name, "picture.png")

    def run_example(self, name, *arguments):
        """Its variables and what it printed."""
        printed = io.StringIO()
        with (
            mock.patch.object(sys, "argv", [name, *map(str, arguments)]),
            contextlib.redirect_stdout(printed),
        ):
            return runpy.run_path(str(EXAMPLES / name)), printed.getvalue()

    @needs("matplotlib")
    def test_accuracy_sweep(self):
        found, _ = self.run_example("accuracy_sweep.py", "-n", 3000, "--digits", 3, "-o", self.picture)
        self.assertLess(found["by_order"][-1, 0], found["by_order"][0, 0] / 10)
        np.testing.assert_array_less(found["by_tolerance"][:, 0], found["tolerances"])
        self.assertEqual(self.picture.read_bytes()[1:4], b"PNG")

    @needs("matplotlib")
    def test_protein_potential(self):
        pqr = self.picture.with_name("pair.pqr")
        pqr.write_text(PQR)
        found, _ = self.run_example("protein_potential.py", pqr, "--pixels", 21, "-o", self.picture)
        self.assertAlmostEqual(found["potential"][10, 10], 7.15 * 0.75 / 2.5, 3)
        self.assertEqual(self.picture.read_bytes()[1:4], b"PNG")

    @needs("scipy")
    def test_capacitance(self):
        _, printed = self.run_example("capacitance.py", "--per-edge", 16)
        sphere, _, cube = map(float, re.findall(r": ([\d.]+);", printed))
        np.testing.assert_allclose([sphere, cube], [1, 0.660678], rtol=5e-4)

    @needs("openmm")
    def test_water_box(self):
        found, _ = self.run_example("water_box.py", "--edge", 1.2, "--steps", 40, "--tol", 1e-2, 1e-5, 1e-7)
        for tol, error in found["errors"].items():
            self.assertLess(error, tol)
        coarse, fine, finest = found["drifts"].values()
        self.assertLess(abs(fine - finest), abs(coarse - finest))
        self.assertLess(abs(finest), 1)  # kJ/mol/ps, where a molecule's kinetic energy is 7.5 kJ/mol


if __name__ == "__main__":
    unittest.main()
