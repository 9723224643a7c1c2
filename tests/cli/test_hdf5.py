import os
import resource
import sys
import unittest

import numpy as np
from command import BODIES, CommandTest, has_library, parse_csv, softened_sums

try:
    import h5py
except ImportError:
    h5py = None

BUILT = has_library("HDF5")
EVAL = ("eval", "--tol", "1e-12")
COUNTS = {0: 30, 1: 50, 5: 2, 6: 8}


def make_groups():
    """Each type keeps its masses and IDs in another way."""
    random = np.random.default_rng(3)
    groups = {kind: {"Coordinates": random.uniform(0, 1, (count, 3))} for kind, count in COUNTS.items()}
    groups[0]["Coordinates"] = groups[0]["Coordinates"].astype(">f4")
    groups[0]["Masses"] = random.uniform(1, 2, 30).astype("f4")
    groups[0]["ParticleIDs"] = np.arange(30, dtype="u4") + np.uint32(2**32 - 30)
    groups[1]["ParticleIDs"] = np.uint64(2**64 - 1) - np.arange(50, dtype="u8")
    groups[5].update(DynamicalMasses=np.array([40.0, 50]), SubgridMasses=np.ones(2))
    groups[5]["ParticleIDs"] = np.array([-7, 2**53 + 1])
    groups[6]["Mass"] = np.zeros((8, 1))
    return groups


GROUPS = make_groups()
MASS_TABLE = [0, 0.25, 0, 0, 0, 0, 0]
MASSES = np.concatenate([GROUPS[0]["Masses"], np.full(50, 0.25), [40, 50], np.zeros(8)])
PARTICLES = np.column_stack([np.concatenate([group["Coordinates"] for group in GROUPS.values()]), MASSES])


def counts_of(groups):
    return [len(groups[kind]["Coordinates"]) if kind in groups else 0 for kind in range(7)]


@unittest.skipIf(BUILT, "built with HDF5")
class WithoutHdf5(CommandTest):
    def test_says_so(self):
        self.assert_refuses("snap.hdf5", b"\x89HDF\r\n\x1a\n", "built without HDF5")
        self.assert_fails("built without HDF5", "eval", "bodies.npy", "-o", "out.h5")


