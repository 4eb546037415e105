"""Settling `03/04/2021` and `1,234`: by a setting, or by the other values of the same column."""

from collections.abc import Callable, Iterable, Mapping
from contextlib import suppress
from dataclasses import dataclass, field
from datetime import datetime
from decimal import Decimal
from typing import TypeVar

import pyarrow as pa
import pyarrow.compute as pc

from lineage.model import DataType, Loading
from lineage.runtime.files import dates, numbers
from lineage.runtime.files.unfit import Ambiguous, Unfit

_Value = TypeVar("_Value")

MOMENTS = ("date", "timestamp", "timestamptz")
# Only values that look like this can show a convention, so the others need not be parsed.
_MARK_SIGNS = {numbers.POINT: r"\.[^,]*$|,.*,", numbers.COMMA: r",[^.]*$|\..*\."}
_ORDER_SIGNS = {
    dates.DAY_FIRST: r"^\s*(1[3-9]|[23]\d)[-./, ]+\d",
    dates.MONTH_FIRST: r"^\s*\d\d?[-./, ]+(1[3-9]|[23]\d)\D",
}


def is_number(datatype: DataType) -> bool:
    return datatype.is_integer or datatype.is_float or datatype.name == "numeric"


def evidence_in(texts: pa.Array, datatype: DataType, known: set[str]) -> set[str]:
    """The conventions, beyond those known, in which alone some value can be read."""
    numeric = is_number(datatype)
    found = set()
    for convention, sign in (_MARK_SIGNS if numeric else _ORDER_SIGNS).items():
        if convention in known:
            continue
        for text in texts.filter(pc.match_substring_regex(texts, sign)).unique().to_pylist():
            with suppress(Unfit):
                ways = numbers.readings(text.strip()) if numeric else dates.readings(text, None)
                if ways.keys() - {numbers.NATIVE} == {convention}:
                    found.add(convention)
                    break
    return found


@dataclass
class Spelling:
    """How one column of one file writes its numbers and dates."""

    loading: Loading = field(default_factory=Loading)
    evidence: Callable[[], Iterable[str]] = tuple
    """Searches the whole column, so it is called only for a value in doubt."""
    point_is_usual: bool = True
    """False once the file has shown a decimal comma, which puts `1.234` in doubt too."""
    native: bool = False

    @property
    def reads_plain_numbers(self) -> bool:
        mark = self.loading.decimal_mark
        return self.native or (mark == numbers.POINT if mark else self.point_is_usual)

    def number(self, text: str, datatype: DataType) -> Decimal:
        ways = numbers.readings(text)
        mark = numbers.NATIVE if self.native else self.loading.decimal_mark
        if mark in ways:
            return ways[mark]
        if not ways:
            raise Unfit("is not a number")
        if mark:
            raise Unfit(f'is not a number with the decimal mark "{"." if self.native else mark}"')
        is_plain = ways.pop(numbers.NATIVE, None) is not None
        if "." not in text and "," not in text:
            return ways[numbers.POINT]
        if is_plain and self.point_is_usual and not (datatype.is_integer and len(ways) > 1):
            return ways[numbers.POINT]
        return self._settle(ways, "its mark may separate decimals or thousands", numbers.mark_fix)

    def moment(self, text: str) -> datetime:
        date_format = None if self.native else self.loading.date_format
        ways = dates.readings(text, date_format)
        if not ways:
            raise dates.not_a_date(text, date_format, self.loading)
        if len(ways) > 1 and ways[dates.DAY_FIRST] == ways[dates.MONTH_FIRST]:
            return ways[dates.DAY_FIRST]
        return self._settle(ways, "the day or the month may come first", dates.order_fix)

    def _settle(
        self, ways: Mapping[str, _Value], doubt: str, fix: Callable[[Loading], str]
    ) -> _Value:
        shown = set(self.evidence())
        if len(shown) > 1:
            reason = f"is ambiguous: {doubt}, and the column has values of both kinds"
            raise Ambiguous(reason, "write them all one way")
        possible = shown & ways.keys() or ways.keys()
        if len(possible) > 1:
            raise Ambiguous(f"is ambiguous: {doubt}", fix(self.loading))
        return ways[next(iter(possible))]
