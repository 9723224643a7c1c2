"""The force for any platform, which takes positions and forces through the host."""

import threading
from typing import Any

import openmm

from .._plan import Plan
from ._terms import Terms, plain


class Computation:
    """Contexts of one System share it, and take turns. A pickled one starts with a new plan."""

    def __init__(self, moments: tuple[Any, Any], periodic: bool, options: dict[str, Any]) -> None:
        self._given = moments, periodic, options
        self._lock = threading.Lock()
        self._plan: Plan | None = None

    def __reduce__(self) -> tuple[type, tuple[object, ...]]:
        return Computation, self._given

    def __call__(self, state: openmm.State) -> tuple[float, Any]:
        moments, periodic, options = self._given
        positions = plain(state.getPositions(asNumpy=True))
        cell = plain(state.getPeriodicBoxVectors(asNumpy=True)) if periodic else None
        with self._lock:
            if self._plan:
                self._plan.move(positions, cell=cell, refit=True)
            else:
                self._plan = Plan(positions, cell=cell, **options)
            result = self._plan.evaluate(*moments, outputs=("energy", "force"))
        return result.energy, result.force


def python_force(terms: Terms, part: str) -> openmm.PythonForce:
    options = {**terms.options, "part": part, "quadrupoles": terms.quadrupoles}
    force = openmm.PythonForce(Computation((terms.charges, terms.dipoles), terms.periodic, options))
    force.setUsesPeriodicBoundaryConditions(terms.periodic)
    return force
