import graphlib

import pytest


def test_no_circle_runs_through_a_package_itself():
    """import-linter compares siblings, and so misses a module that imports the package which imports it."""
    graph = pytest.importorskip("grimp").build_graph("unjoin", cache_dir=None)
    imports = {module: graph.find_modules_directly_imported_by(module) for module in graph.modules}
    assert set(graphlib.TopologicalSorter(imports).static_order()) == graph.modules
