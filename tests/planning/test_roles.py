"""One table for an entity that has several roles or is in several tables, and lookups."""

import shlex
import tempfile
from collections import Counter

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import unjoin
from tests import awkward
from tests.migration import support
from tests.migration.support import TABLES_AND_VIEWS, answers_alike, migrating, on_files, on_sqlite, state
from unjoin import UnjoinError

TEAMS = {n: (f"Team {chr(65 + n)}", f"Town {chr(90 - n)}") for n in range(12)}


def fixtures(site, table="fixtures", away=TEAMS, types=(), home=range(8), guests=range(3, 12)):
    """Neither role has every team."""
    columns = {"id": "INTEGER"}
    for role in ("home", "away"):
        columns |= {f"{role}_team_id": "INTEGER", f"{role}_team_name": "TEXT", f"{role}_team_city": "TEXT"}
    pairs = [(one, other) for one in home for other in guests if one != other]
    rows = [(n, one, *TEAMS[one], other, *away[other]) for n, (one, other) in enumerate(pairs)]
    site.create(table, columns | dict(types), rows)


def sales(site, table, customers, more=()):
    columns = {"id": "INTEGER", "customer_id": "INTEGER", "customer_name": "TEXT"} | dict.fromkeys(more, "TEXT")
    keys = [key for _ in range(6) for key in customers]
    site.create(table, columns, [(n, key, f"name {key}", *(f"{m}{key}" for m in more)) for n, key in enumerate(keys)])


def entities(site, *tables, **options):
    """Each new entity's columns, and its number of rows."""
    with site.connect() as db:
        plans = db.plan(*tables, **options).plans
    found = (table for plan in plans for table in plan.to_document()["tables"])
    return {t["name"]: (t["stored_columns"], t["rows"]) for t in found if t["role"] == "entity" and not t["existing"]}


def round_trip(site, when_finished=lambda: None, steps=("apply", "finish"), **options):
    before = state(site, TABLES_AND_VIEWS)
    with site.connect() as db:
        plan = db.plan(**options)
        assert not plan.skipped
        folder = plan.write(tempfile.mkdtemp(dir=site.folder))
    for step in steps:
        getattr(support, step)(site, folder)
    assert answers_alike(before[1], state(site, TABLES_AND_VIEWS)[1])
    when_finished()
    support.revert(site, folder)
    assert state(site, TABLES_AND_VIEWS) == before
    return plan


@on_sqlite
def test_two_roles_are_one_table_in_the_plan(site, cli):
    fixtures(site)
    [plan] = cli("plan", site.target, "--format", "json").json["plans"]
    main, teams = plan["tables"]
    assert (teams["name"], teams["role"], teams["rows"], main["references"]) == ("teams", "entity", 12, ["teams"])
    assert teams["columns"] == [f"{role}_team_{end}" for role in ("home", "away") for end in ("id", "name", "city")]
    assert teams["stored_columns"] == ["team_id", "team_name", "team_city"]


@migrating
@pytest.mark.parametrize("keys", ["natural", "surrogate"])
def test_nested_and_optional_roles_go_round_with_their_indexes_and_checks(site, keys):
    roles = ("billing", "shipping")
    own = (f"{r}_site TEXT, {r}_street TEXT CHECK ({r}_street <> ''), {r}_zip TEXT, {r}_city TEXT" for r in roles)
    site.run(f"CREATE TABLE orders (id INTEGER PRIMARY KEY, {', '.join(own)})")
    site.run("CREATE INDEX by_city ON orders (shipping_city)")

    def address(n):
        return (f"s{n}", f"{n} Elm Row", f"z{n // 2}", f"City {n // 2}") if n < 14 else (None,) * 4

    site.insert("orders", [(n, *address(n % 10), *address(4 + n % 11)) for n in range(60)])
    assume = [fd.format(r) for r in roles for fd in ("{0}_site -> {0}_street, {0}_zip", "{0}_zip -> {0}_city")]

    def check():
        assert site.query("SELECT count(DISTINCT street), count(*) FROM sites") == [(14, 14)]
        assert sorted(site.query("SELECT zip, city FROM zips")) == [(f"z{n}", f"City {n}") for n in range(7)]
        support.refused(site, "UPDATE sites SET street = ''")
        assert any(name == "by_city" and "zips" in text for _, _, name, text in support.schema(site))

    round_trip(site, check, assume=assume, keys=keys)


