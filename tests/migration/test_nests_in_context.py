"""Lists and JSON in the company that they keep in a real schema: narrow types, odd keys, entities and privileges."""

import json
import shutil
from random import Random

import duckdb
import pytest

import unjoin
from tests.migration.nests import WORDS
from tests.migration.support import (
    apply,
    every_way,
    finish,
    migrating,
    on_duckdb,
    on_files,
    revert,
    rows,
    state,
    status,
    writing,
)
from unjoin import UnjoinError

on_postgresql = pytest.mark.engines("postgresql", reason="it is about PostgreSQL's own features")


def tags(number):
    return ", ".join(WORDS[(number + place) % 3] for place in range(number % 3 + 1))


def lines(number):
    items = [(number + 5 * place) % 12 for place in range(number % 3 + 1)]
    return json.dumps([{"sku": f"s{n}", "title": f"Thing {n}", "qty": (number + n) % 7} for n in items])


def create(site, cell=tags, declared="TEXT", key="INTEGER PRIMARY KEY"):
    site.create("t", {"id": key, "title": "TEXT", "items": declared}, [(n, f"p{n}", cell(n)) for n in range(1, 61)])


def planned(site, **options):
    with site.connect() as db:
        return db.plan(**options).write(site.folder / "migrations")


def tables(folder):
    return json.loads((folder / "plan.json").read_text())["plans"][0]["tables"]


def roles(folder):
    return sorted(table["role"] for table in tables(folder))


def notes(site):
    with site.connect() as db:
        [unsplit] = db.plan().designs.unsplit
    return " ".join(unsplit.notes)


@migrating
def test_the_items_of_a_list_may_hold_an_entity(site):
    create(site, lines)
    folder = planned(site)
    assert roles(folder) == ["child", "entity", "main"]
    every_way(site, folder)


def cart(number):
    """Objects with optional members around two generations of lists, with text to retype at the bottom."""

    def option(n):
        return {"price": f"${n * 137.5:,.2f}", "since": f"{n % 12 + 1}/{n % 15 + 13}/2020", "label": f"é{n}"}

    def optional(n, **members):
        return {"n": n, **(members if n % 5 else {})}

    products = [optional(number + i, options=[option(number + i + j) for j in range(i + 1)]) for i in range(2)]
    document = optional(number, basket=optional(number + 1, contents=optional(number + 2, products=products)))
    return json.dumps(document, indent=1 if number == 6 else None)


@migrating
def test_optional_objects_around_nested_lists_come_back(site):
    create(site, cart)
    folder = planned(site, assume="unnest(items)", without="split")
    assert roles(folder) == ["child", "child", "exceptions", "main"]
    changes = json.loads((folder / "plan.json").read_text())["plans"][0]["changes"]
    assert [each["columns"] for each in changes if each["kind"] == "retype"] == [["price"], ["since"]]
    every_way(site, folder)


@migrating
def test_a_member_that_stays_json_comes_back_with_its_spaces(site):
    create(site, lambda n: json.dumps({"n": n, "at": [n, 2], "notes": {f"2024-01-{n}": "yes, soon", "2023-01-01": 1}}))
    before, folder = rows(site, "t"), planned(site)
    assert roles(folder) == ["main"]
    apply(site, folder, finish=True)
    assert rows(site, "t_flat") == before


@on_postgresql
@pytest.mark.parametrize("declared", ["VARCHAR(20)", "CHAR(20)", "short"])
def test_a_cell_whose_usual_spelling_would_not_fit_its_type_is_an_exception(site, declared):
    site.run("CREATE DOMAIN short AS TEXT CHECK (length(VALUE) <= 20)")
    create(site, lambda n: "a,b,c,d,e,f,g,h,i,j" if n == 4 else tags(n), declared)
    before = state(site)
    apply(site, folder := planned(site, assume="unnest(items)"), finish=True)
    assert rows(site, "t_flat") == before[1]['"public"."t"']
    site.run("INSERT INTO t_items SELECT t_id, position + 10, item_id FROM t_items WHERE t_id = 2")
    with pytest.raises(UnjoinError, match=r"too long|short"):
        revert(site, folder)
    site.run("DELETE FROM t_items WHERE t_id = 2 AND position > 10")
    revert(site, folder)
    assert state(site) == before


@on_postgresql
def test_a_finish_that_its_proof_stopped_can_be_reverted(site):
    create(site)
    apply(site, folder := planned(site))
    site.run("UPDATE t SET items = 'a,b' WHERE id = 4")
    before = rows(site, "t")
    with pytest.raises(UnjoinError, match="do not fit"):
        finish(site, folder)
    revert(site, folder, drop_unused=True)
    assert rows(site, "t") == before


@on_postgresql
def test_text_that_is_no_json_is_an_exception_or_is_reported(site):
    odd = {3: "{'n': 1}", 4: '{"n": NaN}', 5: '{"n": "cut}', 6: '{"n": 6, "word": "a \\"b\\" \\\\"}'}
    create(site, lambda n: odd.get(n, json.dumps({"n": n, "word": f"w{n}"})))
    apply(site, folder := planned(site))
    assert site.query("SELECT id FROM t_exceptions ORDER BY id") == [(3,), (4,), (5,)]
    revert(site, folder)
    site.run("DELETE FROM t WHERE id < 6")
    site.folder /= "next"
    apply(site, folder := planned(site))
    site.run("""UPDATE t SET items = '{"n": 1,}' WHERE id = 9""")
    [breach] = status(site, folder).breaches
    assert "json" in breach.examples[0]["problem"]


