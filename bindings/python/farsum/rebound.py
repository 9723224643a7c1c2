"""farsum as the gravity solver of REBOUND 5: `attach(sim, tol=1e-6)`."""

import ctypes
from typing import Any

import numpy as np
import rebound
from numpy.typing import NDArray

from ._plan import Plan
from ._result import Report

__all__ = ["Gravity", "attach"]

_KEYWORDS = ("tol", "order", "precision", "verify", "method", "backend", "device", "threads", "leaf_size")
_OWN_GRAVITY = ("mercurius", "trace", "eos", "whfast512")
_IGNORE_FIRST_PAIR, _IGNORE_FIRST_PARTICLE = 1, 2
_GENERIC_ERROR = 1
_LONGEST_MESSAGE = 250


def _check_supported(sim: Any) -> None:
    if sim.N_ghost_x or sim.N_ghost_y or sim.N_ghost_z:
        raise ValueError("ghost boxes are not supported")
    if sim.N_var:
        raise ValueError("variational particles are not supported")
    if str(sim.integrator) in _OWN_GRAVITY:
        raise ValueError("this integrator computes gravity itself; take leapfrog, ias15 or whfast")


def _field(sim: Any, first: str, width: int) -> NDArray[np.float64]:
    """A view of `width` neighbouring fields of every particle."""
    memory = ctypes.cast(sim._particles, ctypes.POINTER(rebound.Particle * sim.N)).contents
    offset, size = getattr(rebound.Particle, first).offset, ctypes.sizeof(rebound.Particle)
    return np.ndarray((sim.N, width), np.float64, memory, offset, (size, ctypes.sizeof(ctypes.c_double)))


def _pulls(sim: Any) -> list[tuple[slice, slice]]:
    """The pairs of REBOUND's direct sum, as sources and targets.

    Wisdom-Holman integrators leave the first particle out, or the pair of the first two, which then lead:
    they pull the rest but not each other.
    """
    first = {_IGNORE_FIRST_PAIR: 2, _IGNORE_FIRST_PARTICLE: 1}.get(sim.gravity_ignore, 0)
    n_active = min(sim.N_active, sim.N)
    leaders = slice(0, min(2, n_active) if sim.gravity_ignore == _IGNORE_FIRST_PAIR else 0)
    active, test = slice(first, n_active), slice(max(first, n_active), sim.N)
    pulling = sim.N if sim.testparticle_type else n_active
    pulls = [
        (leaders, slice(first, sim.N)),
        (slice(first, pulling), leaders),
        (active, test),
        (slice(test.start, pulling), active),
        (active, active),
    ]
    return [pull for pull in pulls if all(part.start < part.stop for part in pull)]


class Gravity:
    """What `attach` returns. The simulation keeps it alive.

    Attributes:
        report: What farsum did in its latest sum; None before the first.
    """

    def __init__(self, options: dict[str, Any]) -> None:
        self.report: Report | None = None
        self._plan = Plan(np.empty((0, 3)), softening_kernel="plummer", outputs="gradient", **options)

    def _sum(self, sim: Any) -> None:
        _check_supported(sim)
        if not np.isfinite(sim.G):
            raise ValueError(f"G is {sim.G}")
        positions, masses, accelerations = _field(sim, "x", 3), _field(sim, "m", 1), _field(sim, "ax", 3)
        accelerations[:] = 0
        for earlier, (sources, targets) in enumerate(_pulls(sim)):
            self.report = None  # one that is still held would have to be read now
            points = None if sources == targets else positions[targets]
            self._plan.move(positions[sources], targets=points, softening=abs(sim.softening))
            if earlier:
                result = self._plan.evaluate(masses[sources, 0])
                accelerations[targets] += result.gradient
            else:
                result = self._plan.evaluate(masses[sources, 0], out={"gradient": accelerations[targets]})
            self.report = result.report
        accelerations *= sim.G

    def _callback(self, pointer: Any) -> None:
        sim = pointer.contents
        if not sim.N:
            return
        try:
            self._sum(sim)
        except Exception as error:  # ctypes would print it, and REBOUND would go on
            _field(sim, "ax", 3)[:] = 0
            # A step may ask many times, and each message would end one more integration.
            if sim._status != _GENERIC_ERROR:
                message = f"farsum: {error}".encode("ascii", "replace")[:_LONGEST_MESSAGE]
                rebound.clibrebound.reb_simulation_error(pointer, message)
            sim._status = _GENERIC_ERROR
            return
        if sim._additional_forces:  # REBOUND leaves these to a custom gravity
            sim._additional_forces(pointer)


def attach(sim: Any, **options: Any) -> Gravity:
    """Makes farsum the gravity of a `rebound.Simulation`. Call it after choosing the integrator.

    `G`, `softening`, `N_active`, `testparticle_type` and the particles are read afresh at every step. A
    failure in a step ends the integration, and REBOUND raises a RuntimeError with the cause.

    Keyword Args:
        tol, order, precision, verify, method, backend, device, threads, leaf_size: As for `Plan`.

    Raises:
        ValueError: The simulation has ghost boxes, variational particles or an integrator with its own
            gravity, or an option has a wrong value.
    """
    if not hasattr(sim, "_gravity_custom"):
        raise TypeError(f"expected a Simulation of REBOUND 5 or later; REBOUND is {rebound.__version__}")
    for name in options:
        if name not in _KEYWORDS:
            raise TypeError(f"unexpected keyword {name!r}; there are {', '.join(_KEYWORDS)}")
    _check_supported(sim)
    gravity = Gravity(options)
    sim._gravity_custom = type(sim._gravity_custom)(gravity._callback)
    sim.gravity = "custom"
    return gravity
