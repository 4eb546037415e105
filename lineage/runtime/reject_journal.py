"""What only a run does to a journal of rejects: redact, follow replaced files, purge and count.

A purged reject leaves a tombstone, which holds no value of the row, so that it is not journaled
again while Bronze still has it. In the SQL, `j` is the journal or the tombstones, and `v` the
verdicts or their entries.

The second half finds the rows that Bronze has lost: a table with a ruleset is filled from Bronze
each time, so it would lose them too.
"""

from collections.abc import Callable, Mapping, Sequence
from datetime import datetime

from sqlglot import exp

from lineage.compiler.rule_statements import RuleStatements, has_verdict, is_loaded
from lineage.compiler.statements import FILE_ROWS, Statements
from lineage.db import Engine
from lineage.db.change_statements import (
    ColumnDefinition,
    CreateAs,
    CreateTable,
    Delete,
    Drop,
    Insert,
    Update,
)
from lineage.ingest import DataFile
from lineage.model import DataType, Table, fault
from lineage.model.datatype import TEXT
from lineage.model.loading import FILE, RECORD
from lineage.model.quality import (
    INGESTED_AT,
    RAW,
    REJECT_ID,
    ROW_ID,
    SOURCE_RELATION,
    SUPERSEDED,
    Rejects,
)
from lineage.runtime.bookkeeping.ledger import SCHEMA
from lineage.runtime.context import Context, Purged, Replayed
from lineage.runtime.stream_files import SUPPLIED_ROW_ID, FileDelivery, contents
from lineage.sql import trees
from lineage.sql.parse.parser import sql as template

TOMBSTONES = f"{SCHEMA}.purged"
_TOMBSTONES_NOTE = "tombstones"
_MOVES = "_lineage_moves"
_TIMESTAMP = DataType("timestamp")

_TOMBSTONE = {
    "journal": TEXT,
    SOURCE_RELATION: TEXT,
    ROW_ID: TEXT,
    INGESTED_AT: _TIMESTAMP,
    FILE: TEXT,
    "content_hash": TEXT,
}


def timestamp(moment: datetime) -> exp.Expr:
    return trees.cast(trees.literal(moment.isoformat(" ")), _TIMESTAMP)


def change_any(engine: Engine, update: Update) -> bool:
    """Whether it changed a row. Spark would write the whole journal again for none."""
    if found := bool(engine.rows(update.probe)):
        engine.apply(update)
    return found


