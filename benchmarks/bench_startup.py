"""The whole process on the shop fixture, with an empty kernel cache as after installing.

The baseline is a process that imports duckdb, numpy, sqlalchemy and sqlglot. The goal is at most 3 times as long.
"""

import os
import sys
import tempfile
from pathlib import Path
from unittest import mock

from benchmarks.harness import Result, process, unjoin

FIXTURES = Path(__file__).parent.parent / "fixtures"


def first_run(command, source):
    with tempfile.TemporaryDirectory() as folder, mock.patch.dict(os.environ, NUMBA_CACHE_DIR=folder):
        arguments = {"normalize": ["-o", Path(folder, source.name)], "discover": ["orders"]}.get(command, [])
        return unjoin(command, source, *arguments, ok=(0, 1))[0]


def run():
    baseline = min(process(sys.executable, "-c", "import duckdb, numpy, sqlalchemy, sqlglot")[0] for _ in range(3))
    yield Result("--help", min(unjoin("--help")[0] for _ in range(3)), baseline)
    for engine in ("sqlite", "duckdb"):
        for command in ("discover", "audit", "plan", "normalize"):
            seconds = min(first_run(command, FIXTURES / f"shop.{engine}") for _ in range(3))
            yield Result(f"{engine}: {command}", seconds, baseline, target=0.333)
