"""The patterns of to_char, to_date and to_timestamp."""

import re
from collections.abc import Iterator

from lineage.transpile.expressions.function_calls import CallSite
from lineage.transpile.expressions.stored_types import decimal
from lineage.transpile.quoting import text_literal
from lineage.transpile.unsupported import Unsupported

_NUMBER = re.compile(r"(FM)?([09]+|[09]{1,3}(?:,[09]{3})+)(?:\.([09]+))?")
_DIGITS_OF_DOUBLE = 15


def number_to_char(site: CallSite) -> str:
    written = site.text(2)
    found = _NUMBER.fullmatch(written.upper().replace("G", ",").replace("D", "."))
    if not found:
        raise Unsupported(
            f"to_char with the pattern '{written}'", "use FM, 9, 0, commas and a point"
        )
    is_bare, whole, fraction = found[1], found[2], found[3] or ""
    digits, shape = whole.replace(",", ""), found[0].removeprefix("FM")
    rounded = f"CAST(CAST($1 AS {decimal(len(fraction))}) AS VARCHAR)"
    if site.wanted[0] and site.wanted[0].is_float:
        if len(digits + fraction) > _DIGITS_OF_DOUBLE:
            raise Unsupported("to_char of a float with over 15 digits", "cast it to numeric")
        rounded = f"printf('%.{len(fraction)}f', $1)"
    settings = (
        len(digits),
        len(digits.lstrip("9")),
        "," in whole,
        len(fraction.rstrip("9") if is_bare else fraction),
        0 if is_bare else len(shape) + 1,
        text_literal(re.sub("[09]", "#", shape)),
    )
    return f"lineage.format_number({rounded}, {', '.join(map(str, settings))})"


_NUMBERS = {
    "YYYY": "%Y",
    "IYYY": "%G",
    "HH24": "%H",
    "HH12": "%I",
    "DDD": "%j",
    "YY": "%y",
    "MM": "%m",
    "DD": "%d",
    "HH": "%I",
    "MI": "%M",
    "SS": "%S",
    "IW": "%V",
    "ID": "%u",
}
_FRACTIONS = {"MS": "%g", "US": "%f"}
_WORDS = {"MONTH": "%B", "MON": "%b", "DAY": "%A", "DY": "%a", "AM": "%p", "PM": "%p"}
_COMPUTED = {"Q": "quarter($1)", "WW": "divide(dayofyear($1) + 6, 7)", "D": "dayofweek($1) + 1"}
_LONGEST_WORD = 9

_FIELDS = sorted([*_NUMBERS, *_FRACTIONS, *_WORDS, *_COMPUTED], key=len, reverse=True)
_SPELLINGS = [
    s for f in _FIELDS for s in (f, f.lower(), *([f.title()] * (f[0] in "MD" and f in _WORDS)))
]
_PART = re.compile(
    rf'(?!SSSS|ssss|IDDD|iddd)(FM|fm)?({"|".join(_SPELLINGS)})|"([^"\\]*)"|([^A-Za-z"\\])|(.)',
    re.DOTALL,
)


def _parts(site: CallSite) -> Iterator[tuple[bool, str, str]]:
    """For each part of the pattern: whether it has FM, and its field or its fixed text."""
    pattern = site.text(2)
    for is_bare, field, quoted, mark, other in _PART.findall(pattern):
        if other:
            fix = "use fields such as YYYY, MM, Mon, DD, HH24, MI and SS, and put words in quotes"
            raise Unsupported(f"{site.name} with the pattern '{pattern}'", fix)
        yield bool(is_bare), field, quoted + mark


def date_to_char(site: CallSite) -> str:
    if site.given[0] and site.given[0].name == "date":
        site.wanted[0] = None
    pieces, pending = [], ""
    for is_bare, field, text in _parts(site):
        code = {**_NUMBERS, **_FRACTIONS}.get(field.upper())
        if not field or (code and not is_bare):
            pending += code or text.replace("%", "%%")
        else:
            pieces += [*_strftime(pending), _field(field, is_bare)]
            pending = ""
    return " || ".join([*pieces, *_strftime(pending)]) or "CAST(NULL AS VARCHAR)"


def _strftime(codes: str) -> list[str]:
    return [f"strftime($1, {text_literal(codes)})"] if codes else []