class RejectJournal:
    def __init__(self, context: Context, rules: RuleStatements) -> None:
        self._context, self._rules, self._sql = context, rules, rules.sql
        self._engine = engine = context.engine
        self._name, dialect = rules.journal.name, rules.sql.dialect
        columns = [ColumnDefinition(name, dialect.type_sql(t)) for name, t in _TOMBSTONE.items()]
        engine.apply(CreateTable(TOMBSTONES, columns, if_missing=True))
        if self._sql.traits.indexes:
            engine.apply(f"CREATE INDEX IF NOT EXISTS purged_rows ON {TOMBSTONES} ({ROW_ID})")

    def count(self, test: str, **holes: exp.Expr | str) -> int:
        return self._context.count(self._sql, self._rules.rejects(), template(test, **holes))

    def count_purged(self) -> tuple[int, int]:
        """The purged rejects whose rows Bronze has, and all."""

        def count(*tests: exp.Expr) -> int:
            where = trees.all_of([self._rules.is_own_tombstone(), *tests])
            return self._context.count(self._sql, trees.table(TOMBSTONES, "j"), where)

        total = count()
        return total and count(is_loaded()), total

    def redact(self) -> None:
        for where, raw in self._sql.rule_queries.redactions():
            if self._context.count(self._sql, trees.stored(self._rules.journal.table), where):
                self._engine.apply(self._sql.update(self._name, {RAW: raw}, where))

    def feeds_table(self, *, is_replay: bool) -> bool:
        """Whether the verdicts may need a reject whose row Bronze lacks."""
        is_fed = "TRUE" if is_replay else "j.resolved_at = j.last_evaluated_at"
        test = f"{is_fed} AND j.source_relation = feed AND NOT is_loaded"
        same = template("loaded._source_row_id = j._source_row_id")
        ruleset = self._sql.table.ruleset
        return any(
            self.count(
                test, feed=f.name, is_loaded=trees.exists(trees.table(f.table, "loaded"), same)
            )
            for f in (ruleset.feeds if ruleset else ())
        )

    def note_tombstones(self) -> None:
        self._context.ledger.set_note(_TOMBSTONES_NOTE, self._rules.journal.table.name, self._sum())

    def has_other_tombstones(self) -> bool:
        """Whether another client has changed them since they were noted."""
        return (
            self._context.ledger.note(_TOMBSTONES_NOTE, self._rules.journal.table.name)
            != self._sum()
        )

    def _sum(self) -> str:
        own = self._sql.sql(template("journal = own", own=self._rules.journal.table.name))
        return str(self._engine.hash_sum(TOMBSTONES, own) or "") if self._engine.is_shared else ""

    def follow_replaced_files(self) -> bool:
        """A replaced file's lines get new row ids. A reject follows its record, if it can."""
        rules, moved = self._rules, (REJECT_ID, ROW_ID, FILE)
        tombstones, content = trees.table(TOMBSTONES, "j"), trees.column("content_hash", "j")
        self._follow(TOMBSTONES, tombstones, rules.is_own_tombstone(), content, moved[1:])
        return self._follow(self._name, rules.rejects(), exp.true(), _content("j"), moved)

    def _follow(
        self, name: str, rows: exp.Expr, own: exp.Expr, content: exp.Expr, moved: tuple[str, ...]
    ) -> bool:
        sql, rules = self._sql, self._rules
        is_stray = template(
            "own AND supplied AND NOT is_loaded",
            own=own,
            supplied=has_supplied_id(),
            is_loaded=is_loaded(),
        )

        def strays(values: trees.Values) -> exp.Select:
            return trees.select(values, rows.copy(), is_stray.copy())

        if not self._engine.rows(sql.sql(strays({"found": exp.true()}).limit(1))):
            return False
        is_heir = template(
            "NOT v._replayed AND replaces AND NOT is_known AND NOT is_purged",
            replaces=load_of("v").isin(query=strays({"load_id": load_of("j")})),
            is_known=rules.is_known(),
            is_purged=rules.is_purged(),
        )
        ours, theirs = _identity("j", content), _identity("v", _content("v"))
        old = strays(ours | trees.columns([ROW_ID], "j"))
        new = trees.select(theirs | trees.columns(moved, "v"), rules.entries(is_heir))
        same = (trees.equals(trees.column(n, "stray"), trees.column(n, "heir")) for n in ours)
        values = trees.columns((SOURCE_RELATION, *moved), "heir")
        values["row_id"] = trees.column(ROW_ID, "stray")
        moves = trees.select(values, trees.aliased(old, "stray"))
        moves.join(trees.aliased(new, "heir"), on=trees.all_of(same), copy=False)
        test = "own AND j.source_relation = m.source_relation AND j._source_row_id = m.row_id"
        where = template(test, own=own)
        self._engine.apply(CreateAs(_MOVES, sql.sql(moves), temporary=True))
        update = sql.update(name, trees.columns(moved, "m"), where, "j", f"{_MOVES} AS m")
        has_moved = change_any(self._engine, update)
        self._engine.apply(Drop(_MOVES))
        return has_moved

    def replayed(self) -> Replayed:
        judged = template("j.last_evaluated_at = moment", moment=self._rules.now)
        is_lost = template("mark = ANY(CAST(j.failed_rules AS text[]))", mark=SUPERSEDED)
        resolved = self.count("judged AND j.resolved_at IS NOT NULL", judged=judged)
        lost = self.count("judged AND j.resolved_at IS NULL AND lost", judged=judged, lost=is_lost)
        return Replayed(resolved, lost, self.count("judged", judged=judged) - resolved - lost)

    def purge(self, rejects: Rejects, now: datetime) -> Purged:
        sql, rules = self._sql, self._rules
        oldest = timestamp(now - min(rejects.retention, now - datetime.min))
        holes = {
            "expired": template("COALESCE(j.resolved_at, j.last_seen) < oldest", oldest=oldest),
            "is_held": has_verdict("v._replayed AND v._won"),
            "is_loaded": is_loaded(),
        }
        is_open = "expired AND j.resolved_at IS NULL"
        unresolved = self.count(is_open, **holes)
        resolved = self.count("expired AND j.resolved_at IS NOT NULL AND NOT is_held", **holes)
        held = self.count("expired AND is_held", **holes)
        by_file = sql.count(rules.rejects(), template("expired AND is_loaded", **holes), [FILE])
        in_bronze: dict[str, int] = dict(sorted(self._engine.rows(by_file)))
        values = {"journal": trees.literal(rules.journal.table.name)}
        values |= trees.columns((SOURCE_RELATION, ROW_ID, INGESTED_AT, FILE), "j")
        values["content_hash"] = _content("j")
        tombstones = trees.select(values, rules.rejects(), template(is_open, **holes))
        self._engine.apply(
            Insert(TOMBSTONES, sql.sql(tombstones)),
            Delete(self._name, sql.sql(template("expired AND NOT is_held", **holes)), "j"),
        )
        return Purged(unresolved, resolved, held, self._engine.count(self._name), in_bronze)


def _content(of: str) -> exp.Expr:
    """A hash of a reject's record, whatever its row id."""
    raw, row_id = trees.column(RAW, of, DataType("json")), trees.column(ROW_ID, of, TEXT)
    return template("md5(replace(CAST(raw AS text), row_id, ''))", raw=raw, row_id=row_id)


def has_supplied_id() -> exp.Expr:
    return template("CAST(j._source_row_id AS text) ~ supplied", supplied=f"^{SUPPLIED_ROW_ID}$")


def load_of(of: str) -> exp.Expr:
    """A file that takes the place of another has its load number, with which a row id starts."""
    return template("substr(row_id, 1, 8)", row_id=trees.column(ROW_ID, of, TEXT))


