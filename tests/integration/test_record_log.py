"""`record --log`, which reads cuBLASLt's own log where hooks cannot reach."""

import json
import os
import resource
import signal
import subprocess
import sys

import pytest

from tests.conftest import ROOT
from tests.support.real_libraries import real_cublaslt_12_8
from tests.support.recordings import (
    children_of,
    manifests,
    only_manifest,
    program,
    started,
    subject,
    wait_until,
)
from tools.benchmarks.peak_memory import peak_bytes

pytestmark = pytest.mark.simulated
# What cuBLAS 13.1.0 logged on an H200.
REAL_LOG = ROOT / "tests/data/logs/refusals-h200.log"
TO_LOG = '> "${CUBLASLT_LOG_FILE/\\%i/$$}"'
CLOSED = 'while [ -n "$(find "$TMPDIR" -type f)" ]; do sleep 0.01; done'
MEBIBYTE = 2**20


def static(stack, *steps):
    return [program(stack, "logged_static"), *steps]


def in_shell(stack, script):
    """In the script, $0 is the static program."""
    return ["bash", "-c", script, *static(stack)]


def record(stack, command, *options, env=None):
    """The recording and its summary. It must leave nothing in TMPDIR."""
    temporary, summary = stack.new_path("tmp"), stack.new_path("summary")
    temporary.mkdir()
    env = {"TMPDIR": temporary, **(env or {})}
    recording = stack.record_command(command, "--log", "--summary", summary, *options, env=env)
    assert not list(temporary.iterdir())
    return recording, json.loads(summary.read_text())


def record_text(stack, text, *options, then=":"):
    """Of a process that logs this text."""
    path = stack.new_path("text")
    path.write_text(text)
    return record(stack, ["bash", "-c", f"cat {path} {TO_LOG}; {then}"], *options)


def unchecked(summary):
    return {x["kind"]: x["count"] for x in summary["unchecked"] if x["kind"] != "not_verified"}


def stems(recording):
    return sorted(x.stem.rsplit("-", 1)[0] for x in recording.bundles)


def line(thread, level, function, text=""):
    return f"[2026-01-01 00:00:00][cublasLt][{thread}][{level}][cublasLt{function}] {text}\n"


def query(thread, m):
    layouts = " ".join(f"{x}desc=[type=R_32F rows={m} cols={m} ld={m}]" for x in "ABCD")
    rest = "preference=[maxWavesCount=0.0] computeDesc=[computeType=COMPUTE_32F scaleType=R_32F]"
    return line(thread, "Api", "MatmulAlgoGetHeuristic", f"{layouts} {rest}")


def answer(thread):
    return line(thread, "Info", "MatmulAlgoGetHeuristic", " heuristicResults=[20]")


def refused_product(thread):
    matrices = " ".join(f"{x}=0X{i}000 {x}desc=0X{i}0" for i, x in enumerate("ABCD", 1))
    rest = "computeDesc=0X50 algo=0X0 workSpace=0X0 workSpaceSizeInBytes=0 stream=0X0"
    error = line(thread, "Error", "Matmul", "Not this one, at 0X7F00")
    return line(thread, "Api", "Matmul", f"{matrices} {rest}") + error


@pytest.mark.parametrize("route", ["static", "deepbind"])
def test_a_refusal_that_hooks_miss_gets_a_bundle(stack, route):
    deepbind = [program(stack, "deepbind"), program(stack, "liblogged_plugin.so")]
    command = [*(static(stack) if route == "static" else deepbind), "good", 8, "refused", 16]
    hooked = stack.record_command(command)
    assert hooked.bundles == [] and "record --log" in hooked.process.stderr

    recording, summary = record(stack, command)
    assert (recording.process.returncode, summary["gemms"]) == (0, 2)
    assert "m=16 n=24 k=16 was refused" in recording.process.stderr
    manifest = only_manifest(stack, recording)
    call, observed = subject(manifest)["call"], subject(manifest)["observed"]
    assert (call["m"], call["a"]["ld"], call["assumed"]) == (
        16,
        15,
        ["alpha", "beta", "descriptors"],
    )
    assert "status" not in observed and observed["cublas_version"] == 130100
    assert observed["logged_reason"] == "The simulation refuses the problem of (address)."
    assert manifest["recorded_with"]["log"]
    assert manifest["environment"]["gpus"][0]["name"] == "Simulated GPU"
    # Its descriptors were pieced together, so even a replay that agrees is no proof.
    for command, confidence in (("inspect", "possible"), ("replay", "likely")):
        verdict = stack.json(command, recording.bundles[0])["verdict"]
        assert (verdict["cause"], verdict["confidence"]) == ("invalid_arguments", confidence)


