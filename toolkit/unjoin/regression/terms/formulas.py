"""A formula, as in R and statsmodels, taken apart into its target, its terms and its fixed effects.

formulaic expands the operators. Every name and call is hidden from it behind a placeholder, so that it meets no text
of the user's, and nothing that it could evaluate.
"""

import ast
import math
import re
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from itertools import accumulate
from typing import Any

from unjoin.errors import UnjoinError
from unjoin.regression.specification import Product

_LONGEST = 100_000
_MOST_PRODUCTS = 100_000
_NUMBER = r"(?:\d+\.?\d*|\.\d+)(?:[eE][-+]?\d+)?(?![\w.`])"
_NAME = r"(?:`[^`]*`|[\w.])+"
_STRING = r"""'(?:[^'\\]|\\.)*'|"(?:[^"\\]|\\.)*["]"""
_TOKEN = re.compile(rf"(?s){_STRING}|{_NUMBER}|{_NAME}|%in%|%/?%|&&|\|\||\*\*|//|[!=<>]=|\S")
_AS_IN_PYTHON = {
    **{word: word for word in ("and", "or", "not", "in", "True", "False")},
    **{"^": "**", "%%": "%", "%/%": "//", "%in%": "in", "TRUE": "True", "FALSE": "False", "!": "not"},
    **{"&": "and", "&&": "and", "|": "or", "||": "or", "{": "(", "}": ")"},
}
_DEPTHS = {"(": 1, "{": 1, ")": -1, "}": -1}


@dataclass(frozen=True)
class Formula:
    """Each variable is a column's name, or the text of a call."""

    target: str
    terms: tuple[Product, ...]
    intercept: bool
    absorbed: tuple[Product, ...]


class Syntax:
    """The tree of one variable. Names and strings stand in it as placeholders, so any column can be named."""

    def __init__(self, text: str) -> None:
        self._tokens: dict[str, str] = {}
        words = [self._word(token) for token in _TOKEN.findall(text)]
        try:
            self.tree = ast.parse(" ".join(words), mode="eval").body
            if re.search(r"%/?%", text):
                _bind_remainders(self.tree)
            self.spelling(self.tree)
        except (SyntaxError, ValueError, RecursionError, MemoryError):
            raise UnjoinError(
                f'cannot read "{text}" in the formula; write arithmetic like I(x^2 / 2), a test like I(x == 1), '
                "and a name with spaces in `backticks`"
            ) from None

    def _word(self, token: str) -> str:
        if token in _AS_IN_PYTHON or re.fullmatch(_NUMBER, token) or not re.fullmatch(f"(?s){_NAME}|{_STRING}", token):
            return _AS_IN_PYTHON.get(token, "?" if token == "#" else token)
        self._tokens[placeholder := f"v{len(self._tokens)}_"] = token
        return placeholder

    def spelling(self, node: ast.AST) -> str:
        return re.sub(r"v\d+_", lambda found: self._tokens[found[0]], ast.unparse(node))

    def name(self, node: ast.AST | str | None) -> str | None:
        """The name of a column, a function or an argument, if the node is one."""
        token = self._tokens.get(node.id if isinstance(node, ast.Name) else node if isinstance(node, str) else "")
        return None if token is None or token[0] in "'\"" else token.replace("`", "")

    def string(self, node: ast.AST) -> str | None:
        token = self._tokens[node.id] if isinstance(node, ast.Name) else " "
        return re.sub(r"(?s)\\(.)", r"\1", token[1:-1]) if token[0] in "'\"" else None


def _bind_remainders(tree: ast.AST) -> None:
    """R reads `a * b %% c` as `a * (b %% c)`, where Python's `%` would take the product."""
    for node in reversed(list(ast.walk(tree))):
        match node:
            case ast.BinOp(ast.BinOp(a, ast.Mult() | ast.Div() as sign, b) as left, ast.Mod() | ast.FloorDiv()):
                if left.col_offset == node.col_offset:  # or it is in brackets
                    node.left, node.op, node.right = a, sign, ast.BinOp(b, node.op, node.right)