@unittest.skipUnless(BUILT, "built without HDF5")
class Snapshots(CommandTest):
    def save(self, name="snap.hdf5", groups=GROUPS, storage=None, **header):
        header = {
            "NumPart_ThisFile": counts_of(groups),
            "NumPart_Total": counts_of(GROUPS),
            "MassTable": MASS_TABLE,
            "NumFilesPerSnapshot": 1,
            "Time": 0.5,
            **header,
        }
        with h5py.File(self.folder / name, "w") as file:
            file.create_group("Header").attrs.update(header)
            for kind, group in groups.items():
                for dataset, values in group.items():
                    file.create_dataset(f"PartType{kind}/{dataset}", data=values, **(storage or {}))
        return name

    def save_pieces(self, pattern="snap.{}.hdf5"):
        for piece in range(3):
            groups = {
                kind: {name: np.array_split(values, 3)[piece] for name, values in group.items()}
                for kind, group in GROUPS.items()
            }
            self.save(pattern.format(piece), groups, NumFilesPerSnapshot=[3])

    def save_virtual(self):
        (self.folder / "run").mkdir()
        self.save_pieces("run/snap.{}.hdf5")
        self.save("run/snap.hdf5", {}, NumPart_ThisFile=counts_of(GROUPS), Virtual=[1])
        with self.open("run/snap.hdf5", "r+") as file:
            for kind, group in GROUPS.items():
                for name, values in group.items():
                    path, start = f"PartType{kind}/{name}", 0
                    layout = h5py.VirtualLayout(values.shape, values.dtype)
                    for piece, part in enumerate(np.array_split(values, 3)):
                        source = h5py.VirtualSource(f"snap.{piece}.hdf5", path, part.shape)
                        if len(part):
                            layout[start : start + len(part)] = source
                        start += len(part)
                    file.create_virtual_dataset(path, layout)
        return "run/snap.hdf5"

    def open(self, name, mode="r"):
        return h5py.File(self.folder / name, mode)

    def changed(self, dataset, values):
        with self.open(self.save(), "r+") as file:
            del file[dataset]
            if values is not None:
                file[dataset] = values
        return "snap.hdf5"

    def assert_snapshot(self, name, *options):
        done = self.farsum(*EVAL, name, "-o", "-", *options)
        self.assert_close(parse_csv(done.stdout), softened_sums(PARTICLES, 0))
        return done.stderr.decode()

    def assert_one_line(self, message, name, *options, output="out.hdf5"):
        self.write("out.hdf5", "old")
        self.assert_fails(rf"\Afarsum: [^\n]*{message}[^\n]*\n\Z", *EVAL, name, "-o", output, *options)
        self.assertEqual((self.folder / "out.hdf5").read_text(), "old")

    def test_types_masses_and_compression(self):
        self.assertNotIn("farsum:", self.assert_snapshot(self.save(BoxSize=0.0)))
        packing = {"compression": "gzip", "shuffle": True, "fletcher32": True}
        self.assert_snapshot(self.save("snap_000", storage=packing))

    def test_empty_groups_and_tracers_without_coordinates(self):
        counts = np.add(counts_of(GROUPS), [0, 0, 0, 4, 0, 0, 0])
        with self.open(self.save(NumPart_ThisFile=counts, NumPart_Total=counts), "r+") as file:
            file.create_group("PartType2")
            file["PartType3/TracerID"] = np.arange(4)
            file["PartType4/Coordinates"] = np.zeros(0)
        self.assertNotIn("farsum:", self.assert_snapshot("snap.hdf5"))

    def test_a_box_alone_is_ambiguous(self):
        self.assert_one_line("BoxSize.*--periodic xyz.*--periodic none", self.save(BoxSize=[1.0, 1, 1]))

    def test_a_box_is_periodic_on_request(self):
        self.assertNotIn("farsum:", self.assert_snapshot(self.save(BoxSize=1.0), "--periodic=none"))
        np.save(self.folder / "same.npy", PARTICLES)
        for size, cell in ((1.5, "--cell=1.5,1.5,1.5"), ([1.0, 2, 1.5], "--cell=1,2,1.5")):
            name = self.save(BoxSize=size)
            self.assert_close(self.sums(name, "--periodic=xyz"), self.sums("same.npy", cell))
        self.farsum("eval", name, "--cell=2,1,1", "-o", "out.hdf5")
        with self.open("out.hdf5") as file:
            self.assertEqual(file["Farsum"].attrs["Cell"].tolist(), [2, 0, 0, 0, 1, 0, 0, 0, 1])
            self.assertEqual(file["Farsum"].attrs["Periodic"].tolist(), [1, 1, 1])
        self.assert_fails("no cell", "eval", self.save(BoxSize=0.0), "--periodic=xyz", "-o-")

    def test_any_piece_stands_for_all(self):
        self.save_pieces()
        for piece in range(3):
            self.assert_snapshot(f"snap.{piece}.hdf5")
        self.assert_snapshot(self.save("z0.1.hdf5"))

    def test_pieces_that_do_not_fit(self):
        self.save_pieces()
        self.assert_one_line("snap.2.hdf5 is also an input", "snap.0.hdf5", output="snap.2.hdf5")
        with self.open("snap.2.hdf5", "r+") as file:
            del file["PartType1/ParticleIDs"]
        self.assert_one_line("only some of the files have PartType1/ParticleIDs", "snap.0.hdf5")
        self.save("snap.2.hdf5", {}, NumFilesPerSnapshot=3)
        self.assert_one_line("NumPart_Total lists 30 particles of type 0, but there are 20", "snap.0.hdf5")
        self.save("snap.2.hdf5", {}, NumFilesPerSnapshot=3, Time=0.6)
        self.assert_one_line("different snapshots", "snap.0.hdf5")
        os.rename(self.folder / "snap.1.hdf5", self.folder / "renamed.hdf5")
        self.assert_one_line("snap.1.hdf5: No such file", "snap.0.hdf5")
        self.assert_one_line("is one of 3 files", "renamed.hdf5")

    def test_a_virtual_file(self):
        name = self.save_virtual()
        self.assert_snapshot(name)
        (self.folder / "link.hdf5").symlink_to(name)
        self.assert_snapshot("link.hdf5")
        self.assert_one_line("also an input", name, output="run/snap.1.hdf5")
        self.save("run/snap.1.hdf5", {})
        self.assert_one_line("run/snap.1.hdf5 lacks PartType0/Coordinates", name)
        os.remove(self.folder / "run/snap.1.hdf5")
        self.assert_one_line("run/snap.1.hdf5: No such file", name)

    def test_damaged_and_foreign_files(self):
        whole = (self.folder / self.save()).read_bytes()
        self.assert_one_line("truncated", self.write("cut.hdf5", whole[:-100]))
        self.assert_one_line("not a readable HDF5 file", self.write("text.h5", "1 2 3 4\n"))
        self.assert_fails("standard input", *EVAL, "-", "-o", "-", input=whole)
        self.assert_one_line("--columns does not apply", "snap.hdf5", "--columns", "x,y,z,m")
        self.open("other.h5", "w").close()
        self.assert_one_line("no PartType group", "other.h5")

    def test_datasets_that_are_wrong(self):
        for message, dataset, values in [
            ("lists 30 particles of type 0, but PartType0/Coordinates has 0", "PartType0", None),
            ("PartType0 has no Masses", "PartType0/Masses", None),
            ("has 29 rows for 30 particles", "PartType0/Masses", np.ones(29)),
            ("row 1 of PartType5/DynamicalMasses has .* nan", "PartType5/DynamicalMasses", [1, np.nan]),
            ("shape N x 3", "PartType0/Coordinates", np.ones((3, 30))),
            ("does not hold numbers", "PartType5/ParticleIDs", [b"a", b"b"]),
            ("no 64-bit integer", "PartType5/ParticleIDs", [1, 2.5]),
        ]:
            self.assert_one_line(message, self.changed(dataset, values))

    def test_the_output_keeps_types_and_ids(self):
        self.save_pieces()
        self.farsum(*EVAL, "snap.1.hdf5", "-o", "out.h5", "--prefactor", "43")
        with self.open("out.h5") as file:
            groups = [file[f"PartType{kind}"] for kind in GROUPS]
            self.assertEqual(list(file["Header"].attrs["NumPart_Total"]), counts_of(GROUPS))
            self.assertEqual((file["Header"].attrs["Time"], file["Farsum"].attrs["G"]), (0.5, 43))
            for written, given in zip(groups, GROUPS.values(), strict=True):
                ids = [np.array(group.get("ParticleIDs", [])).tolist() for group in (written, given)]
                self.assertEqual(*ids)
            field = [np.column_stack([-group["Potential"][:], group["Acceleration"]]) for group in groups]
        self.assert_close(np.concatenate(field), 43 * softened_sums(PARTICLES, 0))
        self.assert_snapshot("out.h5")

    def test_other_inputs_become_type_1(self):
        self.farsum(*EVAL, "bodies.npy", "-o", "out.hdf5")
        with self.open("out.hdf5") as file:
            self.assertEqual(set(file), {"Farsum", "Header", "PartType1"})
            group = file["PartType1"]
            np.testing.assert_array_equal(np.column_stack([group["Coordinates"], group["Masses"]]), BODIES)
            self.assert_sums(np.column_stack([-group["Potential"][:], group["Acceleration"]]))

    def test_a_failed_write_keeps_the_old_file(self):
        def limit_file_size():
            resource.setrlimit(resource.RLIMIT_FSIZE, (1000, 1000))

        run = (*EVAL, "bodies.npy", "-o", self.write("out.h5", "old"))
        self.assert_fails(r"\Afarsum: cannot write out.h5.*\n\Z", *run, preexec_fn=limit_file_size)
        self.assertEqual((self.folder / "out.h5").read_text(), "old")
        self.assert_fails("write CSV", "sweep", "-o", "out.h5")

    def test_a_length_for_each_type(self):
        listed = "0.02,0.1,9,9,9,0,0.3"
        lengths = np.repeat([0.02, 0.1, 0, 0.3], list(COUNTS.values()))
        run = (*EVAL, self.save(), "--softening", listed, "-o")
        self.assert_close(parse_csv(self.farsum(*run, "-").stdout), softened_sums(PARTICLES, lengths))
        self.assert_one_line("type 6, but --softening lists", "snap.hdf5", "--softening", "1,1,1,1,1,1")
        self.farsum("bench", "snap.hdf5", "--softening", listed, "--sizes", "40,90", "--repeats", "1")

        points = np.random.default_rng(4).uniform(0, 1, (6, 3))
        np.save(self.folder / "points.npy", points)
        result = parse_csv(self.farsum(*run, "-", "--targets", "points.npy").stdout)
        self.assert_close(result, softened_sums(PARTICLES, lengths, points, 0))
        with self.open("points.h5", "w") as file:
            file["PartType6/Coordinates"], file["PartType6/ParticleIDs"] = points, np.arange(6)
        self.farsum(*run, "out.h5", "--targets", "points.h5")
        with self.open("out.h5") as file:
            group = file["PartType6"]
            self.assertEqual(
                set(group), {"Acceleration", "Coordinates", "ParticleIDs", "Potential", "Softenings"}
            )
            result = np.column_stack([-group["Potential"][:], group["Acceleration"]])
        self.assert_close(result, softened_sums(PARTICLES, lengths, points, 0.3))


if __name__ == "__main__":
    if BUILT and h5py is None:
        print("skipped without h5py")
        sys.exit(77)
    unittest.main()
