#!/usr/bin/env python3
"""Draws a molecule's Coulomb potential, in a uniform dielectric, on the plane of its two longest axes."""

import argparse
import re
from pathlib import Path

import farsum
import numpy as np
from matplotlib.collections import PatchCollection
from matplotlib.figure import Figure
from matplotlib.patches import Circle

BJERRUM_LENGTH = 7.15  # angstroms, in water at 298 K; it turns e / angstrom into kT / e
MARGIN = 15  # angstroms around the molecule

parser = argparse.ArgumentParser(description=__doc__)
parser.add_argument("pqr", type=Path, help="atoms with their charges and radii")
parser.add_argument("--pixels", type=int, default=600, help="along each side")
parser.add_argument("-o", default="protein_potential.png", help="the picture's file")
arguments = parser.parse_args()

# An atom's line ends in x, y, z, charge and radius, perhaps with nothing but a minus sign between them.
lines = arguments.pqr.read_text("utf-8-sig", "replace").splitlines()
rows = [re.findall(r"-?\d*\.\d+", line)[-5:] for line in lines if line.startswith(("ATOM", "HETATM"))]
if {len(row) for row in rows} != {5}:
    parser.error(f"{arguments.pqr}: expected ATOM lines that end in five decimal numbers")
atoms = np.array(rows, float)
positions, charges, radii = atoms[:, :3] - atoms[:, :3].mean(0), atoms[:, 3], atoms[:, 4]
positions = positions @ np.linalg.eigh(positions.T @ positions)[1][:, ::-1]

side = np.linspace(-1, 1, arguments.pixels) * (abs(positions).max() + MARGIN)
pixels = np.stack(np.meshgrid(side, side, [0]), axis=-1).reshape(-1, 3)
potential = farsum.evaluate(
    positions, charges, targets=pixels, outputs="potential", prefactor=BJERRUM_LENGTH, tol=1e-4
).potential.reshape(len(side), -1)
print(
    f"{len(atoms)} atoms, net charge {charges.sum():.2f} e, median potential {np.median(potential):.3f} kT/e"
)

figure = Figure(figsize=(7, 6), layout="constrained")
panel, limit = figure.subplots(), np.percentile(abs(potential), 97)
image = panel.pcolormesh(side, side, potential, cmap="RdBu", vmin=-limit, vmax=limit)
panel.contour(side, side, potential, np.linspace(-limit, limit, 21), colors="black", linewidths=0.3)
in_plane = zip(positions, radii**2 - positions[:, 2] ** 2, strict=True)
cuts = [Circle((x, y), np.sqrt(square)) for (x, y, _), square in in_plane if square > 0]
panel.add_collection(PatchCollection(cuts, color="0.35", linewidth=0, zorder=3))
panel.set(title=arguments.pqr.stem, xlabel="Å", ylabel="Å", aspect="equal")
figure.colorbar(image, label="potential, kT/e", extend="both")
figure.savefig(arguments.o, dpi=120)
