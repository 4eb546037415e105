"""A column of dates or times, for the price of reading a few hundred of them.

Two values that differ only in the digits of their year and their clock are as far apart as those
digits say. So parse_dates.py reads one of them, and Arrow adds the difference. A value whose digits
may be at fault, as in `25:00`, is read itself.
"""

import calendar
import re
from collections.abc import Callable
from datetime import date, time
from functools import cache, reduce
from typing import NamedTuple

import pyarrow as pa
import pyarrow.compute as pc

from lineage.ingest import parse_dates
from lineage.ingest.ambiguous_values import ColumnConventions
from lineage.ingest.value_shapes import Groups, Shapes
from lineage.model import DataType

_FIELDS = ("year", "hour", "minute", "second", "fraction")
_TWO = r"(?:\d\d|(?<!\d)\d(?!\d))"
_DIRECTIVES = {
    "Y": r"(?:(?<!\d)(?P<year>\d{4})|\d{4})",
    **dict.fromkeys("HI", f"(?P<hour>{_TWO})"),
    "M": f"(?P<minute>{_TWO})",
    "S": f"(?P<second>{_TWO})",
    "f": r"(?P<fraction>\d{1,6})",
    "p": "(?P<half>[AP]M)",
    "z": r"(?:Z|[-+][\d:]+)",
    **dict.fromkeys("ymd", _TWO),
    **dict.fromkeys("aAbBZ", "[a-z]+"),
}
_YEAR = re.compile(r"\D*(?:\d\d?\D+){0,2}(?P<year>\d{4})(?:\D+\d\d?){0,2}\D*", re.ASCII)
_PACKED_YEAR = re.compile(r"(?P<year>\d{4})\d{4}", re.ASCII)
_COMMON, _LEAP, _ODD = 0x8F, 0xFF, 0
"""What covers the digits of a value, by its year. No text has such bytes there."""
_SECOND = 1_000_000
_DAY = 86_400 * _SECOND
_REMEMBERED = 100_000


class _Layout(NamedTuple):
    digits: dict[str, range]
    """The bytes of each field."""
    half: str

    def weights(self, field: str) -> dict[int, int]:
        places = self.digits.get(field, ())
        width = 6 if field == "fraction" else len(places)
        return {place: 10 ** (width - nth) for nth, place in enumerate(places, 1)}

    def mask(self, text: str, cover: int) -> bytes:
        covered = set().union(*self.digits.values())
        return bytes(cover * (place in covered) for place in range(len(text.encode())))


def read_all(
    read: Callable[[str], date | time],
    texts: pa.Array,
    datatype: DataType,
    target: pa.DataType,
    spelling: ColumnConventions,
) -> pa.Array:
    """What `read` would give for each text."""
    date_format = "" if spelling.native else spelling.loading.date_format or ""
    read(texts[0].as_py())  # a column of other text may have as many shapes as values
    shapes = Shapes(texts)
    layouts = [_layout(text, datatype, date_format) for text in shapes.examples]
    shifts, covers = _shifts(shapes, layouts, datatype)
    masks = [
        layout.mask(text, cover)
        for layout, text in zip(layouts, shapes.examples, strict=True)
        for cover in (_COMMON, _LEAP, _ODD)
    ]
    groups = Groups(
        shapes.covered(pa.array(masks).take(pc.add(pc.multiply(shapes.of_rows, 3), covers)))
    )
    known = spelling.remembered.setdefault(datatype, {})
    if len(known) > _REMEMBERED:
        known.clear()
    keys = groups.keys.to_pylist()
    if (is_new := pa.array([key not in known for key in keys])).true_count:
        new = Groups(pc.if_else(is_new.take(groups.of_rows), groups.of_rows, None))
        values = pa.array(new.map(read, texts), target)
        values = values.cast(pa.timestamp("us")) if datatype.name == "date" else values
        starts = pc.subtract(values.view(pa.int64()), shifts.take(new.firsts)).to_pylist()
        known.update(zip(groups.keys.filter(is_new).to_pylist(), starts, strict=True))
    moments = pc.add(groups.spread([known[key] for key in keys], pa.int64()), shifts)
    if datatype.name == "date":
        moments = pc.divide(moments, _DAY).cast(pa.int32())
    return moments.view(target)


