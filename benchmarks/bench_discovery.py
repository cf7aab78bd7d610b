"""Every minimal FD, and every minimal key, beside Desbordante.

Ours is `discover(kinds=[...], complete=True, threads=2)` on a DuckDB file, from opening it to closing it, with warm
kernels. The peer reads the same table as CSV, in a process of its own, with its import left out: for FDs the faster of
HyFD and Pyro on two threads, for keys HPIValid, which has one. Each side's time is the best of up to three runs, and
neither turns its results into Python objects. A peer that reaches the 60 s cap counts as 60 s, so that ratio is a
lower bound. TPC-H lineitem is at scale 0.1, or 600,572 rows. A table that takes the peer 50 ms or less has no target,
since opening the file takes a third of that. "DuckDB alone" is its time to open the file and hand over the rows.
"""

import signal
import statistics
import subprocess
import sys
from pathlib import Path

import duckdb

import unjoin
from benchmarks.harness import Result, best_of, cached
from benchmarks.inputs import public_table, tpch_lineitem
from unjoin.discovery.complete.hitting import HITTING_SETS
from unjoin.discovery.complete.refining import VIOLATIONS

CAP = 60
TABLES = {
    **dict.fromkeys(["adult", "letter", "horse", "plista_1k", "flight_1k"], "benchmarks"),
    **dict.fromkeys(["superstore", "nycflights13_flights", "hpo_genes_to_phenotype"], "tables"),
    "lineitem": None,
}
KINDS = {"fd": (("HyFD", "Pyro"), 8, 40), "key": (("HPIValid",), 1, None)}
"""The peers, the target for each table, and the target for the geometric mean."""
SHORTEST_PEER = 0.05


def run(*cases):
    """A case is a table's name, or a kind."""
    HITTING_SETS.load()
    VIOLATIONS.load()
    for kind in [kind for kind in KINDS if kind in cases] or KINDS:
        results = []
        for name in [name for name in TABLES if name in cases] or TABLES:
            results.append(_compare(kind, name))
            yield results[-1]
        ours, theirs = zip(*((result.ours, result.baseline) for result in results), strict=True)
        means = statistics.geometric_mean(ours), statistics.geometric_mean(theirs)
        yield Result(f"{kind}s, geometric mean", *means, KINDS[kind][2])


def _compare(kind, name):
    folder = TABLES[name]
    path = public_table(f"{folder}/{name}.csv.gz", "duckdb") if folder else tpch_lineitem(0.1, "duckdb")

    def discover():
        with unjoin.connect(path) as db:
            return len(getattr(db.discover(name, kinds=[kind], complete=True, threads=2), f"{kind}s"))

    def fetch():
        with duckdb.connect(path, read_only=True) as database:
            database.table(name).to_arrow_table()

    found = discover()
    ours, floor = best_of(discover), best_of(fetch)
    peers, target, _ = KINDS[kind]
    seconds, winner = CAP, "the peer reached the cap"
    for peer in peers:
        # A later peer need only be run for as long as it might still win.
        if outcome := time_peer(peer, as_csv(path, name), seconds):
            seconds, winner = outcome[0], peer
            if outcome[1] != found:
                raise AssertionError(f"{name}: {found} {kind}s, but {peer} finds {outcome[1]}")
    target = target if seconds > SHORTEST_PEER else None
    note = f"{found:,} found; {winner}" + f"; DuckDB alone {1000 * floor:.0f} ms" * (kind == "fd")
    return Result(f"{kind}s, {name}", ours, seconds, target, note=note)


def as_csv(path, name):
    def build(csv):
        with duckdb.connect(path, read_only=True) as database:
            database.table(name).write_csv(str(csv))

    return cached(f"{path.stem}.csv", build)


def time_peer(algorithm, csv, cap):
    """Its best time and its number of results, or None at the cap."""
    outcomes = []
    while len(outcomes) < 3 and sum(seconds for seconds, _ in outcomes) < 2:
        command = [sys.executable, Path(__file__).with_name("peer.py"), algorithm, csv, str(cap)]
        child = subprocess.run(command, stdout=subprocess.PIPE, text=True, check=False)
        if child.returncode == -signal.SIGALRM:
            break
        child.check_returncode()
        seconds, count = child.stdout.split()
        outcomes.append((float(seconds), int(count)))
    return min(outcomes, default=None)
