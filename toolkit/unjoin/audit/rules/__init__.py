"""The rules, in the order in which findings of one severity are shown. A new rule is a module and a line here."""

import importlib
from typing import Any

from unjoin.audit.rule import Rule
from unjoin.text import resolve

_MODULES = (
    "orphan_rows",
    "broken_foreign_key",
    "nullable_key",
    "near_dependency",
    "missing_combination",
    "duplicate_rows",
    "mixed_storage",
    "blank_as_above",
    "list_in_cell",
    "repeating_group",
    "partial_dependency",
    "transitive_dependency",
    "key_part_dependency",
    "multivalued_dependency",
    "hidden_mvd",
    "join_dependency",
    "no_primary_key",
    "undeclared_foreign_key",
    "foreign_key_type_mismatch",
    "stored_as_text",
    "null_stand_in",
    "foreign_key_cycle",
    "unindexed_foreign_key",
    "redundant_index",
    "inconsistent_type",
    "undeclared_key",
    "copied_column",
    "computed_column",
    "empty_column",
    "constant_column",
)

RULES: dict[str, Rule[Any]] = {
    name.replace("_", "-"): getattr(importlib.import_module(f"{__name__}.{name}"), name) for name in _MODULES
}


def find(name: str) -> Rule[Any]:
    """The rule that a user named, or raise with a suggestion."""
    return RULES[resolve(name.replace("_", "-"), list(RULES), "rule", "the audit")]
