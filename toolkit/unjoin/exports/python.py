"""Python source: users' names as identifiers and their text as literals, laid out by ruff."""

import keyword
import re
import subprocess
import unicodedata
from collections.abc import Collection

from ruff import find_ruff_bin

from unjoin.text import printable

HEADING = "Models of the database, written by unjoin models."
WIDTH = 88
_AMBIGUOUS = ("l", "O", "I")
_LONG_LINES = "# ruff: noqa: E501, RUF100\n"


def identifier(name: str, taken: Collection[str] = (), *, prefix: str = "field_") -> str:
    """The name itself where Python takes it and it is free. None begins with an underscore or has two together.

    >>> identifier("unit cost"), identifier("class"), identifier("2020"), identifier("id", ["id"])
    ('unit_cost', 'class_field', 'field_2020', 'id_2')
    """
    letters = (char if f"a{char}".isidentifier() else "_" for char in unicodedata.normalize("NFKC", name))
    word = re.sub("_+", "_", "".join(letters)).strip("_")
    if not word.isidentifier():
        word = f"{prefix}{word}".rstrip("_")
    joint = "_" * prefix.endswith("_")
    if keyword.iskeyword(word) or word in _AMBIGUOUS:
        word += joint + prefix.rstrip("_")
    numbered = (f"{word}{joint}{number}" for number in range(2, len(taken) + 3))
    return word if word not in taken else next(each for each in numbered if each not in taken)


def quoted(text: str) -> str:
    """A triple-quoted string that keeps the lines of a text."""
    spelt = "".join(c if c == "\n" or (c.isprintable() and c != "\\") else repr(c)[1:-1] for c in text)
    spelt = re.sub(r'"(?="")|"\Z', r'\\"', spelt)
    return '"""' + re.sub(r" (?=\n)", r"\\x20", spelt) + '"""'


def comment(text: str) -> str:
    return f"# {printable(text)}"


def _ruff(source: str, *arguments: str) -> str:
    command = [find_ruff_bin(), *arguments, "--isolated", "--quiet", "--no-cache", "--target-version", "py310", "-"]
    return subprocess.run(command, input=source.encode(), capture_output=True, check=True).stdout.decode()


def formatted(source: str, indent: int = 0) -> str:
    width = str(max(WIDTH - indent, 40))
    return _ruff(source, "format", "--line-length", width, "--config", "format.skip-magic-trailing-comma=true")


def with_sorted_imports(module: str) -> str:
    return _ruff(module, "check", "--fix-only", "--select", "I")


def tidied(module: str) -> str:
    """A whole module, formatted, and with only the imports that it uses."""
    fixing = ("check", "--fix-only", "--select", "F401,I,UP", "--config", "lint.isort.known-third-party=['alembic']")
    text = formatted(_ruff(module, *fixing))
    return _LONG_LINES * any(len(line) > WIDTH for line in text.splitlines()) + text
