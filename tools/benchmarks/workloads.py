"""The PyTorch jobs that training_step.py times. Each function returns one that takes a step."""

import itertools
import random
from collections.abc import Callable, Iterator, Sequence
from typing import TypeVar

import torch

Step = Callable[[], None]
T = TypeVar("T")


def _training_step(batches: Iterator[torch.Tensor]) -> Step:
    layer = torch.nn.TransformerEncoderLayer(256, 4, 1024, batch_first=True)
    model = torch.nn.TransformerEncoder(layer, 4).cuda()
    optimizer = torch.optim.AdamW(model.parameters(), lr=1e-4)

    def step() -> None:
        batch, target = next(batches)
        optimizer.zero_grad()
        torch.nn.functional.mse_loss(model(batch), target).backward()
        optimizer.step()
        torch.cuda.synchronize()

    return step


def _shuffled(items: Sequence[T]) -> Iterator[T]:
    return iter(random.Random(0).sample(items, len(items)))


def fixed_shapes() -> Step:
    return _training_step(itertools.repeat(torch.randn(2, 8, 64, 256, device="cuda")))


def new_lengths() -> Step:
    """No length comes twice."""
    data = torch.randn(2, 1, 4096, 256, device="cuda")
    return _training_step(data[:, :, :length] for length in _shuffled(range(16, 1600)))


class _Block(torch.nn.Module):  # type: ignore[misc]
    def __init__(self, width: int) -> None:
        super().__init__()
        self.qkv, self.out = torch.nn.Linear(width, 3 * width), torch.nn.Linear(width, width)
        self.up, self.down = torch.nn.Linear(width, 4 * width), torch.nn.Linear(4 * width, width)

    def forward(self, x: torch.Tensor) -> torch.Tensor:
        functional = torch.nn.functional
        heads = self.qkv(functional.layer_norm(x, x.shape[-1:])).unflatten(-1, (3, -1, 128))
        mixed = functional.scaled_dot_product_attention(
            *heads.permute(2, 0, 3, 1, 4), is_causal=True
        )
        x = x + self.out(mixed.transpose(1, 2).flatten(2))
        return x + self.down(functional.gelu(self.up(functional.layer_norm(x, x.shape[-1:]))))


def _large_step(lengths: Iterator[int]) -> Step:
    """Four blocks of width 2,048 in bf16, on eight sequences. It is bound by the GPU."""
    # cuDNN's attention would compile a plan for each new length.
    torch.backends.cuda.enable_cudnn_sdp(False)
    with torch.device("cuda"):
        model = torch.nn.Sequential(*(_Block(2048) for _ in range(4))).bfloat16()
        data = torch.randn(8, 1024, 2048).bfloat16()
    optimizer = torch.optim.SGD(model.parameters(), lr=1e-4)

    def step() -> None:
        optimizer.zero_grad()
        model(data[:, : next(lengths)].contiguous()).float().square().mean().backward()
        optimizer.step()
        torch.cuda.synchronize()

    return step


def large() -> Step:
    return _large_step(itertools.repeat(1024))


def large_new_lengths() -> Step:
    """Each length is one less than the last, so that neighbouring steps take equally long."""
    return _large_step(itertools.count(1024, -1))


def generation() -> Step:
    """A step is one `generate()` of 16 tokens. No shape of the KV cache comes twice.

    The prompts are short, so that the host is the bottleneck and no cost hides behind the GPU.
    """
    import transformers

    tokens = 16
    config = transformers.LlamaConfig(
        vocab_size=2000,
        hidden_size=512,
        intermediate_size=1024,
        num_hidden_layers=2,
        num_attention_heads=4,
        max_position_embeddings=512,
    )
    model = transformers.AutoModelForCausalLM.from_config(config, attn_implementation="eager")
    model = model.to("cuda", torch.bfloat16).eval()
    prompts = _shuffled(list(itertools.product(range(1, 17), range(tokens, 400, tokens))))

    def step() -> None:
        prompt = torch.ones(next(prompts), dtype=torch.long, device="cuda")
        lengths = {"min_new_tokens": tokens, "max_new_tokens": tokens}
        model.generate(prompt, attention_mask=prompt, do_sample=False, pad_token_id=0, **lengths)
        torch.cuda.synchronize()

    return step


WORKLOADS = {
    x.__name__: x for x in (fixed_shapes, new_lengths, large, large_new_lengths, generation)
}
