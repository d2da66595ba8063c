"""Checks the simulated stack in $GEMMREPRO_BUILD against numpy and against its own README."""

import contextlib
import json
import os
import signal
import subprocess
import sys
from pathlib import Path

import pytest

from tests.conftest import ROOT
from tests.support import calls, random_calls, reference
from tests.support.client import Client, parse_reports
from tests.support.job import Job
from tests.support.recordings import started, wait_until
from tests.support.timing import hang_file

pytestmark = pytest.mark.simulated

SGEMM = {"entry": "cublasSgemm_v2", "m": 20, "n": 24, "k": 28}
LT = {"entry": calls.MATMUL, "a_type": "f16", "m": 32, "n": 32, "k": 64}
TAIL = {**LT, "k": 11528, "d_type": "f32", "data": "ones", "workspace": 1 << 20}


def python(arguments, stdin=None, **variables):
    build = Path(os.environ.get("GEMMREPRO_BUILD", ROOT / "build")).resolve()
    env = {**os.environ, "LD_LIBRARY_PATH": f"{build}/sim:{build}/sim12", **variables}
    command = [sys.executable, "-m", *arguments]
    return subprocess.run(
        command,
        input=stdin,
        env=env,
        cwd=ROOT,
        capture_output=True,
        text=True,
        timeout=300,
        check=False,
    )


def run(items, **variables):
    done = python(["tests.support.client", "/dev/stdin"], json.dumps(items), **variables)
    assert done.stderr == ""
    return parse_reports(done.stdout)


def errors(items, **variables):
    return [(report["status"], report["cuda_error"]) for report in run(items, **variables)]


def misjudged(items, **variables):
    """The calls that fail or disagree with numpy, found by running this module as a program."""
    done = python(["tests.support.test_simulation"], json.dumps(items), **variables)
    assert done.returncode == 0, done.stderr
    return parse_reports(done.stdout)


@pytest.mark.long
def test_products_match_numpy():
    extra = [{**LT, "graph": True}, {**SGEMM, "graph": True}, {**LT, "short": {"a": 0}}]
    assert misjudged(random_calls.every_entry() + random_calls.valid_calls(1, 600) + extra) == []


def test_exactly_the_invalid_calls_are_refused():
    items = random_calls.mixed_calls(2, 400)
    for call, (status, cuda_error) in zip(items, errors(items)):
        assert status in ((7, 15) if "invalid" in call else (0,)) and cuda_error == 0, call


@pytest.mark.parametrize(
    "effect",
    ["wrong_element", "wrong_tile", "wrong_batch", "drop_k", "no_bias", "unwritten", "nan"],
)
def test_rule_spoils_only_the_calls_it_names(effect):
    items = [{**LT, "k": k, "batch": 2, "epilogue": calls.BIAS} for k in (64, 72, 80)]
    assert [call["k"] for call in misjudged(items, SIM_BUGS=f"{effect}@k%16!=0,id>=66")] == [72]


def test_dropped_tail_needs_workspace_and_cublas_13():
    items = [TAIL, {**TAIL, "workspace": 36864}, {**TAIL, "k": 11536}]
    assert [r["first"] for r in run(items, SIM_BUGS="dropped_tail")] == [11520, 11528, 11536]
    assert run(TAIL, SIM_BUGS="dropped_tail", CLIENT_CUBLAS="libcublas.so.12")[0]["first"] == 11528


def test_reduction_decides_overflow():
    call = {**LT, "k": 65536, "m": 8, "n": 8, "data": "overflow", "workspace": 1 << 20}
    items = [{**call, "algo": {"id": 21, "split_k": 4, "reduction": r}} for r in (1, 2, 4)]
    assert [str(report["first"]) for report in run(items)] == ["inf", "0.0", "nan"]


@pytest.mark.parametrize(
    ("mistake", "outcome"),
    [
        ({"host": ["a"]}, (0, 700)),
        ({"short": {"a": 256}}, (0, 700)),
        ({"host": ["alpha"], "pointer_mode": 1}, (0, 700)),
        ({"workspace": 65536, "short": {"workspace": 65280}}, (13, 700)),
        ({"algo": "heuristic", "default_alignment": True, "offsets": {"a": 2}}, (15, 0)),
        ({"transa": "T", "m": 8, "lda": 2**30 + 8}, (0, 700)),
        ({"transa": "T", "m": 8, "lda": 2**30}, (0, 0)),
    ],
)
def test_mistakes(mistake, outcome):
    assert errors({**LT, **mistake}, SIM_BUGS="huge_ld") == [outcome]


def test_faults_are_sticky_and_can_be_late():
    fault = {"step": "raise_fault", "error": 716}
    assert errors([fault, SGEMM]) == [(1, 0)]
    assert errors([{"step": "create"}, fault, SGEMM, LT]) == [(14, 716), (13, 716)]
    late = errors([{**SGEMM, "sync": False}] * 4, SIM_BUGS="fault@call=1", SIM_FAULT_DELAY="2")
    assert late == [(0, 0), (0, 0), (0, 0), (14, 0)]


def test_handles_need_a_gpu_with_room():
    assert errors({"step": "create"}, SIM_GPUS="none") == [(1, 0)]
    assert errors([{"step": "fill_memory"}, SGEMM]) == [(3, 0)]


def test_crashes_and_hangs(stack):
    arguments = ["tests.support.client", json.dumps(SGEMM)]
    assert python(arguments, SIM_BUGS="segv").returncode == -signal.SIGSEGV
    assert errors({**SGEMM, "sync": False}, SIM_BUGS="hang") == [(0, 0)]
    env = {"SIM_BUGS": "hang", "SIM_HANG_FILE": hang_file(stack)}
    with started(stack, *stack.client(SGEMM), env=env) as process:
        wait_until(hang_file(stack).exists)
        assert process.poll() is None


def print_misjudged(items):
    client = Client()
    for call in items:
        with contextlib.ExitStack() as owner:
            job, report = Job(client.driver, owner, call), {}
            job.run(client.cublas, report)
            if report["status"] or ("output" in report and reference.wrong_outputs(job)):
                print(json.dumps(call))


if __name__ == "__main__":
    print_misjudged(json.load(sys.stdin))
