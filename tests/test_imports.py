import graphlib
import tomllib
from pathlib import Path

import pytest

PROJECT = tomllib.loads((Path(__file__).parents[1] / "pyproject.toml").read_text(encoding="utf-8"))


def test_no_circle_runs_through_a_package_itself():
    """import-linter compares siblings, and so misses a module that imports the package which imports it."""
    graph = pytest.importorskip("grimp").build_graph("unjoin", cache_dir=None)
    [contract] = (each for each in PROJECT["tool"]["importlinter"]["contracts"] if each["type"] == "acyclic_siblings")
    for expression in contract.get("ignored_imports", ()):
        for ignored in graph.find_matching_direct_imports(expression):
            graph.remove_import(**ignored)
    imports = {module: graph.find_modules_directly_imported_by(module) for module in graph.modules}
    assert set(graphlib.TopologicalSorter(imports).static_order()) == graph.modules
