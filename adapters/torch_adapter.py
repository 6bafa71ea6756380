"""PyTorch on difftest's protocol. `--subject torch` runs this with DEVICE, and `--subject inductor`
with compile,DEVICE. That may be followed by `,dynamic`."""

import functools
import json
import os
import re
import sys
import warnings
from collections import Counter
from collections.abc import Callable, Sequence
from typing import Any

from growing import Growth
from serving import Message, Raw, ask_to_install, read_tensors, serve, write_tensors

os.environ.setdefault("TORCH_CPP_LOG_LEVEL", "ERROR")
try:
    import torch
    import torch.ao.quantization.fx._decomposed  # It registers quantized_decomposed.
except ImportError as missing:
    ask_to_install(missing, "torch")

Function = Callable[..., Any]
Reply = dict[str, Raw]
Tensors = dict[str, torch.Tensor]

# The name in the protocol, and in safetensors.
DTYPES = {
    torch.bool: ("bool", "BOOL"),
    torch.float16: ("f16", "F16"),
    torch.bfloat16: ("bf16", "BF16"),
    torch.float32: ("f32", "F32"),
    torch.float64: ("f64", "F64"),
    torch.float8_e4m3fn: ("f8e4m3fn", "F8_E4M3"),
    torch.float8_e5m2: ("f8e5m2", "F8_E5M2"),
    torch.float8_e4m3fnuz: ("f8e4m3fnuz", "F8_E4M3FNUZ"),
    torch.float8_e5m2fnuz: ("f8e5m2fnuz", "F8_E5M2FNUZ"),
    torch.uint8: ("u8", "U8"),
    **{getattr(torch, f"int{bits}"): (f"i{bits}", f"I{bits}") for bits in (8, 16, 32, 64)},
}
BY_NAME = {name: dtype for dtype, names in DTYPES.items() for name in names}
MEMORY_FORMATS = ("contiguous_format", "preserve_format", "channels_last", "channels_last_3d")
# Each with its lowest compute capability.
GPUS = {"volta": (7, 0), "ampere": (7, 5), "ada": (8, 9), "hopper": (9, 0), "blackwell": (10, 0)}
LACKS = re.compile(
    r"not implemented|not supported|does not support|unsupported|invalid scaling", re.IGNORECASE
)


class LackError(Exception):
    pass


def trades_of(device: torch.device) -> list[str]:
    if device.type == "cpu":  # The instructions for products in bf16 flush denormals.
        return ["half-steps"] + ["flush-denormals"] * torch.cpu._is_avx512_bf16_supported()
    if device.type != "cuda" or torch.version.hip:
        return []
    capability = torch.cuda.get_device_capability(device)
    trades = [name for name, lowest in GPUS.items() if capability >= lowest][-1:]
    matmul = torch.backends.cuda.matmul
    switches = {
        "tf32": capability >= (8, 0) and matmul.allow_tf32,
        "tf32-convolutions": capability >= (8, 0) and torch.backends.cudnn.allow_tf32,
        "no-f16-partial-sums": not matmul.allow_fp16_reduced_precision_reduction,
        "no-bf16-partial-sums": not matmul.allow_bf16_reduced_precision_reduction,
    }
    return trades + [name for name, is_on in switches.items() if is_on]


def spelled(name: str, value: object) -> str:
    """An argument as Python has it."""
    if isinstance(value, dict):
        return value.get("tensor") or value.get("size") or f"float({value['float']!r})"
    if isinstance(value, list):
        return f"[{', '.join(spelled('', item) for item in value)}]"
    if name == "device":
        return "device"
    if value is None or name in ("layout", "pin_memory"):
        return "None"
    if name.endswith("dtype"):
        if value not in BY_NAME:
            raise LackError(f"the adapter lacks the dtype {value}")
        return str(BY_NAME[str(value)])
    if name == "memory_format" and isinstance(value, int):
        return f"torch.{MEMORY_FORMATS[value]}"
    return repr(value)


