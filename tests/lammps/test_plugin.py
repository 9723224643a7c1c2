"""kspace_style farsum against LAMMPS's own sums. It needs PyPI's lammps[mpi] beside this Python."""

import importlib.util
import os
import subprocess
import sys
import tempfile
import unittest
from pathlib import Path

import numpy as np

ROOT = Path(__file__).parents[2]
TOOLS = Path(sys.prefix, "bin")
LIBRARY = Path(os.environ["FARSUM_LIBRARY"]).parent
LAMMPS = Path(importlib.util.find_spec("lammps").origin).parent
ENVIRONMENT = {**os.environ, "LD_LIBRARY_PATH": f"{LIBRARY}:{sys.prefix}/lib", "OMP_NUM_THREADS": "1"}

FARSUM = "pair_style lj/cut 6\npair_coeff * * 0.1 1.5\nkspace_style farsum 1e-9"
EWALD = (
    "pair_style lj/cut/coul/long 6 9\npair_coeff * * 0.1 1.5\npair_modify table 0\nkspace_style ewald 1e-10"
)
ALL_PAIRS = "pair_style lj/cut/coul/cut 6 60\npair_coeff * * 0.1 1.5"
SCRIPT = """
plugin load ./farsumplugin.so
units real
atom_style full
atom_modify sort 1 4
boundary {boundary}
special_bonds lj 0 0 0.5 coul 0 0.3 0.8
read_data chains.data
bond_style harmonic
bond_coeff 1 100 1.5
dielectric 2
{coulomb}
neigh_modify every 2 delay 0 check no
velocity all create 3000 1 loop geom
compute each all pe/atom
dump atoms all custom 2 atoms.txt id fx fy fz c_each
dump_modify atoms sort id format float %.15g
thermo_style custom step pe pxx pyy pzz pxy pxz pyz
{commands}
run 2
print "$(pe) $(pxx) $(pyy) $(pzz) $(pxy) $(pxz) $(pyz)" file totals.txt
"""


def chains(skew):
    """A data file of 100 neutral chains of four atoms, whose IDs have gaps."""
    random = np.random.default_rng(2)
    starts = np.indices((4, 5, 5)).reshape(3, -1).T * [6.5, 4, 4] + 0.7
    positions = (starts[:, None] + np.outer(range(4), [1.5, 0, 0])).reshape(-1, 3) + 0.4 * random.random(
        (400, 3)
    )
    charges = random.uniform(-1, 1, (100, 4))
    charges = (charges - charges.mean(1, keepdims=True)).ravel()
    ids = 2 * random.permutation(400) + 1
    atoms = [f"{ids[i]} {i // 4 + 1} 1 {charges[i]} {x} {y} {z}" for i, (x, y, z) in enumerate(positions)]
    bonds = [f"{k + 1} 1 {ids[i]} {ids[i + 1]}" for k, i in enumerate(i for i in range(400) if i % 4 < 3)]
    head = (
        "chains\n\n400 atoms\n300 bonds\n1 atom types\n1 bond types\n0 26 xlo xhi\n0 20 ylo yhi\n0 20 zlo zhi"
    )
    return "\n".join([head, skew, "\nMasses\n\n1 12\n\nAtoms\n", *atoms, "\nBonds\n", *bonds, ""])


