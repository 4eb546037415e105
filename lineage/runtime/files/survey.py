"""What a whole file shows about the spelling of its columns."""

from collections.abc import Mapping
from functools import cached_property

import pyarrow.compute as pc

from lineage.model import DataType, Loading
from lineage.runtime.files import numbers
from lineage.runtime.files.datafile import DataFile
from lineage.runtime.files.records import Records, Source, text_bytes
from lineage.runtime.files.spelling import MOMENTS, Spelling, evidence_in, is_number


class Survey:
    """A clean file is read once. The first value in doubt has it read a second time."""

    def __init__(
        self, file: DataFile, source: Source, loading: Loading, types: Mapping[int, DataType]
    ) -> None:
        self._file, self._source, self._loading, self._types = file, source, loading, types
        self._numeric = [at for at, datatype in types.items() if is_number(datatype)]
        self._has_decimal_comma = False
        self._with_points: set[int] = set()

    def spelling(self, position: int, records: Records) -> Spelling:
        return Spelling(
            self._loading,
            lambda: self.evidence.get(position, ()),
            point_is_usual=not self._has_decimal_comma,
            native=position in records.native,
        )

    def notice(self, records: Records) -> None:
        """Call before converting a batch: a decimal comma puts every `1.234` in doubt."""
        if self._loading.decimal_mark or self._has_decimal_comma:
            return
        data = {at: text_bytes(records.columns[at]) for at in self._numeric}
        for at, texts in data.items():
            if b"," in texts and numbers.COMMA in self.evidence[at]:
                self._has_decimal_comma = True
                self._refuse_earlier_points(records, at)
                return
        self._with_points |= {at for at in data.keys() - records.native if b"." in data[at]}

    def _refuse_earlier_points(self, records: Records, position: int) -> None:
        for at in sorted(self._with_points):
            if self.evidence[at] != {numbers.POINT}:
                index = pc.index(pc.match_substring(records.columns[position], ","), True).as_py()
                names = self._source.names
                raise self._file.fault(
                    f'column "{names[position]}" has decimal commas, '
                    f'so the points in column "{names[at]}" above this line are ambiguous',
                    records.lines[index].as_py(),
                    numbers.mark_fix(self._loading),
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
        return found
