"""Choices on the public data sets."""

import subprocess
import sys
from pathlib import Path

import pytest

import unjoin
from tests.choice.tables import layout
from unjoin.discovery.memory import MemoryRelation
from unjoin.planning.choice import choose
from unjoin.planning.outline import Guidance
from unjoin.sources import open_source

FIXTURES = Path(__file__).parents[2] / "fixtures"


def outlines(path):
    with open_source(str(path)) as engine:
        relations = {table: MemoryRelation.of(engine.read(table)) for table in engine.catalog.select()}
        return {
            table.name.name: choose(relation, table, engine.catalog, Guidance())
            for table, relation in relations.items()
            if relation.rows
        }


def test_the_garden():
    assert {
        name: {(p.columns, p.rows) for p in o.pieces} for name, o in outlines(FIXTURES / "garden.sqlite").items()
    } == {
        "garden": {(("location", "plant"), 5), (("plant", "colour", "scent"), 5)},
        "garden_8": {(("location", "plant"), 4), (("plant", "colour"), 4)},
        "garden_10": {(("location", "plant"), 5), (("plant", "colour"), 4)},
        "garden_as_printed": {(("location", "plant", "colour", "scent"), 13)},
    }


def test_a_small_table_needs_no_compiler():
    script = (
        "import sys, unjoin; unjoin.connect(sys.argv[1]).plan(strict=True);"
        "sys.exit(bool({'numba', 'scipy'} & set(sys.modules)))"
    )
    subprocess.run([sys.executable, "-c", script, FIXTURES / "shop.sqlite"], check=True)


def test_well_designed_databases_are_left_alone(data):
    everything = (item for path in sorted(data.glob("databases/*.sqlite")) for item in outlines(path).items())
    assert [str(split.dependency) for _, outline in everything for split in outline.splits] == ["Region -> Continent"]


@pytest.mark.parametrize(
    "name", ["iris", "abalone", "bridges", "hepatitis", "echocardiogram", "breast-cancer-wisconsin", "horse", "letter"]
)
def test_observations_are_left_alone(data, name):
    (outline,) = outlines(data / "benchmarks" / f"{name}.csv.gz").values()
    assert not outline.splits


def test_genes_and_phenotypes(data):
    (outline,) = outlines(data / "tables" / "hpo_genes_to_phenotype.csv.gz").values()
    assert layout(outline) == {
        "ncbi_gene_id disease_id:",
        "hpo_id disease_id: frequency",
        "ncbi_gene_id: gene_symbol",
        "hpo_id: hpo_name",
    }


@pytest.mark.parametrize(
    ("name", "keys"),
    [
        ("hospital_clean", "index, ProviderNumber, MeasureCode"),
        ("superstore", "Row ID, Order ID, Customer ID, Postal Code, State, Product ID, Sub-Category"),
        ("worldcup_goals", "goal_id, match_id, tournament_id, team_id, player_id, player_team_id"),
    ],
)
def test_flat_exports(data, name, keys):
    (outline,) = outlines(data / "tables" / f"{name}.csv.gz").values()
    assert {piece.key for piece in outline.pieces} == {(key,) for key in keys.split(", ")}


def test_typos_in_the_keys_of_hospitals_and_measures_add_no_rows(data, tmp_path):
    with unjoin.connect(data / "tables" / "hospital_dirty.csv.gz") as db:
        [plan] = db.normalize(tmp_path / "new.sqlite").plan.plans
    with unjoin.connect(tmp_path / "new.sqlite") as db:
        stored = {table.name: db.engine.count(db.engine.catalog.table(table.name)) for table in plan.tables[1:3]}
    assert stored == {table.name: table.rows for table in plan.tables[1:3]} == {"providers": 45, "measures": 28}
