"""Bundles recorded on a real GPU get their cause with no GPU; and `doctor`."""

import os
import platform
import shutil

import pytest

from tests.support.cases import SGEMM
from tests.support.recordings import in_corpus

pytestmark = pytest.mark.simulated
CAUSES = {
    "forum/cublas_10": "library_too_old",
    "forum/embedding": "earlier_kernel",
    "forum/mixed_pair": "mixed_libraries",
    "bugs/dropped_tail": "undetermined",
    "bugs/dropped_tail_bisected": "library_bug",
    "innocent/embedding_before_create": "earlier_kernel",
    "innocent/out_of_memory": "out_of_memory",
    "mistakes/host_pointer": "out_of_bounds",
    "mistakes/short_operand": "out_of_bounds",
    "mistakes/small_lda": "invalid_arguments",
    "numerics/overflow_in_place": "numerics",
    "refusals/fp8_layout": "unsupported",
}


@pytest.mark.parametrize("name", CAUSES)
def test_cause_from_the_bundle_alone(stack, name):
    verdict = stack.json("inspect", in_corpus(name), env={"LD_LIBRARY_PATH": None})["verdict"]
    assert verdict["cause"] == CAUSES[name]
    assert verdict["advice"]
    assert stack.gemmrepro("inspect", in_corpus(name)).stdout.endswith(
        f"Next: {verdict['next_command']}\n"
    )


def test_an_assert_gets_its_usual_cause_and_the_kernel(stack):
    verdict = stack.json("inspect", in_corpus("embedding"))["verdict"]
    assert "index out of range" in verdict["advice"]
    assert "--culprit" in verdict["next_command"]
    assert (
        "indexSelectSmallIndex<float"
        in stack.gemmrepro("inspect", in_corpus("embedding_culprit")).stdout
    )


def test_the_advice_mends_every_broken_rule(stack):
    advice = stack.json("inspect", in_corpus("int8_k62"))["verdict"]["advice"]
    assert advice.startswith("Use lda = 64 and ldb = 64.")


def test_an_overflow_of_partial_sums_is_told_with_no_gpu(stack):
    report = stack.json("replay", in_corpus("overflow_output_type"), env={"LD_LIBRARY_PATH": None})
    assert "reduction scheme (output_type)" in report["verdict"]["summary"]
    assert report["verdict"]["advice"].startswith("Reduce in the compute type")


@pytest.mark.parametrize("stride", [0, 63])
def test_overlapping_outputs_are_invalid_though_accepted(stack, stride):
    call = {"entry": "cublasSgemmStridedBatched", "m": 8, "n": 8, "k": 8, "batch": 3}
    [bundle] = stack.record({**call, "stride_c": stride}, "--all").bundles
    for command in ("inspect", "replay"):
        assert stack.json(command, bundle)["verdict"]["cause"] == "invalid_arguments"


@pytest.mark.long
def test_doctor(stack):
    healthy = stack.json("doctor")
    assert (healthy["exit_code"], "verdict" in healthy) == (0, False)
    assert "6580689" in [bug["id"] for bug in healthy["known_bugs"]]
    assert stack.json("doctor", env={"SIM_BUGS": "drop_k@type=2"})["exit_code"] == 1
    assert stack.json("doctor", env={"SIM_GPUS": "none"})["verdict"]["cause"] == "no_device"


# The rows that an H100 with cuBLAS 13.1 lacks.
NEWEST_ROWS = [
    "MXFP8", "MXFP8 out", "NVFP4", "NVFP4 out", "ue5m3", "packed 128", "packed 32", "grouped",
]  # fmt: skip


def self_test_results(report):
    """Of the other rows, where they do not pass."""
    rows = [x for x in report["self_test"]["calls"] if x["name"] not in NEWEST_ROWS]
    return {x["name"]: x["result"] for x in rows if x["result"] != "pass"}


@pytest.mark.long
def test_the_self_test_covers_blackwells_formats(stack):
    def newest(bugs):
        env = {"SIM_GPUS": "B200:100:148", "SIM_BUGS": bugs}
        rows = stack.json("doctor", "--cublas", stack.build / "sim13.11", env=env)["self_test"]
        return {x["name"]: x["result"] for x in rows["calls"] if x["name"] in NEWEST_ROWS}

    assert newest(None) == dict.fromkeys(NEWEST_ROWS, "pass")
    assert newest("drop_k") == dict.fromkeys(NEWEST_ROWS, "wrong")


def test_the_self_test_tells_wrong_from_not_supported(stack):
    wrong = stack.json("doctor", env={"SIM_BUGS": "drop_k@compute=77;status:13@type=1"})
    assert (wrong["exit_code"], self_test_results(wrong)) == (1, {"tf32": "wrong", "f64": "failed"})
    old = stack.json("doctor", env={"SIM_GPUS": "Old:75:40", "SIM_BUGS": "status:15@type=3"})
    lacking = dict.fromkeys(
        ("bf16", "tf32", "int8", "FP8", "FP8 rows", "FP8 blocks"), "not supported"
    )
    assert (old["exit_code"], self_test_results(old)) == (0, lacking)
    # Every stack has this kind of call.
    assert stack.json("doctor", env={"SIM_BUGS": "status:15@type=2"})["exit_code"] == 1


def test_the_self_test_names_the_machine_and_nothing_private(stack):
    text = stack.gemmrepro("doctor").stdout.partition("Self-test")[2]
    page = f"{os.sysconf('SC_PAGE_SIZE') // 1024} KiB"
    for fact in (
        platform.machine(),
        page,
        " ".join(platform.libc_ver()),
        "Simulated GPU",
        "13.1.0",
    ):
        assert fact in text
    assert "/" not in text and "=" not in text and text.count("  pass\n") >= 9


def test_a_library_with_ptx_for_a_newer_gpu_is_suspected_only_where_calls_fail(stack):
    doctor, env = ("doctor", "--cublas", stack.build / "sim12"), {"SIM_GPUS": "New:120:170"}
    assert stack.json(*doctor, env=env)["exit_code"] == 0
    verdict = stack.json(*doctor, env={**env, "SIM_BUGS": "status:13"})["verdict"]
    assert (verdict["cause"], verdict["confidence"]) == ("library_too_old", "possible")
    assert "no code" not in verdict["summary"]


def test_doctor_checks_what_a_command_loads(stack):
    env = {"CLIENT_CUBLAS": stack.build / "sim12/libcublas.so.12"}
    assert (
        stack.json("doctor", "--", *stack.client(SGEMM), env=env)["machine"]["cublas_version"]
        == 120405
    )
    assert stack.json("doctor", "--", "true")["exit_code"] == 125


def test_identical_copies_in_two_folders_are_not_mixed(stack):
    shutil.copy(stack.build / "sim/libcublas.so.13", stack.folder)
    env = {"LD_LIBRARY_PATH": f"{stack.folder}:{stack.build / 'sim'}", "SIM_BUGS": "status:1"}
    report = stack.json("inspect", stack.record(SGEMM, env=env).bundles[0])
    assert len({x["folder"] for x in report["manifest"]["environment"]["libraries"]}) == 2
    assert report["verdict"]["cause"] == "undetermined"