@on_postgresql
@pytest.mark.parametrize("size", [1500, 6400])
def test_an_item_that_is_too_long_for_its_key_stops_finish_with_a_remedy_that_works(site, size):
    create(site, lambda n: json.dumps([f"a rather long name of tag {(n + place) % 4}" for place in range(n % 3 + 1)]))
    apply(site, folder := planned(site))
    site.run(f"UPDATE t SET items = '{json.dumps([Random(0).randbytes(size).hex()])}' WHERE id = 1")
    before = rows(site, "t")
    with pytest.raises(UnjoinError, match=r"too long for a new key.*revert and plan again"):
        finish(site, folder)
    revert(site, folder)
    shutil.rmtree(folder)
    apply(site, planned(site), finish=True)
    assert rows(site, "t_flat") == before


@on_postgresql
def test_no_child_refers_to_a_deferrable_key(site):
    create(site, key="INTEGER PRIMARY KEY DEFERRABLE")
    assert "items stays whole: its key is deferrable" in notes(site)


@on_postgresql
def test_a_privilege_on_a_column_does_not_show_a_member_of_the_same_name(site):
    create(site, lines)
    clerk = site.role().name
    site.run(f"GRANT SELECT (id, title) ON t TO {clerk}")
    apply(site, folder := planned(site), finish=True)
    readable = f"""SELECT relname FROM pg_class WHERE relnamespace = 'public'::regnamespace AND relkind IN ('r', 'v')
        AND has_any_column_privilege('{clerk}', oid, 'SELECT') ORDER BY 1"""
    assert site.query(readable) == [("t",), ("t_flat",)]
    revert(site, folder)
    site.run(f"GRANT UPDATE (items) ON t TO {clerk}")
    assert "items stays whole: a privilege" in notes(site)


@on_duckdb
def test_an_array_of_fixed_size_is_no_list_unless_asked_and_is_null_without_items(site):
    create(site, lambda n: [n, 2, 3], "INTEGER[3]")
    assert not notes(site)
    apply(site, planned(site, assume="unnest(items)"), finish=True)
    site.run("INSERT INTO t VALUES (99, 'new')")
    assert site.query("SELECT items FROM t_flat WHERE id IN (1, 99) ORDER BY id") == [((1, 2, 3),), (None,)]


@on_duckdb
def test_a_list_of_unions_stays_whole_since_its_text_would_not_give_it_back(site):
    create(site, lambda n: [n, 2][: n % 2 + 1], "UNION(number INTEGER, word TEXT)[]")
    assert not notes(site)


@migrating
def test_a_list_belongs_to_an_entity_that_some_rows_lack(site):
    def buyer(n):
        return json.dumps({"id": n, "name": f"Buyer {n}", "phones": [f"5{n}", f"6{n}"][: n % 3]}) if n else None

    create(site, lambda n: buyer(n % 10))
    before, folder = rows(site, "t"), planned(site)
    [child] = (each for each in tables(folder) if each["role"] == "child")
    assert (child["rows"], roles(folder)) == (9, ["child", "entity", "main"])
    apply(site, folder, finish=True)
    assert rows(site, "t_flat") == before


@on_files
def test_nested_parquet_gives_the_same_tables_on_each_engine(site):
    source = site.folder / "posts.parquet"
    posts = "SELECT i AS id, ['a, b', 'c' || i][:i % 2 + 1] AS tags, {'n': i} AS stats FROM range(9) AS r (i)"
    duckdb.sql(f"COPY ({posts}) TO '{source}'")
    with unjoin.connect(source) as db:
        db.normalize(site.path, force=True)
    assert site.query("SELECT tag FROM post_tags WHERE post_id = 1 ORDER BY position") == [("a, b",), ("c1",)]
    assert site.query("SELECT stats_n FROM post_records WHERE id = 3") == [(3,)]


@migrating
def test_an_exception_hides_no_change_to_a_member(site):
    create(site, lambda n: json.dumps({"n": n, "word": f"w{n}"}, separators=(",", ":") if n == 3 else None))
    apply(site, folder := planned(site), finish=True)
    site.run("UPDATE t SET items_word = 'new' WHERE id = 3")
    revert(site, folder)
    assert site.query("SELECT items FROM t WHERE id = 3") == [('{"n": 3, "word": "new"}',)]


@migrating
def test_the_columns_of_a_group_may_differ_in_length(site):
    columns = {"id": "INTEGER PRIMARY KEY", "phone1": "VARCHAR(8)", "phone2": "VARCHAR(12)", "phone3": "TEXT"}
    site.create("t", columns, [(n, *(f"55{p}-{n}" if p <= n % 3 else None for p in range(3))) for n in range(30)])
    before, folder = rows(site, "t"), planned(site)
    apply(site, folder, finish=True)
    assert (roles(folder), rows(site, "t_flat")) == (["child", "main"], before)


@writing
def test_what_needs_a_list_does_not_hold_up_a_split(site):
    columns = {"id": "INTEGER PRIMARY KEY", "author_id": "INTEGER", "author_name": "TEXT", "items": "TEXT"}
    site.create("t", columns, [(n, n % 11, f"Author {n % 11}", lines(n)) for n in range(60)])
    site.run(
        "CREATE MATERIALIZED VIEW v AS SELECT items FROM t"
        if site.name == "postgresql"
        else "CREATE VIEW v AS SELECT rowid AS place, items FROM t"
    )
    with site.connect() as db:
        [own] = db.plan().plans
    assert own.lineage.moved == ("author_name",)
    assert "view v" in next(note for note in own.design.notes if note.startswith("items stays whole"))
