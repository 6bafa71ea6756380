#!/usr/bin/env python3
"""Exports a PyTorch model for difftest, with its weights, example inputs and PyTorch's outputs.

    python difftest_export.py google/vit-base-patch16-224 vit     # a Hugging Face name
    export(module, (x, mask), "out")                              # any nn.Module, from Python

It needs `pip install torch iree-turbine safetensors`, and transformers or timm for a name.
"""

import argparse
import copy
import re
import shlex
from collections import Counter
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import torch
from torch.utils import _pytree as pytree

# Engines have kernels of their own for these, so they are judged whole.
LAYERS = re.compile(
    r"linear|matmul|einsum|baddbmm|conv(_transpose)?\dd|scaled_dot_product_attention|lstm|gru"
    r"|rnn_(tanh|relu)|(native_)?(batch|group|instance|layer|rms)_norm|_native_batch_norm_legit.*"
    r"|(log_)?softmax|_?upsample_.*|(adaptive_)?(avg|max)_pool\dd|grid_sampler|pad|pixel_(un)?shuffle"
    r"|logsumexp"
    r"|celu|glu|hardsigmoid|hardswish|log_sigmoid|mish|prelu|relu6|selu|silu|softplus"
)


def export(
    module: torch.nn.Module,
    inputs: Sequence[torch.Tensor],
    folder: str | Path,
    *,
    dynamic_shapes: dict[str, Any] | Sequence[Any] | None = None,
    core: bool = False,
) -> list[str]:
    """Writes four files into the folder, and returns the arguments of `difftest` that judge them.

    `dynamic_shapes` is torch.export's. Ops are decomposed into the core ATen set, except for
    the LAYERS; with `core`, those too.
    """
    from iree.turbine import aot

    if not all(isinstance(x, torch.Tensor) for x in inputs):
        raise TypeError("inputs must be tensors; wrap the module in one that fixes the others")
    folder = Path(folder)
    folder.mkdir(parents=True, exist_ok=True)
    module = copy.deepcopy(module).eval()  # Exporting marks its tensors, and a run may write them.
    with torch.no_grad():
        aot.externalize_module_parameters(module)
        program = torch.export.export(module, tuple(inputs), dynamic_shapes=dynamic_shapes)
        program = decomposed(program, core)
        shared = _shared_paths(module, program.graph)
        for node in program.graph.nodes:
            # The importer makes an op's location of its stack trace.
            origin = origin_of(node, shared)
            node.meta["stack_trace"] = 'File "{}", line {},'.format(*origin) if origin else ""
        with aot.decompositions.extend_aot_decompositions(from_current=False):
            exported = aot.export(program, import_symbolic_shape_expressions=True)
        text = exported.mlir_module.get_asm(enable_debug_info=True)
        (folder / "model.mlir").write_text(text)

        state: dict[str, torch.Tensor] = dict(module.named_parameters(remove_duplicate=False))
        state |= module.named_buffers(remove_duplicate=False)
        names = re.findall(r'parameter\.named<"[^"]*"::"([^"]*)">', text)
        _save({name: state[name] for name in names}, folder / "weights.safetensors")
        _save({f"arg{i}": x for i, x in enumerate(inputs)}, folder / "inputs.safetensors")
        outputs = pytree.tree_leaves(module(*(x.clone() for x in inputs)))
        tensors = [y for y in outputs if isinstance(y, torch.Tensor)]
        _save({f"output{i}": y for i, y in enumerate(tensors)}, folder / "expected.safetensors")

    words = ["run", str(folder / "model.mlir"), "--expect", str(folder / "expected.safetensors")]
    for option, is_needed in (("weights", names), ("inputs", inputs)):
        words += [f"--{option}", str(folder / f"{option}.safetensors")] if is_needed else []
    return words


def decomposed(program: torch.export.ExportedProgram, core: bool) -> torch.export.ExportedProgram:
    table = torch.export.default_decompositions().materialize()
    return program.run_decompositions(
        {
            op: decompose
            for op, decompose in table.items()
            if core or not LAYERS.fullmatch(re.split("::|[.]", op.name())[1])
        }
    )


def _paths(node: torch.fx.Node) -> list[str]:
    return [path for path, _ in node.meta.get("nn_module_stack", {}).values()]


def _shared_paths(module: torch.nn.Module, graph: torch.fx.Graph) -> set[str]:
    """Those of modules that are called under several, of which a hook cannot say which it saw."""
    called = {path for node in graph.nodes for path in _paths(node)}
    modules = {p: m for p, m in module.named_modules(remove_duplicate=False) if p in called}
    counts = Counter(map(id, modules.values()))
    return {path for path, child in modules.items() if counts[id(child)] > 1}


