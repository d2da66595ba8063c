"""What `record` tells a fleet: its exit status, its summary, and its closing report."""

import contextlib
import os
import shlex
import signal

import pytest

from tests.support.jobs import (
    counts_of,
    go_on,
    hidden_in,
    job,
    record_job,
    recorded,
    summary_of,
    waiting,
)
from tests.support.recordings import manifest_of, sgemm, wait_until

pytestmark = pytest.mark.simulated
WRONG = {"SIM_BUGS": "wrong_element@m=77"}
SUMMARY = ("--summary", "summary.json")


@pytest.mark.parametrize(
    ("steps", "bug", "status"),
    [
        ("gemm:8", "", 0),
        ("gemm:8 exit:3", "", 3),
        ("gemm:-1 gemm:8", "", 0),
        ("gemm:77 gemm:8", "status:13", 0),
        ("gemm:-1 exit:1", "", 1),
        ("gemm:8 raise:9", "", -9),
        ("gemm:8 raise:15", "", -15),
        ("gemm:77", "wrong_element", 42),
        ("gemm:77 exit:3", "wrong_element", 42),
        ("gemm:77 sync", "fault", 42),
        ("gemm:77", "segv", 42),
        ("child gemm:77 end", "segv", 42),
        ("gemm:77 delete", "wrong_element", 42),
    ],
)
def test_the_error_exit_code_is_for_wrong_results_and_faults(stack, steps, bug, status):
    env = {"SIM_BUGS": f"{bug}@m=77" if bug else ""}
    process = record_job(stack, steps, "--verify", "--error-exitcode", 42, *SUMMARY, env=env)
    assert process.returncode == status
    assert summary_of(stack)["exit_code"] == (128 - status if status < 0 else status)


def test_both_options_have_variables(stack):
    env = {**WRONG, "GEMMREPRO_ERROR_EXITCODE": 5, "GEMMREPRO_SUMMARY": "deep/er.json"}
    assert record_job(stack, "gemm:77", "--verify", env=env).returncode == 5
    assert summary_of(stack, "deep/er.json")["program_exit_code"] == 0


@pytest.mark.parametrize(
    "options",
    [
        ("--error-exitcode", 256),
        ("--summary", "-"),
        ("--summary", "."),
        ("--summary", "a.gemmrepro"),
    ],
)
def test_a_bad_option_stops_record_before_the_job_runs(stack, options):
    process = stack.run(*recorded(stack, ["touch", "ran"], *options))
    assert process.returncode == 2 and list(stack.folder.iterdir()) == []


def test_an_old_summary_is_gone_while_the_job_runs(stack):
    (stack.folder / "summary.json").write_text("{}")
    with waiting(stack, recorded(stack, job(stack, "await"), *SUMMARY)):
        assert not (stack.folder / "summary.json").exists()


def test_a_wrong_result_is_announced_while_the_job_runs(stack):
    with waiting(stack, recorded(stack, job(stack, "gemm:77 await"), "--verify"), WRONG) as process:
        assert "a wrong result in GEMM 1: cublasSgemm, m=77" in process.stderr.readline()


def test_the_summary_counts_each_finding_though_the_job_is_killed(stack):
    steps = "gemm:77 " * 5 + "gemm:-1 " * 7 + "gemm:8 raise:9"
    record_job(stack, steps, "--verify", "--verify-budget", 100, *SUMMARY, env=WRONG)
    summary = summary_of(stack)
    assert [(x["trigger"], x["occurrences"], x["fatal"]) for x in summary["findings"]] == [
        ("process_death", 1, True),
        ("wrong_result", 5, False),
        ("status", 7, False),
    ]
    assert (summary["gemms"], summary["verified"], summary["program_signal"]) == (13, 6, 9)
    refusal = summary["findings"][2]
    assert (refusal["cause"], refusal["confidence"]) == ("invalid_arguments", "certain")
    assert manifest_of(stack, refusal["bundle"])["occurrences"] == 7


def test_the_summary_says_what_went_unchecked(stack):
    items = [sgemm(8, repeat=3), sgemm(16, graph=True)]
    stack.record(items, *SUMMARY)
    assert counts_of(summary_of(stack)["unchecked"]) == {"not_verified": 3, "in_graph": 1}
    stack.record(items, *SUMMARY, "--verify", "--verify-budget", 0)
    assert counts_of(summary_of(stack)["unchecked"]) == {"not_verified": 3, "in_graph": 1}
    checks = summary_of(stack)["checks"]
    assert (checks["tested"], checks["covered"]) == (2, 4)
    stack.record_command(["true"], *SUMMARY)
    assert counts_of(summary_of(stack)["unchecked"]) == {"nothing_intercepted": 1}


def test_the_closing_report_puts_the_fatal_failure_first_and_groups_the_rest(stack):
    steps = "gemm:-1:30 gemm:-1:30 gemm:77 sync gemm:8 gemm:8 exit:1"
    said = record_job(stack, steps, env={"SIM_BUGS": "fault@m=77"}).stderr
    fault, refusals = (" ".join(x.split()) for x in said.split("\nVerdict")[1:])
    assert "-fault-" in fault and " times" not in fault.split("Launches")[0]
    assert "seen 2 times" in refusals
    assert "29 other distinct calls failed in the same way, 58 times in all" in refusals


