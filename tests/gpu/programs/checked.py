"""Programs for --guard, --verify and --nan. The first argument names one."""

import sys
import time

import torch
import torch.nn.functional as F

torch.manual_seed(0)


def graphed(function):
    graph = torch.cuda.CUDAGraph()
    with torch.cuda.graph(graph):
        result = function()
    return graph, result


def tail_in_graph():
    a = torch.ones(32, 11528, device="cuda").half()
    a[:, :512] @ a[:, :512].T
    graph, product = graphed(lambda: a @ a.T)
    graph.replay()
    print(product[0, 0].item())


def tail_in_fp8():
    """Prints at how many lengths the last terms are lost."""
    one, wrong = torch.ones((), device="cuda"), 0
    for k in range(16 * 1024, 72 * 1024, 16 * 3):
        a = torch.zeros(32, k, device="cuda")
        a[:, -32:] = 1
        a = a.to(torch.float8_e4m3fn)
        wrong += not (torch._scaled_mm(a, a.T, one, one, out_dtype=torch.bfloat16) == 32).all()
    print(wrong)


def tail_in_cupy():
    import cupy

    a = cupy.ones((32, 11528), dtype=cupy.float16)
    print(float((a @ a.T)[0, 0]))


def nan_in_graph():
    x, w = torch.randn(64, 256, device="cuda").half(), torch.randn(256, 128, device="cuda").half()
    x @ w
    graph, product = graphed(lambda: x @ w)
    for step in range(int(sys.argv[2])):
        x.normal_(std=8000 if step == 7 else 1)
        graph.replay()
        product.sum().item()


def nan_after_a_mask():
    attention = torch.nn.MultiheadAttention(128, 4, batch_first=True).cuda()
    x = torch.randn(4, 64, 128, device="cuda")
    mask = torch.nn.Transformer.generate_square_subsequent_mask(64, device="cuda")
    assert attention(x, x, x, attn_mask=mask)[0].isfinite().all()
    ((x[0] / 0 * 0) @ x[1].T).sum().item()  # lasts


def nan_after_loss_scaling():
    sizes = (128, 256, 192, 64)
    model = torch.nn.Sequential(*(torch.nn.Linear(*sizes[i : i + 2]) for i in range(3))).cuda()
    optimizer, scaler = (
        torch.optim.SGD(model.parameters(), 1e-3),
        torch.amp.GradScaler(init_scale=2**32),
    )
    for step in range(400):
        if step == 200:
            model[1].weight.data[0, 0] = float("nan")
        with torch.autocast("cuda", torch.half):
            loss = model(torch.randn(8 + step, 128, device="cuda")).float().square().mean()
        scaler.scale(loss).backward()
        scaler.step(optimizer)
        scaler.update()
        optimizer.zero_grad()


def racing_producer():
    """The second argument is what A holds until the producer writes it."""
    a, b = torch.ones(2, 2048, 2048, device="cuda")
    side = torch.cuda.Stream()
    for turn in range(1, 31):
        a.fill_(float(sys.argv[2]))
        torch.cuda.synchronize()
        with torch.cuda.stream(side):
            torch.cuda._sleep(turn * 50_000)
            a.fill_(turn)  # writes
        a @ b
        torch.cuda.synchronize()


def freed_while_in_use():
    w, busy = (
        torch.randn(1024, 1024, device="cuda").bfloat16(),
        torch.randn(8192, 8192, device="cuda"),
    )
    side = torch.cuda.Stream()
    for _ in range(6):
        x = torch.randn(8192, 1024, device="cuda").bfloat16()
        want = x @ w
        side.wait_stream(torch.cuda.current_stream())
        with torch.cuda.stream(side):
            for _ in range(100):
                busy.sin_()
            got = x @ w
        del x  # With no record_stream(), the next tensor takes its memory.
        torch.full((8192, 1024), 7.0, device="cuda", dtype=torch.bfloat16)
        torch.cuda.synchronize()
        print("right" if torch.equal(got, want) else "wrong")


def _awkward(rows, cols, turn, dtype):
    x = torch.randn(rows, cols, device="cuda")
    reach = {torch.half: 4, torch.float64: 20}.get(dtype, 12)
    if turn % 3 == 1:
        x *= 2.0 ** torch.randint(-reach, reach // 2, (rows, 1), device="cuda")
    if turn % 3 == 2:
        x += 30
    return x.to(dtype)


def _products(turn):
    """Ill-scaled and cancelling data in each type."""
    m, n, k = 32 + turn % 7 * 48, 48 + turn % 5 * 80, 64 + turn % 11 * 192
    for dtype in (torch.half, torch.bfloat16, torch.float32, torch.float64):
        a, b = _awkward(m, k, turn, dtype), _awkward(n, k, turn // 3, dtype)
        if turn % 2:
            a[:, k // 2 :], b[:, k // 2 :] = a[:, : k // 2], -b[:, : k // 2]
        F.linear(a, b, b[:, 0].contiguous())
        (a.T @ a[:, :40]).addmm_(b.T, b[:, :40], beta=0.5)
        torch.bmm(a.view(4, -1, k), b.view(4, -1, k).mT)
    a8, b8 = (x.clamp(-400, 400).to(torch.float8_e4m3fn) for x in (a.float(), b.float()))
    scale = torch.full((), 0.37, device="cuda")
    torch._scaled_mm(a8, b8.T, scale, scale, out_dtype=torch.bfloat16, use_fast_accum=turn % 4 < 2)
    torch._int_mm(a.clamp(-127, 127).to(torch.int8), b.clamp(-127, 127).to(torch.int8).T)
    if turn % 16 == 0:
        torch.complex(a, a).to(torch.cfloat) @ torch.complex(b, -b).to(torch.cfloat).T


def healthy_work():
    """Trains and infers in every type, for as many seconds as the second argument says."""
    layer = torch.nn.TransformerEncoderLayer(256, 4, 1024, dropout=0.0, batch_first=True)
    model = torch.nn.TransformerEncoder(layer, 4).cuda()
    optimizer, scaler = (
        torch.optim.AdamW(model.parameters(), 1e-3, fused=True),
        torch.amp.GradScaler(),
    )
    start, turn = time.monotonic(), 0
    while time.monotonic() - start < float(sys.argv[2]):
        dtype = (torch.half, torch.bfloat16, None, None)[turn % 4]
        torch.backends.cuda.matmul.allow_tf32 = turn % 4 == 2
        x = torch.randn(4, 16 + turn % 97, 256, device="cuda")
        with torch.autocast("cuda", dtype=dtype, enabled=dtype is not None):
            loss = F.mse_loss(model.train()(x).float(), x.flip(1))
        scaler.scale(loss).backward()
        scaler.step(optimizer)
        scaler.update()
        optimizer.zero_grad()
        with torch.no_grad():
            _products(turn)
            if turn % 8 == 0:
                model.eval()(x)
        turn += 1


globals()[sys.argv[1]]()
