"""Many ranks on one machine, each with its own `record --all`, on the simulated stack."""

import os
import resource
import subprocess
from collections.abc import Iterator
from pathlib import Path
from subprocess import DEVNULL, PIPE

from .commands import BUILD, PROGRAM
from .workers import WorkerError

CALLS = 2000


def _cpu_seconds() -> float:
    usage = resource.getrusage(resource.RUSAGE_CHILDREN)
    return usage.ru_utime + usage.ru_stime


def _cpu_seconds_of_run(out: Path, ranks: int) -> float:
    """All ranks are alive at once, and each makes the same distinct calls twice."""
    steps = ["await", f"shapes:{CALLS}", f"shapes:{CALLS}", "await"]
    job = [str(BUILD / "tests/programs/job"), *steps]
    command = [str(PROGRAM), "record", "--all", "--out", str(out), "--", *job]
    env = os.environ | {"LD_LIBRARY_PATH": str(BUILD / "sim"), "MASTER_PORT": "29500"}
    before = _cpu_seconds()
    processes = [
        subprocess.Popen(
            command,
            env=env | {"RANK": str(rank)},
            stdin=PIPE,
            stdout=PIPE,
            stderr=DEVNULL,
            bufsize=0,
        )
        for rank in range(ranks)
    ]
    pipes = [(x.stdin, x.stdout) for x in processes if x.stdin and x.stdout]
    for _stage in range(steps.count("await")):
        if any(output.readline() != b"waiting\n" for _, output in pipes):
            raise WorkerError("a rank ended early")
        for to_rank, _ in pipes:
            to_rank.write(b"\n")
    for process in processes:
        process.communicate()
    return _cpu_seconds() - before


def ranks(scratch: Path) -> Iterator[str]:
    _, most_files = resource.getrlimit(resource.RLIMIT_NOFILE)
    resource.setrlimit(resource.RLIMIT_NOFILE, (most_files, most_files))
    seconds = {count: _cpu_seconds_of_run(scratch / str(count), count) for count in (64, 512)}
    for count, spent in seconds.items():
        files = len(list((scratch / str(count)).iterdir()))
        yield (
            f"{count} ranks with {CALLS:,} distinct calls: {spent:.1f} s of CPU, "
            f"{spent / seconds[64]:.1f}x; {files:,} files"
        )
