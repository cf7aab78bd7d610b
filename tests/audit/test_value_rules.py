"""The rules that read values."""

import json
import random

import pytest

from unjoin.discovery.lists import listing

TAGS = ["red", "green", "blue", "dark grey", "white", "black", "teal"]
GIVEN = ["Ann", "Bo", "Cy", "Dee", "Eli", "Fay", "Gus", "James"]
FAMILY = ["Lee", "Chan", "Okoro", "Silva", "Novak", "Haddad", "James"]
HALVES = ["first half", "second half"]
PLACES = ["Austin, Texas, USA", "Texas, USA", "USA", "Paris, France", "France", "Lyon, France", "Reno, Nevada, USA"]


def cells(make):
    chance = random.Random(0)
    return {make(chance) for _ in range(200)}


LISTS = {
    "commas": lambda r: ", ".join(r.sample(TAGS, r.randint(1, 4))),
    "sorted": lambda r: ",".join(sorted(r.sample(TAGS, r.randint(1, 3)))),
    "pairs": lambda r: "|".join(r.sample(TAGS, 2)),
    "sorted pairs": lambda r: ", ".join(sorted(r.sample(TAGS, r.choice([1, 2, 2, 2, 2])))),
    "ids": lambda r: ",".join(map(str, r.sample(range(1, 40), r.randint(1, 5)))),
    "e-mails": lambda r: "; ".join(f"u{r.getrandbits(30)}@example.org" for _ in range(r.randint(1, 2))),
    "phones": lambda r: ", ".join(f"555-{r.randint(1000, 9999)}" for _ in range(r.randint(1, 2))),
    "people": lambda r: "; ".join(f"{r.choice(FAMILY)}, {r.choice(GIVEN)}" for _ in range(r.randint(1, 3))),
    "JSON": lambda r: json.dumps(r.sample(TAGS, r.randint(0, 3))),
    "Python": lambda r: repr(r.sample(TAGS, r.randint(1, 3))),
}
NOT_LISTS = {
    "names": lambda r: f"{r.choice(FAMILY)}, {r.choice(GIVEN)}",
    "suffixes": lambda r: f"{r.choice(GIVEN)} {r.choice(FAMILY)}{r.choice(['', '', ', Jr', ', PhD'])}",
    "companies": lambda r: f"{r.choice(FAMILY)} {r.choice(TAGS)}{r.choice(['', ', Inc', ', LLC'])}",
    "addresses": lambda r: f"{r.randint(1, 99)} {r.choice(FAMILY)} St, {r.choice(['', 'Apt 4, '])}{r.choice(PLACES)}",
    "places": lambda r: r.choice(PLACES),
    "prose": lambda r: f"It was {r.choice(TAGS)}, {r.choice(TAGS)}, and far too large for the room that we had",
    "thousands": lambda r: f"${r.randint(1, 10 ** r.randint(1, 9)):,}",
    "decimals": lambda r: r.choice([f"{r.randint(0, 20)},{r.randint(0, 20)}", str(r.randint(0, 20))]),
    "points": lambda r: f"{r.randint(0, 9)}, {r.randint(0, 9)}",
    "dates": lambda r: f"{r.choice(['May', 'June'])} {r.randint(1, 28)}, {r.randint(1990, 2020)}",
    "objects": lambda r: json.dumps(dict.fromkeys(r.sample(TAGS, r.randint(1, 3)), 1)),
    "names with suffixes": lambda r: f"{r.choice(FAMILY)}, {r.choice(GIVEN)}{r.choice(['', '', '', ', Jr'])}",
    "qualifiers": lambda r: f"{r.choice(['', 'extra time, '])}{r.choice(HALVES)}{r.choice(['', ', added time'])}",
    "boxes": lambda r: json.dumps([r.randrange(99) for _ in range(4)]),
    "lines": lambda r: json.dumps([[r.random(), r.random()] for _ in range(r.randint(2, 5))]),
    "vectors": lambda r: json.dumps([r.random() for _ in range(3)]),
}


@pytest.mark.parametrize("kind", LISTS | NOT_LISTS)
def test_lists_are_told_from_other_text(kind):
    assert bool(listing(cells((LISTS | NOT_LISTS)[kind]))) == (kind in LISTS)


