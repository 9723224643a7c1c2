"""The array libraries, behind one interface. None is imported unless the caller has done so already."""

import contextlib
import ctypes
import functools
import sys
import warnings
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from ._interchange import DeviceArray, find_on_gpu
from ._library import device_count

Shape = tuple[int, ...]
NO_SCOPE = contextlib.nullcontext()


@dataclass(frozen=True)
class Kind:
    """An array library and a device. This one is NumPy; the others say how they differ."""

    module: Any = np
    gpu: int | None = None  # CUDA's number for the device
    device: Any = None  # the library's own name for it

    mutable = True
    shares_stream = True  # if not, the library cannot see farsum's work, and the call must wait for it

    def __str__(self) -> str:
        return f"{type(self).__name__} on GPU {self.gpu}"

    def scope(self) -> contextlib.AbstractContextManager[Any]:
        """The other methods are called inside this, which may be entered more than once."""
        return NO_SCOPE

    def stream(self) -> tuple[int, object]:
        """The current cudaStream_t, and the object that keeps it alive."""
        return 0, None

    def dtype(self, array: Any) -> np.dtype[Any]:
        dtype: np.dtype[Any] = array.dtype
        return dtype

    def locate(self, array: Any) -> tuple[int, Shape]:
        """The first element's address, and the strides in bytes."""
        try:
            return ctypes.addressof(ctypes.c_char.from_buffer(array)), array.strides
        except (TypeError, ValueError):  # the quicker way is only for writable arrays in C's order
            return array.ctypes.data, array.strides

    def writable(self, array: Any) -> bool:
        return bool(array.flags.writeable)

    def packed_copy(self, array: Any, dtype: str) -> Any:
        return array.astype(dtype, order="C")

    def empty(self, shape: Shape) -> Any:
        return self.module.empty(shape)

    def indices(self, mask: Any) -> Any:
        return self.module.flatnonzero(mask)

    def to_numpy(self, array: Any) -> Any:
        return np.asarray(array)

    def from_numpy(self, array: Any) -> Any:
        return self.module.asarray(array)


class CuPy(Kind):
    def scope(self) -> Any:
        cuda = self.module.cuda
        return NO_SCOPE if cuda.runtime.getDevice() == self.gpu else cuda.Device(self.gpu)

    def stream(self) -> tuple[int, object]:
        stream = self.module.cuda.get_current_stream()
        return stream.ptr, stream

    def locate(self, array: Any) -> tuple[int, Shape]:
        return array.data.ptr, array.strides

    def writable(self, array: Any) -> bool:
        return True

    def to_numpy(self, array: Any) -> Any:
        return array.get()


class PyTorch(Kind):
    def stream(self) -> tuple[int, object]:
        if self.gpu is None:
            return super().stream()
        # What PyTorch's compiled kernels call; a Stream object takes microseconds to make, and owns nothing.
        if raw_stream := getattr(self.module._C, "_cuda_getCurrentRawStream", None):
            return raw_stream(self.gpu), None
        return self.module.cuda.current_stream(self.gpu).cuda_stream, None

    def dtype(self, array: Any) -> np.dtype[Any]:
        return _tensor_dtype(array.dtype)

    def locate(self, array: Any) -> tuple[int, Shape]:
        return array.data_ptr(), tuple(array.element_size() * stride for stride in array.stride())

    def writable(self, array: Any) -> bool:
        return True

    def packed_copy(self, array: Any, dtype: str) -> Any:
        return array.to(getattr(self.module, dtype), copy=True, memory_format=self.module.contiguous_format)

    def empty(self, shape: Shape) -> Any:
        return self.module.empty(shape, dtype=self.module.float64, device=self.device)

    def indices(self, mask: Any) -> Any:
        return mask.nonzero()[:, 0]

    def to_numpy(self, array: Any) -> Any:
        return array.numpy(force=True)

    def from_numpy(self, array: Any) -> Any:
        return self.module.from_numpy(array.copy()).to(self.device)


class JAX(Kind):
    """Python's `float` and `int` name JAX's widest types, which have 32 bits without jax_enable_x64.

    farsum writes only to arrays fresh from `empty`, before anything else has seen them.
    """

    mutable = False
    shares_stream = False

    def locate(self, array: Any) -> tuple[int, Shape]:
        array.block_until_ready()
        strides, step = [0] * array.ndim, array.dtype.itemsize
        for axis in reversed(array.format.layout.major_to_minor):
            strides[axis], step = step, step * array.shape[axis]
        return array.unsafe_buffer_pointer(), tuple(strides)

    def packed_copy(self, array: Any, dtype: str) -> Any:
        return array.astype(float if dtype == "float64" else int)

    def empty(self, shape: Shape) -> Any:
        return _jax_allocator(self.device)(shape)

    def from_numpy(self, array: Any) -> Any:
        return sys.modules["jax"].device_put(array, self.device)


