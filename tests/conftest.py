"""The `stack` fixture: the built binaries over the simulated CUDA stack, or over the real one.

GEMMREPRO_BUILD names the build folder, and GEMMREPRO_TEST_GPU=1 selects the real stack. A test
marked `simulated` or `gpu` runs on that stack alone; any other runs on both.
"""

import itertools
import json
import os
import signal
import subprocess
import sys
from dataclasses import dataclass
from pathlib import Path

import pytest

from tests.support.client import parse_reports

ROOT = Path(__file__).resolve().parent.parent
BUILD = (ROOT / os.environ.get("GEMMREPRO_BUILD", "build")).resolve()
REAL = os.environ.get("GEMMREPRO_TEST_GPU") == "1"
TIMEOUT_SECONDS = 300


def pytest_configure():
    # nohup and a shell's `&` ignore these, and the jobs that tests start would inherit that.
    for number in (signal.SIGHUP, signal.SIGINT, signal.SIGQUIT):
        if signal.getsignal(number) == signal.SIG_IGN:
            signal.signal(number, lambda *_: None)
    # They would also inherit a blocked signal, as SIGWINCH is under `perf record`.
    signal.pthread_sigmask(signal.SIG_SETMASK, ())


def pytest_runtest_setup(item):
    if REAL and item.get_closest_marker("simulated"):
        pytest.skip("needs the simulated stack")
    if not REAL and item.get_closest_marker("gpu"):
        pytest.skip("needs a GPU")


@dataclass
class Recording:
    process: subprocess.CompletedProcess
    out: Path

    @property
    def bundles(self):
        return sorted(self.out.glob("*.gemmrepro"))

    @property
    def reports(self):
        return parse_reports(self.process.stdout)


class Stack:
    """Runs programs in a test's own folder. In any `env`, None removes a variable."""

    build = BUILD
    real = REAL
    program = BUILD / "bin/gemmrepro"
    library = BUILD / "lib/libgemmrepro.so"

    def __init__(self, folder):
        self.folder = folder
        self.fault_file = folder.with_name(folder.name + ".faulted")
        self._numbers = itertools.count(1)

    def new_path(self, stem):
        return self.folder / f"{stem}{next(self._numbers)}"

    def environment(self, env=None):
        result = {k: v for k, v in os.environ.items() if not k.startswith(("GEMMREPRO_", "SIM_"))}
        result["PYTHONPATH"] = os.pathsep.join(filter(None, [str(ROOT), result.get("PYTHONPATH")]))
        result["OPENBLAS_NUM_THREADS"] = "1"
        # So that no run depends on an earlier one, or leaves anything in the user's home.
        result["GEMMREPRO_NO_CACHE"] = "1"
        if not self.real:
            result["LD_LIBRARY_PATH"] = str(BUILD / "sim")
            result["SIM_FAULT_FILE"] = str(self.fault_file)
        result.update(env or {})
        return {name: str(value) for name, value in result.items() if value is not None}

    def run(self, *command, env=None, **options):
        defaults = {"text": True, "timeout": TIMEOUT_SECONDS, "cwd": self.folder}
        defaults.update(stdout=subprocess.PIPE, stderr=subprocess.PIPE)
        if "input" not in options:
            defaults["stdin"] = subprocess.DEVNULL
        return subprocess.run(
            list(map(str, command)), env=self.environment(env), check=False, **defaults | options
        )

    def gemmrepro(self, *args, env=None, **options):
        return self.run(self.program, *args, env=env, **options)

    def json(self, *args, env=None):
        process = self.gemmrepro(args[0], "--json", *args[1:], env=env)
        assert process.stdout, process.stderr
        result = json.loads(process.stdout)
        assert result["exit_code"] == process.returncode, process.stderr
        return result

    def client(self, items):
        """The command that makes these calls."""
        path = self.new_path("calls")
        path.write_text(json.dumps(items))
        return [sys.executable, "-m", "tests.support.client", path]

    def record_command(self, command, *options, env=None, **run_options):
        out = self.new_path("out")
        arguments = ["record", "--out", out, *options, "--", *command]
        return Recording(self.gemmrepro(*arguments, env=env, **run_options), out)

    def record(self, items, *options, env=None):
        return self.record_command(self.client(items), *options, env=env)


@pytest.fixture(scope="session")
def dist():
    """What tools/package built."""
    if not os.environ.get("GEMMREPRO_DIST"):
        pytest.skip("GEMMREPRO_DIST does not name a folder of packages")
    return (ROOT / os.environ["GEMMREPRO_DIST"]).resolve()


@pytest.fixture
def stack(tmp_path, request):
    stack = Stack(tmp_path)
    yield stack
    # Faults of several processes at once may hang a real GPU.
    is_marked = any(map(request.node.get_closest_marker, ("simulated", "alone")))
    assert is_marked or not stack.fault_file.exists(), "a test that faults must be marked `alone`"


@pytest.fixture(scope="module")
def module_stack(tmp_path_factory):
    """For a recording that a whole module shares."""
    return Stack(tmp_path_factory.mktemp("module"))
