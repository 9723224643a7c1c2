"""Arrays known only by the CUDA Array Interface or DLPack. Stubs on the host stand for them without a GPU."""

import unittest
from unittest import mock

import farsum
import numpy as np
from farsum import _kinds
from farsum._points import Points
from sums import POSITIONS, Q, SumTest, direct
from test_libraries import require


class Interface:
    def __init__(self, array, **changes):
        self.array = array
        self.__cuda_array_interface__ = {**array.__array_interface__, **changes}


class Copyable(Interface):
    def __array__(self, dtype=None, copy=None):
        return self.array


class DLPack:
    def __init__(self, array, device):
        self.array, self.device, self.streams = array, device, []

    def __dlpack_device__(self):
        return self.device

    def __dlpack__(self, stream=None, **versions):
        self.streams.append(stream)
        return self.array.__dlpack__()


def with_gpus(count):
    return mock.patch.object(_kinds, "device_count", lambda: count)


class Stubs(SumTest):
    def assert_described_in_place(self, stub, stream, gpu):
        with with_gpus(2):
            points = Points(stub, None, None, None, None, None, unit=None, on_host=False)
        given, array = points.arguments()[1], stub.array
        self.assertEqual(
            (given.data, given.stride, given.component_stride), (array.ctypes.data, *array.strides)
        )
        self.assertEqual((given.memory, points.kind.stream()[0], points.kind.gpu), (1, stream, gpu))

    def test_the_library_is_given_the_memory_and_the_stream(self):
        for array in POSITIONS, np.asfortranarray(POSITIONS, "f4")[5::2]:
            self.assert_described_in_place(Interface(array, stream=77), 77, -1)
            stub = DLPack(array, (2, 1))
            self.assert_described_in_place(stub, 0, 1)
            self.assertEqual(stub.streams, [1])

    def test_a_sum_on_the_host_says_that_it_copies(self):
        for gpus, call in [
            (0, lambda: farsum.evaluate(Copyable(POSITIONS), Q)),
            (1, lambda: farsum.evaluate(Copyable(POSITIONS), Copyable(Q), backend="cpu")),
            (1, lambda: farsum.Plan(POSITIONS).evaluate(Copyable(Q))),
        ]:
            with with_gpus(gpus), self.assertWarnsRegex(RuntimeWarning, "Copyable on a GPU is copied"):
                self.assert_fields(call(), direct())

    def test_refusals(self):
        with (
            with_gpus(0),
            self.assertRaisesRegex(ValueError, "^charges: Interface on a GPU .*cannot be copied"),
        ):
            farsum.evaluate(POSITIONS, Interface(Q))
        with self.assertRaisesRegex(ValueError, "^charges: .*mask"):
            farsum.evaluate(POSITIONS, Interface(Q, mask=Interface(Q > 0)))

    def test_dlpack_on_the_host(self):
        self.assert_fields(farsum.evaluate(DLPack(POSITIONS, (1, 0)), Q), direct())


class OnGpu(SumTest):
    def test_each_protocol(self):
        cupy = require("cupy", gpu=True)
        for names in ["__cuda_array_interface__"], ["__dlpack__", "__dlpack_device__"]:
            positions, charges = (
                type("Hidden", (), {"array": array, **{name: getattr(array, name) for name in names}})()
                for array in (cupy.asarray(POSITIONS), cupy.asarray(Q))
            )
            for result in farsum.evaluate(positions, charges), farsum.evaluate(POSITIONS, charges):
                self.assertEqual((result.report.backend, type(result.gradient)), ("cuda", np.ndarray))
                self.assert_fields(result, direct())


if __name__ == "__main__":
    unittest.main()
