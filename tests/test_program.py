"""How the program meets its shell: usage errors, closed pipes and interrupts."""

import os
import subprocess
import sys

import pytest

from tests.sites import FIXTURES

SHOP = FIXTURES / "shop.sqlite"


@pytest.mark.parametrize(
    ("arguments", "words"),
    [
        (["chek"], "'check'"),
        (["check", SHOP], "unjoin check --help"),
        (["check", SHOP, "orders", "zip -> city", "--sq"], "--sql"),
        (["plan", SHOP, "--format", "xml"], "'json'"),
        (["regress", "fit"], "unjoin regress fit --help"),
    ],
)
def test_a_usage_error_is_one_line(cli, arguments, words):
    assert cli(*arguments).refused(words)


def test_help_is_whole(cli):
    listing = cli("-h").out.partition("Commands:")[2]
    assert "normalize" in listing and "..." not in listing
    assert listing in cli().err
    assert "embedded MVD" in cli("check", "-h").out
    assert cli("regress", "predict", "-h").out.startswith("Usage: unjoin regress predict [OPTIONS] DB MODEL [TABLE]\n")
    assert "<" not in cli("audit", "-h").out


def test_an_empty_left_side_is_no_option(cli):
    assert "-> zip fails" in cli("check", SHOP, "orders", "-> zip").out


def test_a_closed_pipe_is_neither_an_answer_nor_an_error():
    reader, writer = os.pipe()
    os.close(reader)
    command = [sys.executable, "-m", "unjoin", "inspect", SHOP]
    run = subprocess.run(command, stdout=writer, stderr=subprocess.PIPE, check=False)
    os.close(writer)
    assert (run.returncode, run.stderr) == (141, b"")


@pytest.mark.engines("sqlite", "duckdb", reason="the query runs in this process")
def test_ctrl_c_ends_a_long_query(site, ctrl_c):
    site.load("shop")
    endless = "WITH RECURSIVE n(i) AS (SELECT 1 UNION ALL SELECT i + 1 FROM n) SELECT count(*) FROM n"
    with site.connect() as db:
        ctrl_c()
        with pytest.raises(KeyboardInterrupt):
            db.engine.query(endless)
        assert db.check("orders", "zip -> city").holds
