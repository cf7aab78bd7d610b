"""Rewrites a Spark value so that GROUP BY takes it and tells it from every other."""

from dataclasses import replace

from sqlglot import exp

from unjoin import sql
from unjoin.schema import Column, DataType, Family, Kind


def identity(column: Column, value: exp.Expr) -> list[exp.Expr]:
    term = _distinguished(value, column.datatype)
    return [value.copy(), term] if column.kind is Kind.FLOAT else [term]


def _distinguished(value: exp.Expr, declared: DataType, depth: int = 0) -> exp.Expr:
    """`value` itself where Spark's own equality is exact. Nested values keep their shape, with each leaf rewritten."""
    if declared.collation:
        return exp.Collate(this=value, expression=exp.var("UTF8_BINARY"))
    if declared.element:
        item = f"item_{depth}"
        rewritten = _distinguished(exp.column(item), declared.element, depth + 1)
        if rewritten == exp.column(item):
            return value
        return sql.call("transform", value, exp.Lambda(this=rewritten, expressions=[exp.to_identifier(item)]))
    match declared.family:
        case Family.FLOAT:
            return sql.as_text(value)  # GROUP BY merges -0.0 with 0.0
        case Family.MAP:
            entries = DataType(Family.ARRAY, element=replace(declared, family=Family.STRUCT))
            return _distinguished(sql.call("map_entries", value), entries, depth)
        case Family.STRUCT:
            return _struct(value, declared, depth)
        case Family.VARIANT:
            return _unless_null(value, [sql.call(name, value.copy()) for name in ("to_json", "schema_of_variant")])
        case Family.OTHER if declared.name in ("interval", "udt"):  # a calendar interval, or a user-defined type
            return sql.as_text(value)
    return value


def _struct(value: exp.Expr, declared: DataType, depth: int) -> exp.Expr:
    fields = [(exp.Dot(this=value.copy(), expression=sql.name(name)), own) for name, own in declared.fields]
    rewritten = [_distinguished(field.copy(), own, depth) for field, own in fields]
    return value if rewritten == [field for field, _ in fields] else _unless_null(value, rewritten)


def _unless_null(value: exp.Expr, fields: list[exp.Expr]) -> exp.Expr:
    """A struct of NULLs is not a NULL struct."""
    named = [term for number, field in enumerate(fields) for term in (sql.literal(f"f{number}"), field)]
    return exp.case().when(sql.is_null(value), exp.Null()).else_(sql.call("named_struct", *named))
