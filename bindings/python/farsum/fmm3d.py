"""The Laplace functions of fmm3dpy 2.1, on farsum: `import farsum.fmm3d as fmm3dpy`.

    u(x) = sum over j of (c_j / |x - x_j| + v_j . (x - x_j) / |x - x_j|^3) / (4 pi)

Particles are along the last axis. With `nd` above 1, strengths and results gain a leading axis of that
length. A Hessian's components are xx, yy, zz, xy, xz, yz.
"""

import ctypes
import math
import operator
import warnings
from pathlib import Path
from typing import Any, cast

import numpy as np
from numpy.typing import ArrayLike, NDArray

from ._arrays import Array
from ._interrupt import Interrupts
from ._library import library
from ._units import split_unit

__all__ = ["Output", "comperr", "l3ddir", "lfmm3d"]

_Array = NDArray[np.float64]

_native = ctypes.CDLL(str(Path(library._name).with_name("libfarsum_fmm3d.so.0")))
_status_text = ctypes.CFUNCTYPE(ctypes.c_char_p, ctypes.c_int)(("farsum_status_text", library))
_fast = ctypes.CFUNCTYPE(ctypes.c_int64, ctypes.c_void_p)(("fs_fmm3d_fast", _native))
_FAILED = 100  # FARSUM_FMM3D_FAILED

_FIELDS = (("pot", ()), ("grad", (3,)), ("hess", (6,)))
_LETTERS = {1: "p", 2: "g", 3: "h"}

_MEMBERS = (
    "nd nsource ntarg eps source c d targ pot grad hess pottarg gradtarg hesstarg".split()
)  # as in call.h
_FEW_PAIRS = 10_000_000  # Python hears Ctrl-C only between two direct sums


class Output:
    """Results at the sources and at the targets; those not asked for are None. `ier` is 0 after success."""

    # Typed as arrays, so that callers need not rule out None.
    pot: Any = None
    grad: Any = None
    hess: Any = None
    pottarg: Any = None
    gradtarg: Any = None
    hesstarg: Any = None
    ier: int = 0


class _Refusal(ValueError, AssertionError):
    """fmm3dpy refuses some arguments with one of these, and some with the other."""


def _in_common_units(sources: Any, targets: Any, charges: Any, dipvec: Any) -> tuple[Any, Any, Any]:
    """The sources, targets and dipoles, as `farsum.evaluate` converts them."""

    def converted(name: str, given: Any, unit: Any) -> Any:
        if not split_unit(given)[1]:
            return given
        array = Array.of(name, given, has_dimension=True)
        array.convert(unit, "the sources or the charges")
        return array.data

    (sources, length), charge = split_unit(sources), split_unit(charges)[1]
    if charges is not None:
        dipvec = converted("dipvec", dipvec, charge and length and charge * length)
    return sources, converted("targets", targets, length), dipvec


