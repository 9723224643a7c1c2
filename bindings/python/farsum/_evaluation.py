"""One evaluation's arrays: from the caller's arguments to a farsum_job, and on to the outputs."""

import ctypes
from collections.abc import Collection, Iterable, Mapping
from itertools import product
from typing import Any, NamedTuple

import numpy as np

from ._arrays import Array, leading_kind
from ._kinds import NUMPY, Foreign, Kind, Shape
from ._library import Input, Job, Output
from ._result import Result
from ._units import Unit

# Outputs with a row for each point, and the shape of a row.
MULTIPOLE_SHAPES: dict[str, Shape] = {
    "third": (3, 3, 3),
    "torque": (3,),
    "induced_dipoles": (3,),
    "born_radii": (),
}
ROW_SHAPES: dict[str, Shape] = {
    "potential": (),
    "gradient": (3,),
    "hessian": (3, 3),
    "force": (3,),
    **MULTIPOLE_SHAPES,
}
# Outputs that are sums over all the sources, which the library writes on the host.
TOTAL_SHAPES: dict[str, Shape] = {"energy": (), "virial": (3, 3), "energy_terms": (4,)}
NAMES = (*ROW_SHAPES, *TOTAL_SHAPES)
DEFAULT_OUTPUTS = ("potential", "gradient")
FINEST_FOR_FLOAT32 = 1e-6
JAX_NEEDS_X64 = f"tol: below {FINEST_FOR_FLOAT32}, JAX needs jax_enable_x64 to hold the results"
# The powers of charge and of length in a row.
_DIMENSIONS = {
    "potential": (1, -1),
    "gradient": (1, -2),
    "hessian": (1, -3),
    "force": (2, -2),
    "third": (1, -4),
    "torque": (2, -1),
    "induced_dipoles": (1, 1),
    "born_radii": (0, 1),
}
# The library's components of symmetric tensors.
_PAIRS = [0, 1, 2, 0, 0, 1], [0, 1, 2, 1, 2, 2]
_TRIPLES = "xxx", "yyy", "zzz", "xxy", "xxz", "xyy", "yyz", "xzz", "yzz", "xyz"
_THIRD = np.reshape([_TRIPLES.index("".join(sorted(axes))) for axes in product("xyz", repeat=3)], (3, 3, 3))


def output_names(outputs: str | Iterable[str]) -> tuple[str, ...]:
    names = tuple(outputs) if isinstance(outputs, Iterable) and not isinstance(outputs, str) else (outputs,)
    if not names or not all(name in NAMES for name in names):
        raise ValueError(f"outputs: expected names among {', '.join(NAMES)}, not {outputs!r}")
    return names


def _out_by_name(out: object, names: tuple[str, ...]) -> Mapping[str, object]:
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


def force_on_charges(charges: Any, gradient: Any) -> Any:
    return -charges[..., None] * gradient


def force_on(charges: Any, dipoles: Any, field: Mapping[str, Any]) -> Any:
    """Either may be None."""
    if dipoles is None:
        return force_on_charges(charges, field["gradient"])
    pull = (field["hessian"] * dipoles[..., None, :]).sum(-1)
    return -pull if charges is None else force_on_charges(charges, field["gradient"]) - pull


def check_outputs_exist(names: Collection[str], has_targets: bool, has_active: bool) -> None:
    for name in TOTAL_SHAPES if has_targets or has_active else ():
        if name in names:
            raise ValueError(f"outputs: the {name} sums over all sources, so not with targets or active")
    if has_targets and "force" in names:
        raise ValueError("outputs: targets have no charge, and so no force; ask for the gradient")


def six_components(matrices: Any) -> Any:
    """Of their symmetric part, in the library's order."""
    return (matrices[..., _PAIRS[0], _PAIRS[1]] + matrices[..., _PAIRS[1], _PAIRS[0]]) / 2


class Packed(NamedTuple):
    """Quadrupoles as `six_components` gives them. Users pass matrices, since codes differ in this order."""

    rows: Any


def packed_quadrupoles(array: Array) -> Array:
    kind = NUMPY if isinstance(array.kind, Foreign) else array.kind
    return Array(array.name, kind, six_components(kind.packed_copy(array.as_kind(kind), "float64")))


def total_as_kind(total: Any, kind: Kind) -> Any:
    return kind.from_numpy(total) if total.shape else float(total)


