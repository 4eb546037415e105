"""A spreadsheet's subtotals and totals, which would count every value twice.

A candidate is a row with a label like `Total`, or with none. It is a total if its numbers sum the
records between it and an earlier total, or the top of the file; or likewise of those below it.
"""

import re
from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property, reduce
from itertools import chain
from typing import Any, NamedTuple

import pyarrow as pa
import pyarrow.compute as pc

from lineage.ingest import parse_numbers
from lineage.ingest.data_file import DataFile
from lineage.ingest.text_records import Records, text_bytes
from lineage.model.loading import Doubt

TOTALS_ROW = "TOTALS ROW"

_PLAIN = "totals?|totale|totaal|totaux|sum|summe|summa|suma|somme|gesamt|ergebnis|overall|razem"
_PLAIN += "|итого|всего|合计|合計|总计|總計|総計"
_COMPOUND = (
    r"(?:grand|sub|sous)[- _]?tota(?:ls?|le|al)|total g[ée]n[ée]ral|(?:overall|page) total"
    "|(?:gesamt|zwischen|teil)(?:summe|ergebnis)|insgesamt|小计|小計"
)
"""Unlike `Total`, these are nobody's name, but for the likes of `Subtotal gastrectomy`."""
_EDGE = r"[\s:()\[\]*=_.,/–—-]"
_LABEL = f"(?i)^{_EDGE}*(?:{_COMPOUND}|{_PLAIN})(?:{_EDGE}|$)"
_LABEL += f"|{_EDGE}(?:{_COMPOUND}|{_PLAIN}){_EDGE}*$"
_SURE_LABEL = f"(?i)^{_EDGE}*(?:{_PLAIN}){_EDGE}*$|{_COMPOUND}"
_SIGNS = "tota|sum|somme|gesamt|ergebnis|overall|razem|итого|всего|计|計"
_FEW_BYTES = 4000
_SIGN_LETTERS = b"tmeTME"
"""Each sign in ASCII has one of these, and looking for a byte costs next to nothing."""
_WORD = re.compile(rf"(?i)(?<![^\W_])(?:(?P<compound>{_COMPOUND})|{_PLAIN})(?![^\W_])")
_COMPANY = re.compile(r"(?i)\s(ltd|inc|llc|llp|plc|corp|co|gmbh|ag|s\.?a|se|b\.?v)\.?$")
_NOTE = (
    r"(?i)^\s*(?:(?:sources?|(?:foot)?notes?|quelle|total(?: \w+)?|(?:row|record) count)\s*:"
    r"|(?:generated|exported|printed) (?:on|at|by)\b|[*†]+ ?\pL+ \pL|\(?\d+ (?:rows?|records?)\b"
    r"|end of (?:file|report))"
)
_FILLERS = ("all", "-", "–", "—", "*")
_ENOUGH_SIGNS = 3
_ENOUGH_FAILURES = 20
_PROBED = 200
_FIX = f"remove it if it sums other lines; if it is a record, run with --accept {Doubt.TOTALS}"

_Sums = Mapping[tuple[int, str], tuple[float, int]]
"""For each column and decimal mark, a sum and how many numbers other than 0 are in it."""


def without_totals(file: DataFile, read: Callable[[], Iterator[Records]]) -> Iterator[Records]:
    """What `read` gives, but for the rows that are proven to be totals.

    A file without a candidate is read once. Raises LineageError for a row that may be either.
    """
    totals, labels = None, _LabelFinder()
    for records in read():
        if Doubt.TOTALS not in file.accepted:
            _refuse_notes(file, records)
        if totals is None and labels.of(records) is not None:
            sheet = _Sheet(read(), _LabelFinder(), limit=_PROBED)
            if sheet.is_cut:  # in a file of `Total knee` and the like, such labels are values
                sheet = _Sheet(read(), _LabelFinder(only_sure=not sheet.mostly_adds_up()))
            totals = pa.array(sheet.totals(file), pa.int64())
        if totals and (is_total := pc.is_in(records.lines, totals)).true_count:
            kept = pc.invert(is_total)
            yield replace(
                records,
                columns=[texts.filter(kept) for texts in records.columns],
                lines=records.lines.filter(kept),
                dropped={**records.dropped, TOTALS_ROW: is_total.true_count},
            )
        else:
            yield records


