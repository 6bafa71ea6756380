"""From PyTorch to a verdict, through the export script."""

import os
import shlex
import sys

import pytest
import torch
from conftest import ROOT
from safetensors.torch import load_file, save_file

sys.path += [str(ROOT / "adapters"), str(ROOT / "corpus/tools")]
import difftest_export
import layers
import llama

PRETRAINED = "sentence-transformers/all-MiniLM-L6-v2"


def export(project, module, inputs, **options):
    return shlex.join(difftest_export.export(module, inputs, project.folder / "out", **options))


def assert_all_match(run):
    assert run["counts"]["unsupported"] == 0
    assert run["assumed"] == []
    assert run["expected"]
    assert all(output["subject_error"] < 1e-4 for output in run["expected"])


@pytest.mark.parametrize("core", [False, True], ids=["whole", "core"])
@pytest.mark.parametrize("name", layers.examples())
def test_layers_match_pytorch(project, name, core):
    module, x = layers.examples()[name]
    assert_all_match(project.json(export(project, module, [x], core=core)))


def test_a_decoder_with_a_cache_matches_at_any_length_and_names_its_modules(project):
    module, inputs, sizes = llama.example()
    run = project.json(export(project, module, inputs, dynamic_shapes=sizes))
    assert_all_match(run)
    assert any((row["origin"] or "").startswith("blocks.0.qkv at llama.py:") for row in run["ops"])
    longer = "--input 1x9xi64=3 --input '9xi64=0 1 2 3 4 5 6 7 8'"
    project.run(f"run out/model.mlir --weights out/weights.safetensors {longer}")


def test_a_fault_is_traced_to_its_module(project):
    module = torch.nn.Sequential(torch.nn.Tanh(), torch.nn.Conv2d(3, 4, 1))
    words = export(project, module, [torch.randn(1, 3, 9, 9)])
    assert "\n  in 1 at " in project.run(f"{words} --subject fault:conv-bf16-filter", 1)


def test_other_weights_are_blamed_on_the_expected_values(project):
    words = export(project, torch.nn.Linear(4, 3), [torch.randn(2, 4)])
    path = project.folder / "out/weights.safetensors"
    save_file({name: x * 1.01 for name, x in load_file(path).items()}, path)
    assert "the expected values are off" in project.run(words, 1)
    project.shell(project.printed("show")[0])
    project.shell(project.printed("replay")[0], 1)


@pytest.mark.skipif(bool(os.environ.get("HF_HUB_OFFLINE")), reason="it downloads a model")
def test_a_pretrained_model_matches_pytorch(project):
    script = f"{sys.executable} {ROOT}/corpus/tools/check_pretrained.py"
    assert f"{PRETRAINED}: agree" in project.shell(f"{script} {PRETRAINED}")
