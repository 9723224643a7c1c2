"""Molten salt at constant energy, with the slow part of the Coulomb force only at every fourth step."""

import farsum
import numpy as np

STEP, INNER_STEPS, MASS = 0.002, 4, 29.0  # ps, and daltons
sites = np.indices((8, 8, 8)).reshape(3, -1).T
charges = (-1.0) ** sites.sum(axis=1)
positions = 0.31 * sites  # nm
velocities = np.random.default_rng(1).normal(0, 0.9, positions.shape)

plan = farsum.Plan(
    positions, cell=[8 * 0.31] * 3, prefactor=138.935, tol=1e-5, outputs=("force", "energy"),
    sigmas=np.where(charges > 0, 0.233, 0.44), epsilons=np.full(len(charges), 0.42),
    cutoff=1.0, switch_distance=0.8, split="c2", split_distance=1.0,
)  # fmt: skip
fast, slow = plan.evaluate(charges, part="fast"), plan.evaluate(charges, part="slow")
for step in range(41):
    if step % 10 == 0:
        kinetic = MASS / 2 * (velocities**2).sum()
        print(f"kinetic {kinetic:8.1f}, total {kinetic + fast.energy + slow.energy:10.1f} kJ/mol")
    velocities += INNER_STEPS * STEP / 2 * slow.force / MASS
    for _ in range(INNER_STEPS):
        velocities += STEP / 2 * fast.force / MASS
        positions += STEP * velocities
        plan.move(positions, refit=True)
        fast = plan.evaluate(charges, part="fast")
        velocities += STEP / 2 * fast.force / MASS
    slow = plan.evaluate(charges, part="slow")
    velocities += INNER_STEPS * STEP / 2 * slow.force / MASS
