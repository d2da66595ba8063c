"""Many ranks on one machine, each with its own `record --all`, on the simulated stack."""

import contextlib
import resource
from collections.abc import Iterator
from pathlib import Path

from .commands import BUILD, PROGRAM
from .workers import Command, Worker

CALLS = 2000


def _cpu_seconds() -> float:
    usage = resource.getrusage(resource.RUSAGE_CHILDREN)
    return usage.ru_utime + usage.ru_stime


def _cpu_seconds_of_run(out: Path, ranks: int) -> float:
    """All ranks are alive at once, and each makes the same distinct calls twice."""
    calls = BUILD / "benchmarks/calls"
    command: Command = [PROGRAM, "record", "--all", "--out", out, "--", calls]
    env = {"LD_LIBRARY_PATH": str(BUILD / "sim"), "MASTER_PORT": "29500"}
    before = _cpu_seconds()
    with contextlib.ExitStack() as stack:
        workers = [
            stack.enter_context(Worker(command, env | {"RANK": str(rank)})) for rank in range(ranks)
        ]
        for request in ("memory", f"empty hooked {CALLS}", "again", f"empty hooked {CALLS}"):
            for worker in workers:
                worker.send(request)
            for worker in workers:
                worker.receive()
        for worker in workers:
            worker.finish()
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
