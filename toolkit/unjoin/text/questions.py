"""A survey's headings are questions, which make poor names. This finds what their answers are."""

from itertools import takewhile

from unjoin.text.words import PREPOSITIONS, Words, singular, words

_ANSWERS = {"why": ("reason",), "where": ("place",), "who": ("person",), "when": ("time",)}
_ASKING = frozenset({"which", "what", "how", *_ANSWERS})
_AUXILIARIES = frozenset(
    ["do", "does", "did", "is", "are", "was", "were", "have", "has", "had", "would", "will", "can", "could", "should"]
)
_PRONOUNS = frozenset({"you", "we", "us", "i", "me", "it", "they", "them"})
_FILLERS = frozenset({"the", "a", "an", "any", "other", "these", "following", "your", "our", "kind", "kinds", "sort"})
_LITTLE = _ASKING | _AUXILIARIES | _PRONOUNS | _FILLERS | PREPOSITIONS
_LONGEST = 3
"""Words in a name that need not be shortened."""


def gist(heading: str) -> Words:
    """The words of a heading or, if it is a question, of what it asks for.

    >>> gist("Which tools do you use?"), gist("why_did_you_choose_us"), gist("Order Date")
    (('tools',), ('reason',), ('order', 'date'))
    """
    own = words(heading.partition("?")[0])
    start = next((place for place, word in enumerate(own) if word in _ASKING), None)
    is_question = "?" in heading or (start == 0 and not _PRONOUNS.isdisjoint(own))
    if not is_question or not own or (start is None and len(own) <= _LONGEST):
        return words(heading)
    asking, rest = ("", own) if start is None else (own[start], own[start + 1 :])
    noun = _noun_phrase(rest) if asking in ("which", "what") else _ANSWERS.get(asking)
    return noun or (*[word for word in rest if word not in _LITTLE][:1], "answer")


def _noun_phrase(question: Words) -> Words:
    """The one that begins what follows `which` or `what`. Words next to a pronoun are a verb."""
    before = tuple(takewhile(_LITTLE.__contains__, question))
    rest = question[len(before) :]
    phrase = tuple(takewhile(lambda word: word not in _LITTLE, rest))
    if not _PRONOUNS.isdisjoint((*before, *rest[len(phrase) :][:1])):
        return ()
    end = next((place + 1 for place, word in enumerate(phrase) if singular(word) != word), len(phrase))
    return phrase[:end][-_LONGEST:]
