"""Settling `03/04/2021` and `1,234`: by a setting, or by the other values of the file."""

import re
from collections import defaultdict
from collections.abc import Callable, Collection, Iterable, Mapping
from contextlib import suppress
from dataclasses import dataclass, field, replace
from datetime import datetime
from decimal import Decimal
from functools import cached_property, partial

import pyarrow as pa
import pyarrow.compute as pc

from lineage.ingest import parse_dates, parse_numbers
from lineage.ingest.data_file import DataFile
from lineage.ingest.parse_dates import DAY_FIRST, MONTH_FIRST
from lineage.ingest.parse_numbers import COMMA, NATIVE, POINT
from lineage.ingest.text_records import Ambiguous, BadValue, Records, RecordSource, text_bytes
from lineage.ingest.value_shapes import Shapes
from lineage.model import DataType, Loading

MOMENTS = ("date", "timestamp", "timestamptz")
# Only values that look like this can show a convention, so the others need not be parsed.
_MARK_SIGNS = {POINT: r"\.[^,]*$|,.*,", COMMA: r",[^.]*$|\..*\."}
_ORDER_SIGNS = {
    DAY_FIRST: r"^\s*(1[3-9]|[23]\d)[-./, ]+\d",
    MONTH_FIRST: r"^\s*\d\d?[-./, ]+(1[3-9]|[23]\d)\D",
}
_DOTTED = r"^\s*\d\d?\."
_SHORTENED = re.compile(r"-?\d[.,]\d+E\+(1[1-9]|[2-9]\d)")
"""How a spreadsheet saves a whole number of twelve digits or more."""


def evidence_in(texts: pa.Array, datatype: DataType, known: set[str]) -> set[str]:
    """The conventions, beyond those known, in which alone some value can be read."""
    if not (texts := texts.filter(pc.not_equal(texts, ""))):
        return set()
    if datatype.is_number:
        examples = texts.take(Shapes(texts).firsts)
        return {
            mark
            for mark, sign in _MARK_SIGNS.items()
            if mark not in known and _shows(examples, sign, mark, parse_numbers.amounts)
        }
    dotted = pc.match_substring_regex(texts, _DOTTED)
    groups = {True: texts.filter(dotted), False: texts.filter(pc.invert(dotted))}
    return {
        _order_key(order, is_dotted)
        for is_dotted, group in groups.items()
        for order, sign in _ORDER_SIGNS.items()
        if _order_key(order, is_dotted) not in known
        and _shows(group, sign, order, lambda text: parse_dates.readings(text, None))
    }


def _shows(
    texts: pa.Array, sign: str, convention: str, readings: Callable[[str], Mapping[str, object]]
) -> bool:
    for text in texts.filter(pc.match_substring_regex(texts, sign)).unique().to_pylist():
        with suppress(BadValue):
            if readings(text).keys() - {NATIVE} == {convention}:
                return True
    return False


def _share_dotted_order(evidence: Collection[set[str]]) -> None:
    """Dots nearly always go with the day first, so any column of a file may confirm that."""
    day_first, month_first = (_order_key(order, True) for order in _ORDER_SIGNS)
    if set().union(*evidence) & {day_first, month_first} == {day_first}:
        for shown in evidence:
            shown.add(day_first)


def _order_key(order: str, is_dotted: bool) -> str:
    """`4/25/2021` says nothing about `03.04.2021`, which a spreadsheet may have left as text."""
    return order.replace("/", ".") if is_dotted else order


