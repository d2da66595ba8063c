"""What `record --log` costs, against cuBLASLt writing the same log to a file that nobody reads."""

import contextlib
import functools
import json
import os
from collections.abc import Iterator
from pathlib import Path
from statistics import median

from .commands import BUILD, PROGRAM, children_of
from .peak_memory import peak_bytes
from .workers import Command, Worker, WorkerError, mean_ratio, take_turns

PROCESSES = 5
SECONDS = 12
CALLS = 1000
LONG_RUN = 100_000
LOOPS = {
    "sgemm": "`cublasSgemm` 32³",
    "matmul": "`cublasLtMatmul` f16 64³",
    "chosen_matmul": "`cublasLtMatmul` after a heuristic query",
}


def _cpu_seconds(pid: int) -> float:
    return int(Path(f"/proc/{pid}/schedstat").read_text().split()[0]) / 1e9


def _pin(worker: Worker, *, is_recorded: bool) -> None:
    """All jobs share one core, since cores differ in speed. `record` itself gets the others."""
    *others, core = sorted(os.sched_getaffinity(0))
    for job in children_of(worker.pid) if is_recorded else [worker.pid]:
        os.sched_setaffinity(job, [core])
    if is_recorded and others:
        os.sched_setaffinity(worker.pid, others)


def _start(mode: str, folder: Path) -> Worker:
    folder.mkdir()
    loops: Command = [BUILD / "benchmarks/calls"]
    if mode == "record":
        options: Command = ["--log", "--out", folder / "out", "--summary", folder / "summary.json"]
        return Worker([PROGRAM, "record", *options, "--", *loops], {"TMPDIR": str(folder)})
    log = {"CUBLASLT_LOG_LEVEL": "5", "CUBLASLT_LOG_FILE": str(folder / "log")}
    return Worker(loops, log if mode == "log" else {})


def log(scratch: Path) -> Iterator[str]:
    keys = [(mode, i) for mode in ("bare", "log", "record") for i in range(PROCESSES)]
    watched = scratch / "record0"
    with contextlib.ExitStack() as stack:
        workers = {x: stack.enter_context(_start(x[0], scratch / f"{x[0]}{x[1]}")) for x in keys}
        turns = {
            (loop, *key): functools.partial(worker.ask, f"{loop} direct {CALLS}")
            for loop in LOOPS
            for key, worker in workers.items()
        }
        take_turns(turns, 0)
        for (mode, _), worker in workers.items():
            _pin(worker, is_recorded=mode == "record")
        take_turns(turns, 0)
        recorder = workers["record", 0]
        early = peak_bytes(recorder.pid) / 1e6
        samples = take_turns(turns, SECONDS)
        before = _cpu_seconds(recorder.pid)
        recorder.ask(f"sgemm direct {LONG_RUN}")
        reading = (_cpu_seconds(recorder.pid) - before) / LONG_RUN
        late = peak_bytes(recorder.pid) / 1e6
        [file] = map(os.stat, watched.glob("gemmrepro-log-*/*.*"))
    summary = json.loads((watched / "summary.json").read_text())
    if any(x["kind"] == "log_incomplete" for x in summary["unchecked"]):
        raise WorkerError("`record` skipped part of the log, so the comparison is unfair")

    for loop, name in LOOPS.items():
        times = {key: median(samples[loop, *key]) for key in keys}
        bare, alone, recorded = (
            1e6 * median(times[mode, i] for i in range(PROCESSES))
            for mode in ("bare", "log", "record")
        )
        ratio = mean_ratio([times["record", i] / times["log", i] for i in range(PROCESSES)])
        yield (
            f"{name}: {bare:.1f} µs bare, {alone:.1f} µs under the log, "
            f"{recorded:.1f} µs under `record --log`, {ratio}"
        )
    yield (
        f"`record --log` of {summary['gemms']:,} GEMMs, a log of {file.st_size / 1e6:.0f} MB: "
        f"{file.st_blocks * 512 / 1e6:.1f} MB on disk, peak memory {early:.1f} MB at the start and "
        f"{late:.1f} MB at the end, {1e6 * reading:.1f} µs of its own CPU for each `cublasSgemm`"
    )
