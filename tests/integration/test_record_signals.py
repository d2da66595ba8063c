"""Every signal acts on a recorded job as it would on a bare one, once."""

import os
import pty
import signal
import subprocess
import sys
import time
from pathlib import Path

import pytest

from tests.support.jobs import await_tidy, family_of, go_on, job, kinds_in, recorded, waiting
from tests.support.recordings import started, wait_until

SECOND_COPY_SECONDS = 0.3  # Lets a second copy, which would be a bug, arrive.


def state_of(pid):
    try:
        return Path(f"/proc/{pid}/stat").read_text().rpartition(")")[2].split()[0]
    except (FileNotFoundError, ProcessLookupError):
        return "Z"


def job_under(process):
    """The job's own process."""
    names = {pid: Path(f"/proc/{pid}/comm").read_text() for pid in family_of(process.pid)}
    return next(pid for pid, name in names.items() if name == "job\n")


def rest_of_output(process):
    time.sleep(SECOND_COPY_SECONDS)
    go_on(process)
    return process.stdout.read()


def to_each(pid, number):
    for target in family_of(pid):
        os.kill(target, number)


@pytest.mark.parametrize("send", [os.kill, os.killpg, to_each])
@pytest.mark.parametrize(
    "name", ["SIGTERM", "SIGUSR2", "SIGXCPU", "SIGWINCH", "SIGPIPE", "SIGCHLD", "SIGRTMAX"]
)
def test_a_signal_arrives_once_however_it_is_sent(stack, send, name):
    number = int(getattr(signal, name))
    with waiting(stack, recorded(stack, job(stack, f"handle:{number} await"))) as process:
        send(process.pid, number)
        assert process.stdout.readline() == f"signal {number:02}\n"
        assert rest_of_output(process) == ""


def test_a_group_signal_arrives_once_though_record_is_late(stack):
    with waiting(stack, recorded(stack, job(stack, "handle:10 await"))) as process:
        process.send_signal(signal.SIGSTOP)
        os.killpg(process.pid, signal.SIGUSR1)
        assert process.stdout.readline() == "signal 10\n"
        time.sleep(SECOND_COPY_SECONDS)
        process.send_signal(signal.SIGCONT)
        assert rest_of_output(process) == ""


def test_a_group_signal_does_not_hide_a_later_one_to_record_alone(stack):
    with waiting(stack, recorded(stack, job(stack, "handle:10 await"))) as process:
        for send in (os.killpg, os.kill, os.killpg):
            send(process.pid, signal.SIGUSR1)
            assert process.stdout.readline() == "signal 10\n"
            time.sleep(SECOND_COPY_SECONDS)
        assert rest_of_output(process) == ""


def test_real_time_signals_are_all_delivered(stack):
    number = signal.SIGRTMIN + 2
    with waiting(stack, recorded(stack, job(stack, f"handle:{number} await"))) as process:
        for send in (os.kill, os.killpg, os.kill, os.kill, os.killpg):
            send(process.pid, number)
        assert [process.stdout.readline() for _ in range(5)] == [f"signal {number}\n"] * 5
        assert rest_of_output(process) == ""


def test_a_group_signal_follows_a_command_that_has_made_its_own_group(stack):
    command = ["timeout", 300, *job(stack, "await")]
    with waiting(stack, recorded(stack, command)) as process:
        os.killpg(process.pid, signal.SIGTERM)
        assert process.wait(120) in (-signal.SIGTERM, 128 + signal.SIGTERM)


def test_what_the_command_sends_to_its_parent_reaches_the_parent_of_record(stack):
    script = 'trap "echo told" USR1; "$@" <&0 & wait; wait'
    inner = ["sh", "-c", "kill -USR1 $PPID; until [ -e done ]; do sleep 0.01; done"]
    with started(stack, "sh", "-c", script, "sh", *recorded(stack, inner)) as process:
        assert process.stdout.readline() == "told\n"
        (stack.folder / "done").touch()
        assert process.wait(120) == 0


def test_closing_the_terminal_ends_a_job_whose_record_leads_the_session(stack):
    ours, theirs = pty.openpty()
    take_terminal = ["sh", "-c", f'exec "$@" <{os.ttyname(theirs)}', "sh"]
    command = recorded(stack, ["sh", "-c", "echo ready; exec sleep 300"])
    with started(stack, *take_terminal, *command) as process:
        assert process.stdout.readline() == "ready\n"
        os.close(theirs)
        os.close(ours)
        assert process.wait(120) == -signal.SIGHUP


@pytest.mark.parametrize("woken", ["group", "record", "job"])
def test_record_stops_and_goes_on_with_its_job(stack, woken):
    # A group of its own in this session, as a shell's job has. An orphaned one is not stopped.
    options = {"start_new_session": False, "preexec_fn": os.setpgrp}
    with waiting(stack, recorded(stack, job(stack, "await exit:7")), **options) as process:
        pid = job_under(process)
        process.send_signal(signal.SIGTSTP)
        assert os.WSTOPSIG(os.waitpid(process.pid, os.WUNTRACED)[1]) == signal.SIGTSTP
        assert state_of(pid) == "T"
        os.kill({"group": -process.pid, "record": process.pid, "job": pid}[woken], signal.SIGCONT)
        go_on(process)
        assert process.wait(120) == 7


def test_killing_record_kills_the_job_which_still_gets_its_bundle(stack):
    with waiting(stack, recorded(stack, job(stack, "gemm:8 await"))) as process:
        pid = job_under(process)
        process.kill()
        wait_until(lambda: state_of(pid) == "Z")
        await_tidy(stack.folder / "out")
    assert kinds_in(stack.folder / "out") == ["died"]


def test_a_pipe_that_the_command_closes_is_closed(stack):
    reader, writer = os.pipe()
    code = f"import os, sys; os.close(1); os.close({writer}); sys.stdin.read()"
    command = recorded(stack, [sys.executable, "-c", code])
    with started(stack, *command, stdin=subprocess.PIPE, pass_fds=[writer]) as process:
        os.close(writer)
        assert (process.stdout.read(), os.read(reader, 1)) == ("", b"")
        assert process.poll() is None
    os.close(reader)


def test_streams_that_were_closed_stay_closed(stack):
    script = ["sh", "-c", 'exec "$@" <&- 2>&-', "sh"]
    listing = ["sh", "-c", "ls /proc/$$/fd"]
    assert (
        stack.run(*script, *recorded(stack, listing)).stdout == stack.run(*script, *listing).stdout
    )


def test_a_stop_that_is_undone_at_once_does_not_come_back(stack):
    options = {"start_new_session": False, "preexec_fn": os.setpgrp}
    with waiting(stack, recorded(stack, job(stack, "await exit:7")), **options) as process:
        pid = job_under(process)
        # Only `record` sees this one, as when the kernel discards the witness's copy.
        process.send_signal(signal.SIGTSTP)
        time.sleep(0.005)
        os.killpg(process.pid, signal.SIGCONT)
        time.sleep(SECOND_COPY_SECONDS)
        assert state_of(pid) != "T"
        go_on(process)
        assert process.wait(120) == 7
