"""Two dumps, with no program."""

import numpy as np
import pytest
from onnx_models import noise

A = {name: noise(1, 8, 6, 6, seed=i) for i, name in enumerate(["stem", "block", "head"])}


def write(project, b):
    np.savez(project.folder / "a.npz", **A)
    np.savez(project.folder / "b.npz", **b)
    return "compare a.npz b.npz"


def with_a_wrong_channel():
    block = A["block"].copy()
    block[:, 5] += noise(1, 6, 6)
    return {"stem": A["stem"] * np.float32(1 + 1e-6), "block": block, "head": -A["head"]}


def test_it_shows_where_they_first_part_and_in_what_pattern(project):
    output = project.run(write(project, with_a_wrong_channel()), 1)
    assert "They first part at block (1x8x6x6 f32)" in output
    assert "channel 5" in output
    assert "just before, at stem: SQNR 1" in output
    assert "wrong" not in output


def test_rounding_is_no_parting_unless_a_least_sqnr_says_so(project):
    words = write(project, {name: x.astype(np.float16) for name, x in A.items()})
    assert project.json(words)["verdict"] == "alike"
    assert project.json(f"{words} --min-sqnr 90", 1)["first"] == 0


@pytest.mark.parametrize("low", [-1e4, -1e9, np.finfo(np.float32).min])
def test_a_mask_does_not_hide_the_scores_beside_it(project, low):
    mask = np.triu(np.full((16, 16), low, np.float32), 1)
    np.savez(project.folder / "a.npz", scores=noise(16, 16) + mask)
    for factor, status in (1 + 1e-6, 0), (1.01, 1):
        np.savez(project.folder / "b.npz", scores=noise(16, 16) * np.float32(factor) + mask)
        project.run("compare a.npz b.npz", status)


def test_other_names_are_paired_by_a_map_or_else_by_order_and_shape(project):
    b = with_a_wrong_channel()
    words = write(project, {"t0": b["stem"], "fused": noise(1, 8, 6, 6, seed=9), "t1": b["block"]})
    result = project.json(words, 1)
    assert result["paired_by"] == "order and shape"
    assert [(x["a"], x["b"]) for x in result["pairs"]] == [("stem", "t0"), ("block", "t1")]
    project.write("names.tsv", "t0\tstem\n")
    result = project.json(f"{words} --names names.tsv")
    assert (result["only_in_a"], result["only_in_b"]) == (["block", "head"], ["fused", "t1"])


def test_a_dump_that_is_channels_last_is_told_and_read(project):
    words = write(project, {name: x.transpose(0, 2, 3, 1) for name, x in A.items()})
    assert "its axes are in another order" in project.run(words, 1)
    project.run(f"{words} --channels-last")


def test_saved_dumps_are_compared_in_the_order_they_ran(project):
    project.run("run small.mlir --save a.safetensors --disable-pass all")
    project.run("run small.mlir --save b.safetensors --subject fault:sub-alpha", 1)
    result = project.json("compare a.safetensors b.safetensors", 1)
    assert [x["a"] for x in result["pairs"]] == ["r", "d", "t", "m"]
    assert result["first"] == 1


@pytest.mark.parametrize(("other", "status"), [("b.npz", 3), ("none.npz", 2), ("", 2)])
def test_nothing_to_compare_is_no_success(project, other, status):
    write(project, {"other": noise(3)})
    project.run(f"compare a.npz {other}", status)
