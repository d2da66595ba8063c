"""The failure that ends a job has its bundle whatever came before, and a healthy job has none."""

import fcntl
import os
import shlex
import signal
import sys
import time

import pytest

from tests.support.jobs import (
    await_tidy,
    counts_of,
    family_of,
    go_on,
    has_ended,
    hidden_in,
    job,
    kinds_in,
    record_job,
    recorded,
    summary_of,
    waiting,
)
from tests.support.recordings import (
    manifest_of,
    preloaded,
    started,
    subject,
    wait_until,
)
from tests.support.timing import hang_file

CRASH = {"SIM_BUGS": "segv@m=77"}
FAULT = {"SIM_BUGS": "fault@m=77"}
HOLD = {"SIM_HOLD_MEMORY": 1}
LONGER_THAN_A_HANG_SECONDS = 5


@pytest.fixture
def out(stack):
    return stack.folder / "out"


@pytest.mark.simulated
def test_the_simulation_keeps_a_dead_parents_lock_as_the_driver_does(stack, out):
    steps = "gemm:8 worker await raise:9"
    with waiting(stack, job(stack, steps), env=HOLD | preloaded(stack, out)) as process:
        go_on(process)
        assert process.wait(120) == -signal.SIGKILL
        (journal,) = out.rglob("*.journal")
        with journal.open() as file, pytest.raises(BlockingIOError):
            fcntl.flock(file, fcntl.LOCK_SH | fcntl.LOCK_NB)
        stack.gemmrepro("record", "--recover", out)
    assert (kinds_in(out), hidden_in(out)) == (["died"], [])


@pytest.mark.parametrize("launcher", ["", "launcher"])
@pytest.mark.parametrize("number", [signal.SIGKILL, signal.SIGABRT])
def test_workers_that_outlive_their_parent_do_not_hide_its_death(stack, out, launcher, number):
    steps = f"{launcher} gemm:8 worker worker await raise:{number:d}"
    with waiting(stack, recorded(stack, job(stack, steps)), env=HOLD) as process:
        go_on(process)
        assert "was killed by" in process.stderr.read()
        (bundle,) = out.iterdir()
    assert manifest_of(stack, bundle)["process"]["signal"] == number


@pytest.mark.simulated
def test_a_crash_after_a_survived_ctrl_c_and_a_long_pause(stack, out):
    command = recorded(stack, job(stack, "handle:2 gemm:8 await gemm:77"))
    with waiting(stack, command, env=CRASH) as process:
        process.send_signal(signal.SIGINT)
        time.sleep(LONGER_THAN_A_HANG_SECONDS)
        assert kinds_in(out) == []
        go_on(process)
        assert "seems to hang" not in process.stderr.read()
    (bundle,) = out.iterdir()
    assert subject(manifest_of(stack, bundle))["call"]["m"] == 77


@pytest.mark.parametrize("steps", ["", "quit_on:15:0", "quit_on:15:143", "launcher"])
def test_a_healthy_job_that_sigterm_ends_leaves_nothing(stack, out, steps):
    with waiting(stack, recorded(stack, job(stack, f"{steps} gemm:8 await"))) as process:
        os.killpg(process.pid, signal.SIGTERM)
        assert "saw 1 GEMM, and wrote no bundle" in process.stderr.read()
    assert not out.exists()


@pytest.mark.simulated
@pytest.mark.parametrize("attempt", range(4))
def test_sigterm_in_the_middle_of_a_busy_loop_is_no_failure(stack, out, attempt):
    with waiting(stack, recorded(stack, job(stack, "gemm:2000 await spin:2000"))) as process:
        go_on(process)
        time.sleep(0.02)
        os.killpg(process.pid, signal.SIGTERM)
        assert process.wait(120) == -signal.SIGTERM
    assert not out.exists()


