"""A user's project folder, with the built program in it."""

import contextlib
import json
import os
import shlex
import sqlite3
import subprocess
import sys
from pathlib import Path

import pytest

ROOT = Path(__file__).resolve().parents[2]
PROGRAM = ROOT / "build/release/bin/difftest"
# It has bugs that later releases have fixed, in passes that the tests name.
OLD_RUNTIME = f"onnxruntime:library={next((ROOT / '.env/lib').glob('libonnxruntime.so.1.24.*'))}"

# fault:sub-alpha makes %d wrong, fault:addmm-beta %m, and nothing else.
MODEL = """func.func @main(%x: !torch.vtensor<[4,4],f32>, %y: !torch.vtensor<[4,4],f32>) -> !torch.vtensor {
  %one = torch.constant.int 1
  %two = torch.constant.int 2
  %r = torch.aten.relu %x : !torch.vtensor<[4,4],f32> -> !torch.vtensor
  %d = torch.aten.sub.Tensor %r, %y, %two : !torch.vtensor, !torch.vtensor<[4,4],f32>, !torch.int -> !torch.vtensor
  %t = torch.aten.tanh %d : !torch.vtensor -> !torch.vtensor
  %m = torch.aten.addmm %t, %t, %d, %two, %one : !torch.vtensor, !torch.vtensor, !torch.vtensor, !torch.int, !torch.int -> !torch.vtensor
  return %m : !torch.vtensor
}
"""  # noqa: E501


class Project:
    def __init__(self, folder):
        self.folder = folder
        (folder / "difftest").symlink_to(PROGRAM)
        (folder / "models").symlink_to(ROOT / "corpus/models")
        self.write("small.mlir", MODEL)

    def write(self, name, text):
        (self.folder / name).parent.mkdir(parents=True, exist_ok=True)
        (self.folder / name).write_text(text)

    def read(self, name):
        return (self.folder / name).read_text()

    def start(self, command):
        # So that no repository around the temporary folder lends its commit.
        environment = {
            **os.environ,
            "GIT_CEILING_DIRECTORIES": str(self.folder.parent),
            "XDG_STATE_HOME": str(self.folder / "state"),
            "DIFFTEST_PYTHON": sys.executable,
            "CXX": str(next((ROOT / ".env/bin").glob("*-conda-linux-gnu-g++"))),  # For Inductor.
        }
        pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, "text": True}
        return subprocess.Popen(command, shell=True, cwd=self.folder, env=environment, **pipes)

    def shell(self, command, status=0):
        """Gives standard output, and then standard error."""
        done = self.start(command)
        self.output, errors = done.communicate()
        assert status in (None, done.returncode), f"{command}\n{self.output}{errors}"
        return self.output + errors

    def query(self, sql, store=".difftest/results.sqlite"):
        with contextlib.closing(sqlite3.connect(self.folder / store, timeout=60)) as database:
            return database.execute(sql).fetchall()

    def with_mounts(self, commands, status=0):
        """Runs a script that may mount, where no other process sees it."""
        if subprocess.run("unshare -rm mount -t tmpfs none /tmp", shell=True).returncode != 0:
            pytest.skip("this machine does not let a test mount")
        return self.shell(f"unshare -rm sh -ec {shlex.quote(commands)}", status)

    def run(self, words, status=0):
        return self.shell(f"./difftest {words}", status)

    def json(self, words, status=0):
        self.run(f"{words} --json", status)
        return self.last_json()

    def last_json(self):
        return json.loads(self.output)

    def configure(self, text):
        self.write("corpus/gate.toml", f"format = 1\n{text}")
        (self.folder / "corpus/cases").mkdir(exist_ok=True)

    def commit(self, message):
        self.shell("git init -q . && git config user.name test && git config user.email test@test")
        self.shell(f"git commit -q --allow-empty -m {shlex.quote(message)}")

    def printed(self, verb=""):
        """The commands in the last output."""
        lines = [line.strip() for line in self.output.splitlines()]
        return [line for line in lines if line.startswith(f"./difftest {verb}")]


@pytest.fixture
def project(tmp_path):
    return Project(tmp_path)


@pytest.fixture(scope="module")
def shared_project(tmp_path_factory):
    return Project(tmp_path_factory.mktemp("project"))
