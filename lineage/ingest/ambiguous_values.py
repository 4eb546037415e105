"""Settling `03/04/2021` and `1,234`: by a setting, or by the other values of the same column."""

import re
from collections.abc import Callable, Collection, Iterable, Mapping
from contextlib import suppress
from dataclasses import dataclass, field
from datetime import datetime
from decimal import Decimal
from typing import TypeVar

import pyarrow as pa
import pyarrow.compute as pc

from lineage.ingest import parse_dates, parse_numbers
from lineage.ingest.text_records import Ambiguous, Unfit
from lineage.model import DataType, Loading

_Value = TypeVar("_Value")

MOMENTS = ("date", "timestamp", "timestamptz")
# Only values that look like this can show a convention, so the others need not be parsed.
_MARK_SIGNS = {parse_numbers.POINT: r"\.[^,]*$|,.*,", parse_numbers.COMMA: r",[^.]*$|\..*\."}
_ORDER_SIGNS = {
    parse_dates.DAY_FIRST: r"^\s*(1[3-9]|[23]\d)[-./, ]+\d",
    parse_dates.MONTH_FIRST: r"^\s*\d\d?[-./, ]+(1[3-9]|[23]\d)\D",
}
_DOTTED = r"^\s*\d\d?\."
_SHORTENED = re.compile(r"-?\d[.,]\d+E\+(1[1-9]|[2-9]\d)")
"""How a spreadsheet saves a whole number of twelve digits or more."""


def is_number(datatype: DataType) -> bool:
    return datatype.is_integer or datatype.is_float or datatype.name == "numeric"


def evidence_in(texts: pa.Array, datatype: DataType, known: set[str]) -> set[str]:
    """The conventions, beyond those known, in which alone some value can be read."""
    if is_number(datatype):
        return {
            mark
            for mark, sign in _MARK_SIGNS.items()
            if mark not in known and _shows(texts, sign, mark, parse_numbers.amounts)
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
        with suppress(Unfit):
            if readings(text).keys() - {parse_numbers.NATIVE} == {convention}:
                return True
    return False


def share_dotted_order(evidence: Collection[set[str]]) -> None:
    """Dots nearly always go with the day first, so any column of a file may confirm that."""
    day_first, month_first = (_order_key(order, True) for order in _ORDER_SIGNS)
    if set().union(*evidence) & {day_first, month_first} == {day_first}:
        for shown in evidence:
            shown.add(day_first)


def _order_key(order: str, is_dotted: bool) -> str:
    """`4/25/2021` says nothing about `03.04.2021`, which a spreadsheet may have left as text."""
    return order.replace("/", ".") if is_dotted else order


@dataclass
class Spelling:
    """How one column of one file writes its numbers and dates."""

    loading: Loading = field(default_factory=Loading)
    evidence: Callable[[], Iterable[str]] = tuple
    """Searches the whole column, so it is called only for a value in doubt."""
    point_is_usual: bool = True
    """False in a file where `1.234` is in doubt too."""
    native: bool = False
    currencies: set[str] = field(default_factory=set)
    """The signs that the column has shown so far."""

    @property
    def reads_plain_numbers(self) -> bool:
        mark = self.loading.decimal_mark
        return self.native or (mark == parse_numbers.POINT if mark else self.point_is_usual)

    def number(self, text: str, datatype: DataType) -> Decimal:
        if not self.native:
            text = self._amount(text, datatype)
        ways = parse_numbers.readings(text)
        mark = parse_numbers.NATIVE if self.native else self.loading.decimal_mark
        if mark in ways:
            return ways[mark]
        if not ways:
            raise Unfit("is not a number")
        if mark:
            raise Unfit(f'is not a number with the decimal mark "{"." if self.native else mark}"')
        is_plain = ways.pop(parse_numbers.NATIVE, None) is not None
        if "." not in text and "," not in text:
            return ways[parse_numbers.POINT]
        if is_plain and self.point_is_usual and not (datatype.is_integer and len(ways) > 1):
            return ways[parse_numbers.POINT]
        doubt = "its mark may separate decimals or thousands"
        return self._settle(ways, set(self.evidence()), doubt, parse_numbers.mark_fix)

    def _amount(self, text: str, datatype: DataType) -> str:
        if datatype.is_integer and _SHORTENED.fullmatch(text):
            fix = "format the spreadsheet's column as a number without decimals, and save it again"
            raise Unfit("is a long number whose last digits a spreadsheet has cut", fix)
        amount, currency = parse_numbers.without_currency(text)
        if currency:
            self.currencies.add(currency)
            if len(self.currencies) > 1:
                fix = "put the currency in a column of its own"
                raise Unfit("is in another currency than a value above it", fix)
        return amount

    def moment(self, text: str) -> datetime:
        date_format = None if self.native else self.loading.date_format
        ways = parse_dates.readings(text, date_format)
        if not ways:
            raise parse_dates.not_a_date(text, date_format, self.loading)
        if len(ways) > 1 and ways[parse_dates.DAY_FIRST] == ways[parse_dates.MONTH_FIRST]:
            return ways[parse_dates.DAY_FIRST]
        evidence, is_dotted = set(self.evidence()), bool(re.match(_DOTTED, text))
        shown = {order for order in _ORDER_SIGNS if _order_key(order, is_dotted) in evidence}
        return self._settle(
            ways, shown, "the day or the month may come first", parse_dates.order_fix
        )

    def _settle(
        self, ways: Mapping[str, _Value], shown: set[str], doubt: str, fix: Callable[[Loading], str]
    ) -> _Value:
        if len(shown) > 1:
            reason = f"is ambiguous: {doubt}, and the column has values of both kinds"
            raise Ambiguous(reason, "write them all one way")
        possible = shown & ways.keys() or ways.keys()
        if len(possible) > 1:
            raise Ambiguous(f"is ambiguous: {doubt}", fix(self.loading))
        return ways[next(iter(possible))]
