"""Programs that fault on the GPU, chosen by name. A comment marks the line that is to blame."""

import sys

import torch
import torch.nn.functional as F

WORDS = 2000


def _train(mistake):
    torch.manual_seed(0)
    table = torch.nn.Embedding(WORDS, 256).cuda()
    layer = torch.nn.TransformerEncoderLayer(256, 4, 512, dropout=0.0, batch_first=True)
    body = torch.nn.Sequential(layer, torch.nn.Linear(256, WORDS)).cuda()
    optimizer = torch.optim.AdamW([*table.parameters(), *body.parameters()], 1e-3)
    batches = [torch.randint(WORDS, (4, 40 + 9 * step)) for step in range(5)]
    for step, batch in enumerate(torch.utils.data.DataLoader(batches, None, num_workers=2)):
        tensors = {"token": batch.cuda(), "label": batch.cuda()}
        if step == 2:
            tensors[mistake][3, 17] = WORDS + 5
        hidden = table(tensors["token"])  # token
        logits = body(hidden).flatten(0, 1)
        loss = F.cross_entropy(logits, tensors["label"].flatten())  # label
        loss.backward()
        optimizer.step()
        print(loss.item(), flush=True)


def token():
    _train("token")


def label():
    _train("label")


def five_lines():
    x = torch.randn(64, 64, device="cuda")
    good, bad = torch.tensor([[1, 2], [1, 99]], device="cuda")
    for third in (good, good, bad):
        x = x @ x / 8
        x[good].sum()
        x[good].sum()
        x[third].sum()  # five_lines
        x[good].sum()
        x[good].sum()
    print((x @ x).sum().item())


def triton_kernel():
    import triton
    import triton.language as tl

    @triton.jit
    def poke(address, offset):
        tl.store(address + offset, 1.0)

    x = torch.randn(64, 64, device="cuda")
    for offset in (3, 1 << 40):
        x = x @ x / 8
        poke[(1,)](x, offset)  # triton_kernel
        x = x.relu()
    print((x @ x).sum().item())


def cupy_kernel():
    import cupy

    source = 'extern "C" __global__ void poke(float* x, long long at) { x[at] = 1; }'
    poke, x = cupy.RawKernel(source, "poke"), cupy.ones((64, 64), cupy.float32)
    for offset in (3, 1 << 40):
        x = x @ x / 8
        poke((1,), (1,), (x, cupy.int64(offset)))  # cupy_kernel
        x = x + 1
    print((x @ x).sum().item())


def five_stores():
    """Each kernel has ended by the time that its store is found to be bad."""
    import cupy

    source = 'extern "C" __global__ void poke(float* x, long long at) { x[at] = 1; }'
    poke, x = cupy.RawKernel(source, "poke"), cupy.ones((64, 64), cupy.float32)
    good, bad = ((x, cupy.int64(offset)) for offset in (3, 1 << 40))
    poke((1,), (1,), good)
    poke((1,), (1,), good)
    poke((1,), (1,), bad)  # five_stores
    poke((1,), (1,), good)
    poke((1,), (1,), good)
    print((x @ x).sum().item())


def in_graph():
    x, rows = torch.randn(64, 64, device="cuda"), torch.arange(64, device="cuda")
    graph = torch.cuda.CUDAGraph()
    (x @ x)[rows].sum().item()
    with torch.cuda.graph(graph):
        y = (x @ x)[rows] @ x
    graph.replay()
    rows[5] = 64
    graph.replay()  # in_graph
    print(y.sum().item())


def freed_under_graph():
    x, weight = torch.randn(8, 4096, device="cuda"), torch.randn(4096, 4096, device="cuda")
    graph = torch.cuda.CUDAGraph()
    (x @ weight).sum().item()
    with torch.cuda.graph(graph):
        y = x @ weight
    del weight
    torch.cuda.empty_cache()  # freed_under_graph
    graph.replay()
    print(y.sum().item())


if __name__ == "__main__":
    globals()[sys.argv[1]]()
