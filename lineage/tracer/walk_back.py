"""From some rows of a table back to their records, one operator at a time.

`BACKWARD_RULES` says for each operator which rows of its inputs are behind some rows of its own.
"""

from collections import defaultdict
from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import dataclass, field, replace
from typing import Any, NamedTuple

from sqlglot import exp

from lineage.model import Table
from lineage.tracer import results
from lineage.tracer.backward_search import (
    BackwardSearch,
    CannotTell,
    Contest,
    Question,
    Questions,
    Role,
    identity,
)
from lineage.tracer.grouped_rows import back_through_groups
from lineage.tracer.operators import kinds as op
from lineage.tracer.operators.edits import ways
from lineage.tracer.operators.query_scope import nested_at
from lineage.tracer.operators.rows_and_columns import (
    Definition,
    Rows,
    Stability,
    Variable,
    substituted,
    variable_of,
    variables,
)
from lineage.tracer.query_runner import QueryRunner
from lineage.tracer.rowsets import RowSet, Where, member, tested_set
from lineage.tracer.stale_rows import is_named, stale_rows
from lineage.tracer.stored_tables import record_columns
from lineage.tracer.suppliers import computed_suppliers, suppliers
from lineage.tracer.windows import back_through_windows


class Request(NamedTuple):
    """What is asked of a definition, but for the rows."""

    key: tuple[str | Variable, ...]
    """The columns that name the rows: free ones as variables, its own by name."""
    wanted: frozenset[str]
    role: Role
    steering: bool


class Selection(NamedTuple):
    request: Request
    rows: RowSet

    @property
    def columns(self) -> dict[str, Variable]:
        return dict(zip(map(str, self.request.key), self.rows.held, strict=True))

    def test(self, columns: dict[str, Variable]) -> exp.Expr:
        """True for the selected rows, given the variables for the definition's columns."""
        values = [
            (columns[one] if isinstance(one, str) else one).node() for one in self.request.key
        ]
        return member(self.rows, dict(zip(self.rows.held, values, strict=True)))


@dataclass
class Findings:
    selections: dict[Table, list[Selection]] = field(default_factory=lambda: defaultdict(list))
    """The rows of each derived table that are behind the cell."""
    records: dict[Table, list[Selection]] = field(default_factory=lambda: defaultdict(list))
    """For each table without a query: sets of its `record_columns` and the wanted ones."""
    stale: list[results.Stale] = field(default_factory=list)
    inputs: dict[str, set[str]] = field(default_factory=lambda: defaultdict(set))
    """The tables that each table's rows led to."""
    unchecked: dict[str, None] = field(default_factory=dict)
    doubts: tuple[str, ...] = ()
    worked: tuple[results.Worked, ...] = ()
    unmarked: dict[str, None] = field(default_factory=dict)
    """Why some suppliers could not be told."""
    contests: Sequence[Contest] = ()
    path: set[tuple[str, str]] = field(default_factory=set)
    """The tables' columns that were asked for."""

    def of(self, table: Table, role: Role) -> list[Selection]:
        return [one for one in self.records.get(table, ()) if one.request.role is role]


def walk_back(runner: QueryRunner, questions: list[Question], sought: str = "") -> Findings:
    """Raises Arrived at the worked value whose `via` is `sought`."""
    walk = _Walk(BackwardSearch(runner, sought))
    walk.follow(questions)
    return walk.finish()


def walk_to_losers(runner: QueryRunner, contests: Sequence[Contest]) -> Findings:
    """The suppliers of all the values among which these chose."""
    walk = _Walk(BackwardSearch(runner, takes_losers=True))
    for runner.current_table, again in contests:
        with suppress(CannotTell):
            walk.follow(list(again(walk.search)))
    return walk.finish()


