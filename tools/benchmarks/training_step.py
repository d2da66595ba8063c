"""Trains a small transformer on request, answering each line on stdin with "= ANSWER".

steps SECONDS   trains for about that long, and answers with the seconds that a step took
save            has libgemmrepro save the last call, and answers with the bundle's path
"""

import ctypes
import sys
import time
from collections.abc import Callable

import torch


def make_step() -> Callable[[], None]:
    torch.manual_seed(0)
    torch.set_num_threads(1)
    layer = torch.nn.TransformerEncoderLayer(256, 4, 1024, batch_first=True)
    model = torch.nn.TransformerEncoder(layer, 4).cuda()
    optimizer = torch.optim.AdamW(model.parameters(), lr=1e-4)
    batch, target = torch.randn(2, 8, 64, 256, device="cuda")

    def step() -> None:
        optimizer.zero_grad()
        torch.nn.functional.mse_loss(model(batch), target).backward()
        optimizer.step()
        torch.cuda.synchronize()

    return step


def seconds_per_step(step: Callable[[], None], seconds: float) -> float:
    start, steps = time.perf_counter(), 0
    while steps == 0 or time.perf_counter() - start < seconds:
        step()
        steps += 1
    return (time.perf_counter() - start) / steps


def save() -> str:
    path = ctypes.create_string_buffer(4096)
    ctypes.CDLL(None).gemmrepro_save(1, path, ctypes.c_size_t(len(path)))
    return path.value.decode()


def main() -> None:
    step = make_step()
    for line in sys.stdin:
        request, *arguments = line.split()
        answer = save() if request == "save" else seconds_per_step(step, float(arguments[0]))
        print("=", answer, flush=True)


if __name__ == "__main__":
    main()
