"""The derivatives of a sum, for PyTorch and JAX alike.

They are made of further sums and of array operations, so a framework can differentiate them in turn. A
weight is a loss's derivative by an output. There are no matrix products, which a GPU may round to 10 bits.
What belongs to a whole system has a further axis in a batch, after that of the vectors.
"""

import functools
import itertools
from collections.abc import Callable, Collection
from typing import Any

from ._evaluation import force_on, six_components
from ._options import DEFAULT_TOLERANCE
from ._sum import Arrays, Framework, Sum, decode, encode, in_order

FIELDS = ("potential", "gradient", "hessian")
DIFFERENTIABLE = ("positions", "charges", "dipoles", "targets", "cell")
FINEST_FOR_STRAINS = 1e-9  # below it, the strained sums would need more than the finest tolerance
_STRAINED = ("positions", "targets", "cell")
_STENCIL = {1: 8 / 12, 2: -1 / 12}  # central differences for a first derivative, to fourth order


def outputs_for_backward(of: Sum, outputs: Collection[str], wanted: Collection[str]) -> tuple[str, ...]:
    """`outputs`, and the others of that sum that their derivatives by the arguments `wanted` are made of."""
    wanted = _with_parts_of_cell(of, wanted)
    names = list(outputs)
    if ("positions" if of.targets is None else "targets") in wanted:
        names += [FIELDS[rank + 1] for rank in (0, 1) if FIELDS[rank] in outputs]
    if "energy" in outputs:
        names += _felt_by_sources(of, wanted)
        names += ["virial"] if "cell" in wanted else []
    return in_order(names)


def _with_parts_of_cell(of: Sum, wanted: Collection[str]) -> list[str]:
    """The derivative by the cell is what those by the points and dipoles leave of that by a strain."""
    parts = ("positions", "targets", "dipoles") if "cell" in wanted else ()
    return [*wanted, *(name for name in parts if getattr(of, name) is not None)]


def _felt_by_sources(of: Sum, wanted: Collection[str]) -> list[str]:
    """What `_by_sources` reads of a field."""
    moved = "positions" in wanted
    needs = (
        "charges" in wanted,
        "dipoles" in wanted or (moved and of.charges is not None),
        moved and of.dipoles is not None,
    )
    return [FIELDS[rank] for rank in range(3) if needs[rank]]


def _by_sources(of: Sum, field: Arrays, wanted: Collection[str]) -> Arrays:
    """The derivatives of the sources' energy in a fixed field."""
    derivatives = {}
    if "charges" in wanted:
        derivatives["charges"] = field["potential"]
    if "dipoles" in wanted:
        derivatives["dipoles"] = field["gradient"]
    if "positions" in wanted:
        derivatives["positions"] = -force_on(of.charges, of.dipoles, field).sum(0)
    return derivatives


def _add(total: Arrays, terms: Arrays) -> None:
    for name, term in terms.items():
        total[name] = total[name] + term if name in total else term


def _weighted_sum(factors: Any, matrices: Any) -> Any:
    """Over the vectors."""
    return (factors[..., None, None] * matrices).sum(0)


def _transposed(matrices: Any) -> Any:
    return matrices.swapaxes(-1, -2)


def _times(rows: Any, matrix: Any) -> Any:
    return (rows[..., None] * matrix).sum(-2)


def _product(left: Any, right: Any) -> Any:
    return _times(left, right[..., None, :, :])


def _reversed(of: Sum, charges: Any, dipoles: Any) -> Sum:
    """From the targets to the sources."""
    of = of._replace(charges=charges, dipoles=dipoles)
    if of.target_softening is not None:
        of = of._replace(softening=of.target_softening, target_softening=of.softening)
    return of if of.targets is None else of._replace(positions=of.targets, targets=of.positions)


def _refuse(of: Sum, weights: Arrays, wanted: Collection[str], settings: str) -> None:
    for name in wanted:
        if of.quadrupoles is not None:
            raise NotImplementedError("dipoles: the derivative of their force by a position has none in turn")
        if name not in DIFFERENTIABLE:
            raise NotImplementedError(f"{name}: farsum has no derivative by it; pass it as a constant")
        if "hessian" not in weights or of.dipoles is None or name not in _STRAINED:
            continue
        is_wire = sum(map(bool, decode(settings).get("periodic", ()))) == 1
        if is_wire or of.batch is not None or of.softening is not None:
            raise NotImplementedError(
                f"{name}: in a batch, on a wire or with softening, a force or a hessian of dipoles has no "
                "derivative by it; ask only for those that you need, as with backward(inputs=...)"
            )


