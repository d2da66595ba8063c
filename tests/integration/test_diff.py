"""`diff` of two bundles: their fields, their algorithms and their stored numbers."""

import numpy as np
import pytest

from tests.support import data
from tests.support.cases import FP8, LT, NO_GPU, SGEMM, SMALL_TAIL
from tests.support.datatypes import decode, encode
from tests.support.random_calls import valid_calls
from tests.support.recordings import bundle_of, in_corpus
from tests.support.traces import text_of

# With these sizes the simulated heuristic splits k, if it has a workspace and n is at most 64.
LINEAR = {"entry": "cublasGemmEx", "a_type": "f16", "transa": "T", "m": 64, "n": 48, "k": 2048}
TF32 = 3
ROUNDING_OF_FP8 = 2**-4


def with_operands(stack, call, env=None):
    return bundle_of(stack, call, "--operands", env=env)


def operands_of(stack, first, second):
    """The comparison, with its operands by role."""
    comparison = stack.json("diff", first, second, env=NO_GPU)["operands"]
    return comparison | {x["role"]: x for x in comparison["operands"]}


def fields_of(report):
    return {x["name"]: (x["first"], x["second"]) for x in report["differences"]}


def test_the_outcome_comes_first(stack):
    report = stack.json("diff", in_corpus("mixed_pair"), in_corpus("small_lda"))
    assert report["differences"][0]["area"] == "outcome"
    fields = fields_of(report)
    assert fields["transa"] == ("T", "N")
    assert fields["libcublas build"][0] != fields["libcublas build"][1]
    assert "libcublasLt build" not in fields
    assert stack.json("diff", in_corpus("int_mm"), in_corpus("int_mm"))["differences"] == []


def test_scalars_are_shown_as_numbers(stack):
    fields = fields_of(stack.json("diff", in_corpus("plain"), in_corpus("grouped")))
    assert (fields["alpha"], fields["groups[1].beta"]) == (("0.5", ""), ("", "1"))
    assert not [name for name in fields if name.endswith((".role", ".available"))]


def test_the_text_has_plain_names(stack):
    changed = {"lda": 24, "offsets": {"b": 48}, "workspace": 1 << 20, "math_mode": TF32}
    text = text_of(
        stack, "diff", bundle_of(stack, SGEMM), bundle_of(stack, SGEMM | changed), env=NO_GPU
    )
    for line in (
        "lda 20 -> 24",
        "alignment of B 256 bytes -> 16 bytes (48 past 256)",
        "workspace never set -> 1 MiB",
        "math mode the default -> 3 (TF32)",
        "Not compared: neither bundle stores them.",
    ):
        assert line in text
    assert "buffers[" not in text


def test_a_replay_shows_the_algorithm_that_cublas_chose(stack):
    call = LINEAR | {"m": 32, "n": 32, "k": 16384}
    first, second = (bundle_of(stack, call | {"workspace": size}) for size in (32 << 20, 0))
    report = stack.json("diff", first, second)
    assert [x["algorithm_basis"] for x in report["compared"]] == ["seen in a replay here"] * 2
    assert [x["algorithm"]["split_k"] > 1 for x in report["compared"]] == [True, False]
    assert "The bundles differ in call and algorithm." in text_of(stack, "diff", first, second)


@pytest.mark.simulated
@pytest.mark.parametrize(
    ("env", "reason"),
    [
        (NO_GPU, "no GPU here"),
        ({"SIM_GPUS": "Other:90:132"}, "for another GPU"),
        ({"SIM_GPUS": "Simulated GPU:90:66"}, "for another GPU"),
        ({"CUBLAS_WORKSPACE_CONFIG": ":16:1"}, "under other variables"),
        ({"SIM_BUGS": "status:15"}, "does not repeat that choice"),
        ({"SIM_BUGS": "segv"}, "does not repeat that choice"),
    ],
)
def test_another_machines_choice_is_not_passed_off_as_the_recorded_one(stack, env, reason):
    bundle = bundle_of(stack, LINEAR)
    text = text_of(stack, "diff", bundle, bundle, env=env)
    assert reason in text and "The bundles agree in call, environment and outcome." in text


