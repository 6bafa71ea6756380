"""Shards, resumed or not and merged in any order, give what one run gives."""

import signal
import time

import pytest
from conftest import OLD_RUNTIME

# It finds several bugs, and each of them often.
CAMPAIGN = f"fuzz --subject {OLD_RUNTIME} --op avg_pool2d,clamp,aten.sum --cases 900 --seed 1"
FAULTY = "fuzz --subject fault:sub-alpha --op aten.sub,aten.mul --cases 4000"


def outcome(project, store, name="campaign:1"):
    campaign = project.json(f"show {name} --db {store}")
    files = {}
    for finding in campaign["findings"]:
        folder = project.folder / finding.pop("case")
        files[finding["first_case"]] = {path.name: path.read_bytes() for path in folder.iterdir()}
        del finding["id"]
    names = ("verdict", "cases", "counts", "kinds", "invalid", "coverage", "ops", "findings")
    return {name: campaign[name] for name in names} | {"files": files}


def dump(project, store):
    tables = project.query("SELECT name FROM sqlite_schema WHERE type = 'table'", store)
    return {table: project.query(f"SELECT * FROM {table}", store) for (table,) in tables}


@pytest.fixture(scope="module")
def shards(shared_project):
    shared_project.run(f"{CAMPAIGN} --db whole", 1)
    for index, threads in ((1, 1), (2, 3), (0, 2)):
        shared_project.run(f"{CAMPAIGN} --shard {index}/3 --threads {threads} --db s{index}", 1)
    return shared_project


def test_merged_shards_are_the_whole_campaign(shards):
    whole = outcome(shards, "whole")
    assert len(whole["findings"]) > 2
    assert "on 900 cases in 3 of 3 shards" in shards.run("merge s1 s2 s0 --db all --check", 1)
    assert outcome(shards, "all") == whole
    for source in ("s0", "s2", "s1", "s2"):
        shards.run(f"merge {source} --db one-by-one")
    assert outcome(shards, "one-by-one") == whole
    counts = sorted(finding["count"] for finding in whole["findings"])
    assert (
        sorted(finding["count"] for finding in shards.json("list --db all")["findings"]) == counts
    )


def test_merging_is_idempotent_and_order_free_and_changes_no_source(shards):
    source = (shards.folder / "s1").read_bytes()
    shards.run("merge s1 s2 s0 --db a")
    shards.run("merge s0 s1 s2 s1 --db b")
    merged = dump(shards, "a")
    assert dump(shards, "b") == merged
    assert "adds nothing" in shards.run("merge s2 b a --db a")
    assert dump(shards, "a") == merged
    assert (shards.folder / "s1").read_bytes() == source


def test_a_missing_shard_is_no_agreement(project):
    for index in (1, 2, 3):
        project.run(f"fuzz --cases 40 --shard {index}/3 --db s{index}")
    printed = project.run("merge s1 s3 --check", 3)
    assert printed.startswith("Merged 2 stores")
    assert "unfinished: difftest's own engine" in printed
    assert "the store lacks shard 2" in printed
    assert "agree: difftest's own engine" in project.run("merge s2 --check")
    project.run("report")
    assert "in 3 of 3 shards" in project.read("report.html")
    assert "I from 1 to N" in project.run("fuzz --shard 4/3", 2)


def test_a_shard_that_ran_on_older_files_does_not_stand_in(project):
    for index in (1, 2):
        project.run(f"fuzz small.mlir --cases 20 --shard {index}/2 --db s{index}")
    project.run("merge s1 s2 --check")
    time.sleep(1)
    project.write("small.mlir", project.read("small.mlir").replace("tanh", "exp"))
    project.run("fuzz small.mlir --cases 20 --shard 1/2 --db s1")
    assert "lacks shard 2" in project.run("merge s1 s2 --check", 3)
    project.run("fuzz small.mlir --cases 20 --shard 2/2 --db s2")
    project.run("merge s1 s2 --check")


def test_agreement_on_one_machine_hides_no_failure_on_another(project):
    command = "fuzz small.mlir --subject fault:sub-alpha --cases 60"
    project.run(f"{command} --db here", 1)
    time.sleep(1)
    project.write("small.mlir", project.read("small.mlir").replace("sub.Tensor", "add.Tensor"))
    project.run(f"{command} --db there")
    project.run("merge here there --check", 1)


def test_pruning_counts_the_shards_of_a_campaign_as_one(project):
    project.run("fuzz --cases 4")
    for index in (1, 2, 3):
        project.run(f"fuzz --cases 6 --shard {index}/3")
    project.run("prune --keep 1")
    assert project.query("SELECT shard, shards FROM campaigns") == [(1, 3), (2, 3), (3, 3)]


def test_runs_and_gates_are_merged_with_their_findings(project):
    project.configure('[[model]]\npath = "../small.mlir"\n')
    project.run("run small.mlir --subject fault:addmm-beta", 1)
    project.run("gate --subject fault:sub-alpha --db other", 1)
    project.run("reduce 1 --db other")
    project.write("notes", "these are my notes")
    assert "not a database" in project.run("merge other notes", 2)
    assert project.json("merge other")["added"] == {
        "runs": 1,
        "campaigns": 0,
        "gates": 1,
        "findings": 1,
    }
    (check,) = project.json("show gate:1")["checks"]
    assert (check["run"], check["finding"]) == (2, 2)
    assert project.json("show 2")["reduced_from"] == 2
    assert project.json("replay 2", 1)["model"].endswith("case.mlir")


def stop(project, command, how, status=None):
    """Stops it once it has saved more cases than the store had."""

    def saved():
        project.run("list campaigns --json", None)
        return project.query("SELECT total(cases) FROM campaigns")[0][0] if project.output else 0

    before = saved()
    process = project.start(f"exec ./difftest {command}")
    while saved() == before:
        assert process.poll() is None
        time.sleep(0.05)
    process.send_signal(how)
    printed = "".join(process.communicate())
    assert status in (None, process.returncode), printed
    return printed


def test_a_campaign_goes_on_where_it_was_stopped(project):
    project.run(f"{FAULTY} --db whole", 1)
    stop(project, f"{FAULTY} --threads 1", signal.SIGKILL)
    assert "unfinished" in project.run("merge .difftest/results.sqlite --db copy --check", 3)
    assert "resuming campaign:1 after" in stop(project, f"{FAULTY} --threads 1", signal.SIGTERM)
    assert project.json(FAULTY, 1)["cases"] == 4000
    whole = outcome(project, "whole")
    assert outcome(project, ".difftest/results.sqlite") == whole
    project.run("merge .difftest/results.sqlite --db copy")
    assert outcome(project, "copy") == whole


def test_it_begins_anew_if_it_is_told_to_or_a_file_has_changed(project):
    command = "fuzz small.mlir --cases 1000000"
    stop(project, command, signal.SIGKILL)
    assert "resuming" not in stop(project, f"{command} --restart", signal.SIGKILL)
    project.write("small.mlir", project.read("small.mlir").replace("tanh", "exp"))
    assert "resuming" not in stop(project, command, signal.SIGKILL)
    assert project.query("SELECT count(*) FROM campaigns") == [(3,)]
