"""Rewrite the reference pages from the program's own help and docstrings: `python docs/generate.py`."""

import inspect
from pathlib import Path

import typer.main

import unjoin
from unjoin.api.regressing import Regression
from unjoin.audit.rules import RULES
from unjoin.cli import app

COMMANDS = """\
# Commands

`DB` is a SQLite or DuckDB file (told apart by its header), a [CSV or Parquet file](files.md), or a
[PostgreSQL or Spark URL](engines.md). Results go to standard output. Progress goes to standard error, and only on a
terminal. With `--format json`, a command prints the fields of its [API](api.md) result.

| exit status | meaning |
| --- | --- |
| 0 | fine |
| 1 | the answer is no: a dependency fails, rows differ, or the audit has findings |
| 2 | the command could not do its job; one line gives the cause and the remedy |
"""

API = """\
# Python API

```python
import unjoin

with unjoin.connect("fixtures/garden.sqlite") as db:
    assert db.check("garden", "plant ->> location").holds
    assert len(db.discover("garden_8", kinds=["fd"], complete=True).fds) == 1
    db.plan("garden").write("migrations")
```

Results are frozen dataclasses. `unjoin.documents.document(result)` gives the JSON form that the command line prints,
and [Notebooks](notebooks.md) describes their displays and tables.
Every failure that you can act on, an argument of the wrong type included, raises `unjoin.UnjoinError`; a file that
cannot be written raises `OSError`. [`unjoin.theory`](theory.md) needs no database.
"""

AUDIT_RULES = """\
# Audit rules

`unjoin audit --explain RULE` prints an entry. The severity is the worst that it gives. To silence a rule,
see [Audit](audit.md#ignoring-findings).

| rule | severity | finds |
| --- | --- | --- |
"""


def commands(command=None, parent=None, name="unjoin"):
    """Every command and group, each with its context."""
    command = command or typer.main.get_command(app)
    context = command.context_class(command, parent, name, terminal_width=100, **command.context_settings)
    yield command, context
    for child_name, child in getattr(command, "commands", {}).items():
        yield from commands(child, context, child_name)


def command_reference():
    sections = (
        f"## {context.command_path}\n\n```text\n{command.get_help(context)}\n```\n"
        for command, context in commands()
        if not hasattr(command, "commands")
    )
    return "\n".join([COMMANDS, *sections])


def _entry(title, function):
    signature = inspect.signature(function)
    signature = signature.replace(parameters=[p for p in signature.parameters.values() if p.name != "self"])
    written = [_unquoted(parameter) for parameter in signature.parameters.values()]
    kinds = [parameter.kind for parameter in signature.parameters.values()]
    if inspect.Parameter.KEYWORD_ONLY in kinds and inspect.Parameter.VAR_POSITIONAL not in kinds:
        written.insert(kinds.index(inspect.Parameter.KEYWORD_ONLY), "*")
    inside = ", ".join(written)
    if len(inside) > 80:
        inside = "".join(f"\n    {each}," for each in written) + "\n"
    call = f"{title}({inside}) -> {signature.return_annotation}"
    return f"## {title}\n\n```text\n{call}\n```\n\n{inspect.getdoc(function)}\n"


def _unquoted(parameter):
    return str(parameter).replace(repr(parameter.annotation), parameter.annotation)


def api_reference():
    sections = [_entry("unjoin.connect", unjoin.connect)]
    for prefix, owner in (("db", unjoin.Database), ("db.regress", Regression)):
        methods = inspect.getmembers(owner, inspect.isfunction)
        sections += [_entry(f"{prefix}.{name}", method) for name, method in methods if not name.startswith("_")]
    return "\n".join([API, *sections])


def rule_reference():
    index = "".join(f"| [{name}](#{name}) | {rule.severity} | {rule.summary} |\n" for name, rule in RULES.items())
    return "\n".join([AUDIT_RULES + index, *(f"## {name}\n\n{rule.text}\n" for name, rule in RULES.items())])


PAGES = {"commands.md": command_reference, "api.md": api_reference, "audit-rules.md": rule_reference}

if __name__ == "__main__":
    for page, write in PAGES.items():
        Path(__file__).with_name(page).write_text(write())
