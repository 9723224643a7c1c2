"""Quadrupoles and polarization from Python, and OpenMM with farsum in place of AMOEBA's multipoles."""

import pickle
import tempfile
import unittest
from pathlib import Path

import farsum
import numpy as np
from test_force_fields import context_for, plain

try:
    import openmm
    from openmm import app
except ImportError:
    openmm = None

RNG = np.random.default_rng(2)
X = (np.indices((3, 3, 3)).reshape(3, -1).T + RNG.uniform(0.3, 0.7, (27, 3))) / 4
Q, D, MOMENTS = RNG.normal(size=27), RNG.normal(0, 0.02, (27, 3)), RNG.normal(0, 1e-3, (27, 3, 3))
VOLUMES = RNG.uniform(2e-4, 1e-3, 27)


class Keywords(unittest.TestCase):
    def test_a_quadrupole_is_half_the_second_moments_of_its_charges(self):
        arm, targets = RNG.normal(0, 1e-4, 3), X + 1
        names = ("potential", "gradient", "hessian", "third")
        charges = farsum.evaluate([arm, -arm, 0 * arm], [1, 1, -2], targets=targets, outputs=names, tol=1e-12)
        skewed = np.outer(arm, arm) + 1e-8 * np.cross(np.eye(3), [1, 2, 3])
        point = farsum.evaluate([[0, 0, 0]], quadrupoles=[skewed], targets=targets, outputs=names)
        for name in names:
            wanted = getattr(charges, name)
            np.testing.assert_allclose(getattr(point, name), wanted, atol=1e-5 * abs(wanted).max())
        self.assertEqual(point.third.shape, (27, 3, 3, 3))

    def test_force_torque_and_energy_follow_from_the_field(self):
        symmetric = (MOMENTS + MOMENTS.transpose(0, 2, 1)) / 2
        third = np.empty((2, 27, 3, 3, 3), "f")
        both = farsum.evaluate(
            X, [Q, -Q], [D, -D], quadrupoles=[MOMENTS, -MOMENTS], prefactor=3, out={"third": third},
            outputs=("potential", "gradient", "hessian", "force", "torque", "energy"),
        )  # fmt: skip
        potential, gradient, hessian = both.potential[0], both.gradient[0], both.hessian[0]
        pull = Q[:, None] * gradient + np.einsum("iab,ib->ia", hessian, D)
        pull += np.einsum("iabc,ibc->ia", third[0], symmetric)
        energy = Q @ potential + (D * gradient).sum() + (symmetric * hessian).sum()
        np.testing.assert_allclose(both.force, [-pull] * 2, atol=1e-5)
        np.testing.assert_allclose(both.energy, energy / 2, rtol=1e-12)
        np.testing.assert_allclose(
            both.torque[1], np.cross(gradient, D) + 2 * np.cross(hessian, symmetric).sum(1)
        )

    def test_induced_dipoles_solve_their_equation(self):
        options = {"polarizabilities": VOLUMES, "dampings": 0, "tol": 1e-10, "prefactor": 5}
        with farsum.Plan(X, outputs=("induced_dipoles", "energy_terms"), **options) as plan:
            for _ in range(3):  # a call that repeats takes a shorter way
                found = plan.evaluate(Q, D)
            guessed = plan.evaluate(Q, D, induced_guess=found.induced_dipoles)
        whole, permanent = (-farsum.evaluate(X, Q, D + each).gradient for each in (found.induced_dipoles, 0))
        np.testing.assert_allclose(found.induced_dipoles, VOLUMES[:, None] * whole, atol=1e-10)
        np.testing.assert_allclose(found.energy_terms[1], -2.5 * (found.induced_dipoles * permanent).sum())
        self.assertLess(guessed.report.iterations, found.report.iterations / 3)

    def test_frames_by_name_also_at_targets(self):
        atoms, local = [[1, 2, -1], [0, -1, -1], [-1, -1, -1]], np.tile([1.0, 0, 2], (3, 1))
        x, names = [[0, 0, 0], [0, 3, 0], [0, 1, 1]], ["z_then_x", "z_only", "none"]
        found = farsum.evaluate(x, None, local, frames=names, frame_atoms=atoms, targets=X + 4)
        wanted = farsum.evaluate(x, None, [[0, 2, 1], [1, -2, 0], [1, 0, 2]], targets=X + 4)
        np.testing.assert_allclose(found.potential, wanted.potential, rtol=1e-12)

    def test_refusals_name_the_keyword(self):
        for words, options in {
            "tholes: it needs polarizabilities": {"tholes": 0.39},
            "cavity: it needs radii": {"cavity": (1, 0, 0)},
            "frames: expected": {"frames": "sideways", "frame_atoms": np.zeros((27, 3), int)},
            "frame_atoms: expected the shape": {"frames": "none", "frame_atoms": [1, 2, 3]},
            "quadrupoles: expected the shape": {"quadrupoles": np.zeros((27, 6))},
            "polarizabilities: there are 3, for 27": {"polarizabilities": [1, 1, 1]},
            "not together with virial": {"quadrupoles": MOMENTS, "outputs": "virial"},
            "not together with a batch": {"quadrupoles": MOMENTS, "batch": [0] * 27},
            "born_radii: the plan has no solvent": {"outputs": "born_radii"},
        }.items():
            with self.subTest(words), self.assertRaisesRegex(ValueError, words):
                farsum.evaluate(X, Q, **options)
        with self.assertRaisesRegex(farsum.Error, "no minimum"):
            farsum.evaluate(X, Q, polarizabilities=100 * VOLUMES, dampings=0, outputs="energy")


