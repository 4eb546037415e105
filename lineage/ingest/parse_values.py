"""From a column of text to a column of its type, with nothing rounded or cut.

Arrow casts a batch whose spelling is plain. Any other batch is read one distinct value at a time.
"""

import json
import re
from collections import Counter
from collections.abc import Callable
from contextlib import suppress
from datetime import date, time
from itertools import accumulate
from typing import Any
from uuid import UUID

import pyarrow as pa
import pyarrow.compute as pc

from lineage.ingest import parse_dates, parse_numbers
from lineage.ingest.ambiguous_values import MOMENTS, ColumnConventions
from lineage.ingest.text_records import BadValue, text_bytes
from lineage.model import DataType
from lineage.model.datatype import NUMERIC_PLACES, TEXT
from lineage.model.diagnostics import counted

_FIRST_DAY = (date.min - date(1970, 1, 1)).days
_ARROW_TYPES = {
    "smallint": pa.int16(),
    "integer": pa.int32(),
    "bigint": pa.int64(),
    "real": pa.float32(),
    "double precision": pa.float64(),
    "boolean": pa.bool_(),
    "date": pa.date32(),
    "time": pa.time64("us"),
    "timestamp": pa.timestamp("us"),
    "timestamptz": pa.timestamp("us", "UTC"),
    "bytea": pa.binary(),
}
_BOOLEANS = {
    **dict.fromkeys(("t", "tr", "tru", "true", "y", "ye", "yes", "on", "1"), True),
    **dict.fromkeys(("f", "fa", "fal", "fals", "false", "n", "no", "of", "off", "0"), False),
    # As a German or a French spreadsheet saves them.
    **dict.fromkeys(("wahr", "vrai"), True),
    **dict.fromkeys(("falsch", "faux"), False),
}
_MISSING = ("na", "n/a", "#n/a", "null", "none", ".", "-", "\\n")
"""What R, SAS, spreadsheets and databases write for no value."""
_ARRAY_ITEM = re.compile(r'\s*+(?:"((?:[^"\\]|\\.)*+)"\s*|((?:[^"\\{},]|\\.)++))(?:,(?!$)|$)', re.S)


def arrow_type(datatype: DataType) -> pa.DataType:
    if datatype.name == "array":
        return pa.list_(arrow_type(datatype.element or TEXT))
    if datatype.name == "numeric":
        precision, scale = (*datatype.sizes, 0)[:2] if datatype.sizes else (38, NUMERIC_PLACES)
        if precision <= 38:
            return pa.decimal128(precision, scale)
        return pa.decimal256(min(precision, 76), min(scale, 76))
    return _ARROW_TYPES.get(datatype.name, pa.string())


def convert(texts: pa.Array, datatype: DataType, spelling: ColumnConventions) -> pa.Array:
    """Raises BadValue for the first value that does not fit."""
    if texts.null_count == len(texts):
        return pa.nulls(len(texts), arrow_type(datatype))
    if datatype.name == "array":
        return _arrays(texts, datatype.element or TEXT, spelling)
    if datatype.name not in _PARSERS:
        return _text(texts, datatype)
    with suppress(pa.ArrowInvalid):
        if (values := _cast_plain(texts, datatype, spelling)) is not None:
            return values
    parse = _PARSERS[datatype.name]
    distinct = texts.dictionary_encode()
    parsed = []
    for text in distinct.dictionary.to_pylist():
        try:
            parsed.append(parse(bare, datatype, spelling) if (bare := text.strip()) else None)
        except BadValue as bad:
            bad.index = pc.index(texts, text).as_py()
            if text.strip().lower() in _MISSING:
                bad.fix = "leave the field empty if the value is missing"
            raise
    return pa.array(parsed, arrow_type(datatype)).take(distinct.indices)


