"""What the harness itself costs, and who it races."""

import sys

PEAK = """
import resource, subprocess, sys
subprocess.run(sys.argv[1:], check=True, stdout=subprocess.DEVNULL)
print(resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss)
"""


def chain(depth):
    """Residual layers with 2 MB of activations each, and next to no weights."""
    image = "!torch.vtensor<[1,8,256,256],f32>"
    weight = "!torch.vtensor<[8,8,1,1],f32>"
    ints = "!torch.list<int>"
    lines = [
        f"func.func @main(%x0: {image}) -> {image} {{",
        "%none = torch.constant.none",
        "%zero = torch.constant.int 0",
        "%one = torch.constant.int 1",
        f"%zeros = torch.prim.ListConstruct %zero, %zero : (!torch.int, !torch.int) -> {ints}",
        f"%ones = torch.prim.ListConstruct %one, %one : (!torch.int, !torch.int) -> {ints}",
    ]
    for i in range(depth):
        lines += [
            f"%w{i} = torch.vtensor.literal(dense_resource<__elided__> : tensor<8x8x1x1xf32>)"
            f" : {weight}",
            f"%c{i} = torch.aten.conv2d %x{i}, %w{i}, %none, %ones, %zeros, %ones, %one"
            f" : {image}, {weight}, !torch.none, {ints}, {ints}, {ints}, !torch.int -> {image}",
            f"%s{i} = torch.aten.add.Tensor %c{i}, %x{i}, %one"
            f" : {image}, {image}, !torch.int -> {image}",
            f"%x{i + 1} = torch.aten.tanh %s{i} : {image} -> {image}",
        ]
    return "\n".join([*lines, f"return %x{depth} : {image}", "}"])


def test_memory_does_not_grow_with_depth(project):
    project.write("peak.py", PEAK)
    peaks = []
    for depth in (20, 200):
        project.write("chain.mlir", chain(depth))
        project.shell(f"{sys.executable} peak.py ./difftest run chain.mlir --report r.html")
        peaks.append(int(project.output))
    # Kept to the end, the further values would take 360 MB.
    assert peaks[1] - peaks[0] < 60_000


def test_bench_races_its_peers_at_each_number_of_threads(project):
    rows = project.json("bench small.mlir --repeat 2")["rows"]
    assert [row["engine"] for row in rows if row["threads"] == 1] == [
        "engine",
        "libtorch",
        "onnxruntime",
        "openvino",
    ]
    text = project.run("bench small.mlir --repeat 2 --threads 1")
    assert "GFLOP/s" in text
    assert "onnxruntime" in text