def line_of(step: Message) -> str:
    if step["op"].startswith(("prim.", "aten.__interpolate")):
        raise LackError(f"{step['op']} is TorchScript's")
    # A model's value has no strides, so that any view of it is valid.
    is_view = step["op"] in ("aten.view", "aten._unsafe_view")
    path = ("aten.reshape" if is_view else step["op"]).split(".")
    path += ["default"] * (3 - len(path))
    try:
        schema = functools.reduce(getattr, path, torch.ops)._schema
    except AttributeError:
        raise LackError(f"this PyTorch lacks {step['op']}") from None
    # Some go by other names in a case, but all are in the schema's order.
    arguments = [
        (f"{formal.name}=" if formal.kwarg_only else "") + spelled(formal.name, value)
        for formal, value in zip(schema.arguments, step["arguments"].values(), strict=False)
    ]
    if step["op"].startswith("aten._scaled_mm"):  # Its kernels want that operand by columns.
        arguments[1] += ".t().contiguous().t()"
    gives_several = len(schema.returns) > 1 or "List" in str(schema.returns[0].type)
    results = ", ".join(step["results"]) + (", *_" if gives_several else "")
    return f"    {results} = torch.ops.{'.'.join(path)}({', '.join(arguments)})\n"


def residual_copies(request: Message) -> set[str]:
    """The outputs that only show a sum in half precision which several ops read. Inductor would
    store such a sum and go on from that, where it otherwise goes on from f32. A copy in f32 leaves
    the rest of the program as it ships."""
    ops, outputs = request["ops"], set(request["outputs"])
    sums = {step["results"][0] for step in ops if step["op"] == "aten.add.Tensor"}
    reads = [[x.get("tensor") for x in s["arguments"].values() if isinstance(x, dict)] for s in ops]
    readers = Counter(name for names in reads for name in names)
    return {
        name
        for step, names in zip(ops, reads, strict=True)
        if step["op"] == "aten.clone" and names[0] in sums and readers[names[0]] > 2
        for name in outputs.intersection(step["results"])
        if request["types"][name]["dtype"] in ("f16", "bf16")
    }


def source_of(request: Message) -> str:
    """Source text, since that is what torch.compile is given in real use."""
    source = f"def main({', '.join(request['inputs'] + request['weights'])}):\n"
    source += "".join(map(line_of, request["ops"]))
    widened = residual_copies(request)
    outputs = [f"{name}.float()" if name in widened else name for name in request["outputs"]]
    return source + f"    return [{', '.join(outputs)}]\n"


def function_of(source: str, device: torch.device) -> Function:
    scope: dict[str, Any] = {"torch": torch, "device": device, "__name__": "difftest_case"}
    exec(source, scope)
    main: Function = scope["main"]
    return main


def tensor_of(raw: Raw, device: torch.device) -> torch.Tensor:
    x = torch.empty(raw.shape, dtype=BY_NAME[raw.dtype])
    if raw.data:
        x.view(-1).view(torch.uint8).copy_(torch.frombuffer(bytearray(raw.data), dtype=torch.uint8))
    return x.to(device)


def raw_of(y: torch.Tensor) -> Raw:
    dense = torch.empty(y.numel(), dtype=y.dtype).copy_(y.reshape(-1))
    return Raw(DTYPES[y.dtype][1], list(y.shape), dense.view(torch.uint8).numpy().tobytes())


class Program:
    """A request's function, with its arguments."""

    def __init__(self, request: Message, device: torch.device, kept: Tensors) -> None:
        self.main, self.threads = function_of(source_of(request), device), request["threads"]
        self._request, self._device = request, device
        self._kept = {name: kept[path] for name, path in request.get("kept", {}).items()}
        self._writes = any(step["op"].split(".")[1].endswith("_") for step in request["ops"])
        self._given = read_tensors(request["tensors"])
        parts = [request[key] for key in ("ops", "outputs", "threads")]
        self.key = json.dumps(parts), tuple((repr(x[:2]), x.data) for x in self._given.values())

    def arguments(self) -> dict[str, torch.Tensor]:
        names = self._request["inputs"] + self._request["weights"]
        own = {name: tensor_of(raw, self._device) for name, raw in self._given.items()}
        own |= {name: x.clone() if self._writes else x for name, x in self._kept.items()}
        return {name: own[name] for name in names}

    def reply(self, arguments: dict[str, torch.Tensor], results: list[torch.Tensor]) -> Reply:
        outputs = dict(zip(self._request["outputs"], results, strict=True))
        for name in residual_copies(self._request):
            outputs[name] = outputs[name].to(BY_NAME[self._request["types"][name]["dtype"]])
        # A write has to have reached the caller's own tensor.
        outputs |= {name: x for name, x in arguments.items() if name in outputs}
        return {name: raw_of(y) for name, y in outputs.items() if y.dtype in DTYPES}

    def run(self, main: Function, growing: Sequence[tuple[str, int]] = ()) -> Reply:
        torch.set_num_threads(self.threads)
        arguments = self.arguments()
        for name, axis in growing:
            torch._dynamo.maybe_mark_dynamic(arguments[name], axis)
        return self.reply(arguments, main(*arguments.values()))


