"""The CUDA driver through ctypes: contexts, memory, streams and graphs."""

import contextlib
import ctypes
import functools
from ctypes import byref, c_int, c_size_t, c_uint64, c_void_p

import numpy as np

_FAULTING_KERNEL = b"""
.version 6.0
.target sm_50
.address_size 64
.visible .entry stray_store() {
  .reg .u64 address;
  .reg .u32 value;
  mov.u64 address, 8;
  mov.u32 value, 1;
  st.volatile.global.u32 [address], value;
  ret;
}
"""


class CudaError(Exception):
    def __init__(self, function, code):
        super().__init__(f"{function} returned {code}")
        self.function = function
        self.code = code


class _Location(ctypes.Structure):
    _fields_ = (("type", c_int), ("id", c_int))


class _AllocationProperties(ctypes.Structure):
    _fields_ = (
        ("type", c_int),
        ("handles", c_int),
        ("location", _Location),
        ("rest", c_uint64 * 2),
    )


class _Access(ctypes.Structure):
    _fields_ = (("location", _Location), ("flags", c_int))


def round_up(value, multiple):
    return -(-value // multiple) * multiple


class Driver:
    """Methods raise CudaError. What they create is released through the ExitStack `owner`."""

    def __init__(self):
        self.device = None
        self._contexts = {}

    @functools.cached_property
    def library(self):
        return ctypes.CDLL("libcuda.so.1")

    def attempt(self, function, *arguments):
        """Returns the CUresult. Python integers are passed as 64 bits, which suits any width."""
        wide = (c_uint64(value) if isinstance(value, int) else value for value in arguments)
        return getattr(self.library, function)(*wide)

    def call(self, function, *arguments):
        code = self.attempt(function, *arguments)
        if code:
            raise CudaError(function, code)

    def get(self, function, *arguments):
        """Calls a function whose first parameter receives a handle, an address or a size."""
        result = c_uint64()
        self.call(function, byref(result), *arguments)
        return result.value

    def use(self, device):
        if device not in self._contexts:
            self.call("cuInit", 0)
            self._contexts[device] = self.get("cuDevicePrimaryCtxRetain", device)
        self.call("cuCtxSetCurrent", self._contexts[device])
        self.device = device

    def allocate(self, owner, size):
        address = self.get("cuMemAlloc_v2", max(size, 1))
        owner.callback(self.attempt, "cuMemFree_v2", address)
        return address

    def allocate_before_hole(self, owner, size):
        """The address of `size` bytes that are followed by unmapped pages."""
        location = _Location(1, self.device)
        properties = byref(_AllocationProperties(1, 0, location))
        page = self.get("cuMemGetAllocationGranularity", properties, 0)
        mapped = round_up(max(size, 1), page)
        start = self.get("cuMemAddressReserve", mapped + 32 * page, 0, 0, 0)
        owner.callback(self.attempt, "cuMemAddressFree", start, mapped + 32 * page)
        memory = self.get("cuMemCreate", mapped, properties, 0)
        owner.callback(self.attempt, "cuMemRelease", memory)
        self.call("cuMemMap", start, mapped, 0, memory, 0)
        owner.callback(self.attempt, "cuMemUnmap", start, mapped)
        self.call("cuMemSetAccess", start, mapped, byref(_Access(location, 3)), 1)
        return start + mapped - size

    def write(self, address, raw):
        raw = np.ascontiguousarray(raw)
        if raw.nbytes:
            self.call("cuMemcpyHtoD_v2", address, c_void_p(raw.ctypes.data), raw.nbytes)

    def read(self, address, size):
        raw = np.empty(size, "u1")
        if size:
            self.call("cuMemcpyDtoH_v2", c_void_p(raw.ctypes.data), address, size)
        return raw

    def fill_memory(self, owner):
        """Allocates until not even 1 MiB is left."""
        free = c_size_t()
        self.call("cuMemGetInfo_v2", byref(free), byref(c_size_t()))
        size = free.value
        while size >= 1 << 20:
            try:
                self.allocate(owner, size)
            except CudaError:
                size //= 2

    def create_stream(self, owner):
        stream = self.get("cuStreamCreate", 1)  # Non-blocking.
        owner.callback(self.attempt, "cuStreamDestroy_v2", stream)
        return stream

    @contextlib.contextmanager
    def as_graph(self, owner, stream):
        """Captures what the block issues on `stream`, then launches it."""
        self.call("cuStreamBeginCapture_v2", stream, 0)
        graph = c_void_p()
        try:
            yield
        finally:
            ended = self.attempt("cuStreamEndCapture", stream, byref(graph))
        if ended:
            raise CudaError("cuStreamEndCapture", ended)
        owner.callback(self.attempt, "cuGraphDestroy", graph)
        executable = self.get("cuGraphInstantiateWithFlags", graph, 0)
        owner.callback(self.attempt, "cuGraphExecDestroy", executable)
        self.call("cuGraphLaunch", executable, stream)

    def raise_fault(self, error):
        """Leaves a fault on the context, unobserved. On a real GPU it is always error 700."""
        if hasattr(self.library, "simKernel"):
            self.library.simKernel.restype = c_void_p
            kernel, code = self.library.simKernel(b"stray_store"), c_int(error)
            parameters = (c_void_p * 1)(ctypes.addressof(code))
        else:
            module = self.get("cuModuleLoadData", _FAULTING_KERNEL)
            kernel, parameters = self.get("cuModuleGetFunction", module, b"stray_store"), None
        self.call("cuLaunchKernel", kernel, 1, 1, 1, 1, 1, 1, 0, None, parameters, None)
