"""`record --trace`, and `diff` of the runs that it has traced."""

import re

import pytest

from tests.support.calls import AUX, BGRADB, BIAS, GELU, HEURISTIC
from tests.support.cases import FP8, LT
from tests.support.jobs import summary_of
from tests.support.random_calls import valid_calls
from tests.support.recordings import only_manifest, subject
from tests.support.scripts import Script
from tests.support.traces import differing_numbers, leading_process, text_of

# cuBLAS splits k for this, if it has a workspace and n is small.
LINEAR = {"entry": "cublasGemmEx", "a_type": "f16", "transa": "T", "m": 64, "n": 8, "k": 8192}
SMALL = {"entry": "cublasSgemm_v2", "m": 24, "n": 20, "k": 12}


def traced(stack, calls, *options, env=None):
    recording = stack.record(calls, "--trace", *options, env=env)
    assert list(recording.out.glob("*.gemmtrace")), recording.process.stderr
    return recording.out


def diff_of(stack, first, second):
    return stack.json("diff", traced(stack, first), traced(stack, second))


def divergence_of(report):
    return report["traces"]["divergence"]


def test_equal_runs_are_equal_and_keep_their_bits(stack):
    calls = valid_calls(seed=5, count=40)
    first, second = (stack.record(calls, "--trace") for _ in range(2))
    assert first.reports == stack.record(calls).reports
    found = leading_process(stack.json("diff", first.out, second.out))
    succeeded = sum(x["status"] == 0 and x["entry"] != HEURISTIC for x in first.reports)
    # The simulated GPU cannot take fingerprints inside a graph.
    assert found["equal"] + found["sides"][0]["gemms_missing"] == succeeded > 30
    assert found["divergence"] == ("none_seen" if found["sides"][0]["gemms_missing"] else "none")


def test_another_seed_is_found_in_every_kind_of_call(stack):
    calls = [x | {"graph": False, "data": "normal"} for x in valid_calls(seed=6, count=30)]
    first = stack.record(calls, "--trace")
    second = stack.record([x | {"seed": 1234} for x in calls], "--trace")
    differ = [x["output"] != y["output"] for x, y in zip(first.reports, second.reports)]
    assert sum(differ) > 20
    found = leading_process(stack.json("diff", first.out, second.out))
    assert (found["divergence"], found["equal"]) == ("inputs", differ.index(True))


def test_fingerprints_do_not_depend_on_where_the_numbers_lie(stack):
    exact = {**SMALL, "entry": "cublasSgemmStridedBatched", "batch": 3, "data": "ones", "beta": 1}
    moved = {**exact, "lda": 25, "ldb": 16, "ldc": 40, "offsets": {"a": 4, "c": 8}}
    in_arrays = {**exact, "entry": "cublasSgemmBatched"}
    assert divergence_of(diff_of(stack, [exact] * 2, [moved, in_arrays])) == "none"


def test_the_workspace_variable_is_named_with_both_algorithms(stack):
    exact = {**SMALL, "data": "ones"}
    calls = [exact, exact, {**LINEAR, "data": "cancelling"}, exact]
    first = traced(stack, calls)
    second = traced(
        stack, [x | {"workspace": 0} for x in calls], env={"CUBLAS_WORKSPACE_CONFIG": ":16:1"}
    )
    report = stack.json("diff", first, second)
    assert (divergence_of(report), differing_numbers(report)) == ("algorithm", [3, 3])
    assert (report["call"]["k"], report["traces"]["reasons"]) == (8192, ["workspace"])
    split, whole = (x["differing"] for x in leading_process(report)["sides"])
    assert split["algorithm"]["split_k"] > 1 >= whole["algorithm"]["split_k"]
    assert split["kernels"] != whole["kernels"]
    assert "CUBLAS_WORKSPACE_CONFIG is not the same" in text_of(stack, "diff", first, second)


def test_the_printed_match_stores_that_calls_operands(stack):
    calls = [SMALL, SMALL, {**SMALL, "seed": 1}, SMALL]
    text = text_of(stack, "diff", traced(stack, calls), traced(stack, [SMALL] * 4))
    assert "Its inputs already differed: A and B." in text
    match = re.search(r"--operands --match (\S+)", text).group(1)
    manifest = only_manifest(stack, stack.record(calls, "--operands", "--match", match))
    assert subject(manifest)["observed"]["sequence"] == 3 and manifest["operands"]


@pytest.mark.parametrize(
    ("first", "second", "divergence", "reasons"),
    [
        (SMALL, {"alpha": 2}, "call", []),
        ({**SMALL, "m": 256, "n": 256, "k": 256}, {"math_mode": 3}, None, ["mode"]),
        ({**LINEAR, "data": "cancelling"}, {"offsets": {"a": 2}}, "algorithm", ["alignment"]),
    ],
)
def test_the_reason_is_what_changed(stack, first, second, divergence, reasons):
    report = diff_of(stack, first, first | second)
    assert report["traces"]["reasons"] == reasons
    assert divergence_of(report) in ([divergence] if divergence else ["algorithm", "same_kernel"])


@pytest.mark.simulated
def test_the_same_kernel_with_other_bits(stack):
    noisy = traced(stack, [SMALL] * 5, env={"SIM_BUGS": "bit_flip@call=4"})
    report = stack.json("diff", traced(stack, [SMALL] * 5), noisy)
    assert (divergence_of(report), differing_numbers(report)) == ("same_kernel", [4, 4])