class Evaluation:
    def __init__(
        self,
        charges: object,
        dipoles: object,
        active: object,
        names: tuple[str, ...],
        out: object,
        quadrupoles: object = None,
        induced_guess: object = None,
    ) -> None:
        if charges is None and dipoles is None and quadrupoles is None:
            raise ValueError("charges: give charges, dipoles or both")
        self.charges = Array.optional("charges", charges, has_dimension=True)
        self.dipoles = Array.optional("dipoles", dipoles, has_dimension=True)
        self._is_packed = isinstance(quadrupoles, Packed)
        if isinstance(quadrupoles, Packed):
            quadrupoles = quadrupoles.rows
        self.quadrupoles = Array.optional("quadrupoles", quadrupoles, has_dimension=True)
        self.induced_guess = Array.optional("induced_guess", induced_guess, has_dimension=True)
        self.active = Array.optional("active", active)
        self.out: dict[str, Array] = {}
        if out is not None:
            for name, value in _out_by_name(out, names).items():
                if value is not None:
                    self.out[name] = _destination(name, value)
        self.names = {*names, *self.out}
        self.vectors: Shape = self.charges.shape[:-1] if self.charges else ()  # () or (K,)
        if self.dipoles and not self.charges:
            self.vectors = self.dipoles.shape[:-2]
        elif self.quadrupoles and not self.charges:
            self.vectors = self.quadrupoles.shape[:-3]
        inputs = self.charges, self.dipoles, self.active, self.quadrupoles, self.induced_guess
        self.arrays = [*filter(None, inputs), *self.out.values()]
        self.is_multipolar = bool(
            self.quadrupoles or self.induced_guess or self.names & MULTIPOLE_SHAPES.keys()
        )
        self.part: int | None = None  # if there are molecular terms, whose forces the library writes
        self.values: dict[str, Array] = {}  # what the library writes
        self.totals: dict[str, Any] = {}
        self._descriptions: list[Input | Output] = []  # which the job points to

    @property
    def derives_force(self) -> bool:
        return "force" in self.names and self.part is None and not self.is_multipolar

    def match_points(self, length: Unit | None, on_host: bool) -> None:
        """Brings the arrays to the points' unit and place."""
        charge = self.charges.unit if self.charges else None
        is_first = not self.charges
        for moments, degree in (self.dipoles, 1), (self.quadrupoles, 2), (self.induced_guess, 1):
            if moments and not is_first:
                moments.convert(charge and length and charge * length**degree, "the charges or the positions")
            elif moments and moments.unit and length:
                charge = moments.unit * length**-degree
            is_first = is_first and not moments
        for name, array in self.out.items():
            unit = charge and length and charge ** _DIMENSIONS[name][0] * length ** _DIMENSIONS[name][1]
            if array.unit and abs(array.factor_to(unit, "the charges or the positions") - 1) > 1e-14:
                raise ValueError(f"{array.name}: has the unit {array.unit}, but the results are in {unit}")
        for array in self.arrays if on_host else ():
            array.fetch_if_foreign()

    def _check_source(self, array: Array, row: Shape) -> None:
        if array.shape[-len(row) :] != row or len(array.shape) > len(row) + 1:
            raise array.wrong_shape(f"{row} or (K, {', '.join(map(str, row))})")
        if array.shape != self.vectors + row:
            raise array.wrong_shape(f"{self.vectors + row}, to match the charges")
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

    def _check_outputs(self, separate_targets: bool, rows: Shape) -> None:
        check_outputs_exist(self.names, separate_targets, bool(self.active))
        if not self.out:
            return
        addresses = [array.locate()[0] for array in self.arrays]
        for name, array in self.out.items():
            if array.shape != rows + ROW_SHAPES[name]:
                raise array.wrong_shape(rows + ROW_SHAPES[name])
            if rows[-1] and addresses.count(address := array.locate()[0]) > 1:
                other = next(
                    each for each in self.arrays if each is not array and each.locate()[0] == address
                )
                raise ValueError(f"{array.name}: shares its memory with {other.name}")

    def _input(self, array: Array, component_axes: int = 0, indices: bool = False) -> int:
        description = array.as_input(component_axes, indices)
        self._descriptions.append(description)
        return ctypes.addressof(description)

    def _output(self, name: str, kind: Kind, rows: Shape) -> int:
        row, array = ((len(_TRIPLES),), None) if name == "third" else (ROW_SHAPES[name], self.out.get(name))
        description = array and array.describe(Output, len(row))
        if not array or not description:
            array = Array(name, kind, kind.empty(rows + row))
            description = array.describe(Output, len(row))
            assert description is not None
        self.values[name] = array
        self._descriptions.append(description)
        return ctypes.addressof(description)

    def _total(self, name: str, systems: Shape) -> int:
        total = self.totals[name] = np.empty(self.vectors + systems + TOTAL_SHAPES[name])
        return NUMPY.locate(total)[0]

    def _add_molecular(self, job: Job, n_sources: int, kind: Kind, rows: Shape) -> None:
        job.part = self.part or 0
        if self.quadrupoles:
            self._check_source(self.quadrupoles, (n_sources, 6) if self._is_packed else (n_sources, 3, 3))
            rows_of_six = self.quadrupoles if self._is_packed else packed_quadrupoles(self.quadrupoles)
            job.quadrupoles = self._input(rows_of_six, 1)
        if self.induced_guess:
            self._check_source(self.induced_guess, (n_sources, 3))
            job.induced_guess = self._input(self.induced_guess, 1)
        for name in "force", *MULTIPOLE_SHAPES:
            if name in self.names:
                setattr(job, name, self._output(name, kind, rows))

    def job(self, n_sources: int, n_targets: int | None, systems: Shape, kind: Kind) -> Job:
        """Checks the shapes, and makes the outputs that `out` lacks as arrays of this kind.

        The job is valid while this evaluation lives.
        """
        if self.charges:
            self._check_source(self.charges, (n_sources,))
        if self.dipoles:
            self._check_source(self.dipoles, (n_sources, 3))
        count = self._count_rows(n_sources if n_targets is None else n_targets)
        rows, names = (*self.vectors, count), self.names
        self._check_outputs(n_targets is not None, rows)
        job = Job()
        job.vectors = self.vectors[0] if self.vectors else 1
        if self.charges:
            job.charges = self._input(self.charges)
        if self.dipoles:
            job.dipoles = self._input(self.dipoles, 1)
        if self.active:
            job.active, job.n_active = self._input(self.active, indices=True), count
        if "potential" in names:
            job.potential = self._output("potential", kind, rows)
        if self.part is not None or self.is_multipolar:
            self._add_molecular(job, n_sources, kind, rows)
        if "gradient" in names or (self.derives_force and self.charges):
            job.gradient = self._output("gradient", kind, rows)
        if "hessian" in names or (self.derives_force and self.dipoles):
            job.hessian_matrix = self._output("hessian", kind, rows)
        if "energy" in names:
            job.energies = self._total("energy", systems)
        if "virial" in names:
            job.virials = self._total("virial", systems)
        if "energy_terms" in names:
            job.energy_terms = self._total("energy_terms", systems)
        return job

    def check_floats_hold(self, tol: float) -> None:
        if tol >= FINEST_FOR_FLOAT32:
            return
        for array in *self.out.values(), *self.values.values():
            if array.dtype.itemsize == 4 and not array.kind.mutable:
                raise ValueError(JAX_NEEDS_X64)
            if array.dtype.itemsize == 4:
                raise ValueError(f"{array.name}: float32 cannot hold a tol below {FINEST_FOR_FLOAT32}")

    def _force(self, kind: Kind) -> Any:
        chosen = self.active.as_kind(kind) if self.active else slice(None)
        charges = self.charges.as_kind(kind)[..., chosen] if self.charges else None
        dipoles = self.dipoles.as_kind(kind)[..., chosen, :] if self.dipoles else None
        read = ("gradient", self.charges), ("hessian", self.dipoles)
        return force_on(charges, dipoles, {name: self.values[name].as_kind(kind) for name, by in read if by})

    def outputs(self, kind: Kind) -> dict[str, Any]:
        """What was asked for, once the job has run."""
        values = self.values
        if self.derives_force:
            values = {**values, "force": Array("force", kind, self._force(kind))}
        if third := values.get("third"):
            values = {**values, "third": Array("third", third.kind, third.data[..., _THIRD])}
        outputs = {}
        for name, computed in values.items():
            array = self.out.get(name, computed)
            if array is not computed:
                array.data[...] = computed.as_kind(array.kind)
            if name in self.names:
                outputs[name] = array.data
        for name, total in self.totals.items():
            outputs[name] = total_as_kind(total, kind)
        return outputs

    def kind(self, of_points: Kind) -> Kind:
        return leading_kind(self.arrays, of_points)
