"""A trace or a journey as HTML: for the panel of `lineage browse`, or as a page of its own."""

import re
from bisect import bisect_left, bisect_right
from collections.abc import Iterable, Iterator
from dataclasses import replace
from importlib.resources import files
from itertools import pairwise

from markupsafe import Markup

from lineage.dictionary.diagrams import column_diagram, inline_svg
from lineage.dictionary.jinja_environment import macros
from lineage.graph import Graph, Node, build_graph, find_column
from lineage.graph.column_graph import Edge, edges_into
from lineage.graph_search import reachable
from lineage.ingest.match_columns import fold
from lineage.model import EdgeKind, Project
from lineage.tracer.operators.rows_and_columns import origin_columns
from lineage.tracer.query_runner import key_of
from lineage.tracer.results import Journey, Operand, Paging, Record, Step, Trace, Values, Worked

PAGING = Paging(size=500)
"""A report is made from a trace with this. The JSON and the CSV have every record."""
_STYLES = ("assets/diagram.css", "assets/dictionary.css", "assets/figure.css", "browse/story.css")
MASK = "•••••"
_MOST_EDGES = 12
"""A diagram with more shows only the lit ones."""
_LONGEST = 400
Columns = Iterable[tuple[str, str]]


def trace_report(project: Project, trace: Trace) -> str:
    return Story(project, build_graph(project)).report(trace)


