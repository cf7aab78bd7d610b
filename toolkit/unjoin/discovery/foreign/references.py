"""What the names of a column and of a key say about whether one refers to the other."""

import functools
import re
from collections.abc import Iterator

from unjoin.discovery.foreign.reasons import Reason
from unjoin.schema import Table
from unjoin.text.words import KEY_WORDS, Words, singular, words
from unjoin.theory.dependencies import Columns

_PLAIN_WORDS = KEY_WORDS | {"name", "title", "value", "type", "date", "day", "year", "index", "row", "version"}
_TABLE_PREFIXES = frozenset({"t", "tb", "tbl", "dim", "lu", "lkp", "lookup", "ref"})
_AMOUNTS = frozenset({"count", "cnt", "total", "qty", "quantity", "amount", "sum", "size", "age", "level", "rank"})
_SUPERIORS = frozenset({"parent", "manager", "mgr", "supervisor", "boss", "report", "reply", "previous", "prev"})
_ROLES = frozenset(
    {"rep", "representative", "agent", "owner", "author", "assignee", "assigned", "approver", "reviewer", "creator"}
    | {"sender", "recipient", "manager", "mgr", "supervisor", "clerk", "salesperson", "by"}
)
_PEOPLE = frozenset({"employee", "staff", "user", "person", "people", "member", "worker", "emp"})
_ANYTHING = frozenset({"obj", "object", "entity", "target", "record", "resource", "subject", "source", "related"})
_WHOLES = frozenset({"header", "head", "hdr", "master", "main", "info", "data", "list", "table", "tbl", "dim"})
_OWNERS = {
    **dict.fromkeys(("sku", "upc", "ean", "gtin", "barcode"), ("product", "item", "article", "good", "variant")),
    **dict.fromkeys(("iso", "alpha", "cca"), ("country", "nation", "currency", "language")),
    **dict.fromkeys(("iata", "icao"), ("airport", "airline")),
    **dict.fromkeys(("ticker", "symbol", "isin", "cusip"), ("security", "stock", "instrument", "company")),
    "isbn": ("book", "edition"),
    "vin": ("vehicle", "car"),
}
"""The usual codes, each with the names of the things that it identifies."""
_CONTACTS = frozenset({"email", "mail", "phone", "telephone", "tel", "mobile", "fax"})
_NAME_PARTS = (("full",), ("first",), ("last",), ("display",))
_KINDS = frozenset({"type", "kind", "class", "table", "model"})
_GLUED_KEY = re.compile(r"(id|key|code|nr|no|num|number|nummer|numero)$")
_SHORTEST_FORM = 3
_SHORTEST_INSIDE = 5
"""Letters. Shorter names turn up inside unrelated words: `port` in `report_id`."""
_COPY_WORDS = frozenset(
    {"backup", "bak", "bkp", "copy", "old", "archive", "archived", "snapshot", "tmp", "temp", "staging"}
)
_LOG_WORDS = frozenset({"log", "audit", "auditlog", "changelog", "history", "hist", "deleted", "removed", "deletion"})
_LOG_FILLERS = frozenset({"change", "trail", "entry", "event", "record", "row"})
_ELSEWHERE = frozenset(
    {
        "external",
        "ext",
        "legacy",
        "remote",
        "upstream",
        "imported",
        "third",
        "vendor",
        "supplier",
        "provider",
        "partner",
    }
    | {"crm", "erp", "sso", "ldap", "oauth", "stripe", "paypal", "braintree", "shopify", "amazon", "ebay", "salesforce"}
    | {"sf", "sfdc", "hubspot", "zendesk", "intercom", "mailchimp", "quickbooks", "xero", "netsuite", "sap", "jira"}
    | {"github", "gitlab", "slack", "discord", "telegram", "google", "facebook", "fb", "twitter", "linkedin", "apple"}
    | {"microsoft", "okta", "auth0", "wordpress", "wp", "magento", "woocommerce", "imdb", "tmdb", "spotify", "youtube"}
)


@functools.lru_cache(maxsize=65536)
def singular_words(name: str) -> Words:
    return tuple(map(singular, words(name)))


