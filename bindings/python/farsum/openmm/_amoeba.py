"""From AMOEBA's multipoles and their solvent to farsum's keywords."""

from typing import Any

import numpy as np
import openmm

from ._terms import COULOMB, Terms, plain, refuse_settings

_FORCE = openmm.AmoebaMultipoleForce
_FRAMES = {
    _FORCE.NoAxisType: "none",
    _FORCE.ZThenX: "z_then_x",
    _FORCE.Bisector: "bisector",
    _FORCE.ZBisect: "z_bisector",
    _FORCE.ThreeFold: "three_fold",
    _FORCE.ZOnly: "z_only",
}
# The scales m and p by the bonds between two atoms, and p within one polarization group. OpenMM fixes them.
_BONDED_SCALES = {
    _FORCE.Covalent12: (0, 0, 0),
    _FORCE.Covalent13: (0, 0, 0),
    _FORCE.Covalent14: (0.4, 1, 0.5),
    _FORCE.Covalent15: (0.8, 1, 1),
}


def _pair_scales(force: openmm.AmoebaMultipoleForce) -> dict[str, Any]:
    scales: dict[tuple[int, int], tuple[float, float, float]] = {}
    for atom in range(force.getNumMultipoles()):
        maps = force.getCovalentMaps(atom)
        group = {other for other in maps[_FORCE.PolarizationCovalent11] if other > atom}
        scales |= {(atom, other): (1, 1, 0) for other in group}
        for bonds, (m, p, in_group) in _BONDED_SCALES.items():
            for other in maps[bonds]:
                if other > atom:
                    scales[atom, other] = (m, in_group, 0) if other in group else (m, p, 1)
    return {
        "exclusions": np.array([*scales], dtype=np.int64).reshape(-1, 2),
        "exclusion_scales": np.array([*scales.values()], dtype=float).reshape(-1, 3),
    }


def _solvent(force: openmm.AmoebaGeneralizedKirkwoodForce) -> dict[str, Any]:
    atoms = [[*map(plain, force.getParticleParameters(i))] for i in range(force.getNumParticles())]
    _, radii, scales, descreening_radii, necks = np.array(atoms, dtype=float).reshape(-1, 5).T
    refuse_settings(
        force,
        (necks.any(), "neck factors"),
        (force.getTanhRescaling(), "tanh rescaling"),
        (force.getSoluteDielectric() != 1, "a solute dielectric other than 1"),
    )
    options = {
        "solvent_dielectric": force.getSolventDielectric(),
        "radii": radii,
        "descreening_radii": descreening_radii,
        "descreening_scales": scales,
        "descreening_offset": plain(force.getDescreenOffset()),
    }
    if force.getIncludeCavityTerm():
        lengths = plain(force.getProbeRadius()), plain(force.getDielectricOffset())
        options["cavity"] = -plain(force.getSurfaceAreaFactor()) / 6, *lengths
    return options


def read_amoeba(
    force: openmm.AmoebaMultipoleForce, solvent: openmm.AmoebaGeneralizedKirkwoodForce | None
) -> Terms:
    periodic, kind = force.usesPeriodicBoundaryConditions(), force.getPolarizationType()
    refuse_settings(
        force,
        (kind == _FORCE.Extrapolated, "extrapolated polarization"),
        (solvent and periodic, "PME in Kirkwood's solvent"),
        (solvent and solvent.getForceGroup() != force.getForceGroup(), "a solvent in another force group"),
    )
    atoms = [[*map(plain, force.getMultipoleParameters(i))] for i in range(force.getNumMultipoles())]
    charges, dipoles, quadrupoles, tholes, dampings, volumes = (
        np.array([atom[column] for atom in atoms], dtype=float) for column in (0, 1, 2, 7, 8, 9)
    )
    options = {
        "prefactor": COULOMB,
        "frames": [_FRAMES[atom[3]] if atom[4] >= 0 else "none" for atom in atoms],
        "frame_atoms": np.array([atom[4:7] for atom in atoms], dtype=np.int64).reshape(-1, 3),
        "polarization": "direct" if kind == _FORCE.Direct else "mutual",
        "polarizabilities": volumes,
        "tholes": tholes,
        "dampings": dampings,
        **_pair_scales(force),
        **(_solvent(solvent) if solvent else {}),
    }
    return Terms(charges, periodic, options, None, dipoles.reshape(-1, 3), quadrupoles.reshape(-1, 3, 3))
