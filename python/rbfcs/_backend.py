"""Every difference between NumPy and torch, and between the host and a GPU.

Data stays in the container that it came in. Working arrays are NumPy's on the host and torch's on
a GPU. torch is never imported here: whoever has a tensor has imported it.
"""

import functools
import sys
from collections.abc import Callable
from typing import Any, ParamSpec, TypeAlias, TypeVar

import numpy as np

from . import _blas, _native
from ._config import get_num_threads

Array: TypeAlias = Any
"""A ``numpy.ndarray`` or a ``torch.Tensor``."""

_P = ParamSpec("_P")
_R = TypeVar("_R")


def _torch() -> Any:
    return sys.modules["torch"]


def is_tensor(value: object) -> bool:
    if type(value) is np.ndarray:
        return False
    return "torch" in sys.modules and isinstance(value, _torch().Tensor)


def namespace(array: Array) -> Any:
    return np if isinstance(array, np.ndarray) else _torch()


def dtype_name(array: Array) -> str:
    return _name_of(array.dtype)


@functools.lru_cache(64)
def _name_of(dtype: Any) -> str:
    return dtype.name if isinstance(dtype, np.dtype) else str(dtype).removeprefix("torch.")


def astype(array: Array, dtype: str) -> Array:
    """A contiguous array of that type, which is ``array`` itself if it is one."""
    if isinstance(array, np.ndarray):
        array = np.asarray(array, dtype, "C")
        return array if array.flags.aligned else array.copy()
    return array.to(getattr(_torch(), dtype)).contiguous()


def to_numpy(array: Array) -> Array:
    if isinstance(array, np.ndarray):
        return array
    if dtype_name(array) == "bfloat16":
        array = array.float()
    # Tensor.numpy() would stop the caller from ever resizing the tensor.
    return np.from_dlpack(array if array.is_cpu else array.cpu())


def take(array: Array, indices: Array) -> Array:
    if isinstance(array, np.ndarray):
        # take is the faster, but would first copy the whole of a strided array.
        simple = array.flags.c_contiguous and array.flags.aligned
        return array.take(indices, axis=0) if simple else array[indices]
    torch = _torch()
    if _is_cuda(array):
        # torch indexes no unsigned type but uint8 on a GPU.
        name = dtype_name(array)
        bits = array.view(getattr(torch, name[1:])) if name.startswith("uint") else array
        return bits[torch.as_tensor(indices, device=array.device)].view(array.dtype)
    # After indexing, torch's threads would spin on the cores that our next pass needs.
    bits = array.view(torch.int16) if array.dtype == torch.bfloat16 else array
    return torch.from_numpy(take(to_numpy(bits), to_numpy(indices))).view(array.dtype)


def copy_of(array: Array) -> Array:
    return (
        array.copy()
        if isinstance(array, np.ndarray)
        else array.clone(memory_format=_torch().contiguous_format)
    )


def matrix_view(array: Array, columns: int) -> Array | None:
    """The rows with trailing axes flattened, if native code can read them without a copy."""
    tensor = not isinstance(array, np.ndarray)
    if not tensor and not (array.flags.aligned and array.dtype.isnative):
        return None
    if array.ndim == 2:
        return array
    try:
        return array.view(-1, columns) if tensor else array.reshape(-1, columns, copy=False)
    except (ValueError, RuntimeError):
        return None


def matrix_copy(array: Array) -> Array:
    return astype(array, dtype_name(array)).reshape(len(array), -1)


def opaque_to_compilers(function: Callable[_P, _R]) -> Callable[_P, _R]:
    """Makes ``torch.compile`` call the function as it is, rather than trace the NumPy inside."""
    untraced = None

    @functools.wraps(function)
    def wrapper(*args: _P.args, **kwargs: _P.kwargs) -> _R:
        nonlocal untraced
        if "torch._dynamo" not in sys.modules:
            return function(*args, **kwargs)
        if untraced is None:
            untraced = _torch().compiler.disable(function)
        return untraced(*args, **kwargs)  # type: ignore[no-any-return]

    return wrapper


@functools.cache
def _host_context(native: Any, threads: int) -> Any:
    return native.Context(threads, 0, 0, None)


