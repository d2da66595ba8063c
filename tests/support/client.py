"""Makes cuBLAS calls: python -m tests.support.client FILE_OR_JSON

The argument holds one item or a list of them. An item is a call (see calls.py) or a step:

{"step": "create"}                     create the classic and the Lt handle now, not on first use
{"step": "raise_fault", "error": 710}  a kernel of the program's own faults
{"step": "create", "graph": true}      the same, during a graph capture
{"step": "reset"}                      reset the device, and keep the handles
{"step": "gemv", "lda": 1}             a cublasSgemv of 4 x 4
{"step": "load", "name": "libcublas.so.12"}
{"step": "fill_memory"}
{"step": "sync"}
{"step": "sleep", "seconds": 1}
{"step": "touch", "path": "ready"}
{"step": "exit", "code": 3, "how": "exit"}   or "_exit", "abort", "kill"

Each call, and each step that fails, prints one line of JSON:

status       the first failing cuBLAS status, else 0; null if cuBLAS was never reached
cuda_error   the first failing driver result, else 0
failed_in    the function that failed, unless it is the entry point itself
inputs       the SHA-256 of each input without its padding, by name ("a", "b", "c", "bias", ...)
output       the same of the result; null unless the call succeeded and was waited for
first        the real part of the result's first element; null likewise

The exit status is 1 if anything failed. CLIENT_CUBLAS is the soname or path of libcublas.
"""

import contextlib
import functools
import gc
import json
import os
import signal
import sys
import time
from ctypes import CDLL, byref, c_float
from pathlib import Path

from .cublas import Cublas, CublasError
from .driver import CudaError, Driver
from .job import Job


def parse_reports(text):
    """The reports in the client's stdout, to which cuBLAS may also have written."""
    return [json.loads(line) for line in text.splitlines() if line.startswith('{"')]


def _endangers_later_calls(item):
    return item.get("step") in ("raise_fault", "fill_memory") or not item.get("sync", True)


def _exit(step):
    how, code = step.get("how", "exit"), step.get("code", 0)
    {
        "exit": lambda: sys.exit(code),
        "_exit": lambda: os._exit(code),
        "abort": os.abort,
        "kill": lambda: os.kill(os.getpid(), signal.SIGKILL),
    }[how]()


class Client:
    def __init__(self):
        self.cublas = Cublas()
        self.driver = Driver()
        # Never closed: freeing memory would wait for the device.
        self._kept = contextlib.ExitStack()

    def run(self, items):
        """Yields the reports.

        Operands are allocated for one call at a time, up to the first item after which allocation
        might fail or wait. All remaining calls get theirs before that item, so they reach cuBLAS.
        """
        danger = next((i for i, item in enumerate(items) if _endangers_later_calls(item)), None)
        prepared = {}
        for index, item in enumerate(items):
            report = {key: item[key] for key in ("entry", "step") if key in item}
            report.update(status=None, cuda_error=0, inputs={}, output=None, first=None)
            try:
                if index == danger:
                    prepared = self._prepare(items, index)
                if "step" in item:
                    self._step(item)
                    continue
                with contextlib.ExitStack() as owner:
                    job = prepared.get(index) or Job(self.driver, owner, item)
                    job.run(self.cublas, report)
            except CudaError as error:
                report.update(cuda_error=error.code, failed_in=error.function)
            except CublasError as error:
                report.update(status=error.status, failed_in=error.function)
            yield report

    def _prepare(self, items, start):
        rest = enumerate(items[start:], start)
        return {i: Job(self.driver, self._kept, item) for i, item in rest if "step" not in item}

    def _create_handles(self, device):
        with contextlib.suppress(CudaError, OSError):  # With no GPU, cuBLAS gives its own answer.
            self.driver.use(device)
        self.cublas.handle(device)
        if self.cublas.major >= 11:
            self.cublas.handle(device, lt=True)

    def _create_in_capture(self, device):
        with self.driver.as_graph(self._kept, self.driver.create_stream(self._kept)):
            self.cublas.handle(device)

    @functools.cached_property
    def _gemv_memory(self):
        return self.driver.allocate(self._kept, 1024)

    def _gemv(self, device, lda):
        one, memory = byref(c_float(1)), self._gemv_memory
        arguments = (0, 4, 4, one, memory, lda, memory, 1, one, memory + 512, 1)
        self.cublas.call("cublasSgemv_v2", self.cublas.handle(device), *arguments)

    def _step(self, step):
        name, device = step["step"], step.get("device", 0)
        if name in ("raise_fault", "fill_memory", "sync", "reset", "gemv") or step.get("graph"):
            self.driver.use(device)
        create = self._create_in_capture if step.get("graph") else self._create_handles
        {
            "create": lambda: create(device),
            "reset": lambda: self.driver.call("cuDevicePrimaryCtxReset_v2", device),
            "gemv": lambda: self._gemv(device, step["lda"]),
            "load": lambda: CDLL(step["name"]),
            "raise_fault": lambda: self.driver.raise_fault(step.get("error", 700)),
            "fill_memory": lambda: self.driver.fill_memory(self._kept),
            "sync": lambda: self.driver.call("cuCtxSynchronize"),
            "sleep": lambda: time.sleep(step["seconds"]),
            "touch": lambda: Path(step["path"]).touch(),
            "exit": lambda: _exit(step),
        }[name]()


def main(arguments):
    if len(arguments) != 1:
        print(__doc__, file=sys.stderr)
        return 2
    source = arguments[0]
    items = json.loads(source if source.lstrip()[:1] in "[{" else Path(source).read_text())
    failed = False
    for report in Client().run(items if isinstance(items, list) else [items]):
        print(json.dumps(report), flush=True)
        failed |= bool(report["status"] or report["cuda_error"])
    return int(failed)


if __name__ == "__main__":
    # Searching NumPy's modules for garbage at exit would take a fifth of a short run.
    gc.freeze()
    sys.exit(main(sys.argv[1:]))
