"""The derivatives of a sum, for PyTorch and JAX alike.

They are made of further sums and of array operations, so a framework can differentiate them in turn. A
weight is a loss's derivative by an output. There are no matrix products, which a GPU may round to 10 bits.
"""

import itertools
from collections.abc import Callable, Collection
from typing import Any

from ._evaluation import force_on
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


def _by_vector(factors: Any, values: Any) -> Any:
    return factors.reshape(-1, *[1] * (values.ndim - 1)) * values


def _times(rows: Any, matrix: Any) -> Any:
    return (rows[..., None] * matrix).sum(-2)


def _moment(left: Any, right: Any) -> Any:
    """The sum of the rows' outer products."""
    return (left.reshape(-1, 3, 1) * right.reshape(-1, 1, 3)).sum(0)


def _reversed(of: Sum, charges: Any, dipoles: Any) -> Sum:
    """From the targets to the sources."""
    of = of._replace(charges=charges, dipoles=dipoles)
    if of.target_softening is not None:
        of = of._replace(softening=of.target_softening, target_softening=of.softening)
    return of if of.targets is None else of._replace(positions=of.targets, targets=of.positions)


def _refuse(of: Sum, weights: Arrays, wanted: Collection[str]) -> None:
    for name in wanted:
        if name not in DIFFERENTIABLE:
            raise NotImplementedError(f"{name}: farsum has no derivative by it; pass it as a constant")
        if "hessian" in weights and of.dipoles is not None and name in _STRAINED:
            raise NotImplementedError(
                f"{name}: farsum has no derivative by it of a force or a hessian of dipoles; ask only for "
                "the derivatives that you need, as with backward(inputs=...)"
            )


