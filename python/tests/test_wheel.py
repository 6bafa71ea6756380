"""The installed wheel, with the checkout's own builds and sources out of sight."""

import re
import shlex
import subprocess
import sys
from pathlib import Path

import pytest
from difftest import _program

ROOT = Path(__file__).resolve().parents[2]
SCRIPTS = Path(sys.executable).parent

pytestmark = pytest.mark.skipif(not _program.BUNDLED.exists(), reason="this is not the wheel")


@pytest.fixture
def shell(tmp_path):
    if subprocess.run("unshare -rm mount -t tmpfs none /tmp", shell=True).returncode != 0:
        pytest.skip("this machine does not let a test mount")
    hidden = [ROOT / name for name in (".env", ".cache/wheel-env", "build", "python")]
    hiding = "".join(f"mount -t tmpfs none {shlex.quote(str(path))}\n" for path in hidden)

    def run(commands, status=0):
        script = f"{hiding}PATH={shlex.quote(str(SCRIPTS))}:/usr/bin:/bin\n{commands} 2>&1"
        done = subprocess.run(
            ["unshare", "-rm", "sh", "-ec", script], cwd=tmp_path, capture_output=True, text=True
        )
        assert done.returncode == status, done.stdout + done.stderr
        return done.stdout

    return run


def examples(page):
    return "\n".join(re.findall(r"```python\n(.*?)```", (ROOT / page).read_text(), re.DOTALL))


def test_it_brings_llama_cpp(shell):
    said = shell("difftest fuzz --subject llama.cpp --op mul_mat.q8_0 --cases 20")
    assert "agree: llama.cpp (ggml" in said


def test_the_readmes_example(shell, tmp_path):
    (tmp_path / "test_attention.py").write_text(examples("README.md"))
    assert "1 passed" in shell("python -m pytest --difftest-report report.html")
    assert "test_attention" in (tmp_path / "report.html").read_text()


def test_the_examples_of_the_guide(shell, tmp_path):
    (tmp_path / "guide.py").write_text(examples("docs/how-to/python.md"))
    printed = shell("unset CXX; python guide.py")
    assert re.findall(r"^(\w+): ", printed, re.MULTILINE) == ["diverge", "agree", "diverge"]
    assert "ops that end in %grad_of_x" in shell("difftest replay case", status=1)


def test_the_command_needs_neither_pytorch_nor_the_users_libraries(shell, tmp_path):
    (tmp_path / "torch.py").write_text("raise ImportError")
    for name in ("libtorch_cpu.so", "libc10.so", "libmkl_core.so.3", "libgomp.so.1"):
        (tmp_path / name).write_text("another PyTorch's")
    model = shlex.quote(str(ROOT / "corpus/models/mobilenet_v3.mlir"))
    printed = shell(
        f"""export PYTHONPATH=. LD_LIBRARY_PATH=.
        difftest run {model}
        difftest run {model} --subject onnxruntime
        difftest fuzz --cases 200"""
    )
    assert printed.count("agree: ") == 3


def test_it_is_at_most_200_mb():
    (wheel,) = ROOT.glob("dist/difftest_ml-*.whl")
    assert wheel.stat().st_size <= 200e6
