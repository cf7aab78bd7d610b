"""Every object that depends on a table goes with its columns, or blocks the split."""

import pytest

import unjoin
from tests.migration.support import (
    COLLATIONS,
    ORDERS,
    ROW_IDS,
    apply,
    create_orders,
    each_name,
    enforcing,
    entity,
    factor,
    finish,
    main,
    migrated,
    migrating,
    on_duckdb,
    on_sqlite,
    planned,
    refused,
    revert,
    round_trip,
    rows,
    schema,
    state,
    status,
    why_skipped,
    written,
)
from unjoin import UnjoinError
from unjoin.schema import Existing, TableName


def definition(site, name):
    return next(text for _, _, found, text in schema(site) if found == name)


@migrating
@each_name
def test_constraints_and_indexes_go_with_their_columns(site, old_name, rows_in, flat):
    site.run("CREATE TABLE cities (city TEXT PRIMARY KEY); INSERT INTO cities VALUES ('Bonn'), ('Kiel')")
    create_orders(
        site,
        "CONSTRAINT few CHECK (qty < 100), UNIQUE (cust, qty)",
        name=f"TEXT COLLATE {COLLATIONS[site.name]} NOT NULL DEFAULT 'nobody' CHECK (name <> '')",
        city="TEXT REFERENCES cities (city)",
        after="""CREATE INDEX by_name ON orders (lower(name)); CREATE INDEX by_both ON orders (qty, city);
            CREATE UNIQUE INDEX by_qty ON orders (qty); CREATE VIEW totals AS SELECT city, sum(qty) FROM orders
            GROUP BY city; CREATE VIEW anns AS SELECT id FROM orders WHERE name = 'ANN'""",
    )

    def carried():
        refused(site, f"INSERT INTO {rows_in} VALUES (9, 10, 100)")
        refused(site, f"INSERT INTO {rows_in} VALUES (9, 11, 1)")
        refused(site, f"INSERT INTO {rows_in} VALUES (9, 99, 9)")
        refused(site, "INSERT INTO customers VALUES (13, '', 'z1')")
        refused(site, "INSERT INTO customers VALUES (13, NULL, 'z1')")
        refused(site, "INSERT INTO towns VALUES ('z3', 'Ulm')")
        assert "nobody" in definition(site, "customers")
        for index, table in {"by_name": "customers", "by_both": rows_in, "by_both_towns": "towns"}.items():
            assert table in definition(site, index).partition(" ON ")[2]

    round_trip(site, when_finished=carried, old_name=old_name)


@migrating
def test_generated_columns_stay_generated(site):
    create_orders(site, f"loud TEXT GENERATED ALWAYS AS (upper(name)) {'STORED' * (site.name == 'postgresql')}")
    parts = (ORDERS[0], entity("customers", "cust name zip loud", "cust", "towns"), ORDERS[2])
    migrated(site, {"orders": parts})
    site.run("UPDATE customers SET name = 'Di' WHERE cust = 12")
    assert site.query("SELECT loud FROM orders_flat WHERE id = 5") == [("DI",)]


@migrating
@each_name
def test_children_and_their_children_follow_even_when_they_are_split_too(site, old_name, rows_in, flat):
    create_orders(
        site,
        after="""CREATE TABLE parcels (id INTEGER PRIMARY KEY, sale INTEGER REFERENCES orders (id));
            CREATE INDEX by_sale ON parcels (sale); INSERT INTO parcels VALUES (1, 1), (2, 5);
            CREATE TABLE scans (n INTEGER PRIMARY KEY, parcel INTEGER REFERENCES parcels (id), hub TEXT, land TEXT);
            INSERT INTO scans VALUES (1, 1, 'h', 'DE'), (2, 2, 'h', 'DE')""",
    )
    scans = (main("sightings", "n parcel hub", "n", "hubs"), entity("hubs", "hub land", "hub"))

    def repointed():
        refused(site, "INSERT INTO parcels VALUES (3, 4)")
        refused(site, f"INSERT INTO {'scans' if old_name == 'table' else 'sightings'} VALUES (3, 9, 'h')")
        refused(site, f"DELETE FROM {rows_in} WHERE id = 1")
        site.run(enforcing(site, "INSERT INTO parcels VALUES (3, 2)"))
        site.run("DELETE FROM parcels WHERE id = 3")

    round_trip(site, {"scans": scans, "orders": ORDERS}, repointed, old_name=old_name)


