#!/usr/bin/env python3
"""Makes corpus/models/tracker.mlmodelc: a small recurrent image model in fp16, with its blob.

Its weights are compressed in three ways, and its pads, slice bounds and shapes lie in the blob
too, as Apple's compiler leaves them.
"""

from pathlib import Path

import coremltools as ct
import torch
from coremltools.optimize import coreml as optimize
from mil_text import Writer
from torch import nn
from torch.nn import functional

MODEL = Path(__file__).resolve().parent.parent / "models" / "tracker.mlmodelc"
CHANNELS = 16
STATE_SIZE = (6, 10)


class Tracker(nn.Module):
    """Attends from a frame's features to a hidden state, and updates that state through gates."""

    def __init__(self) -> None:
        super().__init__()
        self.stem = nn.Conv2d(3, CHANNELS, 3, stride=2, padding=1)
        self.depthwise = nn.Conv2d(CHANNELS, CHANNELS, 5, padding=4, dilation=2, groups=CHANNELS)
        self.mix = nn.Conv2d(CHANNELS, CHANNELS, 1)
        self.query = nn.Linear(CHANNELS, CHANNELS)
        self.gates = nn.Conv2d(2 * CHANNELS, 2 * CHANNELS, 3, padding=1)
        self.head = nn.Conv2d(CHANNELS, 1, 3, padding=1)

    def forward(self, image: torch.Tensor, hidden: torch.Tensor) -> tuple[torch.Tensor, ...]:
        fine = self.stem(image).relu()
        fine = fine + self.mix(self.depthwise(fine).relu())
        coarse = functional.max_pool2d(fine, 2)
        memory = hidden.flatten(2)
        attention = (self.query(coarse.flatten(2).transpose(1, 2)) @ memory / 4).softmax(-1)
        recalled = (memory @ attention.transpose(1, 2)).reshape(1, CHANNELS, *STATE_SIZE)
        gates = self.gates(torch.cat([coarse, recalled], 1))
        keep = gates[:, :CHANNELS].sigmoid()
        hidden = keep * hidden + (1 - keep) * gates[:, CHANNELS:].tanh()
        merged = fine + functional.interpolate(hidden, scale_factor=2.0, mode="bilinear")
        return self.head(merged).sigmoid(), hidden


def main() -> None:
    torch.manual_seed(0)
    module = Tracker().eval()
    for parameter in module.parameters():
        if parameter.dim() > 1:
            nn.init.kaiming_normal_(parameter, nonlinearity="linear")
    inputs = {"image": torch.randn(1, 3, 24, 40), "hidden": torch.randn(1, CHANNELS, *STATE_SIZE)}
    model = ct.convert(
        torch.jit.trace(module, tuple(inputs.values())),
        inputs=[ct.TensorType(name, x.shape) for name, x in inputs.items()],
        outputs=[ct.TensorType("mask"), ct.TensorType("next_hidden")],
        minimum_deployment_target=ct.target.iOS18,
        skip_model_load=True,
    )

    def only(weight: str, config: object) -> object:
        return optimize.OptimizationConfig(op_name_configs={f"{weight}_to_fp16": config})

    int8 = optimize.OpLinearQuantizerConfig(mode="linear", weight_threshold=0)
    int4 = optimize.OpLinearQuantizerConfig(
        dtype="int4", granularity="per_block", block_size=8, weight_threshold=0
    )
    palette = optimize.OpPalettizerConfig(mode="uniform", nbits=4, weight_threshold=0)
    model = optimize.linear_quantize_weights(model, only("gates_weight", int8))
    model = optimize.linear_quantize_weights(model, only("query_weight", int4))
    model = optimize.palettize_weights(model, only("mix_weight", palette))

    writer = Writer(MODEL)
    writer.add("main", model._mil_program.functions["main"])
    writer.close()


if __name__ == "__main__":
    main()
