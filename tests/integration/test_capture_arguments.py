"""A bundle holds what was passed, and recording changes no result."""

import struct

import pytest

from tests.support import calls, random_calls
from tests.support.client import parse_reports
from tests.support.recordings import (
    MATMUL,
    buffers,
    only_manifest,
    refused,
    sgemm,
    subject,
    subjects,
)


def bits(value, scale_type):
    letter = {"f16": "e", "f32": "f", "f64": "d", "c32": "ff", "c64": "dd"}[scale_type]
    return struct.pack("<" + letter, *(value, 0)[: len(letter)]).hex()


def only_event(stack, item, *options):
    return subject(only_manifest(stack, stack.record(item, "--all", *options)))


def expected_fields(gemm):
    fields = {key: gemm[key] for key in ("m", "n", "k", "transa", "transb")}
    if gemm["entry"] != calls.HEURISTIC:
        fields.update({key: bits(gemm[key], gemm["scale_type"]) for key in ("alpha", "beta")})
    return fields


def test_every_entry_point_gives_its_arguments(stack):
    items = random_calls.every_entry()
    # A heuristic query is kept only when it fails.
    items[-1]["lda"] = 1
    recorded = {
        x["call"]["entry"]: x["call"] for x in subjects(stack, stack.record(items, "--all"))
    }
    assert sorted(recorded) == sorted(item["entry"] for item in items)
    for item in items:
        call, entry = recorded[item["entry"]], calls.parse_entry(item["entry"])
        gemms = calls.complete(item)
        for gemm, found in zip(gemms, call["groups"] or [call], strict=True):
            expected = expected_fields(gemm)
            if call["groups"]:
                expected.update({key: gemm[key] for key in ("lda", "ldb", "ldc", "size")})
            assert {key: found[key] for key in expected} == expected, item
        assert call.get("batch", 1) == sum(gemm["batch"] for gemm in gemms), item
        for name in "abcd" if entry.lt else "abc":
            assert call[name]["type"] == gemms[0][name + "_type"], item
            assert call["groups"] or call[name]["ld"] == gemms[0]["ld" + name], item
            assert call[name]["stride"] == item.get("stride_" + name, 0), item


@pytest.mark.parametrize("options", [(), ("--sync", "--all")])
def test_recording_changes_no_status_and_no_bit(stack, options):
    items = random_calls.mixed_calls(11, 80)
    bare = parse_reports(stack.run(*stack.client(items)).stdout)
    assert len(bare) == len(items)
    assert stack.record(items, *options).reports == bare


def test_invalid_values_survive(stack):
    event = only_event(stack, sgemm(transa=7, k=-4))
    assert (event["call"]["transa"], event["call"]["k"]) == (7, -4)
    assert event["observed"]["status"] == "INVALID_VALUE"


def test_handle_modes_offsets_and_aliasing(stack):
    item = sgemm(math_mode=3, sm_count_target=32, same_ab=True, offsets={"c": 12})
    call = only_event(stack, item)["call"]
    assert (call["math_mode"], call["sm_count_target"]) == (3, 32)
    found = buffers(call)
    assert (found["c"]["offset"], found["c"]["memory"]) == (12, "device")
    assert found["c"]["available"] >= 8 * 8 * 4
    assert (found["b"]["alias_of"], found["b"]["alias_distance"]) == ("a", 0)


def test_a_workspace_is_never_set_or_empty_or_dropped(stack):
    items = [sgemm(1), sgemm(2, workspace=0), sgemm(3, workspace=1 << 20), sgemm(4)]
    found = [x["call"] for x in subjects(stack, stack.record(items, "--all"))]
    assert [x.get("workspace_bytes") for x in found] == [None, 0, 1 << 20, None]
    assert [x["workspace_dropped"] for x in found] == [False, False, False, True]


