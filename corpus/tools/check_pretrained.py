#!/usr/bin/env python3
"""Exports pretrained models, and checks both sides of difftest against PyTorch's outputs.

Usage: check_pretrained.py [--core] [NAME...]
"""

import argparse
import json
import subprocess
import sys
import tempfile
from pathlib import Path

import huggingface_hub
import llama
import torch
import transformers
from safetensors.torch import save_file

ROOT = Path(__file__).resolve().parents[2]
sys.path.insert(0, str(ROOT / "adapters"))
import difftest_export  # noqa: E402

T5 = "google-t5/t5-small"
# An old export whose weights are only numbered. It takes ids and labels.
NUMBERED_T5 = ROOT.parent / "shared/models/t5.mlir"
NAMES = [
    "timm/resnet18.a1_in1k",
    "google/vit-base-patch16-224",
    "sentence-transformers/all-MiniLM-L6-v2",
    "distilbert/distilgpt2",
    T5,
    "openai/whisper-tiny",
    "llama",
    "numbered-t5",
]


def numbered_t5(folder: Path) -> list[str]:
    """Binds the published checkpoint by the names file that difftest guesses."""
    model = transformers.T5ForConditionalGeneration.from_pretrained(T5)
    torch.manual_seed(0)
    ids, labels = (torch.randint(model.config.vocab_size, (1, count)) for count in (15, 4))
    with torch.no_grad():
        save_file({"logits": model(ids, labels=labels).logits}, folder / "expected.safetensors")
    words = ["run", str(NUMBERED_T5), "--expect", str(folder / "expected.safetensors")]
    for x in (ids, labels):
        words += ["--input", f"1x{x.numel()}xi64={x[0].tolist()}"]
    words += ["--weights", huggingface_hub.hf_hub_download(T5, "model.safetensors")]
    refusal = subprocess.run(
        [ROOT / "difftest", *words], capture_output=True, text=True, check=False
    )
    (folder / "names").write_text(refusal.stderr.partition("--weight-names:\n")[2])
    return [*words, "--weight-names", str(folder / "names")]


def prepare(name: str, folder: Path, core: bool) -> list[str]:
    if name == "numbered-t5":
        return numbered_t5(folder)
    module, inputs, sizes = (
        llama.example() if name == "llama" else (*difftest_export.load(name), None)
    )
    return difftest_export.export(module, inputs, folder, dynamic_shapes=sizes, core=core)


def check(name: str, core: bool) -> bool:
    if name == "numbered-t5" and not NUMBERED_T5.exists():
        print(f"{name}: skipped, since {NUMBERED_T5} is absent")
        return True
    with tempfile.TemporaryDirectory() as scratch:
        words = [*prepare(name, Path(scratch), core), "--db", f"{scratch}/db", "--json"]
        done = subprocess.run([ROOT / "difftest", *words], stdout=subprocess.PIPE, check=False)
    if not done.stdout:
        return False
    run = json.loads(done.stdout)
    counts = ", ".join(f"{count} {verdict}" for verdict, count in run["counts"].items() if count)
    errors = [
        max((float(output[side]) for output in run["expected"]), default=float("nan"))
        for side in ("subject_error", "reference_error")
    ]
    print(
        f"{name}: {run['verdict']} ({counts}; {run['evidence']['weak']} on weak evidence) in "
        f"{sum(run['seconds'].values()):.0f} s. From PyTorch's outputs: "
        f"the engine {errors[0]:.1e}, the reference {errors[1]:.1e}",
        flush=True,
    )
    is_made_up = any("made up" in text for text in run["assumed"])
    return done.returncode == 0 and bool(run["expected"]) and not is_made_up


def main() -> None:
    parser = argparse.ArgumentParser(description="Check difftest on pretrained models.")
    parser.add_argument("names", nargs="*", metavar="NAME", help=f"default: {', '.join(NAMES)}")
    parser.add_argument("--core", action="store_true", help="decompose into core ATen ops")
    arguments = parser.parse_args()
    failed = [name for name in arguments.names or NAMES if not check(name, arguments.core)]
    if failed:
        sys.exit(f"These failed: {', '.join(failed)}")


if __name__ == "__main__":
    main()
