"""The fixtures that the whole suite shares. A test that takes `site` runs once on each engine."""

import json
import os
from dataclasses import dataclass
from pathlib import Path

import pytest
from hypothesis import HealthCheck, settings

from tests.sites import DuckdbSite, SqliteSite
from unjoin.cli import main

settings.register_profile(
    "seeded", derandomize=True, database=None, deadline=None, max_examples=25, suppress_health_check=list(HealthCheck)
)
settings.load_profile("seeded")

SITES = {"sqlite": SqliteSite, "duckdb": DuckdbSite}
SERVERS = ("postgresql", "spark")


def pytest_generate_tests(metafunc):
    if "site" not in metafunc.fixturenames:
        return
    engines = [*SITES, *SERVERS]
    for mark in metafunc.definition.iter_markers():
        if mark.name in ("engines", "not_on"):
            assert mark.kwargs.get("reason"), f"{metafunc.definition.nodeid} must say why it leaves an engine out"
            engines = [name for name in engines if (name in mark.args) == (mark.name == "engines")]
    metafunc.parametrize("site", engines, indirect=True)


@pytest.fixture
def site(request, tmp_path):
    """An empty database."""
    if request.param in SITES:
        made = SITES[request.param](tmp_path)
    else:
        made = pytest.importorskip("tests.servers").open_site(request.param)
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

    def run(*arguments):
        capsys.readouterr()
        with pytest.raises(SystemExit) as stopped:
            main([str(argument) for argument in arguments])
        return Outcome(stopped.value.code or 0, *capsys.readouterr())

    return run


@pytest.fixture(scope="session")
def data():
    """The folder of public data sets."""
    if "UNJOIN_DATA" not in os.environ:
        pytest.skip("set UNJOIN_DATA to the folder of public data sets")
    return Path(os.environ["UNJOIN_DATA"])
