#!/usr/bin/env python3
"""Exports the corpus's MLIR models, then checks both sides of difftest against PyTorch.

Usage: export_models.py [--check-only] [NAME...]
"""

import argparse
import copy
import json
import subprocess
import sys
import tempfile
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

import torch
import torchvision
import transformers
from iree.turbine import aot
from safetensors.torch import load_file, save_file
from torchao.quantization.pt2e import quantize_pt2e
from torchao.quantization.pt2e.quantizer import x86_inductor_quantizer

FOLDER = Path(__file__).resolve().parent.parent / "models"
DIFFTEST = FOLDER.parent.parent / "difftest"

# The engine may be this many times further from PyTorch's fp64 output than PyTorch's f32 is.
ERROR_FACTOR = 16


@dataclass
class Model:
    module: torch.nn.Module
    inputs: tuple[torch.Tensor, ...]
    dynamic_shapes: tuple[dict[int, object], ...] | None = None
    unquantized: torch.nn.Module | None = None


class T5Logits(torch.nn.Module):
    """T5-small from token ids to logits, with no cache."""

    def __init__(self) -> None:
        super().__init__()
        config = transformers.T5Config(decoder_start_token_id=0, attn_implementation="eager")
        self.t5 = transformers.T5ForConditionalGeneration(config)

    def forward(self, input_ids: torch.Tensor, decoder_input_ids: torch.Tensor) -> torch.Tensor:
        outputs = self.t5(input_ids, decoder_input_ids=decoder_input_ids, use_cache=False)
        return outputs.logits


def image_model(module: torch.nn.Module) -> Model:
    """Replaces the identity batch norms and zero biases of a fresh module, which hide bugs."""
    images = torch.randn(2, 3, 224, 224)
    for name, parameter in module.named_parameters():
        if parameter.dim() == 1:
            mean = 0.0 if name.endswith("bias") else 1.0
            torch.nn.init.normal_(parameter, mean, 0.2)
        else:
            torch.nn.init.kaiming_normal_(parameter)  # Or the last bias would drown the signal.
    for layer in module.modules():
        if isinstance(layer, torch.nn.BatchNorm2d):
            layer.momentum = 1.0  # One training pass then sets the statistics.
    module.train()(images)
    free = torch.export.Dim.DYNAMIC
    return Model(module.eval(), (images,), ({0: free, 2: free, 3: free},))


def quantized(model: Model) -> Model:
    """PyTorch's recipe for x86: u8 activations per tensor, and i8 weights per channel."""
    quantizer = x86_inductor_quantizer.X86InductorQuantizer()
    quantizer.set_global(x86_inductor_quantizer.get_default_x86_inductor_quantization_config())
    module = copy.deepcopy(model.module)
    for block in module.modules():
        if isinstance(block, torchvision.models.resnet.BasicBlock):
            del block.relu  # The quantizer cannot match a module that is called twice.
            block.relu = torch.nn.functional.relu
    program = torch.export.export(module, model.inputs, dynamic_shapes=model.dynamic_shapes)
    observed = quantize_pt2e.prepare_pt2e(program.module(), quantizer)
    observed(*model.inputs)
    module = quantize_pt2e.convert_pt2e(observed)
    return Model(module, model.inputs, model.dynamic_shapes, unquantized=model.module)


def t5() -> Model:
    module = T5Logits().eval()
    vocabulary = module.t5.config.vocab_size
    return Model(module, (torch.randint(vocabulary, (1, 15)), torch.randint(vocabulary, (1, 4))))


MODELS: dict[str, Callable[[], Model]] = {
    "resnet18": lambda: image_model(torchvision.models.resnet18()),
    "resnet18_int8": lambda: quantized(image_model(torchvision.models.resnet18())),
    "mobilenet_v3": lambda: image_model(torchvision.models.mobilenet_v3_small()),
    "t5": t5,
}


def export(model: Model, path: Path) -> None:
    """Writes the program with every parameter and buffer as a name, not as data."""
    aot.externalize_module_parameters(model.module)
    program = torch.export.export(model.module, model.inputs, dynamic_shapes=model.dynamic_shapes)
    # An empty table only removes mutation: a batch norm or a linear layer stays one op.
    with aot.decompositions.extend_aot_decompositions(from_current=False):
        exported = aot.export(program.run_decompositions({}))
    exported.save_mlir(path)


def judge(path: Path, *options: str | Path) -> str:
    """Runs difftest, which must agree, and returns the name of the model's output."""
    command = [DIFFTEST, "run", path, "--json", *options]
    finished = subprocess.run(command, stdout=subprocess.PIPE, text=True, check=False)
    if finished.returncode != 0:
        sys.exit(f"{path.name}: difftest exited with {finished.returncode}: {command}")
    result = json.loads(finished.stdout)
    if result["assumed"]:
        sys.exit(f"{path.name}: difftest did not use our data: {result['assumed']}")
    return str(result["outputs"][0]["value"])


def check(model: Model, path: Path, scratch: Path) -> None:
    weights, inputs, saved, expected = (
        scratch / f"{name}.safetensors" for name in ("weights", "inputs", "saved", "expected")
    )
    text = path.read_text()
    state = model.module.state_dict()
    save_file({name: x for name, x in state.items() if f'"{name}"' in text}, weights)
    save_file({f"arg{i}": x for i, x in enumerate(model.inputs)}, inputs)
    data: list[str | Path] = ["--weights", weights, "--inputs", inputs, "--db", scratch / "db"]

    pytorch = model.module(*model.inputs)
    output = judge(path, *data, "--save", saved)
    if model.unquantized is not None:
        # A code that is rounded the other way spreads, so fp64 is no yardstick here.
        engine_error = (load_file(saved)[output] - pytorch).norm() / pytorch.norm()
        loss = (model.unquantized(*model.inputs) - pytorch).norm() / pytorch.norm()
        print(f"{path.name}: the engine is {engine_error:.1e} from PyTorch; float is {loss:.1e}")
        if not engine_error < loss:
            sys.exit(f"{path.name}: that is further than quantizing moves it")
        return

    exact = model.module.double()(
        *(x.double() if x.is_floating_point() else x for x in model.inputs)
    )
    engine_error = (load_file(saved)[output] - exact).norm() / exact.norm()
    pytorch_error = (pytorch - exact).norm() / exact.norm()
    if not engine_error <= ERROR_FACTOR * pytorch_error:
        sys.exit(f"{path.name}: the engine is off by {engine_error:.1e}")

    # With PyTorch's output as the subject, the judge compares it with the reference's.
    save_file({output: pytorch.contiguous()}, expected)
    judge(path, *data, "--subject", f"dump:{expected}")
    print(
        f"{path.name}: the reference agrees with PyTorch; relative error against fp64: "
        f"engine {engine_error:.1e}, PyTorch {pytorch_error:.1e}"
    )


def main() -> None:
    parser = argparse.ArgumentParser(description="Export and check the corpus models.")
    parser.add_argument("names", nargs="*", metavar="NAME", help=f"any of {', '.join(MODELS)}")
    parser.add_argument("--check-only", action="store_true", help="keep the files as they are")
    arguments = parser.parse_args()
    for name in arguments.names or MODELS:
        if name not in MODELS:
            parser.error(f"no model is called {name}")
        path = FOLDER / f"{name}.mlir"
        torch.manual_seed(0)
        with torch.no_grad(), tempfile.TemporaryDirectory() as scratch:
            model = MODELS[name]()
            if not arguments.check_only:
                export(model, path)
            check(model, path, Path(scratch))


if __name__ == "__main__":
    main()
