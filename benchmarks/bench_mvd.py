"""The complete MVD cover, beside Desbordante finding only the FDs of the same table.

Ours is `discover(kinds=["mvd"], complete=True)` on a DuckDB file, from opening it to closing it. The baseline is the
faster of HyFD and Pyro on the table as CSV, loading included, or 0.1 s where that is more. The wider tables have no
baseline, and 60 s to finish. A table with a unique column has no MVD beyond its FDs, which the search sees at once:
bridges and uniprot_1k are such tables.
"""

import unjoin
from benchmarks.bench_discovery import CAP, as_csv, time_peer
from benchmarks.harness import Result, best_of
from benchmarks.inputs import public_table

COMPARED = ("bridges", "abalone", "nursery", "hpo_genes_to_phenotype")
WIDER = ("adult", "letter", "nycflights13_flights", "hepatitis", "horse", "plista_1k", "flight_1k", "uniprot_1k")
_REAL_TABLES = ("hpo_genes_to_phenotype", "nycflights13_flights")


def run(*cases):
    return map(_measure, cases or (*COMPARED, *WIDER))


def _measure(name):
    path = public_table(f"{'tables' if name in _REAL_TABLES else 'benchmarks'}/{name}.csv.gz", "duckdb")
    runs = []

    def discover():
        with unjoin.connect(path) as db:
            runs.append(db.discover(name, kinds=["mvd"], complete=True, threads=2, time_limit=60))

    ours = best_of(discover)
    found = runs[-1]
    note = f"{len(found.columns)} columns, {len(found.mvds):,} found{'' if found.complete else ', cut short'}"
    if name not in COMPARED:
        return Result(name, ours, note=note)
    seconds = CAP
    for peer in ("HyFD", "Pyro"):
        seconds, _ = time_peer(peer, as_csv(path, name), seconds) or (seconds, None)
    return Result(name, ours, max(seconds, 0.1), 1, note=note)
