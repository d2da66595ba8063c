"""`bisect` on calls whose buffers are too short: only what makes them fit is said to pass."""

import pytest

from tests.conftest import ROOT
from tests.support.cases import FP8, LT, SGEMM
from tests.support.recordings import buffers, only_manifest, subject
from tests.support.timing import AMPLE_BUDGET

MISTAKES = ROOT / "corpus/mistakes"


def changes_that_pass(report):
    """Everything that the report offers: probes, boundaries, workspace sizes and algorithms."""
    findings = report["findings"]
    assert report["verdict"]["cause"] == "out_of_bounds"
    assert findings["boundaries"] == findings["workspace"] == []
    assert "algorithms" not in findings
    passing = [x["change"] for x in findings["probes"] if x["outcome"]["result"] == "passed"]
    assert findings["workaround"]["change"] == passing[0]
    return passing


@pytest.mark.alone
def test_a_short_operand_is_cured_by_its_allocation_alone(stack):
    report = stack.json("bisect", MISTAKES / "short_operand.gemmrepro", *AMPLE_BUDGET)
    assert changes_that_pass(report) == ["an allocation of 16 KiB for A"]


@pytest.mark.alone
def test_a_short_workspace_is_cured_by_making_it_fit(stack):
    report = stack.json("bisect", MISTAKES / "short_workspace.gemmrepro", *AMPLE_BUDGET)
    assert changes_that_pass(report) == ["a workspace of 256 bytes"]


@pytest.mark.alone
def test_a_leading_dimension_that_is_m_where_k_was_meant(stack):
    m, k = 320, 64
    needed = (m - 1) * m + k
    call = {**FP8, "m": m, "k": k, "lda": m, "short": {"a": needed - m * k}}
    [bundle] = stack.record(call).bundles
    passing = changes_that_pass(stack.json("bisect", bundle, *AMPLE_BUDGET))
    assert passing[0] == "lda = 64"
    assert all(change.startswith("an allocation of") for change in passing[1:])


@pytest.mark.alone
@pytest.mark.parametrize("operand", ["a", "b", "c"])
def test_each_short_operand_is_the_one_that_is_named(stack, operand):
    call = {**SGEMM, "m": 64, "k": 64, "short": {operand: 4096}}
    [bundle] = stack.record(call).bundles
    [cure] = changes_that_pass(stack.json("bisect", bundle, *AMPLE_BUDGET))
    assert cure.startswith("an allocation of")
    assert cure.endswith(f"for {operand.upper()}")


def test_operands_in_one_allocation_share_a_buffer_id(stack):
    call = {**LT, "m": 64, "n": 64, "k": 64, "same_ab": True}
    recorded = buffers(subject(only_manifest(stack, stack.record(call, "--all")))["call"])
    assert recorded["a"]["id"] == recorded["b"]["id"] != 0
    assert recorded["workspace"]["id"] not in (0, recorded["a"]["id"])
