#!/usr/bin/env python3
"""Records what a GPU's kernels compute, as cases for `difftest replay` to judge elsewhere.

    PYTHONPATH=python python ci/record-gpu.py FOLDER [--device cpu] [--only PATTERN]

It needs PyTorch and Triton, but not the program. A case's name starts with the verdict that it
should get. A case that this machine cannot run is reported and left out.
"""

import argparse
import fnmatch
import multiprocessing
import os
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path
from typing import Any

import difftest
import torch
from gpu_cases.case import (
    CPU,
    Case,
    switched,
)
from gpu_cases.libraries import atomics, attention, cublas, cudnn, float8
from gpu_cases.triton_cases import intrinsics, triton_kernels
from torch import Tensor


def all_cases() -> dict[str, Case]:
    groups = cublas, cudnn, attention, float8, atomics, intrinsics, triton_kernels
    return {case.name: case for group in groups for case in group()}


def record(name: str, folder: Path, device: str) -> str:
    """Gives the reason if the device is too old for it."""
    case = all_cases()[name]
    if case.needs > (CPU if device == "cpu" else torch.cuda.get_device_capability()):
        return "it needs compute capability {}.{}".format(*case.needs)

    def subject(*args: Tensor) -> object:
        return case.subject(*(x.to(device) for x in args))

    subject.__qualname__ = name.partition("-")[2]
    torch.manual_seed(0)
    args = tuple(x.to(device if case.is_reference_on_device else "cpu") for x in case.arguments())
    with switched(*case.switches):
        subject(*args)  # What it raises would be recorded as a crash.
        options: dict[str, Any] = {"profile": case.profile, "backward": case.backward}
        difftest.record(folder / name, subject, case.reference, args, **options)
    return ""


def record_all(names: list[str], folder: Path, device: str) -> int:
    """Gives how many were recorded. An error may spoil CUDA for its process, which is replaced."""
    waiting, count = list(names), 0
    while waiting:
        with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as worker:
            while waiting:
                name = waiting.pop(0)
                try:
                    why = worker.submit(record, name, folder, device).result()
                except Exception as error:
                    print(f"failed    {name}: {error!r:.300}", flush=True)
                    break
                print(f"skipped   {name}: {why}" if why else f"recorded  {name}", flush=True)
                count += not why
    return count


def main() -> None:
    parser = argparse.ArgumentParser(description="Record what a GPU's kernels compute.")
    parser.add_argument("folder", type=Path, help="it gets a folder for each case")
    parser.add_argument("--device", choices=["cuda", "cpu"], default="cuda")
    parser.add_argument("--only", default="*", metavar="PATTERN", help="such as '*-cublas-*'")
    arguments = parser.parse_args()
    names = fnmatch.filter(all_cases(), arguments.only)
    if not names:
        parser.error(f"no case is named like {arguments.only}")
    if arguments.device == "cuda" and not torch.cuda.is_available():
        parser.error("PyTorch finds no GPU; --device cpu records what a CPU can")
    # The worker reads it when it imports Triton.
    os.environ["TRITON_INTERPRET"] = str(int(arguments.device == "cpu"))
    count = record_all(names, arguments.folder, arguments.device)
    size = sum(x.stat().st_size for x in arguments.folder.rglob("*") if x.is_file())
    print(f"{count} of {len(names)} cases are in {arguments.folder}, which has {size / 1e6:.1f} MB")
    raise SystemExit(0 if count else 1)


if __name__ == "__main__":
    main()
