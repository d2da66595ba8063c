"""Descriptors that NVIDIA's own builds of cuBLASLt have made: through the hooks and the log.

Each test walks that version's header, so an attribute or a name that gemmrepro lacks fails it.
"""

import json
import re
import sys
from pathlib import Path

import pytest

from tests.conftest import ROOT
from tests.support.exchange import as_json, by_hand, imported, save
from tests.support.real_libraries import enumerators, real_cublas
from tests.support.recordings import buffers, manifest_of, subjects

pytestmark = pytest.mark.simulated

NO_GPU = {"LD_LIBRARY_PATH": None, "CUDA_VISIBLE_DEVICES": ""}
SCRIPT = Path(__file__).parents[1] / "programs/descriptors.py"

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
    "ALPHA_BATCH_STRIDE": ("alpha_batch_stride", 1, 1),
    "BETA_BATCH_STRIDE": ("beta_batch_stride", 1, 1),
    "BATCH_INVARIANCE_FLAGS": ("batch_invariance", 4, 4),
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

PREFERENCES = {
    "SEARCH_MODE": ("search_mode", 1),
    "MAX_WORKSPACE_BYTES": ("max_workspace_bytes", 2**33),
    "REDUCTION_SCHEME_MASK": ("reduction_mask", 2),
    **{
        f"MIN_ALIGNMENT_{x.upper()}_BYTES": (f"min_alignment_{x}", 2 << i)
        for i, x in enumerate("abcd")
    },
    "MAX_WAVES_COUNT": ("max_waves_bits", 0x40000000),
    "IMPL_MASK": ("implementation_mask", 5),
    "GROUPED_AVERAGE_REDUCTION_DIM": ("average_k", 100),
    "GROUPED_DESC_D_AVERAGE_ROWS": ("average_m", 200),
    "GROUPED_DESC_D_AVERAGE_COLS": ("average_n", 300),
    "A_EQUALS_B": ("a_equals_b", 1),
}
# cuBLAS 11 alone has these, which only narrow a query. docs/limits.md says that they are left out.
OLD_PREFERENCES = {
    *("MATH_MODE_MASK", "GAUSSIAN_MODE_MASK", "POINTER_MODE_MASK", "EPILOGUE_MASK"),
    "SM_COUNT_TARGET",
}
# What the line of a query does not show.
NOT_LOGGED = {
    "ALPHA_VECTOR_BATCH_STRIDE",
    "ALPHA_BATCH_STRIDE",
    "BETA_BATCH_STRIDE",
    "BATCH_INVARIANCE_FLAGS",
}


@pytest.fixture(params=["11.11", "12", "12.8", "13", "13.11"])
def cublas(stack, request):
    return real_cublas(stack.build, request.param)


@pytest.fixture
def newest(stack):
    return real_cublas(stack.build, "13.11")


def record_descriptors(stack, cublas, items):
    command = [sys.executable, SCRIPT, cublas.lt]
    recording = stack.record_command(command, env=NO_GPU, input=json.dumps(items))
    assert recording.process.returncode == 0, recording.process.stderr
    events = sorted(subjects(stack, recording), key=lambda x: x["observed"]["sequence"])
    assert len(events) == len(items)
    return [event["call"] for event in events]


def import_log(stack, cublas, item):
    env = {**NO_GPU, "CUBLASLT_LOG_LEVEL": 5}
    log = stack.run(sys.executable, SCRIPT, cublas.lt, input=json.dumps([item]), env=env).stdout
    bundle = imported(stack, save(stack, log))[0]["file"]
    return manifest_of(stack, bundle)


def all_preferences(cublas):
    """The attributes to set, and the fields that they give."""
    ids = enumerators(cublas, "CUBLASLT_MATMUL_PREF")
    names = [name for name in ids if name not in OLD_PREFERENCES]
    return [[ids[x], PREFERENCES[x][1]] for x in names], dict(PREFERENCES[x] for x in names)


def test_each_descriptor_attribute_reads_back_from_the_call_after_it_is_set(stack, cublas):
    steps = [
        (owner, name, number)
        for owner, prefix in (("desc", "MATMUL_DESC"), ("emulation", "EMULATION_DESC"))
        for name, number in enumerators(cublas, "CUBLASLT_" + prefix).items()
        if name != "EMULATION_DESCRIPTOR"
    ]
    assert len(steps) >= 25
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
    ids, item, expected = enumerators(cublas, "CUBLASLT_MATRIX_LAYOUT"), {}, {}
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
    ids = enumerators(cublas, "CUBLASLT_ALGO_CONFIG")
    item = {"algorithm": [[number, values[name]] for name, number in ids.items() if name != "ID"]}
    (call,) = record_descriptors(stack, cublas, [item])
    assert len(bytes.fromhex(call["algorithm"].pop("raw"))) == 64
    expected = {"id": 0, "tile": "128x128", "split_k": 9, "reduction": "compute_type", "swizzle": 1}
    expected.update(custom=3, stages="64x3", inner_shape="mma16816", cluster_shape="2x1x1")
    assert call["algorithm"] == expected


def test_every_preference_reads_back(stack, cublas):
    attributes, expected = all_preferences(cublas)
    (call,) = record_descriptors(stack, cublas, [{"preference": attributes}])
    assert {field: call.get(field) for field in expected} == expected


