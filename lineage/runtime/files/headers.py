"""Whether a row names columns, where no model says what their names are.

A record that is taken for a header would put a person's data into the model, so that needs a sign.
"""

import re
from collections.abc import Sequence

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
