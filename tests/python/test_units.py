"""Quantities of astropy, OpenMM, pint and unyt. The tests of a library skip without it."""

import unittest

import farsum
import farsum.fmm3d
import numpy as np
from sums import POSITIONS, TARGETS, D, N, Q, SumTest, direct
from test_libraries import require


class AnyLibrary:
    """A subclass has the units `m`, `cm`, `kg` and `g`, and `quantity(numbers, unit)`."""

    def system(self):
        return self.quantity(POSITIONS, self.m), self.quantity(Q, self.kg)

    def in_cm(self, metres):
        return self.quantity(100 * np.asarray(metres), self.cm)

    def assert_like_plain(self, given, plain):
        result, expected = farsum.evaluate(*self.system(), **given), farsum.evaluate(POSITIONS, Q, **plain)
        self.assertIs(type(result.gradient), np.ndarray)
        self.assert_fields(result, vars(expected), 1e-5)

    def test_lengths_are_converted_to_the_unit_of_the_positions(self):
        for plain in [
            {"targets": TARGETS},
            {"softening": 0.1},
            {"softening": np.linspace(0, 0.2, N)},
            {"targets": TARGETS, "target_softening": 0.3},
            {"cell": [1.0, 1.5, 2]},
        ]:
            with self.subTest(list(plain)):
                self.assert_like_plain({name: self.in_cm(value) for name, value in plain.items()}, plain)
                self.assert_like_plain(plain, plain)

    def test_a_list_of_quantities(self):
        rows = [self.quantity(np.array([1.0, 0, 0]), self.m), self.in_cm([0, 2, 0]), self.in_cm([0, 0, 3])]
        self.assert_like_plain({"cell": rows}, {"cell": [1, 2, 3]})
        with self.assertRaisesRegex(ValueError, "^cell: only some"):
            farsum.evaluate(*self.system(), cell=[[1.0, 0, 0], *rows[1:]])

    def test_dipoles_are_converted_to_charge_times_length(self):
        dipoles = self.quantity(1e5 * D, self.g * self.cm)
        self.assert_fields(farsum.evaluate(*self.system(), dipoles), direct(dipoles=D))
        self.assert_fields(
            farsum.evaluate(self.system()[0], None, dipoles), direct(charges=None, dipoles=1e5 * D)
        )

    def test_a_plan_keeps_its_first_unit(self):
        plan = farsum.Plan(self.system()[0], softening=0.1, softening_kernel="plummer")
        plan.move(self.in_cm(2 * POSITIONS))
        self.assert_fields(plan.evaluate(Q), direct(2 * POSITIONS, plummer=0.1))

    def test_out_must_have_the_unit_of_the_results(self):
        numbers = np.zeros(N)
        with self.assertRaisesRegex(ValueError, r"^out\['potential'\]"):
            farsum.evaluate(*self.system(), out={"potential": self.quantity(numbers, self.kg / self.cm)})

    def test_refusals(self):
        metres, kilograms = self.quantity(1.0, self.m), self.quantity(1.0, self.kg)
        for name, value in [
            ("softening", kilograms),
            ("prefactor", metres),
            ("tol", 1e-6 * metres),
            ("active", self.quantity(np.arange(3), self.m)),
        ]:
            with self.assertRaisesRegex(ValueError, f"^{name}: .*unit"):
                farsum.evaluate(*self.system(), **{name: value})
        with self.assertRaisesRegex(ValueError, "^targets: .*none on the positions"):
            farsum.evaluate(POSITIONS, Q, targets=self.in_cm(TARGETS))
        with self.assertRaisesRegex(ValueError, "^dipoles: .*none on the charges"):
            farsum.evaluate(self.system()[0], Q, self.quantity(D, self.kg * self.m))

    def test_a_ratio_of_units_is_a_number(self):
        self.assert_like_plain({"prefactor": self.quantity(2.0, self.m / self.cm)}, {"prefactor": 200})

    def test_the_stand_in_for_fmm3d(self):
        sources, targets = self.quantity(POSITIONS.T, self.m), self.in_cm(TARGETS.T)
        out = farsum.fmm3d.lfmm3d(eps=1e-9, sources=sources, charges=Q, targets=targets, pgt=1)
        self.assert_close(4 * np.pi * out.pottarg, direct(targets=TARGETS)["potential"])


class SubclassOfNumPy(AnyLibrary):
    def test_out_in_the_unit_of_the_results(self):
        out = self.quantity(np.zeros((N, 3)), self.kg / self.m**2)
        farsum.evaluate(*self.system(), out={"gradient": out})
        self.assert_close(out.value, direct()["gradient"])


class Astropy(SubclassOfNumPy, SumTest):
    def setUp(self):
        self.units = units = require("astropy.units")
        self.m, self.cm, self.kg, self.g, self.quantity = units.m, units.cm, units.kg, units.g, units.Quantity

    def test_columns_logarithms_and_masks(self):
        column = require("astropy.table").Column(100 * TARGETS, unit="cm")
        self.assert_like_plain({"targets": column}, {"targets": TARGETS})
        self.assert_like_plain({"softening": -1 * self.units.dex(self.m)}, {"softening": 0.1})
        with self.assertRaisesRegex(ValueError, "^charges: the mask"):
            farsum.evaluate(POSITIONS, require("astropy.utils.masked").Masked(Q * self.kg, Q > 0))


class OpenMM(AnyLibrary, SumTest):
    def setUp(self):
        unit = require("openmm.unit")
        self.m, self.cm, self.kg, self.g = unit.meter, unit.centimeter, unit.kilogram, unit.gram
        self.quantity = unit.Quantity

    def test_lists_of_vectors(self):
        positions = [require("openmm").Vec3(*row) for row in POSITIONS.tolist()] * self.m
        self.assert_fields(
            farsum.evaluate(positions, Q, targets=self.in_cm(TARGETS)), direct(targets=TARGETS)
        )


class Pint(AnyLibrary, SumTest):
    def setUp(self):
        units = require("pint").get_application_registry()
        self.m, self.cm, self.kg, self.g, self.quantity = units.m, units.cm, units.kg, units.g, units.Quantity


class Unyt(SubclassOfNumPy, SumTest):
    def setUp(self):
        unyt = require("unyt")
        self.m, self.cm, self.kg, self.g = unyt.m, unyt.cm, unyt.kg, unyt.g
        self.quantity = lambda numbers, unit: numbers * unit


if __name__ == "__main__":
    unittest.main()
