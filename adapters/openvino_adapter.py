"""OpenVINO on difftest's protocol. `--subject openvino` runs this, with DEVICE,KEY=VALUE,..."""

import re
import sys
from importlib.metadata import version

from serving import Message, Raw, ask_to_install, read_tensors, serve, write_tensors

# Importing OpenVINO would report to Intel. Without this module it does not.
sys.modules["openvino_telemetry"] = None  # type: ignore[assignment]
try:
    import numpy as np
    import openvino as ov
    from openvino import opset13
except ImportError as missing:
    ask_to_install(missing, "openvino")

# The timer takes the module from here, where its reporting is switched off.
__all__ = ["gist", "ov", "parse_options", "prepared"]

# By their names in safetensors.
TYPES = {
    "BOOL": ov.Type.boolean,
    "F8_E4M3": ov.Type.f8e4m3,
    "F8_E5M2": ov.Type.f8e5m2,
    **{name: getattr(ov.Type, name.lower()) for name in ("F16", "BF16", "F32", "F64")},
    **{
        f"{sign}{bits}".upper(): getattr(ov.Type, f"{sign}{bits}")
        for sign in "iu"
        for bits in (8, 16, 32, 64)
    },
}
NAMES = {element.get_type_name(): name for name, element in TYPES.items()}
DTYPES = [name.lower() for name in TYPES if not name.startswith("F8")]
DECLINES = re.compile(
    r"unsupported|(not|n't|only) (yet |currently )?(support|implement)|supports? only"
    r"|no conversion rule",
    re.IGNORECASE,
)


def profile_of(core: ov.Core, device: str, config: dict[str, str]) -> str:
    """The precision depends on the device and on several settings, so a compiled model is asked."""
    x = opset13.parameter([4, 4], ov.Type.f32)
    compiled = core.compile_model(
        ov.Model([opset13.matmul(x, x, False, False)], [x]), device, config
    )
    if "INFERENCE_PRECISION_HINT" not in compiled.get_property("SUPPORTED_PROPERTIES"):
        return profile_of(core, compiled.get_property("EXECUTION_DEVICES")[0], {})
    precision = compiled.get_property("INFERENCE_PRECISION_HINT").get_type_name()
    narrow = precision in ("f16", "bf16")
    return f"openvino,{precision}-storage,{precision}-inputs" if narrow else "openvino"


def tensor_of(raw: Raw) -> ov.Tensor:
    tensor = ov.Tensor(TYPES[raw.dtype], ov.Shape(raw.shape))
    if raw.data:
        tensor.data.reshape(-1).view(np.uint8)[:] = np.frombuffer(raw.data, np.uint8)
    return tensor


def prepared(compiled: ov.CompiledModel, request: Message) -> ov.InferRequest:
    inputs = read_tensors(request["tensors"])
    inference = compiled.create_infer_request()
    for place, port in enumerate(compiled.inputs):
        # It drops inputs that nothing reads, and renames one that it passes on as an output.
        names = port.get_names() & inputs.keys()
        if not names and len(compiled.inputs) < len(inputs):
            raise RuntimeError("inputs that it has both dropped and renamed are not supported")
        name = names.pop() if names else request["inputs"][place]
        inference.set_tensor(port, tensor_of(inputs[name]))
    return inference


def run(compiled: ov.CompiledModel, request: Message) -> None:
    inference = prepared(compiled, request)
    inference.infer(share_outputs=True)
    outputs = {}
    for name, y in zip(request["outputs"], inference.output_tensors, strict=False):
        if dtype := NAMES.get(y.element_type.get_type_name()):
            outputs[name] = Raw(dtype, list(y.shape), y.data.tobytes() if y.size else b"")
    if not outputs:
        raise RuntimeError("results of four bits are not supported")
    write_tensors(request["reply"], outputs)


def gist(error: Exception) -> str:
    """Its messages start with the places in its own source that they have come through."""
    lines = [line.strip() for line in str(error).splitlines()]
    noise = re.compile(
        r"(Exception from|Check '.*' failed at) \S+$|FrontEnd API failed|To facilitate|$"
    )
    return " ".join(line for line in lines if not noise.match(line))[:300] or lines[0][:300]


def answer(request: Message, core: ov.Core, device: str, config: dict[str, str]) -> Message:
    threads = {"INFERENCE_NUM_THREADS": request["threads"]} if device == "CPU" else {}
    try:
        run(
            core.compile_model(core.read_model(request["model"]), device, threads | config), request
        )
    except RuntimeError as error:
        # It says that it does not support any op whose conversion has failed.
        cause = str(error).partition("-- Conversion is failed for")[0] or str(error)
        return {"unsupported" if DECLINES.search(cause) else "error": "OpenVINO: " + gist(error)}
    return {}


def parse_options() -> tuple[str, dict[str, str]]:
    """The device, and its properties."""
    options = [option for words in sys.argv[1:] for option in words.split(",") if option]
    config = dict(option.split("=", 1) for option in options if "=" in option)
    device, *more = [option for option in options if "=" not in option] or ["CPU"]
    if more:
        sys.exit(f"openvino takes one device, and has been given {device} and {more[0]}")
    return device, config


def main() -> None:
    device, config = parse_options()
    core = ov.Core()
    try:
        profile = profile_of(core, device, config)
    except RuntimeError as error:
        sys.exit(gist(error))
    handshake = {
        "version": version("openvino"),
        "formats": ["onnx"],
        "dtypes": [*DTYPES, "f8e4m3fn", "f8e5m2"],
        "timeout": 30,
        "profile": profile,
    }
    serve(handshake, lambda request: answer(request, core, device, config))


if __name__ == "__main__":
    main()
