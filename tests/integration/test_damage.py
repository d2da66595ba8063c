"""Damaged bundles, full disks and killed commands. The unit tests cut and flip every byte."""

import resource
import signal
from pathlib import Path

import pytest

from tests.support.cases import SGEMM, TAIL
from tests.support.recordings import children_of, started, wait_until

pytestmark = pytest.mark.simulated
TAIL_BUG = {"SIM_BUGS": "dropped_tail"}
# The short budgets in this file only save time: nothing is asserted of what a search finds.
WRITERS = {
    "inspect": ["--html"],
    "bisect": ["--budget", 0.3, "-o"],
    "minimize": ["--budget", 0.3, "-o"],
    "share": ["--zip", "-o"],
    "export": ["--to", "cuda", "-o"],
}


@pytest.fixture
def bundle(stack):
    return stack.record(TAIL, "--all").bundles[0]


def files(stack):
    return {path: path.read_bytes() for path in stack.folder.rglob("*") if path.is_file()}


@pytest.mark.parametrize("damage", [lambda x: x[:-9], lambda x: x[:-9] + b"\xaa" + x[-8:]])
def test_damaged_operands_leave_the_manifest_readable(stack, damage):
    [bundle] = stack.record({**SGEMM, "data": "normal"}, "--all", "--operands").bundles
    bundle.write_bytes(damage(bundle.read_bytes()))
    assert "m=30 n=128 k=20" in stack.gemmrepro("inspect", bundle).stdout
    before = files(stack)
    for command in (["replay"], ["bisect", "-o", "x"], ["corpus", "c", "--add"], ["import"]):
        process = stack.gemmrepro(*command, bundle)
        assert process.returncode == 2, command
        assert "cut short" in process.stderr or "fails its checksum" in process.stderr
    assert files(stack) == before
    assert stack.gemmrepro("share", bundle, "--strip").returncode == 0


@pytest.mark.parametrize("command", WRITERS)
def test_no_command_overwrites_its_input(stack, bundle, command):
    (stack.folder / "link").symlink_to(bundle)
    before = files(stack)
    for output in (bundle, "link"):
        process = stack.gemmrepro(command, bundle, *WRITERS[command], output, env=TAIL_BUG)
        assert (process.returncode, "overwrite the input" in process.stderr) == (2, True)
    assert files(stack) == before


def test_one_output_does_not_replace_another(stack, bundle):
    process = stack.gemmrepro("bisect", bundle, "-o", "same", "--html", "./same", env=TAIL_BUG)
    assert (process.returncode, (stack.folder / "same").exists()) == (2, False)


def test_a_zip_replaces_no_file_that_was_not_named(stack, bundle):
    first, second = (stack.json("share", bundle, "--zip")["output"] for _ in range(2))
    assert second == first.replace(".zip", "-2.zip")


@pytest.mark.parametrize(
    "command", ["share --zip -o", "inspect --html", "minimize --out", "import --output"]
)
def test_no_file_is_called_dash(stack, bundle, command):
    process = stack.gemmrepro(*command.split(), "-", bundle)
    assert (process.returncode, "cannot go to stdout" in process.stderr) == (2, True)
    assert not (stack.folder / "-").exists()


@pytest.mark.parametrize("command", WRITERS)
def test_a_full_disk_leaves_the_old_output(stack, bundle, command):
    (stack.folder / "old").write_text("precious")
    before = files(stack)
    process = stack.gemmrepro(
        *(command, bundle, *WRITERS[command], "old"),
        env=TAIL_BUG,
        preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_FSIZE, (200, 200)),
    )
    assert (process.returncode, "too large" in process.stderr) == (2, True), process.stderr
    assert files(stack) == before


def is_running(pid):
    try:
        return Path(f"/proc/{pid}/stat").read_text().split()[2] != "Z"
    except OSError:
        return False


@pytest.mark.parametrize("how", [signal.SIGKILL, signal.SIGTERM])
@pytest.mark.parametrize("command", ["bisect", "corpus"])
def test_a_killed_command_leaves_no_worker_and_no_file(stack, bundle, command, how):
    arguments = [bundle, "-o", "x"] if command == "bisect" else [bundle.parent, "--junit", "x"]
    before = files(stack)
    env = {"SIM_BUGS": "host_hang", "TMPDIR": stack.folder}
    with started(stack, stack.program, command, *arguments, env=env) as process:
        wait_until(lambda: children_of(process.pid))
        workers = children_of(process.pid)
        process.send_signal(how)
        process.wait()
        wait_until(lambda: not any(map(is_running, workers)))
    assert files(stack) == before


def test_operands_stay_private_wherever_they_go(stack):
    [bundle] = stack.record({**TAIL, "k": 584}, "--all", "--operands").bundles
    for command in (
        ["bisect", bundle, "--budget", 0.3, "-o", "out/found"],
        ["share", bundle, "--zip", "-o", "out/zip"],
        ["share", bundle, "-o", "out/post"],
        ["export", bundle, "--to", "json", "-o", "out/json"],
        ["export", bundle, "--to", "npy", "-o", "out"],
        ["import", bundle, "--out", "out"],
    ):
        (stack.folder / "out").mkdir(exist_ok=True)
        assert stack.gemmrepro(*command, umask=0).returncode == 0, command
    modes = {x.name: x.stat().st_mode & 0o777 for x in [bundle, *(stack.folder / "out").iterdir()]}
    assert modes == dict.fromkeys(modes, 0o600)
