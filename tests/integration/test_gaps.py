"""What the recorder did not see is evidence: no GEMM is cleared across a gap."""

import random

import pytest

from tests.support.recordings import OTHER_KERNEL, manifest_of, sgemm

pytestmark = pytest.mark.simulated
GUILTY = {"SIM_BUGS": "fault@m=77"}


def queued(m, **more):
    return sgemm(m, sync=False, **more)


def distinct(count):
    return [queued(2, lda=8 + i) for i in range(count)]


def bundle_of_a_late_fault(stack, before, after, *options):
    """The GEMM with m = 77 faults, and that shows once the calls `after` it are queued."""
    delay = sum(call.get("repeat", 1) for call in after)
    calls = [*before, queued(77), *after, queued(8), queued(8)]
    [bundle] = stack.record(calls, *options, env={**GUILTY, "SIM_FAULT_DELAY": delay + 1}).bundles
    return bundle


def test_a_guilty_gemm_far_back_in_the_queue_is_named(stack):
    report = stack.json("replay", bundle_of_a_late_fault(stack, [], distinct(300)), env=GUILTY)
    assert (report["outcome"]["result"], report["call"]["m"]) == ("device_fault", 77)
    assert report["manifest"]["gaps"] == {"calls_dropped": False, "calls_in_graphs": 0}


@pytest.mark.long
def test_one_that_the_journal_has_lost_is_not_called_innocent(stack):
    report = stack.json("replay", bundle_of_a_late_fault(stack, [], distinct(1100)), env=GUILTY)
    assert report["manifest"]["gaps"]["calls_dropped"]
    assert report["verdict"]["cause"] == "undetermined"
    assert "--culprit" in report["verdict"]["next_command"]


def test_a_post_that_leaves_out_the_suspects_clears_none(stack):
    rng = random.Random(1)
    sizes = [[rng.randint(1, 60) for _ in "mnk"] for _ in range(1000)]
    varied = [queued(m, n=n, k=k) for m, n, k in sizes]
    post = stack.json("share", bundle_of_a_late_fault(stack, [], varied))["post"]
    (stack.folder / "post.txt").write_text(post)
    report = stack.json("inspect", "post.txt")
    assert len(report["manifest"]["events"]) == 1
    assert report["verdict"]["cause"] == "undetermined"
    assert "innocent" not in post


# In the replays below no GEMM faults, as if the fault had been another kernel's.


def test_a_long_loop_of_the_same_calls_is_no_gap(stack):
    loop = [queued(77), *distinct(9)] * 120
    calls = [OTHER_KERNEL, *loop, queued(8), queued(8)]
    env = {"SIM_BUGS": "fault@call=1200", "SIM_FAULT_DELAY": 1}
    [bundle] = stack.record(calls, env=env).bundles
    assert stack.json("replay", bundle)["verdict"]["cause"] == "earlier_kernel"


def test_a_replay_that_passes_clears_no_gemm_where_no_other_kernel_ran(stack):
    verdict = stack.json("replay", bundle_of_a_late_fault(stack, [], []))["verdict"]
    assert (verdict["cause"], "but those of GEMMs" in verdict["summary"]) == ("undetermined", True)


def test_unread_pointer_arrays_are_a_gap(stack):
    batched = queued(4, entry="cublasSgemmBatched", batch=3)
    verdict = stack.json("replay", bundle_of_a_late_fault(stack, [batched], []))["verdict"]
    assert verdict["cause"] == "undetermined"
    assert "--sync" in verdict["next_command"]


def test_with_no_timeline_a_graph_is_a_gap_long_after_its_capture(stack):
    before = [sgemm(4, graph=True), *distinct(2) * 600]
    bundle = bundle_of_a_late_fault(stack, before, [], "--no-timeline")
    manifest = manifest_of(stack, bundle)
    assert manifest["gaps"]["calls_in_graphs"] == 1
    assert not any(event["call"]["in_graph_capture"] for event in manifest["events"])
    verdict = stack.json("replay", bundle)["verdict"]
    assert (verdict["cause"], "CUDA graphs" in verdict["summary"]) == ("undetermined", True)


