"""For install.sh: a wheel and PyTorch each bring an OpenMP into one process. Name the first to import."""

import importlib
import multiprocessing
import sys

import numpy as np

importlib.import_module(sys.argv[1])
farsum, torch = map(importlib.import_module, ("farsum", "torch"))

random = np.random.default_rng(1)
positions, charges = random.random((2000, 3)), random.random(2000)


def potential() -> np.ndarray:
    return farsum.evaluate(positions, charges, backend="cpu", threads=2).potential


torch.set_num_threads(2)
x, q = torch.from_numpy(positions), torch.from_numpy(charges).requires_grad_()
for _ in range(2):  # each runs after the other's threads have started
    distances = torch.cdist(x, x, compute_mode="donot_use_mm_for_euclid_dist").fill_diagonal_(np.inf)
    exact = (1 / distances) @ q.detach()
    np.testing.assert_allclose(potential(), exact, rtol=1e-5)
(slope,) = torch.autograd.grad(farsum.evaluate(x, q, outputs="energy").energy, q)
np.testing.assert_allclose(slope, exact, rtol=1e-5)

with multiprocessing.get_context("fork").Pool(1) as pool:  # as a DataLoader makes its workers
    np.testing.assert_array_equal(pool.apply_async(potential).get(timeout=60), potential())
