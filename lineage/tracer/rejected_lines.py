"""Why a table lacks a line: the rules that rejected it, or the row that took its key."""

from collections.abc import Iterable, Sequence
from contextlib import suppress
from typing import NamedTuple

from sqlglot import exp

from lineage.compiler.rule_queries import RuleQueries
from lineage.model import Location, Project, Table
from lineage.model import quality as names
from lineage.model.loading import FILE, RECORD
from lineage.model.quality import ROW_ID, SOURCE, SUPERSEDED, Disposition
from lineage.sql import trees
from lineage.sql.annotations import type_of
from lineage.tracer.operators.kinds import Filter, Source
from lineage.tracer.operators.query_scope import CannotSplit
from lineage.tracer.operators.rows_and_columns import Definition, Rows, Variable
from lineage.tracer.operators.split_tables import split_alone
from lineage.tracer.query_runner import QueryRunner
from lineage.tracer.results import Stopped, Values
from lineage.tracer.rowsets import is_on_line, member

_VERDICT = (names.WON, names.REJECTED, names.FIRED)


def rule_stop(
    runner: QueryRunner, project: Project, table: Table, line: Location
) -> Stopped | None:
    """None if the line is not among the table's incoming rows, or is kept."""
    return _LineVerdict(runner, RuleQueries(table, project), line).stop()


class _Winner(NamedTuple):
    values: Values
    is_rejected: bool


class _LineVerdict:
    def __init__(self, runner: QueryRunner, queries: RuleQueries, line: Location) -> None:
        assert queries.table.ruleset
        self._runner, self._queries, self._line = runner, queries, line
        self._table, self._ruleset = queries.table, queries.table.ruleset
        self._verdicts, self._column = _split(queries.verdicts, queries.project)
        self._keys = self._columns(self._ruleset.key_columns)

    def stop(self) -> Stopped | None:
        on_line = is_on_line(self._column[FILE], self._column[RECORD], self._line)
        told = self._columns((*_VERDICT, names.REPLAYED, ROW_ID))
        own = self._runner.keep(self._verdicts, [*told, *self._keys], on_line)
        found = self._runner.first(own, told, self._columns([names.REPLAYED]))
        if not found:
            return self._unloaded()
        has_won, is_rejected, fired, is_replayed, row_id = found
        if has_won and not is_rejected:
            return None
        journaled = self._journaled_rules(row_id)
        if has_won:
            return self._stopped(journaled or fired, None, is_journaled=bool(journaled))
        is_own = trees.equals(self._column[names.REPLAYED].node(), exp.convert(is_replayed))
        winner = self._winner(member(self._runner.keep(own, self._keys, [is_own])))
        return self._stopped(journaled or [SUPERSEDED], winner, is_journaled=bool(journaled))

    def _unloaded(self) -> Stopped | None:
        """For the line of a file that has since been replaced, which only the journal holds."""
        if not (self._ruleset.entries and (journaled := self._journaled_rules(None))):
            return None
        if SUPERSEDED not in journaled:
            return self._stopped(journaled, None, is_journaled=True)
        rejects, column = self._unresolved()
        key = self._runner.keep(rejects, [column[names.KEY_VALUES]])
        entries, entry = _split(
            self._queries.standalone(self._ruleset.entries), self._queries.project
        )
        has_key = member(key, {key.held[0]: entry[names.KEY_VALUES].node()})
        rivals = self._runner.keep(
            entries, [entry[names.SOURCE_RELATION], entry[ROW_ID]], [has_key]
        )
        winner = self._winner(member(rivals.renamed(self._columns((SOURCE, ROW_ID)))))
        return self._stopped(journaled, winner, is_journaled=True)

    def _columns(self, wanted: Iterable[str]) -> list[Variable]:
        return [self._column[name] for name in wanted]

    def _unresolved(self) -> tuple[Rows, dict[str, Variable]]:
        """The journal's rows for the line that have not entered the table, and their columns."""
        journal = self._queries.project.tables[self._table.reject_journal or ""]
        columns = {column.name: Variable(column.stored_type) for column in journal.columns}
        tests = is_on_line(columns[FILE], columns[RECORD], self._line)
        is_unresolved = trees.is_null(columns[names.RESOLVED_AT].node())
        return Filter(_source(trees.stored(journal), columns), (*tests, is_unresolved)), columns

    def _journaled_rules(self, row_id: str | None) -> list[str]:
        if not self._table.reject_journal:
            return []
        rejects, column = self._unresolved()
        if row_id is not None:
            rejects = Filter(rejects, (trees.equals(column[ROW_ID].node(), trees.literal(row_id)),))
        found = self._runner.first(rejects, [column[names.FAILED_RULES]], ())
        return list(found[0]) if found else []

    def _winner(self, is_rival: exp.Expr) -> _Winner | None:
        winners = Filter(self._verdicts, (is_rival, self._column[names.WON].node()))
        shown = [*self._keys, *self._columns((FILE, RECORD, names.REJECTED))]
        for *values, is_rejected in self._runner.texts(winners, shown, (), 1):
            labels = (*self._table.grain_columns, "FILE", "RECORD")
            return _Winner(dict(zip(labels, values, strict=True)), is_rejected == "true")
        return None

    def _stopped(
        self, fired: Sequence[str], winner: _Winner | None, *, is_journaled: bool
    ) -> Stopped:
        ruleset = self._ruleset
        flags = {rule.name for rule in ruleset.rules if rule.disposition is Disposition.FLAG}
        rejecting = [name for name in fired if name not in flags and name != SUPERSEDED]
        details = []
        if is_journaled or rejecting:
            fate = "it is in" if is_journaled else "it was purged from"
            details.append(f"{fate} {self._table.reject_journal}")
        if flagged := [name for name in fired if name in flags]:
            details.append(f"it also fires {', '.join(flagged)}")
        if winner:
            order = ", ".join(dict.fromkeys((*ruleset.dedupe, ROW_ID)))
            by = f", by {order}" if ruleset.dedupe else ""
            fate = ", and is rejected" * winner.is_rejected
            place = f"{winner.values['FILE']}:{winner.values['RECORD']}"
            details.append(f"{place} wins its key{by}{fate}")
        reason = ", ".join(rejecting) or ("superseded" if SUPERSEDED in fired else "rejected")
        kept = winner.values if winner and not winner.is_rejected else None
        return Stopped(self._table.name, reason, "; ".join(details), kept)


def _split(query: exp.Query, project: Project) -> tuple[Rows, dict[str, Variable]]:
    """As operators, so that only the line's key is judged."""
    with suppress(CannotSplit):
        return split_alone(query, project)
    columns = {one.alias: Variable(type_of(one.unalias())) for one in query.selects}
    return _source(query, columns), columns


def _source(item: exp.Table | exp.Query, columns: dict[str, Variable]) -> Source:
    return Source(Definition(columns), item, {variable: name for name, variable in columns.items()})
