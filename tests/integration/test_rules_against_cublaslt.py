"""The argument rules against NVIDIA's cuBLASLt 12.8, which checks a query with no GPU."""

import json
import os
import re
import sys
from pathlib import Path

import pytest

from tests.support.calls import BIAS
from tests.support.random_queries import for_cublas, for_gemmrepro, random_query
from tests.support.real_libraries import real_cublaslt_12_8

pytestmark = pytest.mark.simulated
QUERIES = int(os.environ.get("GEMMREPRO_QUERIES", "500"))
PARTS = max(QUERIES // 500, 1)
JUDGE = Path(__file__).parents[1] / "programs/heuristic_judge.py"
# With no GPU, this is all that is logged of a query that passes every check.
PASSED = ["Failed to query heuristics."]
# Reasons that must have a rule, with the arguments that the rule may name.
RULES = {
    "BGRADA only works with non-transposed A": {"transa"},
    "BGRADB only works with transposed B": {"transb"},
    r"BGRAD.* supports only F16": {"epilogue"},
    "epilogue is not supported together with ptr-array": {"epilogue"},
    "(row|column) count must not exceed": {"m", "n", "k"},
    "leading dimension .* must be greater or equal": {"lda", "ldb", "ldc", "ldd"},
}


def asking(queries):
    """The judge's command, and what it is run with."""
    text = json.dumps([for_cublas(query) for query in queries])
    no_gpu = {"LD_LIBRARY_PATH": None, "CUDA_VISIBLE_DEVICES": ""}
    return [sys.executable, JUDGE, real_cublaslt_12_8()], {"input": text, "env": no_gpu}


def logs_of(stack, queries):
    command, options = asking(queries)
    process = stack.run(*command, **options)
    assert process.returncode == 0, process.stderr
    return json.loads(process.stdout)


def quoted_by_record(stack, queries):
    command, options = asking(queries)
    recording = stack.record_command([*command, "--no-log"], **options)
    verdicts = [stack.json("inspect", bundle)["verdict"] for bundle in recording.bundles]
    return " ".join(line for verdict in verdicts for line in verdict["evidence"])


def violations_of(stack, query):
    source, out = stack.new_path("query"), stack.new_path("out")
    source.write_text(json.dumps({"events": [{"call": for_gemmrepro(query)}]}))
    [bundle] = stack.json("import", source, "--out", out)["bundles"]
    return stack.json("inspect", bundle["file"])["violations"]


@pytest.mark.parametrize("part", range(PARTS))
@pytest.mark.long
def test_the_rules_agree_with_the_library(stack, part):
    size = QUERIES // PARTS
    queries = [random_query(seed) for seed in range(part * size, (part + 1) * size)]
    passed, met, with_no_rule = 0, set(), []
    for query, log in zip(queries, logs_of(stack, queries)):
        violations = violations_of(stack, query)
        named = {x["argument"] for x in violations}
        if log == PASSED:
            passed += 1
            # It may still be unsupported: only a GPU's kernels can tell.
            assert all(x["cause"] != "invalid_arguments" for x in violations), (query, violations)
            continue
        if not violations:
            with_no_rule.append((query, log[0]))
        for reason, arguments in RULES.items():
            if re.search(reason, " ".join(log)):
                met.add(reason)
                assert named & arguments, (query, log, violations)
        # A later version takes a gradient in the type of the scale.
        if "bias pointer type" in " ".join(log) and query["epilogue"] & BIAS:
            assert "bias_type" in named, (query, log, violations)
    assert passed > size // 5
    assert met == set(RULES)
    quoted = quoted_by_record(stack, [query for query, _ in with_no_rule])
    print(f"{passed} passed, and {len(with_no_rule)} were refused with no rule")
    assert [reason for _, reason in with_no_rule if reason not in quoted] == []


def test_a_program_that_uses_the_log_keeps_it(stack):
    queries = [random_query(seed) for seed in range(20)]
    command, options = asking(queries)
    recording = stack.record_command(command, **options)
    assert recording.bundles
    assert json.loads(recording.process.stdout) == logs_of(stack, queries)
