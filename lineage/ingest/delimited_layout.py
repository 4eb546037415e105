"""Where the table lies in a delimited file: its delimiter, its header and its first record.

A record that is taken for a header would put a person's data into the model, so that needs a sign.
"""

import re
from collections import Counter
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from itertools import dropwhile, islice
from typing import NamedTuple

from lineage.ingest.csv_style import CsvStyle, csv, with_escapes
from lineage.ingest.data_file import DataFile
from lineage.ingest.match_columns import ExpectedColumns, fold, glob_pattern, loosely
from lineage.model import Loading

_DELIMITERS = ",\t;|"
_SAMPLE_ROWS = 100


@dataclass(frozen=True, slots=True)
class Layout:
    style: CsvStyle
    names: Sequence[str]
    header_line: int
    """0 when there is no header."""
    first_line: int
    header: Sequence[str] = ()
    """As the file has it, even where the model renames its columns."""


class _Row(NamedTuple):
    cells: list[str]
    line: int
    end: int
    style: CsvStyle
    starts_quoted: bool

    @property
    def filled(self) -> int:
        return sum(bool(cell.strip()) for cell in self.cells)

    @property
    def holds_values(self) -> bool:
        return any(map(VALUE.fullmatch, self.cells))

    @property
    def is_labelled(self) -> bool:
        """As in `Exported:,2021-03-25`."""
        return self.cells[0].rstrip().endswith(":") and self.holds_values


def find_layout(
    file: DataFile, start: Sequence[str], loading: Loading, want: ExpectedColumns
) -> Layout:
    """Judge by the first lines. The model's names tell more about a file than any sniffer."""
    styles = _styles(file, start, loading, want)
    for rows in (_rows(start, style, 2) for style in styles):  # most files need no larger sample
        if len(rows) == 2 and _is_plain_header(rows[0], rows[1], want):
            return _layout_under(rows[0], rows, loading)
    samples = [_with_row_names(rows) for style in styles if (rows := _rows(start, style))]
    if not samples:
        if loading.header is False or loading.file_columns:
            return Layout(CsvStyle(",", True), loading.file_columns or want.names, 0, 1)
        raise file.fault("this file is empty: it has no header", fix="export it again or remove it")
    regular = max(samples, key=_regularity)
    if not want.names and not want.globs:
        return _layout_without_names(file, regular, loading)
    if header := _header_by_names(samples, loading, want):
        rows, index = header
        _refuse_records_above(file, rows[: index + 1], loading)
        return _layout_under(rows[index], rows, loading)
    order = loading.file_columns or want.names
    if loading.header and not loading.file_columns:
        return _layout_under(_widest_start(regular), regular, loading)
    widths = (len(order),) if loading.file_columns else (len(order), len(want.required))
    rows = max(samples, key=lambda rows: (len(rows[0].cells) in widths, _regularity(rows)))
    if loading.header:
        return _layout_under(_widest_start(rows), rows, loading)
    if len(rows[0].cells) in widths[1:]:
        order = want.names if len(rows[0].cells) == len(want.names) else want.required
    values = (cell for name, cell in zip(order, rows[0].cells, strict=False) if name in want.typed)
    if loading.header is False or loading.file_columns or any(map(VALUE.fullmatch, values)):
        return Layout(rows[0].style, order, 0, 1)
    return _layout_under(_widest_start(regular), regular, loading)


def _is_plain_header(first: _Row, second: _Row, want: ExpectedColumns) -> bool:
    """It has all the names that are needed, and is as wide as the record below it."""
    needed = set(map(loosely, want.required))
    is_regular = len(first.cells) == len(second.cells) and not first.style.spaced
    return is_regular and len(needed) > 1 and needed <= set(map(loosely, first.cells))


def _styles(
    file: DataFile, start: Sequence[str], loading: Loading, want: ExpectedColumns
) -> list[CsvStyle]:
    """The likeliest first. A quoted header shows that a file is quoted, whatever the model says."""
    delimiter = loading.delimiter
    if not delimiter and start and (hint := re.fullmatch(r"sep=(.)", start[0])):
        delimiter = hint[1]
    if delimiter and (len(delimiter) != 1 or delimiter in '"\r\n'):
        raise file.fault(f"{delimiter!r} cannot be a delimiter", fix="set it to one character")
    usual = "\t" + _DELIMITERS if file.extension in (".tsv", ".tab") else _DELIMITERS
    first = start[0] if start else ""
    is_named = len(want.required) > 1 and {*map(fold, want.required)} <= {*fold(first).split(" ")}
    is_quoted = re.match(r'"[^"]*"(( "[^"]*")+ *\n|\n"[^"]*" \S)', "\n".join([*start[:2], ""]))
    is_named = is_named or (not want.names and _is_spaced_table(start[:_SAMPLE_ROWS]))
    if is_quoted or (is_named and not {*usual} & {*first}):
        usual = " "  # as R's write.table
    quotings = (False, True) if loading.quoting == "none" else (True,)
    styles = [CsvStyle(each, quoted) for quoted in quotings for each in delimiter or usual]
    if loading.quoting == "backslash" or '\\"' in "".join(start):
        data = "\n".join([*start, ""]).encode()
        return [with_escapes(style, data, loading.quoting == "backslash") for style in styles]
    return styles


