"""What a job's outputs should be, computed by numpy in double precision."""

import numpy as np

from . import calls
from .datatypes import TYPES, decode, encode
from .operands import reorient

_ROUNDOFF = {
    "f64": 2**-53,
    "f32": 2**-24,
    "f16": 2**-11,
    "bf16": 2**-8,
    "e4m3": 2**-4,
    "e5m2": 2**-3,
}
_FLOOR = {"f16": 2**-21, "e4m3": 2**-9, "e5m2": 2**-16, "i8": 1}
_COMPUTE_ROUNDOFF = {64: 2**-9, 70: 2**-48, 72: 0, 74: 2**-10, 75: 2**-7, 77: 2**-10}


def _gelu(x):
    return 0.5 * x * (1 + np.tanh(np.sqrt(2 / np.pi) * (x + 0.044715 * x**3)))


def _scale(values, mode, outer, k):
    """An input's scales, in a shape that broadcasts over outer x k."""
    i, block, blocks = np.arange(outer)[:, None], np.arange(k) // 128, -(-k // 128)
    index = {0: 0, 3: i, 4: block * outer + i, 5: i // 128 * -(-blocks // 4) * 4 + block}[mode]
    return values.ravel()[index]


def _expected(gemm, tensors):
    """Each output's exact values, in its tensor's layout, with the summed size of their terms."""
    given = {name: tensor.values(tensor.packed) for name, tensor in tensors.items()}
    m, n, k, epilogue = gemm["m"], gemm["n"], gemm["k"], gemm["epilogue"]
    a, b, c = (reorient(gemm, name, given[name]) for name in "abc")
    if "a_scale" in given:
        a = a * _scale(given["a_scale"], gemm["scales"]["a"], m, k)
        b = b * _scale(given["b_scale"], gemm["scales"]["b"], n, k).T
    alpha, beta = (given[name].reshape(-1, 1) for name in ("alpha", "beta"))
    beta = beta * (gemm["pointer_mode"] != 3) * given.get("c_scale", 1)
    bias = given["bias"].swapaxes(1, 2) if epilogue & calls.BIAS else 0
    x = alpha * (a @ b) + beta * c + bias
    size = abs(alpha) * (abs(a) @ abs(b)) + abs(beta * c) + abs(bias)

    outputs = {}
    if epilogue & calls.DRELU:
        bits = np.unpackbits(tensors["aux"].packed[:, 0], axis=2, bitorder="little")
        x, size = np.where(bits[:, :, :m].swapaxes(1, 2), [x, size], 0)
    elif epilogue & calls.DGELU:
        aux = given["aux"][:, :, :m].swapaxes(1, 2)
        x = x * _gelu(aux + 1e-20j).imag / 1e-20  # The derivative, by a complex step.
    elif epilogue & calls.GELU:
        if epilogue & calls.AUX:
            outputs["aux"] = (x.swapaxes(1, 2), size.swapaxes(1, 2))
        x = _gelu(x)
    elif epilogue & calls.RELU:
        x = np.maximum(x, 0)
    for bit, terms, sizes in (
        (calls.BGRAD, x, size),
        (calls.BGRADA, a, abs(a)),
        (calls.BGRADB, b.swapaxes(1, 2), abs(b).swapaxes(1, 2)),
    ):
        if epilogue & bit:
            outputs["bias"] = (terms.sum(2)[:, None], sizes.sum(2)[:, None])
    if "amax" in given:
        outputs["amax"] = (abs(x).max().reshape(1, 1, 1), size.max())
    outputs["d"] = (reorient(gemm, "d", x * given.get("d_scale", 1)), reorient(gemm, "d", size))
    return outputs


@np.errstate(all="ignore")
def wrong_outputs(job):
    """The names of the outputs that rounding cannot explain, after a job has run once."""
    wrong = []
    for gemm, tensors in zip(job.gemms, job.tensors):
        tf32 = gemm.get("math_mode") == 3 and gemm["a_type"] in ("f32", "c32")
        roundoff = _COMPUTE_ROUNDOFF.get(77 if tf32 else gemm["compute_type"], 2**-19)
        for name, (exact, size) in _expected(gemm, tensors).items():
            tensor, part = tensors[name], TYPES[tensors[name].type].part
            actual = tensor.values(tensor.download())[..., : exact.shape[2]]
            rounded = decode(encode(exact, tensor.type), tensor.type)
            bound = 2 * roundoff * size + 3 * _ROUNDOFF.get(part, 0) * abs(exact)
            close = abs(actual - rounded) <= bound + _FLOOR.get(part, 0)
            # Half-precision sums of huge terms overflow on the way, even where they cancel.
            overflows = ~np.isfinite(rounded) | ((gemm["compute_type"] == 64) & (size > 65504))
            if not np.all(close | (overflows & ~np.isfinite(actual))):
                wrong.append(name)
    return wrong
