"""The examples, on small inputs, and the manual. Each example skips without the library that it needs."""

import contextlib
import importlib.util
import io
import os
import re
import runpy
import sys
import tempfile
import unittest
from pathlib import Path
from unittest import mock

import numpy as np

ROOT = Path(__file__).parents[2]
EXAMPLES = ROOT / "examples"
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
        sphere, inside, outside, _, cube = map(float, re.findall(r": ([\d.]+);", printed))
        np.testing.assert_allclose([sphere, inside, outside, cube], [1, 1, 0.5, 0.660678], rtol=5e-4)

    def test_cold_collapse(self):
        found, _ = self.run_example("cold_collapse.py", "-n", 1000)
        times, radii, energies = found["times"], found["radii"], found["energies"]
        np.testing.assert_allclose(found["pull"][:, 0], [-1 / 4, -1 / 16], rtol=0.05)
        np.testing.assert_allclose(times[radii.argmin()], np.pi / np.sqrt(8), rtol=0.1)
        np.testing.assert_allclose(energies[0], -3 / 5, rtol=0.03)
        np.testing.assert_allclose(energies[-1], energies[0], rtol=5e-3)
        self.assertTrue(0.05 < found["escaping"] < 0.4)

    @needs("openmm")
    def test_water_box(self):
        found, _ = self.run_example("water_box.py", "--edge", 1.2, "--steps", 40, "--tol", 1e-2, 1e-5, 1e-7)
        for tol, error in found["errors"].items():
            self.assertLess(error, tol)
        coarse, fine, finest = found["drifts"].values()
        self.assertLess(abs(fine - finest), abs(coarse - finest))
        self.assertLess(abs(finest), 1)  # kJ/mol/ps, where a molecule's kinetic energy is 7.5 kJ/mol

    def test_multiple_time_steps(self):
        _, printed = self.run_example("multiple_time_steps.py")
        kinetic, total = np.array(re.findall(r"kinetic +([\d.]+), total +(-[\d.]+)", printed), float).T
        self.assertLess(np.ptp(total), 0.01 * np.ptp(kinetic))

    @needs("openmm")
    def test_protein_in_water(self):
        found, _ = self.run_example("protein_in_water.py", 10)
        self.assertNotIn("NonbondedForce", [type(force).__name__ for force in found["system"].getForces()])
        self.assertTrue(-1.3e5 < found["energy"] < -1e5)

    @needs("openmm")
    @mock.patch.dict(os.environ, OPENMM_DEFAULT_PLATFORM="Reference")  # the CPU's takes long to start
    def test_amoeba_in_solvent(self):
        _, printed = self.run_example("amoeba_in_solvent.py", 5)
        kinetic, total = np.array(re.findall(r"kinetic +([\d.]+), total +(-[\d.]+)", printed), float).T
        self.assertLess(np.ptp(total), 0.05 * np.ptp(kinetic))


class Manual(unittest.TestCase):
    def test_the_tutorials_quote_their_examples(self):
        for page, example in (
            ("collapse.md", "cold_collapse.py"),
            ("molecules.md", "water_box.py"),
            ("boundary-elements.md", "capacitance.py"),
        ):
            blocks = re.findall(r"(?s)```python\n(.*?)```", (ROOT / "doc" / page).read_text())
            self.assertTrue(blocks)
            for block in blocks:
                self.assertIn(block, (EXAMPLES / example).read_text())

    def test_links_lead_to_files_and_headings(self):
        for page in *ROOT.glob("*.md"), *ROOT.glob("doc/*.md"):
            for path, anchor in re.findall(r"\]\(([\w./-]*)(?:#([\w-]+))?\)", page.read_text()):
                with self.subTest(page=page.name, path=path, anchor=anchor):
                    target = page.parent / path if path else page
                    self.assertTrue(target.exists())
                    if anchor:
                        headings = re.findall(r"(?m)^#+ (.*)", target.read_text().lower())
                        self.assertIn(anchor, [re.sub(r"[^\w -]", "", h).replace(" ", "-") for h in headings])


if __name__ == "__main__":
    unittest.main()
