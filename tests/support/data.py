"""Operand values. A call's `data` is one of:

normal       standard normal; whole numbers up to about 100 for integer types (the default)
ones         all 1
positive     uniform in [0, 1)
ill_scaled   rows of A and columns of B scaled by as many powers of two as cannot overflow
cancelling   the second half of k undoes the first, so the product is small against its terms
overflow     A all 1; B +32 in the first half of k and -32 in the second
huge         finite inputs of which any product overflows f16
nan          normal, with one NaN in A
"""

import numpy as np

from .datatypes import TYPES, is_complex, is_integer

KINDS = ("normal", "ones", "positive", "ill_scaled", "cancelling", "overflow", "huge", "nan")


def draw(rng, shape, type_name, kind="normal"):
    if kind in ("ones", "overflow"):
        return np.ones(shape)
    sample = rng.random_sample if kind in ("positive", "huge") else rng.standard_normal
    values = sample(shape) + 1j * sample(shape) if is_complex(type_name) else sample(shape)
    if kind == "huge":
        return 256 + 128 * values
    return 32 * values if is_integer(type_name) else values


def _exponent_range(gemm):
    parts = {TYPES[gemm[name + "_type"]].part for name in "abcd"}
    if parts & {"i8", "e4m3", "e5m2"}:
        return -4, 2
    if "f16" in parts or gemm["compute_type"] == 74:
        return -8, 2
    return (-100, 100) if parts == {"f64"} else (-15, 15)


def _part(rng, gemm, sizes):
    axis, whole, first = gemm["part_of"]
    a, b, c = matrices(rng, {key: gemm[key] for key in gemm if key != "part_of"} | {axis: whole})
    batch, m, n = (slice(first, first + sizes[x]) if x == axis else slice(None) for x in sizes)
    return a[batch, m], b[batch, :, n], c[batch, m, n]


def matrices(rng, gemm):
    """op(A), op(B) and C, each with the batch as its first axis."""
    kind = gemm.get("data", "normal")
    if kind not in KINDS:
        raise ValueError(f"unknown kind of data {kind}")
    batch, m, n, k = (max(gemm[key], 0) for key in ("batch", "m", "n", "k"))
    if "part_of" in gemm:
        return _part(rng, gemm, {"batch": batch, "m": m, "n": n})
    a = draw(rng, (batch, m, k), gemm["a_type"], kind)
    b = draw(rng, (batch, k, n), gemm["b_type"], kind)
    c = draw(rng, (batch, m, n), gemm["c_type"], kind)
    half = k // 2
    if kind == "ill_scaled":
        low, high = _exponent_range(gemm)
        rows, cols = (2.0 ** rng.randint(low, high + 1, shape) for shape in ((m, 1), (1, n)))
        a, b, c = a * rows, b * cols, c * rows * cols
    elif kind == "cancelling" and half > 1:
        # The last pair of indices is left to give a result other than zero.
        a[:, :, half : 2 * half - 1] = a[:, :, : half - 1]
        b[:, half : 2 * half - 1] = -b[:, : half - 1]
    elif kind == "overflow":
        b *= 32
        b[:, half:] *= -1
    elif kind == "nan" and a.size:
        a[0, m // 2, half] = np.nan
    return a, b, c
