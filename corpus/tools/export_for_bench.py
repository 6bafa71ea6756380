#!/usr/bin/env python3
"""Writes the models that docs/reference/measurements.md times besides the corpus's own.

Usage: export_for_bench.py FOLDER
"""

import argparse
from pathlib import Path
from typing import Any

import export_models
import onnx
import torch
from onnxruntime import quantization

TOKENS = 128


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


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    folder = parser.parse_args().folder
    folder.mkdir(parents=True, exist_ok=True)
    for name in ("resnet18", "mobilenet_v3", "t5"):
        model = export_models.MODELS[name]()
        inputs = tuple(x[:1] for x in model.inputs)
        torch.onnx.export(model.module, inputs, folder / f"{name}.onnx", verbose=False)
    quantize_for_onnxruntime(folder / "resnet18.onnx", folder / "resnet18_int8.onnx")
    t5 = export_models.t5()
    t5.inputs = tuple(torch.randint(1000, (1, TOKENS)) for _ in t5.inputs)
    export_models.export(t5, folder / f"t5_{TOKENS}.mlir")


if __name__ == "__main__":
    main()
