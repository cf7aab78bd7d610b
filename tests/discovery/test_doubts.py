"""References whose values fit, and whose parent is or is not the right one."""

import pytest

import unjoin

pytestmark = pytest.mark.engines("sqlite", reason="the judgement is the same on every engine")


def counting(size, key="id"):
    return {f"{key} INTEGER PRIMARY KEY": range(1, size + 1)}


def using(column, values, rows=60):
    return counting(rows) | {f"{column} INTEGER": [1 + n % values for n in range(rows)]}


def judged(site, tables):
    for name, columns in tables.items():
        site.run(f"CREATE TABLE {name} ({', '.join(columns)}, about_{name} TEXT)")
        site.insert(name, [(*row, None) for row in zip(*columns.values(), strict=True)])
    with unjoin.connect(site.target) as db:
        return {str(found): found.doubt for found in db.foreign_keys()}


TOKENS = [f"{n * 0x9E3779B97F4A7C15F39CC0605CEDC835 % 2**128:032x}" for n in range(1, 31)]
TREE = [n // 3 or None for n in range(1, 31)]
MAILS = [f"u{n}@example.org" for n in range(30)]
SKUS = [f"AB-{1000 + 7 * n}" for n in range(30)]
PAIRS = [first + second for first in "ABCDE" for second in "LMNOPQ"]


def sharing(parent, key, child, column, values):
    """A parent that has each value once, and a child that has each twice."""
    rows = len(values)
    own = {} if "PRIMARY" in key else counting(rows)
    return {parent: own | {key: values}, child: counting(2 * rows) | {f"{column} TEXT": values * 2}}


SURE = {
    "sales(sku) -> products(sku)": sharing("products", "sku TEXT", "sales", "sku", SKUS),
    "sales(sku) -> prices(sku)": sharing("prices", "sku TEXT UNIQUE", "sales", "sku", SKUS),
    "posts(user_email) -> users(email)": sharing("users", "email TEXT", "posts", "user_email", MAILS),
    "staff(dept) -> departments(code)": sharing("departments", "code TEXT PRIMARY KEY", "staff", "dept", PAIRS[:5]),
    "orders(status_id) -> order_status(id)": {
        "order_status": counting(6),
        "user_status": counting(3),
        "orders": using("status_id", 3),
    },
    "blog_post(category_id) -> blog_category(id)": {
        "blog_category": counting(8),
        "shop_category": counting(8),
        "blog_post": using("category_id", 5),
    },
    "staff(dept_no) -> departments(dept_no)": {"departments": counting(9, "dept_no"), "staff": using("dept_no", 5)},
    "charges(stripe_customer_id) -> stripe_customers(id)": {
        "stripe_customers": counting(40),
        "charges": using("stripe_customer_id", 30),
    },
    "price_history(book_id) -> books(id)": {"books": counting(50), "price_history": using("book_id", 40)},
    "order_history(status_id) -> order_status(id)": {
        "order_status": counting(6),
        "order_history": using("status_id", 6),
    },
    "book_tags(book) -> books(id)": {"books": counting(50), "book_tags": using("book", 4)},
    "trips(homestationid) -> stations(id)": {"stations": counting(20), "trips": using("homestationid", 19)},
    "lines(order_id) -> order_header(id)": {"order_header": counting(20), "lines": using("order_id", 19)},
    "staff(manager_id) -> staff(id)": {"staff": counting(30) | {"manager_id INTEGER": TREE}},
    "prices(currency) -> commodities(guid)": {
        "commodities": {"guid TEXT PRIMARY KEY": TOKENS},
        "prices": counting(5) | {"currency TEXT": TOKENS[:1] * 5},
    },
}

DOUBTFUL = {
    "that price_changes owns": sharing("price_changes", "sku TEXT", "sales", "sku", SKUS),
    "that airports owns": sharing("airports", "code TEXT", "fees", "currency_code", [f"X{own}" for own in PAIRS]),
    "not in reviews": sharing("reviews", "email TEXT", "tickets", "email", MAILS),
    "not in users": sharing("users", "email TEXT UNIQUE", "invitations", "email", MAILS),
    "not in members": sharing("members", "phone TEXT UNIQUE", "calls", "phone", [f"+1 555 01{n}" for n in range(30)]),
    "could fit by chance": sharing("countries", "code TEXT PRIMARY KEY", "pages", "language_code", PAIRS),
    "do not say so, and": sharing("classes", "class TEXT PRIMARY KEY", "pupils", "grade", list("ABCDE")),
    "the values could fit": sharing("risks", "risk TEXT PRIMARY KEY", "tasks", "urgency", ["low", "medium", "high"]),
    "points to product_types": {
        "types": counting(12),
        "product_types": counting(0),
        "goods": using("product_type_id", 12),
    },
    "points to employees": {"employees": counting(0), "departments": counting(30) | {"manager_id INTEGER": TREE}},
    "small numbers": {"ratings": counting(500), "films": using("rating", 5)},
    "counts from the same start": {"categories": counting(200), "goods": using("tax_category_id", 12)},
    "numbering its own rows": {"roads": counting(50, "objectid"), "parks": counting(30, "objectid")},
    "other tables in other rows": {
        "files": {"guid TEXT PRIMARY KEY": TOKENS},
        "notes": counting(9) | {"owner_id TEXT": TOKENS[:9], "owner_type TEXT": ["file"] * 9},
    },
    "names do not say so": {"order_line": counting(20), "refunds": using("order_id", 19)},
    "another system's": {"users": counting(40), "comments": using("external_user_id", 30)},
    "marks it as another": {"customers": counting(40), "charges": using("stripe_customer_id", 40)},
    "post_log is named as a log": {"posts": counting(40), "post_log": using("post_id", 30)},
    "deleted_posts is named as a log": {"posts": counting(40), "deleted_posts": using("post_id", 30)},
    "audit_trail is named as a log": {"users": counting(40), "audit_trail": using("user_id", 30)},
    "mention its own table": {"exams": using("sat_the_exam", 50)},
    "fits as well": {"sale_kinds": counting(4), "room_kinds": counting(4), "events": using("kind_id", 4)},
}


def test_a_table_that_extends_another_refers_to_it_and_one_of_its_kind_does_not(site):
    tables = {"sales": "day INTEGER, total INTEGER", "sales_2023": "day INTEGER, total INTEGER", "refunds": "a, b"}
    for name, columns in tables.items():
        site.run(f"CREATE TABLE {name} (sale_id INTEGER PRIMARY KEY, {columns})")
        site.insert(name, [(n, None, None) for n in range(1, 60 if name == "sales" else 40)])
    with unjoin.connect(site.target) as db:
        assert [str(each) for each in db.foreign_keys() if not each.doubt] == ["refunds(sale_id) -> sales(sale_id)"]


@pytest.mark.parametrize("reference", SURE)
def test_a_reference_that_can_mean_one_thing(site, reference):
    assert judged(site, SURE[reference]) == {reference: None}


@pytest.mark.parametrize("doubt", DOUBTFUL)
def test_a_doubt_is_a_note_and_no_change(site, doubt):
    [found] = judged(site, DOUBTFUL[doubt]).values()
    assert doubt in found
    with site.connect() as db:
        [finding] = (each for each in db.audit().findings if each.rule == "undeclared-foreign-key")
        assert (finding.severity, finding.evidence[-1]) == ("note", f"A plan does not declare it, since {found}.")
        assert not db.plan(only=["link"]).plans


def test_a_name_beside_the_id_of_the_same_role_is_a_copy(site):
    names = [f"Team {letter}" for letter in "ABCDEFGHIJKLMNOPQRST"]
    games = using("home_team_id", 20) | {"home_team_name TEXT": names * 3, "away_team_name TEXT": sorted(names * 3)}
    assert {*judged(site, {"teams": counting(20) | {"name TEXT UNIQUE": names}, "games": games})} == {
        "games(home_team_id) -> teams(id)",
        "games(away_team_name) -> teams(name)",
    }


@pytest.mark.parametrize("key", ["sku TEXT", "sku TEXT UNIQUE"])
@pytest.mark.parametrize("declaration", ["", " REFERENCES products (id)"])
@pytest.mark.parametrize("is_copy", [True, False])
def test_a_code_beside_an_id_is_a_copy_only_if_they_go_together(site, key, declaration, is_copy):
    tables = sharing("products", key, "offers", "sku", SKUS)
    tables["offers"][f"product_id INTEGER{declaration}"] = [1 + (n if is_copy else n // 2) % 30 for n in range(60)]
    judged(site, tables)
    with site.connect() as db:
        assert ("FOREIGN KEY (sku)" in str(db.plan(only=["link"]))) is not is_copy


def test_one_lookup_does_not_refer_to_another(site):
    for name, size in (("tags", 30), ("video_labels", 20)):
        site.run(f"CREATE TABLE {name} ({name}_id INTEGER PRIMARY KEY, tag TEXT UNIQUE)")
        site.insert(name, list(enumerate(PAIRS[:size], 1)))
    with site.connect() as db:
        assert ["its own rows" in each.doubt for each in db.foreign_keys()] == [True]


def test_a_count_is_no_reference(site):
    assert judged(site, {"comments": counting(90), "posts": using("comments", 40)}) == {}


def test_a_pair_of_references_need_not_be_in_a_link_table(site):
    pairs = {"customer_id INTEGER": [1 + n // 3 for n in range(36)], "shop_id INTEGER": [1 + n % 4 for n in range(36)]}
    orders = counting(72) | {column: values * 2 for column, values in pairs.items()}
    found = judged(site, {"customers": counting(12), "shops": counting(4), "cards": pairs, "orders": orders})
    assert "the same things" in found.pop("orders(customer_id, shop_id) -> cards(customer_id, shop_id)")
    assert found == {
        f"{table}({parent}_id) -> {parent}s(id)": None
        for table in ("cards", "orders")
        for parent in ("customer", "shop")
    }
