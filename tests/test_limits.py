"""Input past a stated limit is refused, by a process with little memory and little time."""

import gzip
import resource
import subprocess
import sys

import pytest

from tests.sites import FIXTURES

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


CASES = {
    "steering file": (lambda at: ["plan", SHOP, "--config", vast(at / "unjoin.toml")], "1,000,000"),
    "plan.json": (lambda at: ["apply", SHOP, vast(at / "0001_x" / "plan.json").parent, "--dry-run"], "256"),
    "baseline": (lambda at: ["audit", SHOP, "--baseline", vast(at / "known.json")], "64 MB"),
    "CSV columns": (lambda at: ["inspect", written(at / "t.csv", b"a," * 10**6)], "2,000 columns"),
    "CSV line": (lambda at: ["inspect", written(at / "t.csv.gz", b"a,b\n1,2\n3," + b"x" * 2**25 + b"\n")], "16 MB"),
    "dependency": (lambda at: ["check", SHOP, "orders", "a," * 60_000], "100,000"),
    "feature": (lambda at: ["regress", "fit", SHOP, "orders", "--target", "1+" * 60_000 + "1"], "100,000"),
}


def cap():
    resource.setrlimit(resource.RLIMIT_DATA, (2**31, 2**31))
    resource.setrlimit(resource.RLIMIT_CPU, (30, 30))


@pytest.mark.parametrize("case", CASES)
def test_refusal_past_a_limit(case, tmp_path):
    arguments, limit = CASES[case]
    command = [sys.executable, "-m", "unjoin", *arguments(tmp_path)]
    run = subprocess.run(command, capture_output=True, text=True, preexec_fn=cap, check=False)
    assert (run.returncode, run.stderr.count("\n")) == (2, 1), run.stderr[-500:]
    assert limit in run.stderr