class _Walk:
    def __init__(self, search: BackwardSearch) -> None:
        self.runner, self.search = search.runner, search
        self.findings = Findings()
        self.pending: dict[Definition, dict[Request, list[RowSet]]] = {}
        self.answered: dict[tuple[Definition, Request], RowSet] = {}
        self.tables_of: dict[Definition, Table | None] = {}
        self.widened: dict[op.Source, op.Source] = {}

    def finish(self) -> Findings:
        while self.pending:
            self.answer(max(self.pending, key=lambda definition: definition.rank))
        search, found = self.search, self.findings
        found.doubts, found.worked = tuple(search.doubts), tuple(search.worked)
        found.contests = search.contests
        return found

    def follow(self, questions: list[Question]) -> None:
        while questions:
            question = questions.pop()
            if question.role.follows_value and not question.wanted:
                continue
            try:
                if isinstance(rows := question.rows, op.Source):
                    self._request(question, rows)
                else:
                    questions += BACKWARD_RULES[type(rows)](self.search, question, rows)
            except CannotTell as why:
                assert self.runner.current_table is not None
                self.findings.unmarked[f"{self.runner.current_table.name} {why}"] = None

    def answer(self, definition: Definition) -> None:
        self.runner.current_table = self.tables_of[definition]
        self.search.worked.columns |= {one: name for name, one in definition.outputs.items()}
        self.follow(list(self._questions(definition, self.pending.pop(definition))))

    def _questions(
        self, definition: Definition, requests: dict[Request, list[RowSet]]
    ) -> Questions:
        for request, sets in requests.items():
            # A recursive CTE asks itself, until it finds no row that it was not asked for before.
            before = self.answered.get((definition, request))
            rows = self.runner.union(sets, without=before)
            if not rows.size:
                continue
            if definition.is_recursive:
                seen = self.runner.union([before, rows]) if before else rows
                self.answered[definition, request] = seen
            selection = Selection(request, rows)
            if definition.table and request.role is not Role.BEATEN:
                self.findings.selections[definition.table].append(selection)
            if definition.rows and (test := self._checked(definition, selection)):
                free = sorted(definition.rows.free)
                yield Question(
                    definition.rows,
                    (test,),
                    frozenset(definition.outputs[name] for name in request.wanted),
                    request.role,
                    self.runner.keep(rows, free) if free else None,
                    request.steering,
                )

    def _checked(self, definition: Definition, selection: Selection) -> exp.Expr | None:
        """A test for the query's rows. No record supplied a value that the query does not give."""
        table, (request, rows) = definition.table, selection
        if not (table and table.name in self.runner.warehouse.unverified):
            return selection.test(definition.outputs)
        names = dict(zip(rows.held, map(str, request.key), strict=True))
        stale, found = stale_rows(self.runner, definition, (rows, names), request.wanted)
        self.findings.stale += stale if request.role is Role.RECORD else ()
        levels = {name: definition.outputs[name].stability for name in sorted(request.wanted)}
        for name in (n for n in levels if definition.is_stored and levels[n] is Stability.VOLATILE):
            why = f"{name} comes out otherwise each time, so what is stored cannot be checked"
            self.findings.unchecked[f"{table.name}.{why}"] = None
        parted = (one.state == "gone" or one.column in request.wanted for one in stale)
        if request.role.follows_value and stale and (found[0] is rows or any(parted)):
            self.findings.unmarked[f"{table.name} does not hold what its query gives"] = None
            return None
        return is_named(found, definition.outputs)

    def _request(self, question: Question, source: op.Source) -> None:
        definition, table = source.definition, source.definition.table
        is_loaded = table and definition.rows is None
        if table and is_loaded:
            source = self._widened(source, record_columns(table))
            rows = self._records(question, source, table)
        else:
            rows = given_set(question.where, source) or self.search.identify(
                question, source, question.where, source, variables(question.where)
            )
        if not (rows and rows.size):
            return
        key = tuple(source.names.get(variable, variable) for variable in rows.held)
        wanted = frozenset(source.names[variable] for variable in question.wanted)
        request = Request(key, wanted, question.role, question.steering and not table)
        self.findings.path.update((table.name, name) for name in wanted if table)
        if table and self.runner.current_table and question.role is Role.RECORD:
            self.findings.inputs[self.runner.current_table.name].add(table.name)
        if table and is_loaded:
            request = request._replace(role=Role.SUPPLIER) if request.role is Role.PART else request
            self.findings.records[table].append(Selection(request, rows))
            return
        self.tables_of[definition] = table or self.runner.current_table
        self.pending.setdefault(definition, {}).setdefault(request, []).append(rows)

    def _widened(self, source: op.Source, names: list[str]) -> op.Source:
        outputs = source.definition.outputs
        more = {Variable(outputs[n].type): n for n in names if n not in source.by_name}
        wide = replace(source, names={**source.names, **more}) if more else source
        return self.widened.setdefault(source, wide)

    def _records(self, question: Question, source: op.Source, table: Table) -> RowSet | None:
        """Equal rows are alike to every query, so each of them is a record."""
        columns = [source.by_name[name] for name in record_columns(table)]
        columns += (variable for variable in source.columns if variable in question.wanted)
        where, context = question.where, question.context
        if source.origin or table.primary_key:
            return self.runner.keep(source, columns, where, context)
        where = (member(self.runner.keep(source, columns, where, context)),) if context else where
        return self.runner.keep(source, columns, where, distinct=False)


