#!/usr/bin/env python3
"""Writes the models that docs/reference/measurements.md times.

Usage: export_for_bench.py FOLDER [NAME...]
"""

import argparse
import subprocess
import sys
import tempfile
from collections.abc import Callable
from pathlib import Path
from typing import Any

import onnx
import torch
import torchvision
import transformers
from onnxruntime import quantization
from safetensors.torch import save_file

LANGUAGE_MODEL = "HuggingFaceTB/SmolLM2-135M-Instruct"
CONTEXT = 128

Example = tuple[torch.nn.Module, tuple[torch.Tensor, ...]]


class Encoder(torch.nn.Module):
    """Gives the last hidden state alone."""

    def __init__(self, config: transformers.PretrainedConfig) -> None:
        super().__init__()
        self.model = transformers.AutoModel.from_config(config)

    def forward(self, x: torch.Tensor) -> torch.Tensor:
        state: torch.Tensor = self.model(x).last_hidden_state
        return state


def image_model(make: Callable[[], torch.nn.Module]) -> Example:
    """A fresh module's batch norms do nothing, and its activations fade to denormals."""
    module = make()
    for layer in module.modules():
        if isinstance(layer, torch.nn.BatchNorm2d):
            layer.momentum = 1.0
    module.train()(torch.randn(2, 3, 224, 224))
    return module, (torch.randn(1, 3, 224, 224),)


def text_model(config: transformers.PretrainedConfig, tokens: int) -> Example:
    return Encoder(config), (torch.randint(config.vocab_size, (1, tokens)),)


MODELS: dict[str, Callable[[], Example]] = {
    "resnet18": lambda: image_model(torchvision.models.resnet18),
    "resnet50": lambda: image_model(torchvision.models.resnet50),
    "mobilenet_v3": lambda: image_model(torchvision.models.mobilenet_v3_small),
    "bert": lambda: text_model(
        transformers.BertConfig(hidden_size=384, num_hidden_layers=6, intermediate_size=1536), 256
    ),
    # The engine is not tuned on the rest, which show whether its gains carry over.
    "regnet": lambda: image_model(torchvision.models.regnet_y_800mf),
    "efficientnet": lambda: image_model(torchvision.models.efficientnet_b0),
    "vit": lambda: image_model(
        lambda: Encoder(
            transformers.ViTConfig(hidden_size=192, num_attention_heads=3, intermediate_size=768)
        )
    ),
    "gpt2": lambda: text_model(transformers.GPT2Config(n_layer=4, use_cache=False), 128),
}


class OneImage(quantization.CalibrationDataReader):
    def __init__(self, name: str) -> None:
        self.samples = iter([{name: torch.randn(1, 3, 224, 224).numpy()}])

    def get_next(self) -> dict[str, Any] | None:
        return next(self.samples, None)


def quantize_for_onnxruntime(source: Path, target: Path) -> None:
    """u8 by i8, with every op quantized: the form that its integer kernels are fastest on."""
    model = onnx.load(source)
    del model.graph.value_info[:]  # The exporter's stale shapes would stop the quantizer.
    onnx.save(model, target)
    quantization.quantize_static(
        target,
        target,
        OneImage(model.graph.input[0].name),
        per_channel=True,
        activation_type=quantization.QuantType.QUInt8,
    )


def export_step_in_4_bits(target: Path) -> None:
    """As onnxruntime-genai builds it for a CPU, with inputs for a token after CONTEXT others."""
    with tempfile.TemporaryDirectory() as folder:
        builder = [sys.executable, "-m", "onnxruntime_genai.models.builder"]
        places = ["-m", LANGUAGE_MODEL, "-o", folder, "-c", folder]
        extra = ["hf_token=false", "int4_op_types_to_quantize=MatMul/Gather"]
        subprocess.run(
            [*builder, *places, "-p", "int4", "-e", "cpu", "--extra_options", *extra], check=True
        )
        model = onnx.load(Path(folder, "model.onnx"))
    onnx.save(model, target)
    config = transformers.AutoConfig.from_pretrained(LANGUAGE_MODEL)
    cache = (1, config.num_key_value_heads, CONTEXT, config.head_dim)
    inputs = {x.name: torch.randn(cache) for x in model.graph.input}
    inputs["input_ids"] = torch.tensor([[1]])
    inputs["attention_mask"] = torch.ones(1, CONTEXT + 1, dtype=torch.int64)
    save_file(inputs, target.with_suffix(".safetensors"))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument("names", nargs="*", default=[*MODELS, "smollm2_int4"])
    arguments = parser.parse_args()
    arguments.folder.mkdir(parents=True, exist_ok=True)
    for name in arguments.names:
        torch.manual_seed(0)
        path = arguments.folder / f"{name}.onnx"
        if name == "smollm2_int4":
            export_step_in_4_bits(path)
            continue
        module, inputs = MODELS[name]()
        torch.onnx.export(module.eval(), inputs, path, verbose=False, external_data=False)
        if name.startswith("resnet"):
            quantize_for_onnxruntime(path, path.with_stem(f"{name}_int8"))


if __name__ == "__main__":
    main()
