import graphlib
import importlib

import pytest

from unjoin.changes import Change, Move
from unjoin.theory.requests import CHANGE_KINDS


def test_no_circle_runs_through_a_package_itself():
    """import-linter compares siblings, and so misses a module that imports the package which imports it."""
    graph = pytest.importorskip("grimp").build_graph("unjoin", cache_dir=None)
    imports = {module: graph.find_modules_directly_imported_by(module) for module in graph.modules}
    assert set(graphlib.TopologicalSorter(imports).static_order()) == graph.modules


@pytest.mark.parametrize("kind", CHANGE_KINDS)
def test_a_kind_of_change_is_a_module_in_which_status_finds_what_it_needs(kind):
    module = importlib.import_module(f"unjoin.changes.{kind}")
    own = [each for each in vars(module).values() if isinstance(each, type) and getattr(each, "kind", "") == kind]
    assert own
    assert hasattr(module, "is_made") == any(issubclass(each, Change) and not issubclass(each, Move) for each in own)
