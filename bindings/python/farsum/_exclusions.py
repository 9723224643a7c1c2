"""How excluded and scaled pairs reach the library, which takes them on the host."""

import numpy as np

from ._arrays import Array
from ._kinds import NUMPY


def _columns(exclusions: object) -> list[Array]:
    pairs = Array.of("exclusions", exclusions)
    if pairs.shape != (0,) and pairs.shape[1:] != (2,):
        raise pairs.wrong_shape("(K, 2)")
    if pairs.dtype.kind not in "iu" and pairs.shape[0]:
        raise ValueError(f"exclusions: expected integers, not {pairs.data.dtype}")
    return [Array(pairs.name, NUMPY, column) for column in pairs.as_kind(NUMPY).reshape(-1, 2).T]


def _scales(exclusion_scales: object, count: int) -> Array:
    scales = Array.of("exclusion_scales", exclusion_scales)
    if scales.shape not in ((count,), ()):
        raise scales.wrong_shape(f"({count},) or one factor")
    values = scales.as_kind(NUMPY)
    if not np.isfinite(values).all():
        raise ValueError("exclusion_scales: a factor is not finite")
    return Array(scales.name, NUMPY, np.broadcast_to(values, count))


def exclusion_arguments(exclusions: object, exclusion_scales: object) -> tuple[object, ...]:
    """Those of farsum_set_exclusions."""
    if exclusions is None and exclusion_scales is not None:
        raise ValueError("exclusion_scales: there are no exclusions to scale")
    first, second = _columns(() if exclusions is None else exclusions)
    (count,) = first.shape
    scales = None if exclusion_scales is None else _scales(exclusion_scales, count)
    return count, first.as_input(indices=True), second.as_input(indices=True), scales and scales.as_input()