@migrating
@each_name
def test_a_key_that_refers_to_its_own_table_follows(site, old_name, rows_in, flat):
    chain = "; ".join(
        f"INSERT INTO orders VALUES ({n}, 10, {n}, 'Ann', 'z1', 'Bonn', {n - 1})" for n in (6, 7, 8, 9, 10)
    )
    create_orders(site, "follows INTEGER REFERENCES orders (id)", after=chain)
    parts = (main("sales", "id cust qty follows", "id", "customers"), *ORDERS[1:])
    round_trip(
        site,
        {"orders": parts},
        lambda: refused(site, f"INSERT INTO {rows_in} VALUES (20, 10, 1, 99)"),
        old_name=old_name,
    )


@migrating
def test_an_existing_table_and_an_entity_that_two_splits_share(site):
    site.run("CREATE TABLE places (code TEXT PRIMARY KEY, label TEXT)")
    site.run("INSERT INTO places VALUES ('z1', 'Bonn'), ('z2', 'Kiel'), ('z3', 'Ulm')")
    create_orders(site, after="CREATE TABLE calls AS SELECT DISTINCT cust, name, zip, city FROM orders")
    places = entity("places", "zip city", "zip", existing=Existing(TableName("places"), ("code", "label")))
    built = entity("customers", "cust name zip", "cust", "places")
    shared = entity(
        "customers", "cust name zip", "cust", "places", existing=Existing(TableName("customers"), built.columns)
    )
    splits = {"orders": (ORDERS[0], built, places), "calls": (main("rings", "cust", "", "customers"), shared, places)}
    round_trip(site, splits)
    if site.name != "duckdb":
        folder = written(site, splits)
        apply(site, folder)
        site.run("UPDATE calls SET name = 'Di' WHERE cust = 12; UPDATE places SET label = 'Hof' WHERE code = 'z1'")
        assert [(each.rule, each.rows) for each in status(site, folder).breaches] == [
            ("cust -> name, zip", 1),
            ("places has the same zip, city", 3),
            ("places has the same zip, city", 2),
        ]
        with pytest.raises(UnjoinError, match="do not fit"):
            finish(site, folder)


@migrating
@pytest.mark.parametrize(
    ("more", "after", "reason"),
    [
        ("CHECK (qty > 0 OR city = 'Bonn')", "", "needs qty and city in one table"),
        ("UNIQUE (qty, name)", "", "could not be enforced"),
        ("", "CREATE INDEX mixed ON orders ((city || qty))", "index mixed needs"),
    ],
)
def test_what_cannot_be_carried_blocks(site, more, after, reason):
    create_orders(site, more, after=after)
    assert reason in why_skipped(site)


@migrating
def test_a_blocked_table_is_skipped_while_the_others_go_ahead(site, cli, tmp_path):
    site.load("shop")
    site.run(f"CREATE VIEW numbered AS SELECT {ROW_IDS[site.name]} AS place, city FROM orders")
    everything = cli("plan", site.target, "-o", tmp_path / "m", "--format", "json")
    assert everything.status == 0
    assert [plan["source"] for plan in everything.json["plans"]] == ["shipments", "variants"]
    assert [each["fate"] for each in everything.json["skipped"][0]["objects"]].count("blocking") == 1
    assert cli("apply", site.target, tmp_path / "m").status == 0
    assert cli("plan", site.target, "orders", "-o", tmp_path / "new").status == 2
    if site.name != "postgresql":
        assert "view numbered needs both the rowid" in everything.json["skipped"][0]["reason"]
        assert cli("normalize", site.target, "orders", "-o", tmp_path / "new").refused("numbered")
    assert not (tmp_path / "new").exists()


