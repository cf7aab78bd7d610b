"""When two PostgreSQL values are identical."""

from sqlglot import exp

from unjoin import sql
from unjoin.schema import Column, DataType, Family, Kind

LONGEST_KEY = 800
"""In bytes. A B-tree refuses entries past 2,704, and a key may have several columns."""

_EQUAL_IS_IDENTICAL = (
    *(Family.INTEGER, Family.BOOLEAN, Family.BLOB, Family.UUID, Family.ENUM),
    *(Family.DATE, Family.TIME, Family.TIMESTAMP),
)
_ADDRESSES = ("inet", "cidr", "macaddr", "macaddr8")


def equals_exactly(column: Column) -> bool:
    """Whether `=` holds only between identical values, whatever the column may come to hold."""
    datatype = column.datatype
    if _is_string(datatype):
        return column.governed and not column.collation  # only a named collation can be nondeterministic
    if datatype.family is Family.DECIMAL:
        return datatype.precision is not None
    return datatype.family in _EQUAL_IS_IDENTICAL or datatype.name in _ADDRESSES


def _is_string(datatype: DataType) -> bool:
    """Whether only a collation can blur it. A bpchar with no length keeps trailing spaces, which `=` ignores."""
    return datatype.name in ("text", "character varying") or (datatype.family is Family.CHAR and bool(datatype.length))


def identity(column: Column, value: exp.Expr) -> list[exp.Expr]:
    datatype = column.datatype
    if datatype.text != column.type:  # an array of a domain does not compare with an array of its base type
        value = sql.cast(value, datatype.text)
    if equals_exactly(column):
        return [value]
    if _is_string(datatype):
        return [bytewise(value)]
    if datatype.name == "bpchar":
        return [bytewise(value), sql.call("octet_length", value.copy())]
    if datatype.family is Family.DECIMAL:
        return [value, sql.call("scale", value.copy())]
    if column.kind is Kind.FLOAT:
        return [value, exp.Paren(this=sql.call("atan2", value.copy(), sql.literal(-1)) < 0)]
    return [bytewise(sql.as_text(value))]


def is_compared_as_text(term: exp.Expr) -> bool:
    """Whether an identity term is a value's text rather than the value."""
    return isinstance(term.this, exp.Cast) and term.this.is_type("text")


def representative(column: Column, value: exp.Expr) -> exp.Expr:
    grouped = identity(column, value)[0]
    return any_value(column, value.copy()) if is_compared_as_text(grouped) else grouped


def any_value(column: Column, value: exp.Expr) -> exp.Expr:
    """There is no such aggregate before version 16, but every type reads its own text back."""
    return sql.cast(exp.Min(this=bytewise(sql.as_text(value))), column.datatype.text)


def bytewise(text: exp.Expr) -> exp.Expr:
    return exp.Collate(this=text, expression=sql.name("C"))
