"""Input past a stated limit is refused, by a process with little memory and little time."""

import gzip
import shutil
import subprocess
import sys

import pytest

from tests.sites import FIXTURES, DuckdbSite, SqliteSite

SHOP = FIXTURES / "shop.sqlite"


def vast(path):
    """8 GB that take no room on disk."""
    path.parent.mkdir(exist_ok=True)
    with path.open("wb") as file:
        file.truncate(2**33)
    return path


def written(path, content):
    with (gzip.open if path.suffix == ".gz" else open)(path, "wb") as file:
        file.write(content)
    return path


def table(at, columns, rows=(), site=SqliteSite):
    made = site(at)
    made.create("t", columns, rows)
    return made.path, "t"


def numbered(at, rows):
    return table(at, {"y": "INTEGER", "g": "TEXT"}, [(i, f"g{i}") for i in range(rows)])


def wide(at, columns):
    return table(at, {f"c{i}": "INTEGER" for i in range(columns)})


def script(at):
    shutil.copytree(next((FIXTURES.parent / "migrations" / "shop-sqlite").iterdir()), at / "0001_x")
    return vast(at / "0001_x" / "up.sql").parent


NESTED = {"a": f"INTEGER CHECK (a > {'abs(' * 250}0{')' * 250})"}
BLOCKS = "c0 ->> " + " | ".join(f"c{i}" for i in range(1, 52))

CASES = {
    "steering file": (lambda at: ["plan", SHOP, "--config", vast(at / "unjoin.toml")], "1,000,000"),
    "plan.json": (lambda at: ["apply", SHOP, vast(at / "0001_x" / "plan.json").parent, "--dry-run"], "256"),
    "up.sql": (lambda at: ["apply", SHOP, script(at), "--dry-run"], "256"),
    "baseline": (lambda at: ["audit", SHOP, "--baseline", vast(at / "known.json")], "64 MB"),
    "CSV columns": (lambda at: ["inspect", written(at / "t.csv", b"a," * 10**6)], "2,000 columns"),
    "CSV line": (lambda at: ["inspect", written(at / "t.csv.gz", b"a,b\n1,2\n3," + b"x" * 2**25 + b"\n")], "16 MB"),
    "name": (lambda at: ["plan", SHOP, "orders", "--name", "n" * 64 + "=zip"], "63 bytes"),
    "blocks": (lambda at: ["check", *wide(at, 52), BLOCKS], "50 blocks"),
    "definition": (lambda at: ["inspect", *table(at, NESTED, site=DuckdbSite)], "200 parentheses"),
    "terms": (lambda at: ["regress", "fit", *numbered(at, 20_000), "--target", "y"], "1,000"),
    "groups": (lambda at: ["regress", "fit", *numbered(at, 50_001), "--target", "y", "--by", "g"], "50,000"),
    "iterations": (
        lambda at: ["regress", "fit", *numbered(at, 3), "--target", "y", "--iterations", "1000001"],
        "1,000,000",
    ),
    "dependency": (lambda at: ["check", SHOP, "orders", "a," * 60_000], "100,000"),
    "feature": (lambda at: ["regress", "fit", SHOP, "orders", "--target", "1+" * 60_000 + "1"], "100,000"),
}


CAPPED = ["sh", "-c", f'ulimit -d {2**21} && ulimit -t 30 && exec "$@"', "sh"]
"""2 GB and 30 seconds. A `preexec_fn` would fork this process, which the threads of Spark's client may not survive."""


@pytest.mark.parametrize("case", CASES)
def test_refusal_past_a_limit(case, tmp_path):
    arguments, limit = CASES[case]
    command = [*CAPPED, sys.executable, "-m", "unjoin", *arguments(tmp_path)]
    run = subprocess.run(command, capture_output=True, text=True, check=False)
    assert (run.returncode, run.stderr.count("\n")) == (2, 1), run.stderr[-500:]
    assert limit in run.stderr