def parse_formula(text: str, others: Callable[[str], Sequence[str]]) -> Formula:
    """`others` gives, for a target, the columns that `.` stands for."""
    if len(text) > _LONGEST:
        raise UnjoinError(f"the formula is longer than {_LONGEST:,} characters; write . for all the other columns")
    tokens: list[str] = _TOKEN.findall(text)
    if tokens.count("~") != 1 or "~" in (tokens[0], tokens[-1]):
        raise UnjoinError(f'"{text}" is not a formula; write one like "y ~ x + z"')
    target = _variable(tokens[: tokens.index("~")])
    names: dict[str, str] = {}

    def hidden(variable: str) -> str:
        return names.setdefault(variable, f"v{len(names)}")

    right, _, absorbed = " ".join(_skeleton(tokens[tokens.index("~") + 1 :], hidden)).partition(" | ")
    if absorbed and right.count("(") > right.count(")"):
        raise UnjoinError("there are no random effects, such as (1 | firm); absorb fixed ones, like y ~ x | firm")
    if "|" in absorbed or "." in absorbed.split():
        raise UnjoinError("a formula has one list of fixed effects; write it like y ~ x | firm + year")
    if "." in right.split():
        rest = [name for name in map(hidden, others(target)) if name not in absorbed.split()]
        right = " ".join(f"( {' + '.join(rest) or 1} )" if word == "." else word for word in right.split())
    shown = {placeholder: variable for variable, placeholder in names.items()}
    terms, effects = (
        tuple(tuple(shown[name] for name in product) for product in _expanded(part, text))
        for part in (right, absorbed.replace("^", ":") or "1")  # as fixest has it, firm^year is their combinations
    )
    return Formula(target, tuple(filter(None, terms)), () in terms, tuple(filter(None, effects)))


def require_backticks(text: str, columns: Iterable[str]) -> None:
    """Refuse a formula in which a column's name stands bare, although it would be read as several words."""
    bare = re.sub(rf"(?s)`[^`]*`|{_STRING}", "`", text)
    for name in sorted(columns, key=len, reverse=True):
        if len(_TOKEN.findall(name)) > 1 and re.search(rf"(?i)(?<!\w){re.escape(name)}(?!\w)", bare):
            raise UnjoinError(
                f"a formula reads {name} as several words; write `{name}` in backticks, "
                "and in a shell put the formula in single quotes"
            )


def _skeleton(tokens: Sequence[str], hidden: Callable[[str], str]) -> Iterator[str]:
    depths = list(accumulate(_DEPTHS.get(token, 0) for token in tokens))
    place = 0
    while place < len(tokens):
        token, end = tokens[place], place
        is_name = re.fullmatch(_NAME, token) and not re.fullmatch(rf"{_NUMBER}|\.", token)
        if token == "{" or (is_name and tokens[place + 1 : place + 2] == ["("]):
            outside = depths[place] - (token == "{")
            end = next((i for i in range(place + 1, len(tokens)) if depths[i] == outside), len(tokens))
        if is_name or end > place:
            yield hidden(_variable(tokens[place : end + 1]))
        elif re.fullmatch(r"\d+|[-+*/:^().|]|\*\*|%in%", token):
            yield token
        else:
            raise UnjoinError(f"a formula has no {token} between its terms; put arithmetic and tests inside I()")
        place = end + 1


def _variable(tokens: Sequence[str]) -> str:
    if len(tokens) == 1:
        return tokens[0].replace("`", "")
    syntax = Syntax(" ".join(tokens))
    name, spelling = syntax.name(syntax.tree), syntax.spelling(syntax.tree)
    return name or (f"I({spelling})" if tokens[0] == "{" else spelling)


def _expanded(skeleton: str, text: str) -> list[Product]:
    """The terms in order of their degree. The intercept is the empty one."""
    if re.fullmatch(r"1|v\d+( \+ v\d+)*", skeleton):  # formulaic imports pandas, which takes longer than most fits
        return [(), *((name,) for name in dict.fromkeys(re.findall(r"v\d+", skeleton)))]
    from formulaic.errors import FormulaicError
    from formulaic.parser import DefaultFormulaParser

    if re.search(r"v\d+ (\^|\*\*) |[*/:] \d|\b\d+ [*/:^]", skeleton.replace("** ", "^ ")):
        raise UnjoinError(f'in "{text}", * / and ^ combine terms; put arithmetic inside I(), like I(x^2) or I(x / 2)')
    parser = DefaultFormulaParser()
    try:
        if _most_terms(parser.get_ast(skeleton)) > _MOST_PRODUCTS:
            raise UnjoinError(f'"{text}" has too many interactions; name those that you need')
        terms: Any = parser.get_terms(skeleton)
        products = [tuple(factor.expr for factor in term.factors if factor.expr != "1") for term in terms.root]
    except (FormulaicError, RecursionError, AttributeError, TypeError, StopIteration):
        raise UnjoinError(
            f'cannot read the formula "{text}"; join its terms with + * or :, close each bracket, '
            "and write a name with spaces in `backticks`"
        ) from None
    return sorted(products, key=len)


def _most_terms(tree: Any) -> float:
    """A bound on the products that expanding would form."""
    total, waiting = 0.0, [tree]
    while waiting:  # a long sum is too deep for recursion
        node = waiting.pop()
        if not hasattr(node, "operator"):
            total += 1
        elif node.operator.symbol in ("+", "-"):
            waiting += node.args
        elif node.operator.symbol in ("^", "**"):
            total += min(_most_terms(node.args[0]), 1e9) ** min(int(node.args[1].token), 30)
        else:
            sizes = [*map(_most_terms, node.args)]
            total += math.prod(sizes) + sum(sizes) * (node.operator.symbol != ":")
    return total
