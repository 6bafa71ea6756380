"""GGUF files on llama.cpp, node by node."""

import os

import numpy as np
import pytest
from language_models import BUILD, convert, save
from safetensors.numpy import save_file

FAULTY = f"--subject llama.cpp:adapter={BUILD}/faulty-llama"
PROMPT = '--prompt "Rivers run" --decode 2'


@pytest.fixture(scope="module")
def models(shared_project):
    folder = shared_project.folder
    for kind, file_types in (
        ("llama", ("f16", "q8_0", "q4_k_m")),
        ("gpt2", ("q4_0",)),
        ("experts", ("q4_k_m", "mxfp4_moe")),
    ):
        save(kind, folder / kind)
        for file_type in file_types:
            convert(folder / kind, folder / f"{kind}-{file_type}.gguf", file_type)
    return shared_project


def failures(result):
    return [row for row in result["ops"] if row["verdict"] == "diverge"]


def with_fault(project, fault, words, status=1):
    project.shell(f"GGML_FAULT={fault} ./difftest {words} {FAULTY}", status)
    return project.output


@pytest.mark.parametrize(
    ("model", "subject", "op"),
    [
        ("llama-f16", "llama.cpp", "ggml.flash_attn_ext"),
        ("llama-q8_0", "llama.cpp:flash-attention=off", "ggml.soft_max"),
        ("llama-q4_k_m", "llama.cpp:CPU", "ggml.mul_mat.q4_K"),
        ("llama-q4_k_m", "llama.cpp:repack=off", "ggml.mul_mat.q6_K"),
        ("gpt2-q4_0", "llama.cpp", "ggml.gelu"),
        ("experts-q4_k_m", "llama.cpp", "ggml.mul_mat_id.q4_K"),
        ("experts-mxfp4_moe", "llama.cpp", "ggml.mul_mat_id.mxfp4"),
    ],
)
def test_a_right_model_agrees_sharply(models, model, subject, op):
    result = models.json(f"run {model}.gguf {PROMPT} --subject {subject}")
    assert op in {row["op"] for row in result["ops"]}
    assert result["counts"]["agree"] == len(result["ops"])
    assert result["resolution"] < 0.005
    decoding = result["decoding"]
    assert "".join(x["text"] for x in decoding["tokens"][:10]) == "Rivers run"
    assert (decoding["prompt_tokens"], len(decoding["tokens"])) == (10, 12)
    assert [x["name"] for x in decoding["layers"]][:2] == ["input", "0"]
    assert decoding["layers"][-1]["name"] == "output"
    assert {cell["verdict"] for x in decoding["layers"] for cell in x["cells"]} == {"agree"}


@pytest.mark.parametrize(
    ("fault", "model", "op", "layer", "token", "words"),
    [
        ("fixed-epsilon", "f16", "ggml.rms_norm", 0, 0, ""),
        ("fused-epsilon", "q8_0", "ggml.mul", 0, 0, "it agrees when each node runs alone"),
        ("decoding-scale", "q4_k_m", "ggml.flash_attn_ext", 0, 10, ""),
        ("last-row", "f16", "ggml.set_rows", 0, 9, ""),
        ("stray-write", "f16", "ggml.add", 1, 0, "ffn_inp-1 has been written over"),
        ("spoiled-mask", "f16", "ggml.flash_attn_ext", 1, 0, "has been written over"),
        ("truncated-codes", "q8_0", "ggml.mul_mat.q8_0", 0, 0, ""),
        ("odd-superblock", "q4_k_m", "ggml.mul_mat.q6_K", 2, 9, ""),
    ],
)
def test_a_fault_in_ggml_is_placed(models, fault, model, op, layer, token, words):
    with_fault(models, fault, f"run llama-{model}.gguf {PROMPT} --threads 1 --json")
    wrong = failures(models.last_json())
    assert (wrong[0]["op"], wrong[0]["layer"], wrong[0]["token"]) == (op, layer, token)
    assert words in wrong[0]["cause"]
    assert {row["op"] for row in wrong} == {op}


def test_a_fault_that_shows_only_past_2048_tokens_is_placed(models):
    models.write("long.txt", "Rivers run to the sea. " * 90)
    with_fault(models, "f16-positions", f"run llama-q8_0.gguf {PROMPT}", 0)
    text = with_fault(models, "f16-positions", 'run llama-q8_0.gguf --prompt "$(cat long.txt)"')
    assert "= ggml.rope in layer 0, at token 2049" in text


def test_a_wrong_node_is_reported_reduced_and_replayed(models):
    words = f"run llama-q4_k_m.gguf {PROMPT} --db fault.sqlite"
    with_fault(models, "decoding-scale", f"{words} --report fault.html")
    page = models.read("fault.html")
    assert "Layers and tokens" in page
    assert page.count('<td class="diverge">✕</td>') == 6
    with_fault(models, "decoding-scale", "reduce 1 --db fault.sqlite --seconds 2 --out small", 0)
    assert models.read("small/case.mlir").count("torch.ggml.") == 1
    with_fault(models, "decoding-scale", "run small")
    models.run("run small --subject llama.cpp")
    models.run("report run:1 --db fault.sqlite --report stored.html")
    assert models.read("stored.html").count('<td class="diverge">✕</td>') == 6


def test_fuzzing_finds_and_shrinks_a_fault(project):
    words = "fuzz --op mul_mat.q6_K --kind op --cases 200 --threads 1 --stop-at-first --json"
    with_fault(project, "odd-superblock", words)
    (finding,) = project.last_json()["findings"]
    assert (finding["op"], finding["ops"]) == ("ggml.mul_mat.q6_K", 1)
    assert finding["elements"] == 768 + 3 * 210


