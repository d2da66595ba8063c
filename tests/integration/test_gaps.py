"""What the recorder did not see is evidence: no GEMM is cleared across a gap."""

import random

import pytest

from tests.support.recordings import manifest_of, sgemm

pytestmark = pytest.mark.simulated
GUILTY = {"SIM_BUGS": "fault@m=77"}


def queued(m, **more):
    return sgemm(m, sync=False, **more)


def distinct(count):
    return [queued(2, lda=8 + i) for i in range(count)]


def bundle_of_a_late_fault(stack, before, after):
    """The GEMM with m = 77 faults, and that shows once the calls `after` it are queued."""
    delay = sum(call.get("repeat", 1) for call in after)
    calls = [*before, queued(77), *after, queued(8), queued(8)]
    [bundle] = stack.record(calls, env={**GUILTY, "SIM_FAULT_DELAY": delay + 1}).bundles
    return bundle


def test_a_guilty_gemm_far_back_in_the_queue_is_named(stack):
    report = stack.json("replay", bundle_of_a_late_fault(stack, [], distinct(300)), env=GUILTY)
    assert (report["outcome"]["result"], report["call"]["m"]) == ("device_fault", 77)
    assert report["manifest"]["gaps"] == {"calls_dropped": False, "calls_in_graphs": 0}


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
    calls = [*loop, queued(8), queued(8)]
    env = {"SIM_BUGS": "fault@call=1200", "SIM_FAULT_DELAY": 1}
    [bundle] = stack.record(calls, env=env).bundles
    assert stack.json("replay", bundle)["verdict"]["cause"] == "earlier_kernel"


def test_unread_pointer_arrays_are_a_gap(stack):
    batched = queued(4, entry="cublasSgemmBatched", batch=3)
    verdict = stack.json("replay", bundle_of_a_late_fault(stack, [batched], []))["verdict"]
    assert verdict["cause"] == "undetermined"
    assert "--sync" in verdict["next_command"]


def test_a_graph_is_a_gap_long_after_its_capture(stack):
    before = [sgemm(4, graph=True), *distinct(2) * 600]
    bundle = bundle_of_a_late_fault(stack, before, [])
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
