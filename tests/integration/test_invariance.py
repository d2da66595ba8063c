"""What `bisect` says of the batch sizes over which a row keeps its bits."""

import pytest

from tests.support.calls import BIAS
from tests.support.recordings import MATMUL, bundle_of
from tests.support.timing import AMPLE_BUDGET
from tests.support.traces import leading_process, text_of

pytestmark = pytest.mark.simulated

# The simulated heuristic splits k while m * n is at most 4,096, if it has a workspace.
LINEAR = {"entry": "cublasGemmEx", "a_type": "f16", "transa": "T", "m": 24, "n": 8, "k": 512}
LINEAR["c_type"] = "f32"
TINY = {**LINEAR, "m": 8, "k": 16}
RULE_HEAD = """[[rule]]
gpu = "9.0"
cublas_from = "13.0.0"
cublas_through = "13.1.99"
calls = "m=8, trans=TN"
"""


def invariance_of(stack, bundle, *options, env=None):
    report = stack.json("bisect", bundle, *AMPLE_BUDGET, *options, env=env)
    assert report["exit_code"] == 0
    return report["findings"]["invariance"]


def rows_agree(stack, call, *options):
    """Whether the first row has the same bits in a batch of 8 and in one of 400."""
    calls = [call | {"n": n, "part_of": ["n", 400, 0], "data": "cancelling"} for n in (8, 400)]
    runs = [stack.record(x, "--trace", *options).out for x in calls]
    return leading_process(stack.json("diff", *runs))["equal_in_first_row"] == 1


@pytest.mark.long
def test_the_edge_is_found_and_both_cures_cure(stack):
    found = invariance_of(
        stack, bundle_of(stack, LINEAR), "--rules", "rules.toml", "-o", "out.gemmrepro"
    )
    split, whole = found["intervals"]
    assert [(x["first"], x["bits"]) for x in (split, whole)] == [(1, 1), (171, 2)]
    assert (split["last"], split["last_algorithm"]["split_k"]) == (170, 8)
    assert {x["axis"] for x in found["cures"]} == {"workspace", "algorithm"}
    assert not rows_agree(stack, LINEAR)
    assert rows_agree(stack, {**LINEAR, "workspace": 0})
    assert rows_agree(stack, LINEAR, "--rules", "rules.toml")
    assert not rows_agree(stack, LINEAR, "--guard")
    assert "n = 1 to 170 bits 1" in text_of(stack, "inspect", "out.gemmrepro")


def test_a_batch_of_products_is_varied_by_its_count(stack):
    call = {**TINY, "entry": MATMUL, "batch": 3, "epilogue": BIAS, "beta": 1, "in_place": True}
    bundle = bundle_of(stack, {**call, "algo": "heuristic", "transb": "T"})
    found = invariance_of(stack, bundle, "--rules", "rules.toml")
    [interval] = found["intervals"]
    assert (found["size"], interval["rows_disagree"], found["cures"]) == ("batch", False, [])
    assert not (stack.folder / "rules.toml").exists()


@pytest.mark.parametrize(
    ("bug", "field"), [("noise@n>3", "varies_between_runs"), ("fault@n=33", "failing_size")]
)
def test_no_cure_is_claimed_for_bits_that_vary_and_a_fault_is_shown(stack, bug, field):
    found = invariance_of(stack, bundle_of(stack, {**TINY, "n": 2}), env={"SIM_BUGS": bug})
    assert found[field] and found["cures"] == []


def test_a_row_that_depends_on_its_place_in_the_batch_is_seen(stack):
    env = {"SIM_BUGS": "bit_flip@n>99,id=66"}
    found = invariance_of(stack, bundle_of(stack, {**TINY, "transb": "T"}), env=env)
    assert any(x["rows_disagree"] and x["first"] > 99 for x in found["intervals"])
    assert "workspace" not in [x["axis"] for x in found["cures"]]


def test_other_bits_that_are_wrong_are_called_so(stack):
    found = invariance_of(stack, bundle_of(stack, TINY), env={"SIM_BUGS": "wrong_tile@n>100"})
    assert (found["failing_size"], found["failure"]["result"]) == (101, "wrong_result")


def test_row_order_is_left_out_and_that_is_said(stack):
    bundle = bundle_of(stack, {**TINY, "entry": MATMUL, "order": "row"})
    findings = stack.json("bisect", bundle, *AMPLE_BUDGET)["findings"]
    assert "invariance" not in findings and "batch sizes" in findings["not_tried"][-1]


@pytest.mark.long
def test_the_first_rule_holds_and_a_call_that_it_cannot_serve_is_still_guarded(stack):
    rules = [f"{RULE_HEAD}always = {{ id = {x} }}\n" for x in ("21, tile = 15, stages = 9", 16)]
    (stack.folder / "rules.toml").write_text("\n".join(rules))
    misaligned, env = {**TINY, "offsets": {"a": 2}}, {"SIM_BUGS": "wrong_element@id=16"}
    recording = stack.record([TINY, misaligned], "--rules", "rules.toml", env=env)
    assert "It runs with algorithm 21" in recording.process.stderr
    assert "1 distinct call could not have the algorithm" in recording.process.stderr
    assert recording.reports[1] == stack.record(misaligned).reports[0] and recording.bundles
    assert (
        "line 1 of"
        in stack.gemmrepro(
            "bisect", bundle_of(stack, {**LINEAR, "m": 8}), "--rules", "rules.toml", *AMPLE_BUDGET
        ).stderr
    )


def test_a_rule_cannot_both_hold_an_algorithm_and_avoid_some(stack):
    (stack.folder / "rules.toml").write_text(
        RULE_HEAD + "always = { id = 16 }\navoid = [{ id = 66 }]\n"
    )
    process = stack.gemmrepro("record", "--rules", "rules.toml", "--", "true")
    assert process.returncode != 0 and "line 1: a rule with always" in process.stderr
