"""A statement as a person would write it: with quotes and table names only where they are needed."""

from sqlglot import exp

from unjoin.sql.keywords import needs_quotes


def plain(statement: exp.Expr) -> exp.Expr:
    """Changes the tree. A name that needs quotes keeps its table: SQLite reads an unknown bare one as a string."""
    nodes = list(statement.walk())
    for name in (node for node in nodes if isinstance(node, exp.Identifier)):
        name.args["quoted"] = name.quoted and needs_quotes(name.name)
    for column in (node for node in nodes if isinstance(node, exp.Column)):
        if column.table and not column.this.quoted and _is_of_the_only_table(column):
            column.set("table", None)
    return statement


def _is_of_the_only_table(column: exp.Column) -> bool:
    scope = column.find_ancestor(exp.Select, exp.Update, exp.Delete, exp.Order)
    if isinstance(scope, exp.Select):
        source = scope.args.get("from_")
        is_captured = any(
            isinstance(item, exp.Alias) and item.alias.lower() == column.name for item in scope.expressions
        )
        is_alone = (
            source and not scope.args.get("joins") and not (is_captured and column.find_ancestor(exp.Group, exp.Having))
        )
        return bool(source and is_alone and source.this.alias_or_name == column.table)
    is_write = isinstance(scope, exp.Update | exp.Delete) and not scope.args.get("from_")
    return bool(scope and is_write and scope.this.alias_or_name == column.table)