def _is_spaced_table(lines: Sequence[str]) -> bool:
    """Names above rows of one width that have numbers, all parted by single spaces."""
    header, *rows = [line.split(" ") for line in lines if line] or [[]]
    are_names = len(header) > 1 and all(name.replace(".", "").isidentifier() for name in header)
    is_regular = {len(row) - len(header) for row in rows} in ({0}, {1}) and all(map(all, rows))
    return are_names and is_regular and all(any(map(VALUE.fullmatch, row)) for row in rows)


def _with_row_names(rows: list[_Row]) -> list[_Row]:
    """R starts each row with its name, in quotes or as a number, and gives that no header."""
    header, *below = rows
    names = [row.cells[0] for row in below]
    is_short = {len(row.cells) for row in below} == {len(header.cells) + 1}
    is_of_r = header.style.delimiter == " " or all(row.starts_quoted for row in rows)
    if header.style.delimiter == "\t" and is_short and names[1:]:
        # 1, 2, 3 under `id` may be the ids, and the header may lack its last name.
        may_be_ids = fold(header.cells[0]).endswith("id") and not re.search(
            r"\d", below[0].cells[1]
        )
        is_of_r |= names == [str(n + 1) for n in range(len(names))] and not may_be_ids
    are_names = len({*names}) == len(names) and any(row.cells[-1] for row in below)
    if is_short and is_of_r and are_names and not header.holds_values:
        return [header._replace(cells=["", *header.cells]), *below]
    return rows


def _rows(start: Sequence[str], style: CsvStyle, count: int = _SAMPLE_ROWS) -> list[_Row]:
    """The first rows that are not empty."""
    taken = 0

    def lines() -> Iterator[str]:
        nonlocal taken
        for line in start:
            taken += 1
            yield line.replace("\r", " ") + "\n"

    def rows() -> Iterator[_Row]:
        end = 0
        with suppress(csv.Error):
            for cells in replace(style, spaced=style.delimiter != " ").reader(lines(), False):
                yield _Row(
                    cells, end + 1, taken, _spacing(start[end], style), start[end][:1] == '"'
                )
                end = taken

    return list(islice((row for row in rows() if row.filled), count))


def _spacing(line: str, style: CsvStyle) -> CsvStyle:
    bare = re.sub(r'"[^"]*"', "x", line) + " "
    spaced = 0 < bare.count(style.delimiter) == bare.count(style.delimiter + " ")
    return replace(style, spaced=spaced and style.delimiter != " ")


def _usual_width(rows: Sequence[_Row]) -> tuple[int, int]:
    """The commonest number of fields above one, and how many rows have it."""
    widths = Counter(len(row.cells) for row in rows if len(row.cells) > 1)
    return max(widths.items(), key=lambda item: (item[1], item[0]), default=(1, 0))


def _regularity(rows: Sequence[_Row]) -> tuple[bool, float, int]:
    width, count = _usual_width(rows)
    return width > 1, count / len(rows), width


def _widest_start(rows: Sequence[_Row]) -> _Row:
    """The likeliest header, where names cannot tell: the first row that is about as full as any."""
    width, _ = _usual_width(rows)
    fullest = max(row.filled for row in rows if len(row.cells) == width)
    first = rows[0]
    if 1 < first.filled == fullest - 1 < len(first.cells) and not first.holds_values:
        return first  # it lacks one name; as a title, it would turn a record into the header
    table = list(dropwhile(lambda row: _is_title(row, fullest), rows))
    if len(table) > 1 and not table[0].holds_values and table[1].holds_values:
        return table[0]
    for row, below in zip(rows, [*rows[1:], None], strict=True):
        is_banner = below and row.filled < below.filled == fullest and not below.holds_values
        if row.filled * 2 > fullest and not (is_banner and row.filled < fullest - 1):
            return row
    return rows[0]