@pytest.mark.engines("spark", reason="the others apply their scripts themselves")
def test_roles_and_lookups_are_built_beside_the_source(site):
    fixtures(site, home=range(5), guests=range(1, 6))
    with site.connect() as db:
        up = db.plan(lookup="id").up
    site.run(up)
    assert sorted(site.rows("teams")) == [(n, *TEAMS[n]) for n in range(6)]
    assert Counter(site.rows("fixtures_joined")) == Counter(site.rows("fixtures"))


@on_sqlite
def test_roles_that_disagree_stay_apart_and_the_plan_says_why(site, cli):
    fixtures(site, away=TEAMS | {4: ("Another", "Town V")})
    assert sorted(entities(site)) == ["away_teams", "home_teams"]
    assert "they disagree about 1 key of 5" in " ".join(cli("plan", site.target).out.split())


@on_sqlite
@pytest.mark.parametrize("stock", [0, 1, 2])
@pytest.mark.parametrize("first", [2, 20])
def test_code_lists_that_share_only_numbers_or_stock_entries_stay_apart(site, stock, first):
    def entry(kind, n, start):
        return (n, ("unknown", "other")[n]) if n < stock else (start + n, f"{kind} {n}")

    columns = {"size_id": "INTEGER", "size_name": "TEXT", "colour_id": "INTEGER", "colour_name": "TEXT"}
    site.create("shirts", columns, [(*entry("size", n % 7, 2), *entry("colour", n % 6, first)) for n in range(40)])
    assert sorted(entities(site)) == ["colours", "sizes"]


@on_sqlite
@pytest.mark.parametrize(
    ("types", "options", "names"),
    [
        ({}, {"names": {"clubs": "teams"}}, ["clubs"]),
        ({}, {"names": {"clubs": "away_team_id"}}, ["clubs"]),
        ({}, {"names": {"hosts": "home_team_id", "guests": "away_team_id"}}, ["guests", "hosts"]),
        ({"away_team_name": "TEXT COLLATE NOCASE"}, {}, ["away_teams", "home_teams"]),
        ({"away_team_city": "TEXT CHECK (away_team_city <> 'Town Z')"}, {}, ["away_teams", "home_teams"]),
        ({"away_team_name": "TEXT NOT NULL DEFAULT 'x'"}, {}, ["teams"]),
    ],
)
def test_names_and_definitions_decide_too(site, types, options, names):
    fixtures(site, types=types)
    assert sorted(entities(site, **options)) == names


@on_sqlite
@pytest.mark.parametrize(
    ("names", "table", "columns"),
    [
        ("origin origin_name dest dest_name", "places", ("place", "name")),
        ("TeamID TeamName RivalTeamID RivalTeamName", "teams", ("TeamID", "TeamName")),
        ("AirportIdFrom AirportNameFrom AirportIdTo AirportNameTo", "airports", ("AirportId", "AirportName")),
        ("hometeam_id hometeam_name awayteam_id awayteam_name", "teams", ("team_id", "name")),
    ],
)
def test_the_table_speaks_of_no_role(site, names, table, columns):
    rows = [(f"k{a}", TEAMS[a][0], f"k{b}", TEAMS[b][0]) for a in range(8) for b in range(8) if a != b]
    site.create("trips", dict.fromkeys(names.split(), "TEXT"), rows)
    assert entities(site) == {table: (columns, 8)}


