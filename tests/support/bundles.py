"""Reads a bundle as docs/format.md says, with libzstd and no code of gemmrepro's."""

import ctypes
import struct

HEADER = struct.Struct("<II12sHH4HIIQQ")


def decompress(frames, size):
    zstd = ctypes.CDLL("libzstd.so.1")
    zstd.ZSTD_decompress.restype = ctypes.c_size_t
    out = ctypes.create_string_buffer(size)
    assert (
        zstd.ZSTD_decompress(out, ctypes.c_size_t(size), frames, ctypes.c_size_t(len(frames)))
        == size
    )
    return out.raw


def read_operands(path, manifest):
    """Each operand's bytes by its role. `manifest` is as `inspect --json` prints it."""
    data = path.read_bytes()
    offset = HEADER.unpack_from(data)[9]
    plain = decompress(data, offset + sum(x["bytes"] for x in manifest["operands"]))
    result = {}
    for operand in manifest["operands"]:
        result[operand["role"]] = plain[offset : offset + operand["bytes"]]
        offset += operand["bytes"]
    return result
