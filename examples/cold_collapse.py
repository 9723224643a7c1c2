#!/usr/bin/env python3
"""A sphere of stars, of mass and radius 1, falls together from rest, bounces, and throws some out."""

import argparse

import farsum
import numpy as np

G = 1.0
SOFTENING, TIME_STEP = 0.03, 0.004

parser = argparse.ArgumentParser(description=__doc__)
parser.add_argument("-n", type=int, default=10_000, help="stars")
count = parser.parse_args().n

random = np.random.default_rng(1)
positions = random.normal(size=(count, 3))
positions *= np.cbrt(random.random((count, 1))) / np.linalg.norm(positions, axis=1, keepdims=True)
velocities, masses = np.zeros((count, 3)), np.full(count, 1 / count)

probes = np.array([[2, 0, 0], [4, 0, 0]])
pull = farsum.evaluate(positions, masses, targets=probes, prefactor=G).gradient
print(f"acceleration at x = 2 and 4: {pull[0, 0]:.3f} {pull[1, 0]:.3f}")

history = []
with farsum.Plan(positions, tol=1e-3, prefactor=G, softening=SOFTENING) as plan:
    field = plan.evaluate(masses)
    for step in range(500):
        total = 0.5 * masses @ ((velocities**2).sum(axis=1) - field.potential)
        history.append((step * TIME_STEP, np.median(np.linalg.norm(positions, axis=1)), total))

        velocities += 0.5 * TIME_STEP * field.gradient
        positions += TIME_STEP * velocities
        plan.move(positions)
        field = plan.evaluate(masses)
        velocities += 0.5 * TIME_STEP * field.gradient

times, radii, energies = np.transpose(history)
escaping = np.mean(0.5 * (velocities**2).sum(axis=1) > field.potential)
print(f"smallest half-mass radius: {radii.min():.2f}, at t = {times[radii.argmin()]:.2f}")
print(f"energy: {energies[0]:.3f} at the start, {energies[-1]:.3f} at the end")
print(f"escaping: {escaping:.0%} of the stars")
