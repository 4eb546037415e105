"""Every field rule: its parameters, and the condition under which it fires."""

import re
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass, field
from datetime import datetime
from decimal import Decimal
from typing import NamedTuple

from sqlglot import exp

from lineage.model import DataType, Location
from lineage.model.datatype import BIGINT
from lineage.model.error_classes import GuardrailError, SpecParseError
from lineage.model.quality import WON, Limits, Settings
from lineage.readers.entities import field_types
from lineage.readers.entities.field_types import JSON, TIMESTAMP
from lineage.readers.entities.regexes import extracting, portable
from lineage.readers.entities.transform_chains import check_size
from lineage.readers.entities.transforms import Step
from lineage.readers.yaml import key_schema
from lineage.readers.yaml.key_schema import Entries, Key, Shape, Word
from lineage.sql.parse.parser import sql
from lineage.sql.trees import any_of, case, column, is_in, is_null, literal, over


class Subject(NamedTuple):
    """The field that a rule is about."""

    name: str
    type: DataType
    steps: tuple[Step, ...] = ()
    partition: tuple[str, ...] = ()

    @property
    def value(self) -> exp.Expr:
        return column(self.name)

    @property
    def text(self) -> exp.Expr:
        return field_types.to_text(self.value, self.type)


class Test(NamedTuple):
    fires: exp.Expr | None
    """None where that depends on the chains, as it does for `coercible`."""
    words: str
    suffix: str = ""
    settings: Settings = ()
    limits: Limits | None = None


@dataclass(frozen=True, slots=True)
class FieldRule:
    test: Callable[[Subject, Entries], Test]
    parameters: Mapping[str, Key] = field(default_factory=dict)


def _bounded(value: exp.Expr, datatype: DataType, what: str, given: Entries) -> Test:
    ends = {end: Word.placed(given[end], given.at) for end in ("min", "max") if end in given}
    if not ends:
        raise SpecParseError.of("this rule has no bound", given.at, 'add "min", "max" or both')
    nodes = {end: _bound(word, datatype, given.at) for end, word in ends.items()}
    low, high = (nodes[end][1] if end in nodes else None for end in ("min", "max"))
    if low is not None and high is not None and low > high:  # type: ignore[operator]
        raise SpecParseError.of('"min" is above "max"', given.at, "swap them")
    signs = {"min": ("x < bound", "below"), "max": ("x > bound", "above")}
    return Test(
        any_of(sql(signs[end][0], x=value, bound=node) for end, (node, _) in nodes.items()),
        f"{what} is {' or '.join(f'{signs[end][1]} {word}' for end, word in ends.items())}",
        f"_{next(iter(ends))}" if len(ends) == 1 else "",
        tuple((end, _canonical(bound)) for end, (_, bound) in nodes.items()),
        Limits(low, high),
    )


def _canonical(bound: Decimal | datetime) -> str:
    return f"{bound.normalize():f}" if isinstance(bound, Decimal) else str(bound)


def _bound(word: Word, datatype: DataType, at: Location) -> tuple[exp.Expr, Decimal | datetime]:
    family = field_types.family(datatype)
    if not re.fullmatch(rf"{field_types.NUMBER}|[0-9]{{4}}-.*", word):
        fix = "write a number, or a date or time in ISO 8601"
        raise SpecParseError.of(f'"{word}" is not a bound', at, fix)
    if family in ("int", "decimal"):
        return field_types.constant(word, DataType("numeric")), field_types.number(word)
    if family in ("date", "timestamp"):
        return field_types.constant(word, TIMESTAMP), field_types.moment(word)
    fix = "bound a number, a date or a timestamp; for text, use length or pattern"
    raise GuardrailError.of(f"a value of the type {family} has no range", at, fix)


def _pattern(subject: Subject, given: Entries) -> Test:
    regex = given["regex"]
    fires = sql("NOT x ~ pattern", x=subject.text, pattern=portable(regex))
    return Test(fires, f"the value does not match {regex}", settings=(("regex", regex),))


def _outside(value: exp.Expr, members: list[exp.Expr]) -> exp.Expr:
    return exp.Not(this=is_in(value, members))


def _in_set(subject: Subject, given: Entries) -> Test:
    listed = sorted(set(given["values"]))
    fires = _outside(subject.value, [field_types.constant(word, subject.type) for word in listed])
    words = f"the value is none of {', '.join(listed)}"
    return Test(fires, words, "", (("values", repr(listed)),), Limits(members=frozenset(listed)))


def _in_enum(subject: Subject, given: Entries) -> Test:
    names = [step.name for step in subject.steps if step.name != "to_string"]
    if names[-1:] != ["enum_map"]:
        fix = "end the chain with an enum_map, or list the values under in_set"
        raise GuardrailError.of("in_enum has no enum_map to check against", given.at, fix)
    words = [word for step in subject.steps if step.name == "enum_map" for word in step.arguments]
    targets = sorted(set(words[1::2]))
    value = sql("json_extract_path_text(json_build_object('v', x), 'v')", x=subject.value)
    return Test(
        _outside(value if subject.type == JSON else subject.value, list(map(literal, targets))),
        f"the value is none of {', '.join(targets)}",
        settings=(("targets", repr(targets)), ("spellings", repr(sorted(set(words[::2]))))),
        limits=Limits(members=frozenset(words)),
    )


def _unique(subject: Subject, _: Entries) -> Test:
    value = subject.text if subject.type == JSON else subject.value
    copies = over(sql("count(x)", x=value), [column(WON), value, *map(column, subject.partition)])
    fires = sql("won AND copies > 1", won=column(WON), copies=copies)
    within = f" and the same {', '.join(subject.partition)}" if subject.partition else ""
    settings = (("within", ", ".join(subject.partition)),)
    return Test(fires, f"another row has the value{within}", settings=settings)


