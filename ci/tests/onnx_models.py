"""Small ONNX models for the tests."""

import numpy as np
import onnx
import onnx.parser
from onnx import numpy_helper


def parse(graph, opset=21, functions="", **weights):
    header = f'<ir_version: 10, opset_import: ["" : {opset}, "local" : 1, "com.microsoft" : 1]>'
    model = onnx.parser.parse_model(f"{header} main {graph} {functions}")
    for node in model.graph.node:
        node.name = f"/{node.output[0] or node.output[1]}/{node.op_type}"
    for name, x in weights.items():
        model.graph.initializer.append(numpy_helper.from_array(np.asarray(x), name))
    return model


def write(project, graph, name="m.onnx", **options):
    onnx.save(parse(graph, **options), project.folder / name)
    return name


def noise(*shape, scale=1.0, seed=0):
    return scale * np.random.default_rng([seed, *shape]).standard_normal(shape, np.float32)


NETWORK = """(float[batch,3,8,8] x) => (float[batch,5] y) {
  c = Conv<pads = [1, 1, 1, 1]>(x, filter)
  r = Relu(c)
  p = MaxPool<kernel_shape = [2, 2], strides = [2, 2]>(r)
  f = Flatten(p)
  y = MatMul(f, w)
}"""


def network():
    return parse(NETWORK, filter=noise(4, 3, 3, 3, scale=0.2), w=noise(64, 5, scale=0.1))


def write_samples(project, count, *shape):
    (project.folder / "samples").mkdir()
    for i in range(count):
        np.savez(project.folder / f"samples/{i}.npz", x=noise(*shape, seed=i))
