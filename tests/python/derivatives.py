"""Small systems, and the derivatives of a loss on their outputs by differences of plain sums."""

import farsum
import numpy as np

N, M = 7, 4
_random = np.random.default_rng(19)
_sites = 0.5 * np.indices((2, 2, 3)).reshape(3, -1).T + 0.2 * _random.random((12, 3))
_sites = _random.permutation(_sites)
X, T = _sites[:N], _sites[N : N + M]
Q, D = _random.normal(size=N), 0.2 * _random.normal(size=(N, 3))
CELL = np.array([[1.3, 0.1, 0], [0.4, -1.2, 0.2], [0.1, 0.3, 1.7]])
PAIRS = {"exclusions": [[0, 1], [2, 5]], "exclusion_scales": [0, 0.5]}
LENGTHS = 0.1 + 0.1 * _random.random(N)
TOL = 1e-8

FIELDS = ("potential", "gradient")
SMOOTH = (*FIELDS, "energy", "virial")
ALL = (*SMOOTH, "force")
CHARGES = {"positions": X, "charges": Q}
BOTH = {**CHARGES, "dipoles": D}
VECTORS = {"positions": X, "charges": np.stack([Q, 1e3 * Q[::-1]]), "dipoles": np.stack([D, D[::-1]])}
# A crystal, an empty wire, a slab and a molecule.
CELLS = np.stack([CELL, CELL, 1.1 * CELL.T, CELL])
BATCH = {
    "batch": np.array([0, 0, 2, 3, 3, 2, 0]),
    "periodic": np.array([[1, 1, 1], [1, 0, 0], [1, 0, 1], [0, 0, 0]], bool),
}

# The arguments to differentiate by, and the others.
CASES = {
    "charges": (CHARGES, {"outputs": (*ALL, "hessian"), **PAIRS}),
    "dipoles alone": ({"positions": X, "dipoles": D}, {"outputs": SMOOTH}),
    "Plummer's law": (BOTH, {"outputs": SMOOTH, "softening": LENGTHS, "softening_kernel": "plummer"}),
    "targets": ({**CHARGES, "targets": T}, {"outputs": (*FIELDS, "hessian"), "softening": 2 * LENGTHS}),
    "active": (
        {**CHARGES, "prefactor": np.array(-2.5)},
        {"outputs": "force", "active": np.array([5, 1], "u1")},
    ),
    "a cell": ({**CHARGES, "cell": CELL}, {"outputs": (*ALL, "hessian"), "softening": 0.18, **PAIRS}),
    "Gaussians in a cell": (
        {**CHARGES, "cell": CELL},
        {"outputs": ALL, "softening": LENGTHS / 2, "softening_kernel": "gaussian", **PAIRS},
    ),
    "a box": ({**CHARGES, "cell": np.array([1.2, 1.3, 1.6])}, {"outputs": "energy"}),
    "vectors in a cell": ({**VECTORS, "cell": CELL}, {"outputs": SMOOTH}),
    "targets in a cell": (
        {**BOTH, "targets": T, "cell": CELL},
        {"outputs": FIELDS, "softening": 0.05, "target_softening": LENGTHS[:M]},
    ),
    "crowded targets": (
        {"charges": Q, "cell": CELL},
        {"positions": X, "targets": T[0] + 1e-6 * T, "outputs": FIELDS},
    ),
    "a slab": ({**CHARGES, "cell": CELL}, {"outputs": ALL, "periodic": (True, True, False)}),
    "a wire": ({**CHARGES, "cell": CELL}, {"outputs": ("energy", "force"), "periodic": (False, True, False)}),
    "a batch": ({**CHARGES, "cell": CELLS}, {"outputs": (*ALL, "hessian"), **BATCH, **PAIRS}),
    "vectors in a batch": ({**VECTORS, "cell": CELLS}, {"outputs": SMOOTH, **BATCH}),
    "one box for a batch": (
        {**CHARGES, "cell": np.array([1.2, 1.3, 1.6])},
        {"outputs": "energy", "batch": BATCH["batch"]},
    ),
    "an open batch": (CHARGES, {"outputs": ALL, "batch": BATCH["batch"].astype("u1"), "softening": LENGTHS}),
    "forces on dipoles": ({**BOTH, "cell": CELL}, {"outputs": ("force", "hessian"), **PAIRS}),
    "forces on softened dipoles": (
        {"charges": Q, "dipoles": D},
        {"positions": X, "cell": CELL, "softening": 0.1, "outputs": ("force", "hessian")},
    ),
    "the hessian of dipoles at targets": (
        {"positions": X, "dipoles": D, "targets": T},
        {"outputs": "hessian"},
    ),
}


def losses(result, convert):
    """A number for each output, with weights that are the same at every call."""
    values = {}
    for name in (*ALL, "hessian"):
        if (output := getattr(result, name)) is not None:
            weights = np.random.default_rng(len(name)).normal(size=np.shape(output))
            values[name] = (convert(weights) * output).sum()
    return values


def direction(values):
    return np.random.default_rng(values.size).normal(size=values.shape)


def slopes(variables, constants, name):
    """Of each loss, along `direction` in the argument `name`."""
    step, total = 3e-4, {}
    for multiple, factor in (-2, 1), (-1, -8), (1, 8), (2, -1):
        moved = {**variables, name: variables[name] + multiple * step * direction(variables[name])}
        for output, loss in losses(farsum.evaluate(**moved, **constants, tol=1e-12), np.asarray).items():
            total[output] = total.get(output, 0) + factor * loss / (12 * step)
    return total


def assert_derivatives(test, variables, constants, derivatives):
    """`derivatives[output][name]` is that of the output's loss by the argument."""
    for name, values in variables.items():
        for output, slope in slopes(variables, constants, name).items():
            with test.subTest(of=output, by=name):
                test.assertEqual(derivatives[output][name].shape, values.shape)
                terms = derivatives[output][name] * direction(values)
                test.assertLess(abs(terms.sum() - slope), 10 * TOL * abs(terms).sum())
