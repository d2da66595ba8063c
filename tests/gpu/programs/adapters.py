"""Two steps of a model whose forward and backward passes each meet the dropped tail."""

import sys

import torch

TAIL = 11528


class Adapter(torch.nn.Module):
    def __init__(self, features):
        super().__init__()
        self.lora_A = torch.nn.Linear(features, 32, bias=False)

    def forward(self, x):
        return self.lora_A(x).float().square().mean()  # forward


class Model(torch.nn.Module):
    def __init__(self):
        super().__init__()
        self.layers = torch.nn.ModuleList([Adapter(TAIL), Adapter(512)])

    def forward(self, wide, long):
        return self.layers[0](wide) + self.layers[1](long)


torch.manual_seed(0)
model = Model().cuda().bfloat16()
if "watch" in sys.argv:
    import gemmrepro

    gemmrepro.watch(model)
for rows, tokens in ((8, 64), (32, TAIL)):
    inputs = [torch.randn(x, device="cuda").bfloat16() for x in ((rows, TAIL), (tokens, 512))]
    model(*inputs).backward()  # backward
torch.cuda.synchronize()
