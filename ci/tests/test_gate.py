"""When the gate passes and fails, and the files that it writes."""

import shutil
import xml.etree.ElementTree as ElementTree

import pytest
from conftest import ROOT

MODEL = '[[model]]\npath = "../small.mlir"\n'
KNOWN = '[[known]]\nmodel = "small.mlir"\nop = "sub"\nsize = 0.5\nreason = "<Until> & unless"\n'
FUZZ = '[fuzz]\ncases = 200\nops = ["aten.sub", "addmm"]\n'


def statuses(project, words="", status=0):
    return {(x["kind"], x["status"]) for x in project.json(f"gate {words}", status)["checks"]}


def test_a_known_divergence_passes_a_new_one_fails_and_so_does_one_that_is_gone(project):
    project.configure(MODEL + KNOWN)
    assert statuses(project, "--subject fault:sub-alpha") == {("model", "known")}
    assert ("model", "new") in statuses(project, "--subject fault:addmm-beta", status=1)
    assert "delete the [[known]] entry at corpus/gate.toml:4" in project.run("gate", status=1)


def test_a_known_case_covers_its_bug_in_models_and_fuzzing_and_no_other(project):
    project.configure('cases = ["cases"]\n' + MODEL + FUZZ.replace('"aten.sub"', '"sub.Tensor"'))
    project.run("reduce small.mlir --subject fault:sub-alpha")
    project.run("add 1 --known 'Not yet.'")
    found = statuses(project, "--subject fault:sub-alpha --only small")
    assert found == {("case", "known"), ("model", "known")}
    other = statuses(project, "--subject fault:addmm-beta", status=1)
    assert {("case", "fixed"), ("model", "new"), ("fuzz", "new")} <= other
    assert statuses(project, "--subject fault:sub-alpha") == found | {
        ("fuzz", "known"),
        ("fuzz", "pass"),
    }


def test_a_known_case_that_fails_in_another_way_is_new(project):
    project.configure('cases = ["cases"]')
    project.run("reduce small.mlir --subject fault:sub-alpha")
    case = project.json("add 1")["case"]
    assert project.json("add 1 --known Later.")["case"] == case
    project.run("gate --subject fault:sub-alpha")
    settings = project.read(f"{case}/case.toml")
    project.write(f"{case}/case.toml", settings.replace('"values"', '"shape"'))
    assert statuses(project, "--subject fault:sub-alpha", status=1) == {("case", "new")}
    project.write(f"{case}/case.toml", "expected = [[12345]]\n" + settings)
    assert "--disable-pass" not in project.run("gate", status=1)


def test_no_output_goes_over_a_file_of_the_users(project):
    project.configure(MODEL)
    project.run("gate --junit corpus/gate.toml", status=2)
    project.run("fuzz small.mlir --report small.mlir", status=2)
    project.run("reduce small.mlir --subject fault:sub-alpha --out bug")
    project.run("reduce 1 --out bug")
    assert "left as it is" in project.run(
        "reduce small.mlir --subject fault:addmm-beta --out bug", 2
    )
    project.run("gate")


def test_an_op_that_became_unsupported_fails_unless_that_is_declared(project):
    project.write("small.mlir", project.read("small.mlir").replace("tanh", "digamma"))
    entry = '[[known]]\nop = "digamma"\nreason = "Never."\n'
    project.configure(MODEL + FUZZ + entry)
    assert ("model", "unsupported") in statuses(project, status=3)
    project.configure(MODEL + FUZZ + entry + 'kind = "unsupported"')
    project.run("gate")


def test_a_gate_that_judged_nothing_fails(project):
    project.configure('cases = ["cases"]')
    assert "it judged nothing" in project.run("gate", status=3)
    project.configure(MODEL)
    assert "did you mean 'small.mlir'?" in project.run("gate --only smal.mlir", status=2)
    assert "no [fuzz] section" in project.run("gate --seed 5", status=2)


def test_a_bad_file_fails_and_hides_nothing_else(project):
    project.write("bad.mlir", "func.func @main(")
    project.configure('[[model]]\npath = "../bad.mlir"\n' + MODEL)
    assert statuses(project, status=2) == {("model", "error"), ("model", "pass")}
    suite = ElementTree.parse(project.folder / ".difftest/gate/junit.xml").find("testsuite")
    assert "bad.mlir:1:" in suite.find("testcase/error").get("message")


