"""Tells the library which module of a PyTorch model is running, and in which step."""

from __future__ import annotations

import ctypes
import threading
import warnings
import weakref
from typing import Any

from . import _capture


class _Running(threading.local):
    def __init__(self) -> None:
        self.names: list[bytes] = []


class Watch:
    """What `watch` returns. Its hooks are PyTorch's global ones: hooks on the model's own modules
    would turn off its fused paths, which changes results, and would be saved with it.
    """

    def __init__(self, model: Any, library: ctypes.CDLL) -> None:
        import torch

        self._library = library
        self._model = weakref.ref(model)
        self._names = weakref.WeakKeyDictionary(
            (module, name.encode(errors="replace")) for name, module in model.named_modules()
        )
        self._running = _Running()
        self._steps = 0
        self._is_compiling = getattr(getattr(torch, "compiler", None), "is_compiling", bool)
        modules = torch.nn.modules.module
        self._hooks = [
            modules.register_module_forward_pre_hook(self._enter),
            modules.register_module_forward_hook(self._leave, always_call=True),
        ]

    def _enter(self, module: Any, _inputs: object) -> None:
        if self._is_compiling() or module not in self._names:
            return
        if module is self._model():
            self._library.gemmrepro_set_step(ctypes.c_longlong(self._steps))
            self._steps += 1
        self._running.names.append(self._names[module])
        self._library.gemmrepro_set_module(self._names[module])

    def _leave(self, module: Any, _inputs: object, _output: object) -> None:
        if self._is_compiling() or module not in self._names:
            return
        names = self._running.names
        del names[-1:]
        self._library.gemmrepro_set_module(names[-1] if names else None)

    def remove(self) -> None:
        """Stops watching."""
        for hook in self._hooks:
            hook.remove()
        self._hooks = []
        self._library.gemmrepro_set_step(ctypes.c_longlong(-1))


def watch(model: Any) -> Watch | None:
    """Adds the name of the module, and the step, to what is recorded of each GEMM and launch.

    `model` is a torch.nn.Module of PyTorch 2.1 or later. A step is one call of it, and the first is
    0. Returns an object whose `remove()` undoes this. In a program that is not being recorded it
    does nothing but warn, so the line can stay in a script.
    """
    library = _capture.current.library if _capture.current else ctypes.CDLL(None)
    if not hasattr(library, "gemmrepro_set_module"):
        message = f"gemmrepro.watch() has no effect: {_capture.PRELOAD_ADVICE}"
        warnings.warn(message, _capture.CaptureWarning, stacklevel=2)
        return None
    return Watch(model, library)
