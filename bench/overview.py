#!/usr/bin/env python3
"""Draws the README's plot, overview.svg, from the files of `gravity.py --more` and `boxes.py water cuda`."""

import argparse
from pathlib import Path

from matplotlib.figure import Figure
from matplotlib.ticker import FormatStrFormatter, LogLocator
from results import read_csv, save_plot

CODES = {"farsum": "farsum", "fmm3dpy": "FMM3D", "rebound": "REBOUND", "pytreegrav": "pytreegrav"}
WATER = {"brick": ("farsum", "o-C0"), "PME": ("OpenMM's PME", "s-C4")}

parser = argparse.ArgumentParser(description=__doc__)
parser.add_argument("folder", type=Path, help="where gravity.csv and water.csv are, and the plot goes")
folder = parser.parse_args().folder

figure = Figure(figsize=(8.4, 2.9))
left, right = figure.subplots(1, 2, squeeze=False)[0]

rows = read_csv(folder / "gravity.csv")
for colour, (code, name) in enumerate(CODES.items()):
    points = sorted((float(row["error"]), float(row["seconds"])) for row in rows if row["code"] == code)
    left.loglog(*zip(*points, strict=True), "os^v"[colour] + "-", label=name)
left.set(title="A million stars on one CPU core", xlabel="measured error of the forces", ylabel="seconds")
left.invert_xaxis()
left.xaxis.set_major_locator(LogLocator(100))
left.tick_params(axis="x", which="minor", bottom=False)
left.legend(loc=(0.68, 0.42))

rows = read_csv(folder / "water.csv")
for series, (name, style) in WATER.items():
    own = [row for row in rows if row["series"] == series]
    coarsest = max(own, key=lambda row: float(row["error"]))
    points = sorted(
        (float(row["atoms"]), float(row["ms"])) for row in own if row["setting"] == coarsest["setting"]
    )
    right.loglog(
        *zip(*points, strict=True), style, label=f"{name}, error up to {float(coarsest['error']):.0e}"
    )
right.set(title="Periodic water on one GPU", xlabel="atoms", ylabel="milliseconds")
right.legend()

for panel in left, right:
    panel.yaxis.set_major_formatter(FormatStrFormatter("%g"))
save_plot(figure, folder / "overview.svg")
