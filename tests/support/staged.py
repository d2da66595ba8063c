"""Seeded failures with a known cause, for the simulated stack."""

import random
from dataclasses import dataclass, field

from .calls import BIAS
from .cases import MIB

TWO_GPUS = {"SIM_GPUS": "Simulated GPU:90:132,Simulated GPU:90:132"}
VERIFY = ("--verify", "--verify-budget", 100)
WRONG_RESULTS = ("wrong_element", "wrong_tile", "drop_k", "double_k", "unwritten", "nan")
# Often enough for the rarest flake to show in the recording.
FLAKY_REPEATS = 60


@dataclass
class Failure:
    cause: str
    call: dict | None = None  # The one that fails, to which a workaround applies.
    before: list = field(default_factory=list)
    after: list = field(default_factory=list)
    options: tuple = ()  # Of `record`.
    machine: dict = field(default_factory=dict)  # Variables of the program and of every replay.
    program: dict = field(default_factory=dict)  # Those of the program alone.
    gap: str = ""  # What hides the cause from the recorder, if anything does.

    @property
    def items(self):
        return [*self.before, *([self.call] if self.call else []), *self.after]


def _gemm(rng, **more):
    """A right call that algorithm 66 runs. No control and no bystander has its m."""
    entry = rng.choice(["cublasGemmEx", "cublasLtMatmul"])
    sizes = {"m": 8 * rng.choice([2, 3, 5]), "n": 8 * rng.randint(1, 3), "k": 8 * rng.randint(2, 9)}
    call = {"entry": entry, "a_type": rng.choice(["f16", "bf16"]), "workspace": 4 * MIB, **sizes}
    if entry == "cublasLtMatmul" and rng.random() < 0.5:
        call["algo"] = "heuristic"
    return {**call, "transa": rng.choice("NT"), "beta": rng.choice([0, 0, 1]), **more}


def _sgemm(rng, **more):
    sizes = {name: rng.randint(9, 30) for name in "mnk"}
    return {"entry": "cublasSgemm_v2", **sizes, **more}


def _bystanders(count):
    return [
        {"entry": "cublasDgemm_v2", "m": 2, "n": 2, "k": 2, "lda": 2 + i, "sync": False}
        for i in range(count)
    ]


def _condition(rng, call):
    """One that holds for the call, and that some change of it ends."""
    own = f"m={call['m']}"
    return rng.choice(
        [
            f"{own},id=66",
            f"{own},k={call['k']}",
            f"ldc={call['m']}",
            f"{own},workspace>={rng.randint(1, 4 * MIB)}",
            f"{own},sm_target=0",
            f"{own},compute=68",
            own,
        ]
    )


def _maybe_flaky(rng, call, condition):
    if rng.random() < 0.7:
        return condition
    call["repeat"] = FLAKY_REPEATS
    return f"{condition},chance={rng.randint(20, 90)}"


def _noticed_late(rng, failure):
    """Lets a fault show only some calls later, and sometimes hides its source."""
    count = rng.choice([0, 1, 5, 40])
    if rng.random() < 0.04:
        count, failure.gap = 1100, "dropped calls"
    failure.after = _bystanders(count + 2)
    failure.program["SIM_FAULT_DELAY"] = count + 1
    return failure


def wrong_result(rng):
    call = _gemm(rng)
    bug = f"{rng.choice(WRONG_RESULTS)}@{_maybe_flaky(rng, call, _condition(rng, call))}"
    calls = [{**call, "repeat": 1}] * (call.pop("repeat", 1) - 1)
    machine = {"SIM_BUGS": bug, **rng.choice([{}, TWO_GPUS])}
    return Failure("library_bug", call, before=calls, options=VERIFY, machine=machine)


def dropped_tail(rng):
    call = _gemm(rng, m=8, n=8, k=9 * 64 * rng.randint(1, 2) + 8)
    return Failure("library_bug", call, options=VERIFY, machine={"SIM_BUGS": "dropped_tail"})


def guilty_gemm(rng):
    call = _gemm(rng, sync=False)
    bug = {"SIM_BUGS": f"fault@{_maybe_flaky(rng, call, _condition(rng, call))}"}
    failure = _noticed_late(rng, Failure("library_bug", call, machine=bug))
    if rng.random() < 0.15:
        failure.program |= bug | rng.choice(
            [{"SIM_SM_SHARE": 16}, {"SIM_MPS": 1, "CUDA_MPS_ACTIVE_THREAD_PERCENTAGE": 30}]
        )
        failure.machine, failure.gap = {}, "it needs a share of the GPU"
    return failure


def guilty_in_a_graph(rng):
    """It faults when the graph is launched, and not when a replay captures it."""
    call = _gemm(rng, graph=True, sync=False)
    program = {"SIM_BUGS": f"fault@m={call['m']},captured=1"}
    return Failure("out_of_bounds", call, after=_bystanders(2), program=program, gap="a graph")


def crash(rng):
    call = _gemm(rng)
    bug = f"{rng.choice(['segv', 'sigfpe', 'abort'])}@{_condition(rng, call)}"
    return Failure("library_bug", call, before=_bystanders(3), machine={"SIM_BUGS": bug})


