"""What a call is: a JSON-able dict, of which only `entry`, `m`, `n` and `k` are required.

entry            an exported symbol: one of CLASSIC_ENTRIES, MATMUL or HEURISTIC
transa, transb   "N", "T", "C", or a raw number
a_type .. d_type names from datatypes.TYPES; bias_type and aux_type likewise
compute_type     a cublasComputeType_t number
lda .. ldd       packed by default; stride_a .. stride_d likewise, with batch
alpha, beta      a number, or [real, imaginary]
groups           for grouped entries: dicts with `size` and any of the keys of one GEMM
pointer_mode, sm_count_target, math_mode (classic), gemm_algo (classic)
workspace        bytes; if absent, none is ever set
same_ab          B is A's memory
b_past_a         with same_ab: B starts that many bytes into it, as slices of one tensor do
offsets          bytes by which to move pointers: {"a": 2, "a_scale": 4, "workspace": 16}
data, seed       see data.py
part_of          ["n", 640, 5]: the data is that of the call with n = 640, from column 5 on
graph            capture the call, then launch the graph
stream           use a non-blocking stream of its own
device, repeat
sync             false: neither wait for the call, nor read its output, nor free its memory

For cuBLASLt only:
order            "row" or "col", or a cublasLtOrder_t number
planar, pointer_array, in_place, fast_accum, amax
epilogue         a cublasLtEpilogue_t number; bias_stride goes with it
scales           a scale mode for each scaled operand: {"a": 0, "b": 0, "d": 0}
algo             "heuristic", or a dict of id, tile, stages, split_k, reduction, swizzle, custom and
                 cluster_shape; if absent, null
default_alignment  do not tell the heuristic how the pointers are aligned

Mistakes:
handle_of        the device whose handle to use, for a classic call
output_is        "a" or "b": the output is that operand's memory
short            {"a": 256}: the operand ends that many bytes early, at an unmapped page
host             ["a"] or ["alpha"]: pass a pointer to ordinary host memory
"""

import re
from typing import NamedTuple

from .datatypes import FP8, is_complex

MATMUL = "cublasLtMatmul"
HEURISTIC = "cublasLtMatmulAlgoGetHeuristic"

_STEMS = [
    *(f"{letter}gemm_v2" for letter in "SDCZ"),
    *("Hgemm", "Cgemm3m", "Zgemm3m", "SgemmEx", "CgemmEx", "Cgemm3mEx", "GemmEx"),
    *(
        f"{stem}{batching}"
        for stem in ("Sgemm", "Dgemm", "Cgemm", "Zgemm", "Hgemm", "Cgemm3m")
        for batching in ("Batched", "StridedBatched")
    ),
    *("GemmBatchedEx", "GemmStridedBatchedEx"),
    *("SgemmGroupedBatched", "DgemmGroupedBatched", "GemmGroupedBatchedEx"),
]
CLASSIC_ENTRIES = [f"cublas{stem}{suffix}" for stem in _STEMS for suffix in ("", "_64")]

# The bits of cublasLtEpilogue_t.
RELU, BIAS, DRELU, BGRAD, GELU, DGELU, AUX, BGRADA, BGRADB = (2 << bit for bit in range(9))
EPILOGUES = (1, 2, 4, 6, 32, 36, 130, 134, 136, 152, 160, 164, 192, 208, 256, 512)


class Entry(NamedTuple):
    """What an entry point's name says of its signature."""

    lt: bool
    letter_type: str  # "" if the name has no type letter.
    batching: str  # "", "Batched", "StridedBatched" or "GroupedBatched"
    ex: bool  # Takes the operands' types.
    wide: bool  # Takes 64-bit sizes.


def parse_entry(name):
    if name in (MATMUL, HEURISTIC):
        return Entry(True, "", "", True, True)
    if name not in CLASSIC_ENTRIES:
        raise ValueError(f"unknown entry point {name}")
    letter = {"S": "f32", "D": "f64", "C": "c32", "Z": "c64", "H": "f16", "G": ""}[name[6]]
    batching = re.search("(Strided|Grouped)?Batched|$", name).group()
    return Entry(False, letter, batching, "Ex" in name, name.endswith("_64"))


def operation(trans):
    return "NTC".index(trans) if isinstance(trans, str) else trans


def stored_shape(call, name):
    """Rows and columns of operand "a", "b", "c" or "d" as it lies in memory."""
    m, n, k = call["m"], call["n"], call["k"]
    rows, cols = {"a": (m, k), "b": (k, n)}.get(name, (m, n))
    return (cols, rows) if operation(call.get("trans" + name, "N")) else (rows, cols)


def is_row_major(call):
    return call.get("order") in ("row", "ROW", 1)


def lines_and_width(call, name):
    """How many contiguous runs the operand has, and their length."""
    rows, cols = stored_shape(call, name)
    return (rows, cols) if is_row_major(call) else (cols, rows)


def _complete_types(call, entry):
    a_type = call.setdefault("a_type", entry.letter_type or "f32")
    call.setdefault("b_type", a_type)
    widened = {"i8": entry.letter_type or "i32", "ci8": "c32", "e4m3": "bf16", "e5m2": "bf16"}
    d_type = call.setdefault("d_type", call.get("c_type", widened.get(a_type, a_type)))
    c_type = call.setdefault("c_type", "bf16" if d_type in FP8 else d_type)
    usual = {"f64": 70, "c64": 70, "i32": 72, "i8": 72}.get(d_type, 68)
    compute = call.setdefault("compute_type", 64 if entry.letter_type == "f16" else usual)

    if compute in (64, 65):
        scale = "f16"
    elif compute in (72, 73):
        scale = "f32" if d_type == "i8" else "i32"
    elif compute in (70, 71, 79):
        scale = "c64" if is_complex(d_type) else "f64"
    else:
        scale = "c32" if is_complex(d_type) else "f32"
    call.setdefault("scale_type", scale)

    if a_type in FP8:
        call["bias_storage"] = call.get("bias_type", "f16" if c_type == "f16" else "bf16")
    else:
        call["bias_storage"] = call.get("bias_type", "f32" if d_type == "i8" else d_type)


def complete(call):
    """The GEMMs of a call with every default filled in: one for each group, else just one."""
    entry = parse_entry(call["entry"])
    defaults = {"transa": "N", "transb": "N", "alpha": 1, "beta": 0, "batch": 1, "epilogue": 1}
    gemms = []
    for group in call.get("groups", [{}]):
        gemm = {**defaults, "pointer_mode": 0, "scales": {}, **call, **group}
        gemm["batch"] = gemm.get("size", gemm["batch"])
        if not entry.lt:
            gemm.update(
                in_place=True, pointer_array=entry.batching in ("Batched", "GroupedBatched")
            )
        _complete_types(gemm, entry)
        for name in "abcd":
            lines, width = lines_and_width(gemm, name)
            like_c = name == "d" and gemm.get("in_place")
            ld = gemm.setdefault("ld" + name, gemm["ldc"] if like_c else max(width, 1))
            gemm.setdefault("stride_" + name, gemm["stride_c"] if like_c else max(ld * lines, 0))
        gemms.append(gemm)
    return gemms
