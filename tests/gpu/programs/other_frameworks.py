"""The same few products in JAX or CuPy."""

import hashlib
import os
import sys

import numpy as np

a = np.random.default_rng(0).standard_normal((3, 96, 80)).astype(np.float32)
if sys.argv[1] == "jax":
    # Keeps XLA to cuBLAS, and to the same algorithm in every run.
    os.environ["XLA_FLAGS"] = "--xla_gpu_enable_triton_gemm=false --xla_gpu_autotune_level=0"
    os.environ["XLA_PYTHON_CLIENT_PREALLOCATE"] = "false"
    import jax.numpy as xp

    to_host = np.asarray
else:
    import cupy as xp

    to_host = xp.asnumpy
x, y = xp.asarray(a), xp.asarray(a.transpose(0, 2, 1).copy())
results = [x[0] @ y[1], x @ y]
print("digest", hashlib.sha256(b"".join(to_host(r).tobytes() for r in results)).hexdigest())
