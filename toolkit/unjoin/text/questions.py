"""A survey's headings are questions, which make poor names. This finds what their answers are."""

import re
from collections.abc import Iterable
from itertools import takewhile

from unjoin.text.words import PREPOSITIONS, Words, singular, words

_ANSWERS = {"why": ("reason",), "where": ("place",), "who": ("person",), "when": ("time",)}
_ASKING = frozenset({"which", "what", "how", *_ANSWERS})
_WHICH_ABROAD = re.compile(r"quel(le)?s?|welche[nmrs]?|welke|qué|cuál(es)?|quali|quais")
_ORDERS = frozenset({"please", "select", "choose", "pick", "tick", "check", "mark", "list", "name", "indicate", "tell"})
_ORDERED = frozenset({"the", "all", "any", "your", "up"})
"""Before one of these, a word such as `name` is a verb."""
_AUXILIARIES = frozenset(
    ["do", "does", "did", "is", "are", "was", "were", "have", "has", "had", "would", "will", "can", "could", "should"]
)
_PRONOUNS = frozenset({"you", "we", "us", "i", "me", "it", "they", "them"})
_ARTICLES = frozenset({"the", "a", "an", "any", "all", "other", "these", "following", "your", "our"})
_FILLERS = _ARTICLES | {
    "kind",
    "kinds",
    "sort",
    "that",
    "up",
    "about",
    "below",
    "and",
    "or",
    "currently",
    "usually",
    "ever",
}
_LITTLE = _ASKING | _AUXILIARIES | _PRONOUNS | _FILLERS | PREPOSITIONS
_OBJECTS = {"hear": "source", "like": "preference", "prefer": "preference", "want": "preference", "think": "opinion"}
"""What a question asks for, if it has only a verb."""
_QUALITIES = {
    "want": "wanted",
    "use": "used",
    "like": "liked",
    "prefer": "preferred",
    "know": "known",
    "need": "needed",
}
_INSTRUCTION = re.compile(rf"(?i)(?<=\S)\s*[-(\[.:?] ?(?:{'|'.join(sorted(_ORDERS))}) (?:all|up|any|one|select)\b[^[]*")
"""As in `Tools (select all that apply)`."""
_LONGEST = 3
"""Words in a name that need not be shortened."""
_SENTENCE = 8
"""Words in a heading that is too long to be a name, though it asks nothing."""


def gist(heading: str) -> Words:
    """The words of a heading or, if it is a question, of what it asks for.

    >>> gist("Which tools do you use?"), gist("why_did_you_choose_us"), gist("Order Date")
    (('tools',), ('reason',), ('order', 'date'))
    """
    plain = _INSTRUCTION.sub(" ", heading)
    own = words(plain.partition("?")[0])
    start = next((place for place, word in enumerate(own) if word in _ASKING), None)
    ordered = tuple(takewhile(_ORDERS.__contains__, own))
    rest = own[len(ordered) :]
    if ordered and len(own) > _LONGEST and (own[0] == "please" or "".join(rest[:1]) in _ORDERED):
        return _noun_phrase(rest[rest[:1] in (("us",), ("me",)) :]) or ("answer",)
    is_question = "?" in heading or (start == 0 and not _PRONOUNS.isdisjoint(own))
    if not is_question or not own or (start is None and len(own) <= _LONGEST):
        return words(plain) if len(own) < _SENTENCE else _content(own)[:_LONGEST]
    if _WHICH_ABROAD.fullmatch(own[0]):  # in these languages, the little words have four letters at most
        return next(((word,) for word in own[1:] if word[4:]), ("answer",))
    asking, rest = ("", own) if start is None else (own[start], own[start + 1 :])
    noun = _noun_phrase(rest) if asking in ("which", "what") else _ANSWERS.get(asking)
    noun = noun or (_noun_phrase(rest[rest.index("any") :]) if "any" in rest else ())
    verb = _content(rest)[:1]
    return noun or tuple(_OBJECTS[word] for word in verb if word in _OBJECTS) or (*verb, "answer")


def gist_among(heading: str, headings: Iterable[str]) -> Words:
    """The same, after the words that tell it from other questions about the same thing.

    >>> gist_among("Which tools do you use at home?", ["Which tools do you use at work?"])
    ('home', 'tools')
    """
    subject = gist(heading)
    if subject == words(heading):
        return subject
    alike = [words(other) for other in headings if other != heading and gist(other) == subject]
    if not alike:
        return subject
    own = _content(words(_INSTRUCTION.sub(" ", re.sub("n['\u2019]t\\b", " not", heading))))
    telling = [word for word in own if word not in subject and not all(word in other for other in alike)]
    telling = [_QUALITIES.get(word, word) for word in telling if word.isalpha() and len(word) > 1]
    return (*telling[: 1 + (telling[:1] == ["not"])], *subject)


def _content(phrase: Words) -> Words:
    return tuple(word for word in phrase if word not in _LITTLE)


def _noun_phrase(question: Words) -> Words:
    """The one that begins what follows `which` or `what`. Words next to a pronoun are a verb, unless `the` leads."""
    before = tuple(takewhile(lambda word: word in _LITTLE or word.isdigit(), question))
    rest = question[len(before) :]
    phrase = tuple(takewhile(lambda word: word not in _LITTLE, rest))
    is_object = not _ARTICLES.isdisjoint(before[-1:])
    if phrase == ("apply",) or (not is_object and not _PRONOUNS.isdisjoint((*before, *rest[len(phrase) :][:1]))):
        return ()
    end = next((place + 1 for place, word in enumerate(phrase) if singular(word) != word), len(phrase))
    return phrase[:end][-_LONGEST:]
