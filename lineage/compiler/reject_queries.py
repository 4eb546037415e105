"""The SQL that keeps a journal of rejects in step with the verdicts.

A run sends it one statement at a time, and a replay script holds the same statements.
In all of it, `j` is the journal, and `v` the verdicts or their entries.
"""

from collections.abc import Mapping

from lineage.compiler.audit_queries import Companions
from lineage.compiler.statements import Statements
from lineage.db.changes import Change, CreateAs, Drop, Insert, Update
from lineage.model.quality import (
    FAILED_RULES,
    FILE,
    FIRED,
    INGESTED_AT,
    KEY_VALUES,
    LOAD_ID,
    RAW,
    RECORD,
    REJECTED,
    REPLAYED,
    RESOLVED_AT,
    SOURCE,
    STOPS,
    SUPERSEDED,
    VERDICTS,
    WON,
)
from lineage.sql.parse.parser import parse_expression

SAME_ROW = "j.source_relation = v._source AND j._source_row_id = v._source_row_id"
IS_LOADED = f"EXISTS (SELECT 1 FROM {VERDICTS} AS v WHERE {SAME_ROW} AND NOT v._replayed)"
IS_DELIVERED = "NOT v._replayed AND (j.resolved_at IS NULL OR j.resolved_at = j.last_evaluated_at)"
"""Bronze has the row of a reject that is open, or that a replay let in."""

_ENTRIES = "_lineage_entries"
_LOST = f"array_prepend(CAST('{SUPERSEDED}' AS TEXT), CAST(v._fired AS TEXT[]))"
_DELIVERY = (KEY_VALUES, RAW, LOAD_ID, INGESTED_AT, FILE, RECORD)


class RejectStatements:
    """They read the table VERDICTS, which the caller fills. `now` is the time, in SQL."""

    def __init__(self, sql: Statements, companions: Companions, now: str) -> None:
        routing, journal = sql.table.routing, sql.lasting_journal
        assert routing and routing.entries and journal
        self._sql, self._journal, self._entity, self._now = sql, journal, routing.entity, now
        entries = routing.entries.select(SOURCE, WON, REJECTED, STOPS, FIRED, REPLAYED)
        self.entries = sql.sql(companions.explicit(entries))
        """A query for each verdict as the journal would hold it."""
        self.is_known = f"EXISTS (SELECT 1 FROM {journal.name} AS j WHERE {SAME_ROW})"

    def begin_replay(self) -> tuple[Update, Update]:
        """Date the open rejects, and let in those that Bronze no longer has."""
        feeds = ", ".join(self._sql.literal(feed.name) for feed in self._entity.feeds)
        unloaded = f"j.resolved_at IS NULL AND j.source_relation IN ({feeds}) AND NOT {IS_LOADED}"
        return (
            self._update({"last_evaluated_at": self._now}, "j.resolved_at IS NULL"),
            self._update({RESOLVED_AT: self._now}, unloaded),
        )

    def turn_back(self) -> tuple[Update, Update]:
        """Reopen the replayed rejects that fail, and those that lose their key.

        Either changes other rows' verdicts. Repeat the first until it finds none, so that no row
        that fails takes a key from one that passes.
        """

        def reopening(where: str, rules: str) -> Update:
            changes = {RESOLVED_AT: "NULL", FAILED_RULES: rules}
            return self._update(changes, f"v._replayed AND {where}", VERDICTS)

        is_new = f"j.resolved_at = {self._now}"
        fails = f"(v._won AND v._rejected OR {is_new} AND (v._rejected OR v._stops))"
        loses = f"NOT v._won AND {is_new}" if self._entity.dedupe else "NOT v._won"
        return reopening(fails, "v._fired"), reopening(loses, self.spelt(_LOST))

    def record(self, *, is_replay: bool, is_purged: str = "FALSE") -> list[Change]:
        """Add the new rejects, but for those that are purged, and update the others."""
        changes = {
            "v._won AND v._rejected": {RESOLVED_AT: "NULL", FAILED_RULES: "v._fired"},
            "v._won AND NOT v._rejected AND j.resolved_at IS NULL": {RESOLVED_AT: self._now},
        }
        if is_replay:
            rules = f"CASE WHEN v._rejected OR v._stops THEN v._fired ELSE {self.spelt(_LOST)} END"
            changes["NOT v._won AND j.resolved_at IS NULL"] = {FAILED_RULES: rules}
        latest = {name: f"v.{name}" for name in _DELIVERY}
        changes[IS_DELIVERED] = latest | {"last_seen": "GREATEST(j.last_seen, v.last_seen)"}
        changes["j._file = v._file"] = {RECORD: "v._record"}
        columns = self._sql.identifiers(self._journal.table.by_name)
        concerned = (
            f"SELECT * FROM ({self.entries}) AS v\n"
            f"WHERE v._won AND v._rejected AND NOT {is_purged} OR {self.is_known}"
        )
        new = f"SELECT {', '.join(columns)} FROM {_ENTRIES} AS v WHERE NOT {self.is_known}"
        return [
            CreateAs(_ENTRIES, concerned, temporary=True),
            *(self._update(values, where, _ENTRIES) for where, values in changes.items()),
            Insert(self._journal.name, new, columns),
            Drop(_ENTRIES),
        ]

    def spelt(self, expression: str) -> str:
        """For the few operations that engines write in different ways."""
        return self._sql.sql(parse_expression(expression, self._journal.table.location))

    def _update(self, values: Mapping[str, str], where: str, rows: str = "") -> Update:
        """Of the rejects that match, each beside its row of `rows`."""
        where = f"{SAME_ROW} AND {where}" if rows else where
        return Update(self._journal.name, values, where, "j", rows and f"{rows} AS v")
