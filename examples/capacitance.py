#!/usr/bin/env python3
"""The capacitance of a sphere and of a cube by boundary elements, with a frozen plan inside GMRES.

Each panel of the surface is a point charge. The charges that bring all panels to a potential of 1 add up
to the capacitance, in units of 4 pi epsilon_0.
"""

import argparse
from typing import Any

import farsum
import numpy as np
from scipy.sparse.linalg import LinearOperator, gmres

# A panel's potential at its own centre, times its width over its charge. This value, -4 zeta(1/2) beta(1/2),
# also makes up for the other panels of a square grid being points.
SELF_TERM = 3.900265
KNOWN_FOR_CUBE = 0.660678


def sphere(count: int) -> Any:
    """Panels of equal area on a Fibonacci spiral."""
    z = (2 * np.arange(count) + 1) / count - 1
    around = np.sqrt(1 - z**2) * np.exp(1j * np.pi * (1 + np.sqrt(5)) * np.arange(count))
    return np.column_stack([around.real, around.imag, z])


def cube(per_edge: int) -> Any:
    ticks = (np.arange(per_edge) + 0.5) / per_edge
    two_faces = np.stack(np.meshgrid(ticks, ticks, [0, 1]), axis=-1).reshape(-1, 3)
    return np.concatenate([np.roll(two_faces, axis, axis=1) for axis in range(3)])


def panel_charges(centres: Any, area: float) -> Any:
    count = len(centres)
    diagonal = SELF_TERM * np.sqrt(count / area)
    with farsum.Plan(centres, outputs="potential", tol=1e-6) as plan:
        plan.evaluate(np.ones(count))  # typical charges, for the plan to choose its orders by
        plan.freeze()
        operator = LinearOperator(
            (count, count), lambda charges: plan.evaluate(charges).potential + diagonal * charges, dtype=float
        )
        charges, failed = gmres(operator, np.ones(count), atol=0, restart=100)
    if failed:
        raise SystemExit("GMRES did not converge")
    return charges


parser = argparse.ArgumentParser(description=__doc__)
parser.add_argument("--per-edge", type=int, default=100, help="panels along the cube's edge")
per_edge = parser.parse_args().per_edge

coarse, fine = (panel_charges(cube(count), 6).sum() for count in (per_edge // 2, per_edge))
# The charge crowds towards a cube's edges, so the error falls only as the panels' width to the power 4/3.
extrapolated = fine + (fine - coarse) / ((per_edge / (per_edge // 2)) ** (4 / 3) - 1)

centres = sphere(6 * per_edge**2)
charges = panel_charges(centres, 4 * np.pi)
probes = np.array([[0, 0, 0.5], [0, 0, 2]])
inside, outside = farsum.evaluate(centres, charges, targets=probes, outputs="potential").potential

print(f"With {6 * per_edge**2} panels:")
for name, found, known in (
    ("sphere of radius 1", charges.sum(), 1),
    ("its potential at radius 0.5", inside, 1),
    ("and at radius 2", outside, 0.5),
    ("cube of side 1", fine, KNOWN_FOR_CUBE),
    ("cube, extrapolated", extrapolated, KNOWN_FOR_CUBE),
):
    print(f"{name}: {found:.6f}; known {known}, off by {found / known - 1:.1e}")
