"""Tables and plots as the benchmarks write them."""

import csv
from collections.abc import Iterable, Sequence
from pathlib import Path

import matplotlib
from matplotlib.figure import Figure

Row = dict[str, str]

matplotlib.rcParams.update(
    {
        "svg.fonttype": "none",
        "svg.hashsalt": "farsum",  # the same data give the same file
        "savefig.dpi": 150,
        "font.size": 9,
        "axes.grid": True,
        "axes.spines.top": False,
        "axes.spines.right": False,
        "grid.color": "0.9",
        "legend.frameon": False,
        "lines.linewidth": 1.2,
        "lines.markersize": 4,
        "figure.constrained_layout.use": True,
    }
)


def write_csv(path: Path, rows: Sequence[Row]) -> None:
    with path.open("w", newline="") as file:
        columns = dict.fromkeys(column for row in rows for column in row)
        writer = csv.DictWriter(file, list(columns), lineterminator="\n")
        writer.writeheader()
        writer.writerows(rows)


def read_csv(path: Path) -> list[Row]:
    with path.open(newline="") as file:
        return list(csv.DictReader(file))


def print_line(cells: Iterable[str]) -> None:
    print("| " + " | ".join(cells) + " |", flush=True)


def print_heading(columns: Sequence[str]) -> None:
    print()
    print_line(column.replace("_", " ") for column in columns)
    print_line("---" for _ in columns)


def print_row(row: Row, columns: Sequence[str]) -> None:
    print_line(row.get(column, "") for column in columns)


def print_table(rows: Iterable[Row], columns: Sequence[str]) -> None:
    print_heading(columns)
    for row in rows:
        print_row(row, columns)


def save_plot(figure: Figure, path: Path) -> None:
    figure.savefig(path, metadata={"Date": None})
