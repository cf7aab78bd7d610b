"""key, link and index, as the planner finds them, through each way of a migration's life."""

import json
import shlex
from functools import partial

import pytest

from tests.migration.stages import on_postgresql
from tests.migration.support import (
    TABLES_AND_VIEWS,
    answers_alike,
    apply,
    finish,
    migrating,
    on_files,
    on_sqlite,
    refused,
    revert,
    schema,
    state,
    status,
    writing,
)
from unjoin import UnjoinError, connect

pytestmark = migrating


def changes(site, *tables, **options):
    with site.connect() as db:
        return [f"{change.source.name}: {change}" for change in db.plan(*tables, **options).life.changes]


def reasons(site, **options):
    with site.connect() as db:
        return [f"{each.change}: {each.reason}" for each in db.plan(**options).skipped]


def written(site, **options):
    with site.connect() as db:
        return db.plan(**options).write(site.folder / "migrations")


def catalog(site):
    with site.connect() as db:
        return {table.name.name: table for table in db.engine.catalog.tables}


def round_trip(site, when_finished, **options):
    before, folder = state(site, TABLES_AND_VIEWS), written(site, **options)
    for steps, goal in (
        ([apply], "applied"),
        ([apply, finish], "finished"),
        ([partial(apply, finish=True)], "finished"),
    ):
        assert status(site, folder).state == "pending"
        for step in steps:
            step(site, folder)
        assert status(site, folder).state == goal
        assert answers_alike(before[1], state(site, TABLES_AND_VIEWS)[1])
        if goal == "finished":
            assert not changes(site, **options)
            when_finished(catalog(site))
        revert(site, folder)
        assert state(site, TABLES_AND_VIEWS) == before


def numbers(count):
    return f"(WITH RECURSIVE s (n) AS (SELECT 1 UNION ALL SELECT n + 1 FROM s WHERE n < {count}) SELECT n FROM s) AS s"


def create_pets(site, rows, owner="INTEGER REFERENCES owners (id)", after=""):
    site.run(f"""
        CREATE TABLE owners (id INTEGER PRIMARY KEY); INSERT INTO owners SELECT n FROM {numbers(23)};
        CREATE TABLE pets (id INTEGER PRIMARY KEY, owner_id {owner}, age INTEGER);
        INSERT INTO pets SELECT n, 1 + n % 23, n % 7 FROM {numbers(rows)}; {after}""")


# index

DOUBLED = "CREATE INDEX by_age ON pets (age); CREATE INDEX by_age_2 ON pets (age);"


def test_a_missing_index_is_made_and_a_redundant_one_dropped(site):
    create_pets(site, 1000, after=DOUBLED)

    def check(tables):
        made = set() if site.name == "duckdb" else {"pets_by_owner_id"}
        assert {index.name for index in tables["pets"].indexes} == {"by_age"} | made

    round_trip(site, check)


@on_files
def test_a_normalized_copy_has_the_indexes_too(site):
    create_pets(site, 1000, after=DOUBLED + "ANALYZE" * (site.name == "sqlite"))
    with site.connect() as db:
        db.normalize(copy := site.folder / f"copy.{site.name}", assume="pets: index(age, owner_id)")
    with connect(copy) as db:
        assert "pets_by_age_owner_id" in {index.name for index in db.engine.catalog.table("pets").indexes}
        assert not db.plan().plans


@on_sqlite
def test_a_small_table_gets_its_indexes_only_on_request(site):
    create_pets(site, 50, after=DOUBLED)
    made, dropped = "pets: INDEX pets_by_owner_id (owner_id)", "pets: DROP INDEX by_age_2, which repeats by_age"
    assert changes(site) == []
    assert changes(site, only="index") == [made, dropped]
    assert changes(site, "pets", only="index", reject="index(owner_id)") == [dropped]
    assert changes(site, "pets", only="index", reject="drop_index(BY_AGE_2)") == [made]
    named = {"assume": "index(age, id)", "names": {"mine": "index(age, id)"}}
    assert changes(site, "pets", **named) == ["pets: INDEX mine (age, id)"]
    with pytest.raises(UnjoinError, match="is taken"):
        changes(site, "pets", assume="index(age, id)", names={"owners": "index(age, id)"})


