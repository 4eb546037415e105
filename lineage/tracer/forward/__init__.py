"""From one record forward to the rows that it is behind."""

from collections.abc import Mapping, Sequence
from dataclasses import replace

from sqlglot import exp

from lineage.model import Location, Project, Table
from lineage.model.quality import KEY_FAULT, ROW_ID
from lineage.sql import trees
from lineage.tracer.forward.across_operators import RULES, explain, key_fault
from lineage.tracer.forward.reached_rows import Hit, Reach, is_among
from lineage.tracer.forward.rejected_lines import routing_stop
from lineage.tracer.operators.base import Definition
from lineage.tracer.operators.from_table import tables_read
from lineage.tracer.operators.kinds import Filter, Opaque, Source
from lineage.tracer.results import Reached, Stopped
from lineage.tracer.rowsets import is_on_line
from lineage.tracer.workspace import Workspace, key_of, named, sample


def _is_looked_up(stored: Source) -> bool:
    """Whether computing the table's rows again may not give what it holds."""
    rows = stored.definition.rows
    is_inexact = rows and (rows.loose or isinstance(rows, Opaque))
    return bool(is_inexact) or any(variable.stability for variable in stored.columns)


class Follower:
    def __init__(
        self,
        workspace: Workspace,
        project: Project,
        line: Location,
        dropped: Mapping[str, Mapping[str, int]],
    ) -> None:
        self.dropped = dropped
        self.workspace = workspace
        self.project = project
        self.line = line
        self.reach = Reach(workspace, RULES)
        self.reached: dict[str, Reached] = {}
        self.stopped: list[Stopped] = []
        self.doubts: list[str] = []

    def follow(self, definition: Definition, starts: Sequence[str]) -> None:
        table = self.workspace.owner = definition.table
        assert table is not None
        names = {variable: name for name, variable in definition.outputs.items()}
        stored = Source(definition, trees.stored(table), names, is_whole=False)
        self.reach.ends, self.reach.doubts = [], []
        checked = self.project.tables[table.journal_of or table.name]
        is_fed = checked.routing and any(f.table in starts for f in checked.routing.entity.feeds)
        if definition.rows:
            hits = self._derived(definition, stored, table, is_fed=bool(is_fed))
        elif checked.routing:
            hits = self._rejected(stored, checked) if is_fed else []
        else:
            hits = self._loaded(stored, table) if (table.journal_of or table.name) in starts else []
        self.reach.known[definition] = hits
        if hits:
            self.reached[table.name] = self._reached(stored, table, hits)
        self.doubts += [f"{table.name} {why}" for why in self.reach.doubts]

    def _on_line(self, stored: Source, *more: exp.Expr) -> list[Hit]:
        file, record = stored.origin
        is_line = is_on_line(file, record, self.line)
        return self.reach.kept(Hit(Filter(stored, (*is_line, *more))), stored.columns)

    def _rejected(self, stored: Source, routed: Table) -> list[Hit]:
        """A reject from before the file was replaced is not the record that is on its line now."""
        assert routed.routing
        feeds = {feed.table for feed in routed.routing.entity.feeds}
        same = [
            trees.equals(stored.definition.outputs[ROW_ID].node(), trees.literal(row[ROW_ID] or ""))
            for loaded, hits in self.reach.known.items()
            if hits and loaded.table and loaded.table.name in feeds
            for row in sample(self.workspace, hits[0].rows, named(loaded.outputs, [ROW_ID]))[1]
        ]
        return self._on_line(stored, *same[:1])

    def _loaded(self, stored: Source, table: Table) -> list[Hit]:
        columns = stored.definition.outputs
        hits = self._on_line(stored)
        checked = self.project.tables[table.journal_of or table.name]
        if hits and table.journal_of:
            verdict = [columns[name] for name in KEY_FAULT]
            self.stopped.append(key_fault(self.workspace, checked, hits[0].rows, verdict, columns))
        elif not hits and (dropped := self.dropped.get(table.name)):
            counts = ", ".join(f"{reason} {count:,}" for reason, count in dropped.items())
            detail = f"no row has this line; of this file's rows, the key checks dropped: {counts}"
            self.stopped.append(Stopped(table.name, "IGNORE", detail))
        return hits

    def _derived(
        self, definition: Definition, stored: Source, table: Table, *, is_fed: bool
    ) -> list[Hit]:
        assert definition.rows is not None
        if isinstance(definition.rows, Opaque):
            hits = [Hit(stored) for _ in self.reach.hits(definition.rows)]
        else:
            hits = self.reach.of_definition(definition)
        if _is_looked_up(stored):
            held = [(hit, is_among(self.workspace, hit.rows, stored.columns)) for hit in hits]
            found = [hit._replace(rows=Filter(stored, (test,))) for hit, test in held]
            hits = [kept for hit in found for kept in self.reach.kept(hit, stored.columns)]
        if is_fed:
            is_kept = not all(hit.columns for hit in hits)
            stop = None if is_kept else routing_stop(self.workspace, self.project, table, self.line)
            self.stopped += [replace(stop, inputs=self._inputs(table))] if stop else []
        elif (
            self.reach.ends
            and not (table.journal_of or table.scorecard)
            and all(hit.columns for hit in hits)
        ):
            stops = [explain(self.workspace, table, *end) for end in self.reach.ends]
            unique = {(stop.reason, stop.detail): stop for stop in stops}
            self.stopped += [replace(stop, inputs=self._inputs(table)) for stop in unique.values()]
        return hits

    def _reached(self, stored: Source, table: Table, hits: list[Hit]) -> Reached:
        outputs = stored.definition.outputs
        whole = stored if _is_looked_up(stored) else stored.definition.rows or stored
        rows = self.reach.merged(whole, [hit.rows for hit in hits])
        size, first = sample(self.workspace, rows, named(outputs, key_of(table, self.project)))
        touched = tuple(n for n, one in outputs.items() if any(hit.touches([one]) for hit in hits))
        is_whole = any(hit.columns is None for hit in hits)
        return Reached(table.name, size, first, None if is_whole else touched, self._inputs(table))

    def _inputs(self, table: Table) -> tuple[str, ...]:
        routing = self.project.tables[table.journal_of or table.name].routing
        feeds = [feed.table for feed in routing.entity.feeds] if routing else []
        read = dict.fromkeys((*tables_read(table), *feeds))
        return tuple(name for name in read if name in self.reached)
