"""Both adapters against REBOUND's own direct sum. The C one is compiled here, with REBOUND's headers."""

import ctypes
import gc
import itertools
import os
import shlex
import subprocess
import sys
import tempfile
import unittest
import weakref
from pathlib import Path

import numpy as np

try:
    import rebound
except ImportError:
    print("skipped without REBOUND")
    sys.exit(77)

import farsum.rebound
from farsum._library import library

ROOT = Path(__file__).resolve().parents[2]


def compile_adapter(output, compiler, *flags):
    folders = ["-I", ROOT / "include", "-I", ROOT / "bindings/rebound"]
    folders += ["-isystem", Path(rebound.__file__).parents[1] / "src"]
    command = [*shlex.split(compiler), "-Wall", "-Wextra", "-Werror", "-fPIC", *folders, *flags]
    subprocess.run([*command, ROOT / "tests/gravity/adapter.c", "-o", output], check=True)


def cluster(count, integrator="leapfrog", **settings):
    random = np.random.default_rng(count)
    sim = rebound.Simulation()
    sim.integrator = integrator
    for x, y, z, vx, vy, vz in random.normal(size=(count, 6)):
        sim.add(m=random.uniform(1, 2) / count, x=x, y=y, z=z, vx=vx / 3, vy=vy / 3, vz=vz / 3)
    for name, value in settings.items():
        setattr(sim, name, value)
    return sim


def accelerations(sim):
    rebound.clibrebound.reb_simulation_update_acceleration(ctypes.byref(sim))
    sim.process_messages()
    return np.array([(p.ax, p.ay, p.az) for p in sim.particles])


def state(sim):
    return np.array([p.xyz + p.vxyz for p in sim.particles])


class Checks:
    def pair(self, *arguments, **settings):
        ours, theirs = cluster(*arguments, **settings), cluster(*arguments, **settings)
        self.attach(ours, 1e-12)
        return ours, theirs

    def assert_same_state(self, ours, theirs):
        self.assertEqual(ours.gravity, "custom")
        np.testing.assert_allclose(state(ours), state(theirs), rtol=0, atol=1e-10)

    def test_the_tree_meets_the_tolerance(self):
        ours, theirs = (cluster(8000, G=2.5, softening=0.01) for _ in range(2))
        attached = self.attach(ours, 1e-3)
        result, exact = accelerations(ours), accelerations(theirs)
        errors = np.linalg.norm(result - exact, axis=1) / np.linalg.norm(exact, axis=1)
        self.assertLess(np.sqrt(np.mean(errors**2)), 1e-3)
        self.assertGreater(self.translations(attached), 0)

    def test_test_particles_and_terms_left_out(self):
        ours, theirs = self.pair(7, G=3.0, softening=0.2)
        for setting in itertools.product((0, 1, 2, 3, 7, -1), (0, 1), (0, 1, 2)):
            for sim in ours, theirs:
                sim.N_active, sim.testparticle_type, sim.gravity_ignore = setting
            result, exact = accelerations(ours), accelerations(theirs)
            np.testing.assert_allclose(result, exact, rtol=0, atol=1e-11, err_msg=str(setting))

    def test_one_or_two_particles(self):
        for count, ignored in itertools.product((1, 2), (0, 1, 2)):
            ours, theirs = self.pair(count, gravity_ignore=ignored)
            np.testing.assert_allclose(accelerations(ours), accelerations(theirs), rtol=1e-11)

    def test_changes_between_steps(self):
        ours, theirs = self.pair(20, dt=0.01)
        for sim in ours, theirs:
            sim.steps(2)
            sim.softening, sim.G = 0.3, 2
            sim.steps(2)
            for i in range(300):
                sim.add(m=0.01, x=np.sin(i), y=np.cos(i), z=i / 100)
            sim.steps(2)
            sim.remove(3)
            sim.softening = -0.1
            sim.steps(2)
        self.assert_same_state(ours, theirs)

    def test_integrators_with_additional_forces(self):
        def push(pointer):
            pointer.contents.particles[2].ax += 0.1

        for integrator in "leapfrog", "ias15", "whfast", "saba", "bs", "janus":
            with self.subTest(integrator):
                ours, theirs = self.pair(5, integrator, dt=0.01, additional_forces=push)
                for sim in ours, theirs:
                    sim.integrate(0.05)
                self.assert_same_state(ours, theirs)

    def test_refusals_leave_the_gravity_alone(self):
        varied = cluster(3)
        varied.add_variation()
        for message, sim, tol in [
            ("ghost boxes", cluster(3, N_ghost_y=1), 1e-6),
            ("variational", varied, 1e-6),
            ("computes gravity itself", cluster(3, "mercurius"), 1e-6),
            ("tol", cluster(3), 0.5),
        ]:
            with self.assertRaisesRegex((ValueError, RuntimeError), message):
                self.attach(sim, tol)
            self.assertEqual(sim.gravity, "basic")

    def test_a_failure_stops_the_integration_and_can_be_mended(self):
        for integrator in "leapfrog", "ias15":
            sim, _ = self.pair(5, integrator, dt=0.01)
            sim.N_ghost_x = 1
            with self.assertRaisesRegex(RuntimeError, "farsum: ghost boxes"):
                sim.steps(100)
            self.assertEqual(sim.steps_done, 1)
            sim.N_ghost_x, sim.particles[1].m, sim.dt = 0, np.nan, 0.01
            with self.assertRaisesRegex(RuntimeError, "farsum: charges"):
                sim.integrate(1)
            sim.particles[1].m = 0.1
            sim.integrate(0.1)
            self.assertAlmostEqual(sim.t, 0.1)
            self.assertTrue(np.isfinite(state(sim)).all())

    def test_attaching_again_after_a_new_integrator(self):
        ours, theirs = self.pair(5, dt=0.01)
        ours.integrator = theirs.integrator = "whfast"
        self.attach(ours, 1e-12)
        gc.collect()
        for sim in ours, theirs:
            sim.steps(3)
        self.assert_same_state(ours, theirs)


