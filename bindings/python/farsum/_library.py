"""libfarsum as ctypes sees it: a transcript of its headers. ctypes releases the GIL around every call."""

import ctypes
import enum
import functools
import itertools
import os
from collections.abc import Callable
from ctypes import POINTER, c_char_p, c_double, c_int, c_int64, c_void_p
from pathlib import Path
from typing import Any

BUNDLE = Path(__file__).parent / "_native"  # where a wheel keeps bin/ and lib/
MAX_COUNT = 1_000_000_000

# Each in the order of its enumeration.
METHODS = ("fmm", "treecode", "direct")
BACKENDS = ("auto", "cpu", "cuda")
TYPES = ("float64", "float32", "int64", "int32")
PRECISIONS = ("double", "single")
SOFTENING_KERNELS = ("spline", "plummer", "gaussian")
COMBINATIONS = ("lorentz_berthelot", "geometric")
MODIFIERS = ("none", "shift", "switch", "charmm_switch", "charmm_force_switch", "force_switch")
SPLITS = ("none", "c1", "c2")
FRAMES = ("none", "z_then_x", "bisector", "z_bisector", "three_fold", "z_only")
POLARIZATIONS = ("mutual", "direct")
PARTS = ("all", "fast", "slow")


class Status(enum.IntEnum):
    """The statuses that are not simply a wrong value."""

    NULL = 1
    SEQUENCE = 8
    NO_DEVICE = 9
    OUT_OF_MEMORY = 11
    DEVICE = 12
    ACCURACY = 14
    MPI = 18
    CANCELLED = 19
    CONVERGENCE = 20


class Error(RuntimeError):
    """A failure that is no argument's fault: no usable GPU, a CUDA or MPI error, a tolerance out of reach."""

    __module__ = "farsum"


_ARRAY_START: list[Any] = [
    ("data", c_void_p),
    ("type", c_int),
    ("memory", c_int),
    ("stride", c_int64),
    ("y", c_void_p),
    ("z", c_void_p),
]
_ARRAY_END: list[Any] = [("component_stride", c_int64), ("vector_stride", c_int64), ("reserved", c_int64 * 4)]


class Input(ctypes.Structure):
    _fields_ = [*_ARRAY_START, *_ARRAY_END]


class Output(ctypes.Structure):
    _fields_ = [*_ARRAY_START, ("add", c_int64), *_ARRAY_END]


class Job(ctypes.Structure):
    """Its pointers are plain addresses, which are quicker to set but keep nothing alive."""

    _fields_ = [
        ("charges", c_void_p),
        ("dipoles", c_void_p),
        ("vectors", c_int64),
        ("active", c_void_p),
        ("n_active", c_int64),
        ("potential", c_void_p),
        ("gradient", c_void_p),
        ("hessian", c_void_p),
        ("hessian_matrix", c_void_p),
        ("energies", c_void_p),
        ("virials", c_void_p),
        ("force", c_void_p),
        ("energy_terms", c_void_p),
        ("part", c_int64),
        ("quadrupoles", c_void_p),
        ("third", c_void_p),
        ("torque", c_void_p),
        ("induced_guess", c_void_p),
        ("induced_dipoles", c_void_p),
        ("born_radii", c_void_p),
        ("reserved", c_int64 * 6),
    ]


class Batch(ctypes.Structure):
    _fields_ = [
        ("n_systems", c_int64),
        ("n_sources", c_int64),
        ("sources", POINTER(Input)),
        ("systems", POINTER(Input)),
        ("source_lengths", POINTER(Input)),
        ("cells", c_void_p),
        ("periodic", c_void_p),
        ("reserved", c_int64 * 13),
    ]


Flags = c_int * 3

