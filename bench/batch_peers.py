"""Forces and virials from torch-pme and nvalchemi-toolkit-ops, for batches.py.

They run in float32 where that is enough, and get their neighbour lists for nothing. A ladder is one method at
one cutoff, with ever finer settings.
"""

import functools
import importlib.util
import math
import warnings
from collections.abc import Callable, Iterator
from typing import Any, NamedTuple

import torch

Ladder = Iterator[tuple[str, Callable[[], Any]]]
CUTOFFS = 2.1, 3.1, 4.2, 6.1  # in spacings of the ions
FINER = 0.7, 0.85, 1, 1.15, 1.3, 1.6  # than the exponent that the error alone would need
FINER_WITH_A_MESH, FINER_MESHES = 1.3, (1, 1.5, 2, 3, 4, 6)
MOST_EWALD_TERMS, MOST_MESH_POINTS = 3e8, 4e7  # the former of waves and atoms


class Problem(NamedTuple):
    side: int
    positions: Any
    charges: Any
    cells: Any
    cutoff: float
    allowed: float

    def neighbours(self, half: bool) -> tuple[Any, Any]:
        """For each site of one crystal, those within the cutoff, and their shifts in cells."""
        device, reach = self.positions.device, int(self.cutoff)
        sites = torch.cartesian_prod(*[torch.arange(self.side, device=device)] * 3)
        steps = torch.cartesian_prod(*[torch.arange(-reach, reach + 1, device=device)] * 3)
        steps = steps[: len(steps) // 2]
        steps = steps[steps.square().sum(1) <= self.cutoff**2]
        reached = sites[:, None] + (steps if half else torch.cat([steps, -steps]))
        x, y, z = (reached % self.side).unbind(2)
        return (x * self.side + y) * self.side + z, reached.div(self.side, rounding_mode="floor")

    def _split(self, finer: float) -> tuple[str, float, float]:
        exponent = -finer * math.log(self.allowed)
        return (
            f"cutoff {self.cutoff} exponent {exponent:.1f}",
            exponent**0.5 / self.cutoff,
            2 * exponent / self.cutoff,
        )

    def splits(self, mesh: bool) -> Iterator[tuple[str, float, float]]:
        """Ewald's alpha, and the highest wave number along an edge."""
        if not mesh:
            for split in map(self._split, FINER):
                if (split[2] * self.side / math.pi) ** 3 * self.charges.numel() < MOST_EWALD_TERMS:
                    yield split
            return
        setting, alpha, wave_cutoff = self._split(FINER_WITH_A_MESH)
        for factor in FINER_MESHES:
            if (factor * wave_cutoff * self.side / math.pi) ** 3 * len(self.cells) < MOST_MESH_POINTS:
                yield f"{setting} mesh x{factor}", alpha, factor * wave_cutoff


def _torch_pme_step(problem: Problem, calculator: Any, pairs: Any, shifts: Any, waves: Any) -> Any:
    def energy(positions: Any, charges: Any, cell: Any, waves: Any = None) -> Any:
        distances = (positions[pairs[:, 1]] - positions[pairs[:, 0]] + shifts @ cell).norm(dim=1)
        vectors = None if waves is None else 2 * math.pi * waves @ torch.linalg.inv(cell).T
        return (charges * calculator(charges, cell, positions, pairs, distances, kvectors=vectors)).sum()

    positions, cells = problem.positions.detach().requires_grad_(), problem.cells.detach().requires_grad_()
    systems = positions, problem.charges[..., None], cells
    if waves is None or len(cells) == 1:  # its meshes take no batch
        total = sum(energy(*system, waves) for system in zip(*systems, strict=True))
    else:
        total = torch.vmap(energy)(*systems, waves=waves).sum()
    return -torch.autograd.grad(total, (positions, cells))[0]


def _torch_pme(problem: Problem, mesh: bool) -> Ladder:
    import torchpme

    others, shifts = problem.neighbours(half=True)
    own = torch.arange(len(others), device=others.device)[:, None].expand_as(others)
    pairs, shifts = torch.stack([own, others], 2).reshape(-1, 2), shifts.reshape(-1, 3).float()
    for setting, alpha, wave_cutoff in problem.splits(mesh) if not mesh or len(problem.cells) <= 64 else ():
        potential, waves = torchpme.CoulombPotential(smearing=1 / (2**0.5 * alpha)), None
        if mesh:
            calculator = torchpme.PMECalculator(potential, 2 * math.pi / wave_cutoff, interpolation_nodes=7)
        else:
            calculator, turns = (
                torchpme.EwaldCalculator(potential, 1),
                wave_cutoff * problem.side / (2 * math.pi),
            )
            waves = torch.cartesian_prod(
                *[torch.arange(-int(turns), int(turns) + 1.0, device=own.device)] * 3
            )
            waves = waves[waves.norm(dim=1) <= turns]
        step = functools.partial(_torch_pme_step, problem, calculator.to(shifts), pairs, shifts, waves)
        yield f"{'PME' if mesh else 'Ewald'} {setting}", step


def _nvalchemi(problem: Problem, mesh: bool) -> Ladder:
    import warp
    from nvalchemiops.torch.interactions import electrostatics

    warp.config.quiet = True
    warnings.filterwarnings("ignore", category=DeprecationWarning)  # of its direct forces
    (count, size), (others, shifts) = problem.charges.shape, problem.neighbours(half=False)
    systems = torch.arange(count, device=others.device, dtype=torch.int32)
    keywords = {
        "batch_idx": systems.repeat_interleave(size) if count > 1 else None,
        "neighbor_matrix": (others + size * systems[:, None, None]).flatten(0, 1).int(),
        "neighbor_matrix_shifts": shifts.repeat(count, 1, 1).int(),
        "compute_forces": True,
        "compute_virial": True,
    }
    arrays = problem.positions.reshape(-1, 3), problem.charges.ravel(), problem.cells
    for setting, alpha, wave_cutoff in problem.splits(mesh):
        if mesh:
            points = 4 * math.ceil(wave_cutoff * problem.side / (4 * math.pi))
            method = functools.partial(
                electrostatics.particle_mesh_ewald, mesh_dimensions=(points,) * 3, spline_order=5
            )
        else:
            waves = electrostatics.generate_k_vectors_ewald_summation(problem.cells, wave_cutoff)
            method = functools.partial(electrostatics.ewald_summation, k_vectors=waves)
        method = functools.partial(method, *arrays, alpha=alpha, **keywords)
        yield f"{'PME' if mesh else 'Ewald'} {setting}", lambda method=method: method()[1]  # type: ignore[misc]


def ladders(side: int, allowed: float, arrays: list[Any]) -> dict[str, list[Ladder]]:
    """Of each peer that is installed, for the positions, charges and cells."""

    def problems(dtype: Any) -> list[Problem]:
        positions, charges, cells = (array.to(dtype) for array in arrays)
        return [Problem(side, positions, charges, cells, cutoff, allowed) for cutoff in CUTOFFS]

    found = {
        module: [ladder(problem, mesh) for problem in problems(torch.float32) for mesh in (False, True)]
        for module, ladder in (("torchpme", _torch_pme), ("nvalchemiops", _nvalchemi))
        if importlib.util.find_spec(module)
    }
    if "nvalchemiops" in found:  # its splines round to about 1e-4 in float32
        found["nvalchemiops"] += [_nvalchemi(problem, True) for problem in problems(torch.float64)]
    return found