class FromPython(Checks, unittest.TestCase):
    def attach(self, sim, tol):
        return farsum.rebound.attach(sim, tol=tol, backend="cpu")

    def translations(self, gravity):
        return gravity.report.m2l_pairs

    def test_the_plan_goes_with_the_simulation(self):
        sim = cluster(3)
        gravity = weakref.ref(self.attach(sim, 1e-6))
        sim.steps(1)
        self.assertIsNotNone(gravity())
        del sim
        gc.collect()
        self.assertIsNone(gravity())

    def test_keywords_that_belong_to_the_simulation(self):
        with self.assertRaisesRegex(TypeError, "softening"):
            farsum.rebound.attach(cluster(3), softening=0.1)


class FromC(Checks, unittest.TestCase):
    @classmethod
    def setUpClass(cls):
        for needed in library, rebound.clibrebound:
            ctypes.CDLL(needed._name, ctypes.RTLD_GLOBAL)
        with tempfile.TemporaryDirectory() as folder:
            compile_adapter(f"{folder}/adapter.so", os.environ.get("CC", "cc"), "-std=c11", "-shared")
            cls.adapter = ctypes.CDLL(f"{folder}/adapter.so")
        cls.adapter.attach.restype = ctypes.c_void_p

    def attach(self, sim, tol):
        plan = self.adapter.attach(ctypes.byref(sim), ctypes.c_double(tol))
        sim.process_messages()
        self.assertTrue(plan)
        return plan

    def translations(self, plan):
        m2l_pairs, value = 7, ctypes.c_double()
        self.assertEqual(library.farsum_report(plan, m2l_pairs, value), 0)
        return value.value

    def test_where_extras_is_taken(self):
        sim, owner = cluster(4, extras=1), cluster(4)
        with self.assertRaisesRegex(RuntimeError, "extras is in use"):
            self.attach(sim, 1e-6)
        plan = ctypes.c_void_p(self.attach(owner, 1e-12))
        self.assertEqual(self.adapter.gravity(ctypes.byref(sim), plan), 0)
        np.testing.assert_allclose(
            [(p.ax, p.ay, p.az) for p in sim.particles], accelerations(cluster(4)), 1e-11
        )

    def test_the_header_is_also_cxx(self):
        compile_adapter(os.devnull, os.environ.get("CXX", "c++"), "-fsyntax-only", "-xc++", "-Drestrict=")


if __name__ == "__main__":
    unittest.main()