def _identity(of: str, content: exp.Expr) -> dict[str, exp.Expr]:
    """What stays the same for a record whose file is replaced. Equal records pair off in order."""
    order = exp.Ordered(this=trees.column(ROW_ID, of), nulls_first=False)
    nth = trees.over(exp.RowNumber(), [load_of(of), content.copy()], [order])
    source = trees.columns([SOURCE_RELATION], of)
    return source | {"load_id": load_of(of), "content_hash": content.copy(), "nth": nth}


_LOST = "_lineage_lost"
_PLACE = (FILE, RECORD)


def require_bronze(context: Context, sql: Statements) -> None:
    """Refuse to fill a table again from a Bronze that has lost rows which the table holds."""
    places = _lost_places(context, sql)
    if lost := places and context.count(sql, trees.aliased(places, "lost")):
        raise fault(
            f"Bronze has lost {lost:,} of the rows that {sql.table.name} holds",
            sql.table.location,
            "with their files in the data folder, `lineage replay` reads these rows again, "
            "and `lineage run --reset` all",
        )


def restore_lost_rows(
    context: Context, sql: Statements, find: Callable[[], Mapping[str, Sequence[DataFile]]]
) -> int:
    """Read those that the table holds again, from files that are as they were loaded. How many?

    No other row comes back: it may have been deleted for a reason.
    """
    engine, restored = context.engine, 0
    if not (places := _lost_places(context, sql)):
        return 0
    engine.apply(CreateAs(_LOST, sql.sql(places), temporary=True))
    wanted = {name for name, _ in engine.rows(sql.count(trees.table(_LOST), by=[FILE]))}
    for feed in _feeds(context, sql) if wanted else ():
        loaded = context.ledger.files.get(feed.name, {})
        there = [file for file in find()[feed.name] if file.name in wanted & loaded.keys()]
        files = {
            file: content
            for file, content in contents(engine, there).items()
            if content.digest == loaded[file.name].content_hash
        }
        if not files:
            continue
        bronze = Statements(feed, sql.dialect)
        read = trees.aliased(bronze.incoming.complete(bronze.source()), "r")
        rows = trees.typed_select(bronze.incoming.columns("r", feed.by_name), read)
        is_lost = template("lost._file = r._file AND lost._record = r._record")
        rows.join(trees.table(_LOST, "lost"), on=is_lost, copy=False)
        # The bookkeeping has never stopped counting them.
        before = engine.count(bronze.name)
        engine.receive(FILE_ROWS, FileDelivery(context, feed, files), bronze.insert(rows))
        restored += engine.count(bronze.name) - before
    engine.apply(Drop(_LOST))
    return restored


def count_replayed(context: Context, bronze: Statements) -> int:
    """The rows that Bronze lacks, and that a replay has judged from a journal or a purge deleted.

    Raises LineageError if Bronze lacks any other row of a table that it feeds.
    """
    tables = context.project.tables
    known: list[exp.Query] = []
    for table in tables.values():
        for feed in table.ruleset.feeds if table.ruleset else ():
            if feed.table != bronze.table.name:
                continue
            require_bronze(context, Statements(table, bronze.dialect))
            if (journal := table.reject_journal) and journal in context.ledger.tables:
                own = template("source_relation = feed", feed=feed.name)
                judged = template("last_evaluated_at IS NOT NULL AND own", own=own)
                known.append(_row_ids(trees.stored(tables[journal]), judged))
                known.append(_row_ids(trees.table(TOMBSTONES), own))
    if not known:
        return 0
    listed = _row_ids(trees.aliased(trees.union_all(known), "known"))
    missing = listed.except_(_row_ids(trees.stored(bronze.table)))
    return context.count(bronze, trees.aliased(missing, "missing"))


def _row_ids(rows: exp.Expr, where: exp.Expr | None = None) -> exp.Select:
    return trees.select(trees.columns([ROW_ID]), rows, where)


def _feeds(context: Context, sql: Statements) -> list[Table]:
    feeds = sql.table.ruleset.feeds if sql.table.ruleset else ()
    return [context.project.tables[f.table] for f in feeds if f.table in context.ledger.tables]


def _lost_places(context: Context, sql: Statements) -> exp.Query | None:
    """FILE and RECORD of each such row of the table. None if Bronze is whole."""
    built, feeds = context.ledger.tables, _feeds(context, sql)
    loaded = sum(built[feed.name].row_count for feed in feeds)
    counts = (context.engine.count(sql.table_sql(feed)) for feed in feeds)
    if sql.table.name not in built or sum(counts) >= loaded:
        return None
    held = trees.select(trees.columns(_PLACE), trees.aliased(trees.stored(sql.table), "held"))
    if sql.lasting_journal and sql.lasting_journal.table.name in built:  # it feeds those replayed
        is_replayed = template(
            "j._file = held._file AND j._source_row_id = held._source_row_id "
            "AND j.resolved_at = j.last_evaluated_at"
        )
        journal = trees.aliased(trees.stored(sql.lasting_journal.table), "j")
        held.where(exp.Not(this=trees.exists(journal, is_replayed)), copy=False)
    return held.except_(*(trees.select(trees.columns(_PLACE), trees.stored(f)) for f in feeds))
