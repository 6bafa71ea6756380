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
    done = subprocess.run([PROGRAM, *words, "--json"], stdout=subprocess.PIPE, check=False)
    # Outputs alone may be inconclusive.
    if done.returncode != 3:
        done.check_returncode()
    return dict(json.loads(done.stdout))


def keep_only(keys: set[str], safetensors: Path) -> None:
    contents = safetensors.read_bytes()
    start = 8 + int.from_bytes(contents[:8], "little")
    entries = json.loads(contents[8:start])
    header, data = {"__metadata__": entries["__metadata__"]}, b""
    for key in keys:
        first, last = entries[key]["data_offsets"]
        header[key] = entries[key] | {"data_offsets": [len(data), len(data) + last - first]}
        data += contents[start + first : start + last]
    text = json.dumps(header).encode()
    safetensors.write_bytes(len(text).to_bytes(8, "little") + text + data)


def passes(model: str, options: list[str], folder: Path) -> tuple[float, float, float]:
    """Of the judge alone, with the engine's compiling and running, and on outputs alone."""
    rows = difftest("bench", model, *options, "--peer", "libtorch", "--seconds", "0.3")["rows"]
    one_pass = sum(row["median_ms"] for row in rows if row["engine"] == "libtorch") / 1000
    run = ["run", model, *options, "--db", str(folder / "store")]
    whole = difftest(*run)
    dump = folder / "dump.safetensors"
    difftest(*run, "--save", str(dump))
    keep_only({output["value"] for output in whole["outputs"]}, dump)
    judge, subject = whole["seconds"]["judge"], whole["seconds"]["subject"]
    from_outputs = difftest(*run, "--subject", f"dump:{dump}")["seconds"]["judge"]
    return judge / one_pass, (judge + subject) / one_pass, from_outputs / one_pass


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("models", nargs="+")
    parser.add_argument("--threads", default="2")
    parser.add_argument("--rounds", type=int, default=5)
    parser.add_argument("--dtype")
    arguments = parser.parse_args()
    options = ["--threads", arguments.threads]
    options += ["--dtype", arguments.dtype] if arguments.dtype else []
    print("judge  with the engine  outputs alone  model")
    with tempfile.TemporaryDirectory() as folder:
        for model in arguments.models:
            rounds = [passes(model, options, Path(folder)) for _ in range(arguments.rounds)]
            alone, whole, ends = (statistics.median(x) for x in zip(*rounds, strict=True))
            print(f"{alone:5.1f}  {whole:15.1f}  {ends:13.1f}  {model}", flush=True)


if __name__ == "__main__":
    main()
