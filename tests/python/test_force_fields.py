"""Lennard-Jones terms and the split from Python, and OpenMM with farsum in place of its NonbondedForce."""

import pickle
import tempfile
import unittest
from pathlib import Path

import farsum
import numpy as np

try:
    import openmm
    from openmm import app, unit
except ImportError:
    openmm = None

RNG = np.random.default_rng(1)
X = (np.indices((4, 4, 4)).reshape(3, -1).T + RNG.uniform(0.3, 0.7, (64, 3))) / 4
Q, SIGMAS, EPSILONS = RNG.normal(size=64), RNG.uniform(0.15, 0.2, 64), RNG.uniform(0, 2, 64)
WELLS = {"sigmas": SIGMAS, "epsilons": EPSILONS}
ALL = ("force", "energy", "energy_terms", "virial")


def pair_sum(a, b, cutoff=np.inf):
    """Energy and forces in open space."""
    apart = X[:, None] - X
    r = np.linalg.norm(apart, axis=2) + np.eye(len(X))
    kept = (r < cutoff) & ~np.eye(len(X), dtype=bool)
    return (kept * (a / r**12 - b / r**6)).sum() / 2, np.einsum(
        "ij,ijk->ik", kept * (12 * a / r**14 - 6 * b / r**8), apart
    )


class Keywords(unittest.TestCase):
    def assert_adds(self, options, energy, force):
        both, coulomb = (
            farsum.evaluate(X, Q, tol=1e-11, prefactor=2, outputs=ALL, **each) for each in (options, {})
        )
        np.testing.assert_allclose(both.energy_terms, [coulomb.energy, 0, energy, 0], rtol=1e-10)
        np.testing.assert_allclose(both.energy, coulomb.energy + energy, rtol=1e-10)
        np.testing.assert_allclose(both.force - coulomb.force, force, atol=1e-10 * abs(force).max())

    def test_sigmas_with_exceptions_and_exclusions(self):
        sixth, depth = np.outer(SIGMAS, SIGMAS) ** 3, 4 * np.sqrt(np.outer(EPSILONS, EPSILONS))
        sixth[0, 63] = sixth[63, 0] = 0.9**6
        depth[0, 63] = depth[63, 0] = 12
        listed = {"exceptions": [(63, 0)], "exception_sigmas": 0.9, "exception_epsilons": [3]}
        self.assert_adds(
            {**WELLS, **listed, "combination": "geometric"}, *pair_sum(depth * sixth**2, depth * sixth)
        )
        free = farsum.evaluate(
            [[0, 0, 0], [0.01, 0, 0]],
            [1, 1],
            sigmas=[1, 1],
            epsilons=[1, 1],
            exclusions=[(0, 1)],
            outputs=ALL,
        )
        self.assertEqual(free.energy, 0)

    def test_a_table_with_a_cutoff(self):
        types, table = RNG.integers(2, size=64), np.array([[[1e-9, 3e-9], [3e-9, 0]], [[1e-4, 0], [0, 2e-4]]])
        a, b = table[:, types][:, :, types]
        self.assert_adds({"types": types, "lennard_jones_table": table, "cutoff": 0.5}, *pair_sum(a, b, 0.5))

    def test_steps_parts_vectors_and_out(self):
        plan = farsum.Plan(
            X,
            cell=[1, 1, 1],
            cutoff=0.45,
            switch_distance=0.3,
            split="c1",
            split_distance=0.4,
            outputs=ALL,
            **WELLS,
        )
        out = np.empty((64, 3))
        for _ in range(3):  # later calls take a shorter way
            plan.move(X)
            whole = plan.evaluate(Q)
        for _ in range(3):
            fast = plan.evaluate(Q, part="fast", out={"force": out})
        slow = plan.evaluate(np.stack([Q, 2 * Q]), part="slow")
        self.assertIs(fast.force, out)
        self.assertEqual((fast.report.passes, slow.energy_terms.shape), (0, (2, 4)))
        np.testing.assert_allclose(fast.force + slow.force[0], whole.force, atol=1e-9)
        np.testing.assert_allclose(slow.force[1], 4 * slow.force[0], atol=1e-9)
        np.testing.assert_allclose(fast.virial + slow.virial[0], whole.virial, atol=1e-9)
        np.testing.assert_allclose(
            plan.evaluate(Q, active=[5, 2], outputs="force").force, whole.force[[5, 2]], rtol=1e-4
        )

    def test_refusals_name_the_keyword(self):
        for options, words in (
            ({"sigmas": SIGMAS}, "sigmas: it needs epsilons"),
            ({"cutoff": 1}, "cutoff: it needs sigmas or types"),
            ({**WELLS, "epsilons": EPSILONS[1:]}, "epsilons"),
            ({**WELLS, "sigmas": -SIGMAS}, "sigmas: the value at index 0"),
            ({**WELLS, "cutoff": 1, "modifier": "switch"}, "switch_distance"),
            ({**WELLS, "cutoff": 1, "modifier": "shift", "switch_distance": 0.5}, "switch_distance"),
            ({**WELLS, "cell": [1, 1, 1]}, "cutoff: inf is not under half"),
            ({**WELLS, "batch": np.zeros(64, int)}, "batch"),
            ({"part": "quick"}, "part"),
            ({"part": "fast"}, "part: it needs split"),
        ):
            with self.subTest(words), self.assertRaisesRegex(ValueError, words):
                farsum.evaluate(X, Q, outputs=ALL, **options)


def plain(quantity):
    return np.asarray(quantity.value_in_unit_system(unit.md_unit_system))


