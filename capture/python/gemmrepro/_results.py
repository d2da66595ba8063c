"""Runs a bundle's call on this machine: replay, bisect and minimize."""

from __future__ import annotations

import os
import tempfile
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Mapping, TypeVar

from . import _command, _text
from ._call import Call, read_call
from ._command import CommandError, Option, StrPath
from ._environment import Machine, read_machine
from ._fields import Json, build_optional, optional
from ._findings import Findings, Verdict, Versions, read_findings, read_verdict
from ._outcome import Outcome, Repeats, read_outcome
from ._page import text_of_page
from ._summary import next_lines, summary_of

_ANSWERS = {
    _command.PASSED: "passed",
    _command.FAILED: "failed",
    _command.UNDECIDED: "undecided",
}


@dataclass(frozen=True, repr=False)
class Result:
    """What running a call showed. Exactly one of `passed`, `failed` and `undecided` is true."""

    exit_code: int
    call: Call
    verdict: Verdict
    # None where nothing was run or judged.
    outcome: Outcome | None
    machine: Machine | None
    # What the command said on stderr, such as why it wrote nothing.
    warnings: tuple[str, ...]
    text: str
    # All of the command's JSON, which replay/report/report.proto documents.
    raw: Json

    @property
    def passed(self) -> bool:
        return self.exit_code == _command.PASSED

    @property
    def failed(self) -> bool:
        return self.exit_code == _command.FAILED

    @property
    def undecided(self) -> bool:
        """This machine cannot tell, as when it has no GPU."""
        return self.exit_code == _command.UNDECIDED

    def __bool__(self) -> bool:
        # Else `assert bundle.replay()` would hold for a call that fails.
        raise TypeError("a result is neither true nor false: use .passed, .failed or .undecided")

    def __str__(self) -> str:
        return self.text

    def __repr__(self) -> str:
        return f"<{type(self).__name__} of {self.call}: {_ANSWERS[self.exit_code]}>"

    def _repr_html_(self) -> str:
        return _text.as_html(self.text)


@dataclass(frozen=True, repr=False)
class Replay(Result):
    """What `replay` returns."""

    repeats: Repeats | None


@dataclass(frozen=True, repr=False)
class Bisection(Result):
    """What `bisect` returns."""

    # None where nothing was searched, as with no GPU or with versions=True.
    findings: Findings | None
    versions: Versions | None
    # The web page that `bisect --html` writes. Empty with no findings.
    page: str

    def _repr_html_(self) -> str:
        charts = _text.framed("The findings as charts", self.page) if self.page else ""
        return super()._repr_html_() + charts


@dataclass(frozen=True, repr=False)
class Minimization(Result):
    """What `minimize` returns. Its `call` is the smaller one, if one was written."""

    # None where nothing was written, since the call does not fail here.
    output: Path | None
    original: Call | None
    changes: tuple[str, ...]


R = TypeVar("R", bound=Result)


def _run(command: str, path: Path, options: Mapping[str, Option]) -> tuple[Json, tuple[str, ...]]:
    output = _command.run(command, path, {**options, "json": True})
    report = output.report()
    if output.status not in _ANSWERS:
        raise output.error()
    if "manifest" not in report:
        raise CommandError(f"{path}: {command}() takes one bundle, and this is not one")
    return report, (*report["warnings"], *output.messages)


def _text_of(report: Json, warnings: tuple[str, ...], page: str) -> str:
    lines = text_of_page(page) if page else summary_of(report, _ANSWERS[report["exit_code"]])
    return "\n".join([*lines, *_text.section("Warning", warnings), *next_lines(report)])


def _result(kind: type[R], report: Json, warnings: tuple[str, ...], **more: Any) -> R:
    return kind(
        exit_code=report["exit_code"],
        call=read_call(report["manifest"]["events"][report["event"]]),
        verdict=read_verdict(report["verdict"]),
        outcome=optional(read_outcome, report.get("outcome")),
        machine=optional(read_machine, report.get("machine")),
        warnings=warnings,
        text=_text_of(report, warnings, more.get("page", "")),
        raw=report,
        **more,
    )


def replay(path: StrPath, **options: Option) -> Replay:
    """Makes a bundle's call again, and judges its result.

    `options` are those of `gemmrepro replay`, such as repeat=20 or cublas="/usr/local/cuda".
    Raises CommandError for a bad file or option. A call that fails is a result, and no error.
    """
    report, warnings = _run("replay", _command.absolute(path), options)
    repeats = build_optional(Repeats, report.get("repeats"))
    return _result(Replay, report, warnings, repeats=repeats)


def bisect(path: StrPath, **options: Option) -> Bisection:
    """Finds what triggers a failure, and a workaround. `path` may also be a folder or a pack.

    `options` are those of `gemmrepro bisect`, such as budget=60, out="found.gemmrepro" or
    versions=True. Raises CommandError for a bad file or option.
    """
    with tempfile.TemporaryDirectory(prefix="gemmrepro-") as folder:
        if options.get("html") in (None, False) and not options.get("versions"):
            options["html"] = Path(folder, "found.html")
        report, warnings = _run("bisect", _command.absolute(path), options)
        html = options.get("html")
        page = ""
        if "findings" in report and isinstance(html, (str, os.PathLike)):
            page = Path(html).read_text(encoding="utf-8")
    findings = optional(read_findings, report.get("findings"))
    versions = build_optional(Versions, report.get("versions"))
    return _result(Bisection, report, warnings, findings=findings, versions=versions, page=page)


def minimize(path: StrPath, out: StrPath, **options: Option) -> Minimization:
    """Writes the smallest bundle that fails in the same way to `out`, and replays it.

    `options` are those of `gemmrepro minimize`. Raises CommandError for a bad file or option.
    """
    small = _command.absolute(out)
    report, warnings = _run("minimize", _command.absolute(path), {**options, "out": small})
    return _result(
        Minimization,
        report,
        warnings,
        output=small if report["output"] else None,
        original=read_call({"call": report["original"]}) if "original" in report else None,
        changes=tuple(report["changes"]),
    )