def _is_title(row: _Row, fullest: int) -> bool:
    """A few cells from the left, or a label with its value."""
    is_short = row.filled < fullest and all(cell.strip() for cell in row.cells[: row.filled])
    return is_short or row.is_labelled


def _layout_without_names(file: DataFile, rows: Sequence[_Row], loading: Loading) -> Layout:
    """Raises LineageError rather than take a record for the header."""
    headless = Layout(rows[0].style, [""] * len(rows[0].cells), 0, 1)
    if loading.header is False:
        return headless
    widest = _widest_start(rows)
    if not file.sheet and is_fixed_width([row.cells for row in rows]):
        raise file.fault(
            "this file seems to have fields of fixed width, and has no FTS file beside it",
            fix="give their places, as in --layout id=1-5,name=6-20; "
            "or give --no-header, for one column of whole lines",
        )

    def is_header(row: _Row) -> bool | None:
        return names_columns(row.cells, [other.cells for other in rows if other.line > row.line])

    # A header that lacks its last names looks like a title.
    above = [row for row in rows if row.line < widest.line and row.filled > 1]
    fitting = (row for row in reversed(above) if len(row.cells) == len(widest.cells))
    header = next(filter(is_header, [widest, *fitting]), widest if loading.header else None)
    if header:
        return _layout_under(header, rows, loading)
    if is_header(widest) is None:
        titles = rows[: rows.index(widest)]
        if titles and not above and titles[-1].end + 1 < widest.line:  # a report has a header
            return _layout_under(widest, rows, loading)
        message = "this line may be the header or a record"
        raise file.fault(message, widest.line, "say which with --header or --no-header")
    return headless


def _header_by_names(
    samples: list[list[_Row]], loading: Loading, want: ExpectedColumns
) -> tuple[list[_Row], int] | None:
    """The sample and the place of the row that holds the most declared names, if enough."""
    keys = set(map(loosely, (*want.names, *loading.file_columns)))
    globs = [glob_pattern(glob) for glob in want.globs]
    enough = len(loading.file_columns or want.required) + len(globs)
    best, most = None, 0
    for rows in samples:
        for index, row in enumerate(rows):
            cells = set(map(loosely, row.cells))
            score = len(cells & keys) + sum(
                any(glob.fullmatch(fold(cell)) for cell in row.cells) for glob in globs
            )
            if score > most:
                best, most = (rows, index), score
            if most >= max(len(keys) + len(globs), 1):
                return best
    is_first = best and best[1] == 0 and (most > 1 or loading.header is not False)
    return best if most * 2 > enough or is_first or (most and loading.header) else None


def _refuse_records_above(file: DataFile, rows: Sequence[_Row], loading: Loading) -> None:
    """A title is short or names things. A record is as wide as the header, and holds values."""
    *above, header = rows
    for row in (row for row in above if not row.is_labelled):
        is_full = row.filled >= header.filled
        has_values = (
            row.holds_values if row.filled > 2 else is_full and VALUE.fullmatch(row.cells[0])
        )
        if len(row.cells) == len(header.cells) and (
            has_values or (is_full and loading.header is False)
        ):
            message = f"this line looks like a record, but the header is on line {header.line}"
            raise file.fault(message, row.line, "move the header to the top of the file")


def _layout_under(header: _Row, rows: Sequence[_Row], loading: Loading) -> Layout:
    """`file_columns` renames a header's columns, unless the header shows another order."""
    below = [row for row in rows if row.line > header.line]
    cells = _as_wide_as(below, header.cells)
    names: Sequence[str] = cells
    given, found = list(map(loosely, loading.file_columns)), list(map(loosely, names))
    if (
        loading.header
        and len(given) == len(found)
        and all(
            mine == theirs or theirs not in given or found.count(theirs) > 1
            for mine, theirs in zip(given, found, strict=True)
        )
    ):
        names = loading.file_columns
    # A padded header alone is no reason to take the spaces off the values.
    spaced = header.style.spaced and 2 * sum(row.style.spaced for row in below) >= len(below)
    return Layout(replace(header.style, spaced=spaced), names, header.line, header.end + 1, cells)


def _as_wide_as(rows: Sequence[_Row], header: list[str]) -> list[str]:
    """Some programs end every record with a delimiter but not the header, or the reverse."""
    widths = {len(row.cells) for row in rows}
    if widths == {len(header) - 1} and not header[-1].strip():
        return header[:-1]
    is_habit = len(rows) > 1 and not any(row.cells[-1].strip() for row in rows)
    return [*header, ""] if is_habit and widths == {len(header) + 1} else header


