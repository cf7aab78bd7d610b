"""The rules that read values."""

import itertools
import random

import pytest


def test_list_in_cell(site):
    tags = [", ".join(own) for n in (1, 2, 3) for own in itertools.permutations(["red", "green", "blue", "teal"], n)]
    site.create("t", {"id": "INTEGER", "tags": "TEXT", "more": "TEXT"}, zip(range(40), tags, tags[::-1], strict=True))
    with site.connect() as db:
        audit = db.audit()
    [finding] = [finding for finding in audit.findings if finding.rule == "list-in-cell"]
    assert (finding.columns, finding.rows) == (("tags", "more"), sum("," in cell for cell in tags))
    assert audit.tables[0].normal_form == "below 1NF"


@pytest.mark.not_on("spark", reason="it would only be slower")
def test_json_and_parallel_lists_are_reported_unless_rejected(site):
    rows = [
        (f'{{"name":"n{n}","age":{n}}}', *(";".join([f"{mark}{n}"] * (n % 3 + 1)) for mark in "sq")) for n in range(9)
    ]
    site.create("t", dict.fromkeys(["owner", "skus", "size"], "TEXT"), rows)
    (site.folder / "decided.toml").write_text('[tables.t]\nreject = ["unnest(OWNER)"]')
    with site.connect() as db:
        audits = db.audit(), db.audit(config=site.folder / "decided.toml")
    everything, lists = (next(f for f in audit.findings if f.rule == "list-in-cell") for audit in audits)
    assert (everything.columns, everything.severity) == (("owner", "skus", "size"), "warning")
    assert everything.evidence[0] == "owner: each value is a JSON object of up to 2 members."
    assert (lists.message, lists.rows) == ("skus and size hold parallel lists", 6)


def test_repeating_group(site, found):
    names = ["phone", "phone2", "phone3", "address1", "address2", "md5", "sha1", "x1", "x2", "code", "code2"]
    rows = [(f"555-{i}", None if i % 3 else f"556-{i}", None, *[f"v{i}"] * 6, f"AB{i}", f"{i}") for i in range(40)]
    site.create("t", dict.fromkeys(names, "TEXT"), rows)
    months = ["jan_sales", "feb_sales", "mar_sales", "Q2020", "Q2021", "Q2022"]
    site.create("wide", dict.fromkeys(months, "INTEGER"), [range(6)])
    assert [list(f.columns) for f in found("repeating-group")] == [names[:3], months[3:], months[:3]]
    assert not found("empty-column")


@pytest.mark.not_on("spark", reason="no column is retyped there")
def test_stored_as_text(site, found, mend):
    rows = [(n, f"{n * n * 1.5:.2f}", f"{n:05}", str(n * n), str(10 + n % 7)) for n in range(40)]
    site.create("t", {"id": "INTEGER"} | dict.fromkeys(["fee", "zip", "extension", "zone"], "TEXT"), rows)
    warning, note = found("stored-as-text")
    assert (warning.columns, warning.severity, note.columns, note.severity) == (("fee",), "warning", ("zone",), "note")
    mend(warning)
    assert site.query("SELECT max(fee) FROM t") == [(39 * 39 * 1.5,)]
    assert [each.columns for each in found("stored-as-text")] == [("zone",)]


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
