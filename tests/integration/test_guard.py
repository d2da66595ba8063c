"""`record --guard` cures what its test shows to be wrong, and touches nothing else."""

import os
import random

import pytest

from tests.support.jobs import counts_of, summary_of
from tests.support.random_calls import valid_calls
from tests.support.recordings import MATMUL, manifests, only_manifest, sgemm, subject
from tests.support.scripts import Script, verdict_of

SUMMARY = ("--summary", "summary.json")
TAIL = {"entry": "cublasGemmEx", "a_type": "f16", "m": 32, "n": 32, "k": 11528, "data": "ones"}
TAIL |= {"c_type": "f32", "workspace": 4 << 20}
TAIL_BUG = {"SIM_BUGS": "dropped_tail"}
HALVES = {"a_type": "f16", "m": 48, "n": 40, "k": 640, "workspace": 1 << 20}


def firsts(recording):
    return [report["first"] for report in recording.reports]


@pytest.mark.simulated
@pytest.mark.parametrize(
    "more",
    [
        {},
        {"graph": True},
        {"pointer_mode": 1},
        {"entry": "cublasGemmStridedBatchedEx", "batch": 2},
        {"entry": MATMUL},
        {"entry": MATMUL, "algo": "heuristic", "graph": True},
    ],
)
@pytest.mark.long
def test_a_wrong_call_is_right_from_its_first_run(stack, more):
    calls = [{**TAIL, **more}] * 3
    assert firsts(stack.record(calls, env=TAIL_BUG)) == [11520] * 3
    recording = stack.record(calls, "--guard", *SUMMARY, env=TAIL_BUG)
    assert firsts(recording) == [11528] * 3
    assert recording.process.stderr.count("--guard runs it with algorithm") == 1
    observed = subject(only_manifest(stack, recording))["observed"]
    assert observed["guarding"] == "steered" and observed["confirmation"]["wrong"] > 0
    [finding] = summary_of(stack)["findings"]
    assert (finding["occurrences"], finding["cause"]) == (3, "library_bug")
    replay = stack.json("replay", recording.bundles[0], env=TAIL_BUG)
    assert replay["outcome"]["result"] == "wrong_result"


def planted_bug(seed):
    """A bug of some algorithms, and a call that meets it. No known bug is like it."""
    rng = random.Random(seed)
    effects = ["wrong_element", "wrong_tile", "drop_k", "double_k", "unwritten", "nan", "bit_flip"]
    effect = rng.choice([*effects, "write_past", "write_padding", "no_bias", "wrong_batch"])
    entry = MATMUL if effect == "no_bias" else rng.choice([MATMUL, "cublasGemmStridedBatchedEx"])
    m, n, k = rng.randrange(16, 64, 8), rng.randrange(16, 64, 8), rng.randrange(520, 2000, 8)
    call = {"entry": entry, "a_type": rng.choice(["f16", "bf16"]), "m": m, "n": n, "k": k}
    call |= {"transa": rng.choice("NT"), "transb": rng.choice("NT"), "beta": rng.choice([0, 1])}
    call |= {"batch": 2, "workspace": 4 << 20, "data": "ones"}
    if effect == "write_padding":
        call |= {"ldc": m + 8, "ldd": m + 8}
    if effect == "no_bias":
        call["epilogue"] = 4
    if entry == MATMUL and rng.random() < 0.5:
        call["algo"] = "heuristic"
    where = rng.choice(["id=66", "split_k>1", "id>16", f"id=66,k={k}", "id!=21"])
    return call, f"{effect}@{where}"


@pytest.mark.simulated
@pytest.mark.parametrize("seed", range(int(os.environ.get("GEMMREPRO_PLANTED", "8"))))
def test_planted_bugs_are_cured_in_the_same_way_each_time(stack, seed):
    call, bug = planted_bug(seed)
    if "split_k" in bug:
        call |= {"m": 32, "n": 32, "ldc": 40, "ldd": 40}
    options = ("--guard", "--verify", "--verify-budget", 100, *SUMMARY)
    first, second = (stack.record([call], *options, env={"SIM_BUGS": bug}) for _ in range(2))
    summary = summary_of(stack)
    assert (summary["checks"]["steered"], summary["verified"]) == (1, 1), first.process.stderr
    assert first.reports == second.reports and first.reports[0]["cuda_error"] == 0
    replacement = subject(only_manifest(stack, first))["observed"]["replacement"]
    assert replacement["reduction"] in ("none", "compute_type")

    assert first.reports == stack.record([call]).reports


