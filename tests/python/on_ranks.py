"""What every rank runs for test_mpi.py. All know the whole system, and each passes its share."""

import contextlib
import gc
import os
import pickle
import signal
import unittest
from unittest import mock

import farsum
import numpy as np
from farsum._library import library
from mpi4py import MPI
from sums import CHARGES, DIPOLES, FIELDS, POSITIONS, TARGETS, D, N, Q, SumTest, direct, force

WORLD = MPI.COMM_WORLD
RANK, LAST = WORLD.rank, WORLD.size - 1
EVERY = np.arange(N)
MINE = np.random.default_rng(1).permutation(N)[RANK :: WORLD.size]
CELL = [[1, 0, 0], [0.2, 1, 0], [0, 0.1, 1.1]]
PAIRS = np.stack([EVERY[:100], EVERY[:100] + 150], axis=1)
SCALES = np.resize([0, 0.5], len(PAIRS))


def all_on(rank, count=N):
    return np.arange(count if rank == RANK else 0)


def on_last(odd, usual):
    return odd if RANK == LAST else usual


def evaluate(rows=MINE, **options):
    return farsum.evaluate(POSITIONS[rows], Q[rows], comm=WORLD, leaf_size=8, **options)


def new_plan(**options):
    return farsum.Plan(POSITIONS[MINE], comm=WORLD, **options)


class RankTest(SumTest):
    def assert_share(self, values, rows, exact, tol=1e-6):
        self.assertEqual(values.shape, exact[rows].shape)
        shares = WORLD.allgather((values, exact[rows]))
        self.assert_close(*map(np.concatenate, zip(*shares, strict=True)), tol)

    def assert_shares(self, result, rows, exact, names=FIELDS[:2]):
        for name in names:
            self.assert_share(getattr(result, name), rows, exact[name])

    @contextlib.contextmanager
    def assert_all_raise(self, kind, pattern):
        with self.assertRaisesRegex(kind, pattern) as caught:
            yield
        self.assertEqual(len(set(WORLD.allgather(str(caught.exception)))), 1)


