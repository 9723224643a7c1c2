"""`evaluate` for JAX 0.7 or later, under jit, grad and vmap. Arrays on a GPU stay there."""

from __future__ import annotations

import functools
from typing import TYPE_CHECKING, Any

import jax
import jax.numpy as jnp
from jax.custom_derivatives import SymbolicZero, custom_vjp_primal_tree_values
from jax.experimental.buffer_callback import buffer_callback

from . import _traced, _xla
from ._adjoint import Adjoint, outputs_for_backward
from ._arrays import Array
from ._evaluation import FINEST_FOR_FLOAT32, JAX_NEEDS_X64, NAMES
from ._kinds import NUMPY
from ._options import DEFAULT_TOLERANCE, Options
from ._result import Result
from ._sum import Arrays, Framework, Sum, decode

if TYPE_CHECKING:
    from typing_extensions import Unpack

__all__ = ["evaluate"]

# A result can then leave a transformed function. No report can.
jax.tree_util.register_pytree_node(
    Result,
    lambda result: ([getattr(result, name) for name in NAMES], None),
    lambda report, outputs: Result(report, **dict(zip(NAMES, outputs, strict=True))),
)


def _call(of: Sum, settings: str, names: tuple[str, ...]) -> Any:
    dtype = of.positions.dtype
    if dtype.itemsize == 4 and decode(settings).get("tol", DEFAULT_TOLERANCE) < FINEST_FOR_FLOAT32:
        raise ValueError(JAX_NEEDS_X64)
    shapes = {name: jax.ShapeDtypeStruct(of.shape_of(name), dtype) for name in names}
    return buffer_callback(functools.partial(_xla.sum_into, settings), shapes, vmap_method="sequential")(of)


def _forward(primals: Sum, settings: str, names: tuple[str, ...]) -> tuple[Arrays, Any]:
    of = custom_vjp_primal_tree_values(primals)
    # As keys without values, the names are a part of the residuals' structure, which stays constant.
    wanted = dict.fromkeys(name for name, each in primals._asdict().items() if each and each.perturbed)
    known = _run(of, settings, outputs_for_backward(of, names, wanted))
    return {name: known[name] for name in names}, (of, known, wanted)


def _backward(settings: str, _: tuple[str, ...], residuals: Any, weights: Arrays) -> tuple[Sum]:
    of, known, wanted = residuals
    weights = {name: weight for name, weight in weights.items() if not isinstance(weight, SymbolicZero)}
    derivatives = Adjoint(_JAX, settings).pull_back(of, known, weights, wanted)
    return (Sum(*map(derivatives.get, Sum._fields)),)


# Compiled, or each call outside jit would compile its callback anew.
_run = jax.custom_vjp(jax.jit(_call, static_argnums=(1, 2)), nondiff_argnums=(1, 2))
_run.defvjp(_forward, _backward, symbolic_zeros=True)


def _array(name: str, value: Any) -> Any:
    if any(isinstance(leaf, jax.Array) for leaf in jax.tree.leaves(value)):
        return jnp.asarray(value)
    return jnp.asarray(Array.of(name, value).as_kind(NUMPY))


def _floats(name: str, value: Any, _: Any) -> Any:
    array = _array(name, value)
    if jnp.iscomplexobj(array):
        raise ValueError(f"{name}: expected real numbers, not {array.dtype}")
    return array.astype(float)


def _take(values: Any, rows: Any) -> Any:
    return values.at[:, rows].get(mode="fill")


_JAX = Framework(jnp, _run, jax.lax.stop_gradient, _floats, _array, _take, jax.ops.segment_sum)


def evaluate(positions: Any, charges: Any = None, dipoles: Any = None, **options: Unpack[Options]) -> Result:
    """As `farsum.evaluate`, but without `out`, `comm`, units and the report.

    Arrays and the prefactor may be traced; the other keywords are constants, and so is `periodic`
    without a batch.
    Derivatives are in reverse mode, by positions, charges, dipoles, targets, cell and prefactor.
    """
    for name in "out", "comm", "indices":
        if options.get(name) is not None:
            raise ValueError(f"{name}: not with farsum.jax.evaluate")
    report: Any = None
    return Result(report, **_traced.evaluate(_JAX, (positions, charges, dipoles), options, None))
