"""A campaign or a gate that left out what it was asked to check does not pass."""

import signal

import numpy as np
import pytest
from test_exec import MODEL, engine, first
from test_shards import stop

DECLINE = 'if {}: raise NotImplementedError("declined")'
NO_PRODUCT = first(DECLINE.format('any(op["op"] == "aten.mm" for op in request["ops"])'))
GIVES_UP = first(DECLINE.format('request["id"] > 10'))
FUZZ = "[fuzz]\ncases = 100\nallow_unsupported = true\n"


def test_most_cases_have_to_be_judged(project):
    subject = engine(project, GIVES_UP)
    campaign = project.json(f"fuzz {subject} --cases 100", 3)
    assert campaign["verdict"] == "inconclusive"
    assert campaign["counts"]["agree"] > 0
    (gap,) = campaign["gaps"]
    assert "of 100 cases could be judged" in gap
    assert gap in project.run("show campaign:1")
    project.run("report campaign:1 --report r.html --junit r.xml")
    assert gap in project.read("r.html")
    assert gap in project.read("r.xml")
    project.configure(FUZZ)
    assert "of 100 cases could be judged" in project.run(f"gate {subject}", 3)


def test_a_named_op_has_to_be_judged(project):
    subject = engine(project, NO_PRODUCT)
    assert "never judged aten.mm" in project.run(f"fuzz {subject} --cases 100")
    words = f"fuzz {subject} --cases 100 --kind op --op mm,relu --op tanh,mul"
    (gap,) = project.json(words, 3)["gaps"]
    assert gap.startswith("mm was asked for, and none of its")
    settings = FUZZ + 'ops = ["mm", "relu", "tanh", "mul", "add"]\n'
    project.configure(settings)
    assert "inconclusive: fuzz mm" in project.run(f"gate {subject}", 3)
    project.configure(
        settings + '[[known]]\nop = "aten.mm"\nkind = "unsupported"\nreason = "Soon."'
    )
    project.run(f"gate {subject}")


def test_an_op_in_cases_that_are_declined_for_another_is_not_judged(project):
    # Without the place of the op, a graph that is declined is held against none of its ops.
    ops = project.json(f"fuzz {engine(project, NO_PRODUCT)} --cases 100 --kind graph", None)["ops"]
    assert [op["op"] for op in ops if op["conclusive"] == 0] == ["aten.mm"]


def test_a_named_op_that_the_subject_or_the_model_lacks_is_not_dropped(project):
    printed = project.run(f"fuzz {engine(project)} --cases 30 --op conv2d --op relu", 3)
    assert "the subject lacks conv2d" in printed
    assert "conv2d was asked for, and no case had it" in printed
    printed = project.run("fuzz small.mlir --cases 30 --op conv2d --op relu", 3)
    assert "conv2d was asked for, and no case had it" in printed


def test_ops_that_give_no_tensor_or_write_in_place_count_as_judged(project):
    assert project.json("fuzz --cases 200 --op aten.add.int,aten.add_,aten.view")["gaps"] == []


def test_a_time_is_no_gap_unless_it_cuts_the_cases_short(project):
    project.run("fuzz --op relu --seconds 0.3")
    project.run("fuzz --op relu --seconds 1000 --cases 20")
    printed = project.run("fuzz --op relu --seconds 0.3 --cases 1000000000", 3)
    assert "of 1000000000 cases" in printed


@pytest.mark.parametrize("how", [signal.SIGINT, signal.SIGTERM])
def test_an_interrupted_campaign_or_gate_does_not_agree(project, how):
    printed = stop(project, "fuzz --op relu --seconds 1000", how, status=3)
    assert "it was interrupted after" in printed
    project.configure('[fuzz]\ncases = 1000000000\nops = ["relu"]')
    assert "it was interrupted after" in stop(project, "gate", how, status=3)


def test_a_resumed_campaign_is_judged_as_a_whole(project):
    subject = engine(project, first("import os, time; time.sleep(0.1 * os.path.exists('slow'))"))
    words = f"fuzz {subject} --op relu --cases 300"
    project.write("slow", "")
    stop(project, words, signal.SIGINT, status=3)
    (project.folder / "slow").unlink()
    campaign = project.json(words)
    assert (campaign["id"], campaign["cases"], campaign["gaps"]) == (1, 300, [])


def test_shards_are_judged_together(project):
    # Each has one case, and so one op.
    for index in range(8):
        project.run(
            f"fuzz --op relu,tanh --kind op --cases 8 --shard {index}/8 --db s{index}.db", 3
        )
    project.run("merge s?.db --check --db all")
    subject = engine(project, NO_PRODUCT)
    for index in range(2):
        words = f"--op mm,relu,tanh,mul --kind op --cases 60 --shard {index}/2 --db t{index}.db"
        project.run(f"fuzz {subject} {words}", 3)
    assert "mm was asked for" in project.run("merge t?.db --check --db other", 3)


def test_a_known_divergence_does_not_hide_a_missing_output(project):
    project.write("model.mlir", MODEL)
    x = np.linspace(-1, 1, 16, dtype=np.float32).reshape(4, 4)
    np.savez(project.folder / "x.npz", x=x)
    np.savez(project.folder / "dump.npz", r=np.maximum(x, 0) * np.float32(1.001))
    entry = '[[model]]\npath = "../model.mlir"\ninputs = "../x.npz"\nsubject = "dump:../dump.npz"\n'
    known = '[[known]]\nop = "relu"\nreason = "It is scaled."\n'
    project.configure(entry + known)
    assert "nothing conclusive was seen of its output" in project.run("gate", 3)
    project.configure(entry + "partial = true\n" + known)
    project.run("gate")
