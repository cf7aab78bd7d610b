"""Every shape of split, on the values that PostgreSQL's own `=` gets wrong."""

import random

import pytest

from tests import awkward
from tests.migration.support import entity, factor, main, planned
from tests.migration.test_writes import LATER, SHAPES
from tests.postgresql.test_migrating import texts
from unjoin.engines.ddl.writes import MOST_SHARERS
from unjoin.schema import Existing, TableName

psycopg = pytest.importorskip("psycopg")
pytestmark = pytest.mark.engines("postgresql", reason="about PostgreSQL's triggers and types")

POOLS = awkward.POOLS["postgresql"]
MORE_SHAPES = SHAPES | {
    "star of factors": tuple(factor(f"with_{name}", f"a {name}", enforceable=False) for name in "bcd"),
    "keyed": (main("m", "a b c", "a", "e"), entity("e", "c d", "c", surrogate="e_id", enforceable=False)),
    "factor": LATER["factor"][0],
}


def random_write(chance, pools):
    value = {name: f"CAST({chance.choice(pool)} AS {declared})" for name, (declared, pool) in pools.items()}
    changed, tested = chance.choice("abcd"), chance.choice("abcd")
    condition = f"{tested}::text IS NOT DISTINCT FROM {value[tested]}::text"
    insert = f"INSERT INTO @ VALUES ({', '.join(value.values())})"
    update, delete = f"UPDATE @ SET {changed} = {value[changed]} WHERE {condition}", f"DELETE FROM @ WHERE {condition}"
    return chance.choice([insert, insert, insert, update, update, delete])


@pytest.mark.parametrize("seed", [0, 5])
@pytest.mark.parametrize("shape", MORE_SHAPES)
def test_a_write_does_what_it_would_do_to_a_table_or_nothing_at_all(site, tmp_path, shape, seed):
    chance, parts = random.Random(f"{shape} {seed}"), MORE_SHAPES[shape]
    keys = {name for part in parts if part.enforceable for name in part.key}
    types = {name: "TEXT" if name in keys else chance.choice(list(POOLS)) for name in "abcd"}
    pools = {name: (declared, ["NULL", *POOLS[declared][:2] * 2]) for name, declared in types.items()}
    site.create("t", types)
    site.create("model", types)
    with site.connect() as db, site.driver() as connection:
        folder = planned(db, {"t": parts}).write(tmp_path)
        db.apply(folder)
        later = shape in LATER and planned(db, LATER[shape][1]).write(tmp_path)
        if later:
            db.apply(later)
        accepted = 0
        for _ in range(60):
            write = random_write(chance, pools)
            try:
                count = connection.execute(write.replace("@", "t")).rowcount
            except psycopg.IntegrityError:
                continue
            accepted += count
            assert connection.execute(write.replace("@", "model")).rowcount == count
            ours, theirs = (sorted(connection.execute(f"SELECT t::text FROM {name} t")) for name in ("t", "model"))
            assert ours == theirs, write
        assert accepted
        if later:
            db.revert(later)
        for step in (db.revert, db.apply, db.revert):
            step(folder)
            assert texts(site, "t") == texts(site, "model")


def test_tables_that_refer_to_each_other_are_split_together(site, tmp_path, dump):
    site.run("""
        CREATE TABLE a (id int PRIMARY KEY, other int, k int, v text);
        CREATE TABLE b (id int PRIMARY KEY, other int REFERENCES a, k int, v text);
        INSERT INTO a VALUES (1, 1, 1, 'x'); INSERT INTO b VALUES (1, 1, 1, 'y');
        ALTER TABLE a ADD FOREIGN KEY (other) REFERENCES b;
        CREATE VIEW pairs AS SELECT a.v AS ours, b.v AS theirs FROM a JOIN b ON b.id = a.other""")
    before = dump()
    splits = {t: (main(f"{t}_main", "id other k", "id", f"{t}_k"), entity(f"{t}_k", "k v", "k")) for t in "ab"}
    with site.connect() as db:
        folder = planned(db, splits).write(tmp_path)
        db.apply(folder)
        assert site.rows("pairs") == [("x", "y")]
        with pytest.raises(psycopg.errors.ForeignKeyViolation):
            site.run("DELETE FROM a")
        db.revert(folder)
    assert dump() == before


def test_an_entity_that_many_splits_share_is_changed_only_in_its_own_table(site, tmp_path):
    names = [f"t{number}" for number in range(MOST_SHARERS + 1)]
    site.run("; ".join(f"CREATE TABLE {name} AS SELECT 1 AS k, 'x' AS v" for name in names))
    built = entity("shared", "k v", "k")
    borrowed = entity("shared", "k v", "k", existing=Existing(TableName("shared"), built.columns))
    splits = {name: (main(f"{name}_main", "k", "", "shared"), built if name == "t0" else borrowed) for name in names}
    with site.connect() as db:
        db.apply(planned(db, splits).write(tmp_path))
    assert "t1_main" not in site.query("SELECT prosrc FROM pg_proc WHERE proname = 't0_write'")[0][0]
    site.run("INSERT INTO t0 VALUES (2, 'y'); DELETE FROM t0")
    assert sorted(site.rows("shared")) == [(1, "x"), (2, "y")]
    with pytest.raises(psycopg.IntegrityError, match="update shared"):
        site.run("UPDATE t1 SET v = 'z'")
