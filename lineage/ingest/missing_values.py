"""The texts that stand for NULL, as R, SAS and databases write it."""

import pyarrow as pa
import pyarrow.compute as pc

from lineage.ingest.parse_values import PARSERS
from lineage.ingest.text_records import text_bytes
from lineage.model import DataType, Loading

USUAL = ("NA", "NULL", "\\N", ".")
_PARSED_TYPES = PARSERS.keys() - {"bytea"}
"""In any other, such as `citext`, `NA` may be a value."""


def with_nulls(texts: pa.Array, datatype: DataType | None, loading: Loading) -> pa.Array:
    """The usual ones count only in a type of which they are no value, and there may be padded."""
    is_typed = datatype and datatype.name in _PARSED_TYPES
    nulls = [*(loading.null or ()), *(USUAL if is_typed and loading.null != () else ())]
    if not nulls or not (loading.null or _may_hold_usual(texts)):
        return texts
    bare = pc.utf8_trim_whitespace(texts) if is_typed else texts
    return null_where(pc.is_in(bare, pa.array(nulls)), texts)


def null_where(is_null: pa.Array, texts: pa.Array) -> pa.Array:
    """`if_else` would leave the bytes in place, where `text_bytes` finds them."""
    if not is_null.true_count:
        return texts
    return texts.take(pc.if_else(is_null, None, pa.arange(0, len(texts))))


def _may_hold_usual(texts: pa.Array) -> bool:
    data = text_bytes(texts)
    if b"N" in data or b"." not in data:
        return b"N" in data
    is_padded = b" " in data or b"\t" in data or not data.isascii()
    return is_padded or (pc.min(pc.binary_length(texts)).as_py() or 0) <= 1
