"""Rewrite the reference pages from the program's own help and docstrings: `python docs/generate.py`."""

import inspect
import re
import textwrap
from collections import Counter
from pathlib import Path

import typer.main

import unjoin
from unjoin.api.regressing import Regression
from unjoin.audit.rules import RULES
from unjoin.cli import app

WIDTH = 120

COMMANDS = """\
# Commands

`DB` is a SQLite or DuckDB file, a [PostgreSQL or Spark URL](engines.md), or a
[data file or other source](files.md). Results go to standard output. Progress goes to standard error, and only on a
terminal. With `--format json`, a command prints the fields of its [API](api.md) result.

| exit status | meaning |
| --- | --- |
| 0 | fine |
| 1 | the answer is no: a dependency fails, rows differ, or the audit has findings |
| 2 | the command could not do its job; one line gives the cause and the remedy |

## Shared options

Several commands take these. Each command below lists the ones that it takes.

| option | meaning |
| --- | --- |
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
    context = command.context_class(command, parent, name, terminal_width=WIDTH, **command.context_settings)
    yield command, context
    for child_name, child in getattr(command, "commands", {}).items():
        yield from commands(child, context, child_name)


def _options(text):
    """Each option of a help text as it stands there, with its words. The columns differ from command to command."""
    return {entry: " ".join(entry.split()) for entry in re.findall(r"(?m)^  -.*\n(?:   .*\n)*", text)}


def _command(path, text, shared):
    flags = []
    for entry, words in _options(text).items():
        if words in shared:
            text = text.replace(entry, "")
            flags += [re.search(r"--[a-z-]+", words)[0]]
    text = re.sub(r"(?m)^\S.*:\n(\n|\Z)", "", text).rstrip()  # a heading with nothing left under it
    also = ", ".join(flag for flag in flags if flag != "--help")
    also = textwrap.fill(f"Shared options: {also}", WIDTH, subsequent_indent="  ", break_on_hyphens=False)
    return f"## {path}\n\n```text\n{text}\n\n{also}\n```\n"


def command_reference():
    leaves = ((command, context) for command, context in commands() if not hasattr(command, "commands"))
    helps = {context.command_path: command.get_help(context) + "\n" for command, context in leaves}
    uses = Counter(words for text in helps.values() for words in _options(text).values())
    shared = {words: entry for text in helps.values() for entry, words in _options(text).items() if uses[words] > 2}
    columns = (re.split(r"\s{2,}", entry.strip(), maxsplit=1) for entry in shared.values())
    rows = "".join(f"| `{flag}` | {' '.join(meaning.split())} |\n" for flag, meaning in columns)
    rows = re.sub(r"(?<=\S)\|(?=\S)", r"\\|", rows)
    return "\n".join([COMMANDS + rows, *(_command(path, text, shared) for path, text in helps.items())])


def _entry(title, function):
    signature = inspect.signature(function)
    signature = signature.replace(parameters=[p for p in signature.parameters.values() if p.name != "self"])
    written = [_unquoted(parameter) for parameter in signature.parameters.values()]
    kinds = [parameter.kind for parameter in signature.parameters.values()]
    if inspect.Parameter.KEYWORD_ONLY in kinds and inspect.Parameter.VAR_POSITIONAL not in kinds:
        written.insert(kinds.index(inspect.Parameter.KEYWORD_ONLY), "*")
    inside = ", ".join(written)
    if len(inside) > 80:
        unbroken = ", ".join(each.replace(" ", "\0") for each in written)
        inside = "".join(f"\n    {line}" for line in textwrap.wrap(unbroken, WIDTH - 4)).replace("\0", " ") + "\n"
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
