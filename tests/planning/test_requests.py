"""Changes that are assumed, rejected or named, from flags and from unjoin.toml."""

import pytest

from unjoin import UnjoinError
from unjoin.planning.options import steering_from
from unjoin.theory import FD, Request
from unjoin.theory.requests import parse_statement


@pytest.mark.parametrize(
    ("text", "table", "statement"),
    [
        ("INDEX (a, b)", None, Request("index", ("a", "b"))),
        ("t: retype(price (EUR))", "t", Request("retype", ("price (EUR)",))),
        ('link("a:)") -> "p(q"("x""y")', None, Request("link", ("a:)",), "p(q", ('x"y',))),
        ("t: link(a) -> sales.parents", "t", Request("link", ("a",), "sales.parents")),
        ("index(a) -> b", None, FD(("index(a)",), ("b",))),
    ],
)
def test_a_statement_is_read_and_reads_back(text, table, statement):
    assert parse_statement(text) == (table, statement)
    assert parse_statement(str(statement)) == (None, statement)


@pytest.mark.parametrize("text", ["index()", "link(a) -> p(b, c)", "link(a) -> p, q"])
def test_a_malformed_request_is_refused_with_an_example(text):
    with pytest.raises(UnjoinError, match="write it like"):
        parse_statement(text)


def test_flags_overrule_the_file(tmp_path):
    config = tmp_path / "unjoin.toml"
    config.write_text('[tables.t]\nassume = ["index(a)", "index(b)"]\nnames = {pk = "key(id)", towns = "zip (5)"}')
    stored, flags = steering_from({"config": config, "reject": "t: index(a)"}).tables
    decided = stored.then(flags)
    assert decided.asked == (Request("index", ("b",)),) and decided.declines("index", ["a"])
    assert decided.name_of("key", ["id"]) == "pk" and decided.names[0].columns == ("zip (5)",)