def first_line(error: BaseException) -> str:
    error = getattr(error, "inner_exception", error)  # The compiler's own, without its wrapping.
    return (str(error).strip() or repr(error)).splitlines()[0][:300]


class Engine:
    def __init__(self, device: torch.device, options: set[str]) -> None:
        self._device, self._options = device, options
        self._announced: list[Program] = []
        self._ready: dict[object, Reply] = {}
        self._kept: Tensors = {}  # By file.
        self._growth = Growth()
        self._for_any_length: dict[str, Function] = {}  # By source.

    def answer(self, request: Message) -> Message:
        if request.get("batch") == "end":
            self._ready = {}
            programs, self._announced = self._announced, []
            for threads in {x.threads for x in programs}:
                self._run_together([x for x in programs if x.threads == threads])
            return {}
        compiles = "compile" in self._options
        try:
            program = Program(request, self._device, self._weights_of(request))
            reply = program.run(program.main)
        except Exception as error:
            lacks = isinstance(error, LackError | NotImplementedError) or LACKS.search(str(error))
            # What eager PyTorch refuses says nothing of its compiler.
            return {"unsupported" if lacks or compiles else "error": first_line(error)}
        if "batch" in request:
            self._announced.append(program)
            return {}
        try:
            if compiles:
                reply = self._ready.get(program.key) or self._run_compiled(program, request)
        except (torch._dynamo.exc.Unsupported, torch._dynamo.exc.UserError) as error:
            return {"unsupported": "torch.compile: " + first_line(error)}
        except Exception as error:
            return {"error": first_line(error)}
        write_tensors(request["reply"], reply)
        return {}

    def _weights_of(self, request: Message) -> Tensors:
        self._kept = {
            path: self._kept[path]
            if path in self._kept
            else tensor_of(read_tensors(path)["weight"], self._device)
            for path in request.get("kept", {}).values()
        }
        return self._kept

    def _run_compiled(self, program: Program, request: Message) -> Reply:
        """As torch.compile does in real use, it compiles for any length once a cache has grown."""
        general, growing = self._growth.generalize(request)
        if not growing:
            if request.get("frame", 0) == 0:
                torch.compiler.reset()
                self._for_any_length = {}
            return program.run(self._compiled(program.main))
        source = source_of(general)
        if source not in self._for_any_length:
            self._for_any_length[source] = self._compiled(function_of(source, self._device))
        return program.run(self._for_any_length[source], growing)

    def _compiled(self, main: Function) -> Function:
        # A graph break would leave ops to eager PyTorch, and those would then pass for Inductor's.
        compiled: Function = torch.compile(main, fullgraph=True, dynamic="dynamic" in self._options)
        return compiled

    def _run_together(self, programs: list[Program]) -> None:
        """Starting the C++ compiler takes most of a small program's time, so they share a graph."""
        if len(programs) < 2:
            return
        mains, arguments = [x.main for x in programs], [x.arguments() for x in programs]

        def main(lists: list[list[torch.Tensor]]) -> list[Any]:
            return [own(*tensors) for own, tensors in zip(mains, lists, strict=True)]

        torch.set_num_threads(programs[0].threads)
        torch.compiler.reset()
        try:
            results = self._compiled(main)([list(x.values()) for x in arguments])
            for program, given, own in zip(programs, arguments, results, strict=True):
                self._ready[program.key] = program.reply(given, own)
        except Exception:
            self._run_together(programs[: len(programs) // 2])
            self._run_together(programs[len(programs) // 2 :])


def main() -> None:
    warnings.simplefilter("ignore")
    words = {word for text in sys.argv[1:] for word in text.split(",") if word}
    options = words & {"compile", "dynamic"}
    try:
        (device,) = map(torch.device, words - options or ["cpu"])
        probe = torch.ones(4, device=device)
        if "compile" in options:  # Without a compiler, every case would crash.
            torch.compile(torch.neg)(probe)
    except Exception as error:
        sys.exit(f"PyTorch cannot run with {', '.join(sorted(words))}: {first_line(error)}")
    fused = ["excess-precision", "recomputation"] if "compile" in options else []
    handshake = {
        "version": torch.__version__,
        "formats": ["mlir"],
        "dtypes": [name for name, _ in DTYPES.values()],
        "writes": True,
        "keeps_weights": True,
        "batch": 32 if "compile" in options else 1,
        "timeout": 300 if "compile" in options else 10,
        "profile": ",".join(trades_of(device) + fused),
    }
    with torch.no_grad():
        serve(handshake, Engine(device, options).answer)


if __name__ == "__main__":
    main()
