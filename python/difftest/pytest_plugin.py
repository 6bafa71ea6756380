"""Gathers the checks of a run of pytest, for --difftest-report and --difftest-db."""

from collections.abc import Generator
from typing import Any

import pytest

from . import _judge, _result


def pytest_addoption(parser: pytest.Parser) -> None:
    group = parser.getgroup("difftest")
    group.addoption("--difftest-report", metavar="FILE", help="write all checks to one HTML page")
    group.addoption("--difftest-db", metavar="FILE", help="record all checks in this store")


def pytest_configure(config: pytest.Config) -> None:
    # A test may change the working folder.
    given = (config.getoption(name) for name in ("difftest_report", "difftest_db"))
    report, database = (str(config.invocation_params.dir / path) if path else "" for path in given)
    if report or database:
        config.pluginmanager.register(_Gatherer(config, report, database))


class _Gatherer:
    """A check travels with its test's report, so under xdist it reaches the main process."""

    def __init__(self, config: pytest.Config, report: str, database: str) -> None:
        self._config, self._report, self._database = config, report, database
        self._pending: list[_judge.Json] = []
        self._checks: list[_judge.Json] = []
        self._said: list[str] = []
        _result.listeners.append(self._keep)
        config.add_cleanup(lambda: _result.listeners.remove(self._keep))

    def _keep(self, result: _result.Result) -> None:
        number = _result.store(result, self._database) if self._database else None
        self._pending.append(result.json | {"id": number})

    @pytest.hookimpl(wrapper=True)
    def pytest_runtest_makereport(self) -> Generator[None, Any, Any]:
        report = yield
        report.difftest_runs, self._pending = self._pending, []
        return report

    def pytest_runtest_logreport(self, report: pytest.TestReport) -> None:
        runs = getattr(report, "difftest_runs", [])
        for number, run in enumerate(runs, 1):
            name = report.nodeid + (f", check {number}" if len(runs) > 1 else "")
            self._checks.append({"name": name, "run": run})

    def pytest_sessionfinish(self, session: pytest.Session) -> None:
        if hasattr(self._config, "workerinput") or self._config.option.collectonly:
            return
        command = ["pytest", *map(str, self._config.invocation_params.args)]
        places = {"db": self._database, "report": self._report}
        try:
            gate = _judge.ask("publish", checks=self._checks, command=command, **places)["id"]
        except _judge.JudgeError as error:
            self._said.append(f"error: {error}")
            session.exitstatus = pytest.ExitCode.INTERNAL_ERROR
            return
        if self._report:
            self._said.append(f"every check is in {self._report}")
        if self._database:
            self._said.append(f"recorded as gate:{gate} in {self._database}")

    def pytest_terminal_summary(self, terminalreporter: pytest.TerminalReporter) -> None:
        for line in self._said:
            terminalreporter.write_line(f"difftest: {line}")
