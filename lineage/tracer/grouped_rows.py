"""Which input rows are behind some groups, and which of them supply an aggregate."""

from collections.abc import Mapping
from dataclasses import replace
from functools import partial
from types import MappingProxyType

from sqlglot import exp

from lineage.sql import trees
from lineage.tracer.backward_search import BackwardSearch, Question, Questions
from lineage.tracer.operators import kinds as op
from lineage.tracer.operators.rows_and_columns import Variable, operand, variables
from lineage.tracer.rowsets import Where, member
from lineage.tracer.suppliers import checked_pick, placed_suppliers, suppliers
from lineage.tracer.supplying_operands import is_ranking


def back_through_groups(search: BackwardSearch, question: Question, rows: op.Group) -> Questions:
    if question.role.follows_value:
        for variable in sorted(question.wanted):
            yield from _group_suppliers(search, question.about(variable), rows, variable)
    elif (where := _members(search, question, rows, question.where)) is not None:
        yield question.of(rows.input, where)
        values = [*question.expressions, *(rows.deciding if question.steering else ())]
        yield from search.subqueries(question, rows.input, where, values)


def _members(
    search: BackwardSearch,
    question: Question,
    rows: op.Group,
    where: Where,
    results_in: Mapping[Variable, exp.Expr] = MappingProxyType({}),
) -> Where | None:
    """The input rows of the matching groups; or those in which a value equals an aggregate."""
    if not (rows.grouping_sets or results_in) and variables(where).isdisjoint(rows.aggregates):
        return where
    keys = [key for key in rows.keys if not key.stability]
    flags = {key: rows.rolled_up[key] for key in keys if rows.rolled_up}
    groups = search.keep(question, rows, [*keys, *flags.values(), *results_in], where)
    if not groups.size:
        return None
    if len(keys) < len(rows.keys):
        search.doubt_if_others(question, rows, where, groups)
    tested = {key: key.node() for key in groups.held if key not in flags.values()}
    return (member(groups, {**tested, **results_in}, flags),)


def _group_suppliers(
    search: BackwardSearch, question: Question, rows: op.Group, variable: Variable
) -> Questions:
    asked, call = question.where, rows.aggregates.get(variable)
    if flag := rows.rolled_up.get(variable):
        asked += (trees.equals(flag.node(), trees.literal(0)),)
    where = _members(search, question, rows, asked)
    if where is None or (call and is_ranking(call)):
        return
    if call is None:
        yield replace(question, rows=rows.input, where=where)
        return
    again = partial(_group_suppliers, question=question, rows=rows, variable=variable)
    pick = search.contested(checked_pick(question, call, variable), again)
    if pick.order is None:
        result = {variable: operand(pick.value.copy())}
        equal = _members(search, question, rows, asked, result) if pick.is_equal else ()
        if equal is not None:
            yield from suppliers(
                search, question, rows.input, where, pick.value, pick.among + equal
            )
    elif rows.grouping_sets:
        search.doubt(question, "picks rows by their order in grouping sets")
    else:
        yield from placed_suppliers(search, question, rows, where, pick)
