import unittest

import numpy as np
from command import CommandTest, parse_csv, softened_sums

CLOUD = np.random.default_rng(5).uniform(0, 1, (200, 4))


class Softening(CommandTest):
    def setUp(self):
        super().setUp()
        np.save(self.folder / "cloud.npy", CLOUD)

    def evaluate(self, *options):
        return parse_csv(self.farsum("eval", "cloud.npy", "-o", "-", "--tol", "1e-12", *options).stdout)

    def test_each_kernel(self):
        for kernel in "spline", "plummer":
            result = self.evaluate("--softening", "0.1", "--softening-kernel", kernel)
            self.assert_close(result, softened_sums(CLOUD, 0.1, kernel=kernel))

    def test_the_default_is_the_spline_and_zero_is_none(self):
        self.assert_close(self.evaluate("--softening", "0.1"), softened_sums(CLOUD, 0.1))
        np.testing.assert_array_equal(self.evaluate("--softening", "0"), self.evaluate())

    def test_a_target_on_a_source_feels_it(self):
        np.save(self.folder / "points.npy", CLOUD[:5, :3])
        result = self.evaluate("--softening", "0.1", "--targets", "points.npy")
        self.assert_close(result, softened_sums(CLOUD, 0.1, CLOUD[:5], 0.1))

    def test_errors_are_measured_against_the_softened_sum(self):
        given = ("--generate", "plummer", "-n", "3000", "--leaf-size", "32", "--softening", "0.05")
        measured = self.farsum("eval", *given, "--tol", "1e-4", "--verify").stderr.decode()
        self.assertLess(float(measured.split()[-1]), 1e-4)
        for study in ("sweep", "--orders", "14"), ("bench", "--tol", "1e-4"):
            lines = self.farsum(*study, *given, "--repeats", "1", "--csv").stdout.decode().splitlines()
            last = dict(zip(lines[0].split(","), lines[-1].split(","), strict=True))
            self.assertLess(float(last["gradient_error"]), 1e-4)
            self.assertIn("softening_seconds", last)

    def test_refusals(self):
        run = ("eval", "cloud.npy", "-o", "-")
        for bad in "-1", "nan", "inf", "1kpc", "", "1,,2", "1,":
            self.assert_fails("lengths of 0 or more", *run, f"--softening={bad}", status=2)
        self.assert_fails("needs --softening", *run, "--softening-kernel", "plummer", status=2)
        self.assert_fails("cloud.npy has no particle types", *run, "--softening", "0.1,0.2")


if __name__ == "__main__":
    unittest.main()
