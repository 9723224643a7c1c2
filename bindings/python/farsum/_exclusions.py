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


def per_pair(name: str, value: object, count: int) -> Array:
    array = Array.of(name, value)
    if array.shape not in ((count,), ()):
        raise array.wrong_shape(f"({count},) or one number")
    return Array(name, NUMPY, np.broadcast_to(array.as_kind(NUMPY), count))


def _scales(exclusion_scales: object, count: int) -> Array:
    scales = per_pair("exclusion_scales", exclusion_scales, count)
    if not np.isfinite(scales.data).all():
        raise ValueError("exclusion_scales: a factor is not finite")
    return scales


def exclusion_arguments(exclusions: object, exclusion_scales: object) -> tuple[object, ...]:
    """Those of farsum_set_exclusions."""
    if exclusions is None and exclusion_scales is not None:
        raise ValueError("exclusion_scales: there are no exclusions to scale")
    first, second = pair_columns("exclusions", () if exclusions is None else exclusions)
    (count,) = first.shape
    scales = None if exclusion_scales is None else _scales(exclusion_scales, count)
    return count, first.as_input(indices=True), second.as_input(indices=True), scales and scales.as_input()
