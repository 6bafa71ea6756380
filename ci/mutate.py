"""Puts one-line bugs into the real engine, one at a time, and fuzzes each.

Planted faults were written with the fuzzer in mind; these are slips in the code that ships. Each
is made in a scratch copy of its file, which is compiled and linked in place of the original.
"""

import argparse
import json
import os
import shlex
import subprocess
import sys
import tempfile
import tomllib
from dataclasses import dataclass
from pathlib import Path

ROOT = Path(__file__).resolve().parent.parent
BUILD = ROOT / "build" / "release"


@dataclass
class Mutation:
    name: str
    file: str
    before: str
    after: str
    ops: str = ""  # For --op, if the usual ones do not reach it.

    def apply(self) -> str:
        text = (ROOT / self.file).read_text()
        if text.count(self.before) != 1:
            sys.exit(f"{self.name}: `{self.before}` does not stand exactly once in {self.file}")
        return text.replace(self.before, self.after)


def command_for(target: str) -> list[str]:
    """The compiler's call that makes a target, without what would write into the build."""
    ninja = [str(ROOT / ".env/bin/ninja"), "-C", str(BUILD), "-t", "commands", "-s", target]
    line = subprocess.run(ninja, check=True, stdout=subprocess.PIPE, text=True).stdout
    words = shlex.split(next(part for part in line.split("&&") if " -o " in part))
    words = words[next(i for i, word in enumerate(words) if word.endswith("++")) :]
    for option in ("-o", "-c", "-MF", "-MT"):
        if option in words:
            del words[words.index(option) : words.index(option) + 2]
    return [word for word in words if word != "-MD" and "--dependency-file" not in word]


def unit_of(file: str, copy: Path) -> tuple[Path, str]:
    """What to compile, which is the copy or its folder's batch, and the usual object file."""
    entries = json.loads((BUILD / "compile_commands.json").read_text())
    objects = {
        Path(entry["file"]): os.path.relpath(BUILD / entry["output"], BUILD) for entry in entries
    }
    if ROOT / file in objects:
        return copy, objects[ROOT / file]
    batch = BUILD / "batches/difftest_subject" / f"{Path(file).parent}.cc"
    return batch, objects[batch]


def build(mutation: Mutation, scratch: Path) -> Path:
    source, mutant, program = scratch / mutation.file, scratch / "mutant.o", scratch / "difftest"
    source.parent.mkdir(parents=True)
    source.write_text(mutation.apply())
    unit, target = unit_of(mutation.file, source)
    compiler, *flags = command_for(target)
    linker, *inputs = command_for("bin/difftest")
    # The batch, or a kernel that includes itself for each SIMD target, has to find the copy.
    compile_it = [compiler, f"-I{scratch}", *flags, "-w", "-c", str(unit), "-o", str(mutant)]
    subprocess.run(compile_it, check=True, cwd=BUILD)
    subprocess.run([linker, str(mutant), *inputs, "-o", str(program)], check=True, cwd=BUILD)
    return program


def is_caught(mutation: Mutation, seconds: float, seed: int) -> bool:
    with tempfile.TemporaryDirectory() as folder:
        command = [str(build(mutation, Path(folder))), "fuzz", "--stop-at-first", "--json"]
        command += [f"--seconds={seconds}", f"--seed={seed}", f"--db={folder}/results.sqlite"]
        command += [f"--op={mutation.ops}"] if mutation.ops else []
        run = subprocess.run(command, check=False, capture_output=True, text=True)
    if run.returncode not in (0, 1):
        sys.exit(f"{mutation.name}: {run.stderr}")
    result = json.loads(run.stdout)
    outcome = f"MISSED in {result['cases']} cases"
    if run.returncode == 1:
        first = min(result["findings"], key=lambda finding: finding["first_case"])
        outcome = (
            f"case {first['first_case'] + 1:>6}, {result['first_failure_seconds']:4.1f} s: "
            f"{first['kind']} of {first['op']}, {first['ops']} ops, {first['elements']} elements"
        )
    print(f"{mutation.name:28}{outcome}", flush=True)
    return run.returncode == 1


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("names", nargs="*", help="default: all of ci/mutations.toml")
    parser.add_argument("--seconds", type=float, default=60, help="for each; default 60")
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--check", action="store_true", help="only see that each still applies")
    options = parser.parse_args()
    table = tomllib.loads((ROOT / "ci/mutations.toml").read_text())
    if unknown := set(options.names) - set(table):
        parser.error(f"there is no mutation called {', '.join(sorted(unknown))}")
    mutations = [Mutation(name, **table[name]) for name in options.names or table]
    for mutation in mutations:
        mutation.apply()
    if options.check:
        return
    subprocess.run([ROOT / "ci/build", "difftest"], check=True, stdout=sys.stderr)
    caught = sum(is_caught(mutation, options.seconds, options.seed) for mutation in mutations)
    print(f"Caught {caught} of {len(mutations)} mutations.")
    sys.exit(0 if caught == len(mutations) else 1)


if __name__ == "__main__":
    main()
