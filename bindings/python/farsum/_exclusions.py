"""How excluded and scaled pairs reach the library, which takes them on the host."""

import numpy as np

from ._arrays import Array
from ._kinds import NUMPY


def pair_columns(name: str, value: object) -> list[Array]:
    pairs = Array.of(name, value)
    if pairs.shape != (0,) and pairs.shape[1:] != (2,):
        raise pairs.wrong_shape("(K, 2)")
    if pairs.dtype.kind not in "iu" and pairs.shape[0]:
        raise ValueError(f"{name}: expected integers, not {pairs.data.dtype}")
    return [Array(name, NUMPY, column) for column in pairs.as_kind(NUMPY).reshape(-1, 2).T]


def per_atom(name: str, value: object) -> Array:
    array = Array.of(name, value)
    if len(array.shape) != 1:
        raise array.wrong_shape("(N,)")
    return Array(name, NUMPY, array.as_kind(NUMPY))


def one_or_each(name: str, value: object, count: int) -> Array:
    array = Array.of(name, value)
    if array.shape not in ((count,), ()):
        raise array.wrong_shape(f"({count},) or one number")
    return Array(name, NUMPY, np.broadcast_to(array.as_kind(NUMPY), count))


def _scales(exclusion_scales: object, count: int) -> Array:
    scales = one_or_each("exclusion_scales", exclusion_scales, count)
    if not np.isfinite(scales.data).all():
        raise ValueError("exclusion_scales: a factor is not finite")
    return scales


def exclusion_settings(exclusions: object, exclusion_scales: object) -> dict[str, tuple[object, ...]]:
    """The setter for these, and its arguments."""
    if exclusions is None and exclusion_scales is not None:
        raise ValueError("exclusion_scales: there are no exclusions to scale")
    first, second = pair_columns("exclusions", () if exclusions is None else exclusions)
    (count,) = first.shape
    pairs = count, first.as_input(indices=True), second.as_input(indices=True)
    scales = Array.optional("exclusion_scales", exclusion_scales)
    if scales and scales.shape == (count, 3):
        return {
            "set_pair_scales": (
                *pairs,
                *(_scales(each, count).as_input() for each in scales.as_kind(NUMPY).T),
            )
        }
    return {"set_exclusions": (*pairs, scales and _scales(exclusion_scales, count).as_input())}
