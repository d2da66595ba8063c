"""Checks that includes point one way: python -m tools.linters.layers FILE..."""

import sys
from pathlib import Path

from .includes import includes_of

# What the files of a folder may include.
ALLOWED = {
    "core/": ("core/",),
    "proto/": ("core/", "proto/"),
    "capture/journal/": ("core/", "proto/", "capture/journal/"),
    "capture/": ("core/", "proto/", "capture/", "gemmrepro/"),
    "replay/": ("core/", "proto/", "capture/journal/", "replay/"),
    "tests/sim/": ("tests/sim/",),
}


def violations(file: str) -> list[str]:
    layer = next((folder for folder in ALLOWED if file.startswith(folder)), None)
    if layer is None:
        return []
    return [
        f'{file}: includes "{name}", but {layer} may include only {", ".join(ALLOWED[layer])}'
        for name in includes_of(Path(file))
        if ".." in name or not name.startswith(ALLOWED[layer])
    ]


def main(files: list[str]) -> int:
    found = [line for file in files for line in violations(file)]
    for line in found:
        print(line)
    return int(bool(found))


if __name__ == "__main__":
    sys.exit(main(sys.argv[1:]))
