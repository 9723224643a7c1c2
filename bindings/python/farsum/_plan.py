"""The two ways to sum."""

from __future__ import annotations

import contextlib
import enum
import functools
import weakref
from collections.abc import Callable, Iterable
from threading import get_ident
from typing import TYPE_CHECKING, Any, NoReturn

from ._cell import periodic_flags, vectors_of
from ._evaluation import DEFAULT_OUTPUTS, Evaluation, output_names
from ._handle import NO_POINTS, Handle
from ._kinds import NUMPY, Foreign, torch_is_tracing
from ._library import BACKENDS, SOFTENING_KERNELS, Error
from ._molecules import part_to_sum
from ._options import Options, Processor, alike_on_all_ranks, given_options, settings
from ._points import Counts, Points
from ._repeat import Call, Doubt, RepeatMove, RepeatSum, move_call, sum_call
from ._result import Result
from ._scalars import choice
from ._team import team_of
from ._units import Unit

if TYPE_CHECKING:
    from typing_extensions import Unpack


class _Default(enum.Enum):
    KEPT = enum.auto()

    def __repr__(self) -> str:
        return "<the plan's>"


KEPT = _Default.KEPT


class Plan:
    """A tree over `positions` (N, 3), with its memory, for many sums.

    Arrays may be anything that NumPy takes, or belong to CuPy, PyTorch or JAX; those on a GPU stay there.
    Lengths with units are converted to the unit of the first positions, and results are plain numbers.
    Threads that share a plan take turns. `close`, or the end of a `with` block, frees the memory at once.

    Keyword Args:
        tol: The rms of each point's relative error, from 1e-12 to 1e-2; default 1e-6.
        order: In place of `tol`, a fixed expansion order with no error control.
        precision: With `order`, "double" (default) or "single".
        l2_bound: If true, `tol` also bounds each output's relative L2 error.
        verify: Measure the error at this many points (True: 1000), and recompute a result that misses.
        prefactor: Multiplies every output; default 1.
        method: "fmm" (default), "treecode" or "direct".
        backend: "auto" (default), "cpu" or "cuda".
        device: The GPU's number; by default that of the arrays, or else the current one.
        threads: Host threads; by default OpenMP's number.
        leaf_size: Cells with more particles are split; by default the library chooses.
        expected_vectors: How many charge vectors the tree is tuned for; default 1.
        targets: (M, 3) points to evaluate at, in place of the sources.
        softening: A Plummer-equivalent length, or (N,) of them. A pair uses the larger of its two.
        target_softening: A length or (M,) of them for `targets`; by default a single `softening`, or 0.
        softening_kernel: "spline" (default), "plummer", or "gaussian" for charges of those widths.
        cell: (3, 3) with a lattice vector in each row, or the three edges of a box. The sum is then Ewald's,
            with tin-foil boundaries and a background that neutralises any net charge.
        periodic: Three bools: the rows of `cell` that repeat; default all. Two make a slab, one a wire.
        batch: (N,) integers from 0, in any order: each particle's system. Systems do not interact. `cell` may
            then be (B, 3, 3) and `periodic` (B, 3), and each system gets its own energy and virial.
        batch_size: B; by default that of `cell` or `periodic`, or else the highest in `batch` plus one.
        exclusions: (K, 2) indices of pairs to leave out, on their nearest images. They stay through `move`.
        exclusion_scales: A factor, or (K,) of them, to multiply those pairs by; default 0.
        sigmas, epsilons, combination, types, lennard_jones_table, exceptions, exception_sigmas,
        exception_epsilons, cutoff, modifier, switch_distance, dispersion_correction, split, split_distance:
            Lennard-Jones terms and multiple time steps, as doc/force_fields.md explains.
        frames, frame_atoms, polarization, polarizabilities, tholes, dampings, solvent_dielectric, radii,
        descreening_radii, descreening_scales, descreening_offset, cavity: Polarizable multipoles and their
            solvent, as doc/polarization.md explains.
        active, outputs, out, part, quadrupoles, induced_guess: Defaults for the method `evaluate`.
        comm: An mpi4py intracommunicator, whose ranks each pass their own part of one system. Every call is
            then collective, and what one rank raises all do.
        indices: With `comm`, the (N,) global indices by which pairs and frames name this rank's sources; by
            default they count through rank 0's, then rank 1's, and so on.

    Raises:
        ValueError: An argument has a wrong shape or value; the message names it.
        MemoryError: On the host or the GPU.
        farsum.Error: There is no such GPU, CUDA or MPI failed, or the tolerance cannot be met.
    """

    def __init__(self, positions: Any, **options: Unpack[Options]) -> None:
        self._counts: Counts | None = None  # if known
        self._kind = NUMPY  # of the points
        self._unit: Unit | None = None  # of the first positions that had one
        # The latest of each, if it may be repeated. Each is taken out while in use, so a failure drops it.
        self._move: RepeatMove | None = None
        self._sum: RepeatSum | None = None
        self._outlines: dict[str, object] = {}
        self._handle = Handle(team_of(options.get("comm")))
        # Not at exit, when CUDA may be gone and a daemon thread may hold the lock.
        weakref.finalize(self, self._handle.leave).atexit = False
        # Ranks that differ in this would call different setters.
        with self._handle.together("Plan with tol" if options.get("order") is None else "Plan with order"):
            self._given = given = given_options(options)
            given["outputs"] = output_names(given.get("outputs", DEFAULT_OUTPUTS))
            self._kernel = choice(
                "softening_kernel", given.get("softening_kernel", "spline"), SOFTENING_KERNELS
            )
            self._periodic = (
                None if "batch" in given else periodic_flags(given.get("periodic"), "cell" in given)
            )
            self._processor = Processor(given)
            calls = settings(given)
        for setter, arguments in alike_on_all_ranks(calls, self._handle.team).items():
            self._handle.call(setter, *arguments)
        self.move(positions)

    def move(
        self,
        positions: Any,
        *,
        targets: Any = KEPT,
        softening: Any = KEPT,
        target_softening: Any = KEPT,
        cell: Any = KEPT,
        periodic: Any = KEPT,
        batch: Any = KEPT,
        batch_size: Any = KEPT,
        indices: Any = KEPT,
        refit: bool = False,
    ) -> None:
        """Builds a new tree in the same memory. N may change.

        `refit` says that these are the same particles in the same order, moved a little. The plan then keeps
        what it can of the step before. The tolerance holds all the same, but the bits depend on history.

        A keyword that is left out keeps its latest argument, and an array is then read again as it is now.
        None removes it. `target_softening` goes when the targets go. The exclusions stay.

        After a ValueError the plan still has its earlier points, unless it had taken a new cell or a new
        single softening length before it refused the rest, or has a `comm`. It must then be moved again.
        """
        handle, given = self._handle, self._given
        with handle.lock:
            if target_softening is KEPT:
                target_softening = None if targets is None else given.get("target_softening")
            targets = given.get("targets") if targets is KEPT else targets
            softening = given.get("softening") if softening is KEPT else softening
            cell = given.get("cell") if cell is KEPT else cell
            indices = given.get("indices") if indices is KEPT else indices
            if batch_size is KEPT:
                batch_size = None if batch is None else given.get("batch_size")
            same_flags = periodic is KEPT and given.get("batch") is None
            batch = given.get("batch") if batch is KEPT else batch
            periodic = given.get("periodic") if periodic is KEPT else periodic
            plain = same_flags and batch is None and batch_size is None and indices is None
            call = move_call(positions, targets, softening, target_softening, cell)
            repeat, self._move = self._move, None
            if repeat and plain and repeat.adapt(self._state(), call, handle):
                handle.settle_report()
                handle.set("set_refit", bool(refit))
                if cell is not None:
                    handle.set("set_cell", vectors_of(cell), self._periodic)
                self._counts, self._move = self._build_tree("set_softened_points", repeat.arguments), repeat
                given["targets"], given["cell"] = targets, cell
                given["softening"], given["target_softening"] = softening, target_softening
                return
            with handle.together("move"):
                if indices is not None and not handle.team.distributed:
                    raise ValueError("indices: they name sources across ranks, and there is no comm")
                if batch is not None and handle.team.distributed:
                    raise ValueError(
                        "batch: ranks with a comm sum one system; give each its own batch instead"
                    )
                flags = self._periodic
                if not same_flags:
                    flags = None if batch is not None else periodic_flags(periodic, cell is not None)
                on_host, batching = given.get("backend") == "cpu", (batch, batch_size, periodic)
                points = Points(
                    positions,
                    targets,
                    softening,
                    target_softening,
                    cell,
                    indices,
                    self._unit,
                    on_host,
                    batching,
                )
                if "radii" in given and points.unit and str(points.unit) not in ("nm", "nanometer"):
                    raise ValueError(
                        f"positions: they are in {points.unit}, but a solvent's lengths are in nm"
                    )
                scope = points.kind.scope()
                with scope:
                    arguments = points.arguments()
                    stream, owner = points.kind.stream()
                handle.settle_report()
            with scope:
                handle.begin(stream, owner, self._processor.threads)
                handle.set("set_refit", bool(refit))
                self._set_points(points, flags, arguments)
            given["batch"], given["batch_size"], given["periodic"], self._periodic = *batching, flags
            given["targets"], given["cell"], given["indices"] = targets, cell, indices
            given["softening"], given["target_softening"] = softening, target_softening
            self._unit = points.unit
            if not points.batch and self._may_repeat("move", (self._counts, call[0])):
                with contextlib.suppress(Doubt):
                    self._move = RepeatMove(self._state(), call, stream, points)

    def _may_repeat(self, step: str, outline: object) -> bool:
        """Keeping a call takes time, so it is done only for the second in a row with the same outline."""
        if self._unit or self._handle.team.distributed or isinstance(self._kind, Foreign):
            return False
        earlier, self._outlines[step] = self._outlines.get(step), outline
        return outline == earlier

    def _state(self) -> object:
        """All that a move or a sum depends on, besides its arguments and the stream."""
        return self._handle.changes, self._counts, self._kind, self._unit, get_ident()

    def _set_points(self, points: Points, flags: object, arguments: tuple[object, ...]) -> None:
        handle, kind = self._handle, points.kind
        backend, device = self._processor.backend_and_device(kind.gpu)
        handle.set("set_device", device)
        handle.set("set_backend", backend)
        handle.set("set_cell", points.cell, flags)
        handle.set("set_softening", self._kernel, points.common_length)
        if handle.team.distributed:
            handle.call("mpi_set_indices", points.n_sources, points.indices)
        self._build_tree("set_batch" if points.batch else "set_softened_points", arguments)
        with handle.together("move"):
            if kind.gpu is not None and not kind.shares_stream:
                handle.item("tree_seconds")  # waits
        self._kind, self._counts = kind, points.counts

    def _build_tree(self, setter: str, arguments: tuple[object, ...]) -> Counts | None:
        """Leaves the counts unknown, and returns the earlier ones."""
        # An interrupt may come just after the call, and old counts would then let a sum overrun its arrays.
        earlier, self._counts = self._counts, None
        try:
            self._handle.call(setter, *arguments)
        except ValueError:
            self._counts = earlier
            raise
        return earlier

    def evaluate(
        self,
        charges: Any = None,
        dipoles: Any = None,
        *,
        active: Any = KEPT,
        outputs: str | Iterable[str] | None = None,
        out: Any = KEPT,
        part: str | None = None,
        quadrupoles: Any = KEPT,
        induced_guess: Any = KEPT,
    ) -> Result:
        """Sums over the plan's points. The keywords replace the plan's for this call only.

        Args:
            charges: (N,), or (K, N) for K sums in one call. May be None if there are dipoles.
            dipoles: (N, 3), or (K, N, 3).
            active: Indices (not negative) or a boolean mask of the points to evaluate at; None for all.
            outputs: Names among "potential", "gradient", "hessian", "force", "energy", "virial" and the
                others of `Result`; by default the first two. `active` allows no totals, and targets no force.
            out: Arrays of float64 or float32 to write to, which overlap no other argument: a dict by
                output name, an earlier `Result`, or arrays in the order of `outputs`.
            part: With a `split`: "all" (default), "fast" or "slow".
            quadrupoles: (N, 3, 3), or (K, N, 3, 3): half the second moments. Their trace is ignored.
            induced_guess: Like `dipoles`: where the search for the induced dipoles starts.

        Returns:
            Float64 arrays of the arguments' library, on their device and ordered on its current stream.
            JAX without jax_enable_x64 gets float32, and so no `tol` below 1e-6.
        """
        handle, given = self._handle, self._given
        active = given.get("active") if active is KEPT else active
        out = given.get("out") if out is KEPT else out
        quadrupoles = given.get("quadrupoles") if quadrupoles is KEPT else quadrupoles
        guess = given.get("induced_guess") if induced_guess is KEPT else induced_guess
        with handle.lock:
            call = sum_call(charges, dipoles, active, outputs, out, part)
            repeat, self._sum = self._sum, None
            if repeat and quadrupoles is None and guess is None and repeat.adapt(self._state(), call, handle):
                arrays = repeat.outputs(call)
                handle.settle_report()
                handle.call("run", *repeat.arguments)
                self._sum = repeat
                return Result(handle.promise_report(), **repeat.complete(call, arrays))
            return self._run(
                functools.partial(
                    self._evaluation, charges, dipoles, active, outputs, out, quadrupoles, guess
                ),
                call,
                part,
            )

    def _evaluation(
        self, charges: Any, dipoles: Any, active: Any, outputs: Any, out: Any, *moments: Any
    ) -> Evaluation:
        names = self._given["outputs"] if outputs is None else output_names(outputs)
        return Evaluation(charges, dipoles, active, names, out, *moments)

    def _run(
        self, prepare: Callable[[], Evaluation], call: Call | None = None, part: str | None = None
    ) -> Result:
        handle, given = self._handle, self._given
        with handle.lock:
            with handle.together("evaluate"):
                evaluation = prepare()
                evaluation.part = part_to_sum(part, given)
                if self._counts is None:
                    raise Error(NO_POINTS)
                on_host = self._kind.gpu is None and given.get("backend") != "cuda"
                evaluation.match_points(self._unit, on_host)
                kind = evaluation.kind(self._kind)
                scope = kind.scope()
                with scope:
                    job = evaluation.job(*self._counts, kind)
                    stream, owner = kind.stream()
                if "tol" in given:
                    evaluation.check_floats_hold(given["tol"])
                handle.settle_report()
            with scope:
                handle.begin(stream, owner, self._processor.threads)
                handle.run(job)
                shapes = [array.shape for array in evaluation.arrays]
                if (
                    call
                    and not evaluation.is_multipolar
                    and self._may_repeat("evaluate", (self._state(), call[0], shapes))
                ):
                    with contextlib.suppress(Doubt):
                        self._sum = RepeatSum(self._state(), call, stream, evaluation, job, kind)
                with handle.together("evaluate"):
                    if kind.gpu is not None and not kind.shares_stream:
                        handle.item("store_seconds")  # waits
                    return Result(handle.promise_report(), **evaluation.outputs(kind))

    def freeze(self, frozen: bool = True) -> None:
        """Stops adapting to the charges, so that results are linear in them, as iterative solvers need.

        The plan keeps the choices of its latest evaluation, so evaluate typical charges first.
        """
        with self._handle.lock:
            with self._handle.together("freeze"):
                frozen = bool(frozen)
            self._handle.call("set_frozen", frozen)

    def close(self) -> None:
        """Frees the plan's memory. Its results stay valid."""
        self._handle.close()

    def __enter__(self) -> Plan:
        return self

    def __exit__(self, kind: object, *exception: object) -> None:
        if kind is None:
            self.close()
        else:  # other ranks may not have raised, and so never come here
            self._handle.leave()

    def __reduce__(self) -> NoReturn:
        raise TypeError("a Plan cannot be pickled or copied; make one in each process")


