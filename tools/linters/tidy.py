"""Runs clang-tidy on what has changed: python -m tools.linters.tidy BUILD SOURCE...

A clean result is remembered under a hash of the source, the project's headers that it includes,
its flags, the configuration and clang-tidy's version.
"""

import hashlib
import json
import os
import re
import shlex
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from .includes import closure_of

CLANG_TIDY = "clang-tidy-19"
# The compiler's input and output, and its precompiled headers, which clang cannot read.
_NOT_FOR_CLANG = re.compile(r" (-o \S+|-c \S+|-include \S*cmake_pch\S*|-Winvalid-pch|-Werror)")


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

    def complaints(self, source: Path) -> str:
        if source not in self.flags:
            return f"{source}: no target of the build compiles it\n"
        stamp = self.stamp_of(source)
        if stamp.exists():
            return ""
        command = [CLANG_TIDY, "--quiet", str(source), "--", *self.flags[source]]
        result = subprocess.run(command, capture_output=True, text=True, check=False)
        if result.returncode != 0:
            return result.stdout or result.stderr or f"{source}: clang-tidy died\n"
        stamp.touch()
        return ""


def main(build: str, *sources: str) -> int:
    linter = Linter(Path(build))
    failures = 0
    with ThreadPoolExecutor(len(os.sched_getaffinity(0))) as pool:
        for text in pool.map(linter.complaints, (Path(source).resolve() for source in sources)):
            print(text, end="", flush=True)
            failures += bool(text)
    print(f"clang-tidy: {len(sources) - failures} of {len(sources)} files are clean")
    return int(failures > 0)


if __name__ == "__main__":
    sys.exit(main(*sys.argv[1:]))
