"""Where a GPU array of any other library lies, by the CUDA Array Interface or DLPack."""

import ctypes
from dataclasses import dataclass
from typing import Any

import numpy as np

_CUDA_DEVICES = (2, 13)  # DLPack's kDLCUDA and kDLCUDAManaged
_LEGACY_STREAM = 1  # in both protocols
_CURRENT_GPU = -1
_TYPE_KINDS = {0: "i", 1: "u", 2: "f", 5: "c", 6: "b"}  # by DLPack's code


class _DLTensor(ctypes.Structure):
    _fields_ = (
        ("data", ctypes.c_size_t),
        ("device", ctypes.c_int32 * 2),
        ("ndim", ctypes.c_int32),
        ("code", ctypes.c_uint8),
        ("bits", ctypes.c_uint8),
        ("lanes", ctypes.c_uint16),
        ("shape", ctypes.POINTER(ctypes.c_int64)),
        ("strides", ctypes.POINTER(ctypes.c_int64)),
        ("byte_offset", ctypes.c_uint64),
    )


_open_capsule = ctypes.PYFUNCTYPE(ctypes.POINTER(_DLTensor), ctypes.py_object, ctypes.c_char_p)(
    ("PyCapsule_GetPointer", ctypes.pythonapi)
)


@dataclass(frozen=True)
class DeviceArray:
    owner: Any
    gpu: int
    address: int
    dtype: np.dtype[Any]
    shape: tuple[int, ...]
    given_strides: tuple[int, ...] | None  # in bytes; None for C's order
    stream: int = 0  # on which the data is ready
    capsule: Any = None  # which keeps the memory
    writable: bool = False

    @property
    def strides(self) -> tuple[int, ...]:
        packed = (self.dtype.itemsize * int(np.prod(self.shape[k + 1 :])) for k in range(len(self.shape)))
        return self.given_strides or tuple(packed)


def _from_interface(value: Any, gpu: int, interface: dict[str, Any]) -> DeviceArray:
    if interface.get("mask") is not None:
        raise ValueError("the array's mask would be ignored")
    stream, strides = interface.get("stream") or _LEGACY_STREAM, interface.get("strides")
    layout = np.dtype(interface["typestr"]), tuple(interface["shape"]), strides and tuple(strides)
    return DeviceArray(value, gpu, interface["data"][0], *layout, 0 if stream == _LEGACY_STREAM else stream)


def _from_dlpack(value: Any, gpu: int) -> DeviceArray:
    capsule = value.__dlpack__(stream=_LEGACY_STREAM)
    tensor = _open_capsule(capsule, b"dltensor").contents
    if tensor.code not in _TYPE_KINDS or tensor.lanes != 1:
        raise ValueError("the array has a type that NumPy lacks; convert it to float32 or float64")
    dtype = np.dtype(f"{_TYPE_KINDS[tensor.code]}{tensor.bits // 8}")
    shape = tuple(tensor.shape[: tensor.ndim])
    strides = (
        tuple(dtype.itemsize * step for step in tensor.strides[: tensor.ndim]) if tensor.strides else None
    )
    return DeviceArray(value, gpu, tensor.data + tensor.byte_offset, dtype, shape, strides, capsule=capsule)


def find_on_gpu(value: Any) -> DeviceArray | None:
    device, number = (
        value.__dlpack_device__() if hasattr(value, "__dlpack_device__") else (None, _CURRENT_GPU)
    )
    if isinstance(interface := getattr(value, "__cuda_array_interface__", None), dict):
        return _from_interface(value, number, interface)
    return _from_dlpack(value, number) if device in _CUDA_DEVICES else None
