"""SQLAlchemy 2 classes. sqlacodegen writes them, and this gives it the names, the views and the cascades."""

import builtins
import warnings
from collections.abc import Collection, Mapping
from dataclasses import replace
from typing import Any

import sqlalchemy as sa
from sqlacodegen.generators import DeclarativeGenerator
from sqlacodegen.models import ColumnAttribute, Model, ModelClass, RelationshipAttribute, RelationshipType
from sqlacodegen.utils import render_callable
from sqlalchemy.dialects.postgresql import DOMAIN

from unjoin.exports.metadata import Declared, declared_source, dialect_of, metadata_of
from unjoin.exports.python import HEADING, identifier, tidied
from unjoin.exports.schema import Schema
from unjoin.schema import Family, ForeignKey, Table, UniqueKey

_VIEW = '''\
class View(DeclarativeBase):
    """Read-only. It has a MetaData of its own, so that no tool takes a view for a table."""'''
_IN_ANNOTATIONS = ("bool", "bytes", "dict", "float", "int", "list", "object", "str", "datetime", "decimal", "uuid")
_RESERVED = {
    *_IN_ANNOTATIONS,
    "metadata",
    "registry",
    "text",
    "relationship",
    "mapped_column",
    "ordering_list",
    "sqlite",
}
_CLASSES = {*vars(builtins), "Base", "View", "Declared", "Any", "Optional", "Column", "Table", "Index", "Text"}
_UNHASHABLE = (Family.JSON, Family.ARRAY, Family.MAP, Family.STRUCT)


def declarative_models(schema: Schema) -> str:
    with warnings.catch_warnings(action="ignore", category=sa.exc.SAWarning):  # of tables that refer to each other
        source = _Generator(schema).generate()
    return tidied(f'"""{HEADING}"""\n\n{source}')


def _mapped(schema: Schema, table: Table) -> Table:
    """A class needs a key. A view's equal rows may as well be one object, so all its columns will do."""
    if table.type == "table":
        return table
    is_hashable = not any(column.datatype.holds(*_UNHASHABLE) for column in table.columns)
    key = schema.key_of(table) or table.column_names * is_hashable
    return Table(table.name, table.columns, table.type, UniqueKey(key) if key else None)


