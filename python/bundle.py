"""Builds the program, and puts it in the wheel with all the libraries that it loads."""

import json
import re
import shutil
import subprocess
from pathlib import Path
from typing import Any

from hatchling.builders.hooks.plugin.interface import BuildHookInterface

ROOT = Path(__file__).resolve().parents[1]
TOOLS = ROOT / ".env"
# Its libraries stand in for those of the same name.
SMALLER = ROOT / ".cache/wheel-env"
STAGE = ROOT / "build/wheel"
# That of the compiler's sysroot.
PLATFORM = "manylinux_2_34_x86_64"
# MKL loads these by the processor. All of its kernels would be 80 MB more.
MKL_KERNELS = ("def", "avx2", "vml_def", "vml_avx2")


def _output(*command: str | Path) -> str:
    return subprocess.run(command, check=True, stdout=subprocess.PIPE, text=True).stdout


def _source_of(name: str) -> Path | None:
    """None for a library of the system's."""
    places = [SMALLER / "lib" / name] if name.startswith("libsqlite3") else [TOOLS / "lib" / name]
    return next((place for place in places if place.exists()), None)


def _stage(source: Path, target: Path, staged: set[Path]) -> None:
    """Copies it and what it needs. They then look for each other only there."""
    if target.exists():
        return
    staged.add(source.resolve())
    patchelf = TOOLS / "bin/patchelf"
    shutil.copy(source, target)
    # Intel's licence allows only unchanged copies.
    if not target.name.startswith("libmkl_"):
        _output(next(TOOLS.glob("bin/*-conda-linux-gnu-strip")), target)
    for needed in _output(patchelf, "--print-needed", target).split():
        name = Path(needed).name
        if name != needed:
            _output(patchelf, "--replace-needed", needed, name, target)
        if library := _source_of(name):
            _stage(library, STAGE / "lib" / name, staged)
    if target.parent.name == "bin":
        # An RPATH outranks LD_LIBRARY_PATH, which may name the user's PyTorch.
        _output(patchelf, "--force-rpath", "--set-rpath", "$ORIGIN/../lib", target)


def _stage_licences(staged: set[Path]) -> None:
    """Those of the conda packages that the libraries come from, and a list of these."""
    lines = []
    for prefix in (TOOLS, SMALLER):
        own = {str(path.relative_to(prefix)) for path in staged if path.is_relative_to(prefix)}
        for file in sorted(prefix.glob("conda-meta/*.json")):
            package = json.loads(file.read_text())
            if own.isdisjoint(package["files"]):
                continue
            lines.append(f"{package['name']} {package['version']}: {package.get('license')}\n")
            texts = Path(package.get("extracted_package_dir", ""), "info/licenses")
            if texts.is_dir():
                shutil.copytree(texts, STAGE / "licenses" / package["name"])
    (STAGE / "licenses/BUNDLED.txt").write_text("".join(lines))


class Bundle(BuildHookInterface):
    def initialize(self, version: str, build_data: dict[str, Any]) -> None:
        if version == "editable":  # That finds the program by DIFFTEST_PROGRAM.
            return
        subprocess.run([ROOT / "ci/build", "difftest"], check=True)
        subprocess.run([ROOT / "ci/setup", "wheel"], check=True)
        shutil.rmtree(STAGE, ignore_errors=True)
        for folder in ("bin", "lib", "licenses"):
            (STAGE / folder).mkdir(parents=True)
        staged: set[Path] = set()
        _stage(ROOT / "build/release/bin/difftest", STAGE / "bin/difftest", staged)
        _stage(ROOT / "build/release/bin/difftest-llama", STAGE / "bin/difftest-llama", staged)
        shutil.copy(ROOT / ".cache/llama.cpp/LICENSE", STAGE / "licenses/llama.cpp")
        shutil.copytree(ROOT / "adapters/llama.cpp", STAGE / "llama.cpp")
        for library in TOOLS.glob("lib/libmkl_*.so.*"):
            if re.sub(r"libmkl_|\.so.*", "", library.name) in MKL_KERNELS:
                _stage(library, STAGE / "lib" / library.name, staged)
        _stage_licences(staged)
        build_data["force_include"][str(STAGE)] = "difftest"
        build_data.update(pure_python=False, tag=f"py3-none-{PLATFORM}")
