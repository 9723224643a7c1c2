"""Times one setting of a GPU peer for gpu.py: peers.py PEER SETTING PARTICLES SAMPLES

Compiling takes far longer than the steps (minutes, for jaxFMM), so many of these run side by side. Each
prints a line when it is ready and waits for one on its input. Then it prints a line of JSON, with its times
and the results at the first particles in farsum's convention.

Written for: pip install 'jzfmm[cuda13]==1.0.1' jztree==1.1.0 jztree-cu13==1.1.0 jaxfmm==0.6.0
(jzfmm 1.0.1 cannot hash the configuration of jztree 1.2.)
"""

import contextlib
import json
import statistics
import sys
import time
from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np
from binding import Array

MOST_STEPS, ENOUGH_SECONDS = 5, 0.3
Step = Callable[[], Any]  # from arrays on the device
Solver = tuple[Step, Callable[[Array], Array]]  # and what makes rows of potential and gradient of its result


def on_device(*arrays: Array, long_integers: bool = False) -> list[Any]:
    import jax

    jax.config.update("jax_enable_x64", long_integers)
    return [jax.device_put(array.astype(np.float32)) for array in arrays]


def jzfmm_solver(order: int, angle: float, positions: Array, charges: Array) -> Solver:
    """The step builds the tree."""
    import jzfmm
    import jztree

    points, masses = on_device(positions, charges)
    particles = jztree.data.PosMass(pos=points, mass=masses)
    # Each particle's own term, mass over softening, passes through its potential and rounds the rest away
    # unless it is about 1. That length is still far too small to change a force.
    config = jzfmm.FMMConfig(
        p=order,
        opening=jzfmm.OpeningByAngle(theta=angle),
        kernel=jzfmm.PlummerKernel(softening=float(charges.max())),
        alloc_fac_ilist=128 * (0.8 / angle) ** 3,
    )
    solve = jzfmm.fmm.fast_multipole_method.jit.lower(particles, cfg_fmm=config).compile()
    return lambda: solve(particles).values, np.negative  # its kernel is -1/r


def from_jaxfmm(field: Array) -> Array:
    """It gives the field of 1/(4 pi r), and would need a second sum for the potential."""
    return np.column_stack((np.full(len(field), np.nan), -4 * np.pi * field))


def jaxfmm_solver(engine: str, order: int, positions: Array, charges: Array) -> Solver:
    """The step reuses the tree, which is the way that jaxFMM is tuned for."""
    points, values = on_device(positions, charges, long_integers=True)  # for its Morton keys
    import jaxfmm

    module = getattr(jaxfmm, engine)
    step = partial(module.compile_evaluator(module.setup(points, p=order), field=True), values)
    step().block_until_ready()
    return step, from_jaxfmm


PEERS: dict[str, dict[str, Callable[[Array, Array], Solver]]] = {
    "jzfmm": {
        f"p={order} theta={angle} float32": partial(jzfmm_solver, order, angle)
        for order, angle in ((4, 0.8), (6, 0.6), (7, 0.5))
    },
    "jaxfmm": {f"{engine} p=4 float32": partial(jaxfmm_solver, engine, 4) for engine in ("flex", "kifmm")},
}


def measure(solver: Solver, samples: int) -> dict[str, object]:
    step, convert = solver
    result = step().block_until_ready()
    seconds: list[float] = []
    while len(seconds) < MOST_STEPS and sum(seconds) < ENOUGH_SECONDS:
        start = time.perf_counter()
        result = step().block_until_ready()
        seconds.append(time.perf_counter() - start)
    field = convert(np.asarray(result)[:samples].astype(np.float64))
    return {"seconds": statistics.median(seconds), "field": field.tolist()}


def main(peer: str, setting: str, path: str, samples: str) -> None:
    data = np.fromfile(path)
    positions, charges = np.split(data, [len(data) // 4 * 3])
    start = time.perf_counter()
    with contextlib.redirect_stdout(sys.stderr):
        solver = PEERS[peer][setting](positions.reshape(-1, 3), charges)
    preparation = time.perf_counter() - start
    print("ready", flush=True)
    if sys.stdin.readline():
        print(json.dumps(measure(solver, int(samples)) | {"preparation": preparation}), flush=True)


if __name__ == "__main__":
    main(*sys.argv[1:])