def given_set(where: Where, source: op.Source) -> RowSet | None:
    """The set that a question already tests the source's columns against, which saves a scan."""
    tested = tested_set(where[0]) if len(where) == 1 and not source.free else None
    if not tested or tuple(tested[1]) != tested[0].held:
        return None
    columns = [variable_of(value) for value in tested[1].values()]
    if len(set(columns)) < len(columns) or not all(one in source.names for one in columns):
        return None
    return tested[0].renamed([one for one in columns if one])


def _filter(search: BackwardSearch, question: Question, rows: op.Filter) -> Questions:
    # A value that only one row can have supplied is that row's, whatever else might have passed.
    if len(rows.testable) < len(rows.conditions) and not (
        question.role.follows_value
        and search.runner.count(rows, question.where, question.context) < 2
    ):
        search.doubt(question, results.VOLATILE)
    where = question.where + rows.testable
    yield question.of(rows.input, where)
    if question.steering:
        yield from search.subqueries(question, rows.input, where, rows.conditions)


def _values(
    search: BackwardSearch, question: Question, rows: op.Projection, where: Where
) -> Questions:
    """Ask for the wanted values, given which input rows they are computed for."""
    values = {one: rows.values[one] for one in question.wanted if one in rows.values}
    if question.role.follows_value:
        yield replace(question, rows=rows.input, where=where, wanted=question.wanted - {*values})
        for one in sorted(values):
            yield from suppliers(search, question.about(one), rows.input, where, values[one])
    elif taken := list(ways(values)):
        for way in taken:
            own = replace(rows, values=way.read(values))
            yield from _values(search, replace(question, rows=own), own, (*where, way.test))
    else:
        yield question.of(rows.input, where)
        yield from search.subqueries(question, rows.input, where, question.expressions)


def _project(search: BackwardSearch, question: Question, rows: op.Projection) -> Questions:
    where = tuple(substituted(condition, rows.values) for condition in question.where)
    if found := search.runner.inputs_of(rows, question.where):
        where = (member(found),)
    elif rows.is_apart and where:
        where = (member(search.keep(question, rows, sorted(variables(where)), question.where)),)
    return _values(search, question, rows, where)


def _expand(search: BackwardSearch, question: Question, rows: op.Expand) -> Questions:
    if question.role.follows_value and not question.wanted.isdisjoint(rows.values):
        yield replace(question, wanted=question.wanted.difference(rows.values))
        yield from computed_suppliers(search, question, rows)
        return
    tested = variables([*question.where, *rows.values.values()])
    found = search.identify(question, rows, question.where, rows.input, tested)
    if found.size:
        yield from _values(search, question, rows, (member(found),))


