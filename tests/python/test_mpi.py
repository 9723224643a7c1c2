"""The keyword `comm`. This starts the ranks, and on_ranks.py is what they check."""

import os
import subprocess
import sys
import unittest
from pathlib import Path

import farsum

HERE = Path(__file__).resolve().parent


def python_with_mpi4py():
    """A distribution's mpi4py serves only its own Python, which may not be the first on the path."""
    for python in filter(os.path.exists, (sys.executable, "/usr/bin/python3")):
        if subprocess.run([python, "-c", "import mpi4py, numpy"], capture_output=True).returncode == 0:
            return python
    return None


def can_be_launched():
    return PYTHON and Path(os.environ["FARSUM_LIBRARY"]).with_name("libfarsum_mpi.so").exists()


PYTHON = python_with_mpi4py()


class Ranks(unittest.TestCase):
    def launch(self, ranks):
        command = [HERE.parent / "mpi/launch.sh", str(ranks), PYTHON, "-B", HERE / "on_ranks.py"]
        status = subprocess.run(command, env={"MPI_TIMEOUT": "120", **os.environ}).returncode
        if status == 77:
            self.skipTest("there is no launcher")
        self.assertEqual(status, 0)

    def test_one(self):
        self.launch(1)

    def test_two(self):
        self.launch(2)

    def test_three(self):
        self.launch(3)

    def test_a_sum_without_comm_loads_no_mpi(self):
        script = """if True:
            import farsum, sys
            farsum.evaluate([[0, 0, 0]], [1])
            mapped = open("/proc/self/maps").read()
            assert "libfarsum.so" in mapped and "libmpi" not in mapped and "mpi4py" not in sys.modules"""
        subprocess.run([PYTHON, "-B", "-c", script], check=True)

    def test_indices_need_a_communicator(self):
        with self.assertRaisesRegex(ValueError, "^indices: .* no comm"):
            farsum.Plan([[0, 0, 0]], indices=[0])


if __name__ == "__main__":
    unittest.main() if can_be_launched() else sys.exit(77)
