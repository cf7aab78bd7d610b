"""Random tables of values that each engine's own `=` gets wrong.

A value is a SQL literal, and two values of a column are identical exactly when their literals are the same.
"""

from dataclasses import dataclass

from hypothesis import strategies as st

TEXT = ["'a'", "'A'", "'a '", "''", "'NULL'"]
LEAST = ["-9223372036854775808", "-9223372036854775808.0"]
POOLS = {
    "sqlite": {
        "": ["1", "1.0", "'1'", "'01'", "x'31'", "0.0", "-0.0", "0", "CAST(x'ff' AS TEXT)", "CAST(x'fe' AS TEXT)"],
        "INTEGER": ["1", "2", "''", "1.5", "9007199254740993", "9007199254740992", *LEAST],
        "REAL": ["0.1", "0.30000000000000004", "0.3", "1e999", "'x'"],
        "TEXT COLLATE NOCASE": TEXT,
        "TEXT COLLATE RTRIM": TEXT,
        "BLOB": ["x''", "x'00'", "x'0000'", "''"],
    },
    "duckdb": {
        "DOUBLE": ["'0.0'", "'-0.0'", "'nan'", "'inf'", "'1'"],
        "VARCHAR COLLATE NOCASE": TEXT,
        "INTERVAL": ["'1 month'", "'30 days'", "'720 hours'"],
        "DOUBLE[]": ["'[]'", "'[NULL]'", "'[0.0]'", "'[-0.0]'"],
        "VARCHAR[]": ["['a', 'b']", "['a, b']", "['NULL']", "[NULL]"],
        "STRUCT(a INTEGER)": ["{'a': NULL}", "{'a': 1}"],
        "UNION(n INTEGER, s VARCHAR)": ["union_value(n := 1)", "union_value(s := '1')"],
        "TIMESTAMP_NS": ["'2020-01-01 00:00:00.000000001'", "'2020-01-01 00:00:00.000000002'"],
        "VARIANT": ["{'a': [1::TINYINT]}", "{'a': [1::BIGINT]}", "{'a': ['1']}", "1::TINYINT", "1::BIGINT"],
        "HUGEINT": ["0", "170141183460469231731687303715884105727", "170141183460469231731687303715884105726"],
    },
    "postgresql": {
        "NUMERIC": ["1.0", "1.00", "1"],
        "DOUBLE PRECISION": ["'0'", "'-0'", "'NaN'"],
        "TEXT": TEXT,
        "INTERVAL": ["'1 month'", "'30 days'"],
        "JSON": ["'{}'", "'{ }'", "'null'"],
        "INTEGER[]": ["'{}'", "'{NULL}'", "'{1}'", "'[0:0]={1}'"],
        "REAL": ["'0'", "'-0'", "'Infinity'", "'0.1'", "'0.10000001'"],
        "JSONB": ["'1.0'", "'1.00'", "'null'"],
        "BPCHAR": TEXT,
        "BYTEA": ["''", "'\\x00'", "'\\x0000'"],
        "POINT": ["'(0,0)'", "'(0,-0)'"],
        "TIMETZ": ["'12:00+00'", "'13:00+01'"],
    },
    "spark": {
        "STRING": TEXT,
        "DOUBLE": ["double('0.0')", "double('-0.0')", "double('NaN')"],
        "MAP<INT, INT>": ["map(1, 2)", "map(1, 3)", "map(1, NULL)"],
        "STRING COLLATE UTF8_LCASE": TEXT,
        "ARRAY<DOUBLE>": ["array()", "array(NULL)", "array(double('0.0'))", "array(double('-0.0'))"],
        "ARRAY<STRING>": ["array('a', 'b')", "array('a, b')", "array('null')", "array(NULL)"],
        "STRUCT<a: MAP<STRING, FLOAT>>": ["struct(NULL)", "struct(map('k', '0.0'))", "struct(map('k', '-0.0'))"],
        "ARRAY<TIMESTAMP>": ["array('2020-01-01 00:00:00.000001')", "array('2020-01-01 00:00:00.000002')"],
        "VARIANT": ["parse_json('1')", "parse_json('\"1\"')", "parse_json('null')"],
        "INTERVAL YEAR TO MONTH": ["'1-0'", "'0-1'"],
        "BINARY": ["X''", "X'00'", "X'ff'"],
    },
}
NAMES = ["select", "two words", 'say "hi"', "it's; --", "rows", "t", "é:x"]


@dataclass(frozen=True)
class AwkwardTable:
    columns: dict
    rows: list

    def create(self, site, name):
        site.create(name, self.columns)
        for_each = (f"SELECT {', '.join(map(self._typed(site), row, self.columns.values()))}" for row in self.rows)
        if self.rows:
            site.run(f"INSERT INTO {site.quote(name)} {' UNION ALL '.join(for_each)}")

    @staticmethod
    def _typed(site):
        if site.name == "sqlite":
            return lambda literal, declared: literal
        return lambda literal, declared: f"CAST({literal} AS {declared.partition(' COLLATE')[0]})"


@st.composite
def tables(draw, engine, most_columns=4, most_rows=9):
    names = draw(st.lists(st.sampled_from(NAMES), min_size=1, max_size=most_columns, unique=True))
    columns = {name: draw(st.sampled_from(list(POOLS[engine]))) for name in names}
    pools = [
        draw(st.lists(st.sampled_from(["NULL", *POOLS[engine][declared]]), min_size=1, max_size=3))
        for declared in columns.values()
    ]
    return AwkwardTable(columns, draw(st.lists(st.tuples(*map(st.sampled_from, pools)), max_size=most_rows)))
