"""The row of totals at the foot of a spreadsheet, which would count every value twice."""

import re
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field, replace
from decimal import Context, Decimal, localcontext

import pyarrow as pa

from lineage.runtime.files import numbers
from lineage.runtime.files.datafile import DataFile
from lineage.runtime.files.records import Records

TOTALS_ROW = "TOTALS ROW"

_LABEL = re.compile(
    r"((grand |sub-? ?)?totals?|sum|total général|somme|(gesamt)?(summe|ergebnis)|(ins)?gesamt)"
    r"[\s:]*",
    re.IGNORECASE,
)
_ENOUGH_SIGNS = 3
_FIX = "remove it if it sums the lines above; if it is a record, move it above another one"


def without_totals(file: DataFile, read: Callable[[], Iterator[Records]]) -> Iterator[Records]:
    """What `read` gives, but for a last row that is labelled as a total and holds only sums.

    Raises LineageError for a last row that may be either a total or a record.
    """
    held = None
    for records in read():
        if held and len(records.lines):
            yield held
            held = None
        if len(records.lines) and _LABEL.fullmatch(next(filter(None, _last_row(records)), "")):
            held = records
        else:
            yield records
    if held and _ends_in_totals(file, held, read()):
        columns, dropped = [texts[:-1] for texts in held.columns], {**held.dropped, TOTALS_ROW: 1}
        yield replace(held, columns=columns, lines=held.lines[:-1], dropped=dropped)
    elif held:
        yield held


def _last_row(records: Records) -> list[str]:
    return [(texts[-1].as_py() or "").strip() for texts in records.columns]


@dataclass
class _Sum:
    value: Decimal = Decimal(0)
    terms: int = 0
    rounding: Decimal = Decimal(0)
    """How far off it may be, if the file shows its numbers rounded."""


@dataclass
class _Column:
    """The last row's cell, and what stands above it."""

    cell: str
    has_gaps: bool = False
    sums: dict[str, _Sum] = field(default_factory=dict)
    """By decimal mark."""

    def add(self, texts: pa.Array) -> None:
        self.has_gaps |= bool(texts.null_count)
        if not (marks := _amounts(self.cell)):
            return
        for counted in texts.drop_null().value_counts().to_pylist():
            for mark, number in _amounts(counted["values"]).items():
                if number and mark in marks:
                    total = self.sums.setdefault(mark, _Sum())
                    total.value += number * counted["counts"]
                    total.terms += counted["counts"]
                    total.rounding += _rounding(number) * counted["counts"]

    @property
    def is_sum(self) -> bool:
        """One term proves nothing: a record may well repeat the value above it."""
        return any(
            total.terms > 1 and abs(total.value - shown) <= abs(shown).scaleb(-13)
            for total, shown in self._readings()
        )

    @property
    def is_near_sum(self) -> bool:
        return any(
            abs(total.value - shown) <= total.rounding + _rounding(shown)
            for total, shown in self._readings()
        )

    def _readings(self) -> Iterator[tuple[_Sum, Decimal]]:
        return ((total, _amounts(self.cell)[mark]) for mark, total in self.sums.items())


def _ends_in_totals(file: DataFile, last: Records, batches: Iterator[Records]) -> bool:
    line = last.lines[-1].as_py()
    columns = [_Column(cell) for cell in _last_row(last)]
    label, *filled = (column for column in columns if column.cell)
    rows_above = 0
    with localcontext(Context(prec=100, traps=[])):
        for records in batches:
            above = len(records.lines)
            above -= bool(above) and records.lines[-1].as_py() == line
            rows_above += above
            for column, texts in zip(columns, records.columns, strict=True):
                column.add(texts[:above])
        new_gaps = sum(not column.cell and not column.has_gaps for column in columns)
        # A third record may well be numbered 3, so a few digits that agree prove nothing.
        signs = new_gaps + sum(map(len, {_significant_digits(column.cell) for column in filled}))
        may_be_chance = signs < _ENOUGH_SIGNS and label.cell.isalpha()  # `Total:` is no name
        if filled and not may_be_chance and all(column.is_sum for column in filled):
            return True
        has_sums = any(column.is_sum or column.is_near_sum for column in filled)
    if has_sums or (filled and new_gaps and rows_above):
        message = f'this line, labelled "{label.cell}", may be a row of totals or a record'
        raise file.fault(message, line, _FIX)
    return False


def _amounts(text: str) -> dict[str, Decimal]:
    return {mark: number for mark, number in numbers.amounts(text).items() if number.is_finite()}


def _significant_digits(text: str) -> str:
    return re.sub(r"\D", "", text).strip("0")


def _rounding(number: Decimal) -> Decimal:
    places = -int(number.as_tuple().exponent)
    return Decimal("0.5").scaleb(-places) if places > 0 else Decimal(0)
