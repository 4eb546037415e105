"""Judging only a part of a large entity again, when its feeds have only gained files.

A row's verdict follows from the rows of its key, the journal and other tables. So the part is all
rows that share a key with a new row, a reject or a purged reject. Every statement on the journal
then finds what it would find in a whole build, and each other row stays kept or deduplicated.
"""

from collections.abc import Collection, Iterator

from sqlglot import exp

from lineage.compiler.rule_statements import RuleStatements, same_row
from lineage.db.change_statements import Analyze, CreateAs, Delete, Drop
from lineage.model import TableKind
from lineage.model.loading import FILE, RECORD
from lineage.model.quality import REPLAYED, ROW_ID, SOURCE, VERDICTS
from lineage.runtime.bookkeeping.outside_edits import has_row_hash
from lineage.runtime.context import Context
from lineage.runtime.reject_journal import TOMBSTONES, RejectJournal, has_supplied_id, load_of
from lineage.sql import trees
from lineage.sql.annotations import function_of
from lineage.sql.calls import volatility
from lineage.sql.dependencies import upstream
from lineage.sql.explicit import explicit_query
from lineage.sql.names import name_of, table_references
from lineage.sql.parse.parser import sql as template

FEWEST_ROWS, LARGEST_SHARE = 20_000, 0.25
"""Below so many rows, or above this share of new and rejected ones, a whole build is as quick."""
_KEYS, TOUCHED = "_lineage_keys", "_lineage_touched"
_CLOCK_WORDS = {"now", "today", "tomorrow", "yesterday"}


