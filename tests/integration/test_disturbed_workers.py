"""A worker that is killed or suspended from outside is replaced, and cuBLAS is not blamed."""

import contextlib
import json
import os
import signal
from pathlib import Path

import pytest

from tests.support.cases import SGEMM
from tests.support.recordings import children_of, started, wait_until
from tests.support.timing import hang_file, quick_hangs

pytestmark = pytest.mark.simulated
TIMEOUT = 1000


@contextlib.contextmanager
def replaying(stack, env):
    [bundle] = stack.record(SGEMM, "--all").bundles
    command = (stack.program, "replay", bundle, "--json", "--timeout", TIMEOUT)
    with started(stack, *command, env=env) as process:
        yield process


def worker_in_a_call(stack, process, earlier=()):
    """Waits for a new worker whose call has begun to hang, so a signal is sure to hit a trial."""
    wait_until(lambda: set(children_of(process.pid)) - set(earlier))
    [worker] = set(children_of(process.pid)) - set(earlier)
    # Only a call that is hanging now makes the file grow.
    wait_until(hang_file(stack).exists)
    size = hang_file(stack).stat().st_size
    wait_until(lambda: hang_file(stack).stat().st_size > size)
    return worker


def is_stopped(pid):
    threads = Path(f"/proc/{pid}/task").iterdir()
    return all("State:\tT" in (thread / "status").read_text() for thread in threads)


@pytest.mark.parametrize("number", [signal.SIGKILL, signal.SIGTERM])
def test_a_worker_that_is_always_killed_decides_nothing(stack, number):
    env = {"SIM_BUGS": "host_hang", "SIM_HANG_FILE": hang_file(stack)}
    with replaying(stack, env) as process:
        killed = []
        for _ in range(3):
            killed.append(worker_in_a_call(stack, process, killed))
            os.kill(int(killed[-1]), number)
        report = json.loads(process.communicate()[0])
    assert (report["exit_code"], report["verdict"]["cause"]) == (125, "undetermined")
    assert f"killed from outside, by {number.name}" in report["outcome"]["reason"]


def test_a_worker_that_is_always_suspended_is_no_hang(stack):
    clock = stack.folder / "clock"
    clock.touch()
    env = {**quick_hangs(stack), "SIM_CLOCK_FILE": clock, "SIM_BUGS": "host_hang"}
    with replaying(stack, env) as process:
        suspended = []
        for _ in range(3):
            suspended.append(worker_in_a_call(stack, process, suspended))
            os.kill(int(suspended[-1]), signal.SIGSTOP)
            wait_until(lambda: is_stopped(suspended[-1]))
            os.truncate(clock, (TIMEOUT + 1) * len(suspended))
        report = json.loads(process.communicate()[0])
    assert (report["exit_code"], report["verdict"]["cause"]) == (125, "undetermined")
    assert "suspended from outside" in report["outcome"]["reason"]
