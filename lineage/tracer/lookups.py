"""The rows that a cell looked for in a stored table, and that only the table's query gives."""

from collections.abc import Iterable
from functools import cache

from lineage.db import EngineError
from lineage.tracer.backward_search import Question, identity
from lineage.tracer.implied_conditions import equal_keys, implied, safe_on
from lineage.tracer.operators import kinds as op
from lineage.tracer.operators.query_scope import nested_in
from lineage.tracer.operators.rows_and_columns import Rows, Variable, substituted, variables
from lineage.tracer.pushdown import Pushdown
from lineage.tracer.query_runner import QueryRunner
from lineage.tracer.rowsets import Where, member, tested_set
from lineage.tracer.stale_rows import lacking_rows, naming_columns
from lineage.tracer.walk_back import Findings


def check_lookups(runner: QueryRunner, cell: Question, findings: Findings) -> None:
    """Add to the findings the stale tables that the walk back did not notice."""
    source, lookups = cell.rows, _Lookups(runner, findings)
    assert isinstance(source, op.Source)
    runner.current_table = table = source.definition.table
    if runner.warehouse.unverified and table and source.definition.rows:
        key = {source.by_name[name] for name in naming_columns(table)}
        row = runner.keep(source, identity(source, key | variables(cell.where)), cell.where)
        lookups.narrowed(source, (member(row),), cell.wanted)


class _Lookups(Pushdown):
    """The walk back follows the rows that were found. This follows the keys that were looked up."""

    keys_every_side = True

    def __init__(self, runner: QueryRunner, findings: Findings) -> None:
        super().__init__(runner.engine, runner.keep, opens_views=True)
        self.runner, self.findings = runner, findings
        self._asked: dict[Variable, tuple[Rows, Where]] = {}
        self._seen: set[tuple[Rows, Where, frozenset[Variable]]] = set()
        self._may_lack = cache(self._reads_unverified)

    def narrowed(self, rows: Rows, where: Where, wanted: Iterable[Variable]) -> Rows:
        self._asked |= dict.fromkeys(rows.columns, (rows, where))
        wanted = frozenset(variables(where).union(wanted))
        if self._may_lack(rows) and (rows, where, wanted) not in self._seen:
            self._seen.add((rows, where, wanted))
            self._follow(rows, self._named(rows, where), wanted)
        return rows

    def _follow(self, rows: Rows, where: Where, wanted: frozenset[Variable]) -> None:
        if isinstance(rows, op.Source) and (made := rows.definition).rows:
            theirs = rows.outputs
            where = () if made.is_recursive else tuple(substituted(one, theirs) for one in where)
            where, reader = implied(where, safe_on(made.rows.columns)), self.runner.current_table
            self.runner.current_table = made.table or reader
            if made.table and all(one.table != made.table.name for one in self.findings.stale):
                try:
                    self.findings.stale += lacking_rows(self.runner, made, where)
                except EngineError as error:
                    why = f"could not be compared with its query: {error.message}"
                    self.findings.unchecked[f"{made.table.name} {why}"] = None
            self.narrowed(made.rows, where, variables(theirs[v] for v in theirs.keys() & wanted))
            self.runner.current_table = reader
            return
        for outer, asked in dict.fromkeys(filter(None, map(self._asked.get, sorted(rows.free)))):
            pairs = equal_keys(rows.deciding, safe_on(outer.columns), safe_on(rows.columns))
            if pairs and isinstance(rows, op.Filter) and not outer.free:
                test = self.having_keys(outer, self._named(outer, asked), *zip(*pairs, strict=True))
                where += (test,) if test else ()
        self.by_rule(rows, where, {*wanted})
        values = (value for one, value in rows.computed.items() if one in wanted)
        for nested in nested_in([*values, *rows.deciding]):
            self.narrowed(nested.matched, (), nested.outputs)

    def _named(self, rows: Rows, where: Where) -> Where:
        """Keys that are in a formula or an aggregate give way to the rows that have them."""
        is_usable = safe_on(rows.keys if isinstance(rows, op.Group) else rows.columns)
        lost = [test for test in where if tested_set(test) and not is_usable(test)]
        columns = rows.keys if isinstance(rows, op.Group) else identity(rows, variables(lost))
        found = lost and not rows.free and self.few(rows, columns, where)
        return implied((*where, member(found)) if found else where, is_usable)

    def _reads_unverified(self, rows: Rows) -> bool:
        if isinstance(rows, op.Source) and (made := rows.definition).rows:
            is_unverified = made.table and made.table.name in self.runner.warehouse.unverified
            is_unsure = made.is_recursive or bool(is_unverified and made.is_stored)
            return is_unsure or self._may_lack(made.rows)
        nested = nested_in([*rows.computed.values(), *rows.deciding])
        return any(map(self._may_lack, [*rows.inputs, *(one.rows for one in nested)]))