def test_fuzzing_reaches_every_op_and_finds_no_wrong_value(project):
    cases = 1500 if "DIFFTEST_SAMPLE" in os.environ else 10_000
    result = project.json(f"fuzz --subject llama.cpp:repack=off --cases {cases} --threads 1")
    assert result["invalid"] < cases / 50
    assert sum(op["conclusive"] > 0 for op in result["ops"]) == 90
    assert result["counts"]["agree"] > 0.85 * cases


def test_blocks_are_decoded_as_the_gguf_package_decodes_them(project):
    import gguf

    names = [
        "q4_0",
        "q4_1",
        "q5_0",
        "q5_1",
        "q8_0",
        "q2_K",
        "q3_K",
        "q4_K",
        "q5_K",
        "q6_K",
        "iq4_nl",
        "iq4_xs",
        "mxfp4",
    ]
    random = np.random.default_rng(0)
    inputs, values = {"rows": np.arange(64, dtype=np.int32)}, {}
    arguments, lines = ["%rows: !torch.vtensor<[64],si32>"], []
    for name in names:
        kind = gguf.GGMLQuantizationType[name.upper()]
        blocks = random.integers(0, 256, (400, 2, gguf.GGML_QUANT_SIZES[kind][1]), np.uint8)
        with np.errstate(all="ignore"):
            decoded = gguf.dequantize(blocks.reshape(400, -1), kind)
        finite = np.flatnonzero(np.isfinite(decoded).all(axis=1))[:64]
        inputs[name], values[f"y_{name}"] = blocks[finite], decoded[finite] + np.float32(0)
        declared = f"!torch.vtensor<[64,2,{blocks.shape[2]}],ui8>"
        arguments.append(f"%{name}: {declared}")
        lines.append(
            f'%y_{name} = torch.operator "torch.ggml.get_rows.{name}"(%{name}, %rows)'
            f" : ({declared}, !torch.vtensor<[64],si32>) -> !torch.vtensor"
        )
    types = ", ".join(["!torch.vtensor"] * len(names))
    lines.append(f"return {', '.join(f'%y_{name}' for name in names)} : {types}")
    head = f"func.func @main({', '.join(arguments)}) -> ({types}) {{"
    project.write("blocks.mlir", "\n".join([head, *lines, "}"]))
    save_file(inputs, project.folder / "inputs.safetensors")
    save_file(values, project.folder / "gguf.safetensors")
    words = "run blocks.mlir --inputs inputs.safetensors --subject dump:gguf.safetensors"
    result = project.json(words)
    assert (result["counts"]["agree"], result["resolution"]) == (len(names), 0)
    save_file({k: np.roll(x, 1, 1) for k, x in values.items()}, project.folder / "gguf.safetensors")
    assert project.json(words, 1)["counts"]["diverge"] == len(names)


def test_the_gate_runs_a_gguf_file(models):
    models.configure(
        '[[model]]\npath = "../llama-q8_0.gguf"\nsubject = "llama.cpp"\nprompt = "Hi"\ndecode = 1\n'
    )
    assert "1 check passed" in models.run("gate")


def test_bench_times_a_step_of_decoding_beside_llama_cpp(models):
    words = "bench hf:llama llama-f16.gguf --peer llama.cpp --threads 1 --repeat 20"
    result = models.json(f"{words} --context 24")
    assert [(row["engine"], row["runs"]) for row in result["rows"]] == [
        ("engine", 20),
        ("llama.cpp", 20),
    ]
    assert "append" in {op["kernel"] for op in result["profiles"][0]["ops"]}
    assert "give --context" in models.run(words, 2)


def test_a_damaged_file_gets_a_clear_error(models):
    whole = (models.folder / "llama-q8_0.gguf").read_bytes()
    for name, data, words in (
        ("cut", whole[: len(whole) // 2], "corrupted or incomplete"),
        ("header", whole[:100], "cannot load it"),
        ("empty", b"", "cannot load it"),
        ("other", b"not a model at all", "invalid magic"),
        ("newer", whole[:4] + b"\x09" + whole[5:], "version 9"),
        ("unknown", whole.replace(b"llama", b"llamb"), "unknown model architecture: 'llamb'"),
    ):
        (models.folder / f"{name}.gguf").write_bytes(data)
        text = models.run(f"run {name}.gguf {PROMPT}", 2)
        assert f"{name}.gguf: " in text
        assert words in text


@pytest.mark.parametrize(
    ("words", "advice"),
    [
        ("llama-f16.gguf", "give --prompt"),
        (f"llama-f16.gguf {PROMPT} --subject engine", "only --subject llama.cpp"),
        (f"llama-f16.gguf {PROMPT} --dtype f16", "--dtype is not for a GGUF file"),
        (f"llama-f16.gguf {PROMPT} --against small.mlir", "hf:NAME"),
        (f"llama-f16.gguf {PROMPT} --subject llama.cpp:Abacus", "no device 'Abacus', but only CPU"),
        (f"llama-f16.gguf {PROMPT} --subject llama.cpp:adapter=none", "does not start"),
        (f"llama-f16.gguf {PROMPT} --subject llama.cpp:flash=on", "no option 'flash'"),
        (f"small.mlir {PROMPT}", "hf:NAME or a GGUF file"),
    ],
)
def test_a_wrong_command_says_what_to_do(models, words, advice):
    assert advice in models.run(f"run {words}", 2)