def earlier_kernel(rng):
    fault = {"step": "raise_fault", "error": rng.choice([700, 710, 716, 719])}
    before = [_gemm(rng, sync=False) for _ in range(rng.randint(0, 3))]
    failure = Failure("earlier_kernel", before=[{"step": "create"}, *before, fault])
    if rng.random() < 0.2:
        failure.before.insert(1, _gemm(rng, graph=True))
        failure.gap = "a graph"
    elif before and rng.random() < 0.2:
        # A second problem, which is not what ended the program.
        failure.machine = {"SIM_BUGS": f"wrong_element@m={before[0]['m']}"}
        failure.gap = "" if fault["error"] == 710 else "the replay meets another failure"
    return _noticed_late(rng, failure)


def invalid_arguments(rng):
    square = {"m": 16, "n": 16, "k": 16}
    call = rng.choice(
        [
            _sgemm(rng, lda=3),
            _gemm(rng, ldb=4),
            _sgemm(rng, output_is=rng.choice("ab"), **square),
            _gemm(rng, entry="cublasGemmEx", a_type="f16", compute_type=64, scale_type="f32"),
            _sgemm(rng, scale_type="f64", alpha=rng.choice([1, 0.1, 2.5])),
            _gemm(rng, entry="cublasLtMatmul", epilogue=BIAS, algo={"id": 0}),
            {"step": "gemv", "lda": 1},
        ]
    )
    return Failure("invalid_arguments", call, before=_bystanders(rng.randint(0, 2)))


def bad_memory(rng):
    operand = rng.choice("ab")
    mistake = rng.choice([{"short": {operand: 256}}, {"host": [operand]}])
    failure = Failure("out_of_bounds", _sgemm(rng, sync=False, **mistake))
    if "host" in mistake and rng.random() < 0.3:
        failure.machine, failure.gap = {"SIM_HMM": 1}, "the GPU could read the host's memory"
    return _noticed_late(rng, failure)


def misaligned(rng):
    if rng.random() < 0.5:
        told_nothing = {"algo": "heuristic", "default_alignment": True}
        offsets = {rng.choice("abd"): 2}
        return Failure(
            "misaligned", _gemm(rng, entry="cublasLtMatmul", offsets=offsets, **told_nothing)
        )
    batch = {"entry": "cublasSgemmBatched", "batch": 3, "math_mode": 3, "k": 16, "sync": False}
    call = _sgemm(rng, offsets={rng.choice("abc"): 4}, **batch)
    machine = {"SIM_BUGS": "misaligned@align_elements<16,compute=77"}
    if rng.random() < 0.5:
        return Failure("misaligned", call, options=("--sync",), machine=machine)
    return Failure("misaligned", call, machine=machine, gap="unread arrays")


def unsupported(rng):
    int8 = _sgemm(rng, entry="cublasGemmEx", a_type="i8", transa="T", k=4 * rng.randint(2, 9) + 2)
    fp8 = {"entry": "cublasLtMatmul", "a_type": "e4m3", "m": 32, "n": 16, "k": 32}
    f32_bias = {"transa": "T", "epilogue": BIAS, "bias_type": "f32"}
    return Failure("unsupported", rng.choice([int8, fp8, fp8 | f32_bias]))


def handle_misuse(rng):
    return rng.choice(
        [
            Failure("handle_misuse", _sgemm(rng, device=1, handle_of=0), [{"step": "create"}]),
            Failure("handle_misuse", _sgemm(rng), [_sgemm(rng), {"step": "reset"}]),
            Failure("handle_misuse", before=[{"step": "create", "graph": True}]),
        ]
    )


def faulty_gpu(rng):
    effect = rng.choice(["wrong_element", "nan", "unwritten", "fault"])
    gpus = rng.choice([{}, TWO_GPUS])
    chance = rng.choice([rng.randint(20, 80), 100 if gpus else 50])
    call = _gemm(rng)
    failure = Failure("faulty_gpu", call, before=[call] * FLAKY_REPEATS, options=VERIFY)
    failure.machine = {"SIM_BUGS": f"{effect}@device=0,chance={chance}", **gpus}
    return failure


def overflow(rng):
    call = _gemm(rng, a_type="f16", alpha=60000, data="ones")
    return Failure("numerics", call, options=rng.choice([("--nan",), ("--nan", "--operands")]))


def bad_machine(rng):
    create = {"step": "create"}
    return rng.choice(
        [
            Failure("out_of_memory", before=[{"step": "fill_memory"}, create]),
            Failure("no_device", before=[create], machine={"SIM_GPUS": "none"}),
            Failure("library_missing", before=[{"step": "load", "name": "libcublas.so.11"}]),
            Failure("workspace_lifetime", _gemm(rng, host=["workspace"], sync=False)),
        ]
    )


KINDS = (
    *(wrong_result, wrong_result, dropped_tail, guilty_gemm, guilty_gemm, guilty_in_a_graph, crash),
    *(earlier_kernel, earlier_kernel, invalid_arguments, invalid_arguments, bad_memory, misaligned),
    *(unsupported, handle_misuse, faulty_gpu, overflow, bad_machine),
)


def staged_failure(seed):
    kind, rng = KINDS[seed % len(KINDS)], random.Random(seed)
    failure = kind(rng)
    is_only_a_fault = kind is guilty_gemm or (kind is earlier_kernel and not failure.machine)
    if is_only_a_fault and not failure.options and rng.random() < 0.3:
        failure.options = ("--verify",)
    if failure.cause == "handle_misuse":
        failure.machine = TWO_GPUS
    return failure