def _positions(name: str, given: ArrayLike) -> _Array:
    array = np.asfortranarray(given, dtype=np.float64)
    if array.shape[0] != 3 or array.ndim > 2:
        raise _Refusal(f"{name}: the shape must be (3, n), not {array.shape}")
    return array.reshape(3, array.size // 3, order="F")


def _shape(nd: int, components: tuple[int, ...], count: int) -> tuple[int, ...]:
    return (*components, count) if nd == 1 else (nd, *components, count)


def _strengths(charges: ArrayLike | None, dipvec: ArrayLike | None, nd: int, count: int) -> dict[str, _Array]:
    """Those that were given, by their letter in a function's name."""
    found = {}
    for name, given, components in ("charges", charges, ()), ("dipvec", dipvec, (3,)):
        if given is None:
            continue
        array = found[name[0]] = np.asfortranarray(given, dtype=np.float64)
        shape = _shape(nd, components, count)
        # Trailing axes of length 1 are free, as in a column of charges or a single dipole.
        if (*array.shape, 1)[: len(shape)] != shape or array.size != math.prod(shape):
            raise _Refusal(f"{name}: the shape must be {shape}, not {array.shape}")
    return found


def _allocate(out: Output, suffix: str, fields: int, nd: int, count: int) -> list[_Array]:
    arrays = {name + suffix: np.zeros(_shape(nd, axes, count), order="F") for name, axes in _FIELDS[:fields]}
    vars(out).update(arrays)
    return list(arrays.values())


def _call(name: str, *arguments: Any) -> None:
    """Passes arrays and ctypes numbers, all by reference."""
    function = getattr(_native, name)
    function.restype = None
    function(*(a.ctypes if isinstance(a, np.ndarray) else ctypes.byref(a) for a in arguments))


def _count(positions: _Array) -> ctypes.c_int64:
    return ctypes.c_int64(positions.shape[1])


def _sum_fast(arguments: dict[str, NDArray[Any]]) -> int:
    """Takes the members of an `fs_fmm3d_call`, and returns `ier`."""
    interrupts = Interrupts()
    members = [arguments[name].ctypes.data if name in arguments else None for name in _MEMBERS]
    progress = ctypes.cast(cast(Any, interrupts.callback()), ctypes.c_void_p)
    ier: int = _fast((ctypes.c_void_p * (len(_MEMBERS) + 1))(*members, progress))
    interrupts.raise_caught()
    return ier


def _nothing(reason: str) -> Output:
    warnings.warn(f"nothing to compute: {reason}", RuntimeWarning, stacklevel=3)
    return Output()


def lfmm3d(
    *,
    eps: float,
    sources: ArrayLike,
    charges: ArrayLike | None = None,
    dipvec: ArrayLike | None = None,
    targets: ArrayLike | None = None,
    pg: int = 0,
    pgt: int = 0,
    nd: int = 1,
) -> Output:
    """Sum `charges` (n,) and `dipvec` (3, n) at `sources` (3, n), to a relative L2 error of `eps`.

    `pg` asks for results at the sources: 1 for `pot`, 2 for `grad` too, 3 for `hess` too. `pgt` does the same
    at `targets` (3, m), for `pottarg`, `gradtarg` and `hesstarg`; if both are asked for, they must be equal.
    A failure sets `ier`, fills the results with NaN and warns of its cause.
    """
    sources, targets, dipvec = _in_common_units(sources, targets, charges, dipvec)
    sources, nd = _positions("sources", sources), operator.index(nd)
    if nd < 1 or (pg not in _LETTERS and (targets is None or pgt not in _LETTERS)):
        return _nothing("it needs nd from 1 up, and either pg, or pgt and targets, from 1 to 3")
    strengths = _strengths(charges, dipvec, nd, sources.shape[1])
    if pg in _LETTERS and targets is not None and pg != pgt:
        raise _Refusal(f"pg and pgt: with targets, pg must be 0 or equal to pgt, not {pg} beside {pgt}")
    if not strengths:
        return _nothing("it needs charges or dipvec")

    out, fields = Output(), int(pgt if targets is not None else pg)
    arguments: dict[str, NDArray[Any]] = {"source": sources, **strengths, "eps": np.array(float(eps))}
    counts = {"nd": nd, "nsource": sources.shape[1]}
    if pg in _LETTERS:
        _allocate(out, "", fields, nd, sources.shape[1])
    if targets is not None:
        arguments["targ"] = targets = _positions("targets", targets)
        counts["ntarg"] = targets.shape[1]
        _allocate(out, "targ", fields, nd, targets.shape[1])
    out.ier = _sum_fast(arguments | vars(out) | {name: np.array(n, np.int64) for name, n in counts.items()})
    if out.ier:
        cause = _status_text(out.ier - _FAILED).decode() if out.ier > _FAILED else "out of memory"
        warnings.warn(f"lfmm3d failed with ier = {out.ier}: {cause}", RuntimeWarning, stacklevel=2)
    return out


def l3ddir(
    *,
    sources: ArrayLike,
    targets: ArrayLike,
    charges: ArrayLike | None = None,
    dipvec: ArrayLike | None = None,
    pgt: int = 0,
    nd: int = 1,
    thresh: float = 1e-16,
) -> Output:
    """The same sum at `targets`, pair by pair, without the pairs closer than `thresh`.

    As in fmm3dpy, `gradtarg` has the shape (1, 3, m) when `nd` is 1 and `pgt` is 3.
    """
    sources, targets, dipvec = _in_common_units(sources, targets, charges, dipvec)
    sources, nd = _positions("sources", sources), operator.index(nd)
    if pgt == 0:
        return _nothing("it needs pgt from 1 to 3")
    strengths = _strengths(charges, dipvec, nd, sources.shape[1])
    targets = _positions("targets", targets)
    if pgt not in _LETTERS or not strengths:
        raise _Refusal("l3ddir needs pgt from 1 to 3, and charges or dipvec")

    out = Output()
    results = _allocate(out, "targ", int(pgt), nd, targets.shape[1])
    name = f"l3ddirect{''.join(strengths)}{_LETTERS[pgt]}_"
    inputs = ctypes.c_int64(nd), sources, *strengths.values(), _count(sources)
    step = max(_FEW_PAIRS // max(nd * sources.shape[1], 1), 16)
    for start in range(0, targets.shape[1], step):
        some, *parts = (array[..., start : start + step] for array in (targets, *results))
        _call(name, *inputs, some, _count(some), *parts, ctypes.c_double(float(thresh)))
    if (nd, pgt) == (1, 3):
        out.gradtarg = out.gradtarg[None]
    return out


def comperr(*, ntest: int, out: Output, outex: Output, pg: int = 0, pgt: int = 0, nd: int = 1) -> float:
    """The relative L2 error of `out` against `outex`, over all that `pg` and `pgt` name at `ntest` points."""
    names = [name + suffix for suffix, fields in (("", pg), ("targ", pgt)) for name, _ in _FIELDS[:fields]]
    found, exact = (
        np.concatenate([getattr(result, name)[..., :ntest].ravel() for name in names])
        for result in (out, outex)
    )
    return float(np.linalg.norm(found - exact) / np.linalg.norm(exact))
