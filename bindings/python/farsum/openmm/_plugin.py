"""Compiles plugin.cc, and adds its force to a System."""

import ctypes
import os
import shlex
import subprocess
import sysconfig
from pathlib import Path
from typing import Any

import numpy as np
import openmm

from .._arrays import Array
from .._evaluation import packed_quadrupoles
from .._library import BUNDLE, PARTS, Error, library, plan_function
from .._options import Processor, settings
from ._terms import Terms

_PlanMaker = ctypes.CFUNCTYPE(ctypes.c_void_p)


def build_plugin(path: str | os.PathLike[str] = "farsum_openmm.so") -> Path:
    """Compiles the plug-in for the OpenMM that is installed, with $CXX and $CXXFLAGS, and returns its path.

    It is for the CUDA platform if OpenMM has that, and then needs CUDA's headers: those that came with
    OpenMM's wheels, or the ones under $CUDA_HOME.
    """
    here, libraries = Path(__file__).parent, Path(openmm.version.openmm_library_path)
    if not (libraries / "libOpenMM.so").exists():  # a wheel names the place where it was built
        libraries = Path(openmm.__file__).parents[1] / "OpenMM.libs" / "lib"
    linked = [libraries / "libOpenMM.so", Path(library._name), *libraries.glob("plugins/libOpenMMCUDA.so")]
    headers = [libraries.parent / "include", BUNDLE / "include", here.parents[3] / "include"]
    of_cuda = Path(sysconfig.get_path("purelib")).glob("nvidia/*/include")
    headers += [*of_cuda, Path(os.environ.get("CUDA_HOME", "/usr/local/cuda")) / "include"]
    command = [
        *shlex.split(
            f"{os.environ.get('CXX', 'c++')} -std=c++17 -O2 -shared -fPIC {os.environ.get('CXXFLAGS', '')}"
        ),
        f"-DFARSUM_OPENMM_CUDA={len(linked) - 2}",
        *(f"-isystem{each}" for each in headers),
        str(here / "plugin.cc"),
        *(str(each) if each.is_absolute() else f"-l:{each}" for each in linked),
        *(f"-Wl,-rpath,{each.parent}" for each in linked if each.is_absolute()),
        f"-o{os.fspath(path)}",
    ]
    done = subprocess.run(command, capture_output=True, text=True, check=False)
    if done.returncode:
        raise Error(f"the plug-in did not compile:\n{shlex.join(command)}\n{done.stderr}")
    return Path(path).resolve()


def bare_plan(options: dict[str, Any]) -> ctypes.c_void_p:
    """A farsum_plan with these options, which the caller destroys."""
    processor, plan = Processor(options), ctypes.c_void_p()
    backend, device = processor.backend_and_device(None)
    calls = {
        **settings(options),
        "set_threads": (processor.threads,),
        "set_backend": (backend,),
        "set_device": (device,),
    }
    if library.farsum_plan_create(ctypes.byref(plan)):
        raise MemoryError
    for name, arguments in calls.items():
        if plan_function(name)(plan, *arguments):
            message = library.farsum_message(plan).decode()
            library.farsum_plan_destroy(plan)
            raise ValueError(message)
    return plan


def add_plugin_force(path: str | os.PathLike[str], system: openmm.System, terms: Terms, part: str) -> int:
    add = ctypes.CDLL(os.path.abspath(path)).farsum_openmm_add_force
    add.argtypes = [ctypes.c_void_p, _PlanMaker, ctypes.c_void_p, *[ctypes.c_int] * 3]
    maker = _PlanMaker(lambda: bare_plan(terms.options).value)
    # Each Context asks for a plan of its own, and keeps the System alive.
    vars(system).setdefault("_farsum_plan_makers", []).append(maker)
    moments = terms.charges[:, None]
    if terms.dipoles is not None:
        quadrupoles = packed_quadrupoles(Array.of("quadrupoles", terms.quadrupoles)).data
        moments = np.hstack([moments, terms.dipoles, quadrupoles])
    moments = np.ascontiguousarray(moments)
    return int(
        add(int(system.this), maker, moments.ctypes, moments.shape[1], terms.periodic, PARTS.index(part))
    )
