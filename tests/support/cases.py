"""Calls that fail, or that the simulated stack can make fail, for tests on both stacks."""

MIB = 1 << 20

NO_GPU = {"SIM_GPUS": "none"}
TAIL = {
    "entry": "cublasGemmEx",
    "a_type": "f16",
    "transa": "T",
    "m": 32,
    "n": 32,
    "k": 11528,
    "workspace": 32 * MIB,
    "data": "ones",
}
# Small, so that the simulated stack gets through it quickly.
SMALL_TAIL = {**TAIL, "m": 8, "n": 4, "k": 1160}
HUGE_LD = {**TAIL, "m": 8, "n": 64, "k": 64, "lda": 2**30 + 8}
OVERFLOW = {
    "entry": "cublasLtMatmul",
    "a_type": "f16",
    "m": 64,
    "n": 64,
    "k": 65536,
    "workspace": 32 * MIB,
    "data": "overflow",
    "in_place": True,
}
FP8 = {
    "entry": "cublasLtMatmul",
    "a_type": "e4m3",
    "transa": "T",
    "m": 64,
    "n": 64,
    "k": 64,
    "workspace": 32 * MIB,
    "scales": {"a": 0, "b": 0},
}
FP8_SCALE = {**FP8, "offsets": {"a_scale": 4}}
INT8_REFUSED = {"entry": "cublasGemmEx", "a_type": "i8", "transa": "T", "m": 64, "n": 64, "k": 62}
SGEMM = {"entry": "cublasSgemm_v2", "transa": "T", "m": 30, "n": 128, "k": 20}
LT = {"entry": "cublasLtMatmul", "a_type": "f16", "m": 64, "n": 48, "k": 80, "workspace": 4 * MIB}
