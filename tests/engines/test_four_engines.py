"""One public table gives one plan, whichever engine holds it."""

import duckdb
import pytest

import unjoin

TABLE = "hpo_genes_to_phenotype"


@pytest.fixture(scope="module")
def parquet(data, tmp_path_factory):
    [source] = data.rglob(f"{TABLE}.*")
    path = tmp_path_factory.mktemp("hpo") / f"{TABLE}.parquet"
    duckdb.connect().read_csv(str(source), header=True, all_varchar=True).to_parquet(str(path))
    return path


def splits(db):
    """Without the names, which follow a database's other tables."""
    [plan] = db.plan(TABLE).plans
    return [(each.role, each.columns, each.key, each.rows, len(each.references)) for each in plan.tables]


@pytest.fixture(scope="module")
def expected(parquet):
    with unjoin.connect(parquet) as db:
        return splits(db)


def load(site, parquet):
    if site.name == "spark":
        site.run(f"CREATE TABLE {TABLE} AS SELECT * FROM parquet.`{parquet}`")
        return
    rows = duckdb.connect().read_parquet(str(parquet))
    if site.name == "duckdb":
        site.run(f"CREATE TABLE {TABLE} AS FROM '{parquet}'")
    else:
        site.create(TABLE, dict.fromkeys(rows.columns, "TEXT"), rows.fetchall())


def test_the_plan_is_the_same_on_every_engine(site, parquet, expected):
    load(site, parquet)
    with site.connect() as db:
        assert splits(db) == expected
    assert len(expected) > 2


@pytest.mark.engines("postgresql", reason="the file engines migrate every public database elsewhere")
def test_it_is_applied_and_reverted_with_identical_rows(site, parquet, tmp_path):
    load(site, parquet)
    rows = f"SELECT count(*), md5(string_agg(t::text, ',' ORDER BY t::text)) FROM {TABLE} t"
    before = site.query(rows)
    with site.connect() as db:
        folder = db.plan(TABLE).write(tmp_path)
        for step, kind in ((db.apply, "table"), (db.finish, "view"), (db.revert, "table")):
            step(folder)
            assert (db.engine.catalog.table(TABLE).type, site.query(rows)) == (kind, before)
