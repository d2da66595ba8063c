"""Threads, GPUs, child processes and ranks; repeats and caps."""

import os
import shlex
import shutil
from pathlib import Path

import pytest

from tests.support.recordings import (
    SGEMM,
    both_calls,
    captured,
    faulting,
    manifests,
    only_manifest,
    program,
    refused,
    sgemm,
    subject,
)

TWO_GPUS = {"SIM_GPUS": "First:90:132,Second:80:108"}


def test_threads_lose_no_call_and_share_one_bundle_of_a_failure(stack):
    recording = stack.record_command([program(stack, "threads")], "--all")
    assert recording.process.returncode == 0, recording.process.stderr
    found = manifests(stack, recording)
    assert captured(stack, recording) == sorted([*both_calls(*range(1, 9)), (SGEMM, -1)])
    assert sum(x["occurrences"] for x in found if x["trigger"] == "status") == 8 * 200
    good = [subject(x) for x in found if x["trigger"] == "selected"]
    assert len({(x["call"]["m"], x["observed"]["thread"]) for x in good}) == 8
    assert len({x["observed"]["thread"] for x in good}) == 8
    assert all(x["observed"]["stream"] != 0 for x in good)


@pytest.mark.simulated
@pytest.mark.parametrize("options", [{}, {"GEMMREPRO_VERIFY": 1, "GEMMREPRO_NAN": 1}])
def test_threads_are_clean_under_thread_sanitizer(stack, options):
    if not os.environ.get("GEMMREPRO_TSAN_BUILD"):
        pytest.skip("tools/test --all builds the library with ThreadSanitizer")
    library = Path(os.environ["GEMMREPRO_TSAN_BUILD"]) / "lib/libgemmrepro.so"
    assert library.exists()
    # Older runtimes of the sanitizer cannot start in a fully randomised address space.
    fixed_addresses = ["setarch", "-R"] * (stack.run("setarch", "-R", "true").returncode == 0)
    # The simulation is not instrumented, and its lock would order the threads and hide races.
    libraries = ("libcuda.so.1", "libcudart.so.13", "libcublas.so.13", "libcublasLt.so.13")
    (stack.folder / "ignored").write_text("".join(f"called_from_lib:{x}\n" for x in libraries))
    variables = {"LD_PRELOAD": library, "TSAN_OPTIONS": "suppressions=ignored"}
    variables.update(GEMMREPRO_ALL=1, **options)
    assignments = [f"{name}={value}" for name, value in variables.items()]
    process = stack.run(*fixed_addresses, "env", *assignments, program(stack, "threads_tsan"))
    assert process.returncode == 0 and "ThreadSanitizer" not in process.stderr, process.stderr
    assert len(list(stack.folder.glob("gemmrepro-out/*.gemmrepro"))) == 17


@pytest.mark.simulated
def test_a_fault_on_one_gpu_leaves_out_the_calls_of_the_other(stack):
    items = [sgemm(8, device=0), faulting(16, device=1), sgemm(24, device=0)]
    manifest = only_manifest(stack, stack.record(items, env=TWO_GPUS))
    assert [(x["call"]["m"], x["observed"]["device"]) for x in manifest["events"]] == [(16, 1)]
    assert {x["ordinal"]: x["name"] for x in manifest["environment"]["gpus"]}[1] == "Second"


@pytest.mark.simulated
def test_faults_on_two_gpus_give_a_bundle_each(stack):
    recording = stack.record([faulting(16, device=0), faulting(24, device=1)], env=TWO_GPUS)
    assert captured(stack, recording) == [(SGEMM, 16), (SGEMM, 24)]


@pytest.mark.simulated
def test_a_forked_child_is_captured_too(stack):
    recording = stack.record_command([program(stack, "processes"), "fork"], "--all")
    assert recording.process.returncode == 0, recording.process.stderr
    assert captured(stack, recording) == both_calls(1, 2, 3)


def test_a_childs_exit_leaves_its_parents_journal_alone(stack):
    recording = stack.record_command([program(stack, "processes"), "idle_child"])
    events = only_manifest(stack, recording)["events"]
    assert [event["call"]["m"] for event in events] == [1, 1, 3, 3]


def test_calls_on_both_sides_of_an_exec(stack):
    command = [program(stack, "processes"), "exec", program(stack, "linked"), 2]
    assert captured(stack, stack.record_command(command, "--all")) == both_calls(1, 2)