@on_sqlite
def test_a_role_too_rare_to_show_itself_follows_the_other(site):
    columns = {"agent_id": "INTEGER", "agent_name": "TEXT", "backup_agent_id": "INTEGER", "backup_agent_name": "TEXT"}
    rare = [(n, TEAMS[n][0]) for n in (1, 3, 5, 11)] + [(None, None)] * 56
    site.create("calls", columns, [(n % 10, TEAMS[n % 10][0], *rare[n]) for n in range(60)])
    assert entities(site) == {"agents": (("agent_id", "agent_name"), 11)}


@migrating
def test_tables_share_an_entity_though_neither_has_all_its_keys_or_columns(site):
    sales(site, "invoices", range(8))
    sales(site, "orders", range(4, 12), ["customer_town"])
    expected = [(n, f"name {n}", f"customer_town{n}" if n >= 4 else None) for n in range(12)]

    def check():
        assert sorted(site.rows("customers")) == expected

    round_trip(site, check)
    if site.name != "postgresql":
        with site.connect() as db:
            db.normalize(site.path.with_stem("new"))
        assert sorted(site.sibling("new").rows("customers")) == expected


@on_sqlite
def test_a_role_may_not_lack_a_column_that_cannot_be_null(site):
    sales(site, "invoices", range(8))
    sales(site, "o", range(4, 12), ["customer_town"])
    site.run("CREATE TABLE orders (id INTEGER, customer_id INTEGER, customer_name TEXT, customer_town TEXT NOT NULL)")
    site.run("INSERT INTO orders SELECT * FROM o; DROP TABLE o")
    assert len(entities(site)) == 2


@on_files
def test_an_existing_table_serves_both_roles_only_on_request(site):
    fixtures(site)
    site.create("teams", {"id": "INTEGER PRIMARY KEY", "name": "TEXT", "city": "TEXT"}, [(n, *TEAMS[n]) for n in TEAMS])
    with site.connect() as db:
        [plan] = db.plan("fixtures").plans
    assert (plan.lineage, [change.kind for change in plan.changes].count("link")) == (None, 2)
    assert round_trip(site, reuse="teams").plans[0].tables[0].stored_columns == ("id", "home_team_id", "away_team_id")


@on_sqlite
def test_another_table_gains_a_foreign_key_to_the_shared_one(site):
    fixtures(site, home=range(12), guests=range(12))
    site.create("fines", {"id": "INTEGER", "home_team_id": "INTEGER"}, [(n, n % 12) for n in range(60)])

    def check():
        assert site.query('SELECT "table", "to" FROM pragma_foreign_key_list(\'fines\')') == [("teams", "team_id")]

    round_trip(site, check)


@on_sqlite
def test_an_assumed_mvd_whose_rows_are_the_children_gives_them_a_parent(site):
    rows = [(1, "Ada", "Elm Row", "Ely"), (1, "Ada", "Oak Way", "Rye"), (2, "Ben", "Ash Lane", "Wick")]
    site.create("homes", {"user_id": "INTEGER", "name": "TEXT", "street": "TEXT", "town": "TEXT"}, rows)

    def check():
        assert site.rows("users") == [(1, "Ada"), (2, "Ben")]
        support.refused(site, "INSERT INTO homes (user_id, street, town) VALUES (3, 'Fir Close', 'Ely')")

    round_trip(site, check, assume="user_id ->> street, town")


@pytest.mark.engines("postgresql", reason="the others refuse a direct write")
def test_a_direct_write_reaches_every_role(site):
    fixtures(site)
    with site.connect() as db:
        folder = db.plan().write(site.folder / "migrations")
    support.apply(site, folder)
    site.run("UPDATE teams SET team_name = 'New' WHERE team_id = 5")
    for role in ("home", "away"):
        assert site.query(f"SELECT DISTINCT {role}_team_name FROM fixtures WHERE {role}_team_id = 5") == [("New",)]
    assert site.query("SELECT team_name FROM teams WHERE team_id = 5") == [("New",)]
    support.refused(site, "DELETE FROM teams WHERE team_id = 11")


