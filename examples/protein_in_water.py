"""The villin headpiece in water under pressure, in OpenMM, with farsum for all nonbonded forces.

python protein_in_water.py [STEPS]
"""

import sys
from pathlib import Path

import farsum.openmm
import openmm
from openmm import app, unit

steps = int(sys.argv[1]) if len(sys.argv) > 1 else 500
structure = app.PDBFile(str(Path(app.__file__).parent / "data" / "test.pdb"))
system = app.ForceField("amber14-all.xml", "amber14/tip3p.xml").createSystem(
    structure.topology, nonbondedMethod=app.PME, nonbondedCutoff=1.0, constraints=app.HBonds
)
system.addForce(openmm.MonteCarloBarostat(1 * unit.bar, 300 * unit.kelvin))
system = farsum.openmm.replace(system, tol=5e-5)

context = openmm.Context(system, openmm.LangevinMiddleIntegrator(300, 1, 0.002))
context.setPositions(structure.positions)
context.setVelocitiesToTemperature(300)
for step in range(5):
    context.getIntegrator().step(steps // 5)
    state = context.getState(energy=True)
    energy = state.getPotentialEnergy().value_in_unit(unit.kilojoule_per_mole)
    volume = state.getPeriodicBoxVolume().value_in_unit(unit.nanometer**3)
    print(f"step {(step + 1) * (steps // 5):5}: {energy:9.0f} kJ/mol in {volume:.2f} nm^3")
