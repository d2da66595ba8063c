"""Failures with known causes, gaps, delays and flakiness: no confident verdict may be wrong.

GEMMREPRO_STAGED says how many to stage. The whole test is 1,000.
"""

import os

import pytest

from tests.support.client import parse_reports
from tests.support.staged import staged_failure
from tests.support.workarounds import followed

pytestmark = pytest.mark.simulated
COUNT = int(os.environ.get("GEMMREPRO_STAGED", "36"))
PARTS = 2


def reports_on(stack, failure):
    """What each command says, in the order in which a user would run them."""
    machine = failure.machine
    if failure.cause == "library_missing":
        return [stack.json("doctor", "--", *stack.client(failure.items), env=machine)]
    recording = stack.record(failure.items, *failure.options, env=machine | failure.program)
    assert recording.bundles, recording.process.stderr
    bundle = recording.bundles[0]
    reports = [stack.json("inspect", bundle), stack.json("replay", bundle, env=machine)]
    if reports[-1]["exit_code"] == 1 or "--verify" in failure.options:
        reports.append(stack.json("bisect", bundle, "--budget", 0.5, env=machine))
    return reports


def workaround_works(stack, failure, report):
    """Whether the changed call gives, each time, the bits that it gives on a sound stack."""
    findings = report["findings"]
    call = failure.call or next(x for x in failure.before if x.get("m") == report["call"]["m"])
    call = followed(call, findings["workaround"], findings["baseline"].get("algorithm"))
    client = stack.client([call | {"sync": True, "repeat": 1}] * 20)
    sound = parse_reports(stack.run(*client).stdout)
    process = stack.run(*client, env=failure.machine)
    return process.returncode == 0 and parse_reports(process.stdout) == sound


@pytest.mark.parametrize("part", range(PARTS))
@pytest.mark.long
def test_verdicts_and_workarounds_are_right(stack, part):
    wrong, missed, without_gap, workarounds = [], [], 0, 0
    for seed in range(part * COUNT // PARTS, (part + 1) * COUNT // PARTS):
        failure = staged_failure(seed)
        reports = reports_on(stack, failure)
        for report in reports:
            verdict = report["verdict"]
            if verdict["confidence"] in ("likely", "certain") and verdict["cause"] != failure.cause:
                wrong.append((seed, failure.cause, report["command"], verdict["summary"]))
        last = reports[-1]
        if "workaround" in last.get("findings", {}):
            workarounds += 1
            if not workaround_works(stack, failure, last):
                wrong.append((seed, last["findings"]["workaround"]))
        if not failure.gap:
            without_gap += 1
            if last["verdict"]["cause"] != failure.cause:
                missed.append((seed, failure.cause, last["verdict"]["summary"]))
    print(f"{without_gap} with no gap, {len(missed)} missed, {workarounds} workarounds", *missed)
    assert wrong == []
    assert len(missed) <= 0.05 * without_gap, missed
    assert workarounds > 0
