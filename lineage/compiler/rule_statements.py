"""The statements that fill a table with a ruleset, and keep its journal of rejects in step.

A run executes them, and a replay script holds the same ones. In all of them, `j` is the journal
or the tombstones, and `v` the verdicts or their entries.
"""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass

from sqlglot import exp

from lineage.compiler.checks import Check, blocking_checks
from lineage.compiler.statements import Statements
from lineage.db.change_statements import (
    Analyze,
    Change,
    CreateAs,
    Delete,
    Drop,
    Insert,
    Truncate,
    Update,
)
from lineage.model import Table
from lineage.model.loading import FILE, RECORD
from lineage.model.quality import (
    FAILED_RULES,
    FIRED,
    INGESTED_AT,
    KEY_VALUES,
    LOAD_ID,
    RAW,
    REJECT_ID,
    REJECTED,
    REPLAYED,
    RESOLVED_AT,
    ROW_ID,
    SOURCE,
    SOURCE_RELATION,
    STOPS,
    SUPERSEDED,
    VERDICTS,
    WON,
)
from lineage.sql import trees
from lineage.sql.names import name_of, table_references
from lineage.sql.parse.parser import sql as template

_ENTRIES = "_lineage_entries"
_DELIVERY = (KEY_VALUES, RAW, LOAD_ID, INGESTED_AT)
"""What a reject takes from the latest delivery of its row."""

_NOW = "(CURRENT_TIMESTAMP AT TIME ZONE 'UTC')"
_SAME_ROW = "j.source_relation = v._source AND j._source_row_id = v._source_row_id"
_IS_DELIVERED = "NOT v._replayed AND (j.resolved_at IS NULL OR j.resolved_at = j.last_evaluated_at)"
"""Bronze has the row of a reject that is open, or that a replay let in."""
_LAST_SEEN = "GREATEST(j.last_seen, v.last_seen)"


def same_row(*tests: exp.Expr) -> exp.Expr:
    """`j` and `v` are one row of Bronze, and these hold."""
    return trees.all_of([template(_SAME_ROW), *tests])


def has_verdict(test: str) -> exp.Expr:
    """A condition on `j`."""
    return trees.exists(trees.table(VERDICTS, "v"), same_row(template(test)))


def is_loaded() -> exp.Expr:
    """Bronze has the row of `j`."""
    return has_verdict("NOT v._replayed")


@dataclass(frozen=True, slots=True)
class Loop:
    """Make the first update that finds a row, judge again, and so on until none finds one."""

    updates: tuple[Update, ...]
    unrolled: Iterable[Update]
    """For a script, which cannot loop: it makes each of these once, and judges after each."""


Action = Change | Check | Loop


