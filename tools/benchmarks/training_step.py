"""Runs the named job of workloads.py on request, answering each line on stdin with "= ANSWER".

For a line "MODE SECONDS" it works for about that long, and answers with the seconds that a step
took. It must run under `record`. The mode "bare" goes around the hooks, "record" through them, and
any other is a list such as "verify=1,verify-budget=100". "calls" answers with the count of GEMMs.
"""

import ctypes
import re
import sys
import time
from collections.abc import Callable
from pathlib import Path

import torch

from .commands import BUILD
from .workloads import WORKLOADS


def seconds_per_step(step: Callable[[], None], seconds: float) -> float:
    start, steps = time.perf_counter(), 0
    while steps == 0 or time.perf_counter() - start < seconds:
        step()
        steps += 1
    return (time.perf_counter() - start) / steps


class Hooks:
    """Points PyTorch's own table of imports at the hooks or at cuBLAS itself.

    Processes differ in speed by several percent, which is more than the hooks cost. This lets one
    process be its own baseline. The driver's hooks cannot be taken back, and are told to forward.
    """

    def __init__(self) -> None:
        libc = ctypes.CDLL(None)
        libc.dlvsym.restype = ctypes.c_void_p
        real_of: dict[int, int] = {}
        hooked = (BUILD / "lib/libgemmrepro.so").read_bytes()
        for name in set(re.findall(rb"cublas\w+(?=\0)", hooked)):
            version = f"libcublas{'Lt' * name.startswith(b'cublasLt')}.so.13"
            hook, real = (
                libc.dlvsym(ctypes.c_void_p(scope), name, version.encode())
                for scope in (0, ctypes.CDLL(version)._handle)
            )
            if hook and real and hook != real:
                real_of[hook] = real
        self._slots: list[tuple[int, int, int]] = []
        for line in Path("/proc/self/maps").read_text().splitlines():
            span, access, *_, path = line.split()
            start, end = (int(x, 16) for x in span.split("-"))
            if not path.endswith("/libtorch_cuda.so") or "x" in access or end - start > 1 << 26:
                continue
            words = memoryview(ctypes.string_at(start, (end - start) * ("r" in access))).cast("Q")
            found = [(start + 8 * i, x, real_of[x]) for i, x in enumerate(words) if x in real_of]
            if found:
                libc.mprotect(ctypes.c_void_p(start), ctypes.c_size_t(end - start), 3)
            self._slots += found

    def set(self, hooked: bool) -> None:
        for address, hook, real in self._slots:
            ctypes.c_uint64.from_address(address).value = hook if hooked else real


def main() -> None:
    torch.manual_seed(0)
    torch.set_num_threads(1)
    step = WORKLOADS[sys.argv[1]]()
    step()
    hooks, library = Hooks(), ctypes.CDLL(None)
    for line in sys.stdin:
        mode, *seconds = line.split()
        if mode == "calls":
            print("=", library.gemmrepro_check(), flush=True)
            continue
        hooks.set(mode != "bare")
        options = {"all": "0", "nan": "0", "verify": "0", "verify-budget": "0.5"}
        options |= {"guard": "0", "trace": "0", "no-cache": "1"}
        options["no-timeline"] = str(int(mode == "bare"))
        options.update(x.partition("=")[::2] for x in mode.split(",") if "=" in x)
        for name, value in options.items():
            library.gemmrepro_configure(name.encode(), value.encode())
        print("=", seconds_per_step(step, float(seconds[0])), flush=True)


if __name__ == "__main__":
    main()
