"""Runs the farsum command, named by $FARSUM, in a scratch folder."""

import io
import itertools
import math
import os
import shlex
import subprocess
import tempfile
import unittest
from pathlib import Path

import numpy as np

FARSUM = shlex.split(os.environ.get("FARSUM", "farsum"))
BODIES = np.array([[1.5, -2.25, 3.0, 0.5], [-4.0, 0.125, 1000.0, -1.0], [7.75, 8.5, -9.0, 2.0]])


def pair_terms(bodies, points):
    """For each point and source, its term of the potential and of the gradient."""
    towards = bodies[None, :, :3] - points[:, None, :3]
    distance = np.linalg.norm(towards, axis=2, keepdims=True)
    distance[distance == 0] = np.inf
    potential = bodies[None, :, 3:] / distance
    return np.concatenate([potential, potential * towards / distance**2], axis=2)


def ewald_sums(bodies, cell):
    """Potential and gradient at a few bodies, in a cell that is not far from a cube."""
    volume, q = abs(np.linalg.det(cell)), bodies[:, 3]
    alpha = math.sqrt(math.pi) / volume ** (1 / 3)
    steps = np.array(list(itertools.product(range(-6, 7), repeat=3)))
    apart = bodies[None, :, :3] - bodies[:, None, :3]
    apart -= np.round(apart @ np.linalg.inv(cell)) @ cell
    towards = apart[:, :, None] + steps @ cell
    r = np.linalg.norm(towards, axis=3)
    r[r == 0] = np.inf
    screened = np.vectorize(math.erfc)(alpha * r) / r
    slope = (screened + 2 * alpha / math.sqrt(math.pi) * np.exp(-((alpha * r) ** 2))) / r**2
    waves = 2 * np.pi * steps[steps.any(axis=1)] @ np.linalg.inv(cell).T
    squares = (waves**2).sum(axis=1)
    weights, phases = 4 * np.pi / volume * np.exp(-squares / (4 * alpha**2)) / squares, apart @ waves.T
    potential = (screened.sum(axis=2) + np.cos(phases) @ weights - np.pi / (volume * alpha**2)) @ q
    gradient = (slope[..., None] * towards).sum(axis=2) + (np.sin(phases) * weights) @ waves
    return np.column_stack([potential - 2 * alpha / math.sqrt(math.pi) * q, np.einsum("ijk,j", gradient, q)])


def spline_law(r, length):
    """The potential and the force over r, of GADGET's cubic spline."""
    h = np.maximum(2.8 * length, 1e-30)
    u = np.minimum(r / h, 1)
    v = np.maximum(u, 0.5)
    potential = np.where(
        u < 0.5,
        14 / 5 - 16 / 3 * u**2 + 48 / 5 * u**4 - 32 / 5 * u**5,
        16 / 5 - 1 / (15 * v) - 32 / 3 * v**2 + 16 * v**3 - 48 / 5 * v**4 + 32 / 15 * v**5,
    )
    force = np.where(
        u < 0.5,
        32 / 3 - 192 / 5 * u**2 + 32 * u**3,
        64 / 3 - 1 / (15 * v**3) - 48 * v + 192 / 5 * v**2 - 32 / 3 * v**3,
    )
    far = np.maximum(r, h)
    return np.where(r < h, potential / h, 1 / far), np.where(r < h, force / h**3, 1 / far**3)


def softened_sums(bodies, lengths, points=None, point_lengths=None, kernel="spline"):
    """At the bodies, each of which skips itself, or else at the points."""
    at, at_lengths = (bodies, lengths) if points is None else (points, point_lengths)
    towards = bodies[None, :, :3] - at[:, None, :3]
    r = np.linalg.norm(towards, axis=2)
    if points is None:
        np.fill_diagonal(r, np.inf)
    length = np.maximum(np.reshape(at_lengths, (-1, 1)), lengths)
    plummer = kernel == "plummer"
    potential, force = (np.hypot(r, length) ** -n for n in (1, 3)) if plummer else spline_law(r, length)
    return np.column_stack(
        [potential @ bodies[:, 3], np.einsum("ij,j,ijk->ik", force, bodies[:, 3], towards)]
    )


def has_library(name):
    """Whether the command was built with it."""
    return os.environ.get(f"FARSUM_HAS_{name}", "yes") == "yes"


def each_sum(frames):
    """In open space, frame after frame."""
    return np.vstack([pair_terms(frame, frame).sum(axis=1) for frame in frames])


def listed(numbers, separator=","):
    return separator.join(map(repr, np.ravel(numbers).tolist()))


def parse_csv(text):
    return np.loadtxt(io.BytesIO(text), delimiter=",", skiprows=1, ndmin=2)


class CommandTest(unittest.TestCase):
    def setUp(self):
        scratch = tempfile.TemporaryDirectory()
        self.addCleanup(scratch.cleanup)
        self.folder = Path(scratch.name)
        np.save(self.folder / "bodies.npy", BODIES)

    def farsum(self, *arguments, status=0, **options):
        options.setdefault("stdout", subprocess.PIPE)
        done = subprocess.run([*FARSUM, *arguments], cwd=self.folder, stderr=subprocess.PIPE, **options)
        self.assertEqual(done.returncode, status, done.stderr.decode(errors="replace"))
        return done

    def write(self, name, content):
        (self.folder / name).write_bytes(content.encode() if isinstance(content, str) else content)
        return name

    def assert_sums(self, result, bodies=BODIES, points=None):
        terms = pair_terms(bodies, bodies if points is None else points)
        self.assertEqual(result.shape, (len(terms), 4))
        np.testing.assert_allclose(result, terms.sum(axis=1), rtol=1e-11)

    def assert_close(self, result, expected):
        np.testing.assert_allclose(result, expected, rtol=0, atol=1e-11 * np.abs(expected).max())

    def sums(self, *arguments):
        return parse_csv(self.farsum("eval", *arguments, "-o-", "--tol=1e-12").stdout)

    def assert_reads(self, name, content, *options, bodies=BODIES):
        done = self.farsum("eval", self.write(name, content), "-o", "-", "--tol", "1e-12", *options)
        self.assert_sums(parse_csv(done.stdout), bodies)

    def assert_frames(self, name, content, frames, *options):
        result = self.sums(self.write(name, content), *options)
        self.assert_close(result[:, :4], each_sum(frames))
        self.assertEqual(result[:, 4].tolist(), [k for k, frame in enumerate(frames) for _ in frame])

    def assert_fails(self, message, *arguments, status=1, **options):
        done = self.farsum(*arguments, status=status, **options)
        self.assertRegex(done.stderr.decode(errors="replace"), message)

    def assert_refuses(self, name, content, message, *options):
        self.assert_fails(message, "eval", self.write(name, content), "-o", "out.npy", *options)
        self.assertFalse((self.folder / "out.npy").exists())
