"""Tables below first normal form, put together from ingredients whose cells are usual or awkward.

A value is a SQL literal, as in `tests.awkward`.
"""

import json
from dataclasses import dataclass

WORDS = ["red", "green", "blue", "dark blue", "é"]
PEOPLE = [{"id": n, "name": name, "vip": n % 2 == 0} for n, name in enumerate(["Ann", 'B "b" b', "Cy\\"], 1)]
ODD_LISTS = ["", " ", "red,green", "red, , blue", " red", "red, red, ", ", ", "it's; --", "a\nb, c", '"a", b\\', "NULL"]
ODD_OBJECTS = ["{}", "null", "[1]", '{"id": 1}', '{"id": "x", "name": 1}', '{ "id":1,"name":"Ann" }', '{"a": {"b": 1}}']
ODD_ARRAYS = ["[]", "[ ]", "null", "{}", "[null]", "[{}]", '[{"qty": 1.0}]', '[{"sku": "a", "sku": "b"}]', "[[1], 2]"]
KEYS_OF_MAPS = ["10001", "é", 'a"b\\', "", "it's; --", "$.x[0]", "a/b~"]
ODD_MAPS = ["{}", "{ }", "null", "[1]", '{"a": null}', '{"a": {}}', '{"b": 1, "a" : "x"}', '{"\\u0061": [1]}']


def text(value):
    return "NULL" if value is None else "'" + value.replace("'", "''") + "'"


@dataclass(frozen=True)
class Ingredient:
    request: str
    columns: dict
    usual: object
    """Gives a row's literals from a `Random`."""
    odd: list
    """Literals for its first column."""
    engines: tuple = ("sqlite", "duckdb", "postgresql")

    def cells(self, random, is_odd):
        cells = self.usual(random)
        return [random.choice(["NULL", *self.odd]), *cells[1:]] if is_odd else cells


def some(random, least=1):
    return random.choices(WORDS, k=random.randint(least, 3))


def dumped(value, **options):
    return text(json.dumps(value, ensure_ascii=False, **options))


def _paired(random):
    names = some(random, 2)
    return [text(";".join(names)), text(";".join(str(random.randint(1, 9)) for _ in names))]


def _lines(random):
    return [{"sku": word, "qty": random.randint(1, 5), "notes": some(random, 0)} for word in some(random, 0)]


def _map(random, value):
    return {key: value() for key in random.sample(KEYS_OF_MAPS, random.randint(0, 3))}


def _shelves(random):
    return _map(random, lambda: {"qty": random.randint(1, 5), "sold": _map(random, lambda: random.randint(1, 9))})


def _native_map(random):
    entries = _map(random, lambda: f"{{'n': {random.randint(1, 5)}, 'notes': {_array(random)}}}")
    return [f"MAP {{{', '.join(f'{text(key)}: {value}' for key, value in entries.items())}}}"]


def _slots(random):
    slots = [[text(word), str(random.randint(1, 3))] for word in some(random, 0)[:2]] + [["NULL", "NULL"]] * 2
    return [*slots[0], *slots[1]]


def _array(random):
    return f"ARRAY[{', '.join(map(text, some(random)))}]"


def _structs(random):
    items = (f"{{'sku': {text(word)}, 'at': {{'x': {random.randint(0, 2)}, 'y': 0.5}}}}" for word in some(random))
    return [f"[{', '.join(items)}]"]


