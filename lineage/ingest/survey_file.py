"""What a whole file shows about the spelling of its columns."""

from collections import defaultdict
from collections.abc import Iterable, Mapping
from functools import cached_property

import pyarrow as pa
import pyarrow.compute as pc

from lineage.ingest import parse_numbers
from lineage.ingest.ambiguous_values import (
    MOMENTS,
    Spelling,
    evidence_in,
    is_number,
    share_dotted_order,
)
from lineage.ingest.data_file import DataFile
from lineage.ingest.delimited import Delimited
from lineage.ingest.text_records import Records, Source, text_bytes
from lineage.model import DataType, Loading


class Survey:
    """A clean file is read once. The first value in doubt has it read a second time."""

    def __init__(
        self, file: DataFile, source: Source, loading: Loading, types: Mapping[int, DataType]
    ) -> None:
        self._file, self._source, self._loading, self._types = file, source, loading, types
        self._numeric = [at for at, datatype in types.items() if is_number(datatype)]
        self._points_in_doubt = False
        self._with_points: set[int] = set()
        self._with_fractions: set[int] = set()
        self._currencies: defaultdict[int, set[str]] = defaultdict(set)
        # A spreadsheet parts fields with semicolons where the comma is the decimal mark.
        self._expects_commas = isinstance(source, Delimited) and source.delimiter == ";"

    def spelling(self, position: int, records: Records) -> Spelling:
        return Spelling(
            self._loading,
            lambda: self.evidence.get(position, ()),
            point_is_usual=not self._points_in_doubt,
            native=position in records.native,
            currencies=self._currencies[position],
        )

    def notice(self, records: Records) -> None:
        """Call before converting a batch: a decimal comma puts every `1.234` in doubt."""
        if self._loading.decimal_mark or self._points_in_doubt:
            return
        data = {at: text_bytes(records.columns[at]) for at in self._numeric}
        for at, texts in data.items():
            index = _first_comma_style(records.columns[at], texts)
            if index >= 0 and parse_numbers.COMMA in self.evidence[at]:
                self._points_in_doubt = True
                self._refuse_earlier_points(at, records.lines[index].as_py())
                return
        pointed = {at for at in data.keys() - records.native if b"." in data[at]}
        if self._expects_commas and pointed:
            shown = (evidence_in(records.columns[at], self._types[at], set()) for at in pointed)
            self._expects_commas = not any(parse_numbers.POINT in marks for marks in shown)
            self._points_in_doubt = self._expects_commas = self.doubts_points(self._numeric)
        self._points_in_doubt |= any(self._may_part_thousands(at, records) for at in pointed)
        self._with_points |= pointed

    def _may_part_thousands(self, position: int, records: Records) -> bool:
        """Who writes 1.250 for a fraction does not write 987 for a whole number."""
        if position in self._with_fractions or not isinstance(self._source, Delimited):
            return False
        texts = pc.utf8_trim_whitespace(records.columns[position])
        is_grouped = pc.match_substring_regex(texts, r"^-?[1-9]\d{0,2}\.\d{3}$")
        is_small = pc.match_substring_regex(texts, r"^-?[1-9]\d{0,2}$")
        if pc.or_(pc.or_(is_grouped, is_small), pc.equal(texts, "0")).false_count:
            self._with_fractions.add(position)
            return False
        is_padded = pc.and_(is_grouped, pc.ends_with(texts, "0")).true_count
        is_odd = is_small.true_count and (is_padded or self._source.delimiter != ",")
        return bool(is_odd) and not any(
            parse_numbers.POINT in self.evidence[at] for at in self._numeric
        )

    def doubts_points(self, positions: Iterable[int]) -> bool:
        """Whether the delimiter hints at decimal commas, and none of these columns denies it."""
        return self._expects_commas and not any(
            parse_numbers.POINT in self.evidence[at] for at in positions
        )

    def _refuse_earlier_points(self, position: int, line: int) -> None:
        for at in sorted(self._with_points):
            if self.evidence[at] != {parse_numbers.POINT}:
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
        found: dict[int, set[str]] = {
            at: set() for at, to in self._types.items() if is_number(to) or to.name in MOMENTS
        }
        for records in self._source.records(self._types):
            for at, shown in found.items():
                shown |= evidence_in(records.columns[at], self._types[at], shown)
        share_dotted_order([found[at] for at in found if self._types[at].name in MOMENTS])
        return found


def _first_comma_style(texts: pa.Array, data: bytes) -> int:
    """The place of a value with a comma, or else with two points, as `1.234.567`; or -1."""
    if b"," in data:
        return int(pc.index(pc.match_substring(texts, ","), True).as_py())
    if b"." in data:
        return int(pc.index(pc.greater(pc.count_substring(texts, "."), 1), True).as_py())
    return -1