def test_right_calls_keep_their_bits(stack):
    calls = valid_calls(7, 400 if stack.real else 80)
    calls = [x for x in calls if "Heuristic" not in x["entry"]]
    guarded = stack.record(calls, "--guard", *SUMMARY, "--max-bundles", 10000)
    assert guarded.reports == stack.record(calls, "--max-bundles", 10000).reports
    checks = summary_of(stack)["checks"]
    assert checks["steered"] == 0 and checks["tested"] > 0.85 * len(calls)


@pytest.mark.simulated
def test_a_call_that_nothing_cures_is_forwarded_and_said(stack):
    call, env = {"entry": "cublasGemmEx", **HALVES}, {"SIM_BUGS": "drop_k@k=640"}
    recording = stack.record([call], "--guard", *SUMMARY, env=env)
    assert recording.reports == stack.record([call], env=env).reports
    assert "found no algorithm that passes" in recording.process.stderr
    assert subject(only_manifest(stack, recording))["observed"]["guarding"] == "forwarded"
    assert summary_of(stack)["checks"]["not_cured"] == 1


@pytest.mark.simulated
def test_a_replacement_takes_no_more_workspace(stack):
    """Only split-K is right here, and a classic handle's own pool is out of reach."""
    call = {key: value for key, value in TAIL.items() if key != "workspace"}
    env = {"SIM_BUGS": "drop_k@split_k=9;drop_k@split_k<2,k>999"}
    observed = subject(only_manifest(stack, stack.record([call], "--guard", env=env)))["observed"]
    assert observed["guarding"] == "forwarded"


@pytest.mark.simulated
def test_a_known_fault_is_avoided_without_being_run(stack):
    call = {"entry": "cublasGemmEx", "a_type": "f16", "transa": "T", "m": 2, "n": 8, "k": 64}
    call |= {"lda": 2**30 + 8, "data": "ones", "ldc": 8}
    env = {"SIM_BUGS": "huge_ld"}
    assert stack.record([call], env=env).reports[0]["cuda_error"] == 700
    recording = stack.record([call], "--guard", env=env)
    assert (firsts(recording), recording.bundles) == ([64], [])
    assert "CUB-9572" in recording.process.stderr
    assert "could not be tested" in recording.process.stderr


@pytest.mark.simulated
@pytest.mark.parametrize("entry", ["cublasGemmEx", MATMUL])
@pytest.mark.parametrize("effect", ["fault", "segv"])
@pytest.mark.long
def test_a_test_that_faults_leads_to_a_rule_that_avoids_it(stack, entry, effect):
    call = {"entry": entry, **HALVES, "data": "ones"} | (
        {"algo": "heuristic"} if entry == MATMUL else {}
    )
    env = {"SIM_BUGS": f"{effect}@id=66,k=640"}
    recording = stack.record([call], "--guard", env=env)
    [bundle] = recording.bundles
    report = stack.json("inspect", bundle)
    assert subject(report["manifest"])["observed"]["faulted_in_test"]
    assert "--rules" in report["verdict"]["advice"]
    assert report["verdict"]["cause"] != "earlier_kernel"

    assert stack.gemmrepro("bisect", bundle, "--rules", "rules.toml", env=env).returncode == 1
    recording = stack.record([call, {**call, "k": 64}], "--rules", "rules.toml", *SUMMARY, env=env)
    assert (firsts(recording), recording.bundles) == ([640, 64], [])
    assert summary_of(stack)["checks"]["steered"] == 1


