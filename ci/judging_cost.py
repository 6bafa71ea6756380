"""Prints what judging each model costs, in passes of LibTorch that are timed in turns with it."""

import argparse
import json
import statistics
import subprocess
import tempfile
from pathlib import Path
from typing import Any

PROGRAM = Path(__file__).resolve().parent.parent / "build/release/bin/difftest"


def difftest(*words: str) -> dict[str, Any]:
    return dict(json.loads(subprocess.check_output([PROGRAM, *words, "--json"])))


def passes(model: str, threads: str, store: str) -> tuple[float, float]:
    """Of the judge alone, and with the engine's compiling and running."""
    rows = difftest("bench", model, "--threads", threads, "--seconds", "0.3")["rows"]
    one_pass = sum(row["median_ms"] for row in rows if row["engine"] == "libtorch") / 1000
    seconds = difftest("run", model, "--threads", threads, "--db", store)["seconds"]
    return seconds["judge"] / one_pass, (seconds["judge"] + seconds["subject"]) / one_pass


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("models", nargs="+")
    parser.add_argument("--threads", default="2")
    parser.add_argument("--rounds", type=int, default=5)
    arguments = parser.parse_args()
    print("judge  with the engine  model")
    with tempfile.TemporaryDirectory() as folder:
        for model in arguments.models:
            rounds = [
                passes(model, arguments.threads, f"{folder}/store") for _ in range(arguments.rounds)
            ]
            alone, whole = (statistics.median(column) for column in zip(*rounds, strict=True))
            print(f"{alone:5.1f}  {whole:15.1f}  {model}", flush=True)


if __name__ == "__main__":
    main()
