"""farsum.fmm3d does what fmm3dpy does."""

import contextlib
import io
import itertools
import sys
import unittest
import warnings

import numpy as np
from farsum import fmm3d

try:
    import fmm3dpy
except ImportError:
    sys.exit(77)

NAMES = [field + suffix for suffix in ("", "targ") for field in ("pot", "grad", "hess")]
STRENGTHS = [("charges",), ("dipvec",), ("charges", "dipvec")]


def problem(n, m, nd=1, strengths=STRENGTHS[0]):
    random, vectors = np.random.default_rng(n), (nd,) * (nd > 1)
    given = dict(sources=random.random((3, n)), targets=random.random((3, m)), nd=nd)
    drawn = dict(
        charges=random.normal(size=(*vectors, n)), dipvec=random.normal(size=(*vectors, 3, n)) / n**0.5
    )
    return given | {name: drawn[name] for name in strengths}


def outcome(module, function, arguments):
    with warnings.catch_warnings(), contextlib.redirect_stdout(io.StringIO()):
        warnings.simplefilter("ignore")
        try:
            return getattr(module, function)(**arguments)
        except (AssertionError, ValueError, TypeError) as error:
            return error


class Peer(unittest.TestCase):
    def assert_near(self, found, wanted, eps):
        self.assertLessEqual(np.linalg.norm(found - wanted), eps * np.linalg.norm(wanted))

    def assert_same(self, function, **arguments):
        if function == "lfmm3d":
            arguments["eps"] = 1e-3  # both sum so few points directly
        ours, theirs = outcome(fmm3d, function, arguments), outcome(fmm3dpy, function, arguments)
        if isinstance(theirs, Exception):
            return self.assertIsInstance(ours, type(theirs))
        self.assertEqual(ours.ier, theirs.ier)
        for name in NAMES:
            found, wanted = getattr(ours, name), getattr(theirs, name)
            self.assertIs(type(found), type(wanted), name)
            if wanted is not None:
                self.assertEqual((found.shape, found.dtype), (wanted.shape, wanted.dtype), name)
                self.assertTrue(found.flags.f_contiguous)
                self.assert_near(found, wanted, 1e-11)

    def test_every_combination(self):
        for nd, strengths, pg, pgt in itertools.product([1, 3], STRENGTHS, range(4), range(4)):
            given = problem(30, 20, nd, strengths)
            with self.subTest(nd=nd, strengths=strengths, pg=pg, pgt=pgt):
                self.assert_same("lfmm3d", **given, pg=pg, pgt=pgt)
                self.assert_same("lfmm3d", **given | dict(targets=None), pg=pg, pgt=pgt)
                self.assert_same("l3ddir", **given, pgt=pgt, thresh=0.1 * (pg + 1))

    def test_every_combination_with_a_tree(self):
        eps = 1e-3
        for nd, strengths in itertools.product([1, 2], STRENGTHS):
            given = problem(2500, 2000, nd, strengths)
            wanted = fmm3dpy.lfmm3d(eps=1e-5, **given, pg=3, pgt=3)
            for level, (at_sources, at_targets) in itertools.product([1, 2, 3], [(1, 0), (0, 1), (1, 1)]):
                asked = given | dict(pg=level * at_sources, pgt=level * at_targets)
                found = fmm3d.lfmm3d(eps=eps, **asked | ({} if at_targets else dict(targets=None)))
                for name in NAMES[: asked["pg"]] + NAMES[3 : 3 + asked["pgt"]]:
                    with self.subTest(name, nd=nd, strengths=strengths, pg=asked["pg"], pgt=asked["pgt"]):
                        self.assert_near(getattr(found, name), getattr(wanted, name), eps)

    def test_odd_arguments(self):
        given = problem(5, 4, 1, STRENGTHS[2])
        x, q, d = given["sources"], given["charges"], given["dipvec"]
        changes = [
            dict(sources=x.T),
            dict(targets=x.T),
            dict(charges=q[:4]),
            dict(charges=q[None]),
            dict(charges=q[:, None]),
            dict(charges=np.stack([q, q], 1)),
            dict(dipvec=d.T),
            dict(dipvec=d[None]),
            dict(nd=2),
            dict(sources=x[:, 0], charges=q[:1], dipvec=d[:, 0]),
            dict(sources=x[:, ::-1].astype(np.float32), charges=np.arange(5)),
            dict(targets=x[:, :0]),
            dict(unknown=1),
        ]
        for change, function in itertools.product(changes, ["lfmm3d", "l3ddir"]):
            with self.subTest(function, change=change):
                self.assert_same(function, **given | change, pgt=2)
        for change in dict(targets=x[:, 0] + 1), dict(charges=None, dipvec=None), dict(nd=0), dict(pgt=4):
            with self.subTest(change=change):
                self.assert_same("lfmm3d", **given | dict(pgt=2) | change)

    def test_points_that_differ_by_rounding(self):
        given = problem(30, 30, 1, STRENGTHS[2])
        given["sources"] /= 2
        given["targets"][:, :10] = np.nextafter(given["sources"][:, :10], 1)
        given["sources"][:, 20:] = np.nextafter(given["sources"][:, 10:20], 0)
        self.assert_same("lfmm3d", **given, pg=3, pgt=3)

    def test_comperr(self):
        for nd in 1, 2:
            out, outex = (fmm3d.lfmm3d(eps=1e-3, **problem(n, 9, nd), pg=3, pgt=3) for n in (8, 9))
            for pg, pgt in (1, 0), (0, 2), (3, 3):
                arguments = dict(ntest=5, out=out, outex=outex, pg=pg, pgt=pgt, nd=nd)
                self.assertAlmostEqual(fmm3d.comperr(**arguments), fmm3dpy.comperr(**arguments))


if __name__ == "__main__":
    unittest.main()
