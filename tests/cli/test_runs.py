"""What an HDF5 snapshot records of its run: boundaries, softening and units."""

import sys
import unittest

import numpy as np
from command import CommandTest, has_library, softened_sums

try:
    import h5py
except ImportError:
    h5py = None

BODIES = np.random.default_rng(9).uniform(0, 2, (20, 4))
TYPES = {0: BODIES[:8], 1: BODIES[8:]}
KPC, MASS_UNIT, G_IN_CGS = 3.0857e21, 1.989e43, 6.6743e-8
G = G_IN_CGS * MASS_UNIT / KPC / 1e10
GADGET_UNITS = {"UnitLength_in_cm": KPC, "UnitMass_in_g": MASS_UNIT, "UnitVelocity_in_cm_per_s": 1e5}
SWIFT_UNITS = {
    "Unit length in cgs (U_L)": [KPC],
    "Unit mass in cgs (U_M)": [MASS_UNIT],
    "Unit time in cgs (U_t)": [KPC / 1e5],
}
CLASSES = {
    "SofteningClassOfPartType0": 1,
    "SofteningClassOfPartType1": 0,
    "SofteningComovingClass0": 0.4,
    "SofteningComovingClass1": 0.1,
    "SofteningMaxPhysClass0": 0.15,
    "SofteningMaxPhysClass1": 0.15,
}


def by_type(gas, halo):
    return np.repeat([gas, halo], [8, 12])