def test_list_in_cell(site):
    tags = sorted(cells(LISTS["commas"]))[:40]
    site.create("t", {"id": "INTEGER", "tags": "TEXT", "more": "TEXT"}, zip(range(40), tags, tags[::-1], strict=True))
    with site.connect() as db:
        audit = db.audit()
    [finding] = [finding for finding in audit.findings if finding.rule == "list-in-cell"]
    assert (finding.columns, finding.rows) == (("tags", "more"), sum("," in cell for cell in tags))
    assert audit.tables[0].normal_form == "below 1NF"


def test_repeating_group(site, found):
    names = ["phone", "phone2", "phone3", "address1", "address2", "md5", "sha1", "x1", "x2", "code", "code2"]
    rows = [(f"555-{i}", None if i % 3 else f"556-{i}", None, *[f"v{i}"] * 6, f"AB{i}", f"{i}") for i in range(40)]
    site.create("t", dict.fromkeys(names, "TEXT"), rows)
    months = ["jan_sales", "feb_sales", "mar_sales", "Q2020", "Q2021", "Q2022"]
    site.create("wide", dict.fromkeys(months, "INTEGER"), [range(6)])
    assert [list(f.columns) for f in found("repeating-group")] == [names[:3], months[3:], months[:3]]
    assert not found("empty-column")


def test_null_stand_in(site, found):
    columns = dict.fromkeys(["weight", "note", "region", "discount"], "TEXT")
    rows = [
        (str(i) if i % 4 else "NA", f"n{i}" if i % 5 else "N/A", ["NA", "EU"][i % 2], ["none", "half"][i % 2])
        for i in range(40)
    ]
    site.create("t", columns, rows)
    [finding] = found("null-stand-in")
    assert finding.columns == ("weight", "note")
    if site.name != "spark":
        site.run(finding.sql)
        assert site.query("SELECT count(weight), count(note), count(region) FROM t") == [(30, 32, 40)]


@pytest.mark.engines("sqlite", reason="other engines hold one type in a column")
def test_mixed_storage(site, found):
    columns = {"price": "NUMERIC", "size": "INTEGER", "blank": "INTEGER"}
    site.create("t", columns, [(1, 1, 1), (2.5, "large", ""), (3, 3, 3)])
    [finding] = found("mixed-storage")
    assert (finding.columns, finding.rows, finding.examples[0]["value"]) == (("size",), 1, "large")
    assert site.query(finding.sql) == [(2.5, "large", "")]
    assert [finding.columns for finding in found("null-stand-in")] == [("blank",)]


def test_duplicate_rows(site, found):
    site.create("t", {"a": "INTEGER", "b": "TEXT"}, [(1, None)] * 3 + [(2, "x"), (2, "X")])
    [finding] = found("duplicate-rows")
    assert (finding.rows, finding.examples) == (2, ({"a": 1, "b": None, "rows": 3},))
    assert not found("no-primary-key")


@pytest.mark.parametrize(
    ("rule", "columns"),
    [
        ("empty-column", {"unused"}),
        ("constant-column", {"currency"}),
        ("copied-column", {"price", "list_price"}),
        ("computed-column", {"price", "quantity", "total"}),
    ],
)
def test_columns_that_say_nothing_new(site, found, rule, columns):
    chance = random.Random(1)
    sales = [(chance.randint(10, 99), chance.randint(2, 9)) for _ in range(50)]
    names = dict.fromkeys(["price", "quantity", "total", "list_price", "unused"], "INTEGER") | {"currency": "TEXT"}
    site.create("t", names, [(price, quantity, price * quantity, price, None, "EUR") for price, quantity in sales])
    assert [set(finding.columns) for finding in found(rule)] == [columns]


def test_lettered_columns_repeat(site, found):
    site.create("t", dict.fromkeys(["contact_a", "contact_b", "contact_c"], "TEXT"), [("Ann", "Bo", None)])
    assert [len(finding.columns) for finding in found("repeating-group")] == [3]


def test_a_question_mark_among_categories_is_a_stand_in(site, found):
    site.create("t", {"job": "TEXT", "mark": "TEXT"}, [(["?", "clerk", "cook"][i % 3], "?!."[i % 3]) for i in range(9)])
    assert [finding.columns for finding in found("null-stand-in")] == [("job",)]