class TouchedRows:
    def __init__(self, context: Context, rules: RuleStatements, verdicts: exp.Query) -> None:
        ruleset = rules.sql.table.ruleset
        assert ruleset
        self._context, self._rules, self._sql, self._verdicts = context, rules, rules.sql, verdicts
        self._table, self._feeds = rules.sql.table, {f.table: f.name for f in ruleset.feeds}
        self._mapped: exp.Query = verdicts.ctes[0].this
        self._key = [n for n in self._table.grain_columns if n in self._mapped.named_selects]
        self._identity = (ROW_ID,) if ROW_ID in self._table.by_name else (FILE, RECORD)
        self.others = self.others_kept = 0
        """The incoming rows that are not judged, and those of them that the table holds."""

    def judge(self, journal: RejectJournal | None) -> bool:
        """Fill VERDICTS with these rows. False, with nothing done, if all must be judged."""
        sql, engine = self._sql, self._context.engine
        if (files := self._new_files(journal)) is None:
            return False
        engine.apply(CreateAs(_KEYS, sql.sql(self._keys()), temporary=True), Analyze(_KEYS))
        is_new = trees.is_in(trees.column(FILE, "v"), map(trees.literal, files or [""]))
        if journal and self._replaces_replayed(is_new.copy()):
            engine.apply(Drop(_KEYS))
            return False
        touched = sql.sql(self._touched(is_new, journal))
        engine.apply(CreateAs(TOUCHED, touched, temporary=True), Analyze(TOUCHED), Drop(_KEYS))
        engine.apply(*self._rules.judge(sql.sql(self.within(self._verdicts.copy()))))
        if engine.count(VERDICTS) != engine.count(TOUCHED):  # a row id is empty or repeated
            engine.apply(Drop(VERDICTS), Drop(TOUCHED))
            return False
        loaded = self._context.count(sql, trees.table(VERDICTS), template("NOT _replayed"))
        feeds = (sql.table_sql(self._context.project.tables[name]) for name in self._feeds)
        self.others = sum(map(engine.count, feeds)) - loaded
        return True

    def remove(self) -> None:
        """Take them out of the table."""
        sql, engine = self._sql, self._context.engine
        self._context.objects.release(self._table.name)
        engine.apply(Delete(sql.name, sql.sql(self._is_touched(self._table.name)), "r"))
        self.others_kept = engine.count(sql.name)

    def within(self, query: exp.Query) -> exp.Query:
        """Let a query that makes or reads the verdicts see only these rows of feeds and table."""
        for node in list(table_references(query)):
            if (name := name_of(node)) in (*self._feeds, self._table.name):
                table = self._context.project.tables[name]
                rows = trees.aliased(trees.stored(table), "r")
                part = trees.select(trees.columns(table.by_name, "r"), rows, self._is_touched(name))
                node.replace(trees.aliased(part, node.alias_or_name))
        return query

    def _new_files(self, journal: RejectJournal | None) -> Collection[str] | None:
        """None if anything else has changed since the table was filled, or might have."""
        context, ledger, members = self._context, self._context.ledger, self._sql.with_journals
        delivered = sum(ledger.tables[name].row_count for name in self._feeds)
        if not context.engine.is_shared or delivered < FEWEST_ROWS:
            return None
        files = context.states.added_files(self._table, self._feeds)
        if files is None or not self._is_by_key() or (journal and journal.has_other_tombstones()):
            return None
        own, *others = entries = [ledger.tables[one.table.name] for one in members]
        rows = sum(file.kept for file in files) + sum(entry.row_count for entry in others)
        if rows > LARGEST_SHARE * delivered or context.engine.watches_deletes(self._sql.name):
            return None
        for member, entry in zip(members, entries, strict=True):
            context.engine.hold(member.name)
            context.states.forget(member.table)
            is_known = entry.run == own.run and has_row_hash(ledger, entry.name)
            if not is_known or context.states.edits_hash(member.table):
                return None
        return [file.file for file in files]

    def _is_by_key(self) -> bool:
        """A verdict depends on no row of another key, and not on when it is made."""
        project, ruleset = self._context.project, self._table.ruleset
        if not ruleset or any(rule.kind == "unique" for rule in ruleset.rules):
            return False
        read = (project.tables[name] for name in upstream(self._table.inputs, project))
        views = (t for t in read if t.query and t.kind != TableKind.TABLE)  # such as rates
        queries = (self._verdicts, *(explicit_query(view, project) for view in views))
        return not any(_may_vary(node) for query in queries for node in query.walk())

    def _replaces_replayed(self, is_new: exp.Expr) -> bool:
        """A new row has the id of a replayed reject, which gives up a key that no row now shows."""
        was_replayed = self._rules.is_known(template("j.resolved_at = j.last_evaluated_at"))
        where = trees.all_of([is_new, was_replayed])
        return self._context.count(self._sql, trees.table(_KEYS, "v"), where) > 0

    def _keys(self) -> exp.Query:
        """Of every incoming row. No other field is computed."""
        wanted, keys = {*self._key, SOURCE, *self._identity, FILE, REPLAYED}, self._mapped.copy()
        for branch in list(keys.find_all(exp.Select)):
            if branch.named_selects == self._mapped.named_selects:
                branch.set("expressions", [one for one in branch.selects if one.alias in wanted])
        return keys

    def _touched(self, is_new: exp.Expr, journal: RejectJournal | None) -> exp.Query:
        def rows(where: exp.Expr) -> exp.Select:
            values = trees.columns((SOURCE, *self._identity, *self._key), "v")
            return trees.select(values, trees.table(_KEYS, "v"), where)

        tests = [is_new, *(self._is_noted() if journal else ())]
        first = trees.union_all([*map(rows, tests)])
        same = (trees.equals(trees.column(n, "v"), trees.column(n, "first")) for n in self._key)
        sharing = rows(trees.exists(trees.table("first"), trees.all_of(same)))
        both = trees.union_all([trees.select_from(trees.table("first")), sharing])
        identity = trees.columns((SOURCE, *self._identity))
        found = trees.select(identity, trees.aliased(both, "both")).distinct(copy=False)
        return trees.with_steps(found, {"first": first})

    def _is_noted(self) -> Iterator[exp.Expr]:
        """`v` is a reject, or was purged, or may inherit one of those from a replaced file."""
        rules = self._rules
        yield from (rules.is_known(), rules.is_purged())
        is_loaded = trees.exists(trees.table(_KEYS, "v"), same_row(template("NOT v._replayed")))
        is_stray = template("supplied AND NOT x", supplied=has_supplied_id(), x=is_loaded)
        purged = trees.select({"load_id": load_of("j")}, trees.table(TOMBSTONES, "j"), is_stray)
        rejected = trees.select({"load_id": load_of("j")}, rules.rejects(), is_stray.copy())
        yield load_of("v").isin(query=rejected.union(purged.where(rules.is_own_tombstone())))

    def _is_touched(self, name: str) -> exp.Expr:
        """A condition on `r`, which is a feed or the table."""
        values = trees.columns(self._identity, "r")
        if len(self._feeds) > 1:
            feed = self._feeds.get(name)
            values[SOURCE] = trees.literal(feed) if feed else trees.column(SOURCE, "r")
        same = (trees.equals(trees.column(n, "t"), value) for n, value in values.items())
        return trees.exists(trees.table(TOUCHED, "t"), trees.all_of(same))


def _may_vary(node: exp.Expr) -> bool:
    """It reads the clock, or calls a function of the model, which may read that or any table."""
    if node.is_string:
        return not _CLOCK_WORDS.isdisjoint(node.name.lower().split())
    return isinstance(node, exp.Func) and bool(function_of(node) or volatility(node))
