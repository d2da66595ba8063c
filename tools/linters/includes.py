"""Reads the project's own #include lines."""

import functools
import re
from pathlib import Path

_INCLUDE = re.compile(r'^\s*#\s*include\s+"([^"]+)"', re.MULTILINE)


@functools.cache
def includes_of(path: Path) -> list[str]:
    return _INCLUDE.findall(path.read_text())


def closure_of(source: Path, search_path: list[Path]) -> set[Path]:
    """The file and all that it includes in quotes, directly or not."""
    found, pending = {source}, [source]
    while pending:
        path = pending.pop()
        for name in includes_of(path):
            for folder in (path.parent, *search_path):
                if (header := folder / name).is_file() and header not in found:
                    found.add(header)
                    pending.append(header)
    return found
