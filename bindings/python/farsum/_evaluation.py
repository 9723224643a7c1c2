"""One evaluation's arrays: from the caller's arguments to a farsum_job, and on to the outputs."""

import ctypes
from collections.abc import Iterable, Mapping
from typing import Any

import numpy as np

from ._arrays import Array, leading_kind
from ._kinds import Kind, Shape
from ._library import Job, Output
from ._result import Result
from ._units import Unit

# Outputs with a row for each point, and the shape of a row.
ROW_SHAPES: dict[str, Shape] = {"potential": (), "gradient": (3,), "hessian": (3, 3), "force": (3,)}
# Outputs that are sums over all the sources, which the library writes on the host.
TOTAL_SHAPES: dict[str, Shape] = {"energy": (), "virial": (3, 3)}
NAMES = (*ROW_SHAPES, *TOTAL_SHAPES)
FINEST_FOR_FLOAT32 = 1e-6
# The powers of charge and of length in a row.
_DIMENSIONS = {"potential": (1, -1), "gradient": (1, -2), "hessian": (1, -3), "force": (2, -2)}
_JOB_FIELDS = {"potential": "potential", "gradient": "gradient", "hessian": "hessian_matrix"}
_TOTAL_FIELDS = {"energy": "energies", "virial": "virials"}


def output_names(outputs: str | Iterable[str]) -> tuple[str, ...]:
    names = tuple(outputs) if isinstance(outputs, Iterable) and not isinstance(outputs, str) else (outputs,)
    if not names or not all(name in NAMES for name in names):
        raise ValueError(f"outputs: expected names among {', '.join(NAMES)}, not {outputs!r}")
    return names


def _out_by_name(out: object, names: tuple[str, ...]) -> Mapping[str, object]:
    if out is None:
        return {}
    if isinstance(out, Mapping):
        return out
    names = tuple(name for name in names if name in ROW_SHAPES)
    if isinstance(out, Result):
        return {name: getattr(out, name) for name in names}
    arrays = out if isinstance(out, tuple | list) else (out,)
    if len(arrays) != len(names):
        raise ValueError(f"out: expected an array for each of {names}, or a dict of arrays by name")
    return dict(zip(names, arrays, strict=True))


def _destination(name: str, value: object) -> Array:
    if name not in ROW_SHAPES:
        raise ValueError(f"out: expected names among {', '.join(ROW_SHAPES)}, not {name!r}")
    array = Array.of(f"out[{name!r}]", value, has_dimension=True)
    if not array.kind.mutable:
        raise ValueError(f"{array.name}: JAX arrays cannot be written to")
    if not (array.data is value or isinstance(value, np.ndarray) and value.dtype == array.dtype):
        raise ValueError(f"{array.name}: expected an array of floats, not {type(value).__name__}")
    if array.dtype.kind != "f" or array.dtype.itemsize not in (4, 8) or not array.kind.writable(array.data):
        raise ValueError(f"{array.name}: expected a writable array of float64 or float32")
    return array


