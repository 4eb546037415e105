"""Counting the equal rows that a federation merges, and stopping where a total would miss them."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from functools import lru_cache

from sqlglot import exp

from lineage.model import EdgeKind, Function, Project, Table
from lineage.model.loading import FileName, RecordNumber
from lineage.model.quality import Audit
from lineage.model.table import EQUAL_ROWS, MERGED, UNDECIDED
from lineage.sql import trees
from lineage.sql.dependencies import functions_called
from lineage.sql.names import call_name, name_of, table_references
from lineage.sql.parse.parser import sql
from lineage.sql.resolve.operand_roles import aggregates_rows, is_aggregate

_IGNORE_REPEATS = frozenset(
    """any_value bit_and bit_or bool_and bool_or every hll_add_agg hll_arr_agg hll_union_agg
    max min range_agg range_intersect_agg""".split()
)
_FROM_CLAUSES = ("from_", "joins", "laterals")


def rows_before_merging(query: exp.Query) -> exp.Select | None:
    """A query for their number, if this is a federation that merges equal rows."""
    if not query.meta_get(EQUAL_ROWS):
        return None
    node = every_row = query.copy()
    node.set("distinct", None)
    while isinstance(node, exp.Union):
        node.set("distinct", False)
        node = node.this
    # Most only copy and cast their columns, which then make no difference to the number.
    calls = every_row.find_all(exp.Func, exp.Group, exp.Distinct, exp.Subquery, exp.Order)
    if all(isinstance(one, exp.Cast) for one in calls):
        for branch in list(every_row.find_all(exp.Select)):
            branch.set("expressions", [exp.alias_(trees.literal(1), "one")])
    return _count(trees.aliased(every_row, "federated"))


def merge_audits(table: Table, project: Project) -> tuple[Audit, ...]:
    """An audit that no row is merged, where that is left unsaid and would change a total."""
    query = table.query
    if not query or query.meta_get(EQUAL_ROWS) != UNDECIDED or table.journal_of:
        return ()
    if not (counting := _counting_table(table, project)):
        return ()
    keeps_all = table.validation.action == "stop"
    after = trees.stored(table) if keeps_all else trees.aliased(query.copy(), "federated")
    counts = (exp.Subquery(this=count) for count in (rows_before_merging(query), _count(after)))
    merged = trees.select({MERGED: exp.Sub(this=next(counts), expression=next(counts))})
    some = sql("merged > 0", merged=trees.column(MERGED))
    audit = Audit(
        f"{table.relation}_merged_rows",
        trees.select(trees.columns([MERGED]), trees.aliased(merged, "counts"), some),
        f"the federation {table.name} merged equal rows, and {counting} sums or counts its rows",
        "under its `create`, write `distinct: false` to keep every row, "
        "or `distinct: true` if equal rows count once",
        table.location,
    )
    return (audit,)


def _count(rows: exp.Expr) -> exp.Select:
    return trees.select({"total": trees.count_rows()}, rows)


@lru_cache(maxsize=8)
def _counting_table(federation: Table, project: Project) -> str | None:
    """The first table with a value that depends on how often a row of the federation occurs."""
    if federation.primary_key or all(
        _carries(federation, part, project) for part in (FileName, RecordNumber)
    ):
        return None
    repeating = {federation.name}
    for table in project.tables.values():
        is_apart = repeating.isdisjoint((table.name, *table.inputs))
        if is_apart or not table.query or table.journal_of:
            continue
        # What a function that we cannot read does with the rows is not known.
        if any(r.uncertain and r.table in repeating for c in table.columns for r in c.reads):
            return table.name
        repeats = _Repeats(repeating, functions_called(table, project))
        is_passed_on = repeats.reach_output(table.query, table.dialect)
        if repeats.are_counted:
            return table.name
        if is_passed_on and not table.primary_key:
            repeating.add(table.name)
    return None


def _carries(federation: Table, part: type, project: Project) -> bool:
    """Whether a column is FILE, or RECORD, in every branch. The two keep all records apart."""
    return any(
        column.derivations
        and all(len(way.reads) == 1 for way in column.derivations)
        and all(
            read.kind is EdgeKind.IDENTITY
            and (source := project.tables[read.table].by_name.get(read.column or ""))
            and isinstance(source.source, part)
            for read in column.reads
        )
        for column in federation.columns
    )


@dataclass
class _Repeats:
    """Follows the repeated rows of some tables through a query and the functions that it calls."""

    tables: set[str]
    functions: list[Function]
    are_counted: bool = False
    _entered: set[Function] = field(default_factory=set)

    def reach_output(self, query: exp.Query, dialect: str) -> bool:
        named = table_references(query, dialect)
        waiting: list[exp.Expr] = [node for node in named if name_of(node) in self.tables]
        waiting += self._repeating_calls(query)
        seen, is_passed_on = set(), False
        for source in waiting:
            end = self._last_to_repeat(source, query)
            is_passed_on |= end is query
            if isinstance(end, exp.CTE) and id(end) not in seen:
                seen.add(id(end))
                readers = query.find_all(exp.Table)
                waiting += (node for node in readers if node.name == end.alias and not node.db)
        return is_passed_on

    def _repeating_calls(self, query: exp.Query) -> Iterator[exp.Expr]:
        for call in query.find_all(exp.Anonymous) if self.functions else ():
            for function in self._overloads(call):
                if function.body and function not in self._entered:
                    self._entered.add(function)
                    if self.reach_output(function.body, function.dialect) and function.returns_set:
                        in_list = call.parent_select and not call.find_ancestor(exp.From, exp.Join)
                        yield (call.parent_select if in_list else None) or call
                    self._entered.remove(function)

    def _overloads(self, call: exp.Expr) -> Iterable[Function]:
        name = (call_name(call) or "").rpartition(".")[2]
        return (one for one in self.functions if one.name.rpartition(".")[2] == name)

    def _last_to_repeat(self, node: exp.Expr, query: exp.Query) -> exp.Expr | None:
        """The CTE or the whole query that still has the repeats, if one does."""
        while node is not query and not isinstance(node, exp.CTE) and (above := node.parent):
            self.are_counted |= isinstance(above, exp.Array)
            if isinstance(above, exp.Select):
                if node.arg_key not in _FROM_CLAUSES:
                    return None
                self.are_counted |= self._counts(above)
                if above.args.get("group") or any(map(aggregates_rows, above.selects)):
                    return None
            if above.args.get("distinct") or (isinstance(above, exp.Join) and node.arg_key == "on"):
                return None
            node = above
        return node

    def _counts(self, select: exp.Select) -> bool:
        return any(
            call.parent_select is select
            and (is_aggregate(call) or any(one.aggregate for one in self._overloads(call)))
            and (call_name(call) or call.sql_name().lower()) not in _IGNORE_REPEATS
            and not any(map(_is_distinct, call.iter_expressions()))
            for call in select.find_all(exp.Func)
        )


def _is_distinct(argument: exp.Expr) -> bool:
    return isinstance(argument.this if isinstance(argument, exp.Order) else argument, exp.Distinct)
