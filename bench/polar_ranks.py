#!/usr/bin/env python3
"""What a rank receives and holds for a step of polarizable multipoles, as ranks and atoms grow together.

mpiexec -n 8 python bench/polar_ranks.py SIDE SPACE...

The ranks, whose number must be a cube, each have SIDE^3 atoms. A SPACE is cell, open or solvent.
"""

import sys
from typing import Any

import farsum
import numpy as np
from mpi4py import MPI

SPACING = 0.22  # nm
WORLD = MPI.COMM_WORLD


def measure(side: int, space: str) -> None:
    across, count = round(WORLD.size ** (1 / 3)), side**3
    random, atoms = np.random.default_rng(WORLD.rank), np.arange(count)
    corner = side * np.array(np.unravel_index(WORLD.rank, (across,) * 3))
    sites = corner + np.stack(np.unravel_index(atoms, (side,) * 3), axis=1)
    positions = SPACING * (sites + random.uniform(0.3, 0.7, (count, 3)))
    quadrupoles = random.uniform(-3e-4, 3e-4, (count, 3, 3))
    charges, dipoles = random.uniform(-0.5, 0.5, count), random.uniform(-0.01, 0.01, (count, 3))
    terms: dict[str, dict[str, Any]] = {
        "cell": {"cell": SPACING * side * across * np.eye(3)},
        "open": {},
        "solvent": {"radii": np.full(count, 0.15)},
    }
    first = WORLD.rank * count
    report = farsum.evaluate(
        positions,
        charges - charges.mean(),
        dipoles,
        quadrupoles=quadrupoles + quadrupoles.transpose(0, 2, 1),
        comm=WORLD,
        tol=1e-3,
        outputs=("force", "energy"),
        frames="z_then_x",
        frame_atoms=first + (atoms[:, None] + [1, side, side + 1]) % count,
        polarizabilities=np.full(count, 5e-4),
        exclusions=first + np.stack([atoms[:-1], atoms[1:]], axis=1),
        **terms[space],
    ).report
    own = report.halo_bytes, report.bytes_received, report.host_bytes + report.device_bytes
    halo, received, held = np.max(WORLD.allgather(own), axis=0) / 1e6
    if WORLD.rank == 0:
        print(f"{space}: {received:.1f} MB received, {halo:.1f} of them the halo; {held:.1f} MB held")


if __name__ == "__main__":
    for each in sys.argv[2:]:
        measure(int(sys.argv[1]), each)
