"""Runs tests/programs/job.cc, whose header lists its steps."""

import contextlib
import json
import os
import subprocess
from pathlib import Path

from tests.support.recordings import program, started, wait_until


def job(stack, steps):
    return [program(stack, "job"), *steps.split()]


def recorded(stack, command, *options):
    """The command under `record`, with its bundles in "out"."""
    return [stack.program, "record", "--out", "out", *options, "--", *command]


def record_job(stack, steps, *options, env=None):
    env = {"JOB_FOLDER": "out", **(env or {})}
    return stack.run(*recorded(stack, job(stack, steps), *options), env=env)


@contextlib.contextmanager
def waiting(stack, command, env=None, **options):
    """The process, once its job has come to the step "await"."""
    env = {"JOB_FOLDER": "out", **(env or {})}
    with started(stack, *command, env=env, stdin=subprocess.PIPE, **options) as process:
        # cuBLAS prints its complaints there too.
        assert "waiting\n" in iter(process.stdout.readline, "")
        yield process


def go_on(process):
    with contextlib.suppress(BrokenPipeError):
        os.write(process.stdin.fileno(), b"\n")


def family_of(pid):
    """A process and all its descendants."""
    found = subprocess.run(["pgrep", "-P", str(pid)], capture_output=True, check=False).stdout
    return [pid, *(x for child in found.split() for x in family_of(int(child)))]


def has_ended(pid):
    """Its first thread is a zombie long before the last has given up a real GPU's context."""
    try:
        status = Path(f"/proc/{pid}/status").read_text()
    except OSError:
        return True
    return "State:\tZ" in status and "Threads:\t1\n" in status


def kinds_in(folder):
    """What the names of the bundles say happened, sorted. A selected call is an empty word."""
    names = [path.stem.split("-rank")[0].split("-") for path in folder.glob("*.gemmrepro")]
    return sorted(next((x for x in parts[1:-1] if x[:1].isalpha()), "") for parts in names)


def hidden_in(folder):
    return list(folder.glob(".*"))


def await_tidy(folder):
    wait_until(lambda: not hidden_in(folder))


def summary_of(stack, name="summary.json"):
    return json.loads((stack.folder / name).read_text())


def counts_of(omissions):
    return {omission["kind"]: omission["count"] for omission in omissions}
