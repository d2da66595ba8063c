"""A verdict blames and clears no more than the replay shows."""

import pytest

from tests.support.cases import NO_GPU
from tests.support.exchange import PASTED, imported, save
from tests.support.recordings import OTHER_KERNEL
from tests.support.timing import AMPLE_BUDGET

pytestmark = pytest.mark.simulated
FAULT_IN_13 = {"SIM_BUGS": "fault@m=48,version=130100"}


def sgemm(m, **more):
    return {"entry": "cublasSgemm_v2", "m": m, "n": 32, "k": 64, **more}


def verdict_of(stack, *arguments, env=None):
    return stack.json(*arguments, env=env)["verdict"]


def test_a_pass_on_another_cublas_clears_no_gemm(stack):
    calls = [OTHER_KERNEL, sgemm(48, sync=False), sgemm(16)]
    [bundle] = stack.record(calls, env=FAULT_IN_13).bundles
    older = ("--cublas", stack.build / "sim12")
    assert verdict_of(stack, "replay", bundle)["cause"] == "earlier_kernel"
    assert verdict_of(stack, "replay", bundle, *older)["cause"] == "undetermined"
    # Only the first run of the call matters here, and no budget cuts that short.
    stack.gemmrepro("bisect", bundle, "--budget", 1, "-o", "found", env=FAULT_IN_13)
    assert "failed where it was bisected" in verdict_of(stack, "replay", "found")["summary"]


def test_a_wrong_result_does_not_hide_the_fault_after_it(stack):
    env = {"SIM_BUGS": "wrong_element@m=32;fault@m=48"}
    calls = [sgemm(32, sync=False), sgemm(48, sync=False), sgemm(16)]
    [bundle] = stack.record(calls, env=env).bundles
    report = stack.json("replay", bundle, env=env)
    assert (report["call"]["m"], report["outcome"]["result"]) == (48, "device_fault")
    report = stack.json("replay", bundle, env={"SIM_BUGS": "wrong_element@m=32"})
    assert (report["call"]["m"], report["verdict"]["cause"]) == (32, "undetermined")
    assert "the recorded one is still unexplained" in report["verdict"]["summary"]


def test_real_data_that_passes_is_no_overflow(stack):
    [bundle] = stack.record(sgemm(32), "--nan", "--operands", env={"SIM_BUGS": "nan"}).bundles
    verdict = verdict_of(stack, "replay", bundle)
    assert (verdict["cause"], "record" in verdict["next_command"]) == ("undetermined", False)


def test_a_kill_is_not_laid_to_the_last_gemm(stack):
    [bundle] = stack.record([sgemm(32), {"step": "exit", "how": "kill"}]).bundles
    assert "not inside cuBLAS" in verdict_of(stack, "replay", bundle)["summary"]


def test_assumed_arguments_are_not_ruled_out(stack):
    line = (PASTED / "pytorch-errors.txt").read_text().splitlines()[4]
    [bundle] = imported(stack, save(stack, line))
    assert "was assumed: type" in verdict_of(stack, "replay", bundle["file"])["summary"]


def test_a_refusal_that_the_program_saw_is_not_called_a_pass(stack):
    env = {"SIM_BUGS": "status:13@m=32"}
    bundles = stack.record([sgemm(32), {"step": "raise_fault"}, sgemm(16)], env=env).bundles
    [fault] = [x for x in bundles if "fault" in x.name]
    assert stack.gemmrepro("replay", fault, env=env).stdout.startswith("Of the 2 calls, each")


def test_alloc_failed_with_memory_to_spare(stack):
    env = {"SIM_BUGS": "status:3"}
    [bundle] = stack.record(sgemm(32), env=env).bundles
    verdict = verdict_of(stack, "inspect", bundle)
    assert (verdict["cause"], verdict["confidence"]) == ("out_of_memory", "possible")
    assert verdict_of(stack, "replay", bundle, env=env)["cause"] == "library_bug"


def test_a_broken_rule_that_cublas_lets_pass_fails_with_a_gpu_too(stack):
    call = sgemm(8, entry="cublasSgemmStridedBatched", batch=4, stride_c=0)
    [bundle] = stack.record(call, "--all").bundles
    assert [stack.json("replay", bundle, env=x)["exit_code"] for x in (None, NO_GPU)] == [1, 1]
    stack.gemmrepro("corpus", "c", "--add", bundle)
    assert stack.json("corpus", "c")["totals"]["known_failure"] == 1


def test_a_further_cublas_is_tried_though_the_first_passes(stack):
    [bundle] = stack.record(sgemm(32), "--all").bundles
    both = ("--cublas", stack.build / "sim12", "--cublas", stack.build / "sim", *AMPLE_BUDGET)
    text = stack.gemmrepro("bisect", bundle, *both, env={"SIM_BUGS": "nan@version=130100"}).stdout
    assert text.startswith("The call passes here, but with cuBLAS 13.1.0 it")
