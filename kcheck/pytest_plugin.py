"""`pytest --kcheck`. pytest loads this module at every start, so it imports nothing until asked."""

from __future__ import annotations

import pytest

_NAME = "kcheck-gate"


def pytest_addoption(parser: pytest.Parser) -> None:
    parser.getgroup("kcheck").addoption(
        "--kcheck",
        action="store_true",
        help="run the tests under kcheck's guard and gate, and report their diagnostics",
    )


@pytest.hookimpl(tryfirst=True)
def pytest_load_initial_conftests(early_config: pytest.Config) -> None:
    """Before any `conftest.py`, which may import the kernels."""
    if getattr(early_config.known_args_namespace, "kcheck", False):
        _start(early_config)


def pytest_configure(config: pytest.Config) -> None:
    if config.getoption("kcheck"):
        _start(config)


def _start(config: pytest.Config) -> None:
    if not config.pluginmanager.has_plugin(_NAME):
        from kcheck.gate.pytest_report import GatedTests

        config.pluginmanager.register(GatedTests(config), _NAME)
