"""Composite types, enums and domains, and the constraints that they put on their columns."""

from collections.abc import Collection, Iterator
from dataclasses import replace

from sqlglot import exp

from lineage.model import Column, DataType, LineageError, array_of
from lineage.model.datatype import TEXT
from lineage.model.table import VALUE, Constraint, ConstraintKind
from lineage.readers.sql.create_table import AFTER_DEFAULT, AFTER_TYPE, read_type
from lineage.readers.sql.cursor import Cursor, Name, phrases
from lineage.readers.sql.script import Script
from lineage.readers.sql.script_table import TypeRules
from lineage.readers.sql.table_constraints import (
    change_constraint,
    is_set,
    not_null_check,
    read_check,
)
from lineage.sql import trees
from lineage.sql.trees import identifier
from lineage.sql.types import to_sqlglot

_NO_FIELDS = phrases("""
    CHECK+( CONSTRAINT PRIMARY+KEY UNIQUE CONSTRUCTOR+FUNCTION MAP+MEMBER MEMBER+FUNCTION
    MEMBER+PROCEDURE ORDER+MEMBER OVERRIDING+MEMBER STATIC+FUNCTION STATIC+PROCEDURE
""")
"""The keys of T-SQL's table types, and the methods of Oracle's objects."""


def create_type(cursor: Cursor, script: Script, modifiers: Collection[str]) -> None:
    cursor.take("IF NOT EXISTS")
    name = script.placed(cursor.name()).without_database
    if not cursor.take("AS") and "DOMAIN" not in modifiers:
        return
    datatype: DataType | None
    rules = TypeRules(name, cursor.start)
    script.type_rules.pop(name, None)
    if cursor.take("ENUM"):
        datatype = DataType("enum")
        items = cursor.bracketed_items()
        if all(item.at_string() for item in items):  # DuckDB can take them from a query
            rules.labels = [item.string() for item in items]
            datatype = replace(datatype, labels=tuple(rules.labels))
            script.type_rules[name] = rules
    elif cursor.peek() == "(" or (cursor.peek(1) == "(" and cursor.take("OBJECT", "TABLE")):
        datatype = record_of(cursor.group())
    else:
        datatype = None if cursor.take("RANGE") else read_type(cursor.until(AFTER_TYPE), script)
        if datatype:
            rules.base, script.type_rules[name] = datatype, rules
            _read_rules(cursor, rules, script)
    if datatype:
        base = script.definitions.types.get(datatype.name)
        script.definitions.types[name] = base if base and base.name != "enum" else datatype
    if name in script.type_rules:
        _offer_without_schema(name.rpartition(".")[2], script)


def _namesakes(bare: str, script: Script) -> list[str]:
    return [name for name in script.type_rules if name.rpartition(".")[2] == bare]


def _offer_without_schema(bare: str, script: Script) -> None:
    """A cast names it so. That is enough while all its namesakes stand for the same type."""
    types = script.definitions.types
    if bare not in script.type_rules and not (bare in types and types[bare].fields):
        meant = {replace(types[name], labels=()) for name in _namesakes(bare, script)}
        types.pop(bare, None)
        if len(meant) == 1:
            types[bare] = meant.pop()


def record_of(fields: Cursor) -> DataType:
    keys = (*_NO_FIELDS, *fields.traits.index_words)
    items = [item for item in fields.items() if not item.take(*keys)]
    pairs = [(item.identifier(), item.until(AFTER_TYPE).datatype()) for item in items]
    return DataType("record", fields=tuple(pairs))


def _read_rules(cursor: Cursor, rules: TypeRules, script: Script) -> None:
    """A domain's default and constraints."""
    while cursor:
        name = cursor.identifier() if cursor.take("CONSTRAINT") else ""
        if cursor.peek(1) == "(" and cursor.take("CHECK"):
            read_check(cursor, name, rules, script)
        elif cursor.take("NOT NULL"):
            name = name or f"{rules.name.rpartition('.')[2]}_not_null"
            rules.constraints += (not_null_check(name, VALUE, cursor.start),)
        elif cursor.take("DEFAULT"):
            value = cursor.until(AFTER_DEFAULT, True)
            try:
                rules.default = value.expression()
            except LineageError:  # lineage needs no default, so only a run that uses it fails
                rules.default = exp.Var(this=value.text)
        else:
            cursor.skip()


def alter_type(cursor: Cursor, script: Script) -> None:
    """What follows ALTER TYPE or DOMAIN."""
    cursor.take("IF EXISTS")
    written, types = cursor.name(), script.definitions.types
    places = (Name("", schema, written.relation) for schema in written.schemas(script.search_path))
    name = next((place for place in places if str(place) in script.type_rules), None)
    if not name:
        return
    rules = script.type_rules[str(name)]
    if renamed := cursor.new_name(name):
        # The columns that have the type keep it under its old name.
        rules.name = str(renamed)
        script.type_rules[rules.name], types[rules.name] = rules, types[str(name)]
    elif rules.base:
        _alter_domain(cursor, rules, script)
    else:
        _alter_labels(cursor, rules.labels)
        for key in (key for key, other in script.type_rules.items() if other is rules):
            types[key] = replace(types[key], labels=tuple(rules.labels))


