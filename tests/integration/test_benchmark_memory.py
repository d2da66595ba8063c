"""The benchmarks' measure of memory."""

import subprocess
import sys

from tools.benchmarks.peak_memory import peak_bytes

MEGABYTE = 10**6


def test_a_peak_has_what_the_child_has_freed_and_nothing_of_its_parent():
    held_by_parent = b"x" * (200 * MEGABYTE)
    program = f"len(b'x' * {50 * MEGABYTE}); print(flush=True); input()"
    with subprocess.Popen(
        [sys.executable, "-c", program], stdin=subprocess.PIPE, stdout=subprocess.PIPE
    ) as child:
        child.stdout.readline()
        peak = peak_bytes(child.pid)
        child.communicate(b"\n")
    assert 50 * MEGABYTE < peak < len(held_by_parent) / 2