class Plugin(unittest.TestCase):
    @classmethod
    def setUpClass(cls):
        scratch = tempfile.TemporaryDirectory()
        cls.addClassCleanup(scratch.cleanup)
        cls.folder = Path(scratch.name)
        # This LAMMPS has another MPI than the build's, so libfarsum_mpi's sources go in too.
        flags = ["-fPIC", "-Wall", "-Wextra", "-Werror", f"-I{ROOT}/include"]
        version = subprocess.check_output([LIBRARY.parent / "farsum", "--version"], text=True).split()[1]
        glue = [f"-I{ROOT}/lib", f'-DPACKAGE_VERSION="{version}"', *(ROOT / "bindings/mpi").glob("*.c")]
        plugin = ["-DFARSUM_MPI", "-isystem", LAMMPS / "include/lammps", ROOT / "bindings/lammps/plugin.cc"]
        links = ["-shared", "link.o", "plan.o", f"-L{LIBRARY}", "-lfarsum", "-o", "farsumplugin.so"]
        subprocess.run([TOOLS / "mpicc", *flags, "-c", *glue], cwd=cls.folder, check=True)
        subprocess.run([TOOLS / "mpicxx", "-std=c++17", *flags, *plugin, *links], cwd=cls.folder, check=True)

    def start(self, coulomb, commands="fix move all nve", boundary="p p p", skew="", ranks=1):
        (self.folder / "chains.data").write_text(chains(skew))
        (self.folder / "in").write_text(SCRIPT.format(coulomb=coulomb, commands=commands, boundary=boundary))
        launcher = [TOOLS / "mpiexec", "-n", str(ranks)] if ranks > 1 else []
        command = [*launcher, LAMMPS / "lmp", "-in", "in"]
        return subprocess.run(command, cwd=self.folder, env=ENVIRONMENT, capture_output=True, text=True)

    def results(self, coulomb, **setting):
        """After the last step: forces, atoms' energies, the energy and the pressure."""
        done = self.start(coulomb, **setting)
        self.assertEqual(done.returncode, 0, done.stdout + done.stderr)
        atoms = np.loadtxt((self.folder / "atoms.txt").read_text().rpartition("c_each\n")[2].splitlines())
        totals = np.loadtxt(self.folder / "totals.txt")
        return atoms[:, 1:4], atoms[:, 4], totals[:1], totals[1:]

    def assert_same(self, found, wanted, tol):
        for ours, theirs in zip(found, wanted, strict=True):
            np.testing.assert_allclose(ours, theirs, rtol=0, atol=tol * np.abs(theirs).max())

    def test_a_skewed_cell_under_a_barostat(self):
        setting = {"commands": "fix move all nph tri 1 1 100", "skew": "2 -1 1.5 xy xz yz"}
        wanted = self.results(EWALD, **setting)
        for ranks in 1, 2:
            with self.subTest(ranks=ranks):
                # LAMMPS's erfc has seven digits, so a finer sum would show nothing more.
                found = self.results(FARSUM.replace("1e-9", "1e-6"), **setting, ranks=ranks)
                self.assert_same(found, wanted, 1e-5)

    def test_open_space_and_changes_between_runs(self):
        changes = (
            "run 4\ngroup gone molecule 3 50\ndelete_atoms group gone\nspecial_bonds lj 0 0 0.5 coul 0 1 0.5"
        )
        setting = {"boundary": "s s s", "commands": f"fix move all nve\n{changes}"}
        wanted = self.results(ALL_PAIRS, **setting)
        for ranks in 1, 2:
            with self.subTest(ranks=ranks):
                self.assert_same(self.results(FARSUM, **setting, ranks=ranks), wanted, 1e-8)

    def test_a_slab(self):
        setting = {"boundary": "p p f", "commands": "fix move all nve"}
        wanted = self.results(EWALD + "\nkspace_modify slab 5", **setting)
        # LAMMPS's pressure lacks the slab's correction.
        self.assert_same(self.results(FARSUM, **setting)[:3], wanted[:3], 1e-5)

    def test_refusals(self):
        for cause, coulomb in (
            ("without a Coulomb term", EWALD + "\nkspace_style farsum 1e-5"),
            ("tolerance", FARSUM + "\nkspace_style farsum 1"),
            ("auto|cpu|cuda", FARSUM + " gpu"),
            ("slab", FARSUM + "\nkspace_modify slab 3"),
            (
                "virial for each atom",
                FARSUM + "\ncompute s all stress/atom NULL\ndump s all custom 1 s.txt c_s[1]",
            ),
        ):
            done = self.start(coulomb)
            self.assertNotEqual(done.returncode, 0)
            self.assertIn(cause, done.stdout.partition("ERROR: kspace_style farsum: ")[2].partition("\n")[0])


if __name__ == "__main__":
    unittest.main()
