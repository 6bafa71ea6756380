"""What `cmake --install` gives, used with the checkout out of sight."""

import re
import shutil

import pytest
from conftest import ROOT

TOOLS = ROOT / ".env/bin"


@pytest.fixture(scope="module")
def installed(shared_project):
    shared_project.shell(f"{TOOLS}/cmake --install {ROOT}/build/release --prefix first >log")
    shared_project.shell("mv first 'my tools'")
    yield shared_project
    shared_project.shell("rm -r 'my tools'")


def build(project, template, packages=""):
    compiler = next(TOOLS.glob("*-conda-linux-gnu-g++"))
    project.shell(
        f"PATH={TOOLS}:$PATH; cmake -S {template} -B {template}/build -G Ninja "
        f"-DCMAKE_CXX_COMPILER={compiler} -DCMAKE_CXX_SCAN_FOR_MODULES=OFF "
        f'-DCMAKE_PREFIX_PATH="$PWD/my tools{packages}" && cmake --build {template}/build'
    )


def without_checkout(project, commands, status=0):
    hiding = f'mount -t tmpfs none {ROOT}; PATH="$PWD/my tools/bin:/usr/bin:/bin"\n'
    return project.with_mounts(hiding + commands, status)


def test_the_program_does_its_jobs(installed):
    printed = without_checkout(
        installed,
        """model=$PWD/my\\ tools/share/difftest/models/mobilenet_v3.mlir
        mkdir elsewhere; cd elsewhere
        difftest --version
        difftest run "$model" --report r.html
        difftest run "$model" --subject onnxruntime
        difftest fuzz --cases 500""",
    )
    assert re.match(r"difftest \d+\.\d+\.\d+ \(LibTorch 2\.\d+\.\d+, \w+\)", printed)
    assert printed.count("agree: ") == 3


def test_no_library_is_taken_from_the_users_folder(project):
    project.write("libm.so.6", "not a library")
    project.run("--version")


def test_a_build_needs_only_the_environment_from_a_cache(project):
    project.shell(
        f"mkdir -p ci .env/bin && cp {ROOT}/ci/build {ROOT}/ci/setup {ROOT}/ci/fetch-llama ci"
    )
    project.write("environment.yml", "name: kept")
    project.write("ci/requirements.txt", "")
    project.write(".env/installed-from", f"{project.folder.resolve()}/.env\nname: kept\n")
    project.write("ci/llama-requirements.txt", "kept")
    project.write(".cache/llama.cpp/fetched-from", "kept")
    project.write(".env/bin/cmake", "#!/bin/sh\necho cmake $1\n")
    assert "cmake --build" in project.shell("chmod +x .env/bin/cmake && ci/build")


def test_the_recipe_has_the_same_version(installed):
    version = installed.run("--version").split()[1]
    assert f"version: {version}\n" in (ROOT / "ci/conda/recipe.yaml").read_text()


def test_a_project_links_the_engine_and_the_harness(installed):
    installed.shell("cp -r 'my tools/share/difftest/templates/library' .")
    build(installed, "library")
    assert "torch" not in installed.shell("ldd library/build/infer")
    printed = without_checkout(
        installed,
        """library/build/infer small.mlir
        library/build/judge small.mlir --subject fault:sub-alpha""",
        1,
    )

    assert re.match(r"4x4 f32, starting with -?0\n", printed)
    assert "diverge\naten.sub.Tensor on line 5: " in printed


@pytest.mark.parametrize(
    ("line", "offered"),
    [
        ("difftest me", "merge"),
        ("difftest fuzz --sha", "--shape --shard"),
        ("difftest run m.mlir --dtype ", "f16 bf16"),
        ("difftest run --subject fault:sub-al", "sub-alpha"),
        ("difftest list ca", "campaigns"),
        ("difftest run mod", ""),
    ],
)
def test_bash_completes(installed, line, offered):
    installed.write(
        "complete.sh",
        f"""source 'my tools/share/bash-completion/completions/difftest'
        COMP_LINE='{line}' COMP_POINT={len(line)}; _difftest; echo "${{COMPREPLY[@]}}" """,
    )
    assert installed.shell("bash complete.sh") == f"{offered}\n"


@pytest.mark.skipif(not shutil.which("zsh"), reason="zsh is not installed")
def test_zsh_can_source_its_completion(project):
    project.run("completion zsh >script")
    started = "autoload -Uz compinit; compinit -u -D; source ./script"
    stubbed = "compadd() { echo $@; }; words=(difftest list ca); CURRENT=3"
    printed = project.shell(f"zsh -f -c '{started}; {stubbed}; $_comps[difftest]'")
    assert "findings runs campaigns" in printed


def test_the_cpp_template_builds_against_the_installed_package(installed):
    project = installed
    project.shell("cp -r 'my tools/share/difftest/templates/kernel' .")
    # A second kernel, with a wrong divisor.
    wrong = project.read("kernel/softmax.h").replace("y[i * stride] /= sum", "y[i * stride] /= 2")
    project.write("kernel/wrong.h", wrong.replace("Softmax", "Wrong"))
    project.write(
        "kernel/softmax_test.cc",
        project.read("kernel/softmax_test.cc")
        + """#include "wrong.h"
        TEST(Both, OnlyOneAgrees) {
          SoftmaxEngine right;
          WrongEngine wrong;
          EXPECT_TRUE(difftest::plugin::Agrees(right, {"fuzz", "--cases", "20"}));
          EXPECT_FALSE(difftest::plugin::Agrees(wrong, {"fuzz", "--cases", "20"}));
        }""",
    )
    build(project, "kernel", f";{ROOT}/.env")
    project.shell("mv kernel/build .")
    assert "torch" not in project.shell("ldd build/softmax")
    assert "agree: exec:./build/softmax serve (1.0)" in project.shell(
        "build/softmax fuzz --cases 99"
    )
    assert "PASSED  ] 2 tests" in project.shell("build/softmax_test")
