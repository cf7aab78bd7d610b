"""What one row of a new table is, in words, as far as the names of its columns and of its source can tell."""

import re
from collections import Counter
from collections.abc import Iterable

from unjoin.discovery.columns.shapes import is_part_of_name, named_identifier
from unjoin.schema import Decomposition, Part, Role, Table
from unjoin.text.nouns import ABBREVIATIONS, IDENTIFIED, ROLES, is_common, is_noun, without_tag
from unjoin.text.questions import gist
from unjoin.text.words import KEY_WORDS, PREPOSITIONS, Words, one_of, shortens, singular, words

MOST_WORDS = 4

_PACKAGING = re.compile(
    r"v?\d+|flat|wide|joined|merged|denormali[sz]ed|raw|clean(ed)?|dirty|export|extract|dump|report|data(set)?|all|full"
    r"|tbl|stg|staging|final|copy|sheet\d*|table\d*|untitled"
)
"""Words in a table's name that say how it was made, and not what it holds."""
_ASPECT = re.compile(
    r"name|title|label|row|rowid|rownames?|index|idx|cd|abbr|abbrev|abbreviation|fips|iso\d?c?|isocode|alpha\d?|email|url|slug|handle"
    r"|desc|description|detailed|short|long|full|\d+"
)
"""Words that say how a thing is identified or described, and not which thing."""
_GENERIC = re.compile(
    r"unique|object|record|entity|entry|global|serial|seq|sequence|primary|internal|external|unnamed|level|column|field"
    r"|value|text|data|info|sku|isbn|vin|[fgou]id|id(code|no|num)|geo|ogc|[a-z]|col\d*|[a-z]\d+"
)
"""Words that could be said of any row."""
_COMPOUNDS = (("postal", "code"), ("post", "code"), ("zip", "code"), ("phone", "number"), ("job", "title"))
"""Their last word is part of the noun."""
_GLUED_ENDING = re.compile(r"(?<=.{4})(key|snummer|number|(?<!post)code|name|abbr?|fips?)$|(?<=.{3})id$")
_OF = frozenset({"of", "de", "du", "des", "la", "le", "l", "d", "del", "der", "di", "da", "do", "van"})
_LABELS = frozenset({"name", "title", "label"})
_PERIODS = frozenset({"year", "quarter", "month", "week", "day", "date", "season", "period"})
_COORDINATES = frozenset({"latitude", "longitude", "lat", "lon", "lng", "easting", "northing"})
_GROUPS = frozenset({"cast", "crew"})
_SHORT = 4
"""Letters in the longest word that may be short for another."""
_GLUED_KEY = re.compile(r"(?<=.)(id|code|cd|no|num)$")
_PERSONAL = re.compile(r"\b(birth ?(day|date|year|yr)|date of birth|dob|born|(first|last|given|family) ?name)\b")
_LIVING = frozenset({"sex", "gender", "female", "male", "ethnicity"})
_AGENTS = {"written": "writer", "sold": "seller", "made": "maker", "sent": "sender", "paid": "payer"}


def subject_of(decomposition: Decomposition, part: Part) -> Words:
    """In the singular. It is empty where nothing says more than the source's name does."""
    if part.role is Role.MAIN:
        return _main(decomposition, part)
    if not part.key or (part.role is Role.FACTOR and part.rows == 1):
        return ("constant",)
    source = decomposition.source
    subject = next(filter(None, (clue(source, part) for clue in _CLUES)), ())
    if _has_other_role(decomposition, subject):
        return subject[1:]
    if subject[-1:] and subject[-1] in PREPOSITIONS:
        return (*subject, "value")
    if len(subject) == 1 and not is_noun(subject[0]) and part.role is Role.ENTITY:
        told = (clue(source, part) for clue in (_labelled, _prefix, _personal))
        return next((noun for noun in told if noun and is_noun(noun[-1])), subject)
    return (*subject, "member") if part.is_lookup and _GROUPS.intersection(subject[-1:]) else subject


