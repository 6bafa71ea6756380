"""From a red gate to a case that keeps the bug out, and the commands on the way."""

import re
import shlex
import shutil
import subprocess
import sys
import tomllib

import pytest
from conftest import ROOT

NUMBER = r"\d+(?:\.\d+)?(?:e[+-]\d+)?"


def ops_in(case):
    return re.findall(r"= torch\.(aten\.\S+)", (case / "case.mlir").read_text())


def test_the_printed_commands_lead_from_a_red_gate_to_a_cause_a_case_and_a_gate_for_it(project):
    project.configure('cases = ["cases"]\n[[model]]\npath = "../models/resnet18.mlir"\n')
    project.run("gate")
    red = project.run("gate --subject fault:conv-bf16-filter --db 'my store/db'", status=1)
    assert "'weight' is rounded to bf16" in red

    reduced = project.shell(project.printed()[0])
    assert "'weight' is rounded to bf16" in reduced
    project.shell(project.printed()[-1])
    (case,) = (project.folder / "corpus/cases").iterdir()
    assert ops_in(case) == ["aten.conv2d"]

    (last,) = project.printed()
    assert f"new: case corpus/cases/{case.name}" in project.shell(last, status=1)
    # The case alone is enough, and passes once the bug is gone.
    project.configure('cases = ["cases"]')
    project.run("gate --subject fault:conv-bf16-filter", status=1)
    project.run("gate")


def test_so_do_those_for_a_bug_that_only_the_fuzzer_meets(project):
    project.configure(
        'subject = "fault:batch-norm-fold-loses-bias"\ncases = ["cases"]\n'
        '[fuzz]\ncases = 400\nops = ["conv2d", "batch_norm"]'
    )
    output = project.run("gate", status=1)
    cause = re.search(r"'bias' of (aten\.conv2d(\.padding)?) before it is ignored", output)
    assert cause, output
    project.shell(project.printed()[0])
    (case,) = (project.folder / "corpus/cases").iterdir()
    assert ops_in(case) == [cause[1], "aten.batch_norm"]
    assert "new: case" in project.shell(project.printed()[0], status=1)


def test_the_commands_of_the_walk_through_do_what_it_says(project):
    (project.folder / "corpus").mkdir()
    (project.folder / "corpus/models").symlink_to(ROOT / "corpus/models")
    page = (ROOT / "docs/tutorial.md").read_text()
    steps = re.findall(r"```sh\n(\./difftest [^\n]*)\n```\n\n```text\n(.*?)```", page, re.DOTALL)
    assert len(steps) >= 5
    for command, shown in steps:
        output = project.shell(command, status=None)
        for line in shown.splitlines():
            # Errors and times depend on the machine.
            pattern = NUMBER.join(map(re.escape, re.split(NUMBER, line.strip())))
            assert line.strip() == "..." or re.search(pattern, output), f"{line}\n{output}"


def test_a_crash_in_a_model_is_bisected_to_its_op(project):
    project.write(
        "crash.mlir",
        project.read("small.mlir")
        .replace("[4,4],f32", "[15,1],f16")
        .replace("tanh", "sigmoid")
        .replace("addmm %t, %t, %d, %two, %one", "neg %t")
        .replace(", !torch.vtensor, !torch.vtensor, !torch.int, !torch.int ->", " ->"),
    )
    project.run("run crash.mlir --subject fault:sigmoid-reads-past-the-end", status=1)
    assert "aten.sigmoid: a crash in f16" in project.shell(project.printed("reduce")[0])
    assert "signal 11" in project.shell(project.printed("replay")[0], status=1)
    project.run("replay 1 --subject engine")


def test_a_dump_is_cut_down_to_the_op_and_what_reached_it(project):
    project.run("run small.mlir --subject fault:sub-alpha --save theirs.safetensors", status=1)
    project.run("run small.mlir --subject dump:theirs.safetensors", status=1)
    finding = project.json(project.printed("reduce")[0].removeprefix("./difftest "))
    assert (finding["op"], finding["ops"]) == ("aten.sub.Tensor", 1)
    assert "'alpha' is ignored" in project.run(f"replay {finding['id']}", status=1)


