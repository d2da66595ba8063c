"""`inspect` and `replay` with the shipped binaries: judgement, fidelity and bad input."""

import pytest

from tests.support.cases import FP8, LT, NO_GPU, SGEMM, TAIL
from tests.support.recordings import bundle_of
from tests.support.timing import quick_hangs

simulated = pytest.mark.simulated
BATCHED = {**LT, "batch": 3, "ldc": 72, "epilogue": 4, "in_place": True}
PINNED = {**LT, "transa": "T", "algo": {"id": 66, "tile": 15, "stages": 35}}


@simulated
@pytest.mark.parametrize("a_type", ["f16", "bf16", "f32"])
@pytest.mark.parametrize(
    ("bug", "result", "counted"),
    [
        ("wrong_element", "wrong_result", "wrong"),
        ("wrong_tile", "wrong_result", "wrong"),
        ("wrong_batch", "wrong_result", "wrong"),
        ("drop_k", "wrong_result", "wrong"),
        ("no_bias", "wrong_result", "wrong"),
        ("unwritten", "wrong_result", "unwritten"),
        ("nan", "non_finite", "non_finite"),
        ("write_past", "overrun", None),
        ("write_padding", "overrun", None),
    ],
)
def test_planted_error_is_caught(stack, a_type, bug, result, counted):
    bundle = bundle_of(stack, {**BATCHED, "a_type": a_type, "k": 600, "offsets": {"c": 16}})
    report = stack.json("replay", bundle, env={"SIM_BUGS": bug})
    # Where D ends right at its unmapped page, a write past it faults.
    results = (result, "device_fault") if bug == "write_past" else (result,)
    assert report["exit_code"] == 1
    assert report["outcome"]["result"] in results
    if counted:
        assert report["outcome"]["judgement"][counted] > 0
    else:
        assert report["outcome"]["operand"] == "d"


@simulated
def test_it_says_where_the_errors_lie(stack):
    bundle = bundle_of(stack, BATCHED)
    assert stack.json("replay", bundle)["exit_code"] == 0
    judgement = stack.json("replay", bundle, env={"SIM_BUGS": "wrong_tile"})["outcome"]["judgement"]
    spans = [(judgement[x]["first"], judgement[x]["last"]) for x in ("rows", "cols", "batches")]
    assert (judgement["wrong"], spans) == (256, [(48, 63), (32, 47), (2, 2)])


@simulated
def test_a_read_past_an_operand_is_laid_to_it(stack):
    outcome = stack.json("replay", bundle_of(stack, LT), env={"SIM_BUGS": "read_past_a"})["outcome"]
    assert (outcome["result"], outcome["operand"]) == ("device_fault", "a")


@simulated
@pytest.mark.parametrize(
    ("call", "condition"),
    [
        ({**SGEMM, "offsets": {"a": 4}}, "align_a=4"),
        ({**SGEMM, "sm_count_target": 18}, "sm_target=18"),
        ({**SGEMM, "graph": True}, "captured=1"),
        ({**SGEMM, "workspace": 0}, "workspace=0"),
        ({**SGEMM, "lda": 77}, "lda=77"),
    ],
)
def test_replay_restores(stack, call, condition):
    env = {"SIM_BUGS": f"status:13@{condition}"}
    assert (
        stack.json("replay", bundle_of(stack, call), env=env)["outcome"]["status"]
        == "EXECUTION_FAILED"
    )
    assert stack.json("replay", bundle_of(stack, SGEMM), env=env)["exit_code"] == 0


@simulated
@pytest.mark.parametrize(
    ("bug", "result"), [("segv", "crash"), ("hang", "hang"), ("host_hang", "hang")]
)
def test_a_dead_worker_is_a_result(stack, bug, result):
    report = stack.json("replay", bundle_of(stack, LT), env={"SIM_BUGS": bug, **quick_hangs(stack)})
    assert (report["exit_code"], report["outcome"]["result"]) == (1, result)


@simulated
def test_repeat_finds_flaky_failures_and_noise(stack):
    bundle = bundle_of(stack, SGEMM)

    def repeats(bug):
        return stack.json("replay", bundle, "--repeat", "60", env={"SIM_BUGS": bug})["repeats"]

    assert repeats("") == {"runs": 60, "failures": 0, "distinct_outputs": 1}
    assert 0 < repeats("wrong_element@chance=50")["failures"] < 60
    assert repeats("noise")["distinct_outputs"] > 1


@simulated
def test_each_level_of_fidelity(stack):
    def outcome(bundle, *options, gpus="A:90:132,B:80:108"):
        report = stack.json("replay", bundle, *options, env={"SIM_GPUS": gpus})
        return (
            report["outcome"]["fidelity"],
            report["exit_code"],
            {x["name"] for x in report["differences"]},
        )

    pinned = bundle_of(stack, PINNED)
    assert outcome(pinned)[:2] == ("same", 0)
    fidelity, code, differences = outcome(pinned, "--cublas", stack.build / "sim12")
    assert (fidelity, code, "cuBLAS" in differences) == ("rebuilt", 0, True)
    fidelity, code, differences = outcome(pinned, "--device", "1")
    assert (fidelity, code, "GPU" in differences) == ("rebuilt", 0, True)
    assert outcome(bundle_of(stack, {**SGEMM, "pointer_mode": 1}))[:2] == ("substituted", 0)
    assert outcome(bundle_of(stack, FP8), "--device", "1")[:2] == ("impossible", 125)
    huge = bundle_of(stack, {**SGEMM, "lda": 2**26})
    assert outcome(huge, gpus="Small:90:132:512")[:2] == ("impossible", 125)


