"""A GEMM's operands, laid out in memory as its call describes them, mistakes included."""

import ctypes

import numpy as np

from . import calls, data
from .datatypes import TYPES, decode, encode, is_complex
from .driver import round_up

# A tensor with a larger extent is copied line by line, not through an image on the host.
_LARGEST_IMAGE = 64 << 20
_PADDING = 0xFF  # NaN in every floating-point type.


class Memory:
    """Allocates the named buffers of one call, applying its `offsets`, `short` and `host`."""

    def __init__(self, driver, owner, call):
        self.driver, self.owner, self.call = driver, owner, call

    def buffer(self, name, size, on_host=False):
        offset = self.call.get("offsets", {}).get(name, 0)
        if on_host or name in self.call.get("host", ()):
            block = np.zeros(size + offset + 256, "u1")
            self.owner.callback(lambda: block)  # Keeps it alive.
            return Buffer(None, round_up(block.ctypes.data, 256) + offset, size)
        if name in self.call.get("short", {}):
            size = max(size - self.call["short"][name], 0)
            return Buffer(self.driver, self.driver.allocate_before_hole(self.owner, size), size)
        return Buffer(self.driver, self.driver.allocate(self.owner, size + offset) + offset, size)

    def pointer_array(self, addresses):
        raw = np.array(addresses, "<u8").view("u1")
        buffer = self.buffer("pointers", raw.size)
        buffer.write(0, raw)
        return buffer.address


class Buffer:
    """Device memory, or host memory if `driver` is None. Bytes past `size` are skipped."""

    def __init__(self, driver, address, size):
        self.driver, self.address, self.size = driver, address, size

    def write(self, offset, raw):
        raw = raw[: max(self.size - offset, 0)]
        if self.driver:
            self.driver.write(self.address + offset, raw)
        else:
            ctypes.memmove(self.address + offset, raw.tobytes(), raw.size)

    def read(self, offset, size):
        present = min(size, max(self.size - offset, 0))
        raw = np.zeros(size, "u1")
        if self.driver:
            raw[:present] = self.driver.read(self.address + offset, present)
        else:
            ctypes.memmove(raw.ctypes.data, self.address + offset, present)
        return raw


