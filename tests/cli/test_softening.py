import math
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

    def test_two_gaussian_charges(self):
        np.save(self.folder / "pair.npy", [[0, 0, 0, 1.0], [1, 0, 0, 1.0]])
        result = self.sums("pair.npy", "--softening", "0.5", "--softening-kernel", "gaussian")
        np.testing.assert_allclose(result[:, 0], math.erf(1))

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

    def save_table(self, header, *more):
        np.savetxt(self.folder / "in.txt", np.column_stack([CLOUD, *more]), header=header)
        return "in.txt"

    def test_a_column_of_lengths(self):
        lengths = np.linspace(0, 0.2, len(CLOUD))
        for header, options in [
            ("x y z m eps", []),
            ("x y z q softening_length", []),
            ("x y z mass softening", ["--columns=1,2,3,4"]),
            ("", ["--columns=x,y,z,m,eps"]),
        ]:
            self.assert_close(
                self.sums(self.save_table(header, lengths), *options), softened_sums(CLOUD, lengths)
            )
        name = self.save_table("x y z m eps", lengths)
        self.assert_close(self.sums(name, "--softening=0.1"), softened_sums(CLOUD, 0.1))
        self.assert_close(
            self.sums(name, "--softening-kernel=plummer"), softened_sums(CLOUD, lengths, kernel="plummer")
        )
        self.assert_fails(
            "no valid length for particle 1", "eval", self.save_table("x y z m eps", -lengths), "-o-"
        )

    def test_a_chemists_epsilon_is_no_length(self):
        ones = np.ones(len(CLOUD))
        self.assert_close(
            self.sums(self.save_table("x y z q sigma epsilon", ones, ones)), softened_sums(CLOUD, 0)
        )
        self.assert_fails("'eps' may be a softening", "eval", self.save_table("x y z q eps", ones), "-o-")

    def test_refusals(self):
        run = ("eval", "cloud.npy", "-o", "-")
        for bad in "-1", "nan", "inf", "1kpc", "", "1,,2", "1,":
            self.assert_fails("lengths of 0 or more", *run, f"--softening={bad}", status=2)
        self.assert_fails("needs --softening", *run, "--softening-kernel", "plummer")
        self.assert_fails("needs --softening", "sweep", "--softening-kernel", "plummer", status=2)
        self.assert_fails("cloud.npy has no particle types", *run, "--softening", "0.1,0.2")


if __name__ == "__main__":
    unittest.main()
