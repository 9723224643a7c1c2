import os
import resource
import unittest

import numpy as np
from command import CommandTest, parse_csv

EVAL = ("eval", "bodies.npy", "--tol", "1e-12", "-o")


class Output(CommandTest):
    def test_npy_and_csv_hold_the_same_bits(self):
        self.farsum(*EVAL, "out.npy")
        self.farsum(*EVAL, "out.csv")
        result = np.load(self.folder / "out.npy")
        self.assert_sums(result)
        np.testing.assert_array_equal(parse_csv((self.folder / "out.csv").read_bytes()), result)

    def test_a_failed_write_keeps_the_old_file_and_leaves_no_other(self):
        def limit_file_size():
            resource.setrlimit(resource.RLIMIT_FSIZE, (150, 150))

        self.write("out.npy", "old")
        self.assert_fails("cannot write out.npy", *EVAL, "out.npy", preexec_fn=limit_file_size)
        self.assertEqual((self.folder / "out.npy").read_text(), "old")
        self.assertEqual(sorted(os.listdir(self.folder)), ["bodies.npy", "out.npy"])

    def test_links_and_permissions_are_kept(self):
        link, target = self.folder / "link.npy", self.folder / "target.npy"
        link.symlink_to("target.npy")
        self.farsum(*EVAL, "link.npy")
        target.chmod(0o640)
        self.farsum(*EVAL, "link.npy")
        self.assertTrue(link.is_symlink())
        self.assertEqual(target.stat().st_mode & 0o777, 0o640)
        self.assert_sums(np.load(target))

    def test_a_pipe_is_written_in_place(self):
        os.mkfifo(self.folder / "pipe")
        with open(os.open(self.folder / "pipe", os.O_RDONLY | os.O_NONBLOCK), "rb") as pipe:
            self.farsum(*EVAL, "pipe")
            self.assert_sums(parse_csv(pipe.read()))

    def test_standard_output_that_is_full(self):
        with open("/dev/full", "wb") as full:
            self.assert_fails("cannot write standard output", *EVAL, "-", stdout=full)

    def test_unusable_paths(self):
        self.assert_fails("also an input", *EVAL, "./bodies.npy")
        self.assert_fails("cannot write missing/out.npy", *EVAL, "missing/out.npy")
        self.assert_fails("unknown output format", *EVAL, "out.xlsx")
        self.assert_fails("is a folder", *EVAL, str(self.folder))


if __name__ == "__main__":
    unittest.main()
