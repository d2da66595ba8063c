"""cuBLAS's element types, and conversion between them and float64 or complex128 arrays."""

from typing import NamedTuple

import numpy as np


class Type(NamedTuple):
    code: int  # cudaDataType
    size: int
    part: str  # The real type of which a complex one holds two; otherwise the type itself.


TYPES = {
    "f32": Type(0, 4, "f32"),
    "f64": Type(1, 8, "f64"),
    "f16": Type(2, 2, "f16"),
    "bf16": Type(14, 2, "bf16"),
    "i8": Type(3, 1, "i8"),
    "i32": Type(10, 4, "i32"),
    "e4m3": Type(28, 1, "e4m3"),
    "e5m2": Type(29, 1, "e5m2"),
    "c32": Type(4, 8, "f32"),
    "c64": Type(5, 16, "f64"),
    "c16": Type(6, 4, "f16"),
    "cbf16": Type(15, 4, "bf16"),
    "ci8": Type(7, 2, "i8"),
}
FP8 = ("e4m3", "e5m2")
_NATIVE = {"f16": "<f2", "f32": "<f4", "f64": "<f8", "i8": "i1", "i32": "<i4"}


def is_complex(name):
    return TYPES[name].part != name


def is_integer(name):
    return TYPES[name].part in ("i8", "i32")


def _fp8_values(name):
    """The value of each of the 256 codes."""
    codes = np.arange(128)
    if name == "e5m2":
        positive = (codes << 8).astype("<u2").view("<f2").astype(float)
    else:
        exponent = np.maximum(codes >> 3, 1)
        positive = np.where(
            codes == 127, np.nan, (codes - 8 * exponent + 8) * 2.0 ** (exponent - 10)
        )
    return np.concatenate([positive, -positive])


def _encode_fp8(values, name):
    table = _fp8_values(name)[:128]
    finite = table[np.isfinite(table)]
    codes = np.searchsorted((finite[1:] + finite[:-1]) / 2, np.abs(values))
    return np.where(np.isnan(values), 127, codes + 128 * (values < 0)).astype("u1")


@np.errstate(all="ignore")
def encode(values, name):
    """Rounds to the type. The result has one more axis, which holds each element's bytes."""
    values = np.asarray(values)
    if is_complex(name):
        parts = [encode(part, TYPES[name].part) for part in (values.real, values.imag)]
        return np.concatenate(parts, axis=-1)
    flat = values.astype(float).ravel()
    if name in FP8:
        raw = _encode_fp8(flat, name)
    elif name == "bf16":
        bits = flat.astype("<f4").view("<u4")
        raw = ((bits + 0x7FFF + (bits >> 16 & 1)) >> 16).astype("<u2")
    elif is_integer(name):
        limits = np.iinfo(_NATIVE[name])
        raw = np.clip(np.rint(np.nan_to_num(flat)), limits.min, limits.max).astype(_NATIVE[name])
    else:
        raw = flat.astype(_NATIVE[name])
    return raw.view("u1").reshape((*values.shape, TYPES[name].size))


@np.errstate(all="ignore")
def decode(raw, name):
    """The inverse of `encode`."""
    if is_complex(name):
        real, imaginary = (decode(part, TYPES[name].part) for part in np.split(raw, 2, axis=-1))
        return np.stack([real, imaginary], axis=-1).view(complex)[..., 0]
    raw = np.ascontiguousarray(raw)
    if name in FP8:
        values = _fp8_values(name)[raw]
    elif name == "bf16":
        values = (raw.view("<u2").astype("<u4") << 16).view("<f4")
    else:
        values = raw.view(_NATIVE[name])
    return values[..., 0].astype(float, order="C")
