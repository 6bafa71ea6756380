"""GGUF files beside the models that they were converted from."""

import os

import pytest
import torch
from language_models import convert, save

WORDS = '--prompt "Rivers run" --decode 2 --against hf:source'


def layer(model, index):
    return model.model.layers[index]


def swap(a, b):
    a.weight, b.weight = b.weight, a.weight


def repeat_a_tensor(model):
    layer(model, 2).mlp.up_proj.weight.copy_(layer(model, 1).mlp.up_proj.weight)


def add_bos(converter):
    converter._set_vocab_gpt2()
    converter.gguf_writer.add_add_bos_token(True)


# What is changed in the model, in its settings and in the converter; then the layer and the cause.
MISTAKES = {
    "epsilon": ({"rms_norm_eps": 1e-6}, {}, 0, "epsilon of norm-0 is 1e-06, and about 1e-05"),
    "unpermuted": ({}, {"undo_permute": False}, 0, "rows of each head are not permuted"),
    "tensor": (
        {"change": repeat_a_tensor},
        {},
        2,
        "blk.2.ffn_up.weight is the source's model.layers.1.mlp.up_proj.weight",
    ),
    "unread rows": (
        {"change": lambda m: m.model.embed_tokens.weight[15:25].mul_(1.1)},
        {},
        None,
        "token_embd.weight is no rounding of model.embed_tokens.weight in 10 of its 257 rows",
    ),
    "base": (
        {"rope_parameters": {"rope_type": "default", "rope_theta": 1e5}},
        {},
        0,
        "rotary base of Qcur-0 is 100000, and about 1e+04",
    ),
    "swapped": (
        {"change": lambda m: swap(layer(m, 1).mlp.gate_proj, layer(m, 1).mlp.up_proj)},
        {},
        1,
        "blk.1.ffn_gate.weight and blk.1.ffn_up.weight have changed places",
    ),
    "shifted": (
        {"change": lambda m: layer(m, 1).input_layernorm.weight.add_(1)},
        {},
        1,
        "blk.1.attn_norm.weight is too high by 1",
    ),
    "transposed": (
        {"change": lambda m: (x := layer(m, 1).self_attn.o_proj.weight).copy_(x.T.clone())},
        {},
        1,
        "blk.1.attn_output.weight is the transpose",
    ),
    "scaled": (
        {"change": lambda m: layer(m, 0).mlp.down_proj.weight.mul_(1.03)},
        {},
        0,
        "ffn_down.weight is no rounding of model.layers.0.mlp.down_proj.weight, but about 1.0",
    ),
    "tokenizer": ({}, {"set_vocab": add_bos}, None, "its tokenizer gives 256 '<end>'"),
}
SAMPLE = list(MISTAKES)[: 4 if "DIFFTEST_SAMPLE" in os.environ else None]


def give_heavy_tails(model):
    for x in model.parameters():
        if x.dim() == 2:
            x.copy_(0.04 * torch.distributions.StudentT(4).sample(x.shape))


@pytest.mark.parametrize(
    ("kind", "file_type", "change"),
    [("llama", "q2_k", give_heavy_tails), ("gpt2", "q8_0", None), ("experts", "q4_k_m", None)],
)
def test_the_loss_from_quantizing_is_no_mistake(project, kind, file_type, change):
    convert(save(kind, project.folder / "source", change), project.folder / "m.gguf", file_type)
    result = project.json(f"run m.gguf {WORDS}")
    assert result["ops"][-1]["op"] == "conversion"
    assert result["ops"][-1]["resolution"] < 1e-3
    assert 0 < result["decoding"]["sqnr_db"] < 50
    assert {flip["cause"] for flip in result["decoding"]["flips"]} <= {"quantizing"}


@pytest.mark.parametrize(("gain", "status"), [(1, 0), (1.03, 1)])
def test_an_importance_matrix_may_move_scales_and_not_a_whole_weight(project, gain, status):
    save("llama", project.folder / "source")
    other = save(
        "llama", project.folder / "other", lambda m: layer(m, 0).mlp.up_proj.weight.mul_(gain)
    )
    convert(other, project.folder / "m.gguf", "q4_0", ("blk.0.ffn_up.weight", 256))
    assert ("blk.0.ffn_up.weight" in project.run(f"run m.gguf {WORDS}", status)) == (gain != 1)


@pytest.mark.parametrize("name", SAMPLE)
def test_a_porting_mistake_is_placed_and_named(project, name):
    settings, overrides, index, words = MISTAKES[name]
    save("llama", project.folder / "source")
    wrong = save("llama", project.folder / "wrong", **settings)
    convert(wrong, project.folder / "m.gguf", "q4_k_m", **overrides)
    result = project.json(f"run m.gguf {WORDS}", 1)
    (row,) = [row for row in result["ops"] if row["verdict"] != "agree"]
    assert words in row["cause"]
    assert (row["op"], row["layer"]) == ("conversion", index)
    assert result["decoding"]["sqnr_db"] is None
