"""From the arguments of `evaluate` to a Sum of a framework's arrays, and from its outputs to the results."""

import functools
from collections.abc import Callable
from typing import Any

from ._batch import check_batching, count_named, stated_count
from ._cell import periodic_flags
from ._evaluation import DEFAULT_OUTPUTS, MULTIPOLE_SHAPES, check_outputs_exist, force_on, output_names
from ._molecules import KEYWORDS
from ._options import Options, Processor, given_options, settings
from ._sum import Arrays, Framework, Sum, encode, in_order

_NOT_SETTINGS = (*Sum._fields, "outputs", "active", "prefactor", "batch_size")
_AS_GIVEN = ("exclusions", "exclusion_scales", "batch")


def checked_settings(keywords: dict[str, Any], has_cell: bool) -> str:
    """Refuses bad ones now, since a compiled sum runs later. Plain values are checked once."""
    if all(type(value) in (bool, int, float, str) for value in keywords.values()):
        return _checked_once(has_cell, **keywords)
    return _checked(has_cell, **keywords)


def _checked(has_cell: bool, /, **keywords: Any) -> str:
    settings(keywords)
    Processor(keywords)
    periodic_flags(keywords.get("periodic"), has_cell)
    return encode(keywords)


_checked_once = functools.lru_cache(typed=True)(_checked)


def _expect(name: str, array: Any, fits: bool, shapes: object) -> None:
    if not fits:
        raise ValueError(f"{name}: expected the shape {shapes}, not {tuple(array.shape)}")


def _check_shapes(of: Sum) -> None:
    for name, points, letter in ("positions", of.positions, "N"), ("targets", of.targets, "M"):
        if points is not None:
            _expect(name, points, points.ndim == 2 and points.shape[1] == 3, f"({letter}, 3)")
    count = of.positions.shape[0]
    if of.charges is not None:
        _expect(
            "charges", of.charges, of.charges.ndim < 3 and of.charges.shape[-1:] == (count,), "(N,) or (K, N)"
        )
    if of.dipoles is not None:
        fits = of.dipoles.ndim < 4 and of.dipoles.shape[-2:] == (count, 3)
        fits = fits and (of.charges is None or of.charges.shape == of.dipoles.shape[:-1])
        _expect("dipoles", of.dipoles, fits, "(N, 3) or (K, N, 3), like any charges")
    if of.batch is not None:
        _expect("batch", of.batch, of.batch.shape == (count,), "(N,)")
    elif of.cell is not None:
        _expect(
            "cell", of.cell, tuple(of.cell.shape) in ((3,), (3, 3)), "(3, 3), or (3,) for the edges of a box"
        )


def _given_sum(framework: Framework, given: Arrays, like: Any) -> Sum:
    if given.get("charges") is None and given.get("dipoles") is None:
        raise ValueError("charges: give charges, dipoles or both")
    arrays = []
    for name in Sum._fields:
        value = given.get(name)
        if name == "periodic" and "batch" not in given:
            value = None
        elif value is not None and name in _AS_GIVEN:
            value = framework.array(name, value)
        elif value is not None:
            value = framework.floats(name, value, like)
        arrays.append(value)
    of = Sum(*arrays)
    _check_shapes(of)
    return of


def _for_each_system(framework: Framework, of: Sum, given: Arrays) -> Sum:
    """Gives every system of a batch its own cell and flags. The flags' shape then tells their number."""
    xp, cell, flags = framework.xp, of.cell, of.periodic
    shapes = [None if each is None else tuple(each.shape) for each in (cell, flags)]
    count = stated_count(given.get("batch_size"), shapes[0], shapes[1])
    if count is None:
        try:
            count = count_named(given["batch"])
        except TypeError:  # JAX's, for the value of a traced array
            raise ValueError(
                "batch_size: give it, as the number of systems must be known in advance"
            ) from None
    if flags is None:
        flags = framework.floats("periodic", [0 if cell is None else 1], of.positions)
    flags = xp.broadcast_to(flags, (count, 3))
    if cell is not None:
        cell = xp.diag(cell) if cell.ndim == 1 else cell
        cell = xp.where(flags[..., None] != 0, cell, xp.zeros_like(cell))
    return of._replace(cell=cell, periodic=flags)


def _canonical(framework: Framework, of: Sum, periodic: Any, has_vectors: bool) -> Sum:
    xp, cell, charges, dipoles = framework.xp, of.cell, of.charges, of.dipoles
    if not has_vectors:
        charges = None if charges is None else charges[None]
        dipoles = None if dipoles is None else dipoles[None]
    if cell is not None and cell.ndim == 1:
        cell = xp.diag(cell)
    if cell is not None and periodic is not None:
        cell = xp.stack([cell[row] if periodic[row] else xp.zeros_like(cell[row]) for row in range(3)])

    # A backward pass exchanges the sources' lengths and the targets', so neither may be left to a default.
    own, other = of.softening, of.target_softening
    if own is None and other is not None:
        own = xp.zeros_like(other.sum())
    elif own is not None and own.ndim and other is None and of.targets is not None:
        other = xp.zeros_like(own.sum())
    return of._replace(charges=charges, dipoles=dipoles, cell=cell, softening=own, target_softening=other)


def evaluate(
    framework: Framework,
    arrays: tuple[Any, Any, Any],
    options: Options,
    like: Any,
    to_settings: Callable[[dict[str, Any], bool], str] = checked_settings,
) -> Arrays:
    """The outputs by name, for these positions, charges and dipoles. They lie where the array `like` does."""
    given = {"positions": arrays[0], "charges": arrays[1], "dipoles": arrays[2], **given_options(options)}
    names, active = output_names(given.get("outputs", DEFAULT_OUTPUTS)), given.get("active")
    check_outputs_exist(names, "targets" in given, active is not None)
    for name in *KEYWORDS, "energy_terms", *MULTIPOLE_SHAPES:
        if name in given or name in names:
            raise ValueError(f"{name}: molecular terms have no derivatives; pass arrays that are not traced")
    keywords = {name: value for name, value in given.items() if name not in _NOT_SETTINGS}
    check_batching("batch" in given, "batch_size" in given, "targets" in given)
    if "periodic" in given and "batch" not in given:
        periodic = given["periodic"]
        keywords["periodic"] = periodic.tolist() if hasattr(periodic, "tolist") else periodic
    settings = to_settings(keywords, "cell" in given)

    of = _given_sum(framework, given, like)
    if of.batch is not None:
        of = _for_each_system(framework, of, given)
    has_vectors = of.dipoles.ndim == 3 if of.charges is None else of.charges.ndim == 2
    of = _canonical(framework, of, keywords.get("periodic"), has_vectors)
    summed = list(names)
    if "force" in names:
        summed += [] if of.charges is None else ["gradient"]
        summed += [] if of.dipoles is None else ["hessian"]
    outputs = framework.run(of, settings, in_order(summed))

    results = {}
    for name in names:
        values = force_on(of.charges, of.dipoles, outputs) if name == "force" else outputs[name]
        if "prefactor" in given:
            prefactor = framework.floats("prefactor", given["prefactor"], like)
            _expect("prefactor", prefactor, prefactor.ndim == 0, ())
            values = prefactor * values
        if active is not None:
            values = framework.take(values, framework.array("active", active))
        results[name] = values if has_vectors else values[0]
    return results