@dataclass(frozen=True)
class Foreign(Kind):
    """A `DeviceArray`, whose stream is `device`. All that is made from it is NumPy's."""

    owner: Any = field(default=None, compare=False)  # keeps the stream alive

    def __str__(self) -> str:
        return f"{type(self.owner).__name__} on a GPU"

    def stream(self) -> tuple[int, object]:
        return self.device, self.owner

    def locate(self, array: DeviceArray) -> tuple[int, Shape]:
        return array.address, array.strides

    def writable(self, array: DeviceArray) -> bool:
        return array.writable

    def packed_copy(self, array: DeviceArray, dtype: str) -> Any:
        return super().packed_copy(self.to_numpy(array), dtype)

    def indices(self, mask: DeviceArray) -> Any:
        return super().indices(self.to_numpy(mask))

    def to_numpy(self, array: DeviceArray) -> Any:
        if not hasattr(array.owner, "__array__"):
            raise ValueError(
                f"{self} is needed on the host, and cannot be copied; pass a NumPy or CuPy array"
            )
        return np.asarray(array.owner)


NUMPY = Kind()


@functools.cache
def _jax_allocator(device: Any) -> Any:
    """Compiled, since JAX otherwise spends hundreds of microseconds on each new array."""
    jax = sys.modules["jax"]
    sharding = jax.sharding.SingleDeviceSharding(device)
    return jax.jit(lambda shape: jax.numpy.empty(shape, float), static_argnums=0, out_shardings=sharding)


@functools.cache
def _cupy_kind(cupy: Any, gpu: int) -> Kind:
    return CuPy(cupy, gpu)


@functools.cache
def _tensor_kind(torch: Any, device: Any) -> Kind | None:
    if device.type not in ("cpu", "cuda"):
        return None
    return PyTorch(torch, device.index if device.type == "cuda" else None, device)


@functools.cache
def _tensor_dtype(dtype: Any) -> np.dtype[Any]:
    name = str(dtype).removeprefix("torch.")
    # Of the types that NumPy lacks, it only matters whether they are real.
    return np.dtype(name if name in np.sctypeDict else "complex64" if dtype.is_complex else "float16")


def torch_is_tracing(values: tuple[Any, ...]) -> bool:
    """Whether autograd or torch.compile follows any of these."""
    torch = sys.modules.get("torch")
    if torch is None or not hasattr(torch.library, "custom_op"):
        return False
    tensors = [value for value in values if isinstance(value, torch.Tensor)]
    if tensors and torch.compiler.is_compiling():
        return True
    for tensor in tensors:
        if torch.autograd.forward_ad.unpack_dual(tensor).tangent is not None:
            raise NotImplementedError("farsum has no forward-mode derivatives; use backward or grad")
    return torch.is_grad_enabled() and any(tensor.requires_grad for tensor in tensors)


def _adopt_tensor(torch: Any, tensor: Any) -> tuple[Kind, Any]:
    if tensor.requires_grad and torch.is_grad_enabled():
        raise ValueError(
            "the tensor requires grad, which only farsum.evaluate follows, from PyTorch 2.4 on and without "
            "out or comm; call that, or detach it"
        )
    kind = _tensor_kind(torch, tensor.device)
    if kind is None or tensor.layout != torch.strided:
        raise ValueError("a tensor must be dense, and on the CPU or a CUDA device")
    return kind, tensor.resolve_neg() if tensor.is_neg() else tensor


def _adopt_jax_array(jax: Any, array: Any) -> tuple[Kind, Any]:
    if isinstance(array, jax.core.Tracer):
        raise ValueError("under jit, grad and vmap, call farsum.jax.evaluate")
    device, *others = array.devices()
    if others or device.platform not in ("cpu", "gpu"):
        raise ValueError("a JAX array must be whole on one CPU or GPU")
    return JAX(jax.numpy, device.local_hardware_id if device.platform == "gpu" else None, device), array


def fetch(kind: Kind, array: DeviceArray) -> Any:
    """For a sum that cannot use a foreign array where it lies."""
    copy = kind.to_numpy(array)
    warnings.warn(
        f"{kind} is copied to the host, as this sum cannot use it there", RuntimeWarning, stacklevel=2
    )
    return copy


def _adopt_foreign(array: DeviceArray) -> tuple[Kind, Any]:
    kind = Foreign(np, array.gpu, array.stream, array.owner)
    return (kind, array) if device_count() else (NUMPY, fetch(kind, array))


def adopt(value: Any) -> tuple[Kind, Any]:
    """`value` as an array of its own library, or else of NumPy."""
    if type(value) is not np.ndarray:
        if isinstance(value, DeviceArray):
            return _adopt_foreign(value)
        if (cupy := sys.modules.get("cupy")) and isinstance(value, cupy.ndarray):
            return _cupy_kind(cupy, value.device.id), value
        if (torch := sys.modules.get("torch")) and isinstance(value, torch.Tensor):
            return _adopt_tensor(torch, value)
        if (jax := sys.modules.get("jax")) and isinstance(value, jax.Array):
            return _adopt_jax_array(jax, value)
        for module, name in ("numpy.ma", "MaskedArray"), ("astropy.utils.masked", "Masked"):
            if isinstance(value, getattr(sys.modules.get(module), name, ())):
                raise ValueError("the mask of a masked array would be ignored; fill or compress the array")
        if not isinstance(value, np.ndarray) and (on_gpu := find_on_gpu(value)):
            return _adopt_foreign(on_gpu)
        only_dlpack = hasattr(value, "__dlpack__") and not hasattr(value, "__array__")
        value = np.from_dlpack(value) if only_dlpack else np.asarray(value)
    return NUMPY, value.astype(float) if value.dtype.kind == "O" else value
