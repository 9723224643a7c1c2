"""GADGET's binary formats, and tipsy."""

import itertools
import struct
import unittest

import numpy as np
from command import CommandTest, ewald_sums, has_library, softened_sums

try:
    import h5py
except ImportError:
    h5py = None

_random = np.random.default_rng(8)
GAS, HALO, STARS = (_random.uniform(0.5, 2, (count, 4)).astype("f4").astype(float) for count in (6, 20, 4))
HALO[:, 3] = 0.25
ALL = np.vstack([GAS, HALO, STARS])
TOTALS = [len(GAS), len(HALO), 0, 0, len(STARS), 0]


def gadget(order="<", real="f4", labelled=False, modern=False, part=np.s_[:], files=1, box=0.0, time=0.5):
    """The halo's masses are in the header. `modern` is GADGET-4's own header."""
    gas, halo, stars = GAS[part], HALO[part], STARS[part]
    counts, masses = [len(gas), len(halo), 0, 0, len(stars), 0], [0, 0.25, 0, 0, 0, 0]
    if modern:
        header = struct.pack(f"{order}12q9di20x", *counts, *TOTALS, *masses, time, 0, box, files)
    else:
        header = struct.pack(f"{order}6I8d8x6I4xid120x", *counts, *masses, time, 0, *TOTALS, files, box)
    positions = np.vstack([gas, halo, stars])[:, :3]
    blocks = [
        (b"HEAD", header),
        (b"POS ", positions.astype(order + real).tobytes()),
        (b"VEL ", (-positions).astype(order + real).tobytes()),
        (b"ID  ", np.arange(7, 7 + len(positions)).astype(f"{order}u{real[1]}").tobytes()),
        (b"MASS", np.append(gas[:, 3], stars[:, 3]).astype(order + real).tobytes()),
        (b"U   ", bytes(4 * len(gas))),
    ]
    if labelled:
        blocks.insert(2, blocks.pop())
    records = []
    for label, data in blocks:
        records += [label + struct.pack(f"{order}I", len(data) + 8), data] if labelled else [data]
    return b"".join(size + data + size for data in records for size in [struct.pack(f"{order}I", len(data))])


def tipsy(order=">", position="f4", velocity="f4", padding=4, lengths=(0, 0, 0)):
    content = struct.pack(f"{order}d5i{padding}x", 0.5, len(ALL), 3, len(GAS), len(HALO), len(STARS))
    for bodies, length, (more, at) in zip((GAS, HALO, STARS), lengths, ((5, 2), (2, 0), (4, 2)), strict=True):
        kinds = [("m", "f4", ()), ("x", position, 3), ("v", velocity, 3), ("more", "f4", more)]
        records = np.ones(len(bodies), [(name, order + kind, shape) for name, kind, shape in kinds])
        records["m"], records["x"], records["v"] = bodies[:, 3], bodies[:, :3], -bodies[:, :3]
        records["more"][:, at] = length
        content += records.tobytes()
    return content


class Gadget(CommandTest):
    def test_formats_orders_and_widths(self):
        for choice in itertools.product("<>", ("f4", "f8"), (False, True), (False, True)):
            with self.subTest(choice):
                self.assert_reads("snap_000", gadget(*choice), bodies=ALL)

    def test_any_piece_stands_for_all(self):
        self.write("snap.0", gadget(part=slice(5), files=2))
        self.assert_reads("snap.1", gadget(part=slice(5, None), files=2), bodies=ALL)
        self.assert_refuses("snap.1", gadget(part=slice(6, None), files=2), "lists 6 particles of type 0")
        self.assert_refuses("snap.1", gadget(files=2, time=0.6), "different snapshots")
        self.assert_refuses("other.0", gadget(files=2**31 - 1), "other.1: No such file")
        self.assert_refuses("renamed", gadget(part=slice(5), files=2), "names must end in .0")

    def test_a_box_is_ambiguous(self):
        for modern in False, True:
            self.assert_refuses("snap", gadget(box=2.5, modern=modern), "BoxSize.*--periodic")
        self.assert_close(self.sums("snap", "--periodic=xyz"), ewald_sums(ALL, 2.5 * np.eye(3)))

    def test_a_length_for_each_type(self):
        result = self.sums(self.write("snap", gadget()), "--softening=0.1,0.2,9,9,0.3")
        self.assert_close(result, softened_sums(ALL, np.repeat([0.1, 0.2, 0, 0, 0.3, 0], TOTALS)))

    def test_damage(self):
        whole = gadget()
        for content, message in [
            *((whole[:size], "cut short") for size in (100, 264, 400, len(whole) - 40, len(whole) - 80)),
            (whole[:4] + b"\xff" * 4 + whole[8:], "does not fit the header"),
            (whole[:264] + b"\xff" * 4 + whole[268:], "cut short"),
            (whole[:260] + bytes(4) + whole[264:], "damaged"),
        ]:
            self.assert_refuses("snap", content, message)


class Tipsy(CommandTest):
    def test_orders_widths_and_padding(self):
        for choice in itertools.product("<>", ("f4", "f8"), ("f4", "f8"), (0, 4)):
            with self.subTest(choice):
                self.assert_reads("run.00128", tipsy(*choice), bodies=ALL)

    def test_softening(self):
        lengths = np.repeat([0.125, 0.25, 0, 0, 0.5, 0], TOTALS)
        self.assert_refuses("run", tipsy(lengths=(0.125, 0.25, 0.5)), "softening lengths.*--softening-kernel")
        self.assert_close(self.sums("run", "--softening-kernel=spline"), softened_sums(ALL, lengths / 1.4))
        self.assert_close(
            self.sums("run", "--softening-kernel=plummer"), softened_sums(ALL, lengths, kernel="plummer")
        )
        self.assert_sums(self.sums("run", "--softening=0"), ALL)

    def test_damage(self):
        huge = struct.pack(">d6i", 0, 2**31 - 1, 3, 0, 2**31 - 1, 0, 0)
        for content in tipsy()[:-1], tipsy() + b"\0", huge:
            self.assert_refuses("run", content, "size does not fit")


@unittest.skipUnless(h5py and has_library("HDF5"), "needs HDF5 and h5py")
class Output(CommandTest):
    def test_keeps_types_velocities_and_ids(self):
        for content in tipsy(), gadget():
            self.farsum("eval", self.write("snap", content), "-o", "out.hdf5")
            with h5py.File(self.folder / "out.hdf5") as file:
                self.assertEqual(list(file["Header"].attrs["NumPart_Total"]), TOTALS)
                self.assertEqual(file["Header"].attrs["Time"], 0.5)
                np.testing.assert_array_equal(file["PartType4/Velocities"], -STARS[:, :3])
                ids = np.array(file["PartType4"].get("ParticleIDs", [])).tolist()
        self.assertEqual(ids, [33, 34, 35, 36])


if __name__ == "__main__":
    unittest.main()
