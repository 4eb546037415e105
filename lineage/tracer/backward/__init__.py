"""From some rows of a table back to the records that they are made of."""

from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from typing import NamedTuple

from sqlglot import exp

from lineage.model import Table
from lineage.tracer.backward.demands import Asker, Demand, Role
from lineage.tracer.backward.through_operators import RULES
from lineage.tracer.operators.base import Definition
from lineage.tracer.operators.column_variables import Variable, variable_of, variables
from lineage.tracer.operators.kinds import Source
from lineage.tracer.rowsets import RowSet, member, tested_set
from lineage.tracer.workspace import Workspace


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

    def test(self, columns: dict[str, Variable]) -> exp.Expr:
        """True for the selected rows, given the variables for the definition's columns."""
        values = [
            (columns[one] if isinstance(one, str) else one).node() for one in self.request.key
        ]
        return member(self.rows, dict(zip(self.rows.held, values, strict=True)))


@dataclass
class Findings:
    selections: dict[Table, list[Selection]] = field(default_factory=lambda: defaultdict(list))
    """The rows of each derived or external table that are behind the cell."""
    records: dict[Table, list[Selection]] = field(default_factory=lambda: defaultdict(list))
    """For each loaded table: sets of FILE, RECORD and the wanted columns."""
    inputs: dict[str, set[str]] = field(default_factory=lambda: defaultdict(set))
    """The tables that each table's rows led to."""
    doubts: tuple[str, ...] = ()


def walk_back(workspace: Workspace, demands: list[Demand]) -> Findings:
    walk = _Walk(workspace)
    walk.follow(demands)
    while walk.pending:
        walk.answer(max(walk.pending, key=lambda definition: definition.rank))
    return replace(walk.findings, doubts=tuple(walk.asker.doubts))


class _Walk:
    def __init__(self, workspace: Workspace) -> None:
        self.workspace = workspace
        self.asker = Asker(workspace)
        self.findings = Findings()
        self.pending: dict[Definition, dict[Request, list[RowSet]]] = {}
        self.answered: dict[tuple[Definition, Request], RowSet] = {}
        self.owners: dict[Definition, Table | None] = {}

    def follow(self, demands: list[Demand]) -> None:
        while demands:
            demand = demands.pop()
            if demand.role.follows_value and not demand.wanted:
                continue
            if isinstance(demand.rows, Source):
                self._request(demand, demand.rows)
            else:
                demands += RULES[type(demand.rows)](self.asker, demand, demand.rows)

    def answer(self, definition: Definition) -> None:
        self.workspace.owner = self.owners[definition]
        self.follow(list(self._demands(definition, self.pending.pop(definition))))

    def _demands(
        self, definition: Definition, requests: dict[Request, list[RowSet]]
    ) -> Iterator[Demand]:
        for request, sets in requests.items():
            # A recursive CTE asks itself, until it finds no row that it was not asked for before.
            before = self.answered.get((definition, request))
            rows = self.workspace.union(sets, without=before)
            if not rows.size:
                continue
            if definition.is_recursive:
                seen = self.workspace.union([before, rows]) if before else rows
                self.answered[definition, request] = seen
            selection = Selection(request, rows)
            if definition.table and request.role is Role.RECORD:
                self.findings.selections[definition.table].append(selection)
            if definition.rows:
                free = sorted(definition.rows.free)
                yield Demand(
                    definition.rows,
                    (selection.test(definition.outputs),),
                    frozenset(definition.outputs[name] for name in request.wanted),
                    request.role,
                    self.workspace.keep(rows, free) if free else None,
                    request.steering,
                )

    def _request(self, demand: Demand, source: Source) -> None:
        definition, table = source.definition, source.definition.table
        is_loaded = table and table.file_column and definition.rows is None
        if is_loaded:
            rows = self._records(demand, source)
        else:
            rows = _given_set(demand, source) or self.asker.identify(
                demand, source, demand.where, source, variables(demand.where)
            )
        if not (rows and rows.size):
            return
        key = tuple(source.names.get(variable, variable) for variable in rows.held)
        wanted = frozenset(source.names[variable] for variable in demand.wanted)
        request = Request(key, wanted, demand.role, demand.steering and not table)
        if table and self.workspace.owner and demand.role is Role.RECORD:
            self.findings.inputs[self.workspace.owner.name].add(table.name)
        if table and is_loaded:
            self.findings.records[table].append(Selection(request, rows))
            return
        self.owners[definition] = table or self.workspace.owner
        self.pending.setdefault(definition, {}).setdefault(request, []).append(rows)

    def _records(self, demand: Demand, source: Source) -> RowSet | None:
        if demand.role is Role.CANDIDATE:
            return None
        shown = [variable for variable in source.columns if variable in demand.wanted]
        return self.workspace.keep(source, [*source.origin, *shown], demand.where, demand.context)


def _given_set(demand: Demand, source: Source) -> RowSet | None:
    """The set that the demand already tests the source's columns against, which saves a scan."""
    tested = tested_set(demand.where[0]) if len(demand.where) == 1 and not source.free else None
    if not tested or tuple(tested[1]) != tested[0].held:
        return None
    columns = [variable_of(value) for value in tested[1].values()]
    if len(set(columns)) < len(columns) or not all(one in source.names for one in columns):
        return None
    return tested[0].renamed([one for one in columns if one])
