"""The villin headpiece under AMOEBA in implicit water: OpenMM, with farsum for multipoles and solvent.

python amoeba_in_solvent.py [STEPS]
"""

import sys
from pathlib import Path

import farsum.openmm
import openmm
from openmm import app, unit

steps = int(sys.argv[1]) if len(sys.argv) > 1 else 200
structure = app.PDBFile(str(Path(app.__file__).parent / "data" / "test.pdb"))
protein = app.Modeller(structure.topology, structure.positions)
protein.delete([each for each in protein.topology.residues() if each.name.upper() in ("HOH", "CL")])
system = app.ForceField("amoeba2018.xml", "amoeba2018_gk.xml").createSystem(
    protein.topology, polarization="mutual"
)
system = farsum.openmm.replace(system, tol=1e-4)

context = openmm.Context(system, openmm.VerletIntegrator(0.0005))
context.setPositions(protein.positions)
for step in range(5):
    context.getIntegrator().step(steps // 5)
    state = context.getState(energy=True)
    kinetic, potential = (
        each.value_in_unit(unit.kilojoule_per_mole)
        for each in (state.getKineticEnergy(), state.getPotentialEnergy())
    )
    print(
        f"step {(step + 1) * (steps // 5):4}: kinetic {kinetic:7.1f}, total {kinetic + potential:8.1f} kJ/mol"
    )
