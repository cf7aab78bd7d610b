"""Rewrites a Spark value so that GROUP BY takes it and tells it from every other."""

from __future__ import annotations

from pyspark.sql import types
from sqlglot import exp

from unjoin import sql


def distinguished(value: exp.Expr, declared: types.DataType, depth: int = 0) -> exp.Expr:
    """`value` itself where Spark's own equality is exact. Nested values keep their shape, with each leaf rewritten."""
    match declared:
        case types.FloatType() | types.DoubleType():
            return sql.as_text(value)  # GROUP BY merges -0.0 with 0.0
        case types.StringType() if getattr(declared, "collation", "UTF8_BINARY") != "UTF8_BINARY":
            return exp.Collate(this=value, expression=exp.var("UTF8_BINARY"))
        case types.ArrayType():
            item = f"item_{depth}"
            rewritten = distinguished(exp.column(item), declared.elementType, depth + 1)
            if rewritten == exp.column(item):
                return value
            return sql.call("transform", value, exp.Lambda(this=rewritten, expressions=[exp.to_identifier(item)]))
        case types.MapType():
            entry = types.StructType().add("key", declared.keyType).add("value", declared.valueType)
            return distinguished(sql.call("map_entries", value), types.ArrayType(entry), depth)
        case types.StructType():
            return _struct(value, declared, depth)
        case types.VariantType():
            return _unless_null(value, [sql.call(name, value.copy()) for name in ("to_json", "schema_of_variant")])
        case types.CalendarIntervalType() | types.UserDefinedType():
            return sql.as_text(value)
    return value


def _struct(value: exp.Expr, declared: types.StructType, depth: int) -> exp.Expr:
    fields = [exp.Dot(this=value.copy(), expression=sql.name(field.name)) for field in declared]
    rewritten = [distinguished(own.copy(), field.dataType, depth) for own, field in zip(fields, declared, strict=True)]
    return value if rewritten == fields else _unless_null(value, rewritten)


def _unless_null(value: exp.Expr, fields: list[exp.Expr]) -> exp.Expr:
    """A struct of NULLs is not a NULL struct."""
    named = [term for number, field in enumerate(fields) for term in (sql.literal(f"f{number}"), field)]
    return exp.case().when(sql.is_null(value), exp.Null()).else_(sql.call("named_struct", *named))
