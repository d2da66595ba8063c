"""What --verify and --nan find in a running job, and what they cost it."""

import pytest

from tests.support.jobs import counts_of, summary_of
from tests.support.recordings import MATMUL, manifests, only_manifest, preloaded, sgemm, subject
from tests.support.scripts import Script, verdict_of

SUMMARY = ("--summary", "summary.json")
EVERY_CALL = ("--verify", "--verify-budget", 100)
HALVES = {"entry": "cublasGemmEx", "a_type": "f16", "m": 16, "n": 16, "k": 64}
CACHED = {"GEMMREPRO_NO_CACHE": None}


@pytest.mark.simulated
@pytest.mark.parametrize("graph", [False, True])
def test_a_bug_is_found_though_the_programs_own_data_hides_it(stack, graph):
    code = """
    gemm, on = Gemm(k=11528), stream()
    for name in "ab":
        call("cuMemsetD8_v2", gemm.memory[name], 0, MIB)
    """ + ("with Graph().capture(on): gemm(on)" if graph else "gemm(on)")
    manifest = Script(stack, code).manifest("--verify", env={"SIM_BUGS": "dropped_tail"})
    observed = subject(manifest)["observed"]
    assert observed["confirmation"]["wrong"] > 0
    assert observed.get("judgement", {"wrong": 0})["wrong"] == 0


@pytest.mark.simulated
@pytest.mark.parametrize("effect", ["wrong_element", "wrong_tile", "drop_k", "nan"])
@pytest.mark.parametrize("more", [{}, {"beta": 1}, {"entry": MATMUL, "epilogue": 2}])
def test_an_error_in_one_real_call_is_found(stack, effect, more):
    """The simulated GPU counts the test and the second runs among its calls."""
    call = {**HALVES, "a_type": "f32", "repeat": 3, **more}
    tests = 2 if "epilogue" in more else 1
    env = {"SIM_BUGS": f"{effect}@call={tests + 3}"}
    observed = subject(only_manifest(stack, stack.record([call], *EVERY_CALL, env=env)))["observed"]
    assert observed["sequence"] == 2
    assert observed["judgement"]["wrong"] + observed["judgement"]["non_finite"] > 0
    assert observed["confirmation"]["wrong"] == 0


@pytest.mark.simulated
@pytest.mark.parametrize("beta", [0, 1])
def test_one_flipped_bit_is_caught_by_the_second_run(stack, beta):
    call = {**HALVES, "beta": beta, "repeat": 5}
    recording = stack.record([call], "--verify", env={"SIM_BUGS": "bit_flip@call=2"})
    report = stack.json("inspect", recording.bundles[0])
    observed = subject(report["manifest"])["observed"]
    assert (observed["rerun"]["differing"], observed["rerun"]["is_repeatable"]) == (1, True)
    assert "judgement" not in observed and verdict_of(report) == ("faulty_gpu", "possible")


@pytest.mark.simulated
def test_bits_that_vary_anyway_raise_no_alarm(stack):
    recording = stack.record([HALVES], "--verify", *SUMMARY, env={"SIM_BUGS": "noise@call>1"})
    assert recording.bundles == []
    assert counts_of(summary_of(stack)["unchecked"])["not_repeatable"] == 1


def test_a_second_run_leaves_the_programs_results_alone(stack):
    calls = [{**HALVES, "beta": 1, "repeat": 3}, {**HALVES, "entry": MATMUL, "beta": 1, "ldd": 24}]
    recording = stack.record(calls, *EVERY_CALL, *SUMMARY)
    assert recording.reports == stack.record(calls).reports and recording.bundles == []
    assert summary_of(stack)["checks"]["rerun"] > 0


def test_passes_are_kept_between_runs_for_one_stack(stack):
    def counts(*options, **env):
        env = {**CACHED, "XDG_CACHE_HOME": stack.folder / "caches", **env}
        stack.record([sgemm(8), sgemm(16)], "--guard", *SUMMARY, *options, env=env)
        checks = summary_of(stack)["checks"]
        return checks["tested"], checks["cached"]

    assert counts("--no-cache") == (2, 0) and not (stack.folder / "caches").exists()
    assert [counts(), counts(), counts("--no-cache")] == [(2, 0), (0, 2), (2, 0)]
    assert counts(CUBLAS_WORKSPACE_CONFIG=":16:8") == (2, 0)
    if not stack.real:
        assert counts(SIM_GPUS="Another GPU:90:132") == (2, 0)
    [file] = (stack.folder / "caches/gemmrepro").iterdir()
    assert file.stat().st_size <= 8 << 20
    file.write_bytes(b"damaged" * 1000)
    assert [counts(), counts()] == [(2, 0), (0, 2)]
    assert counts("--cache", file) == (2, 0)


@pytest.mark.simulated
def test_a_call_that_fails_is_never_kept_as_passed(stack):
    env = {**CACHED, "SIM_BUGS": "drop_k@m=8"}
    for _ in range(2):
        recording = stack.record(
            [sgemm()], "--verify", "--verify-budget", 0, "--cache", "c", env=env
        )
        assert len(recording.bundles) == 1


