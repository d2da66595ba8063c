"""Small PyTorch programs, chosen by name. None knows of gemmrepro."""

import ctypes
import hashlib
import itertools
import os
import sys

import torch
import torch.nn.functional as F


def digest(*tensors):
    data = b"".join(
        t.detach().cpu().contiguous().view(torch.uint8).numpy().tobytes() for t in tensors
    )
    print("digest", hashlib.sha256(data).hexdigest(), flush=True)


def int_mm():
    a = torch.ones(33, 64, dtype=torch.int8, device="cuda")
    torch._int_mm(a, torch.ones(64, 64, dtype=torch.int8, device="cuda"))


def huge_ld():
    wide = torch.empty(8, 2**30 + 8, dtype=torch.half, device="cuda")
    wide[:, :64] = 1
    print((torch.ones(64, 64, dtype=torch.half, device="cuda") @ wide[:, :64].T).sum().item())


def linear_tail():
    a = torch.ones(32, 11528, device="cuda").half()
    print(F.linear(a, a.clone(), torch.zeros(32, device="cuda").half())[0, 0].item())


def tail_among_many():
    torch.manual_seed(0)
    for dtype in (torch.half, torch.bfloat16):
        for i in range(1500):
            m, n, k = (
                (32, 32, 11528) if i == 700 else (8 + i % 50 * 8, 8 + i // 50 * 8, 64 + i % 7 * 64)
            )
            torch.randn(m, k, device="cuda", dtype=dtype) @ torch.randn(
                n, k, device="cuda", dtype=dtype
            ).T
    torch.cuda.synchronize()


def model_with_one_bad_layer():
    """Only the layer that reads 11,528 features meets the dropped tail."""
    torch.manual_seed(0)
    first = [torch.nn.Linear(a, b) for a, b in itertools.pairwise((11528, 32, 512, 256))]
    model = torch.nn.Sequential(*first, _model(), torch.nn.Linear(256, 10)).cuda().half()
    model(torch.randn(1, 32, 11528, device="cuda").half()).float().square().mean().backward()


def small_linear():
    torch.nn.Linear(20, 30).cuda()(torch.randn(128, 20, device="cuda")).sum().item()


def overflow():
    torch.manual_seed(0)
    x = torch.randn(64, 256, device="cuda").half()
    for _ in range(8):
        x = x @ torch.randn(256, 256, device="cuda").half()
    print(x.isfinite().all().item())


def same_memory():
    """Call 3,005 reads a C of NaN, and call 3,006 overflows, in memory that did well before."""
    a, b, c = torch.ones(3, 64, 64, device="cuda").half()
    rows = torch.ones(3064, 64, device="cuda").half()
    for i in range(3000):
        torch.mm(rows[i : i + 64], b, out=c)
    for _ in range(2):
        c.fill_(float("nan")).addmm_(a, b, beta=0)
        c.addmm_(a, b)
    c.fill_(float("nan")).addmm_(a, b)
    c.addmm_(a.fill_(60000), b, beta=0)
    torch.cuda.synchronize()


def late_overflow():
    """Call 41 overflows. It is exactly like those before it, but for its data."""
    a, b, c = torch.ones(3, 64, 64, device="cuda").half()
    for step in range(50):
        torch.mm(a.fill_(60000 if step == 40 else 1), b, out=c)
    torch.cuda.synchronize()


def _model():
    torch.manual_seed(0)
    layer = torch.nn.TransformerEncoderLayer(256, 4, 1024, dropout=0.0, batch_first=True)
    return torch.nn.TransformerEncoder(layer, 4).cuda()


def _fp8_linear(x, weight):
    scales = [t.abs().max().float() / 448 for t in (x, weight)]
    a, b = ((t / s).to(torch.float8_e4m3fn) for t, s in zip((x, weight), scales))
    return [
        torch._scaled_mm(a, b.T, *scales, out_dtype=torch.bfloat16, use_fast_accum=fast)
        for fast in (False, True)
    ]


def training():
    """Under autocast with loss scaling, in TF32, and in FP8 with a hand-written gradient."""
    for dtype in (torch.half, torch.bfloat16, None):
        torch.backends.cuda.matmul.allow_tf32 = dtype is None
        model, scaler = _model(), torch.amp.GradScaler(enabled=dtype == torch.half)
        optimizer = torch.optim.AdamW(model.parameters(), 1e-3)
        for _ in range(15):
            x = torch.randn(8, 64, 256, device="cuda")
            with torch.autocast("cuda", dtype=dtype, enabled=dtype is not None):
                loss = F.mse_loss(model(x).float(), x.flip(1))
            scaler.scale(loss).backward()
            scaler.step(optimizer)
            scaler.update()
            optimizer.zero_grad()
    weight, target = torch.randn(2, 512, 4096, device="cuda")
    for _ in range(15):
        x = torch.randn(1024, 4096, device="cuda")
        error = _fp8_linear(x, weight)[0].float() - x @ target.T
        weight -= 1e-4 * _fp8_linear(error.T.contiguous(), x.T.contiguous())[1].float()
    digest(weight)


def graphs():
    model, x = _model().eval(), torch.randn(8, 64, 256, device="cuda")
    with torch.no_grad():
        stream = torch.cuda.Stream()
        with torch.cuda.stream(stream):
            eager = model(x)
        stream.synchronize()
        graph = torch.cuda.CUDAGraph()
        with torch.cuda.graph(graph):
            y = model(x) @ torch.ones(256, 40, device="cuda")
        graph.replay()
    digest(eager, y)


def ranks():
    import torch.distributed as dist

    dist.init_process_group("gloo")
    torch.manual_seed(int(os.environ["RANK"]))
    x = torch.randn(64 + 8 * dist.get_rank(), 64, device="cuda")
    digest(x @ x.T)
    try:
        int_mm()
    except RuntimeError:
        dist.barrier()


def embedding(create_first=True):
    table, layer = torch.nn.Embedding(10, 256).cuda(), torch.nn.Linear(256, 617).cuda()
    good, bad = torch.tensor([[1, 2], [1, 99]], device="cuda")
    with torch.no_grad():
        if create_first:
            layer(table(good))
        x = table(bad)
        # The fault arrives before the next GEMM, as it does behind the rest of a real model. The
        # wait goes through the driver, because PyTorch's own would raise the error here.
        ctypes.CDLL("libcuda.so.1").cuCtxSynchronize()
        print(layer(x).sum().item())


def embedding_before_create():
    embedding(create_first=False)


if __name__ == "__main__":
    globals()[sys.argv[1]]()