@writing
def test_an_index_that_something_needs_stays(site):
    use = {
        "sqlite": "CREATE VIEW v AS SELECT id FROM pets INDEXED BY by_age_2 WHERE age = 1",
        "postgresql": "ALTER TABLE pets CLUSTER ON by_age_2",
    }
    create_pets(site, 50, after=f"{DOUBLED} CREATE UNIQUE INDEX once ON pets (age, id); {use[site.name]}")
    needed, unique = sorted(reasons(site, assume="pets: drop_index(by_age_2, once)"))
    assert ("named by the view v" if site.name == "sqlite" else "clustered on") in needed
    assert "keep its rows unique" in unique


def test_an_index_is_not_dropped_where_its_cover_is_missing(site):
    create_pets(site, 50, after=DOUBLED)
    folder = written(site, assume="pets: drop_index(by_age_2)")
    site.run("DROP INDEX by_age")
    with pytest.raises(UnjoinError, match=r"lacks the planned .*by_age\b"):
        apply(site, folder, finish=True)
    assert [index.name for index in catalog(site)["pets"].indexes] == ["by_age_2"]


@on_postgresql
def test_indexes_come_and_go_concurrently_and_only_a_whole_one_covers_another(site):
    more = "CREATE INDEX wide ON pets (age) INCLUDE (id); CREATE INDEX a_broken ON pets (age, id);"
    broken = "UPDATE pg_index SET indisvalid = false WHERE indexrelid = 'a_broken'::regclass"
    create_pets(site, 50, after=DOUBLED + more + broken)
    with site.connect() as db:
        plan = db.plan(only="index")
        assert (
            "DROP INDEX CONCURRENTLY IF EXISTS by_age_2" in plan.finish and "CREATE INDEX CONCURRENTLY" in plan.finish
        )
        assert "CREATE INDEX CONCURRENTLY IF NOT EXISTS by_age_2" in plan.down
    assert [change.index.name for change in plan.life.changes] == ["pets_by_owner_id", "by_age_2"]


# key


@pytest.mark.parametrize("unique", ["code TEXT UNIQUE", "code TEXT, CONSTRAINT once UNIQUE (code)"])
def test_a_declared_unique_key_is_promoted_before_any_other(site, unique):
    site.run(f"CREATE TABLE items (item_id INTEGER, {unique}); INSERT INTO items SELECT n, 'c' || n FROM {numbers(60)}")

    def check(tables):
        assert (tables["items"].primary_key.columns, tables["items"].uniques) == (("code",), ())
        refused(site, "INSERT INTO items VALUES (99, NULL)")

    round_trip(site, check)


@writing
def test_a_unique_key_that_does_more_stays_beside_the_primary_key(site):
    clause = " ON CONFLICT IGNORE" * (site.name == "sqlite")
    site.run(f"""CREATE TABLE items (code TEXT NOT NULL UNIQUE{clause}); INSERT INTO items VALUES ('a'), ('b');
        CREATE TABLE uses (id INTEGER PRIMARY KEY, code TEXT REFERENCES items (code))""")
    assert changes(site) == []

    def check(tables):
        assert tables["items"].primary_key and tables["items"].uniques

    round_trip(site, check, only="key")


def test_keys_are_assumed_and_named_in_a_table_that_does_not_split(site):
    site.run(f"CREATE TABLE t (id INTEGER, x INTEGER); INSERT INTO t SELECT n, 9 - n FROM {numbers(3)}")

    def check(tables):
        assert tables["t"].keys == (("id",), ("x",))
        assert site.name == "duckdb" or tables["t"].primary_key.name == "t_pk"

    round_trip(site, check, assume=["key(id)", "key(x)"], names={"t_pk": "key(id)"})