@pytest.mark.simulated
def test_the_programs_own_fault_is_not_blamed_on_a_test(stack):
    code = "Gemm(k=8)()\ngemm = Gemm(k=16)\nlaunch('gather', 710)\ngemm()\nsync()"
    bundle = Script(stack, code).bundle("--guard", env={"SIM_FAULT_DELAY": 9})
    verdict = stack.json("inspect", bundle)["verdict"]
    assert verdict["cause"] == "earlier_kernel" and "--rules" not in verdict["advice"]


@pytest.mark.simulated
def test_the_first_call_of_a_thread_with_no_context_is_guarded(stack):
    code = """
    import threading
    gemm = Gemm(k=11528)
    thread = threading.Thread(target=gemm)
    thread.start()
    thread.join()"""
    bundle = Script(stack, code).bundle("--guard", env=TAIL_BUG)
    assert verdict_of(stack.json("inspect", bundle)) == ("library_bug", "likely")


@pytest.mark.simulated
def test_a_failure_that_came_once_is_reported_and_changes_nothing(stack):
    recording = stack.record(
        [sgemm(repeat=3)], "--guard", *SUMMARY, env={"SIM_BUGS": "drop_k@call=1"}
    )
    assert recording.reports == stack.record([sgemm(repeat=3)]).reports
    [finding] = summary_of(stack)["findings"]
    assert (finding["guarding"], finding["confidence"]) == ("not_steady", "possible")


@pytest.mark.simulated
def test_a_replacement_is_tested_as_the_program_will_run_it(stack):
    call = {"entry": "cublasGemmEx", **HALVES, "data": "ones"}
    env = {"SIM_BUGS": "drop_k@id=66;drop_k@id=21,align_a>16"}
    assert firsts(stack.record([call], "--guard", env=env)) == [640]
    shifted = {**call, "offsets": {"a": 16}}
    env = {"SIM_BUGS": "drop_k@id=66,align_a=16"}
    assert firsts(stack.record([{**call, "offsets": {"a": 0}}, shifted], "--guard", env=env)) == [
        640,
        640,
    ]


@pytest.mark.simulated
def test_a_replacement_that_is_wrong_on_real_data_is_reported_and_given_up(stack):
    call = {
        "entry": "cublasGemmBatchedEx",
        **HALVES,
        "batch": 2,
        "data": "ones",
        "offsets": {"a": 16},
    }
    # A test cannot see the pointers in the program's arrays.
    env = {"SIM_BUGS": "drop_k@id=66,k=640;wrong_tile@id=21,align_elements=16"}
    recording = stack.record(
        [call] * 12, "--guard", "--verify", "--verify-budget", 100, *SUMMARY, env=env
    )
    assert recording.reports[-1] == stack.record([call]).reports[0]
    findings = summary_of(stack)["findings"]
    assert [x["guarding"] for x in findings[:3]] == ["steered", "none", "steered"]
    assert findings[1]["call"].startswith(MATMUL)


@pytest.mark.simulated
def test_a_replacement_that_faults_takes_the_blame_itself(stack):
    call = {"entry": "cublasGemmEx", **HALVES}
    env = {"SIM_BUGS": "drop_k@id=66,k=640;fault@id=21"}
    found = manifests(stack, stack.record([call], "--guard", env=env))
    calls = {x["trigger"]: subject(x)["call"] for x in found}
    assert calls["wrong_result"]["entry"] == "cublasGemmEx"
    assert (calls["device_fault"]["algorithm"]["id"], len(found)) == (21, 2)


@pytest.mark.simulated
def test_a_beta_on_the_gpu_is_tested_with_c_too(stack):
    call = {"entry": "cublasGemmEx", **HALVES, "pointer_mode": 1}
    stack.record([call], "--guard", *SUMMARY, env={"SIM_BUGS": "drop_k@call=2"})
    assert [x["guarding"] for x in summary_of(stack)["findings"]] == ["not_steady"]


def test_a_call_that_is_too_large_to_test_is_counted(stack):
    calls = [sgemm(8), {**sgemm(1024), "n": 1024}]
    recording = stack.record(calls, "--guard", "--check-memory", "4M", *SUMMARY)
    assert counts_of(summary_of(stack)["unchecked"])["not_tested"] == 1
    assert "1 lacked GPU memory" in recording.process.stderr
