"""A call that repeats a known one takes a short path, which must lose nothing."""

import itertools
import re

import pytest

from tests.support.recordings import MATMUL, only_manifest, sgemm, subject
from tests.support.scripts import Script, verdict_of

pytestmark = pytest.mark.simulated
SAVE = "\nctypes.CDLL(None).gemmrepro_save(100, None, 0)"


def saved_events(stack, code):
    """The last of each run of equal calls. The clock may start a fresh record at any of them."""
    events = Script(stack, code + SAVE).manifest()["events"]
    return [list(run)[-1] for _, run in itertools.groupby(events, lambda x: x["call"])]


def test_repeats_keep_their_order_and_their_numbers(stack):
    code = "a, b = Gemm(1, k=8), Gemm(2, k=8)\nfor x in (a, b, a, a, a, b, a): x()"
    events = saved_events(stack, code)
    found = [(x["call"]["m"], x["observed"]["sequence"]) for x in events]
    assert found == [(1, 1), (2, 2), (1, 5), (2, 6), (1, 7)]


def test_another_alpha_at_the_same_address_is_another_call(stack):
    code = "gemm = Gemm(k=8)\nfor alpha in (1, 1, 2): gemm(alpha=alpha)"
    events = saved_events(stack, code)
    assert [x["call"]["alpha"] for x in events] == ["0000803f", "00000040"]


@pytest.mark.parametrize("entry", ["cublasSgemm_v2", MATMUL])
def test_a_repeat_that_fails_has_its_bundle(stack, entry):
    env = {"SIM_BUGS": "status:13@call=4"}
    manifest = only_manifest(stack, stack.record(sgemm(entry=entry, repeat=6), env=env))
    observed = subject(manifest)["observed"]
    assert (observed["sequence"], observed["status"]) == (4, "EXECUTION_FAILED")
    assert manifest["process"]["calls"] == 4


def test_a_repeat_that_crashes_is_in_flight(stack):
    manifest = only_manifest(stack, stack.record(sgemm(repeat=6), env={"SIM_BUGS": "segv@call=4"}))
    observed = subject(manifest)["observed"]
    assert (observed["sequence"], observed["in_flight"]) == (4, True)


def test_a_free_between_two_equal_calls_is_seen(stack):
    code = "gemm = Gemm(k=8)\ngemm(), gemm()\nfree(gemm.memory['b'])\ngemm()\nsync()"
    assert verdict_of(stack.json("inspect", Script(stack, code).bundle())) == (
        "out_of_bounds",
        "certain",
    )


def test_repeats_of_a_selected_call_are_counted(stack):
    assert only_manifest(stack, stack.record(sgemm(repeat=50), "--all"))["occurrences"] == 50


@pytest.mark.parametrize(("setter", "value"), [("MathMode", 16), ("SmCountTarget", 8)])
def test_a_mode_that_changes_between_equal_calls_is_seen(stack, setter, value):
    code = f"""
import framework
gemm = Gemm(k=8)
for mode in (0, 0, {value}, {value}, 0):
    call(cublas.cublasSet{setter}, framework._handle, mode)
    gemm()"""
    first, changed, last = (x["call"] for x in saved_events(stack, code))
    assert first == last != changed


def test_verify_checks_repeats_only_within_its_budget(stack):
    def checked(budget):
        recording = stack.record(sgemm(repeat=20), "--verify", "--verify-budget", budget)
        return int(re.search(r"--verify checked (\d+)", recording.process.stderr)[1])

    assert (checked(0), checked(100)) == (0, 20)


@pytest.mark.parametrize("options", [["--verify"], ["--verify", "--culprit"]])
def test_a_repeat_is_not_cleared_by_the_check_of_its_first_call(stack, options):
    env = {"SIM_BUGS": "fault@call=9", "SIM_FAULT_DELAY": 100}
    script = Script(stack, "gemm = Gemm(k=8)\nfor _ in range(5): gemm(), gemm(), gemm(), sync()")
    bundle = script.bundle(*options, "--verify-budget", 0, env=env)
    assert verdict_of(stack.json("inspect", bundle))[0] == "undetermined"


def test_a_repeat_is_not_given_the_scalars_that_a_check_read_from_the_gpu(stack):
    call, env = sgemm(pointer_mode=1, repeat=6), {"SIM_BUGS": "segv@call=4"}
    recording = stack.record(call, "--verify", "--verify-budget", 0, env=env)
    assert subject(only_manifest(stack, recording))["call"]["alpha"] == ""
