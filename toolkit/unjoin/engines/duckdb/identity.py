"""When two DuckDB values are identical."""

from sqlglot import exp

from unjoin import sql
from unjoin.schema import Column, Family, Kind


def identity(column: Column, value: exp.Expr) -> list[exp.Expr]:
    datatype = column.datatype
    if datatype.family is Family.TEXT:
        return [value if column.governed and not column.collation else _binary(value)]
    if datatype.family is Family.FLOAT:
        return [value, sql.call("signbit", value.copy())]
    if datatype.family is Family.UUID or (column.kind is not Kind.OTHER and datatype.family is not Family.INTERVAL):
        return [value]
    # Text keeps what `=` blurs in intervals and nested values, but not which member of a union is set.
    terms = [_binary(sql.as_text(value))]
    if datatype.holds(Family.UNION):
        terms.append(_binary(sql.as_text(sql.call("to_json", value.copy()))))
    if datatype.holds(Family.VARIANT):
        # A variant's sort key is its layout, with the type of every leaf. Normalizing gives equal values one layout.
        whole = sql.call("variant_normalize", sql.cast(value.copy(), "VARIANT"))
        terms.append(sql.call("hex", sql.call("create_sort_key", whole, sql.literal("ASC NULLS LAST"))))
    return terms


def representative(column: Column, value: exp.Expr) -> exp.Expr:
    if identity(column, value) == [value]:
        return value
    # Not the grouped column itself: a -0.0 can come out of GROUP BY as 0.0.
    if column.kind is Kind.OTHER and column.datatype.holds(Family.FLOAT):
        # first() does the same to a -0.0 inside a nested value.
        return sql.call("list_extract", sql.call("array_agg", value), sql.literal(1))
    return sql.call("first", value)


def _binary(value: exp.Expr) -> exp.Expr:
    return exp.Collate(this=value, expression=sql.name("binary"))
