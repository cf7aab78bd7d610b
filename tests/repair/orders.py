"""Orders that repeat their customers, and the same with mistakes."""

import random

COLUMNS = ("order_id", "customer_id", "customer_name", "city", "phone", "status", "quantity")
_NAMES = "Abara Becker Castillo Dubois Eriksen Fontaine Gallagher Hoffmann Ivanova Jimenez Kowalski Lindqvist"
_CITIES = ["Lisbon", "Nairobi", "Montréal", "Toronto", "Helsinki"]


def clean(rows=240):
    chance = random.Random(0)
    people = [
        (f"C{101 + 7 * n}", f"{name} Trading", _CITIES[n % 5], chance.randrange(10**8, 10**9))
        for n, name in enumerate(_NAMES.split())
    ]
    statuses = ["delivered", "cancelled", "returned"]
    return [[n + 1, *people[n % 12], chance.choice(statuses), chance.randint(1, 9)] for n in range(rows)]


def dirty():
    """Typos in a name, in a city that several customers share, and in a column that nothing determines."""
    rows = clean()
    for row, column in ((13, 2), (30, 2), (77, 2), (26, 3), (51, 3), (100, 3), (8, 5), (140, 5)):
        text = rows[row][column]
        rows[row][column] = text[:2] + "x" + text[3:]
    return rows