def evaluate(positions: Any, charges: Any = None, dipoles: Any = None, **options: Unpack[Options]) -> Result:
    """One sum over `positions` (N, 3), with `charges` (N,) or (K, N), `dipoles` (N, 3) or (K, N, 3), or both.

    `Plan` and `Plan.evaluate` explain the keywords. For many sums a `Plan` is faster. PyTorch tensors take
    part in autograd and torch.compile.

    >>> evaluate([[0, 0, 0], [2, 0, 0]], [1, 3]).potential
    array([1.5, 0.5])
    """
    traceable = options.get("out") is None and options.get("comm") is None
    if traceable and torch_is_tracing((positions, charges, dipoles, *options.values())):
        from . import _torch

        return _torch.evaluate(positions, charges, dipoles, options)
    team = team_of(options.get("comm"))
    try:
        with team.together("farsum.evaluate"):
            given = given_options(options)
            names = given["outputs"] = output_names(given.get("outputs", DEFAULT_OUTPUTS))
            evaluation = Evaluation(
                charges,
                dipoles,
                given.get("active"),
                names,
                given.get("out"),
                given.get("quadrupoles"),
                given.get("induced_guess"),
            )
            gpu = evaluation.kind(NUMPY).gpu
            automatic = choice("backend", given.get("backend", "auto"), BACKENDS) == BACKENDS.index("auto")
        # All ranks need one back end, though some may have passed arrays on the host.
        if team.anywhere(gpu is not None) and automatic:
            given = {"device": gpu, **given, "backend": "cuda"}
    finally:
        team.disband()
    if len(evaluation.vectors) == 1:
        given.setdefault("expected_vectors", max(evaluation.vectors[0], 1))
    with Plan(positions, **given) as plan:
        return plan._run(lambda: evaluation)
