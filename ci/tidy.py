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
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

ROOT = Path(__file__).resolve().parent.parent
CACHE = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache") / "difftest" / "tidy"


def output_of(command: list[str]) -> str:
    return subprocess.run(command, check=True, stdout=subprocess.PIPE, text=True).stdout


@functools.cache
def digest_of(path: str) -> str:
    # Installing a package writes its prefix into some headers.
    return hashlib.sha256(Path(path).read_bytes().replace(bytes(ROOT), b"")).hexdigest()


def key_of(command: str, linter: str) -> str:
    words = shlex.split(command)
    at = words.index("-o")
    del words[at : at + 2]
    _target, *included = shlex.split(output_of([*words, "-M"]).replace("\\\n", " "))
    parts = [linter, command.replace(str(ROOT), ""), *map(digest_of, included)]
    return hashlib.sha256("\n".join(parts).encode()).hexdigest()


def lint(entry: dict[str, str], build: Path, linter: str) -> bool:
    passed = CACHE / key_of(entry["command"], linter)
    if not passed.exists():
        command = ["clang-tidy", "--quiet", "-p", str(build), entry["file"]]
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
    linter = output_of(["clang-tidy", "--version"]) + digest_of(str(ROOT / ".clang-tidy"))
    CACHE.mkdir(parents=True, exist_ok=True)
    with ThreadPoolExecutor(len(os.sched_getaffinity(0))) as pool:
        results = list(pool.map(lambda entry: lint(entry, build, linter), entries))
    print(f"clang-tidy: {sum(results)} of {len(results)} files are clean")
    sys.exit(0 if all(results) else 1)


if __name__ == "__main__":
    main()
