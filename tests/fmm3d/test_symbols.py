"""Every symbol of both libraries, called with FMM3D's order of arguments and checked against NumPy."""

import ctypes
import itertools
import os
import signal
import subprocess
import sys
import unittest
from pathlib import Path
from unittest import mock

import numpy as np
from farsum import fmm3d, fmm3d_v1

sys.path.append(str(Path(__file__).parents[1] / "python"))
from sums import CHARGES, DIPOLES, POSITIONS, TARGETS, direct  # noqa: E402

FOLDER = Path(os.environ["FARSUM_LIBRARY"]).parent
KINDS = list(itertools.product(["c", "d", "cd"], "pgh"))
FAST = list(itertools.product(["s", "t", "st"], KINDS, ["", "vec_"]))
N = 70  # more than a block of the direct sum
SOURCES, TARGETS = POSITIONS[:N], TARGETS[:31]


def density_last(values):
    return np.ascontiguousarray(np.moveaxis(values, 0, -1))


def strengths(letters, nd):
    return [density_last({"c": CHARGES, "d": DIPOLES}[letter][:nd, :N]) for letter in letters]


def exact(letters, fields, nd, targets, factor):
    sums = [
        direct(SOURCES, q[:N] * ("c" in letters), d[:N] * ("d" in letters), targets)
        for q, d in zip(CHARGES[:nd], DIPOLES[:nd], strict=True)
    ]
    potential, gradient, hessian = (density_last([each[name] for each in sums]) for name in sums[0])
    six = np.ascontiguousarray(hessian[:, [0, 1, 2, 0, 0, 1], [0, 1, 2, 1, 2, 2]])
    return [factor * field for field in (potential, gradient, six)[: "pgh".index(fields) + 1]]


def relative_error(found, wanted):
    return np.linalg.norm(found - wanted) / np.linalg.norm(wanted)


class Symbols(unittest.TestCase):
    path, integer, factor, private = (
        FOLDER / "libfarsum_fmm3d.so",
        np.int64,
        1 / (4 * np.pi),
        ["fs_fmm3d_fast"],
    )

    def call(self, name, *arguments):
        """What follows each count in memory would spoil one that is read too wide."""
        arrays = [
            np.array([each, -1], self.integer) if type(each) is int else np.asarray(each)
            for each in arguments
        ]
        assert all(array.flags.c_contiguous for array in arrays)
        getattr(ctypes.CDLL(self.path), name)(*(array.ctypes for array in arrays))

    def assert_close(self, found, wanted):
        self.assertLess(max(relative_error(*pair) for pair in zip(found, wanted, strict=True)), 1e-12)

    def test_nothing_else_is_exported(self):
        names = [f"lfmm3d_{places}_{letters}_{fields}_{vec}" for places, (letters, fields), vec in FAST]
        names += [f"l3ddirect{letters}{fields}_" for letters, fields in KINDS]
        listed = subprocess.check_output(["nm", "-D", "--defined-only", self.path], text=True).split()[2::3]
        self.assertEqual(sorted(listed), sorted(names + self.private))

    def test_lfmm3d_overwrites(self):
        for places, (letters, fields), vec in FAST:
            name, nd = f"lfmm3d_{places}_{letters}_{fields}_{vec}", 3 if vec else 1
            arguments = [nd] * bool(vec) + [1e-12, N, SOURCES, *strengths(letters, nd)]
            wanted, found, ier = [], [], np.array([-1, -1], self.integer)
            for place in places:
                values = exact(letters, fields, nd, TARGETS if place == "t" else None, self.factor)
                outputs = [np.full_like(field, np.nan) for field in values]
                arguments += [len(TARGETS), TARGETS] * (place == "t") + outputs
                wanted += values
                found += outputs
            with self.subTest(name):
                self.call(name, *arguments, ier)
                self.assertEqual(ier.tolist(), [0, -1])
                self.assert_close(found, wanted)

    def test_l3ddirect_adds(self):
        for (letters, fields), nd in itertools.product(KINDS, [1, 3]):
            name, wanted = f"l3ddirect{letters}{fields}_", exact(letters, fields, nd, TARGETS, self.factor)
            found = [2 * field for field in wanted]
            with self.subTest(name, nd=nd):
                self.call(name, nd, SOURCES, *strengths(letters, nd), N, TARGETS, len(TARGETS), *found, 1e-16)
                self.assert_close(found, [3 * field for field in wanted])


