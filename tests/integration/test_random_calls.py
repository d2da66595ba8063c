"""Seeded random calls hold the oracle and the argument rules to the library."""

import json
import re
from collections import Counter

import pytest

from tests.conftest import REAL
from tests.support.jobs import summary_of
from tests.support.random_calls import every_entry, mixed_calls, valid_calls

MANY = ("--max-bundles", "100000")
SUMMARY = ("--summary", "summary.json")


def replay_all(stack, bundles):
    process = stack.run(stack.build / "tests/replay_many", input="".join(f"{b}\n" for b in bundles))
    assert process.returncode == 0, process.stderr
    return [json.loads(line) for line in process.stdout.splitlines()]


def recorded(report):
    return report["manifest"]["events"][0]["observed"]


def brief(report):
    call = {k: v for k, v in report["call"].items() if v and k not in ("buffers", "algorithm")}
    outcome = {k: v for k, v in report["outcome"].items() if v and k != "judgement"}
    judged = {k: v for k, v in report["outcome"].get("judgement", {}).items() if v and k != "map"}
    for x in (*(call.get(name, {}) for name in "abcd"), outcome.get("algorithm", {})):
        for key in [k for k, v in x.items() if v in (0, "col", "strided") or k == "raw"]:
            del x[key]
    return json.dumps([call, recorded(report).get("status"), outcome, judged, report["violations"]])


def test_every_entry_point_replays(stack):
    calls = every_entry()
    reports = replay_all(stack, stack.record(calls, "--all").bundles)
    assert {r["call"]["entry"] for r in reports} >= {
        c["entry"] for c in calls if "Heuristic" not in c["entry"]
    }
    assert [brief(r) for r in reports if r["outcome"]["result"] != "passed"] == []


@pytest.mark.parametrize("seed", range(4 if REAL else 2))
@pytest.mark.long
def test_oracle_agrees_on_valid_calls(stack, seed):
    """Odd seeds store their operands, and are judged by the error bound as well as exactly."""
    calls = valid_calls(seed, 600 if REAL else 120)
    recording = stack.record(calls, "--all", "--operands" if seed % 2 else "--sync", *MANY)
    reports = replay_all(stack, recording.bundles)
    accepted = [r for r in reports if r["manifest"]["trigger"] == "selected"]
    print(len(accepted), "accepted", Counter(r["outcome"]["result"] for r in reports))
    assert len(accepted) > 0.85 * len(calls)

    def agrees(report):
        outcome = report["outcome"]
        if report["manifest"]["trigger"] != "selected":
            return outcome["status"] == recorded(report)["status"]
        # Some of the stored data overflows its type, which the oracle must say and not call wrong.
        overflow = outcome["result"] == "non_finite" and outcome["judgement"]["non_finite"] == 0
        return (outcome["result"] == "passed" or overflow) and report["violations"] == []

    disagreements = [brief(r) for r in reports if not agrees(r)]
    assert not disagreements, "\n".join(disagreements)


@pytest.mark.parametrize("seed", range(100, 108 if REAL else 101))
@pytest.mark.long
def test_verify_raises_no_false_alarm(stack, seed):
    calls = valid_calls(seed, 1500 if REAL else 200)
    recording = stack.record(calls, "--verify", "--verify-budget", 100, "--nan", *SUMMARY, *MANY)
    print("\n".join(x for x in recording.process.stderr.splitlines() if "wrote" not in x)[-1500:])
    alarms = [b for b in recording.bundles if re.search("-(wrong|fault|race)-", b.name)]
    assert not alarms, "\n".join(stack.gemmrepro("inspect", b).stdout for b in alarms[:4])
    summary = summary_of(stack)
    assert min(summary["verified"], summary["checks"]["tested"]) > 0.85 * len(calls)


@pytest.mark.parametrize("seed", range(200, 202 if REAL else 201))
def test_rules_explain_every_invalid_value(stack, seed):
    calls = mixed_calls(seed, 650 if REAL else 150)
    reports = replay_all(stack, stack.record(calls, "--all", *MANY).bundles)
    print(Counter((recorded(r)["status"], r["outcome"]["result"]) for r in reports))
    invalid = [r for r in reports if recorded(r)["status"] == "INVALID_VALUE"]
    assert len(invalid) > len(calls) / 5
    faults = [
        brief(r)
        for r in invalid
        if not r["violations"] or r["outcome"]["status"] != "INVALID_VALUE"
    ]
    faults += [brief(r) for r in reports if r["outcome"]["result"] == "passed" and r["violations"]]
    assert not faults, "\n".join(faults)
