"""A short run of the example that $FARSUM_GALAXIES names."""

import os
import subprocess
import tempfile
import unittest
from pathlib import Path

import numpy as np


class Galaxies(unittest.TestCase):
    def test_they_fall_together_and_are_drawn(self):
        with tempfile.TemporaryDirectory() as folder:
            picture = Path(folder, "picture.ppm")
            lines = subprocess.check_output(
                [os.environ["FARSUM_GALAXIES"], "1000", "3000", picture], text=True
            )
            magic, size, _, pixels = picture.read_bytes().split(b"\n", 3)
        time, kinetic, _, energy_drift, momentum_drift = np.loadtxt(lines.splitlines()[2:-1]).T
        self.assertEqual(time[-1], 15)
        self.assertGreater(kinetic[-1], 1.1 * kinetic[0])
        self.assertLess(np.abs(energy_drift).max(), 1e-2)
        self.assertLess(momentum_drift.max(), 1e-3)

        width, height = map(int, size.split())
        lit = np.frombuffer(pixels, np.uint8).reshape(height, width, 3).any(axis=2)
        self.assertEqual(magic, b"P6")
        self.assertTrue(0.01 < lit.mean() < 0.5)


if __name__ == "__main__":
    unittest.main()
