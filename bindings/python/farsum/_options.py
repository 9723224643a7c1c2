"""The keywords of `evaluate` and `Plan`, and how the plain ones reach the library."""

import numbers
import operator
from collections.abc import Iterable, Sequence
from typing import Any, Literal, TypedDict

import numpy as np

from ._exclusions import set_exclusions
from ._handle import Handle
from ._library import BACKENDS, METHODS, PRECISIONS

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
    softening_kernel: Literal["spline", "plummer"] | None
    cell: Any
    periodic: Any
    exclusions: Any
    exclusion_scales: Any
    active: Any
    outputs: str | Iterable[str] | None
    out: Any


def given_options(options: Options) -> dict[str, Any]:
    for name in options:
        if name not in Options.__annotations__:
            raise TypeError(f"unexpected keyword {name!r}; there are {', '.join(Options.__annotations__)}")
    return {name: value for name, value in options.items() if value is not None}


def choice(name: str, value: object, choices: Sequence[str]) -> int:
    if not isinstance(value, str) or value not in choices:
        raise ValueError(f"{name}: expected one of {', '.join(map(repr, choices))}, not {value!r}")
    return choices.index(value)


def _integer(name: str, value: Any) -> int:
    # ctypes would wrap a larger one around.
    if not isinstance(value, numbers.Integral) or abs(operator.index(value)) >= 2**31:
        raise ValueError(f"{name}: expected an integer below 2^31, not {value!r}")
    return int(value)


def _real(name: str, value: Any) -> float:
    try:
        if not isinstance(value, str | bytes) and not np.iscomplexobj(value):
            return float(value)
    except (TypeError, ValueError, OverflowError):
        pass
    raise ValueError(f"{name}: expected a real number, not {value!r}")


def _set_accuracy(handle: Handle, given: dict[str, Any]) -> None:
    if "order" in given:
        if "tol" in given:
            raise ValueError("order: a fixed order has no error control, so give either it or tol")
        precision = choice("precision", given.get("precision", "double"), PRECISIONS)
        handle.call("set_order", _integer("order", given["order"]), precision)
    elif "precision" in given:
        raise ValueError("precision: it goes with a fixed order; with tol the library chooses it")
    elif "tol" in given:
        handle.call("set_tolerance", _real("tol", given["tol"]))
    verify = given.get("verify", False)
    samples = VERIFY_SAMPLES * bool(verify) if isinstance(verify, bool | np.bool_) else verify
    handle.call("set_verify", _integer("verify", samples))
    handle.call("set_l2_bound", bool(given.get("l2_bound")))


def configure(handle: Handle, given: dict[str, Any]) -> None:
    _set_accuracy(handle, given)
    if "prefactor" in given:
        handle.call("set_prefactor", _real("prefactor", given["prefactor"]))
    for name, choices in ("method", METHODS), ("backend", BACKENDS):
        if name in given:
            handle.call(f"set_{name}", choice(name, given[name], choices))
    for name in "device", "threads", "leaf_size", "expected_vectors":
        if name in given:
            handle.call(f"set_{name}", _integer(name, given[name]))
    set_exclusions(handle, given.get("exclusions"), given.get("exclusion_scales"))
