"""Arrays of any type and layout give the sums of their values, and are copied only if they must be."""

import array
import fractions
import tracemalloc
import unittest

import farsum
import numpy as np
from sums import CHARGES, DIPOLES, FIELDS, POSITIONS, TARGETS, D, N, Q, SumTest, direct, force


def filled(empty, values):
    empty[...] = values
    return empty


def in_records(values, padding):
    """With the last axis inside a record, after so many bytes."""
    records = np.zeros(
        values.shape[:-1] or len(values), [("", "u1", padding), ("x", "f8", values.shape[1:][-1:])]
    )
    return filled(records["x"], values)


def read_only(values):
    return np.frombuffer(values.tobytes()).reshape(values.shape)


IN_PLACE = {
    "packed": np.array,
    "Fortran order": np.asfortranarray,
    "reversed": lambda values: np.flip(np.flip(values).copy()),
    "every other": lambda values: filled(np.empty((*values.shape, 2))[..., 1], values),
    "first axis fastest": lambda values: np.moveaxis(np.moveaxis(values, 0, -1).copy(), -1, 0),
    "in records": lambda values: in_records(values, 8),
    "float32": lambda values: values.astype("f4"),
}
COPIED = {
    "other byte order": lambda values: values.astype(values.dtype.newbyteorder()),
    "unaligned": lambda values: in_records(values, 3),
}
ONLY_INPUTS = {
    "read-only": read_only,
    "lists": np.ndarray.tolist,
    "float16": lambda values: values.astype("f2"),
    "long double": lambda values: values.astype(np.longdouble),
    "swapped long double": lambda values: values.astype(np.dtype(np.longdouble).newbyteorder()),
    "int16": lambda values: (1000 * values).astype("i2"),
    "int64": lambda values: (1000 * values).astype("i8"),
    "uint32": lambda values: abs(1000 * values).astype("u4"),
    "bool": lambda values: values > 0.5,
    "objects": np.vectorize(fractions.Fraction, [object]),
    "broadcast first": lambda values: np.broadcast_to(values[:1], values.shape),
    "broadcast last": lambda values: np.broadcast_to(values[..., :1], values.shape),
    "overlapping": lambda values: np.lib.stride_tricks.as_strided(values, strides=[8] * values.ndim),
}


class Inputs(SumTest):
    def test_layouts(self):
        arguments = {"positions": POSITIONS, "charges": CHARGES, "dipoles": DIPOLES, "targets": TARGETS}
        for name, layout in (IN_PLACE | COPIED | ONLY_INPUTS).items():
            for vectors, points in (
                (slice(3), slice(40)),
                (slice(1), slice(1)),
                (0, slice(3)),
                (slice(2), slice(1)),
            ):
                with self.subTest(name, vectors=vectors, points=points):
                    odd = {
                        key: layout(
                            value[vectors, points] if key in ("charges", "dipoles") else value[points]
                        )
                        for key, value in arguments.items()
                    }
                    plain = {key: np.array(value, float, order="C") for key, value in odd.items()}
                    self.assert_same(farsum.evaluate(**odd), farsum.evaluate(**plain))

    def test_buffers_and_sequences(self):
        points = ((0, 0, 0), (2, 0, 0))
        for charges in range(1, 3), array.array("f", [1, 2]), memoryview(array.array("d", [1, 2])):
            self.assertEqual(farsum.evaluate(points, charges).potential.tolist(), [1, 0.5])

    def test_copies(self):
        count = 20000
        values = np.random.default_rng(1).random((count, 3))
        for name, layout in (IN_PLACE | COPIED | {"read-only": read_only}).items():
            positions, charges = layout(values), layout(values[:, 0].copy())
            tracemalloc.start()
            farsum.evaluate(positions, charges, positions, targets=TARGETS[:1], backend="cpu")
            peak = tracemalloc.get_traced_memory()[1]
            tracemalloc.stop()
            self.assertEqual(peak > 4 * count, name in COPIED, name)


class Outputs(SumTest):
    def test_layouts(self):
        names = (*FIELDS, "force")
        for vectors in 0, slice(2):
            arguments = POSITIONS[:40], CHARGES[vectors, :40], DIPOLES[vectors, :40]
            exact = farsum.evaluate(*arguments, outputs=names)
            for name, layout in (IN_PLACE | COPIED).items():
                out = {output: layout(np.full_like(getattr(exact, output), np.nan)) for output in names}
                result = farsum.evaluate(*arguments, out=out)
                for output in names:
                    with self.subTest(name, output=output, vectors=vectors):
                        self.assertIs(getattr(result, output), out[output])
                        self.assert_close(out[output], getattr(exact, output), 2e-7 * (name == "float32"))

    def test_a_hessian_in_padded_rows(self):
        padded = np.zeros((N, 3, 4))
        farsum.evaluate(POSITIONS, Q, out={"hessian": padded[..., :3]})
        self.assert_close(padded[..., :3], direct()["hessian"])
        self.assertFalse(padded[..., 3].any())

    def test_columns_of_one_table(self):
        table = np.column_stack([POSITIONS, Q, np.zeros((N, 4))])
        farsum.evaluate(table[:, :3], table[:, 3], out=(table[:, 4], table[:, 5:]))
        np.testing.assert_array_equal(table[:, :4], np.column_stack([POSITIONS, Q]))
        self.assert_close(table[:, 4], direct()["potential"])
        self.assert_close(table[:, 5:], direct()["gradient"])

    def test_one_array_or_an_earlier_result(self):
        plan, forces = farsum.Plan(POSITIONS), np.empty((N, 3))
        plan.evaluate(Q, D, outputs=("energy", "force"), out=forces)
        self.assert_close(forces, force(direct(dipoles=D), Q, D), 1e-5)
        earlier = plan.evaluate(CHARGES[1])
        self.assertIs(plan.evaluate(Q, out=earlier).gradient, earlier.gradient)
        self.assert_fields(earlier, direct())


if __name__ == "__main__":
    unittest.main()
