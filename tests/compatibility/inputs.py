"""How a release makes the files that every later one must read."""

from typing import NamedTuple

from tests.support.cases import FP8, FP8_SCALE, HUGE_LD, INT8_REFUSED, MIB, OVERFLOW, TAIL
from tests.support.exchange import FAMILIES
from tests.support.timing import AMPLE_BUDGET

AMPLE = " ".join(AMPLE_BUDGET)
SGEMM = {"entry": "cublasSgemm_v2", "transa": "T", "m": 12, "n": 8, "k": 16}
LT = {"entry": "cublasLtMatmul", "a_type": "f16", "m": 16, "n": 8, "k": 16, "workspace": 4096}
BATCHED = {**SGEMM, "entry": "cublasSgemmBatched", "batch": 3}
SMALL_TAIL = {**TAIL, "m": 8, "n": 4, "k": 1160}
SPLIT_IN_PLACE = {"id": 21, "tile": 15, "stages": 9, "split_k": 4, "reduction": 1}
UNWAITED = [{**SGEMM, "m": m, "sync": False} for m in (8, 16, 24)]


class Recorded(NamedTuple):
    """A bundle that `record` writes of `calls`. Its replays get the same `variables`."""

    calls: dict | list
    options: str = ""
    variables: str = ""


RIGHT_CALLS = {
    **FAMILIES,
    "ex": {**SMALL_TAIL, "a_type": "bf16", "k": 64},
    "lt": LT,
    "lt_in_place": {**LT, "beta": 1, "in_place": True},
    "lt_aux": {**LT, "epilogue": 164, "sm_count_target": 64},
    "lt_planar": {**LT, "a_type": "c16", "planar": True},
    "complex_3m": {**SGEMM, "entry": "cublasCgemm3m"},
    "tf32": {**SGEMM, "math_mode": 3, "stream": True},
    "a_is_b": {**SGEMM, "n": 12, "same_ab": True},
    # Columns of 48 elements, of which A has the first 16 and B the next 16.
    "interleaved": {**SGEMM, "lda": 48, "ldb": 48, "same_ab": True, "b_past_a": 64},
    "overlapping_batches": {
        **SGEMM,
        "entry": "cublasSgemmStridedBatched",
        "batch": 2,
        "stride_c": 0,
    },
}

RECORDED = {
    **{name: Recorded(call, "--all") for name, call in RIGHT_CALLS.items()},
    "array_read": Recorded(BATCHED, "--all --sync"),
    "lt_array_read": Recorded({**LT, "batch": 2, "pointer_array": True}, "--all --sync"),
    "operands": Recorded({**SGEMM, "beta": 1}, "--all --operands"),
    "grouped_operands": Recorded(
        {**FAMILIES["grouped"], "data": "ones"}, "--all --sync --operands"
    ),
    # Refusals.
    "small_lda": Recorded({**SGEMM, "lda": 8, "repeat": 3}, "", "RANK=2"),
    "int8_k62": Recorded(INT8_REFUSED),
    "fp8_layout": Recorded({**FP8, "transa": "N"}),
    "fp8_scale": Recorded(FP8_SCALE),
    "no_algorithm": Recorded({**FP8, "transa": "N", "entry": "cublasLtMatmulAlgoGetHeuristic"}),
    "workspace_misaligned": Recorded({**LT, "offsets": {"workspace": 4}}),
    "out_of_memory": Recorded([{"step": "fill_memory"}, {"step": "create"}]),
    "no_device": Recorded({"step": "create"}, "", "SIM_GPUS=none"),
    # Memory that is too short, or not the GPU's.
    "short_operand": Recorded({**SGEMM, "short": {"a": 256}}),
    "short_workspace": Recorded({**LT, "workspace": MIB, "short": {"workspace": MIB - 256}}),
    "host_pointer": Recorded({**SGEMM, "host": ["a"]}),
    "host_alpha": Recorded({**SGEMM, "pointer_mode": 1, "host": ["alpha"]}),
    # Faults and crashes.
    "several_calls": Recorded(UNWAITED, "", "SIM_BUGS=fault@m=16 SIM_FAULT_DELAY=9"),
    "other_kernel": Recorded([SGEMM, LT, {"step": "raise_fault"}, {**SGEMM, "m": 4}]),
    "huge_ld": Recorded(HUGE_LD, "", "SIM_BUGS=huge_ld"),
    "crash": Recorded(SGEMM, "", "SIM_BUGS=segv"),
    # Wrong numbers.
    "tail": Recorded(SMALL_TAIL, "--all", "SIM_BUGS=dropped_tail"),
    "verified": Recorded(SMALL_TAIL, "--verify --operands", "SIM_BUGS=dropped_tail"),
    "nan": Recorded(SGEMM, "--nan --operands", "SIM_BUGS=nan"),
    "overflow": Recorded(
        {**OVERFLOW, "m": 8, "n": 2, "k": 16384, "algo": SPLIT_IN_PLACE}, "--nan --operands"
    ),
}