@migrating
def test_an_mvd_keeps_its_key_through_the_factors_but_no_inbound_key(site):
    site.run("CREATE TABLE t (x TEXT, y TEXT, z TEXT, PRIMARY KEY (x, y, z)); INSERT INTO t VALUES ('a', 'b', 'c')")
    splits = {"t": (factor("xy", "x y"), factor("xz", "x z"))}
    round_trip(site, splits, lambda: refused(site, "INSERT INTO xy VALUES ('a', 'b')"))
    site.run("CREATE TABLE u (x TEXT, y TEXT, z TEXT, FOREIGN KEY (x, y, z) REFERENCES t (x, y, z))")
    assert "would have no table to refer to" in why_skipped(site, splits)


@migrating
def test_a_dropped_surrogate_and_dropped_duplicates_are_the_only_losses(site):
    site.run("CREATE TABLE t (id INTEGER PRIMARY KEY, x TEXT, y TEXT, z TEXT)")
    site.insert("t", [(7, "a", "b", "c"), (8, "a", "b", "d"), (9, "a", "b", "d")])
    splits = {"t": (factor("xy", "x y"), factor("xz", "x z"))}
    folder = migrated(site, splits, dropped_columns=("id",), drops_duplicates=True)
    assert sorted(site.rows("t")) == [("a", "b", "c"), ("a", "b", "d")]
    revert(site, folder)
    assert sorted(row[0] for row in site.rows("t")) == [1, 2]
    site.run("CREATE VIEW v AS SELECT id FROM t")
    assert "uses id, which would be dropped" in why_skipped(site, splits, dropped_columns=("id",))


@on_sqlite
@pytest.mark.parametrize(
    ("arguments", "kept"),
    [
        pytest.param(
            {"options": "STRICT", "name": "ANY"}, ("customers", "STRICT"), marks=pytest.mark.needs_sqlite("3.37")
        ),
        ({"options": "WITHOUT ROWID"}, ("orders", "WITHOUT ROWID")),
        ({"id": "INT PRIMARY KEY", "name": "UNSIGNED BIG INT"}, ("orders", "id INT PRIMARY KEY")),
        ({"id": "INTEGER", "more": "CONSTRAINT k PRIMARY KEY (id DESC) ON CONFLICT REPLACE"}, ("orders", "REPLACE")),
        ({"city": "NUMERIC CONSTRAINT n NOT NULL ON CONFLICT FAIL -- why\n"}, ("towns", "NUMERIC CONSTRAINT n NOT")),
        ({"name": "TEXT DEFAULT 'a\r\n  b' CHECK (orders.name <> '')"}, ("customers", "char(13) || '\n  b'")),
        (
            {"qty": "INTEGER /* how many */ CHECK (qty > 0) -- never none\n"},
            ("orders", "/* how many */ CHECK (qty > 0), -- never none"),
        ),
        ({"more": "UNIQUE (qty) CHECK (name <> '') CHECK (qty > 0)"}, ("orders", "UNIQUE (qty), CHECK (qty > 0)")),
        ({"after": "CREATE INDEX p ON [orders] (name DESC) WHERE orders.name > 'B' -- end"}, ("p", "DESC) WHERE")),
    ],
)
def test_definitions_are_carried_as_written(site, arguments, kept):
    create_orders(site, **arguments)
    folder = migrated(site)
    assert kept[1] in definition(site, kept[0])
    site.run("INSERT INTO orders VALUES (6, 12, 9)")
    before = rows(site, "orders_flat")
    revert(site, folder)
    assert rows(site, "orders") == before