def _has_other_role(decomposition: Decomposition, subject: Words) -> bool:
    """Whether a column with no table of its own names the same thing in another role, as `away_team` does."""
    moved = {name for part in decomposition.parts if part.role is Role.ENTITY for name in part.columns}
    others = {_noun(name) for name in decomposition.source.column_names if name not in moved}
    roles = (own for own in map(str.split, ROLES.values()) if len(subject) > 1 and subject[0] in own)
    return any((role, *subject[1:]) in others for own in roles for role in own if role != subject[0])


def owner_of(decomposition: Decomposition, part: Part) -> Words:
    """What a part's children are named after. A year in a main table's key says when, and not what."""
    subject, topic = subject_of(decomposition, part), one_of(topic_of(decomposition.source))
    return topic if part.role is Role.MAIN and topic and not _PERIODS.isdisjoint(subject) else subject


def topic_of(source: Table) -> Words:
    """`orders`, for raw_orders_2024."""
    return tuple(word for word in words(source.name.name) if not _PACKAGING.fullmatch(word))


def _main(decomposition: Decomposition, part: Part) -> Words:
    """An identifier says most. A key such as `permit` or `(year, state)` says less than a name such as `vendors`."""
    topic = topic_of(decomposition.source)
    is_identified = all(map(named_identifier, part.key)) or (topic == one_of(topic) and len(part.key) <= 2)
    if is_identified and (keyed := _keyed(decomposition.source, part)):
        return keyed
    parents = [decomposition.part(name) for name in part.references]
    borrowed = {name for parent in parents for name in parent.key}
    identifiers = (name for name in part.columns if name not in borrowed and KEY_WORDS.intersection(words(name)[-1:]))
    if topic and one_of(topic)[-1:] in map(_noun, identifiers):
        return one_of(topic)[-1:]
    nouns = [_keyed(decomposition.source, parent) for parent in parents]
    if not topic and len(nouns) == 2 and all(nouns):
        return _joined(nouns)
    return one_of(topic) or _keyed(decomposition.source, part)


# What an entity is. Each clue gives nothing where it does not apply.


def _joined_table(source: Table, part: Part) -> Words:
    """A join has put a table's name in front of its columns, and the key is named after a role."""
    prefix = _prefix(source, part)
    is_joined = prefix != one_of(prefix) and not KEY_WORDS.intersection(words(" ".join(part.key)))
    return one_of(prefix) if is_joined else ()


def _option(source: Table, part: Part) -> Words:
    """What the place in a group fixes is one of the group's options, and no position."""
    others = [name for name in part.columns if name not in part.key]
    is_numbering = words(" ".join(part.key)) == ("position",) and any(part.key == key[-1:] for key in source.keys)
    is_slot = source.query and others and is_numbering
    return (_labelled(source, part) or (*one_of(words(others[0]))[-2:], "option")) if is_slot else ()


def _keyed(source: Table, part: Part) -> Words:
    """`customer` for customer_id, `order_line` for (order_id, line_no), `state_year` for (year, st)."""
    nouns = [_spelt_out(noun, source, part) for name in part.key if not _is_generic(noun := _noun(name))]
    nouns = [noun for noun in nouns if _COORDINATES.isdisjoint(noun)] or [("location",)] * bool(nouns)
    nouns.sort(key=_PERIODS.issuperset)
    if len(subject := _joined(nouns)) <= MOST_WORDS:
        return one_of(subject)
    ends = _joined(noun[-1:] for noun in nouns)
    return () if part.role is Role.MAIN and len(ends) > 2 else one_of(ends[: MOST_WORDS - 1])


def _prefix(source: Table, part: Part) -> Words:
    """The word that begins most of the other columns."""
    others = [words(name)[:-1][:1] for name in part.columns if name not in part.key]
    found = next((first for first, times in Counter(others).most_common(1) if 2 * times > len(others)), ())
    return () if _is_generic(found) or found == ("birth",) else found


def _labelled(source: Table, part: Part) -> Words:
    """`city`, where the first column that holds a name is `city_name`."""
    labels = (name for name in map(words, part.columns) if _LABELS.intersection(name[-1:]))
    noun = next(labels, ())[:-1][:MOST_WORDS]
    return ("person",) if noun in (("first",), ("last",), ("given",), ("family",), ("full",)) else noun


def _personal(source: Table, part: Part) -> Words:
    """What has a sex may also be an animal."""
    names = [" ".join(words(name)) for name in part.columns]
    return ("person",) if any(map(_PERSONAL.search, names)) else ("individual",) * (not _LIVING.isdisjoint(names))


