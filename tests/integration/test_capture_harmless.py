"""Whatever befalls the recording, the program runs as it would have."""

import fcntl
import os
import pty
import random
import resource
import signal
import subprocess
import sys
import termios
import time

import pytest

from tests.support.jobs import job, kinds_in, record_job
from tests.support.recordings import manifest_of, preloaded, program, started, wait_until

COUNT_SIGNALS = """
import signal, sys, time
seen = []
signal.signal(int(sys.argv[1]), lambda *_: seen.append(1))
print("ready", sys.stdin.isatty(), sys.stdout.isatty(), flush=True)
while not seen:
    time.sleep(0.01)
time.sleep(0.2)  # Lets a second signal, which would be a bug, arrive.
sys.exit(40 + len(seen))
"""


def counting_signals(stack, number):
    return stack.program, "record", "--", sys.executable, "-c", COUNT_SIGNALS, int(number)


@pytest.mark.parametrize(
    ("script", "status"),
    [("exit 0", 0), ("exit 125", 125), ("kill -TERM $$", -signal.SIGTERM)],
)
def test_record_ends_as_its_program_does(stack, script, status):
    assert stack.record_command(["sh", "-c", script]).process.returncode == status


def test_arguments_pass_through_as_they_are(stack):
    words = ["[a,b]", "[]", "", "--", "--all", "two words", '"quoted"', "++"]
    process = stack.record_command(["printf", "%s\\n", *words]).process
    assert process.stdout.splitlines() == words


def test_the_standard_streams_pass_through(stack):
    process = stack.record_command(["sh", "-c", "cat; echo error >&2"], input="text\n").process
    assert process.stdout == "text\n" and process.stderr.startswith("error\n")


def test_the_program_inherits_no_descriptor_or_signal_state_of_records(stack):
    for command in (["ls", "/proc/self/fd"], ["grep", "^Sig[BI]", "/proc/self/status"]):
        assert stack.record_command(command).process.stdout == stack.run(*command).stdout


@pytest.mark.parametrize("number", [signal.SIGTERM, signal.SIGHUP, signal.SIGUSR1])
def test_a_signal_to_record_reaches_the_program(stack, number):
    with started(stack, *counting_signals(stack, number)) as process:
        assert process.stdout.readline().startswith("ready")
        process.send_signal(number)
        assert process.wait(120) == 41


def test_the_program_has_the_terminal_and_gets_ctrl_c_once(stack):
    ours, theirs = pty.openpty()
    streams = {"stdin": theirs, "stdout": theirs}
    with started(
        stack,
        *counting_signals(stack, signal.SIGINT),
        preexec_fn=lambda: fcntl.ioctl(0, termios.TIOCSCTTY, 0),
        **streams,
    ) as process:
        os.close(theirs)
        with open(ours, "r+b", buffering=0) as terminal:
            assert terminal.readline().split() == [b"ready", b"True", b"True"]
            terminal.write(b"\x03")
            assert process.wait(120) == 41


@pytest.mark.parametrize("seed", range(8))
def test_a_kill_at_any_moment_leaves_only_whole_bundles(stack, seed):
    out = stack.new_path("out")
    command = [program(stack, "refusals"), 10**9]
    with started(stack, *command, env=preloaded(stack, out), stderr=subprocess.DEVNULL) as process:
        wait_until(lambda: any(out.glob("*.gemmrepro")))
        # Only varies the moment: what is asserted holds for every one.
        time.sleep(random.Random(seed).uniform(0, 0.01))
        process.kill()
    assert stack.gemmrepro("record", "--recover", out).returncode == 0
    files = sorted(out.iterdir(), key=lambda path: path.stat().st_mtime_ns)
    assert files and all(path.suffix == ".gemmrepro" for path in files)
    assert all(manifest_of(stack, path)["events"] for path in files[-5:])


@pytest.mark.parametrize("limit", [0, 300, 100_000])
def test_a_limit_on_file_sizes(stack, limit):
    out = stack.new_path("out")
    process = stack.run(
        program(stack, "refusals"),
        20,
        env=preloaded(stack, out),
        preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_FSIZE, (limit, limit)),
    )
    assert process.returncode == 0, process.stderr
    assert process.stderr.count("The program goes on") == 1
    files, notices = list(out.glob("*.gemmrepro")), list(out.glob("cut-short-*"))
    assert (len(files), len(notices)) == ((20, 0) if limit > 2048 else (0, 1))
    assert len(list(out.iterdir())) == len(files) + len(notices)
    assert all(manifest_of(stack, path)["events"] for path in files)


