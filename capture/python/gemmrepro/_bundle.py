"""Reads a bundle, through `gemmrepro inspect` and `gemmrepro export`."""

from __future__ import annotations

import tempfile
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Any

from . import _command, _results, _text
from ._call import Call, read_call
from ._command import CommandError, Option, StrPath
from ._environment import Environment, read_environment
from ._fields import Json, optional
from ._findings import Findings, Verdict, read_findings, read_verdict

if TYPE_CHECKING:
    from numpy.typing import NDArray


@dataclass(frozen=True, repr=False)
class Bundle:
    """What `load` returns. Its methods read the file again, so that must stay where it is."""

    path: Path
    # The call that the verdict is about. There are other `calls` only where the blame is open.
    call: Call
    calls: tuple[Call, ...]
    verdict: Verdict
    environment: Environment | None
    # Present once `bisect` has written them into the bundle.
    findings: Findings | None
    # How it was made, such as "recorded", and why, such as "wrong_result".
    source: str
    trigger: str
    notes: tuple[str, ...]
    has_operands: bool
    # What `gemmrepro inspect` prints, and all of its JSON.
    text: str
    raw: Json

    def operands(self) -> dict[str, NDArray[Any]]:
        """The stored operands by their roles, such as "a", "b" and "d", or "a_group0".

        Each is (batch, rows, columns) after any transpose, so `a @ b` is the product before alpha
        and any scales. bf16 and FP8 become float32. FP4 and UE8M0 stay flat bytes, and block
        scales keep cuBLAS's order.

        Raises CommandError if there are none, and ImportError without NumPy.
        """
        try:
            import numpy
        except ImportError as error:
            raise ImportError("operands() needs NumPy: python -m pip install numpy") from error
        with tempfile.TemporaryDirectory(prefix="gemmrepro-") as folder:
            _command.text_of("export", self.path, {"to": "npy", "out": folder})
            files = sorted(Path(folder).glob("*.npy"))
            return {file.stem: numpy.load(file, allow_pickle=False) for file in files}

    def replay(self, **options: Option) -> _results.Replay:
        """Makes the call again, and judges its result. See `gemmrepro.replay`."""
        return _results.replay(self.path, **options)

    def bisect(self, **options: Option) -> _results.Bisection:
        """Finds what triggers the failure, and a workaround. See `gemmrepro.bisect`."""
        return _results.bisect(self.path, **options)

    def minimize(self, out: StrPath, **options: Option) -> _results.Minimization:
        """Writes the smallest bundle that fails in the same way. See `gemmrepro.minimize`."""
        return _results.minimize(self.path, out, **options)

    def __fspath__(self) -> str:
        return str(self.path)

    def __str__(self) -> str:
        return self.text

    def __repr__(self) -> str:
        return f"<Bundle of {self.call}: {self.verdict.cause}>"

    def _repr_html_(self) -> str:
        return _text.as_html(self.text)


def _why_no_bundle(file: Path, report: Json) -> str:
    if file.is_dir():
        return "it is a folder; load one file in it"
    if report.get("members"):
        return f"it is a pack; load one of its calls, such as {report['members'][0]}"
    return (
        "it is not one bundle. `gemmrepro inspect` says what it holds, and `gemmrepro import` "
        "makes bundles from messages and logs"
    )


def load(path: StrPath) -> Bundle:
    """Reads a bundle; a post, zip or JSON with one in it; or a call in a pack, as PACK/17.

    It needs no GPU. Raises CommandError for anything else, and for a file that is damaged.
    """
    file = _command.absolute(path)
    report = _command.run("inspect", file, {"json": True}).report()
    if "manifest" not in report:
        raise CommandError(f"{file}: {_why_no_bundle(file, report)}")
    manifest = report["manifest"]
    calls = tuple(map(read_call, manifest["events"]))
    return Bundle(
        path=file,
        call=calls[report["event"]],
        calls=calls,
        verdict=read_verdict(report["verdict"]),
        environment=optional(read_environment, manifest.get("environment")),
        findings=optional(read_findings, manifest.get("findings")),
        source=manifest["source"],
        trigger=manifest["trigger"],
        notes=tuple(manifest["notes"]),
        has_operands=bool(manifest["operands"]),
        text=_command.text_of("inspect", file, {}),
        raw=report,
    )