class Sums(RankTest):
    def test_each_rank_gets_its_own_rows(self):
        for rows in MINE, all_on(0), all_on(LAST):
            result = evaluate(rows, verify=True)
            self.assert_shares(result, rows, direct())
            self.assertLess(result.report.gradient_error, 1e-6)
            self.assertEqual(WORLD.allreduce(result.report.owned_points), N)

    def test_no_rank_has_a_particle(self):
        result = evaluate(EVERY[:0], outputs=("gradient", "energy"))
        self.assertEqual((result.gradient.shape, result.energy), ((0, 3), 0))

    def test_lennard_jones_terms_in_a_cell(self):
        options = {"cell": CELL, "cutoff": 0.3, "tol": 1e-8, "outputs": ("force", "energy")}
        sigmas, epsilons = np.full(N, 0.02), 1.0 + EVERY % 3
        whole = farsum.evaluate(POSITIONS, Q, sigmas=sigmas, epsilons=epsilons, exceptions=PAIRS, **options)
        for rows in MINE, all_on(LAST):
            terms = {
                "sigmas": sigmas[rows],
                "epsilons": epsilons[rows],
                "exceptions": PAIRS[RANK :: WORLD.size],
            }
            result = farsum.evaluate(POSITIONS[rows], Q[rows], comm=WORLD, indices=rows, **terms, **options)
            self.assert_share(result.force, rows, whole.force)
            self.assertAlmostEqual(result.energy / whole.energy, 1)

    def test_polarizable_multipoles_in_a_solvent(self):
        sites = np.stack(np.unravel_index(EVERY[:64], (4, 4, 4)), axis=1)
        x, every = 0.25 * sites + 0.05 * POSITIONS[:64], EVERY[:64]
        moments = Q[:64] / 3, D[:64] / 100, D[:64, :, None] * D[:64, None] / 3000
        of_atoms = {
            "frames": np.resize(["z_then_x", "bisector", "none"], 64),
            "frame_atoms": np.stack([(every + 1) % 64, (every + 6) % 64, 0 * every - 1], axis=1),
            "polarizabilities": np.full(64, 5e-4),
            "radii": 0.13 + 0.02 * (every % 3),
        }
        pairs = {
            "exclusions": np.stack([every[:-1], every[1:]], axis=1),
            "exclusion_scales": np.resize([[0, 0, 0], [0.4, 0.5, 1]], (63, 3)),
        }
        names = "force", "torque", "induced_dipoles", "born_radii"
        options = {"tol": 1e-8, "cavity": (0.1, 0.14, 0), "outputs": (*names, "energy")}
        whole = farsum.evaluate(x, *moments[:2], quadrupoles=moments[2], **of_atoms, **pairs, **options)
        for rows in MINE[MINE < 64], all_on(LAST, 64):
            q, d, quadrupoles = (each[rows] for each in moments)
            own = {name: each[rows] for name, each in of_atoms.items()} | on_last(pairs, {})
            result = farsum.evaluate(
                x[rows], q, d, quadrupoles=quadrupoles, comm=WORLD, indices=rows, **own, **options
            )
            self.assert_shares(result, rows, {name: getattr(whole, name) for name in names}, names)
            self.assertAlmostEqual(result.energy / whole.energy, 1)

    def test_vectors_dipoles_and_totals(self):
        outputs = (*FIELDS, "force", "energy", "virial")
        for rows in MINE, all_on(LAST):
            result = farsum.evaluate(
                POSITIONS[rows], CHARGES[:, rows], DIPOLES[:, rows], comm=WORLD, outputs=outputs
            )
            whole = farsum.evaluate(POSITIONS, CHARGES, DIPOLES, outputs=outputs, tol=1e-9)
            for k in range(len(CHARGES)):
                exact = direct(charges=CHARGES[k], dipoles=DIPOLES[k])
                self.assert_share(result.hessian[k], rows, exact["hessian"])
                self.assert_share(result.force[k], rows, force(exact, CHARGES[k], DIPOLES[k]))
            np.testing.assert_allclose(result.energy, whole.energy, rtol=1e-6)
            np.testing.assert_allclose(result.virial, whole.virial, atol=1e-6 * abs(whole.virial).max())

    def test_targets_on_one_rank_and_sources_on_another(self):
        rows = all_on(0, len(TARGETS))
        self.assert_shares(evaluate(all_on(LAST), targets=TARGETS[rows]), rows, direct(targets=TARGETS))

    def test_ranks_differ_in_what_they_pass(self):
        of_last = np.isin(EVERY, WORLD.bcast(MINE, LAST))
        lengths, chosen = np.where(of_last, abs(Q) / 20, 0), on_last(np.arange(5), None)
        result = farsum.evaluate(
            POSITIONS[MINE].tolist() if RANK else POSITIONS[MINE],
            Q[MINE],
            on_last(D[MINE], None),
            comm=WORLD,
            softening=on_last(lengths[MINE], None),
            softening_kernel="plummer",
            active=chosen,
            outputs=on_last(FIELDS, "gradient"),
            **on_last({"threads": 2, "prefactor": 2, "tol": 1e-6, "method": "fmm", "backend": "auto"}, {}),
        )
        exact = direct(dipoles=D * of_last[:, None], plummer=np.maximum(lengths[:, None], lengths))
        self.assert_share(result.gradient / on_last(2, 1), on_last(MINE[:5], MINE), exact["gradient"])
        if RANK == LAST:
            self.assert_close(result.hessian, 2 * exact["hessian"][MINE[:5]], 1e-5)

    def test_a_cell_and_exclusions_by_global_index(self):
        pairs = {"exclusions": PAIRS, "exclusion_scales": SCALES}
        for space in {}, {"cell": CELL}:
            whole = vars(farsum.evaluate(POSITIONS, Q, tol=1e-9, **pairs, **space))
            in_turn = np.array_split(EVERY, WORLD.size)[RANK]
            self.assert_shares(evaluate(in_turn, **on_last(pairs, {}), **space), in_turn, whole)
            spread = {name: value[RANK :: WORLD.size] for name, value in pairs.items()}
            spread["exclusions"] = spread["exclusions"] * 2**40
            self.assert_shares(evaluate(indices=MINE * 2**40, **spread, **space), MINE, whole)

    def test_a_refit_keeps_the_tree_while_the_indices_stay(self):
        for indices in (None, MINE):
            with new_plan(leaf_size=32, indices=indices) as plan:
                plan.move(POSITIONS[MINE] + 1e-9, refit=True)
                plan.move(POSITIONS[MINE], refit=True)
                result = plan.evaluate(Q[MINE])
                self.assertEqual(result.report.refits, 2)
                self.assert_shares(result, MINE, direct())
                plan.move(POSITIONS[MINE], indices=on_last(MINE + N, MINE), refit=True)
                self.assertEqual(plan.evaluate(Q[MINE]).report.refits, 0)

    def test_particles_migrate_with_their_indices(self):
        whole = vars(farsum.evaluate(POSITIONS, Q, tol=1e-9, exclusions=PAIRS))
        with new_plan(indices=MINE.astype(np.uint16), exclusions=on_last(PAIRS, None)) as plan:
            for rows in all_on(0)[::-1], MINE[::-1]:
                plan.move(POSITIONS[rows], indices=rows)
                self.assert_shares(plan.evaluate(Q[rows]), rows, whole)
            plan.move(POSITIONS[rows])
            plan.evaluate(Q[rows])
            plan.freeze()
            self.assert_shares(plan.evaluate(Q[rows]), rows, whole)

    def test_each_communicator_has_its_own_system(self):
        comm = WORLD.Split(RANK % 2)
        rows, scale = EVERY[comm.rank :: comm.size], 1 + RANK % 2
        with farsum.Plan(POSITIONS[rows], comm=comm) as plan:
            comm.Free()  # the plan has its own
            self.assert_share(plan.evaluate(scale * Q[rows]).gradient / scale, rows, direct()["gradient"])


