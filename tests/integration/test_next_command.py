"""The command that a report suggests works as printed, and leads somewhere new."""

import shlex
import shutil

import pytest

from tests.support.corpora import expect
from tests.support.exchange import TAIL_FLAGS, by_hand
from tests.support.timing import AMPLE_BUDGET

pytestmark = pytest.mark.simulated
SMALL = ("--m", 32, "--n", 16, "--k", 64)


def next_of(stack, *arguments, env=None):
    words = shlex.split(stack.gemmrepro(*arguments, env=env).stdout.rpartition("Next: ")[2])
    assert words[0] == "gemmrepro"
    return words[1:]


def test_it_keeps_the_machine(stack):
    bundle = by_hand(stack, *TAIL_FLAGS)
    machine = ["--cublas", str(stack.build / "sim"), "--device", "1", "--timeout", "20"]
    env = {"SIM_BUGS": "dropped_tail", "SIM_GPUS": "One:90:132:4000,Two:90:132:4000"}
    assert next_of(stack, "replay", bundle, *machine, env=env) == ["bisect", bundle, *machine]


def test_a_bisection_leads_to_a_post_with_its_findings(stack):
    bundle = by_hand(stack, *SMALL, "--type", "e4m3", "--trans", "NN")
    command = next_of(stack, "bisect", bundle, "-o", "found.gemmrepro", *AMPLE_BUDGET)
    assert command == ["share", "found.gemmrepro"]
    assert "\nBisected " in stack.gemmrepro(*command).stdout
    report = stack.json("bisect", bundle, "-o", "found.gemmrepro", *AMPLE_BUDGET)
    assert (report["file"], report["output"]) == (bundle, "found.gemmrepro")


def test_a_fix_is_noted_with_the_cublas_that_has_it(stack):
    env, older = {"SIM_BUGS": "dropped_tail"}, ("--cublas", stack.build / "sim12")
    (stack.folder / "c").mkdir()
    shutil.copy(by_hand(stack, *TAIL_FLAGS), stack.folder / "c/x.gemmrepro")
    expect(stack.folder / "c", "x", '[[expect]]\nresult = "wrong_result"\n')
    again = next_of(stack, *next_of(stack, "corpus", "c", *older, env=env), env=env)
    assert stack.json(*again, env=env)["totals"]["passed"] == 1
    assert stack.json("corpus", "c", env=env)["totals"]["known_failure"] == 1


def test_a_name_does_not_become_an_option(stack):
    shutil.copy(by_hand(stack, *SMALL), stack.folder / "-x.gemmrepro")
    assert stack.gemmrepro(*next_of(stack, "inspect", "--", "-x.gemmrepro")).returncode == 0


def test_a_replay_that_decides_nothing_is_not_suggested_again(stack):
    bundle = by_hand(stack, *SMALL, "--type", "e4m3", "--trans", "NN")
    assert next_of(stack, "replay", bundle) == ["share", bundle]


def test_a_bisection_says_when_its_findings_are_not_stored(stack):
    bisect = ("bisect", by_hand(stack, *SMALL), *AMPLE_BUDGET)
    env, notice = {"SIM_BUGS": "status:13@k=64"}, "would leave these findings out"
    assert notice in stack.gemmrepro(*bisect, env=env).stderr
    assert notice not in stack.gemmrepro(*bisect, "-o", "found.gemmrepro", env=env).stderr
    assert notice not in stack.gemmrepro(*bisect, "--json", env=env).stderr
