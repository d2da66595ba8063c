"""A grouped cublasLtMatmul, whose shapes are on the GPU."""

import pytest

from tests.support import scaled_client
from tests.support.exchange import compiled, edited, without_operands
from tests.support.real_libraries import real_cublas
from tests.support.recordings import manifest_of, only_manifest, subject

pytestmark = pytest.mark.simulated

# As the experts of a layer: one has no tokens, and one sums over nothing.
GROUPS = [[32, 5, 64], [48, 17, 160], [32, 0, 64], [16, 3, 0], [64, 9, 96]]
KINDS = {
    "bf16": {"type": "bf16"},
    "accumulating": {"type": "bf16", "scalars": "device", "beta": 1, "c_is_d": True},
    "fp8": {"scales": "scalar", "alpha": 0.5, "wide": True},
    "by_group": {"scales": "per_batch", "scalars": "by_group", "beta": 0.5, "bias": True},
    "mxfp8": {"scales": "vec32"},
    "nvfp4": {"scales": "vec16", "type": "e2m1", "groups": [[32, 5, 64], [48, 17, 160]]},
}


def machine(stack, bugs=""):
    libraries = f"{stack.build}/sim13.11:{stack.build}/sim"
    return {"SIM_GPUS": "B200:100:148", "LD_LIBRARY_PATH": libraries, "SIM_BUGS": bugs}


def record(stack, kind, *options, bugs="", **more):
    command = scaled_client.command({"groups": GROUPS} | KINDS[kind] | more)
    return stack.record_command(command, *options, env=machine(stack, bugs))


def run(stack, command, bundle, *options, bugs=""):
    return stack.json(command, bundle, *options, env=machine(stack, bugs))


@pytest.mark.parametrize("kind", KINDS)
def test_it_is_captured_and_an_error_in_one_group_is_caught(stack, kind):
    recording = record(stack, kind, "--all", "--operands")
    [bundle] = recording.bundles
    assert recording.reports[0]["error"] < 0.006
    groups = subject(manifest_of(stack, bundle))["call"]["groups"]
    assert [[x[size] for size in "mnk"] for x in groups] == KINDS[kind].get("groups", GROUPS)
    for one in (bundle, without_operands(stack, bundle)):
        right = run(stack, "replay", one)["outcome"]
        assert (right["result"], right["substitutions"]) == ("passed", [])
        wrong = run(stack, "replay", one, bugs="wrong_element@group=1")["outcome"]
        assert (wrong["result"], wrong["judgement"]["group"]) == ("wrong_result", 1)


@pytest.mark.parametrize("kind", ["by_group", "mxfp8"])
def test_the_scales_of_another_group_are_caught(stack, kind):
    [bundle] = record(stack, kind, "--all", groups=[[32, 8, 64]] * 2).bundles
    assert run(stack, "replay", bundle, bugs="scale_batch")["outcome"]["result"] == "wrong_result"


def test_it_is_bisected_and_minimized_to_the_bad_group(stack):
    bug = "drop_k@id=66,k=160"
    [bundle] = record(stack, "by_group", "--all").bundles
    report = run(stack, "bisect", bundle, bugs=bug)
    assert (report["verdict"]["cause"], report["verdict"]["confidence"]) == (
        "library_bug",
        "likely",
    )
    assert report["findings"]["workaround"]["axis"] == "algorithm"
    run(stack, "minimize", bundle, "-o", "small.gemmrepro", bugs=bug)
    [group] = subject(manifest_of(stack, "small.gemmrepro"))["call"]["groups"]
    assert group["k"] == 160
    assert run(stack, "replay", "small.gemmrepro")["outcome"]["result"] == "passed"


@pytest.mark.parametrize("kind", ["accumulating", "by_group"])
def test_a_running_job_is_checked(stack, kind):
    always = ("--verify", "--verify-budget", "100")
    assert record(stack, kind, *always, "--nan", repeat=8).bundles == []
    wrong = record(stack, kind, *always, repeat=16, bugs="wrong_tile@group=1")
    assert only_manifest(stack, wrong)["trigger"] == "wrong_result"


def test_the_guard_says_that_it_left_the_call_alone(stack):
    recording = record(stack, "bf16", "--guard", bugs="drop_k@id=66")
    assert recording.reports[0]["error"] > 0.006
    assert "no test with exact data stands for 1 GEMM" in recording.process.stderr


@pytest.mark.parametrize(
    ("mistake", "cause", "words"),
    [
        ("misaligned", "misaligned", "in group 1, B needs 16 bytes of alignment, and has 2"),
        ("short_scale", "out_of_bounds", "A's scale"),
        ("small_ld", "invalid_arguments", "in group 1, lda is 144, and must be at least 160"),
        ("other_k", "invalid_arguments", "in group 1, B is 144 x 17"),
    ],
)
def test_a_mistake_that_cublaslt_cannot_see_is_named(stack, mistake, cause, words):
    [bundle] = record(stack, "mxfp8", "--all", "--sync", mistake=mistake).bundles
    verdict = stack.json("inspect", bundle)["verdict"]
    assert verdict["cause"] == cause and words.lower() in str(verdict).lower()


def test_shapes_that_were_not_read_clear_nothing(stack):
    [bundle] = record(stack, "bf16", mistake="misaligned").bundles
    text = stack.gemmrepro("inspect", bundle).stdout
    assert "5 groups" in text and "were not read" in text and "m=0" not in text
    verdict = run(stack, "replay", bundle)["verdict"]
    assert verdict["cause"] == "undetermined" and "record --sync" in verdict["next_command"]
    assert "record with --sync" in stack.gemmrepro("export", bundle, "--to", "cuda").stderr


def test_a_refusal_replays_without_its_shapes(stack):
    [bundle] = record(stack, "bf16", set={7: 2}).bundles
    report = run(stack, "replay", bundle)
    assert report["outcome"]["status"] == "NOT_SUPPORTED"
    assert report["verdict"]["cause"] == "unsupported"
    assert "no epilogue but a bias" in str(report["verdict"])


def test_an_older_library_cannot_tell(stack):
    [bundle] = record(stack, "bf16", "--all").bundles
    process = stack.gemmrepro("replay", bundle)
    assert process.returncode == 125 and "needs cuBLAS 13.4 or later" in process.stdout


def test_its_groups_must_be_as_many_as_its_layouts_say(stack):
    [bundle] = record(stack, "bf16", "--all").bundles
    process = stack.gemmrepro(
        "inspect", edited(stack, bundle, lambda _, call: call["groups"].pop())
    )
    assert process.returncode == 2 and "one group of size 1 for each" in process.stderr


@pytest.mark.parametrize("kind", ["accumulating", "by_group"])
@pytest.mark.long
def test_it_is_exported_as_a_program_that_checks_each_group(stack, kind):
    [bundle] = record(stack, kind, "--all").bundles
    program = compiled(stack, bundle, real_cublas(stack.build, "13.11").include)
    assert stack.run(program, env=machine(stack)).stdout == "PASS\n"
    assert stack.run(program, env=machine(stack, "wrong_element@group=4")).returncode == 1
