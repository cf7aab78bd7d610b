"""The fixtures that the whole suite shares. A test that takes `site` runs once on each engine."""

import gc
import json
import os
import signal
import socket
import sqlite3
import threading
from collections import Counter
from dataclasses import dataclass
from pathlib import Path

import pytest
from hypothesis import HealthCheck, Phase, settings
from hypothesis.internal.conjecture import providers

from tests.servers import open_site
from tests.sites import DuckdbSite, SqliteSite
from unjoin.cli import main
from unjoin.engines.sqlite.engine import SqliteEngine

settings.register_profile(
    "seeded", derandomize=True, database=None, deadline=None, max_examples=25, suppress_health_check=list(HealthCheck)
)
settings.load_profile("seeded")
# Hypothesis also draws the constants of whichever modules are loaded, so examples would depend on the tests before.
providers.is_local_module_file = lambda path: False
gc.set_threshold(50_000)  # by default, searching the libraries' objects for garbage takes 6% of the time

SITES = {"sqlite": SqliteSite, "duckdb": DuckdbSite}
SERVERS = {"postgresql": 25, "spark": 4}
"""The most Hypothesis examples on each. One takes seconds on Spark, so failures there are not shrunk either."""


def pytest_generate_tests(metafunc):
    if "site" not in metafunc.fixturenames:
        return
    engines = [*SITES, *SERVERS]
    for mark in metafunc.definition.iter_markers():
        if mark.name in ("engines", "not_on"):
            assert mark.kwargs.get("reason"), f"{metafunc.definition.nodeid} must say why it leaves an engine out"
            engines = [name for name in engines if (name in mark.args) == (mark.name == "engines")]
    metafunc.parametrize("site", engines, indirect=True)


@pytest.fixture(autouse=True)
def skip_what_sqlite_is_too_old_for(request, monkeypatch):
    def require(version):
        if sqlite3.sqlite_version_info < tuple(map(int, version.split("."))):
            pytest.skip(f"it needs SQLite {version}")

    parameters = getattr(getattr(request.node, "callspec", None), "params", {})
    if (mark := request.node.get_closest_marker("needs_sqlite")) and parameters.get("site", "sqlite") == "sqlite":
        require(*mark.args)
    if sqlite3.sqlite_version_info < (3, 35):
        monkeypatch.setattr(SqliteEngine, "require_migrations", lambda engine: require("3.35"))


def pytest_terminal_summary(terminalreporter):
    reasons = Counter(report.longrepr[2] for report in terminalreporter.stats.get("skipped", []))
    for reason, count in reasons.most_common():
        terminalreporter.write_line(f"{count} x {reason}")


@pytest.fixture
def site(request, tmp_path, monkeypatch):
    """An empty database."""
    chosen = getattr(request.function, "_hypothesis_internal_use_settings", None)
    if chosen and request.param in SERVERS:
        fewer = settings(chosen, max_examples=min(chosen.max_examples, SERVERS[request.param]), phases=[Phase.generate])
        monkeypatch.setattr(request.function, "_hypothesis_internal_use_settings", fewer)
    made = SITES[request.param](tmp_path) if request.param in SITES else open_site(request.param, tmp_path)
    yield made
    made.close()


@dataclass(frozen=True)
class Outcome:
    status: int
    out: str
    err: str

    @property
    def json(self):
        return json.loads(self.out)

    def refused(self, *words):
        """Whether the command gave up properly: status 2 and one line, with these words in it."""
        return self.status == 2 and self.err.count("\n") == 1 and all(word in self.err for word in words)


@pytest.fixture
def cli(capsys, monkeypatch):
    """Run the command line in this process: `cli("check", site.target, "garden", "plant ->> location")`."""
    monkeypatch.setenv("COLUMNS", "80")
    monkeypatch.setenv("LINES", "40")

    def run(*arguments):
        capsys.readouterr()
        with pytest.raises(SystemExit) as stopped:
            main([str(argument) for argument in arguments])
        return Outcome(stopped.value.code or 0, *capsys.readouterr())

    return run


@pytest.fixture
def closed_port():
    """A port of our own on which nothing listens."""
    with socket.socket() as reserved:
        reserved.bind(("127.0.0.1", 0))
        yield reserved.getsockname()[1]


@pytest.fixture
def ctrl_c():
    """Press Ctrl-C in a moment. A run started in the background would otherwise ignore it."""
    handler = signal.signal(signal.SIGINT, signal.default_int_handler)
    yield threading.Timer(0.2, os.kill, [os.getpid(), signal.SIGINT]).start
    signal.signal(signal.SIGINT, handler)


@pytest.fixture(scope="session")
def data():
    """The folder of public data sets."""
    if "UNJOIN_DATA" not in os.environ:
        pytest.skip("set UNJOIN_DATA to the folder of public data sets")
    return Path(os.environ["UNJOIN_DATA"])
