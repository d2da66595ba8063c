"""Trains with as many DataLoader workers as the first argument says. In step 2 it makes the mistake
that the second names: "kill" or "label"."""

import os
import sys

import torch

workers, mistake = int(sys.argv[1]), sys.argv[2]
torch.manual_seed(0)
model = torch.nn.Sequential(torch.nn.Linear(64, 128), torch.nn.Linear(128, 10)).cuda()
batches = [torch.randn(8 + step, 64) for step in range(6)]
for step, batch in enumerate(torch.utils.data.DataLoader(batches, None, num_workers=workers)):
    labels = torch.zeros(len(batch), dtype=torch.long, device="cuda")
    if step == 2 and mistake == "kill":
        os.kill(os.getpid(), 9)
    if step == 2 and mistake == "label":
        labels[3] = 15
    loss = torch.nn.functional.cross_entropy(model(batch.cuda()), labels)
    loss.backward()
    print(loss.item(), flush=True)
