"""Right programs that use streams, graphs and each of PyTorch's allocators, chosen by name. Each
prints a digest of its results."""

import sys
import threading

import torch
from torch_cases import digest


def _model():
    """With a long k, its first layer is split, and so uses the workspace."""
    torch.manual_seed(0)
    layers = [torch.nn.Linear(16384, 64), torch.nn.GELU(), torch.nn.Linear(64, 32)]
    return torch.nn.Sequential(*layers).cuda().half()


def _input(rows=64):
    return torch.randn(rows, 16384, device="cuda").half()


def _train(model, forward, rows):
    for count in rows:
        forward(_input(count)).float().square().mean().backward()
        digest(*(x.grad for x in model.parameters()))
        model.zero_grad()


def _streams():
    """The streams take turns with memory, in each way that PyTorch has of ordering them."""
    model, main = _model(), torch.cuda.current_stream()
    sides = [torch.cuda.Stream() for _ in range(3)]
    total = torch.zeros(64, 64, device="cuda").half()
    for step in range(12):
        x, results = _input(), []
        for side in sides:
            side.wait_stream(main)
            with torch.cuda.stream(side):
                results.append(model(x))
            x.record_stream(side)
        for side in sides:
            main.wait_stream(side)
        sum(y.float().mean() for y in results).backward()
        for side in sides:
            side.wait_stream(main)
            with torch.cuda.stream(side):
                total.addmm_(x, x.T, alpha=1e-4)
            main.wait_stream(side)
        if step % 4 == 3:
            del x, results
            torch.cuda.empty_cache()
    digest(total, *(x.grad for x in model.parameters()))


def _threads():
    model, x, results = _model(), _input(), {}
    torch.cuda.synchronize()

    def work(number):
        with torch.cuda.stream(torch.cuda.Stream()), torch.no_grad():
            results[number] = [model(x) for _ in range(20)][-1].cpu()

    threads = [threading.Thread(target=work, args=(x,)) for x in range(4)]
    for thread in threads:
        thread.start()
    for thread in threads:
        thread.join()
    digest(*(results[x] for x in range(4)))


@torch.no_grad()
def _graphs():
    model, side, captured = _model(), torch.cuda.Stream(), []
    pool = torch.cuda.graph_pool_handle()
    for rows in (64, 32, 16):
        x, graph = _input(rows), torch.cuda.CUDAGraph()
        side.wait_stream(torch.cuda.current_stream())
        with torch.cuda.stream(side):
            model(x)
        side.synchronize()
        with torch.cuda.graph(graph, pool=pool, stream=side):
            y = model(x)
        captured.append((graph, x, y))
    for _ in range(3):
        for graph, x, y in captured:
            x.normal_()
            graph.replay()
            digest(y, model(x))
        _input(4096)
        torch.cuda.empty_cache()


def eager():
    model = _model()
    _train(model, model, (64, 65, 200))
    _streams()
    _threads()
    _graphs()


def compiled():
    model = _model()
    _train(model, torch.compile(model, mode="reduce-overhead"), [64] * 5)


def profiled():
    model = _model()
    with torch.profiler.profile(activities=[torch.profiler.ProfilerActivity.CUDA]) as profile:
        _train(model, model, (64, 65))
        _graphs()
    kernels = [x for x in profile.events() if x.device_type == torch.autograd.DeviceType.CUDA]
    assert kernels
    print("digest of the profile", len(kernels))


if __name__ == "__main__":
    globals()[sys.argv[1]]()
