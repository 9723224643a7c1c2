import unittest

import numpy as np
from command import BODIES, CommandTest, ewald_sums, pair_terms


def scaled_sums(*pairs):
    terms = pair_terms(BODIES, BODIES)
    for i, j, scale in pairs:
        terms[[i, j], [j, i]] *= scale
    return terms.sum(axis=1)


class Exclusions(CommandTest):
    def assert_excludes(self, name, *pairs):
        self.assert_close(self.sums("bodies.npy", "--exclusions", name), scaled_sums(*pairs))

    def test_text(self):
        for text in [
            "0 1\n2 0 0.5\n",
            "# bonds\n0\t1\t0\r\n\r\n2 0 5.0D-01 # a dihedral\r\n",
            "\ufeffi,j,scale\n0,1,\n2,0,0.5",
            "Pairs of run 7\natom1;atom2;factor\n0;1;0\n2;0;0,5\n",
            "scale,j,i,note\n0,1,0,bond\n,,,\n0.5,0,2,angle\n",
            "# scale i j\n0 0 1\n0.5 2 0\n",
            "# pairs i j scale\n0 1 0\n2 0 0.5\n",
            "i j fudge\n0 1\n2 0 0.5\n",
            "0.000e+00 1.000e+00 0.000e+00\n2.000e+00 0.000e+00 5.000e-01\n",
        ]:
            with self.subTest(text):
                self.assert_excludes(self.write("pairs.txt", text), (0, 1, 0), (2, 0, 0.5))
        self.assert_excludes(self.write("pairs.csv", "0,2\n"), (0, 2, 0))
        self.assert_excludes(self.write("pairs.csv", ",i,j\n0,1,2\n"), (1, 2, 0))
        self.assert_excludes(self.write("pairs.csv", "i,j\n"))

    def test_npy(self):
        for array, pairs in [
            (np.array([[0, 1], [2, 0]], np.uint32), [(0, 1, 0), (2, 0, 0)]),
            (np.asfortranarray([[0, 1, 0.25], [2, 0, 0.5]]), [(0, 1, 0.25), (2, 0, 0.5)]),
            (np.empty((0, 2), int), []),
        ]:
            np.save(self.folder / "pairs.npy", array)
            self.assert_excludes("pairs.npy", *pairs)

    def test_across_the_boundary(self):
        bodies = np.array([[0.25, 1, 1, 1], [3.75, 1, 1.25, -2], [2, 2, 2, 1]])
        np.save(self.folder / "in.npy", bodies)
        nearest = bodies[:2] - [[0, 0, 0, 0], [4, 0, 0, 0]]
        expected = ewald_sums(bodies, 4 * np.eye(3))
        expected[:2] -= 0.75 * pair_terms(nearest, nearest).sum(axis=1)
        name = self.write("pairs.txt", "0 1 0.25")
        self.assert_close(self.sums("in.npy", "--cell=4,4,4", "--exclusions", name), expected)

    def test_refusals(self):
        command = ("eval", "bodies.npy", "-o", "out.npy", "--exclusions")
        for text, message in [
            ("1 2\n2 3\n", r"\(2, 3\) is not among 3 particles.* from 0"),
            ("0 -1\n", "not among"),
            ("0 1.5\n", "whole numbers"),
            ("0 1\n2\n", ":2: 1 field"),
            ("0 1 0.5 0.5\n", ":1: 4 fields"),
            ("0 one\n0 2\n", r":1: column 2 \(j\) is 'one'"),
            ("0 1 nan\n", r"\(scale\)"),
            ("0 1,000\n", "group"),
            ("scale a b\n0 1 2\n", "in that order"),
            ("bond,i,j\n0,1,2\n", "in that order"),
            (",a,b\n0,1,2\n", "no others"),
            ("1 1\n", "pairs.txt: "),
            ("0 1 0.5\n1 0 0.25\n", "pairs.txt: "),
        ]:
            with self.subTest(text):
                self.assert_fails(message, *command, self.write("pairs.txt", text))
        self.assert_fails("4 columns; each row is a pair", *command, "bodies.npy")
        self.assertFalse((self.folder / "out.npy").exists())
        self.assert_fails("also an input", "eval", "bodies.npy", "-o", "pairs.txt", "--exclusions=pairs.txt")
        self.assert_fails("--targets", *command, "pairs.txt", "--targets=bodies.npy", status=2)
        self.assert_fails("does not apply to bench", "bench", "--exclusions=pairs.txt", status=2)


if __name__ == "__main__":
    unittest.main()
