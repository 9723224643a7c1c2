#!/usr/bin/env python3
"""Whole steps of OpenMM under AMOEBA, with and without farsum.

    amoeba.py water CPU|CUDA ATOMS...      a periodic box
    amoeba.py solvent CPU|CUDA ATOMS...    a cube of water in Kirkwood's solvent

Van der Waals terms end at 0.9 nm, and a step is 1 fs. Errors are relative, in the L2 norm of the multipoles'
forces, against farsum at 1e-7.
"""

import sys
import tempfile
from pathlib import Path
from typing import Any

import farsum.openmm
import numpy as np
import openmm
from binding import Array
from force_fields import EXACT, error_of, plain, seconds_a_step, water
from openmm import app

GROUP = 1
OF_FARSUM = (openmm.AmoebaMultipoleForce, openmm.AmoebaGeneralizedKirkwoodForce)


def amoeba_water(count: int, edges: Array | None) -> openmm.System:
    """The force field is applied to one molecule, since it would take minutes for many."""
    topology = app.Topology()
    residue = topology.addResidue("HOH", topology.addChain())
    atoms = [topology.addAtom(name, app.Element.getBySymbol(name[0]), residue) for name in ("O", "H1", "H2")]
    for hydrogen in atoms[1:]:
        topology.addBond(atoms[0], hydrogen)
    one = app.ForceField("amoeba2018.xml", "amoeba2018_gk.xml").createSystem(topology)
    of_one: dict[type, Any] = {type(force): force for force in one.getForces()}
    kinds = *OF_FARSUM, openmm.AmoebaVdwForce
    multipoles, solvent, vdw = (kind() for kind in kinds)
    own_multipoles, own_solvent, own_vdw = (of_one[kind] for kind in kinds)
    system = openmm.System()
    poles, wells, solutes = (
        [read(atom) for atom in range(3)]
        for read in (
            own_multipoles.getMultipoleParameters,
            own_vdw.getParticleParameters,
            own_solvent.getParticleParameters,
        )
    )
    poles, solutes = ([[*map(plain_if_needed, row)] for row in each] for each in (poles, solutes))
    types = [[*map(plain_if_needed, own_vdw.getParticleTypeParameters(row[5]))] for row in wells]
    maps = [own_multipoles.getCovalentMaps(atom) for atom in range(3)]
    for atom in range(count):
        first, own = atom - atom % 3, atom % 3
        system.addParticle(16 if own == 0 else 1)
        row = poles[own]
        multipoles.addMultipole(
            *row[:4], *(each if each < 0 else first + each for each in row[4:7]), *row[7:]
        )
        for kind, others in enumerate(maps[own]):
            multipoles.setCovalentMap(atom, kind, [first + each for each in others])
        solvent.addParticle(*solutes[own])
        vdw.addParticle(first + wells[own][0], *types[own], wells[own][3])
        vdw.setParticleExclusions(atom, [first, first + 1, first + 2])
        if own:
            system.addConstraint(first, atom, 0.09572)
        if own == 2:
            system.addConstraint(atom - 1, atom, 0.15139)
    vdw.setCutoffDistance(0.9)
    system.addForce(multipoles)
    if edges is None:
        system.addForce(solvent)
        system.setDefaultPeriodicBoxVectors(*100 * np.eye(3))  # only these terms' cut-off needs a cell
    else:
        system.setDefaultPeriodicBoxVectors(*np.diag(edges))
        multipoles.setNonbondedMethod(multipoles.PME)
        multipoles.setCutoffDistance(0.7)
    vdw.setNonbondedMethod(vdw.CutoffPeriodic)
    for force in system.getForces():
        force.setForceGroup(GROUP)
    system.addForce(vdw)
    return system


def plain_if_needed(value: Any) -> Any:
    return plain(value) if openmm.unit.is_quantity(value) else value


def context_for(system: openmm.System, platform: str, positions: Array) -> openmm.Context:
    properties = {"Precision": "mixed"} if platform == "CUDA" else {}
    integrator = openmm.LangevinMiddleIntegrator(300, 1, 0.001)
    context = openmm.Context(system, integrator, openmm.Platform.getPlatformByName(platform), properties)
    context.setPositions(positions)
    return context


def forces_in(context: openmm.Context) -> Array:
    return np.asarray(plain(context.getState(forces=True, groups={GROUP}).getForces(asNumpy=True)))


def compare(kind: str, platform: str, atoms: float, plugin: Path) -> None:
    positions, edges = water(atoms)
    system = amoeba_water(len(positions), edges if kind == "water" else None)
    exact = forces_in(context_for(farsum.openmm.replace(system, EXACT, plugin=plugin), platform, positions))
    systems = {
        f"farsum, {tol:g}": farsum.openmm.replace(system, tol, plugin=plugin) for tol in (3e-3, 1e-3, 1e-4)
    }
    for name, each in {**systems, "OpenMM": system}.items():
        context = context_for(each, platform, positions)
        error = error_of(forces_in(context), exact)
        is_slow = platform != "CUDA" or (name, kind) == ("OpenMM", "solvent")
        seconds = seconds_a_step(context, 2 if is_slow else 10)
        print(f"{len(positions):8} {name:14} {1e3 * seconds:8.2f} ms ({error:.1e})", flush=True)


if __name__ == "__main__":
    if len(sys.argv) < 4 or sys.argv[1] not in ("water", "solvent"):
        sys.exit(__doc__)
    with tempfile.TemporaryDirectory() as folder:
        built = farsum.openmm.build_plugin(Path(folder) / "plugin.so")
        for size in sys.argv[3:]:
            compare(sys.argv[1], sys.argv[2], float(size), built)
