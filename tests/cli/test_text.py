import gzip
import unittest

import numpy as np
from command import BODIES, CommandTest, has_library, parse_csv


def table(row="{x} {y} {z} {q}", top="", bottom=""):
    lines = (row.format(i=i, x=x, y=y, z=z, q=q) + "\n" for i, (x, y, z, q) in enumerate(BODIES))
    return top + "".join(lines) + bottom


CSV = table("{x},{y},{z},{q}", "x,y,z,q\n")
WIDE = table("{i} {q} {x} {y} {z} 0 0 0")
READABLE = {
    "blanks": table("  {x} \t {y}   {z} {q} "),
    "commas and blanks": table("{x}, {y}, {z}, {q},"),
    "bars": table("{x}|{y}|{z}|{q}"),
    "semicolons, decimal commas": table("{x};{y};{z};{q}", "sep=;\n").replace(".", ","),
    "tabs, decimal commas": table("{x}\t{y}\t{z}\t{q}").replace(".", ","),
    "quoted decimal commas": table('"{x}","{y}","{z}","{q}"').replace(".", ","),
    "Fortran exponents": table("{x:.5E} {y:.5e} {z:.5E} {q}+000").replace("E", "D"),
    "comments": table("{x} {y} {z} {q} # 1 2\n\n# note", "# 1 2 3 4\n"),
    "comments in CSV": table("{x},{y},{z},{q} # a, b"),
    "count and title": table(top="3\nMy four word title\n"),
    "header in another order": table("{q},{z},{y},{x}", "Run 7,,,\n,,,\nCharge,Z,Y,X\n", ",,,\n"),
    "header with units": table("{q},{x},{y},{z}", '"mass_kg","x (m)",y [m],pos_z\n'),
    "row of units": table("{q},{x},{y},{z}", "m,x,y,z\nkg,m,m,m\n"),
    "header in a comment": "# id m x y z vx vy vz\n# made today\n" + WIDE,
    "labelled header": table("{q} {x} {y} {z}", "# columns: m [kg] x y z\n"),
    "index and labels": table('{i},"a, ""b""",atom #{i},{x},{y},{z},{q}', ",name,note,x,y,z,q\n"),
    "tabs with empty cells": table("\tNa ion\t{x}\t{y}\t{z}\t{q}", "id\tname\tx\ty\tz\tq\n"),
    "a line break in a label": table('"a ""b""\nc",{x},{y},{z},{q}', "note,x,y,z,q\n"),
    "pandas' labels and index": table("{i},{x},{y},{z},{q}", ",0,1,2,3\n"),
    "other names in the usual order": table(top="# px py pz weight\n"),
    "prose": table(
        top="# point charge test data\n# mass and charge distribution\n# a box, 3 ions; BoxSize = 0\n"
    ),
    "each particle's own time": table("{x} {y} {z} {q} {i} 5", "x y z m time step\n"),
    "more prose": table(top="# 1 mass unit = 1e10 Msun\n# non-periodic box: 20\n"),
    "each particle's own step": table("{x} {y} {z} {q} 0.5", "x y z m timestep\n").replace(
        "-1.0 0.5", "-1.0 0.25"
    ),
    "a fence of Markdown": table(top="```\n", bottom="```\n"),
    "two files joined": CSV.replace("\n7.75", "\nx,y,z,q\n7.75"),
    "CRLF": CSV.replace("\n", "\r\n") + "\x1a",
    "CR": CSV.replace("\n", "\r"),
    "no last newline": CSV.rstrip(),
    "typographic minus": CSV.replace("-", "\u2212"),
    "Latin-1": ("# \u00c5ngstr\u00f6m\n" + CSV).encode("latin-1"),
    **{
        encoding: ("\ufeff" + "#\U0001f30c\n" * 2000 + CSV).encode(encoding)
        for encoding in ("utf-8", "utf-16-le", "utf-16-be", "utf-32-le")
    },
}
REFUSED = [
    ("", "in.txt: the file is empty"),
    ("x,y,z,q\n", "in.txt: no rows"),
    (WIDE, "in.txt:1: 8 columns.*--columns"),
    ("1 2 3\n", "in.txt:1: only 3 columns"),
    ("1 2\n" + table(), "in.txt:1: only 2 columns"),
    ("1,2 3;4\n" + table(), "in.txt:1: "),
    ("1 oops 3 4\n" + table(), r"in.txt:1: column 2 \(y\) is 'oops'"),
    (CSV + "#DIV/0!,2,3,4\n", "in.txt:5: .*not a number"),
    ("#N/A\t2\t3\t4\n" + table(), "in.txt:1: .*not a number"),
    (table("{i},{x},{y},{z},{q}", "id,x,y,z,q\n", "Total,1,2,3,4\n"), "in.txt:5: .*row of totals"),
    (CSV + "1,2", "in.txt:5: 2 fields, but line 2 has 4"),
    (CSV + "1,5,2,3,4\n", "in.txt:5: 5 fields"),
    (CSV + "1,,3,4\n", "in.txt:5: column 2 .* empty"),
    (CSV + "1,2,nan,4\n", "in.txt:5: .*not finite"),
    (CSV + "1,2,3,1e999\n", "in.txt:5: .*not finite"),
    (CSV + "1,2,3,4e\n", "in.txt:5: .*not a number"),
    (CSV + '1,2,3,"1,234"\n', "in.txt:5: .*one decimal mark"),
    ("1,234\t2\t3\t4\n", "in.txt:1: .*--decimal-comma"),
    ("x,y,z,q,mass\n1,2,3,4,5\n", "in.txt:1: .*more than one column for charge"),
    ("id,x,y,z\n1,2,3,4\n", "in.txt:1: .*no column for charge"),
    ("weight,a,b,c\n1,2,3,4\n", "in.txt:1: .*no column for x"),
    ("x y z q\n0 1 2 3 4\n", "in.txt:2: 5 fields.*header on line 1"),
    (b"BZh9\0", "in.txt:1: .*not text"),
    (CSV + '1,2,3,"4\n', "in.txt:5: a quote is not closed"),
    (table(top="# weight px py pz\n"), "in.txt:1: .*no column for x"),
    (table(top="# r theta phi q\n# made today\n"), "in.txt:1: .*no column for x"),
    (table(top="# mass pos[0] pos[1] pos[2]\n"), "no column for x"),
    (table(top="# softening = 0.05\n"), "in.txt:1: .*--softening"),
    (table(top="# column 1: mass\n"), "header on line 1"),
    (table(top="# x y z q\n", bottom="# q x y z\n1 2 3 4\n"), "in.txt:5: .*new order"),
    (table("{x},{y},{z},{q}", "0,1,2,3\n"), "in.txt:1: .*pandas"),
    (table("\t{x}\t{y}\t{z}\t{q}", "\t0\t1\t2\t3\n"), "in.txt:2: no index"),
    (table("{i},{x},{y},{z}", ",0,1,2\n"), "only 3 columns"),
    (table("{i},{x},{y},{z}", bottom="3,1,1,1\n"), "like an index"),
    (table(top="x_kpc y_kpc z_pc m\n"), "'z_pc' is in units of"),
    (table(top="# x [nm] y [nm] z [\u00c5] q [e]\n"), "is in units of"),
    (table(top="x y z m\nkpc kpc pc Msun\n"), "in.txt:2: 'pc' is in units of"),
    (table(top="# - {name: x, unit: km}\n# - {name: y, unit: m}\nx y z m\n"), "'y' is in units of"),
    (table("{x} {y} {z} 0", "x y z q\n"), "every charge or mass is zero"),
    *(
        (table(top=f"# {comment}\n"), "box or cell in a comment.*--cell")
        for comment in (
            "periodic box: 20 20 25",
            "BoxSize = 50",
            "cell 9.5 x 9.5 x 12",
            "Lx=20 Ly=20 Lz=20",
            "L = 20, periodic",
        )
    ),
    (CSV.encode("utf-16")[:-1], "in.txt:4: .*cut short"),
    ("1 " * 100000, "in.txt:1: longer than"),
]


