"""Every kind of quality rule: its parameters, and the condition under which it fires.

To add one, add an entry to FIELD_RULES if it tests one field, or else to ROW_RULES. The YAML keys,
the JSON schema, the SQL, the counts and the pages all follow from that entry.
"""

import re
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from datetime import datetime
from decimal import Decimal
from typing import NamedTuple

from sqlglot import exp

from lineage.model import DataType, Location
from lineage.model.datatype import BIGINT, BOOLEAN, TEXT
from lineage.model.error_classes import GuardrailError, SpecParseError
from lineage.model.quality import WON, Disposition, Limits, Rule, Settings
from lineage.readers.entities import field_types
from lineage.readers.entities.field_types import JSON, TIMESTAMP
from lineage.readers.entities.regexes import extracting, portable
from lineage.readers.entities.specs import CompiledRule, EntitySpec, Specs, require_joinable
from lineage.readers.entities.transforms import Step
from lineage.readers.entities.user_expressions import Row, read_expression, type_in, violation
from lineage.readers.yaml import key_schema
from lineage.readers.yaml.key_schema import Entries, Key, Shape, Word
from lineage.sql import trees
from lineage.sql.parse.parser import sql
from lineage.sql.trees import all_of, any_of, column, equals, is_in, is_null, is_set, literal, over

UNKNOWN_MEMBER = "__unknown__"
STEP = "deduped"
"""The step whose rows the rules judge."""
ON_FAIL = Key(
    key_schema.choice(*map(str, Disposition)),
    "`flag` keeps the row, `quarantine` rejects it, and `fail` stops the run.",
    True,
)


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
    fires_when: str
    suffix: str = ""
    settings: Settings = ()
    limits: Limits | None = None


@dataclass(frozen=True, slots=True)
class FieldRuleKind:
    test: Callable[[Subject, Entries], Test]
    parameters: Mapping[str, Key] = field(default_factory=dict)


def bounded(value: exp.Expr, datatype: DataType, what: str, given: Entries) -> Test:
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


def _string(subject: Subject, given: Entries) -> exp.Expr:
    if subject.type != TEXT:
        message = f"{given['rule']} compares characters, and {subject.name} is not a string"
        raise SpecParseError.of(message, given.at, "remove the rule, or change the type")
    return subject.value


def _normalize(subject: Subject, given: Entries) -> Test:
    fires = sql("normalize(x) <> x", x=_string(subject, given))
    return Test(fires, "the value is not in Unicode's normal form C")


def _charset(subject: Subject, given: Entries) -> Test:
    if ("allow" in given) == ("forbid" in given):
        raise SpecParseError.of("charset needs either allow or forbid", given.at, "give it one")
    side, members = "allow" if "allow" in given else "forbid", ""
    for word in given[side]:
        ends = [max(int(end[2:], 16), 1) for end in word.split("-")]  # no text holds U+0000
        if ends[0] > ends[-1] or any(end > 0x10FFFF or 0xD800 <= end <= 0xDFFF for end in ends):
            fix = "go upwards, to U+10FFFF at most, and start and end outside U+D800-U+DFFF"
            raise SpecParseError.of(f"{word} is not a range of characters", word.at, fix)
        members += "-".join(rf"\u{end:04X}" if end < 0x10000 else rf"\U{end:08X}" for end in ends)
    pattern, listed = f"[{'^' * (side == 'allow')}{members}]", ", ".join(given[side])
    words = f"the value has a character {'outside' if side == 'allow' else 'among'} {listed}"
    fires = sql("x ~ pattern", x=_string(subject, given), pattern=pattern)
    return Test(fires, words, settings=((side, listed),))


def _bounds(shape: Shape) -> dict[str, Key]:
    return {"min": Key(shape, "The least that passes."), "max": Key(shape, "The most that passes.")}


VALUES = key_schema.list_of(key_schema.exact(key_schema.SCALAR), least=1)
COERCIBLE = "coercible"
_CHARACTERS = key_schema.list_of(
    key_schema.text(r"U\+[0-9A-F]{4,6}(?:-U\+[0-9A-F]{4,6})?", "U+00A0, or U+0400-U+04FF"), least=1
)