class Tensor:
    """A batch of matrices or vectors in a buffer, from values of shape (batch, lines, width).

    `packed` is the initial contents without gaps, in the shape (batch, planes, lines, bytes).
    `ld` and `stride` count elements; where they would make data overlap, the storage is roomier.
    """

    def __init__(self, memory, name, values, type_name, ld=0, stride=None, **layout):
        self.type = type_name
        self.planes = 2 if layout.get("planar") else 1
        batch, lines, self.width = values.shape
        step = TYPES[type_name].size // self.planes
        raw = encode(values, type_name).reshape(batch, lines, self.width, self.planes, step)
        self.packed = np.moveaxis(raw, 3, 1).reshape(batch, self.planes, lines, self.width * step)

        pitch = max(ld, self.width) * step
        matrix = (lines - 1) * pitch + self.width * step if lines and self.width else 0
        self.stride = round_up(matrix, 256) if stride is None else max(stride, 0) * step
        plane = max(batch - 1, 0) * self.stride + matrix
        self.plane_offset = round_up(plane, 256) * (self.planes - 1)
        self._extent = self.plane_offset + plane
        self._strides = (self.stride, self.plane_offset, pitch, 1)
        self.buffer = memory.buffer(name, self._extent, layout.get("on_host", False))
        self.address = self.buffer.address
        self._upload()

    def _view(self, image):
        return np.lib.stride_tricks.as_strided(image, self.packed.shape, self._strides)

    def _lines(self):
        for index in np.ndindex(*self.packed.shape[:3]):
            yield index, sum(i * step for i, step in zip(index, self._strides))

    def _upload(self):
        if self._extent > _LARGEST_IMAGE:
            for index, offset in self._lines():
                self.buffer.write(offset, self.packed[index])
            return
        image = np.full(self._extent, _PADDING, "u1")
        self._view(image)[...] = self.packed
        self.packed = self._view(image).copy()  # Batches that share memory share values.
        self.buffer.write(0, image)

    def download(self):
        """The present contents, in the form of `packed`."""
        if self._extent <= _LARGEST_IMAGE:
            return self._view(self.buffer.read(0, self._extent)).copy()
        packed = np.empty_like(self.packed)
        for index, offset in self._lines():
            packed[index] = self.buffer.read(offset, packed.shape[3])
        return packed

    def values(self, packed):
        batch, planes, lines, _ = packed.shape
        size = TYPES[self.type].size
        raw = packed.reshape(batch, planes, lines, self.width, size // planes)
        return decode(np.moveaxis(raw, 1, 3).reshape(batch, lines, self.width, size), self.type)

    def matrix_addresses(self):
        return [self.address + i * self.stride for i in range(len(self.packed))]


def reorient(gemm, name, values):
    """Turns op(X) into X's lines in memory, or back."""
    op = calls.operation(gemm.get("trans" + name, "N"))
    values = values.conj() if op == 2 else values
    return values if bool(op) != calls.is_row_major(gemm) else values.swapaxes(1, 2)


def scalar(gemm, name):
    value = complex(*gemm[name]) if isinstance(gemm[name], (list, tuple)) else gemm[name]
    return value if is_complex(gemm["scale_type"]) else value.real


def aux_layout(gemm):
    """The aux operand's leading dimension and batch stride: in bits for a mask, else elements."""
    ld = round_up(max(gemm["m"], 1), 128 if gemm["epilogue"] & (calls.RELU | calls.DRELU) else 8)
    return ld, ld * max(gemm["n"], 0)


def _scale_count(mode, outer, k):
    blocks = -(-k // 128)
    counts = {3: outer, 4: outer * blocks, 5: round_up(blocks, 4) * -(-outer // 128)}
    return counts.get(mode, round_up(outer, 128) * round_up(k, 64) // 64) if mode else 1


def _matrices(memory, rng, gemm):
    a, b, c = data.matrices(rng, gemm)
    tensors = {}
    for name, values in zip("abcd", (a, b, c, np.zeros(c.shape))):
        if name == "b" and gemm.get("same_ab"):
            tensors["b"] = tensors["a"]
        elif name == "d" and gemm.get("in_place"):
            tensors["d"] = tensors["c"]
        else:
            stride = None if gemm.get("pointer_array") else gemm["stride_" + name]
            lines = reorient(gemm, name, values)
            type_name, ld, planar = gemm[name + "_type"], gemm["ld" + name], gemm.get("planar")
            tensors[name] = Tensor(memory, name, lines, type_name, ld, stride, planar=planar)
    return tensors


def create(memory, rng, gemm):
    """Every operand of one completed GEMM, by name."""
    tensors = _matrices(memory, rng, gemm)
    batch, m, n, k = (max(gemm[key], 1) for key in ("batch", "m", "n", "k"))
    mode, epilogue = gemm["pointer_mode"], gemm["epilogue"]

    def add(name, values, type_name, *layout, **options):
        tensors[name] = Tensor(memory, name, values, type_name, *layout, **options)

    for name, is_vector, on_host in (
        ("alpha", mode >= 2, mode == 0),
        ("beta", mode == 2, mode not in (1, 2)),
    ):
        factors = 1 + np.arange(m if is_vector else 1) % 3 / 4
        add(name, scalar(gemm, name) * factors[None, None], gemm["scale_type"], on_host=on_host)

    if epilogue & (calls.BIAS | calls.BGRAD | calls.BGRADA | calls.BGRADB):
        shape = (batch, 1, n if epilogue & calls.BGRADB else m)
        storage = gemm["bias_storage"]
        values = data.draw(rng, shape, storage, "ones" if gemm.get("data") == "ones" else "normal")
        add("bias", values, storage, 0, gemm.get("bias_stride", 0))
    if epilogue & calls.AUX:
        ld, stride = aux_layout(gemm)
        if epilogue & (calls.RELU | calls.DRELU):
            add("aux", rng.randint(-128, 128, (batch, n, ld // 8)), "i8", 0, stride // 8)
        else:
            aux_type = gemm.get("aux_type", gemm["d_type"])
            add("aux", data.draw(rng, (batch, n, ld), aux_type), aux_type, 0, stride)
    for name, scale_mode in sorted(gemm["scales"].items()):
        count = _scale_count(scale_mode, m if name == "a" else n, k) * (batch if scale_mode else 1)
        add(name + "_scale", rng.uniform(0.5, 1.25, (1, 1, count)), "f32")
    if gemm.get("amax"):
        add("amax", np.zeros((1, 1, 1)), "f32")
    return tensors
