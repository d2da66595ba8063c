"""A hunt that is stopped and resumed, or divided among GPUs and shards."""

import json
import shutil
import signal

import pytest

from tests.support.hunts import hunt, hunt_arguments, kinds
from tests.support.recordings import started, wait_until

pytestmark = pytest.mark.simulated

BUG = "no_bias@id=21"
SMALL = {"calls": 1024, "largest": 32}
FOUND = [("wrong_result", "bias")]


def bundles(stack):
    return list(stack.folder.glob("found/*.gemmrepro"))


@pytest.mark.parametrize("stop", [signal.SIGINT, signal.SIGKILL])
def test_a_stopped_hunt_keeps_its_findings_and_goes_on(stack, stop):
    arguments = ["hunt", "--max-size", 32, "--out", "found", "--budget", 0, "--json"]
    command = [stack.program, *arguments, "--seconds", 3600]
    with started(stack, *command, env={"SIM_BUGS": BUG}) as process:
        assert "wrong_result-bias" in process.stderr.readline()
        assert "another hunt runs" in stack.gemmrepro(*arguments, "--resume").stderr
        process.send_signal(stop)
        output = process.stdout.read()
    if stop == signal.SIGINT:
        assert kinds(json.loads(output)) == FOUND and "--resume" in output
    assert "holds a hunt already" in stack.gemmrepro(*arguments).stderr
    assert (
        "another --max-size"
        in stack.gemmrepro("hunt", "-o", "found", "--resume", "--max-size", 64).stderr
    )
    elsewhere = stack.gemmrepro(*arguments, "--resume", env={"SIM_GPUS": "Other:80:108"})
    assert elsewhere.returncode == 2 and "that hunt began on" in elsewhere.stderr

    state = stack.folder / "found/.hunt"
    before = state.read_bytes()
    with started(stack, *command, "--resume", env={"SIM_BUGS": BUG}) as process:
        seen = {before}
        wait_until(lambda: seen.add(state.read_bytes()) or len(seen) > 2)
        process.send_signal(signal.SIGINT)
        report = json.loads(process.stdout.read())
    assert (kinds(report), len(bundles(stack))) == (FOUND, 1)
    assert report["coverage"]["calls"] >= 512


def test_resuming_studies_what_was_left(stack):
    [kind] = hunt(stack, BUG, largest=32)["kinds"]
    report = hunt(stack, BUG, "--resume", largest=32, budget=3600)
    assert (kind["trigger"], report["coverage"]["calls"]) == ("", 512)
    assert "algorithm 21" in report["kinds"][0]["trigger"]


def test_all_gpus_of_one_model_hunt(stack):
    report = hunt(stack, "", env={"SIM_GPUS": "A:90:132,A:90:132,B:80:108"}, **SMALL)
    coverage = report["coverage"]
    assert (report["exit_code"], coverage["calls"], coverage["gpus_left_out"]) == (0, 1024, [2])
    assert [x["name"] for x in coverage["gpus"]] == ["0", "1"]


def test_a_faulty_gpu_is_named_and_not_taken_for_a_bug(stack):
    gpus = {"SIM_GPUS": "A:90:132,A:90:132"}
    [kind] = hunt(stack, "wrong_element@device=1", env=gpus, **SMALL)["kinds"]
    assert (kind["device"], kind["is_of_one_gpu"], kind["needs"]) == (1, True, [])
    assert hunt(stack, "wrong_element@device=1", env=gpus, calls=8, out="few")["exit_code"] == 125


def test_shards_divide_the_calls_and_merge_their_kinds(stack):
    first = hunt(stack, BUG, "--shard", "1/2", **SMALL)
    assert (first["exit_code"], first["shard"], first["coverage"]["calls"]) == (1, "1/2", 512)
    half = stack.json("hunt", "--merge", "--out", "found")
    assert half["cut_short"] == ["shard 0/2 (or 2/2) has not begun"]

    whole = hunt(stack, BUG, "--shard", "2/2", **SMALL)
    assert (kinds(whole), whole["coverage"]["calls"], whole["cut_short"]) == (FOUND, 1024, [])
    assert len(bundles(stack)) == 1
    assert stack.json("hunt", "--merge", "--out", "found") == whole
    assert stack.json("corpus", "found", env={"SIM_BUGS": BUG})["totals"]["known_failure"] == 1


def test_a_missing_shard_is_no_pass(stack):
    assert hunt(stack, "", "--shard", "0/2", calls=8)["exit_code"] == 0
    assert stack.json("hunt", "--merge", "--out", "found")["exit_code"] == 125


def test_mpirun_gives_one_result(stack):
    if not shutil.which("mpirun"):
        pytest.skip("mpirun is not installed")
    mpirun = ["mpirun", "--allow-run-as-root", "--oversubscribe", "-n", 2]
    command = [stack.program, *hunt_arguments(**SMALL), "--junit", "all.xml"]
    process = stack.run(*mpirun, *command, env={"SIM_BUGS": BUG})
    assert process.returncode == 1 and "of 1,024 calls" in process.stdout, process.stderr
    assert (len(bundles(stack)), (stack.folder / "all.xml").read_text().count("<failure")) == (1, 1)
