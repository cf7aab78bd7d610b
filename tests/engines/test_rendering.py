"""The short cuts by which a migration's statements are written give what the long way gives."""

import pytest
from sqlglot import exp

from unjoin import sql
from unjoin.engines.ddl import ddl_for

pytestmark = pytest.mark.not_on("spark", reason="it lays its statements out in a way of its own")


def test_statements_that_differ_in_any_way_are_not_taken_for_each_other(site):
    site.run("CREATE TABLE t (a INTEGER)")
    a, b = (sql.column(name, "t") for name in "ab")
    values = {
        "'a'": sql.literal("a"),
        "'A'": sql.literal("A"),
        "'1'": sql.literal("1"),
        "1": sql.literal(1),
        "x": sql.verbatim("x"),
        "X": sql.verbatim("X"),
        "F(G(t.a), t.b)": sql.call("f", sql.call("g", a.copy()), b.copy()),
        "F(G(t.a, t.b))": sql.call("f", sql.call("g", a.copy(), b.copy())),
        "t.a - t.b": exp.Sub(this=a.copy(), expression=b.copy()),
        "t.b - t.a": exp.Sub(expression=a.copy(), this=b.copy()),
    }
    with site.connect() as db:
        ddl = ddl_for(db.engine)
        for text, value in [*values.items()] * 2:
            assert ddl.line(sql.select(value)) == f"SELECT {text}"


def test_a_text_is_quoted_as_the_engine_quotes_it(site):
    site.run("CREATE TABLE t (a INTEGER)")
    with site.connect() as db:
        for text in ("", "é", *(f"a{chr(code)}b" for code in range(1, 128))):
            assert ddl_for(db.engine).literal(text) == db.engine.render(sql.literal(text))
