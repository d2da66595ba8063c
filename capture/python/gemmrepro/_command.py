"""Runs the gemmrepro command, and reads its JSON."""

from __future__ import annotations

import json
import os
import re
import subprocess
import sys
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Mapping, Sequence, Union

from . import _files

StrPath = Union[str, "os.PathLike[str]"]
# True gives a switch, a list repeats the option, and None or False leaves it out.
Option = Union[None, bool, float, StrPath, Sequence[StrPath]]

PASSED, FAILED, BAD_INPUT, UNDECIDED = 0, 1, 2, 125


class CommandError(RuntimeError):
    """The gemmrepro command refused its input or options, or did not finish."""


@dataclass(frozen=True)
class Output:
    status: int
    stdout: str
    # The lines of stderr, without the command's name.
    messages: tuple[str, ...]

    def error(self) -> CommandError:
        lines = list(self.messages)
        if self.status < 0:
            lines.append(f"gemmrepro was killed by signal {-self.status}")
        return CommandError("\n".join(lines) or f"gemmrepro exited with {self.status}")

    def report(self) -> dict[str, Any]:
        """What --json printed. A command may still fail after that, as when it writes a file."""
        try:
            report: dict[str, Any] = json.loads(self.stdout)
        except ValueError:
            if self.status == PASSED:
                raise CommandError("gemmrepro printed no report") from None
            raise self.error() from None
        if report.get("exit_code") != self.status:
            raise self.error()
        return report


def absolute(path: StrPath) -> Path:
    """Such a path outlasts a change of directory, and cannot be taken for an option."""
    return Path(path).absolute()


def _flags(options: Mapping[str, Option]) -> list[str]:
    flags = []
    for name, given in options.items():
        flag = "--" + name.replace("_", "-")
        for value in given if isinstance(given, (list, tuple)) else [given]:
            if value is True:
                flags.append(flag)
            elif value is not None and value is not False:
                text = os.fspath(value) if isinstance(value, os.PathLike) else str(value)
                # "=" lets a value begin with a dash, but not be empty.
                flags += [f"{flag}={text}"] if text else [flag, ""]
    return flags


def _is_recorder(library: str) -> bool:
    # Where its path has a space, `record` preloads the library through a link in /proc.
    return any("libgemmrepro" in os.path.basename(x) for x in (library, os.path.realpath(library)))


def _environment() -> dict[str, str]:
    """This process's, without what would record the command as a part of this process's run."""
    variables = dict(os.environ)
    preloaded = re.findall(r"[^ :]+", variables.pop("LD_PRELOAD", ""))
    others = [library for library in preloaded if not _is_recorder(library)]
    if others:
        variables["LD_PRELOAD"] = ":".join(others)
    if "GEMMREPRO_CULPRIT" in variables:
        # Else the dump of a replay's fault would land among those of the recording.
        variables = {k: v for k, v in variables.items() if not re.match("CUDA_.*COREDUMP", k)}
    if re.search(r"gemmrepro-log-.*/open/%i$", variables.get("CUBLASLT_LOG_FILE", "")):
        # They are those of `record --log`: LogFolder in replay/log makes that name.
        variables = {k: v for k, v in variables.items() if not k.startswith("CUBLASLT_LOG_")}
    # The command seeks cuBLAS in the active environment, and a notebook's is seldom activated.
    if sys.prefix != sys.base_prefix or Path(sys.prefix, "conda-meta").is_dir():
        variables["VIRTUAL_ENV"] = sys.prefix
    return variables


def run(command: str, path: Path, options: Mapping[str, Option]) -> Output:
    """Runs `gemmrepro COMMAND PATH OPTIONS`. Ctrl-C ends it, and its workers with it."""
    try:
        process = subprocess.Popen(
            [str(_files.program()), command, str(path), *_flags(options)],
            stdin=subprocess.DEVNULL,
            stdout=subprocess.PIPE,
            stderr=subprocess.PIPE,
            env=_environment(),
            encoding="utf-8",
            errors="replace",
        )
    except OSError as error:
        raise CommandError(f"gemmrepro cannot be started: {error}") from error
    with process:
        try:
            stdout, stderr = process.communicate()
        except BaseException:
            process.kill()
            process.wait()
            raise
    messages = tuple(re.sub("^gemmrepro: ", "", line) for line in stderr.splitlines() if line)
    return Output(process.returncode, stdout, messages)


def text_of(command: str, path: Path, options: Mapping[str, Option]) -> str:
    """What a command that judges no run prints."""
    output = run(command, path, options)
    if output.status != PASSED:
        raise output.error()
    return output.stdout.rstrip("\n")
