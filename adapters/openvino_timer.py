"""Times OpenVINO for `difftest bench`, at the model's own precision."""

import json
import sys
import time

from openvino_adapter import gist, ov, parse_options, prepared
from serving import Message, read_tensors


def load(request: Message) -> ov.InferRequest:
    device, config = parse_options()
    core = ov.Core()
    model = core.read_model(request["model"])
    inputs = read_tensors(request["tensors"])
    model.reshape({port: inputs[port.any_name].shape for port in model.inputs})
    own = {"INFERENCE_NUM_THREADS": request["threads"]} if device == "CPU" else {}
    # By default it runs f32 in bf16, where the processor has that.
    own |= {} if request["is_half"] else {"INFERENCE_PRECISION_HINT": "f32"}
    return prepared(core.compile_model(model, device, own | config), request)


def milliseconds_of(inference: ov.InferRequest) -> float:
    start = time.perf_counter()
    inference.infer(share_outputs=True)
    return (time.perf_counter() - start) * 1e3


def main() -> None:
    for line in sys.stdin:
        request = json.loads(line)
        reply: Message = {"id": request["id"]}
        try:
            if "model" in request:
                inference = load(request)
            reply["ms"] = [milliseconds_of(inference) for _ in range(request.get("runs", 0))]
        except RuntimeError as error:
            reply["error"] = gist(error)
        print(json.dumps(reply), flush=True)


if __name__ == "__main__":
    main()
