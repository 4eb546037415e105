"""Clauses that match rows with each other: CONNECT BY and MATCH_RECOGNIZE."""

from dataclasses import replace

from sqlglot import exp

from lineage.model import Derivation, EdgeKind
from lineage.model.datatype import INTEGER
from lineage.sql.resolve.expressions import value_of
from lineage.sql.resolve.relation import Field, Relation, Rules, add_rule, distinct, used_as
from lineage.sql.resolve.scope import Scope, Source


def add_hierarchy(clause: exp.Connect, scope: Scope, rules: Rules) -> None:
    """Add the clause's rules, and the pseudocolumn LEVEL."""
    depth = Field("level", INTEGER, hidden=True)
    scope.parent = scope.parent and scope.parent.inner([Source("", Relation([depth]))])
    links = value_of(clause.args["connect"], scope)
    add_rule(rules, clause, "CONNECT BY", [clause.args["connect"]], EdgeKind.JOIN, [links])
    depth.reads = distinct(used_as(EdgeKind.JOIN, links.reads))
    if start := clause.args.get("start"):
        add_rule(rules, clause, "START WITH", [start], EdgeKind.FILTER, [value_of(start, scope)])


def match_rows(clause: exp.MatchRecognize, scope: Scope, rules: Rules) -> None:
    """Replace the scope's rows with their matches."""
    rows = Relation([slot.field for item in scope.items for slot in item.star()])
    # Each pattern variable is another name for the rows, whether or not DEFINE lists it.
    variables = {column.table for column in clause.find_all(exp.Column)} - {""}
    inner = scope.inner([Source(name, rows) for name in variables]).inner(scope.items)
    keys = clause.args.get("partition_by") or []
    ordering = [*keys, *filter(None, [clause.args.get("order")])]
    tests = [definition.this for definition in clause.args.get("define") or []]
    placing = [value_of(key, inner) for key in ordering]
    deciding = [value_of(test, inner) for test in tests]
    add_rule(rules, clause, "MATCH_RECOGNIZE", ordering, EdgeKind.WINDOW, placing)
    add_rule(rules, clause, "DEFINE", tests, EdgeKind.FILTER, deciding)
    steering = [r for one in placing for r in used_as(EdgeKind.WINDOW, one.reads)]
    steering += [r for one in deciding for r in used_as(EdgeKind.CONDITIONAL, one.reads)]
    fields = list(rows.fields)
    if "ALL ROWS" not in clause.text("rows"):
        fields = [replace(value_of(key, inner), name=key.name) for key in keys]
    for measure in (entry.this for entry in clause.args.get("measures") or []):
        value = value_of(measure, inner)
        reads = distinct([*value.reads, *steering])
        fields.append(Field(measure.alias, value.type, reads, (Derivation(measure.this, reads),)))
    scope.items = [Source(clause.alias, Relation(fields))]