def context_for(system, positions, integrator=None, platform="Reference"):
    context = openmm.Context(
        system,
        integrator or openmm.VerletIntegrator(0.001),
        openmm.Platform.getPlatformByName(platform),
        {"Precision": "mixed"} if platform == "CUDA" else {},
    )
    context.setPositions(positions)
    return context


def nonbonded_of(system):
    return next(force for force in system.getForces() if isinstance(force, openmm.NonbondedForce))


@unittest.skipUnless(openmm, "there is no OpenMM")
class Replace(unittest.TestCase):
    @classmethod
    def setUpClass(cls):
        cls.field, model = app.ForceField("tip4pew.xml"), app.Modeller(app.Topology(), [])
        model.addSolvent(
            cls.field,
            model="tip4pew",
            boxVectors=[openmm.Vec3(1.7, 0, 0), openmm.Vec3(0.3, 1.7, 0), openmm.Vec3(0, 0.2, 1.7)],
        )
        cls.topology, cls.positions = model.topology, plain(model.positions)

    def water(self, method=None):
        """With virtual sites, a net charge, and an exception on an uncharged atom."""
        system = self.field.createSystem(
            self.topology, nonbondedMethod=method or app.PME, nonbondedCutoff=0.8, switchDistance=0.6
        )
        force = nonbonded_of(system)
        force.setPMEParameters(5.0, 96, 96, 96)
        force.setParticleParameters(4, 0.5, 0.3, 0.6)
        near = 4 * np.argsort(np.linalg.norm(self.positions[::4] - self.positions[0], axis=1))[1]
        force.addException(0, int(near) + 1, 0.05, 0.1, 0.2)
        return system

    def assert_same(self, found, expected, **groups):
        ours, theirs = (
            found.getState(energy=True, forces=True, **groups),
            expected.getState(energy=True, forces=True),
        )
        forces = plain(theirs.getForces(asNumpy=True))
        self.assertLess(
            np.linalg.norm(plain(ours.getForces(asNumpy=True)) - forces), 1e-5 * np.linalg.norm(forces)
        )
        self.assertAlmostEqual(ours.getPotentialEnergy() / theirs.getPotentialEnergy(), 1, delta=2e-6)

    def test_forces_and_energy_in_a_cell_and_in_vacuum(self):
        for method in app.PME, app.NoCutoff:
            system = self.water(method)
            new = pickle.loads(pickle.dumps(farsum.openmm.replace(system)))
            self.assertNotIn(openmm.NonbondedForce, map(type, new.getForces()))
            self.assert_same(context_for(new, self.positions), context_for(system, self.positions))

    def test_the_plugin_on_every_platform_and_with_parts(self):
        system, names = (
            self.water(),
            [openmm.Platform.getPlatform(i).getName() for i in range(openmm.Platform.getNumPlatforms())],
        )
        expected = context_for(system, self.positions)
        with tempfile.TemporaryDirectory() as folder:
            plugin = farsum.openmm.build_plugin(Path(folder) / "plugin.so")
            new = farsum.openmm.replace(system, plugin=plugin, slow_group=3)
        for platform in {"Reference", "CPU", "CUDA" if farsum.device_count() else "CPU"} & {*names}:
            with self.subTest(platform):
                context = context_for(new, self.positions, platform=platform)
                self.assert_same(context, expected)
                slow, whole = (
                    plain(context.getState(forces=True, groups=each).getForces(asNumpy=True))
                    for each in ({3}, -1)
                )
                self.assertTrue(0 < np.linalg.norm(slow) < 0.3 * np.linalg.norm(whole))

    def test_energy_is_conserved_and_a_barostat_moves_the_cell(self):
        system = self.field.createSystem(
            self.topology, nonbondedMethod=app.PME, nonbondedCutoff=0.75, switchDistance=0.6
        )
        system = farsum.openmm.replace(system, 1e-5, threads=1)
        context = context_for(system, self.positions, openmm.VerletIntegrator(0.0005))
        openmm.LocalEnergyMinimizer.minimize(context, maxIterations=10)
        context.setVelocitiesToTemperature(300, 1)
        energies = []
        for _ in range(6):
            context.getIntegrator().step(15)
            state = context.getState(energy=True, positions=True)
            energies.append([plain(state.getKineticEnergy()), plain(state.getPotentialEnergy())])
        self.assertLess(np.ptp(np.sum(energies, axis=1)), 0.02 * np.ptp(energies, axis=0)[0])
        barostat = openmm.MonteCarloBarostat(1000, 300, 2)
        barostat.setRandomNumberSeed(1)
        system.addForce(barostat)
        context = context_for(system, state.getPositions())
        context.getIntegrator().step(40)
        self.assertLess(context.getState().getPeriodicBoxVolume(), state.getPeriodicBoxVolume())

    def test_settings_that_would_be_wrong_are_refused_by_name(self):
        for change, words in (
            (lambda force: force.setNonbondedMethod(force.CutoffPeriodic), "CutoffPeriodic"),
            (lambda force: force.setNonbondedMethod(force.LJPME), "LJPME"),
            (
                lambda force: (
                    force.addGlobalParameter("x", 0),
                    force.addParticleParameterOffset("x", 0, 1, 0, 0),
                ),
                "parameter offsets",
            ),
            (lambda force: force.setIncludeDirectSpace(False), "includeDirectSpace"),
            (lambda force: force.setReciprocalSpaceForceGroup(2), "slow_group"),
            (lambda force: force.setParticleParameters(8, 0, -1, 1), "sigmas: the value at index 8"),
        ):
            system = self.water()
            change(nonbonded_of(system))
            with self.subTest(words), self.assertRaisesRegex(ValueError, words):
                farsum.openmm.replace(system)


if __name__ == "__main__":
    unittest.main()
