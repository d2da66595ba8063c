"""Measures `diff` on long traces. It needs no GPU, but 1 GB of disk."""

import json
import subprocess
import time
from collections.abc import Iterator
from pathlib import Path

from .commands import BUILD, PROGRAM, output_of, seconds_of
from .peak_memory import peak_bytes_until_exit

GEMMS = 10_000_000
KINDS = {
    "last": "that differ in the last GEMM",
    "disturbed": "with extra and swapped calls too",
    "wider": "of two batch sizes",
}


def _diff(first: Path, second: Path) -> str:
    start = time.perf_counter()
    command: list[str | Path] = [PROGRAM, "diff", "--json", first, second]
    report = first.with_suffix(".json")
    with report.open("wb") as output, subprocess.Popen(command, stdout=output) as process:
        peak = peak_bytes_until_exit(process)
    seconds, reading = time.perf_counter() - start, seconds_of("md5sum", first, second)
    [found] = json.loads(report.read_bytes())["traces"]["processes"]
    return (
        f"{seconds:.1f} s, {seconds / reading:.1f} times md5sum of both; {peak / 1e6:.0f} MB; "
        f"{found['equal'] + found['equal_in_first_row']:,} lined up"
    )


def traces(scratch: Path) -> Iterator[str]:
    first, second = scratch / "first.gemmtrace", scratch / "second.gemmtrace"
    output_of(BUILD / "benchmarks/traces", first, GEMMS, "plain")
    yield f"a trace of {GEMMS:,} GEMMs: {first.stat().st_size / GEMMS:.1f} bytes for each"
    for kind, label in KINDS.items():
        output_of(BUILD / "benchmarks/traces", second, GEMMS, kind)
        yield f"diff of two {label}: {_diff(first, second)}"
