"""Arrow batches as PostgreSQL's COPY reads them. A reader never imports this, nor pyarrow."""

import pyarrow as pa
import pyarrow.compute as pc
from pyarrow import csv
from sqlglot import exp, parse_one

_TYPES = (
    (pa.types.is_boolean, "boolean"),
    (pa.types.is_int16, "smallint"),
    (pa.types.is_int32, "integer"),
    (pa.types.is_integer, "bigint"),
    (pa.types.is_float32, "real"),
    (pa.types.is_floating, "double precision"),
    (pa.types.is_decimal, "numeric"),
    (pa.types.is_date, "date"),
    (pa.types.is_time, "time"),
    (lambda kind: pa.types.is_timestamp(kind) and kind.tz, "timestamptz"),
    (pa.types.is_timestamp, "timestamp"),
    (pa.types.is_binary, "bytea"),
)


def staging(table: str, schema: pa.Schema) -> str:
    """The statement that creates a table to copy into."""
    columns = (
        f"{exp.to_identifier(field.name, quoted=True).sql('postgres')} {_type(field.type)}"
        for field in schema
    )
    return f"CREATE TEMPORARY TABLE {table} ({', '.join(columns)})"


def only_copies(query: str, schema: pa.Schema) -> bool:
    """Whether a query of the batches gives their rows as they are, but for casts."""
    tree = parse_one(query, "postgres")
    if (
        not isinstance(tree, exp.Select)
        or len([*tree.find_all(exp.Select, exp.Where, exp.Join)]) > 1
    ):
        return False
    values = (output.unalias() for output in tree.selects)
    bare = (value.this if isinstance(value, exp.Cast) else value for value in values)
    return [isinstance(value, exp.Column) and value.name for value in bare] == list(schema.names)


def as_csv(batch: pa.RecordBatch) -> memoryview:
    """Text is quoted and NULL is not, which is how COPY tells an empty text from none."""
    sink = pa.BufferOutputStream()
    plain = pa.record_batch([_plain(column) for column in batch.columns], batch.schema.names)
    csv.write_csv(plain, sink, csv.WriteOptions(include_header=False))
    return memoryview(sink.getvalue()).cast("B")


def _type(kind: pa.DataType) -> str:
    if pa.types.is_list(kind):
        return f"{_type(kind.value_type)}[]"
    return next((name for matches, name in _TYPES if matches(kind)), "text")


def _plain(column: pa.Array) -> pa.Array:
    if pa.types.is_list(column.type):
        return _array_text(column)
    if pa.types.is_decimal(column.type) and column.type.scale > 0:
        return _without_padding(column.cast(pa.string()))
    if pa.types.is_binary(column.type):
        spelt = [None if value is None else f"\\x{value.hex()}" for value in column.to_pylist()]
        return pa.array(spelt, pa.string())
    return column


def _without_padding(numbers: pa.Array) -> pa.Array:
    """Arrow pads every number to one scale, and a plain `numeric` would keep the zeros."""
    tiny = pc.if_else(pc.match_substring(numbers, "E"), numbers, None)  # as 1.500E-7 and 0E-20
    tiny = pc.replace_substring_regex(tiny, r"^(0)E.*|\.?0*(E)", r"\1\2")
    return pc.coalesce(tiny, pc.ascii_rtrim(pc.ascii_rtrim(numbers, "0"), "."))


def _array_text(column: pa.ListArray) -> pa.Array:
    elements = _plain(column.values).cast(pa.string())
    if not pa.types.is_list(column.type.value_type):
        escaped = pc.replace_substring_regex(elements, r'(["\\])', r"\\\1")
        elements = pc.binary_join_element_wise('"', escaped, '"', "")
    lists = pa.ListArray.from_arrays(column.offsets, elements.fill_null("NULL"))
    joined = pc.binary_join_element_wise("{", pc.binary_join(lists, ","), "}", "")
    return pc.if_else(column.is_valid(), joined, None)
