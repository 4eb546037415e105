"""One version of a model, with the fingerprints that comparisons need."""

from collections.abc import Callable, Collection, Iterator, Mapping
from dataclasses import dataclass, field, replace
from functools import cached_property

from sqlglot import exp

from lineage.compiler.table_fingerprints import Parts, function_fingerprint, table_parts
from lineage.graph.change_impact import Impact, may_merge_rows
from lineage.graph.column_graph import Node, build_graph
from lineage.graph.fold_steps import parts_behind
from lineage.graph.script_steps import Steps
from lineage.graph.struct_fields import with_field_columns
from lineage.graph.table_facts import OnDemand
from lineage.model import Function, Project, Table
from lineage.model.versions import STEP_MARK, Effect, Version
from lineage.sql.fingerprints import Fingerprint, combine
from lineage.sql.names import name_of, point_at
from lineage.sql.trees import is_same_tree


@dataclass(frozen=True)
class Matching:
    """How the old side's tables stand to the new side's, where their names do not tell."""

    new_names: Mapping[str, str] = field(default_factory=dict)
    """By old name. All the other fields name tables as the new side does."""
    new_schemas: Mapping[str, str] = field(default_factory=dict)
    same_code: frozenset[str] = frozenset()
    """Their SQL differs only through the run that compiled it."""
    skipped: frozenset[str] = frozenset()
    """Nothing of theirs can have changed, or they have no SQL to compare."""
    translations: Mapping[str, Callable[[exp.Expr], None]] = field(default_factory=dict)
    """Each rewrites a node of the old query as the new run would have compiled it."""


class Side:
    def __init__(
        self, project: Project, skipped: Collection[str] = (), matching: Matching | None = None
    ) -> None:
        """`tables`, `fingerprints`, `faulty` and `skipped` name tables as the new side does.

        Only the old side has a `matching`.
        """
        self.graph, self._linked = build_graph(project), project
        self.project = project = self.graph.project
        self.matching = matching or Matching()
        self.scripted = set(project.versions)
        """The tables that several statements shape, on either side."""
        self._writes: dict[Version, Parts] = {}
        self.fingerprints = OnDemand[str, dict[Node, Fingerprint]](
            lambda n: dict(self._of_table(n))
        )
        """By table: for each of its columns, and for its rows."""
        self.untouched: dict[str, bool] = {}
        self._taken = set(self.matching.new_names.values())
        self.skipped = {*skipped, *self.matching.skipped}
        named = ((self.new_name(name), table) for name, table in project.tables.items())
        self.tables = {name: table for name, table in named if name not in self.skipped}
        errors = (gap for gap in project.gaps if gap.is_error)
        self.faulty = {self.new_name(name) for gap in errors for name in gap.writes}

    def new_name(self, table: str) -> str:
        if table in self.matching.new_names:
            return self.matching.new_names[table]
        return f"{table} (old)" if table in self._taken else table

    def new_node(self, node: Node) -> Node:
        return Node(self.new_name(node.table), node.column)

    @cached_property
    def impact(self) -> Impact:
        return Impact(self.graph)

    def fingerprint(self, node: Node) -> Fingerprint:
        return self.fingerprints[node.table][node]

    @cached_property
    def shown_columns(self) -> dict[Node, int]:
        """Those that are not hidden, numbered in the order of building."""
        tables = self.project.tables.values()
        nodes = (Node(t.name, c.name) for t in tables for c in t.columns if not c.hidden)
        return {node: number for number, node in enumerate(nodes)}

    def recomputed(self, node: Node) -> tuple[Node, ...]:
        """Where a new formula takes effect: under DISTINCT or UNION, in the rows too."""
        table = self.tables[node.table]
        decides_rows = node.column in table.outputs and may_merge_rows(self.graph, table)
        own = Node(table.name, node.column)
        return (own, Node(table.name, None)) if decides_rows else (own,)

    def of_function(self, function: Function) -> Fingerprint:
        return function_fingerprint(function, self._linked, self._translate)

    def _translate(self, query: exp.Query, table: str = "") -> None:
        """Rewrites an explicit tree with the new side's names, and with the times of its run."""
        translation = self.matching.translations.get(table)
        for node in list(query.walk()) if self.matching.new_names else ():
            if isinstance(node, exp.Table) and name_of(node) in self.matching.new_names:
                schema, _, relation = self.new_name(name_of(node)).rpartition(".")
                point_at(node, schema or None, relation)
            elif translation:
                translation(node)

    def _of_table(self, name: str) -> Iterator[tuple[Node, Fingerprint]]:
        table = self.tables[name]
        is_scripted = name in self.scripted and name not in self.faulty
        own = replace(table, query=None) if name in self.faulty or is_scripted else table
        parts = table_parts(own, self._linked, lambda query: self._translate(query, name))
        behind = parts_behind(table.name, self._steps) if is_scripted else {}
        for column, found in ((None, parts.rows), *parts.columns.items()):
            writes = (self._of_write(*part) for part in behind.get(column, ()))
            yield Node(name, column), combine(found, *writes)

    def _of_write(self, write: Version, output: str | None) -> Fingerprint:
        """Of one of its outputs, or of its rows."""
        if write.rows and write not in self._writes:
            self._writes[write] = table_parts(write.rows, self._with_steps, _without_step_numbers)
        parts = self._writes.get(write)
        found = parts and (parts.columns.get(output, parts.rows) if output else parts.rows)
        # Filling an empty table is the same as creating it from that query.
        return combine(write.effect in (Effect.UPDATE, Effect.DELETE) and write.effect, found or "")

    @cached_property
    def _steps(self) -> Steps:
        return Steps(with_field_columns(self._linked))

    @cached_property
    def _with_steps(self) -> Project:
        return replace(self._linked, tables={**self._linked.tables, **self._linked.steps})


