#!/usr/bin/env python3
"""Runs pretrained ONNX models, and ONNX Runtime's int8 quantizations of them, on both engines.

Usage: check_onnx_models.py [--keep FOLDER] [NAME...]
"""

import argparse
import json
import os
import shutil
import subprocess
import sys
import tempfile
import time
from pathlib import Path
from typing import Any

import huggingface_hub
import numpy as np
import onnx
import torch
from onnxruntime import quantization

ROOT = Path(__file__).resolve().parents[2]
sys.path.insert(0, str(ROOT / "adapters"))
import difftest_export  # noqa: E402

PUBLISHED = "Xenova/all-MiniLM-L6-v2"
NAMES = [PUBLISHED, "timm/resnet18.a1_in1k", "distilbert/distilgpt2"]
SAMPLES = 4


class Samples(quantization.CalibrationDataReader):
    def __init__(self, folder: Path) -> None:
        self.files = iter(sorted(folder.iterdir()))

    def get_next(self) -> dict[str, Any] | None:
        file = next(self.files, None)
        return dict(np.load(file)) if file else None


def write_float_model(name: str, path: Path) -> None:
    if name == PUBLISHED:
        shutil.copy(huggingface_hub.hf_hub_download(name, "onnx/model.onnx"), path)
    else:
        module, inputs = difftest_export.load(name)
        torch.onnx.export(module.eval(), tuple(inputs), path, verbose=False)


def write_samples(model: Path, folder: Path) -> None:
    """Random images, or random tokens with a mask."""
    random = np.random.default_rng(0)
    folder.mkdir()
    ports = onnx.load(model, load_external_data=False).graph.input
    for index in range(SAMPLES):
        if ports[0].type.tensor_type.elem_type == onnx.TensorProto.FLOAT:
            arrays = [random.standard_normal((1, 3, 224, 224), np.float32)]
        else:
            tokens = random.integers(1000, 20000, (1, 16))
            arrays = [tokens, np.ones_like(tokens), np.zeros_like(tokens)]
        np.savez(
            folder / f"{index}.npz", **{x.name: y for x, y in zip(ports, arrays, strict=False)}
        )


def prepare(name: str, folder: Path) -> None:
    folder.mkdir(parents=True)
    write_float_model(name, folder / "float.onnx")
    write_samples(folder / "float.onnx", folder / "samples")
    # The exporter's stale shapes would stop the quantizer.
    model = onnx.load(folder / "float.onnx")
    del model.graph.value_info[:]
    onnx.save(model, folder / "bare.onnx")
    quantization.quantize_dynamic(folder / "bare.onnx", folder / "dynamic.onnx")
    quantization.quantize_static(
        folder / "bare.onnx",
        folder / "static.onnx",
        Samples(folder / "samples"),
        per_channel=model.opset_import[0].version >= 13,
        op_types_to_quantize=None if "resnet" in name else ["MatMul", "Gemm"],
    )
    (folder / "bare.onnx").unlink()


def check(folder: Path, kind: str, subject: str) -> bool:
    words = ["run", f"{folder}/{kind}.onnx", "--inputs", f"{folder}/samples", "--subject", subject]
    if kind != "float":
        words += ["--float-model", f"{folder}/float.onnx"]
    start = time.monotonic()
    with tempfile.TemporaryFile() as output:
        command = [str(ROOT / "difftest"), *words, "--db", f"{folder}/db", "--json"]
        _, status, usage = os.wait4(subprocess.Popen(command, stdout=output).pid, 0)
        output.seek(0)
        text = output.read()
    if not text:
        return False
    run = json.loads(text)
    counts = ", ".join(f"{count} {verdict}" for verdict, count in run["counts"].items() if count)
    loss = f"; SQNR {float(run['loss']['outputs'][0]['sqnr_db']):.1f} dB" if run["loss"] else ""
    print(
        f"{folder.name} {kind} on {subject}: {run['verdict']} ({counts}) in "
        f"{time.monotonic() - start:.0f} s and {usage.ru_maxrss / 1e6:.1f} GB{loss}",
        flush=True,
    )
    return status == 0


def main() -> None:
    parser = argparse.ArgumentParser(description="Check difftest on pretrained ONNX models.")
    parser.add_argument("names", nargs="*", metavar="NAME", help=f"default: {', '.join(NAMES)}")
    parser.add_argument("--keep", type=Path, help="make the models in this folder, once")
    arguments = parser.parse_args()
    passed = True
    with tempfile.TemporaryDirectory() as scratch:
        for name in arguments.names or NAMES:
            folder = (arguments.keep or Path(scratch)) / name.split("/")[-1]
            if not folder.exists():
                prepare(name, folder)
            for kind in ("float", "static", "dynamic"):
                for subject in ("engine", "onnxruntime"):
                    passed &= check(folder, kind, subject)
    sys.exit(0 if passed else 1)


if __name__ == "__main__":
    main()