@pytest.mark.simulated
def test_each_call_is_replayed_under_its_own_variables_and_cublas(stack):
    small = bundle_of(stack, LINEAR, env={"CUBLAS_WORKSPACE_CONFIG": ":16:1"})
    usual = bundle_of(stack, LINEAR)
    text = text_of(stack, "diff", small, usual)
    assert "split-K 1 -> 9" in text
    assert "CUBLAS_WORKSPACE_CONFIG :16:1 -> (none)" in text

    old = bundle_of(stack, LINEAR, env={"CLIENT_CUBLAS": stack.build / "sim12/libcublas.so.12"})
    for options, known in (
        ([], [False, True]),
        (["--cublas", stack.build / "sim12"], [True, False]),
    ):
        report = stack.json("diff", old, usual, *options)
        assert ["algorithm" in x for x in report["compared"]] == known
        assert "The bundles differ in environment." in text_of(stack, "diff", old, usual, *options)


@pytest.mark.simulated
def test_a_call_that_ended_its_program_is_not_run(stack):
    [bundle] = stack.record([LINEAR], env={"SIM_BUGS": "fault"}).bundles
    assert "not seen to run cleanly" in text_of(stack, "diff", bundle, bundle)


@pytest.mark.simulated
def test_a_guarded_call_is_not_given_the_algorithm_that_the_guard_avoided(stack):
    env = {"SIM_BUGS": "dropped_tail"}
    steered, selected = (bundle_of(stack, x, "--guard", env=env) for x in (SMALL_TAIL, LINEAR))
    compared = stack.json("diff", steered, selected)["compared"]
    assert [x["algorithm_basis"] for x in compared] == [
        "chosen by the guard",
        "the guard may have steered the call",
    ]


def test_equal_runs_are_equal_whatever_the_layout(stack):
    first = with_operands(stack, SGEMM | {"data": "ones"})
    second = with_operands(stack, SGEMM | {"data": "ones", "transa": "N", "ldc": 40})
    assert text_of(stack, "diff", first, second).startswith(
        "The results are equal. The inputs are equal."
    )


def test_other_inputs_are_named_and_neither_result_is_called_nearer(stack):
    first, second = (with_operands(stack, SGEMM | {"seed": seed}) for seed in (1, 2))
    text = text_of(stack, "diff", first, second)
    assert "The inputs already differ: A and B." in text
    assert "each is within ordinary rounding of its own product." in text
    assert "nearer" not in text


def test_another_alpha_is_not_taken_for_an_error(stack):
    first, second = (with_operands(stack, SGEMM | {"alpha": alpha}) for alpha in (1, 2))
    text = text_of(stack, "diff", first, second)
    assert "The calls do not compute the same thing." in text
    assert "each is within ordinary rounding of its own product." in text


def test_tf32_is_further_from_the_truth(stack):
    call = SGEMM | {"m": 128, "k": 256}
    exact, narrow = (with_operands(stack, call | {"math_mode": mode}) for mode in (0, TF32))
    accuracy = operands_of(stack, exact, narrow)["accuracy"]
    assert accuracy["nearer"] == "first"
    assert accuracy["second"]["root_mean_square"] > 100 * accuracy["first"]["root_mean_square"]
    assert (accuracy["first"]["wrong"], accuracy["second"]["wrong"]) == (0, 0)
    assert "The second is nearer the truth." in text_of(stack, "diff", narrow, exact)


