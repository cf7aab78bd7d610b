"""Tables as Django models, beside any that the project has already."""

import builtins
import textwrap
from collections.abc import Callable, Collection, Iterable, Iterator, Mapping
from dataclasses import dataclass, field

from unjoin.exports.django.fields import Field, field_of
from unjoin.exports.python import HEADING, identifier, quoted, tidied
from unjoin.exports.schema import Schema
from unjoin.schema import Column, ForeignKey, Index, Table, TableName, UniqueKey
from unjoin.text import fresh
from unjoin.text.words import words
from unjoin.theory.dependencies import Columns

_RESERVED = (
    *("pk", "objects", "Meta", "DoesNotExist", "MultipleObjectsReturned", "NotUpdated", "save", "save_base", "delete"),
    *("check", "clean", "clean_fields", "full_clean", "from_db", "refresh_from_db", "validate_unique", "self"),
    *("models", "settings", "django", "RawSQL", "ArrayField"),
)
_ON_DELETE = {"CASCADE": "CASCADE", "SET NULL": "SET_NULL", "SET DEFAULT": "DO_NOTHING"}
_LONGEST_INDEX_NAME = 30
_GUARD = '''\
def save(self, *, force_insert=False, **options):
    """Its rows have no key, so Django would write to every one that has the same first field."""
    if not force_insert:
        raise TypeError("these rows have no key; use create(), or update() on a query")
    super().save(force_insert=True, **options)

def delete(self, **options):
    raise TypeError("these rows have no key; use delete() on a query")'''


@dataclass
class DjangoModel:
    name: str
    table: TableName
    fields: dict[str, Field] = field(default_factory=dict)
    options: dict[str, str] = field(default_factory=dict)
    """Those of its Meta, each as its source."""
    by_column: dict[str, str] = field(default_factory=dict)
    """The name of each column's field."""
    taken: set[str] = field(default_factory=set)
    """The names that no new field or reverse relation may have."""
    vacant: set[str] = field(default_factory=set)
    """Those of them that fields have had, which a set of related rows may take."""
    is_existing: bool = False
    is_foreign: bool = False
    """It is another app's, and its name is the source of a reference to it."""
    about: str = ""
    is_guarded: bool = False

    @property
    def reference(self) -> str:
        return self.name if self.is_foreign else repr(self.name)

    def add(self, name: str, own: Field, column: str | None = None) -> None:
        self.fields[name] = own
        self.taken |= {name, f"{name}_id"} if own.is_relation else {name}
        self.by_column |= {column: name} if column is not None else {}

    def is_indexed(self, name: str) -> bool:
        own = self.fields.get(name, Field(""))
        return own.arguments.get("db_index", str(own.is_relation or "Slug" in own.kind)) == "True"

    def free(self, wanted: str, ending: str = "_field") -> str:
        name, taken = identifier(wanted), {*self.taken, *_RESERVED} - (self.vacant if ending == "_set" else set())
        self.vacant.discard(name)
        return identifier(name + ending * (name in taken), taken)

    @property
    def source(self) -> str:
        fields = {name: each.source for name, each in self.fields.items()}
        return class_source(self.name, fields, self.options, self.about, is_guarded=self.is_guarded)


def class_source(
    name: str, fields: Mapping[str, str], options: Mapping[str, str], about: str, *, is_guarded: bool
) -> str:
    meta = "class Meta:" + "".join(f"\n    {option} = {value}" for option, value in options.items())
    sections = about and quoted(about), "\n".join(map(" = ".join, fields.items())), meta, _GUARD * is_guarded
    return f"class {name}(models.Model):\n" + textwrap.indent("\n\n".join(filter(None, sections)), "    ") + "\n"


