"""The life of a migration as a user sees it: its commands, and a second connection's view of its locks.

The tests that use these try a sample of their cases. With UNJOIN_TEST_SEEDS=N they try all, and N random seeds.
"""

import os
import re
import time
from itertools import pairwise, product

import pytest

SEEDS = int(os.environ.get("UNJOIN_TEST_SEEDS", 1))
IS_THOROUGH = "UNJOIN_TEST_SEEDS" in os.environ

on_postgresql = pytest.mark.engines("postgresql", reason="it is about PostgreSQL's own roles, locks and scripts")
following = pytest.mark.engines("sqlite", "postgresql", reason="on the others no table follows another")


def sampled(names, *choices, quick):
    """Parametrize by every combination of the choices or, unless the run is thorough, by those in `quick`."""
    return pytest.mark.parametrize(names, list(product(*choices)) if IS_THOROUGH else quick)


def command(site, verb, folder, **options):
    with site.connect() as db:
        return getattr(db, verb)(folder, **options)


def status(site, folder):
    [migration] = command(site, "status", folder).migrations
    return migration


def statements(script):
    """Cut a script at its semicolons. Each piece keeps the comments above it and the `endif`s after it."""
    tokens = re.finditer(r"""--[^\n]*|'[^']*'|"[^"]*"|(\$\w*\$).*?\1|;(?:\s*\\endif)*""", script, re.DOTALL)
    ends = [token.end() for token in tokens if token[0].startswith(";")]
    return [script[start:end] for start, end in pairwise([0, *ends, len(script)])]


def wait_until_held_up(site, running):
    """Return once another connection waits for a lock or sleeps between tries, or once `running` has ended."""
    held_up = """SELECT 1 FROM pg_stat_activity WHERE datname = current_database()
        AND (wait_event_type = 'Lock' OR wait_event = 'PgSleep')"""
    deadline = time.monotonic() + 30
    with site.driver() as watcher:
        while not running.done() and not watcher.execute(held_up).fetchall():
            assert time.monotonic() < deadline
            time.sleep(0.002)