class RuleStatements:
    """Take `judge`, then `fill`, then `finish`.

    `now` is the time of the work, by default the engine's. Only a run has `tombstones`, the table
    that remembers the purged rejects.
    """

    def __init__(self, sql: Statements, now: exp.Expr | None = None, tombstones: str = "") -> None:
        assert sql.table.ruleset
        self.sql, self._queries, self._ruleset = sql, sql.rule_queries, sql.table.ruleset
        self.now, self._tombstones = now or template(_NOW), tombstones
        self._judging = ""

    def judge(self, source: str = "") -> list[Change]:
        """Fill VERDICTS. `source` is a query for them, if the caller has a shorter one."""
        self._judging = source or self._judging or self.sql.sql(self._queries.verdicts)
        changes: list[Change] = [CreateAs(VERDICTS, self._judging, temporary=True)]
        if self.sql.traits.indexes and self._ruleset.rejects:
            # In case the planner loops over the rejects.
            changes.append(f"CREATE INDEX ON {VERDICTS} USING hash ({ROW_ID})")
        return [*changes, Analyze(VERDICTS)]

    def judge_again(self) -> list[Change]:
        return [Drop(VERDICTS), *self.judge()]

    def fill(self, *, is_replay: bool, is_empty: bool = False) -> Iterator[Action]:
        """Settle which replayed rejects belong in the table, store its rows, journal the rest."""
        if self._ruleset.rejects:
            yield from self._let_in() if is_replay else ()
            yield self._turn_back()
        yield from self._audits(early=True)
        yield from () if is_empty else [Truncate(self.sql.name)]
        yield self.sql.insert(self._queries.kept())
        if self._ruleset.rejects:
            yield from self._record(is_replay=is_replay)

    def finish(self) -> Iterator[Change | Check]:
        yield from self._audits(early=False)
        yield Drop(VERDICTS)

    def first_fill(self) -> Iterator[Change | Check]:
        """All three for a new database, which has no reject to update. Any engine can run it."""
        yield self.judge()[0]
        yield from self._audits(early=True)
        yield self.sql.insert(self._queries.kept())
        if entries := self._ruleset.entries:
            rejected = entries.where(template("_won AND _rejected"))
            yield self.journal.insert(self._queries.explicit(rejected))
        yield from self.finish()

    @property
    def journal(self) -> Statements:
        assert self.sql.lasting_journal
        return self.sql.lasting_journal

    def rejects(self) -> exp.Expr:
        """The journal, as the FROM item `j`."""
        return trees.aliased(trees.stored(self.journal.table), "j")

    def entries(self, where: exp.Expr) -> exp.Expr:
        """Some verdicts as the journal would hold them. Both are the FROM item `v`.

        They are chosen first, or DuckDB would write the JSON of every row.
        """
        assert self._ruleset.entries
        entries = self._ruleset.entries.select(SOURCE, WON, REJECTED, STOPS, FIRED, REPLAYED)
        query = self._queries.explicit(entries)
        chosen = trees.select_from(trees.table(VERDICTS, "v")).where(where, copy=False)
        query.args["from_"].set("this", trees.aliased(chosen, VERDICTS))
        return trees.aliased(query, "v")

    def is_known(self, *tests: exp.Expr) -> exp.Expr:
        """The journal has the row of `v`."""
        return trees.exists(self.rejects(), same_row(*tests))

    def is_own_tombstone(self) -> exp.Expr:
        return template("j.journal = own", own=self.journal.table.name)

    def is_purged(self) -> exp.Expr:
        """A condition on `v`."""
        if not self._tombstones:
            return exp.false()
        return trees.exists(trees.table(self._tombstones, "j"), same_row(self.is_own_tombstone()))

    def _audits(self, *, early: bool) -> Iterator[Check]:
        """An early one reads only the verdicts, so it can stop the work before a row is stored."""
        chosen = (
            audit
            for audit in self.sql.table.audits
            if early == (set(map(name_of, table_references(audit.query))) == {VERDICTS})
        )
        return blocking_checks(self._queries, chosen)

    def _let_in(self) -> Iterator[Action]:
        """Date the open rejects, and let in those that Bronze no longer has."""
        yield self._update({"last_evaluated_at": self.now}, template("j.resolved_at IS NULL"))
        feeds = (trees.literal(feed.name) for feed in self._ruleset.feeds)
        is_fed = trees.is_in(trees.column(SOURCE_RELATION, "j"), feeds)
        test = "j.resolved_at IS NULL AND is_fed AND NOT is_loaded"
        unloaded = template(test, is_fed=is_fed, is_loaded=is_loaded())
        letting_in = (self._update({RESOLVED_AT: self.now}, unloaded),)
        yield Loop(letting_in, letting_in)

    def _turn_back(self) -> Loop:
        """Reopen the replayed rejects that fail, and then those that lose their key.

        Either changes other rows' verdicts. In this order, no row that fails takes a key from one
        that passes.
        """

        def reopen(test: str, rules: exp.Expr, verdicts: str = VERDICTS) -> Update:
            is_new = template("j.resolved_at = moment", moment=self.now)
            where = same_row(template("v._replayed"), template(test, is_new=is_new))
            return self._update({RESOLVED_AT: exp.null(), FAILED_RULES: rules}, where, verdicts)

        fired = trees.column(FIRED, "v")
        failed = reopen("v._won AND v._rejected OR is_new AND (v._rejected OR v._stops)", fired)
        lost = reopen("NOT v._won AND is_new" if self._ruleset.dedupe else "NOT v._won", _lost())

        def unrolled() -> Iterator[Update]:
            """The second finds at once the rows that would each inherit a key, and fail."""
            values = trees.columns((SOURCE, ROW_ID, REPLAYED, REJECTED, FIRED))
            turns = trees.select(values | {WON: _has_its_turn(self.sql.table)}, VERDICTS)
            in_turn = f"({self.sql.sql(self._queries.explicit(turns))})"
            yield from (failed, reopen("v._won AND v._rejected", fired, in_turn), failed, lost)

        return Loop((failed, lost), unrolled())

    def _record(self, *, is_replay: bool) -> Iterator[Change]:
        """Add the new rejects, but for those that are purged, and bring the others up to date."""
        if self._tombstones:
            is_over = template("v._won AND NOT v._rejected OR v._ingested_at > j._ingested_at")
            lifted = self.sql.sql(same_row(self.is_own_tombstone(), is_over))
            yield Delete(self._tombstones, lifted, "j", f"{VERDICTS} AS v")
        fired = trees.column(FIRED, "v")
        changes: dict[str, trees.Values] = {
            "v._won AND v._rejected": {RESOLVED_AT: exp.null(), FAILED_RULES: fired},
            "v._won AND NOT v._rejected AND j.resolved_at IS NULL": {RESOLVED_AT: self.now},
        }
        if is_replay:
            rules = trees.when(template("v._rejected OR v._stops"), fired.copy(), _lost())
            changes["NOT v._won AND j.resolved_at IS NULL"] = {FAILED_RULES: rules}
        latest = trees.columns((*_DELIVERY, FILE, RECORD), "v")
        changes[_IS_DELIVERED] = latest | {"last_seen": template(_LAST_SEEN)}
        changes["j._file = v._file"] = trees.columns([RECORD], "v")

        names = list(self.journal.table.by_name)
        test = "v._won AND v._rejected AND NOT is_purged OR is_known"
        is_concerned = template(test, is_purged=self.is_purged(), is_known=self.is_known())
        held = trees.columns((*names, SOURCE, WON, REJECTED, STOPS, FIRED, REPLAYED), "v")
        concerned = trees.select(held, self.entries(is_concerned))
        yield CreateAs(_ENTRIES, self.sql.sql(concerned), temporary=True)
        for test, values in changes.items():
            yield self._update(values, same_row(template(test)), _ENTRIES)
        is_new = exp.Not(this=self.is_known())
        new = trees.select(trees.columns(names, "v"), trees.table(_ENTRIES, "v"), is_new)
        yield Insert(self.journal.name, self.sql.sql(new), self.sql.identifiers(names))
        yield Drop(_ENTRIES)

    def _update(self, values: trees.Values, where: exp.Expr, beside: str = "") -> Update:
        return self.sql.update(self.journal.name, values, where, "j", beside and f"{beside} AS v")


