import io
import itertools
import unittest

import numpy as np
from command import BODIES, CommandTest, parse_csv


def npy(array, version=None):
    file = io.BytesIO()
    np.lib.format.write_array(file, array, version)
    return file.getvalue()


def claiming(shape):
    file = io.BytesIO()
    np.lib.format.write_array_header_1_0(file, {"descr": "<f8", "fortran_order": True, "shape": shape})
    return file.getvalue() + BODIES.tobytes()


class Npy(CommandTest):
    def test_types_orders_and_versions(self):
        for dtype, order, version in itertools.product(("<f8", ">f8", "<f4", ">f4"), "CF", (1, 2, 3)):
            with self.subTest(dtype=dtype, order=order, version=version):
                self.assert_reads("in.npy", npy(BODIES.astype(dtype, order=order), (version, 0)))

    def test_integers(self):
        for dtype in ("<i8", ">i4"):
            self.assert_reads("in.npy", npy((8 * BODIES).astype(dtype)), bodies=8 * BODIES)

    def test_chosen_columns(self):
        wide = np.asfortranarray(BODIES[:, [0, 3, 0, 1, 2]])
        self.assert_reads("in.npy", npy(wide), "--columns", "id,m,x,y,z")

    def test_pipe(self):
        self.assert_sums(parse_csv(self.farsum("eval", "-", "-o-", "--tol=1e-12", input=npy(BODIES)).stdout))
        self.assert_fails("cut short", "eval", "-", "-o-", input=claiming((10**9, 4)))

    def test_bad_files_are_explained(self):
        whole = npy(BODIES)
        for content, message in [
            *((whole[:size], "cut short") for size in (3, 9, 50, 128, len(whole) - 1)),
            (claiming((10**9, 4)), "claims 1000000000 x 4 numbers but 12 follow"),
            (claiming((10**30, 4)), "the limit is"),
            (claiming((-3, 4)), "shape"),
            (whole + whole, "data follows"),
            (b"\x93NUMPY\2\0\xff\xff\xff\xff", "header claims"),
            (b"1 2 3 4\n5 6 7 8\n", "not a .npy file"),
            (npy(BODIES.ravel()), r"shape is \(12,\)"),
            (npy(BODIES.T), "only 3 columns"),
            (npy(BODIES.astype(complex)), "not plain real numbers"),
            (npy(BODIES * [1, 1, np.nan, 1]), r"\[0, 2\] \(z\) is nan"),
        ]:
            with self.subTest(message):
                self.assert_refuses("in.npy", content, "in.npy: .*" + message)


if __name__ == "__main__":
    unittest.main()