def test_a_query_is_spelled_out_and_becomes_certain_in_a_replay(stack):
    recording, summary = record(stack, static(stack, "repeat", 3, "query", 32, "exit", 1))
    [finding] = summary["findings"]
    assert (finding["fatal"], finding["occurrences"], finding["confidence"]) == (True, 3, "likely")
    assert stack.json("replay", finding["bundle"])["verdict"]["confidence"] == "certain"
    assert recording.process.returncode == 1


def test_the_dropped_tail_replays_as_wrong(stack):
    env = {"SIM_BUGS": "dropped_tail", "GEMMREPRO_LOG": 1}
    [bundle] = stack.record_command(static(stack, "tail", 0), "--all", env=env).bundles
    report = stack.json("replay", bundle, env=env)
    assert report["outcome"]["result"] == "wrong_result"
    assert report["call"]["algorithm"]["split_k"] == 9 and "entry" in report["call"]["assumed"]


def test_what_the_log_cannot_show_is_said(stack):
    recording, summary = record(stack, static(stack, "classic", -3, "classic", 8))
    assert (recording.bundles, summary["gemms"], unchecked(summary)) == ([], 1, {"log_only": 1})
    assert "the classic calls that cuBLAS refuses" in recording.process.stderr
    recording, summary = record(stack, ["true"])
    assert "nothing was logged" in recording.process.stderr
    assert unchecked(summary) == {"nothing_intercepted": 1}


def test_nothing_is_preloaded(stack):
    recording, _ = record(stack, ["sh", "-c", 'echo "[$LD_PRELOAD]"'], env={"LD_PRELOAD": None})
    assert recording.process.stdout == "[]\n"


def test_unlike_gpus_are_not_guessed_between(stack):
    env = {"SIM_GPUS": "Old:70:80,New:90:132"}
    manifest = only_manifest(stack, record(stack, static(stack, "query", 8), env=env)[0])
    assert manifest["environment"]["gpus"] == [] and manifest["environment"]["driver_loaded"]


@pytest.mark.parametrize(
    ("end", "status", "process"),
    [(("signal", 11), -11, {"signal": 11}), (("exit", 3), 3, {"exit_code": 3})],
)
def test_a_death_gets_the_calls_before_it(stack, end, status, process):
    recording, _ = record(stack, static(stack, "good", 8, "good", 16, "good", 24, "good", 8, *end))
    manifest = only_manifest(stack, recording)
    assert recording.process.returncode == status
    assert manifest["trigger"] == "process_death" and manifest["process"].items() >= process.items()
    assert [x["call"]["m"] for x in manifest["events"]] == [16, 24, 8]
    verdict = stack.json("replay", recording.bundles[0])["verdict"]
    assert verdict["cause"] == "undetermined" and "does not clear them" in verdict["summary"]
    guilty = stack.json("replay", recording.bundles[0], env={"SIM_BUGS": "segv@m=24"})
    assert (guilty["call"]["m"], guilty["verdict"]["cause"]) == (24, "library_bug")


def test_a_crash_in_a_query_is_no_refusal(stack):
    recording, _ = record_text(stack, query(1, 8), "--error-exitcode", 42, then="kill -FPE $$")
    assert stems(recording) == ["cublasLtMatmulAlgoGetHeuristic-8x8x8-died"]
    assert recording.process.returncode == 42


def test_only_the_last_processes_are_suspects_of_a_failed_script(stack):
    """The script goes on once `record` has closed the first log."""
    recording, summary = record(stack, in_shell(stack, f"$0 good 8; {CLOSED}; $0 good 16; exit 1"))
    assert unchecked(summary)["log_earlier_processes"] == 1
    assert stems(recording) == ["cublasLtMatmul-16x24x16-died"]
    assert "How this process did is not known." in only_manifest(stack, recording)["notes"][-1]


def test_a_rank_that_dies_before_another_begins_to_log_is_a_suspect(stack):
    """Each rank lives until `record` has stored the refusal with which its log begins."""
    for rank, (refused, last) in {"first": (4, 8), "second": (5, 9)}.items():
        (stack.folder / f"{rank}.log").write_text(query(1, refused) + query(1, last))
        (stack.folder / f"{rank}.sh").write_text(
            f"until [ -e {rank}.go ]; do sleep 0.01; done; cat {rank}.log {TO_LOG}\n"
            f"until ls out*/*-{refused}x*-refused-*.gemmrepro; do sleep 0.01; done"
        )
    ranks = "bash first.sh & first=$!; bash second.sh & sleep 0.05"
    turns = f"touch first.go; wait $first; {CLOSED}; touch second.go; wait"
    recording, summary = record(stack, ["bash", "-c", f"{ranks}; {turns}; kill -SEGV $$"])
    assert [x.split("-")[1] for x in stems(recording) if "died" in x] == ["8x8x8", "9x9x9"]
    assert "log_earlier_processes" not in unchecked(summary)


