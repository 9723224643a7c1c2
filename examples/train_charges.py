#!/usr/bin/env python3
"""Learns the charges of three species from the energies, forces and stresses of small crystals."""

import argparse
from typing import Any

import farsum
import torch

COULOMB = 14.399645  # eV Å / e²
SPECIES = torch.tensor([0, 1, 2, 2, 2]).repeat(8)
TRUE_CHARGES = torch.tensor([1.7, 2.2, -1.3], dtype=torch.float64)


def crystal() -> tuple[Any, Any]:
    """Positions and cell of 2 x 2 x 2 perovskite cells, shaken and strained."""
    basis = torch.tensor([[0, 0, 0], [1, 1, 1], [1, 1, 0], [1, 0, 1], [0, 1, 1]]) / 4
    sites = torch.cartesian_prod(*[torch.tensor([0, 0.5])] * 3)[:, None] + basis
    cell = 7.8 * (torch.eye(3) + 0.03 * torch.randn(3, 3))
    return ((sites.reshape(-1, 3) + 0.02 * torch.randn(40, 3)) @ cell).double(), cell.double()


def predict(positions: Any, cells: Any, batch: Any, charges: Any) -> tuple[Any, Any, Any]:
    """Energies, forces and stresses."""
    positions = positions.detach().requires_grad_()
    strains = torch.zeros_like(cells, requires_grad=True)
    energies = farsum.evaluate(
        positions + torch.einsum("ni,nij->nj", positions, strains[batch]),
        charges - charges.mean(),
        batch=batch,
        cell=cells + cells @ strains,
        outputs="energy",
        prefactor=COULOMB,
        tol=1e-5,
    ).energy
    slopes, pulls = torch.autograd.grad(energies.sum(), (positions, strains), create_graph=True)
    return energies, -slopes, pulls / cells.det().abs()[:, None, None]


def misfit(found: tuple[Any, ...], wanted: tuple[Any, ...]) -> Any:
    return sum((a - b).square().sum() / b.square().sum() for a, b in zip(found, wanted, strict=True))


parser = argparse.ArgumentParser(description=__doc__)
parser.add_argument("--crystals", type=int, default=4)
options = parser.parse_args()

torch.manual_seed(0)
sites, lattices = zip(*(crystal() for _ in range(options.crystals)), strict=True)
positions, cells, species = torch.cat(sites), torch.stack(lattices), SPECIES.repeat(options.crystals)
batch = torch.arange(options.crystals).repeat_interleave(len(SPECIES))
# In real work these come from quantum chemistry.
labels = tuple(each.detach() for each in predict(positions, cells, batch, TRUE_CHARGES[species]))

charges = torch.tensor([1.0, 1.0, -1.0], dtype=torch.float64, requires_grad=True)
optimiser = torch.optim.LBFGS([charges], max_iter=40, line_search_fn="strong_wolfe")


def loss() -> Any:
    optimiser.zero_grad()
    total = misfit(predict(positions, cells, batch, charges[species]), labels)
    total.backward(inputs=[charges])
    return total.detach()


optimiser.step(loss)
learned = (charges - charges[SPECIES].mean()).detach()
print("learned charges:", *(f"{charge:.3f}" for charge in learned))