@pytest.mark.engines("postgresql", reason="the others have no privileges")
def test_a_privilege_on_one_role_never_shows_another(site):
    fixtures(site)
    site.run(f"GRANT SELECT (home_team_name) ON fixtures TO {site.role().name}")
    assert sorted(entities(site)) == ["away_teams", "home_teams"]


COUNTRIES = [(n, (None, "Chile", "Japan", "Kenya")[n % 4], ("Peru", "Chile", None)[n % 3]) for n in range(1, 12)]


@on_sqlite
def test_a_lookup_from_the_command_line_or_the_steering_file(site, cli, tmp_path):
    site.create("people", {"id": "INTEGER", "country": "TEXT", "born_in": "TEXT"}, COUNTRIES)
    (tmp_path / "our.toml").write_text('[tables.people]\nlookup = "Country"\n')
    assert entities(site, config=tmp_path / "our.toml") == {"countries": (("country_id", "country"), 3)}
    assert cli("normalize", site.target, "--lookup", "people: country", "-o", site.path.with_stem("new")).status == 0
    new = site.sibling("new")
    assert new.query("SELECT count(*), count(country) FROM countries") == [(3, 3)]
    assert new.query("SELECT id FROM person_records WHERE country_id IS NULL") == [(4,), (8,)]
    assert sorted(new.rows("people")) == COUNTRIES


@migrating
def test_an_index_on_a_lookup_and_another_column_takes_the_number(site):
    site.create("people", {"id": "INTEGER PRIMARY KEY", "country": "TEXT", "born_in": "TEXT"}, COUNTRIES)
    site.run("CREATE INDEX by_both ON people (country, born_in)")

    def check():
        [definition] = (text for _, _, name, text in support.schema(site) if name == "by_both")
        assert "(country_id, born_in)" in definition

    round_trip(site, check, lookup="country")


@pytest.mark.engines("postgresql", reason="the others build the table again")
def test_each_row_is_given_its_number_once(site):
    """A row that is updated moves to a later page, where a later batch must not find it."""
    site.run("""CREATE TABLE people (id int PRIMARY KEY, country text, bio text) WITH (autovacuum_enabled = off);
        INSERT INTO people SELECT n, 'land ' || n % 5, repeat('x', 1500) FROM generate_series(1, 400) AS n""")
    with site.connect() as db:
        db.apply(db.plan(lookup="country", only="split").write(site.folder / "migrations"), finish=True)
    assert site.query("SELECT pg_relation_size('people') / 8192 <= 2 * 80, count(country_id) FROM people") == [
        (True, 400)
    ]


def test_the_world_cups_goals_have_one_table_of_teams(data):
    with unjoin.connect(data / "tables" / "worldcup_goals.csv.gz") as db:
        tables = {table["name"]: table for table in db.plan().plans[0].to_document()["tables"]}
    assert (tables["teams"]["stored_columns"], tables["teams"]["rows"]) == (("team_id", "team_name", "team_code"), 86)
    assert {"team_id", "player_team_id"} < {*tables["teams"]["columns"]}


@on_files
def test_lookups_with_one_name_share_a_table(site):
    for table in ("people", "firms"):
        site.create(table, {"id": "INTEGER", "home_country": "TEXT", "birth_country": "TEXT"}, COUNTRIES)
    options = {"lookup": ["people: home_country, birth_country", "firms: home_country"]}
    assert len(entities(site, **options)) == 3
    options["names"] = {"people: nations": "home_country, birth_country", "firms: nations": "home_country"}

    def check():
        assert sorted(site.query("SELECT country FROM nations")) == [("Chile",), ("Japan",), ("Kenya",), ("Peru",)]

    round_trip(site, check, **options)