def _cast_plain(
    texts: pa.Array, datatype: DataType, spelling: ColumnConventions
) -> pa.Array | None:
    """Arrow also takes hexadecimal and the year 0, and lets floats and decimals overflow."""
    target = arrow_type(datatype)
    if datatype.name in MOMENTS:
        if re.match(r"%Y.?%d", spelling.loading.date_format or "") or _is_coarse(datatype):
            return None
        values = texts.cast(target)
        unit = 1 if datatype.name == "date" else 86_400_000_000
        return values if pc.min(values).value >= _FIRST_DAY * unit else None
    if not datatype.is_number:
        return None
    marks = text_bytes(texts).translate(None, b"0123456789-")
    if marks.strip(b".eE+" if datatype.is_float else b"."):
        return None
    if b"." in marks and not spelling.reads_plain_numbers:
        return None
    if not datatype.is_integer and _may_overflow(texts, target, bool(marks.strip(b"."))):
        return None
    return texts.cast(target)


def _may_overflow(texts: pa.Array, target: pa.DataType, has_exponents: bool) -> bool:
    longest = pc.max(pc.binary_length(texts)).as_py()
    if pa.types.is_floating(target):
        if not has_exponents:
            return bool(longest > 38)
        safe = r"^-?\d{1,24}(\.\d{0,24})?$|^-?[1-9](\.\d*)?[eE][-+]?[012]?\d$"
    elif longest + target.scale <= 38:
        return False
    else:
        safe = rf"^-?\d{{0,{max(38 - target.scale, 0)}}}(\.\d{{0,{target.scale}}})?$"
    return bool(pc.match_substring_regex(texts, safe).false_count)


def _is_coarse(datatype: DataType) -> bool:
    return bool(datatype.sizes) and datatype.sizes[0] < 6


def _text(texts: pa.Array, datatype: DataType) -> pa.Array:
    if b"\0" in text_bytes(texts):
        index = pc.index(pc.match_substring(texts, "\0"), True).as_py()
        raise BadValue("holds a NUL character, which text cannot", "remove it from the file", index)
    if datatype.name == "char":
        texts = pc.utf8_rtrim(texts, " ")
    if not (datatype.is_text and datatype.sizes):
        return texts
    length = datatype.sizes[0]
    if pc.max(pc.binary_length(texts)).as_py() <= length:
        return texts
    # As in PostgreSQL, only spaces may be cut.
    too_long = pc.greater(pc.utf8_length(pc.utf8_rtrim(texts, " ")), length)
    if too_long.true_count:
        reason = f"is longer than {counted(length, 'character')}"
        raise BadValue(reason, index=pc.index(too_long, True).as_py())
    return pc.utf8_slice_codeunits(texts, 0, length)


def _arrays(texts: pa.Array, element: DataType, spelling: ColumnConventions) -> pa.Array:
    rows: list[list[str | None] | None] = []
    for index, text in enumerate(texts.to_pylist()):
        try:
            rows.append(_items(text.strip(), element) if text and text.strip() else None)
        except (ValueError, RecursionError):
            fix = 'write it as {a,b} or ["a","b"]'
            raise BadValue("is not an array of one dimension", fix, index) from None
    lists = pa.array(rows, pa.list_(pa.string()))
    native = ColumnConventions(spelling.loading, native=element.is_number)
    try:
        items = convert(lists.values, element, native)
    except BadValue as bad:
        ends = accumulate(len(row or ()) for row in rows)
        index = next(index for index, end in enumerate(ends) if bad.index < end)
        raise BadValue(f"has an element that {bad.reason}", bad.fix, index) from None
    return pa.ListArray.from_arrays(lists.offsets, items, mask=lists.is_null())


def _items(text: str, element: DataType) -> list[str | None]:
    """The elements of a JSON array or of PostgreSQL's spelling of one."""
    if text.startswith("["):
        found = loads(text)
        dumps(found).encode()
        if element.name in ("json", "jsonb"):
            return [None if item is None else dumps(item) for item in found]
        return list(map(as_text, found))
    if text[0] + text[-1] != "{}":
        raise ValueError(text)
    body, at, items = text[1:-1].strip(), 0, list[str | None]()
    while at < len(body):
        if not (item := _ARRAY_ITEM.match(body, at)):
            raise ValueError(text)
        bare = item[2] and item[2].strip()
        is_null = bare and bare.upper() == "NULL"
        items.append(None if is_null else re.sub(r"\\(.)", r"\1", bare or item[1] or ""))
        at = item.end()
    return items


