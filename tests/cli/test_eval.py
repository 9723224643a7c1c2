import re
import unittest
from pathlib import Path

import numpy as np
from command import BODIES, CommandTest, pair_terms, parse_csv


def sizes(values):
    return np.stack([np.abs(values[..., 0]), np.linalg.norm(values[..., 1:], axis=-1)], axis=-1)


class Eval(CommandTest):
    def test_each_method_meets_the_tolerance(self):
        bodies = np.random.default_rng(1).uniform(-1, 1, (2000, 4))
        np.save(self.folder / "in.npy", bodies)
        terms = pair_terms(bodies, bodies[:300])
        exact = terms.sum(axis=1)
        scale = np.maximum(sizes(exact), sizes(terms).max(axis=1))
        for method in ("fmm", "treecode", "direct"):
            for tol in (1e-3, 1e-8):
                with self.subTest(method=method, tol=tol):
                    done = self.farsum(
                        "eval", "in.npy", "-o-", f"--method={method}", f"--tol={tol}", "--leaf-size=16"
                    )
                    errors = sizes(parse_csv(done.stdout)[:300] - exact) / scale
                    self.assertLessEqual(np.sqrt((errors**2).mean(axis=0)).max(), tol)
                    self.assertIn(f": {method} ", done.stderr.decode())

    def test_targets_and_prefactor(self):
        points = np.array([[0.5, 0.25, 9], [30, 20, 10]])
        for text, options in [
            ("0.5 0.25 9\n30 20 10", ()),
            ("0.5 0.25 9 7\n30 20 10 7", ()),
            ("id,z,y,x,vx\n1,9,0.25,0.5,0\n2,10,20,30,0", ()),
            ("1 1 0.5 0.25 9\n2 1 30 20 10", ("--target-columns", "3,4,5")),
        ]:
            name = self.write("points.txt", text)
            done = self.farsum(
                "eval", "bodies.npy", "-o-", "--tol=1e-12", "--prefactor=-2", "--targets", name, *options
            )
            self.assert_sums(parse_csv(done.stdout) / -2, BODIES, points)
        self.assert_fails("--target-columns", "eval", "bodies.npy", "-o-", "--targets", name)

    def test_no_particles(self):
        np.save(self.folder / "in.npy", np.empty((0, 4)))
        self.farsum("eval", "in.npy", "-o", "out.npy")
        self.assertEqual(np.load(self.folder / "out.npy").shape, (0, 4))

    def test_generated_masses_have_their_known_energy(self):
        for shape, mean_potential in (("cube", 1.88231), ("plummer", 3 * np.pi / 16)):
            result = parse_csv(self.farsum("eval", "--generate", shape, "-n3e3", "--tol=1e-3", "-o-").stdout)
            self.assertAlmostEqual(result[:, 0].mean() / mean_potential, 1, delta=0.05)

    def test_verify_reports_the_error(self):
        done = self.farsum("eval", "--generate=sphere", "-n2000", "--tol=1e-4", "--leaf-size=16", "--verify")
        for error in re.search(r"potential (\S+), gradient (\S+)", done.stderr.decode()).groups():
            self.assertTrue(0 < float(error) <= 1e-4, error)

    def test_bad_command_lines(self):
        for options, message in [
            ("--tol 1e-3 --order 4", "not both"),
            ("--precision single", "needs --order"),
            ("--order 2.5", "whole numbers"),
            ("--tol nan", "takes a number"),
            ("--method fast", "fmm, treecode, direct"),
            ("--plot a.svg", "does not apply to eval"),
            ("--generate cube", "one or the other"),
            ("other.npy", "second input"),
            ("--bogus", "bogus"),
        ]:
            self.assert_fails(message, "eval", "bodies.npy", "-o-", *options.split(), status=2)
        self.assert_fails("toler", "eval", "bodies.npy", "-o-", "--tol=1")
        self.assert_fails("missing.npy: No such file", "eval", "missing.npy", "-o-")

    def test_the_manuals_have_every_option(self):
        options = set(re.findall(r"--[a-z-]+", self.farsum("--help").stdout.decode()))
        manual = (Path(__file__).parents[2] / "cli/farsum.1").read_text().replace("\\-", "-")
        self.assertEqual(set(re.findall(r"--[a-z-]+", manual)), options)
        self.assertRegex(self.farsum("--version").stdout, rb"^farsum \d+\.\d+\.\d+\n$")


if __name__ == "__main__":
    unittest.main()