def test_the_figures_are_those_of_numpy(stack):
    """The output in f32 is nearly exact, so that in f16 is its rounding."""
    call = LT | {"seed": 4, "c_type": "f16", "d_type": "f16"}
    wide = with_operands(stack, call | {"c_type": "f32", "d_type": "f32"})
    found = operands_of(stack, with_operands(stack, call), wide)
    complete = call | {"batch": 1, "b_type": "f16"}
    a, b, _ = (
        decode(encode(x, "f16"), "f16") for x in data.matrices(np.random.RandomState(4), complete)
    )
    truth = (a.astype("f8") @ b)[0]
    errors = np.abs(truth.astype("f2") - truth)
    assert found["d"]["typical_value"] == pytest.approx(np.sqrt(np.mean(truth**2)), rel=1e-3)
    rounded = found["accuracy"]["first"]
    assert rounded["root_mean_square"] == pytest.approx(np.sqrt(np.mean(errors**2)), rel=1e-2)
    assert rounded["largest"] == pytest.approx(errors.max(), rel=1e-2)
    largest = found["d"]["largest"]
    assert errors[largest["row"], largest["col"]] == pytest.approx(errors.max(), rel=1e-2)


@pytest.mark.parametrize(
    ("axis", "corner"), [("n", "col"), ("m", "row"), ("batch", "batch")], ids=str
)
@pytest.mark.parametrize("place", [0, 5, 39])
def test_one_row_is_found_in_its_batch(stack, axis, corner, place):
    whole = LT | {"beta": 1, axis: 40}
    part = whole | {axis: 1, "part_of": [axis, 40, place]}
    found = operands_of(stack, with_operands(stack, part), with_operands(stack, whole))
    assert found["shared"]["second"] == {"batch": 0, "row": 0, "col": 0} | {corner: place}
    assert [found[role]["differing"] for role in "abc"] == [0, 0, 0]
    assert found["d"]["elements"] == part["m"] * part["n"]


@pytest.mark.simulated
def test_a_row_that_depends_on_its_batch(stack):
    call = LINEAR | {"c_type": "f32", "d_type": "f32"}
    alone = with_operands(stack, call | {"n": 1, "part_of": ["n", 80, 7]})
    text = text_of(stack, "diff", alone, with_operands(stack, call | {"n": 80}))
    assert "of 64 elements. The inputs are equal." in text
    assert "each is within ordinary rounding." in text
    assert "split-K 9 -> 1" in text and "at D[0, 7] in the second" in text


@pytest.mark.simulated
@pytest.mark.parametrize(("effect", "count"), [("wrong_element", "wrong"), ("nan", "non_finite")])
def test_one_bad_element_among_many_rounded_ones_is_never_sampled_away(stack, effect, count):
    call = LINEAR | {"m": 520, "n": 512, "k": 16}
    wide = with_operands(stack, call | {"c_type": "f32", "d_type": "f32"})
    found = operands_of(stack, wide, with_operands(stack, call, env={"SIM_BUGS": effect}))
    accuracy = found["accuracy"]
    assert accuracy["sampled"] and accuracy["judged"] < found["d"]["differing"] / 2
    assert (accuracy["first"][count], accuracy["second"][count]) == (0, 1)


@pytest.mark.simulated
def test_a_nan_that_both_results_hold_is_mentioned(stack):
    bundle = with_operands(stack, SGEMM, env={"SIM_BUGS": "nan"})
    assert "The results are equal. Both hold NaN or Inf." in text_of(stack, "diff", bundle, bundle)


@pytest.mark.simulated
def test_a_number_where_nan_is_due_is_not_called_rounding(stack):
    call = LINEAR | {"data": "nan"}
    other = with_operands(stack, call | {"workspace": 0}, env={"SIM_BUGS": "unwritten"})
    text = text_of(stack, "diff", with_operands(stack, call), other)
    assert "differences are of NaN or Inf" in text and "within ordinary rounding" not in text


def test_a_saturated_result_is_not_called_rounded(stack):
    call = LT | {"a_type": "i8", "transa": "T", "m": 64, "n": 64, "k": 64}
    narrow = with_operands(stack, call | {"c_type": "i8", "d_type": "i8", "scale_type": "f32"})
    text = text_of(stack, "diff", narrow, with_operands(stack, call))
    assert "The first is cut off at the limit of its type. The second is nearer" in text


@pytest.mark.simulated
def test_an_unknown_algorithm_is_not_said_to_differ(stack):
    bundles = stack.record([LT | {"algo": "heuristic"}], "--match", "entry=cublasLtMatmul").bundles
    text = text_of(stack, "diff", bundles[0], bundle_of(stack, LT), env=NO_GPU)
    assert text.startswith("The bundles differ in the algorithm that they name.")