def _alter_domain(cursor: Cursor, rules: TypeRules, script: Script) -> None:
    if verb := cursor.take("DROP CONSTRAINT", "RENAME CONSTRAINT", "VALIDATE CONSTRAINT"):
        cursor.take("IF EXISTS")
        change_constraint(rules, cursor.identifier(), verb.split()[0], cursor)
    elif cursor.take("DROP DEFAULT"):
        rules.default = None
    elif cursor.take("DROP NOT NULL"):
        required = is_set(VALUE)
        rules.constraints = tuple(one for one in rules.constraints if one.condition != required)
    elif cursor.take("ADD", "SET"):
        _read_rules(cursor, rules, script)


def _alter_labels(cursor: Cursor, labels: list[str]) -> None:
    if cursor.take("ADD VALUE"):
        cursor.take("IF NOT EXISTS")
        label, side = cursor.string(), cursor.take("BEFORE", "AFTER")
        neighbour = cursor.string() if side else None
        at = labels.index(neighbour) + (side == "AFTER") if neighbour in labels else len(labels)
        labels[at:at] = [] if label in labels else [label]
    elif cursor.take("RENAME VALUE"):
        old, _, new = cursor.string(), cursor.expect("TO"), cursor.string()
        labels[:] = [new if label == old else label for label in labels]


def _rules_of(datatype: DataType, script: Script) -> TypeRules | None:
    name = datatype.name
    if name not in script.type_rules and name in script.definitions.types:  # without its schema
        namesakes = _namesakes(name, script)
        name = namesakes[0] if len(namesakes) == 1 else name
    return script.type_rules.get(name)


def _chain(datatype: DataType | None, script: Script) -> list[TypeRules]:
    """A domain, the one that it restricts, and so on."""
    found: list[TypeRules] = []
    while datatype and (rules := _rules_of(datatype, script)) and rules not in found:
        found.append(rules)
        datatype = rules.base
    return found


def with_domain_default(column: Column, script: Script) -> Column:
    for rules in () if column.default or column.generated else _chain(column.declared_type, script):
        if rules.default:
            return replace(column, default=rules.default.copy(), has_domain_default=True)
    return column


def type_constraints(column: Column, script: Script) -> Iterator[Constraint]:
    """The database stores an enum as text and a domain as its base, so the table checks."""
    if script.type_rules:
        yield from _constraints_on(trees.column(column.name), column.declared_type, script, ())


def _constraints_on(
    value: exp.Expr, datatype: DataType | None, script: Script, outer: tuple[DataType, ...]
) -> Iterator[Constraint]:
    chain = _chain(datatype, script)
    for rules in reversed(chain):
        for one in rules.constraints:
            condition = one.condition and _with_value(one.condition, value)
            yield replace(one, condition=condition, of_domain=rules.name)
        if not rules.base:
            listed = value.isin(*rules.labels) if rules.labels else value.is_(exp.null())
            yield Constraint(ConstraintKind.LABELS, rules.name, rules.location, listed)
    datatype = chain[-1].base if chain else datatype
    if not datatype or datatype in outer:
        return
    if datatype.element:
        element = exp.column(VALUE, "element")
        for one in _constraints_on(element, datatype.element, script, (*outer, datatype)):
            yield replace(one, condition=one.condition and _of_all(value, one.condition, element))
    for name, member in script.definitions.types.get(datatype.name, datatype).fields:
        field = exp.Dot(this=exp.paren(value), expression=identifier(name))
        for one in _constraints_on(field, member, script, (*outer, datatype)):
            yield replace(one, condition=one.condition and value.is_(exp.null()).or_(one.condition))


def _with_value(condition: exp.Expr, value: exp.Expr) -> exp.Expr:
    return condition.transform(lambda node: value.copy() if isinstance(node, exp.Column) else node)


def _of_all(array: exp.Expr, condition: exp.Expr, element: exp.Expr) -> exp.Expr:
    """Labels are tested without a subquery, which PostgreSQL would not take in a CHECK."""
    if isinstance(condition, exp.In) and condition.this == element:
        texts = exp.cast(array, to_sqlglot(array_of(TEXT)))
        given = trees.call("array_remove", texts, exp.null())
        return exp.ArrayContainedBy(this=given, expression=exp.array(*condition.expressions))
    alias = exp.TableAlias(this=identifier("element"), columns=[identifier(VALUE)])
    elements = exp.Unnest(expressions=[array.copy()], alias=alias)
    return exp.Exists(this=exp.select("1").from_(elements).where(exp.not_(condition))).not_()
