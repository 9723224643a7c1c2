"""A move or a sum that has been checked once, to be made again while only addresses and the cell change.

Nothing here refuses an argument: whatever is in doubt goes the ordinary way, which has all the checks.
"""

import ctypes
from collections.abc import Callable, Sequence
from operator import attrgetter, methodcaller
from typing import Any

import numpy as np

from ._arrays import Array
from ._evaluation import Evaluation, force_on_charges, total_as_kind
from ._handle import Handle
from ._kinds import NO_SCOPE, NUMPY, CuPy, Kind, PyTorch, Shape
from ._library import Job, Output
from ._points import Points
from ._result import Result

_NUMBERS = (float, int, np.float64)
_JOB_FIELDS = {
    "potential": "potential",
    "gradient": "gradient",
    "hessian": "hessian_matrix",
    "force": "force",
}
_TOTAL_FIELDS = {"energy": "energies", "virial": "virials", "energy_terms": "energy_terms"}
_INPUTS = ("charges", "dipoles", "active")

Call = tuple[object, tuple[Any, ...]]  # the arguments that are compared by value, and those that are arrays


def _tensor_layout(x: Any) -> object:
    return x.layout, x.shape, x.stride(), x.dtype, x.device, x.is_neg(), x.requires_grad


# How to read an array's address, and all else that its checks and its description depend on.
_READERS: dict[type[Kind], tuple[Callable[[Any], int], Callable[[Any], object]]] = {
    Kind: (lambda x: NUMPY.locate(x)[0], attrgetter("shape", "strides", "dtype", "flags.writeable")),
    CuPy: (attrgetter("data.ptr"), attrgetter("shape", "strides", "dtype", "data.device_id")),
    PyTorch: (methodcaller("data_ptr"), _tensor_layout),
}


def move_call(positions: Any, targets: Any, softening: Any, target_softening: Any, cell: Any) -> Call:
    length = vectors = None
    if type(softening) in _NUMBERS:
        length, softening = softening, None
    if type(cell) is np.ndarray and cell.dtype.kind in "fi":
        vectors, cell = (cell.dtype, cell.shape), None
    return (type(length), length, vectors), (positions, softening, targets, target_softening, cell)


def sum_call(charges: Any, dipoles: Any, active: Any, outputs: Any, out: Any, part: Any) -> Call:
    keys: object = None
    if type(out) is dict:
        keys, out = tuple(out), out.values()
    elif type(out) is Result:
        keys, out = Result, (out.potential, out.gradient, out.hessian)
    elif out is None:
        keys, out = (), ()
    elif type(out) is not tuple and type(out) is not list:
        out = (out,)
    if outputs is not None and type(outputs) is not str:  # an iterator must not be used up, nor ever match
        outputs = tuple(outputs) if type(outputs) in (tuple, list) else object()
    return (outputs, keys, part if part is None or type(part) is str else object()), (
        charges,
        dipoles,
        active,
        *out,
    )


class Doubt(Exception):
    """The call is not one to repeat."""


class Repeat:
    """A call of the library, with its own copies of the descriptions. It holds none of the arrays."""

    arguments: tuple[object, ...]

    def __init__(self, state: object, call: Call, kind: Kind, stream: int) -> None:
        """`state` is all that the call depended on in the plan."""
        if type(kind) not in _READERS:
            raise Doubt
        self._signature = state, call[0], [*map(type, call[1])]
        self._kind, self._stream = kind, stream
        self._slots: list[tuple[Any, ...]] = []
        self._writes = False  # to arrays of the caller's

    def _describe(self, values: Sequence[Any], index: int, array: Array | None) -> Any:
        """The description of an argument, which the library must have been given where it lies."""
        value = values[index]
        if value is None:
            return None
        if not array or array.data is not value or not array.description or 0 in array.shape:
            raise Doubt
        if type(array.kind) not in _READERS or getattr(value, "requires_grad", False):
            raise Doubt
        address_of, layout_of = _READERS[type(array.kind)]
        description = type(array.description).from_buffer_copy(array.description)
        self._slots.append(
            (index, address_of, layout_of, layout_of(value), array.dtype.itemsize, description)
        )
        return description

    def adapt(self, state: object, call: Call, handle: Handle) -> bool:
        """Takes the addresses of this call's arrays. True if that makes it this call."""
        plain, values = call
        if (state, plain, [*map(type, values)]) != self._signature or self._kind.scope() is not NO_SCOPE:
            return False
        addresses = set()
        try:
            for index, address_of, layout_of, layout, size, description in self._slots:
                if layout_of(values[index]) != layout or (address := address_of(values[index])) % size:
                    return False
                description.data = address
                addresses.add(address)
        except RuntimeError:  # a tensor that has no strides or no memory
            return False
        if self._writes and len(addresses) < len(self._slots):
            return False
        stream, owner = self._kind.stream()
        if stream != self._stream:
            return False
        handle.stream_owner = owner
        return True


