"""Help in the form of a manual page. Typer's own shows Python's types, and braces round each required argument."""

import inspect
import re
from typing import Any

import typer
from typer.core import TyperCommand


class _Command(TyperCommand):
    def collect_usage_pieces(self, ctx: Any) -> list[str]:
        return [re.sub("[{}]", "", piece) for piece in super().collect_usage_pieces(ctx)]

    def format_options(self, ctx: Any, formatter: Any) -> None:
        sections: dict[str, list[tuple[str, str]]] = {}
        for parameter in self.get_params(ctx):
            name, text = parameter.get_help_record(ctx) or ("", "")
            if parameter.param_type_name == "argument":
                sections.setdefault("Arguments", []).append((name.split()[0], text.removesuffix("  [required]")))
            else:
                title = getattr(parameter, "rich_help_panel", None) or "Options"
                sections.setdefault(title, []).append((re.sub("[<>]", "", name), text))
        for title, rows in sections.items():
            with formatter.section(title):
                formatter.write_dl(rows)


def tidy_help(app: typer.Typer) -> None:
    for command in app.registered_commands:
        command.cls = _Command
        # Typer would cut a long summary off with dots.
        command.short_help = (inspect.getdoc(command.callback) or "").partition("\n\n")[0]
    for group in app.registered_groups:
        if group.typer_instance:
            tidy_help(group.typer_instance)
