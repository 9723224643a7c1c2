"""From a NonbondedForce to farsum's keywords."""

from typing import Any

import numpy as np
import openmm
from numpy.typing import NDArray

from ._terms import COULOMB, Terms, plain, refuse_settings

_FORCE = openmm.NonbondedForce
_REFUSED_METHODS = {
    _FORCE.CutoffNonPeriodic: "CutoffNonPeriodic, a reaction field",
    _FORCE.CutoffPeriodic: "CutoffPeriodic, a reaction field",
    _FORCE.LJPME: "LJPME",
}


def _refuse_what_differs(force: openmm.NonbondedForce) -> None:
    method, group = force.getNonbondedMethod(), force.getReciprocalSpaceForceGroup()
    refuse_settings(
        force,
        (method in _REFUSED_METHODS, f"the method {_REFUSED_METHODS.get(method)}"),
        (force.getNumParticleParameterOffsets(), "particle parameter offsets"),
        (force.getNumExceptionParameterOffsets(), "exception parameter offsets"),
        (not force.getIncludeDirectSpace(), "includeDirectSpace = False"),
        (group not in (-1, force.getForceGroup()), "a reciprocal space force group; pass slow_group instead"),
    )


def _bonds(
    force: openmm.NonbondedForce, pairs: NDArray[np.int64], products: NDArray[np.float64]
) -> openmm.CustomBondForce:
    bonds = openmm.CustomBondForce("strength / r")
    bonds.setName(f"{force.getName()}, exceptions between uncharged atoms")
    bonds.addPerBondParameter("strength")
    bonds.setUsesPeriodicBoundaryConditions(force.usesPeriodicBoundaryConditions())
    for first, second, product in zip(pairs[:, 0], pairs[:, 1], products, strict=True):
        bonds.addBond(int(first), int(second), [COULOMB * product])
    return bonds


def read_nonbonded(force: openmm.NonbondedForce) -> Terms:
    _refuse_what_differs(force)
    atoms = [[*map(plain, force.getParticleParameters(i))] for i in range(force.getNumParticles())]
    listed = [[*map(plain, force.getExceptionParameters(i))] for i in range(force.getNumExceptions())]
    charges, sigmas, epsilons = np.array(atoms, dtype=float).reshape(-1, 3).T.copy()
    exceptions = np.array(listed, dtype=float).reshape(-1, 5)
    pairs, products = exceptions[:, :2].astype(np.int64), exceptions[:, 2]
    ordinary = charges[pairs].prod(axis=1)
    options: dict[str, Any] = {
        "prefactor": COULOMB,
        "exclusions": pairs,
        "exclusion_scales": np.divide(products, ordinary, out=np.zeros_like(products), where=ordinary != 0),
        "sigmas": sigmas,
        "epsilons": epsilons,
        "exceptions": pairs,
        "exception_sigmas": exceptions[:, 3],
        "exception_epsilons": exceptions[:, 4],
    }
    periodic = force.usesPeriodicBoundaryConditions()
    if periodic:
        options["cutoff"] = plain(force.getCutoffDistance())
        options["dispersion_correction"] = force.getUseDispersionCorrection()
    if periodic and force.getUseSwitchingFunction():
        options["switch_distance"] = plain(force.getSwitchingDistance())
    unscaled = (ordinary == 0) & (products != 0)
    return Terms(
        charges,
        periodic,
        options,
        _bonds(force, pairs[unscaled], products[unscaled]) if unscaled.any() else None,
    )
