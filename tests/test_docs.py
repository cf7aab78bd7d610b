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


@pytest.fixture
def follow(cli, workplace, monkeypatch):
    """Do as a reader of some text would. With a site, its database stands for the one that the text names."""
    monkeypatch.setenv("COLUMNS", "120")

    def run(name, arguments, site):
        if name == "unjoin":
            outcome = cli(*(site.target if site and word in ("$DB", "shop.db") else word for word in arguments))
            return outcome.status, outcome.out + outcome.err
        if name == "sqlite3" and site:
            done = site.shell(f"{arguments[1]};")
        else:
            done = subprocess.run([program(name), *arguments], capture_output=True, text=True, check=False)
        return done.returncode, done.stdout + done.stderr

    def follow(text, site=None):
        parts = re.findall(r"^```(console|toml)\n(.*?)^```$", text, re.DOTALL | re.MULTILINE)
        assert parts
        status = None
        for language, block in parts:
            if language == "toml":
                Path("unjoin.toml").write_text(block)
            for command, shown in re.findall(r"^\$ (.*)\n((?:(?!\$ ).*\n)*)", block, re.MULTILINE):
                name, *arguments = shlex.split(command)
                status, printed = (0, f"{status}\n") if command == "echo $?" else run(name, arguments, site)
                assert doctest.OutputChecker().check_output(shown, printed, doctest.ELLIPSIS), f"{command}\n{printed}"

    return follow


def section(page, title):
    return (ROOT / page).read_text().split(f"## {title}\n")[1].split("\n## ")[0]


@pytest.mark.parametrize("page", ["clean-up-an-export", "audit-in-ci", "tutorial", "theory"])
def test_a_page_prints_what_it_shows(page, follow):
    follow((ROOT / "docs" / f"{page}.md").read_text())


def test_the_messy_file_of_the_readme(follow, data):
    shutil.copy(data / "tables" / "superstore.csv.gz", ".")
    follow(section("README.md", "A messy file"))


@pytest.mark.engines("sqlite", "postgresql", reason="only these take writes during a migration")
def test_the_live_migrations(follow, site):
    site.load("shop")
    follow((ROOT / "docs" / "migrate-a-live-application.md").read_text(), site)
    shutil.rmtree("migrations")
    follow(section("README.md", "A live database"), site)


@pytest.mark.engines("postgresql", reason="only there can new code write before finish")
def test_old_code_sees_what_new_code_writes(site, cli, workplace):
    site.load("shop")
    cli("plan", site.target, "orders", "-o", "migrations")
    cli("apply", site.target, "migrations")
    [writes] = blocks(ROOT / "docs" / "migrate-a-live-application.md", "sql")
    site.run(writes)
    assert site.query("SELECT customer_name, city FROM orders WHERE order_id = 97") == [("Ada", "Berlin")]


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


def anchors(page):
    headings = re.findall(r"^#+ (.*)", page.read_text(), re.MULTILINE)
    return {re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings}


@each_page
def test_links_lead_somewhere(page):
    for path, anchor in re.findall(r"\]\((?!https?:)([^)#]*)#?([^)]*)\)", page.read_text()):
        target = page.parent / path if path else page
        assert target.exists()
        assert not anchor or anchor in anchors(target)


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
