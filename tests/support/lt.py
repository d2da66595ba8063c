"""Builds the descriptors and arguments of cublasLtMatmul and of the heuristic."""

from ctypes import byref, c_int, c_int8, c_int64, c_uint16, c_uint64, sizeof

from . import calls, operands
from .cublas import CublasError
from .datatypes import TYPES

_POINTER_IDS = {
    "bias": 8,
    "aux": 11,
    "a_scale": 17,
    "b_scale": 18,
    "c_scale": 19,
    "d_scale": 20,
    "amax": 21,
    "aux_scale": 23,
}
_SCALE_MODE_IDS = {"a": 31, "b": 32, "c": 33, "d": 34, "aux": 35}
_CONFIG_IDS = {
    "tile": 1,
    "split_k": 2,
    "reduction": 3,
    "swizzle": 4,
    "custom": 5,
    "stages": 6,
    "inner_shape": 7,
    "cluster_shape": 8,
}
_NOT_SUPPORTED = 15

# Large enough for a cublasLtMatmulHeuristicResult_t, which begins with its algorithm.
_Result = c_uint64 * 12


def _set(cublas, kind, target, attributes):
    for attribute, value in attributes.items():
        cublas.call(f"cublasLt{kind}SetAttribute", target, attribute, byref(value), sizeof(value))


def _describe(cublas, job, kind, arguments, attributes):
    descriptor = cublas.create(f"cublasLt{kind}Create", *arguments)
    job.owner.callback(cublas.call, f"cublasLt{kind}Destroy", descriptor)
    _set(cublas, kind, descriptor, attributes)
    return descriptor


def _matmul_desc(cublas, job):
    call, tensors = job.gemms[0], job.tensors[0]
    attributes = {
        2: c_int(call["pointer_mode"]),
        3: c_int(calls.operation(call["transa"])),
        4: c_int(calls.operation(call["transb"])),
        7: c_int(call["epilogue"]),
    }
    for name, attribute in _POINTER_IDS.items():
        if name in tensors:
            attributes[attribute] = c_uint64(tensors[name].address)
    for name, mode in call["scales"].items():
        if mode:
            attributes[_SCALE_MODE_IDS[name]] = c_int(mode)
    for key, attribute, ctype in (
        ("bias_stride", 10, c_int64),
        ("sm_count_target", 15, c_int),
        ("fast_accum", 25, c_int8),
    ):
        if key in call:
            attributes[attribute] = ctype(call[key])
    for key, attribute in (("aux_type", 22), ("bias_type", 26)):
        if key in call:
            attributes[attribute] = c_int(TYPES[call[key]].code)
    if "aux" in tensors:
        ld, stride = operands.aux_layout(call)
        attributes[12] = c_int64(ld)
        if call["batch"] > 1:
            attributes[13] = c_int64(stride)
    types = (call["compute_type"], TYPES[call["scale_type"]].code)
    return _describe(cublas, job, "MatmulDesc", types, attributes)


def _layout(cublas, job, name):
    call = job.gemms[0]
    order = call.get("order", 0)
    attributes = {1: c_int(order if isinstance(order, int) else calls.is_row_major(call))}
    if call["batch"] != 1:
        attributes[5] = c_int(call["batch"])
    if call.get("pointer_array"):
        attributes[8] = c_int(1)
    elif call["batch"] != 1:
        attributes[6] = c_int64(call["stride_" + name])
    if call.get("planar"):
        attributes[7] = c_int64(job.tensors[0][name].plane_offset)
    shape = (TYPES[call[name + "_type"]].code, *calls.stored_shape(call, name), call["ld" + name])
    return _describe(cublas, job, "MatrixLayout", shape, attributes)


def _bind_heuristic(cublas, job, problem, result):
    call = job.gemms[0]
    attributes = {1: c_uint64(call.get("workspace", 0))}
    if not call.get("default_alignment"):
        for attribute, name in enumerate("abcd", 5):
            bits = job.tensors[0][name].address | 256
            attributes[attribute] = c_int(bits & -bits)
    preference = _describe(cublas, job, "MatmulPreference", (), attributes)
    count = c_int()
    query = cublas.bind(calls.HEURISTIC, *problem, preference, 1, result, byref(count))
    return lambda: query() or (0 if count.value else _NOT_SUPPORTED)


def _algorithm(cublas, job, problem):
    call, algo = job.gemms[0], _Result()
    wanted = call.get("algo")
    if wanted is None:
        return None
    if wanted == "heuristic":
        status = _bind_heuristic(cublas, job, problem, algo)()
        if status:
            raise CublasError(calls.HEURISTIC, status)
        return algo
    types = [TYPES[call[name + "_type"]].code for name in ("scale", *"abcd")]
    cublas.call(
        "cublasLtMatmulAlgoInit", problem[0], call["compute_type"], *types, wanted["id"], algo
    )
    config = {
        _CONFIG_IDS[key]: (c_uint16 if key.endswith("shape") else c_int)(value)
        for key, value in wanted.items()
        if key != "id"
    }
    _set(cublas, "MatmulAlgoConfig", algo, config)
    return algo


def bind(cublas, job):
    """A callable that makes the call and returns its status."""
    call = job.gemms[0]
    handle, desc = cublas.handle(job.device, lt=True), _matmul_desc(cublas, job)
    layouts = {name: _layout(cublas, job, name) for name in "abcd"}
    problem = (handle, desc, *layouts.values())
    if call["entry"] == calls.HEURISTIC:
        return _bind_heuristic(cublas, job, problem, _Result())
    a, b, c, d = ((job.pointer(name), layouts[name]) for name in "abcd")
    beta = None if call["pointer_mode"] == 3 else job.pointer("beta")
    resources = (job.workspace, call.get("workspace", 0), job.stream)
    algo = _algorithm(cublas, job, problem)
    return cublas.bind(
        calls.MATMUL, handle, desc, job.pointer("alpha"), *a, *b, beta, *c, *d, algo, *resources
    )