def _decimal(text: str, datatype: DataType, spelling: ColumnConventions) -> Any:
    target = arrow_type(datatype)
    return parse_numbers.to_decimal(spelling.number(text, datatype), target.precision, target.scale)


def _moment(text: str, datatype: DataType, spelling: ColumnConventions) -> Any:
    moment = spelling.moment(text)
    _check_fraction(moment.time(), datatype)
    return parse_dates.to_moment(moment, datatype)


def _time(text: str, datatype: DataType, spelling: ColumnConventions) -> time:
    clock = parse_dates.to_time(text)
    if clock.utcoffset():
        raise BadValue("has a time zone, which would be cut")
    _check_fraction(clock, datatype)
    return clock.replace(tzinfo=None)


def _check_fraction(clock: time, datatype: DataType) -> None:
    if _is_coarse(datatype) and clock.microsecond % 10 ** (6 - datatype.sizes[0]):
        raise BadValue("has a finer fraction of a second than the type, and would be rounded")


def _boolean(text: str, datatype: DataType, spelling: ColumnConventions) -> bool:
    if text.lower() not in _BOOLEANS:
        raise BadValue("is neither true nor false")
    return _BOOLEANS[text.lower()]


def _json(text: str, datatype: DataType, spelling: ColumnConventions) -> str:
    def refuse(constant: str) -> None:
        raise ValueError(constant)

    try:
        value = json.loads(text, parse_constant=refuse, parse_int=str, parse_float=str)
        if "\\u" in text:
            plain = json.dumps(value, ensure_ascii=False).encode()
            if datatype.name == "jsonb" and b"\\u0000" in plain.replace(b"\\\\", b""):
                raise BadValue("holds a NUL character, which jsonb cannot")
    except (ValueError, RecursionError):
        raise BadValue("is not valid JSON") from None
    return text


def _uuid(text: str, datatype: DataType, spelling: ColumnConventions) -> str:
    if not re.fullmatch(r"[0-9a-fA-F]{32}", text.strip("{}").replace("-", "")):
        raise BadValue("is not a UUID")
    return str(UUID(text))


def _bytes(text: str, datatype: DataType, spelling: ColumnConventions) -> bytes:
    with suppress(ValueError):
        if text.startswith("\\x"):
            return bytes.fromhex(text[2:])
    if "\\" in text:
        raise BadValue("is not binary data", "write it in hexadecimal, such as \\x00ff")
    return text.encode()


_PARSERS: dict[str, Callable[[str, DataType, ColumnConventions], Any]] = {
    **dict.fromkeys(
        ("smallint", "integer", "bigint"),
        lambda text, to, spelling: parse_numbers.to_integer(spelling.number(text, to), to),
    ),
    **dict.fromkeys(
        ("real", "double precision"),
        lambda text, to, spelling: parse_numbers.to_float(spelling.number(text, to), to),
    ),
    **dict.fromkeys(MOMENTS, _moment),
    "numeric": _decimal,
    "time": _time,
    "boolean": _boolean,
    "json": _json,
    "jsonb": _json,
    "interval": lambda text, to, spelling: parse_dates.to_interval(text),
    "uuid": _uuid,
    "bytea": _bytes,
}


class Number(str):
    """A JSON number, as written."""


class RepeatedKey(ValueError):
    pass


def _object(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
    found = dict(pairs)
    if len(found) < len(pairs):
        raise RepeatedKey(Counter(key for key, _ in pairs).most_common(1)[0][0])
    return found


loads = json.JSONDecoder(
    parse_float=Number, parse_int=Number, parse_constant=Number, object_pairs_hook=_object
).decode
_dump_plain = json.JSONEncoder(ensure_ascii=False, default=str).encode


def dumps(value: Any) -> str:
    if isinstance(value, Number):
        return str(value)
    if isinstance(value, dict):
        members = (f"{_dump_plain(str(key))}:{dumps(item)}" for key, item in value.items())
        return "{" + ",".join(members) + "}"
    if isinstance(value, list | tuple):
        return "[" + ",".join(map(dumps, value)) + "]"
    return _dump_plain(value)


def as_text(value: Any) -> str | None:
    """A string or a number as it is, and anything else as JSON."""
    return value if value is None or isinstance(value, str) else dumps(value)