VALUE = re.compile(r"\s*[-+]?\d[\d.,:/ T-]*")
"""A number, a date or a time."""

_PERIOD = re.compile(r"(19|20)\d\d([-/]\d\d)?")
_PERSONAL = re.compile(r"\d{5}|\d+[-/.]\d+[-/.]\d+|\w@\w+\.\w")
_PADDED = re.compile(r"\S {2,}\S")
_MISSING = ("", "na", "n/a", "nan", "null", "none", "nil", "unknown", "missing", "-", ".", "?")
_WORDS = frozenset(
    """
    id key code name names first last given family full middle surname firstname lastname username
    title label description text comment comments note notes type kind category group status value
    amount quantity number date time year month age sex gender address city town county state
    country region zip postcode email phone url file record source target column field term product
    item customer patient provider diagnosis department company language role unit parent
    vorname nachname ort stadt datum nummer nom prénom ville pays nombre apellido ciudad país
    имя фамилия город название 姓名 名称 城市 名前 氏名 住所
    """.split()
)


def names_columns(row: Sequence[str], below: Sequence[Sequence[str]]) -> bool | None:
    """None if nothing shows what the row is.

    >>> rest = [["Jones", "Salem"]]
    >>> [names_columns(row, rest) for row in (["Name", "City"], ["Smith", "Salem"], ["Li", "Ely"])]
    [True, False, None]
    """
    cells = [cell.strip() for cell in row]
    if values := [cell for cell in cells if VALUE.fullmatch(cell)]:
        are_periods = len(values) > 1 and values == sorted(set(values))
        return are_periods and all(map(_PERIOD.fullmatch, values))
    columns = [
        (cell, [r[at].strip() for r in below if r[at:] and r[at].strip().lower() not in _MISSING])
        for at, cell in enumerate(cells)
        if cell.lower() not in _MISSING
    ]
    if any(_is_numbered_like(cell, others) for cell, others in columns):
        return False
    is_personal = any(map(_PERSONAL.search, cells))
    if any(_heads_numbers(cell, others) for cell, others in columns):
        return True
    if not is_personal and any(_is_usual_name(cell) for cell, _ in columns):
        return True
    if is_personal or any(cell in others for cell, others in columns):
        return False
    is_styled = all(_is_identifier(cell) for cell, _ in columns) and any(
        others and not any(map(_is_identifier, others)) for _, others in columns
    )
    is_lower = len(columns) > 1 and all(cell.isidentifier() and cell.islower() for cell in cells)
    return True if is_styled or is_lower or all(len(cell) == 1 for cell, _ in columns) else None


def is_fixed_width(lines: Sequence[Sequence[str]]) -> bool:
    """Whether these rows of one field each are fields side by side."""
    first, lengths = lines[0][0], {len(line[0]) for line in lines}
    is_packed = len(first) > 15 and len(lengths) == 1 and any(map(str.isdigit, first))
    return all(len(line) == 1 for line in lines) and (is_packed or bool(_PADDED.search(first)))


def _is_numbered_like(cell: str, others: Sequence[str]) -> bool:
    """As `P001` is like `P002`."""
    shapes = {re.sub(r"\d", "0", text) for text in others}
    return any(map(str.isdigit, cell)) and re.sub(r"\d", "0", cell) in shapes


def _heads_numbers(cell: str, others: Sequence[str]) -> bool:
    """A word above numbers, or above codes. `V45` above `250` is a code itself."""
    is_word = not re.fullmatch(r"\W*[A-Z]{0,3}\W*\d.*", cell) and not _PERSONAL.search(cell)
    numbers = sum(bool(VALUE.fullmatch(text.strip("($€£%) "))) for text in others)
    are_codes = all(re.fullmatch(r"\S*[\d@]\S*|(?i:true|false)", text) for text in others)
    is_unlike = are_codes and not re.search(r"[\d@]|^(?i:true|false)$", cell)
    return bool(others) and (is_unlike or (is_word and 2 * numbers > len(others)))


def _is_usual_name(cell: str) -> bool:
    words = re.findall(r"[^\W\d_]+", re.sub("(?<=[a-z])(?=[A-Z])", " ", cell).casefold())
    return bool(words) and (_WORDS.issuperset(words) or words[-1] in ("id", "name"))


def _is_identifier(text: str) -> bool:
    return text.isidentifier() and (text[0].islower() or "_" in text)
