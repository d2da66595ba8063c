"""A product of ones, whose every element should be k."""

import sys

import torch

k = int(sys.argv[1]) if len(sys.argv) > 1 else 11528
a = torch.ones(32, k, device="cuda").half()
print((a @ a.T)[0, 0].item())