_POINTS: list[type] = [c_int64, POINTER(Input), POINTER(Input)]
# What follows the plan among each function's arguments.
_PLAN_FUNCTIONS: dict[str, list[type]] = {
    "plan_destroy": [],
    "message": [],
    "set_tolerance": [c_double],
    "set_order": [c_int, c_int],
    "set_prefactor": [c_double],
    "set_threads": [c_int],
    "set_stream": [c_void_p],
    "set_progress": [c_void_p, c_void_p],
    "set_verify": [c_int64],
    "set_frozen": [c_int],
    "set_refit": [c_int],
    "set_l2_bound": [c_int],
    "set_method": [c_int],
    "set_backend": [c_int],
    "set_device": [c_int],
    "set_leaf_size": [c_int],
    "set_softening": [c_int, c_double],
    "set_expected_vectors": [c_int64],
    "set_cell": [c_void_p, POINTER(c_int)],
    "set_exclusions": [c_int64, POINTER(Input), POINTER(Input), POINTER(Input)],
    "set_softened_points": [*_POINTS, *_POINTS],
    "set_batch": [POINTER(Batch)],
    "set_lennard_jones": [*_POINTS, c_int],
    "set_lennard_jones_table": [c_int64, POINTER(Input), c_int64, c_void_p, c_void_p],
    "set_lennard_jones_pairs": [c_int64, *[POINTER(Input)] * 4],
    "set_cutoff": [c_int, c_double, c_double],
    "set_dispersion_correction": [c_int],
    "set_split": [c_int, c_double],
    "set_frames": [c_int64, *[POINTER(Input)] * 4],
    "set_pair_scales": [c_int64, *[POINTER(Input)] * 5],
    "set_polarization": [c_int64, c_int, *[POINTER(Input)] * 3],
    "set_kirkwood": [c_int64, c_double, *[POINTER(Input)] * 3, c_double],
    "set_cavity": [c_double] * 3,
    "run": [POINTER(Job)],
    "report": [c_int, POINTER(c_double)],
}


_MPI_ADVICE = (
    "install MPI's development files (libopenmpi-dev on Debian), and then farsum again: "
    "FARSUM_CONFIGURE=--with-mpi pip install --no-cache-dir --force-reinstall '.[mpi]'"
)


def _load() -> ctypes.CDLL:
    bundled = BUNDLE / "lib" / "libfarsum.so.0"
    path = os.environ.get("FARSUM_LIBRARY") or (str(bundled) if bundled.exists() else bundled.name)
    try:
        loaded = ctypes.CDLL(os.path.abspath(path) if os.path.dirname(path) else path)
        for name, arguments in _PLAN_FUNCTIONS.items():
            getattr(loaded, f"farsum_{name}").argtypes = [c_void_p, *arguments]
    except (OSError, AttributeError) as error:
        raise ImportError(f"{error}; install farsum with pip, or name libfarsum in FARSUM_LIBRARY") from None
    for function in loaded.farsum_message, loaded.farsum_version, loaded.farsum_report_name:
        function.restype = c_char_p
    loaded.farsum_plan_destroy.restype = None
    return loaded


library = _load()
REPORT_ITEMS = [
    name.decode() for name in itertools.takewhile(bool, map(library.farsum_report_name, itertools.count()))
]


@functools.cache
def mpi_library() -> ctypes.CDLL:
    """libfarsum_mpi, which loads MPI. It must be of libfarsum's release, so it is taken from beside that."""
    try:
        loaded = ctypes.CDLL(os.path.join(os.path.dirname(library._name), "libfarsum_mpi.so.0"))
    except OSError as error:
        raise Error(f"comm: {error}; {_MPI_ADVICE}") from None
    loaded.farsum_mpi_plan_create_fortran.argtypes = [c_int, POINTER(c_void_p)]
    loaded.farsum_mpi_set_indices.argtypes = [c_void_p, c_int64, POINTER(Input)]
    return loaded


@functools.cache
def plan_function(name: str) -> Callable[..., int]:
    function: Callable[..., int] = getattr(
        mpi_library() if name.startswith("mpi_") else library, f"farsum_{name}"
    )
    return function


def version() -> str:
    return str(library.farsum_version().decode())


def device_count() -> int:
    """How many GPUs farsum can use: 0 without a driver, or if it was built without CUDA."""
    return int(library.farsum_device_count())
