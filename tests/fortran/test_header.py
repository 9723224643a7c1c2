"""The Fortran modules have the headers' constants, structures and functions."""

import re
import shutil
import subprocess
import sys
import tempfile
import unittest
from pathlib import Path

ROOT = Path(__file__).resolve().parents[2]
MODULE = (ROOT / "bindings/fortran/farsum.f90").read_text()
MOLECULES = (ROOT / "bindings/fortran/farsum_molecules.f90").read_text()
HEADER = "".join((ROOT / "include" / name).read_text() for name in ("farsum.h", "farsum_molecules.h"))
HEADER = re.sub(r"/\*.*?\*/", "", HEADER, flags=re.S)
HEADER = re.sub(r"typedef \w+ \w+\(.*?\);", "", HEADER)  # a callback is passed as a pointer
SAME_TYPES = {"long": "int64_t", **dict.fromkeys(re.findall(r"typedef enum (\w+)", HEADER), "int")}


def gfortran(folder, source, *options):
    Path(folder, "source.f90").write_text(source)
    return subprocess.check_output(["gfortran", *options, "source.f90"], cwd=folder, text=True)


def run(*statements):
    """What a program that sees the module prints."""
    with tempfile.TemporaryDirectory() as folder:
        gfortran(folder, MODULE + MOLECULES, "-fsyntax-only")
        gfortran(folder, "\n".join([*statements, "end\n"]))
        return subprocess.check_output(["./a.out"], cwd=folder, text=True).split()


def prototypes():
    """The module as C. gfortran prints only a module's own interfaces, so those of procedures move there."""
    head, _, procedures = MODULE.partition("\ncontains\n")
    nested = re.findall(r" interface\n.*?end interface\n", procedures, flags=re.S)
    molecular = re.findall(r" interface\n.*?end interface\n", MOLECULES, flags=re.S)
    with tempfile.TemporaryDirectory() as folder:
        source = f"{head}\n{''.join(nested + molecular)}contains\n{procedures}"
        return gfortran(folder, source, "-fsyntax-only", "-fc-prototypes")


def declared(text):
    """Each name of a C declaration, with its type as the ABI sees it."""
    base, names = re.fullmatch(r"\s*(?:const\s+)?(\w+)(.*)", text, flags=re.S).groups()
    return [
        (name.strip("* \n"), "*" if "*" in name else SAME_TYPES.get(base, base)) for name in names.split(",")
    ]


def structures(code):
    found = re.findall(r"typedef struct (\w+) \{(.*?)\}", code, flags=re.S)
    return {name: [each for line in body.split(";")[:-1] for each in declared(line)] for name, body in found}


def functions(code):
    found, code = {}, re.sub(r"\(\*(\w+)\)\(\)", r"*\1", code)
    for start, parameters in re.findall(r"^(\w[\w *]*farsum_\w+) ?\((.*?)\);", code, flags=re.S | re.M):
        ((name, result),) = declared(start)
        parameters = re.sub(r"(\w+)\[\d*\]", r"*\1", parameters)  # an array is passed as a pointer
        found[name] = result, [declared(each) for each in parameters.split(",") if each not in ("", "void")]
    return found


class Header(unittest.TestCase):
    maxDiff = None

    def test_constants(self):
        values = dict(re.findall(r"\b(FARSUM_\w+)(?: =)? (-?\d[\de.-]*)", HEADER))
        self.assertEqual({*values, "FARSUM_H", "FARSUM_MOLECULES_H"}, set(re.findall(r"FARSUM_\w+", HEADER)))
        self.assertEqual(set(values), set(re.findall(r"FARSUM_\w+", MODULE + MOLECULES)))
        printed = run("use farsum_molecules", "implicit none", *(f"print *, {name}" for name in values))
        self.assertEqual(
            dict(zip(values, map(float, printed), strict=True)),
            {name: float(value) for name, value in values.items()},
        )

    def test_structures(self):
        self.assertIn("farsum_job", structures(HEADER))
        self.assertEqual(structures(prototypes()), structures(HEADER))

    def test_every_field_defaults_to_zero(self):
        names = structures(HEADER)
        checks = [f"print *, all(transfer({name}(), [0]) == 0)" for name in names]
        self.assertEqual(run("use farsum", *checks), ["T"] * len(names))

    def test_functions(self):
        self.assertEqual(set(functions(HEADER)), set(re.findall(r"(farsum_\w+)\(", HEADER)))
        self.assertEqual(functions(prototypes()), functions(HEADER))
        run(*(f"use farsum_molecules, only: {name}" for name in functions(HEADER)))


if __name__ == "__main__":
    unittest.main() if shutil.which("gfortran") else sys.exit(77)