def _generated(search: BackwardSearch, question: Question, rows: op.Generated) -> Questions:
    if question.role.follows_value:
        return computed_suppliers(search, question, rows)
    values = rows.deciding if question.steering else question.expressions
    calls = [rows.item] if rows.item and nested_at(rows.item.this or rows.item) else []
    return search.subqueries(question, rows, question.where, calls or values)


def _join(search: BackwardSearch, question: Question, rows: op.Join) -> Questions:
    tested = variables([*question.where, *rows.deciding]).union(*(side.free for side in rows.sides))
    keys = [[*sorted(side.free), *identity(side, tested)] for side in rows.sides]
    columns = [*(variable for key in keys for variable in key), *rows.present]
    pairs = search.keep(question, rows, columns, question.where)
    for side, key, present in zip(rows.sides, keys, rows.present, strict=True):
        own = question.wanted.intersection(side.columns)
        if not pairs.size or (question.role.follows_value and not own):
            continue
        found = search.runner.keep(pairs, key, [present.node()])
        if not found.size:
            continue
        context = search.runner.keep(found, sorted(side.free)) if side.free else None
        asked = replace(question.of(side, (member(found),)), context=context)
        if question.role.follows_value:
            asked = replace(asked, wanted=own, outer=question)
        is_coarser = not tested.intersection(side.columns) <= set(key)
        if is_coarser and search.runner.count(side, asked.where, context) > found.size:
            search.doubt(question, results.ALIKE)
        yield asked
    if question.steering and pairs.size:
        yield from search.subqueries(question, rows, question.where, rows.deciding)


def _combine(search: BackwardSearch, question: Question, rows: op.Combine) -> Questions:
    where = question.where
    is_union = rows.operation is exp.Union
    if not is_union or search.runner.pushdown.may_ignore_case(where):
        tested = variables(where).intersection(rows.outputs) if is_union else rows.outputs
        found = search.keep(question, rows, sorted(tested), where)
        if not found.size:
            return
        where = (member(found),)
    for branch in rows.giving:
        names, pairs = search.worked.columns, zip(rows.outputs, branch.outputs, strict=True)
        names |= {theirs: names[ours] for ours, theirs in pairs if ours in names}
        asked = tuple(substituted(condition, rows.values_in(branch)) for condition in where)
        if not (is_union or rows.distinct):
            given = search.runner.count(branch.rows, asked, question.context)
            if given > search.runner.count(rows, where, question.context):
                search.doubt(question, "keeps only some of several equal rows")
        yield question.of(branch.rows, asked)


def _key_checked(search: BackwardSearch, question: Question, rows: op.KeyChecked) -> Questions:
    """Passing a key check adds no record, so only the incoming row itself is asked for."""
    columns: list[Variable] = [one for one in rows.names.values() if not one.stability]
    found = search.keep(question, rows, columns, question.where)
    search.doubt_if_others(question, rows, question.where, found)
    if found.size:
        yield question.of(rows.input, (member(found),))


def _opaque(search: BackwardSearch, question: Question, rows: op.Opaque) -> Questions:
    search.doubt(question, rows.why)
    for source in rows.sources:
        yield replace(question, rows=source, where=(), wanted=frozenset(source.columns))


BACKWARD_RULES: dict[type[Rows], Callable[[BackwardSearch, Question, Any], Questions]] = {
    op.Combine: _combine,
    op.Expand: _expand,
    op.Filter: _filter,
    op.Generated: _generated,
    op.Group: back_through_groups,
    op.Join: _join,
    op.KeyChecked: _key_checked,
    op.Opaque: _opaque,
    op.Projection: _project,
    op.Windows: back_through_windows,
}