def _lost() -> exp.Expr:
    """The failed rules of a reject that lost its key."""
    return template("array_prepend(CAST(mark AS text), CAST(v._fired AS text[]))", mark=SUPERSEDED)


def _has_its_turn(table: Table) -> exp.Expr:
    """Over VERDICTS: the row wins its key, once the replayed rows that now fail have left.

    A run finds these by judging again until nothing changes, which a query or a script cannot.
    """
    assert table.ruleset
    turn = template(
        "_won OR bool_and(_replayed AND _rejected) "
        "OVER (ORDER BY _place ROWS BETWEEN UNBOUNDED PRECEDING AND 1 PRECEDING)"
    )
    turn.expression.set("partition_by", list(map(trees.column, table.ruleset.key_columns)))
    return turn


# A tool such as dbt builds the journal as a model of its own, with these in the place of `_record`.


def merged_rejects(table: Table, journal: Table) -> exp.Select:
    """The new rejects, and the known ones as they now are. It reads VERDICTS and the journal."""
    assert table.ruleset and table.ruleset.entries
    values = trees.columns(journal.by_name, "v")
    for name in _DELIVERY:
        values[name] = trees.when(template(_IS_DELIVERED), values[name], trees.column(name, "j"))
    merged = {
        FAILED_RULES: "CASE WHEN v._won AND v._rejected "
        "THEN v.failed_rules ELSE j.failed_rules END",
        "first_seen": "COALESCE(j.first_seen, v.first_seen)",
        "last_seen": _LAST_SEEN,
        RESOLVED_AT: "CASE WHEN NOT v._won THEN j.resolved_at "
        "WHEN NOT v._rejected THEN COALESCE(j.resolved_at, moment) END",
        "last_evaluated_at": "j.last_evaluated_at",
    }
    values |= {name: template(value, moment=template(_NOW)) for name, value in merged.items()}
    entries = table.ruleset.entries.select(_has_its_turn(table).as_(WON), REJECTED, REPLAYED)
    query = trees.typed_select(values, trees.aliased(entries, "v"))
    same = trees.equals(trees.column(REJECT_ID, "j"), trees.column(REJECT_ID, "v"))
    trees.left_join(query, trees.aliased(trees.stored(journal), "j"), same)
    return query.where(template("v._won AND v._rejected OR j.reject_id IS NOT NULL"), copy=False)


def resolution(table: Table) -> tuple[trees.Values, exp.Expr]:
    """The change that marks a reject `j` as resolved, and the test that the table now holds it."""
    assert table.ruleset
    only_feed = trees.literal(table.ruleset.feeds[0].name)
    source = trees.column(SOURCE, "kept") if SOURCE in table.by_name else only_feed
    same = "kept._source_row_id = j._source_row_id AND feed = j.source_relation"
    is_held = trees.exists(trees.aliased(trees.stored(table), "kept"), template(same, feed=source))
    return {RESOLVED_AT: template(_NOW)}, template("j.resolved_at IS NULL AND held", held=is_held)
