#!/usr/bin/env python3
"""Shows what each number of lib/control/tuned.h buys.

    tuned.py DIR [NAME[=VALUE][:TEST]]...

Builds the CPU's test suite in DIR, from a copy of the sources in which the environment can change those
numbers. For each, it runs one test as it is and with the number changed. It prints the failed checks, and of
the sums that the test reports: the worst error over the tolerance, the mean order, the passes, how many were
in float, and the seconds. The numbers of sampling and FS_FINEST_FOR_BOTH_SIGNS save only time, and mostly a
GPU's.
"""

import argparse
import os
import re
import subprocess
from pathlib import Path
from statistics import fmean

ROOT = Path(__file__).resolve().parent.parent
HEADER = "lib/control/tuned.h"
DEFINITION = re.compile(r"^#define (FS_\w+) (\S+)$", re.MULTILINE)
VARIABLE = r"""static __typeof__(\2) \1 = \2;
__attribute__((constructor)) static void set_\1(void) { if (getenv("\1")) \1 = atof(getenv("\1")); }"""
SUM = re.compile(r"error/tol +(\S+) .* order +(\d+) +(\w+) +passes (\d+) +(\S+) s")

# Another value for each, and a test that then errs more or works harder.
TRIALS: dict[str, tuple[float, str]] = {
    "FS_PART_SHARE": (0.9, "softening_at_every_tolerance"),
    "FS_PAIR_SHARE": (0.02, "a_cluster"),
    "FS_AIM": (0.99, "three_digits_with_the_default_leaves"),
    "FS_WATCHED_LIMIT": (2, "three_digits_with_the_default_leaves"),
    "FS_LARGEST_SHARE": (1e3, "six_digits"),
    "FS_OUTLIERS_A_DEGREE": (0, "six_digits"),
    "FS_CAUTION": (1, "layered_crystals_and_rods"),
    "FS_IN_PHASE": (1, "on_a_plane_of_antisymmetry"),
    "FS_CRYSTAL_IN_PHASE": (1, "a_crystal_that_needs_its_margins"),
    "FS_CRYSTAL_BELOW": (0, "a_crystal_that_needs_its_margins"),
    "FS_MOLECULAR_CRYSTAL_BELOW": (0.15, "water_in_a_cell"),
    "FS_STANDS_OUT": (1e9, "on_a_plane_of_antisymmetry"),
    "FS_ALIGNED": (2, "layered_crystals_and_rods"),
    "FS_CONCENTRATED": (2, "a_compact_body_seen_from_a_small_cloud"),
    "FS_CONCENTRATED_SHARE": (0, "charges_on_a_surface"),
    "FS_FINEST_FOR_FLOAT": (1e-8, "layered_crystals_and_rods"),
    "FS_FINEST_FOR_EXCLUSIONS": (1e-6, "water_in_a_cell"),
    "FS_FINEST_FOR_BOTH_SIGNS": (0, "even_charges"),
    "FS_PARTIAL_SUMS": (0.01, "on_a_plane_of_antisymmetry"),
    "FS_ONE_SIGN_IN_A_LANE": (0, "ordered_charges_at_the_edge_of_float"),
    "FS_SOFTENED_LEAF": (0, "a_softened_cluster"),
    "FS_SAMPLED_TARGETS": (1e9, "a_cluster"),
    "FS_SAMPLED_ORDER": (0, "a_cluster"),
    "FS_SAMPLES": (1000, "a_cluster"),
    "FS_ORDINARY": (1e9, "a_few_binaries_and_a_small_ring"),
    "FS_NEIGHBOURS_TRIED": (0, "three_digits_with_the_default_leaves"),
    "FS_DOMINANT_SHARE": (1, "a_few_binaries_and_a_small_ring"),
    "FS_TRUST": (100, "a_dominant_term_from_a_light_or_softened_partner"),
    "FS_WORTH_WITHDRAWING": (1e30, "a_ring_keeps_its_own_gravity"),
    "FS_MOST_HEAVY": (0, "a_heavy_particle_in_a_corner"),
}


def build(copy: Path) -> Path:
    tracked = subprocess.run(["git", "ls-files"], cwd=ROOT, check=True, capture_output=True, text=True)
    for name in tracked.stdout.splitlines():
        content, path = (ROOT / name).read_bytes(), copy / name
        if name == HEADER:
            content = b"#include <stdlib.h>\n" + DEFINITION.sub(VARIABLE, content.decode()).encode()
        if not path.exists() or path.read_bytes() != content:
            path.parent.mkdir(parents=True, exist_ok=True)
            path.write_bytes(content)
            path.chmod((ROOT / name).stat().st_mode)
    configure = "autoreconf --install && ./configure --without-cuda --without-mpi --disable-fortran"
    command = f"(test -e Makefile || ({configure})) && make tests/suite_cpu"
    subprocess.run(command, shell=True, cwd=copy, check=True, stdout=subprocess.DEVNULL)
    return copy / "tests/suite_cpu"


def trial(suite: Path, test: str, changes: dict[str, str]) -> str:
    run = subprocess.run([suite, "--verbose", test], env=os.environ | changes, capture_output=True, text=True)
    failed, sums = re.search(r"checks, (\d+) failed", run.stdout), SUM.findall(run.stdout)
    text = f"{failed[1] if failed else 'all':>4} failed"
    if not sums:
        return text
    error, order, precision, passes, seconds = zip(*sums, strict=True)
    return (
        f"{text}  error/tol {max(map(float, error)):<7.2g} order {fmean(map(int, order)):<5.1f}"
        f"passes {sum(map(int, passes)):<4}float {precision.count('float'):<4}"
        f"{sum(map(float, seconds)):.2f} s"
    )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("directory", type=Path)
    parser.add_argument("numbers", nargs="*", default=list(TRIALS))
    given = parser.parse_args()
    present = dict(DEFINITION.findall((ROOT / HEADER).read_text()))
    if present.keys() != TRIALS.keys():
        parser.error(f"the header and the trials differ in {', '.join(present.keys() ^ TRIALS.keys())}")
    suite = build(given.directory.resolve())
    for number in given.numbers:
        setting, _, test = number.partition(":")
        name, _, value = setting.partition("=")
        value, test = value or str(TRIALS[name][0]), test or TRIALS[name][1]
        print(f"{name}, on {test}")
        for each in (present[name], value):
            print(f"  {each:>9} {trial(suite, test, {name: each})}", flush=True)


if __name__ == "__main__":
    main()
