import unittest

from command import BODIES, CommandTest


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
    (b"\x1f\x8b\x08\0", "in.txt:1: .*not text"),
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

    def test_decimal_comma_option(self):
        bodies = BODIES.round()
        bodies[1, 1] = 1.234
        text = "2 -2 3 0\n-4 1,234 1000 -1\n8 8 -9 2\n"
        self.assert_reads("in.txt", text, "--decimal-comma", bodies=bodies)


if __name__ == "__main__":
    unittest.main()