@pytest.mark.simulated
def test_with_neither_kernels_nor_the_log_nothing_is_said_of_the_algorithm(stack):
    env = {"CUBLASLT_LOG_LEVEL": "1"}
    first = traced(stack, SMALL, "--no-timeline", env=env)
    second = traced(stack, SMALL, "--no-timeline", env=env | {"SIM_BUGS": "bit_flip"})
    assert divergence_of(stack.json("diff", first, second)) == "kernel_unknown"


@pytest.mark.parametrize("more", [{}, {"transb": "T"}, {**LT, "epilogue": BIAS, "beta": 1}])
def test_batch_sizes_are_compared_by_their_first_row(stack, more):
    exact = {**SMALL, "data": "ones"}
    long = {**LINEAR, **more, "m": 64, "k": 8192, "a_type": "f16", "data": "cancelling"}
    few, many = ([x | {"n": n, "part_of": ["n", 640, 0]} for x in (exact, long)] for n in (8, 640))
    if "epilogue" in more:
        few[1]["data"] = many[1]["data"] = "ones"
    report = diff_of(stack, few, many)
    found = leading_process(report)
    if "epilogue" in more:
        assert (found["divergence"], found["equal_in_first_row"]) == ("none_seen", 2)
    else:
        assert (found["divergence"], found["equal_in_first_row"]) == ("algorithm", 1)
        assert found["by_first_row"] and report["traces"]["reasons"] == ["shape"]


@pytest.mark.simulated
def test_with_no_row_in_common_the_algorithms_are_compared(stack):
    few, many = ([SMALL | {"n": n, "seed": n}, LINEAR | {"n": n, "seed": n}] for n in (8, 100))
    report = diff_of(stack, few, many)
    assert (divergence_of(report), differing_numbers(report)) == ("size", [2, 2])


@pytest.mark.simulated
@pytest.mark.parametrize(
    ("epilogue", "bug"), [(BGRADB, "wrong_gradient"), (GELU | AUX, "wrong_aux")]
)
def test_an_output_beside_d_counts(stack, epilogue, bug):
    call = {**LT, "epilogue": epilogue, "transb": "T"}
    runs = traced(stack, call), traced(stack, call, env={"SIM_BUGS": bug})
    assert divergence_of(stack.json("diff", *runs)) == "same_kernel"


def test_factors_that_alpha_makes_idle_are_not_read(stack):
    idle = {**SMALL, "alpha": 0}
    assert divergence_of(diff_of(stack, idle, idle | {"seed": 5})) == "none"


def test_the_scales_count_as_inputs(stack):
    scaled = {**FP8, "scales": {"a": 0, "b": 0}, "data": "ones"}
    assert divergence_of(diff_of(stack, scaled, scaled)) == "none"
    found = leading_process(diff_of(stack, scaled, scaled | {"seed": 3}))
    assert found["differing_inputs"] == ["other"]


def test_a_kill_loses_nothing_that_the_program_waited_for(stack):
    calls = [{**SMALL, "repeat": 50}, {"step": "sync"}]
    killed = traced(stack, [*calls, {"step": "exit", "how": "kill"}])
    found = leading_process(stack.json("diff", killed, traced(stack, calls)))
    assert (found["divergence"], found["equal"]) == ("none_seen", 50)
    assert found["sides"][0]["end"] == "cut_short"


def test_a_long_trace_is_whole_and_small(stack):
    count = 40_000
    out = traced(stack, {**SMALL, "m": 2, "n": 2, "k": 2, "repeat": count})
    [trace] = out.iterdir()
    assert trace.stat().st_size < 64 * count
    found = leading_process(stack.json("diff", trace, out))
    assert (found["divergence"], found["equal"]) == ("none", count)


def test_what_the_trace_lacks_is_said(stack):
    calls = [SMALL, {**SMALL, "k": 16}, {**SMALL, "lda": 1}]
    out = traced(stack, calls, "--match", "k=12", "--summary", "summary.json")
    [lacking] = [x for x in summary_of(stack)["unchecked"] if x["kind"] == "not_traced"]
    assert (lacking["count"], leading_process(stack.json("diff", out, out))["equal"]) == (2, 1)
    assert "only the GEMMs that --match chose" in text_of(stack, "diff", out, out)
    capped = stack.record({**SMALL, "repeat": 500}, "--trace", "--max-bytes", "8K")
    assert "it reached --max-bytes" in capped.process.stderr
    assert divergence_of(stack.json("diff", capped.out, capped.out)) == "none_seen"


@pytest.mark.simulated
def test_an_operand_that_is_too_short_is_not_read(stack):
    out = traced(stack, [SMALL, {**SMALL, "short": {"a": 256}, "sync": False}])
    assert leading_process(stack.json("diff", out, out))["equal"] == 1


@pytest.mark.simulated
def test_lines_are_kept_and_threads_and_ranks_are_lined_up(stack):
    script = Script(
        stack,
        """
        import os, threading
        first, second = Gemm(k=64), Gemm(m=16, k=64)
        def work():
            call("cuCtxSetCurrent", context)
            second()  # in the thread
        for step in range(3):
            first()  # before
            thread = threading.Thread(target=work)
            thread.start()
            thread.join()
        """,
    )
    first = script.record("--trace", env={"RANK": "3"})
    second = script.record("--trace", env={"RANK": "3", "SIM_BUGS": "bit_flip@call=4"})
    text = text_of(stack, "diff", first.out, second.out)
    assert f"GEMM 4 of rank 3 at train.py:{script.line('in the thread')} in work" in text
    assert re.search(rf"Last equal GEMM 3: .* at train.py:{script.line('before')} ", text)