class Evaluation:
    def __init__(
        self, charges: object, dipoles: object, active: object, names: tuple[str, ...], out: object
    ) -> None:
        if charges is None and dipoles is None:
            raise ValueError("charges: give charges, dipoles or both")
        self.charges = Array.optional("charges", charges, has_dimension=True)
        self.dipoles = Array.optional("dipoles", dipoles, has_dimension=True)
        self.active = Array.optional("active", active)
        given = _out_by_name(out, names)
        self.out = {name: _destination(name, value) for name, value in given.items() if value is not None}
        self.names = {*names, *self.out}
        self.vectors: Shape = self.charges.shape[:-1] if self.charges else ()  # () or (K,)
        if self.dipoles and not self.charges:
            self.vectors = self.dipoles.shape[:-2]
        self.arrays = [self.charges, self.dipoles, self.active, *self.out.values()]
        self.values: dict[str, Array] = {}  # what the library writes
        self.totals: dict[str, Any] = {}

    def match_points(self, length: Unit | None, on_host: bool) -> None:
        """Brings the arrays to the points' unit and place."""
        charge = self.charges.unit if self.charges else None
        if self.dipoles and self.charges:
            self.dipoles.convert(charge and length and charge * length, "the charges or the positions")
        elif self.dipoles and self.dipoles.unit and length:
            charge = self.dipoles.unit * length**-1
        for name, array in self.out.items():
            unit = charge and length and charge ** _DIMENSIONS[name][0] * length ** _DIMENSIONS[name][1]
            if abs(array.factor_to(unit, "the charges or the positions") - 1) > 1e-14:
                raise ValueError(f"{array.name}: has the unit {array.unit}, but the results are in {unit}")
        for array in filter(None, self.arrays if on_host else ()):
            array.fetch_if_foreign()

    def _check_sources(self, count: int) -> None:
        for array, row in (self.charges, (count,)), (self.dipoles, (count, 3)):
            if not array:
                continue
            if array.shape[-len(row) :] != row or len(array.shape) > len(row) + 1:
                raise array.wrong_shape(f"{row} or (K, {', '.join(map(str, row))})")
            if array.shape != (*self.vectors, *row):
                raise array.wrong_shape(f"{(*self.vectors, *row)}, to match the charges")
            if self.vectors == (0,):
                raise ValueError(f"{array.name}: expected at least one vector")

    def _count_rows(self, count: int) -> int:
        """Also turns a mask into indices."""
        active = self.active
        if not active:
            return count
        if active.dtype.kind == "b":
            if active.shape != (count,):
                raise active.wrong_shape(f"({count},) for a mask")
            active = self.active = Array("active", active.kind, active.kind.indices(active.data))
        if len(active.shape) != 1:
            raise active.wrong_shape("(M,)")
        if active.dtype.kind not in "iu" and active.shape[0]:
            raise ValueError(f"active: expected integers or a boolean mask, not {active.data.dtype}")
        return active.shape[0]

    def _check_outputs(self, separate_targets: bool, rows: int) -> None:
        for name in TOTAL_SHAPES:
            if name in self.names and (separate_targets or self.active):
                raise ValueError(f"outputs: the {name} sums over all sources, so not with targets or active")
        if "force" in self.names and separate_targets:
            raise ValueError("outputs: targets have no charge, and so no force; ask for the gradient")
        for name, array in self.out.items():
            if array.shape != (*self.vectors, rows, *ROW_SHAPES[name]):
                raise array.wrong_shape((*self.vectors, rows, *ROW_SHAPES[name]))
            address = array.kind.locate(array.data)[0]
            for other in self.arrays:
                if other and other is not array and rows and other.kind.locate(other.data)[0] == address:
                    raise ValueError(f"{array.name}: shares its memory with {other.name}")

    def _add_output(self, job: Job, name: str, kind: Kind, rows: int) -> None:
        row = ROW_SHAPES[name]
        array = self.out.get(name)
        description = array and array.describe(Output, len(row))
        if not array or not description:
            array = Array(name, kind, kind.empty((*self.vectors, rows, *row)))
            description = array.describe(Output, len(row))
            assert description is not None
        self.values[name] = array
        setattr(job, _JOB_FIELDS[name], ctypes.pointer(description))

    def job(self, n_sources: int, n_targets: int | None, kind: Kind) -> Job:
        """Checks the shapes, and makes the outputs that `out` lacks as arrays of this kind."""
        self._check_sources(n_sources)
        rows = self._count_rows(n_sources if n_targets is None else n_targets)
        self._check_outputs(n_targets is not None, rows)
        job = Job(vectors=self.vectors[0] if self.vectors else 1)
        if self.charges:
            job.charges = ctypes.pointer(self.charges.as_input())
        if self.dipoles:
            job.dipoles = ctypes.pointer(self.dipoles.as_input(1))
        if self.active:
            job.active, job.n_active = ctypes.pointer(self.active.as_input(indices=True)), rows
        for_force = {"gradient": self.charges, "hessian": self.dipoles} if "force" in self.names else {}
        for name in _JOB_FIELDS:
            if name in self.names or for_force.get(name):
                self._add_output(job, name, kind, rows)
        for name, field in _TOTAL_FIELDS.items():
            if name in self.names:
                total = self.totals[name] = np.empty((*self.vectors, *TOTAL_SHAPES[name]))
                setattr(job, field, total.ctypes.data_as(ctypes.POINTER(ctypes.c_double)))
        return job

    def check_floats_hold(self, tol: float) -> None:
        if tol >= FINEST_FOR_FLOAT32:
            return
        for array in *self.out.values(), *self.values.values():
            if array.dtype.itemsize == 4 and not array.kind.mutable:
                raise ValueError(
                    f"tol: below {FINEST_FOR_FLOAT32}, JAX needs jax_enable_x64 to hold the results"
                )
            if array.dtype.itemsize == 4:
                raise ValueError(f"{array.name}: float32 cannot hold a tol below {FINEST_FOR_FLOAT32}")

    def _force(self, kind: Kind) -> Any:
        chosen = self.active.as_kind(kind) if self.active else slice(None)
        force = None
        if self.charges:
            force = -self.charges.as_kind(kind)[..., chosen, None] * self.values["gradient"].as_kind(kind)
        if self.dipoles:
            dipoles = self.dipoles.as_kind(kind)[..., chosen, None, :]
            pull = (self.values["hessian"].as_kind(kind) * dipoles).sum(-1)
            force = -pull if force is None else force - pull
        return force

    def outputs(self, kind: Kind) -> dict[str, Any]:
        """What was asked for, once the job has run."""
        values = {name: array for name, array in self.values.items() if name in self.names}
        if "force" in self.names:
            values["force"] = Array("force", kind, self._force(kind))
        for name, array in self.out.items():
            if values[name] is not array:
                array.data[...] = values[name].as_kind(array.kind)
        outputs = {name: array.data for name, array in (values | self.out).items()}
        for name, total in self.totals.items():
            outputs[name] = kind.from_numpy(total) if total.shape else float(total)
        return outputs

    def kind(self, of_points: Kind) -> Kind:
        return leading_kind(self.arrays, of_points)
