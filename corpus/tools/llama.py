"""A small Llama-style decoder: RMS norm, rotary embeddings, grouped heads and a KV cache."""

import torch
from torch import nn
from torch.nn import functional

WIDTH, HEADS, SHARED_HEADS, HEAD, CONTEXT, VOCABULARY = 64, 8, 2, 8, 32, 100


def rotated(x: torch.Tensor, angles: torch.Tensor) -> torch.Tensor:
    first, second = x.chunk(2, dim=-1)
    return x * angles.cos() + torch.cat((-second, first), dim=-1) * angles.sin()


class Block(nn.Module):
    def __init__(self) -> None:
        super().__init__()
        self.norms = nn.ModuleList(nn.RMSNorm(WIDTH, eps=1e-5) for _ in range(2))
        self.qkv = nn.Linear(WIDTH, (HEADS + 2 * SHARED_HEADS) * HEAD, bias=False)
        self.out = nn.Linear(HEADS * HEAD, WIDTH, bias=False)
        self.gate_and_up = nn.Linear(WIDTH, 6 * WIDTH, bias=False)
        self.down = nn.Linear(3 * WIDTH, WIDTH, bias=False)
        for name in ("keys", "values"):  # As if earlier tokens had filled them.
            self.register_buffer(name, torch.randn(1, SHARED_HEADS, CONTEXT, HEAD))

    def forward(self, x: torch.Tensor, places: torch.Tensor, angles: torch.Tensor) -> torch.Tensor:
        heads = self.qkv(self.norms[0](x)).unflatten(-1, (-1, HEAD)).transpose(1, 2)
        q, k, v = heads.split([HEADS, SHARED_HEADS, SHARED_HEADS], dim=1)
        self.keys.index_copy_(2, places, rotated(k, angles))
        self.values[:, :, places] = v
        is_earlier = torch.arange(CONTEXT) <= places[:, None]
        attended = functional.scaled_dot_product_attention(
            rotated(q, angles), self.keys, self.values, is_earlier, enable_gqa=True
        )
        x = x + self.out(attended.transpose(1, 2).flatten(2))
        gate, up = self.gate_and_up(self.norms[1](x)).chunk(2, dim=-1)
        return x + self.down(functional.silu(gate) * up)


class Decoder(nn.Module):
    def __init__(self) -> None:
        super().__init__()
        self.embedding = nn.Embedding(VOCABULARY, WIDTH)
        self.blocks = nn.ModuleList(Block() for _ in range(2))
        self.norm = nn.RMSNorm(WIDTH, eps=1e-5)
        self.head = nn.Linear(WIDTH, VOCABULARY, bias=False)
        self.head.weight = self.embedding.weight

    def forward(self, tokens: torch.Tensor, places: torch.Tensor) -> tuple[torch.Tensor, ...]:
        frequencies = 10000 ** -(torch.arange(0, HEAD, 2) / HEAD)
        angles = torch.outer(places.float(), frequencies).repeat(1, 2)
        x = self.embedding(tokens)
        for block in self.blocks:
            x = block(x, places, angles)
        logits = self.head(self.norm(x))
        return logits, logits[:, -1].argmax(-1)


def example() -> tuple[nn.Module, list[torch.Tensor], tuple[dict[int, object], ...]]:
    """The module, five tokens from place 7 on, and the sizes that are to stay open."""
    torch.manual_seed(0)
    length = torch.export.Dim("length", max=CONTEXT)
    inputs = [torch.randint(VOCABULARY, (1, 5)), torch.arange(7, 12)]
    return Decoder(), inputs, ({1: length}, {0: length})