def test_an_exec_is_no_death(stack):
    command = [program(stack, "processes"), "exec", shutil.which("false")]
    recording = stack.record_command(command)
    assert (recording.process.returncode, recording.bundles) == (1, [])


def test_a_change_of_folder_does_not_move_the_bundles(stack):
    client = shlex.join(map(str, stack.client(refused())))
    stack.gemmrepro("record", "--out", "here", "--", "sh", "-c", f"mkdir sub; cd sub; {client}")
    assert len(list(stack.folder.glob("here/*.gemmrepro"))) == 1


@pytest.mark.parametrize("variable", ["RANK", "OMPI_COMM_WORLD_RANK", "SLURM_PROCID"])
def test_ranks_report_one_failure_once(stack, variable):
    client = shlex.join(map(str, stack.client(refused())))
    script = f"for rank in 0 1 2; do {variable}=$rank {client} & done; wait"
    recording = stack.record_command(["sh", "-c", script])
    manifest = only_manifest(stack, recording)
    assert (manifest["ranks"], manifest["occurrences"]) == ([0, 1, 2], 3)
    assert recording.bundles[0].stem.endswith(f"-rank{manifest['process']['rank']}")


@pytest.mark.simulated
@pytest.mark.skipif(not shutil.which("mpirun"), reason="tools/setup installs Open MPI")
@pytest.mark.parametrize("outermost", ["record", "mpirun"])
def test_ranks_under_mpirun(stack, outermost):
    out = stack.new_path("out")
    mpirun = ["mpirun", "--allow-run-as-root", "--oversubscribe", "--host", "localhost", "-n", 2]
    record = [stack.program, "record", "--out", out, "--"]
    launchers = [*record, *mpirun] if outermost == "record" else [*mpirun, *record]
    # With no ssh installed, Open MPI does not start unless it is told that it needs none.
    env = {"OMPI_MCA_plm": "isolated"}
    together = 'touch up$PMIX_RANK; until [ -e up0 -a -e up1 ]; do sleep 0.01; done; exec "$0" 1'
    process = stack.run(*launchers, "sh", "-c", together, program(stack, "refusals"), env=env)
    assert process.returncode == 0, process.stderr
    (bundle,) = out.iterdir()
    assert bundle.stem.endswith(("-rank0", "-rank1"))
    assert stack.json("inspect", bundle)["manifest"]["ranks"] == [0, 1]


def test_repeats_are_counted(stack):
    recording = stack.record([refused(repeat=70), sgemm(), refused(repeat=30)])
    assert only_manifest(stack, recording)["occurrences"] == 100


def test_a_later_run_replaces_no_bundle(stack):
    for _ in range(2):
        stack.gemmrepro("record", "--out", "same", "--", program(stack, "refusals"), 1)
    assert len(list((stack.folder / "same").iterdir())) == 2


def test_the_cap_on_bundles(stack):
    recording = stack.record_command([program(stack, "refusals"), 10], "--max-bundles", 3)
    assert (recording.process.returncode, len(recording.bundles)) == (0, 3)
    assert "--max-bundles" in recording.process.stderr


def test_the_cap_on_bytes(stack):
    recording = stack.record_command([program(stack, "refusals"), 50], "--max-bytes", 8192)
    assert 0 < sum(bundle.stat().st_size for bundle in recording.bundles) <= 8192
    assert "--max-bytes" in recording.process.stderr


def test_all_leaves_bytes_to_a_failure(stack):
    items = [{**sgemm(512), "n": 512}, {**sgemm(513), "n": 512}, refused(64)]
    recording = stack.record(items, "--all", "--operands", "--max-bytes", "2500K")
    stored = [stack.json("inspect", x)["manifest"] for x in recording.bundles]
    assert sum(bool(x["operands"]) for x in stored if x["trigger"] == "selected") == 1
    assert "status" in [x["trigger"] for x in stored]


def test_all_leaves_room_under_the_cap_for_a_failure(stack):
    items = [*(sgemm(m) for m in range(1, 45)), refused(64)]
    recording = stack.record(items, "--all", "--max-bundles", 40)
    assert len(recording.bundles) <= 40
    assert any("invalid_value" in bundle.name for bundle in recording.bundles)
