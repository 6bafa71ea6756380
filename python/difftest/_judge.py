"""The judging process, which is started once and ends with this one."""

import atexit
import contextlib
import functools
import json
import os
import signal
import subprocess
import tempfile
import threading
from typing import Any

from . import _program

Json = dict[str, Any]

_MARK = b"\x1e"  # Starts the line of a reply.


class JudgeError(RuntimeError):
    """The program could not be started, died twice on one request, or refused a request."""


class _Process:
    def __init__(self) -> None:
        program = _program.find()
        if program is None:
            raise JudgeError(_program.MISSING)
        self._errors = tempfile.TemporaryFile()  # noqa: SIM115
        try:
            # In a session of its own, so that Ctrl-C reaches only Python. The end of its input
            # ends it, however Python goes.
            self._child = subprocess.Popen(
                [program, "serve-python"],
                stdin=subprocess.PIPE,
                stdout=subprocess.PIPE,
                stderr=self._errors,
                env=_program.environment(),
                start_new_session=True,
            )
        except OSError as error:
            self._errors.close()
            raise JudgeError(f"cannot start {program}: {error.strerror}") from error
        assert self._child.stdin and self._child.stdout
        self._requests, self._replies = self._child.stdin, self._child.stdout

    def ask(self, request: Json) -> Json | None:
        """Gives None if the process has died."""
        try:
            self._requests.write(json.dumps(request).encode() + b"\n")
            self._requests.flush()
        except BrokenPipeError:
            return None
        for line in self._replies:
            if line.startswith(_MARK) and line.endswith(b"\n"):
                return dict(json.loads(line.removeprefix(_MARK)))
        return None

    def stop(self) -> str:
        """Waits for it to end, and says how it did."""
        self.hang_up()
        status = self._child.wait()
        with self._errors:
            self._errors.seek(0)
            said = self._errors.read().decode(errors="replace").strip().splitlines()[-1:]
        how = signal.strsignal(-status) if status < 0 else f"exit status {status}"
        return ": ".join([str(how), *said])

    def hang_up(self) -> None:
        with contextlib.suppress(BrokenPipeError):
            self._requests.close()
        self._replies.close()

    def disown(self) -> None:
        """In a fork, whose copies of the pipes would keep the process alive."""
        for pipe in (self._requests, self._replies):
            os.dup2(self._errors.fileno(), pipe.fileno(), inheritable=False)
        self._child.returncode = 0


class _Judge:
    def __init__(self) -> None:
        self._process: _Process | None = None
        self._lock = threading.Lock()
        atexit.register(self.stop)
        os.register_at_fork(after_in_child=self._forget)

    def ask(self, verb: str, **fields: object) -> Json:
        request = {"do": verb, "folder": os.getcwd(), **fields}  # noqa: PTH109
        with self._lock:
            for _attempt in range(2):
                self._process = self._process or _Process()
                try:
                    reply = self._process.ask(request)
                except BaseException:
                    self.stop()  # Its late reply would be taken for the next request's.
                    raise
                if reply is None:
                    death = self.stop()
                elif "error" in reply:
                    raise JudgeError(reply["error"])
                else:
                    return reply
        raise JudgeError(f"the judging process died twice ({death}), so nothing was judged")

    def stop(self) -> str:
        process, self._process = self._process, None
        return process.stop() if process else ""

    def _forget(self) -> None:
        if self._process:
            self._process.disown()
        self._process, self._lock = None, threading.Lock()


_judge = _Judge()
ask = _judge.ask


@functools.cache
def has_bound(op: str) -> bool:
    """Whether the judge has a rule or a definition for the op."""
    return bool(ask("has_bound", op=op)["has_bound"])
