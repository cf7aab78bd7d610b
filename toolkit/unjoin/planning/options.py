"""Steering from the API's keywords, which are the command line's flags. They add to unjoin.toml and overrule it."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import replace
from os import PathLike
from typing import TypedDict

from unjoin.errors import UnjoinError
from unjoin.planning.config import load_steering
from unjoin.planning.steering import TARGETS, KeyStyle, OldName, Steering, TableSteering, kinds, one_of
from unjoin.text import listed, several
from unjoin.theory import Dependency, Key, Request
from unjoin.theory.requests import parse_statement
from unjoin.theory.syntax import parse_scoped


class Options(TypedDict, total=False):
    form: str | None
    strict: bool
    exact: bool
    assume: str | Dependency | Iterable[str | Dependency]
    reject: str | Dependency | Iterable[str | Dependency]
    together: str | Iterable[str | Sequence[str]]
    lookup: str | Iterable[str]
    names: Mapping[str, str | Sequence[str]]
    keys: str | None
    skip: str | Iterable[str]
    only: str | Iterable[str]
    without: str | Iterable[str]
    reuse: str | Iterable[str]
    old_name: str | None
    drop_surrogate: bool
    drop_duplicates: bool
    drop_spelling: bool
    config: str | PathLike[str] | None


def steering_from(options: Options) -> Steering:
    if unknown := sorted(options.keys() - Options.__annotations__.keys()):
        raise UnjoinError(f'there is no option "{unknown[0]}"; choose from {listed(Options.__annotations__)}')
    stored = load_steering(options.get("config"))
    form, keys, skip = options.get("form"), options.get("keys"), options.get("skip", ())
    reuse, old_name = options.get("reuse", ()), options.get("old_name")
    only, without = kinds(options.get("only", ())), kinds(options.get("without", ()))
    return replace(
        stored,
        form=one_of(form, TARGETS, "form") if form else stored.form,
        strict=options.get("strict") or stored.strict,
        exact=options.get("exact") or stored.exact,
        keys=one_of(keys, KeyStyle, "keys") if keys else stored.keys,
        drop_surrogate=options.get("drop_surrogate") or stored.drop_surrogate,
        drop_duplicates=options.get("drop_duplicates") or stored.drop_duplicates,
        drop_spelling=options.get("drop_spelling") or stored.drop_spelling,
        skip=(*stored.skip, *several(skip)),
        only=only or stored.only,
        without=(*(kind for kind in stored.without if kind not in only), *without),
        reuse=(*stored.reuse, *several(reuse)),
        old_name=one_of(old_name, OldName, "old_name") if old_name else stored.old_name,
        tables=(*stored.tables, *_by_table(options)),
    )


def _by_table(options: Options) -> Iterable[TableSteering]:
    merged: dict[str | None, TableSteering] = {}
    for each in _decisions(options):
        earlier = merged.get(each.table, TableSteering())
        if both := {*earlier.assume, *earlier.asked} & {*each.reject, *each.declined}:
            raise UnjoinError(f"{both.pop()} is both assumed and rejected; keep one of the two")
        merged[each.table] = earlier.then(each)
    return merged.values()


def _decisions(options: Options) -> Iterator[TableSteering]:
    yield from (TableSteering.assuming(*each) for each in _scoped(options.get("assume", ())))
    yield from (TableSteering.rejecting(*each) for each in _scoped(options.get("reject", ())))
    for columns in several(options.get("together", ())):
        table, group = parse_scoped(columns) if isinstance(columns, str) else (None, Key(tuple(columns)))
        if not isinstance(group, Key) or len(group.columns) < 2:
            raise UnjoinError(f'cannot keep "{columns}" together; list two columns or more, as in "zip, city"')
        yield TableSteering(table, together=(group.columns,))
    for text in several(options.get("lookup", ())):
        table, listing = parse_scoped(text)
        if not isinstance(listing, Key):
            raise UnjoinError(
                f'cannot make a lookup of "{text}"; name a column, as in "country" or "airports: country"'
            )
        yield TableSteering(table, lookups=listing.columns)
    for label, columns in options.get("names", {}).items():
        table, name = parse_scoped(label)
        if not isinstance(name, Key) or len(name.columns) != 1:
            raise UnjoinError(f"cannot read the table name '{label}'; put it in double quotes")
        yield TableSteering.naming(table, name.columns[0], columns)


def _scoped(given: str | Dependency | Iterable[str | Dependency]) -> Iterator[tuple[str | None, Dependency | Request]]:
    for each in [given] if isinstance(given, str | Dependency) else given:
        yield parse_statement(each) if isinstance(each, str) else (None, each)
