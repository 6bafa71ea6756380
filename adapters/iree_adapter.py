"""IREE on difftest's protocol. `--subject iree` runs this, with the compiler's flags."""

import re
import shlex
import sys
from importlib.metadata import version

from serving import Message, Raw, ask_to_install, read_tensors, serve, write_tensors

try:
    import numpy as np
    from iree import compiler, runtime
except ImportError as missing:
    ask_to_install(missing, "iree-base-compiler iree-base-runtime")

FLAGS = [
    "--iree-hal-target-device=local",
    "--iree-hal-local-target-device-backends=llvm-cpu",
    "--iree-llvmcpu-target-cpu=host",
    # Otherwise f64 is computed in f32.
    "--iree-input-demote-f64-to-f32=false",
]
# The name in safetensors, and in IREE.
DTYPES = {
    "bool": ("BOOL", "BOOL_8"),
    "u8": ("U8", "UINT_8"),
    "i8": ("I8", "SINT_8"),
    "i16": ("I16", "SINT_16"),
    "i32": ("I32", "SINT_32"),
    "i64": ("I64", "SINT_64"),
    "f16": ("F16", "FLOAT_16"),
    "bf16": ("BF16", "BFLOAT_16"),
    "f32": ("F32", "FLOAT_32"),
    "f64": ("F64", "FLOAT_64"),
}


def compile_text(text: str, flags: list[str]) -> bytes:
    given = {flag.split("=")[0] for flag in flags}
    usual = [flag for flag in FLAGS if flag.split("=")[0] not in given]
    # torch-mlir has ops of its own for these, and takes no torch.operator.
    text = re.sub(r'torch.operator ("torch.quantized_decomposed[\w.]*")', r"\1", text)
    dialect = "onnx" if "torch.onnx_meta" in text else "torch"
    module: bytes = compiler.compile_str(text, input_type=dialect, extra_args=usual + flags)
    return module


def refusal(error: Exception, request: Message) -> Message:
    """The compiler may decline a program with a diagnostic. If it dies, that is a crash."""
    text = str(error)
    status = re.search(r"Error code: (-?\d+)", text)
    if status and int(status[1]) != 1:
        return {"error": f"iree-compile ended with status {status[1]}"}
    found = re.search(r"(?::(\d+):\d+: )?error: (.*?)(: %|$)", text, re.MULTILINE)
    reply: Message = {"unsupported": "iree-compile: " + (found[2] if found else text)[:200]}
    if found and found[1]:  # An op's constants stand just before it.
        before = request["text"].splitlines()[: int(found[1]) - 1]
        reply["op"] = sum(line.lstrip().startswith("%y") for line in before)
    return reply


def dtype_of(view: runtime.HalBufferView, declared: str) -> str:
    """IREE's integers have no sign, so the declared dtype counts if it is of the same kind."""
    elements = {name: int(getattr(runtime.HalElementType, x)) for name, (_, x) in DTYPES.items()}
    integer, signed_or_not = 0x10, ~(0x03 << 24)
    given = int(view.element_type)
    if given >> 24 & integer and given & signed_or_not == elements[declared] & signed_or_not:
        return DTYPES[declared][0]
    fits = [name for name, x in elements.items() if x in (given, given | 1 << 24)]
    return DTYPES[fits[0]][0] if fits else f"IREE's {given:#x}"


def run(module: bytes, request: Message) -> None:
    config = runtime.Config("local-task" if request["threads"] > 1 else "local-sync")
    device, instance = config.device, config.vm_instance
    program = runtime.VmModule.copy_buffer(instance, module)
    context = runtime.VmContext(instance, [*config.default_vm_modules, program])
    tensors = read_tensors(request["tensors"])
    arguments = runtime.VmVariantList(len(request["inputs"]))
    for name in request["inputs"]:
        declared = request["types"][name]
        buffer = device.allocator.allocate_buffer_copy(
            runtime.MemoryType.DEVICE_LOCAL,
            runtime.BufferUsage.DEFAULT,
            device,
            np.frombuffer(tensors[name].data or bytes(8), np.uint8),
        )
        element = getattr(runtime.HalElementType, DTYPES[declared["dtype"]][1])
        arguments.push_ref(runtime.HalBufferView(buffer, declared["shape"], element))
    results = runtime.VmVariantList(len(request["outputs"]))
    context.invoke(program.lookup_function("main"), arguments, results)
    values = {}
    for i, name in enumerate(request["outputs"]):
        view = results.get_as_object(i, runtime.HalBufferView)
        data = (
            view.map().asarray([view.byte_length], np.dtype(np.uint8)) if view.byte_length else b""
        )
        values[name] = Raw(
            dtype_of(view, request["types"][name]["dtype"]),
            list(view.shape),
            bytes(data),
        )
    write_tensors(request["reply"], values)


def answer(request: Message, flags: list[str]) -> Message:
    try:
        run(compile_text(request["text"], flags), request)
    except compiler.CompilerToolError as error:
        return refusal(error, request)
    except (RuntimeError, ValueError, IndexError) as error:
        return {"error": (str(error) or repr(error)).splitlines()[0][:300]}
    return {}


def main() -> None:
    flags = [flag for words in sys.argv[1:] for flag in shlex.split(words)]
    try:
        if flags:  # A flag that it refuses would make every case unsupported.
            compile_text("func.func @main() { return }", flags)
    except compiler.CompilerToolError as error:
        sys.exit(str(error).partition("Diagnostics:")[2].strip().splitlines()[0])
    handshake = {
        "version": version("iree-base-compiler"),
        "formats": ["mlir"],
        "dtypes": list(DTYPES),
        "timeout": 60,
        "profile": "iree",
    }
    serve(handshake, lambda request: answer(request, flags))


if __name__ == "__main__":
    main()