def origin_of(node: torch.fx.Node, shared: set[str]) -> tuple[str, int] | None:
    """Its module with the name of its file, and its line."""
    frames = re.findall(r'File "([^"]+)", line (\d+),', node.meta.get("stack_trace") or "")
    own = [frame for frame in frames if "/torch/" not in frame[0]] or frames
    if not own:
        return None
    parts = (_paths(node) or [""])[-1].split(".")
    marked = [part + "*" * (".".join(parts[: i + 1]) in shared) for i, part in enumerate(parts)]
    module = ".".join(marked).removeprefix("wrapped").removeprefix(".")
    return f"{module}{' at ' if module else ''}{Path(own[-1][0]).name}", int(own[-1][1])


def _save(tensors: dict[str, torch.Tensor], path: Path) -> None:
    from safetensors.torch import save_file

    dense = torch.contiguous_format
    save_file({name: x.detach().clone(memory_format=dense) for name, x in tensors.items()}, path)


class _ByKeyword(torch.nn.Module):
    """A model of `transformers` that takes its inputs in order, and gives its first output."""

    def __init__(self, model: torch.nn.Module, names: list[str], options: dict[str, Any]) -> None:
        super().__init__()
        self.wrapped, self.names, self.options = model, names, options

    def forward(self, *inputs: torch.Tensor) -> torch.Tensor:
        named = dict(zip(self.names, inputs, strict=True))
        first: torch.Tensor = self.wrapped(**named, **self.options)[0]
        return first


def load(name: str, tokens: int = 16) -> tuple[torch.nn.Module, list[torch.Tensor]]:
    """A pretrained model from Hugging Face or a folder, with random inputs that suit it."""
    model, inputs, options = pretrained(name, tokens, torch.float32)
    is_plain = name.startswith("timm/")
    return model if is_plain else _ByKeyword(model, list(inputs), options), list(inputs.values())


def pretrained(
    name: str, tokens: int, dtype: torch.dtype | str
) -> tuple[torch.nn.Module, dict[str, torch.Tensor], dict[str, Any]]:
    """The model, its inputs and its other arguments. The dtype "auto" is its own."""
    torch.manual_seed(0)
    if name.startswith("timm/"):
        import timm

        model = timm.create_model(f"hf_hub:{name}", pretrained=True)
        model = model if dtype == "auto" else model.to(dtype)
        return model, {"x": torch.randn(1, *model.pretrained_cfg["input_size"])}, {}

    import transformers

    config = transformers.AutoConfig.from_pretrained(name)
    kind = getattr(transformers, (config.architectures or [""])[0], transformers.AutoModel)
    model = kind.from_pretrained(name, dtype=dtype)
    first = model.main_input_name
    if first == "input_ids":
        mask = torch.ones(1, tokens, dtype=torch.int64)
        mask[:, tokens - tokens // 8 :] = 0
        inputs = {first: torch.randint(config.vocab_size, (1, tokens)), "attention_mask": mask}
    elif first == "pixel_values":
        side = getattr(config, "image_size", 224)
        inputs = {first: torch.randn(1, getattr(config, "num_channels", 3), side, side)}
    elif first == "input_features":
        inputs = {first: torch.randn(1, config.num_mel_bins, 2 * config.max_source_positions)}
    elif first == "input_values":
        inputs = {first: torch.randn(1, 16000)}
    else:
        raise SystemExit(f"{name} takes {first}; call export() with inputs of your own")
    if config.is_encoder_decoder and hasattr(config, "vocab_size"):
        inputs["decoder_input_ids"] = torch.randint(config.vocab_size, (1, 4))
    return model, inputs, {"use_cache": False} if hasattr(config, "use_cache") else {}


def main() -> None:
    parser = argparse.ArgumentParser(description="Export a pretrained model for difftest.")
    parser.add_argument("name", help="a model on Hugging Face, or a folder that holds one")
    parser.add_argument("folder", help="where to write the files")
    parser.add_argument("--tokens", type=int, default=16, help="the length of a text input")
    parser.add_argument("--core", action="store_true", help="decompose into core ATen ops")
    arguments = parser.parse_args()
    module, inputs = load(arguments.name, arguments.tokens)
    print("difftest", shlex.join(export(module, inputs, arguments.folder, core=arguments.core)))


if __name__ == "__main__":
    main()
