"""The store loses nothing: not to a kill, a crowd, a full disk or a newer release."""

import json
import os
import random
import re
import shutil
import time
from concurrent.futures import ThreadPoolExecutor

import pytest
from conftest import ROOT

RUN = "./difftest run small.mlir --subject fault:sub-alpha --threads 1"
FUZZ = "./difftest fuzz --subject fault:avg-pool-divisor --op avg_pool2d --kind op --threads 1"
FORMATS = ROOT / "corpus/formats"


def test_all_that_was_announced_outlives_many_kills(project):
    commands = [f"exec {RUN}", f"exec {FUZZ} --cases 50 --seed {{}}"]
    spans = []
    for command in commands:
        start = time.monotonic()
        project.shell(command.format(1000), 1)
        spans.append(time.monotonic() - start)

    def kill(number):
        dice = random.Random(number)
        kind = int(number % 4 == 0)
        for attempt in range(100):
            process = project.start(commands[kind].format(number + 1000 * attempt))
            # Some are killed right after an announcement, however busy the machine is.
            awaits_finding = number % 8 == 0
            said = next((x for x in process.stderr if "found " in x), "") if awaits_finding else ""
            share = dice.uniform(0, 0.1) if awaits_finding else dice.uniform(0.5, 1.3)
            time.sleep(spans[kind] * share * 0.9**attempt)
            process.kill()
            printed.append(said + "".join(process.communicate()))
            if process.returncode == -9:
                return
            assert process.returncode == 1, printed[-1]
        pytest.fail("it always ends before the kill")

    printed = []
    with ThreadPoolExecutor(2) as pool:
        list(pool.map(kill, range(30 if "DIFFTEST_SAMPLE" in os.environ else 200)))
    text = "".join(printed)
    runs = dict(project.query("SELECT run, count(*) FROM ops GROUP BY run"))
    assert set(map(int, re.findall(r"Recorded as run:(\d+)", text))) <= set(runs)
    assert set(runs.values()) == {4}
    assert project.query("SELECT count(*) FROM runs") == [(len(runs),)]
    announced = set(re.findall(r"^found .*, in \S+/(\d+)-", text, re.MULTILINE))
    assert announced
    for finding in announced:
        project.run(f"replay {finding}", 1)
    assert project.query("PRAGMA integrity_check") == [("ok",)]
    assert project.query("PRAGMA foreign_key_check") == []


def test_eight_writers_share_a_new_store(project):
    writers = [project.start(f"{RUN}; {FUZZ} --cases 30 --json; {RUN}") for _ in range(8)]
    for writer in writers:
        assert "error" not in writer.communicate()[1]
    assert project.query("SELECT count(*) FROM runs") == [(16,)]
    assert project.query(
        "SELECT count(*), min(cases) FROM campaigns WHERE verdict = 'diverge'"
    ) == [(8, 30)]
    assert project.query("SELECT DISTINCT count(*) FROM sightings GROUP BY finding") == [(8,)]


def test_a_full_disk_costs_neither_the_result_nor_the_store(project):
    store = "--db disk/results.sqlite"
    printed = project.with_mounts(f"""mkdir disk; mount -t tmpfs -o size=1m none disk
        {RUN} {store} >/dev/null || test $? = 1
        head -c 2M /dev/zero >disk/filler || true
        {RUN} {store} || test $? = 2
        ./difftest list runs {store}
        truncate -s -16K disk/filler
        ./difftest run models/resnet18.mlir {store} || test $? = 2
        {FUZZ} --cases 50 {store} || test $? = 2
        rm disk/filler
        {RUN} {store} >/dev/null || test $? = 1
        cp disk/results.sqlite .""")
    assert "run:1" in printed
    assert "agree: difftest's own engine" in printed
    assert "cannot record the run: database or disk is full" in printed
    assert project.query("SELECT id, model FROM runs", "results.sqlite") == [
        (1, "small.mlir"),
        (2, "small.mlir"),
    ]
    assert project.query("PRAGMA integrity_check", "results.sqlite") == [("ok",)]


