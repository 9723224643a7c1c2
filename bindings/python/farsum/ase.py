"""A calculator for the Atomic Simulation Environment."""

from collections.abc import Sequence
from typing import Any

from ase import Atoms, units
from ase.calculators.calculator import Calculator, PropertyNotImplementedError, all_changes

from ._plan import Plan

__all__ = ["Coulomb"]

_OF_THE_ATOMS = ("cell", "periodic", "targets", "target_softening", "active", "outputs", "out", "comm")
_VOIGT = (0, 1, 2, 1, 0, 0), (0, 1, 2, 2, 2, 1)


class Coulomb(Calculator):  # type: ignore[misc]
    """Energy, forces and stress of the atoms' `initial_charges`, in eV and Å, with their `cell` and `pbc`.

    The keywords are those of `farsum.Plan`, such as `tol` and `exclusions`. A `prefactor` multiplies
    Coulomb's constant: it is one over a relative permittivity.
    """

    implemented_properties = ["energy", "free_energy", "forces", "stress"]
    discard_results_on_any_change = True

    def __init__(self, **options: Any) -> None:
        self._plan: Plan | None = None
        self._stress_was_wanted = False
        super().__init__(**options)

    def __getstate__(self) -> dict[str, Any]:
        return {**vars(self), "_plan": None}

    def reset(self) -> None:
        self._plan = None
        super().reset()

    def _plan_for(self, atoms: Atoms, system_changes: Sequence[str]) -> Plan:
        cell = atoms.cell.array if atoms.pbc.any() else None
        plan, self._plan = self._plan, None  # a failure drops it
        if plan is None or "pbc" in system_changes:
            options = dict(self.parameters)
            for name in options.keys() & _OF_THE_ATOMS:
                raise ValueError(f"{name}: the calculator takes its system from the atoms, and not this")
            options["prefactor"] = options.get("prefactor", 1) * units.Hartree * units.Bohr
            plan = Plan(atoms.positions, cell=cell, periodic=atoms.pbc, **options)
        else:
            plan.move(atoms.positions, cell=cell)
        self._plan = plan
        return plan

    def calculate(
        self,
        atoms: Atoms | None = None,
        properties: Sequence[str] = ("energy",),
        system_changes: Sequence[str] = all_changes,
    ) -> None:
        atoms = self.atoms if atoms is None else atoms
        if not atoms.has("initial_charges"):
            raise ValueError("the atoms have no charges; give them some with set_initial_charges")
        has_volume = atoms.cell.rank == 3
        if "stress" in properties and not has_volume:
            raise PropertyNotImplementedError("stress: it needs a cell with three vectors")
        plan = self._plan_for(atoms, system_changes)
        super().calculate(atoms, properties, system_changes)

        # A barostat asks for the forces and then for the stress, which would otherwise be two sums a step.
        self._stress_was_wanted |= "stress" in properties
        outputs = ["energy", "force", *(["virial"] if self._stress_was_wanted and has_volume else [])]
        result = plan.evaluate(atoms.get_initial_charges(), outputs=outputs)
        self.results = {"energy": result.energy, "free_energy": result.energy, "forces": result.force}
        if result.virial is not None:
            self.results["stress"] = -result.virial[_VOIGT] / atoms.cell.volume