@on_sqlite
@each_name
def test_row_ids_the_high_water_mark_and_cascading_children_survive(site, old_name, rows_in, flat):
    create_orders(
        site,
        id="INTEGER PRIMARY KEY AUTOINCREMENT",
        after="""INSERT INTO orders (id) VALUES (90); DELETE FROM orders WHERE id = 90;
            CREATE TABLE notes (sale REFERENCES orders ON DELETE CASCADE, note);
            INSERT INTO notes (rowid, sale, note) VALUES (40, 1, 'a'), (50, 2, 'b')""",
    )
    folder = migrated(site, old_name=old_name)
    assert site.query("SELECT rowid FROM notes") == [(40,), (50,)]
    site.run(
        f"PRAGMA foreign_keys = ON; INSERT INTO {rows_in} (qty) VALUES (1); DELETE FROM {rows_in} WHERE id IN (1, 91)"
    )
    revert(site, folder)
    assert site.query("SELECT rowid FROM notes") == [(50,)]
    assert site.query("SELECT * FROM sqlite_sequence") == [("orders", 91)]


@on_sqlite
def test_a_new_integer_key_neither_renumbers_rows_nor_refuses_text(site):
    create_orders(site, id="INTEGER", after="UPDATE orders SET cust = '' WHERE id = 5")
    site.run("CREATE VIRTUAL TABLE search USING fts5 (name, content = '')")
    before = site.query("SELECT rowid, id FROM orders")

    def same_ids():
        assert site.query("SELECT rowid, id FROM orders ORDER BY 1") == before

    round_trip(site, when_finished=same_ids)
    assert site.query("SELECT rowid, id FROM orders") == before


@on_sqlite
@pytest.mark.parametrize(("odd", "is_row_id"), [(99, True), (1.5, False), ("x", False), (2.0**63, False)])
def test_an_entity_s_key_is_its_row_id_only_if_all_its_values_are_integers(site, tmp_path, odd, is_row_id):
    site.run("CREATE TABLE sales (id INTEGER PRIMARY KEY, shop_id INTEGER, shop_name TEXT, shop_phone TEXT)")
    site.insert("sales", [(n, n % 12 or odd, f"Shop {n % 12}", f"555-01{n % 12:02}") for n in range(120)])
    with site.connect() as db:
        db.normalize(tmp_path / "new.sqlite")
    with unjoin.connect(tmp_path / "new.sqlite") as db:
        assert bool(db.engine.catalog.table("shops").column("shop_id").identity) == is_row_id


@on_sqlite
def test_a_cascade_into_an_entity_goes_on_to_its_rows(site):
    site.run("CREATE TABLE cities (city TEXT PRIMARY KEY); INSERT INTO cities VALUES ('Bonn'), ('Kiel')")
    create_orders(site, city="TEXT REFERENCES cities ON DELETE CASCADE ON UPDATE CASCADE DEFERRABLE INITIALLY DEFERRED")
    migrated(site)
    site.run("PRAGMA foreign_keys = ON; DELETE FROM cities WHERE city = 'Bonn'; UPDATE cities SET city = 'Ulm'")
    assert site.query("SELECT id, city FROM orders_flat") == [(5, "Ulm")]
    assert "DEFERRED" in definition(site, "towns")


@migrating
@pytest.mark.parametrize(
    "splits",
    [
        {"customers": (main("people", "cust name zip", "cust", "towns"), ORDERS[2])},
        {"orders": (main("lines", "id cust", "id", "amounts"), entity("amounts", "id qty", "id"))},
    ],
)
def test_a_later_migration_splits_a_table_of_an_earlier_one(site, splits):
    create_orders(site)
    before, shown = state(site), rows(site, "orders")
    first = migrated(site, {"orders": (ORDERS[0], entity("customers", "cust name zip city", "cust"))})
    migrated(site, splits)
    assert rows(site, "orders_flat") == shown
    with pytest.raises(UnjoinError, match="builds on 0001_split_orders; revert that first"):
        revert(site, first)
    revert(site, first.parent)
    revert(site, first.parent)
    assert state(site) == before
    assert (len(apply(site, first.parent).waiting), status(site, first.parent).state) == (1, "pending")
    apply(site, first.parent, finish=True)
    assert (rows(site, "orders_flat"), status(site, first.parent).state) == (shown, "finished")