@functools.lru_cache(maxsize=4096)
def column_words(columns: Columns) -> dict[str, Words]:
    """Each column's words, less a tag such as `o_` that begins every column of the table."""
    found = {name: singular_words(name) for name in columns}
    tags = {own[0] if len(own) > 1 and len(own[0]) <= 3 else "" for own in found.values()}
    tagged = len(found) > 2 and len(tags) == 1 and "" not in tags
    return {name: own[1:] for name, own in found.items()} if tagged else found


def table_words(name: str) -> Words:
    found = singular_words(name)
    return found[1:] if len(found) > 1 and found[0] in _TABLE_PREFIXES else found


def names_for(table: Words, key: Words, *, is_code: bool = False) -> dict[str, Reason]:
    """The endings that a column referring to this key would have, each with how it points here."""
    entity, own = "".join(table), "".join(key)
    endings = {}
    if own not in _PLAIN_WORDS:
        endings[own] = Reason.NAMES_KEY
    if len(table) > 1 and own in KEY_WORDS:  # an application's prefix, as in auth_user
        endings |= {"".join(table[start:]) + own: Reason.NAMES_END_OF_TABLE for start in range(1, len(table))}
    if is_code or is_identifier(key) or own in ("name", entity):
        endings[entity] = Reason.NAMES_TABLE
        endings |= {entity + suffix: Reason.NAMES_PARENT_LOOSELY for suffix in ("id", "fk", "key", "code")}
    endings[own if own.startswith(entity) else entity + own] = Reason.NAMES_PARENT
    return endings


def meanings(table: Words, column: Words) -> Iterator[str]:
    """The names of the tables that a column may mean, the most particular first.

    >>> list(meanings(("shop", "order"), ("payment", "type", "id")))
    ['shoporderpaymenttype', 'shoppaymenttype', 'orderpaymenttype', 'paymenttype', 'type']
    """
    named = tuple(word for word in column if word not in KEY_WORDS)
    if named and is_identifier(column):
        yield from ("".join(prefix + named) for prefix in dict.fromkeys([table, table[:1], table[-1:]]))
        yield from ("".join(named[start:]) for start in range(len(named)))


def endings(column: Words) -> Iterator[tuple[int, str]]:
    """The name, then the name without each leading word, which may give a role: `original_language_id`.

    Each comes with the number of steps by which it differs from the name.
    """
    is_turned = column[:1] in (("fk",), ("id",)) and len(column) > 1
    if is_turned:
        yield 0, "".join(column)
        column = (*column[1:], column[0]) if column[-1] not in KEY_WORDS else column[1:]
    # A number may tell several references apart, as in `tip_id2`, `tip2_id` and `tip_2_id`.
    plain = tuple(filter(None, (word.rstrip("0123456789") for word in column)))
    for steps, name in enumerate(dict.fromkeys([column, plain]), is_turned):
        for start in range(len(name)):
            if start == 0 or name[-1] in KEY_WORDS or name[0] not in _AMOUNTS | {"num", "number", "n", "max", "min"}:
                yield steps + start, "".join(name[start:])


def stem(column: Words) -> str:
    return "".join(word for word in column if word not in KEY_WORDS)


def is_identifier(column: Words) -> bool:
    return bool(column) and (column[-1] in KEY_WORDS or column[0] == "id" or column[-1].endswith(("id", "key")))


def is_own_name(table: Words, column: Words) -> bool:
    """As `status_id` is in `address_status`, and `ship_id` in `shippers`."""
    return stem(column) in {"", *table[-1:], *abbreviations(table)}


def is_own_id(table: Words, column: Words) -> bool:
    """Whether the name can mean nothing but the table's own rows: `id` or `order_no`, in `orders`."""
    return is_identifier(column) and stem(column) in ("", "".join(table))


def is_code_of(table: Words, column: Words) -> bool:
    """Whether a table is named for just what a usual code identifies.

    >>> [is_code_of(table, ("sku",)) for table in [("product",), ("item", "master"), ("order", "item")]]
    [True, True, False]
    """
    things = _OWNERS.get(stem(column).rstrip("0123456789"), ())
    return bool(table) and all(word in things for word in table if word not in {*_WHOLES, "record"} or word == table[0])


