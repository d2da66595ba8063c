"""The capture library against NVIDIA's own libraries, as far as they work with no GPU."""

import json
import re
import subprocess
import sys
from pathlib import Path

import pytest

from tests.support.real_libraries import real_cublas
from tests.support.recordings import buffers, only_manifest, subject, subjects

pytestmark = pytest.mark.simulated

NO_GPU = {"LD_LIBRARY_PATH": None, "CUDA_VISIBLE_DEVICES": ""}
HANDLE_CALLS = {
    *(f"cublas{name}_v2" for name in ("Create", "Destroy", "SetStream", "SetWorkspace")),
    *("cublasLtCreate", "cublasLtMatmul", "cublasLtMatmulAlgoGetHeuristic"),
}

# NVIDIA's name: the schema's field, a value that is not the default, and how it is shown.
SETTINGS = {
    "COMPUTE_TYPE": ("compute_type", 70, "64f"),
    "SCALE_TYPE": ("scale_type", 1, "f64"),
    "POINTER_MODE": ("pointer_mode", 1, "device"),
    "TRANSA": ("transa", 1, "T"),
    "TRANSB": ("transb", 2, "C"),
    "TRANSC": ("transc", 1, "T"),
    "FILL_MODE": ("fill_mode", 1, 1),
    "EPILOGUE": ("epilogue", 164, "gelu_aux_bias"),
    "BIAS_BATCH_STRIDE": ("bias_batch_stride", 2**33 + 1, 2**33 + 1),
    "EPILOGUE_AUX_LD": ("aux_ld", 2**33 + 2, 2**33 + 2),
    "EPILOGUE_AUX_BATCH_STRIDE": ("aux_batch_stride", 2**33 + 3, 2**33 + 3),
    "ALPHA_VECTOR_BATCH_STRIDE": ("alpha_vector_batch_stride", 2**33 + 4, 2**33 + 4),
    "SM_COUNT_TARGET": ("sm_count_target", 66, 66),
    "EPILOGUE_AUX_DATA_TYPE": ("aux_type", 14, "bf16"),
    "FAST_ACCUM": ("fast_accum", 1, 1),
    "BIAS_DATA_TYPE": ("bias_type", 2, "f16"),
    "ATOMIC_SYNC_NUM_CHUNKS_D_ROWS": ("sync_chunk_rows", 3, 3),
    "ATOMIC_SYNC_NUM_CHUNKS_D_COLS": ("sync_chunk_cols", 4, 4),
    "A_SCALE_MODE": ("a_scale_mode", 1, "vec16"),
    "B_SCALE_MODE": ("b_scale_mode", 2, "vec32"),
    "C_SCALE_MODE": ("c_scale_mode", 3, "outer_vec"),
    "D_SCALE_MODE": ("d_scale_mode", 4, "vec128"),
    "EPILOGUE_AUX_SCALE_MODE": ("aux_scale_mode", 5, "blk128x128"),
    "D_OUT_SCALE_MODE": ("d_out_scale_mode", 2, "vec32"),
    "STRATEGY": ("emulation_strategy", 2, 2),
    "SPECIAL_VALUES_SUPPORT": ("emulation_special_values", 1, 1),
    "FIXEDPOINT_MANTISSA_CONTROL": ("emulation_mantissa_control", 1, 1),
    "FIXEDPOINT_MAX_MANTISSA_BIT_COUNT": ("emulation_max_bits", 55, 55),
    "FIXEDPOINT_MANTISSA_BIT_OFFSET": ("emulation_bit_offset", -3, -3),
}
POINTERS = {
    "BIAS_POINTER": "bias",
    "EPILOGUE_AUX_POINTER": "aux",
    **{f"{name.upper()}_SCALE_POINTER": f"{name}_scale" for name in (*"abcd", "d_out")},
    "AMAX_D_POINTER": "d_amax",
    "EPILOGUE_AUX_SCALE_POINTER": "aux_scale",
    "EPILOGUE_AUX_AMAX_POINTER": "aux_amax",
    "ATOMIC_SYNC_IN_COUNTERS_POINTER": "sync_in",
    "ATOMIC_SYNC_OUT_COUNTERS_POINTER": "sync_out",
    "FIXEDPOINT_MANTISSA_BIT_COUNT_POINTER": "mantissa_bits",
}


