"""Lays out the JSON of a run as text, with the command's own sentences.

The command prints text or JSON, and never both. A second run for the text would repeat a fault or
a long search, and of a flaky call it could say that it passes where the JSON says that it fails.
"""

from __future__ import annotations

from typing import Iterator

from ._call import read_call
from ._fields import Json
from ._findings import read_verdict
from ._outcome import read_outcome
from ._text import printable, section


def verdict_lines(report: Json) -> list[str]:
    return section("Verdict", str(read_verdict(report["verdict"])).splitlines())


def next_lines(report: Json) -> list[str]:
    command = report.get("verdict", {}).get("next_command")
    return ["", f"Next: {printable(command)}"] if command else []


def outcome_lines(report: Json) -> list[str]:
    return section("Result", _outcome_facts(report)) if "outcome" in report else []


def _outcome_facts(report: Json) -> Iterator[str]:
    outcome = read_outcome(report["outcome"])
    yield outcome.result if outcome.status == "SUCCESS" else f"{outcome.result}: {outcome.status}"
    yield from (outcome.reason, outcome.logged_reason)
    for name in ("cuda_error", "signal", "kernel"):
        if getattr(outcome, name):
            yield f"{name} {getattr(outcome, name)}"
    judged = outcome.judgement
    for kind in ("wrong", "unwritten", "non_finite", "overflowed", "unjudged"):
        if judged and getattr(judged, kind):
            yield f"{getattr(judged, kind):,} {kind} of {judged.elements:,} elements"
    if judged and judged.first_bad:
        bad = judged.first_bad
        yield f"element [{bad.row}, {bad.col}] is {bad.got:.9g} and should be {bad.expected:.9g}"
    if outcome.algorithm:
        yield f"ran algorithm {outcome.algorithm.id} with split-K {outcome.algorithm.split_k}"
    yield from outcome.substitutions
    if report.get("repeats", {}).get("runs", 0) > 1:
        yield "{failures} of {runs} runs failed".format(**report["repeats"])
        if report["repeats"]["distinct_outputs"] > 1:
            yield "{distinct_outputs} different outputs".format(**report["repeats"])


def _machine_facts(machine: Json) -> Iterator[str]:
    yield machine["no_gpu"]
    if not machine["no_gpu"]:
        yield from (gpu["name"] for gpu in machine["environment"]["gpus"])
        yield machine["cublas_path"]


def _version_facts(versions: Json) -> Iterator[str]:
    for name, value in versions.items():
        if name != "tried" and value:
            text = value if isinstance(value, str) else "; ".join(value)
            yield f"{name.replace('_', ' ')}: {text}"


def summary_of(report: Json, answer: str) -> list[str]:
    lines = [f"{read_call(report)}: {answer}.", "", *verdict_lines(report)]
    lines += section("Wrote", [report["output"]])
    lines += section("Changes", report["changes"])
    lines += section("Versions", _version_facts(report.get("versions", {})))
    lines += outcome_lines(report)
    losses = report.get("precision", {}).get("losses", [])
    lines += section("Precision", (text for x in losses for text in (x["summary"], x["paste"])))
    if "machine" in report:
        lines += section("Replay", _machine_facts(report["machine"]))
    differences = (
        f"{x['name']}: was {x['first'] or 'none'}; is {x['second'] or 'none'}"
        for x in report["differences"]
    )
    return lines + section("Differs", differences)
