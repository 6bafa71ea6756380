"""A language model of Hugging Face's on a prompt, and step by step on its growing cache."""

import os

import pytest
import torch
import transformers
from conftest import ROOT
from language_models import save

WORDS = 'run hf:llama --prompt "Rivers run" --decode 3'

# An engine on PyTorch that is wrong once its cache holds 12 tokens. It notes what it is handed.
ENGINE = """
import pathlib, sys
sys.path.insert(0, {adapters!r})
import torch, torch_adapter

usual = torch_adapter.function_of
answer = torch_adapter.Engine.answer

def noted(self, request):
    with open("requests.txt", "a") as file:
        print(pathlib.Path(request["tensors"]).stat().st_size, *request["kept"].values(), file=file)
    return answer(self, request)

def attend(q, k, v, *rest, **named):
    return torch.ops.aten.scaled_dot_product_attention(
        q, k, v * (1.1 if k.shape[2] >= 12 else 1), *rest, **named)

def planted(source, device):
    main = usual(source.replace("torch.ops.aten.scaled_dot_product_attention.default", "attend"), device)
    main.__globals__["attend"] = attend
    return main

torch_adapter.function_of, torch_adapter.Engine.answer = planted, noted
torch_adapter.main()
"""  # noqa: E501


@pytest.fixture(scope="module")
def model(shared_project):
    save("llama", shared_project.folder / "llama")
    return shared_project


def test_it_decodes_the_tokens_that_the_model_generates(model):
    result = model.json(WORDS)
    source = transformers.AutoModelForCausalLM.from_pretrained(model.folder / "llama")
    tokens = [token["id"] for token in result["decoding"]["tokens"]]
    generated = source.generate(torch.tensor([tokens[:10]]), max_new_tokens=3, do_sample=False)
    assert tokens == generated[0].tolist()
    assert [x["function"] for x in result["frames"]] == ["prefill", "decode", "decode", "decode"]
    lengths = [x["shape"][2] for x in result["outputs"] if "present_0" in x["value"]]
    assert lengths == [10, 11, 12, 13]
    assert [x["name"] for x in result["decoding"]["layers"]] == ["input", "0", "1", "2", "output"]
    assert not result["assumed"]


def test_an_error_is_charged_to_its_token_layer_and_op(model):
    model.write("engine.py", ENGINE.format(adapters=str(ROOT / "adapters")))
    result = model.json(f"{WORDS} --dtype bf16 --subject 'exec:$DIFFTEST_PYTHON engine.py'", 1)
    wrong = [row for row in result["ops"] if row["verdict"] == "diverge"]
    assert {row["op"] for row in wrong} == {"aten.scaled_dot_product_attention"}
    assert [(row["token"], row["layer"]) for row in wrong] == [
        (token, layer) for token in (11, 12) for layer in range(3)
    ]
    cells = result["decoding"]["layers"][1]["cells"]
    assert [cell["verdict"] for cell in cells] == ["agree"] * 11 + ["diverge"] * 2


def test_an_outside_engine_is_handed_its_weights_once(model):
    model.write("engine.py", ENGINE.format(adapters=str(ROOT / "adapters")))
    model.write("requests.txt", "")
    model.run("run hf:llama --prompt R --decode 2 --subject 'exec:$DIFFTEST_PYTHON engine.py'")
    requests = [line.split() for line in model.read("requests.txt").splitlines()]
    assert len(requests) >= 3
    assert all(set(x[1:]) == set(requests[0][1:]) for x in requests)
    weights = (model.folder / "llama/model.safetensors").stat().st_size
    assert max(int(x[0]) for x in requests) < weights / 10


@pytest.mark.parametrize(
    "subject",
    ["onnxruntime", *([] if "DIFFTEST_SAMPLE" in os.environ else ["openvino", "inductor"])],
)
def test_other_engines_decode_too(model, subject):
    assert len(model.json(f"{WORDS} --subject {subject}")["frames"]) == 4
