"""What an evaluation returns."""

from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass
from typing import Any

from ._library import BACKENDS, METHODS, PRECISIONS, REPORT_ITEMS

_ENUMERATIONS = {"backend": BACKENDS, "method": METHODS, "precision": PRECISIONS}


def _typed(name: str, value: float) -> str | int | float:
    if name in _ENUMERATIONS:
        return _ENUMERATIONS[name][int(value)]
    return value if name.endswith(("_seconds", "_error")) else int(value)


class Report(Mapping[str, Any]):
    """What the plan did for one evaluation, as `report["order"]` or `report.order`.

    It has the back end, method, order and precision; counts of levels, leaves, pairs and periodic images;
    estimated and measured errors; bytes of memory; and the seconds of each phase. `dict(report)` lists them
    all. It stays the same when the plan moves on or closes.
    """

    def __init__(self, settle: Callable[[], None]) -> None:
        self._settle: Callable[[], None] | None = settle  # calls _fill
        self._values = b""  # doubles, which get their names only if the report is read
        self._items: dict[str, float] = {}

    def _fill(self, values: bytes) -> None:
        self._values = self._values or values
        self._settle = None

    def _settled(self) -> dict[str, float]:
        if settle := self._settle:
            settle()
        if not self._items and self._values:
            self._items = dict(zip(REPORT_ITEMS, memoryview(self._values).cast("d"), strict=True))
        return self._items

    def __getitem__(self, name: str) -> Any:
        return _typed(name, self._settled()[name])

    def __getattr__(self, name: str) -> Any:
        if name.startswith("_") or name not in self:
            raise AttributeError(f"a report has no item {name!r}")
        return self[name]

    def __iter__(self) -> Iterator[str]:
        return iter(self._settled())

    def __len__(self) -> int:
        return len(self._settled())

    def __repr__(self) -> str:
        return f"Report({dict(self)})"

    def __getstate__(self) -> dict[str, Any]:
        return {"_settle": None, "_values": b"", "_items": self._settled()}


@dataclass(frozen=True, eq=False)
class Result:
    """The outputs at M points, times the prefactor. One that was not asked for is None.

    With K charge vectors, each gains a leading axis of that length. In a batch of B systems the energy is
    (B,) and the virial (B, 3, 3).

    Attributes:
        report: What the plan did; None from farsum.jax and under torch.compile.
        potential: (M,).
        gradient: (M, 3), of the potential.
        hessian: (M, 3, 3), of the potential.
        force: (M, 3): -q gradient - hessian . dipole.
        energy: A float: half the sum of q potential + dipole . gradient.
        virial: (3, 3): minus the energy's derivative by strain. For plain charges its trace is the energy.
        energy_terms: (4,): the electrostatic, polarization, Lennard-Jones and cavity energies. Lennard-Jones
            terms count in the force, the energy and the virial too, without the prefactor.
        third: (M, 3, 3, 3), the potential's third derivatives.
        torque: (M, 3), on the dipoles and quadrupoles.
        induced_dipoles: (M, 3), without the prefactor.
        born_radii: (M,), likewise.
    """

    report: Report
    potential: Any = None
    gradient: Any = None
    hessian: Any = None
    force: Any = None
    energy: Any = None
    virial: Any = None
    energy_terms: Any = None
    third: Any = None
    torque: Any = None
    induced_dipoles: Any = None
    born_radii: Any = None
