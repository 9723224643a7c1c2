"""The Laplace functions of fmm3dpy 1.0: those of `farsum.fmm3d`, with the kernel 1 / r."""

import functools
import math
from collections.abc import Callable
from typing import ParamSpec

import numpy as np

from . import fmm3d
from .fmm3d import Output, comperr

__all__ = ["Output", "comperr", "l3ddir", "lfmm3d"]

_Arguments = ParamSpec("_Arguments")


def _without_4_pi(function: Callable[_Arguments, Output]) -> Callable[_Arguments, Output]:
    @functools.wraps(function)
    def scaled(*arguments: _Arguments.args, **keywords: _Arguments.kwargs) -> Output:
        out = function(*arguments, **keywords)
        for values in vars(out).values():
            if isinstance(values, np.ndarray):
                values *= 4 * math.pi
        return out

    return scaled


lfmm3d = _without_4_pi(fmm3d.lfmm3d)
l3ddir = _without_4_pi(fmm3d.l3ddir)