@pytest.fixture
def small_disk(stack):
    """A command prefix that mounts a tmpfs at "disk" for one command alone, and saves its files."""
    script = 'mount -t tmpfs -o size=$0 none disk && "$@"; s=$?; cp -r disk saved; exit $s'
    (stack.folder / "disk").mkdir()
    prefix = ["unshare", "--map-root-user", "--mount", "sh", "-c"]
    if stack.run(*prefix, "mount -t tmpfs none disk").returncode != 0:
        pytest.skip("no tmpfs can be mounted here")
    return [*prefix, script]


@pytest.mark.simulated
@pytest.mark.parametrize("size", ["32k", "6m"])
def test_a_disk_that_fills_up(stack, small_disk, size):
    record = [stack.program, "record", "--out", "disk", "--"]
    process = stack.run(*small_disk, size, *record, program(stack, "refusals"), 900)
    assert process.returncode == 0 and "No space left" in process.stderr, process.stderr
    *files, notice = sorted((stack.folder / "saved").iterdir())
    assert notice.name.startswith("cut-short-")
    assert f"{900 - len(files)} bundles not written: writing failed" in process.stderr
    assert files and all(path.suffix == ".gemmrepro" for path in files)
    assert all(manifest_of(stack, path)["events"] for path in files[:3] + files[-3:])


def test_a_folder_that_cannot_be_made(stack):
    (stack.folder / "file").touch()
    process = stack.run(program(stack, "refusals"), 20, env=preloaded(stack, "file/out"))
    assert process.returncode == 0
    (line,) = process.stderr.splitlines()
    assert "file/out" in line


def test_a_closed_stderr(stack):
    reader, writer = os.pipe()
    os.close(reader)
    out = stack.new_path("out")
    process = stack.run(program(stack, "refusals"), 3, env=preloaded(stack, out), stderr=writer)
    os.close(writer)
    assert (process.returncode, len(list(out.iterdir()))) == (0, 3)


def test_a_bad_variable_is_named_and_ignored(stack):
    env = {**preloaded(stack, "out"), "GEMMREPRO_MAX_BUNDLES": "many"}
    process = stack.run(program(stack, "refusals"), 2, env=env)
    assert process.returncode == 0 and "GEMMREPRO_MAX_BUNDLES" in process.stderr
    assert len(list((stack.folder / "out").iterdir())) == 2


@pytest.mark.simulated
@pytest.mark.parametrize("where", ["small_stack", "fiber"])
@pytest.mark.parametrize("options", [[], ["--all", "--verify", "--nan", "--operands"]])
def test_a_small_stack_is_enough(stack, where, options):
    steps = f"gemm:4 {where}:-1 {where}:77"
    env = {"SIM_BUGS": "wrong_element@m=77"}
    process = record_job(stack, steps, *options, env=env)
    assert (process.returncode, process.stdout) == (0, "status 7\nstatus 0\n"), process.stderr
    (bundle,) = (stack.folder / "out").glob("*invalid_value*")
    assert manifest_of(stack, bundle)["backtrace"][0]["library"] == "program"
    assert ("wrong" in kinds_in(bundle.parent)) == bool(options)


@pytest.mark.simulated
@pytest.mark.parametrize("out", ["out", "/proc/none"])
def test_errno_is_left_alone(stack, out):
    env = {**preloaded(stack, out), "GEMMREPRO_ALL": 1, "GEMMREPRO_VERIFY": 1}
    process = stack.run(*job(stack, "errno:8 errno:8 errno:-1 errno:9"), env=env)
    assert process.stdout == "errno kept\n" * 4


def test_a_file_that_has_taken_the_number_of_stderr_is_left_alone(stack):
    process = record_job(stack, "gemm:8 new_stderr gemm:-1", "--all")
    assert (process.returncode, (stack.folder / "data").read_text()) == (0, "")
    assert "gemmrepro: wrote /" in process.stderr


@pytest.mark.simulated
def test_a_process_whose_own_threads_have_all_ended_ends(stack):
    assert "saw 1 GEMM" in record_job(stack, "gemm:8 end_thread").stderr
