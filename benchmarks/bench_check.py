"""`check` of `disease_id ->> ncbi_gene_id, gene_symbol` on hpo_genes_to_phenotype (316,589 rows), connecting included.

The baseline is the textbook test in the same engine: pair the rows of each group, and look for the swapped row in a
third copy of the table. It is stopped after 60 s.
"""

import contextlib
import sqlite3
import threading

import duckdb

import unjoin
from benchmarks.harness import Result, best_of
from benchmarks.inputs import public_table

TABLE = "hpo_genes_to_phenotype"
PATIENCE = 60
TEXTBOOK = f"""
SELECT count(*) FROM {TABLE} a JOIN {TABLE} b ON a.disease_id = b.disease_id
LEFT JOIN {TABLE} c ON c.disease_id = a.disease_id AND c.ncbi_gene_id = a.ncbi_gene_id AND c.gene_symbol = a.gene_symbol
  AND c.hpo_id = b.hpo_id AND c.hpo_name = b.hpo_name AND c.frequency IS NOT DISTINCT FROM b.frequency
WHERE c.disease_id IS NULL
"""


def ours(path):
    with unjoin.connect(path) as db:
        assert db.check(TABLE, "disease_id ->> ncbi_gene_id, gene_symbol").holds


def textbook(engine, path):
    connection = sqlite3.connect(path) if engine == "sqlite" else duckdb.connect(path, read_only=True)
    timer = threading.Timer(PATIENCE, connection.interrupt)
    timer.start()
    with contextlib.closing(connection), contextlib.suppress(sqlite3.OperationalError, duckdb.InterruptException):
        assert connection.execute(TEXTBOOK).fetchall() == [(0,)]
    timer.cancel()


def run(*engines):
    for engine in engines or ("duckdb", "sqlite"):
        path = public_table(f"tables/{TABLE}.csv.gz", engine, typed=True)
        baseline = best_of(lambda engine=engine, path=path: textbook(engine, path), repeats=1)
        note = "baseline stopped" if baseline >= PATIENCE else ""
        yield Result(engine, best_of(lambda path=path: ours(path)), baseline, target=20, note=note)
