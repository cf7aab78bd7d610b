"""Which names need quotes."""

import re

_PLAIN = re.compile(r"[a-z_][a-z0-9_]*")
_WORDS = """
abort action add after all alter always analyse analyze and anti any array as asc asof asymmetric at attach
authorization autoincrement before begin between bigint binary bit boolean both by cascade case cast char character
check coalesce collate collation column columns commit concurrently conflict constraint create cross current
current_catalog current_date current_role current_schema current_time current_timestamp current_user database dec
decimal declare default deferrable deferred delete desc describe detach distinct do drop each else end escape except
exclude exclusive execute exists explain extract fail false fetch filter first float following for foreach foreign found
freeze from full generated glob grant greatest group grouping groups having if ignore ilike immediate import in index
indexed initially inner inout insert instead int integer intersect interval into is isnull join json key lambda last
lateral leading least left like limit localtime localtimestamp loop map match materialized national natural nchar new no
none normalize not nothing notnull null nullif nulls numeric of offset old on only or order others out outer over
overlaps overlay overriding partition pivot pivot_longer pivot_wider placing plan position positional pragma preceding
precision primary qualify query raise range real recursive references regexp reindex release rename replace restrict
returning right rollback row rows savepoint select semi session_user set setof show similar smallint some strict struct
substring summarize symmetric system_user table tablesample temp temporary then ties time timestamp to trailing
transaction treat trigger trim true try_cast tuple unbounded union unique unpack unpivot update user using vacuum values
varchar variadic verbose view virtual when where while window with without
"""
_KEYWORDS = frozenset(_WORDS.split())
"""Of SQLite, DuckDB, PostgreSQL and PL/pgSQL together, so that a script reads the same on each."""
_FAMILIES = ("json_", "xml", "merge_", "graph_", "tg_")


def is_keyword(name: str) -> bool:
    return name in _KEYWORDS


def needs_quotes(name: str) -> bool:
    return not _PLAIN.fullmatch(name) or is_keyword(name) or name.startswith(_FAMILIES)
