"""A derived table's query gives all its columns. A statement that is to be read by people keeps only those it uses."""

import operator
from functools import partial

from sqlglot import exp

from unjoin.sql import IS_DERIVED


def pruned(statement: exp.Expr) -> exp.Expr:
    """Changes the tree, in which every column has its table's name. Outer queries go first, and so need less."""
    for source in statement.find_all(exp.Subquery):
        reader = source.parent and source.parent.parent
        if reader and source.meta.get(IS_DERIVED) and not any(item.is_star for item in reader.expressions):
            others = reader.walk(prune=partial(operator.is_, source))
            used = {node.name for node in others if isinstance(node, exp.Column) and node.table in (source.alias, "")}
            items = source.this.expressions
            source.this.set("expressions", [item for item in items if item.alias_or_name in used] or items[:1])
    return statement