class Failures(RankTest):
    def test_one_ranks_bad_keyword(self):
        for kind, name, value in (
            (TypeError, "colour", 1),
            (ValueError, "tol", "fine"),
            (ValueError, "threads", -1),
            (ValueError, "backend", "abacus"),
            (ValueError, "outputs", "heat"),
            (ValueError, "exclusions", [1, 2, 3]),
            (ValueError, "indices", [0.5] * len(MINE)),
            (ValueError, "indices", [0]),
            (ValueError, "softening", [1]),
            (ValueError, "cell", [1]),
        ):
            for call in evaluate, new_plan:
                with self.assert_all_raise(kind, f"^rank {LAST}: .*{name}"):
                    call(**on_last({name: value}, {}))

    def test_a_plan_outlives_one_ranks_bad_arrays(self):
        with new_plan() as plan:
            for spoil in (lambda array: array[..., :2]), (lambda array: array * np.nan):
                with self.assert_all_raise(ValueError, f"^rank {LAST}: positions"):
                    plan.move(on_last(spoil(POSITIONS[MINE]), POSITIONS[MINE]))
                plan.move(POSITIONS[MINE])
                with self.assert_all_raise(ValueError, f"^rank {LAST}: charges"):
                    plan.evaluate(on_last(spoil(Q[MINE]), Q[MINE]))
                self.assert_shares(plan.evaluate(Q[MINE]), MINE, direct())

    def test_one_rank_lacks_memory_before_or_after_the_sum(self):
        with new_plan(outputs="force") as plan:
            for victim in "farsum._kinds.Kind.empty", "farsum._evaluation.Evaluation._force":
                failing = on_last(mock.patch(victim, side_effect=MemoryError), contextlib.nullcontext())
                with self.assert_all_raise(MemoryError, f"^rank {LAST}: "), failing:
                    plan.evaluate(Q[MINE])

    def test_any_other_exception_is_an_error(self):
        class Unreadable:
            def __array__(self, *arguments, **keywords):
                raise OSError("the disc is gone")

        with self.assert_all_raise(farsum.Error, f"^rank {LAST}: OSError: the disc is gone"):
            farsum.Plan(on_last(Unreadable(), POSITIONS), comm=WORLD)

    @unittest.skipIf(LAST == 0, "one rank cannot disagree")
    def test_ranks_disagree(self):
        with self.assert_all_raise(farsum.Error, f"^rank {LAST} calls Plan with order"):
            evaluate(order=on_last(4, None))
        with self.assert_all_raise(ValueError, "tol"):
            evaluate(tol=on_last(1e-3, 1e-4))
        with self.assert_all_raise(farsum.Error, f"^rank {LAST} calls .*set_polarization while rank 0"):
            evaluate(polarizabilities=on_last(np.zeros(len(MINE)), None))
        with new_plan() as plan:
            with self.assert_all_raise(ValueError, "vectors"):
                plan.evaluate(CHARGES[: on_last(2, 3), MINE])
            with self.assert_all_raise(farsum.Error, f"^rank {LAST} calls move while rank 0 calls evaluate"):
                plan.move(POSITIONS) if RANK == LAST else plan.evaluate(Q[MINE])

    def test_what_is_no_communicator(self):
        for comm in "world", MPI.COMM_NULL, WORLD.Split(MPI.UNDEFINED):
            with self.assertRaisesRegex(ValueError, "^comm: expected an intracommunicator"):
                farsum.Plan(POSITIONS, comm=comm)

    def test_one_rank_lacks_the_library(self):
        farsum._library.mpi_library.cache_clear()
        elsewhere = on_last(mock.patch.object(library, "_name", "/nowhere/lib.so"), contextlib.nullcontext())
        with (
            self.assert_all_raise(farsum.Error, f"^rank {LAST}: comm: .*libfarsum_mpi.*pip install"),
            elsewhere,
        ):
            new_plan()


