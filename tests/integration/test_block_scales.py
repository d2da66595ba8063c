"""FP8 and FP4 with a scale for each row or block, as inputs and as the output."""

import pytest

from tests.support import scaled_client
from tests.support.block_scales import NVMATH_HELPERS
from tests.support.exchange import without_operands
from tests.support.recordings import only_manifest

# Every side ends inside a tile of scales, and k inside a group of four blocks.
SIZE = {"m": 160, "n": 24, "k": 288}
OF_HOPPER = {
    "scalar": {"scales": "scalar"},
    "rows": {"scales": "outer"},
    "vec128": {"scales": "vec128", "k": 384},
    "vec128_by_block128": {"scales": ["vec128", "block128"], "n": 144, "k": 384},
    "block128_by_vec128": {"scales": ["block128", "vec128"], "m": 272, "k": 640},
}
OF_BLACKWELL = {
    "mxfp8": {"scales": "vec32"},
    "nvfp4": {"scales": "vec16", "type": "e2m1"},
    "fp4_with_ue5m3": {"scales": "vec16_ue5m3", "type": "e2m1"},
    "packed128": {"scales": "packed128", "n": 22, "k": 640},
    "packed32": {"scales": "packed32", "n": 22},
}
OUTPUTS = {f"{name}_out": OF_BLACKWELL[name] | {"blocks": True} for name in list(OF_BLACKWELL)[:3]}
FORMATS = OF_HOPPER | OF_BLACKWELL | OUTPUTS
IN_BLOCKS = [name for name in FORMATS if name not in ("scalar", "rows")]


def machine(stack, name, bugs=""):
    if stack.real:
        return {}
    libraries = f"{stack.build}/sim13.11:{stack.build}/sim"
    gpu = "H100:90:132" if name in OF_HOPPER else "B200:100:148"
    return {"SIM_GPUS": gpu, "LD_LIBRARY_PATH": libraries, "SIM_BUGS": bugs}


def record(stack, name, *options, bugs="", **more):
    command = scaled_client.command(SIZE | FORMATS[name] | more)
    return stack.record_command(command, *options, env=machine(stack, name, bugs))


def replay(stack, name, bundle, bugs=""):
    return stack.json("replay", bundle, env=machine(stack, name, bugs))["outcome"]


def largest_error(name):
    """Over the largest value: half a step of the output's type, and a little for the sums."""
    return {"mxfp8_out": 0.07}.get(name, 0.24 if name in OUTPUTS else 0.006)


def judged_right(stack, name, **more):
    """Holds it to NumPy and to the oracle. Returns bundles for real data and for generated data."""
    recording = record(stack, name, "--all", "--operands", **more)
    [report], [bundle] = recording.reports, recording.bundles
    assert report["status"] == 0 and report["error"] < largest_error(name), report
    bundles = [bundle, without_operands(stack, bundle)]
    for one, is_generated in zip(bundles, (False, True)):
        outcome = replay(stack, name, one)
        assert outcome["result"] == "passed", outcome
        assert outcome["judgement"]["generated"] == is_generated
    return bundles


@pytest.mark.gpu
@pytest.mark.parametrize("fast_accum", [0, 1])
@pytest.mark.parametrize("name", OF_HOPPER)
def test_hoppers_scales_are_judged_right(stack, name, fast_accum):
    if fast_accum and name in IN_BLOCKS:
        pytest.skip("block scales are applied as the sums move to f32")
    judged_right(stack, name, alpha=0.7, beta=1, fast_accum=fast_accum)


@pytest.mark.parametrize("name", OF_HOPPER)
def test_cublas_13_1_takes_only_scalar_scales_in_a_batch(stack, name):
    call = FORMATS[name] | {"m": 256, "n": 256, "k": 512, "batch": 2}
    recording = stack.record_command(scaled_client.command(call), "--all")
    assert recording.reports[0]["status"] == (0 if name == "scalar" else 15)
    report = stack.json("replay", recording.bundles[0])
    print(report["verdict"], report["outcome"])
    assert report["outcome"]["result"] == ("passed" if name == "scalar" else "bad_status")


