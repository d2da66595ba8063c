"""Prints in how many batches, of 1 to 640 rows, row 0 has other bits than it has alone."""

import sys

import torch

torch.manual_seed(3)
weight, rows = torch.randn(1536, 6144).bfloat16().cuda(), torch.randn(640, 6144).bfloat16().cuda()
alone = (rows[:1] @ weight.T)[0]
batches = range(1, int(sys.argv[1]) + 1)
print(sum(not torch.equal((rows[:n] @ weight.T)[0], alone) for n in batches))
