"""Measures commands on many small bundles: `corpus`, which needs a GPU, and `inspect`."""

import contextlib
import itertools
import json
import random
import shutil
import subprocess
import sys
import time
from collections.abc import Iterator
from pathlib import Path
from statistics import median

from .commands import PROGRAM, ROOT, children_of, output_of, seconds_of
from .peak_memory import peak_bytes, peak_bytes_until_exit

TYPES = ("Half", "BFloat16", "float", "double")


def _fill(folder: Path, rows: list[str]) -> None:
    for start in range(0, len(rows), 1000):
        text = folder.with_suffix(".csv")
        text.write_text("".join(rows[start : start + 1000]))
        output_of(PROGRAM, "import", text, "--out", folder / str(start))


def _rows(count: int) -> list[str]:
    """Distinct calls with m, n and k from 8 to 128, as PyTorch's TunableOp lists them."""
    sides = range(8, 129, 8)
    calls = list(itertools.product(TYPES, ("nn", "tn", "nt"), sides, sides, sides))
    return [
        f"GemmTunableOp_{kind}_{trans.upper()},{trans}_{m}_{n}_{k}_ld_"
        f"{k if trans[0] == 't' else m}_{n if trans[1] == 't' else k}_{m},Default,0.01\n"
        for kind, trans, m, n, k in random.Random(0).sample(calls, count)
    ]


def _measure(folder: Path) -> tuple[float, int, int]:
    """Seconds, and the peak memory of the program and of its largest worker."""
    start, own, worker = time.perf_counter(), 0, 0
    command: list[str | Path] = [PROGRAM, "corpus", folder, "--junit", folder.with_suffix(".xml")]
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as process:
        while process.poll() is None:
            with contextlib.suppress(OSError, IndexError):
                own = max(own, peak_bytes(process.pid))
                worker = max([worker, *map(peak_bytes, children_of(process.pid))])
            time.sleep(0.01)
        if process.returncode != 0:
            sys.exit(process.communicate()[0])
    return time.perf_counter() - start, own, worker


def corpus(scratch: Path) -> Iterator[str]:
    for count in (1000, 10_000):
        folder = scratch / f"corpus{count}"
        _fill(folder, _rows(count))
        some = itertools.islice(folder.rglob("*.gemmrepro"), 3)
        alone = median(seconds_of(PROGRAM, "replay", bundle) for bundle in some)
        seconds, own, worker = _measure(folder)
        yield (
            f"corpus of {count:,}: {seconds:.1f} s, {seconds / count / alone:.4f} times a `replay` "
            f"of each; {own / 1e6:.0f} MB, and {worker / 1e6:.0f} MB in a worker"
        )


def inbox(scratch: Path) -> Iterator[str]:
    """Copies of the project's own small bundles, with their real machines and findings."""
    count = 10_000
    originals = [x for x in sorted(ROOT.glob("corpus/*/*.gemmrepro")) if x.stat().st_size < 20_000]
    for number, original in zip(range(count), itertools.cycle(originals)):
        shutil.copy(original, scratch / f"{number}.gemmrepro")
    if json.loads(output_of(PROGRAM, "inspect", scratch, "--json"))["bundles"] != count:
        sys.exit("inspect did not read every bundle")
    ours = median(seconds_of(PROGRAM, "inspect", scratch) for _ in range(3))
    bare = median(seconds_of("md5sum", *scratch.iterdir()) for _ in range(3))
    with subprocess.Popen([PROGRAM, "inspect", scratch], stdout=subprocess.DEVNULL) as process:
        peak = peak_bytes_until_exit(process)
    yield (
        f"inspect of {count:,} bundles: {ours:.2f} s, {ours / bare:.1f} times md5sum of them; "
        f"{peak / 1e6:.0f} MB"
    )
