"""Traces, precision and batch invariance, in unchanged programs of real frameworks."""

import sys

import pytest

from tests.gpu.helpers import PROGRAMS, digests, python
from tests.support.scripts import marked_line
from tests.support.traces import leading_process, text_of

pytestmark = pytest.mark.gpu

POINTS = """
import torch
torch.backends.cuda.matmul.allow_tf32 = True
{switch}
torch.manual_seed(0)
points, pose = torch.rand(300000, 4) * 200 - 100, torch.rand(4, 4) * 80
print(((points.cuda() @ pose.cuda()).cpu() - points.double() @ pose.double()).abs().max().item())
"""


def traced(stack, *arguments, env=None):
    recording = stack.record_command(python("layers", *arguments), "--trace", env=env)
    assert recording.process.returncode == 0, recording.process.stderr
    return recording.out


def compared(stack, first, second):
    print(stack.gemmrepro("diff", first, second).stdout)
    return leading_process(stack.json("diff", first, second))


def line_of(marker):
    return marked_line((PROGRAMS / "layers.py").read_text(), marker)


def line_in(gemm):
    return gemm["observed"]["place"]["user"]["line"]


@pytest.mark.parametrize(("framework", "gemms"), [("training", 33), ("graph", 1204), ("jax", 20)])
def test_equal_runs_are_equal_and_another_seed_is_found(stack, framework, gemms):
    first = traced(stack, framework)
    found = compared(stack, first, traced(stack, framework))
    assert (found["divergence"], found["equal"]) == ("none", gemms)
    found = compared(stack, first, traced(stack, framework, 7))
    side = found["sides"][0]
    assert (found["divergence"], found["equal"], found["differing_inputs"]) == ("inputs", 2, ["a"])
    assert side["differing"]["call"]["k"] == 8192
    if framework != "jax":
        lines = line_in(side["last_equal"]), line_in(side["differing"])
        assert lines == (line_of("before"), line_of("long"))


def test_the_workspace_variable_is_named_and_batch_sizes_share_a_row(stack):
    first = traced(stack, "training")
    second = traced(stack, "training", env={"CUBLAS_WORKSPACE_CONFIG": ":16:1"})
    found = compared(stack, first, second)
    one, other = (x["differing"] for x in found["sides"])
    assert (found["divergence"], line_in(one)) == ("algorithm", line_of("long"))
    assert one["algorithm"] != other["algorithm"]
    assert "CUBLAS_WORKSPACE_CONFIG is not the same" in text_of(stack, "diff", first, second)
    found = compared(stack, first, traced(stack, "training", 2, 2048))
    assert found["by_first_row"] and found["equal_in_first_row"] >= 2


def test_one_launch_of_a_graph_is_told_from_the_others(stack):
    odd = traced(stack, "graph", env={"ODD_LAUNCH": "200"})
    found = compared(stack, traced(stack, "graph"), odd)
    assert (found["divergence"], found["equal"]) == ("inputs", 4 + 4 * 200)


def test_a_traced_job_keeps_its_bits(stack):
    command = python("healthy", "eager")
    first, second = (stack.record_command(command, "--trace") for _ in range(2))
    assert digests(first.process) == digests(stack.run(*command))
    assert compared(stack, first.out, second.out)["divergence"] == "none"


def test_tf32_is_named_with_its_error_and_a_switch_that_removes_it(stack):
    command = [sys.executable, "-c", POINTS.format(switch="")]
    recording = stack.record_command(command, "--all", "--operands", "--verify")
    assert "TF32" in recording.process.stderr
    print(stack.gemmrepro("replay", *recording.bundles).stdout)
    precision = stack.json("replay", *recording.bundles)["precision"]
    assert precision["largest_error"] == pytest.approx(float(recording.process.stdout))
    [loss] = precision["losses"]
    cured = float(stack.run(sys.executable, "-c", POINTS.format(switch=loss["paste"])).stdout)
    assert loss["cause"] == "tf32" and cured < precision["largest_error"] / 1000


def test_each_cure_keeps_a_rows_bits_in_every_batch(stack):
    [bundle] = stack.record_command(python("rows", 1), "--all").bundles
    report = stack.json(
        "bisect", bundle, "--rules", "rules.toml", "-o", "out.gemmrepro", "--budget", 40
    )
    print(stack.gemmrepro("inspect", "out.gemmrepro").stdout)
    assert int(stack.run(*python("rows", 640)).stdout) > 0
    cures = report["findings"]["invariance"]["cures"]
    assert "algorithm" in [x["axis"] for x in cures]
    for cure in cures:
        if cure["axis"] == "algorithm":
            cured = stack.record_command(python("rows", 640), "--rules", "rules.toml").process
        else:
            variables = dict(x.split("=") for x in cure["paste"].split()[1:])
            cured = stack.run(*python("rows", 640), env=variables)
        assert int(cured.stdout) == 0, cure
