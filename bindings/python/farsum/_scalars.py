"""Keywords that are one name or one number."""

import numbers
import operator
from collections.abc import Sequence
from typing import Any

import numpy as np

from ._arrays import naming
from ._units import pure_numbers


def choice(name: str, value: object, choices: Sequence[str]) -> int:
    if not isinstance(value, str) or value not in choices:
        raise ValueError(f"{name}: expected one of {', '.join(map(repr, choices))}, not {value!r}")
    return choices.index(value)


def integer(name: str, value: Any) -> int:
    # ctypes would wrap a larger one around.
    if not isinstance(value, numbers.Integral) or abs(operator.index(value)) >= 2**31:
        raise ValueError(f"{name}: expected an integer below 2^31, not {value!r}")
    return int(value)


def real(name: str, value: Any) -> float:
    with naming(name):
        value = pure_numbers(value)
    try:
        if not isinstance(value, str | bytes) and not np.iscomplexobj(value):
            return float(value)
    except (TypeError, ValueError, OverflowError):
        pass
    raise ValueError(f"{name}: expected a real number, not {value!r}")
