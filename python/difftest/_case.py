"""One call of a subject beside the recording of its reference, as the files of a case folder."""

import contextlib
import ctypes
import dataclasses
import json
import os
import tempfile
from collections.abc import Iterator
from pathlib import Path
from typing import IO

import torch
from torch import Tensor

from . import _judge
from ._result import Result
from ._tensors import DTYPES, snapshot

_FILES = {
    "program": "case.mlir",
    "inputs": "inputs.safetensors",
    "values": "values.safetensors",
    "reference": "reference.safetensors",
    "recording": "recording.json",
}


@dataclasses.dataclass
class Case:
    """docs/reference/files.md describes each part."""

    program: str
    inputs: dict[str, Tensor]
    values: dict[str, Tensor]
    reference: dict[str, Tensor]
    recording: _judge.Json
    diagnoses: bool = True

    def judge(self) -> Result:
        threads = torch.get_num_threads()
        with self.opened() as files:
            reply = _judge.ask("judge", files=files, threads=threads, diagnose=self.diagnoses)
        return Result(reply, self)

    @contextlib.contextmanager
    def opened(self) -> Iterator[dict[str, str]]:
        """The paths of files that have no name, and so are gone however this process ends."""
        with contextlib.ExitStack() as stack:
            files = {part: stack.enter_context(tempfile.TemporaryFile()) for part in _FILES}
            for part, file in files.items():
                self._write(part, file)
                file.flush()
            yield {part: f"/proc/{os.getpid()}/fd/{file.fileno()}" for part, file in files.items()}

    def save(self, folder: Path) -> None:
        """Replaces a case that was saved there, but keeps its settings."""
        if (
            folder.is_dir()
            and any(folder.iterdir())
            and not (folder / _FILES["recording"]).exists()
        ):
            raise FileExistsError(f"{folder} holds something other than a saved case")
        folder.mkdir(parents=True, exist_ok=True)
        # So that a failure leaves the older case whole.
        with tempfile.TemporaryDirectory(dir=folder) as drafts:
            for part, name in _FILES.items():
                with Path(drafts, name).open("wb") as file:
                    self._write(part, file)
            for name in _FILES.values():
                Path(drafts, name).replace(folder / name)
        if not (folder / "case.toml").exists():
            (folder / "case.toml").write_text("format = 1\n")

    def _write(self, part: str, file: IO[bytes]) -> None:
        if part == "program":
            file.write(self.program.encode())
        elif part == "recording":
            text = json.dumps(self.recording, indent=2, ensure_ascii=False)
            file.write(text.encode(errors="replace") + b"\n")
        else:
            _write_safetensors(getattr(self, part), file)


def _write_safetensors(tensors: dict[str, Tensor], file: IO[bytes]) -> None:
    """The `safetensors` package would need numpy, a named file and a copy of every tensor."""
    real = {name: torch.view_as_real(x) if x.is_complex() else x for name, x in tensors.items()}
    header, end = {}, 0
    for name, x in sorted(real.items(), key=lambda item: -item[1].itemsize):
        start, end = end, end + x.nbytes
        dtype = DTYPES[x.dtype].safetensors
        header[name] = {"dtype": dtype, "shape": list(x.shape), "data_offsets": [start, end]}
    text = json.dumps(header).encode()
    text += b" " * (-len(text) % 8)
    file.write(len(text).to_bytes(8, "little") + text)
    for name in header:
        x = real[name] if real[name].is_contiguous() else snapshot(real[name])
        if x.numel() > 0:
            file.write((ctypes.c_char * x.nbytes).from_address(x.data_ptr()))
