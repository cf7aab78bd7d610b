"""The default, ranked `discover` on a DuckDB file, and the foreign keys of 500 tables, through the API."""

import unjoin
from benchmarks.harness import Result, best_of
from benchmarks.inputs import public_table
from benchmarks.shapes import shaped

PUBLIC = {"uniprot_1k": "benchmarks", "flight_1k": "benchmarks", "hpo_genes_to_phenotype": "tables"}


def run(*cases):
    return map(_measure, cases or (*PUBLIC, "tiny", "long", "wide", "many"))


def _measure(name):
    path = public_table(f"{PUBLIC[name]}/{name}.csv.gz", "duckdb") if name in PUBLIC else shaped(name, "duckdb")

    def discover():
        with unjoin.connect(path) as db:
            return db.foreign_keys() if name == "many" else db.discover(name if name in PUBLIC else "sales")

    return Result(name, best_of(discover))