class SymbolsOfVersion1(Symbols):
    path, integer, factor, private = FOLDER / "libfarsum_fmm3d_v1.so", np.int32, 1, []

    def test_python(self):
        given = dict(
            sources=SOURCES.T, charges=CHARGES[0, :N], dipvec=DIPOLES[0, :N].T, targets=TARGETS.T, pgt=3
        )
        fast, plain = fmm3d_v1.lfmm3d(eps=1e-12, pg=3, **given), fmm3d_v1.l3ddir(**given)
        for out, suffix, points in (fast, "", None), (fast, "targ", TARGETS), (plain, "targ", TARGETS):
            found = [getattr(out, name + suffix).T.ravel() for name in ("pot", "grad", "hess")]
            self.assert_close(found, map(np.ravel, exact("cd", "h", 1, points, 1)))


class L2Bound(unittest.TestCase):
    def test_targets_that_see_little_beside_sources_that_see_much(self):
        random = np.random.default_rng(3)
        half, charges = random.random((3, 2000)), random.normal(size=2000)
        pairs = dict(sources=np.hstack([half, half + 1e-3]), charges=np.hstack([charges, -charges]))
        targets = 3 + random.random((3, 1500))
        found = fmm3d.lfmm3d(eps=1e-3, **pairs, targets=targets, pg=3, pgt=3)
        for suffix, points in ("", pairs["sources"]), ("targ", targets):
            wanted = fmm3d.l3ddir(**pairs, targets=points, pgt=3)
            for name in "pot", "grad", "hess":
                with self.subTest(name + suffix):
                    error = relative_error(getattr(found, name + suffix), getattr(wanted, name + "targ"))
                    self.assertLess(error, 1e-3)

    def test_a_failure_is_not_silent(self):
        with self.assertWarnsRegex(RuntimeWarning, "NaN or infinite"):
            found = fmm3d.lfmm3d(eps=1e-3, sources=SOURCES.T, charges=np.full(N, np.inf), pg=1)
        self.assertEqual(found.ier, 103)
        self.assertTrue(np.isnan(found.pot).all())


class Interrupts(unittest.TestCase):
    def test_ctrl_c_ends_a_sum(self):
        points = np.random.default_rng(1).random((3, 300_000))
        given = dict(sources=points, dipvec=points, targets=points, pgt=3)
        self.addCleanup(
            signal.signal, signal.SIGALRM, signal.signal(signal.SIGALRM, signal.default_int_handler)
        )
        for function, more in (fmm3d.l3ddir, {}), (fmm3d.lfmm3d, {"eps": 1e-12, "pg": 3}):
            out = fmm3d.Output()
            signal.setitimer(signal.ITIMER_REAL, 0.4)
            with mock.patch.object(fmm3d, "Output", return_value=out), self.assertRaises(KeyboardInterrupt):
                function(**given, **more)
            self.assertFalse(abs(out.pottarg[-1]) > 0, "the sum went on to its end")

    def test_a_direct_sum_in_parts_gives_the_same(self):
        given = dict(sources=SOURCES.T, charges=CHARGES[:2, :N], targets=TARGETS.T, nd=2, pgt=3)
        whole = fmm3d.l3ddir(**given)
        with mock.patch.object(fmm3d, "_FEW_PAIRS", 0):
            np.testing.assert_equal(vars(fmm3d.l3ddir(**given)), vars(whole))


if __name__ == "__main__":
    unittest.main()