def test_kinds_past_the_third_get_a_line_each(stack):
    env = {"SIM_BUGS": ";".join(f"status:{x}@m={x}" for x in (1, 3, 11, 13, 14))}
    said = record_job(stack, "gemm:1 gemm:3 gemm:11 gemm:13 gemm:14", env=env).stderr
    assert said.count("\nVerdict") == 3 and "2 other kinds of failure" in said
    closing = said[said.index("\nVerdict") :]
    assert all(f"out/{x.name}" in closing for x in (stack.folder / "out").iterdir())


def run_ranks(stack, steps_of_ranks, *options):
    """Each has its own `record`. They end one by one, in order. Returns their stderr and status."""
    with contextlib.ExitStack() as all_of_them:
        processes = [
            all_of_them.enter_context(
                waiting(
                    stack,
                    recorded(stack, job(stack, f"await {steps}"), *options),
                    env={**WRONG, "RANK": rank, "MASTER_PORT": 29500},
                )
            )
            for rank, steps in enumerate(steps_of_ranks)
        ]
        return [(go_on(x) or x.stderr.read(), x.wait(120)) for x in processes]


def test_every_failing_rank_names_the_bundle_and_the_last_adds_them_up(stack):
    steps = ["gemm:77", "gemm:77 gemm:77", "gemm:8"]
    options = ("--verify", "--verify-budget", 100, "--error-exitcode", 42, *SUMMARY)
    ranks = run_ranks(stack, steps, *options)
    (bundle,) = (stack.folder / "out").iterdir()
    named = [f"Bundle       out/{bundle.name}" in said for said, _ in ranks]
    assert (named, [status for _, status in ranks]) == ([True, True, False], [42, 42, 0])
    summary = summary_of(stack)
    (finding,) = summary["findings"]
    assert (finding["ranks"], finding["occurrences"], summary["gemms"]) == ([0, 1], 3, 4)
    assert (summary["ranks"], summary["exit_code"]) == ([0, 1, 2], 42)
    assert manifest_of(stack, bundle)["ranks"] == [0, 1]


def test_ranks_store_each_call_once(stack):
    run_ranks(stack, ["shapes:1500", "shapes:1800", "shapes:900"], "--all", *SUMMARY)
    summary, out = summary_of(stack), stack.folder / "out"
    assert (summary["selected_files"], summary["packed_calls"]) == (1000, 800)
    assert (len(os.listdir(out)), hidden_in(out)) == (1001, [])


def as_rank(rank):
    return {**WRONG, "RANK": rank, "WORLD_SIZE": 2, "MASTER_PORT": 29500}


def test_a_rank_that_starts_after_another_has_ended_adds_to_its_summary(stack):
    record_job(stack, "gemm:77", "--verify", *SUMMARY, env=as_rank(0))
    assert counts_of(summary_of(stack)["unchecked"]) == {"other_ranks": 1}
    record_job(stack, "gemm:8", "--verify", *SUMMARY, env=as_rank(1))
    both = summary_of(stack)
    assert (both["ranks"], both["gemms"], both["unchecked"]) == ([0, 1], 2, [])
    assert [x["trigger"] for x in both["findings"]] == ["wrong_result"]
    record_job(stack, "gemm:8", "--verify", *SUMMARY, env=as_rank(0))
    assert (summary_of(stack)["ranks"], summary_of(stack)["findings"]) == ([0], [])


def test_the_summary_has_the_findings_of_a_rank_that_was_killed_with_its_record(stack):
    first, second = (
        recorded(stack, job(stack, f"gemm:{m} await"), "--verify", *SUMMARY) for m in (8, 77)
    )
    with (
        waiting(stack, first, as_rank(0)) as survivor,
        waiting(stack, second, as_rank(1)) as killed,
    ):
        os.killpg(killed.pid, signal.SIGKILL)
        wait_until(lambda: stack.run("pgrep", "-g", killed.pid, "-r", "R,S,D").returncode != 0)
        go_on(survivor)
        assert survivor.wait(120) == 0
    assert [x["trigger"] for x in summary_of(stack)["findings"]] == [
        "process_death",
        "wrong_result",
    ]


def test_ranks_stay_one_run_when_their_folder_is_deleted(stack):
    first, second = (
        recorded(stack, job(stack, steps), "--all", *SUMMARY)
        for steps in ("gemm:-1 await gemm:1:3", "await delete gemm:11:3 await")
    )
    with waiting(stack, first, as_rank(0)) as early, waiting(stack, second, as_rank(1)) as late:
        go_on(late)
        wait_until(lambda: len(list(stack.folder.glob("out/*-rank1.gemmrepro"))) == 3)
        for process in (early, late):
            go_on(process)
            assert process.wait(120) == 0
    summary = summary_of(stack)
    assert (summary["selected_files"], counts_of(summary["dropped"])) == (6, {"deleted": 1})


def test_a_wrong_result_counts_though_its_process_outlives_the_command(stack):
    background = shlex.join(map(str, job(stack, "gemm:77 await")))
    script = f"exec 3<&0; {background} <&3 >up & until [ -s up ]; do sleep 0.01; done; echo waiting"
    command = recorded(stack, ["sh", "-c", script], "--verify", "--error-exitcode", 42)
    with waiting(stack, command, WRONG) as process:
        assert process.wait(120) == 42


def test_a_record_inside_another_is_named_as_the_reason_for_its_silence(stack):
    inner = [stack.program, "record", "--out", "inner", "--", *job(stack, "gemm:8")]
    said = stack.run(*recorded(stack, inner, *SUMMARY)).stderr
    assert "took over, and wrote to inner" in said and "statically" not in said
    assert "other_record" in counts_of(summary_of(stack)["unchecked"])
