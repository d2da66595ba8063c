"""Measures `hunt`: its rate, what a fault costs it, and its memory."""

import json
import re
import subprocess
import time
from collections.abc import Iterator
from pathlib import Path
from statistics import median

from .commands import BUILD, PROGRAM, children_of, output_of
from .workers import Worker


def _command(scratch: Path, *options: object) -> list[str]:
    arguments = ["--json", "--seed", 1, "--budget", 0, "--out", scratch, *options]
    return list(map(str, [PROGRAM, "hunt", *arguments]))


def hunt(scratch: Path) -> Iterator[str]:
    with Worker([BUILD / "benchmarks/calls"]) as worker:
        launch = median(worker.ask("matmul direct 500") for _ in range(20))
    report = json.loads(
        output_of(*_command(scratch, "--seconds", 30, "--max-size", 64), allowed=(0, 1))
    )
    coverage = report["coverage"]
    for label, seconds in (
        ("in all", report["seconds"]),
        ("surveying", coverage["seconds_surveying"]),
    ):
        rate = coverage["runs_checked"] / seconds
        yield (
            f"hunt of sizes up to 64, {label}: {rate:,.0f} checked runs a second, each "
            f"{1 / rate / launch:.1f}x one repeated launch of {launch * 1e6:.1f} µs"
        )
    if lost := coverage["workers_lost"]:
        yield f"each of {lost} faults cost the surveys {coverage['seconds_lost'] / lost:.3f} s"


def _resident_megabytes(pid: int) -> float:
    sizes = re.findall(r"VmRSS:\s*(\d+)", Path(f"/proc/{pid}/status").read_text())
    return sum(map(int, sizes)) / 1000


def _largest_worker(pid: int) -> float:
    return max(map(_resident_megabytes, children_of(pid)), default=0)


def hunt_memory(scratch: Path) -> Iterator[str]:
    samples = []
    command = _command(scratch, "--calls", 1_000_000, "--max-size", 16)
    with subprocess.Popen(command, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL) as process:
        while process.poll() is None:
            try:
                samples.append((_resident_megabytes(process.pid), _largest_worker(process.pid)))
            except OSError:
                continue  # A thread or a worker has just ended.
            time.sleep(0.5)
    tenth = max(len(samples) // 10, 1)
    for index, name in enumerate(("the program", "its largest worker")):
        early, late = (
            median(x[index] for x in part)
            for part in (samples[tenth : 2 * tenth], samples[-tenth:])
        )
        yield (
            f"a million calls, {name}: {early:.1f} MB early and {late:.1f} MB at the end, "
            f"{late / early:.2f}x"
        )