def is_contact(column: Words) -> bool:
    """Whether it is named as an email address or a phone number."""
    return not _CONTACTS.isdisjoint(column)


def own_identifiers(table: Table) -> list[str]:
    """The columns whose names may say that they identify its rows."""
    entity, named = table_words(table.name.name), column_words(table.column_names)
    return [name for name, own in named.items() if is_identifier(own) and is_own_name(entity, own)]


def names_its_rows(table: Table) -> bool:
    """Whether it has a name or a title for each row, as a list of things has and a table of figures has not."""
    entity, named = table_words(table.name.name), column_words(table.column_names).values()
    return any(own[-1:] in (("name",), ("title",)) and own[:-1] in ((), entity, *_NAME_PARTS) for own in named)


def is_amount(column: Words) -> bool:
    return not _AMOUNTS.isdisjoint(column) or column[:1] in (("num",), ("number",), ("n",))


def abbreviations(table: Words) -> set[str]:
    """Shortened forms of a table's name: `ship` for `shippers`."""
    entity = "".join(table)
    return {entity[:length] for length in range(_SHORTEST_FORM, len(entity) + 1)}


def is_part(table: Words, whole: str) -> bool:
    """Whether a table is named for something that belongs to another: `order_line`, but not `order_header`."""
    return len(table) > 1 and table[0] == whole and table[-1] not in _WHOLES


def insides(column: Words) -> set[str]:
    """The names of tables that an identifier may have inside it, where its words are run together."""
    word = _GLUED_KEY.sub("", column[-1]) if column and _GLUED_KEY.search(column[-1]) else ""
    ends = (len(word), len(word) - word.endswith("s"))
    return {word[start:end] for end in ends for start in range(end - _SHORTEST_INSIDE + 1)}


def is_plural(column: str) -> bool:
    """Whether it is named as a count is: `comments`, in a table of posts."""
    return words(column)[-1:] != singular_words(column)[-1:]


def is_polymorphic(column: Words, table: Table) -> bool:
    """Whether it is named for no table, or another column says which is meant: `owner_type`, beside `owner_id`."""
    named = tuple(word for word in column if word not in KEY_WORDS)
    kinds = (own[:-1] for own in column_words(table.column_names).values() if _KINDS.intersection(own[-1:]))
    return is_identifier(column) and bool(named) and (named in kinds or _ANYTHING.issuperset(named))


def is_from_elsewhere(column: Words, parent: Words) -> bool:
    """Whether it is named as another system's identifier, and the parent is not: `legacy_user_id`, beside `users`."""
    return not {*column}.difference(parent).isdisjoint(map(singular, _ELSEWHERE))


def is_superior(column: Words) -> bool:
    """Whether the name is that of a row's parent in a hierarchy."""
    return not _SUPERIORS.isdisjoint(column)


def is_role(column: Words) -> bool:
    """Whether the name is that of a part which a person plays."""
    named = [word for word in column if word not in KEY_WORDS]
    return bool(named) and (named[-1] in _ROLES or named[0] == "assigned")


def is_a_copy(table: Table) -> bool:
    """Whether its name says that it may be emptied or dropped one day."""
    return len(own := words(table.name.name)) > 1 and not _COPY_WORDS.isdisjoint(own)


def is_log_of(table: Words, parent: Words) -> bool:
    """Whether it is named as a record of what became of the parent's rows, or of any rows.

    >>> [is_log_of(table, ("post",)) for table in [("post", "log"), ("audit", "trail"), ("view", "log")]]
    [True, True, False]
    """
    own = set(table).difference(parent)
    is_about_parent = own == {*table} or {*parent} <= {*table}  # `order_history` is no log of order_status
    return is_about_parent and not own.isdisjoint(_LOG_WORDS) and own <= _LOG_WORDS | _LOG_FILLERS


def holds_people(table: Words) -> bool:
    return bool(table) and table[-1] in _PEOPLE
