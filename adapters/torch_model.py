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


def pretrained(name: str, request: Message) -> ExportedProgram:
    dtype = BY_NAME.get(request["dtype"], "auto")
    model, usual, options = difftest_export.pretrained(name, request["tokens"] or 16, dtype)
    return torch.export.export(model.eval(), (), inputs_for(model, usual, request) | options)


def convert(program: ExportedProgram, folder: Path) -> None:
    given = pytree.tree_leaves(program.example_inputs or ())
    program = difftest_export.decomposed(program, core=False)
    graph, signature = program.graph, program.graph_signature
    outputs = list(zip(graph.output_node().args[0], signature.output_specs, strict=True))
    # What it writes into its buffers and inputs follows what it returns.
    outputs.sort(key=lambda output: output[1].kind != OutputKind.USER_OUTPUT)
    results = [node for node, spec in outputs if isinstance(spec.arg, TensorArgument)]
    if not results:
        raise ValueError("it returns no tensor")

    writer = fx_mlir.Writer(lambda node: difftest_export.origin_of(node, set()))
    needed, held = fx_mlir.needed_by(results), {**program.state_dict, **program.constants}
    weights: dict[str, Any] = {}
    inputs: dict[str, Any] = {}
    tied: dict[object, torch.fx.Node] = {}
    for node, spec in zip(graph.find_nodes(op="placeholder"), signature.input_specs, strict=True):
        if spec.kind == InputKind.USER_INPUT:
            example = given.pop(0) if given else None
            if isinstance(spec.arg, TensorArgument):
                writer.add_input(node, program.range_constraints)
                inputs |= {} if example is None else {node.name: example}
            else:
                writer.add_constant(node, getattr(spec.arg, "value", example))
        elif node in needed:
            x = held[str(spec.target)]
            if type(x.data) is not torch.Tensor:
                raise NotImplementedError(f"{spec.target} is a {type(x.data).__name__}")
            first = tied.setdefault((x.data_ptr(), x.dtype, x.shape, x.stride()), node)
            if first is node:
                weights[str(spec.target)] = x
                writer.add_weight(node, str(spec.target), x)
            else:
                writer.add_same(node, first)
    (folder / "model.mlir").write_text(writer.text_of(graph, results), encoding="utf-8")
    for name, tensors in (("weights", weights), ("examples", inputs)):
        write_tensors(str(folder / name), {key: raw_of(x.detach()) for key, x in tensors.items()})


def answer(request: Message) -> Message:
    name = request["model"]
    try:
        with torch.no_grad():
            is_named = name.startswith("hf:")
            program = pretrained(name[3:], request) if is_named else torch.export.load(name)
            convert(program, Path(request["folder"]))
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