INGREDIENTS = {
    "list": Ingredient("unnest(tags)", {"tags": "TEXT"}, lambda r: [text(", ".join(some(r)))], [*map(text, ODD_LISTS)]),
    "quoted list": Ingredient(
        """unnest("it's; --", ',')""",
        {"it's; --": "TEXT"},
        lambda r: [text(repr(some(r, 0)))],
        [text(each) for each in ["['a','b']", "[\"it's\", 'b']", "[", "['']", "x"]],
    ),
    "paired lists": Ingredient(
        "unnest(parts, counts)", {"parts": "TEXT", "counts": "TEXT"}, _paired, ["'red'", "'a;b;c;d'", "';'", "''"]
    ),
    "object": Ingredient(
        "unnest(buyer)", {"buyer": "TEXT"}, lambda r: [dumped(r.choice(PEOPLE))], [*map(text, [*ODD_OBJECTS, "x", ""])]
    ),
    "objects": Ingredient(
        "unnest(lines)",
        {"lines": "JSON"},
        lambda r: [dumped(_lines(r), separators=(",", ":"))],
        [*map(text, ODD_ARRAYS)],
    ),
    "object with a list": Ingredient(
        "unnest(meta)",
        {"meta": "JSON"},
        lambda r: [dumped({"size": {"w": r.choice([1.5, 2.25])}, "marks": [r.randint(1, 9) for _ in some(r, 0)]})],
        [*map(text, ODD_OBJECTS)],
    ),
    "map": Ingredient(
        "unnest(names)",
        {"names": "TEXT"},
        lambda r: [text(json.dumps(_map(r, lambda: r.choice(WORDS))))],
        [*map(text, [*ODD_MAPS, "x", ""])],
    ),
    "maps of objects": Ingredient(
        "unnest(shelves)",
        {"shelves": "JSON"},
        lambda r: [dumped(_shelves(r), separators=(",", ":"))],
        [*map(text, ODD_MAPS)],
    ),
    "binary map": Ingredient(
        "unnest(aliases)",
        {"aliases": "JSONB"},
        lambda r: [dumped(_map(r, lambda: some(r, 0)))],
        [*map(text, ODD_MAPS)],
        ("postgresql",),
    ),
    "native map": Ingredient(
        "unnest(bins)",
        {"bins": "MAP(TEXT, STRUCT(n INTEGER, notes TEXT[]))"},
        _native_map,
        ["MAP {}", "MAP {'a': NULL}", "MAP {'NULL': {'n': NULL, 'notes': []}}"],
        ("duckdb",),
    ),
    "blank objects": Ingredient(
        "unnest(extra)",
        {"extra": "JSON"},
        lambda r: [r.choice(["NULL", *(dumped({"a": None, "b": b}) for b in (None, {"c": 1}))])],
        [*map(text, ["null", "[1]", '{"a": null}'])],
    ),
    "group": Ingredient(
        "unpivot(phone1, kind1, phone2, kind2)",
        {"phone1": "TEXT", "kind1": "INTEGER", "phone2": "TEXT", "kind2": "INTEGER"},
        _slots,
        ["''", "' '"],
    ),
    "years": Ingredient(
        'unpivot("1960", "1961", "1962")',
        {"1960": "INTEGER", "1961": "DOUBLE PRECISION", "1962": "DOUBLE PRECISION"},
        lambda r: [r.choice(["1", "7"]), *r.choices(["0.1", "2", "NULL", "1e300"], k=2)],
        ["0", "-2147483648"],
    ),
    "array": Ingredient(
        "unnest(labels)",
        {"labels": "TEXT[]"},
        lambda r: [_array(r)],
        ["CAST(ARRAY[] AS TEXT[])", "ARRAY[NULL, 'NULL']", "ARRAY['', 'a, b']"],
        ("duckdb", "postgresql"),
    ),
    "structs": Ingredient(
        "unnest(stops)",
        {"stops": 'STRUCT(sku TEXT, "at" STRUCT(x INTEGER, y DOUBLE))[]'},
        _structs,
        ["[]", "[NULL]", "[{'sku': NULL, 'at': NULL}]", "[{'sku': 'a', 'at': {'x': NULL, 'y': '-0.0'::DOUBLE}}]"],
        ("duckdb",),
    ),
}
KEYS = {"declared": "INTEGER PRIMARY KEY", "natural": "INTEGER", "none": "INTEGER"}


def ingredients_for(engine):
    return [name for name, each in INGREDIENTS.items() if engine in each.engines]


@dataclass(frozen=True)
class NestedTable:
    """The table `t`. Its first column is `order_id`."""

    ingredients: tuple
    key: str = "declared"

    @property
    def parts(self):
        return [INGREDIENTS[name] for name in self.ingredients]

    @property
    def assumptions(self):
        return [each.request for each in self.parts] + ["key(order_id)"] * (self.key == "natural")

    def row(self, random, number, oddness):
        cells = (cell for each in self.parts for cell in each.cells(random, random.random() < oddness))
        return f"({number}, {', '.join(cells)})"

    def script(self, site, random, oddness):
        declared = {name: kind for each in self.parts for name, kind in each.columns.items()}
        if site.name == "sqlite":
            declared = {name: kind.replace("JSON", "TEXT") for name, kind in declared.items()}
        columns = ", ".join(f"{site.quote(name)} {kind}" for name, kind in declared.items())
        rows = [self.row(random, n % 5 if self.key == "none" else n, oddness * (n > 20)) for n in range(1, 31)]
        rows += rows[:2] * (self.key == "none")
        return f"CREATE TABLE t (order_id {KEYS[self.key]}, {columns}); INSERT INTO t VALUES {', '.join(rows)}"
