"""Why a routed table lacks a line: the rules that rejected it, and the row that took its key."""

from collections.abc import Sequence
from typing import NamedTuple

from lineage.compiler.audits import Companions
from lineage.model import Location, Project, Table
from lineage.model.quality import SUPERSEDED, VERDICTS, Disposition, Routing
from lineage.trace.results import Stopped, Values
from lineage.trace.workspace import Workspace

_ON_LINE = "_file = $1 AND _record = $2"


def routing_stop(
    workspace: Workspace, project: Project, table: Table, line: Location
) -> Stopped | None:
    """None if the line is not among the table's incoming rows, or is kept."""
    engine, companions = workspace.engine, Companions(table, project)
    verdicts = workspace.dialect.sql(companions.verdicts, table)
    engine.execute(f"CREATE TEMPORARY TABLE {VERDICTS} AS {verdicts}")
    stop = _Inquiry(workspace, companions, line).stop()
    engine.execute(f"DROP TABLE {VERDICTS}")
    return stop


class _Winner(NamedTuple):
    values: Values
    is_rejected: bool


class _Inquiry:
    def __init__(self, workspace: Workspace, companions: Companions, line: Location) -> None:
        assert companions.table.routing
        self.workspace, self.companions = workspace, companions
        self.table, self.routing = companions.table, companions.table.routing
        self.place = [line.file, line.line]
        self.rows = workspace.engine.rows
        self.keys = [workspace.dialect.identifier(name) for name in self.routing.key_columns]

    def stop(self) -> Stopped | None:
        mine = f"SELECT * FROM {VERDICTS} WHERE {_ON_LINE} ORDER BY _replayed LIMIT 1"
        found = self.rows(f"SELECT _won, _rejected, _fired FROM ({mine}) AS mine", self.place)
        if not found:
            return self._unloaded()
        ((has_won, is_rejected, fired),) = found
        if has_won and not is_rejected:
            return None
        same = " AND ".join(f"winner.{key} = mine.{key}" for key in self.keys)
        winner = (
            None
            if has_won
            else self._winner(f"{VERDICTS} AS winner JOIN ({mine}) AS mine ON {same}")
        )
        saved = self._saved(f"_source_row_id = (SELECT _source_row_id FROM ({mine}) AS mine)")
        if saved or not has_won:
            return _stop(
                self.table, self.routing, saved or [SUPERSEDED], winner, is_saved=bool(saved)
            )
        return _stop(self.table, self.routing, fired, None, is_saved=False)

    def _unloaded(self) -> Stopped | None:
        """The line of a file that has since been replaced."""
        if not (self.routing.entries and (saved := self._saved("TRUE"))):
            return None
        entries = self.workspace.dialect.sql(
            self.companions.explicit(self.routing.entries), self.table
        )
        key = f"SELECT CAST(key_values AS TEXT) FROM {self._journal} WHERE {_ON_LINE}"
        rivals = (
            f"{VERDICTS} AS winner JOIN ({entries}) AS entry "
            "ON entry.source_relation = winner._source "
            "AND entry._source_row_id = winner._source_row_id "
            f"AND CAST(key_values AS TEXT) IN ({key})"
        )
        winner = self._winner(rivals) if SUPERSEDED in saved else None
        return _stop(self.table, self.routing, saved, winner, is_saved=True)

    @property
    def _journal(self) -> str:
        names = (self.table.lasting_journal or "").split(".")
        return ".".join(map(self.workspace.dialect.identifier, names))

    def _saved(self, where: str) -> list[str]:
        """The rules that the journal has for the line, while it is unresolved."""
        if not self.table.lasting_journal:
            return []
        where = f"{_ON_LINE} AND resolved_at IS NULL AND {where}"
        found = self.rows(f"SELECT failed_rules FROM {self._journal} WHERE {where}", self.place)
        return list(found[0][0]) if found else []

    def _winner(self, rivals: str) -> _Winner | None:
        names = (*self.routing.entity.key, "FILE", "RECORD")
        shown = ", ".join(f"CAST(winner.{one} AS TEXT)" for one in (*self.keys, "_file", "_record"))
        query = f"SELECT winner._rejected, {shown} FROM {rivals} WHERE winner._won"
        for is_rejected, *values in self.rows(query, self.place):
            return _Winner(dict(zip(names, values, strict=True)), is_rejected)
        return None


def _stop(
    table: Table, routing: Routing, fired: Sequence[str], winner: _Winner | None, *, is_saved: bool
) -> Stopped:
    flags = {rule.name for rule in routing.entity.rules if rule.disposition is Disposition.FLAG}
    rejecting = [name for name in fired if name not in flags and name != SUPERSEDED]
    details = []
    if is_saved or rejecting:
        fate = "it is in" if is_saved else "it was purged from"
        details.append(f"{fate} {table.lasting_journal}")
    if flagged := [name for name in fired if name in flags]:
        details.append(f"it also fires {', '.join(flagged)}")
    if winner:
        order = ", ".join(dict.fromkeys((*routing.entity.dedupe, "_source_row_id")))
        by = f", by {order}" if routing.entity.dedupe else ""
        fate = ", and is rejected" * winner.is_rejected
        details.append(f"{winner.values['FILE']}:{winner.values['RECORD']} wins its key{by}{fate}")
    reason = ", ".join(rejecting) or ("superseded" if SUPERSEDED in fired else "rejected")
    kept = winner.values if winner and not winner.is_rejected else None
    return Stopped(table.name, reason, "; ".join(details), kept)
