"""Measures what recording costs: python -m tools.benchmarks.capture [PART...]

Prints a Markdown table. All parts but `startup` need a GPU, and `torch` needs PyTorch.
Each ± is a standard error over processes.
"""

import argparse
import contextlib
import functools
import json
import os
import shutil
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator
from pathlib import Path
from statistics import mean, median, stdev

from .workers import Command, Worker, WorkerError, ratio_of, take_turns

Row = tuple[str, str, str, str]

LOOPS = {
    "sgemm": "`cublasSgemm` 32³",
    "matmul": "`cublasLtMatmul` f16 64³",
    "prepared_sgemm": "`cublasSgemm` after setting stream and workspace",
    "chosen_matmul": "`cublasLtMatmul` after a heuristic query",
}
TORCH_MODES = ("", "--nan", "--verify", "--verify --verify-budget 100")


class Benchmark:
    def __init__(self, build: Path, scratch: Path, processes: int, scale: float) -> None:
        self.build, self.scratch, self.processes, self.scale = build, scratch, processes, scale
        self.program = build / "bin/gemmrepro"
        self.loops = [build / "benchmarks/calls"]
        self.hook_seconds: dict[str, float] = {}

    def recorded(self, command: Command, options: str = "", out: str = "") -> Command:
        out = out or tempfile.mkdtemp(dir=self.scratch)
        return [self.program, "record", "--out", out, *options.split(), "--", *command]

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
        for _ in range(self.processes):
            with Worker(self.recorded(self.loops)) as worker:
                turns = {
                    (loop, route): functools.partial(worker.ask, f"{loop} {route} 500")
                    for loop in LOOPS
                    for route in ("hooked", "direct")
                }
                take_turns(turns, 0.2)
                samples = take_turns(turns, 3 * self.scale)
            for loop in LOOPS:
                hooked, direct = samples[loop, "hooked"], samples[loop, "direct"]
                ratio = median(x / y for x, y in zip(hooked, direct, strict=True))
                pairs[loop].append((median(direct), ratio))
        for loop, label in LOOPS.items():
            bare, ratios = mean(x for x, _ in pairs[loop]), [x for _, x in pairs[loop]]
            cost = self.hook_seconds[loop] = bare * (mean(ratios) - 1)
            error = stdev(ratios) / len(ratios) ** 0.5
            yield label, "bare", f"{bare * 1e6:.2f} µs", "1x"
            yield label, "`record`", f"{cost * 1e6:+.2f} µs", f"{mean(ratios):.3f}x ± {error:.3f}"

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
            samples = take_turns(turns, 6 * self.scale)
        for (loop, mode), values in samples.items():
            ratio = ratio_of([median(values)], [median(samples[loop, "bare"])])
            yield f"{LOOPS[loop]}, one process each", mode, f"{median(values) * 1e6:.1f} µs", ratio

    def _calls_so_far(self, worker: Worker) -> int:
        worker.send("save")
        report = subprocess.check_output([self.program, "inspect", "--json", worker.receive()])
        return int(json.loads(report)["manifest"]["process"]["calls"])

    def torch(self) -> Iterator[Row]:
        """Means, not medians: --verify spends its budget on a few of the steps."""
        script: Command = [sys.executable, Path(__file__).with_name("training_step.py")]
        modes = {"bare": None} | {f"`{f'record {x}'.strip()}`": x for x in TORCH_MODES}
        with contextlib.ExitStack() as stack:
            workers = {
                (mode, copy): stack.enter_context(
                    Worker(script if options is None else self.recorded(script, options))
                )
                for mode, options in modes.items()
                for copy in range(self.processes)
            }
            for worker in workers.values():
                worker.send("steps 0")
            for worker in workers.values():
                worker.receive()
                worker.pin()
            turns = {key: functools.partial(x.ask, "steps 0.08") for key, x in workers.items()}
            take_turns(turns, 0)
            samples = take_turns(turns, 45 * self.scale)
            counter = workers["`record`", 0]
            before = self._calls_so_far(counter)
            counter.ask("steps 0")
            calls = self._calls_so_far(counter) - before
            for worker in workers.values():
                worker.finish()
        means = {mode: [mean(samples[mode, i]) for i in range(self.processes)] for mode in modes}
        label = "PyTorch training step"
        for mode, values in means.items():
            ratio = "1x" if mode == "bare" else ratio_of(values, means["bare"])
            yield label, mode, f"{mean(values) * 1e3:.2f} ms", ratio
        if self.hook_seconds:
            hook = max(self.hook_seconds.values())
            mode = f"`record`, estimated: {calls} GEMMs at the dearest loop's {hook * 1e6:.2f} µs"
            ratio = f"{1 + calls * hook / mean(means['bare']):.4f}x"
            yield label, mode, f"{calls * hook * 1e3:+.3f} ms", ratio

    def startup(self) -> Iterator[Row]:
        def run(command: Command, **env: str) -> float:
            start = time.perf_counter()
            subprocess.run(command, env=os.environ | env, stderr=subprocess.DEVNULL, check=True)
            return time.perf_counter() - start

        true = ["/bin/true"]
        library, recorded = str(self.build / "lib/libgemmrepro.so"), self.recorded(true)
        turns = {
            "bare": lambda: run(true),
            "each process under `record`": lambda: run(
                true, LD_PRELOAD=library, GEMMREPRO_OUT=str(self.scratch)
            ),
            "`record` itself, once a run": lambda: run(recorded),
        }
        times = {mode: median(x) for mode, x in take_turns(turns, 2 * self.scale).items()}
        bare = times.pop("bare")
        yield "`/bin/true`", "bare", f"{bare * 1e3:.2f} ms", "1x"
        for mode, seconds in times.items():
            yield "`/bin/true`", mode, f"{(seconds - bare) * 1e3:+.2f} ms", f"{seconds / bare:.2f}x"

    def memory(self) -> Iterator[Row]:
        """After 2,000 real products, the calls are all distinct and empty (m = 0)."""
        with Worker(self.loops) as bare, Worker(self.recorded(self.loops)) as recorded:
            for request in ("sgemm hooked 1000", "matmul hooked 1000"):
                bare.ask(request)
                recorded.ask(request)
            for millions, more in ((1, 1), (10, 9)):
                for worker in (bare, recorded):
                    worker.ask(f"empty hooked {more * 1_000_000}")
                base, size = bare.ask("memory"), recorded.ask("memory")
                label = f"resident memory after {millions} million calls"
                yield label, "`record`", f"{(size - base) / 1e6:+.1f} MB", f"{size / base:.3f}x"


def main() -> int:
    parts = ["calls", "rivals", "startup", "memory", "torch"]
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("parts", nargs="*", metavar="PART", help=f"any of {', '.join(parts)}")
    parser.add_argument("--build", type=Path, default=os.environ.get("GEMMREPRO_BUILD", "build"))
    parser.add_argument("--processes", type=int, default=3, help="for each mode (default: 3)")
    parser.add_argument("--scale", type=float, default=1, help="multiplies the time spent")
    options = parser.parse_args()
    if not set(options.parts) <= set(parts) or options.processes < 2:
        parser.error(f"the parts are {', '.join(parts)}, and --processes is at least 2")
    failed = False
    print("| Measured | Mode | Cost | Ratio to bare |\n|---|---|---|---|")
    with tempfile.TemporaryDirectory() as scratch:
        build = options.build.resolve()
        benchmark = Benchmark(build, Path(scratch), options.processes, options.scale)
        for part in (part for part in parts if part in (options.parts or parts)):
            try:
                for row in getattr(benchmark, part)():
                    print("|", " | ".join(row), "|", flush=True)
            except WorkerError as error:
                print(f"{part}: {error}", file=sys.stderr)
                failed = True
    return int(failed)


if __name__ == "__main__":
    sys.exit(main())
