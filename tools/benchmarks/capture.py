"""Measures what recording costs. Each ± is a standard error over processes."""

import contextlib
import functools
import itertools
import os
import shutil
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator
from pathlib import Path
from statistics import mean, median

from .commands import BUILD, PROGRAM
from .workers import Command, Worker, WorkerError, mean_ratio, take_turns

Row = tuple[str, str, str, str]

PROCESSES = 3
LOOPS = {
    "sgemm": "`cublasSgemm` 32³",
    "matmul": "`cublasLtMatmul` f16 64³",
    "prepared_sgemm": "`cublasSgemm` after setting stream and workspace",
    "chosen_matmul": "`cublasLtMatmul` after a heuristic query",
}
AUDITED = {
    "generation": "`generate()` of 16 tokens with a KV cache",
    "new_lengths": "training with a new length at every step",
}
TORCH_MODES = {
    "`record`": "record",
    "`record --nan`": "nan=1",
    "`record --verify`": "verify=1",
    "`record --guard`": "guard=1",
    "`record --trace`": "trace=1",
    "`record --verify --verify-budget 100`": "verify=1,verify-budget=100",
}


def _pytorch_job(workload: str) -> Command:
    return [sys.executable, "-m", "tools.benchmarks.training_step", workload]


class Recording:
    def __init__(self, scratch: Path) -> None:
        self.scratch = scratch
        self.loops = [BUILD / "benchmarks/calls"]

    def recorded(self, command: Command, options: str = "", out: str = "") -> Command:
        out = out or tempfile.mkdtemp(dir=self.scratch)
        return [PROGRAM, "record", "--out", out, *options.split(), "--", *command]

    def _check_direct_calls_are_not_hooked(self) -> None:
        out = tempfile.mkdtemp(dir=self.scratch)
        with Worker(self.recorded(self.loops, "--all", out)) as worker:
            for loop in LOOPS:
                worker.ask(f"{loop} direct 1")
        if any(Path(out).glob("*.gemmrepro")):
            raise WorkerError("this cuBLAS calls its own hooked functions: the baseline is unfair")

    def calls(self) -> Iterator[Row]:
        """Blocks of hooked and direct calls, alternating inside each recorded process."""
        self._check_direct_calls_are_not_hooked()
        pairs: dict[str, list[tuple[float, float]]] = {loop: [] for loop in LOOPS}
        for _ in range(PROCESSES):
            with Worker(self.recorded(self.loops)) as worker:
                turns = {
                    (loop, route): functools.partial(worker.ask, f"{loop} {route} 500")
                    for loop in LOOPS
                    for route in ("hooked", "direct")
                }
                take_turns(turns, 0.2)
                samples = take_turns(turns, 3)
            for loop in LOOPS:
                hooked, direct = samples[loop, "hooked"], samples[loop, "direct"]
                ratio = median(x / y for x, y in zip(hooked, direct, strict=True))
                pairs[loop].append((median(direct), ratio))
        for loop, label in LOOPS.items():
            bare, ratios = mean(x for x, _ in pairs[loop]), [x for _, x in pairs[loop]]
            cost = bare * (mean(ratios) - 1)
            yield label, "bare", f"{bare * 1e6:.2f} µs", "1x"
            yield label, "`record`", f"{cost * 1e6:+.2f} µs", mean_ratio(ratios)

    def rivals(self) -> Iterator[Row]:
        """The same loops under other tools, in processes side by side."""
        lt_log = {"CUBLASLT_LOG_LEVEL": "2", "CUBLASLT_LOG_FILE": f"{self.scratch}/lt.log"}
        log = {"CUBLAS_LOGINFO_DBG": "1", "CUBLAS_LOGDEST_DBG": f"{self.scratch}/classic.log"}
        modes: dict[str, tuple[Command, dict[str, str]]] = {
            "bare": (self.loops, {}),
            "`record`": (self.recorded(self.loops), {}),
            "`CUBLASLT_LOG_LEVEL=2`": (self.loops, lt_log),
            "`CUBLAS_LOGINFO_DBG=1`": (self.loops, log),
        }
        if sanitizer := shutil.which("compute-sanitizer"):
            modes["compute-sanitizer"] = ([sanitizer, *self.loops], {})
        else:
            yield "all loops", "compute-sanitizer", "not on the PATH", ""
        loops = ("sgemm", "matmul")
        with contextlib.ExitStack() as stack:
            workers = {mode: stack.enter_context(Worker(*how)) for mode, how in modes.items()}
            turns = {
                (loop, mode): functools.partial(worker.ask, f"{loop} hooked 500")
                for loop in loops
                for mode, worker in workers.items()
            }
            take_turns(turns, 0)
            for worker in workers.values():
                worker.pin()
            samples = take_turns(turns, 6)
        for (loop, mode), values in samples.items():
            ratio = f"{median(values) / median(samples[loop, 'bare']):.2f}x"
            yield f"{LOOPS[loop]}, one process each", mode, f"{median(values) * 1e6:.1f} µs", ratio

    @staticmethod
    def _calls_in_a_step(worker: Worker, mode: str) -> float:
        before = worker.ask("calls")
        worker.ask(f"{mode} 0")
        return worker.ask("calls") - before

    def _paired_steps(self, worker: Worker, mode: str) -> tuple[float, float]:
        """Means, not medians: --verify spends its budget on a few of the steps."""
        turns = {x: functools.partial(worker.ask, f"{x} 0.05") for x in ("bare", mode)}
        take_turns(turns, 0.3)
        samples = take_turns(turns, 1 if "100" in mode else 6)
        return mean(samples["bare"]), mean(samples[mode])

    def torch(self) -> Iterator[Row]:
        return self._steps("fixed_shapes")

    def large(self) -> Iterator[Row]:
        return self._steps("large")

    def lengths(self) -> Iterator[Row]:
        """A new length at each large step. A second process finds the first one's passes."""
        rounds = 50
        ratios: dict[str, list[float]] = {"a cold cache": [], "a warm cache": []}
        for _ in range(PROCESSES):
            mode = f"guard=1,verify=1,no-cache=0,cache={tempfile.mkdtemp(dir=self.scratch)}"
            with contextlib.ExitStack() as stack:
                command = _pytorch_job("large_new_lengths")
                workers = [stack.enter_context(Worker(self.recorded(command))) for _ in ratios]
                for worker in workers:
                    worker.ask("calls")
                for worker, of_cache in zip(workers, ratios.values(), strict=True):
                    # The first rounds load kernels.
                    pairs = [
                        [worker.ask(f"{x} 0") for x in ("bare", mode)] for _ in range(5 + rounds)
                    ][5:]
                    bare, ours = (mean(times) for times in zip(*pairs, strict=True))
                    of_cache.append(ours / bare)
        for cache, values in ratios.items():
            yield (
                "a new length at every step",
                "`record --guard --verify`",
                cache,
                mean_ratio(values),
            )

    def _steps(self, workload: str) -> Iterator[Row]:
        """Steps with and without the hooks, alternating inside each recorded process."""
        script = _pytorch_job(workload)
        with contextlib.ExitStack() as stack:
            workers = [stack.enter_context(Worker(self.recorded(script))) for _ in range(PROCESSES)]
            if any(self._calls_in_a_step(worker, "bare") for worker in workers):
                raise WorkerError("this PyTorch still reaches the hooks: the baseline is unfair")
            label = f"PyTorch step of {self._calls_in_a_step(workers[0], 'record'):.0f} GEMMs"
            for name, mode in TORCH_MODES.items():
                pairs = [self._paired_steps(worker, mode) for worker in workers]
                bare, ours = (1000 * mean(times) for times in zip(*pairs, strict=True))
                cost = f"{ours - bare:+.3f} ms on {bare:.2f}"
                yield label, name, cost, mean_ratio([y / x for x, y in pairs])

    def _audit_in_one_process(self, worker: Worker) -> tuple[float, float]:
        """The time of writing the first thousand files is part of it."""
        for _ in range(10):
            if self._calls_in_a_step(worker, "bare"):
                raise WorkerError("this PyTorch still reaches the hooks: the baseline is unfair")
        turns = {x: functools.partial(worker.ask, f"{x} 0") for x in ("bare", "all=1")}
        samples = take_turns(turns, 4)
        return mean(samples["bare"]), mean(samples["all=1"])

    def audit(self) -> Iterator[Row]:
        """`--all` on jobs whose shapes never come back, measured as `torch` is."""
        with contextlib.ExitStack() as stack:
            workers = {
                label: [
                    stack.enter_context(Worker(self.recorded(_pytorch_job(workload))))
                    for _ in range(PROCESSES)
                ]
                for workload, label in AUDITED.items()
            }
            for worker in itertools.chain(*workers.values()):
                worker.ask("calls")
            for label, same in workers.items():
                pairs = [self._audit_in_one_process(worker) for worker in same]
                bare, ours = (1000 * mean(times) for times in zip(*pairs, strict=True))
                cost = f"{ours - bare:+.3f} ms on {bare:.2f}"
                yield label, "`record --all`", cost, mean_ratio([y / x for x, y in pairs])

    def launches(self) -> Iterator[Row]:
        """What the hook adds to a kernel's launch from Python, measured as `calls` is."""
        added = []
        for _ in range(PROCESSES):
            command = [sys.executable, "-m", "tools.benchmarks.launches"]
            with Worker(self.recorded(command)) as worker:
                turns = {x: functools.partial(worker.ask, f"{x} 500") for x in ("hooked", "direct")}
                take_turns(turns, 0.2)
                samples = take_turns(turns, 1.5)
            pairs = zip(samples["hooked"], samples["direct"], strict=True)
            added.append((median(x - y for x, y in pairs), median(samples["direct"])))
        cost, bare = (mean(times) for times in zip(*added, strict=True))
        label = "`cuLaunchKernel` under 20 Python frames"
        yield (
            label,
            "`record`",
            f"{cost * 1e9:+.0f} ns on {bare * 1e6:.2f} µs",
            mean_ratio([1 + x / y for x, y in added]),
        )

    def startup(self) -> Iterator[Row]:
        def run(command: Command, **env: str) -> float:
            start = time.perf_counter()
            subprocess.run(command, env=os.environ | env, stderr=subprocess.DEVNULL, check=True)
            return time.perf_counter() - start

        true = ["/bin/true"]
        library, recorded = str(BUILD / "lib/libgemmrepro.so"), self.recorded(true)
        turns = {
            "bare": lambda: run(true),
            "each process under `record`": lambda: run(
                true, LD_PRELOAD=library, GEMMREPRO_OUT=str(self.scratch)
            ),
            "`record` itself, once a run": lambda: run(recorded),
        }
        times = {mode: median(x) for mode, x in take_turns(turns, 2).items()}
        bare = times.pop("bare")
        yield "`/bin/true`", "bare", f"{bare * 1e3:.2f} ms", "1x"
        for mode, seconds in times.items():
            yield "`/bin/true`", mode, f"{(seconds - bare) * 1e3:+.2f} ms", f"{seconds / bare:.2f}x"

    def memory(self) -> Iterator[Row]:
        """After 2,000 real products, the calls are all distinct and empty (m = 0)."""
        with contextlib.ExitStack() as stack:
            bare = stack.enter_context(Worker(self.loops))
            recorded = {
                f"`{f'record {options}'.strip()}`": stack.enter_context(
                    Worker(self.recorded(self.loops, options))
                )
                for options in ("", "--all")
            }
            workers = [bare, *recorded.values()]
            for worker, loop in itertools.product(workers, ("sgemm", "matmul")):
                worker.ask(f"{loop} hooked 1000")
            for millions, more in ((1, 1), (10, 9)):
                for worker in workers:
                    worker.ask(f"empty hooked {more * 1_000_000}")
                base, label = bare.ask("memory"), f"resident memory after {millions} million calls"
                for mode, worker in recorded.items():
                    size = worker.ask("memory")
                    yield label, mode, f"{(size - base) / 1e6:+.1f} MB", f"{size / base:.3f}x"