def _field(field: str, is_bare: bool) -> str:
    name = field.upper()
    if name in _WORDS:
        [text] = _strftime(_WORDS[name])
        text = f"{'upper' if field.isupper() else 'lower' if field.islower() else ''}({text})"
        is_padded = name in ("MONTH", "DAY") and not is_bare
        return f"rpad({text}, {_LONGEST_WORD}, ' ')" if is_padded else text
    if name in _COMPUTED:
        text = f"CAST({_COMPUTED[name]} AS VARCHAR)"
        return f"lpad({text}, 2, '0')" if name == "WW" and not is_bare else text
    if name in _FRACTIONS:
        return _strftime(_FRACTIONS[name])[0]
    return f"CAST(CAST({_strftime(_NUMBERS[name])[0]} AS INTEGER) AS VARCHAR)"


# What each field reads, and its place among the operands of `assemble_timestamp`.
_READ = {
    "YYYY": (4, 0),
    "YY": (2, 0),
    "MM": (2, 1),
    "MON": (0, 1),
    "MONTH": (0, 1),
    "DD": (2, 2),
    "HH24": (2, 3),
    "HH12": (2, 3),
    "HH": (2, 3),
    "MI": (2, 4),
    "SS": (2, 5),
    "AM": (0, 6),
    "PM": (0, 6),
    "MS": (3, 7),
    "US": (6, 7),
}
_MONTHS = "january february march april may june july august september october november december"
_LETTERS = {
    "MON": "|".join(month[:3] for month in _MONTHS.split()),
    "MONTH": _MONTHS.replace(" ", "|"),
    "AM": "[ap]m",
    "PM": "[ap]m",
}
_VALUES = {
    "YY": "CAST({0} AS INTEGER) + CASE WHEN CAST({0} AS INTEGER) < 70 THEN 2000 ELSE 1900 END",
    **dict.fromkeys(("MON", "MONTH"), "lineage.month_number({0})"),
    **dict.fromkeys(("HH", "HH12"), "lineage.clock_hour(CAST({0} AS INTEGER))"),
    **dict.fromkeys(("AM", "PM"), "CASE WHEN lower({0}) = 'pm' THEN 12 ELSE 0 END"),
    **dict.fromkeys(("MS", "US"), "CAST(rpad({0}, 6, '0') AS INTEGER)"),
}


def parse_moment(site: CallSite) -> str:
    """to_date and to_timestamp. Text that does not follow the pattern closely is an error."""
    pattern, count, moment = reading(site)
    names = ", ".join(f"'f{number}'" for number in range(1, count + 1))
    matched = f"regexp_extract($1, {pattern}, [{names}])"
    return f"CAST(list_transform([{matched}], lambda _parts: {moment})[1] AS $type)"


def reading(site: CallSite) -> tuple[str, int, str]:
    """A regular expression, its number of groups, and the timestamp from `_parts.f1` and so on."""
    parts = list(_parts(site))
    values = ["NULL", "1", "1", "0", "0", "0", "0", "0"]
    expression, fields = r"(?is)^\s*", []
    for (_, field, text), (_, following, _) in zip(
        parts, [*parts[1:], (False, "", "")], strict=True
    ):
        name = field.upper()
        if not field:
            expression += "".join(c if c.isalnum() else r"[\s[:punct:]]" for c in text)
            continue
        width, place = _READ.get(name, (0, -1))
        if place < 0 or "_parts" in values[place]:
            raise Unsupported(f"{site.name} with {field} in the pattern '{site.text(2)}'")
        fewest = width if following or name in ("YYYY", "YY") else 1
        expression += f"({_LETTERS.get(name) or '[0-9]{' + f'{fewest},{width}' + '}'})"
        fields.append(name)
        values[place] = _VALUES.get(name, "CAST({0} AS INTEGER)").format(f"_parts.f{len(fields)}")
    if values[0] == "NULL" or ("HH24" in fields and values[6] != "0"):
        raise Unsupported(f"{site.name} with the pattern '{site.text(2)}'", "give it a year")
    # PostgreSQL ignores what follows the last field, unless that runs on.
    pattern = text_literal(expression + r"(?:$|[^0-9])")
    moment = f"lineage.assemble_timestamp({', '.join(values)})"
    moment = f"CASE WHEN _parts.f1 = '' THEN lineage.mismatch($1, $2) ELSE {moment} END"
    return pattern, len(fields), moment
