"""Numbers as people write them, and whether they fit a type exactly."""

import math
import re
import struct
import unicodedata
from collections.abc import Mapping
from decimal import Context, Decimal, InvalidOperation
from functools import reduce

import pyarrow as pa
import pyarrow.compute as pc

from lineage.ingest.text_records import BadValue
from lineage.model import DataType, Loading

POINT, COMMA, NATIVE = ".", ",", "native"

_SIGNED = re.compile(r"\((?P<bracketed>.+)\)|(?P<trailing>.+)-|(?P<sign>[-+]?) ?(?P<body>.+)")
_SPECIAL = re.compile(r"nan|[-+]?inf(inity)?", re.IGNORECASE)
_PRICE = re.compile(r"([-+(]?)([$€£¥])\s*(.+)|(.+?)\s?([$€£¥])(\)?)")
_INTEGER_BITS = {"smallint": 16, "integer": 32, "bigint": 64}
_EXACT = Context(prec=200)


def _grammar(mark: str, whole: str) -> re.Pattern[str]:
    return re.compile(
        rf"(?=\{mark}?\d)(?P<whole>\d*|{whole})(?:\{mark}(?P<part>\d*))?(?P<power>[eE][-+]?\d+)?",
        re.ASCII,
    )


_GROUPED = r"[1-9]\d{{0,2}}(?P<gap>[{} '’])\d{{3}}(?:(?P=gap)\d{{3}})*"
_LAKHS = r"[1-9]\d?(?:,\d\d)+,\d{3}"
_GRAMMARS = {
    POINT: _grammar(".", _GROUPED.format(",") + "|" + _LAKHS),
    COMMA: _grammar(",", _GROUPED.format(".")),
    NATIVE: _grammar(".", ""),
}


def readings(text: str) -> dict[str, Decimal]:
    """The number that the text means under each decimal mark that can read it.

    >>> {mark: str(number) for mark, number in readings("1,234").items()}
    {'.': '1234', ',': '1.234'}
    """
    if not text.isascii():
        # Full-width digits and no-break spaces are spellings; a superscript is not a digit.
        text = "".join(map(_plain, text)).replace("−", "-").replace("–", "-")
    if _SPECIAL.fullmatch(text):
        return dict.fromkeys(_GRAMMARS, Decimal(text))
    if not (signed := _SIGNED.fullmatch(text)):
        return {}
    digits = signed["body"] or signed["bracketed"] or signed["trailing"]
    sign = signed["sign"] if signed["body"] else "-"
    found = {}
    for mark, grammar in _GRAMMARS.items():
        if parts := grammar.fullmatch(digits):
            whole = re.sub(r"\D", "", parts["whole"])
            try:
                found[mark] = Decimal(f"{sign}{whole}.{parts['part'] or ''}{parts['power'] or ''}")
            except InvalidOperation:
                return {}
    return found


def without_currency(text: str) -> tuple[str, str]:
    """The amount and the currency's sign, if there is one. Accountants write zero as a dash.

    >>> without_currency("($1,200.50)"), without_currency("- €")
    (('(1,200.50)', '$'), ('0', '€'))
    """
    if not (price := _PRICE.fullmatch(text)):
        return text, ""
    before, sign, after = (part for part in price.groups() if part is not None)
    amount = (before + after).strip()
    return "0" if amount == "-" else amount, sign


def amounts(text: str) -> Mapping[str, Decimal]:
    """The `readings` of a cell, less its padding and its currency's sign."""
    return readings(without_currency(text.strip())[0])


def amounts_as_floats(texts: pa.Array, mark: str) -> pa.Array:
    """The amounts under this decimal mark, and 0 for any other text."""
    encoded = texts.dictionary_encode()
    gap = "," if mark == POINT else "."
    steps = (
        (r"[\s\x{a0}\x{202f}'’$€£¥%+]", ""),
        (rf"(?:\{gap}(\d\d))?\{gap}(\d{{3}})", r"\1\2"),
        (r"^\((.*)\)$|^(.*)-$|^[−–](.*)", r"-\1\2\3"),
    )
    plain = reduce(lambda v, step: pc.replace_substring_regex(v, *step), steps, encoded.dictionary)
    is_number = pc.match_substring_regex(plain, rf"^-?(\d{{1,30}}(\{mark}\d*)?|\{mark}\d+)$")
    values = pc.if_else(is_number, pc.replace_substring(plain, mark, "."), "0").cast(pa.float64())
    return values.take(encoded.indices).fill_null(0)


def mark_fix(loading: Loading) -> str:
    return loading.fix("write numbers as 1234.5", 'set `decimal_mark` to "." or ","')


def _plain(character: str) -> str:
    is_spelling = unicodedata.decomposition(character).startswith(
        ("<wide>", "<noBreak>", "<compat> 0020")
    )
    return unicodedata.normalize("NFKC", character) if is_spelling else character


def to_integer(number: Decimal, datatype: DataType) -> int:
    if not number.is_finite() or number != number.to_integral_value():
        raise BadValue("is not a whole number")
    bound = 1 << _INTEGER_BITS[datatype.name] - 1
    if not -bound <= number < bound:
        raise BadValue("is out of range")
    return int(number)


def to_float(number: Decimal, datatype: DataType) -> float:
    value = float(number)
    if datatype.name == "real":
        try:
            (value,) = struct.unpack("<f", struct.pack("<f", value))
        except OverflowError:
            value = math.inf
    if number.is_finite() and (math.isinf(value) or (number and not value)):
        raise BadValue("is out of range")
    return value


def to_decimal(number: Decimal, precision: int, scale: int) -> Decimal:
    if not number.is_finite():
        raise BadValue("is not a finite number")
    if number and number.adjusted() >= precision - scale:
        raise BadValue(f"has more than {precision - scale} digits before the decimal mark")
    exact = number.quantize(Decimal(1).scaleb(-scale), context=_EXACT)
    if exact != number:
        raise BadValue(f"has more than {scale} decimal places, and would be rounded")
    return exact
