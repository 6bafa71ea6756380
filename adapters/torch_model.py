"""Gives difftest a `.pt2` file or a model of Hugging Face's as MLIR, with its tensors."""

import inspect
import json
import logging
import os
import sys
import warnings
from pathlib import Path
from typing import Any

import difftest_export
import fx_mlir
import language_model
import torch
from serving import Message, read_tensors, write_tensors
from torch.export import ExportedProgram
from torch.export.graph_signature import InputKind, OutputKind, TensorArgument
from torch.utils import _pytree as pytree
from torch_adapter import BY_NAME, first_line, raw_of, tensor_of


def inputs_for(
    model: torch.nn.Module, usual: dict[str, torch.Tensor], request: Message
) -> dict[str, torch.Tensor]:
    """Those that the request gives: by name, or else in the order of the usual ones."""
    raws = read_tensors(request["inputs"])
    given = {name: tensor_of(raws[name], torch.device("cpu")) for name in request["order"]}
    formals = inspect.signature(model.forward).parameters
    if strangers := [name for name in given if name not in formals]:
        if len(strangers) < len(given) or len(given) > len(usual):
            raise ValueError(f"{type(model).__name__} has no input called {strangers[0]}")
        given = dict(zip(usual, given.values(), strict=False))
    inputs = given or usual
    dtype = next(x.dtype for x in model.parameters() if x.is_floating_point())
    return {name: x.to(dtype) if x.is_floating_point() else x for name, x in inputs.items()}


def pretrained(name: str, request: Message) -> dict[str, ExportedProgram]:
    dtype = BY_NAME.get(request["dtype"], "auto")
    model, usual, options = difftest_export.pretrained(name, request["tokens"] or 16, dtype)
    if request["prompt"] is not None:
        tokens = language_model.tokenize(name, request["prompt"], Path(request["folder"]))
        # Their usual form is no op of ATen's.
        if any(name.endswith(".experts") for name, _ in model.named_modules()):
            model.set_experts_implementation("batched_mm")
        if not request["order"]:
            return language_model.programs_of(model, tokens, request["decodes"])
    inputs = inputs_for(model, usual, request) | options
    return {"main": torch.export.export(model.eval(), (), inputs)}


class Module:
    """Functions that share their weights."""

    def __init__(self) -> None:
        self._globals: dict[str, None] = {}
        self._functions: list[str] = []
        self._weights: dict[str, Any] = {}
        self._examples: dict[str, Any] = {}

    def add(self, name: str, program: ExportedProgram) -> None:
        given = pytree.tree_leaves(program.example_inputs or ())
        program = difftest_export.decomposed(program, core=False)
        graph, signature = program.graph, program.graph_signature
        outputs = list(zip(graph.output_node().args[0], signature.output_specs, strict=True))
        # What it writes into its buffers and inputs follows what it returns.
        outputs.sort(key=lambda output: output[1].kind != OutputKind.USER_OUTPUT)
        results = [node for node, spec in outputs if isinstance(spec.arg, TensorArgument)]
        if not results:
            raise ValueError("it returns no tensor")
        if name != "main":
            for i, node in enumerate(results):
                node.name = f"present_{i - 1}" if i > 0 else "logits"

        writer = fx_mlir.Writer(lambda node: difftest_export.origin_of(node, set()))
        needed, held = fx_mlir.needed_by(results), {**program.state_dict, **program.constants}
        # A cache may hold a single token.
        ranges = program.range_constraints if name == "main" else None
        tied: dict[object, torch.fx.Node] = {}
        placeholders = graph.find_nodes(op="placeholder")
        for node, spec in zip(placeholders, signature.input_specs, strict=True):
            if spec.kind == InputKind.USER_INPUT:
                example = given.pop(0) if given else None
                if isinstance(spec.arg, TensorArgument):
                    writer.add_input(node, ranges)
                    self._examples |= {} if example is None else {node.name: example}
                else:
                    writer.add_constant(node, getattr(spec.arg, "value", example))
            elif node in needed:
                x = held[str(spec.target)]
                if type(x.data) is not torch.Tensor:
                    raise NotImplementedError(f"{spec.target} is a {type(x.data).__name__}")
                first = tied.setdefault((x.data_ptr(), x.dtype, x.shape, x.stride()), node)
                if first is not node:
                    writer.add_same(node, first)
                    continue
                key = str(spec.target)
                if name != "main":
                    # Each export numbers its own constants.
                    is_constant = spec.kind == InputKind.CONSTANT_TENSOR
                    node.name = f"{name}_{node.name}" if is_constant else node.name
                    key = node.name if is_constant else key.removeprefix("wrapped.")
                self._weights[key] = x
                writer.add_weight(node, key, x)
        self._functions.append(writer.text_of(name, graph, results))
        self._globals |= dict.fromkeys(writer.globals)

    def save(self, folder: Path) -> None:
        text = "\n".join(["module {", *self._globals, *self._functions, "}", ""])
        (folder / "model.mlir").write_text(text, encoding="utf-8")
        for name, tensors in (("weights", self._weights), ("examples", self._examples)):
            raws = {key: raw_of(x.detach()) for key, x in tensors.items()}
            write_tensors(str(folder / name), raws)


def answer(request: Message) -> Message:
    name = request["model"]
    try:
        with torch.no_grad():
            is_named = name.startswith("hf:")
            programs = (
                pretrained(name[3:], request) if is_named else {"main": torch.export.load(name)}
            )
            module = Module()
            for function, program in programs.items():
                module.add(function, program)
            module.save(Path(request["folder"]))
    except ImportError as missing:
        return {"error": f"{sys.executable} lacks {missing.name or missing}; pip install it"}
    except (Exception, SystemExit) as error:
        return {"error": first_line(error)}
    return {}


if __name__ == "__main__":
    warnings.simplefilter("ignore")
    logging.disable(logging.CRITICAL)
    os.environ["HF_HUB_DISABLE_PROGRESS_BARS"] = "1"
    print(json.dumps({"id": 0, **answer(json.loads(input()))}), flush=True)
