"""The expressions that gave a cell its value, with the values of their operands put in."""

import re
from collections.abc import Iterator, Mapping
from dataclasses import replace

from sqlglot import exp

from lineage.graph.shown_sql import sql_text, unwrapped
from lineage.model import Table
from lineage.model.masking import HIDDEN
from lineage.sql import trees
from lineage.tracer.operators.kinds import Combine, Generated, Projection, Source
from lineage.tracer.operators.rows_and_columns import (
    Rows,
    Stability,
    Variable,
    operand,
    stability,
    variable_for,
    variable_of,
    variables,
)
from lineage.tracer.query_runner import QueryRunner
from lineage.tracer.results import Operand, Worked
from lineage.tracer.rowsets import RowSet

_ROWS_WORKED = 3
_SHORT_QUERY = 50
_CUT = "…"
_OPERAND = re.compile(r"\b(lineage_\d+)\b")
_COMPARISONS = (exp.GT, exp.GTE, exp.LT, exp.LTE)
_OPERATORS = (exp.Binary, exp.Neg, exp.Not, exp.Predicate)


class WorkedExpressions:
    """Collects them in the order of the walk: from the cell towards the records."""

    def __init__(self, runner: QueryRunner) -> None:
        self._runner = runner
        self._names: dict[Variable, str | exp.Expr] = {}
        """An aggregate, a window or a group key has no name, only its expression."""
        self.columns: dict[Variable, str] = {}
        """The names that a query's readers know its outputs by, which its aliases may not be."""
        self._seen: set[Rows] = set()
        self._found: dict[tuple[str, str, str], dict[Worked, None]] = {}
        self._left_out: dict[tuple[str, str, str], int] = {}

    def __iter__(self) -> Iterator[Worked]:
        for key, (*earlier, last) in self._found.items():
            yield from (*earlier, replace(last, more=self._left_out[key]))

    def column_of(self, variable: Variable, value: exp.Expr) -> str:
        return self.columns.get(variable, _name_of(value))

    def has_work(self, rows: Rows, value: exp.Expr, column: str) -> bool:
        """False for a copy, and for a value that would not come out the same again."""
        self._learn(rows)
        core = unwrapped(value)
        if variable := variable_of(core):
            made = self._names.get(variable)
            if not (isinstance(made, exp.Expr) and value.parent) or variable_of(unwrapped(made)):
                return False
        is_bare = isinstance(core, exp.Tuple) or (isinstance(core, exp.Literal) and not column)
        return not is_bare and stability(value) < Stability.VOLATILE

    def add(
        self, column: str, value: exp.Expr, inputs: RowSet, taken: Mapping[int, set[int]]
    ) -> None:
        """`inputs` holds its operands, and `taken` the branches of each CASE that they take."""
        table = self._runner.current_table
        assert table is not None
        shown = _cut(value, taken)
        if variable_of(shown):
            shown = self._named(shown)
        read, result = sorted(variables([shown])), variable_for(value)
        for node in [node for node in shown.find_all(exp.Column) if variable_of(node)]:
            parent = node.parent
            is_compared = isinstance(parent, _COMPARISONS) and parent.expression.is_number
            is_test = isinstance(parent, (exp.Case, exp.If)) and node.arg_key == "this"
            if (is_test or isinstance(parent, _OPERATORS)) and not is_compared:
                node.replace(exp.Paren(this=node.copy()))
        text = sql_text(shown, table, column).replace(f"WHEN {_CUT} THEN {_CUT}", _CUT)
        names = {one.name: sql_text(self._named(one.node()), table) for one in read}
        columns = [result, *read]
        found = self._runner.keep(Projection(inputs, {result: value}), columns)
        key = table.name, column, text
        known = self._found.setdefault(key, {})
        rows = self._runner.texts(found, columns, columns, _ROWS_WORKED)
        self._left_out[key] = self._left_out.get(key, 0) + found.size - len(rows)
        for outcome, *values in rows:
            given = {
                one.name: Operand(name, _unless_secret(its, name, table), _is_text(one))
                for one, name, its in zip(read, names.values(), values, strict=True)
            }
            parts = (given.get(part, part) for part in _OPERAND.split(text) if part)
            worked = Worked(table.name, column, (*parts,), _unless_secret(outcome, column, table))
            if len(known) < _ROWS_WORKED or worked in known:
                known[worked] = None
            else:
                self._left_out[key] += 1

    def _learn(self, rows: Rows) -> None:
        if rows in self._seen:
            return
        self._seen.add(rows)
        for one in rows.inputs:
            self._learn(one)
        self._names |= {one: _name_of(value) or value for one, value in rows.computed.items()}
        if isinstance(rows, (Source, Generated)):
            self._names |= rows.names
        elif isinstance(rows, Combine):
            firsts = zip(rows.outputs, rows.branches[0].outputs, strict=True)
            self._names |= {ours: self._names.get(first, first.node()) for ours, first in firsts}

    def _named(self, expression: exp.Expr) -> exp.Expr:
        """With the model's names in the place of variables."""

        def named(node: exp.Expr) -> exp.Expr:
            if not (variable := variable_of(node)):
                return node
            known = self._names.get(variable, _CUT)
            if isinstance(known, str):
                return exp.Var(this=known)
            made = self._named(_cut(known, {}))
            return operand(made) if isinstance(made, exp.Binary) else made

        return expression.transform(named)


def _name_of(value: exp.Expr) -> str:
    return value.parent.alias if isinstance(value.parent, exp.Alias) else ""


def _is_text(variable: Variable) -> bool:
    datatype = variable.type
    return not (datatype and (datatype.is_number or datatype.name == "boolean"))


def _unless_secret(value: str | None, name: str, table: Table) -> str | None:
    is_secret = value and HIDDEN in sql_text(exp.Literal.string(value), table, name)
    return HIDDEN if is_secret else value


def _cut(value: exp.Expr, taken: Mapping[int, set[int]]) -> exp.Expr:
    """A copy without long subqueries and the branches that were not taken."""
    holder = exp.Paren(this=value.copy())
    for own, node in reversed(list(zip(value.dfs(), holder.this.dfs(), strict=True))):
        if isinstance(node, (exp.Select, exp.SetOperation)) and trees.size(own) > _SHORT_QUERY:
            node.replace(exp.Var(this=f"SELECT {_CUT}"))
        elif isinstance(node, exp.Alias) and isinstance(node.parent, exp.Select):
            node.replace(node.this)
        elif isinstance(node, exp.Case) and (options := taken.get(id(own))):
            size, kept = len(node.args["ifs"]), list[exp.Expr]()
            for at, branch in enumerate(node.args["ifs"]):
                if at not in options:
                    branch.set("true", exp.Var(this=_CUT))
                # Before an ELSE, the last test stays, to show a value that failed it.
                is_cut = at not in options and not (at == size - 1 and size in options)
                if is_cut:
                    branch.set("this", exp.Var(this=_CUT))
                if not (is_cut and kept and kept[-1] == branch):
                    kept.append(branch)
            node.set("ifs", kept)
            if size not in options:
                node.set("default", None)
    cut: exp.Expr = holder.this.pop()
    return cut.unnest() if isinstance(cut, exp.Paren) else cut
