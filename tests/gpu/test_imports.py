"""One run is both recorded and logged, and the two must tell of the same calls."""

import pytest

from tests.support.cases import FP8, LT
from tests.support.exchange import FAMILIES, imported

CLASSIC = [FAMILIES[x] for x in ("plain", "complex", "typed", "ex", "array", "strided")]
THROUGH_LT = [
    {**call, "algo": "heuristic"}
    for call in (FAMILIES["gelu"], FAMILIES["int8"], {**LT, "order": "row", "batch": 2}, FP8)
]


def logged_and_recorded(stack, items, env):
    log = stack.folder / "log"
    recording = stack.record(items, "--all", env=env)
    assert recording.process.returncode == 0, recording.process.stderr
    calls = [stack.json("inspect", bundle)["call"] for bundle in recording.bundles]
    return [x["call"] for x in imported(stack, log)], [x for x in calls if "Heur" not in x["entry"]]


def logged_fields(call):
    fields = {k: v for k, v in call.items() if k not in ("alpha", "beta", "assumed", "buffers")}
    fields["buffers"] = [(x["role"], x["offset"], x["alias_of"]) for x in call["buffers"]]
    if algorithm := call.get("algorithm"):
        fields["algorithm"] = {**algorithm, "raw": "", "split_k": max(algorithm["split_k"], 1)}
    return fields


@pytest.mark.gpu
def test_classic_log(stack):
    env = {"CUBLAS_LOGINFO_DBG": 1, "CUBLAS_LOGDEST_DBG": stack.folder / "log"}
    logged, recorded = logged_and_recorded(stack, CLASSIC, env)
    assert len(recorded) == len(CLASSIC)
    for call in recorded:
        assert [logged_fields(x) for x in logged if x["entry"] == call["entry"]] == [
            logged_fields(call)
        ]


@pytest.mark.parametrize("level", [2, 5])
def test_cublaslt_log(stack, level):
    env = {"CUBLASLT_LOG_LEVEL": level, "CUBLASLT_LOG_FILE": stack.folder / "log"}
    logged, recorded = logged_and_recorded(stack, THROUGH_LT, env)
    assert len(recorded) == len(THROUGH_LT)
    assert sorted(map(logged_fields, logged), key=str) == sorted(
        map(logged_fields, recorded), key=str
    )
