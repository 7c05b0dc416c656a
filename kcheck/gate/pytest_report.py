"""Runs pytest's tests in a `Session`, and adds its diagnostics to pytest's report."""

from collections.abc import Generator
from typing import Any

import pytest

from kcheck.diagnostics.render import plain
from kcheck.gate.session import Session, require_a_dsl
from kcheck.settings.errors import UsageError

_UNCONFIRMED = "Predicted, but not confirmed by the compiler:\n"
_TESTS_NAMED = 3


class GatedTests:
    """Diagnostics travel on pytest's own reports, as text, so that they leave an xdist worker."""

    def __init__(self, config: pytest.Config) -> None:
        self._session = Session()
        self._session.start()
        config.add_cleanup(self._session.stop)
        self._unsent: list[str] = []
        self._tests_by_diagnostic: dict[str, dict[str, None]] = {}
        self._functions: set[str] = set()
        self._functions_sent: set[str] = set()

    def pytest_configure(self) -> None:
        try:
            require_a_dsl()
        except UsageError as error:
            pytest.exit(f"--kcheck: {error}", returncode=2)

    @pytest.hookimpl(hookwrapper=True)
    def pytest_make_collect_report(self, collector: pytest.Collector) -> Generator[None, Any, None]:
        self._session.start()
        report = (yield).get_result()
        self._conclude(report, getattr(report, "call", None), str(collector.path))
        if report.failed:  # xdist sends no other; what is left goes with the first test
            self._send(report)

    @pytest.hookimpl(tryfirst=True)
    def pytest_runtest_setup(self) -> None:
        self._session.start()

    @pytest.hookimpl(hookwrapper=True, tryfirst=True)
    def pytest_runtest_makereport(
        self, item: pytest.Item, call: pytest.CallInfo[None]
    ) -> Generator[None, Any, None]:
        report = (yield).get_result()
        self._conclude(report, call, str(item.path))
        self._send(report)

    def _conclude(self, report: Any, call: pytest.CallInfo[None] | None, path: str) -> None:
        error = call.excinfo.value if report.failed and call and call.excinfo else None
        found, unconfirmed = self._session.conclude(error, path, any_error=False)
        lines = self._session.texts.lines
        self._unsent += [plain([each], lines) for each in found]
        self._unsent += [_UNCONFIRMED + plain([each], lines) for each in unconfirmed]

    def _send(self, report: Any) -> None:
        fresh = self._session.functions - self._functions_sent
        self._functions_sent |= fresh
        if self._unsent or fresh:
            report.kcheck = {"diagnostics": self._unsent, "functions": sorted(fresh)}
            self._unsent = []

    def pytest_collectreport(self, report: pytest.CollectReport) -> None:
        self._receive(report)

    def pytest_runtest_logreport(self, report: pytest.TestReport) -> None:
        self._receive(report)

    def _receive(self, report: pytest.CollectReport | pytest.TestReport) -> None:
        if sent := getattr(report, "kcheck", None):
            self._functions.update(sent["functions"])
            for text in sent["diagnostics"]:
                self._tests_by_diagnostic.setdefault(text, {})[report.nodeid] = None

    def pytest_terminal_summary(self, terminalreporter: Any) -> None:
        terminalreporter.section("kcheck")
        for text, tests in self._tests_by_diagnostic.items():
            named, more = list(tests)[:_TESTS_NAMED], len(tests) - _TESTS_NAMED
            terminalreporter.line(", ".join(named) + f" and {more} more" * (more > 0), bold=True)
            terminalreporter.line(text.rstrip() + "\n")
        diagnostics, functions = len(self._tests_by_diagnostic), len(self._functions)
        terminalreporter.line(
            f"{diagnostics} diagnostic{'s' * (diagnostics != 1)}; "
            f"{functions} DSL function{'s' * (functions != 1)} reached the gate."
        )
