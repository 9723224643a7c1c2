"""What farsum takes over from a force, in nm, e and kJ/mol."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import openmm
from numpy.typing import NDArray
from openmm.unit import Quantity

COULOMB = 138.935457644382  # kJ nm / mol e^2, as OpenMM has it


@dataclass
class Terms:
    charges: NDArray[np.float64]
    periodic: bool
    options: dict[str, Any]
    bonds: openmm.CustomBondForce | None = None  # for exceptions that no scale of their charges gives
    dipoles: NDArray[np.float64] | None = None
    quadrupoles: NDArray[np.float64] | None = None


def plain(value: Any) -> Any:
    """OpenMM returns all in these units, and converting millions of parameters would take minutes."""
    return value._value if isinstance(value, Quantity) else value


def refuse_settings(force: openmm.Force, *settings: tuple[object, str]) -> None:
    """Each is whether the force has it, and its name."""
    for differs, setting in settings:
        if differs:
            raise ValueError(f"{type(force).__name__}: farsum does not follow {setting}")
