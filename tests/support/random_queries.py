"""Seeded heuristic queries near the edge of what cuBLASLt takes, for it and for gemmrepro."""

import random

from .calls import AUX, BGRAD, BGRADA, BGRADB, BIAS, EPILOGUES

F32, F64, F16, I8, I32, BF16, E4M3, E5M2 = 0, 1, 2, 3, 10, 14, 28, 29
COMPUTE_16F, COMPUTE_32F, COMPUTE_64F, COMPUTE_32I, COMPUTE_TF32 = 64, 68, 70, 72, 77
TYPES = (F32, F64, F16, I8, I32, BF16, E4M3, E5M2)
SOME_ADDRESS = 1 << 40
# The types of A and B, C and D, the compute type and the scale type of products that exist.
PRODUCTS = (
    (F32, F32, F32, COMPUTE_32F, F32),
    (F32, F32, F32, COMPUTE_TF32, F32),
    (F64, F64, F64, COMPUTE_64F, F64),
    (F16, F16, F16, COMPUTE_16F, F16),
    (F16, F16, F16, COMPUTE_32F, F32),
    (F16, F32, F32, COMPUTE_32F, F32),
    (BF16, BF16, BF16, COMPUTE_32F, F32),
    (BF16, F32, F32, COMPUTE_32F, F32),
    (I8, I32, I32, COMPUTE_32I, I32),
    (I8, I8, I8, COMPUTE_32I, F32),
    (E4M3, BF16, BF16, COMPUTE_32F, F32),
    (E4M3, F16, E4M3, COMPUTE_32F, F32),
    (E4M3, BF16, E4M3, COMPUTE_32F, F32),
    (E4M3, F32, F32, COMPUTE_32F, F32),
)
# What one change may give a field.
CHANGES = {
    **dict.fromkeys(("a_type", "b_type", "c_type", "d_type", "scale_type", "bias_type"), TYPES),
    **dict.fromkeys(("m", "n", "k"), (1, 17, 24, 2**31 - 16, 2**31, 2**31 + 16)),
    **dict.fromkeys(("transa", "transb"), (0, 1)),
    **dict.fromkeys(("a_padding", "b_padding", "d_padding"), (-1, 1, 16)),
    "compute_type": (COMPUTE_16F, COMPUTE_32F, COMPUTE_64F, COMPUTE_32I, COMPUTE_TF32),
    "batch": (3,),
    "pointer_array": (1,),
    "order": (1,),
}
# cuBLASLt's ids of attributes.
DESC = {"transa": 3, "transb": 4, "epilogue": 7, "aux_ld": 12, "bias_type": 26}
POINTERS = {"bias": 8, "aux": 11}
LAYOUT = {"order": 1, "batch": 5, "stride": 6, "batch_mode": 8}


def query_of(product, **changes):
    inputs, c, d, compute_type, scale_type = product
    query = {"a_type": inputs, "b_type": inputs, "c_type": c, "d_type": d, "m": 64, "n": 48}
    query |= {"k": 32, "transa": 1, "transb": 0, "epilogue": 1, "bias_type": -1, "batch": 1}
    return query | {"compute_type": compute_type, "scale_type": scale_type} | changes


def random_query(seed):
    rng = random.Random(seed)
    changes = {name: rng.choice(CHANGES[name]) for name in rng.sample(sorted(CHANGES), seed % 4)}
    if rng.random() < 0.5:
        changes["epilogue"] = rng.choice(EPILOGUES)
        if rng.random() < 0.4:
            changes["bias_type"] = rng.choice((F32, F16, BF16))
    return query_of(rng.choice(PRODUCTS), **changes)


def _layout(query, name):
    m, n, k = (query[size] for size in "mnk")
    rows, cols = {"a": (m, k), "b": (k, n)}.get(name, (m, n))
    if query.get("trans" + name):
        rows, cols = cols, rows
    order = query.get("order", 0)
    ld = (cols if order else rows) + query.get(f"{name.replace('c', 'd')}_padding", 0)
    stride = 0 if query["batch"] == 1 else ld * (rows if order else cols)
    layout = {"type": query[name + "_type"], "rows": rows, "cols": cols, "ld": ld, "order": order}
    batch_mode = query.get("pointer_array", 0)
    return layout | {"batch": query["batch"], "stride": stride % 2**63, "batch_mode": batch_mode}


def _settings(query):
    return {name: query.get(name, -(-query["m"] // 128) * 128) for name in DESC}


def _pointers(query):
    bits = query["epilogue"]
    has_bias = bits & (BIAS | BGRAD | BGRADA | BGRADB)
    return ["bias"] * bool(has_bias) + ["aux"] * bool(bits & AUX)


def for_cublas(query):
    """As tests/programs/heuristic_judge.py takes it."""
    desc = [[DESC[name], value] for name, value in _settings(query).items()]
    desc += [[POINTERS[role], SOME_ADDRESS] for role in _pointers(query)]
    form = {"compute_type": query["compute_type"], "scale_type": query["scale_type"], "desc": desc}
    for name in "abcd":
        x = _layout(query, name)
        attributes = [[number, x[field]] for field, number in LAYOUT.items()]
        form[name] = [x["type"], x["rows"], x["cols"], x["ld"], attributes]
    return form


def for_gemmrepro(query):
    """As the Call of a bundle's editable JSON."""
    call = {name: query[name] for name in ("m", "n", "k", "batch", "compute_type", "scale_type")}
    call |= {name: _layout(query, name) for name in "abcd"} | _settings(query)
    buffers = [{"role": role} for role in _pointers(query)]
    return call | {"entry": "cublasLtMatmulAlgoGetHeuristic", "buffers": buffers}
