"""What a rule is. Its name is its function's, and its entry in the manual is its module's docstring."""

import sys
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass, replace
from typing import Generic, TypeVar

from unjoin.audit.findings import Finding, Severity

Scope = TypeVar("Scope")
Check = Callable[[Scope], Iterable[Finding]]


@dataclass(frozen=True)
class Rule(Generic[Scope]):
    """`Scope` is what it looks at: one `Subject` at a time, or the whole `Survey`."""

    name: str
    severity: Severity
    text: str
    """Markdown: a one-line summary, then paragraphs."""
    scope: type[Scope]
    check: Check[Scope]
    together: str
    """The message for several of its findings in one table, with `{columns}`. Empty where each stands alone."""
    together_from: int
    crowd: tuple[str, ...]
    """For very many of its findings about one other table: a message with `{count}` and `{related}`, and a remedy."""
    explains: tuple[str, ...]
    """The rules whose findings within this one's columns are only its symptoms."""
    whole_table: bool
    """A finding stays the same one whichever columns it names."""
    least_rows: Mapping[Severity, int]
    """The rows that a table needs before a finding of each severity can show."""

    @property
    def summary(self) -> str:
        return self.text.partition("\n")[0]

    def findings(self, scope: object) -> list[Finding]:
        if not isinstance(scope, self.scope):
            return []
        return [
            replace(found, rule=self.name, severity=max(found.severity, self.severity, key=lambda s: s.rank))
            for found in self.check(scope)
        ]


def rule(
    scope: type[Scope],
    severity: Severity,
    *,
    together: str = "",
    together_from: int = 2,
    crowd: tuple[str, ...] = (),
    explains: tuple[str, ...] = (),
    whole_table: bool = False,
    least_rows: int | Mapping[Severity, int] = 0,
) -> Callable[[Check[Scope]], Rule[Scope]]:
    def make(check: Check[Scope]) -> Rule[Scope]:
        text = (sys.modules[check.__module__].__doc__ or "").strip()
        name = check.__name__.replace("_", "-")
        rows = dict.fromkeys(Severity, least_rows) if isinstance(least_rows, int) else least_rows
        return Rule(name, severity, text, scope, check, together, together_from, crowd, explains, whole_table, rows)

    return make
