"""Times one GPU peer for gpu.py, which runs this in a process of its own: peers.py PEER PARTICLES SAMPLES

Prints a line of JSON for each setting, with the results at the first particles in farsum's convention.
Written for: pip install 'jzfmm[cuda13]==1.0.1' jztree==1.1.0 jztree-cu13==1.1.0 jaxfmm==0.6.0
(jzfmm 1.0.1 cannot hash the configuration of jztree 1.2.)
"""

import json
import statistics
import sys
import time
import traceback
from collections.abc import Callable, Iterator
from functools import partial
from typing import Any

import numpy as np
from binding import Array

WARM_STEPS = 3
Step = Callable[[], Any]  # builds the tree and sums, from arrays on the device
Solver = tuple[Step, Callable[[Any], Array]]  # and what makes rows of potential and gradient of its result
Setting = tuple[str, Callable[[Array, Array], Solver]]


def on_device(precision: str, *arrays: Array, long_integers: bool = False) -> list[Any]:
    import jax

    jax.config.update("jax_enable_x64", long_integers or precision == "float64")
    return [jax.device_put(array.astype(precision)) for array in arrays]


def jzfmm_solver(order: int, angle: float, precision: str, positions: Array, charges: Array) -> Solver:
    import jzfmm
    import jztree

    points, masses = on_device(precision, positions, charges)
    particles = jztree.data.PosMass(pos=points, mass=masses)
    solve = jzfmm.fmm.fast_multipole_method.jit
    config = jzfmm.FMMConfig(
        p=order,
        opening=jzfmm.OpeningByAngle(theta=angle),
        kernel=jzfmm.PlummerKernel(softening=1e-10),  # too small to matter, yet its cube fits a float
        alloc_fac_ilist=128 * (0.8 / angle) ** 3,
    )
    return lambda: solve(particles, cfg_fmm=config).values, np.negative  # its kernel is -1/r


def from_jaxfmm(field: Any) -> Array:
    """It gives the field of 1/(4 pi r), and would need a second sum for the potential."""
    return np.column_stack((np.full(len(field), np.nan), -4 * np.pi * np.asarray(field, np.float64)))


def kifmm_solver(order: int, precision: str, positions: Array, charges: Array) -> Solver:
    points, values = on_device(precision, positions, charges, long_integers=True)  # for its Morton keys
    from jaxfmm import kifmm

    solve = kifmm.compile_fulljit(kifmm.fulljit_setup(points, p=order, batch_size=16384), field=True)
    return partial(solve, points, values), from_jaxfmm


def flex_solver(order: int, angle: float, precision: str, positions: Array, charges: Array) -> Solver:
    points, values = on_device(precision, positions, charges)
    from jaxfmm import flex

    def step() -> Any:
        return flex.evaluate_setup(flex.setup(points, p=order, theta=angle), values, field=True)

    return step, from_jaxfmm


def jzfmm_settings() -> Iterator[Setting]:
    for order, angle, precision in (
        (5, 0.8, "float32"),
        (4, 0.8, "float32"),
        (6, 0.6, "float32"),
        (7, 0.5, "float32"),
        (7, 0.4, "float64"),
    ):
        yield f"p={order} theta={angle} {precision}", partial(jzfmm_solver, order, angle, precision)


def jaxfmm_settings() -> Iterator[Setting]:
    yield "flex p=4 theta=0.77 float32", partial(flex_solver, 4, 0.77, "float32")
    yield "kifmm p=4 float32", partial(kifmm_solver, 4, "float32")
    yield "kifmm p=7 float64", partial(kifmm_solver, 7, "float64")
    yield "flex p=7 theta=0.6 float64", partial(flex_solver, 7, 0.6, "float64")


PEERS = {"jzfmm": jzfmm_settings, "jaxfmm": jaxfmm_settings}


def measure(solver: Solver, samples: int) -> dict[str, object]:
    step, convert = solver
    seconds = []
    for _ in range(1 + WARM_STEPS):
        start = time.perf_counter()
        result = step().block_until_ready()
        seconds.append(time.perf_counter() - start)
    return {
        "seconds": statistics.median(seconds[1:]),
        "field": convert(np.asarray(result)[:samples]).tolist(),
    }


def main(peer: str, path: str, samples: str) -> None:
    data = np.fromfile(path)
    positions, charges = np.split(data, [len(data) // 4 * 3])
    for name, prepare in PEERS[peer]():
        try:
            measured = measure(prepare(positions.reshape(-1, 3), charges), int(samples))
            print(json.dumps({"setting": name, **measured}), flush=True)
        except Exception:  # a setting that does not fit in memory need not cost the others
            print(f"{peer} {name}: {traceback.format_exc(limit=-2)[-1000:]}", file=sys.stderr, flush=True)


if __name__ == "__main__":
    main(*sys.argv[1:])