class Text(CommandTest):
    def test_every_form_reads_like_the_clean_file(self):
        for name, content in READABLE.items():
            with self.subTest(name):
                self.assert_reads("in.txt", content)

    def test_bad_and_ambiguous_files_are_explained(self):
        for content, message in REFUSED:
            with self.subTest(message):
                self.assert_refuses("in.txt", content, message)

    def test_columns_option(self):
        self.assert_reads("in.txt", WIDE, "--columns", "id,m,x,y,z")
        self.assert_reads("in.txt", "a x y z m b c d\n" + WIDE, "--columns", "3,4,5,2")
        self.assert_refuses("in.txt", WIDE, "column 9, but there are only 8", "--columns", "3,4,5,9")
        self.assert_refuses("in.txt", WIDE, "exactly one column for z", "--columns", "m,x,y")

    def test_columns_option_picks_from_the_header(self):
        both = table("{i} {x} {y} {z} 7 {q}", "id x y z mass charge\n")
        for chosen in "x,y,z,charge", "x,y,z,q", "charge,x,y,z", "id,x,y,z,skip,q":
            self.assert_reads("in.txt", both, "--columns", chosen)
        own = table("{q} {x} {y} {z}", "# load left back high\n")
        for chosen in "left,back,high,load", "m,x,y,z":
            self.assert_reads("in.txt", own, "--columns", chosen)
        self.assert_reads("in.txt", table("{q} {x} {y} {z}", "m x y z\n"), "--columns=x,y,z,m")
        self.assert_reads("in.txt", table("{i},{x},{y},{z},{q}", "# id x y z m\n"), "--columns=x,y,z,m")
        self.assert_refuses("in.txt", CSV, "x in column 2, which the header calls 'y'", "--columns=q,x,y,z")
        self.assert_refuses("in.txt", both, "calls 'id'", "--columns=x,y,z,q,other")

    def test_charges_by_species(self):
        text = table("S{i},{x},{y},{z}", "element,x,y,z\n")
        self.assert_reads("in.csv", text, "--charges=S0=0.5,S1=-1,S2=2")
        self.assert_refuses("in.csv", CSV, "--charges needs a column", "--charges=O=1")

    def test_particles_along_x_are_no_index(self):
        steps = np.arange(6)
        helix = np.column_stack([steps, np.cos(steps), np.sin(steps), (-1) ** steps])
        np.savetxt(self.folder / "in.txt", helix)
        self.assert_sums(self.sums("in.txt"), helix)

    def test_targets_must_have_the_unit_of_the_sources(self):
        targets = ("--targets", self.write("at.csv", "x (pc),y (pc),z (pc)\n0,0,0\n"))
        self.assert_refuses("in.txt", table(top="x_kpc y_kpc z_kpc m\n"), "unit of length", *targets)
        self.assert_sums(self.sums(self.write("in.txt", CSV), *targets), BODIES, np.zeros((1, 3)))

    def test_frames(self):
        later = BODIES[:, [1, 0, 2, 3]]
        for text in [
            table("{x} {y} {z} {q} 0", "x y z q frame\n") + table("{y} {x} {z} {q} 1"),
            table("0.5,{x},{y},{z},{q}", "Time (ps),x,y,z,q\n") + table("1.5,{y},{x},{z},{q}"),
            table(top="# t = 0\n# x y z q\n") + table("{y} {x} {z} {q}", "# t = 0.5\n# x y z q\n"),
        ]:
            self.assert_frames("in.txt", text, [BODIES, later])
        uneven = table(top="# frame 0\n") + table(top="# frame 1\n").rsplit("7.75")[0]
        self.assert_frames("in.txt", uneven, [BODIES, BODIES[:2]])
        for text, message in [
            (uneven.replace("frame", "step"), "time or step parts the particles into 2 blocks"),
            (CSV + CSV, "repeated header parts"),
            (table("{x} {y} {z} {q} 0\n{y} {x} {z} {q} 1", "x y z q step\n"), "sort the rows"),
        ]:
            self.assert_refuses("in.txt", text, message)

    @unittest.skipUnless(has_library("ZLIB"), "built without zlib")
    def test_gzip(self):
        packed = gzip.compress(CSV.encode())
        self.assert_reads("in.csv.gz", packed)
        self.assert_reads("in.txt", gzip.compress(CSV[:20].encode()) + gzip.compress(CSV[20:].encode()))
        self.assert_reads(
            "in.xyz.gz", gzip.compress(table("H {x} {y} {z} {q}", "3\n\n").encode()), "--columns=2,3,4,5"
        )
        self.assert_reads("in.gz", gzip.compress((self.folder / "bodies.npy").read_bytes()))
        self.assert_sums(parse_csv(self.farsum("eval", "-", "-o-", "--tol=1e-12", input=packed).stdout))
        for damaged in packed[:5], packed[:-12], packed[:-3], packed[:-8] + bytes(8):
            self.assert_refuses("in.csv.gz", damaged, "compressed data is damaged or cut short")

    @unittest.skipIf(has_library("ZLIB"), "built with zlib")
    def test_without_zlib(self):
        self.assert_refuses("in.csv.gz", gzip.compress(CSV.encode()), "built without zlib")

    def test_decimal_comma_option(self):
        bodies = BODIES.round()
        bodies[1, 1] = 1.234
        text = "2 -2 3 0\n-4 1,234 1000 -1\n8 8 -9 2\n"
        self.assert_reads("in.txt", text, "--decimal-comma", bodies=bodies)


if __name__ == "__main__":
    unittest.main()