def test_a_logged_query_imports_field_for_field(stack, cublas):
    preference, expected = all_preferences(cublas)
    desc, offsets = [], {}
    for name, number in enumerators(cublas, "CUBLASLT_MATMUL_DESC").items():
        if name in POINTERS:
            offsets[POINTERS[name]] = 4 * number
            desc.append([number, (number << 40) + 4 * number])
        elif name not in {*NOT_LOGGED, "EMULATION_DESCRIPTOR"}:
            field, value, shown = SETTINGS[name]
            is_of_12_9 = field.endswith("scale_mode") and value > 2 and "so.12" in cublas.lt.name
            value, expected[field] = (1, "vec16") if is_of_12_9 else (value, shown)
            desc.append([number, value])
    layout = [[0, 14], [1, 1], [2, 5], [3, 5], [4, 24], [5, 3], [6, 999], [7, 64]]
    item = {"desc": desc, "preference": preference} | dict.fromkeys("abcd", layout)
    manifest = import_log(stack, cublas, item)
    call = manifest["events"][0]["call"]
    assert [note for note in manifest["notes"] if "not imported" in note] == []
    assert {field: call.get(field) for field in expected} == expected
    assert {role: x["offset"] for role, x in buffers(call).items()} == offsets
    shown = {"type": "bf16", "order": "row", "ld": 24, "stride": 999, "plane_offset": 64}
    assert call["b"] == shown | {"batch_mode": "strided"}
    assert [call[key] for key in ("m", "n", "k", "batch")] == [5, 5, 5, 3]


def test_a_grouped_query_for_a_stream_reads_back_and_imports(stack, newest):
    ids = enumerators(newest, "CUBLASLT_GROUPED_MATRIX_LAYOUT")
    layout = [[2, 0], [3, 0], [4, 0], [5, 7], [8, 2]]
    layout += [[number, 1 if name.endswith("WIDTH") else 4096] for name, number in ids.items()]
    item = {"preference": [], "suffix": "ForStream"} | dict.fromkeys("abcd", layout)
    (recorded,) = record_descriptors(stack, newest, [item])
    assert recorded["entry"] == "cublasLtMatmulAlgoGetHeuristicForStream"
    manifest = import_log(stack, newest, item)
    assert len(ids) == 5 and len(manifest["notes"]) == 1
    for call in (recorded, manifest["events"][0]["call"]):
        assert call["group_count"] == 7
        assert [call["d"][x] for x in ("batch_mode", "size_width", "ld_width")] == ["grouped", 1, 1]


def test_every_scale_mode_imports_from_its_real_name(stack, newest):
    modes = list(enumerators(newest, "CUBLASLT_MATMUL_MATRIX_SCALE").values())[1:]
    assert {6, 8, 12, 13} < set(modes)
    for mode in modes:
        item = {"desc": [[31, mode]], "preference": []}
        (recorded,) = record_descriptors(stack, newest, [item])
        logged = import_log(stack, newest, item)["events"][0]["call"]
        assert isinstance(recorded["a_scale_mode"], str)
        assert logged["a_scale_mode"] == recorded["a_scale_mode"]


@pytest.mark.parametrize(
    ("header", "prefix", "path"),
    [
        ("cublasLt.h", "CUBLASLT_MATMUL_TILE", "algorithm.tile"),
        ("cublasLt.h", "CUBLASLT_MATMUL_STAGES", "algorithm.stages"),
        ("cublasLt.h", "CUBLASLT_CLUSTER_SHAPE", "algorithm.cluster_shape"),
        ("cublasLt.h", "CUBLASLT_MATMUL_INNER_SHAPE", "algorithm.inner_shape"),
        ("cublasLt.h", "CUBLASLT_ORDER", "a.order"),
        ("cublasLt.h", "CUBLASLT_BATCH_MODE", "a.batch_mode"),
        ("cublasLt.h", "CUBLASLT_EPILOGUE", "epilogue"),
        ("cublas_api.h", "CUBLAS_COMPUTE", "compute_type"),
    ],
)
def test_every_value_of_an_enum_has_a_name(stack, newest, header, prefix, path):
    numbers = set(enumerators(newest, prefix, header).values())
    assert len(numbers) >= 3
    manifest = as_json(
        stack, by_hand(stack, "--m", 8, "--n", 8, "--k", 8, "--algorithm", "algoId=0")
    )
    *outer, field = path.split(".")

    def holder(event):
        return event["call"][outer[0]] if outer else event["call"]

    text, manifest["events"] = json.dumps(manifest["events"][0]), []
    for number in numbers:
        manifest["events"].append(json.loads(text))
        holder(manifest["events"][-1])[field] = number
    events = manifest_of(stack, save(stack, json.dumps(manifest)))["events"]
    assert [x for event in events if not isinstance(x := holder(event)[field], str)] == []


def test_the_newest_version_in_the_tables_is_the_one_tested(newest):
    header = (newest.include / "cublas_api.h").read_text()
    major, minor = (int(re.search(rf"CUBLAS_VER_{x} (\d+)", header)[1]) for x in ("MAJOR", "MINOR"))
    source = (ROOT / "core/call/versions.h").read_text()
    assert f"return version >= CublasVersion({major}, {minor + 1});" in source