def test_a_replay_on_another_engine_drops_the_settings_of_ours(project):
    project.run("run small.mlir --subject fault:sub-alpha --disable-pass all", status=1)
    run = project.json("replay 1 --subject onnxruntime")
    assert (run["subject"], run["disabled_passes"]) == ("onnxruntime", [])


def test_a_store_from_another_checkout_brings_its_cases(project):
    project.run("reduce small.mlir --subject fault:sub-alpha --db ci/results.sqlite")
    shutil.rmtree(project.folder / "ci/results.cases")
    (project.folder / "small.mlir").unlink()
    assert "'alpha' is ignored" in project.run("replay 1 --db ci/results.sqlite", status=1)


def test_a_run_is_replayed_from_another_folder(project):
    project.run("run small.mlir --subject fault:sub-alpha --seed 4 --db db", status=1)
    output = project.shell("mkdir other && cd other && ../difftest replay run:1 --db ../db", 1)
    assert "from seed 4" in output


def test_a_second_try_keeps_the_smaller_case(project):
    first = project.json("reduce small.mlir --subject fault:sub-alpha")
    assert project.json("reduce 1 --seconds 0")["elements"] == first["elements"] == 2


def test_a_new_bug_behind_an_old_finding_does_not_inherit_its_case(project):
    project.run("run small.mlir --subject fault:sub-alpha --save theirs", status=1)
    project.run("reduce small.mlir --subject dump:theirs")
    project.write("other.mlir", project.read("small.mlir").replace("sub.Tensor", "add.Tensor"))
    project.run("run other.mlir --save theirs")
    project.run("run small.mlir --subject dump:theirs", status=1)
    assert "'alpha' is ignored" not in project.run("replay 2", status=1)


def test_reducing_what_does_not_fail_says_so(project):
    assert "nothing to reduce" in project.run("reduce small.mlir", status=3)
    project.run("run small.mlir --subject fault:sub-alpha", status=1)
    project.write("small.mlir", project.read("small.mlir").replace("%y, %two", "%y, %one"))
    assert "no longer shows" in project.run("reduce 1", status=3)
    assert "has no case yet" in project.run("add 1", status=2)


@pytest.mark.parametrize(
    ("fault", "op"),
    [
        ("conv-same-padding-side", "mil.conv"),
        ("matmul-square-transpose", "mil.matmul"),
        ("quantize-ties-away", "quantize_per_tensor"),
        ("relu-drops-nan", "aten.relu"),
        ("add-in-place-to-itself", "add_"),
    ],
)
def test_a_script_runs_on_pytorch_alone_and_gives_the_judges_values(project, fault, op):
    options = f"--subject fault:{fault} --op {op} --cases 20000 --stop-at-first"
    finding = project.json(f"fuzz {options}", status=1)["findings"][0]
    script = project.read(f"{finding['case']}/repro.py")
    done = subprocess.run([sys.executable, "-I", "-"], input=script, capture_output=True, text=True)
    right, engine = re.search(r"PyTorch (\S+), the engine (\S+),", done.stdout).groups()
    worst = finding["row"]["worst"]
    assert float(right) == pytest.approx(float(worst["expected"]), rel=1e-2, nan_ok=True)
    assert float(engine) == float(worst["subject"])


def test_list_filters_and_show_gives_the_place(project):
    project.commit("first")
    for fault in ("sub-alpha", "addmm-beta"):
        project.run(f"run small.mlir --subject fault:{fault}", status=1)
    project.commit("second")
    project.run("run small.mlir")

    def listed(words, kind="findings"):
        return [item["id"] for item in project.json(f"list {kind} {words}")[kind]]

    assert listed("") == [2, 1]
    assert listed("--op sub") == listed("--cause ALPHA") == [1]
    assert listed("--subject fault:addmm-beta") == listed("--limit 1") == [2]
    assert listed("--model other") == listed("--since 2999-01-01") == listed("--commit HEAD") == []
    assert listed("--verdict agree", "runs") == listed("--commit HEAD", "runs") == [3]
    shown = project.run("show 1")
    assert "%d = aten.sub.Tensor at small.mlir:5\n  %d = torch.aten.sub.Tensor %r" in shown
    assert "read by  %t = aten.tanh (line 6), %m = aten.addmm (line 7)" in shown
    assert project.run("prune --keep 1").startswith("Deleted 2 runs")
    assert listed("") == []