class Story:
    """What templates/story.html asks. As it is, it shows all values and has no links."""

    def __init__(self, project: Project, graph: Graph, paging: Paging = PAGING) -> None:
        self.project, self.graph, self.paging = project, graph, paging
        self.row: Values = {}
        """What names the row that it is about, if no condition does."""
        self.start: Record | None = None
        """That of a journey, with its raw line."""
        self.file_names: dict[str, str] = {}
        """The model's files by their paths, as the dictionary names them."""

    def is_masked(self, columns: Columns) -> bool:
        return False

    def mask(self, text: str | None) -> Markup:
        return Markup('<span class="masked">{}</span>').format(MASK)

    def shown(self, table: str, column: str, text: str | None) -> str | None:
        """Without what is redacted."""
        return text

    def reason(self, text: str) -> str:
        """Without the values that an engine or a reader quotes in it."""
        return text

    def short_paths(self, text: str) -> str:
        for path, name in self.file_names.items():
            text = text.replace(f"{path}:", f"{name}:")
        return text

    def sentence(self, text: str) -> str:
        """A file's or a table's name keeps its first letter."""
        return re.sub("^[a-z]+ ", lambda word: word[0].title(), self.short_paths(text)) + "."

    def href(self, **view: object) -> str:
        """The address of another story. `row` is a row's values."""
        return ""

    def page(self, node: Node, only: Values | None = None) -> str:
        """The address of a page of the dictionary, with `only` the rows that have these values."""
        return ""

    def report(self, told: Trace | Journey) -> str:
        styles = "".join(files("lineage.templates").joinpath(n).read_text("utf-8") for n in _STYLES)
        title = f"Trace of {told.cell}" if isinstance(told, Trace) else "What became of a record"
        return f"{macros('trace').report(title, Markup(styles), self.body(told))}\n"

    def body(self, told: Trace | Journey) -> Markup:
        self._stale = {str(one): one for one in told.stale}
        if isinstance(told, Journey):
            return macros("story").journey(self, told)
        table, column = find_column(self.project, told.cell)
        stored = [(table.name, column.name, told.value)]
        stored += ((one.table, one.column, one.value) for one in told.worked)
        # On its way into a personal column, a value is as personal as it is there.
        self._personal = {(t, text): [(t, c)] for t, c, text in stored if self.is_masked([(t, c)])}
        return macros("story").why(self, told, Node(table.name, column.name))

    def value(self, text: str | None, columns: Columns = ()) -> Markup:
        if self.is_masked(columns):
            return self.mask(text)
        if not text:
            return Markup('<i class="absent">{}</i>').format("NULL" if text is None else "empty")
        return Markup('<span class="datum">{}</span>').format(clipped(text))

    def cell(self, table: str, column: str, text: str | None) -> Markup:
        return self.value(self.shown(table, column, text), [(table, column)])

    def operand(self, one: Operand, of: str) -> Markup:
        text = one.value
        for table, column in one.origins:
            text = self.shown(table, column, text) if column == one.name else text
        return self.value(text, self._personal.get((of, one.value), one.origins))

    def result(self, worked: Worked, step: Step | None) -> Markup:
        """What is made of personal values need not be one, as a `CASE` on them shows."""
        is_stored = step and any(row.get(worked.column, "") == worked.value for row in step.sample)
        origins = () if is_stored else worked.origins
        return self.value(worked.value, self._personal.get((worked.table, worked.value), origins))

    def parts(self, worked: Worked) -> list[Markup | Operand]:
        """An operand has a frame, and needs no parentheses."""
        parts = ["", *worked.parts, ""]
        for at, part in enumerate(parts):
            if isinstance(part, Operand) and re.search(r"(?<!\w)(?<!IN )\($", str(parts[at - 1])):
                before, after = str(parts[at - 1]), str(parts[at + 1])
                if after.startswith(")"):
                    parts[at - 1], parts[at + 1] = before[:-1], after[1:]
        return [self.sql(part, worked) if isinstance(part, str) else part for part in parts]

    def sql(self, text: str, worked: Worked) -> Markup:
        """The constant of the branch that was taken may be a personal value."""
        if not (worked.value and (worked.table, worked.value) in self._personal):
            return Markup.escape(text)
        constant = re.escape(worked.value.replace("'", "''"))
        return self.mask(worked.value).join(re.split(f"(?<=THEN |ELSE )'?{constant}'?", text))

    def doubt(self, text: str) -> str:
        if not (stale := self._stale.get(text)):
            return self.reason(text) if re.search(" (could not|cannot) be ", text) else text

        def hidden(column: str | None, value: str | None) -> str | None:
            is_masked = self.is_masked([(stale.table, column or "")])
            return MASK if is_masked else self.shown(stale.table, column or "", value)

        stored, computed = (hidden(stale.column, one) for one in (stale.stored, stale.computed))
        key = {name: hidden(name, value) for name, value in stale.key.items()}
        return str(replace(stale, key=key, stored=stored, computed=computed))

    def key(self, table: str, row: Values) -> list[str]:
        """The columns by which a person would name the row."""
        known = self.project.tables.get(table)
        return [name for name in key_of(known, self.project) if name in row] if known else [*row]

    def row_of(self, record: Record) -> Values:
        origin = origin_columns(self.project.tables[record.table]) if record.file else []
        line = zip(origin, (record.file, str(record.record)), strict=False)
        return {**dict(line), **record.key} if origin[1:] else record.key or record.values

    def fields(self, record: Record) -> Iterator[tuple[str, Markup, bool]]:
        """The raw line in pieces, or else its fields: a name, the text, and whether it is lit."""
        assert record.raw
        raw, lit = record.raw, {(record.table, column) for column in record.supplying}
        own = [(record.table, column) for column in self.project.tables[record.table].by_name]
        # Nobody has said that a field which no column reads is not personal.
        unread = {*own}.union(*raw.columns_of.values())

        def piece(names: list[str], text: str | None) -> tuple[str, Markup, bool]:
            read = [raw.columns_of.get(fold(name)) for name in names]
            columns = {column for found in read for column in found or unread}
            is_bare = raw.text is not None and not self.is_masked(columns)
            shown = Markup.escape(clipped(text or "")) if is_bare else self.value(text, columns)
            return ", ".join(names), shown, any(lit.intersection(one or ()) for one in read)

        if raw.text is None:
            yield from (piece([name], text) for name, text in raw.fields.items())
            return
        cuts = sorted({0, len(raw.text), *(at for _, *span in raw.spans for at in span)})
        names: dict[tuple[int, int], list[str]] = {piece: [] for piece in pairwise(cuts)}
        for name, start, end in raw.spans:  # the fields of a fixed width may overlap
            own_cuts = cuts[bisect_left(cuts, start) : bisect_right(cuts, end)]
            for part in pairwise(own_cuts) if start < end else [(start, end)]:
                names.setdefault(part, []).append(name)
        for (start, end), found in sorted(names.items()):
            yield piece(found, raw.text[start:end])

    def diagram(self, trace: Trace, cell: Node) -> Markup:
        """The columns that could have given the value, with those that did lit."""
        graph, taken = self.graph, {step.table for step in trace.steps} | {cell.table}
        path = {Node(*one) for one in trace.path if one[0] in graph.project.tables}

        def edges(node: Node) -> list[Edge]:
            is_near = node.table in taken and node.column is not None
            found = edges_into(graph, node) if is_near else []
            return [one for one in found if one.kind.flows or one.kind is EdgeKind.CONDITIONAL]

        starts = sorted(path) if trace.through else [cell]
        nodes = reachable(starts, lambda node: (edge.source for edge in edges(node)))
        lit = path if len(path) > 1 or trace.through else {n for n in nodes if n.table in taken}
        shown = [edge for node in nodes for edge in edges(node)]
        shown = [edge for edge in shown if len(shown) <= _MOST_EDGES or {*edge[:2]} <= lit]
        if not shown:
            return Markup()
        drawn = column_diagram(graph, shown, None if trace.through else cell, fold=True)
        boxes = []
        for box in drawn.boxes:
            rows = [
                row._replace(style=f"{row.style} lit") if row.node in lit else row
                for row in box.rows
            ]
            is_lit = any(node.table in box.tables for node in lit)
            boxes.append(box._replace(rows=tuple(rows), style=box.style if is_lit else "passed"))
        arrows = (
            arrow._replace(is_lit=all(boxes[box].rows[row].node in lit for box, row in arrow[:2]))
            for arrow in drawn.arrows
        )
        return Markup(inline_svg(drawn._replace(boxes=(*boxes,), arrows=(*arrows,)), self.page))


def clipped(text: str) -> str:
    rest = len(text) - _LONGEST
    return f"{text[:_LONGEST]}… and {rest:,} more characters" if rest > _LONGEST // 4 else text
