import io
import itertools
import unittest

import numpy as np
from command import BODIES, CommandTest, ewald_sums, has_library, parse_csv, softened_sums


def npy(array, version=None):
    file = io.BytesIO()
    np.lib.format.write_array(file, array, version)
    return file.getvalue()


def npz(*unnamed, save=np.savez, **named):
    file = io.BytesIO()
    save(file, *unnamed, **named)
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
        for dtype in ("<i8", ">i4", ">i2"):
            self.assert_reads("in.npy", npy((8 * BODIES).astype(dtype)), bodies=8 * BODIES)

    def test_chosen_columns(self):
        wide = np.asfortranarray(BODIES[:, [0, 3, 0, 1, 2]])
        self.assert_reads("in.npy", npy(wide), "--columns", "id,m,x,y,z")

    def test_structured_arrays(self):
        padded = np.dtype([("name", "U3"), ("shape", "u1"), ("pos", ">f4", 3), ("mass", "f8")], align=True)
        records = np.zeros(3, padded)
        records["name"], records["pos"], records["mass"] = ["a", "b", "c"], BODIES[:, :3], BODIES[:, 3]
        self.assert_reads("in.npy", npy(records))
        columns = np.rec.fromarrays([["Na", "Cl", "Ca"], *BODIES.T[::-1]], names="element,weight,z,y,x")
        self.assert_reads("in.npy", npy(columns), "--columns=x,y,z,weight")
        self.assert_reads("in.npy", npy(columns), "--charges=Na=0.5,Cl=-1,Ca=2")
        self.assert_refuses("in.npy", npy(columns), "no column for charge")
        self.assert_refuses("in.npy", npy(np.zeros(3, [("x", "f8"), ("name", "O")])), "Python objects")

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
            (npy(BODIES * [1, 1, np.nan, 1]), "row 0 has z = nan"),
        ]:
            with self.subTest(message):
                self.assert_refuses("in.npy", content, "in.npy: .*" + message)


X, Q = BODIES[:, :3], BODIES[:, 3]


@unittest.skipIf(has_library("LIBZIP"), "built with libzip")
class WithoutLibzip(CommandTest):
    def test_says_so(self):
        self.assert_refuses("in.npz", npz(BODIES), "built without libzip")


@unittest.skipUnless(has_library("LIBZIP"), "built without libzip")
class Npz(CommandTest):
    def test_arrays_by_name(self):
        for content in [
            npz(BODIES),
            npz(table=BODIES, time=2.5),
            npz(vel=-X, positions=np.asfortranarray(X), masses=Q[:, None], time=np.arange(9), notes={"a": 1}),
            npz(x=X, v=-X, m=Q, boxsize=0),
            npz(q=Q, z=X[:, 2], y=X[:, 1], x=X[:, 0], save=np.savez_compressed),
        ]:
            self.assert_reads("in.npz", content)
        self.assert_reads("in.npz", npz(-X, X, Q), "--columns=arr_1,arr_2")
        self.assert_reads("in.npz", npz(pos=X, symbols=["Na", "Cl", "Ca"]), "--charges=Na=0.5,Cl=-1,Ca=2")
        self.assert_sums(parse_csv(self.farsum("eval", "-", "-o-", "--tol=1e-12", input=npz(BODIES)).stdout))

    def test_a_scalar_serves_every_particle(self):
        result = self.sums(self.write("in.npz", npz(pos=X, mass=2, eps=9.0)))
        self.assert_close(result, softened_sums(np.column_stack([X, [2, 2, 2]]), 9))

    def test_a_cell(self):
        cell = np.array([[3.0, 0, 0], [1, 4, 0], [0, 0.5, 5]])
        expected = ewald_sums(BODIES, cell)
        self.assert_close(self.sums(self.write("in.npz", npz(pos=X, q=Q, cell=cell, pbc=True))), expected)
        self.assert_refuses("in.npz", npz(pos=X, q=Q, cell=cell), "array for a cell.*--periodic xyz")
        self.assert_close(self.sums("in.npz", "--periodic=xyz"), expected)

    def test_bad_and_ambiguous_files_are_explained(self):
        whole = npz(BODIES)
        for content, message in [
            (npz(X, -X, Q), r"which of the arrays arr_0 \(3, 3\), arr_1"),
            (npz(pos=np.stack([X, X]), q=Q), r"pos \(2, 3, 3\)"),
            (npz(pos=X, q=Q[:2]), "differ in length"),
            (npz(pos=X, q=Q, mass=Q), "more than one column for charge"),
            (npz(pos=X), "no column for charge"),
            (whole[:-30], "damaged or cut short"),
            (whole.replace(BODIES.tobytes(), (-BODIES).tobytes()), "damaged"),
            (whole.replace(b"arr_0.npy", b"sheet.xml"), "workbook"),
        ]:
            with self.subTest(message):
                self.assert_refuses("in.npz", content, message)


if __name__ == "__main__":
    unittest.main()
