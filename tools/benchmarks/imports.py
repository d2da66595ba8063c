"""How fast, and in how much memory, `gemmrepro import` reads long logs from a pipe."""

import os
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator
from pathlib import Path

from .commands import PROGRAM, ROOT
from .peak_memory import peak_bytes, peak_bytes_until_exit

LOGS = ["torch-lt2.log", "torch-lt5.log", "torch-cublas.log"]


def _cpu_seconds_of_children() -> float:
    times = os.times()
    return times.children_user + times.children_system


def measure(sample: bytes, size: int) -> str:
    chunk = sample * (2**20 // len(sample) + 1)
    repeats = -(-size // len(chunk))
    with tempfile.TemporaryDirectory() as out:
        start, cpu_before = time.monotonic(), _cpu_seconds_of_children()
        command: list[str | Path] = [PROGRAM, "import", "-", "--out", out]
        with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.DEVNULL) as process:
            assert process.stdin is not None
            for _ in range(repeats):
                process.stdin.write(chunk)
            # Once its input ends, it may exit before it is looked at again.
            peak = peak_bytes(process.pid)
            process.stdin.close()
            peak = max(peak, peak_bytes_until_exit(process))
        seconds = time.monotonic() - start
        cpu_seconds = _cpu_seconds_of_children() - cpu_before
    if process.returncode != 0:
        sys.exit("the import failed")
    megabytes = repeats * len(chunk) / 1e6
    return (
        f"{megabytes / seconds:.0f} MB/s, {megabytes / cpu_seconds:.0f} MB "
        f"per CPU second, {peak / 1e6:.0f} MB of memory"
    )


def imports(_: Path) -> Iterator[str]:
    for name in LOGS:
        sample = (ROOT / "tests/data/pasted" / name).read_bytes()
        yield f"import of 1 GB like {name}: {measure(sample, 10**9)}"