def test_a_plain_tolerance_stands_in_for_the_bound_and_its_reason_is_shown(project):
    rule = '[[tolerance]]\nop = "{}"\natol = {}\nreason = "We pack filters as bf16."\n'
    model = '[[model]]\npath = "../models/resnet18.mlir"\nshapes = ["1x3x32x32"]\n'
    project.configure(model + rule.format("conv2d", 1))
    project.run("gate --subject fault:conv-bf16-filter", status=3)
    project.configure(model + rule.format("conv2d", 0.02))
    assert "We pack filters" in project.run("gate --subject fault:conv-bf16-filter")
    for name in ("report.html", "summary.md"):
        assert "We pack filters as bf16." in project.read(f".difftest/gate/{name}")
    project.configure(model + rule.format("conv2d", 1e-4))
    project.run("gate --subject fault:conv-bf16-filter", status=1)
    # It can be tighter than the bound too, and the printed commands keep to it.
    project.configure(MODEL + rule.format("tanh", 1e-12) + rule.format("tanhh", 1))
    assert "'tanhh' fits no op" in project.run("gate", status=1)
    project.shell(project.printed("reduce")[0])
    project.shell(project.printed("replay")[0], status=1)


def test_junit_and_markdown_hold_each_check_and_the_next_command(project):
    project.configure(MODEL + MODEL + 'name = "a|b"\nseed = 1\n' + KNOWN)
    project.run("gate --subject fault:sub-alpha --out out", status=1)
    suite = ElementTree.parse(project.folder / "out/junit.xml").find("testsuite")
    assert [suite.get(count) for count in ("tests", "failures", "skipped")] == ["2", "1", "1"]
    assert suite.find("testcase/skipped").get("message") == "known: <Until> & unless"
    assert project.printed()[0] in suite.find("testcase/failure").text
    summary = project.read("out/summary.md")
    assert (
        "| **new** | model a\\|b (finding 1) | %d = aten.sub.Tensor at line 5: 'alpha'" in summary
    )
    assert "./difftest gate --subject fault:sub-alpha\n" in summary
    project.run("report gate:1 --markdown again.md")
    assert project.read("again.md") == summary


def test_the_same_seed_gives_the_same_findings_on_any_number_of_workers(project):
    project.configure('subject = "fault:sub-alpha"\n' + FUZZ)

    def names(threads):
        return sorted(x["name"] for x in project.json(f"gate --threads {threads}", 1)["checks"])

    assert names(1) == names(3)


def test_the_starter_file_works_as_it_is_and_is_never_written_over(project):
    assert "gate --init" in project.run("gate", status=2)
    project.run("gate --init --config ci/mine.toml small.mlir")
    assert "1 pass" in project.shell(project.printed()[0] + " --cases 50")
    assert "there already" in project.run("gate --init --config ci/mine.toml", status=2)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("modle = []", "gate.toml:2:9: 'modle' is no setting here; did you mean 'model'?"),
        ('[[known]]\nop = "x"', "gate.toml:2:1: 'reason' is missing"),
        ('[[tolerance]]\nop = "x"\nrtol = 0.1\nreason = " "', ":5:10: 'reason' must not be empty"),
        ('[[model]]\npath = "gone.mlir"', "names corpus/gone.mlir, which does not exist"),
        ("[fuzz]\nseconds = 5", "would let the machine's speed choose the cases"),
        (MODEL + MODEL, "another model is called 'small.mlir' too"),
        ('cases = [".."]', "which has no case.toml"),
    ],
)
def test_what_is_wrong_in_the_settings_is_named_with_its_line(project, text, message):
    project.configure(text)
    assert message in project.run("gate", status=2)


def test_the_hook_stops_a_push_that_fails_the_gate(project):
    project.commit("first")
    shutil.copy(ROOT / "ci/hooks/pre-push", project.folder / ".git/hooks")
    project.shell("git init -q --bare remote.git")
    project.configure('subject = "fault:sub-alpha"\n' + MODEL)
    assert "'alpha' is ignored" in project.shell("git push remote.git HEAD:refs/heads/a", status=1)
    project.configure(MODEL)
    project.shell("git push remote.git HEAD:refs/heads/a")