@on_sqlite
@pytest.mark.parametrize(
    ("options", "words"),
    [
        ({"lookup": "id"}, "in a declared key"),
        ({"lookup": "contry"}, 'did you mean "country"'),
        ({"lookup": "id -> country"}, "name a column"),
        ({"lookup": "country, size", "names": {"all": "country, size"}}, "differ in type"),
    ],
)
def test_a_lookup_that_cannot_be_is_refused(site, options, words):
    site.create("t", {"id": "INTEGER PRIMARY KEY", "country": "TEXT", "size": "INTEGER"}, [(1, "Peru", 2)])
    with pytest.raises(UnjoinError, match=words):
        entities(site, **options)


@st.composite
def tables_with_roles(draw, engine):
    """Two roles that agree about an entity, and two columns for a lookup."""
    pools = awkward.POOLS[engine]
    key, fact, label = (draw(st.sampled_from(list(pools))) for _ in range(3))
    keys = draw(st.permutations(pools[key]))[:4]
    facts = [(each, draw(st.sampled_from(["NULL", *pools[fact]])), f"'name {n}'") for n, each in enumerate(keys)]
    facts += draw(st.sampled_from([[], [("NULL",) * 3], [("NULL", pools[fact][0], "'none'")]]))
    labels = st.sampled_from(["NULL", *pools[label]])
    rows = [(*one, *draw(st.sampled_from(facts)), draw(labels), draw(labels)) for one in facts]
    rows += [(*draw(st.sampled_from(facts)), *other, draw(labels), draw(labels)) for other in facts]
    columns = {f"{r} {n}": t for r in ("old", "new") for n, t in (("key", key), ("it's", fact), ("name", "TEXT"))}
    return awkward.AwkwardTable(columns | {"x": label, "y": label}, rows)


@migrating
def test_the_round_trip_is_exact_on_awkward_values(site):
    shared = []

    @settings(max_examples={"sqlite": 4, "duckdb": 2, "postgresql": 2}[site.name])
    @given(tables_with_roles(site.name), st.sampled_from(["natural", "surrogate"]))
    def go_round(table, keys):
        site.clear()
        table.create(site, "t")
        assume = [f'"{role} key" -> "{role} it\'s", "{role} name"' for role in ("old", "new")]
        plan = round_trip(site, assume=assume, keys=keys, lookup="x, y", names={"labels": "x, y"})
        shared.extend(part.table for part in plan.plans[0].design.decomposition.parts if part.shared)

    go_round()
    assert set(shared) > {"labels"}


@on_sqlite
def test_an_entity_with_a_role_inside_it_keeps_its_own_key(site):
    """No two milestones have the same creator, which is no reason to key them on their creators."""
    columns = {"id": "INTEGER", "user_id": "INTEGER", "user_login": "TEXT", "milestone_id": "INTEGER"}
    columns |= {"milestone_title": "TEXT", "milestone_creator_id": "INTEGER", "milestone_creator_login": "TEXT"}
    rows = [
        (n, n % 23, f"login {n % 23}", 70 + n % 5, f"v{n % 5}", n % 5 * 3, f"login {n % 5 * 3}") for n in range(160)
    ]
    site.create("issues", columns, rows)
    assert entities(site) == {
        "milestones": (("milestone_id", "milestone_title", "milestone_creator_id"), 5),
        "users": (("user_id", "login"), 23),
    }


@migrating
def test_lookups_that_share_only_a_preposition_are_named_after_their_table(site):
    site.create("people", {"id": "INTEGER PRIMARY KEY", "lives_in": "TEXT", "born_in": "TEXT"}, COUNTRIES)
    plan = round_trip(site, lookup=["born_in", "lives_in"], names={"countries": "born_in, lives_in"})
    people, countries = plan.plans[0].tables
    assert set(people.stored_columns) == {"id", "lives_in_country_id", "born_in_country_id"}
    assert countries.stored_columns == ("country_id", "country")