def test_a_worker_that_ends_in_a_query_may_have_been_terminated(stack):
    (stack.folder / "text").write_text(query(1, 8))
    (stack.folder / "worker.sh").write_text(f"cat text {TO_LOG}")
    recording, summary = record(stack, ["bash", "-c", "bash worker.sh; exit 0"])
    assert (recording.bundles, unchecked(summary)["log_unexplained"]) == ([], 1)
    own, _ = record_text(stack, query(1, 8))
    assert stems(own) == ["cublasLtMatmulAlgoGetHeuristic-8x8x8-refused"]


def test_an_error_at_a_launch_sets_the_exit_code_and_a_refusal_does_not(stack):
    options = ("--error-exitcode", 42)
    assert record(stack, static(stack, "refused", 8), *options)[0].process.returncode == 0
    faults = {"SIM_BUGS": "fault@m=8"}
    recording, _ = record(stack, static(stack, "good", 8, "good", 16), *options, env=faults)
    assert recording.process.returncode == 42
    assert stems(recording) == ["cublasLtMatmul-16x24x16-died", "cublasLtMatmul-16x24x16-failed"]
    report = stack.json("replay", recording.bundles[0], env=faults)
    assert (report["call"]["m"], report["outcome"]["result"]) == (8, "device_fault")


def test_threads_and_processes_each_keep_their_own_calls(stack):
    steps = "repeat 50 threads 4 refused {0} repeat 50 threads 4 good {0}"
    script = f"$0 {steps.format(0)} & $0 {steps.format(32)}; wait"
    recording, summary = record(stack, in_shell(stack, script))
    assert (summary["processes"], summary["gemms"], unchecked(summary)) == (2, 800, {"log_only": 1})
    assert [x["occurrences"] for x in summary["findings"]] == [50] * 8
    calls = [subject(x)["call"] for x in manifests(stack, recording)]
    assert sorted((x["m"], x["a"]["ld"]) for x in calls) == [(m, m - 1) for m in range(8, 72, 8)]


def test_a_product_gets_the_shape_of_its_own_threads_query_or_none(stack):
    changed = line(3, "Api", "MatmulDescSetAttribute", "matmulDesc=0X50 attr=MATMUL_DESC_EPILOGUE")
    text = query(1, 8) + query(2, 16) + answer(1) + answer(2) + refused_product(1)
    text += query(3, 24) + answer(3) + changed + refused_product(3)
    text += query(4, 32) + answer(4) + query(4, 40) + answer(4) + refused_product(4)
    text += (
        query(5, 48) + answer(5) + "the rest of a line that was overwritten\n" + refused_product(5)
    )
    recording, summary = record_text(stack, text)
    assert stems(recording) == ["cublasLtMatmul-8x8x8-refused", "cublasLtMatmul-refused"]
    assert sorted(x["occurrences"] for x in summary["findings"]) == [1, 3]
    assert unchecked(summary)["log_incomplete"] == 1
    verdict = stack.json("inspect", recording.bundles[1])["verdict"]
    assert verdict["cause"] == "undetermined"
    assert 'cuBLASLt says: "Not this one, at (address)"' in verdict["evidence"]


def test_initialized_descriptors_are_found_by_address_and_created_ones_by_order(stack):
    def text(verb, size, order):
        shapes = {1: (8, 24), 2: (24, 16), 3: (8, 16), 4: (8, 16)}
        made = line(
            1,
            "Api",
            f"MatmulDesc{verb}",
            f"matmulDesc=0X50 {size}computeType=COMPUTE_32F scaleType=0",
        )
        for i in order:
            layout = "type=R_32F rows={} cols={} ld=32".format(*shapes[i])
            made += line(1, "Api", f"MatrixLayout{verb}", f"matLayout=0X{i}0 {size}{layout}")
        return made + refused_product(1)

    for verb, size, order in (
        ("Init_internal", "size=64 ", (2, 4, 1, 3)),
        ("Create", "", (1, 2, 3, 4)),
    ):
        recording, _ = record_text(stack, text(verb, size, order))
        assert stems(recording) == ["cublasLtMatmul-8x16x24-refused"]
        assert "not imported" not in str(only_manifest(stack, recording)["notes"])
    recording, _ = record_text(stack, text("Create", "", (2, 1, 3, 4)))
    assert stems(recording) == ["cublasLtMatmul-refused"]


