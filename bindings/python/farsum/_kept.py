"""Plans that outlast a call, since an operator can hand nothing but arrays to its backward pass."""

import os
import threading
from typing import Any

from ._evaluation import Packed
from ._interchange import DeviceArray
from ._plan import Plan
from ._result import Result
from ._sum import Arrays, Sum, decode

KEPT_PLANS = 2  # a virial's derivatives take a second, finer one
_POINTS = ("positions", "targets", "cell", "softening", "target_softening")
_BATCH = ("batch", "periodic")
_PAIRS = ("exclusions", "exclusion_scales")

# Each plan with copies of its arrays, the latest last. One that is in use is not among them.
_plans: dict[object, tuple[Plan, Arrays]] = {}
_lock = threading.Lock()


def _copy(array: Any) -> Any:
    if array is None or isinstance(array, DeviceArray):
        return array
    return array.clone() if hasattr(array, "clone") else array.copy()


def _is_unchanged(array: Any, copy: Any) -> bool:
    if array is None or copy is None:
        return array is copy
    if isinstance(array, DeviceArray):  # which has no arithmetic
        return False
    alike = all(
        getattr(array, each, None) == getattr(copy, each, None) for each in ("shape", "dtype", "device")
    )
    return alike and bool((array == copy).all())


def run(of: Sum, settings: str, names: tuple[str, ...], place: object, out: Arrays | None = None) -> Result:
    """Sums on the tree of an earlier call, if that had the same points. `place` tells devices apart."""
    points = _POINTS if of.batch is None else _POINTS + _BATCH
    key, arrays = (settings, points, place, os.getpid()), of._asdict()
    with _lock:
        plan, copies = _plans.pop(key, (None, {}))
    if plan is None or not all(_is_unchanged(arrays[name], copies[name]) for name in _PAIRS):
        copies = {name: _copy(arrays[name]) for name in (*points, *_PAIRS)}
        plan = Plan(**copies, **decode(settings))
    elif not all(_is_unchanged(arrays[name], copies[name]) for name in points):
        moved = {name: _copy(arrays[name]) for name in points}
        plan.move(**moved)
        copies.update(moved)
    quadrupoles = None if of.quadrupoles is None else Packed(of.quadrupoles)
    result = plan.evaluate(of.charges, of.dipoles, quadrupoles=quadrupoles, outputs=names, out=out)
    with _lock:
        _plans[key] = plan, copies
        if len(_plans) > KEPT_PLANS:
            del _plans[next(iter(_plans))]
    return result
