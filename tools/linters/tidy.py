"""Runs clang-tidy on what has changed: python -m tools.linters.tidy BUILD SOURCE...

A clean result is remembered under a hash of the source, the project's headers that it includes,
its flags, the configuration and clang-tidy's version. Most of a run's time goes into the
libraries' headers, so the sources of a folder are checked in batches, as one file.
"""

import hashlib
import json
import os
import re
import shlex
import subprocess
import sys
import tempfile
from collections import defaultdict
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from .includes import closure_of

CLANG_TIDY = "clang-tidy-19"
UNITED = ("core", "proto", "capture", "replay", "tests/fuzz", "tests/sim", "tests/unit")
BATCH = 16
# GCC's input and output, and its precompiled headers and parameters, which clang cannot read.
_NOT_FOR_CLANG = re.compile(
    r" (-o \S+|-c \S+|-include \S*cmake_pch\S*|--param=\S+|-Winvalid-pch|-Werror)"
)


class Linter:
    def __init__(self, build: Path) -> None:
        self.search_path = [Path.cwd(), Path.cwd() / "capture/include", build / "generated"]
        self.cache = build / "clang-tidy-cache"
        self.cache.mkdir(exist_ok=True)
        version = subprocess.check_output([CLANG_TIDY, "--version"]).splitlines()[0]
        self.salt = version + Path(".clang-tidy").read_bytes()
        self.flags = {
            Path(entry["file"]).resolve(): shlex.split(_NOT_FOR_CLANG.sub("", entry["command"]))[1:]
            for entry in json.loads((build / "compile_commands.json").read_text())
        }

    def stamp_of(self, source: Path) -> Path:
        digest = hashlib.sha256(self.salt + " ".join([str(source), *self.flags[source]]).encode())
        for path in sorted(closure_of(source, self.search_path)):
            digest.update(path.read_bytes())
        return self.cache / digest.hexdigest()

    def batches(self, sources: list[Path]) -> list[list[Path]]:
        """Of the sources that are not known to be clean, the largest first."""
        groups: dict[object, list[Path]] = defaultdict(list)
        for source in sorted(sources):
            if not self.stamp_of(source).exists():
                is_united = any(source.is_relative_to(Path.cwd() / x) for x in UNITED)
                groups[(source.parent, *self.flags[source]) if is_united else source].append(source)
        batches = [x[at : at + BATCH] for x in groups.values() for at in range(0, len(x), BATCH)]
        return sorted(batches, key=len, reverse=True)

    def complaints(self, batch: list[Path]) -> str:
        stamps = [self.stamp_of(source) for source in batch]
        with tempfile.NamedTemporaryFile("w", suffix=".cc", dir=self.cache) as united:
            united.writelines(f'#include "{source}"  // NOLINT\n' for source in batch)
            united.flush()
            file = united.name if len(batch) > 1 else str(batch[0])
            command = [CLANG_TIDY, "--quiet", "--config-file=.clang-tidy", file]
            command += ["--", *self.flags[batch[0]]]
            result = subprocess.run(command, capture_output=True, text=True, check=False)
        if result.returncode != 0:
            return result.stdout or result.stderr or f"{batch[0]}: clang-tidy died\n"
        for stamp in stamps:
            stamp.touch()
        return ""


def main(build: str, *names: str) -> int:
    linter = Linter(Path(build))
    sources = [Path(name).resolve() for name in names]
    for source in sources:
        if source not in linter.flags:
            print(f"{source}: no target of the build compiles it")
    with ThreadPoolExecutor(len(os.sched_getaffinity(0))) as pool:
        known = [source for source in sources if source in linter.flags]
        for text in pool.map(linter.complaints, linter.batches(known)):
            print(text, end="", flush=True)
    clean = sum(linter.stamp_of(source).exists() for source in known)
    print(f"clang-tidy: {clean} of {len(sources)} files are clean")
    return int(clean < len(sources))


if __name__ == "__main__":
    sys.exit(main(*sys.argv[1:]))