def force_of(system, kind):
    return next(force for force in system.getForces() if isinstance(force, kind))


def keep_multipoles_only(system):
    for index in reversed(range(system.getNumForces())):
        if not any(each in type(system.getForce(index)).__name__ for each in ("Multipole", "Kirkwood")):
            system.removeForce(index)


@unittest.skipUnless(openmm, "there is no OpenMM")
class Replace(unittest.TestCase):
    def test_a_solvent_refuses_other_units_than_nm(self):
        options = {"radii": np.full(27, 0.12), "outputs": "energy"}
        in_nm = farsum.evaluate(X * openmm.unit.nanometer, Q, **options)
        self.assertEqual(in_nm.energy, farsum.evaluate(X, Q, descreening_scales=0.69, **options).energy)
        with self.assertRaisesRegex(ValueError, "in angstrom, but a solvent's lengths are in nm"):
            farsum.evaluate(10 * X * openmm.unit.angstrom, Q, **options)

    @classmethod
    def setUpClass(cls):
        structure = app.PDBFile(str(Path(app.__file__).parent / "data" / "test.pdb"))
        cls.peptide = app.Modeller(structure.topology, structure.positions)
        cls.peptide.delete(
            [each for each in structure.topology.residues() if each.name.upper() in ("HOH", "CL")]
        )
        cls.protein = app.ForceField("amoeba2018.xml", "amoeba2018_gk.xml").createSystem(
            cls.peptide.topology, polarization="mutual", mutualInducedTargetEpsilon=1e-7
        )
        keep_multipoles_only(cls.protein)

    def assert_same(self, system, positions, platform="Reference", **options):
        ours, theirs = (
            context.getState(energy=True, forces=True)
            for context in (
                context_for(farsum.openmm.replace(system, **options), positions, platform=platform),
                context_for(system, positions),
            )
        )
        forces = plain(theirs.getForces(asNumpy=True))
        self.assertLess(
            np.linalg.norm(plain(ours.getForces(asNumpy=True)) - forces), 1e-5 * np.linalg.norm(forces)
        )
        self.assertAlmostEqual(ours.getPotentialEnergy() / theirs.getPotentialEnergy(), 1, delta=1e-6)

    def test_a_protein_in_solvent_with_its_cavity(self):
        self.assertTrue(force_of(self.protein, openmm.AmoebaGeneralizedKirkwoodForce).getIncludeCavityTerm())
        self.assert_same(self.protein, self.peptide.positions)

    def test_direct_polarization_and_other_descreening(self):
        system = pickle.loads(pickle.dumps(self.protein))
        force_of(system, openmm.AmoebaMultipoleForce).setPolarizationType(openmm.AmoebaMultipoleForce.Direct)
        solvent = force_of(system, openmm.AmoebaGeneralizedKirkwoodForce)
        solvent.setDescreenOffset(0.03)
        for atom in range(0, solvent.getNumParticles(), 7):
            charge, radius, scale, descreening, _ = solvent.getParticleParameters(atom)
            solvent.setParticleParameters(
                atom, charge, radius, scale, descreening * (0.8 + atom % 3 * 0.3), 0
            )
        self.assert_same(system, self.peptide.positions)

    def test_water_in_a_cell_through_the_plugin(self):
        model = app.Modeller(app.Topology(), [])
        model.addSolvent(app.ForceField("tip3p.xml"), boxSize=openmm.Vec3(1.9, 1.9, 1.9))
        system = app.ForceField("amoeba2018.xml").createSystem(
            model.topology, nonbondedMethod=app.PME, nonbondedCutoff=0.95, polarization="direct"
        )
        keep_multipoles_only(system)
        force_of(system, openmm.AmoebaMultipoleForce).setPMEParameters(4.2, 96, 96, 96)
        names = [openmm.Platform.getPlatform(i).getName() for i in range(openmm.Platform.getNumPlatforms())]
        with tempfile.TemporaryDirectory() as folder:
            plugin = farsum.openmm.build_plugin(Path(folder) / "plugin.so")
            platform = "CUDA" if "CUDA" in names and farsum.device_count() else "Reference"
            self.assert_same(system, model.positions, platform, plugin=plugin)

    def test_settings_that_would_be_wrong_are_refused_by_name(self):
        multipoles, solvent = openmm.AmoebaMultipoleForce, openmm.AmoebaGeneralizedKirkwoodForce
        for words, kind, change in (
            ("extrapolated", multipoles, lambda force: force.setPolarizationType(force.Extrapolated)),
            ("PME", multipoles, lambda force: force.setNonbondedMethod(force.PME)),
            ("tanh", solvent, lambda force: force.setTanhRescaling(True)),
            ("neck", solvent, lambda force: force.setParticleParameters(0, 0, 0.1, 0.7, 0.1, 0.1)),
            ("solute dielectric", solvent, lambda force: force.setSoluteDielectric(2)),
            ("force group", solvent, lambda force: force.setForceGroup(5)),
        ):
            system = pickle.loads(pickle.dumps(self.protein))
            change(force_of(system, kind))
            with self.subTest(words), self.assertRaisesRegex(ValueError, words):
                farsum.openmm.replace(system)
        with self.assertRaisesRegex(ValueError, "slow_group"):
            farsum.openmm.replace(self.protein, slow_group=1)


if __name__ == "__main__":
    unittest.main()