class RepeatMove(Repeat):
    def __init__(self, state: object, call: Call, stream: int, points: Points) -> None:
        super().__init__(state, call, points.kind, stream)
        arrays = points.sources, points.source_lengths, points.targets, points.target_lengths, None
        descriptions = (self._describe(call[1], *each) for each in enumerate(arrays))
        places = [each and ctypes.pointer(each) for each in descriptions]
        counts = ctypes.c_int64(points.n_sources), ctypes.c_int64(points.n_targets or 0)
        self.arguments = counts[0], *places[:2], counts[1], *places[2:4]


class RepeatSum(Repeat):
    def __init__(
        self, state: object, call: Call, stream: int, done: Evaluation, job: Job, kind: Kind
    ) -> None:
        self._has_force = done.derives_force
        if self._has_force and (done.dipoles or done.active or "force" in done.out):
            raise Doubt
        super().__init__(state, call, kind, stream)
        values, job = call[1], Job.from_buffer_copy(job)
        for index, name in enumerate(_INPUTS):
            if description := self._describe(values, index, getattr(done, name)):
                setattr(job, name, ctypes.addressof(description))
        places = {id(each): at for at, each in enumerate(values) if at >= len(_INPUTS) and each is not None}
        self._given: list[tuple[str, int]] = []
        self._new: list[tuple[str, Shape, Output]] = []
        for name, array in done.values.items():
            if name not in done.out:
                assert array.description
                description = Output.from_buffer_copy(array.description)
                self._new.append((name, array.shape, description))
            elif id(array.data) in places:
                self._given.append((name, places[id(array.data)]))
                description = self._describe(values, places[id(array.data)], array)
            else:
                raise Doubt
            setattr(job, _JOB_FIELDS[name], ctypes.addressof(description))
        self._unasked = done.values.keys() - done.names
        self._totals = {name: np.empty_like(total) for name, total in done.totals.items()}
        for name, total in self._totals.items():
            setattr(job, _TOTAL_FIELDS[name], NUMPY.locate(total)[0])
        if self._has_force and not (done.charges and done.charges.kind is kind):
            raise Doubt
        if len(self._slots) != sum(each is not None for each in values):
            raise Doubt
        self._writes, self._address_of = bool(self._given), _READERS[type(kind)][0]
        self.arguments = (ctypes.pointer(job),)

    def outputs(self, call: Call) -> dict[str, Any]:
        """Makes those that `out` lacks, and has the job write to them."""
        outputs = {}
        for name, index in self._given:
            outputs[name] = call[1][index]
        for name, shape, description in self._new:
            array = outputs[name] = self._kind.empty(shape)
            description.data = self._address_of(array)
        return outputs

    def complete(self, call: Call, outputs: dict[str, Any]) -> dict[str, Any]:
        """Once the job has run."""
        if self._has_force:
            outputs["force"] = force_on_charges(call[1][0], outputs["gradient"])
            for name in self._unasked:
                del outputs[name]
        for name, total in self._totals.items():
            outputs[name] = total_as_kind(total.copy(), self._kind)
        return outputs
