"""The expressions that gave a cell its value, with the values of their operands put in."""

import re
from collections import Counter
from collections.abc import Iterator, Mapping
from dataclasses import replace

from sqlglot import exp

from lineage.graph.shown_sql import sql_text, unwrapped
from lineage.model import Table
from lineage.model.datatype import INTEGER
from lineage.model.masking import HIDDEN
from lineage.sql import trees
from lineage.tracer.operators.kinds import Combine, Generated, Projection, Source
from lineage.tracer.operators.query_scope import nested_in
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
_IN_CALL = "_argument"
_OPERAND = re.compile(rf"\b(lineage_\d+(?:{_IN_CALL})?)\b")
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
        self._found: dict[object, dict[Worked, None]] = {}
        self._places: dict[object, tuple[int, ...]] = {}
        """An argument or a subquery has no name, so it is put just after what takes it."""
        self._left_out: Counter[object] = Counter()

    def __iter__(self) -> Iterator[Worked]:
        for key in sorted(self._found, key=self._places.__getitem__):
            *earlier, last = self._found[key]
            yield from (*earlier, replace(last, more=self._left_out[key]))

    def _column(self, target: Variable | None, value: exp.Expr) -> str:
        return self.columns.get(target, _name_of(value)) if target else ""

    def has_work(self, rows: Rows, value: exp.Expr) -> bool:
        """False for a copy, and for a value that would not come out the same again."""
        self._learn(rows)
        core = unwrapped(value)
        if variable := variable_of(core):
            made = self._names.get(variable)
            if not (isinstance(made, exp.Expr) and value.parent) or variable_of(unwrapped(made)):
                return False
        is_bare = isinstance(core, exp.Tuple) or (
            isinstance(core, exp.Literal) and not _name_of(value)
        )
        return not is_bare and stability(value) < Stability.VOLATILE

    def add(
        self,
        target: Variable | None,
        value: exp.Expr,
        inputs: RowSet,
        selectors: Mapping[int, exp.Expr],
    ) -> None:
        """`inputs` holds its operands. `selectors` tell the branch taken, by the id of a CASE."""
        column = self._column(target, value)
        table, result, read = self._runner.current_table, variable_for(value), variables([value])
        assert table is not None
        branches = {Variable(INTEGER): selector for selector in selectors.values()}
        columns = [result, *sorted(read), *branches]
        computed = Projection(inputs, {result: value, **branches})
        rows = self._runner.texts(
            computed, columns, columns[: -len(branches) or None], _ROWS_WORKED
        )
        key = table.name, column, value
        known = self._found.setdefault(key, {})
        above = () if column else self._places.get(target, ())
        place = self._places.setdefault(key, (*above, len(self._found)))
        outputs = (one for nested in nested_in([value]) for one in nested.outputs)
        self._places |= dict.fromkeys([*read, *outputs], place)
        self._left_out[key] += inputs.size - len(rows)
        for row in (dict(zip(columns, row, strict=True)) for row in rows):
            taken = {
                at: int(row[one]) for at, one in zip(selectors, branches, strict=True) if row[one]
            }
            given = {one.name: self._operand(one, row[one], table) for one in read}
            given |= {n + _IN_CALL: replace(one, is_argument=True) for n, one in given.items()}
            text = _OPERAND.split(self._text(_cut(value, taken), table, column))
            parts = tuple(given.get(part, part) for part in text if part)
            worked = Worked(table.name, column, parts, _unless_secret(row[result], column, table))
            if len(known) < _ROWS_WORKED or worked in known:
                known[worked] = None
            else:
                self._left_out[key] += 1

    def _text(self, shown: exp.Expr, table: Table, column: str) -> str:
        """With parentheses wherever `name = value` could be taken for a part of the SQL."""
        shown = self._named(shown) if variable_of(shown) else shown
        for node in [node for node in shown.find_all(exp.Column) if variable_of(node)]:
            parent = node.parent
            is_compared = isinstance(parent, _COMPARISONS) and parent.expression.is_number
            is_test = isinstance(parent, (exp.Case, exp.If)) and node.arg_key == "this"
            if (is_test or isinstance(parent, _OPERATORS)) and not is_compared:
                node.replace(exp.Paren(this=node.copy()))
            elif isinstance(parent, exp.Func) and not isinstance(parent, (exp.Case, exp.If)):
                node.this.set("this", node.name + _IN_CALL)
        return sql_text(shown, table, column).replace(f"WHEN {_CUT} THEN {_CUT}", _CUT)

    def _operand(self, variable: Variable, value: str | None, table: Table) -> Operand:
        name, datatype = sql_text(self._named(variable.node()), table), variable.type
        is_bare = datatype and (datatype.is_number or datatype.name == "boolean")
        return Operand(name, _unless_secret(value, name, table), not is_bare)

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


def _unless_secret(value: str | None, name: str, table: Table) -> str | None:
    is_secret = value and HIDDEN in sql_text(exp.Literal.string(value), table, name)
    return HIDDEN if is_secret else value


def _cut(value: exp.Expr, taken: Mapping[int, int]) -> exp.Expr:
    """A copy without long subqueries and the branches that were not taken."""
    holder = exp.Paren(this=value.copy())
    for own, node in reversed(list(zip(value.dfs(), holder.this.dfs(), strict=True))):
        if isinstance(node, (exp.Select, exp.SetOperation)) and trees.size(own) > _SHORT_QUERY:
            node.replace(exp.Var(this=f"SELECT {_CUT}"))
        elif isinstance(node, exp.Alias) and isinstance(node.parent, exp.Select):
            node.replace(node.this)
        elif isinstance(node, exp.Case) and id(own) in taken:
            branches, cut = node.args["ifs"], exp.Var(this=_CUT)
            # Before an ELSE, the last test stays, to show a value that failed it.
            at = min(taken[id(own)], len(branches) - 1)
            if at == taken[id(own)]:
                node.set("default", None)
            else:
                branches[at].set("true", cut.copy())
            gaps = ([exp.If(this=cut.copy(), true=cut.copy())] for _ in range(2))
            node.set("ifs", [*next(gaps)[:at], branches[at], *next(gaps)[: len(branches) - at - 1]])
    return trees.without_parentheses(holder.this.pop())