def test_the_epilogue_and_algorithm_of_a_matmul(stack):
    item = {**sgemm(64), "entry": MATMUL, "a_type": "f16", "epilogue": 4, "algo": "heuristic"}
    call = only_event(stack, item)["call"]
    assert (call["epilogue"], buffers(call)["bias"]["memory"]) == ("bias", "device")
    assert len(call["algorithm"]["raw"]) == 128


def test_a_failing_heuristic_query_keeps_its_preferences(stack):
    item = {**refused(), "entry": calls.HEURISTIC, "workspace": 4096, "offsets": {"a": 4}}
    call = subject(only_manifest(stack, stack.record(item)))["call"]
    assert call["entry"] == calls.HEURISTIC
    assert (call["max_workspace_bytes"], call["min_alignment_a"]) == (4096, 4)


@pytest.mark.parametrize("sync", [False, True])
def test_scalars_and_pointer_arrays_on_the_device_are_read_only_with_sync(stack, sync):
    item = {**sgemm(pointer_mode=1, alpha=2, batch=3), "entry": "cublasSgemmBatched"}
    call = only_event(stack, item, *["--sync"] * sync)["call"]
    assert call["alpha"] == (bits(2, "f32") if sync else "")
    assert len(buffers(call)["a"]["elements"]) == (3 if sync else 0)


@pytest.mark.parametrize("entry", ["cublasSgemm_v2", MATMUL])
@pytest.mark.parametrize("options", [(), ("--sync", "--operands", "--verify", "--nan")])
def test_a_captured_graph_stays_valid(stack, entry, options):
    item = {**sgemm(graph=True, data="ones"), "entry": entry}
    recording = stack.record(item, "--all", *options)
    assert (recording.reports[0]["cuda_error"], recording.reports[0]["first"]) == (0, 8)
    manifest = only_manifest(stack, recording)
    assert subject(manifest)["call"]["in_graph_capture"] and not manifest["operands"]


@pytest.mark.parametrize(
    ("match", "sizes"),
    [
        ("16x8x8", [16]),
        ("m>=24", [24, 32]),
        ("seq=2-3", [16, 24]),
        ("Sgemm,m!=8", [16]),
        ("f16;Dgemm", [24, 32]),
        ("k>8", []),
    ],
)
def test_match_selects_calls(stack, match, sizes):
    half = {**sgemm(24), "entry": "cublasGemmEx", "a_type": "f16"}
    items = [sgemm(8), sgemm(16), half, {**sgemm(32), "entry": "cublasDgemm_v2_64"}]
    recording = stack.record(items, "--match", match)
    assert recording.process.returncode == 0
    assert sorted(x["call"]["m"] for x in subjects(stack, recording)) == sizes


def test_a_bad_filter_is_refused_before_the_program_runs(stack):
    recording = stack.record(sgemm(), "--match", "width=3")
    assert (recording.process.returncode, recording.reports) == (2, [])
    assert "width=3" in recording.process.stderr


def test_nothing_private_reaches_a_bundle(stack):
    home = stack.folder / "home/marguerite"
    home.mkdir(parents=True)
    (home / "lib").symlink_to(stack.build / "sim" if not stack.real else home)
    path = f"{home}/lib:{stack.environment().get('LD_LIBRARY_PATH', '')}"
    env = {"HOME": home, "USER": "marguerite", "HOSTNAME": "larkspur", "LD_LIBRARY_PATH": path}
    env.update(HF_TOKEN="hf_planted", CUDA_TOKEN="hf_planted", CUDA_CACHE_PATH=home)
    env.update(CUBLAS_WORKSPACE_CONFIG=":16:8")
    recording = stack.record(refused(note="hf_planted"), env=env)
    raw = recording.bundles[0].read_bytes()
    text = repr(only_manifest(stack, recording))
    assert ":16:8" in text and len(raw) <= 2048
    for secret in ("marguerite", "larkspur", "hf_planted", "tests.support", stack.folder.name):
        assert secret not in text and secret.encode() not in raw