def _bounds(shape: Shape) -> dict[str, Key]:
    return {"min": Key(shape, "The least that passes."), "max": Key(shape, "The most that passes.")}


VALUES = key_schema.list_of(key_schema.exact(key_schema.SCALAR), least=1)
COERCIBLE = "coercible"

FIELD_RULES: Mapping[str, FieldRule] = {
    COERCIBLE: FieldRule(lambda *_: Test(None, "the source has a value that does not convert")),
    "not_null": FieldRule(lambda f, _: Test(is_null(f.value), "the value is NULL")),
    "range": FieldRule(
        lambda f, given: _bounded(f.value, f.type, "the value", given), _bounds(key_schema.SCALAR)
    ),
    "length": FieldRule(
        lambda f, given: _bounded(sql("length(x)", x=f.text), BIGINT, "the length", given),
        _bounds(key_schema.whole()),
    ),
    "pattern": FieldRule(
        _pattern, {"regex": Key(key_schema.TEXT, "In the portable subset.", True)}
    ),
    "in_enum": FieldRule(_in_enum),
    "in_set": FieldRule(_in_set, {"values": Key(VALUES, "The values that pass.", True)}),
    "unique": FieldRule(_unique),
}

ASSERTIONS = {
    "min": ("range", "min"),
    "max": ("range", "max"),
    "not_null": ("not_null", ""),
    "enum": ("in_set", "values"),
    "regex": ("pattern", "regex"),
}
"""The rule, and its parameter, that each key of `assert` stands for."""


def assertion(subject: Subject, key: str, given: Entries) -> Test:
    if key == "regex":  # any pattern, which may match anywhere
        fires = sql("NOT x ~ pattern", x=subject.text, pattern=extracting(given[key], 0))
        return Test(fires, f"the value does not match {given[key]}")
    rule, parameter = ASSERTIONS[key]
    return FIELD_RULES[rule].test(subject, Entries(given.at, **{parameter: given[key]}))


TypeOf = Callable[[exp.Expr], DataType | None]
_ATTEMPT = "attempt"


def violation(condition: exp.Expr, type_of: TypeOf, at: Location) -> exp.Expr:
    """True where the condition is false, or where a value that it casts does not convert."""
    holder = exp.Paren(this=condition.copy())
    for node in reversed(list(holder.find_all(exp.Cast))):
        if not isinstance(node, exp.TryCast) and node.find(exp.Column):
            node.replace(_attempt(node, type_of(node.this), type_of(node)))
    return any_of(filter(None, (_failure(holder, at), exp.Not(this=holder.copy()))))


def _attempt(node: exp.Cast, given: DataType | None, wanted: DataType | None) -> exp.Expr:
    """A cast of text, or between exact numbers, as one that gives NULL where it fails."""
    if not given or not wanted or wanted.is_text or wanted.element:
        return node
    is_exact = all(kind.is_integer or kind.name == "numeric" for kind in (given, wanted))
    if not (given.is_text or is_exact) or isinstance(node.this, exp.Extract):
        return node
    # PostgreSQL attempts a cast through text, and there 1.5 is no integer.
    rounds = given.name == "numeric" and wanted.is_integer
    attempt = exp.TryCast(this=sql("round(x)", x=node.this) if rounds else node.this, to=node.to)
    attempt.meta[_ATTEMPT] = True
    return attempt


def _failure(node: exp.Expr, at: Location) -> exp.Expr | None:
    """True where an attempt fails that is reached, reading from left to right."""
    if not any(cast.meta_get(_ATTEMPT) for cast in node.find_all(exp.TryCast)):
        return None
    if isinstance(node, exp.Case):
        tests = [one.this for one in node.args["ifs"]]
        if node.this:
            tests = [sql("a = b", a=node.this, b=test) for test in tests]
        results = [one.args["true"] for one in node.args["ifs"]]
        steps = zip(tests, tests, results, strict=True)
        return _in_turn(steps, node.args.get("default"), at)
    if isinstance(node, (exp.And, exp.Or)):
        *first, last = node.flatten(unnest=False)
        decides = "x" if isinstance(node, exp.Or) else "NOT x"
        return _in_turn(((one, sql(decides, x=one), None) for one in first), last, at)
    if isinstance(node, exp.Coalesce):
        *first, last = node.this, *node.expressions
        return _in_turn(((one, sql("x IS NOT NULL", x=one), None) for one in first), last, at)
    failures = list(filter(None, (_failure(part, at) for part in node.iter_expressions())))
    if node.meta_get(_ATTEMPT):
        failures.append(sql("x IS NOT NULL AND y IS NULL", x=node.this, y=node))
    return any_of(failures)


def _in_turn(
    steps: Iterable[tuple[exp.Expr, exp.Expr, exp.Expr | None]], last: exp.Expr | None, at: Location
) -> exp.Expr:
    """Each step is what is evaluated, the test that ends the search there, and the result."""

    def fails(node: exp.Expr | None) -> exp.Expr:
        return (node and _failure(node, at)) or exp.false()

    branches: list[tuple[exp.Expr, exp.Expr]] = []
    for evaluated, ends, result in steps:
        if failure := _failure(evaluated, at):
            branches.append((failure, exp.true()))
        branches.append((ends.copy(), fails(result)))
    first_failure = case(*branches, otherwise=fails(last))
    check_size(first_failure, at)
    return first_failure
