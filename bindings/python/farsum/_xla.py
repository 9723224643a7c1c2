"""A sum on the buffers that XLA lends to a callback, on the CPU or a GPU."""

import ctypes
import functools
from typing import Any

import numpy as np

from . import _kept
from ._evaluation import ROW_SHAPES
from ._interchange import DeviceArray
from ._library import Error
from ._sum import Arrays, Sum

_DLPACK_CPU = 1
_READ_ON_HOST = ("cell", "periodic", "exclusions", "exclusion_scales")


@functools.cache
def _driver() -> ctypes.CDLL:
    return ctypes.CDLL("libcuda.so.1")


def _transfer(destination: int, source: int, size: int, stream: int) -> None:
    """Between host and GPU, either way, in the stream's order."""
    driver, pointer = _driver(), ctypes.c_void_p
    status = driver.cuMemcpyAsync(
        pointer(destination), pointer(source), ctypes.c_size_t(size), pointer(stream)
    )
    if status := status or driver.cuStreamSynchronize(pointer(stream)):
        raise Error(f"CUDA failed with error {status} in a copy between JAX and the host")


def _on_gpu(buffer: Any, stream: int) -> DeviceArray:
    address, gpu = buffer.__cuda_array_interface__["data"][0], buffer.__dlpack_device__()[1]
    layout = np.dtype(buffer.dtype), tuple(buffer.shape), None
    return DeviceArray(None, gpu, address, *layout, stream, writable=buffer.writeable)


def _input_from_gpu(name: str, buffer: Any, stream: int) -> Any:
    array = _on_gpu(buffer, stream)
    if array.shape and name not in _READ_ON_HOST:
        return array
    copy = np.empty(array.shape, array.dtype)
    if copy.size:
        _transfer(copy.ctypes.data, array.address, copy.nbytes, stream)
    return copy


def _sum_on_gpu(of: Sum, settings: str, out: Arrays, stream: int) -> None:
    given = {
        name: _input_from_gpu(name, each, stream) for name, each in of._asdict().items() if each is not None
    }
    arrays = {name: _on_gpu(buffer, stream) for name, buffer in out.items()}
    rows = {name: array for name, array in arrays.items() if name in ROW_SHAPES}
    result = _kept.run(of._replace(**given), settings, tuple(out), (given["positions"].gpu, stream), rows)
    for name in arrays.keys() - rows.keys():
        total = np.ascontiguousarray(getattr(result, name), arrays[name].dtype)
        _transfer(arrays[name].address, total.ctypes.data, total.nbytes, stream)


def _sum_on_cpu(of: Sum, settings: str, out: Arrays) -> None:
    of = Sum(*(None if buffer is None else np.asarray(buffer) for buffer in of))
    arrays = {name: np.asarray(buffer) for name, buffer in out.items()}
    rows = {name: array for name, array in arrays.items() if name in ROW_SHAPES}
    result = _kept.run(of, settings, tuple(out), None, rows)
    for name in arrays.keys() - rows.keys():
        arrays[name][...] = getattr(result, name)


def sum_into(settings: str, context: Any, out: Arrays, of: Sum) -> None:
    if of.positions.__dlpack_device__()[0] == _DLPACK_CPU:
        _sum_on_cpu(of, settings, out)
    else:
        _sum_on_gpu(of, settings, out, context.stream)