class Adjoint:
    def __init__(self, framework: Framework, settings: str) -> None:
        self._framework, self._xp, self._settings = framework, framework.xp, settings

    def pull_back(self, of: Sum, known: Arrays, weights: Arrays, wanted: Collection[str]) -> Arrays:
        """A loss's derivatives by the arguments `wanted`. `known` has any outputs that are at hand."""
        if not wanted:
            return {}
        _refuse(of, weights, wanted, self._settings)
        missing = [name for name in outputs_for_backward(of, weights, wanted) if name not in known]
        known = {**known, **self._run(of, missing)}
        total: Arrays = {}
        if any(name in weights for name in FIELDS):
            _add(total, self._of_fields(of, known, weights, _with_parts_of_cell(of, wanted)))
        if "energy" in weights:
            _add(total, self._of_energy(of, known, weights["energy"], _with_parts_of_cell(of, wanted)))
        if "virial" in weights:
            _add(total, self._of_virial(of, weights["virial"], wanted))
        return {name: total[name] for name in wanted if name in total}

    def _run(self, of: Sum, names: Collection[str]) -> Arrays:
        return self._framework.run(of, self._settings, in_order(names)) if names else {}

    def _eye(self, like: Any) -> Any:
        return self._framework.floats("", [[1, 0, 0], [0, 1, 0], [0, 0, 1]], like)

    def _length(self, squared: Any) -> Any:
        """A constant to divide by."""
        squared = self._framework.constant(squared)
        return self._xp.where(squared > 0, squared, self._xp.ones_like(squared)) ** 0.5

    def _total(self, of: Sum, values: Any) -> Any:
        """Over the first axis, which is the particles', for each system."""
        return (
            values.sum(0)
            if of.batch is None
            else self._framework.add_up(values, of.batch, of.periodic.shape[0])
        )

    def _at_particles(self, of: Sum, values: Any) -> Any:
        """From the second axis of the systems, if there is one, to one that serves for the particles."""
        return values[:, None] if of.batch is None else self._framework.take(values, of.batch)

    def _weighted(self, of: Sum, factors: Any, values: Any) -> Any:
        """By a factor for each vector and system."""
        factors = self._at_particles(of, factors)
        return factors.reshape(*factors.shape, *[1] * (values.ndim - 2)) * values

    def _count(self, of: Sum) -> Any:
        """Of each system's particles, and at least 1."""
        return self._total(of, self._xp.ones_like(of.positions[:, 0])).clip(1)

    def _moment(self, of: Sum, left: Any, right: Any) -> Any:
        """The sum of the rows' outer products."""
        products = left[..., None] * right[..., None, :]
        products = products.sum(2) if left.ndim == 4 else products
        return self._total(of, products.sum(0) if left.ndim > 2 else products)

    def _stretched(self, of: Sum, name: str, rows: Any, stretch: Any) -> Any:
        return (
            _product(rows, stretch)
            if name == "cell"
            else _times(rows, self._at_particles(of, stretch[None])[0])
        )

    def _of_energy(self, of: Sum, known: Arrays, weight: Any, wanted: Collection[str]) -> Arrays:
        field = {name: self._weighted(of, weight, known[name]) for name in _felt_by_sources(of, wanted)}
        total = _by_sources(of, field, wanted)
        if "cell" in wanted:
            total["cell"] = self._by_cell(of, total, _weighted_sum(weight, known["virial"]))
        return total

    def _of_fields(self, of: Sum, known: Arrays, weights: Arrays, wanted: Collection[str]) -> Arrays:
        """The loss is the mutual energy of the sources and of the weights, as multipoles at the targets."""
        charges, dipoles, quadrupoles = (weights.get(name) for name in FIELDS)
        has_poles, felt = charges is not None or dipoles is not None, _felt_by_sources(of, wanted)
        field = self._run(_reversed(of, charges, dipoles), felt) if has_poles else {}
        if quadrupoles is not None:
            _add(field, self._field_of_quadrupoles(of, quadrupoles, felt))
        total = _by_sources(of, field, wanted)

        points = "positions" if of.targets is None else "targets"
        if points in wanted and has_poles:
            _add(total, {points: -force_on(charges, dipoles, known).sum(0)})
        if points in wanted and quadrupoles is not None:
            pulls = (self._third_derivatives(of) * quadrupoles).sum((1, 3, 4))
            _add(total, {points: pulls.swapaxes(0, 1)})
        if "cell" in wanted:
            turning = 0 if dipoles is None else self._moment(of, dipoles, known["gradient"])
            if quadrupoles is not None:
                turning = turning + self._moment(
                    of, quadrupoles + quadrupoles.swapaxes(2, 3), known["hessian"]
                )
            is_plain = of.targets is None and quadrupoles is None
            virial = (
                self._mutual_virial(of, charges, dipoles) if is_plain else self._virial_of_loss(of, weights)
            )
            total["cell"] = self._by_cell(of, total, virial, turning)
        return total

    def _run_for_each_axis(self, of: Sum, names: Collection[str]) -> Arrays:
        """The moments, and so the outputs, have a further leading axis of length 3."""
        count, outputs = of.dipoles.shape[1:3], {}
        stacked = of._replace(dipoles=of.dipoles.reshape(3 * count[0], count[1], 3))
        if of.quadrupoles is not None:
            stacked = stacked._replace(quadrupoles=of.quadrupoles.reshape(3 * count[0], count[1], 6))
        for name, values in self._run(stacked, names).items():
            outputs[name] = values.reshape(3, count[0], *values.shape[1:])
        return outputs

    def _third_derivatives(self, of: Sum) -> Any:
        """The potential's derivative along an axis is that of moments one degree higher along it."""
        axes = -self._eye(of.positions)[:, None, None]
        charges = self._xp.zeros_like(of.dipoles[..., 0]) if of.charges is None else of.charges
        quadrupoles = (
            None if of.dipoles is None else six_components(axes[..., None] * of.dipoles[..., None, :])
        )
        raised = of._replace(charges=None, dipoles=charges[..., None] * axes, quadrupoles=quadrupoles)
        return self._run_for_each_axis(raised, ["hessian"])["hessian"]

    def _field_of_quadrupoles(self, of: Sum, quadrupoles: Any, names: Collection[str]) -> Arrays:
        """Short of the Hessian, it is the divergence of the fields of their three columns, as dipoles. Those
        go with every other feature, and have derivatives."""
        if "hessian" in names:
            alone = _reversed(of, None, self._xp.zeros_like(quadrupoles[..., 0]))
            hessian = self._run(alone._replace(quadrupoles=six_components(quadrupoles)), ["hessian"])
            return {**self._field_of_quadrupoles(of, quadrupoles, [*names][:-1]), **hessian}
        above = {name: FIELDS[FIELDS.index(name) + 1] for name in names}
        columns = -self._xp.moveaxis(quadrupoles, 3, 0)
        fields = self._run_for_each_axis(_reversed(of, None, columns), above.values())
        return {name: sum(fields[above[name]][axis, :, :, axis] for axis in range(3)) for name in names}

    def _by_cell(self, of: Sum, derivatives: Arrays, virial: Any, turning: Any = 0) -> Any:
        """A strain moves the cell and the points. The virial gives its symmetric part, and the rest follows
        since nothing changes if the dipoles turn along. `turning` is the moment of the weights."""
        turning = turning + self._xp.zeros_like(virial)
        if of.dipoles is not None:
            turning = turning + self._moment(of, of.dipoles, derivatives["dipoles"])
        rest = -virial - (turning - _transposed(turning)) / 2
        for name in "positions", "targets":
            if name in derivatives:
                rest = rest - self._moment(of, getattr(of, name), derivatives[name])
        return _product(_transposed(self._xp.linalg.pinv(of.cell)), rest)

    def _mutual_virial(self, of: Sum, charges: Any, dipoles: Any) -> Any:
        """Between the sources and these multipoles at the same places: half the virial of their sum, less
        half that of their difference. The two sets are first made equally strong, so neither is lost."""
        spacing_squared = self._length((of.cell**2).sum((-1, -2))) ** 2 / self._count(of) ** (2 / 3)

        def strength(charges: Any, dipoles: Any) -> Any:
            squared = 0 if charges is None else charges**2
            if dipoles is not None:
                squared = squared + self._weighted(of, 1 / spacing_squared[None], (dipoles**2).sum(2))
            return self._length(self._total(of, _transposed(squared)).swapaxes(0, -1))

        own_strength, other_strength = strength(of.charges, of.dipoles), strength(charges, dipoles)

        def both_signs(own: Any, other: Any) -> Any:
            if own is None and other is None:
                return None
            own = 0 if own is None else self._weighted(of, 1 / own_strength, own)
            other = (
                self._xp.zeros_like(own) if other is None else self._weighted(of, 1 / other_strength, other)
            )
            return self._xp.concatenate([own + other, own - other])

        joined = of._replace(charges=both_signs(of.charges, charges), dipoles=both_signs(of.dipoles, dipoles))
        plus, minus = self._run(joined, ["virial"])["virial"].reshape(2, *of.shape_of("virial"))
        return _weighted_sum(own_strength * other_strength, (plus - minus) / 2)

    def _virial_of_loss(self, of: Sum, weights: Arrays) -> Any:
        """The same for any weights. Targets may lie so close that their own virial would drown this one."""

        def loss(finer: Adjoint, strained: Sum, _: Any) -> Arrays:
            fields = finer._run(strained, [name for name in FIELDS if name in weights])
            terms = [weights[name] * values for name, values in fields.items()]
            return {"loss": self._total(of, sum(each.sum((0, *range(2, each.ndim))) for each in terms))}

        eye, virial = self._eye(of.cell), self._xp.zeros_like(of.cell)
        for i, j in itertools.combinations_with_replacement(range(3), 2):
            strain = (eye[i, :, None] * eye[j] + eye[j, :, None] * eye[i]) / (2 if i == j else 2**0.5)
            strain = self._xp.broadcast_to(strain, of.cell.shape)
            virial = virial - self._rates(of, strain, loss)["loss"][..., None, None] * strain
        return virial

    def _of_virial(self, of: Sum, weight: Any, wanted: Collection[str]) -> Arrays:
        """The loss is the energy's rate of change under the strain -weight, and so are its derivatives."""

        def slopes(size: Any, finer: Adjoint, strained: Sum, stretch: Any) -> Arrays:
            terms = finer.pull_back(strained, {}, {"energy": size[None]}, wanted)
            return {
                name: self._stretched(of, name, each, stretch) if name in _STRAINED else each
                for name, each in terms.items()
            }

        vectors = []
        for k in range(of.vectors):
            poles = {name: getattr(of, name) for name in ("charges", "dipoles")}
            one = of._replace(**{name: each[k : k + 1] for name, each in poles.items() if each is not None})
            strain = -(weight[k] + _transposed(weight[k])) / 2
            size = self._length((strain**2).sum((-1, -2)))
            vectors.append(self._rates(one, strain / size[..., None, None], functools.partial(slopes, size)))
        total = {name: self._xp.stack([each[name] for each in vectors]) for name in wanted}
        return {name: each.sum(0) if name in _STRAINED else each[:, 0] for name, each in total.items()}

    def _rates(self, of: Sum, strain: Any, measure: Callable[["Adjoint", Sum, Any], Arrays]) -> Arrays:
        """Of what `measure` finds, from the strained sum and the stretch. The strain is symmetric, of norm 1.

        The library has no such rate for a field, so it is taken from finer sums at four strains. A strain
        changes each pair term alike, however close the pair, so one step holds the error within `tol`: the
        stencil's is about 224 step^4 of a term, for two dipoles, and the sums add about their own / step.
        """
        keywords = decode(self._settings)
        tol = keywords.get("tol", DEFAULT_TOLERANCE)
        if tol < FINEST_FOR_STRAINS or "order" in keywords or of.positions.dtype.itemsize < 8:
            raise NotImplementedError(
                f"tol: it must be {FINEST_FOR_STRAINS} or more, with no fixed order and in JAX with "
                "jax_enable_x64, for the derivatives of a virial or a stress, and for those by the cell at "
                "targets or of a hessian"
            )
        step = (tol / 500) ** 0.25
        finer = Adjoint(self._framework, encode({**keywords, "tol": max(tol * step / 2, 1e-12)}))
        centre = self._framework.constant(self._total(of, of.positions) / self._count(of)[..., None])
        centre = self._at_particles(of, centre[None])[0]
        given = {name: getattr(of, name) for name in _STRAINED if getattr(of, name) is not None}
        centred = {name: rows if name == "cell" else rows - centre for name, rows in given.items()}

        def at(amount: float) -> Arrays:
            stretch = self._eye(strain) + amount * strain
            strained = of._replace(
                **{name: self._stretched(of, name, rows, stretch) for name, rows in centred.items()}
            )
            return measure(finer, strained, stretch)

        rates: Arrays = {}
        for multiple, factor in _STENCIL.items():
            ahead, behind = at(multiple * step), at(-multiple * step)
            _add(rates, {name: factor / step * (ahead[name] - behind[name]) for name in ahead})
        return rates
