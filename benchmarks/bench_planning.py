"""Planning each recovery case, beside the time that Desbordante's HyFD takes only to list that table's FDs.

A case is a well-designed database joined into one table by `tools/recovery.py`, which lies beside the folder of public
data. Ours is `plan("flat")` on the SQLite file, from opening it to closing it, the proofs in SQL included. The peer
reads the same table as CSV on two threads, in a process of its own. The baseline is its time, or 1 s where that is
more, and 20 s where it reaches that cap. The note gives the F1 of the plan against the original tables, with the
columns as named, then shuffled and renamed, and then with a typo in one of every 200 text cells outside the keys.
"""

import csv
import json
import runpy
import signal
import sqlite3
import statistics
import subprocess
import sys
import zlib
from contextlib import closing
from pathlib import Path

import unjoin
from benchmarks.harness import Result, best_of, cached, data
from unjoin.documents import document

CAP = 20


def run(*cases):
    """A case is a name such as `chinook_sales`."""
    recovery = runpy.run_path(str(data("../tools/recovery.py")))
    folder = cached("recovery", recovery["build"])
    mistyped = cached("recovery-typos", lambda out: recovery["build"](out, typos=True))
    scores = []
    for case in cases or recovery["CASES"]:
        path = folder / f"{case}.sqlite"
        scores.append(
            [_score(recovery, each) for each in (path, path.with_stem(f"{case}_blind"), mistyped / path.name)]
        )
        ours, peer = best_of(lambda path=path: _plan(path)), _hyfd(path)
        note = "HyFD {:.2f} s; F1 {:.3f} named, {:.3f} blind, {:.3f} with typos".format(peer, *scores[-1])
        yield Result(case, ours, max(1.0, peer), 1, note=note)
    for label, own in zip(("named", "blind", "with typos"), zip(*scores, strict=True), strict=True):
        yield Result(f"mean F1, {label}", statistics.mean(own), unit="F1", note="more is better")


def _plan(path):
    with unjoin.connect(path) as db:
        return db.plan("flat")


def _score(recovery, path):
    answer = list(json.loads(path.with_suffix(".json").read_text()).values())
    found = recovery["scored"](document(_plan(path))["plans"])
    return recovery["compare"](found or [[name for table in answer for name in table]], answer)[0]


def _hyfd(path):
    def export(target):
        with closing(sqlite3.connect(path)) as database, target.open("w", newline="") as file:
            rows = database.execute("SELECT * FROM flat")
            writer = csv.writer(file, lineterminator="\n")
            writer.writerow(column[0] for column in rows.description)
            writer.writerows(map(_cell, row) for row in rows)

    table = cached(f"recovery-{path.stem}.csv", export)
    command = [sys.executable, Path(__file__).with_name("peer.py"), "HyFD", table, str(CAP)]
    child = subprocess.run(command, stdout=subprocess.PIPE, text=True, check=False)
    if child.returncode == -signal.SIGALRM:
        return CAP
    child.check_returncode()
    return float(child.stdout.split()[0])


def _cell(value):
    """The peer reads a line as a row. A blob goes as its checksum, which spares the peer the bytes."""
    return zlib.crc32(value) if isinstance(value, bytes) else value and " ".join(str(value).splitlines())
