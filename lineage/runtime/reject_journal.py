"""Keeping the journal of rejects in step with the verdicts.

A purged reject leaves a tombstone, which holds no value of the row, so that it is not journaled
again while Bronze still has it.
"""

from datetime import datetime

from lineage.compiler.audit_queries import Companions
from lineage.compiler.reject_queries import IS_LOADED, SAME_ROW, RejectStatements
from lineage.compiler.statements import Statements
from lineage.db import Engine
from lineage.db.changes import ColumnDefinition, CreateAs, CreateTable, Delete, Drop, Insert, Update
from lineage.model import DataType
from lineage.model.datatype import TEXT
from lineage.model.quality import (
    FILE,
    INGESTED_AT,
    RAW,
    ROW_ID,
    SOURCE_RELATION,
    SUPERSEDED,
    VERDICTS,
)
from lineage.runtime.bookkeeping.ledger import SCHEMA, SUPPLIED_ROW_ID
from lineage.runtime.context import Purged, Replayed

TOMBSTONES = f"{SCHEMA}.purged"
_MOVES = "_lineage_moves"

_TOMBSTONE = {
    "journal": TEXT,
    SOURCE_RELATION: TEXT,
    ROW_ID: TEXT,
    INGESTED_AT: DataType("timestamp"),
    FILE: TEXT,
    "content_hash": TEXT,
}