def _without_step_numbers(query: exp.Query) -> None:
    """A new variable renumbers all the later ones."""
    for node in query.find_all(exp.Identifier):
        node.set("this", STEP_MARK.sub("", node.name))


def kept_tables(old: Side, new: Side) -> Iterator[tuple[Table, Table]]:
    """The old and the new form of each table that is in both versions, and without an error."""
    for name, table in new.tables.items():
        if name in old.tables and name not in old.faulty and name not in new.faulty:
            yield old.tables[name], table


def is_recomputed(node: Node, old: Side, new: Side) -> bool:
    """Whether a column that both versions have, or a table's rows, now follow from other SQL."""
    if node.table in old.matching.same_code:
        return False
    if node.table not in new.untouched:
        new.untouched[node.table] = _is_untouched(node.table, old, new)
    if new.untouched[node.table]:
        return False
    return old.fingerprint(node).digest != new.fingerprint(node).digest


def _is_untouched(name: str, old: Side, new: Side) -> bool:
    """Whether all that its fingerprints are made from is the same, so that none is needed."""
    was, now = old.tables[name], new.tables[name]
    if name in new.scripted or was.calls or now.calls or old.matching.new_names:
        return False
    given = [
        (
            side.project.types,
            (table.dialect, table.search_path, table.output_names, table.outputs),
            [(c.name, c.source, c.decided_by) for c in table.columns],
            [_shape(side.project.tables.get(one)) for one in (name, *table.inputs)],
        )
        for side, table in ((old, was), (new, now))
    ]
    trees = (
        [t.query, *(e for c in t.columns for e in (c.generated, c.default))] for t in (was, now)
    )
    return given[0] == given[1] and all(map(is_same_tree, *trees))


def _shape(table: Table | None) -> object:
    """What the resolver sees of it. Columns are equal only to themselves, so any fields differ."""
    return table and [
        (table.name, table.kind, table.dialect, table.fixed_columns),
        *(
            (c.name, c.hidden, c.stored_type, c.type, c.fields, not c.generated)
            for c in table.columns
        ),
    ]
