"""farsum in place of OpenMM's NonbondedForce, AmoebaMultipoleForce and AmoebaGeneralizedKirkwoodForce.

system = farsum.openmm.replace(system, tol=5e-5)
"""

import copy
import os
from typing import Any

import openmm

from .._library import library
from ._amoeba import read_amoeba
from ._forces import python_force
from ._nonbonded import read_nonbonded
from ._plugin import add_plugin_force, bare_plan, build_plugin
from ._terms import Terms

__all__ = ["build_plugin", "replace"]

_OPTIONS = ("backend", "device", "threads", "verify")
_TAKEN = (openmm.NonbondedForce, openmm.AmoebaMultipoleForce, openmm.AmoebaGeneralizedKirkwoodForce)


def _read(system: openmm.System) -> list[tuple[openmm.Force, Terms]]:
    """A solvent is a part of its multipoles' terms."""
    plain, multipoles, solvents = (
        [each for each in system.getForces() if isinstance(each, kind)] for kind in _TAKEN
    )
    if solvents and (len(solvents), len(multipoles)) != (1, 1):
        raise ValueError("AmoebaGeneralizedKirkwoodForce: there must be one, for one AmoebaMultipoleForce")
    if not plain and not multipoles:
        raise ValueError("system: it has no NonbondedForce or AmoebaMultipoleForce")
    found = [(force, read_nonbonded(force)) for force in plain]
    found += [(force, read_amoeba(force, solvents[0] if solvents else None)) for force in multipoles]
    for force, terms in found:
        if len(terms.charges) != system.getNumParticles():
            raise ValueError(f"{type(force).__name__}: it must have as many particles as the System")
    return found


def _groups(
    terms: Terms, own_group: int, slow_group: int | None, split_distance: float | None
) -> dict[str, int]:
    """Of each part that becomes a force."""
    if slow_group is None:
        if split_distance is not None:
            raise ValueError("split_distance: it needs a slow_group")
        return {"all": own_group}
    if terms.dipoles is not None:
        raise ValueError(
            "slow_group: an AmoebaMultipoleForce has no fast part; give the force itself that group"
        )
    if not 0 <= slow_group < 32 or slow_group == own_group:
        raise ValueError(f"slow_group: expected a force group other than the force's own, not {slow_group}")
    distance = split_distance or terms.options.get("cutoff")
    if distance is None:
        raise ValueError("split_distance: the force has no cut-off, so name one")
    terms.options.update(split="c2", split_distance=distance)
    return {"fast": own_group, "slow": slow_group}


def replace(
    system: openmm.System,
    tol: float = 1e-7,
    *,
    slow_group: int | None = None,
    split_distance: float | None = None,
    plugin: str | os.PathLike[str] | None = None,
    **options: Any,
) -> openmm.System:
    """A copy of `system` in which farsum computes each NonbondedForce, and AMOEBA's multipoles and solvent.

    Args:
        system: It is left as it is.
        tol: farsum's, relative to each atom's own force. It takes the place of PME's
            ewaldErrorTolerance, and of mutualInducedTargetEpsilon.
        slow_group: A force group for the smooth part of the Coulomb sum, for multiple time steps. The rest
            stays in the force's own group.
        split_distance: In nm, where that rest ends; by default the cut-off.
        plugin: The file that `build_plugin` made. On the CUDA platform, positions and forces then stay on
            the GPU. Such a System cannot be copied or serialized.
        options: `backend`, `device`, `threads` and `verify`, as for `farsum.Plan`.

    Raises:
        ValueError: For a force or a setting that farsum would get wrong; the message names it.
    """
    taken = _read(system)
    for name in options.keys() - _OPTIONS:
        raise TypeError(f"unexpected keyword {name!r}; of a Plan's there are {', '.join(_OPTIONS)}")
    new = copy.deepcopy(system)
    for place in reversed(range(system.getNumForces())):
        if isinstance(system.getForce(place), _TAKEN):
            new.removeForce(place)
    for force, terms in taken:
        terms.options.update(options, tol=tol)
        groups = _groups(terms, force.getForceGroup(), slow_group, split_distance)
        library.farsum_plan_destroy(bare_plan(terms.options))  # refuses bad values now
        for part, group in groups.items():
            index = (
                add_plugin_force(plugin, new, terms, part)
                if plugin
                else new.addForce(python_force(terms, part))
            )
            new.getForce(index).setForceGroup(group)
            new.getForce(index).setName(
                force.getName() if part != "slow" else f"{force.getName()}, slow part"
            )
        if terms.bonds:
            terms.bonds.setForceGroup(force.getForceGroup())
            new.addForce(terms.bonds)
    return new