class Runs(CommandTest):
    def save(self, attributes=None, datasets=None, **groups):
        with h5py.File(self.folder / "snap.hdf5", "w") as file:
            for kind, bodies in TYPES.items():
                file[f"PartType{kind}/Coordinates"], file[f"PartType{kind}/Masses"] = (
                    bodies[:, :3],
                    bodies[:, 3],
                )
            file.update(datasets or {})
            for name, values in {**(attributes or {}), **groups}.items():
                (file[name] if name in file else file.create_group(name)).attrs.update(values)
        return "snap.hdf5"

    def output(self, *arguments):
        self.farsum("eval", *arguments, "--tol=1e-12", "-o", "out.hdf5")
        return h5py.File(self.folder / "out.hdf5")

    def test_boundaries(self):
        np.save(self.folder / "same.npy", BODIES)
        for groups, cell in [
            ({"Config": {"PERIODIC": ""}}, "8,8,8"),
            ({"Config": {"PERIODIC": "", "LONG_X_BITS": 2.0, "LONG_Z_BITS": 1.0}}, "2,8,4"),
            ({"Config": {"VORONOI": "", "LONG_Y": 0.5}}, "8,4,8"),
            ({"RuntimePars": {"PeriodicBoundariesOn": [1]}}, "8,8,8"),
            ({"Parameters": {"InitialConditions:periodic": np.bytes_("1")}}, "8,8,8"),
            ({"Parameters": {"InitialConditions:periodic": "0"}}, None),
            ({"Config": {"SELFGRAVITY": "", "NSOFTCLASSES": 2}}, None),
            ({"Config": {"GRAVITY_NOT_PERIODIC": ""}, "Parameters": {"PeriodicBoundariesOn": 1}}, None),
        ]:
            with self.subTest(groups):
                expected = self.sums("same.npy", f"--cell={cell}" if cell else "--periodic=none")
                self.assert_close(self.sums(self.save(Header={"BoxSize": 8.0}, **groups)), expected)
                self.assert_sums(self.sums("snap.hdf5", "--periodic=none"), BODIES)
        slab = self.save(Header={"BoxSize": 8.0}, Config={"PERIODIC": "", "GRAVITY_TALLBOX": 2.0})
        self.assert_close(self.sums(slab), self.sums("same.npy", "--cell=8,8,0", "--periodic=xy"))

    def test_only_gadget4s_config_implies_open_space(self):
        for config in {}, {"SVN_Version": "123"}, {"SELFGRAVITY": ""}:
            self.assert_fails(
                "BoxSize.*--periodic", "eval", self.save(Header={"BoxSize": 8.0}, Config=config), "-o-"
            )

    def test_datasets_of_softening_lengths(self):
        def save(name):
            return self.save(datasets={f"PartType{k}/{name}": np.full(len(TYPES[k]), 0.5) for k in TYPES})

        for name in "GravSoftening", "SofteningLength":
            self.assert_close(self.sums(save(name)), softened_sums(BODIES, 0.5))
        for name in "AGS-Softening", "Epsilon":
            self.assert_fails(f"'{name}' may be a softening", "eval", save(name), "-o-")
            self.assert_sums(self.sums("snap.hdf5", "--softening=0"), BODIES)

    def test_softening(self):
        swift = {
            "Comoving baryon softening length (Plummer equivalent)  [internal units]": [50],
            "Comoving DM softening length (Plummer equivalent)  [internal units]": [400],
            "Maximal physical DM softening length (Plummer equivalent) [internal units]": [150],
        }
        parsecs = {"Unit length in cgs (U_L)": [KPC / 1000]}
        own = np.linspace(0, 0.3, 12)
        for arguments, lengths in [
            ({"Parameters": CLASSES}, by_type(0.1, 0.4)),
            (
                {"Parameters": CLASSES | {"ComovingIntegrationOn": 1}, "Header": {"Time": 0.5}},
                by_type(0.1, 0.3),
            ),
            ({"Parameters": {"SofteningGas": 0.2, "SofteningHalo": 0.3}}, by_type(0.2, 0.3)),
            ({"Header": {"Fixed_ForceSoftening_Keplerian_Kernel_Extent": [0.28, 0.56]}}, by_type(0.1, 0.2)),
            (
                {"GravityScheme": swift, "Units": SWIFT_UNITS, "InternalCodeUnits": parsecs},
                by_type(0.05, 0.15),
            ),
            ({"Parameters": CLASSES, "datasets": {"PartType1/Softenings": own}}, np.append([0.1] * 8, own)),
        ]:
            with self.subTest(arguments):
                self.assert_close(self.sums(self.save(**arguments)), softened_sums(BODIES, lengths))
                self.assert_sums(self.sums("snap.hdf5", "--softening=0"), BODIES)
        for arguments in [
            {"datasets": {"PartType1/Softenings": own}},
            {"Parameters": CLASSES, "Config": {"ADAPTIVE_HYDRO_SOFTENING": ""}},
        ]:
            self.assert_fails(
                "no valid length for particle 0.*--softening", "eval", self.save(**arguments), "-o-"
            )

    def test_a_snapshot_gets_the_g_of_its_units(self):
        for groups, expected in [
            ({"Parameters": GADGET_UNITS | {"GravityConstantInternal": 0.0}}, G),
            ({"Parameters": GADGET_UNITS | {"GravityConstantInternal": 3.0}}, 3),
            ({"Header": GADGET_UNITS}, G),
            ({"Units": SWIFT_UNITS}, G),
            ({"Units": SWIFT_UNITS, "PhysicalConstants/InternalUnits": {"newton_G": [2.0]}}, 2),
            ({}, 1),
        ]:
            with self.subTest(groups), self.output(self.save(**groups)) as file:
                self.assert_close(
                    file["PartType0/Acceleration"][:], expected * softened_sums(BODIES, 0)[:8, 1:]
                )
                self.assert_sums(self.sums("snap.hdf5"), BODIES)
        with self.output(self.save(Header=GADGET_UNITS), "--prefactor=5") as file:
            self.assertEqual(file["Farsum"].attrs["G"], 5)

    def test_units_that_differ(self):
        for dataset, first, second in [
            ("Coordinates", {"to_cgs": KPC}, {"to_cgs": 1000 * KPC}),
            ("Masses", {"units": "Msun"}, {"units": np.bytes_("1e10 Msun")}),
        ]:
            name = self.save({f"PartType0/{dataset}": first, f"PartType1/{dataset}": second})
            self.assert_fails(f"PartType1/{dataset} has another unit", "eval", name, "-o-")
        targets = self.write("at.csv", "x_pc,y_pc,z_pc\n0,0,0\n")
        self.assert_fails("unit of length", "eval", self.save(Units=SWIFT_UNITS), "--targets", targets, "-o-")

    def test_a_part_of_the_mass_serves_only_as_targets(self):
        for header, message in [
            ({"SubSampleFractions": [1, 0.01]}, "subsampled.*0.01 of the particles of type 1"),
            ({"TotalNumberOfParticles": [8, 12, 0, 0, 5]}, "lacks the particles of type 4"),
        ]:
            self.assert_fails(message, "eval", self.save(Header=header), "-o-")
            self.assertEqual(len(self.sums("bodies.npy", "--targets=snap.hdf5")), len(BODIES))
        self.assert_sums(self.sums(self.save(Header={"SubSampleFractions": [1, 1]})), BODIES)

    def test_a_dataset_that_was_never_written(self):
        with h5py.File(self.folder / "snap.hdf5", "w") as file:
            file.create_dataset("PartType1/Coordinates", (10**9, 3), "f8", chunks=True)
        self.assert_fails("never written", "eval", "snap.hdf5", "-o-")

    def test_the_output_keeps_units_and_velocities(self):
        attributes = {
            "Units": SWIFT_UNITS,
            "Header": {"UnitLength_in_cm": KPC, "HubbleParam": 0.7},
            "PartType1/Coordinates": {"to_cgs": KPC, "units": "kpc"},
            "PartType1/Velocities": {"units": "km/s"},
        }
        with self.output(self.save(attributes, {"PartType1/Velocities": -TYPES[1][:, :3]})) as file:
            np.testing.assert_array_equal(file["PartType1/Velocities"], -TYPES[1][:, :3])
            self.assertNotIn("Velocities", file["PartType0"])
            for name, values in attributes.items():
                np.testing.assert_equal({key: file[name].attrs[key] for key in values}, values)

    def test_the_output_is_read_as_it_was_summed(self):
        name = self.save(Header={"BoxSize": 8.0}, Parameters=CLASSES)
        for options in [
            ["--periodic=xyz"],
            ["--cell=4,5,6", "--softening=0"],
            ["--periodic=none", "--softening=0.1,0.2", "--softening-kernel=plummer"],
        ]:
            self.output(name, *options).close()
            self.assert_close(self.sums("out.hdf5"), self.sums(name, *options))

    def test_the_output_keeps_a_tables_ids_and_velocities(self):
        text = (
            f"frame,id,x,y,z,m,vx,vy,vz\n0,1,0,0,0,1,0,0,0\n1,{2**53 + 1},0,0,0,1,4,5,6\n1,-2,1,0,0,1,7,8,9\n"
        )
        with self.output(self.write("in.csv", text), "--frame=1") as file:
            self.assertEqual(file["PartType1/ParticleIDs"][:].tolist(), [2**53 + 1, -2])
            self.assertEqual(file["PartType1/Velocities"][:].tolist(), [[4, 5, 6], [7, 8, 9]])


if __name__ == "__main__":
    if not (h5py and has_library("HDF5")):
        print("skipped without HDF5 or h5py")
        sys.exit(77)
    unittest.main()
