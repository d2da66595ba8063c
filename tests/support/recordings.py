"""Ways to make and read recordings, which the capture tests share."""

import contextlib
import os
import signal
import subprocess
import threading
import time
from pathlib import Path

from tests.conftest import ROOT

# On the simulated stack: a kernel of the program's own that does no harm.
OTHER_KERNEL = {"step": "raise_fault", "error": 0}
SGEMM, MATMUL = "cublasSgemm_v2", "cublasLtMatmul"


def sgemm(m=8, **more):
    return {"entry": SGEMM, "m": m, "n": 8, "k": 8, **more}


def refused(m=8, **more):
    return sgemm(m, lda=m - 1, **more)


def faulting(m=8, **more):
    """Returns success, and faults on the GPU while the program goes on."""
    return sgemm(m, host=["a"], sync=False, **more)


def program(stack, name):
    return stack.build / "tests/programs" / name


def bundle_of(stack, call, *options, env=None):
    [bundle] = stack.record(call, "--all", *options, env=env).bundles
    return bundle


def in_corpus(name):
    return next((ROOT / "corpus").rglob(f"{name}.gemmrepro"))


def manifest_of(stack, bundle):
    report = stack.json("inspect", bundle)
    assert report["exit_code"] == 0
    return report["manifest"]


def manifests(stack, recording):
    return [manifest_of(stack, bundle) for bundle in recording.bundles]


def only_manifest(stack, recording):
    assert len(recording.bundles) == 1, (recording.bundles, recording.process.stderr)
    return manifest_of(stack, recording.bundles[0])


def subject(manifest):
    return manifest["events"][manifest["subject"]]


def subjects(stack, recording):
    return [subject(manifest) for manifest in manifests(stack, recording)]


def captured(stack, recording):
    """The entry point and m of each bundle's call, sorted."""
    return sorted((x["call"]["entry"], x["call"]["m"]) for x in subjects(stack, recording))


def both_calls(*sizes):
    """What `captured` gives for MakeBothCalls() of tests/programs."""
    return sorted((entry, m) for m in sizes for entry in (SGEMM, MATMUL))


def buffers(call):
    return {buffer["role"]: buffer for buffer in call["buffers"]}


def preloaded(stack, out):
    """The environment that captures with no `record`."""
    return {"LD_PRELOAD": stack.library, "GEMMREPRO_OUT": out}


def children_of(pid):
    return [
        x
        for task in Path(f"/proc/{pid}/task").iterdir()
        for x in (task / "children").read_text().split()
    ]


def wait_until(condition):
    deadline = time.monotonic() + 120
    while not condition():
        assert time.monotonic() < deadline, "it never happened"
        time.sleep(0.01)


@contextlib.contextmanager
def started(stack, *command, env=None, **options):
    """A process in a session of its own, of which nothing outlives the block."""
    streams = {"stdin": subprocess.DEVNULL, "stdout": subprocess.PIPE, "stderr": subprocess.PIPE}
    with subprocess.Popen(
        list(map(str, command)),
        env=stack.environment(env),
        cwd=stack.folder,
        text=True,
        **{"start_new_session": True} | streams | options,
    ) as process:
        # A test that waits for a line that never comes then fails, and does not hang.
        watchdog = threading.Timer(300, os.killpg, (process.pid, signal.SIGKILL))
        watchdog.start()
        try:
            yield process
        finally:
            watchdog.cancel()
            if process.poll() is None:
                os.killpg(process.pid, signal.SIGKILL)
