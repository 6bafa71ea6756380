"""Small modules of torch.nn, one for each family of ops, as users would export them."""

from collections.abc import Callable
from typing import Any

import torch
from torch import nn
from torch.nn import functional as f


class Function(nn.Module):
    def __init__(self, body: Callable[..., Any]) -> None:
        super().__init__()
        self.body = body

    def forward(self, x: torch.Tensor) -> object:
        return self.body(x)


def resizes(x: torch.Tensor) -> list[torch.Tensor]:
    smooth = {3: ["linear"], 4: ["bilinear", "bicubic"], 5: ["trilinear"]}
    results = []
    for y in (x[:, :, 0, 0], x[:, :, 0], x):
        for mode in ["nearest", "nearest-exact", "area", *smooth[y.dim()]]:
            results += [f.interpolate(y, 7, mode=mode), f.interpolate(y, None, 1.5, mode)]
        results += [f.interpolate(y, 4, mode=m, align_corners=True) for m in smooth[y.dim()]]
    return results + [f.interpolate(x[0], 3, mode=m, antialias=True) for m in smooth[4]]


def selections(x: torch.Tensor) -> list[Any]:
    order = x.argsort(-1)
    top = x.topk(2, 0)
    return [
        *(x.gather(1, order), x.scatter(1, order, x), x.scatter_add(1, order // 2, x), *top),
        *(x[top.indices[0], 1:], x[:, order[0]], x.index_select(1, order[1]), *x.sort(0)),
        *(x.cumsum(1), x.flip(0), x.roll(2, 1), x.tril(), x.triu(1), x.diagonal(), *x.max(1)),
        *(torch.stack(x.unbind(0), 1), x.repeat_interleave(2, 0), x.norm(dim=1), x.std(0)),
        *(torch.einsum("ij,kj,kl->il", x, x, x), x.log_softmax(1), x.logsumexp(0), x.prod(1)),
        *((x > 0).all(1), (x > 1).any(), x.min(), x.square(), f.normalize(x), f.glu(x)),
    ]


def activations() -> nn.Module:
    kinds = [nn.GELU, nn.ELU, nn.SELU, nn.CELU, nn.LeakyReLU, nn.PReLU, nn.Softplus, nn.Mish]
    kinds += [nn.ReLU6, nn.Hardtanh, nn.LogSigmoid, nn.Softsign, nn.Tanhshrink, nn.SiLU]
    layers = [layer for kind in kinds for layer in (nn.Linear(6, 6), kind())]
    return nn.Sequential(*layers, nn.GELU("tanh"))


def volumes() -> nn.Module:
    return nn.Sequential(
        *(nn.Conv3d(3, 4, 3, padding="same"), nn.BatchNorm3d(4), nn.MaxPool3d(2, 1, 1)),
        *(nn.ConvTranspose3d(4, 4, 2, 2), nn.InstanceNorm3d(4, affine=True), nn.AvgPool3d(2)),
        *(nn.ReplicationPad3d(1), nn.AdaptiveAvgPool3d(3), nn.GroupNorm(2, 4)),
    )


def images() -> nn.Module:
    return nn.Sequential(
        *(nn.Conv2d(3, 8, 3, padding=1, padding_mode="reflect"), nn.PixelShuffle(2)),
        *(nn.ConvTranspose2d(2, 4, 3, 2, 1, 1, groups=2), nn.InstanceNorm2d(4)),
        *(nn.PixelUnshuffle(2), nn.CircularPad2d(1), nn.AdaptiveMaxPool2d(5)),
        *(nn.Unfold(2), nn.Fold(5, 2), nn.Dropout()),
    )


def signals() -> nn.Module:
    return nn.Sequential(
        *(nn.Conv1d(3, 4, 3, 2), nn.MaxPool1d(2), nn.ConvTranspose1d(4, 4, 4, 3)),
        *(nn.AvgPool1d(2), nn.ReflectionPad1d(2), nn.AdaptiveAvgPool1d(5), nn.LayerNorm(5)),
    )


def examples() -> dict[str, tuple[nn.Module, torch.Tensor]]:
    torch.manual_seed(0)
    return {
        "activations": (activations(), torch.randn(4, 6)),
        "attention": (nn.TransformerEncoderLayer(16, 4, 32), torch.randn(5, 2, 16)),
        "gru": (nn.GRU(6, 8, 2, batch_first=True), torch.randn(2, 5, 6)),
        "images": (images(), torch.randn(2, 3, 6, 7)),
        "lstm": (nn.LSTM(6, 8, 2, bidirectional=True), torch.randn(5, 2, 6)),
        "resizes": (Function(resizes), torch.randn(1, 2, 3, 5, 6)),
        "selections": (Function(selections), torch.randn(6, 6)),
        "signals": (signals(), torch.randn(2, 3, 30)),
        "volumes": (volumes(), torch.randn(2, 3, 4, 5, 6)),
    }