def _shifts(
    shapes: Shapes, layouts: list[_Layout], datatype: DataType
) -> tuple[pa.Array, pa.Array]:
    """The microseconds that each value's fields add, and which of its three masks it gets."""
    year, hour, minute, second, fraction = (
        shapes.number([layout.weights(field) for layout in layouts]) for field in _FIELDS
    )
    is_odd = [pc.greater(hour, 23), pc.greater(pc.max_element_wise(minute, second), 59)]
    if any(halves := [layout.half for layout in layouts]):
        has_half = shapes.spread([bool(half) for half in halves])
        is_odd.append(pc.and_(has_half, pc.or_(pc.greater(hour, 12), pc.equal(hour, 0))))
        hour = pc.if_else(pc.and_(has_half, pc.equal(hour, 12)), 0, hour)
        hour = pc.add(hour, shapes.spread([12 * (half == "PM") for half in halves]))
    clock = hour
    for factor, part in ((60, minute), (60, second), (_SECOND, fraction)):
        clock = pc.add(pc.multiply(clock, factor), part)
    if datatype.name == "date" or datatype.sizes:
        unit = _DAY if datatype.name == "date" else 10 ** max(6 - datatype.sizes[0], 0)
        is_odd.append(pc.not_equal(pc.multiply(pc.divide(clock, unit), unit), clock))
    year = pc.add(year, shapes.spread([1970 * ("year" not in each.digits) for each in layouts]))
    starts, covers = (by_year.take(year) for by_year in _years())
    return pc.add(starts, clock), pc.if_else(reduce(pc.or_, is_odd), 2, covers)


@cache
def _years() -> tuple[pa.Array, pa.Array]:
    """When each starts, and its mask. A time zone may take the first or the last out of range."""
    starts = pa.array([f"{year:04}-01-01" for year in range(10_000)]).cast(pa.timestamp("us"))
    covers = [2, 2, *(int(calendar.isleap(year)) for year in range(2, 9999)), 2]
    return starts.view(pa.int64()), pa.array(covers)


def _layout(text: str, datatype: DataType, date_format: str) -> _Layout:
    """A field that is not found stays in the text, which is slower but no less right."""
    spaced, found = re.sub(r"\s", " ", text), []
    if datatype.name == "time":
        found = [parse_dates.TIME.fullmatch(spaced)]
    elif not (pattern := _format_pattern(date_format)):
        pass
    elif whole := pattern.fullmatch(spaced):
        found = [whole]
    elif parts := parse_dates.DAY_AND_TIME.fullmatch(spaced):
        found = [parse_dates.TIME.fullmatch(spaced, parts.start(2))] if parts[2] else []
        if not date_format or "%Y" in date_format:
            found.append(_YEAR.fullmatch(parts[1]))
        if not date_format:
            found.append(_PACKED_YEAR.fullmatch(parts[1]))
    digits, half = {}, ""
    for match in filter(None, found):
        half = half or (match.groupdict().get("half") or "").upper()
        for field in filter(match.groupdict().get, _FIELDS):
            start = len(text[: match.start(field)].encode())
            digits[field] = range(start, start + min(len(match[field]), 6))
    return _Layout(digits, half)


@cache
def _format_pattern(date_format: str) -> re.Pattern[str] | None:
    """None for a format in which the fields do not simply add up, as in one with weeks."""
    parts = re.split("%(.)", date_format)
    letters = parts[1::2]
    is_plain = len(_DIRECTIVES.keys() & letters) == len(letters)
    if not is_plain or ("I" in letters) != ("p" in letters) or {"H", "I"} <= set(letters):
        return None
    parts[::2] = (" +".join(map(re.escape, re.split(r"\s+", part))) for part in parts[::2])
    parts[1::2] = map(_DIRECTIVES.get, letters)
    return re.compile("".join(parts), re.IGNORECASE | re.ASCII)
