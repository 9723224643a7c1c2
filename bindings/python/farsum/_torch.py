"""The PyTorch operator farsum::sum, through which `evaluate` takes part in autograd and torch.compile."""

import threading
from typing import Any

import numpy as np
import torch
from torch.fx.experimental.symbolic_shapes import guard_scalar

from . import _kept, _traced
from ._adjoint import DIFFERENTIABLE, Adjoint, outputs_for_backward
from ._arrays import Array
from ._kinds import NUMPY
from ._options import Options
from ._result import Result
from ._sum import OUTPUTS, Arrays, Framework, Sum

_SCHEMA = "({}, str settings, str names) -> ({})".format(
    ", ".join(f"Tensor? {name}" for name in Sum._fields), ", ".join("Tensor" for _ in OUTPUTS)
)
_latest = threading.local()  # the report, which an operator cannot return


def _compute(*arguments: Any) -> tuple[Any, ...]:
    """An output that is not named is empty."""
    *tensors, settings, names = arguments
    of = Sum(*(None if tensor is None else tensor.detach() for tensor in tensors))
    _latest.report = None  # a report that is still held would be read before the sum
    result = _kept.run(of, settings, tuple(names.split()), of.positions.device)
    _latest.report = result.report
    return tuple(getattr(result, name) if name in names else of.positions.new_empty(0) for name in OUTPUTS)


def _allocate(*arguments: Any) -> tuple[Any, ...]:
    *tensors, _, names = arguments
    of = Sum(*tensors)
    return tuple(of.positions.new_empty(of.shape_of(name) if name in names else 0) for name in OUTPUTS)


def _save(ctx: Any, inputs: tuple[Any, ...], output: tuple[Any, ...]) -> None:
    *tensors, ctx.settings, ctx.names = inputs
    ctx.save_for_backward(*tensors, *output)
    ctx.set_materialize_grads(False)


def _is_asked_for(node: Any) -> bool:
    """Whether this backward pass goes on to the node. `needs_input_grad` ignores the caller's `inputs`."""
    try:
        return node is not None and bool(torch._C._will_engine_execute_node(node))
    except RuntimeError:  # a leaf whose derivative autograd.grad returns
        return True


def _backward(ctx: Any, *weights: Any) -> tuple[Any, ...]:
    saved, count = ctx.saved_tensors, len(Sum._fields)
    of = Sum(*saved[:count])
    given = [name for name, tensor in of._asdict().items() if tensor is not None]
    wanted = [name for name, (node, _) in zip(given, ctx.next_functions, strict=True) if _is_asked_for(node)]

    def by_name(tensors: tuple[Any, ...]) -> Arrays:
        pairs = zip(OUTPUTS, tensors, strict=True)
        return {name: tensor for name, tensor in pairs if name in ctx.names and tensor is not None}

    adjoint = Adjoint(_BACKWARD, ctx.settings)
    derivatives = adjoint.pull_back(of, by_name(saved[count:]), by_name(weights), wanted)
    return *map(derivatives.get, Sum._fields), None, None


# A sum waits for its stream, and so cannot be captured in a CUDA graph.
_tags = {"tags": (torch.Tag.cudagraph_unsafe,)} if hasattr(torch.Tag, "cudagraph_unsafe") else {}
_operator = torch.library.custom_op("farsum::sum", _compute, mutates_args=(), schema=_SCHEMA, **_tags)
_operator.register_fake(_allocate)
_operator.register_autograd(_backward, setup_context=_save)


def _run(of: Sum, settings: str, names: tuple[str, ...]) -> Arrays:
    outputs = _operator(*of, settings, " ".join(names))
    return {name: outputs[OUTPUTS.index(name)] for name in names}


def _run_for_backward(of: Sum, settings: str, names: tuple[str, ...]) -> Arrays:
    """It is quicker to add outputs to this sum than to repeat it for them."""
    tensors = {name: of[Sum._fields.index(name)] for name in DIFFERENTIABLE}
    wanted = [name for name, tensor in tensors.items() if tensor is not None and tensor.requires_grad]
    return _run(of, settings, outputs_for_backward(of, names, wanted if torch.is_grad_enabled() else ()))


def _tensor(name: str, value: Any) -> Any:
    if isinstance(value, torch.Tensor):
        return value
    if torch.compiler.is_compiling():
        return torch.as_tensor(np.asarray(value))
    return torch.from_numpy(np.array(Array.of(name, value).as_kind(NUMPY), order="C"))


def _floats(name: str, value: Any, like: Any) -> Any:
    tensor = _tensor(name, value)
    if tensor.is_complex():
        raise ValueError(f"{name}: expected real numbers, not {tensor.dtype}")
    return tensor.to(like.device, torch.float64)


def _take(values: Any, rows: Any) -> Any:
    """Short and unsigned integers would be refused, or taken for a mask."""
    return values[:, rows if rows.dtype == torch.bool or rows.is_floating_point() else rows.long()]


def _add_up(values: Any, rows: Any, count: Any) -> Any:
    """Unlike index_add, this adds in a fixed order."""
    return values.new_zeros((count, *values.shape[1:])).index_put((rows.long(),), values, accumulate=True)


_constant_settings = torch.compiler.assume_constant_result(_traced.checked_settings)


def _settings(keywords: dict[str, Any], has_cell: bool) -> Any:
    """torch.compile may have made a symbol of a number, and is told to compile for each value instead."""
    numbers = {name: guard_scalar(value) for name, value in keywords.items() if type(value) in (int, float)}
    return _constant_settings({**keywords, **numbers}, has_cell)


_BACKWARD = Framework(torch, _run, torch.detach, _floats, _tensor, _take, _add_up)
_FORWARD = _BACKWARD._replace(run=_run_for_backward)


def evaluate(positions: Any, charges: Any, dipoles: Any, options: Options) -> Result:
    arrays = positions, charges, dipoles
    tensors = [value for value in (*arrays, *options.values()) if isinstance(value, torch.Tensor)]
    like = ([tensor for tensor in tensors if tensor.is_cuda] + tensors)[0]
    outputs = _traced.evaluate(_FORWARD, arrays, options, like, _settings)
    report: Any = None if torch.compiler.is_compiling() else _latest.report
    return Result(report, **outputs)