def test_a_pointer_array_takes_one_line(stack):
    call = LT | {"batch": 5}
    arrays = bundle_of(stack, call | {"pointer_array": True}, "--sync")
    text = text_of(stack, "diff", bundle_of(stack, call), arrays, env=NO_GPU)
    assert text.count("pointer array of A differs") == 1 and "elements[" not in text


@pytest.mark.simulated
@pytest.mark.parametrize("effect", ["wrong_element", "nan"])
def test_a_planted_error_is_located_and_laid_to_its_side(stack, effect):
    """Random calls hold the truth to every type, epilogue, scale and layout."""
    scaled = FP8 | {"beta": 1, "c_type": "f16", "d_type": "e4m3", "scales": dict.fromkeys("abd", 0)}
    calls = [*valid_calls(7, 60), scaled]

    def by_name(env):
        bundles = stack.record(calls, "--all", "--operands", env=env).bundles
        return {path.name: path for path in bundles}

    right, spoiled = by_name({}), by_name({"SIM_BUGS": effect})
    located = 0
    for name in right.keys() & spoiled.keys():
        report = stack.json("diff", right[name], spoiled[name], env=NO_GPU)
        call, accuracy = report["compared"][0]["call"], report["operands"].get("accuracy")
        operands = report["operands"]["operands"]
        assert [x["role"] for x in operands if x["differing"] and not x["output"]] == [], name
        if not accuracy or accuracy["judged"] == 0 or accuracy["first"]["non_finite"]:
            continue
        assert accuracy["same_truth"] and accuracy["first"]["wrong"] == 0, name
        assert accuracy["nearer"] == "first", name
        [(largest, typical)] = [
            (x["largest"], x["typical_value"]) for x in operands if x["role"] == "d"
        ]
        assert accuracy["first"]["largest"] <= ROUNDING_OF_FP8 * max(
            abs(largest["first"]), typical
        ), name
        size = call["groups"][largest["group"]] if call["groups"] else call
        assert (largest["row"], largest["col"]) == (size["m"] // 2, size["n"] // 2), name
        located += 1
    assert located >= 55


def test_bundles_of_a_real_overflow(stack):
    first, second = in_corpus("overflow_in_place"), in_corpus("no_overflow_compute_type")
    text = text_of(stack, "diff", first, second)
    assert (
        "The inputs are equal. The first has NaN or Inf where the right answer is finite." in text
    )
    assert "reduction in_place -> compute_type" in text
    assert operands_of(stack, first, first)["d"]["differing"] == 0


@pytest.mark.parametrize(
    ("changed", "options", "reason"),
    [
        ({}, [], "the second bundle does not store them"),
        ({"k": 24}, ["--operands"], "k differs"),
        ({"n": 1, "seed": 9}, ["--operands"], "the smaller call's inputs were not found"),
    ],
)
def test_what_is_not_compared_is_said(stack, changed, options, reason):
    other = bundle_of(stack, SGEMM | changed, *options)
    text = text_of(stack, "diff", with_operands(stack, SGEMM), other, env=NO_GPU)
    assert f"Not compared: {reason}" in text and "are equal" not in text


def test_an_operand_that_only_one_call_has_is_not_called_equal(stack):
    first, second = (with_operands(stack, LT | {"epilogue": epilogue}) for epilogue in (1, 4))
    assert operands_of(stack, first, second)["left_out"] == ["bias"]
    assert "The inputs are equal" not in text_of(stack, "diff", first, second, env=NO_GPU)


def test_damaged_operands_leave_the_rest_of_the_report(stack):
    whole, cut = with_operands(stack, SGEMM), with_operands(stack, SGEMM | {"alpha": 2})
    cut.write_bytes(cut.read_bytes()[:-100])
    report = stack.json("diff", whole, cut)
    assert fields_of(report)["alpha"] == ("1", "2")
    assert cut.name in report["operands"]["not_compared"]