@pytest.mark.simulated
@pytest.mark.parametrize("name", IN_BLOCKS)
@pytest.mark.long
def test_a_scale_of_another_block_or_batch_is_caught(stack, name):
    for bundle in judged_right(stack, name, batch=2, alpha=0.7, beta=1, bias=True):
        for bug in ("scale_index", "scale_batch"):
            assert replay(stack, name, bundle, bug)["result"] == "wrong_result", (bug, bundle)


@pytest.mark.simulated
def test_row_scales_differ_between_batches(stack):
    [bundle] = record(stack, "rows", "--all", batch=2).bundles
    bad = replay(stack, "rows", bundle, "scale_batch")["judgement"]
    assert bad["batches"] == {"first": 1, "last": 1}


@pytest.mark.simulated
@pytest.mark.parametrize("name", OUTPUTS)
@pytest.mark.long
def test_an_outputs_factors_are_judged(stack, name):
    real, generated = judged_right(stack, name)
    for bundle in (real, generated):
        # Each element is then right for its factor, which is not the one that it should have.
        coarse = replay(stack, name, bundle, "coarse_out_scale")
        assert (coarse["result"], coarse["judgement"]["output"]) == ("wrong_result", "d_out_scale")
        assert replay(stack, name, bundle, "out_scale_index")["result"] == "wrong_result"
    assert replay(stack, name, generated, "drop_k")["result"] == "wrong_result"


@pytest.mark.simulated
@pytest.mark.parametrize("name", ["mxfp8", "nvfp4", "mxfp8_out", "nvfp4_out"])
@pytest.mark.long
def test_the_tiles_are_those_of_nvmath_python(stack, name):
    if not NVMATH_HELPERS.exists():
        pytest.skip("nvmath-python is not there: run tools/setup")
    judged_right(stack, name, nvmath=True, m=256, n=256, k=256, batch=2)


@pytest.mark.simulated
@pytest.mark.parametrize("name", ["vec128", "mxfp8", "nvfp4"])
def test_a_running_job_is_checked(stack, name):
    assert record(stack, name, "--verify").bundles == []
    manifest = only_manifest(stack, record(stack, name, "--verify", bugs="scale_index"))
    assert manifest["trigger"] == "wrong_result"
    guarded = record(stack, name, "--guard", bugs="scale_index@id=66")
    assert guarded.reports[0]["error"] < largest_error(name)


@pytest.mark.simulated
def test_a_nan_is_found_in_an_output_that_cannot_hold_one(stack):
    assert record(stack, "nvfp4_out", "--nan").bundles == []
    manifest = only_manifest(stack, record(stack, "nvfp4_out", "--nan", nan=True))
    assert manifest["trigger"] == "non_finite_input"


@pytest.mark.simulated
@pytest.mark.parametrize(
    ("name", "alone", "bisected"),
    [("vec128", "likely", "certain"), ("mxfp8", "possible", "likely")],
)
def test_a_layout_that_no_gpu_has_confirmed_lowers_the_verdict(stack, name, alone, bisected):
    [bundle] = record(stack, name, "--all", m=32, n=8).bundles
    env = machine(stack, name, "scale_index@id=66")
    for command, confidence in (("replay", alone), ("bisect", bisected)):
        verdict = stack.json(command, bundle, env=env)["verdict"]
        assert (verdict["cause"], verdict["confidence"]) == ("library_bug", confidence)
        assert ("no GPU has confirmed" in str(verdict)) == (name == "mxfp8")


@pytest.mark.simulated
def test_a_cure_by_another_shape_does_not_confirm_a_layout(stack):
    [bundle] = record(stack, "mxfp8", "--all", m=32, n=8, batch=2).bundles
    report = stack.json("bisect", bundle, env=machine(stack, "mxfp8", "scale_batch"))
    assert report["findings"]["workaround"]["change"] == "batch = 1"
    assert report["verdict"]["confidence"] == "possible"


@pytest.mark.simulated
def test_a_recording_through_the_log_keeps_the_scales(stack):
    [bundle] = record(stack, "mxfp8", "--log", "--all").bundles
    assert replay(stack, "mxfp8", bundle)["result"] == "passed"
    assert replay(stack, "mxfp8", bundle, "scale_index")["result"] == "wrong_result"
