"""Exports a language model of Hugging Face's for a prompt, and for steps on a growing cache."""

import inspect
import json
from pathlib import Path

import torch
from torch.export import Dim, ExportedProgram

Tensors = list[torch.Tensor]


def tokenize(name: str, prompt: str, folder: Path) -> list[int]:
    """It leaves the tokens in `tokens.json`, with the text of every token that there is."""
    import transformers

    tokenizer = transformers.AutoTokenizer.from_pretrained(name)
    tokens: list[int] = tokenizer(prompt)["input_ids"]
    # Some tokenizers drop the space that a text starts with.
    texts = tokenizer.batch_decode([[i] for i in range(len(tokenizer))])
    pieces = tokenizer.convert_ids_to_tokens(list(range(len(tokenizer))))
    vocabulary = [
        " " + text if (piece or "").startswith("\u2581") and not text.startswith(" ") else text
        for text, piece in zip(texts, pieces, strict=True)
    ]
    (folder / "tokens.json").write_text(json.dumps({"tokens": tokens, "vocabulary": vocabulary}))
    return tokens


class Prefill(torch.nn.Module):
    """Gives the last token's logits, and then the keys and the values of each layer."""

    def __init__(self, model: torch.nn.Module) -> None:
        super().__init__()
        self.wrapped = model
        keeps = "logits_to_keep" in inspect.signature(model.forward).parameters
        self.options = {"logits_to_keep": 1} if keeps else {}

    def step(self, tokens: torch.Tensor, past: Tensors) -> Tensors:
        import transformers

        cache = transformers.DynamicCache()
        for layer, (keys, values) in enumerate(zip(past[::2], past[1::2], strict=True)):
            cache.update(keys[:, :, :0], values[:, :, :0], layer)
            cache.layers[layer].keys, cache.layers[layer].values = keys, values
        output = self.wrapped(tokens, past_key_values=cache, use_cache=True, **self.options)
        return [output.logits[:, -1], *(x for own in cache.layers for x in (own.keys, own.values))]

    def forward(self, input_ids: torch.Tensor) -> Tensors:
        return self.step(input_ids, [])


class Decode(Prefill):
    def forward(self, token: torch.Tensor, past: Tensors) -> Tensors:  # type: ignore[override]
        return self.step(token, past)


def programs_of(
    model: torch.nn.Module, tokens: list[int], decodes: bool
) -> dict[str, ExportedProgram]:
    """By the name of its function."""
    if not model.can_generate() or model.config.is_encoder_decoder:
        raise ValueError(f"--prompt is for a model that decodes alone, not {type(model).__name__}")
    if not tokens:
        raise ValueError("--prompt has no tokens")
    prefill, ids = Prefill(model).eval(), torch.tensor([tokens])
    programs = {"prefill": torch.export.export(prefill, (ids,))}
    if decodes:
        # Sizes of 0 and 1 would be taken for fixed.
        past = [x.contiguous() for x in prefill(ids[:, :1].repeat(1, 2))[1:]]
        if not past:
            raise ValueError(f"{type(model).__name__} has no cache of keys and values")
        sizes = {"token": None, "past": [{2: Dim.DYNAMIC}] * len(past)}
        example = (ids[:, :1].clone(), past)
        programs["decode"] = torch.export.export(
            Decode(model).eval(), example, dynamic_shapes=sizes
        )
    return programs
