"""The language's types, and its literals as values of them."""

import json
import re
from collections.abc import Callable, Mapping
from datetime import UTC, date, datetime
from decimal import Decimal

from sqlglot import exp

from lineage.model import DataType, Location
from lineage.model.datatype import BIGINT, BOOLEAN, TEXT
from lineage.model.refusals import SpecParseError, TypeCheckError
from lineage.readers.shapes import Word
from lineage.sql.trees import cast, literal

DATE, TIMESTAMP, JSON = DataType("date"), DataType("timestamp"), DataType("json")
MOST_DIGITS = 38
NUMBER = r"[-+]?(?:[0-9]+\.?[0-9]*|\.[0-9]+)"

_TYPES = {
    "string": TEXT,
    "int": BIGINT,
    "bool": BOOLEAN,
    "date": DATE,
    "timestamp": TIMESTAMP,
    "variant": JSON,
}
_FAMILIES = {datatype.name: name for name, datatype in _TYPES.items()} | {"numeric": "decimal"}
PATTERN = "|".join((*_TYPES, r"decimal\( *[0-9]{1,3} *, *[0-9]{1,3} *\)"))


def read_type(word: Word) -> DataType:
    if word in _TYPES:
        return _TYPES[word]
    precision, scale = map(int, re.findall(r"\d+", word))
    if not (0 < precision <= MOST_DIGITS and scale <= precision):
        fix = f"give it 1 to {MOST_DIGITS} digits, and a scale no greater"
        raise SpecParseError.of(f"there is no {word}", word.at, fix)
    return DataType("numeric", (precision, scale))


def decimal(precision: int, scale: int, at: Location) -> DataType:
    if precision > MOST_DIGITS or scale > precision:
        fix = f"keep to {MOST_DIGITS} digits, and a scale no greater than the digits"
        raise TypeCheckError.of(f"this would give a decimal({precision},{scale})", at, fix)
    return DataType("numeric", (precision, scale))


def family(datatype: DataType) -> str:
    return _FAMILIES[datatype.name]


def spelt(datatype: DataType) -> str:
    return family(datatype) + str(datatype).removeprefix(datatype.name)


def fits(given: DataType, declared: DataType) -> bool:
    if given.name == declared.name == "numeric":
        (precision, scale), (wider, places) = given.sizes, declared.sizes
        return places >= scale and wider - places >= precision - scale
    return declared in (given, JSON)


def number(text: str) -> Decimal:
    if not re.fullmatch(NUMBER, text) or len(text) > MOST_DIGITS + 2:
        raise ValueError(text)
    return Decimal(text)


def moment(text: str) -> datetime:
    found = datetime.fromisoformat(text)
    return found.astimezone(UTC).replace(tzinfo=None) if found.tzinfo else found


def number_node(value: Decimal) -> exp.Expr:
    digits = exp.Literal(this=f"{value.copy_abs():f}", is_string=False)
    return exp.Neg(this=digits) if value < 0 else digits


def _whole(text: str) -> exp.Expr:
    if number(text) != int(number(text)) or abs(int(number(text))) >= 2**63:
        raise ValueError(text)
    return number_node(Decimal(int(number(text))))


_CONSTANTS: Mapping[str, Callable[[str], exp.Expr]] = {
    "string": literal,
    "int": _whole,
    "decimal": lambda text: number_node(number(text)),
    "bool": lambda text: exp.Boolean(this=bool(("false", "true").index(text.lower()))),
    "date": lambda text: cast(literal(date.fromisoformat(text).isoformat()), DATE),
    "timestamp": lambda text: cast(literal(moment(text).isoformat(" ")), TIMESTAMP),
}


def constant(word: Word, datatype: DataType) -> exp.Expr:
    """Raises TypeCheckError unless the word is a value of this family of types."""
    try:
        return _CONSTANTS[family(datatype)](word)
    except (KeyError, ValueError, OverflowError):
        raise misfit(word, datatype) from None


def misfit(word: Word, datatype: DataType) -> Exception:
    message = f'"{word}" cannot stand for a value of the type {spelt(datatype)}'
    return TypeCheckError.of(message, word.at, "write a value of that type, or change the type")


def json_text(word: Word) -> str:
    """A literal as a variant holds it: JSON as it is, and any other text as a JSON string."""
    try:
        return json.dumps(json.loads(word), separators=(",", ":"), allow_nan=False)
    except (ValueError, RecursionError):
        return json.dumps(word, ensure_ascii=False)