@pytest.mark.simulated
def test_sigterm_inside_a_call_that_never_returned_gets_its_bundle(stack, out):
    env = {"SIM_BUGS": "host_hang@m=77", "SIM_HANG_FILE": hang_file(stack)}
    with started(stack, *recorded(stack, job(stack, "gemm:8 gemm:77")), env=env) as process:
        wait_until(hang_file(stack).exists)
        process.terminate()
        assert process.wait(120) == -signal.SIGTERM
    (bundle,) = out.iterdir()
    assert subject(manifest_of(stack, bundle))["observed"]["in_flight"]


@pytest.mark.simulated
def test_a_hang_that_is_then_killed_has_one_bundle(stack, out):
    env = {"SIM_BUGS": "hang@m=77", "SIM_HANG_FILE": hang_file(stack)}
    command = recorded(stack, job(stack, "handle:15 gemm:77 sync"), "--error-exitcode", 9)
    with started(stack, *command, env=env) as process:
        wait_until(hang_file(stack).exists)
        process.terminate()
        assert "seems to hang" in process.stderr.readline()
        stack.run("pkill", "-KILL", "-g", process.pid, "-x", "job")
        assert process.wait(120) == 9
    assert (kinds_in(out), hidden_in(out)) == (["hang"], [])


@pytest.mark.simulated
def test_a_hang_is_withdrawn_when_the_program_goes_on(stack, out):
    env = {"SIM_BUGS": "hang@m=77"}
    with waiting(
        stack, recorded(stack, job(stack, "handle:15 gemm:77 await gemm:8")), env
    ) as process:
        process.terminate()
        assert "seems to hang" in process.stderr.readline()
        go_on(process)
        assert "withdrawn" in process.stderr.read()
    assert not out.exists()


@pytest.mark.simulated
def test_of_a_launchers_ranks_only_the_one_that_crashed_has_a_bundle(stack, out):
    steps = "child gemm:8 raise:15 end child gemm:9 raise:11 end child gemm:10 raise:2 end exit:1"
    record_job(stack, steps)
    (bundle,) = out.iterdir()
    manifest = manifest_of(stack, bundle)
    assert (subject(manifest)["call"]["m"], manifest["process"]["signal"]) == (9, signal.SIGSEGV)


@pytest.mark.simulated
def test_with_no_record_a_parent_tidies_up_after_a_child_that_it_saw_end(stack, out):
    stack.run(*job(stack, "gemm:8 child gemm:9 raise:15 end exit:1"), env=preloaded(stack, out))
    assert not out.exists()


@pytest.mark.simulated
@pytest.mark.parametrize("cap", [[], ["--max-bundles", 5], ["--max-bytes", "16K"]])
@pytest.mark.parametrize(
    ("ending", "env", "name"),
    [
        ("gemm:77 sync gemm:8 exit:1", FAULT, "*-fault-*"),
        ("gemm:77", CRASH, "*-77x8x8-died-*"),
        ("raise:9", {}, "*-died-*"),
        ("gemm:77", {"SIM_BUGS": "wrong_element@m=77"}, "*-77x8x8-wrong-*"),
        ("gemm:-2000 exit:1", {}, "*--2000x8x8-invalid_value-*"),
        ("gemm:-2000 raise:6", {}, "*--2000x8x8-invalid_value-*"),
    ],
    ids=["fault", "crash", "kill", "wrong", "refusal_and_exit", "refusal_and_abort"],
)
@pytest.mark.long
def test_a_thousand_refusals_leave_room_for_what_matters(stack, out, cap, ending, env, name):
    verify = ["--verify"] * ("wrong" in name)
    options = [*cap, *verify, "--summary", "summary.json"]
    process = record_job(stack, f"gemm:-1:1100 {ending}", *options, env=env)
    (bundle,) = out.glob(name)
    summary, written = summary_of(stack), list(out.glob("*.gemmrepro"))
    assert summary["findings"][0]["bundle"] == f"out/{bundle.name}"
    assert f"Bundle       out/{bundle.name}" in process.stderr.replace("\n             ", "")
    assert sum(counts_of(summary["dropped"]).values()) == len(summary["findings"]) - len(written)
    assert len(written) <= (5 if "--max-bundles" in cap else 1000)
    assert "--max-bytes" not in cap or sum(x.stat().st_size for x in written) <= 16 << 10