@on_sqlite
def test_a_primary_key_is_made_to_refuse_null(site):
    site.run("CREATE TABLE t (code TEXT PRIMARY KEY, x); INSERT INTO t VALUES ('a', 1), ('b', 1)")
    assert changes(site) == []
    round_trip(site, lambda _: refused(site, "INSERT INTO t VALUES (NULL, 1)"), only="key")


@on_sqlite
def test_a_table_that_splits_has_its_unique_key_promoted_too(site):
    site.run(f"""CREATE TABLE sales (ticket TEXT UNIQUE, customer_id INTEGER, customer_name TEXT);
        INSERT INTO sales SELECT 't' || n, n % 9, 'name ' || (n % 9) FROM {numbers(90)}""")
    apply(site, written(site), finish=True)
    assert catalog(site)["sales"].primary_key.columns == ("ticket",)


# link


def test_orphans_block_their_link_and_stay(site, cli):
    create_pets(site, 200, "INTEGER", "UPDATE pets SET owner_id = 404 WHERE id < 3")
    assert reasons(site) == ["link(owner_id) -> owners(id): 2 rows have no parent"]
    assert "404" not in json.dumps(json.loads(cli("plan", site.target, "--format", "json").out)["skipped"])
    shown = cli("plan", site.target).out.replace("\\\n", "")
    _, verb, _, *arguments = shlex.split(shown[shown.index("unjoin check") :].partition("\n")[0])
    listing = json.loads(cli(verb, site.target, *arguments, "--format", "json").out)
    assert "404" in shown and listing["witnesses"] == [{"owner_id": 404}]
    assert sorted(row[0] for row in site.query(listing["sql"])) == [1, 2]


def test_a_link_is_assumed_and_gives_its_parent_the_key_that_it_needs(site):
    site.run("""CREATE TABLE a (id INTEGER PRIMARY KEY, x TEXT); INSERT INTO a VALUES (1, 'p'), (2, 'q');
        CREATE TABLE b (id INTEGER PRIMARY KEY, y TEXT); INSERT INTO b VALUES (1, 'p'), (2, NULL)""")

    def check(_):
        refused(site, "INSERT INTO b VALUES (3, 'r')")
        assert site.name == "duckdb" or "b_to_a" in str(schema(site))

    round_trip(site, check, assume="b: link(y) -> a(x)", names={"b: b_to_a": "link(y)"})
    with pytest.raises(UnjoinError, match="no parent was found"):
        changes(site, assume="b: link(y)")


def test_the_tables_that_a_plan_makes_get_their_links_in_that_plan(site):
    """A line is numbered within its order, and a review refers to a customer, who has no table yet."""
    site.run(f"""
        CREATE TABLE shops (id INTEGER PRIMARY KEY); INSERT INTO shops SELECT n FROM {numbers(12)};
        CREATE TABLE sales (id INTEGER PRIMARY KEY, shop_id INTEGER REFERENCES shops (id), till INTEGER, make TEXT,
          customer_id INTEGER, customer_name TEXT);
        INSERT INTO sales SELECT n, 1 + n % 12, n % 5, 'make ' || (n % 60 % 7), 100 + n % 17, 'name ' || (n % 17)
          FROM {numbers(300)};
        CREATE TABLE reviews (id INTEGER PRIMARY KEY, customer_id INTEGER);
        INSERT INTO reviews SELECT n, 100 + n % 15 FROM {numbers(40)}""")
    names = {"sales: tills": "shop_id, till", "sales: customers": "customer_id"}
    before = state(site)
    folder = written(site, assume="sales: shop_id, till -> make", names=names)
    apply(site, folder)
    finish(site, folder)
    parents = {name: {key.parent.name for key in table.foreign_keys} for name, table in catalog(site).items()}
    assert (parents["tills"], parents["reviews"]) == ({"shops"}, {"customers"})
    assert not changes(site)
    revert(site, folder)
    assert state(site) == before
