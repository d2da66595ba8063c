"""A model of several layers in PyTorch or JAX: layers.py FRAMEWORK [SEED OF LAYER 2] [BATCH]."""

import itertools
import os
import sys

import numpy as np

framework, seed, batch = [*sys.argv[1:], *["2", "16"][len(sys.argv) - 2 :]]
WIDTHS = [64, 128, 8192, 64, 256]
weights = [
    np.random.default_rng(int(seed) if i == 2 else i).standard_normal((n, k), np.float32) / k**0.5
    for i, (k, n) in enumerate(itertools.pairwise(WIDTHS))
]
tokens = np.random.default_rng(9).standard_normal((int(batch), WIDTHS[0]), np.float32)


def model(x, first, second, third, fourth):
    x = abs(x @ first.T)
    x = abs(x @ second.T)  # before
    x = abs(x @ third.T)  # long
    return x @ fourth.T


def in_jax():
    # Keeps XLA to cuBLAS, and to the same algorithm in every run.
    os.environ["XLA_FLAGS"] = "--xla_gpu_enable_triton_gemm=false --xla_gpu_autotune_level=0"
    os.environ["XLA_PYTHON_CLIENT_PREALLOCATE"] = "false"
    import jax

    compiled, arrays = jax.jit(model), [jax.numpy.asarray(x) for x in (tokens, *weights)]
    for _ in range(5):
        compiled(*arrays).block_until_ready()


def in_torch():
    import torch

    x, *layers = (torch.from_numpy(x).half().cuda() for x in (tokens, *weights))
    if framework == "training":
        for _ in range(3):
            model(x, *(w.requires_grad_() for w in layers)).float().square().mean().backward()
            layers = [(w - w.grad / 100).detach() for w in layers]
        return
    model(x, *layers)
    graph = torch.cuda.CUDAGraph()
    with torch.cuda.graph(graph):
        model(x, *layers)
    for launch in range(300):
        x.mul_(-1 if launch == int(os.environ.get("ODD_LAUNCH", "-1")) else 1)
        graph.replay()


(in_jax if framework == "jax" else in_torch)()