@pytest.mark.simulated
@pytest.mark.parametrize("take", ["allocate(free_before)", "Mapping(free_before)"])
def test_the_job_gets_all_the_memory_that_it_would_get_alone(stack, take):
    code = f"""
    gemm = Gemm(k=8192)
    free_before, total = c_uint64(), c_uint64()
    call("cuMemGetInfo_v2", byref(free_before), byref(total))
    free_before = free_before.value // (2 * MIB) * 2 * MIB
    gemm()
    {take}
    assert gemm(alpha=2) == sync() == 0"""
    script = Script(stack, code)
    script.assert_quiet(*EVERY_CALL, *SUMMARY, env={"SIM_GPUS": "Small:90:132:512"})
    summary = summary_of(stack)
    assert (summary["checks"]["tested"], counts_of(summary["unchecked"])["not_tested"]) == (1, 1)


RACE = """
first, second = stream(), stream()
gemm = Gemm(k=64)
for name in "ab":
    call("cuMemsetD8_v2", gemm.memory[name], 0x3C, MIB)
gemm(first), sync()
for _ in range({delay}):
    launch("wait", on=second)
call("cuMemsetD8Async", gemm.memory["a"], 0x40, MIB, second)
launch("produce", on=second)  # beside
{order}
gemm(first), sync()"""


@pytest.mark.simulated
def test_an_input_that_changes_under_its_gemm_is_a_race(stack):
    causes = []
    for delay in range(8):
        script = Script(stack, RACE.format(delay=delay, order=""))
        for bundle in script.record(*EVERY_CALL, env={"SIM_ASYNC": 1}).bundles:
            report = stack.json("inspect", bundle)
            causes.append(verdict_of(report))
            assert subject(report["manifest"])["observed"]["changed_inputs"] == ["a"]
            nearest = report["manifest"]["unordered"]["suspects"][0]
            assert nearest["place"]["user"]["line"] == script.line("beside")
        ordered = Script(stack, RACE.format(delay=delay, order="wait(first, mark(second))"))
        ordered.assert_quiet(*EVERY_CALL, env={"SIM_ASYNC": 1})
    assert set(causes) == {("stream_race", "likely")}


def nan_findings(stack, calls, *options):
    recording = stack.record(calls, "--nan", *SUMMARY, *options)
    findings = summary_of(stack)["findings"]
    assert sorted(x["recovered"] for x in manifests(stack, recording)) == sorted(
        x["recovered"] for x in findings
    )
    return [(x["trigger"], x["recovered"]) for x in findings], recording.process


def test_the_report_leads_with_the_nan_that_lasted(stack):
    overflow, other = {**HALVES, "data": "huge"}, {**HALVES, "m": 24, "k": 8}
    scaled = [HALVES, overflow, other, HALVES, other]
    found, process = nan_findings(stack, scaled, "--error-exitcode", 9)
    assert (found, process.returncode) == ([("non_finite_output", True)], 0)
    assert "The job recovered" in process.stderr

    found, process = nan_findings(stack, [*scaled, {**other, "data": "nan"}, HALVES])
    assert found == [("non_finite_input", False), ("non_finite_output", True)]
    assert process.stderr.index("already held NaN") < process.stderr.index("The job recovered")

    found, process = nan_findings(stack, [*scaled, overflow, other], "--error-exitcode", 9)
    assert (found, process.returncode) == ([("non_finite_output", False)], 9)


@pytest.mark.parametrize("repeat", [3, 300])
def test_a_nan_that_lasts_until_a_kill_is_not_hidden_by_one_that_was_recovered(stack, repeat):
    lasting = {**HALVES, "m": 24, "k": 8, "data": "nan", "repeat": repeat}
    # A later call collects what the GPU has found.
    calls = [{**HALVES, "data": "huge"}, HALVES, lasting, HALVES, {"step": "exit", "how": "kill"}]
    stack.record(calls, "--nan", *SUMMARY)
    summary = summary_of(stack)
    has_bundle = "non_finite_input" in [x["trigger"] for x in summary["findings"]]
    is_said = "nan_at_death" in counts_of(summary["unchecked"])
    assert (has_bundle, is_said) == (repeat == 300, repeat == 3)


def test_overflows_that_come_and_go_are_counted(stack):
    calls = [{**HALVES, "n": n, "data": data} for n in (8, 16, 24) for data in ("huge", "ones")]
    found, process = nan_findings(stack, calls)
    assert found == [("non_finite_output", True)]
    assert "came and went 2 times more" in process.stderr


def test_each_run_says_what_was_checked_also_with_no_record(stack):
    env = {**preloaded(stack, "out"), "GEMMREPRO_VERIFY": 1, "GEMMREPRO_VERIFY_BUDGET": 0}
    said = stack.run(*stack.client([sgemm(repeat=5)]), env=env).stderr
    assert "tested 1 distinct call with exact data" in said and "stand for 5 of 5 GEMMs" in said
    assert "the results of 5 GEMMs were not checked" in said
    assert "inputs are taken as they were found" in said
