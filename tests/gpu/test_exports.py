"""Exported sources on a real GPU, with gemmrepro absent."""

import sys

import pytest

from tests.support.cases import TAIL
from tests.support.exchange import FAMILIES, compiled, exported, recorded

pytestmark = pytest.mark.gpu


def run_torch(stack, bundle):
    script = stack.folder / "reproducer.py"
    script.write_text(exported(stack, bundle, "torch"))
    return stack.run(sys.executable, script)


def test_both_show_the_dropped_tail(stack):
    bundle = recorded(stack, TAIL)
    for process in (stack.run(compiled(stack, bundle)), run_torch(stack, bundle)):
        assert process.returncode == 1, process.stdout + process.stderr
        assert "should be" in process.stdout, process.stderr


@pytest.mark.parametrize("family", FAMILIES)
def test_right_calls_pass(stack, family):
    bundle = recorded(stack, FAMILIES[family])
    for process in (stack.run(compiled(stack, bundle)), run_torch(stack, bundle)):
        assert (process.returncode, process.stdout) == (0, "PASS\n"), process.stderr