@simulated
def test_the_python_environments_cublas_is_the_default(stack):
    folder = stack.folder / "venv/lib/python3.12/site-packages/nvidia/cublas/lib"
    folder.mkdir(parents=True)
    (stack.folder / "driver").mkdir()
    (stack.folder / "driver/libcuda.so.1").symlink_to(stack.build / "sim/libcuda.so.1")
    for name in ("libcublas.so.12", "libcublasLt.so.12"):
        (folder / name).symlink_to(stack.build / "sim12" / name)
    env = {"VIRTUAL_ENV": stack.folder / "venv", "LD_LIBRARY_PATH": stack.folder / "driver"}
    machine = stack.json("replay", bundle_of(stack, SGEMM), env=env)["machine"]
    assert (machine["cublas_version"], machine["cublas_path"]) == (
        120405,
        str(folder / "libcublas.so.12"),
    )


@pytest.mark.parametrize("data", ["ones", "normal"])
def test_stored_output_proves_a_wrong_result_with_no_gpu(stack, data):
    bundle = bundle_of(
        stack, {**TAIL, "data": data}, "--operands", env={"SIM_BUGS": "dropped_tail"}
    )
    process = stack.gemmrepro("replay", bundle, env={**NO_GPU, "CUDA_VISIBLE_DEVICES": ""})
    assert process.returncode == 1
    assert "gives a wrong result" in process.stdout
    assert "cuBLAS was not run" in process.stdout
    assert "A valid call failed inside cuBLAS." in process.stdout


@simulated
@pytest.mark.long
def test_a_pass_here_does_not_clear_a_stored_output_that_is_wrong(stack):
    call = {**TAIL, "m": 8, "n": 4, "k": 1160, "data": "ones"}
    wrong = bundle_of(stack, call, "--operands", env={"SIM_BUGS": "dropped_tail"})
    for command in (["replay"], ["minimize", "-o", "small"], ["bisect", "-o", "bisected"]):
        report = stack.json(*command, wrong)
        assert (report["exit_code"], report["verdict"]["cause"]) == (0, "undetermined")
        assert "stored in the program is wrong" in report["verdict"]["summary"]
        assert "is 1152 and should be 1160" in str(report["verdict"]["evidence"])
    assert "checks the stored result" in stack.json("inspect", "bisected")["verdict"]["advice"]
    assert "failed where it was" in stack.gemmrepro("corpus", "kept", "--add", wrong).stderr
    right = bundle_of(stack, call, "--operands")
    assert stack.json("replay", right)["verdict"]["summary"] == "Nothing has failed."
    assert stack.json("replay", right, wrong)["pass_only_here"] == [str(wrong)]


@simulated
def test_with_no_gpu_only_a_broken_rule_decides(stack):
    right = stack.json("replay", bundle_of(stack, SGEMM, "--operands"), env=NO_GPU)
    assert (right["exit_code"], right["outcome"]["judgement"]["wrong"]) == (125, 0)
    invalid = stack.json("replay", bundle_of(stack, {**SGEMM, "lda": 3}), env=NO_GPU)
    assert (invalid["exit_code"], invalid["violations"][0]["fix"]) == (1, "lda = 20")
    assert stack.json("bisect", bundle_of(stack, SGEMM), env=NO_GPU)["exit_code"] == 125


@simulated
def test_live_checks(stack):
    calls = [SGEMM, {**TAIL, "data": "normal"}, {**TAIL, "a_type": "bf16", "data": "normal"}, LT]
    recording = stack.record(calls, "--verify", env={"SIM_BUGS": "dropped_tail"})
    assert ["-32x32x11528-wrong-" in bundle.name for bundle in recording.bundles] == [True, True]
    recording = stack.record(
        [LT, {**SGEMM, "data": "nan"}, {**LT, "data": "huge"}], "--nan", "--operands"
    )
    reports = [stack.json("replay", bundle) for bundle in recording.bundles]
    assert [r["manifest"]["trigger"] for r in reports] == ["non_finite_output", "non_finite_input"]
    assert (reports[0]["outcome"]["result"], reports[0]["verdict"]["cause"]) == (
        "non_finite",
        "numerics",
    )


@simulated
@pytest.mark.parametrize("command", ["inspect", "replay", "bisect"])
def test_bad_files_get_one_line(stack, command):
    whole = bundle_of(stack, SGEMM).read_bytes()
    files = {
        "empty": (b"", "empty"),
        "cut": (whole[:-9], "cut short"),
        "foreign": (b"\x89PNG\r\n" * 20, "not a gemmrepro bundle"),
    }
    for name, (content, cause) in files.items():
        (stack.folder / f"{name}.bin").write_bytes(content)
        process = stack.gemmrepro(command, f"{name}.bin")
        assert (process.returncode, process.stdout, process.stderr.count("\n")) == (2, "", 1)
        assert process.stderr.startswith(f"gemmrepro: {name}.bin: ")
        assert cause in process.stderr
    assert stack.gemmrepro(command, "missing").returncode == 2


@simulated
def test_a_bundle_on_stdin_keeps_its_operands(stack):
    bundle = bundle_of(stack, SGEMM, "--operands")
    process = stack.gemmrepro("replay", "-", input=bundle.read_bytes(), text=False)
    assert process.returncode == 0
    assert b"the program's own data" in process.stdout