class _Generator(DeclarativeGenerator):
    def __init__(self, schema: Schema) -> None:
        self._schema = schema
        metadata, made = metadata_of(replace(schema, tables={n: _mapped(schema, t) for n, t in schema.tables.items()}))
        self._tables = {made[name]: table for name, table in schema.tables.items()}
        bind: Any = sa.engine.mock.MockConnection(dialect_of(schema.dialect), print)
        super().__init__(metadata, bind, ["nojoined", "nonativeenums", "nosyntheticenums"])

    def fix_column_types(self, table: sa.Table) -> None:
        """It would make a Boolean of any column that a CHECK holds to 0 and 1, which Alembic sees as a change."""
        checks = {each for each in table.constraints if isinstance(each, sa.CheckConstraint)}
        table.constraints -= checks
        super().fix_column_types(table)
        table.constraints |= checks

    def get_adapted_type(self, coltype: Any) -> Any:
        return coltype if isinstance(coltype, sa.Enum | DOMAIN | Declared) else super().get_adapted_type(coltype)

    def add_import(self, obj: Any) -> None:
        if not isinstance(obj, Declared):
            super().add_import(obj)

    def render_column_type(self, column: sa.Column[Any]) -> str:
        if self._is_in_seconds(column):  # or SQLAlchemy would look for "09:30:00.000000", and miss "09:30:00"
            self.add_literal_import("sqlalchemy.dialects", "sqlite")
            return f"sqlite.{'TIME' if isinstance(column.type, sa.Time) else 'DATETIME'}(truncate_microseconds=True)"
        return self._type(column.type) or super().render_column_type(column)

    def _is_in_seconds(self, column: sa.Column[Any]) -> bool:
        if self._schema.dialect != "sqlite" or not isinstance(column.type, sa.Time | sa.DateTime):
            return False
        return self._tables[column.table].column(column.name).datatype.precision == 0

    def _type(self, own: Any) -> str | None:
        """The types that sqlacodegen writes badly, such as the user's own, which the database has already."""
        if isinstance(own, sa.ARRAY) and isinstance(own.item_type, sa.Enum):
            return f"ARRAY({self._type(own.item_type)})"
        if isinstance(own, sa.REAL) and own.asdecimal:  # sqlacodegen would write REAL(15, True, 2)
            return f"REAL(asdecimal=True, decimal_return_scale={own.decimal_return_scale})"
        if not isinstance(own, sa.Enum | DOMAIN):
            return None
        self.add_import(own)
        options: dict[str, object] = {"schema": repr(own.schema)} if own.schema else {}
        if isinstance(own, sa.Enum):
            return render_callable("ENUM", *map(repr, own.enums), kwargs={"name": repr(own.name), **options})
        base = sa.Column("base", own.data_type)
        self.collect_imports_for_column(base)
        return render_callable(
            "DOMAIN", repr(own.name), self.render_column_type(base), kwargs=options | {"create_type": False}
        )

    # Names

    def generate_model_name(self, model: Model, global_names: set[str]) -> None:
        table = self._tables[model.table]
        if not isinstance(model, ModelClass):
            model.name = identifier(f"{table.name.name.lower()}_table", global_names)
            return
        model.name = identifier(self._schema.class_name(table.name), {*global_names, *_CLASSES}, prefix="Table")
        reserved, taken = {*global_names, *_RESERVED}, set[str]()
        for attribute in sorted(model.columns, key=lambda each: identifier(each.column.name) != each.column.name):
            name = identifier(attribute.column.name)
            attribute.name = identifier(f"{name}_field" if name in reserved else name, taken)
            taken.add(attribute.name)
        for relationship in model.relationships:
            name = identifier(self._name(relationship))
            ending = (
                "_ref"
                if relationship.type is RelationshipType.MANY_TO_ONE or self._is_forward(relationship)
                else "_list"
            )
            relationship.name = identifier(name + ending * (name in taken or name in reserved), taken)
            taken.add(relationship.name)

    def _key(self, constraint: sa.ForeignKeyConstraint | None) -> tuple[Table, ForeignKey]:
        assert constraint is not None
        table, wanted = (
            self._tables[constraint.table],
            (self._tables[constraint.referred_table].name, tuple(constraint.column_keys)),
        )
        return table, next(key for key in self._schema.references(table) if (key.parent, key.columns) == wanted)

    def _is_forward(self, relationship: RelationshipAttribute) -> bool:
        """From the row that has the foreign key. Of a table's two to itself, that one is made first."""
        constraint, own = relationship.constraint, relationship.source.relationships
        if constraint is None or constraint.table is not relationship.source.table:
            return False
        return next(each for each in own if each.constraint is constraint) is relationship

    def _name(self, relationship: RelationshipAttribute) -> str:
        table, key = self._key(relationship.constraint)
        if relationship.association_table:
            return self._schema.members(key)
        return self._schema.role(key) if self._is_forward(relationship) else self._schema.reverse(table, key)

    # Views

    def _is_view(self, table: sa.Table) -> bool:
        return self._tables[table].type != "table"

    def generate_models(self) -> list[Model]:
        models, order = super().generate_models(), {t.name: i for i, t in enumerate(self._schema.parents_first)}
        self.generate_base()  # it drops Base where no table has a key
        self.add_literal_import("sqlalchemy.orm", "DeclarativeBase")
        return sorted(models, key=lambda model: order[self._tables[model.table].name])

    def render_module_variables(self, models: list[Model]) -> str:
        has_views = any(self._is_view(model.table) for model in models)
        sections = [super().render_module_variables(models), *[_VIEW] * has_views]
        if any(isinstance(column.type, Declared) for model in models for column in model.table.columns):
            self.add_literal_import("sqlalchemy.types", "UserDefinedType")
            sections.append(declared_source().replace("sa.types.", ""))
        return "\n\n\n".join(sections)

    def render_class_declaration(self, model: ModelClass) -> str:
        return f"class {model.name}({'View' if self._is_view(model.table) else 'Base'}):"

    def render_table(self, table: sa.Table) -> str:
        self.base.metadata_ref = "View.metadata" if self._is_view(table) else "Base.metadata"
        return super().render_table(table)

    # What sqlacodegen would lose

    def render_table_args(self, table: sa.Table) -> str:
        self.include_dialect_options_and_info = True
        try:
            rendered = super().render_table_args(table)
            return f"({rendered},)" if rendered.startswith("{") else rendered  # a linter objects to a bare dictionary
        finally:
            self.include_dialect_options_and_info = False

    def _value(self, value: object) -> str:
        if isinstance(value, sa.TextClause):
            self.add_literal_import("sqlalchemy", "text")
            return f"text({value.text!r})"
        return repr(value.name if isinstance(value, sa.Column) else value)

    def render_index(self, index: sa.Index) -> str:
        self.add_literal_import("sqlalchemy", "Index")
        options = {name: self._value(value) for name, value in index.dialect_kwargs.items()}
        terms = map(self._value, (index.name, *index.expressions))
        return render_callable("Index", *terms, kwargs={"unique": True} | options if index.unique else options)

    def render_constraint(self, constraint: Any) -> str:
        if not isinstance(constraint, sa.CheckConstraint):
            return super().render_constraint(constraint)
        assert isinstance(constraint.sqltext, sa.TextClause)
        name: dict[str, object] = {"name": repr(constraint.name)} if constraint.name else {}
        return render_callable("CheckConstraint", repr(constraint.sqltext.text), kwargs=name)

    def render_column(self, column: sa.Column[Any], show_name: bool, is_table: bool = False) -> str:
        self._column = column
        return super().render_column(column, show_name, is_table)

    def render_column_callable(self, is_table: bool, *args: Any, **kwargs: Any) -> str:
        column, own = self._column, self._column.server_default
        if isinstance(own, sa.Computed) and isinstance(own.sqltext, sa.TextClause):
            args = (*args[:-1], f"Computed({own.sqltext.text!r}, persisted={own.persisted})")
        if column.foreign_keys and (rendered := self.render_column_type(column)) not in args:
            named = repr(column.name) in args[:1]  # a foreign key's type may differ from its parent's
            args = (*args[:named], rendered, *args[named:])
        if column.autoincrement is False and not self._is_view(column.table):
            kwargs["autoincrement"] = False
        if column.primary_key and column.nullable:  # as SQLite allows, and Alembic would notice
            kwargs["nullable"] = True
        elif not is_table and not column.primary_key:
            kwargs.pop("nullable", None)  # the annotation says it
        return super().render_column_callable(is_table, *args, **kwargs)

    def render_column_python_type(self, column: sa.Column[Any]) -> str:
        if isinstance(column.type, Declared | sa.JSON):
            self.add_literal_import("typing", "Any")
            return "Any | None" if column.nullable else "Any"
        rendered = super().render_column_python_type(column)
        return rendered[len("Optional[") : -1] if column.primary_key and column.nullable else rendered

    def render_class(self, model: ModelClass) -> str:
        """With the columns in the table's order."""
        names = "\n".join(map(self.render_column_attribute, model.columns))
        sections = (
            self.render_class_variables(model),
            names,
            "\n".join(map(self.render_relationship, model.relationships)),
        )
        lines = "\n\n".join(filter(None, sections)).split("\n")
        return "\n".join([self.render_class_declaration(model), *(f"    {line}".rstrip() for line in lines)])

    def render_relationship_annotation(self, relationship: RelationshipAttribute) -> str:
        name = relationship.target.name
        if relationship.type in (RelationshipType.ONE_TO_MANY, RelationshipType.MANY_TO_MANY):
            return f"list[{name!r}]"
        assert relationship.constraint is not None
        is_required = self._is_forward(relationship) and not any(
            each.nullable for each in relationship.constraint.columns
        )
        return repr(name if is_required else f"{name} | None")

    def render_relationship(self, relationship: RelationshipAttribute) -> str:
        rendered = render_callable("relationship", kwargs=self.render_relationship_arguments(relationship))
        return f"{relationship.name}: Mapped[{self.render_relationship_annotation(relationship)}] = {rendered}"

    def render_relationship_arguments(self, relationship: RelationshipAttribute) -> Mapping[str, Any]:
        table, key = self._key(relationship.constraint)
        if relationship.association_table:
            return self._through(relationship)
        is_forward = self._is_forward(relationship)
        child, parent = (relationship.source, relationship.target)[:: 1 if is_forward else -1]
        if relationship.remote_side:  # it takes every parent for the primary key
            remote = (parent, key.parent_columns) if is_forward else (child, key.columns)
            relationship.remote_side = _attributes(*remote)
        arguments = dict(super().render_relationship_arguments(relationship))
        arguments.pop("uselist", None)
        if others := self._overlapping(child, relationship, key.columns):
            arguments["overlaps"] = repr(",".join(others))
        own = self._schema.key_of(table)
        if not is_forward and key.on_delete == "CASCADE":
            is_part = {*key.columns} <= {*own}
            arguments["cascade"] = repr("all, delete-orphan" if is_part else "all")
        elif not is_forward and key.on_delete != "SET NULL":
            arguments["passive_deletes"] = repr("all")  # the database decides, and no child is cut loose
        if not is_forward and {*key.columns} == {*own[:-1]} and (name := self._schema.order_of(table)):
            order = child.get_column_attribute(name)
            arguments["order_by"] = repr(f"{child.name}.{order.name}")
            if order.name == "position" and table.column(order.name).datatype.family is Family.INTEGER:
                self.add_literal_import("sqlalchemy.ext.orderinglist", "ordering_list")
                arguments["collection_class"] = "ordering_list('position', count_from=1)"
        return arguments

    def _through(self, relationship: RelationshipAttribute) -> Mapping[str, Any]:
        link, far = relationship.association_table, relationship.constraint
        assert link and far is not None and relationship.backref
        arguments = {"secondary": f"lambda: {link.name}", "back_populates": repr(relationship.backref.name)}
        if relationship.source is relationship.target:
            model = relationship.source
            for side, constraint in (("primaryjoin", relationship.backref.constraint), ("secondaryjoin", far)):
                assert constraint is not None
                pairs = (
                    (each.parent.name, model.get_column_attribute(each.column.name)) for each in constraint.elements
                )
                terms = (f"({model.name}.{theirs.name} == {link.name}.c[{ours!r}])" for ours, theirs in pairs)
                arguments[side] = f"lambda: {' & '.join(terms)}"
        return arguments

    def _overlapping(
        self, child: ModelClass, relationship: RelationshipAttribute, columns: Collection[str]
    ) -> list[str]:
        """The other relationships that write one of its columns, as those on two keys with a column in common do."""
        others = (
            each
            for each in child.relationships
            if self._is_forward(each) and each.constraint is not relationship.constraint
            if not {*columns}.isdisjoint(self._key(each.constraint)[1].columns)
        )
        return sorted({own.name for each in others for own in (each, each.backref) if own})


def _attributes(model: ModelClass, columns: Collection[str]) -> list[ColumnAttribute]:
    return [model.get_column_attribute(name) for name in columns]
