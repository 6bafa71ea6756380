"""What a check found."""

import contextlib
import os
from collections.abc import Callable
from pathlib import Path
from typing import TYPE_CHECKING, Any

from . import _judge

if TYPE_CHECKING:
    from ._case import Case


class Result:
    """The verdict on a subject. It is true only if that is "agree", and prints as a summary."""

    def __init__(self, reply: _judge.Json | None = None, case: "Case | None" = None) -> None:
        self._reply = reply
        self._case = case

    @property
    def json(self) -> dict[str, Any]:
        """The whole run, as `difftest run --json` prints it."""
        return dict(self._judged()["run"])

    @property
    def verdict(self) -> str:
        """One of "agree", "diverge", "crash", "unsupported" and "inconclusive"."""
        return str(self.json["verdict"])

    @property
    def cause(self) -> str | None:
        """Why it does not agree: the cause of the first op that has its verdict."""
        if self:
            return None

        def is_member(op: _judge.Json) -> bool:
            return bool(op["region"]) and op["verdict"] == "inconclusive"

        own = (op for op in self.ops if op["verdict"] == self.verdict and not is_member(op))
        return next((str(op["cause"]) for op in own), "nothing was judged")

    @property
    def resolution(self) -> float | None:
        """The smallest relative error that would have shown in any observed value that passes."""
        resolution = self.json["resolution"]
        return None if resolution is None else float(resolution)

    @property
    def ops(self) -> list[dict[str, Any]]:
        """A row for each op of the reference, with its "op", "origin", "verdict" and so on."""
        return list(self.json["ops"])

    def report(self, path: str | os.PathLike[str]) -> None:
        """Writes an HTML page that shows every op, and where the errors sit."""
        _judge.ask("publish", db="", report=os.fspath(path), checks=[{"run": self.json}])

    def save(self, folder: str | os.PathLike[str]) -> None:
        """Writes a case folder, which `difftest replay FOLDER` judges again without Python."""
        if self._case is None:
            raise ValueError("there is no case to save: only an op that does not agree has one")
        self._case.save(Path(folder))

    def __bool__(self) -> bool:
        return self.verdict == "agree"

    def __str__(self) -> str:
        return str(self._judged()["summary"]).rstrip()

    def __repr__(self) -> str:
        return str(self) if self._reply else "<difftest.Result of a block that has not ended>"

    def _judged(self) -> _judge.Json:
        if self._reply is None:
            raise RuntimeError("the result of watch() is there once its block has ended")
        return self._reply


# They are told of each result that the user gets.
listeners: list[Callable[[Result], None]] = []


def announced(result: Result) -> Result:
    for listener in listeners:
        listener(result)
    return result


def store(result: Result, database: str) -> int:
    """Records the run, with its case if it fails, and gives its number."""
    case = result._case if result.verdict in ("diverge", "crash") else None
    with case.opened() if case else contextlib.nullcontext() as files:
        check = {"run": result.json, "files": files}
        return int(_judge.ask("publish", db=database, report="", checks=[check])["id"])
