"""The keywords of `evaluate` and `Plan`, and how the plain ones reach the library."""

from collections.abc import Iterable
from typing import Any, Literal, TypedDict

import numpy as np

from . import _fork
from ._exclusions import exclusion_settings
from ._library import BACKENDS, METHODS, PRECISIONS
from ._molecules import Calls, molecule_settings
from ._scalars import choice, integer, real
from ._team import Team

DEFAULT_TOLERANCE = 1e-6
VERIFY_SAMPLES = 1000


class Options(TypedDict, total=False):
    """`Plan` explains them. None stands for the default."""

    tol: float | None
    order: int | None
    precision: Literal["single", "double"] | None
    l2_bound: bool | None
    verify: bool | int | None
    prefactor: float | None
    method: Literal["fmm", "treecode", "direct"] | None
    backend: Literal["auto", "cpu", "cuda"] | None
    device: int | None
    threads: int | None
    leaf_size: int | None
    expected_vectors: int | None
    targets: Any
    softening: Any
    target_softening: Any
    softening_kernel: Literal["spline", "plummer", "gaussian"] | None
    cell: Any
    periodic: Any
    batch: Any
    batch_size: int | None
    exclusions: Any
    exclusion_scales: Any
    sigmas: Any
    epsilons: Any
    combination: Literal["lorentz_berthelot", "geometric"] | None
    types: Any
    lennard_jones_table: Any
    exceptions: Any
    exception_sigmas: Any
    exception_epsilons: Any
    cutoff: float | None
    modifier: str | None
    switch_distance: float | None
    dispersion_correction: bool | None
    split: Literal["c1", "c2"] | None
    split_distance: float | None
    part: Literal["all", "fast", "slow"] | None
    frames: Any
    frame_atoms: Any
    polarization: Literal["mutual", "direct"] | None
    polarizabilities: Any
    tholes: Any
    dampings: Any
    solvent_dielectric: float | None
    radii: Any
    descreening_radii: Any
    descreening_scales: Any
    descreening_offset: float | None
    cavity: Any
    quadrupoles: Any
    induced_guess: Any
    active: Any
    outputs: str | Iterable[str] | None
    out: Any
    comm: Any
    indices: Any


def given_options(options: Options) -> dict[str, Any]:
    for name in options:
        if name not in Options.__annotations__:
            raise TypeError(f"unexpected keyword {name!r}; there are {', '.join(Options.__annotations__)}")
    return {name: value for name, value in options.items() if value is not None}


def _accuracy(given: dict[str, Any]) -> tuple[str, tuple[object, ...]]:
    if "order" in given:
        if "tol" in given:
            raise ValueError("order: a fixed order has no error control, so give either it or tol")
        precision = choice("precision", given.get("precision", "double"), PRECISIONS)
        return "set_order", (integer("order", given["order"]), precision)
    if "precision" in given:
        raise ValueError("precision: it goes with a fixed order; with tol the library chooses it")
    return "set_tolerance", (real("tol", given.get("tol", DEFAULT_TOLERANCE)),)


def settings(given: dict[str, Any]) -> dict[str, tuple[object, ...]]:
    """The arguments of each setter that a plan calls once. Defaults are set too, as ranks must call alike."""
    verify = given.get("verify", False)
    samples = VERIFY_SAMPLES * bool(verify) if isinstance(verify, bool | np.bool_) else verify
    return dict(
        [_accuracy(given)],
        set_verify=(integer("verify", samples),),
        set_l2_bound=(bool(given.get("l2_bound")),),
        set_prefactor=(real("prefactor", given.get("prefactor", 1)),),
        set_method=(choice("method", given.get("method", "fmm"), METHODS),),
        set_leaf_size=(integer("leaf_size", given.get("leaf_size", 0)),),
        set_expected_vectors=(integer("expected_vectors", given.get("expected_vectors", 1)),),
        **exclusion_settings(given.get("exclusions"), given.get("exclusion_scales")),
        **molecule_settings(given),
    )


def alike_on_all_ranks(calls: Calls, team: Team) -> Calls:
    """If any rank gives a pair three scales, all do. Another setter that only some would call raises."""
    if team.anywhere("set_pair_scales" in calls) and "set_exclusions" in calls:
        *pairs, scales = calls.pop("set_exclusions")
        calls["set_pair_scales"] = (*pairs, scales, scales, scales)
    calls = dict(sorted(calls.items(), key=lambda call: call[0] == "set_pair_scales"))
    with team.together(", ".join(calls)):
        return calls


class Processor:
    """The options that are set again and again, as the arrays or a fork may change them."""

    def __init__(self, given: dict[str, Any]) -> None:
        self.threads = integer("threads", given.get("threads", 0))
        self._backend = choice("backend", given.get("backend", "auto"), BACKENDS)
        self._device = integer("device", given.get("device", -1))
        self._follows_points = "device" not in given

    def backend_and_device(self, gpu_of_points: int | None) -> tuple[int, int]:
        if gpu_of_points is not None and self._follows_points:
            self._device = gpu_of_points
        if _fork.cuda_is_lost and BACKENDS[self._backend] == "auto":
            return BACKENDS.index("cpu"), -1 if gpu_of_points is None else self._device
        return self._backend, self._device
