"""From a column of text to a column of its type, with nothing rounded or cut.

Arrow casts a batch whose spelling is plain. In any other, one value of each shape is read, and
Arrow does the same to the others (value_shapes.py).
"""

import json
import re
from collections import Counter
from collections.abc import Callable
from contextlib import suppress
from datetime import date, time
from decimal import InvalidOperation
from functools import partial
from itertools import pairwise
from typing import Any

import pyarrow as pa
import pyarrow.compute as pc

from lineage.ingest import moment_columns, parse_dates, parse_numbers
from lineage.ingest.ambiguous_values import MOMENTS, ColumnConventions
from lineage.ingest.text_records import BadValue, text_bytes
from lineage.ingest.value_shapes import Groups, Shapes, each_distinct
from lineage.model import DataType
from lineage.model.datatype import NUMERIC_PLACES, TEXT
from lineage.model.diagnostics import counted

_Parser = Callable[[pa.Array, DataType, ColumnConventions], pa.Array]
_PROBED = 16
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
_USUAL_INTERVAL = r"^(?:(?P<d>\d{1,8}) days?,? )?(?P<h>\d{1,8}):(?P<m>[0-5]\d):(?P<s>[0-5]\d)$"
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
    try:
        return _convert(texts, datatype, spelling)
    except BadValue as bad:
        convert(texts[: bad.index], datatype, spelling)  # a later check may fail an earlier value
        if not datatype.is_text and texts[bad.index].as_py().strip().lower() in _MISSING:
            bad.fix = "leave the field empty if the value is missing, or give this text as `null`"
        raise


def _convert(texts: pa.Array, datatype: DataType, spelling: ColumnConventions) -> pa.Array:
    if texts.null_count == len(texts):
        return pa.nulls(len(texts), arrow_type(datatype))
    if datatype.name not in PARSERS:
        return _text(texts, datatype)
    with suppress(pa.ArrowInvalid, InvalidOperation):
        if (values := _cast_plain(texts, datatype, spelling)) is not None:
            return values
    texts = pc.utf8_trim_whitespace(texts)
    is_filled = pc.binary_length(texts).cast(pa.bool_()).fill_null(False)
    if not is_filled.false_count:
        return PARSERS[datatype.name](texts, datatype, spelling)
    try:
        values = _convert(texts.filter(is_filled), datatype, spelling)
    except BadValue as bad:
        bad.index = pc.indices_nonzero(is_filled)[bad.index].as_py()
        raise
    places = pc.cumulative_sum(is_filled.cast(pa.int32()), start=-1)
    return values.take(pc.if_else(is_filled, places, None))


def _cast_plain(
    texts: pa.Array, datatype: DataType, spelling: ColumnConventions
) -> pa.Array | None:
    """Arrow also takes hexadecimal and the year 0."""
    target = arrow_type(datatype)
    if datatype.name in MOMENTS:
        if re.match(r"%Y.?%d", spelling.loading.date_format or "") or _is_coarse(datatype):
            return None
        texts[:_PROBED].cast(target)  # a cast goes on after a failure, and each one is slow
        values = texts.cast(target)
        unit = 1 if datatype.name == "date" else 86_400_000_000
        return values if pc.min(values).value >= _FIRST_DAY * unit else None
    if not datatype.is_number:
        return None
    marks = text_bytes(texts).translate(None, b"0123456789-")
    if marks.strip(b".eE+" if datatype.is_float else b"" if datatype.is_integer else b"."):
        return None
    if b"." in marks and not spelling.reads_plain_numbers:
        return None
    if datatype.is_integer:
        return texts.cast(target)
    return (parse_numbers.to_floats if datatype.is_float else parse_numbers.to_exact)(texts, target)


def _is_coarse(datatype: DataType) -> bool:
    return bool(datatype.sizes) and datatype.sizes[0] < 6


def _text(texts: pa.Array, datatype: DataType) -> pa.Array:
    if b"\0" in text_bytes(texts):
        reason = "holds a NUL character, which text cannot"
        _refuse(pc.match_substring(texts, "\0"), reason, "remove it from the file")
    if datatype.name == "char":
        texts = pc.utf8_rtrim(texts, " ")
    if not (datatype.is_text and datatype.sizes):
        return texts
    length = datatype.sizes[0]
    if pc.max(pc.binary_length(texts)).as_py() <= length:
        return texts
    # As in PostgreSQL, only spaces may be cut.
    too_long = pc.greater(pc.utf8_length(pc.utf8_rtrim(texts, " ")), length)
    _refuse(too_long, f"is longer than {counted(length, 'character')}")
    return pc.utf8_slice_codeunits(texts, 0, length)


def _arrays(texts: pa.Array, datatype: DataType, spelling: ColumnConventions) -> pa.Array:
    element = datatype.element or TEXT

    def items_of(text: str) -> list[str | None]:
        try:
            return _items(text, element)
        except (ValueError, RecursionError):
            fix = 'write it as {a,b} or ["a","b"]'
            raise BadValue("is not an array of one dimension", fix) from None

    lists = each_distinct(items_of, texts, pa.list_(pa.string()))
    native = ColumnConventions(spelling.loading, native=element.is_number)
    try:
        items = convert(lists.values, element, native)
    except BadValue as bad:
        index = pc.list_parent_indices(lists)[bad.index].as_py()
        raise BadValue(f"has an element that {bad.reason}", bad.fix, index) from None
    return pa.ListArray.from_arrays(lists.offsets, items)


