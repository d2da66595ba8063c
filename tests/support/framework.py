"""A tiny framework over the driver and cuBLAS, for scripts that tests write.

scripts.py installs it in a site-packages folder. It needs only the standard library, and runs on
Python 3.8 and later. A function returns the driver's error where a script may expect one.
"""

import contextlib
import ctypes
from ctypes import byref, c_float, c_int, c_uint64, c_void_p

MIB = 1 << 20
cuda, cublas = ctypes.CDLL("libcuda.so.1"), ctypes.CDLL("libcublas.so.13")
_handle = c_void_p()


def attempt(function, *arguments):
    function = getattr(cuda, function) if isinstance(function, str) else function
    return function(*(c_uint64(x) if isinstance(x, int) else x for x in arguments))


def call(function, *arguments):
    error = attempt(function, *arguments)
    assert error == 0, (function, error)


def get(function, *arguments):
    result = c_uint64()
    call(function, byref(result), *arguments)
    return result.value


call("cuInit", 0)
context = get("cuDevicePrimaryCtxRetain", 0)
call("cuCtxSetCurrent", context)


def allocate(size=MIB):
    return get("cuMemAlloc_v2", size)


def free(address):
    call("cuMemFree_v2", address)


class Mapping:
    """Memory that can be taken away and given back at the same address."""

    def __init__(self, size=4 * MIB):
        self.size, self.address = size, get("cuMemAddressReserve", size, 0, 0, 0)
        self.map()

    def map(self):
        memory = get("cuMemCreate", self.size, (c_int * 8)(1, 0, 1, 0), 0)
        call("cuMemMap", self.address, self.size, 0, memory, 0)
        call("cuMemSetAccess", self.address, self.size, (c_int * 3)(1, 0, 3), 1)
        call("cuMemRelease", memory)

    def unmap(self):
        call("cuMemUnmap", self.address, self.size)


def stream(blocking=False):
    return get("cuStreamCreate", 0 if blocking else 1)


def mark(on):
    event = get("cuEventCreate", 2)
    call("cuEventRecord", event, on)
    return event


def wait(on, event):
    call("cuStreamWaitEvent", on, event, 0)


def sync(on=None):
    return attempt("cuCtxSynchronize") if on is None else attempt("cuStreamSynchronize", on)


def kernel(name):
    """This and `launch` need the simulated stack."""
    cuda.simKernel.restype = c_void_p
    return cuda.simKernel(name.encode())


def launch(name="fill", error=0, on=0, by="cuLaunchKernel"):
    error = c_int(error)
    parameters = (c_void_p * 1)(ctypes.addressof(error))
    return attempt(by, kernel(name), 1, 1, 1, 1, 1, 1, 0, on, parameters, None)


class Gemm:
    """An f16 product with memory of its own. With a long k it is split, and uses its workspace."""

    def __init__(self, m=32, k=8192, **memory):
        self.m, self.k = m, k
        self.memory = {name: memory.get(name) or allocate() for name in ("a", "b", "c")}
        self.workspace = memory.get("workspace") or allocate(4 * MIB)
        if not _handle:
            call(cublas.cublasCreate_v2, byref(_handle))

    def __call__(self, on=0, alpha=1):
        a, b, c = self.memory.values()
        m, k, f16, f32_sums = self.m, self.k, 2, 68
        call(cublas.cublasSetStream_v2, _handle, on)
        call(cublas.cublasSetWorkspace_v2, _handle, self.workspace, 4 * MIB)
        self.alpha, self.beta = getattr(self, "alpha", c_float()), getattr(self, "beta", c_float())
        self.alpha.value = alpha
        factors = (byref(self.alpha), a, f16, k, b, f16, k, byref(self.beta))
        return attempt(
            cublas.cublasGemmEx, _handle, 1, 0, m, 32, k, *factors, c, f16, m, f32_sums, c_int(-1)
        )


class Graph:
    @contextlib.contextmanager
    def capture(self, on):
        call("cuStreamBeginCapture_v2", on, 0)
        yield self
        graph = c_uint64()
        call("cuStreamEndCapture", on, byref(graph))
        if hasattr(self, "executable"):
            call("cuGraphExecUpdate_v2", self.executable, graph, (c_uint64 * 3)())
        else:
            self.executable = get("cuGraphInstantiateWithFlags", graph, 0)
        call("cuGraphDestroy", graph)

    def launch(self, on):
        return attempt("cuGraphLaunch", self.executable, on)


def through(depth, function, *arguments):
    """Calls it under that many frames of this framework."""
    return through(depth - 1, function, *arguments) if depth > 1 else function(*arguments)
