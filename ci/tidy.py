"""Runs clang-tidy on every file of a build, but for those that passed before as they are now.

Usage: tidy.py BUILD_FOLDER

A pass is remembered by the content of the file and of all it includes, its flags, and the
linter's version and settings. None of that depends on where the checkout lies.
"""

import functools
import hashlib
import json
import os
import shlex
import subprocess
import sys
import threading
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

ROOT = Path(__file__).resolve().parent.parent
CACHE = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache") / "difftest" / "tidy"
PRECOMPILING = threading.Lock()


def output_of(command: list[str]) -> str:
    return subprocess.run(command, check=True, stdout=subprocess.PIPE, text=True).stdout


@functools.cache
def digest_of(path: str) -> str:
    # Installing a package writes its prefix into some headers.
    return hashlib.sha256(Path(path).read_bytes().replace(bytes(ROOT), b"")).hexdigest()


def flags_of(entry: dict[str, str]) -> list[str]:
    """Without GCC's precompiled header, which clang cannot read."""
    words = shlex.split(entry["command"])[1:]
    for option in ("-o", "-c", "-include"):
        if option in words:
            del words[words.index(option) : words.index(option) + 2]
    words = [word for word in words if "pch" not in word or not word.startswith(("-W", "-f"))]
    return [*words, "-Wno-unknown-warning-option"]  # Some are for GCC alone.


def plain_entry(entry: dict[str, str]) -> dict[str, object]:
    arguments = [shlex.split(entry["command"])[0], *flags_of(entry), "-c", entry["file"]]
    return {"directory": entry["directory"], "file": entry["file"], "arguments": arguments}


def key_of(entry: dict[str, str], linter: str) -> str:
    compiler, flags = shlex.split(entry["command"])[0], flags_of(entry)
    rule = output_of([compiler, *flags, "-M", entry["file"]])
    _target, *included = shlex.split(rule.replace("\\\n", " "))
    parts = [linter, shlex.join(flags).replace(str(ROOT), ""), *map(digest_of, included)]
    return hashlib.sha256("\n".join(parts).encode()).hexdigest()


def precompiled(entry: dict[str, str], folder: Path) -> list[str]:
    """The flags for clang's form of the file's precompiled header. Parsing is most of the time."""
    words = shlex.split(entry["command"])
    if "-include" not in words:
        return []
    command = (words[0], *flags_of(entry), "-x", "c++-header", words[words.index("-include") + 1])
    with PRECOMPILING:
        return ["--extra-arg=-include-pch", f"--extra-arg={precompile(command, folder)}"]


@functools.cache
def precompile(command: tuple[str, ...], folder: Path) -> Path:
    output = folder.resolve() / f"{hashlib.sha256(shlex.join(command).encode()).hexdigest()}.pch"
    # Under GCC's name, clang finds the same standard library as clang-tidy does.
    options = [
        "-no-canonical-prefixes",
        "-fpch-instantiate-templates",
        "-w",
        "-c",
        "-o",
        str(output),
    ]
    subprocess.run([*command, *options], executable="clang", check=True)
    return output


def lint(entry: dict[str, str], database: Path, linter: str) -> bool:
    passed = CACHE / key_of(entry, linter)
    if not passed.exists():
        header = precompiled(entry, database)
        command = ["clang-tidy", "--quiet", "-p", str(database), *header, entry["file"]]
        result = subprocess.run(command, check=False, capture_output=True, text=True)
        name = Path(entry["file"]).relative_to(ROOT)
        if result.returncode != 0:
            print(f"clang-tidy: {name} failed\n{result.stdout}{result.stderr}", flush=True)
            return False
        print(f"clang-tidy: {name}", flush=True)
    passed.touch()
    return True


def main() -> None:
    build = Path(sys.argv[1])
    entries = json.loads((build / "compile_commands.json").read_text())
    entries = [entry for entry in entries if "cmake_pch" not in entry["file"]]
    database = build / "tidy"
    database.mkdir(exist_ok=True)
    (database / "compile_commands.json").write_text(json.dumps(list(map(plain_entry, entries))))
    linter = output_of(["clang-tidy", "--version"]) + digest_of(str(ROOT / ".clang-tidy"))
    CACHE.mkdir(parents=True, exist_ok=True)
    with ThreadPoolExecutor(len(os.sched_getaffinity(0))) as pool:
        results = list(pool.map(lambda entry: lint(entry, database, linter), entries))
    for header in database.glob("*.pch"):
        header.unlink()
    print(f"clang-tidy: {sum(results)} of {len(results)} files are clean")
    sys.exit(0 if all(results) else 1)


if __name__ == "__main__":
    main()