def _items(text: str, element: DataType) -> list[str | None]:
    """The elements of a JSON array or of PostgreSQL's spelling of one."""
    if text.startswith("["):
        found = loads(text)
        if "\\u" in text or text.count("[") > 1:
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
        value = bare or item[1] or ""
        items.append(
            None if is_null else re.sub(r"\\(.)", r"\1", value) if "\\" in value else value
        )
        at = item.end()
    return items


def _numbers(texts: pa.Array, datatype: DataType, spelling: ColumnConventions) -> pa.Array:
    read = partial(spelling.number, datatype=datatype)
    if datatype.is_integer and b"E+" in text_bytes(texts):  # its exponent may show a cut number
        Groups(pc.if_else(pc.match_substring(texts, "E+"), texts, None)).map(read, texts)
    shapes = Shapes(texts)
    plain = parse_numbers.respelt(texts, shapes, shapes.map(read, texts))
    fit = parse_numbers.to_floats if datatype.is_float else parse_numbers.to_exact
    return fit(plain, arrow_type(datatype))


def _moments(texts: pa.Array, datatype: DataType, spelling: ColumnConventions) -> pa.Array:
    parse = _time if datatype.name == "time" else _moment
    read = partial(parse, datatype=datatype, spelling=spelling)
    return moment_columns.read_all(read, texts, datatype, arrow_type(datatype), spelling)


def _intervals(texts: pa.Array, datatype: DataType, spelling: ColumnConventions) -> pa.Array:
    """Arrow reads those that are as databases and pandas write them."""
    parts = pc.extract_regex(texts, _USUAL_INTERVAL)
    days, hours, minutes, seconds = (
        pc.ascii_lpad(p, 1, "0").cast("int64") for p in parts.flatten()
    )
    total = pc.add(pc.multiply(pc.add(pc.multiply(hours, 60), minutes), 60), seconds)
    numbers = days.cast(pa.string()), pc.multiply(total, 1_000_000).cast(pa.string())
    usual = pc.binary_join_element_wise(
        "0 months", numbers[0], "days", numbers[1], "microseconds", " "
    )
    others = pc.if_else(parts.is_valid(), None, texts)
    return pc.coalesce(usual, each_distinct(parse_dates.to_interval, others, pa.string()))


def _each(parse: Callable[[str], Any]) -> _Parser:
    return lambda texts, to, _: each_distinct(parse, texts, arrow_type(to))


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


def _boolean(text: str) -> bool:
    if text.lower() not in _BOOLEANS:
        raise BadValue("is neither true nor false")
    return _BOOLEANS[text.lower()]


def _json(texts: pa.Array, datatype: DataType, spelling: ColumnConventions) -> pa.Array:
    import msgspec

    skim = msgspec.json.Decoder(msgspec.Raw).decode
    for index, text in enumerate(texts.to_pylist()):
        try:
            skim(text)
        except (ValueError, RecursionError):
            raise BadValue("is not valid JSON", index=index) from None
    if datatype.name == "jsonb" and b"\\u0000" in text_bytes(texts):
        has_nul = pc.match_substring(pc.replace_substring(texts, "\\\\", ""), "\\u0000")
        _refuse(has_nul, "holds a NUL character, which jsonb cannot")
    return texts


def _refuse(is_bad: pa.Array, reason: str, fix: str = "") -> None:
    if is_bad.true_count:
        raise BadValue(reason, fix, pc.index(is_bad, True).as_py())


def _uuids(texts: pa.Array, datatype: DataType, spelling: ColumnConventions) -> pa.Array:
    usual = "-".join(f"[0-9a-f]{{{width}}}" for width in (8, 4, 4, 4, 12))
    texts = pc.ascii_lower(texts)
    if pc.match_substring_regex(texts, f"^{usual}$").false_count:
        digits = pc.replace_substring(pc.ascii_trim(texts, "{}"), "-", "")
        _refuse(pc.invert(pc.match_substring_regex(digits, "^[0-9a-f]{32}$")), "is not a UUID")
        parts = (pc.utf8_slice_codeunits(digits, *cut) for cut in pairwise((0, 8, 12, 16, 20, 32)))
        texts = pc.binary_join_element_wise(*parts, "-")
    return texts


def _bytes(text: str) -> bytes:
    with suppress(ValueError):
        if text.startswith("\\x"):
            return bytes.fromhex(text[2:])
    if "\\" in text:
        raise BadValue("is not binary data", "write it in hexadecimal, such as \\x00ff")
    return text.encode()


PARSERS: dict[str, _Parser] = {
    **dict.fromkeys(("smallint", "integer", "bigint", "numeric"), _numbers),
    **dict.fromkeys(("real", "double precision"), _numbers),
    **dict.fromkeys((*MOMENTS, "time"), _moments),
    **dict.fromkeys(("json", "jsonb"), _json),
    "array": _arrays,
    "boolean": _each(_boolean),
    "interval": _intervals,
    "uuid": _uuids,
    "bytea": _each(_bytes),
}
"""Each takes texts that are trimmed, and neither NULL nor empty."""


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