@dataclass
class Modelling:
    schema: Schema
    models: dict[TableName, DjangoModel] = field(default_factory=dict)
    copies: Mapping[tuple[TableName, str], Field] = field(default_factory=dict)
    """The application's own fields, by the columns that take over their values."""
    classes: set[str] = field(default_factory=set)
    """The names that no new class may have."""
    unmodelled: Collection[TableName] = ()
    """The tables that neither have a model nor get one."""
    relations: dict[tuple[TableName, Columns], tuple[str, str]] = field(default_factory=dict)
    """For each foreign key, what its rows call their parent, and what the parent calls them."""

    def build(self, tables: Iterable[Table], then: Iterable[Callable[[], None]] = ()) -> list[DjangoModel]:
        """Every name is settled before any relation is drawn. `then` changes the models that were there already."""
        tables = list(tables)
        for table in tables:
            name = identifier(self.schema.class_name(table.name), prefix="Table")
            name = fresh(name, {*self.classes, *_RESERVED, *(each for each in vars(builtins) if each[0].isupper())})
            self.classes.add(name := name.replace("_", ""))
            self.models[table.name] = self.named(DjangoModel(name, table.name), table)
        for table in tables:
            self.fill(self.models[table.name], table)
        for change in then:
            change()
        for table in tables:
            self.join(table)
            self._link(table)
        return [self.models[table.name] for table in tables]

    def relation(self, table: Table, column: str) -> ForeignKey | None:
        """Django refers only by one column, to a unique one, of a model whose primary key is one column too."""
        for key in self.schema.references(table):
            parent = self.schema.tables[key.parent]
            is_usable = len(self.schema.key_of(parent)) == 1 and key.parent_columns in parent.keys
            if (
                key.columns == (column,)
                and is_usable
                and key.parent not in self.unmodelled
                and not table.column(column).generated
            ):
                return key
        return None

    def named(self, model: DjangoModel, table: Table) -> DjangoModel:
        """With a name for the field of each column that has none."""
        columns = [name for name in table.column_names if name not in model.by_column]
        keys = {name: self.relation(table, name) for name in columns}
        for column in sorted(columns, key=lambda each: (keys[each] is not None, identifier(each) != each)):
            copy, key = self.copies.get((table.name, column)), keys[column]
            if copy and copy.arguments.get("db_column") == repr(column):
                name = model.free(copy.origin[1])
            elif copy and copy.is_relation:
                name = model.free(column.removesuffix("_id"), "_ref")
            elif key:
                is_idiomatic = (
                    column.endswith("_id") and column.islower() and not column.startswith(self.schema.prefixes)
                )
                name = model.free(column[:-3] if is_idiomatic else self.schema.role(key), "_ref")
                name = model.free(f"{name}_ref") if f"{name}_id" in model.taken else name
            else:
                name = model.free(column if column.islower() else snake(column))
            model.by_column[column] = name
            model.taken |= {name, f"{name}_id"} if key or (copy and copy.is_relation) else {name}
        return model

    def fill(self, model: DjangoModel, table: Table) -> None:
        key, is_view = self.schema.key_of(table), table.type != "table"
        if not key and not is_view and self.schema.dialect == "sqlite" and "rowid" not in model.taken:
            model.add("rowid", Field("models.BigAutoField", {"primary_key": "True"}))
        elif not key:
            key, model.is_guarded = table.column_names[:1], True
        if key[1:]:
            model.add("pk", Field("models.CompositePrimaryKey", positional=self.names(model, key)))
        for column in table.columns:
            model.add(model.by_column[column.name], self.field(model, table, column, key), column.name)
        model.options["db_table"] = repr(_db_table(table.name))
        if is_view or not self.schema.key_of(table):
            model.options["managed"] = "False"
            model.about = "A read-only view." * is_view
        else:
            self.declare(model, table, (each for each in table.uniques if each.columns[1:]), table.indexes)
        if order := self.schema.order_of(table):
            model.options["ordering"] = f"({model.by_column[order]!r},)"
        if table.comment and not is_view:
            model.options["db_table_comment"] = repr(table.comment)

    def names(self, model: DjangoModel, columns: Iterable[str]) -> tuple[str, ...]:
        return tuple(repr(model.by_column[name]) for name in columns)

    def field(self, model: DjangoModel, table: Table, column: Column, key: Columns) -> Field:
        name, own, is_view = model.by_column[column.name], (column.name,), table.type != "table"
        is_key, is_unique = key == own, own in table.keys
        made, reference = self.copies.get((table.name, column.name)), self.relation(table, column.name)
        if reference and not (made and made.is_relation):
            made = self._foreign_key(table, reference, is_single=is_key or is_unique)
        elif made is None:
            made = field_of(column, self.schema.dialect, is_key=is_key)
        elif made.is_relation and is_view:
            made = made.given(on_delete="models.DO_NOTHING", related_name="'+'", related_query_name=None)
        is_optional = not column.not_null and column.name not in key
        if made.origin and is_view:
            is_optional = "null" in made.arguments and column.name not in key
        return made.given(
            primary_key="True" if is_key else None,
            unique="True" if is_unique and not is_key and "OneToOne" not in made.kind else None,
            null="True" if is_optional else None,
            blank="True" if is_optional and not column.generated and not made.origin else made.arguments.get("blank"),
            db_column=None if column.name == name + "_id" * made.is_relation else repr(column.name),
        )

    def _foreign_key(self, table: Table, key: ForeignKey, *, is_single: bool) -> Field:
        parent = self.models[key.parent]
        action = (
            "CASCADE" if key.is_new and self._is_cascaded(key.parent) else _ON_DELETE.get(key.on_delete, "RESTRICT")
        )
        reverse = parent.free(self.schema.reverse(table, key, is_whole=bool(self._ends(table))), "_set")
        parent.taken.add(reverse)
        self.relations[table.name, key.columns] = self.models[table.name].by_column[key.columns[0]], reverse
        is_primary = key.parent_columns == self.schema.key_of(self.schema.tables[key.parent])
        return Field(
            f"models.{'OneToOneField' if is_single else 'ForeignKey'}",
            {"on_delete": f"models.{action}", "related_name": repr(reverse)},
            (parent.reference,),
            ("from django.conf import settings",) * parent.reference.startswith("settings."),
        ).given(
            to_field=None if is_primary else repr(parent.by_column[key.parent_columns[0]]),
            db_index=None if table.has_index_on(key.columns) else "False",
        )

    def join(self, table: Table) -> None:
        """A relation over columns that have their own fields, for each foreign key that ForeignKey cannot express."""
        model = self.models[table.name]
        for key in self.schema.references(table):
            parent = self.models.get(key.parent)
            is_due = self.relation(table, key.columns[0]) != key and (key.is_new or not model.is_existing)
            if not (is_due and parent and {*key.parent_columns} in map(set, self.schema.tables[key.parent].keys)):
                continue
            if (parent.is_existing and key.parent_columns[1:]) or not {*key.columns} <= model.by_column.keys():
                continue  # its model may not declare the key
            name = model.free(self.schema.role(key), "_ref")
            model.taken.add(name)
            reverse = parent.free(self.schema.reverse(table, key), "_set")
            parent.taken.add(reverse)
            self.relations[table.name, key.columns] = name, reverse
            arguments = {
                "on_delete": "models.DO_NOTHING",  # the database does as its foreign key says
                "from_fields": f"[{', '.join(self.names(model, key.columns))}]",
                "to_fields": f"[{', '.join(self.names(parent, key.parent_columns))}]",
                "related_name": repr(reverse),
                "editable": "False",
                "serialize": "False",
            }
            is_optional = not all(table.column(each).not_null for each in key.columns)
            made = Field("models.ForeignObject", arguments, (parent.reference,))
            model.add(name, made.given(null="True" if is_optional else None))

    def _is_cascaded(self, name: TableName) -> bool:
        """Whether a new table has taken over a field by which Django deleted the old rows."""
        table = self.schema.tables[name]
        copies = (self.copies.get((name, column)) for column in table.column_names)
        return (
            name in self.models
            and not self.models[name].is_existing
            and (
                any(each and each.arguments.get("on_delete", "").endswith(".CASCADE") for each in copies)
                or any(
                    key.is_new and key.parent != name and self._is_cascaded(key.parent) for key in table.foreign_keys
                )
            )
        )

    def declare(self, model: DjangoModel, table: Table, uniques: Iterable[UniqueKey], indexes: Iterable[Index]) -> None:
        """Add to its Meta what Django can express of these. A relation has its index already."""
        constraints = [(each.columns, each.name) for each in uniques]
        plain = []
        for index in (each for each in indexes if not each.where and None not in each.columns):
            columns = tuple(filter(None, index.columns))
            name = model.by_column[columns[0]]
            if index.unique:
                constraints += [(columns, index.name)] * (len(columns) > 1)
            elif not columns[1:] and (self.relation(table, columns[0]) or model.is_indexed(name)):
                continue
            elif len(index.name) <= _LONGEST_INDEX_NAME and index.name[0].isalpha():
                plain.append(self._entry("Index", model, columns, index.name))
            elif len(columns) == 1 and not model.is_existing:
                model.fields[name] = model.fields[name].given(db_index="True")
        made = [
            self._entry("UniqueConstraint", model, columns, name or f"{table.name.name}_{'_'.join(columns)}_key")
            for columns, name in constraints
        ]
        extend(model, "constraints", made)
        extend(model, "indexes", plain)

    def _entry(self, kind: str, model: DjangoModel, columns: Columns, name: str) -> str:
        return f"models.{kind}(fields=[{', '.join(self.names(model, columns))}], name={name!r})"

    def _ends(self, table: Table) -> tuple[ForeignKey, ForeignKey] | None:
        """Those of a link table, which may also be a list: a parent, a position and a member."""
        keys = self.schema.references(table)
        if len(keys) == 2 and len(table.columns) == 3 and self.schema.order_of(table):
            near, far = sorted(keys, key=lambda key: key.columns != self.schema.key_of(table)[:1])
            return near, far
        return self.schema.ends(table)

    def _link(self, table: Table) -> None:
        """A many-to-many field, on the first end of a link table that is the app's own."""
        ends = self._ends(table)
        if not ends or any(self.relation(table, key.columns[0]) != key for key in ends):
            return
        near, far = sorted(ends, key=lambda key: self.models[key.parent].is_foreign)
        link, ours, theirs = (self.models[name] for name in (table.name, near.parent, far.parent))
        if ours.is_foreign:
            return
        name = ours.free(self.schema.members(far), "_set")
        ours.taken.add(name)
        reverse = theirs.free(self.schema.members(near), "_set")
        theirs.taken.add(reverse)
        through = ", ".join(self.names(link, (*near.columns, *far.columns)))
        arguments = {"through": link.reference, "through_fields": f"({through})", "related_name": repr(reverse)}
        imports = link.fields[link.by_column[far.columns[0]]].imports
        ours.add(name, Field("models.ManyToManyField", arguments, (theirs.reference,), imports))


def snake(name: str) -> str:
    return "_".join(words(name)) or name


def extend(model: DjangoModel, option: str, entries: Iterable[str]) -> None:
    """Add to an option that is a tuple."""
    if added := "".join(f"{entry}, " for entry in entries):
        model.options[option] = f"{model.options.get(option, '()')[:-1]}{added})"


def _db_table(name: TableName) -> str:
    return name.quoted if name.schema else name.name


def imports_of(fields: Iterable[Field]) -> Iterator[str]:
    yield "from django.db import models"
    yield from (line for each in fields for line in each.imports)


def django_models(schema: Schema) -> str:
    models = Modelling(schema).build(schema.parents_first)
    imports = sorted({line for model in models for line in imports_of(model.fields.values())})
    return tidied("\n\n".join([quoted(HEADING), "\n".join(imports), *(model.source for model in models)]))