def _refuse_notes(file: DataFile, records: Records) -> None:
    """A spreadsheet pads the notes under a table with empty fields, as if they were records."""
    first, *others = records.columns
    if others and all(texts.null_count for texts in others):
        alone = reduce(pc.and_, (texts.is_null() for texts in others))
        is_note = pc.match_substring_regex(pc.if_else(alone, first, None), _NOTE)
        if lines := records.lines.filter(is_note):
            fix = f"remove it if it is a note; if it is a record, run with --accept {Doubt.TOTALS}"
            raise file.fault("this line may be a footnote or a record", lines[0].as_py(), fix)


class _LabelFinder:
    """Finds the candidates in a file's batches, in their order."""

    def __init__(self, *, only_sure: bool = False) -> None:
        self._only_sure = only_sure
        self._naming: int | None = None
        """The column in which a total without a label is blank."""

    def of(self, records: Records) -> pa.Array | None:
        """Each candidate's label, which may be empty, and NULL for other rows; None if none is."""
        columns, pattern = records.columns, _SURE_LABEL if self._only_sure else _LABEL
        if not len(records.lines) or len(columns) < 2:
            return None
        if self._naming is None:
            firsts = (parse_numbers.amounts(texts[0].as_py() or "0") for texts in columns)
            self._naming = next((at for at, amounts in enumerate(firsts) if not amounts), 0)
        found = [
            pc.if_else(pc.match_substring_regex(texts, pattern), texts, None)
            for texts in columns
            if _has_signs(texts)
        ]
        is_bare = columns[self._naming].is_null()
        if self._only_sure:
            is_bare = pc.and_(is_bare, pc.equal(records.lines, records.lines[-1]))
        for texts in columns:
            if is_bare.true_count:
                words = pc.match_substring_regex(pc.if_else(is_bare, texts, None), r"\pL")
                is_bare = pc.and_not(is_bare, words.fill_null(False))
        found += [pc.if_else(is_bare, "", None)] if is_bare.true_count else []
        labels = pc.coalesce(*found) if found else None
        return None if labels is None or labels.null_count == len(labels) else labels


def _has_signs(texts: pa.Array) -> bool:
    """One look at all the values, which clears most columns."""
    data = text_bytes(texts)
    if data.isascii() and not any(letter in data for letter in _SIGN_LETTERS):
        return False
    if len(data) < _FEW_BYTES:  # Arrow compiles its pattern at each call
        return bool(re.search(_SIGNS, data.decode().lower()))
    joined = pa.array([data], pa.binary()).view(pa.string())
    return bool(pc.match_substring_regex(joined, _SIGNS, ignore_case=True).true_count)


@dataclass(eq=False)
class _Candidate:
    line: int
    place: int
    """How many rows are above it."""
    label: str
    cells: Sequence[str]
    around: tuple[Sequence[str], ...]
    """The cells of the rows above and below it."""
    above: _Sums
    own: _Sums

    @cached_property
    def group(self) -> str:
        """What the label holds beside its word, as `North` in `Total North`."""
        rest = _WORD.sub("", self.label, count=1)
        return re.sub(f"(?i)^{_EDGE}*(for |of )?|{_EDGE}+$", "", rest).casefold()

    @cached_property
    def is_surely_total(self) -> bool:
        word = _WORD.search(self.label)
        neighbours = (cell.casefold() for cell in chain(*self.around))
        compound = (word and word["compound"]) or ""
        is_surgery = self.group and ":" not in self.label and compound.lower().startswith("sub")
        is_marked = self.label.endswith(":") or bool(compound and not is_surgery)
        return is_marked or (bool(self.group) and self.group in neighbours)

    @property
    def is_bare(self) -> bool:
        return bool(self.label) and not self.group

    def continues_series(self, key: tuple[int, str]) -> bool:
        """Without a label, 30 after 10 and 20 is only the next in line."""
        before = parse_numbers.amounts(self.around[0][key[0]]).get(key[1], 0) if self.around else 0
        return not self.label and 3 * float(before) == 2 * self.own[key][0]

    def repeats(self, column: int) -> bool:
        """Whether the cell says what the group has in common, as its year."""
        cell = self.cells[column]
        return cell.casefold() in _FILLERS or any(row[column] == cell for row in self.around)


