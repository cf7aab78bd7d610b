"""Which words of a name are English nouns or given names, and which are abbreviations or several words run together."""

import re

_LISTED = """
    acid act actor ad age agent aid album alert ant app arc area arm asset award bag ball band bank bar base bat batch
    bay bed bee bet bid bill bin bird block board boat body book bot box boy brand breed bug bus cab can cap car card
    cart case cat cell chart child city claim class club coach code color cost court cow crime crop cue cup dam date day
    deal depot desk diet dish dog dot drive drug edge egg end estate event exam eye fan farm fee field file film firm
    floor fluid food form fruit fuel fund game gap gas gate gem gene genre genus goal grade grant grid group guest guide
    gun gym hall hat hen hit home horse host hotel hour house hub hut id image inn issue item jar jet job judge key kid
    kit lab label lake law layer leg level lid line link list loan log lot man map match meal medal menu mine mode model
    month movie name net node note nut offer oil order ore owner pad page paper park part party peak pen pet phase phone
    photo pie pig pin pit place plan plane plant plot pod point poll port post postcode pot price prize pub race rat ray
    rig river road rod role room round route row rule run sale score sea seat series set sex shift ship shop show site
    size skill sku slot song species sport staff stage state stock stop store storm study style tab table tag tap task
    tax team term test text theme tie tier time tip title toe ton tool topic tour town toy track train tree trial trip
    truck type unit url user value van venue video visit vote war ward way week well win wine word year zip zipcode zone
    zoo
"""
_COMMON = frozenset(_LISTED.split())
"""Short words that tables are often about. Any other is judged by its spelling."""
_ABBREVIATED = """
    acct=account addr=address appt=appointment cust=customer dept=department dest=destination dist=district doc=document
    emp=employee inv=invoice loc=location mfr=manufacturer mgr=manager msg=message org=organization pat=patient
    prod=product prof=professor proj=project sch=school stn=station stu=student supp=supplier sys=system tx=transaction
    txn=transaction tz=timezone usr=user veh=vehicle yr=year
"""
ABBREVIATIONS = dict(pair.split("=") for pair in _ABBREVIATED.split())
IDENTIFIED = {"sku": "product", "isbn": "book", "vin": "vehicle", "email": "contact"}
"""What some kinds of identifier belong to."""
ROLES = {
    "team": "home away host guest visitor",
    "place": "origin dest destination from to start end departure arrival dep arr pickup dropoff source target",
    "address": "billing shipping bill ship delivery mailing",
    "party": "buyer seller sender recipient receiver payer payee",
    "competitor": "winner loser",
}
"""What fills some roles, for columns that name only the role."""
_OF_FIELDS = """
    account actual address age amount area author average avg away balance billing body brand campaign category city
    color colour comment company content cost count country county created currency date department depth description
    discount duration email end fax fee first gender gross height home label language last lat latitude length level
    limit lng location lon longitude make max maximum mean median medium message method min minimum mobile model month
    name net note percent phone postcode price qty quantity rank rate rating reason region role score shipping size
    source start state status street subject subtotal sum tax term text time title total type unit updated url value
    version volume website weight width year zip
"""
FIELD_WORDS = frozenset(_OF_FIELDS.split())
"""Those that the fields of records are often named with."""
_OF_NAMES = """
    aaron adam ahmed alex ali alice amy ana andrew ann anna anne ben bob brian carl carlos carol charles charlie chen
    chris corp dan daniel dave david elena elizabeth emily emma eric erin eve fatima fred george gmbh hans helen ivan
    jack james jane jennifer jessica jim joe john jose joseph juan julia karen kate kevin laura linda lisa llc ltd luis
    maria mary matthew michael mike mohammed olga olivia omar paul peter plc priya rahul richard robert sara sarah sofia
    steve susan thomas tom wei william yuki
"""
NAME_WORDS = frozenset(_OF_NAMES.split())
"""Those that mark the name of a person or a company in any letter case, and mean nothing else."""

_ONSET = r"[b-z]|[bcfgps]l|[bcdfgptw]r|[cpst]hr?|[rw]h|s[ckmnptw]r?|sch|spl|s?qu|[dt]w|kn|ps"
_PRONOUNCEABLE = re.compile(f"({_ONSET})?[aeiouy][a-z]*(?<![jqv])(?<!nr)")
_CLIPPED = re.compile(r"(?!(de|pre|pro|re|tri)$).{0,2}[aeiou]")
"""The start of a word, run onto a noun: `geo`, in `geozone`. The prefixes of English are none."""
_RUN_ON = re.compile(r"(?<=.{4})((?<![bfhmstw])all|nam|txt)$")
_SHORTEST = 4
"""Letters. Most shorter words that are not common are abbreviations."""


def is_common(word: str) -> bool:
    return word in _COMMON


def is_noun(word: str) -> bool:
    """Whether a word in the singular could be found in a dictionary, and so has a plural.

    >>> [word for word in ("ferret", "player", "preview", "pdo", "birthq", "atype", "cityall") if is_noun(word)]
    ['ferret', 'player', 'preview']
    """
    if word in _COMMON:
        return True
    if len(word) < _SHORTEST or word in ABBREVIATIONS or _RUN_ON.search(word) or not _PRONOUNCEABLE.fullmatch(word):
        return False
    ends = (cut for cut in range(1, len(word) - _SHORTEST + 1) if word[cut:] in _COMMON)
    return not any(_CLIPPED.fullmatch(word[:cut]) and word[:cut] not in _COMMON for cut in ends)


def without_tag(word: str) -> str:
    """A noun, less a word that has been run onto it to say how it is stored.

    >>> without_tag("commodityall"), without_tag("waterfall")
    ('commodity', 'waterfall')
    """
    return _RUN_ON.sub("", word)
