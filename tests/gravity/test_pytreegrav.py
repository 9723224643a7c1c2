"""The spline against an independent implementation, which takes the support h = 2.8 lengths."""

import os
import sys
import unittest

import farsum
import numpy as np

os.environ["NUMBA_DISABLE_JIT"] = "1"  # compiling would take longer than these sums do in Python
try:
    import pytreegrav
except ImportError:
    print("skipped without pytreegrav")
    sys.exit(77)


class Pytreegrav(unittest.TestCase):
    def test_equal_lengths_and_lengths_over_three_decades(self):
        random, count = np.random.default_rng(2), 300
        positions, masses = random.normal(size=(count, 3)), random.uniform(1, 2, count)
        for lengths in np.full(count, 0.2), 10 ** random.uniform(-3, 0, count):
            ours = farsum.evaluate(positions, masses, softening=lengths, tol=1e-12, leaf_size=8)
            theirs = {"pos": positions, "m": masses, "softening": 2.8 * lengths, "method": "bruteforce"}
            np.testing.assert_allclose(ours.potential, -pytreegrav.Potential(**theirs), rtol=1e-9)
            errors = np.linalg.norm(ours.gradient - pytreegrav.Accel(**theirs), axis=1)
            self.assertLess(np.max(errors / np.linalg.norm(ours.gradient, axis=1)), 1e-9)


if __name__ == "__main__":
    unittest.main()