@dataclass
class ColumnConventions:
    """How one column of one file writes its numbers and dates."""

    loading: Loading = field(default_factory=Loading)
    evidence: Callable[[Collection[str]], set[str]] = lambda possible: set()
    """May search the whole column, so it is called only for a value in doubt."""
    point_is_usual: bool = True
    """False in a file where `1.234` is in doubt too."""
    native: bool = False
    currencies: set[str] = field(default_factory=set)
    """The signs that the column has shown so far."""
    remembered: dict[DataType, dict[bytes, int]] = field(default_factory=dict)
    """What moment_columns.py has worked out for earlier batches."""

    @property
    def reads_plain_numbers(self) -> bool:
        mark = self.loading.decimal_mark
        return self.native or (mark == POINT if mark else self.point_is_usual)

    def number(self, text: str, datatype: DataType) -> tuple[str, Decimal]:
        """Its decimal mark and its value."""
        readings = parse_numbers.readings(text if self.native else self._amount(text, datatype))
        mark = NATIVE if self.native else self.loading.decimal_mark
        if mark and mark in readings:
            return mark, readings[mark]
        if not readings:
            raise BadValue("is not a number")
        if mark:
            raise BadValue(
                f'is not a number with the decimal mark "{"." if self.native else mark}"'
            )
        is_plain = readings.pop(NATIVE, None) is not None
        is_usual = is_plain and self.point_is_usual
        if not {".", ","} & set(text) or (
            is_usual and not (datatype.is_integer and COMMA in readings)
        ):
            return POINT, readings[POINT]
        doubt, fix = (
            "its mark may separate decimals or thousands",
            parse_numbers.mark_fix(self.loading),
        )
        mark = _settle(readings, self.evidence(readings), doubt, fix)
        return mark, readings[mark]

    def _amount(self, text: str, datatype: DataType) -> str:
        if datatype.is_integer and _SHORTENED.fullmatch(text):
            fix = "format the spreadsheet's column as a number without decimals, and save it again"
            raise BadValue("is a long number whose last digits a spreadsheet has cut", fix)
        amount, currency = parse_numbers.without_currency(text)
        if currency:
            if self.currencies - {currency}:
                fix = "put the currency in a column of its own"
                raise BadValue("is in another currency than a value above it", fix)
            self.currencies.add(currency)
        return amount

    def moment(self, text: str) -> datetime:
        date_format = None if self.native else self.loading.date_format
        readings = parse_dates.readings(text, date_format)
        if not readings:
            raise parse_dates.not_a_date(text, date_format, self.loading)
        if len(readings) > 1 and readings[DAY_FIRST] == readings[MONTH_FIRST]:
            return readings[DAY_FIRST]
        is_dotted = bool(re.match(_DOTTED, text))
        evidence = self.evidence([_order_key(order, is_dotted) for order in readings])
        shown = {order for order in _ORDER_SIGNS if _order_key(order, is_dotted) in evidence}
        doubt = "the day or the month may come first"
        return readings[_settle(readings, shown, doubt, parse_dates.order_fix(self.loading))]


def _settle(readings: Mapping[str, object], shown: set[str], doubt: str, fix: str) -> str:
    if len(shown) > 1:
        reason = f"is ambiguous: {doubt}, and the column has values of both kinds"
        raise Ambiguous(reason, "write them all one way")
    possible = shown & readings.keys() or readings.keys()
    if len(possible) > 1:
        raise Ambiguous(f"is ambiguous: {doubt}", fix)
    return next(iter(possible))