class Rejects:
    """In its SQL, `j` is the journal or the tombstones, and `v` the verdicts or their entries."""

    def __init__(
        self, engine: Engine, sql: Statements, companions: Companions, now: datetime
    ) -> None:
        routing, journal = sql.table.routing, sql.lasting_journal
        assert routing and journal
        self._engine, self._sql, self._companions = engine, sql, companions
        self._routing, self._journal, self.name = routing, journal, journal.name
        self._moment, self._now = now, f"TIMESTAMP '{now.isoformat(' ')}'"
        self._label = sql.literal(journal.table.name)
        self._own = f"j.journal = {self._label}"
        self._statements = RejectStatements(sql, companions, self._now)
        columns = [ColumnDefinition(n, sql.dialect.type_sql(t)) for n, t in _TOMBSTONE.items()]
        engine.apply(CreateTable(TOMBSTONES, columns, if_missing=True))
        if sql.abilities.indexes:
            engine.apply(f"CREATE INDEX IF NOT EXISTS purged_rows ON {TOMBSTONES} (_source_row_id)")

    def count(self, where: str = "j.resolved_at IS NULL") -> int:
        return self._engine.count_rows(f"{self.name} AS j WHERE {where}")

    def count_unloaded(self) -> int:
        """The unresolved rejects that Bronze no longer has."""
        return self.count(f"j.resolved_at IS NULL AND NOT {IS_LOADED}")

    def count_purged(self) -> tuple[int, int]:
        """The purged rejects whose rows Bronze has, and all."""
        own = f"{TOMBSTONES} AS j WHERE {self._own}"
        total = self._engine.count_rows(own)
        return total and self._engine.count_rows(f"{own} AND {IS_LOADED}"), total

    def is_purged(self) -> str:
        """A condition on the verdicts `v`."""
        return f"EXISTS (SELECT 1 FROM {TOMBSTONES} AS j WHERE {self._own} AND {SAME_ROW})"

    def is_unresolved(self) -> str:
        """A condition on the verdicts `v`."""
        return f"EXISTS (SELECT 1 FROM {self.name} AS j WHERE {SAME_ROW} AND j.resolved_at IS NULL)"

    def redact(self) -> None:
        for pair in self._routing.redaction:
            where, raw = (self._sql.sql(self._companions.in_journal(tree)) for tree in pair)
            self._engine.apply(Update(self.name, {RAW: raw}, where))

    def follow_replaced_files(self) -> bool:
        """A replaced file's lines get new row ids. A reject follows its record, if it can."""
        moved = ("reject_id", ROW_ID, FILE)
        self._follow(TOMBSTONES, self._own, "j.content_hash", moved[1:])
        return self._follow(self.name, "TRUE", self._content("j"), moved)

    def _follow(self, table: str, own: str, content: str, moved: tuple[str, ...]) -> bool:
        is_supplied = self._statements.spelt(
            f"CAST(j._source_row_id AS TEXT) ~ '^{SUPPLIED_ROW_ID}$'"
        )
        strays = f"{table} AS j WHERE {own} AND {is_supplied} AND NOT {IS_LOADED}"
        if not self._engine.rows(f"SELECT 1 FROM {strays} LIMIT 1"):
            return False
        # A file that takes the place of another has its load number, with which a row id starts.
        load, new_load = (f"substr({of}._source_row_id, 1, 8)" for of in "jv")
        nth = "ROW_NUMBER() OVER (PARTITION BY {1}, {2} ORDER BY {0}._source_row_id) AS nth"
        theirs = self._content("v")
        moves = f"""SELECT source_relation, stray.row_id, heir.reject_id, heir._source_row_id, _file
            FROM (
                SELECT j.source_relation, j._source_row_id AS row_id, {load} AS load_id,
                    {content} AS content_hash, {nth.format("j", load, content)}
                FROM {strays}
            ) AS stray JOIN (
                SELECT v.source_relation, v.reject_id, v._source_row_id, v._file,
                    {new_load} AS load_id, {theirs} AS content_hash,
                    {nth.format("v", new_load, theirs)}
                FROM ({self._statements.entries}) AS v
                WHERE NOT v._replayed AND {new_load} IN (SELECT {load} FROM {strays})
                    AND NOT {self._statements.is_known}
                    AND NOT {self.is_purged()}
            ) AS heir USING (source_relation, load_id, content_hash, nth)"""
        same = f"{own} AND j.source_relation = m.source_relation AND j._source_row_id = m.row_id"
        moving = Update(table, {name: f"m.{name}" for name in moved}, same, "j", f"{_MOVES} AS m")
        self._engine.apply(CreateAs(_MOVES, moves, temporary=True))
        has_moved = self._update(moving)
        self._engine.apply(Drop(_MOVES))
        return has_moved

    def _content(self, of: str) -> str:
        """A hash of a reject's record, whatever its row id."""
        raw = f"CAST({of}.raw AS {self._sql.dialect.type_sql(TEXT)})"
        return f"md5(replace({raw}, {of}._source_row_id, ''))"

    def begin_replay(self) -> bool:
        """Let in the rejects that Bronze no longer has, for `turn_back` to judge. Any?"""
        dating, letting_in = self._statements.begin_replay()
        self._update(dating)
        return self._update(letting_in)

    def turn_back(self) -> bool:
        """Reopen the replayed rejects that cannot stay. Any? Then the verdicts are out of date."""
        return any(map(self._update, self._statements.turn_back()))

    def record(self, *, is_replay: bool) -> None:
        """Add the new rejects, and bring the others up to date."""
        is_over = "(v._won AND NOT v._rejected OR v._ingested_at > j._ingested_at)"
        lifted = f"{self._own} AND {SAME_ROW} AND {is_over}"
        self._engine.apply(Delete(TOMBSTONES, lifted, "j", f"{VERDICTS} AS v"))
        for step in self._statements.record(is_replay=is_replay, is_purged=self.is_purged()):
            if isinstance(step, Update):
                self._update(step)
            else:
                self._engine.apply(step)

    def replayed(self) -> Replayed:
        judged = f"j.last_evaluated_at = {self._now}"
        resolved = self.count(f"{judged} AND j.resolved_at IS NOT NULL")
        is_lost = self._statements.spelt(f"'{SUPERSEDED}' = ANY(CAST(j.failed_rules AS TEXT[]))")
        lost = self.count(f"{judged} AND j.resolved_at IS NULL AND {is_lost}")
        return Replayed(resolved, lost, self.count(judged) - resolved - lost)

    def purge(self) -> Purged:
        assert self._routing.entity.quarantine
        retention = min(self._routing.entity.quarantine.retention, self._moment - datetime.min)
        limit = (self._moment - retention).isoformat(" ")
        expired = f"COALESCE(j.resolved_at, j.last_seen) < TIMESTAMP '{limit}'"
        is_held = (
            f"EXISTS (SELECT 1 FROM {VERDICTS} AS v WHERE {SAME_ROW} AND v._replayed AND v._won)"
        )
        unresolved = f"{expired} AND j.resolved_at IS NULL"
        resolved = f"{expired} AND j.resolved_at IS NOT NULL AND NOT {is_held}"
        counts = [self.count(where) for where in (unresolved, resolved, f"{expired} AND {is_held}")]
        in_bronze = self._engine.rows(
            f"SELECT j._file, COUNT(*) FROM {self.name} AS j "
            f"WHERE {expired} AND {IS_LOADED} GROUP BY 1 ORDER BY 1"
        )
        tombstones = (
            f"SELECT {self._label}, source_relation, _source_row_id, _ingested_at, _file, "
            f"{self._content('j')} FROM {self.name} AS j WHERE {unresolved}"
        )
        self._engine.apply(
            Insert(TOMBSTONES, tombstones), Delete(self.name, f"{expired} AND NOT {is_held}", "j")
        )
        return Purged(counts[0], counts[1], counts[2], self.count("TRUE"), dict(in_bronze))

    def _update(self, update: Update) -> bool:
        """Whether it changed a row. Spark would write the whole journal again for none."""
        if found := bool(self._engine.rows(update.probe)):
            self._engine.apply(update)
        return found
