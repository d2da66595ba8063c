"""What `replay` says of the error of a right call, and what `--verify` says of TF32."""

import pytest

from tests.conftest import REAL
from tests.support.cases import LT
from tests.support.recordings import bundle_of
from tests.support.traces import text_of

F32 = {"entry": "cublasSgemm_v2", "m": 256, "n": 192, "k": 128}
TF32 = {**F32, "math_mode": 3}
HALF = {"entry": "cublasGemmEx", "a_type": "f16", "m": 64, "n": 64, "k": 4096, "workspace": 0}
SPLIT_IN_F16 = {"id": 21, "tile": 15, "stages": 12 if REAL else 9, "split_k": 4, "reduction": 1}


def precision_of(stack, call, *options, env=None):
    report = stack.json("replay", bundle_of(stack, call, *options, env=env))
    assert report["exit_code"] == 0
    return report["precision"]


@pytest.mark.parametrize(
    ("call", "cause", "switch"),
    [
        (TF32, "tf32", "CUBLAS_DEFAULT_MATH"),
        (
            {**F32, **LT, "a_type": "f32", "compute_type": 77, "algo": "heuristic", "k": 128},
            "tf32",
            "COMPUTE_32F;",
        ),
        ({**HALF, "compute_type": 64}, "narrow_accumulator", "COMPUTE_32F;"),
        ({**HALF, "entry": "cublasHgemm"}, "narrow_accumulator", "Ex form"),
        (
            {**HALF, "entry": "cublasLtMatmul", "workspace": 1 << 22, "algo": SPLIT_IN_F16},
            "narrow_reduction",
            "REDUCTION_SCHEME_COMPUTE_TYPE",
        ),
    ],
)
def test_the_cause_is_named_with_a_switch_that_removes_it(stack, call, cause, switch):
    precision = precision_of(stack, call)
    loss = precision["losses"][0]
    assert (loss["cause"], switch in loss["paste"]) == (cause, True)
    measure = "not_nearest" if cause == "narrow_reduction" else "largest_error"
    assert loss[f"{measure}_without"] < precision[measure] / 4
    assert loss["largest_error_without"] < 20 * precision["rounding_of_output"]


@pytest.mark.parametrize("call", [F32, HALF])
def test_a_plain_call_has_no_loss(stack, call):
    precision = precision_of(stack, call)
    assert precision["losses"] == []
    assert 0 < precision["largest_error"] < 20 * precision["rounding_of_output"]


def test_the_error_is_that_of_the_stored_data(stack):
    exact = precision_of(stack, {**TF32, "data": "ones"}, "--operands")
    assert (exact["on_stored_data"], exact["largest_value"], exact["largest_error"]) == (
        True,
        128,
        0,
    )
    assert exact["losses"] == []
    text = text_of(stack, "replay", bundle_of(stack, TF32, "--operands"))
    assert "It loses precision, as it is allowed to: TF32" in text and "the stored inputs" in text


@pytest.mark.gpu
def test_tf32_that_a_variable_forces_is_traced_to_it(stack):
    [loss] = precision_of(stack, F32, env={"NVIDIA_TF32_OVERRIDE": "1"})["losses"]
    assert (loss["cause"], loss["paste"]) == ("tf32", "export NVIDIA_TF32_OVERRIDE=0")


def test_tf32_that_is_allowed_and_not_used_is_not_blamed(stack):
    assert precision_of(stack, TF32, env={"NVIDIA_TF32_OVERRIDE": "0"})["losses"] == []


def test_a_call_with_no_wider_reference_has_no_figure(stack):
    assert "precision" not in stack.json(
        "replay", bundle_of(stack, {**F32, "entry": "cublasDgemm_v2"})
    )


def test_verify_mentions_tf32_once(stack):
    calls = [TF32, {**TF32, "n": 64, "repeat": 3}, F32]
    assert (
        stack.record(calls, "--verify").process.stderr.count("2 distinct calls let cuBLAS round")
        == 1
    )
    assert "TF32" not in stack.record(F32, "--verify").process.stderr