def test_a_cap_on_the_size_of_files_is_an_error_like_a_full_disk(project):
    project.shell(RUN, 1)
    printed = project.shell("ulimit -f 200; ./difftest run models/t5.mlir", 2)
    assert printed.splitlines()[-1].startswith("error: ")
    assert len(project.json("list runs")["runs"]) == 1


@pytest.mark.parametrize("was_killed", [False, True])
def test_a_read_only_store_can_be_read(project, was_killed):
    campaign = project.start(f"exec {FUZZ} --cases {10**6 if was_killed else 20}")
    assert campaign.stderr.readline().startswith("found ")
    if was_killed:
        campaign.kill()
    campaign.communicate()
    printed = project.with_mounts(f"""mount --bind -o ro .difftest .difftest
        ./difftest list; ./difftest show 1; ./difftest report
        ./difftest merge .difftest/results.sqlite --db copy.sqlite
        {RUN} || test $? = 2""")
    assert ".difftest: this folder is read-only; --db chooses" in printed
    assert "avg_pool2d" in project.read("report.html")
    project.run("replay 1 --db copy.sqlite", 1)


def test_a_store_needs_no_shared_memory(project):
    """A network file system has none, and a write-ahead log needs it."""
    (project.folder / ".difftest").mkdir()
    shutil.copy(FORMATS / "store-7/results.sqlite", project.folder / ".difftest")
    assert project.query("PRAGMA journal_mode = WAL") == [("wal",)]
    project.shell(RUN, 1)
    assert project.query("PRAGMA journal_mode") == [("delete",)]
    assert not list(project.folder.glob(".difftest/results.sqlite-*"))


def test_a_pager_does_not_hold_a_writer_up(project):
    project.run("run models/t5.mlir")
    reader = project.start("exec ./difftest show --json")
    assert reader.stdout.read(1) == "{"
    project.shell(RUN, 1)
    assert reader.poll() is None
    reader.communicate()


def contents(record):
    """What an old release wrote has to stay, whatever is added beside it."""
    if isinstance(record, dict):
        return {(key, *rest) for key, value in record.items() for rest in contents(value)}
    if isinstance(record, list):
        return contents(dict(enumerate(record)))
    return {(record,)}


@pytest.mark.parametrize("folder", sorted(FORMATS.glob("store-*")), ids=lambda path: path.name)
def test_a_store_of_an_earlier_release_opens_whole(project, folder):
    stored = (folder / "results.sqlite").read_bytes()
    shutil.copy(folder / "results.sqlite", project.folder)
    expected = json.loads((folder / "shown.json").read_text())

    def check():
        for name, record in expected.items():
            assert contents(record) <= contents(project.json(f"show {name} --db results.sqlite"))

    check()
    assert (project.folder / "results.sqlite").read_bytes() == stored
    project.run("run small.mlir --db results.sqlite")
    check()
    shutil.copy(folder / "results.sqlite", project.folder / "twin")
    assert "adds nothing" in project.run("merge twin --db results.sqlite")


def test_this_release_has_left_a_store_for_the_next(project):
    project.shell(RUN, 1)
    [(version,)] = project.query("PRAGMA user_version")
    assert (FORMATS / f"store-{version}/results.sqlite").exists()


def test_a_case_of_format_1_opens_whole_and_a_newer_one_is_refused(project):
    shutil.copytree(FORMATS / "case-1", project.folder / "case")
    run = project.json("replay case --subject fault:sub-alpha", 1)
    assert (run["threads"], run["disabled_passes"], run["tolerances"][0]["op"]) == (
        2,
        ["fuse-bias"],
        "aten.tanh",
    )
    project.run("replay case")
    project.write(
        "case/case.toml", project.read("case/case.toml").replace("format = 1", "format = 2")
    )
    assert "newer difftest" in project.run("replay case", 2)