def test_the_log_of_a_real_gpu(stack):
    recording, summary = record_text(stack, REAL_LOG.read_text())
    events = map(subject, manifests(stack, recording))
    no_kernel = "Failed to query heuristics."
    odd_m = (
        "Unsupported M dimension for FP8 matrix multiplication. M must be divisible by 16. Got 6."
    )
    short_lda = (
        "The leading dimension (21) of input A matrix must be greater or equal to the number of "
        "rows in A (22)"
    )
    assert {(x["call"]["m"], x["observed"]["logged_reason"]) for x in events} == {
        (20, no_kernel),  # A classic call.
        (24, ""),  # A query that is refused with no word.
        (6, f"{odd_m} {no_kernel}"),
        (0, f"{odd_m} {no_kernel}"),  # Products whose attributes were set, to unknown values.
        (0, short_lda),
    }
    assert unchecked(summary) == {"log_only": 1, "log_unexplained": 1}


def test_the_real_library_with_no_gpu(stack):
    layout = [2, 8, 8, 4, []]
    queries = [{"compute_type": 68, "scale_type": 0, "desc": [], **dict.fromkeys("abcd", layout)}]
    judge = [ROOT / "tests/programs/heuristic_judge.py", real_cublaslt_12_8(), "--no-log"]
    options = {"input": json.dumps(queries), "env": {"LD_LIBRARY_PATH": None}}
    event = subject(
        only_manifest(stack, stack.record_command([sys.executable, *judge], "--log", **options))
    )
    assert (event["call"]["m"], event["call"]["d"]["ld"]) == (8, 4)
    assert "leading dimension (4)" in event["observed"]["logged_reason"]


def test_a_shared_cublas_is_named_with_its_version(stack):
    """The process keeps its library loaded until `record` has written the bundle."""
    library = stack.folder / "libcublasLt.so.13.1.7.2"
    library.write_bytes((stack.build / "sim/libcublasLt.so.13").read_bytes())
    plugin = [program(stack, "deepbind"), program(stack, "liblogged_plugin.so")]
    command = [stack.program, "record", "--log", "--", "env", f"LD_PRELOAD={library}", *plugin]
    out = stack.folder / "gemmrepro-out"
    with started(stack, *command, "query", 8, "wait", 0, stdin=subprocess.PIPE) as process:
        wait_until(lambda: list(out.glob("*.gemmrepro")))
        process.communicate()
    manifest = stack.json("inspect", *out.glob("*.gemmrepro"))["manifest"]
    assert subject(manifest)["observed"]["cublas_version"] == 130107
    assert "13.1.7.2" in [x["version"] for x in manifest["environment"]["libraries"]]


def test_filters_caps_and_packs(stack):
    steps = [x for m in (8, 16, 24, 32) for x in ("good", m)]
    recording, _ = record(stack, static(stack, *steps), "--match", "m=8;seq=3")
    assert stems(recording) == ["cublasLtMatmul-24x24x16", "cublasLtMatmul-8x24x16"]
    recording, summary = record(
        stack, static(stack, *steps, "refused", 8), "--all", "--max-bundles", 2
    )
    assert stems(recording) == ["cublasLtMatmul-8x24x16", "cublasLtMatmul-8x24x16-refused"]
    assert [(x["kind"], x["count"]) for x in summary["dropped"]] == [("max_bundles", 3)]

    launch = (ROOT / "tests/data/pasted/tail-lt2.log").read_text().splitlines(keepends=True)[0]
    text = "".join(launch.replace("11528", str(k)) for k in range(1, 1501))
    _, summary = record_text(stack, 2 * text, "--all")
    assert (summary["gemms"], summary["selected_files"], summary["packed_calls"]) == (
        3000,
        1000,
        500,
    )
    last = stack.json("inspect", f"{summary['packs'][0]}/500")["manifest"]
    assert subject(last)["call"]["k"] == 1500 and last["environment"]["gpus"]


@pytest.mark.parametrize(
    ("options", "env", "complaint"),
    [
        *(
            ([x], {}, f"{x} cannot go with --log")
            for x in (
                "--guard",
                "--verify",
                "--nan",
                "--trace",
                "--operands",
                "--sync",
                "--culprit",
            )
        ),
        ([], {"GEMMREPRO_VERIFY": 1}, "--verify cannot go with --log"),
        (["--match", "GemmEx"], {}, "cannot ask for a function"),
        ([], {"CUBLASLT_LOG_LEVEL": 2}, "CUBLASLT_LOG_LEVEL is set"),
        ([], {"CUBLASLT_LOG_FILE": "mine.log"}, "CUBLASLT_LOG_FILE is set"),
        ([], {"TMPDIR": "no/such/folder"}, "set TMPDIR"),
    ],
)
def test_what_cannot_work_is_refused_before_the_command_runs(stack, options, env, complaint):
    process = stack.record_command(["echo", "ran"], "--log", *options, env=env).process
    assert (process.returncode, process.stdout) == (2, "") and complaint in process.stderr