def _standard(source: Table, part: Part) -> Words:
    """A standard code stands for the column that spells it out: `country`, for (ISO3, Country / Territory)."""
    is_coded = any(re.search("iso|fips|(?<!^id)code|abbr|alpha", name.casefold()) for name in part.key)
    first = next((name for name in part.columns if name not in part.key), "")
    noun = _noun(re.split(r"[/(,]", first)[0])
    return one_of(noun[:MOST_WORDS]) if is_coded and not _is_generic(noun) else ()


def _identified(source: Table, part: Part) -> Words:
    """Some keys belong to one kind of thing. A slug in a table of `products` is a product's."""
    key, topic = words(part.key[0])[-1:], topic_of(source)
    if key in (("slug",), ("handle",)) and topic != one_of(topic):
        return one_of(topic)[-1:]
    return tuple(IDENTIFIED[word] for word in key if word in IDENTIFIED)


def _aspect(source: Table, part: Part) -> Words:
    """`poll_text`, where the key is all that there is to go by."""
    own = tuple(word for word in gist(part.key[0]) if word not in KEY_WORDS)
    return _joined([one_of(topic_of(source))[-1:], one_of(own[:2])]) if own else one_of(topic_of(source))


_CLUES = (_joined_table, _option, _keyed, _prefix, _labelled, _standard, _identified, _personal, _aspect)


def _joined(nouns: Iterable[Words]) -> Words:
    return tuple(dict.fromkeys(word for noun in nouns for word in noun))


def _is_generic(noun: Words) -> bool:
    return all(map(_GENERIC.fullmatch, noun))


def _noun(column: str) -> Words:
    """The thing that a column identifies.

    >>> [_noun(name) for name in ("Customer_CustomerId", "c_customerkey", "code_du_pays", "approved_by", "iso3")]
    [('customer',), ('customer',), ('pays',), ('approver',), ()]
    """
    if is_part_of_name(column) and len(words(column)) <= 2:
        return ("person",)
    name = gist(column)
    if len(name) > 1 and len(name[0]) == 1 and len(name[1]) > 2:
        name = name[1:]
    if len(name) > 1 and name[0] in _LABELS and KEY_WORDS.issuperset(name[1:]):
        return name[:1]
    if len(name) > 1 and name[0] in KEY_WORDS | _LABELS:
        name = name[1 + max((place for place, word in enumerate(name[:-1]) if word in _OF), default=0) :]
    while name and (name[-1] in KEY_WORDS or _ASPECT.fullmatch(name[-1])) and name[-2:] not in _COMPOUNDS:
        name = name[:-1]
    if name[-1:] == ("by",) and len(name) > 1:
        return (_agent(name[-2]),)
    if name and name[-2:] not in _COMPOUNDS and (named_identifier(name[-1]) or not name[-1].endswith("id")):
        name = (*name[:-1], _GLUED_ENDING.sub("", name[-1]))
    return tuple({singular(word): word for word in name}.values())


def _agent(participle: str) -> str:
    """Who does a thing: `creator`, for `created`."""
    if not participle.endswith("ed"):
        return _AGENTS.get(participle, "person")
    return re.sub("(?<!upd)(at|ct|dit)er$", r"\1or", participle.removesuffix("d") + "r")


def _spelt_out(noun: Words, source: Table, part: Part) -> Words:
    """An abbreviation in full, as a table of them or another column has it: `state` for `st`, `operator` for `opid`."""
    *first, last = one_of(noun)
    if last in ABBREVIATIONS:
        return (*first, ABBREVIATIONS[last])
    if first or is_common(last):
        return noun
    if len(short := _GLUED_KEY.sub("", last)) > _SHORT:
        return (without_tag(last),)
    others = (one_of(_noun(name)) for name in part.columns if name not in part.key and part.role is not Role.MAIN)
    longer = (own[0] for own in others if len(own) == 1 and len(own[0]) > len(short) + 1 and is_noun(own[0]))
    has_vowel = re.search("[aeiouy]", short[1:])
    return next(((own,) for own in longer if (own.startswith(short) if has_vowel else shortens(short, own))), noun)
