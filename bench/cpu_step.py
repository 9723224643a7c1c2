"""Times one code on one thread for cpu.py. Prints JSON, with the field at the first particles.

cpu_step.py farsum|fmm3d FILE N TOL SAMPLES REPEATS
"""

import json
import sys
import time
from typing import Any

import numpy as np
from binding import Array

Timed = tuple[dict[str, Any], Array]


def read_particles(path: str, n: int) -> tuple[Array, Array]:
    rows = np.fromfile(path, count=4 * n).reshape(n, 4)
    return rows[:, :3].copy(), rows[:, 3].copy()


def time_farsum(positions: Array, charges: Array, tolerance: float, repeats: int) -> Timed:
    import farsum

    out = {"potential": np.ones_like(charges), "gradient": np.ones_like(positions)}
    plan = farsum.Plan(positions[:0], tol=tolerance, backend="cpu", threads=1, out=out)

    def step() -> dict[str, Any]:
        start = time.perf_counter()
        plan.move(positions)
        result = plan.evaluate(charges)
        return {"warm": time.perf_counter() - start, **result.report}

    step()
    fastest = min((step() for _ in range(repeats)), key=lambda report: report["warm"])
    return fastest, np.column_stack(list(out.values()))


def time_fmm3d(positions: Array, charges: Array, tolerance: float, _repeats: int) -> Timed:
    """It keeps nothing between calls, so one is enough."""
    import fmm3dpy

    scaled = 4 * np.pi * charges
    start = time.perf_counter()
    out = fmm3dpy.lfmm3d(eps=tolerance, sources=positions.T, charges=scaled, pg=2)
    return {"warm": time.perf_counter() - start}, np.column_stack((out.pot, out.grad.T))


def main() -> None:
    code, path, n, tolerance, samples, repeats = sys.argv[1:]
    timer = {"farsum": time_farsum, "fmm3d": time_fmm3d}[code]
    report, field = timer(*read_particles(path, int(n)), float(tolerance), int(repeats))
    print(json.dumps(report | {"field": field[: int(samples)].tolist()}))


if __name__ == "__main__":
    main()
