"""An app's own source files with a migration's edits. All that no edit concerns stays as it was written."""

import ast
import os
import re
import textwrap
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path
from typing import Any

from unjoin.errors import UnjoinError
from unjoin.exports.django.models import class_source
from unjoin.exports.python import formatted, with_sorted_imports
from unjoin.migration.folders import Migration

Edit = Mapping[str, Any]


def edited_files(migration: Migration) -> dict[Path, str]:
    """A file that has its edits already is given as it is."""
    assert migration.host
    by_file: dict[Path, list[Edit]] = {}
    try:
        for edit in migration.host.models:
            by_file.setdefault(Path(os.path.normpath(migration.path.parent / edit["file"])), []).append(edit)
        return {path: _Source(path, edits).edited() for path, edits in by_file.items()}
    except (KeyError, TypeError, AttributeError):
        raise UnjoinError(f'{migration.path} has no valid "models"; restore it, or plan again') from None


def _assigned(body: Iterable[ast.stmt]) -> dict[str, ast.Assign | ast.AnnAssign]:
    own = (each for each in body if isinstance(each, ast.Assign | ast.AnnAssign))
    targets = ((each, each.targets[0] if isinstance(each, ast.Assign) else each.target) for each in own)
    return {target.id: each for each, target in targets if isinstance(target, ast.Name)}


def _names(node: ast.AST) -> set[str]:
    return {each.id for each in ast.walk(node) if isinstance(each, ast.Name)}


