"""The expressions that gave a cell its value, with the values of their operands put in."""

import re
from collections import Counter
from collections.abc import Iterator, Mapping
from dataclasses import replace
from itertools import count
from typing import NamedTuple

from sqlglot import exp

from lineage.graph.shown_sql import sql_text, unwrapped
from lineage.graph_search import reachable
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
from lineage.tracer.results import Operand, Origins, Worked
from lineage.tracer.rowsets import RowSet, Where, member

_ROWS_WORKED = 3
_SHORT_QUERY = 50
_CUT = "…"
_IN_CALL = "_argument"
_OPERAND = re.compile(rf"\b(lineage_\d+(?:{_IN_CALL})?)\b")
_COMPARISONS = (exp.GT, exp.GTE, exp.LT, exp.LTE)
_OPERATORS = (exp.Binary, exp.Neg, exp.Not, exp.Predicate)


class Sought(NamedTuple):
    """An operand, or with no `variable` the result, and a test for the rows in which it has it."""

    variable: Variable | None
    where: Where
    shown: Operand


class WorkedExpressions:
    """Collects them in the order of the walk: from the cell towards the records."""

    def __init__(self, runner: QueryRunner, sought: str) -> None:
        self._runner, self._sought, self._numbers = runner, sought, count()
        self._made_of: dict[Variable, set[Variable]] = {}
        self._stored: dict[Variable, tuple[str, str]] = {}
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
    ) -> Sought | None:
        """`inputs` holds its operands. `selectors` tell the branch taken, by the id of a CASE."""
        column = self._column(target, value)
        table, result, read = self._runner.current_table, variable_for(value), variables([value])
        assert table is not None
        branches = {Variable(INTEGER): selector for selector in selectors.values()}
        columns, order = [result, *sorted(read), *branches], [result, *sorted(read)]
        computed = Projection(inputs, {result: value, **branches})
        is_number = result.type and result.type.is_number
        largest = result if is_number and inputs.size > _ROWS_WORKED else None
        rows = self._runner.texts(computed, columns, order, _ROWS_WORKED, largest)
        origins = self._origins(self._parts(value))
        key = table.name, column, value
        known = self._found.setdefault(key, {})
        above = () if column else self._places.get(target, ())
        place = self._places.setdefault(key, (*above, len(self._found)))
        outputs = (one for nested in nested_in([value]) for one in nested.outputs)
        self._places |= dict.fromkeys([*read, *outputs], place)
        self._left_out[key] += inputs.size - len(rows)
        for start, row in enumerate(dict(zip(columns, row, strict=True)) for row in rows):
            taken = {
                at: int(row[one]) for at, one in zip(selectors, branches, strict=True) if row[one]
            }
            via, shown = str(next(self._numbers)), unless_secret(row[result], column, table)
            operands: dict[Variable | None, Operand] = {
                one: self._operand(one, row[one], table, f"{via}.{at}")
                for at, one in enumerate(order[1:])
            }
            given = {one.name: known for one, known in operands.items() if one}
            given |= {n + _IN_CALL: replace(one, is_argument=True) for n, one in given.items()}
            text = _OPERAND.split(self._text(_cut(value, taken), table, column))
            parts = tuple(given.get(part, part) for part in text if part)
            worked = Worked(table.name, column, parts, shown, via=via, origins=origins)
            if self._sought.partition(".")[0] == via:
                name = column or sql_text(self._named(value), table)
                operands[None] = Operand(name, shown, via=via, origins=origins)
                line = self._runner.page(computed, order, start, 1, largest)
                stable = {one: one.node() for one in order[1:] if not one.stability}
                for variable, one in operands.items():
                    if one.via == self._sought:
                        return Sought(variable, (member(line, stable),), one)
            if len(known) < _ROWS_WORKED or worked in known:
                known[worked] = None
            else:
                self._left_out[key] += 1
        return None

    def _parts(self, value: exp.Expr) -> set[Variable]:
        """The columns that it reads, and those that its subqueries give."""
        read = variables([value])
        for nested in nested_in([value]):
            self._learn(nested.rows)
            read.update(nested.outputs)
        return read

    def _origins(self, read: set[Variable]) -> Origins:
        """A column whose source was not seen counts as one of an unknown table."""
        found = reachable(read, lambda one: self._made_of.get(one, ()))
        return frozenset(self._stored.get(one, ("", "")) for one in found.keys() - self._made_of)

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

    def _operand(self, variable: Variable, value: str | None, table: Table, via: str) -> Operand:
        name, datatype = sql_text(self._named(variable.node()), table), variable.type
        is_bare = datatype and (datatype.is_number or datatype.name == "boolean")
        shown = unless_secret(value, name, table)
        return Operand(name, shown, not is_bare, via=via, origins=self._origins({variable}))

    def _learn(self, rows: Rows) -> None:
        if rows in self._seen:
            return
        self._seen.add(rows)
        for one in rows.inputs:
            self._learn(one)
        self._names |= {one: _name_of(value) or value for one, value in rows.computed.items()}
        self._made_of |= {one: self._parts(value) for one, value in rows.computed.items()}
        if isinstance(rows, Source) and (table := rows.definition.table):
            self._stored |= {one: (table.name, name) for one, name in rows.names.items()}
        elif isinstance(rows, Source) and (made := rows.definition).rows:
            self._learn(made.rows)
            self._made_of |= {one: {made.outputs[name]} for one, name in rows.names.items()}
        if isinstance(rows, (Source, Generated)):
            self._names |= rows.names
        elif isinstance(rows, Combine):
            theirs = zip(*(branch.outputs for branch in rows.branches), strict=True)
            self._made_of |= dict(zip(rows.outputs, map(set, theirs), strict=True))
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


def unless_secret(value: str | None, name: str, table: Table) -> str | None:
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