@pytest.mark.simulated
@pytest.mark.parametrize("steps", ["gemm:8 delete gemm:77", "delete gemm:8 delete gemm:77"])
def test_a_crash_after_the_folder_was_deleted(stack, out, steps):
    record_job(stack, steps, env=CRASH)
    (bundle,) = out.iterdir()
    assert [event["call"]["m"] for event in manifest_of(stack, bundle)["events"]] == [8, 77]


def test_a_failure_that_comes_again_replaces_its_deleted_bundle(stack, out):
    process = record_job(stack, "gemm:-1:2 delete gemm:-1")
    assert kinds_in(out) == ["invalid_value"]
    assert "deleted while the program ran" in process.stderr and hidden_in(out) == []


def test_a_restart_with_the_same_rank_and_port_starts_afresh(stack, out):
    env = {"RANK": 0, "MASTER_PORT": 29500}
    with waiting(stack, recorded(stack, job(stack, "gemm:-1 gemm:8 await")), env=env) as process:
        family = family_of(process.pid)
        os.killpg(process.pid, signal.SIGKILL)
        process.stdout.read()
    wait_until(lambda: all(map(has_ended, family)))
    again = record_job(stack, "gemm:-1", "--summary", "summary.json", env=env)
    assert "of an earlier run that was killed" in again.stderr and "INVALID_VALUE" in again.stderr
    assert [x["occurrences"] for x in summary_of(stack)["findings"]] == [1]
    assert (kinds_in(out), hidden_in(out)) == (["died", "invalid_value", "invalid_value"], [])


@pytest.mark.simulated
@pytest.mark.parametrize(
    ("ending", "kinds"), [("gemm:77", ["died"]), ("gemm:-1", ["invalid_value"])]
)
def test_a_process_that_outlives_the_command(stack, out, ending, kinds):
    background = shlex.join(map(str, job(stack, f"gemm:8 await {ending}")))
    script = (
        f"exec 3<&0; {background} <&3 >started 2>&- & until [ -s started ]; do sleep 0.01; done"
    )
    command = recorded(stack, ["sh", "-c", f"{script}; echo waiting"])
    with waiting(stack, command, env=CRASH) as process:
        assert process.wait(120) == 0 and "still runs" in process.stderr.read()
        go_on(process)
        await_tidy(out)
    assert kinds_in(out) == kinds


@pytest.mark.parametrize(
    "command",
    [["env", "-i", "true"], ["sh", "-c", "LD_PRELOAD= exec true"], ["sh", "-c", "kill -KILL $$"]],
)
def test_silence_with_no_known_reason_lists_the_possible_ones(stack, command):
    said = stack.record_command(command).process.stderr
    assert all(x in said for x in ("LD_PRELOAD", "env -i", "setuid", "ended early"))
    assert "no cuBLAS was loaded" not in said


@pytest.mark.skipif(os.getuid() != 0, reason="only root can give a file away")
def test_silence_of_a_setuid_program_has_a_known_reason(stack):
    copy = stack.folder / "true"
    copy.write_bytes(open("/bin/true", "rb").read())  # noqa: SIM115
    os.chown(copy, 1, 1)
    copy.chmod(0o4755)
    assert "is setuid" in stack.record_command([copy]).process.stderr


@pytest.mark.simulated
@pytest.mark.parametrize("how", ["_Exit:1", "quick_exit:1", "block _exit:1"])
def test_every_way_to_exit_finds_a_fault_and_invents_no_death(stack, out, how):
    record_job(stack, f"launcher gemm:8 {how}")
    assert kinds_in(out) == []
    record_job(stack, f"launcher gemm:77 {how}", env=FAULT)
    assert kinds_in(out) == ["fault"]


