"""Between sqlglot's types and the model's."""

import re
from functools import cache

from sqlglot import exp
from sqlglot.errors import SqlglotError

from lineage.model import DataType, array_of

_NAMES = {
    exp.DType.BIGSERIAL: "bigint",
    exp.DType.BPCHAR: "char",
    exp.DType.DATETIME: "timestamp",
    exp.DType.DECIMAL: "numeric",
    exp.DType.DOUBLE: "double precision",
    exp.DType.FLOAT: "real",
    exp.DType.INT: "integer",
    exp.DType.NVARCHAR: "varchar",
    exp.DType.SERIAL: "integer",
    exp.DType.SMALLSERIAL: "smallint",
    exp.DType.TIMESTAMPNTZ: "timestamp",
    exp.DType.VARBINARY: "bytea",
}
_BITS_OF_REAL = 24
_SIZE = re.compile("[0-9]{1,20}")


def from_sqlglot(node: exp.DataType) -> DataType:
    """The model's type for a parsed one."""
    if node.this == exp.DType.ARRAY:
        return array_of(from_sqlglot(node.expressions[0]) if node.expressions else None)
    if node.this == exp.DType.STRUCT:
        members = [(field.name, field.args.get("kind")) for field in node.expressions]
        fields = tuple((name, kind and from_sqlglot(kind)) for name, kind in members)
        texts = tuple((one.name, text) for one in node.expressions if (text := _description(one)))
        return DataType("record", fields=fields, descriptions=texts)
    if node.this == exp.DType.USERDEFINED:
        kind = node.args["kind"]
        name = kind if isinstance(kind, str) else ".".join(_names(kind))
        return DataType(name.removeprefix("public.").removeprefix("pg_catalog."))
    if isinstance(node.this, exp.Interval):
        return DataType("interval")
    if not isinstance(node.this, exp.DType):
        return DataType(str(node.this).lower())
    sizes = tuple(int(size.name) for size in node.expressions if _SIZE.fullmatch(size.name))
    if node.this == exp.DType.DOUBLE and sizes:
        return DataType("real" if sizes[0] <= _BITS_OF_REAL else "double precision")
    if node.this in (exp.DType.CHAR, exp.DType.NCHAR):
        return DataType("char", sizes or (1,))
    return DataType(_NAMES.get(node.this) or node.this.value.lower(), sizes)


def _description(field: exp.Expr) -> str:
    """From `COMMENT 'text'` or `OPTIONS (description = 'text')`."""
    constraints: list[exp.Expr] = field.args.get("constraints") or []
    for constraint in constraints:
        for node in constraint.find_all(exp.CommentColumnConstraint, exp.Property):
            if isinstance(node, exp.CommentColumnConstraint):
                return node.name
            if node.name.lower() == "description":
                return node.text("value")
    return ""


def _names(kind: exp.Expr) -> list[str]:
    return [part.name for part in (kind.parts if isinstance(kind, exp.Dot) else [kind])]


def to_sqlglot(datatype: DataType) -> exp.DataType:
    """A new sqlglot node for a type, as PostgreSQL means it."""
    if datatype.name == "array":
        element = to_sqlglot(datatype.element or DataType("text"))
        return exp.DataType(this=exp.DType.ARRAY, expressions=[element], nested=True)
    if datatype.name == "char" and not datatype.sizes:
        return exp.DataType(this=exp.DType.BPCHAR)
    return _parsed(str(datatype)).copy()


@cache
def _parsed(text: str) -> exp.DataType:
    try:
        return exp.DataType.build(text, dialect="postgres", udt=True)
    except SqlglotError:
        return exp.DataType(this=exp.DType.USERDEFINED, kind=exp.to_identifier(text, quoted=True))
