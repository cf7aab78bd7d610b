"""Text where an expression wants a number.

An engine that `coerces_text` reads 'n/a' as 0 in arithmetic, and puts '9' above 100 in a comparison.
"""

from sqlglot import exp

from unjoin.regression.terms.sources import SOURCE, ModelSource
from unjoin.schema import Column, Kind

_FUNCTIONS = (exp.Abs, exp.Round, exp.Ln, exp.Log, exp.Exp, exp.Sqrt)
_ARITHMETIC = (exp.Add, exp.Sub, exp.Mul, exp.Neg, exp.Div, exp.Mod, exp.Pow, *_FUNCTIONS)
_SUMMING = (exp.Sum, exp.Avg)
_ORDERING = (exp.LT, exp.LTE, exp.GT, exp.GTE, exp.Between, exp.Min, exp.Max, exp.Least, exp.Greatest)


def sorted_as_text(source: ModelSource, tree: exp.Expr) -> tuple[Column, ...]:
    """The text columns that are ordered against each other."""
    found: list[Column] = []
    for node in tree.find_all(*_ORDERING):
        sides = list(node.iter_expressions())
        if len(sides) > 1 and all(_is_text(source, side) for side in sides):
            found += (source.column(side.unnest().name) for side in sides)
    return tuple(found)


def guard_operands(source: ModelSource, tree: exp.Expr) -> tuple[exp.Expr, ...]:
    """Make a number of each operand, or NULL of other text, in place. List the operands that every row evaluates."""
    operands: dict[exp.Expr, None] = {}
    for node in reversed([node for node in tree.dfs() if _must_be_number(source, node)]):
        if _is_always_evaluated(node):
            operands[node.copy()] = None
        node.replace(_as_number(source, node))
    for test in list(tree.find_all(exp.EQ, exp.NEQ, exp.In)):
        sides = list(test.iter_expressions())
        for side in sides if any(map(_is_number, sides)) else ():
            if _is_text(source, side):  # '0.00' is 0, and a word is merely unequal to it
                side.replace(exp.Coalesce(this=_converted(source, side), expressions=[side.copy()]))
    return tuple(operands)


def _column_of(source: ModelSource, node: exp.Expr) -> Column | None:
    node = node.unnest()
    return source.column(node.name) if isinstance(node, exp.Column) and node.table == SOURCE else None


def _is_text(source: ModelSource, node: exp.Expr) -> bool:
    column = _column_of(source, node)
    return column is not None and column.kind is Kind.TEXT


def _is_always_evaluated(node: exp.Expr) -> bool:
    """Of a CASE, only the first condition is."""
    while parent := node.parent:
        is_branch = isinstance(parent, exp.Case | exp.If) and node.arg_key != "this" and node.index != 0
        if is_branch or isinstance(parent, exp.Select):
            return False
        node = parent
    return True


def _as_number(source: ModelSource, node: exp.Expr) -> exp.Expr:
    if _is_text(source, node) and not isinstance(node.parent, exp.Cast | exp.Mod):
        return source.engine.analytics.number(node.copy(), Kind.TEXT)  # or half of '15' would be 7
    if isinstance(node.parent, _ORDERING):
        return _converted(source, node)
    return source.engine.analytics.operand(node.copy())


def _converted(source: ModelSource, node: exp.Expr) -> exp.Expr:
    """Arithmetic converts text to a number, and a comparison does not."""
    return exp.Paren(this=source.engine.analytics.operand(node.copy()) * 1)


def _must_be_number(source: ModelSource, node: exp.Expr) -> bool:
    parent = node.parent
    if _is_number(node) or isinstance(node, exp.DataType | exp.Distinct):
        return False
    if isinstance(parent, _ORDERING) and not node.is_string and not node.find_ancestor(exp.Select):
        sides = [side for side in parent.iter_expressions() if side is not node]
        columns = (_column_of(source, side) for side in sides)
        return any(map(_is_number, sides)) or any(column and column.kind.numeric for column in columns)
    return casts_to_number(parent) or isinstance(parent, _ARITHMETIC + _SUMMING)


def _is_number(node: exp.Expr) -> bool:
    node = node.unnest()
    return node.is_number or isinstance(node, _ARITHMETIC) or casts_to_number(node)


def casts_to_number(node: exp.Expr | None) -> bool:
    return isinstance(node, exp.Cast) and node.to.is_type(*exp.DataType.NUMERIC_TYPES)
