"""Spark's types, from PySpark's."""

from dataclasses import replace

from pyspark.sql import types

from unjoin.schema import Column, DataType, Family

_PLAIN = {
    **{name: DataType(Family(name)) for name in ("boolean", "date", "time", "variant", "char", "varchar", "decimal")},
    "byte": DataType(Family.INTEGER, bits=8),
    "short": DataType(Family.INTEGER, bits=16),
    "integer": DataType(Family.INTEGER, bits=32),
    "long": DataType(Family.INTEGER, bits=64),
    "float": DataType(Family.FLOAT, bits=32),
    "double": DataType(Family.FLOAT, bits=64),
    "string": DataType(Family.TEXT),
    "binary": DataType(Family.BLOB),
    "timestamp": DataType(Family.TIMESTAMP, time_zone=True),
    "timestamp_ntz": DataType(Family.TIMESTAMP),
    "daytimeinterval": DataType(Family.INTERVAL),
}


def column_of(field: types.StructField) -> Column:
    own = datatype(field.dataType)
    default, comment = field.metadata.get("CURRENT_DEFAULT"), field.metadata.get("comment")
    return Column.of(field.name, own, not_null=not field.nullable, default=default, comment=comment)


def datatype(declared: types.DataType) -> DataType:
    text = declared.simpleString()
    match declared:
        case types.ArrayType():
            return DataType(Family.ARRAY, "", text, element=datatype(declared.elementType))
        case types.MapType():
            entry = (("key", datatype(declared.keyType)), ("value", datatype(declared.valueType)))
            return DataType(Family.MAP, "map", text, fields=entry)
        case types.StructType():
            fields = tuple((field.name, datatype(field.dataType)) for field in declared)
            return DataType(Family.STRUCT, "struct", text, fields=fields)
        case types.UserDefinedType():
            return DataType(Family.OTHER, "udt", text)
    collation = getattr(declared, "collation", None)
    return replace(
        _PLAIN.get(declared.typeName(), DataType(Family.OTHER)),
        name=text.partition("(")[0].partition(" collate")[0],
        text=text,
        length=getattr(declared, "length", None),
        precision=getattr(declared, "precision", None),
        scale=getattr(declared, "scale", None),
        collation=None if collation == "UTF8_BINARY" else collation,
    )
