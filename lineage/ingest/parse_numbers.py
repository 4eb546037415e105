"""Numbers as people write them, and whether they fit a type exactly."""

import re
import unicodedata
from collections.abc import Mapping, Sequence
from contextlib import suppress
from decimal import Context, Decimal
from functools import reduce

import pyarrow as pa
import pyarrow.compute as pc

from lineage.ingest.text_records import BadValue, text_bytes
from lineage.ingest.value_shapes import Shapes, each_distinct, translated
from lineage.model import Loading

POINT, COMMA, NATIVE = ".", ",", "native"

_SIGNED = re.compile(r"\((?P<bracketed>.+)\)|(?P<trailing>.+)-|(?P<sign>[-+]?) ?(?P<body>.+)")
_SPECIAL = re.compile(r"nan|[-+]?inf(inity)?", re.IGNORECASE)
_PRICE = re.compile(r"([-+(]?)([$€£¥])\s*(.+)|(.+?)\s?([$€£¥])(\)?)")
_DASHES = {"−": "-", "–": "-"}
_EXACT = Context(prec=200)


def _grammar(mark: str, whole: str) -> re.Pattern[str]:
    return re.compile(
        rf"(?=\{mark}?\d)(?P<whole>\d*|{whole})(?:\{mark}(?P<part>\d*))?"
        r"(?P<power>[eE][-+]?\d{1,17})?",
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
        text = "".join(map(_plain, text))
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
            found[mark] = Decimal(f"{sign}{whole}.{parts['part'] or ''}{parts['power'] or ''}")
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
    # Replacing is slow, and makes no number of a word or a time.
    is_other = pc.match_substring_regex(encoded.dictionary, "[A-Za-z:]|^[0-9]*$")
    plain = pc.if_else(is_other, None, encoded.dictionary)
    plain = reduce(lambda v, step: pc.replace_substring_regex(v, *step), steps, plain)
    plain = pc.coalesce(plain, encoded.dictionary)
    is_number = pc.match_substring_regex(plain, rf"^-?(\d{{1,30}}(\{mark}\d*)?|\{mark}\d+)$")
    values = pc.if_else(is_number, pc.replace_substring(plain, mark, "."), "0").cast(pa.float64())
    return values.take(encoded.indices).fill_null(0)


def mark_fix(loading: Loading) -> str:
    return loading.fix("write numbers as 1234.5", 'set `decimal_mark` to "." or ","')


def _plain(character: str) -> str:
    is_spelling = unicodedata.decomposition(character).startswith(
        ("<wide>", "<noBreak>", "<compat> 0020")
    )
    return (
        unicodedata.normalize("NFKC", character)
        if is_spelling
        else _DASHES.get(character, character)
    )


def respelt(texts: pa.Array, shapes: Shapes, read: Sequence[tuple[str, Decimal]]) -> pa.Array:
    """Each number as in `-1234.5e6`, given the decimal mark and the value of one of each shape."""
    for character in set().union(*shapes.examples):
        if _plain(character) != character:
            texts = pc.replace_substring(texts, character, _plain(character))
    examples = texts.take(shapes.firsts).to_pylist()
    others = set().union(*examples) - set("0123456789.,")
    if not all(re.fullmatch(r"-?[\d.,](.*[\d.,])?", text) for text in examples):
        signs = [
            "-" * number.is_signed() if re.search(r"\d", text) else str(number)
            for text, (_, number) in zip(examples, read, strict=True)
        ]
        texts = pc.utf8_trim(texts, "".join(others))
        texts = pc.binary_join_element_wise(shapes.spread(signs), texts, "")
    for gap in others & set(" '’"):
        texts = pc.replace_substring(texts, gap, "")
    has_comma = [mark == COMMA for mark, _ in read]
    by_point = texts if all(has_comma) else _without(texts, ",")
    if not any(has_comma):
        return by_point
    by_comma = translated(_without(texts, "."), bytes.maketrans(b",", b"."))
    return by_comma if all(has_comma) else pc.if_else(shapes.spread(has_comma), by_comma, by_point)


def _without(texts: pa.Array, mark: str) -> pa.Array:
    return pc.replace_substring(texts, mark, "") if mark.encode() in text_bytes(texts) else texts


def to_floats(plain: pa.Array, target: pa.DataType) -> pa.Array:
    """Arrow would take infinity for a number that is too large, and 0 for one too small."""
    values = plain.cast(target)
    at_limit = pc.or_(pc.is_inf(values), pc.equal(values, pa.scalar(0, target)))
    if at_limit.true_count:
        is_lost = pc.match_substring_regex(plain.filter(at_limit), "^[^eE]*[1-9]")
        if places := pc.indices_nonzero(at_limit).filter(is_lost):
            raise BadValue("is out of range", index=places[0].as_py())
    return values


def to_exact(plain: pa.Array, target: pa.DataType) -> pa.Array:
    """Integers or decimals. Arrow refuses what does not fit, if it has no exponent and is short."""
    marks = text_bytes(plain).translate(None, b"0123456789-")
    wide = pa.decimal128(38, 0) if marks and pa.types.is_integer(target) else target
    scale = getattr(wide, "scale", 0)

    def spelt_out(texts: pa.Array) -> pa.Array:
        return each_distinct(lambda text: f"{_fit(Decimal(text), target):f}", texts, pa.string())

    short = plain
    if marks.strip(b".") or pc.max(pc.binary_length(plain)).as_py() + scale > 38:
        safe = rf"^-?\d{{0,{max(38 - scale, 0)}}}(\.\d{{0,{scale}}})?$"
        is_safe = pc.match_substring_regex(plain, safe)
        short = pc.coalesce(spelt_out(pc.if_else(is_safe, None, plain)), plain)
    with suppress(pa.ArrowInvalid):
        return short.cast(wide).cast(target)
    return spelt_out(plain).cast(target)  # which says what is wrong


def _fit(number: Decimal, target: pa.DataType) -> Decimal:
    if pa.types.is_integer(target):
        if not number.is_finite() or number != number.to_integral_value():
            raise BadValue("is not a whole number")
        if not -(bound := 1 << target.bit_width - 1) <= number < bound:
            raise BadValue("is out of range")
        return Decimal(int(number))
    whole, scale = target.precision - target.scale, target.scale
    if not number.is_finite():
        raise BadValue("is not a finite number")
    if number and number.adjusted() >= whole:
        raise BadValue(f"has more than {whole} digits before the decimal mark")
    exact = number.quantize(Decimal(1).scaleb(-scale), context=_EXACT)
    if exact != number:
        raise BadValue(f"has more than {scale} decimal places, and would be rounded")
    return exact
