"""Bad arguments raise ValueError, which names them as Python does."""

import re
import unittest

import farsum
import numpy as np
from sums import CHARGES, DIPOLES, POSITIONS, TARGETS, D, N, Q, SumTest, direct


def spoiled(values, value=np.nan):
    values = values.copy()
    values.flat[-1] = value
    return values


WRONG = {
    "positions": [
        *(None, POSITIONS.T, POSITIONS[:, :2], POSITIONS[0], POSITIONS[None], spoiled(POSITIONS)),
        *(POSITIONS + 0j, [[0, 0, 0], [1, 2]], "abc", np.ma.array(POSITIONS), [[10**400, 0, 0]]),
    ],
    "charges": [
        *(None, 1.0, Q[1:], Q[:, None], CHARGES.T, CHARGES[None], CHARGES[:0], Q.astype(str), {}),
        *(spoiled(Q, np.inf), spoiled(CHARGES), [None] * N, np.zeros(N, "m8[s]"), np.zeros(N, "f8,f8")),
    ],
    "dipoles": [Q, D.T, D[1:], DIPOLES, spoiled(D)],
    "targets": [TARGETS.T, [0, 0, 0], spoiled(TARGETS)],
    "tol": [0, 1, np.nan, "1e-3", 1e-3j, [1e-3]],
    "order": [-1, 64, 2.5, 2**32 + 4],
    "precision": ["single"],
    "method": ["fast", 0],
    "backend": ["gpu"],
    "threads": [-1, 2**32 + 1, "2"],
    "leaf_size": [-1],
    "verify": [-1, 0.5, "yes"],
    "prefactor": [np.inf, "G"],
    "expected_vectors": [-1, 1.5],
    "softening": [-1, np.nan, np.inf, "wide", abs(Q[1:]), Q, spoiled(abs(Q))],
    "target_softening": [0.1],
    "softening_kernel": ["gauss"],
    "cell": [1.0, "cube", np.eye(2), np.ones(9), np.ones((3, 3)), [1, 1, 0], [1, 1, np.nan], [1, 1, 1e5]],
    "periodic": [[True] * 3],
    "exclusions": [
        *(3, [0, 1], [[0, 1, 2]], [[0.0, 1.0]], [[False, True]], {(0, 1)}, [[0, 1], [2]]),
        *([[4, 4]], [[-1, 0]], [[0, -1]], [[0, N]], [[0, 2**32 + 1]], np.array([[0, 2**63]], "u8")),
    ],
    "exclusion_scales": [0.5],
    "active": [[-1], [N], [2**32], np.array([2**63], "u8"), [0.0], [[0]], 0, [True, False]],
    "outputs": ["field", [], ["potential", 1], 3],
    "out": [
        *(np.empty(N), {"energy": np.empty(())}, {"potential": np.empty(N + 1)}, {"potential": Q}),
        *({"potential": [0.0] * N}, {"potential": np.empty(N, int)}, {"potential": np.empty(N, object)}),
        {"gradient": np.broadcast_to(0.0, (N, 3))},
    ],
}
WRONG_TOGETHER = [
    ("order", {"order": 4, "tol": 1e-3}),
    ("precision", {"order": 4, "precision": "half"}),
    ("outputs", {"outputs": "energy", "targets": TARGETS}),
    ("outputs", {"outputs": "energy", "active": [0]}),
    ("outputs", {"outputs": "virial", "targets": TARGETS}),
    ("outputs", {"outputs": "virial", "active": [0]}),
    *(("periodic", {"cell": np.eye(3), "periodic": flags}) for flags in (True, "xy", [1, 1], [0, 1, 2])),
    ("softening", {"cell": np.eye(3), "softening": 0.2}),
    ("softening", {"cell": np.eye(3), "softening": 0.01, "softening_kernel": "plummer"}),
    ("positions", {"cell": np.eye(3), "positions": spoiled(POSITIONS, 1e12)}),
    ("exclusions", {"exclusions": [[0, 1]], "targets": TARGETS}),
    ("exclusions", {"exclusions": [[0, 1], [1, 0]], "exclusion_scales": [0, 0.5]}),
    *(("exclusion_scales", {"exclusions": [[0, 1]], "exclusion_scales": bad}) for bad in ([0, 1], np.nan)),
    ("outputs", {"outputs": "force", "targets": TARGETS}),
    ("dipoles", {"charges": CHARGES, "dipoles": DIPOLES[1:]}),
    ("target_softening", {"targets": TARGETS, "target_softening": -1}),
    ("target_softening", {"targets": TARGETS, "target_softening": abs(Q)}),
    ("active", {"targets": TARGETS, "active": [len(TARGETS)]}),
    ("out", {"tol": 1e-9, "out": {"hessian": np.empty((N, 3, 3), "f4")}}),
    ("out", {"tol": 1e-9, "out": {"force": np.empty((N, 3), "f4")}}),
]


class Errors(SumTest):
    def test_the_argument_is_named(self):
        alone = [(name, {name: value}) for name, values in WRONG.items() for value in values]
        for name, keywords in alone + WRONG_TOGETHER:
            with (
                self.subTest(repr(keywords)[:90]),
                self.assertRaisesRegex(ValueError, rf"^{re.escape(name)}[:[]"),
            ):
                farsum.evaluate(**{"positions": POSITIONS, "charges": Q, **keywords})

    def test_an_unknown_keyword(self):
        for call in farsum.evaluate, farsum.Plan:
            with self.assertRaisesRegex(TypeError, "'eps'"):
                call(POSITIONS, eps=1e-3)

    @unittest.skipIf(farsum.device_count(), "there is a GPU")
    def test_no_gpu(self):
        with self.assertRaisesRegex(farsum.Error, "CUDA"):
            farsum.Plan(POSITIONS, backend="cuda")

    def test_a_refusal_loses_nothing(self):
        plan = farsum.Plan(POSITIONS, targets=TARGETS)
        out = plan.evaluate(Q)
        for positions, keywords in (
            (spoiled(POSITIONS), {"targets": None}),
            (POSITIONS[:9], {"softening": -1}),
            (POSITIONS[:9], {"softening": -abs(Q[:9])}),
        ):
            self.assertRaises(ValueError, plan.move, positions, **keywords)
            self.assertRaises(ValueError, plan.evaluate, spoiled(Q), out=out)
            self.assert_same(plan.evaluate(Q), out)
        self.assertRaises(ValueError, plan.move, spoiled(POSITIONS), softening=0.1)
        plan.move(POSITIONS)
        self.assert_fields(plan.evaluate(Q), direct(targets=TARGETS))


if __name__ == "__main__":
    unittest.main()