def test_diff_tells_new_from_fixed_between_runs_and_commits(project):
    project.commit("first")
    project.run("run small.mlir --subject fault:sub-alpha", status=1)
    project.commit("second")
    project.run("run small.mlir --subject fault:addmm-beta", status=1)
    for pair in ("1 2", "HEAD~1 HEAD"):
        diff = project.json(f"diff {pair}", status=1)
        assert [[x["value"] for x in diff[k]] for k in ("new", "fixed", "worse")] == [
            ["m"],
            ["d"],
            [],
        ]
    project.write("small.mlir", project.read("small.mlir").replace("int 2", "int 1000"))
    project.run("run small.mlir --subject fault:addmm-beta", status=1)
    project.run("diff 2 2")
    project.write("small.mlir", project.read("small.mlir").replace("tanh", "nonesuch"))
    project.run("run small.mlir", status=3)
    diff = project.json("diff 3 4", status=None)
    assert (diff["fixed"], len(diff["not_compared"])) == ([], 1)


def test_a_finding_of_the_fuzzer_is_fixed_only_if_its_case_was_tried_again(project):
    project.run("fuzz --op aten.sub --cases 100 --subject fault:sub-alpha", status=1)
    project.run("fuzz --op aten.sub --cases 100")
    project.run("fuzz --op aten.sub --cases 100 --seed 9")
    assert project.json("diff campaign:1 campaign:2")["fixed"]
    assert project.json("diff campaign:1 campaign:3")["fixed"] == []


@pytest.mark.parametrize(
    ("words", "message"),
    [
        ("reduec 1", "did you mean 'reduce'?"),
        ("small.mlir", "did you mean 'run small.mlir'?"),
        ("run small.mlir --subjet engine", "did you mean '--subject'?"),
        ("run small.mlir --subject fault:sub-alhpa", "did you mean 'sub-alpha'?"),
        ("run small.mlir --cases 3", "this command does not take --cases"),
        ("list rusn", "did you mean 'runs'?"),
        ("run small.mlir --report --json", "--report needs a value"),
        ("list --since yesterday", "needs a date"),
        ("prune --before 2026-31-01", "needs a date"),
        ("prune --before 2026-02-30", "needs a date"),
        ("list --since 2026-01-31T25", "needs a date"),
        ("run small.mlir --save x.npz", "--save writes safetensors"),
        ("run models", "this folder is no case"),
        ("show 1", "there is no store yet"),
        ("prune", "say what to delete"),
    ],
)
def test_a_slip_gets_a_suggestion(project, words, message):
    assert message in project.run(words, status=2)
    assert not (project.folder / ".difftest").exists()


def test_data_that_is_given_in_the_wrong_way_gets_a_suggestion(project):
    assert "needs an @" in project.run("run small.mlir --input x.npy", 2)
    assert "has a dynamic size" in project.run("run small.mlir --shape 4x4", 2)


def test_every_command_has_examples_with_options_that_it_takes(project):
    commands = re.findall(r"^  (\w+)  ", project.run("--help"), re.MULTILINE)
    assert len(commands) == 19
    for command in commands:
        text = project.run(f"{command} --help")
        examples, options = project.printed(command), text[text.index("Options:") :]
        assert examples
        for word in shlex.split(" ".join(examples)):
            assert not word.startswith("--") or f"  {word} " in options


def test_a_reason_keeps_its_text(project):
    project.configure('cases = ["cases"]')
    project.run("reduce small.mlir --subject fault:sub-alpha")
    reason = 'naïve "quotes" \\ and\na new line'
    case = project.json(f"add 1 --name mine --known {shlex.quote(reason)}")["case"]
    assert tomllib.loads(project.read(f"{case}/case.toml"))["known"] == reason
    assert "already there" in project.run("add 1 --name mine")
    project.run("reduce small.mlir --subject fault:addmm-beta")
    assert "another case is there" in project.run("add 2 --name mine", status=2)