class _GroupEdge(NamedTuple):
    """A place where a group of records may start or end."""

    place: int
    records: _Sums
    """Of all above it."""


class _SumMatch(NamedTuple):
    """How a candidate agrees with one group of records."""

    is_whole: bool = False
    """Each cell is a sum, or says nothing else than the records."""
    has_terms: bool = False
    """One term proves nothing: a record may well repeat the value above it."""
    exact: int = 0
    digits: int = 0
    """Of the cells that are sums, be they rounded."""
    other_end: int = 0


class _Sheet:
    def __init__(self, batches: Iterable[Records], finder: _LabelFinder, limit: int = 0) -> None:
        self.is_cut = False
        """Whether reading stopped at `limit` candidates."""
        self._candidates: list[_Candidate] = []
        self._rows = 0
        self._all: dict[tuple[int, str], tuple[float, int]] = {}
        self._has_blanks: set[int] = set()
        self._last: Sequence[str] = ()
        for records in (records for records in batches if len(records.lines)):
            labels = finder.of(records)
            labels = pa.nulls(len(records.lines), pa.string()) if labels is None else labels
            places = pc.indices_nonzero(labels.is_valid()).cast(pa.int64())
            self.is_cut = 0 < limit < len(self._candidates) + len(places)
            self._add(records, labels, places[:limit] if self.is_cut else places)
            if self.is_cut:
                break

    def mostly_adds_up(self) -> bool:
        fits = self._fits(self._candidates).values()
        return 2 * sum(fit.is_whole for fit in fits) > len(self._candidates)

    def totals(self, file: DataFile) -> list[int]:
        """The lines of the rows that are proven to be totals."""
        candidates, fits = self._candidates, self._fits(self._candidates)
        # A label that mostly stands before no sum is a value, such as `Total cholesterol`.
        counts = Counter(one.label for one in candidates)
        whole = Counter(one.label for one, fit in fits.items() if fit.is_whole)
        values = {label for label, n in counts.items() if n > 1 and 2 * whole[label] < n}
        if values:
            candidates = [s for s in candidates if s.label not in values or self._stands_out(s)]
            fits = self._fits(candidates)
        proven = self._proven({one: fit for one, fit in fits.items() if fit.is_whole})
        summed = [sorted((one.place, fits[one].other_end)) for one in proven]
        for one in () if Doubt.TOTALS in file.accepted else candidates:
            if one in proven or any(start <= one.place < end for start, end in summed):
                continue
            if self._is_doubtful(one, fits.get(one, _SumMatch()), among_totals=bool(proven)):
                label = f'labelled "{one.label}"' if one.is_bare else "by its label and its numbers"
                message = f"this line, {label}, may be a row of totals or a record"
                raise file.fault(message, one.line, _FIX)
        return [one.line for one in proven]

    def _proven(self, whole: Mapping[_Candidate, _SumMatch]) -> set[_Candidate]:
        """The totals of one file are evidence for each other."""
        whole = {one: fit for one, fit in whole.items() if one.label or self._blanks(one)}
        telling = [one for one, fit in whole.items() if fit.has_terms]
        names = {one.label for one in telling if one.group and not self._blanks(one)}
        if len({one.label for one in whole}) == 1 and names:  # `Total cholesterol` is a sum too
            telling = [one for one in telling if one.is_surely_total]
        # A third record may well be numbered 3, so a few digits that agree prove nothing.
        signs = sum(
            _ENOUGH_SIGNS if one.is_surely_total else self._blanks(one) + whole[one].digits
            for one in telling
        )
        signs -= sum(not one.label for one in telling)  # that blank only made it a candidate
        is_announced = len(whole) > 1 and any(one.is_surely_total for one in whole)
        if signs < _ENOUGH_SIGNS and not is_announced:
            return set()
        # `Total Gym` may repeat the value above it by chance, unless other totals are so labelled.
        are_grouped = sum(bool(one.group) for one in whole) > 1
        return {
            one
            for one, fit in whole.items()
            if fit.has_terms or not one.group or one.is_surely_total or are_grouped
        }

    def _is_doubtful(self, one: _Candidate, fit: _SumMatch, *, among_totals: bool) -> bool:
        has_blanks, is_last = self._blanks(one) > 0, one.place == self._rows - 1
        if self._rows == 1:
            return False
        if not one.label:
            return fit.has_terms and (has_blanks or (is_last and fit.digits >= _ENOUGH_SIGNS))
        if one.is_surely_total or among_totals:
            return True
        if one.is_bare:
            is_telling = fit.has_terms and (fit.is_whole or fit.digits > 1)
            return has_blanks or is_telling or (is_last and fit.digits > 0)
        return fit.has_terms and (fit.is_whole or has_blanks)

    def _stands_out(self, one: _Candidate) -> bool:
        if not one.label:
            return one.place == self._rows - 1
        return one.is_surely_total or (one.is_bare and self._blanks(one) > 0)

    def _blanks(self, one: _Candidate) -> int:
        """Its empty cells in columns that the records all fill."""
        columns = {at for at, cell in enumerate(one.cells) if not cell} - self._has_blanks
        if not one.label and self._has_nameless_records:
            return 0
        return len(columns)

    @cached_property
    def _has_nameless_records(self) -> bool:
        fits = self._fits(self._candidates)
        nameless = (one for one in self._candidates if not one.label)
        return any(not fits.get(one, _SumMatch()).digits for one in nameless)

    def _fits(self, candidates: Sequence[_Candidate]) -> dict[_Candidate, _SumMatch]:
        """Totals stand below their records, or else above."""
        below = self._scan(candidates, is_upward=False)
        if all(fit.is_whole and fit.has_terms for fit in below.values()):
            return below
        above = self._scan([one for one in reversed(candidates) if one.label], is_upward=True)
        found = [sum(f.is_whole and f.has_terms for f in fits.values()) for fits in (above, below)]
        return above if found[0] > found[1] else below

    def _scan(
        self, candidates: Sequence[_Candidate], *, is_upward: bool
    ) -> dict[_Candidate, _SumMatch]:
        none: _Sums = dict.fromkeys(self._all, (0, 0))
        edges = [_GroupEdge(self._rows if is_upward else 0, none)]
        fits, left_out, failures = {}, none, Counter[str]()
        for one in candidates:
            if failures[one.label] > _ENOUGH_FAILURES and one is not candidates[-1]:
                continue
            passed = _add(_add(self._all, one.above, -1), one.own, -1) if is_upward else one.above
            records, best, start = _add(passed, left_out, -1), _SumMatch(), len(edges)
            for at in reversed(range(len(edges))):
                fit = self._fit(one, _add(records, edges[at].records, -1), edges[at].place)
                best, start = max((best, start), (fit, at), key=lambda each: each[0][:4])
                if best.is_whole and best.has_terms:
                    break
            fits[one] = best
            failures[one.label] += -1 if best.is_whole else 1
            if best.is_whole:
                left_out = _add(left_out, one.own)
                edges[start + 1 :] = [_GroupEdge(one.place, records)]
            elif one.is_bare or one.is_surely_total:
                edges.append(_GroupEdge(one.place, _add(records, one.own)))
        return fits

    def _fit(self, one: _Candidate, group: _Sums, other_end: int) -> _SumMatch:
        exact, near, has_terms = set(), set(), False
        for key, (shown, is_term) in one.own.items():
            (total, terms), column = group[key], key[0]
            if not (is_term and terms) or (terms == 2 and one.continues_series(key)):
                continue
            noise = 1e-12 * (abs(shown) + abs(one.above[key][0]) + abs(self._all[key][0]))
            places = re.search(rf"\{key[1]}(\d+)", one.cells[column])
            rounding = (terms + 1) * 0.5 / 10 ** min(len(places[1]), 30) if places else 0
            if abs(total - shown) <= noise + rounding:
                near.add(column)
                has_terms |= terms > 1
            if abs(total - shown) <= noise:
                exact.add(column)
        zeros = {
            at for at, cell in enumerate(one.cells) if 0 in parse_numbers.amounts(cell).values()
        }
        others = (at for at, cell in enumerate(one.cells) if cell not in ("", one.label))
        is_whole = bool(exact) and all(at in exact | zeros or one.repeats(at) for at in others)
        digits = {re.sub(r"\D", "", one.cells[at]).strip("0") for at in near}
        return _SumMatch(is_whole, has_terms, len(exact), sum(map(len, digits)), other_end)

    def _add(self, records: Records, labels: pa.Array, places: pa.Array) -> None:
        count = len(records.lines)
        above, own = {}, {}
        for column, texts in enumerate(records.columns):
            if pc.and_(texts.is_null(), labels.is_null()).true_count:
                self._has_blanks.add(column)
            for mark in (parse_numbers.POINT, parse_numbers.COMMA):
                key, values = (column, mark), parse_numbers.amounts_as_floats(texts, mark)
                parts = values, pc.not_equal(values, 0).cast(pa.int64())
                starts = self._all.get(key, (0.0, 0))
                ends = [pc.cumulative_sum(p, start=n) for p, n in zip(parts, starts, strict=True)]
                self._all[key] = ends[0][-1].as_py(), ends[1][-1].as_py()
                own[key] = _rows(parts, places)
                above[key] = _rows(map(pc.subtract, ends, parts), places)
        cells = [pc.utf8_trim_whitespace(texts).fill_null("") for texts in records.columns]
        shifted = (pc.add(places, step) for step in (0, -1, 1))
        inside = (pc.min_element_wise(pc.max_element_wise(at, 0), count - 1) for at in shifted)
        rows, uppers, lowers = (_rows(cells, at) for at in inside)
        if self._candidates and self._candidates[-1].place == self._rows - 1:
            self._candidates[-1].around += ([texts[0].as_py() for texts in cells],)
        for nth, (at, label, line) in enumerate(
            _rows([pa.arange(0, count), labels, records.lines], places)
        ):
            amounts = {key: values[nth] for key, values in own.items()}
            around = uppers[nth] if at else self._last, lowers[nth] if at + 1 < count else ()
            if any(terms for _, terms in amounts.values()) and not _COMPANY.search(label):
                sums = {key: values[nth] for key, values in above.items()}
                place, near = self._rows + at, tuple(filter(None, around))
                candidate = _Candidate(line, place, label.strip(), rows[nth], near, sums, amounts)
                self._candidates.append(candidate)
        self._last = [texts[-1].as_py() for texts in cells]
        self._rows += count


def _rows(columns: Iterable[pa.Array], places: pa.Array) -> list[tuple[Any, ...]]:
    return list(zip(*(values.take(places).to_pylist() for values in columns), strict=True))


def _add(sums: _Sums, others: _Sums, sign: int = 1) -> _Sums:
    return {
        key: (total + sign * others[key][0], terms + sign * others[key][1])
        for key, (total, terms) in sums.items()
    }
