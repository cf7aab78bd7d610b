"""The manual's examples run and print what it shows, and it refers to nothing that is gone."""

import doctest
import re
import shlex
import shutil
import subprocess
from pathlib import Path

import pytest

from docs import generate
from tests.sites import FIXTURES, program

ROOT = Path(__file__).parent.parent
PAGES = [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))]
each_page = pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)


def blocks(page, language):
    return re.findall(rf"^```{language}\n(.*?)^```$", page.read_text(), re.DOTALL | re.MULTILINE)


@pytest.fixture
def workplace(tmp_path, monkeypatch):
    shutil.copytree(FIXTURES, tmp_path / "fixtures")
    monkeypatch.chdir(tmp_path)


@pytest.mark.parametrize("page", ["README.md", "docs/tutorial.md", "docs/theory.md"])
def test_the_sessions_print_what_is_shown(page, cli, workplace):
    steps = re.findall(r"^\$ (.*)\n((?:(?!\$ ).*\n)*)", "".join(blocks(ROOT / page, "console")), re.MULTILINE)
    assert steps
    for command, shown in steps:
        name, *arguments = shlex.split(command)
        if name == "unjoin":
            outcome = cli(*arguments)
            printed = outcome.out + outcome.err
        else:
            run = subprocess.run([program(name), *arguments], capture_output=True, text=True, check=False)
            printed = run.stdout + run.stderr
        assert doctest.OutputChecker().check_output(shown, printed, doctest.ELLIPSIS), f"$ {command}\n{printed}"


@pytest.mark.parametrize("page", ["README.md", "docs/api.md"])
def test_the_python_examples_run(page, workplace):
    examples = blocks(ROOT / page, "python")
    assert examples
    for example in examples:
        exec(example, {})


@pytest.mark.parametrize("page", generate.PAGES)
def test_the_reference_is_current(page):
    assert (ROOT / "docs" / page).read_text() == generate.PAGES[page](), "run python docs/generate.py"


def test_every_command_has_an_example():
    lacking = [context.command_path for command, context in generate.commands() if "Example" not in command.help]
    assert not lacking


@each_page
def test_links_lead_somewhere(page):
    targets = re.findall(r"\]\((?!https?:|#)([^)#]+)", page.read_text())
    assert [target for target in targets if not (page.parent / target).exists()] == []


@each_page
def test_commands_and_options_exist(page):
    commands = list(generate.commands())
    names = {context.info_name for _, context in commands}
    options = {
        o for command, context in commands for p in command.get_params(context) for o in p.opts + p.secondary_opts
    }
    text = page.read_text()
    lines = re.findall(
        r"(?:`|^ *\$? ?)unjoin ([a-z]+ [^`\n]*(?:\.db|\.sqlite|\.duckdb|\bDB)[^`\n]*)", text, re.MULTILINE
    )
    used = {option for line in lines for option in re.findall(r" (--[a-z][a-z0-9-]*)", line)}
    assert {line.split()[0] for line in lines} <= names
    assert used | set(re.findall(r"`(--[a-z][a-z0-9-]*)", text)) <= options


def test_the_readme_lists_every_page():
    readme = (ROOT / "README.md").read_text()
    assert [page.name for page in PAGES[1:] if f"(docs/{page.name})" not in readme] == []
