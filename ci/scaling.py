"""Prints how time and memory grow: with the length of a model, and with the rows of a store."""

import argparse
import contextlib
import os
import re
import sqlite3
import subprocess
import sys
import tempfile
import time
from pathlib import Path

PROGRAM = Path(__file__).resolve().parent.parent / "build/release/bin/difftest"

# A function of MLIR or MIL: its head, its body, and the line that returns.
FUNCTION = re.compile(r"^( *func[ .].*\n)((?:.*\n)+?)( *(?:return |\} -> ).*\n)", re.MULTILINE)
# Strings, the names of arguments and the names of ops are taken whole, and so are not renamed.
WORD = re.compile(r'"[^"\n]*"|(?:(?<=[(\[])|, )\w+ = |\w+\(|%[\w.-]+|\w+')
OFFSET = re.compile(r"(?<=offset = uint64\()\d+")


def measure(*words: str | Path) -> tuple[float, float]:
    """The least seconds of three calls, or of one that is long, and that call's megabytes."""
    calls: list[tuple[float, float]] = []
    while len(calls) < 3 and all(seconds < 20 for seconds, _ in calls):
        start = time.monotonic()
        process = subprocess.Popen([PROGRAM, *words], stdout=subprocess.DEVNULL)
        _, status, usage = os.wait4(process.pid, 0)
        if os.waitstatus_to_exitcode(status) not in (0, 1):
            sys.exit(f"difftest {words[0]} failed")
        calls.append((time.monotonic() - start, usage.ru_maxrss / 1024))
    return min(calls)


def copies(text: str, names: set[str], times: int, separator: str) -> str:
    def copy(number: int) -> str:
        # Constants that are recovered without their blob are known by their offset.
        moved = OFFSET.sub(lambda offset: str(int(offset[0]) + (number << 32)), text)
        return WORD.sub(lambda w: w[0] + (f"_copy{number}" if w[0] in names else ""), moved)

    return separator.join(map(copy, range(times)))


def lengthened(model: str, times: int) -> str:
    """Each function has its body so many times, under new names, and returns all of the results."""

    def repeat(function: re.Match[str]) -> str:
        head, body, end = function.groups()
        if "return " not in end:
            # Each copy has its own arguments: slices of one tensor are taken not to overlap.
            start, arguments, rest = re.split(r"[()]", head, maxsplit=2)
            names = set(re.findall(r"(?:>|^ *\w+) (\w+)(?=, | = )", body, re.MULTILINE))
            names.update(re.findall(r"> (\w+)(?=, |$)", arguments))
            head = f"{start}({copies(arguments, names, times, ', ')}){rest}"
            results = copies(end[end.index("(") + 1 : end.index(")")], names, times, ", ")
            return f"{head}{copies(body, names, times, '')}}} -> ({results});\n"
        body, end = (re.sub(r"%(\d)", r"%v\1", text) for text in (body, end))
        names = set(re.findall(r"^ *(%[\w.-]+)", body, re.MULTILINE))
        values, types = end.strip().removeprefix("return ").split(" : ")
        types = ", ".join([types] * times)
        return (
            f"{head.split(' -> ')[0]} -> ({types}) {{\n{copies(body, names, times, '')}"
            f"return {copies(values, names, times, ', ')} : {types}\n"
        )

    return FUNCTION.sub(repeat, model)


def models(paths: list[Path], folder: Path) -> None:
    print("times  inspect s   MB    run s     MB  model")
    for path in paths:
        for times in (1, 10):
            model = folder / path.name
            model.write_text(lengthened(path.read_text(), times))
            figures = measure("inspect", model) + measure("run", model, "--db", folder / "runs")
            print(f"{times:5}", "{:10.2f} {:4.0f} {:8.2f} {:6.0f} ".format(*figures), path.name)


def store(model: Path, rows: int, folder: Path) -> None:
    """Fills a store with copies of one run that agrees and two with a planted fault."""
    path = folder / "results.sqlite"
    for subject in ("engine", "fault:linear-tf32", "fault:softmax-transposed"):
        subprocess.run(
            [PROGRAM, "run", model, "--subject", subject, "--db", path], capture_output=True
        )
    with contextlib.closing(sqlite3.connect(path)) as database, database:
        database.execute("CREATE TEMP TABLE run AS SELECT * FROM runs")
        database.execute("CREATE TEMP TABLE op AS SELECT * FROM ops")
        runs, ops = (
            database.execute(f"SELECT count(*) FROM {t}").fetchone()[0] for t in ("run", "op")
        )
        for copy in range(1, rows // ops + 1):
            commit = f"{copy // 3:08x}".ljust(40, "a")
            database.execute(
                "UPDATE run SET id = id + ?, uid = NULL, git_commit = ?", (runs, commit)
            )
            database.execute("UPDATE op SET run = run + ?", (runs,))
            database.execute("INSERT INTO runs SELECT * FROM run")
            database.execute("INSERT INTO ops SELECT * FROM op")
        print(
            "{} op rows in {} runs, of which {} fail".format(
                *database.execute("SELECT count(*), max(run), count(finding) FROM ops").fetchone()
            )
        )
    for command in (
        "list",
        "list --op mm --cause bf16",
        "list runs",
        "list runs --subject engine",
        "list commits",
        "show",
        "show 1",
        "show run:2",
        "diff 1 2",
        f"diff 00000001 {commit[:8]}",
    ):
        print(f"{measure(*command.split(), '--db', path)[0]:5.2f} s  {command}")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("what", choices=["models", "store"])
    parser.add_argument("models", nargs="+", type=Path, help="straight-line MLIR or MIL")
    parser.add_argument("--rows", type=int, default=1_000_000)
    arguments = parser.parse_args()
    with tempfile.TemporaryDirectory() as folder:
        if arguments.what == "models":
            models(arguments.models, Path(folder))
        else:
            store(arguments.models[0], arguments.rows, Path(folder))


if __name__ == "__main__":
    main()
