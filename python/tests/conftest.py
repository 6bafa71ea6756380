"""These test the package that Python finds: the wheel, or a checkout's with DIFFTEST_PROGRAM."""

import os
import subprocess
import sys

import pytest
import torch

os.environ["TRITON_INTERPRET"] = "1"  # Before anything imports Triton.
IS_SAMPLE = bool(os.environ.get("DIFFTEST_SAMPLE"))


@pytest.fixture(autouse=True)
def seeded():
    torch.manual_seed(0)


@pytest.fixture
def python(tmp_path):
    """Runs Python with these words in an empty folder, and gives all that it printed."""

    def run(*words, status=0, **variables):
        done = subprocess.run(
            [sys.executable, *map(str, words)],
            cwd=tmp_path,
            env=os.environ | variables,
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
            text=True,
            timeout=300,
        )
        assert done.returncode == status, done.stdout
        return done.stdout

    return run


def scaled(function, factor):
    """The function with each float of its results off by that factor."""

    def scale(x):
        is_float = isinstance(x, torch.Tensor) and (x.is_floating_point() or x.is_complex())
        return x * factor if is_float or isinstance(x, float) else x

    return lambda *args, **kwargs: torch.utils._pytree.tree_map(scale, function(*args, **kwargs))


def attention(q, k, v):
    scores = q @ k.transpose(-1, -2) / q.size(-1) ** 0.5
    return scores.softmax(-1) @ v
