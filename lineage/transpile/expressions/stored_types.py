"""How PostgreSQL's types are held, under DuckDB's names."""

from lineage.model import DataType
from lineage.model.datatype import NUMERIC_PLACES
from lineage.sql.types.coercion import places_of
from lineage.transpile.quoting import quoted_name

_WIDEST = 38

_NAMES = {
    **dict.fromkeys(("char", "text", "unknown", "varchar", "name"), "VARCHAR"),
    "bytea": "BLOB",
    "double precision": "DOUBLE",
    "hll": "BIGINT[]",
    "hll_hashval": "BIGINT",
    "jsonb": "JSON",
    "real": "FLOAT",
}


def scale_of(datatype: DataType | None) -> int:
    """The decimal places that are kept for a number of this type."""
    if datatype and datatype.name == "numeric" and datatype.sizes and datatype.sizes[0] <= _WIDEST:
        return (*datatype.sizes, 0)[1]
    places = places_of(datatype)
    return min(places[1], NUMERIC_PLACES) if places else NUMERIC_PLACES


def decimal(scale: int) -> str:
    return f"DECIMAL({_WIDEST}, {scale})"


def type_sql(datatype: DataType | None) -> str:
    if not datatype:
        return "VARCHAR"
    if datatype.name == "array":
        return f"{type_sql(datatype.element)}[]"
    if datatype.name == "numeric":
        width = min(datatype.sizes[0], _WIDEST) if datatype.sizes else _WIDEST
        return f"DECIMAL({width}, {scale_of(datatype)})"
    if datatype.fields:
        fields = (f"{quoted_name(name)} {type_sql(kind)}" for name, kind in datatype.fields)
        return f"STRUCT({', '.join(fields)})"
    is_word = datatype.name.isalnum()
    return _NAMES.get(datatype.name) or (
        datatype.name.upper() if is_word else quoted_name(datatype.name)
    )
