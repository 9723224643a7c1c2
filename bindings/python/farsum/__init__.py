"""Sums of 1/r interactions by the fast multipole method, on CPUs and NVIDIA GPUs.

    potential(x) = sum over j of q_j / |x - x_j| + d_j . (x - x_j) / |x - x_j|^3

There is no 4 pi and no sign, and a pair at exactly zero distance contributes nothing. `evaluate` does
one sum; a `Plan` keeps its tree and memory for many.
"""

import importlib as _importlib
import types as _types

from ._library import Error, device_count
from ._library import version as _version
from ._plan import Plan, evaluate
from ._result import Report, Result

__all__ = ["Error", "Plan", "Report", "Result", "device_count", "evaluate"]
__version__ = _version()


def __getattr__(name: str) -> _types.ModuleType:
    """The adapters are imported on first use, as each needs another library."""
    if name not in ("ase", "fmm3d", "fmm3d_v1", "jax", "openmm", "rebound"):
        raise AttributeError(f"module 'farsum' has no attribute {name!r}")
    return _importlib.import_module(f"farsum.{name}")