@pytest.fixture(params=[12, 13])
def cublas(stack, request):
    return real_cublas(stack.build, request.param)


def exports(library):
    lines = subprocess.check_output(["nm", "-D", "--defined-only", library], text=True).splitlines()
    return {name.replace("@@", "@") for _, kind, name in map(str.split, lines) if kind != "A"}


def public_attributes(cublas, prefix):
    header = (cublas.include / "cublasLt.h").read_text()
    found = re.findall(rf"^ *CUBLASLT_{prefix}_(\w+) = (\d+),", header, re.M)
    return {name: int(number) for name, number in found}


def record_descriptors(stack, cublas, items):
    script = Path(__file__).parents[1] / "programs/descriptors.py"
    command = [sys.executable, script, cublas.lt]
    recording = stack.record_command(command, env=NO_GPU, input=json.dumps(items))
    assert recording.process.returncode == 0, recording.process.stderr
    events = sorted(subjects(stack, recording), key=lambda x: x["observed"]["sequence"])
    assert len(events) == len(items)
    return [event["call"] for event in events]


def test_every_public_gemm_is_hooked_under_its_own_version(stack, cublas):
    headers = "".join(path.read_text() for path in cublas.include.glob("cublas*.h"))
    declared = set(re.findall(r"\b(cublas\w+)\s*\(", headers))
    wanted = {
        symbol
        for symbol in exports(cublas.blas) | exports(cublas.lt)
        if (name := symbol.split("@")[0]) in HANDLE_CALLS
        or (name in declared and "gemm" in name.lower())
    }
    assert len(wanted) > 60
    assert wanted - exports(stack.library) == set()


def test_every_other_function_is_hooked_and_can_be_passed_on_unread(stack):
    cublas = real_cublas(stack.build, 13)
    names = ("cublas_api.h", "cublasLt.h", "cublasXt.h")
    headers = "".join((cublas.include / name).read_text() for name in names)
    declared = re.findall(r"cublasStatus_t\s+CUBLASWINAPI\s+(\w+)\s*\(([^;{]*)\);", headers)
    others = {name: text.split(",") for name, text in declared if "gemm" not in name.lower()}
    assert len(others) > 500
    assert others.keys() <= {symbol.split("@")[0] for symbol in exports(stack.library)}
    for name, parameters in others.items():
        reals = [x for x in parameters if re.fullmatch(r"\s*(const )?(float|double) \w+\s*", x)]
        assert len(reals) <= 1, name


def test_the_library_exports_only_its_hooks_and_its_api(stack):
    cublas = real_cublas(stack.build, 13)
    header = (Path(__file__).parents[2] / "capture/include/gemmrepro/capture.h").read_text()
    api = set(re.findall(r"^GEMMREPRO_API .*?(gemmrepro_\w+)\(", header, re.M))
    real = {symbol.split("@")[0] for symbol in exports(cublas.blas) | exports(cublas.lt)}
    own = exports(stack.library)
    of_libc = {"dlsym", "dlopen", "dlerror", "_exit", "_Exit", "quick_exit", "kill", "killpg"}
    of_libc |= {"wait", "waitpid", "wait3", "wait4", "waitid"}
    assert {symbol for symbol in own if "@" not in symbol} == api | of_libc
    assert {symbol.split("@")[0] for symbol in own if "@" in symbol} <= real


def test_the_library_needs_only_glibc(stack):
    dynamic = subprocess.check_output(["readelf", "-d", stack.library], text=True)
    needed = set(re.findall(r"\(NEEDED\).*\[(\w+)", dynamic))
    assert {"libc"} <= needed <= {"libc", "libm", "libdl", "libpthread", "librt", "ld"}
    assert not re.search("RPATH|RUNPATH|TEXTREL", dynamic)