@dataclass
class _Source:
    path: Path
    edits: Sequence[Edit]
    changes: list[tuple[int, int, str]] = field(default_factory=list)
    """Stretches of lines, counted from 0 and without their ends, each with what takes its place."""

    @cached_property
    def _raw(self) -> str:
        try:
            return self.path.read_bytes().decode("utf-8")
        except (FileNotFoundError, UnicodeError):
            raise UnjoinError(f"{self.path} is missing or is not UTF-8; restore the app's models") from None

    @cached_property
    def _text(self) -> str:
        return self._raw.removeprefix("\ufeff").replace("\r\n", "\n").rstrip("\n") + "\n"

    @cached_property
    def _lines(self) -> list[str]:
        return [f"{line}\n" for line in self._text.split("\n")[:-1]]

    @cached_property
    def _tree(self) -> ast.Module:
        try:
            return ast.parse(self._text)
        except (SyntaxError, ValueError) as error:
            raise UnjoinError(f"{self.path} is not valid Python ({error}); mend it first") from None

    @cached_property
    def _classes(self) -> dict[str, ast.ClassDef]:
        return {each.name: each for each in self._tree.body if isinstance(each, ast.ClassDef)}

    def edited(self) -> str:
        old = [edit for edit in self.edits if edit["inherited"] is not None]
        if missing := [edit["model"] for edit in old if edit["model"] not in self._classes]:
            raise UnjoinError(
                f"{self.path} has no class {missing[0]} to change; restore it, and use -o, since > empties a file"
            )
        if any(map(self._is_made, self.edits)):
            return self._raw
        for number, edit in enumerate(self.edits):
            if edit in old:
                self._alter(edit)
            else:
                # Django dumps and loads rows in this order, and a new foreign key is checked at once.
                users = [self._classes[each["model"]] for each in self.edits[number:] if each in old]
                self._add(edit, min(users, key=lambda each: each.lineno, default=None))
        lines = list(self._lines)
        for start, end, text in sorted(self.changes, key=lambda change: change[:2])[::-1]:
            lines[start:end] = [text]
        try:
            ast.parse(text := "".join(lines))
        except SyntaxError:
            raise UnjoinError(
                f"{self.path} cannot be edited as it is laid out; give each statement its own lines"
            ) from None
        text = self._with_imports(text)
        return text.replace("\n", "\r\n") if "\r\n" in self._raw else text

    def _is_made(self, edit: Edit) -> bool:
        model = self._classes.get(edit["model"])
        return model is not None and (
            edit["inherited"] is None or not _assigned(model.body).keys().isdisjoint(edit["added"])
        )

    def _start(self, node: ast.stmt) -> int:
        """Its first line, with its decorators and the comments right above it."""
        line = min(each.lineno for each in (node, *getattr(node, "decorator_list", ()))) - 1
        while line and self._lines[line - 1].lstrip().startswith("#"):
            line -= 1
        return line

    def _own(self, source: str, edit: Edit) -> str:
        """A module cannot import itself while it is being run."""
        return re.sub(rf"""(?<![\w.'"]){re.escape(edit["module"])}\.""", "", source)

    def _field(self, edit: Edit, name: str) -> str:
        """A copy of a field is written as the user wrote it, unless that relies on names in its old class."""
        own = edit["fields"][name]
        model, was = own.get("origin", (None, None))
        body = self._classes[model].body if model in self._classes else []
        call = getattr(_assigned(body).get(was), "value", None)
        local = {*_assigned(body), *(getattr(each, "name", "") for each in body)}
        if not isinstance(call, ast.Call) or _names(call) & local or "'self'" in ast.unparse(call):
            return self._own(own["source"], edit)
        if len(call.args) > 1 or any(each.arg is None for each in call.keywords) or self._is_defined_later(call):
            return self._own(own["source"], edit)
        arguments = {each.arg: self._segment(each.value) for each in call.keywords} | own["changed"]
        named = (f"{keyword}={value}" for keyword, value in arguments.items() if value is not None)
        return f"{self._segment(call.func)}({', '.join([*map(self._segment, call.args), *named])})"

    def _is_defined_later(self, call: ast.Call) -> bool:
        """Than the first class before which a new one may stand."""
        first = min(self._classes[edit["model"]].lineno for edit in self.edits if edit["inherited"] is not None)
        later = [each for each in self._tree.body if each.lineno >= first]
        return bool(_names(call) & {*_assigned(later), *(getattr(each, "name", "") for each in later)})

    def _segment(self, node: ast.expr) -> str:
        text = ast.get_source_segment(self._text, node) or ""
        return f"({text})" if "\n" in text else text

    def _add(self, edit: Edit, before: ast.ClassDef | None) -> None:
        fields = {name: self._field(edit, name) for name in edit["fields"]}
        options = {name: self._own(value, edit) for name, value in edit["options"].items()}
        text = formatted(class_source(edit["model"], fields, options, edit["about"], is_guarded=edit["is_guarded"]))
        at = self._start(before) if before else len(self._lines)
        self.changes.append((at, at, f"{text}\n\n" if before else f"\n\n{text}"))

    def _alter(self, edit: Edit) -> None:
        model = self._classes[edit["model"]]
        own = _assigned(model.body)
        fields = {name: self._field(edit, name) for name in edit["fields"]}
        removed = [name for name in edit["removed"] if name not in fields]
        gone = [own[name] for name in removed if name in own and not _is_none(own[name])]
        self.changes += ((self._start(each), each.end_lineno or 0, "") for each in gone)
        # A field of an abstract model is taken away by None.
        hidden = {name: "None" for name in removed if name not in own}
        calls = [each for each in own.values() if isinstance(each.value, ast.Call)]
        self._assign(model, hidden | fields, (calls or model.body[:1])[-1])
        meta = next((each for each in model.body if isinstance(each, ast.ClassDef) and each.name == "Meta"), None)
        options = {name: self._own(value, edit) for name, value in edit["options"].items()}
        if meta:
            had = _assigned(meta.body)
            empty = [name for name in ("indexes", "constraints") if options.get(name) == "()" and name in had]
            if not meta.bases and len(empty) < len(meta.body):
                self.changes += ((self._start(had[name]), had[name].end_lineno or 0, "") for name in empty)
                options = {name: value for name, value in options.items() if name not in empty}
            self._assign(meta, options, meta.body[-1])
        elif options:
            inherited = {name: self._own(value, edit) for name, value in edit["inherited"].items()}
            body = "".join(f"    {name} = {value}\n" for name, value in (inherited | options).items())
            at = (calls or model.body[:1])[-1].end_lineno or 0
            self.changes.append((at, at, "\n" + self._laid_out(f"class Meta:\n{body}", model)))

    def _assign(self, owner: ast.ClassDef, values: Mapping[str, str], last: ast.stmt) -> None:
        own = _assigned(owner.body)
        for name, value in values.items():
            text = self._laid_out(f"{name} = {value}\n", owner)
            span = (own[name].lineno - 1, own[name].end_lineno) if name in own else (last.end_lineno, last.end_lineno)
            self.changes.append((span[0] or 0, span[1] or 0, text))

    def _laid_out(self, statement: str, owner: ast.ClassDef) -> str:
        margin = self._lines[owner.body[0].lineno - 1][: owner.body[0].col_offset]
        return textwrap.indent(formatted(statement, indent=len(margin)), margin)

    def _with_imports(self, text: str) -> str:
        """Those that the new lines need and the file lacks."""
        imports = [each for each in self._tree.body if isinstance(each, ast.Import | ast.ImportFrom)]
        bound = {alias.asname or alias.name for each in imports for alias in each.names}
        new = "".join(change[2] for change in self.changes)

        def wanted() -> Iterator[str]:
            for line in sorted({line for edit in self.edits for line in edit["imports"]}):
                name = line.rpartition(" ")[2]
                if name not in bound and re.search(rf"(?<![\w.]){re.escape(name)}[.(]", new):
                    yield f"{line}\n"

        if not (added := "".join(wanted())):
            return text
        lines, first_class = text.split("\n"), min(each.lineno for each in self._classes.values())
        at = max((each.end_lineno or 0 for each in imports if each.lineno < first_class), default=0)
        return with_sorted_imports("\n".join([*lines[:at], added.rstrip("\n"), *lines[at:]]))


def _is_none(assignment: ast.Assign | ast.AnnAssign) -> bool:
    return isinstance(assignment.value, ast.Constant) and assignment.value.value is None