@migrating
def test_a_lookup_in_one_role_is_made_in_the_others_too(site):
    fixtures(site)
    assert entities(site, lookup="home_team_city") == {
        "teams": (("team_id", "team_name", "team_city_id"), 12),
        "team_cities": (("team_city_id", "team_city"), 12),
    }
    notes = round_trip(site, lookup="home_team_city").plans[0].design.notes
    assert "team_cities lists each away_team_city, and team_city_id refers to it." in notes


@on_sqlite
@pytest.mark.parametrize(("referrers", "name"), [(range(3, 9), "doctors"), (range(3, 12), "doctor_or_referrers")])
def test_a_role_that_has_every_key_names_the_table(site, referrers, name):
    pairs = enumerate((one, other) for one in range(10) for other in referrers)
    columns = {"id": "INTEGER", "doctor_id": "INTEGER", "doctor_name": "TEXT"}
    columns |= {"referrer_id": "INTEGER", "referrer_name": "TEXT"}
    site.create("visits", columns, [(n, one, TEAMS[one][0], other, TEAMS[other][0]) for n, (one, other) in pairs])
    assert list(entities(site)) == [name]


@migrating
def test_the_audit_plans_together_the_tables_that_share_an_entity(site, cli):
    sales(site, "invoices", range(8))
    sales(site, "tickets", range(3, 12))
    fixtures(site)
    with site.connect() as db:
        commands = {str(each.table): shlex.split(each.command) for each in db.audit().findings if each.split}
    assert commands["invoices"][-2:] == commands["tickets"][-2:] == ["invoices", "tickets"]
    assert commands["fixtures"][3:] == ["fixtures"]


@migrating
@pytest.mark.parametrize(
    ("keys", "options", "note"),
    [
        (5, {}, "customers cannot be reused for customer_id, since it lacks 3 of the 8 keys"),
        (5, {"reuse": "customers"}, "customers cannot be reused for customer_id, since it lacks 3 of the 8 keys"),
        (8, {"reuse": "customers", "lookup": "customer_id"}, "is to have a surrogate key"),
        (8, {"reuse": "customers", "names": {"clients": "customer_id"}}, "you have asked for a table called clients"),
        (8, {"reuse": "towns"}, "--reuse towns has no effect, since no new table's key is named like its own"),
        (8, {"reuse": "customers", "reject": "customer_id -> customer_name"}, "--reuse customers has no effect"),
    ],
)
def test_a_plan_says_why_a_table_is_not_reused(site, keys, options, note):
    sales(site, "tickets", range(8))
    site.create(
        "customers", {"id": "INTEGER PRIMARY KEY", "name": "TEXT UNIQUE"}, [(n, f"name {n}") for n in range(keys)]
    )
    site.create("towns", {"id": "INTEGER PRIMARY KEY"})
    with site.connect() as db:
        assert note in " ".join(str(db.plan("tickets", **options)).split())


def test_those_who_did_things_are_people(site):
    columns = {"id": "INTEGER"}
    for role in ("created", "approved"):
        columns |= {f"{role}_by": "INTEGER", f"{role}_by_name": "TEXT"}
    site.create("invoices", columns, [(n, n % 12, TEAMS[n % 12][0], n % 7, TEAMS[n % 7][0]) for n in range(200)])
    assert entities(site) == {"people": (("person_id", "person_name"), 12)}


@on_files
def test_the_audit_offers_a_parent_that_has_yet_to_get_its_key(site):
    sales(site, "sales", range(1, 31))
    site.create("customers", {"customer_id": "INTEGER", "name": "TEXT"}, [(n, f"name {n}") for n in range(1, 31)])
    with site.connect() as db:
        [command] = (each.command for each in db.audit().findings if each.rule == "transitive-dependency")
    assert command.endswith("customers sales --reuse customers")