class Lives(RankTest):
    def test_a_dropped_plan_goes_once_all_ranks_have_dropped_it(self):
        gc.collect()
        new_plan().close()
        with mock.patch.object(library, "farsum_plan_destroy", wraps=library.farsum_plan_destroy) as destroy:
            plan = new_plan()
            result = plan.evaluate(Q[MINE])
            for rank in range(WORLD.size):
                self.assertEqual(destroy.call_count, rank)
                if rank == RANK:
                    del plan
                new_plan().close()
            self.assertEqual(destroy.call_count, WORLD.size + 1)
        self.assertEqual(WORLD.allreduce(result.report.owned_points), N)

    def test_one_rank_leaves_a_block_by_an_exception(self):
        with contextlib.suppress(KeyError), new_plan() as plan:
            if RANK == LAST:
                raise KeyError
            WORLD.Barrier()
        if RANK == LAST:
            WORLD.Barrier()
        with self.assertRaisesRegex(ValueError, "closed"):
            plan.evaluate(Q[MINE])

    def test_a_plan_stays_in_its_process(self):
        with new_plan() as plan:
            with self.assertRaisesRegex(TypeError, "cannot be pickled"):
                pickle.dumps(plan)
            if (child := os.fork()) == 0:
                status = 1
                try:
                    signal.alarm(20)
                    with self.assertRaisesRegex(ValueError, "MPI does not survive a fork"):
                        plan.evaluate(Q[MINE])
                    with self.assertRaisesRegex(farsum.Error, "MPI does not survive a fork"):
                        new_plan()
                    plan.close()
                    self.assert_fields(farsum.evaluate(POSITIONS, Q), direct())
                    status = 0
                finally:
                    os._exit(status)
            self.assertEqual(os.waitpid(child, 0)[1], 0)
            self.assert_shares(plan.evaluate(Q[MINE]), MINE, direct())


def outlive_mpi():
    closed, collected, kept = (new_plan() for _ in range(3))
    result = collected.evaluate(Q[MINE])
    MPI.Finalize()
    for call in lambda: kept.evaluate(Q[MINE]), new_plan:
        with unittest.TestCase().assertRaisesRegex(farsum.Error, "has been finalised"):
            call()
    closed.close()
    del collected
    assert result.report.method == "direct"
    return kept


if __name__ == "__main__":
    if not unittest.main(exit=False, failfast=True).result.wasSuccessful():
        WORLD.Abort(1)  # the others may be waiting for this rank
    still_open = outlive_mpi() if WORLD.size == 2 else new_plan()