# What the lines that test `record` itself run, besides the calls above.
OTHER_CALLS = {
    "two_calls": [SGEMM, LT],
    "two_refusals": [{**SGEMM, "lda": 8}, {**SGEMM, "lda": 4}],
    "repeated": {**SGEMM, "repeat": 4},
    "killed": [SGEMM, {"step": "exit", "how": "kill"}],
}

# The first lines of files in tests/data/pasted, for `import`.
TEXTS = {"pytorch-errors.txt": 5, "tail-lt2.log": 4, "tunableop.csv": 9, "torch-cublas.log": 150}

TAIL_BUG = "SIM_BUGS=dropped_tail"
# Bundles that other commands write into `out`: the variables for its replays, and the line.
DERIVED = {
    "bisected": (TAIL_BUG, f"gemmrepro bisect bundles/tail.gemmrepro {AMPLE} -o out/x.gemmrepro"),
    "minimized": (
        TAIL_BUG,
        f"gemmrepro minimize bundles/tail.gemmrepro {AMPLE} -o out/x.gemmrepro",
    ),
    "imported": ("", "sed -n 5p texts/pytorch-errors.txt | gemmrepro import - --out out"),
    "by_hand": ("", "gemmrepro import --m 8 --n 4 --k 16 --type f16 --trans TN --out out"),
}

# Lines that write shared/, corpus/ and shards/.
OTHER_FILES = [
    "gemmrepro share bundles/bisected.gemmrepro -o shared/bisected.md",
    "gemmrepro share bundles/several_calls.gemmrepro -o shared/several_calls.md",
    "gemmrepro share bundles/operands.gemmrepro -o shared/operands.md",
    "gemmrepro share bundles/verified.gemmrepro --zip -o shared/verified.zip",
    "gemmrepro export bundles/operands.gemmrepro --to json -o shared/operands.json",
    "gemmrepro export bundles/interleaved.gemmrepro --to json -o shared/interleaved.json",
    "gemmrepro export bundles/array_read.gemmrepro --to json -o shared/array_read.json",
    # As a user edits it, so that it no longer fits its digests.
    "gemmrepro export bundles/lt.gemmrepro --to json | "
    """sed 's/"n": 8/"n": 4/' >shared/edited.json""",
    f"{TAIL_BUG} gemmrepro corpus corpus --add bundles/tail.gemmrepro --name tail --origin Ours",
    "gemmrepro corpus corpus --add bundles/small_lda.gemmrepro --name small_lda",
    "gemmrepro corpus corpus --add bundles/lt.gemmrepro --name lt",
    "gemmrepro corpus corpus --add bundles/plain.gemmrepro --name skipped",
    "SIM_BUGS=fault@m=16 gemmrepro corpus corpus --add bundles/several_calls.gemmrepro "
    "--name several",
    # The keys that only a person writes.
    r"""printf '\n[[expect]]\ngpu = "Simulated"\narch = ["8.6", ">=9"]\ncublas = ">=12.4, <14"\n"""
    r"""skip = "too slow"\n' >>corpus/skipped.expect.toml""",
    f"{TAIL_BUG} gemmrepro corpus corpus --shard 0/2 --reports shards",
    f"{TAIL_BUG} gemmrepro corpus corpus --shard 1/2 --reports shards",
]


def variables_of(bundle):
    """What makes the simulated stack behave as it did when the bundle was made."""
    return RECORDED[bundle].variables if bundle in RECORDED else DERIVED[bundle][0]
