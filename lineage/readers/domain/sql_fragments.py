"""The pieces of SQL that a model holds, as trees that know their line."""

import re
from collections.abc import Iterable
from typing import TypeVar

from sqlglot import exp

from lineage.model import Location, fault
from lineage.readers.yaml import Value
from lineage.readers.yaml.key_schema import fold
from lineage.sql import trees
from lineage.sql.parse.parser import parse_expression, parse_query

_Tree = TypeVar("_Tree", bound=exp.Expr)

_THREE_PARTS = re.compile(r"\.[^.(),]+\.")
_NOT_CODE = (
    r"\bE'(?:[^'\\]|\\.)*'?|'[^']*'?|\"[^\"]*\"?"
    r"|--[^\n]*|/\*.*?(?:\*/|\Z)|\$(\w*)\$.*?(?:\$\2\$|\Z)"
)
"""What is quoted or a comment, where a slot stays as it is."""
_TABLE_NAME = re.compile(r"\w+(\.\w+){0,2}")


def identifier(name: str, at: Location) -> exp.Identifier:
    node = trees.identifier(name)
    node.meta["line"] = at.line
    return node


def column(name: str, at: Location) -> exp.Column:
    return exp.Column(this=identifier(name, at))


def table(schema: str | None, relation: str, at: Location) -> exp.Table:
    return exp.Table(this=identifier(relation, at), db=identifier(schema, at) if schema else None)


def output(value: exp.Expr, name: str, at: Location) -> exp.Expr:
    return trees.output(value, identifier(name, at))


def schema_and_relation(name: str) -> tuple[str | None, str]:
    """The parts of a table's name, without a database."""
    *qualifiers, relation = (part.strip() for part in fold(name).split("."))
    return (qualifiers[-1] if qualifiers else None), relation


def expression(text: str, at: Location, slot: str = "") -> exp.Expr:
    """Parse an expression. A `slot` such as `{identifiers}` becomes a column, for `fill`."""
    if slot:
        slots = re.compile(f"({_NOT_CODE})|{re.escape(slot)}", re.IGNORECASE | re.DOTALL)
        text = slots.sub(lambda found: found[1] or f'"{slot}"', text)
    tree = parse_expression(text, at, fold=True)
    if isinstance(tree.this if isinstance(tree, exp.Column) else tree, exp.Star):
        raise fault("a star is not one value", at, 'name a column, or move the star to "select"')
    return _without_databases(tree, text)


def query(text: str, at: Location) -> exp.Query:
    return _without_databases(parse_query(text, at, fold=True), text)


def select_from(value: Value) -> exp.Select:
    """A SELECT with no outputs, whose FROM clause is this value."""
    text, at = value.sql(), value.text_location
    if _TABLE_NAME.fullmatch(text.strip()):
        return exp.Select(from_=exp.From(this=table(*schema_and_relation(text), at)))
    select = query(f"SELECT 1 FROM {text}", at)
    if not isinstance(select, exp.Select):
        raise fault('"from" holds a second query', at, 'list its tables, or move it to "select"')
    select.set("expressions", [])
    return select


def where(conditions: Iterable[exp.Expr]) -> exp.Where:
    return exp.Where(this=trees.all_of(conditions))


def fill(tree: exp.Expr, slot: str, value: exp.Expr) -> exp.Expr:
    """Put a copy of the value in each place of the slot. Changes the tree."""
    for node in [node for node in tree.find_all(exp.Column) if node.name == slot]:
        if node is tree:
            return value.copy()
        node.replace(value.copy())
    return tree


def _without_databases(tree: _Tree, text: str) -> _Tree:
    if _THREE_PARTS.search(text):
        for node in tree.find_all(exp.Table, exp.Column):
            node.set("catalog", None)
    return tree
