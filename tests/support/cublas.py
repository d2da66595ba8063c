"""cuBLAS and cuBLASLt through ctypes: loading, and handles that are created on first use."""

import ctypes
import functools
import os
from ctypes import byref, c_int, c_int64, c_void_p


class CublasError(Exception):
    def __init__(self, function, status):
        super().__init__(f"{function} returned {status}")
        self.function = function
        self.status = status


def _widen(arguments):
    return [c_int64(value) if isinstance(value, int) else value for value in arguments]


class Cublas:
    """The library that CLIENT_CUBLAS names, with the cuBLASLt that it loads."""

    def __init__(self):
        self._classic = ctypes.CDLL(os.environ.get("CLIENT_CUBLAS", "libcublas.so.13"))
        major = c_int()
        self.call("cublasGetProperty", 0, byref(major))
        self.major = major.value
        self._handles = {}

    @functools.cached_property
    def _lt(self):
        return ctypes.CDLL(f"libcublasLt.so.{self.major}")

    def _library(self, function):
        return self._lt if function.startswith("cublasLt") else self._classic

    def has(self, function):
        return hasattr(self._classic, function)

    def bind(self, function, *arguments):
        """A callable that makes the call and returns its status.

        Python integers are passed as 64 bits, which suits a parameter of any width.
        """
        return functools.partial(getattr(self._library(function), function), *_widen(arguments))

    def call(self, function, *arguments):
        status = self.bind(function, *arguments)()
        if status:
            raise CublasError(function, status)

    def create(self, function, *arguments):
        created = c_void_p()
        self.call(function, byref(created), *arguments)
        return created

    def handle(self, device, lt=False):
        """The device's context must be current."""
        if (device, lt) not in self._handles:
            self._handles[device, lt] = self.create("cublasLtCreate" if lt else "cublasCreate_v2")
        return self._handles[device, lt]
