"""Generated calls. The valid ones keep to what cuBLAS 13.1 documents for an H100."""

import itertools
import random

from . import calls
from .datatypes import FP8, TYPES, is_complex, is_integer

_MIB = 1 << 20

# (input, output, compute type)
_SAME = [("f16", "f16", 68), ("bf16", "bf16", 68), ("f32", "f32", 68), ("f32", "f32", 77)]
_WIDENING = [("f16", "f32", 68), ("bf16", "f32", 68)]
_GROUPED = [*_SAME, ("f64", "f64", 70)]
_GENERAL = [
    *_GROUPED,
    *_WIDENING,
    ("f16", "f16", 64),
    *(("f32", "f32", compute) for compute in (69, 74, 75)),
    ("c32", "c32", 68),
    ("c32", "c32", 77),
    ("c64", "c64", 70),
]
_TYPED_EX = {
    "f32": [*_SAME[:3], *_WIDENING, ("i8", "f32", 68)],
    "c32": [("c32", "c32", 68), ("ci8", "c32", 68)],
}


def every_entry():
    """One small call for each of the 58 entry points, in which no two sizes are alike."""
    result = []
    for index, name in enumerate([*calls.CLASSIC_ENTRIES, calls.MATMUL, calls.HEURISTIC]):
        entry = calls.parse_entry(name)
        shape = {"m": 5 + index, "n": 7 + index, "k": 10 + index, "alpha": 2, "beta": 0.5}
        shape.update(lda=13 + index, ldb=16 + index, ldc=19 + index, transa="NT"[index // 2 % 2])
        call = {"entry": name, "seed": index}
        if entry.batching == "GroupedBatched":
            other = {"m": 4, "n": 6, "k": 9, "lda": 11, "ldb": 12, "ldc": 14, "transb": "T"}
            call["groups"] = [{**shape, "size": 2}, {**other, "size": 3}]
        else:
            call.update(shape)
        if entry.batching in ("Batched", "StridedBatched"):
            call["batch"] = 3
        if entry.batching == "StridedBatched":
            room = 8 * (20 + index) ** 2
            call.update(stride_a=room, stride_b=room + 8, stride_c=room + 16)
        if entry.lt:
            call["ldd"] = 22 + index
        result.append(call)
    return result


def _set_types(call, types):
    call["a_type"], call["c_type"], call["compute_type"] = types
    call["b_type"], call["d_type"] = call["a_type"], call["c_type"]


def _geometry(rng, call, multiple=1, trans=None):
    """Sizes, transposes, scalars and leading dimensions, all sizes multiples of `multiple`."""

    def size(largest):
        return multiple * rng.randint(1, max(largest // multiple, 1))

    # Long sums stall in a half-precision accumulator.
    long_k = rng.random() < 0.12 and call["compute_type"] != 64
    gemm = {"m": size(72), "n": size(72), "k": size(4096 if long_k else 96)}
    if multiple == 1 and rng.random() < 0.1:
        gemm[rng.choice("mnk")] = 1
    letters = "NTC" if is_complex(call["a_type"]) else "NT"
    gemm["transa"], gemm["transb"] = trans or (rng.choice(letters), rng.choice(letters))
    if is_integer(call["c_type"]):
        gemm.update(alpha=1 if call["c_type"] == "i32" else 2.0**-9, beta=rng.choice([0, 1]))
    elif is_complex(call["a_type"]):
        gemm.update(alpha=rng.choice([1, [0.5, -1.5]]), beta=rng.choice([0, 1, [0.25, 0.5]]))
    else:
        gemm.update(alpha=rng.choice([1, 1, -1, 0.5, 1.75]), beta=rng.choice([0, 0, 1, -0.5]))
    for name in "abc":
        _, width = calls.lines_and_width({**call, **gemm}, name)
        gemm["ld" + name] = width + multiple * rng.choice([0, 0, 1, 3, 8])
    return gemm


def _add_strides(rng, call):
    call["batch"] = rng.randint(1, 4)
    for name in "abc":
        lines, _ = calls.lines_and_width(call, name)
        call["stride_" + name] = call["ld" + name] * lines + rng.choice([0, 0, 16, 48])
    if rng.random() < 0.1 and not is_integer(call["a_type"]):
        call[rng.choice(["stride_a", "stride_b"])] = 0


def _add_offsets(rng, call, names):
    call["offsets"] = {
        name: TYPES[call[name + "_type"]].size * rng.choice([0, 1, 2, 8]) for name in names
    }


def _classic(rng, name):
    entry, call = calls.parse_entry(name), {"entry": name}
    if entry.batching == "GroupedBatched" and entry.ex:
        choices = _GROUPED
    elif not entry.letter_type:
        choices = [*_GENERAL, ("i8", "i32", 72)]
    elif entry.ex:
        choices = _TYPED_EX[entry.letter_type]
    else:
        compute = {"f16": 64, "f64": 70, "c64": 70}.get(entry.letter_type, 68)
        choices = [(entry.letter_type, entry.letter_type, compute)]
    _set_types(call, rng.choice(choices))
    if entry.batching == "GroupedBatched":
        multiple = 8 if TYPES[call["a_type"]].size == 2 else 1
        call["groups"] = [
            {**_geometry(rng, call, multiple), "size": rng.randint(1, 3)}
            for _ in range(rng.randint(1, 3))
        ]
        return call

    integer = is_integer(call["a_type"])
    call.update(
        _geometry(rng, call, 16, "TN") if integer else _geometry(rng, call, rng.choice([1, 8]))
    )
    if entry.batching == "StridedBatched":
        _add_strides(rng, call)
    elif entry.batching:
        call["batch"] = rng.randint(1, 4)
    if entry.batching != "Batched" and not integer and rng.random() < 0.25:
        _add_offsets(rng, call, "abc")
    if rng.random() < 0.2:
        call["pointer_mode"] = 1
    if rng.random() < 0.2 and not integer:
        call["math_mode"] = rng.choice([3, 16])
    if rng.random() < 0.3:
        call["workspace"] = rng.choice([_MIB, 4 * _MIB, 32 * _MIB])
    if rng.random() < 0.1:
        call["sm_count_target"] = rng.choice([32, 66])
    return call


def _lt_plain(rng, call):
    _set_types(call, rng.choice(_GENERAL))
    if rng.random() < 0.3:
        call["order"] = "row"
    call.update(_geometry(rng, call, rng.choice([1, 8])), pointer_mode=rng.choice([0, 0, 1]))
    call["in_place"] = rng.random() < 0.5
    if not call["in_place"] and rng.random() < 0.3:
        call["ldd"] = call["ldc"] + 8
    if rng.random() < 0.3:
        _add_strides(rng, call)
    if rng.random() < 0.25:
        _add_offsets(rng, call, "abcd")
        call["algo"] = "heuristic"  # Only the preferences can tell cuBLASLt of the alignment.
    if rng.random() < 0.3:
        del call["workspace"]


def _lt_epilogue(rng, call):
    _set_types(call, rng.choice(_SAME))
    epilogue = call["epilogue"] = rng.choice(calls.EPILOGUES[1:])
    if epilogue & (calls.BGRADA | calls.BGRADB):
        call.update(_geometry(rng, call, 16, "NT"), alpha=1)
    elif epilogue & calls.AUX:
        backward = epilogue & (calls.DRELU | calls.DGELU)
        call.update(_geometry(rng, call, 16, "NN" if backward else "TN"), beta=0)
    else:
        call.update(_geometry(rng, call, rng.choice([1, 8])))
        if rng.random() < 0.25:
            _add_strides(rng, call)
    call["in_place"] = True


def _lt_vector_scalars(rng, call):
    _set_types(call, rng.choice(_SAME[:3]))
    call.update(_geometry(rng, call, 16, "TN"), pointer_mode=rng.choice([2, 3, 4]), in_place=True)


def _lt_pointer_array(rng, call):
    _set_types(call, rng.choice(_SAME[:3]))
    call.update(_geometry(rng, call, 8), pointer_array=True, batch=rng.randint(2, 4), in_place=True)


def _lt_planar(rng, call):
    narrow = rng.choice(["c16", "cbf16"])
    _set_types(call, (narrow, rng.choice([narrow, "c32"]), 68))
    call.update(_geometry(rng, call, 8), planar=True, in_place=True)


def _lt_int8(rng, call):
    _set_types(call, ("i8", rng.choice(["i32", "i32", "i8"]), 72))
    call.update(_geometry(rng, call, 16, "TN"), in_place=True)


def _lt_fp8(rng, call):
    _set_types(call, ("e4m3", rng.choice(["bf16", "f16", "f32"]), 68))
    call.update(_geometry(rng, call, 16, "TN"), workspace=32 * _MIB)
    a_mode, b_mode = rng.choice([(0, 0)] * 4 + [(3, 3), (4, 4), (4, 5), (5, 4)])
    call["scales"] = {"a": a_mode, "b": b_mode}
    if a_mode:
        _set_types(call, ("e4m3", "bf16", 68))
        call["beta"] = 0
        if a_mode >= 4:
            m, n, k = 128 * rng.randint(1, 2), 128, 512 * rng.randint(1, 2)
            call.update(m=m, n=n, k=k, lda=k, ldb=k, ldc=m)
        return
    call["fast_accum"] = rng.randint(0, 1)
    if rng.random() < 0.3:
        call[rng.choice(["a_type", "b_type"])] = "e5m2"
    if call["c_type"] != "f32" and rng.random() < 0.3:
        call["epilogue"] = calls.BIAS
    if call["c_type"] != "f32" and rng.random() < 0.4:
        call.update(d_type="e4m3", amax=True, scales={"a": 0, "b": 0, "d": 0})


_LT_KINDS = {
    _lt_plain: 6,
    _lt_epilogue: 7,
    _lt_fp8: 3,
    _lt_int8: 1,
    _lt_planar: 1,
    _lt_pointer_array: 1,
    _lt_vector_scalars: 1,
}


def _lt(rng):
    call = {"entry": calls.HEURISTIC if rng.random() < 0.04 else calls.MATMUL}
    call["workspace"] = rng.choice([4 * _MIB, 32 * _MIB])
    if rng.random() < 0.6:
        call["algo"] = "heuristic"
    rng.choices(list(_LT_KINDS), list(_LT_KINDS.values()))[0](rng, call)
    return call


def _valid(rng):
    """Endless calls, each with a seed of its own. Half are classic, each entry in turn."""
    classic = itertools.cycle(rng.sample(calls.CLASSIC_ENTRIES, len(calls.CLASSIC_ENTRIES)))
    seen = set()
    while True:
        call = _lt(rng) if len(seen) % 2 else _classic(rng, next(classic))
        shapes = [(gemm["m"], gemm["n"], gemm["k"]) for gemm in call.get("groups", [call])]
        key = (call["entry"], call["a_type"], call["d_type"], *shapes)
        if key in seen:
            continue
        seen.add(key)
        kinds = ["normal"] * 8 + ["ones", "positive", "ill_scaled", "cancelling"] * 2
        if not is_integer(call["a_type"]) and call["a_type"] not in FP8:
            kinds += ["huge", "nan"] + ["overflow"] * (call["d_type"] in ("f32", "f64"))
        call.update(data=rng.choice(kinds), seed=rng.getrandbits(31))
        if rng.random() < 0.2:
            call["stream"] = True
        yield call


def valid_calls(seed, count):
    """`count` small calls, no two with the same entry point, types and sizes."""
    return list(itertools.islice(_valid(random.Random(seed)), count))


def _spoil(rng, call):
    """Makes one argument invalid, and names it under the key "invalid"."""
    entry, gemm = calls.parse_entry(call["entry"]), call.get("groups", [call])[0]
    changes = []
    for name in "ab" if entry.lt else "abc":
        _, width = calls.lines_and_width({**call, **gemm}, name)
        if width > 1:
            changes.append((gemm, "ld" + name, width - 1))
    if not entry.lt:
        changes += [(gemm, rng.choice("mnk"), -1), (gemm, rng.choice(["transa", "transb"]), 7)]
    if entry.batching in ("Batched", "StridedBatched"):
        changes.append((call, "batch", -1))
    if not entry.letter_type and not is_integer(call["a_type"]):
        changes.append((call, "compute_type", 72))
    if entry.ex and not entry.lt and call["c_type"] == "i32":
        changes.append((call, "lda", call["lda"] + 2))
    if call["entry"] == calls.MATMUL and "workspace" in call:
        changes.append((call, "offsets", {**call.get("offsets", {}), "workspace": 16}))
    if entry.lt and call.get("scales", {}).get("a") == 0:
        changes.append((call, "offsets", {"a_scale": 4, "b_scale": 4}))
    target, key, value = rng.choice(changes)
    target[key] = value
    call["invalid"] = key
    call.pop("algo", None)  # So that the entry point refuses it, and not the heuristic before.


def mixed_calls(seed, count):
    """Like `valid_calls`, but cuBLAS refuses about half: those that have the key "invalid"."""
    rng, result = random.Random(f"mixed {seed}"), valid_calls(seed, count)
    for call in result:
        if rng.random() < 0.5:
            _spoil(rng, call)
    return result