FIELD_RULES: Mapping[str, FieldRuleKind] = {
    COERCIBLE: FieldRuleKind(lambda *_: Test(None, "the source has a value that does not convert")),
    "not_null": FieldRuleKind(lambda f, _: Test(is_null(f.value), "the value is NULL")),
    "range": FieldRuleKind(
        lambda f, given: bounded(f.value, f.type, "the value", given), _bounds(key_schema.SCALAR)
    ),
    "length": FieldRuleKind(
        lambda f, given: bounded(sql("length(x)", x=f.text), BIGINT, "the length", given),
        _bounds(key_schema.whole()),
    ),
    "pattern": FieldRuleKind(
        _pattern, {"regex": Key(key_schema.TEXT, "In the portable subset.", True)}
    ),
    "in_enum": FieldRuleKind(_in_enum),
    "in_set": FieldRuleKind(_in_set, {"values": Key(VALUES, "The values that pass.", True)}),
    "unique": FieldRuleKind(_unique),
    "normalize": FieldRuleKind(_normalize, {"form": Key(key_schema.choice("nfc"), "`nfc`.", True)}),
    "charset": FieldRuleKind(
        _charset,
        {"allow": Key(_CHARACTERS, "The only ones."), "forbid": Key(_CHARACTERS, "Barred ones.")},
    ),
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


def generated_name(*parts: str) -> str:
    return re.sub("[^a-z0-9_]", "_", "_".join(parts).lower())


def _expression(spec: EntitySpec, given: Entries, _: Specs) -> CompiledRule:
    row = Row(spec.at, {**spec.mapped, **spec.ingestion})
    tree = read_expression(given["expr"], row, is_rule=True)
    if (datatype := type_in(tree, row)) not in (BOOLEAN, None):
        message = f"this expression gives a value of the type {datatype}, not a condition"
        raise GuardrailError.of(message, given["expr"].at, "compare it with something")
    fires = violation(tree, row, given["expr"].at)
    words = f"{' '.join(given['expr'].split())} is false"
    rule = Rule(
        str(given["name"]),
        "expression",
        Disposition(given["on_fail"]),
        tuple(dict.fromkeys(node.name for node in tree.find_all(exp.Column))),
        f"{words}, or a cast in it fails" if fires.find(exp.TryCast) else words,
        given.at,
        (("expr", tree.sql("postgres", comments=False)),),
    )
    return CompiledRule(rule, fires)


def _referential(spec: EntitySpec, given: Entries, specs: Specs) -> CompiledRule:
    relationship = specs.relationship(given["via"])
    parent, via = relationship.parent, relationship.via
    if relationship.child is not spec or parent is spec:
        message = f"{relationship.name} leads from {relationship.child.name} to {parent.name}"
        fix = f"name a relationship from {spec.name} to another entity"
        raise GuardrailError.of(message, given["via"].at, fix)
    is_replaced = given["on_missing"] == "unknown_member"
    if is_replaced and [spec.types[name] for name in via] != [TEXT]:
        message = f'unknown_member stores "{UNKNOWN_MEMBER}", which needs a key of one string'
        raise GuardrailError.of(message, given.at, "use quarantine or flag")
    require_joinable(relationship, specs, given["via"])
    matches = (equals(column(b, "parent"), column(a, STEP)) for a, b in via.items())
    is_orphan = exp.Not(this=trees.exists(trees.table(parent.table, "parent"), all_of(matches)))
    rule = Rule(
        generated_name(relationship.name, "referential"),
        "referential",
        Disposition.FLAG if is_replaced else Disposition(given["on_missing"]),
        tuple(via),
        f"{parent.name} has no row with that {', '.join(via.values())}"
        + (f"; the value becomes {UNKNOWN_MEMBER}" if is_replaced else ""),
        given.at,
        (("via", repr((parent.table, sorted(via.items())))), ("replaces", str(is_replaced))),
        parent=str(parent.name),
        replaces=is_replaced,
    )
    fires = all_of((*(is_set(column(name)) for name in via), is_orphan))
    return CompiledRule(rule, fires, replacement=literal(UNKNOWN_MEMBER) if is_replaced else None)


@dataclass(frozen=True, slots=True)
class RowRuleKind:
    compile: Callable[[EntitySpec, Entries, Specs], CompiledRule]
    parameters: Mapping[str, Key]


RULE_NAME = key_schema.text("[a-z0-9_]+", "lower-case letters, digits and _")
_ON_MISSING = key_schema.choice("quarantine", "flag", "unknown_member")

ROW_RULES: Mapping[str, RowRuleKind] = {
    "expression": RowRuleKind(
        _expression,
        {
            "name": Key(RULE_NAME, "The rule's name.", True),
            "expr": Key(
                key_schema.TEXT, "SQL over the entity's columns; the rule fires on FALSE.", True
            ),
            "on_fail": ON_FAIL,
        },
    ),
    "referential": RowRuleKind(
        _referential,
        {
            "via": Key(key_schema.TEXT, "A relationship from this entity.", True),
            "on_missing": Key(_ON_MISSING, "What an orphan meets.", True),
        },
    ),
}