def test_a_captured_call_is_not_hidden_by_its_warm_up(stack):
    recording = stack.record([sgemm(8), sgemm(8, graph=True)], "--all")
    assert len(recording.bundles) == 2
    env = {"SIM_BUGS": "wrong_element@captured=1"}
    assert stack.gemmrepro("corpus", recording.out, env=env).returncode == 1


@pytest.mark.parametrize(
    "share", [{"SIM_SM_SHARE": 16}, {"SIM_MPS": 1, "CUDA_MPS_ACTIVE_THREAD_PERCENTAGE": 30}]
)
def test_a_share_of_the_gpu_is_a_gap(stack, share):
    [bundle] = stack.record([queued(77), queued(8)], env=GUILTY | share).bundles
    verdict = stack.json("replay", bundle)["verdict"]
    assert (verdict["cause"], "the program had only" in verdict["summary"]) == (
        "undetermined",
        True,
    )


def test_a_replay_under_mps_gets_the_recorded_share(stack):
    share = {"SIM_MPS": 1, "CUDA_MPS_ACTIVE_THREAD_PERCENTAGE": 30}
    [bundle] = stack.record([OTHER_KERNEL, queued(77), queued(8)], env=GUILTY | share).bundles
    report = stack.json("replay", bundle, env={"SIM_MPS": 1})
    assert (report["differences"], report["verdict"]["cause"]) == ([], "earlier_kernel")


def test_a_gemm_that_faults_only_now_and_then_is_not_cleared(stack):
    bundle = bundle_of_a_late_fault(stack, [], distinct(3))
    report = stack.json("replay", bundle, env={"SIM_BUGS": "fault@m=77,chance=15"})
    assert (report["outcome"]["result"], report["call"]["m"]) == ("device_fault", 77)


def test_host_memory_is_no_certain_mistake_where_the_gpu_can_read_it(stack):
    [bundle] = stack.record([queued(8, host=["a"]), queued(8)], env={"SIM_HMM": 1}).bundles
    report = stack.json("replay", bundle)
    assert (report["verdict"]["confidence"], report["exit_code"]) == ("possible", 125)


def test_advice_never_repeats_a_step_that_was_taken(stack):
    fault = [sgemm(8), {"step": "raise_fault", "error": 710}, sgemm(8)]
    [bundle] = stack.record(fault, "--culprit", env={"CUDA_LAUNCH_BLOCKING": 1}).bundles
    verdict = stack.json("inspect", bundle)["verdict"]
    assert "--culprit" not in verdict["advice"]
    assert verdict["next_command"] == "compute-sanitizer YOUR COMMAND"

    captured = [queued(77, entry="cublasSgemmBatched", batch=2, graph=True), queued(8)]
    [bundle] = stack.record(captured, "--sync", env=GUILTY).bundles
    assert "--sync" not in stack.json("replay", bundle)["verdict"]["next_command"]


def test_other_problems_are_listed_beside_the_cause(stack):
    old = {"SIM_GPUS": "New:103:132", "CLIENT_CUBLAS": stack.build / "sim12/libcublas.so.12"}
    [bundle] = stack.record(sgemm(lda=1), env=old).bundles
    verdict = stack.json("inspect", bundle)["verdict"]
    assert verdict["cause"] == "invalid_arguments"
    assert [x["cause"] for x in verdict["other_problems"]] == ["library_too_old"]


def test_a_nan_that_no_overflow_explains_is_not_called_one(stack):
    [bundle] = stack.record(sgemm(32), "--nan", env={"SIM_BUGS": "nan"}).bundles
    verdict = stack.json("inspect", bundle)["verdict"]
    assert (verdict["cause"], "no overflow explains" in verdict["summary"]) == (
        "undetermined",
        True,
    )