class FileConventions:
    """What a whole file shows about how its columns write numbers and dates.

    It is read a second time for a value in doubt that the rows around it do not settle.
    """

    def __init__(
        self, file: DataFile, source: RecordSource, loading: Loading, types: Mapping[int, DataType]
    ) -> None:
        self._file, self._source, self._loading, self._types = file, source, loading, types
        self._numeric = [at for at, datatype in types.items() if datatype.is_number]
        self._points_in_doubt = False
        self._with_points: set[int] = set()
        self._with_fractions: set[int] = set()
        self._columns: defaultdict[int, ColumnConventions] = defaultdict(ColumnConventions)
        self._nearby: dict[int, set[str]] = {}
        # A spreadsheet parts fields with semicolons where the comma is the decimal mark.
        self._expects_commas = source.delimiter == ";"

    def of_column(self, position: int, records: Records) -> ColumnConventions:
        return replace(
            self._columns[position],
            loading=self._loading,
            evidence=partial(self._shown, position, records),
            point_is_usual=not self._points_in_doubt,
            native=position in records.native,
        )

    def _shown(self, position: int, records: Records, possible: Collection[str]) -> set[str]:
        """A later value that denies what one batch showed has the whole column searched."""
        if position not in self._types or not _has_conventions(self._types[position]):
            return set()
        if position not in self._nearby:
            texts = records.columns[position]
            self._nearby[position] = evidence_in(texts, self._types[position], set())
        if self._nearby[position].isdisjoint(possible):
            self._nearby[position] = self.evidence[position]
        return self._nearby[position]

    def observe(self, records: Records) -> None:
        """Call before converting a batch: a decimal comma puts every `1.234` in doubt."""
        if self._loading.decimal_mark or self._points_in_doubt:
            return
        data = {at: text_bytes(records.columns[at]) for at in self._numeric}
        for at, texts in data.items():
            index = _first_comma_style(records.columns[at], texts)
            if index >= 0 and COMMA in self._shown(at, records, _MARK_SIGNS):
                self._points_in_doubt = True
                self._refuse_earlier_points(at, records.lines[index].as_py())
                return
        pointed = {at for at in data.keys() - records.native if b"." in data[at]}
        if self._expects_commas and pointed:
            shown = (evidence_in(records.columns[at], self._types[at], set()) for at in pointed)
            self._expects_commas = not any(POINT in marks for marks in shown)
            self._points_in_doubt = self._expects_commas = self.doubts_points(self._numeric)
        self._points_in_doubt |= any(self._may_part_thousands(at, records) for at in pointed)
        self._with_points |= pointed

    def _may_part_thousands(self, position: int, records: Records) -> bool:
        """Who writes 1.250 for a fraction does not write 987 for a whole number."""
        if position in self._with_fractions or not self._source.delimiter:
            return False
        texts = pc.utf8_trim_whitespace(records.columns[position])
        if re.search(r"\.\d\d?$", texts[0].as_py() or ""):  # which spares most files the rest
            self._with_fractions.add(position)
            return False
        is_grouped = pc.match_substring_regex(texts, r"^-?[1-9]\d{0,2}\.\d{3}$")
        is_small = pc.match_substring_regex(texts, r"^-?[1-9]\d{0,2}$")
        if pc.or_(pc.or_(is_grouped, is_small), pc.equal(texts, "0")).false_count:
            self._with_fractions.add(position)
            return False
        is_padded = pc.and_(is_grouped, pc.ends_with(texts, "0")).true_count
        is_odd = is_small.true_count and (is_padded or self._source.delimiter != ",")
        return bool(is_odd) and not any(POINT in self.evidence[at] for at in self._numeric)

    def doubts_points(self, positions: Iterable[int]) -> bool:
        """Whether the delimiter hints at decimal commas, and none of these columns denies it."""
        return self._expects_commas and not any(POINT in self.evidence[at] for at in positions)

    def _refuse_earlier_points(self, position: int, line: int) -> None:
        for at in sorted(self._with_points):
            if self.evidence[at] != {POINT}:
                names = self._source.names
                raise self._file.fault(
                    f'column "{names[position]}" has the comma as its decimal mark, '
                    f'so the points in column "{names[at]}" above this line are ambiguous',
                    line,
                    parse_numbers.mark_fix(self._loading),
                )

    @cached_property
    def evidence(self) -> Mapping[int, set[str]]:
        """For each column, the conventions that its values show."""
        found = {at: set[str]() for at, to in self._types.items() if _has_conventions(to)}
        for records in self._source.records(self._types):
            for at, shown in found.items():
                shown |= evidence_in(records.columns[at], self._types[at], shown)
        _share_dotted_order([found[at] for at in found if self._types[at].name in MOMENTS])
        return found


def _has_conventions(datatype: DataType) -> bool:
    return datatype.is_number or datatype.name in MOMENTS


def _first_comma_style(texts: pa.Array, data: bytes) -> int:
    """The place of a value with a comma, or else with two points, as `1.234.567`; or -1."""
    if b"," in data:
        return int(pc.index(pc.match_substring(texts, ","), True).as_py())
    if b"." in data and (pc.max(points := pc.count_substring(texts, ".")).as_py() or 0) > 1:
        return int(pc.index(pc.greater(points, 1), True).as_py())
    return -1
