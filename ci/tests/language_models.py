"""Small language models with made-up weights, and their conversions by llama.cpp's own tools."""

import copy
import subprocess
import sys
from unittest import mock

import tokenizers
import torch
import transformers
from conftest import ROOT

TREE = ROOT / ".cache/llama.cpp"
BUILD = ROOT / "build/release/llama"
sys.path[:0] = [str(TREE), str(TREE / "gguf-py")]

# llama.cpp's numbers for them.
FILE_TYPES = {"q4_0": 2, "q8_0": 7, "q2_k": 10, "q4_k_m": 15, "mxfp4_moe": 38}
SIZES = {"vocab_size": 257, "bos_token_id": 256, "eos_token_id": 256, "initializer_range": 0.06}
LAYERS = {
    **SIZES,
    "hidden_size": 256,
    "intermediate_size": 768,
    "num_hidden_layers": 3,
    "num_attention_heads": 8,
    "num_key_value_heads": 2,
    "max_position_embeddings": 4096,
    "rms_norm_eps": 1e-5,
}
CONFIGS = {
    "llama": transformers.LlamaConfig(**LAYERS),
    "gpt2": transformers.GPT2Config(**SIZES, n_embd=256, n_layer=2, n_head=4, n_ctx=1024),
    "experts": transformers.Qwen3MoeConfig(
        **LAYERS,
        norm_topk_prob=True,
        num_experts=4,
        num_experts_per_tok=2,
        moe_intermediate_size=256,
        head_dim=32,
    ),
}


def byte_tokenizer(**options):
    """A token for each byte, and one more."""
    letters = sorted(tokenizers.pre_tokenizers.ByteLevel.alphabet())
    letters[0] = "zz"  # llama.cpp wants one merge at least.
    model = tokenizers.models.BPE({x: i for i, x in enumerate(letters)}, [("z", "z")])
    tokenizer = tokenizers.Tokenizer(model)
    tokenizer.pre_tokenizer = tokenizers.pre_tokenizers.ByteLevel(add_prefix_space=False)
    tokenizer.decoder = tokenizers.decoders.ByteLevel()
    return transformers.PreTrainedTokenizerFast(
        tokenizer_object=tokenizer, bos_token="<end>", eos_token="<end>", **options
    )


def save(kind, folder, change=None, **settings):
    """The same weights each time, until `change` has its way with the model."""
    torch.manual_seed(0)
    config = copy.deepcopy(CONFIGS[kind])
    model = transformers.AutoModelForCausalLM.from_config(config)
    with torch.no_grad():
        for x in model.parameters():
            if x.dim() == 1:
                x += 0.2 * torch.randn_like(x)
        if change:
            change(model)
    model.config.update(settings)
    model.save_pretrained(folder)
    byte_tokenizer().save_pretrained(folder)
    return folder


def convert(folder, path, file_type="f16", importances=(), **overrides):
    """`importances` is a tensor's name and its columns. `overrides` go in the converter's class."""
    import conversion
    import gguf

    architecture = transformers.AutoConfig.from_pretrained(folder).architectures[0]
    kind = conversion.get_model_class(architecture)
    overrides = {
        "get_vocab_base_pre": lambda *_: "gpt-2",
        "set_vocab": kind._set_vocab_gpt2,
    } | overrides
    plain = path if file_type == "f16" else path.with_suffix(".f16")
    with mock.patch.multiple(kind, **overrides):
        kind(folder, gguf.LlamaFileType.MOSTLY_F16, plain).write()
    if file_type != "f16":
        words = [plain, path, FILE_TYPES[file_type], *importances]
        subprocess.run([BUILD / "quantize", *map(str, words)], check=True)
    return path