def test_a_limit_on_file_sizes_is_refused(stack):
    def limit():
        resource.setrlimit(resource.RLIMIT_FSIZE, (MEBIBYTE, MEBIBYTE))

    process = stack.record_command(["true"], "--log", preexec_fn=limit).process
    assert process.returncode == 2 and "ulimit -f" in process.stderr


def logging_job(stack, *command):
    """Under `record --log`, with stack.folder/tmp for its log, and a pipe for its stdin."""
    (stack.folder / "tmp").mkdir()
    record_log = [stack.program, "record", "--log", "--summary", "summary", "--"]
    env = {"TMPDIR": stack.folder / "tmp"}
    return started(stack, *record_log, *command, env=env, stdin=subprocess.PIPE)


def log_files(stack):
    return list(stack.folder.glob("tmp/*/*.*"))


def go_on(process):
    print(file=process.stdin, flush=True)


def test_a_long_log_takes_no_room_and_no_memory(stack):
    def peak_once_read(process):
        assert process.stdout.readline() == "waiting\n"
        wait_until(lambda: [x for x in log_files(stack) if x.stat().st_blocks * 512 < 2 * MEBIBYTE])
        return peak_bytes(process.pid)

    steps = ["repeat", 3000, "good", 1, "wait", 0, "repeat", 12000, "good", 1, "wait", 0]
    with logging_job(stack, *static(stack, *steps)) as process:
        early = peak_once_read(process)
        go_on(process)
        assert peak_once_read(process) < early + 4 * MEBIBYTE
        assert log_files(stack)[0].stat().st_size > 20 * MEBIBYTE
        assert "saw 15,000 GEMMs" in process.communicate()[1]


def test_a_job_does_not_wait_for_a_stopped_recorder_which_says_what_it_skipped(stack):
    """A seek stands for a great many lines."""
    script = f"""
import os, sys
print(flush=True), input()
with open(os.environ["CUBLASLT_LOG_FILE"].replace("%i", str(os.getpid())), "w") as log:
    log.seek(400 * {MEBIBYTE})
    log.write("\\n" + sys.argv[1])
print(flush=True)
"""
    with logging_job(stack, sys.executable, "-c", script, refused_product(1)) as process:
        process.stdout.readline()
        process.send_signal(signal.SIGSTOP)
        go_on(process)
        process.stdout.readline()
        process.send_signal(signal.SIGCONT)
        assert "272.0 MiB of the log went unread" in process.communicate()[1]
    assert len(json.loads((stack.folder / "summary").read_text())["findings"]) == 1


def test_a_stop_signal_is_passed_on_and_is_no_failure(stack):
    with logging_job(stack, *static(stack, "good", 8, "wait", 0)) as process:
        process.stdout.readline()
        process.terminate()
        assert process.wait() == -signal.SIGTERM
        assert "saw 1 GEMM, and wrote no bundle" in process.stderr.read()


@pytest.mark.parametrize("end", ["killed", "killed with its witness", "left behind"])
def test_a_process_that_outlives_its_recorder_runs_on(stack, end):
    job = "$0 good 1 wait 0 repeat 2000 good 1 wait 0 <&3 && echo finished"
    script = f"exec 3<&0; ({job}) & " + (
        "until [ -e leave ]; do sleep 0.01; done" if end == "left behind" else "wait"
    )
    with logging_job(stack, *in_shell(stack, script)) as process:
        assert process.stdout.readline() == "waiting\n"
        wait_until(lambda: log_files(stack))
        (stack.folder / "leave").touch()
        if end == "killed with its witness":
            os.kill(int(children_of(process.pid)[1]), signal.SIGKILL)
        if end != "left behind":
            process.kill()
        process.wait()
        go_on(process)
        assert process.stdout.readline() == "waiting\n"
        if end != "killed with its witness":
            wait_until(lambda: log_files(stack)[0].stat().st_blocks == 0)
        output, errors = process.communicate()
    assert output == "finished\n" and ("still runs" in errors) == (end == "left behind")
    if end != "killed with its witness":
        wait_until(lambda: not list((stack.folder / "tmp").iterdir()))