@on_duckdb
def test_comments_sequences_enums_triggers_and_other_schemas(site):
    site.run("""
        CREATE SCHEMA shop; CREATE SEQUENCE shop.ids START 100; CREATE TYPE town AS ENUM ('Bonn', 'Kiel');
        CREATE TABLE shop.orders (id INTEGER PRIMARY KEY DEFAULT nextval('shop.ids'), cust INTEGER, qty INTEGER,
          name TIMESTAMP_NS, zip TEXT, city town);
        INSERT INTO shop.orders VALUES (1, 10, 1, '2020-01-01 00:00:00.000000001', 'z1', 'Bonn');
        CREATE TABLE shop.notes (sale INTEGER REFERENCES shop.orders (id)); INSERT INTO shop.notes VALUES (1);
        CREATE TABLE log (id INTEGER); CREATE INDEX by_qty ON shop.orders (qty);
        CREATE TRIGGER added AFTER INSERT ON shop.orders REFERENCING NEW TABLE AS n FOR EACH STATEMENT
          INSERT INTO main.log SELECT id FROM n;
        COMMENT ON TABLE shop.orders IS 'it''s all'; COMMENT ON COLUMN shop.orders.city IS 'where';
        COMMENT ON INDEX shop.by_qty IS 'fast'""")

    def carried():
        assert ("comment", "towns", "city", "where") in schema(site)
        assert definition(site, "orders").endswith("it's all")
        assert definition(site, "by_qty").endswith("fast")
        site.run("INSERT INTO shop.orders (cust) VALUES (10)")
        assert site.rows("log")[0][0] >= 100
        site.run("DELETE FROM shop.orders WHERE id >= 100; DELETE FROM log")

    round_trip(site, {"shop.orders": ORDERS}, carried)


@on_duckdb
def test_a_nocase_key_does_not_fan_out(site):
    create_orders(site, zip="TEXT COLLATE NOCASE")
    migrated(site)
    site.run("INSERT INTO towns VALUES ('Z1', 'Ulm')")
    assert len(site.rows("orders_flat")) == 4


@migrating
def test_the_plan_lists_each_object_and_what_the_table_loses(site):
    create_orders(site, after="CREATE INDEX i ON orders (city); CREATE VIEW v AS SELECT * FROM orders")
    with site.connect() as db:
        [plan] = planned(db, {"orders": ORDERS}).plans
    fates = {(each.kind, each.fate) for each in plan.objects}
    assert fates == {("primary key", "kept"), ("index", "moved"), ("view", "kept")}
    assert "orders loses name, zip and city; the read-only view orders_flat" in plan.limits[0]


SHAPES = {
    "surrogates": (
        main("m", "a b", "", "e"),
        entity("e", "b c", "b", "f", surrogate="e_id", enforceable=False, optional=True),
        entity("f", "c d", "c", surrogate="f_id", optional=True),
    ),
    "a key spread over two tables": (main("m", "a b", "", "e"), entity("e", "b c", "b"), entity("f", "a c d", "a c")),
    "constants": (main("m", "a b c"), entity("e", "d", "", enforceable=False)),
    "no column lost": (main("m", "a b c d", "", "e"), entity("e", "b", "b")),
    "sides with an entity": (factor("x", "a b", "e"), factor("y", "a d"), entity("e", "b c", "b", surrogate="e_id")),
    "a cycle": (factor("x", "a b c"), factor("y", "b d"), factor("z", "a d", enforceable=False)),
    "sides with no key": (factor("x", "a b c", enforceable=False), factor("y", "a d", enforceable=False)),
}


@migrating
@pytest.mark.parametrize("shape", SHAPES)
def test_every_shape_goes_round(site, shape):
    site.create("t", dict.fromkeys("abcd", "TEXT"), [(a, b, b * 2, "d") for a in "xy" for b in "pq"])
    round_trip(site, {"t": SHAPES[shape]})