class Adjoint:
    def __init__(self, framework: Framework, settings: str) -> None:
        self._framework, self._xp, self._settings = framework, framework.xp, settings

    def pull_back(self, of: Sum, known: Arrays, weights: Arrays, wanted: Collection[str]) -> Arrays:
        """A loss's derivatives by the arguments `wanted`. `known` has any outputs that are at hand."""
        if not wanted:
            return {}
        _refuse(of, weights, wanted)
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

    def _of_energy(self, of: Sum, known: Arrays, weight: Any, wanted: Collection[str]) -> Arrays:
        field = {name: _by_vector(weight, known[name]) for name in _felt_by_sources(of, wanted)}
        total = _by_sources(of, field, wanted)
        if "cell" in wanted:
            total["cell"] = self._by_cell(of, total, _by_vector(weight, known["virial"]).sum(0))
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
            turning = 0 if dipoles is None else _moment(dipoles, known["gradient"])
            if quadrupoles is not None:
                turning = turning + _moment(quadrupoles + quadrupoles.swapaxes(2, 3), known["hessian"])
            is_plain = of.targets is None and quadrupoles is None
            virial = (
                self._mutual_virial(of, charges, dipoles) if is_plain else self._virial_of_loss(of, weights)
            )
            total["cell"] = self._by_cell(of, total, virial, turning)
        return total

    def _run_for_each_axis(self, of: Sum, names: Collection[str]) -> Arrays:
        """The dipoles, and so the outputs, have a further leading axis of length 3."""
        count, outputs = of.dipoles.shape[1:3], {}
        stacked = of._replace(dipoles=of.dipoles.reshape(3 * count[0], count[1], 3))
        for name, values in self._run(stacked, names).items():
            outputs[name] = values.reshape(3, count[0], *values.shape[1:])
        return outputs

    def _third_derivatives(self, of: Sum) -> Any:
        """Of the charges' potential, whose derivative along an axis is that of dipoles -q along it."""
        dipoles = -of.charges[..., None] * self._eye(of.positions)[:, None, None]
        return self._run_for_each_axis(of._replace(charges=None, dipoles=dipoles), ["hessian"])["hessian"]

    def _field_of_quadrupoles(self, of: Sum, quadrupoles: Any, names: Collection[str]) -> Arrays:
        """It is the divergence of the fields of their three columns, as dipoles."""
        above = {name: FIELDS[FIELDS.index(name) + 1] for name in names}
        columns = -self._xp.moveaxis(quadrupoles, 3, 0)
        fields = self._run_for_each_axis(_reversed(of, None, columns), above.values())
        return {name: sum(fields[above[name]][axis, :, :, axis] for axis in range(3)) for name in names}

    def _by_cell(self, of: Sum, derivatives: Arrays, virial: Any, turning: Any = 0) -> Any:
        """A strain moves the cell and the points. The virial gives its symmetric part, and the rest follows
        since nothing changes if the dipoles turn along. `turning` is the moment of the weights."""
        turning = turning + self._xp.zeros_like(virial)
        if of.dipoles is not None:
            turning = turning + _moment(of.dipoles, derivatives["dipoles"])
        rest = -virial - (turning - turning.swapaxes(0, 1)) / 2
        for name in "positions", "targets":
            if name in derivatives:
                rest = rest - _moment(getattr(of, name), derivatives[name])
        return _times(self._xp.linalg.pinv(of.cell).swapaxes(0, 1), rest)

    def _mutual_virial(self, of: Sum, charges: Any, dipoles: Any) -> Any:
        """Between the sources and these multipoles at the same places: half the virial of their sum, less
        half that of their difference. The two sets are first made equally strong, so neither is lost."""
        spacing_squared = (of.cell**2).sum() / max(of.positions.shape[0], 1) ** (2 / 3)

        def strength(charges: Any, dipoles: Any) -> Any:
            squared = 0 if charges is None else (charges**2).sum(1)
            squared = squared + (0 if dipoles is None else (dipoles**2).sum((1, 2)) / spacing_squared)
            return self._length(squared)

        own_strength, other_strength = strength(of.charges, of.dipoles), strength(charges, dipoles)

        def both_signs(own: Any, other: Any) -> Any:
            if own is None and other is None:
                return None
            own = 0 if own is None else _by_vector(1 / own_strength, own)
            other = self._xp.zeros_like(own) if other is None else _by_vector(1 / other_strength, other)
            return self._xp.concatenate([own + other, own - other])

        joined = of._replace(charges=both_signs(of.charges, charges), dipoles=both_signs(of.dipoles, dipoles))
        plus, minus = self._run(joined, ["virial"])["virial"].reshape(2, -1, 3, 3)
        return _by_vector(own_strength * other_strength, (plus - minus) / 2).sum(0)

    def _virial_of_loss(self, of: Sum, weights: Arrays) -> Any:
        """The same for any weights. Targets may lie so close that their own virial would drown this one."""

        def loss(finer: Adjoint, strained: Sum, _: Any) -> Arrays:
            fields = finer._run(strained, [name for name in FIELDS if name in weights])
            return {"loss": sum((weights[name] * values).sum() for name, values in fields.items())}

        eye, virial = self._eye(of.cell), self._xp.zeros_like(of.cell)
        for i, j in itertools.combinations_with_replacement(range(3), 2):
            strain = (eye[i, :, None] * eye[j] + eye[j, :, None] * eye[i]) / 2
            virial = virial - self._rates(of, strain, loss)["loss"] * strain / (strain**2).sum()
        return virial

    def _of_virial(self, of: Sum, weight: Any, wanted: Collection[str]) -> Arrays:
        """The loss is the energy's rate of change under the strain -weight, and so are its derivatives."""

        def slopes(finer: Adjoint, strained: Sum, stretch: Any) -> Arrays:
            terms = finer.pull_back(strained, {}, {"energy": self._xp.ones_like(stretch[0, :1])}, wanted)
            return {
                name: _times(each, stretch) if name in _STRAINED else each for name, each in terms.items()
            }

        vectors = []
        for k in range(of.vectors):
            poles = {name: getattr(of, name) for name in ("charges", "dipoles")}
            one = of._replace(**{name: each[k : k + 1] for name, each in poles.items() if each is not None})
            vectors.append(self._rates(one, -(weight[k] + weight[k].swapaxes(0, 1)) / 2, slopes))
        total = {name: self._xp.stack([each[name] for each in vectors]) for name in wanted}
        return {name: each.sum(0) if name in _STRAINED else each[:, 0] for name, each in total.items()}

    def _rates(self, of: Sum, strain: Any, measure: Callable[["Adjoint", Sum, Any], Arrays]) -> Arrays:
        """Of what `measure` finds, under a symmetric strain. It is given the strained sum and the stretch.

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
        step, size = (tol / 500) ** 0.25, self._length((strain**2).sum())
        finer = Adjoint(self._framework, encode({**keywords, "tol": max(tol * step / 2, 1e-12)}))
        centre = self._framework.constant(of.positions.sum(0) / max(of.positions.shape[0], 1))
        given = {name: getattr(of, name) for name in _STRAINED if getattr(of, name) is not None}
        centred = {name: rows if name == "cell" else rows - centre for name, rows in given.items()}

        def at(amount: float) -> Arrays:
            stretch = self._eye(strain) + amount / size * strain
            strained = of._replace(**{name: _times(rows, stretch) for name, rows in centred.items()})
            return measure(finer, strained, stretch)

        rates: Arrays = {}
        for multiple, factor in _STENCIL.items():
            ahead, behind = at(multiple * step), at(-multiple * step)
            _add(rates, {name: factor / step * size * (ahead[name] - behind[name]) for name in ahead})
        return rates
