"""Every transform, with what it takes and the SQL that it gives."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Any, NamedTuple

from sqlglot import exp

from lineage.model import DataType, Diagnostics, Location, did_you_mean
from lineage.model.datatype import BIGINT, BOOLEAN, TEXT
from lineage.model.diagnostics import counted
from lineage.model.error_classes import SpecParseError, TypeCheckError, UnknownTransformError
from lineage.readers.entities import field_types
from lineage.readers.entities.field_types import DATE, JSON, TIMESTAMP, parse_moment
from lineage.readers.entities.regexes import escaped, extracting
from lineage.readers.yaml import Value, key_schema
from lineage.readers.yaml.key_schema import Shape, Word
from lineage.sql.parse.parser import sql
from lineage.sql.trees import cast, literal, try_cast
from lineage.sql.types.builtin_functions import zones


class Typed(NamedTuple):
    tree: exp.Expr
    type: DataType
    may_fail: bool = False
    """It is NULL where its input, which was not, does not convert."""


Rate = Callable[[Word, Word, Word], exp.Expr]
"""Given two currencies and the field that dates a row, the exchange rate of that row."""
OUTSIDE = "step"
"""In a chain, it stands for outside code."""


class Input(NamedTuple):
    tree: exp.Expr
    type: DataType
    at: Location
    """Of the step that takes it."""
    rate: Rate | None = None
    takes_z: bool = False
    """A time may end in Z, since no `to_utc` says that it is in another zone."""


@dataclass(frozen=True, slots=True)
class Transform:
    takes: str
    """The families of types, between spaces."""
    apply: Callable[..., Typed]
    """Given the Input, then the arguments."""
    arguments: tuple[Shape, ...] = ()
    repeats: bool = False
    nullifies: bool = False
    """It may find nothing, on purpose."""
    extracts: bool = False
    """Empty text is what it gives when it finds nothing."""


def _text(template: str, *names: str) -> Callable[..., Typed]:
    return lambda x, *given: Typed(
        sql(template, x=x.tree, **dict(zip(names, given, strict=True))), TEXT
    )


def _strip(pattern: str) -> Callable[..., Typed]:
    remove = _text("regexp_replace(x, pattern, '')", "pattern")
    return lambda x, affix: remove(x, pattern.format(escaped(affix)))


def _regex_extract(x: Input, regex: Word, group: int) -> Typed:
    call = "substring" if group else "regexp_substr"
    template = f"CASE WHEN x IS NOT NULL THEN COALESCE({call}(x, pattern), '') END"
    return Typed(sql(template, x=x.tree, pattern=extracting(regex, group)), TEXT)


def _enum_map(x: Input, *words: Word) -> Typed:
    targets: dict[Word, Word] = {}
    for spelling, target in zip(words[::2], words[1::2], strict=True):
        if targets.setdefault(spelling, target) != target:
            raise SpecParseError.of(f'"{spelling}" is mapped twice', spelling.at, "remove one pair")
    branches = [exp.If(this=literal(old), true=literal(new)) for old, new in targets.items()]
    return Typed(exp.Case(this=x.tree.copy(), ifs=branches, default=x.tree.copy()), TEXT)


def _converted(to: DataType, templates: Mapping[str, str], x: Input) -> Typed:
    if x.type == to:
        return Typed(x.tree, to)
    if x.type == TEXT:
        return Typed(field_types.from_text(x.tree, to), to, may_fail=True)
    if template := templates.get(field_types.family(x.type)):
        return Typed(sql(template, x=x.tree), to, may_fail="TRY_CAST" in template)
    return Typed(try_cast(x.tree.copy(), to), to, may_fail=True)


_TO_INT = {
    "bool": "CAST(CAST(x AS int) AS bigint)",
    "decimal": "CASE WHEN x = trunc(x) THEN TRY_CAST(trunc(x) AS bigint) END",
}


def _parse(to: DataType, **named: Callable[[exp.Expr], exp.Expr]) -> Callable[..., Typed]:
    def apply(x: Input, form: Word) -> Typed:
        tree = named[form](x.tree) if form in named else parse_moment(x.tree, form, to)
        return Typed(tree, to, may_fail=True)

    return apply


def _parse_ts(x: Input, form: Word) -> Typed:
    iso = field_types.iso_utc if x.takes_z else field_types.iso_local
    return _parse(TIMESTAMP, ISO8601=iso, ISO8601_INSTANT=field_types.iso_instant)(x, form)


def _to_utc(x: Input, zone: Word) -> Typed:
    spelt = zones().get(zone.lower())
    if not spelt:
        fix = "name an IANA zone such as Europe/Berlin, not an abbreviation or an offset"
        fix = did_you_mean(zone, zones().values(), fix) if "/" in zone else fix
        raise SpecParseError.of(f'there is no time zone "{zone}"', zone.at, fix)
    return Typed(sql("timezone('UTC', timezone(zone, x))", x=x.tree, zone=spelt), TIMESTAMP)


def _with_literal(template: str) -> Callable[..., Typed]:
    def apply(x: Input, word: Word) -> Typed:
        if x.type == JSON:
            text = sql(template, x=field_types.compact(x.tree), value=field_types.json_text(word))
            return Typed(cast(text, JSON), JSON)
        value = field_types.constant(word, x.type)
        if x.type.sizes:
            precision, scale = x.type.sizes
            whole, _, places = word.lstrip("+-0").partition(".")
            if len(whole) > precision - scale or len(places.rstrip("0")) > scale:
                raise field_types.misfit(word, x.type)
            value = cast(value, x.type)
        return Typed(sql(template, x=x.tree, value=value), x.type)

    return apply


def _json_path(x: Input, path: Word) -> Typed:
    found = field_types.member(x.tree, path.split(".")[1:])
    return Typed(cast(field_types.compact(found), JSON), JSON)


def _scaled(operator: str) -> Callable[..., Typed]:
    def apply(x: Input, word: Word) -> Typed:
        factor = field_types.number(word)
        if operator == "/" and not factor:
            raise TypeCheckError.of("this divides by zero", word.at, "divide by another number")
        places = len(word.partition(".")[2])
        digits = max(places, len(factor.as_tuple().digits))
        to = field_types.decimal(x.type.sizes[0] + digits, x.type.sizes[1] + places, word.at)
        value = sql(f"x {operator} factor", x=x.tree, factor=field_types.number_node(factor))
        if operator == "*":
            return Typed(cast(value, to), to)
        return Typed(try_cast(value, to), to, may_fail=True)

    return apply


def _round(x: Input, digits: int) -> Typed:
    if x.type == BIGINT:
        return Typed(x.tree, BIGINT)
    precision, scale = x.type.sizes
    to = field_types.decimal(max(precision - scale + digits, 1), digits, x.at)
    return Typed(try_cast(sql("round(x, n)", x=x.tree, n=digits), to), to, may_fail=True)


def _abs(x: Input) -> Typed:
    if x.type == BIGINT:  # the least one has no opposite
        return Typed(sql("abs(NULLIF(x, -9223372036854775807 - 1))", x=x.tree), BIGINT, True)
    return Typed(cast(sql("abs(x)", x=x.tree), x.type), x.type)


def _convert(x: Input, old: Word, new: Word, on: Word) -> Typed:
    assert x.rate
    amount = sql("x * rate", x=x.tree, rate=x.rate(old, new, on))
    return Typed(cast(amount, x.type), x.type)


PATH = key_schema.text(
    r"\$(?:\.[^.\[\]*\s][^.\[\]*]*)+", "a path such as $.column or $.column.member"
)
_ANY = "string int bool date timestamp decimal variant"
_WORD = key_schema.exact(key_schema.SCALAR)
_FILLED = key_schema.text("(?s).+")
_NUMBER = key_schema.exact(
    key_schema.text(rf"(?=.{{1,38}}$){field_types.NUMBER}", 'a number, such as "0.01"')
)
_DIGITS = key_schema.whole(0, 999)

TRANSFORMS: Mapping[str, Transform] = {
    "trim": Transform("string", _text("btrim(x)")),
    "upper": Transform("string", _text("upper(x)")),
    "lower": Transform("string", _text("lower(x)")),
    "split_part": Transform(
        "string",
        _text("split_part(x, delimiter, n)", "delimiter", "n"),
        (_FILLED, key_schema.whole(1)),
        nullifies=True,
        extracts=True,
    ),
    "regex_extract": Transform(
        "string", _regex_extract, (_FILLED, _DIGITS), nullifies=True, extracts=True
    ),
    "strip_prefix": Transform("string", _strip("^{}"), (_WORD,)),
    "strip_suffix": Transform("string", _strip("{}$"), (_WORD,)),
    "concat": Transform("string", _text("x || suffix", "suffix"), (_WORD,)),
    "enum_map": Transform("string", _enum_map, (_WORD, _WORD), repeats=True),
    "to_string": Transform(_ANY, lambda x: Typed(field_types.to_text(x.tree, x.type), TEXT)),
    "to_int": Transform("string int decimal bool", lambda x: _converted(BIGINT, _TO_INT, x)),
    "to_decimal": Transform(
        "string int decimal",
        lambda x, precision, scale: _converted(field_types.decimal(precision, scale, x.at), {}, x),
        (key_schema.whole(1, 999), _DIGITS),
    ),
    "to_bool": Transform("string int bool", lambda x: _converted(BOOLEAN, {"int": "x <> 0"}, x)),
    "parse_date": Transform("string", _parse(DATE, ISO8601=field_types.iso_date), (_FILLED,)),
    "parse_ts": Transform("string", _parse_ts, (_FILLED,)),
    "to_utc": Transform("timestamp", _to_utc, (_FILLED,)),
    "coalesce": Transform(_ANY, _with_literal("COALESCE(x, value)"), (_WORD,)),
    "nullif": Transform(_ANY, _with_literal("NULLIF(x, value)"), (_WORD,), nullifies=True),
    "json_path": Transform("variant", _json_path, (PATH,), nullifies=True),
    "multiply": Transform("decimal", _scaled("*"), (_NUMBER,)),
    "divide": Transform("decimal", _scaled("/"), (_NUMBER,)),
    "round": Transform("int decimal", _round, (_DIGITS,)),
    "abs": Transform("int decimal", _abs),
    "convert": Transform("decimal", _convert, (_FILLED,) * 3, nullifies=True),
}


class Step(NamedTuple):
    name: Word
    arguments: tuple[Any, ...]

    def __str__(self) -> str:
        listed = ", ".join(f'"{a}"' if isinstance(a, str) else str(a) for a in self.arguments)
        return f"{self.name}({listed})" if listed else str(self.name)


def _read_step(value: Value, diagnostics: Diagnostics) -> Step:
    spelt = value.mapping() if value.tag == "map" else {}
    if len(spelt) != (value.tag == "map") and spelt.keys() != {"name", "args"}:
        fix = "write one transform in each item, as name, {name: argument} or {name: [arguments]}"
        raise SpecParseError.of("this is not one step", value.location, fix)
    key, rest = value.pairs()[0] if value.tag == "map" else (value, None)
    key, rest = (spelt["name"], spelt.get("args")) if "name" in spelt else (key, rest)
    name = Word.of(key)
    if name == OUTSIDE:
        return Step(name, ())
    if name not in TRANSFORMS:
        fix = did_you_mean(name, TRANSFORMS, f"use one of: {', '.join(TRANSFORMS)}")
        raise UnknownTransformError.of(f'there is no transform "{name}"', name.at, fix)
    given = [] if not rest else rest.items() if rest.tag in ("seq", "null") else [rest]
    transform = TRANSFORMS[name]
    wanted = transform.arguments * (max(len(given) // 2, 1) if transform.repeats else 1)
    if len(given) != len(wanted):
        message = f"{name} cannot take {counted(len(given), 'argument')}"
        fix = (
            "give it pairs of arguments"
            if transform.repeats
            else f"give it {len(wanted) or 'none'}"
        )
        raise TypeCheckError.of(message, name.at, fix)
    read = (shape.read(one, diagnostics) for shape, one in zip(wanted, given, strict=True))
    return Step(name, tuple(read))


def _step_schema(transform: Transform) -> key_schema.Schema:
    listed = [shape.schema for shape in transform.arguments]
    if transform.repeats:
        return {"type": "array", "items": listed[0], "minItems": len(listed)}
    exactly = {"type": "array", "items": listed, "minItems": len(listed), "maxItems": len(listed)}
    return {"anyOf": [*listed, exactly]} if len(listed) == 1 else exactly


STEP = Shape(
    {
        "anyOf": [
            {"enum": [name for name, one in TRANSFORMS.items() if not one.arguments]},
            {
                "type": "object",
                "properties": {n: _step_schema(t) for n, t in TRANSFORMS.items() if t.arguments},
                "additionalProperties": False,
                "minProperties": 1,
                "maxProperties": 1,
            },
        ]
    },
    _read_step,
)