def test_each_descriptor_attribute_reads_back_from_the_call_after_it_is_set(stack, cublas):
    steps = [
        (owner, name, number)
        for owner, prefix in (("desc", "MATMUL_DESC"), ("emulation", "EMULATION_DESC"))
        for name, number in public_attributes(cublas, prefix).items()
        if name != "EMULATION_DESCRIPTOR"
    ]
    assert len(steps) >= 29
    items, emulation = [], []
    for index, (owner, name, number) in enumerate(steps):
        value = ((index + 1) << 40) + 4 * index if name in POINTERS else SETTINGS[name][1]
        emulation = [*emulation, [number, value]] if owner == "emulation" else []
        leading_dimension = [[4, index + 1]]
        items.append({owner: emulation or [[number, value]], "a": leading_dimension})
    settings, offsets = {}, {}
    for index, call in enumerate(record_descriptors(stack, cublas, items)):
        name = steps[index][1]
        if name in POINTERS:
            offsets[POINTERS[name]] = 4 * index
        else:
            settings[SETTINGS[name][0]] = SETTINGS[name][2]
        assert {field: call.get(field) for field in settings} == settings, name
        found = {
            role: x["offset"] for role, x in buffers(call).items() if role in POINTERS.values()
        }
        assert found == offsets, name


def test_every_layout_attribute_reads_back(stack, cublas):
    ids, item, expected = public_attributes(cublas, "MATRIX_LAYOUT"), {}, {}
    shapes = {"a": (5, 7), "b": (7, 6), "c": (50, 60), "d": (5, 6)}
    for i, (name, (rows, cols)) in enumerate(shapes.items()):
        big = 2**34 + 16 * i
        values = {"TYPE": (2, 14, 0, 1)[i], "ORDER": 1, "ROWS": rows, "COLS": cols, "LD": big}
        values.update(BATCH_COUNT=3, STRIDED_BATCH_OFFSET=big + 1, PLANE_OFFSET=big + 2)
        values.update(BATCH_MODE=1)
        item[name] = [[number, values[attribute]] for attribute, number in ids.items()]
        expected[name] = {"type": ("f16", "bf16", "f32", "f64")[i], "order": "row", "ld": big}
        expected[name].update(stride=big + 1, plane_offset=big + 2)
        expected[name].update(batch_mode="pointer_array" if "BATCH_MODE" in ids else "strided")
    expected["c"].update(rows=50, cols=60)
    (call,) = record_descriptors(stack, cublas, [item])
    assert [call[key] for key in ("m", "n", "k", "batch")] == [5, 6, 7, 3]
    assert {name: call[name] for name in "abcd"} == expected


def test_every_settable_algorithm_attribute_reads_back(stack, cublas):
    values = {"TILE_ID": 20, "SPLITK_NUM": 9, "REDUCTION_SCHEME": 2, "CTA_SWIZZLING": 1}
    values.update(CUSTOM_OPTION=3, STAGES_ID=15, INNER_SHAPE_ID=4, CLUSTER_SHAPE_ID=3)
    ids = public_attributes(cublas, "ALGO_CONFIG")
    item = {"algorithm": [[number, values[name]] for name, number in ids.items() if name != "ID"]}
    (call,) = record_descriptors(stack, cublas, [item])
    assert len(bytes.fromhex(call["algorithm"].pop("raw"))) == 64
    expected = {"id": 0, "tile": "128x128", "split_k": 9, "reduction": "compute_type", "swizzle": 1}
    expected.update(custom=3, stages="64x3", inner_shape="mma16816", cluster_shape="2x1x1")
    assert call["algorithm"] == expected


def test_a_handle_that_cannot_be_created_for_lack_of_a_gpu_is_explained(stack, cublas):
    env = {**NO_GPU, "CLIENT_CUBLAS": cublas.blas}
    recording = stack.record({"step": "create"}, env=env)
    event = subject(only_manifest(stack, recording))
    assert event["call"]["entry"] == "cublasCreate_v2"
    assert event["observed"]["status"] == "NOT_INITIALIZED"
    assert stack.json("inspect", recording.bundles[0])["verdict"]["cause"] == "no_device"