def test_a_crash_handler_that_exits_soon_after_a_survived_ctrl_c(stack, out):
    command = recorded(stack, job(stack, "handle:2 quit_on:11:1 gemm:8 await gemm:9 raise:11"))
    with waiting(stack, command) as process:
        os.killpg(process.pid, signal.SIGINT)
        go_on(process)
        assert process.wait(120) == 1
    assert kinds_in(out) == ["died"]


def launching(stack, steps, then):
    """A launcher that starts the job behind a shell, in its own group, and waits for "await"."""
    shell = ["sh", "-c", shlex.join(map(str, job(stack, steps))) + "; true"]
    code = (
        "import os, subprocess as s, time\n"
        f"p = s.Popen({shell}, stdin=s.PIPE, stdout=s.PIPE, start_new_session=True)\n"
        f"p.stdout.readline()\n{then}"
    )
    return [sys.executable, "-c", code]


def test_a_rank_that_its_launcher_stops_and_never_sees_end_has_no_bundle(stack, out):
    command = launching(stack, "gemm:8 await", "os.killpg(p.pid, 15); p.stdout.read(); exit(1)")
    assert stack.run(*recorded(stack, command)).returncode == 1
    assert not out.exists()


@pytest.mark.simulated
def test_a_busy_rank_that_is_stopped_long_before_the_end_has_no_bundle(stack, out):
    then = (
        "os.write(p.stdin.fileno(), b'\\n'); time.sleep(0.1); os.killpg(p.pid, 15); time.sleep(1.5)"
    )
    command = launching(stack, "gemm:2000 await spin:2000", then)
    assert stack.run(*recorded(stack, command, "--error-exitcode", 9)).returncode == 0
    assert not out.exists()


@pytest.mark.simulated
def test_a_hang_behind_a_shell_that_sigterm_ends_at_once(stack, out):
    env = {"SIM_BUGS": "hang@m=77", "SIM_HANG_FILE": hang_file(stack)}
    shell = ["sh", "-c", '"$@"; true', "sh", *job(stack, "handle:15 gemm:77 sync")]
    with started(stack, *recorded(stack, shell), env=env) as process:
        wait_until(hang_file(stack).exists)
        os.killpg(process.pid, signal.SIGTERM)
        try:
            wait_until(lambda: kinds_in(out) == ["hang"])
        finally:
            stack.run("pkill", "-KILL", "-g", process.pid, "-x", "job")
    await_tidy(out)
    assert kinds_in(out) == ["hang"]


@pytest.mark.simulated
def test_a_fault_whose_bundle_was_deleted_gets_another(stack, out):
    record_job(stack, "gemm:77 gemm:9 delete raise:6", "--summary", "summary.json", env=FAULT)
    (finding,) = summary_of(stack)["findings"]
    assert (finding["trigger"], finding["occurrences"]) == ("device_fault", 1)
    assert (stack.folder / finding["bundle"]).exists()


def test_the_fatal_refusal_is_named_after_more_refusals_than_are_tallied(stack):
    record_job(stack, "gemm:-1:4000 exit:1", "--summary", "summary.json")
    summary = summary_of(stack)
    assert summary["findings"][0]["fatal"] and "-4000x8x8" in summary["findings"][0]["bundle"]
    assert sum(x["occurrences"] for x in summary["findings"]) == 4000
    assert counts_of(summary["dropped"]) == {"max_bundles": 3000}


@pytest.mark.parametrize(
    "wait",
    ["wait()", "waitpid(p, 0)", "wait3(0)", "wait4(p, 0)", "waitid(os.P_PID, p, os.WEXITED)"],
)
def test_each_way_to_wait_tells_which_signal_killed_a_rank(stack, out, wait):
    command = list(map(str, job(stack, "gemm:8 raise:7")))
    code = f"import os; p = os.spawnv(os.P_NOWAIT, {command[0]!r}, {command}); os.{wait}; exit(1)"
    stack.run(*recorded(stack, [sys.executable, "-c", code]))
    (bundle,) = out.iterdir()
    assert manifest_of(stack, bundle)["process"]["signal"] == signal.SIGBUS