class Backend:
    """The host. ``device`` is where the caller's tensors are, or ``None`` for NumPy."""

    xp: Any = np

    def __init__(self, device: Any = None) -> None:
        self.device = device
        self.native = _native.load(_native.instruction_set())
        self._context: Any = None  # made on first use: a stream checks each batch, and runs nothing

    def run(self, operation: str, *arguments: Any, blas: bool = False) -> Any:
        if self._context is None:
            self._context = _host_context(self.native, get_num_threads())
        if not blas:
            return getattr(self.native, operation)(self._context, *arguments)
        _blas.load_scipy_blas(self.native)
        with _blas.single_threaded_blas:
            return getattr(self.native, operation)(self._context, *arguments)

    def view(self, array: Array | None) -> Any:
        if array is None:
            return None
        if isinstance(array, np.ndarray):
            return self.native.View(array.__dlpack__(max_version=(1, 0)))
        # Unlike Tensor.__dlpack__, this does nothing to streams: we launch on the tensor's own.
        return self.native.View(_torch().utils.dlpack.to_dlpack(array))

    def empty(self, shape: int | tuple[int, ...], dtype: str = "float64") -> Array:
        return np.empty(shape, dtype)

    def zeros(self, shape: int | tuple[int, ...], dtype: str = "float64") -> Array:
        return np.zeros(shape, dtype)

    def arange(self, count: int) -> Array:
        return np.arange(count)

    def put(self, array: Array) -> Array:
        """As a working array."""
        return to_numpy(array)

    def result(self, array: Array) -> Array:
        """As the caller's kind of array, on the caller's device."""
        return array if self.device is None else _torch().as_tensor(array, device=self.device)

    def sort_codes(self, codes: Array, count: int) -> Array:
        """A stable argsort of integers from 0 to ``count - 1``."""
        # NumPy has a radix sort for 16 bits or fewer.
        return np.argsort(codes.astype(np.min_scalar_type(count - 1)), kind="stable")

    def segment_sums(self, values: Array, offsets: Array | None) -> Array:
        """float64 sums between consecutive host ``offsets``, or of everything."""
        if offsets is None:
            return values.sum(dtype=np.float64, keepdims=True)
        sums, filled = np.zeros(len(offsets) - 1), np.diff(offsets) > 0
        sums[filled] = np.add.reduceat(values, offsets[:-1][filled], dtype=np.float64)
        return sums


class CudaBackend(Backend):
    """A GPU, on the stream that is current for it."""

    def __init__(self, gpu: Any, device: Any) -> None:
        torch = self.xp = _torch()
        self.gpu, self.device = gpu, device
        self.native = _native.load("cuda")
        self._context = self.native.Context(
            1,
            gpu.index or 0,
            torch.cuda.current_stream(gpu).cuda_stream,
            lambda size: torch.empty(size, dtype=torch.uint8, device=gpu),
        )

    def run(self, operation: str, *arguments: Any, blas: bool = False) -> Any:
        if blas:
            _blas.load_cublas(self.native)
        with self.xp.cuda.device(self.gpu):
            return getattr(self.native, operation)(self._context, *arguments)

    def empty(self, shape: int | tuple[int, ...], dtype: str = "float64") -> Array:
        return self.xp.empty(shape, dtype=getattr(self.xp, dtype), device=self.gpu)

    def zeros(self, shape: int | tuple[int, ...], dtype: str = "float64") -> Array:
        return self.xp.zeros(shape, dtype=getattr(self.xp, dtype), device=self.gpu)

    def arange(self, count: int) -> Array:
        return self.xp.arange(count, device=self.gpu)

    def put(self, array: Array) -> Array:
        # The copy is writable and has no negative stride, as torch requires.
        own = array.copy() if isinstance(array, np.ndarray) else array
        return self.xp.as_tensor(own, device=self.gpu)

    def result(self, array: Array) -> Array:
        return to_numpy(array) if self.device is None else super().result(array)

    def sort_codes(self, codes: Array, count: int) -> Array:
        return self.xp.argsort(astype(codes, "int16" if count < 2**15 else "int64"), stable=True)

    def segment_sums(self, values: Array, offsets: Array | None) -> Array:
        if offsets is None:
            return values.sum(dtype=self.xp.float64).reshape(1)
        return self.xp.segment_reduce(values.double(), "sum", offsets=self.put(offsets))


def _is_cuda(tensor: Any) -> bool:
    return bool(tensor.is_cuda)


def backend_for(label: str, value: object) -> Backend:
    if not is_tensor(value):
        return Backend()
    tensor: Any = value
    if not _is_cuda(tensor):
        return Backend(tensor.device)
    check_cuda_is_built(f"{label} is a CUDA tensor")
    return CudaBackend(tensor.device, tensor.device)


def check_cuda_is_built(cause: str) -> None:
    if not cuda_is_built():
        raise RuntimeError(
            f"{cause}, but this rbfcs was built without CUDA. Put nvcc on PATH and run "
            "`RBFCS_CUDA=ON pip install --force-reinstall --no-deps --no-cache-dir .` in its "
            "source folder, or keep to the CPU"
        )


@functools.cache
def cuda_is_built() -> bool:
    return _native.is_built("cuda")


def plain_tensor(label: str, tensor: Any) -> Array:
    """Detached and dense, on the host unless it is on a CUDA device."""
    if (
        tensor.layout != _torch().strided
        or tensor.is_nested
        or tensor.is_quantized
        or tensor.is_meta
    ):
        raise TypeError(
            f"{label} must be a dense tensor, not a sparse, nested, quantised or meta one"
        )
    if tensor.is_complex():
        raise TypeError(f"{label} must hold real numbers, got {tensor.dtype}")
    tensor = tensor.detach().resolve_neg()
    if tensor.itemsize == 1 and tensor.is_floating_point():
        tensor = tensor.bfloat16()  # holds every 8-bit float exactly
    return tensor if tensor.is_cpu or tensor.is_cuda else tensor.cpu()
