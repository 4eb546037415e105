"""The part that a column plays, as its expression shows: its family, and its partners."""

import re
from collections.abc import Iterator
from enum import StrEnum
from typing import Literal, NamedTuple

from sqlglot import exp

from lineage.graph.column_graph import COPY, RAW, Graph, Node, columns_in_order
from lineage.graph.shown_sql import computation, function_name, is_plain_copy, unwrapped
from lineage.model import Column, EdgeKind, Project, Table, TableKind
from lineage.model.loading import ColumnPerValue, Computed, EachValue, FileColumns
from lineage.sql.names import call_name
from lineage.sql.trees import nodes_of
from lineage.sql.types import from_sqlglot


class Family(StrEnum):
    """The kind of transformation that gives a column."""

    LOADED = "loaded"
    EXTERNAL = "external"
    CONSTANT = "constant"
    COPY = "copy"
    CONVERSION = "conversion"
    LOOKUP = "lookup"
    AGGREGATION = "aggregation"
    WINDOW = "window"
    FEDERATION = "federation"
    ARRAY = "array"
    VALIDATION = "validation"
    UNKNOWN = "unknown"

    @property
    def label(self) -> str:
        return _LABELS.get(self, self.value)


_LABELS = {
    Family.LOADED: "raw",
    Family.COPY: "copied or cast",
    Family.CONVERSION: "computed",
    Family.LOOKUP: "looked up",
    Family.AGGREGATION: "aggregated",
    Family.WINDOW: "window function",
    Family.FEDERATION: "union",
    Family.ARRAY: "to or from an array",
    Family.VALIDATION: "set by checks",
    Family.UNKNOWN: "not known",
}
_FILE_SOURCES: dict[type, Family] = {
    FileColumns: Family.ARRAY,
    EachValue: Family.ARRAY,
    ColumnPerValue: Family.ARRAY,
    Computed: Family.CONVERSION,
}
_ARRAY_NODES = (exp.Array, exp.Explode, exp.Unnest)
_ROLLUP_NAME = re.compile(r"\w_to_\w|lookup|rollup")


def family(graph: Graph, node: Node) -> Family:
    table = graph.project.tables[node.table]
    column = table.by_name[node.column or ""]
    if table.kind is TableKind.EXTERNAL:
        return Family.EXTERNAL
    if not (table.query or table.loading) and graph.project.gaps_into(table.name):
        return Family.UNKNOWN
    if table.query and not column.derivations and graph.project.gaps_deciding(*node):
        return Family.UNKNOWN
    if column.decided_by or column.name == table.validation.duplicate_flag:
        return Family.VALIDATION
    if column.source or not (table.query or column.derivations or column.generated):
        return _FILE_SOURCES.get(type(column.source), Family.LOADED)
    branches = {frozenset(read.table for read in branch.reads) for branch in column.derivations}
    if len(branches) > 1 and isinstance(table.query and table.query.unnest(), exp.Union):
        return Family.FEDERATION
    return _by_expression(graph, table, column)


def value_roles(project: Project) -> dict[Node, str]:
    tables = project.tables.values()
    return {Node(t.name, c.name): value_role(project, t, c) for t in tables for c in t.columns}


def value_role(project: Project, table: Table, column: Column) -> str:
    """RAW, COPY, or nothing for a column that changes its value."""
    if _is_raw(column, table):
        return RAW
    is_copy = is_plain_copy(column) or _casts_to_same_type(column, project)
    return COPY if is_copy and column.name != table.validation.duplicate_flag else ""


def _is_raw(column: Column, table: Table) -> bool:
    """Whether values enter the model here. A script may go on to change a loaded column."""
    if isinstance(column.source, Computed):
        return not column.source.parameters
    is_filled = column.default or column.name == table.validation.duplicate_flag
    return bool(column.source) or not (column.derivations or (is_filled and table.query))


def _casts_to_same_type(column: Column, project: Project) -> bool:
    """Whether it only casts its inputs to the type that they have, as dbt's models often do."""
    for way in column.derivations:
        for tree in way.trees:
            if not isinstance(unwrapped(tree), (exp.Column, exp.Null)) or any(
                cast.args.get("format") or from_sqlglot(cast.to) != column.stored_type
                for cast in tree.find_all(exp.Cast)
            ):
                return False
    return bool(column.stored_type) and all(
        read.column
        and read.kind in (EdgeKind.IDENTITY, EdgeKind.TRANSFORMATION)
        and not read.uncertain
        and project.tables[read.table].by_name[read.column].stored_type == column.stored_type
        for read in column.reads
    )


def _by_expression(graph: Graph, table: Table, column: Column) -> Family:
    own = {table.name, *graph.row_sources[table.name]}
    kinds = {read.kind for read in column.reads if read.table in own}
    trees = [tree for branch in column.derivations for tree in branch.trees]
    nodes = [node for tree in trees for node in nodes_of(tree, exp.Expr)]
    if any(isinstance(node, exp.Window) for node in nodes):
        return Family.WINDOW
    if any(read.table not in own for read in column.reads) or _names_rollup(graph, column):
        return Family.LOOKUP
    if EdgeKind.AGGREGATION in kinds:
        return Family.AGGREGATION
    if not kinds:
        return Family.VALIDATION if table.journal_of else Family.CONSTANT
    if any(map(_reshapes, nodes)):
        return Family.ARRAY
    copies = all(isinstance(unwrapped(tree), (exp.Column, exp.Star, exp.Null)) for tree in trees)
    if kinds == {EdgeKind.IDENTITY} or (copies and all(kind.flows for kind in kinds)):
        return Family.COPY
    if any(isinstance(computation(branch), exp.Subquery) for branch in column.derivations):
        return Family.LOOKUP
    return Family.CONVERSION


def _names_rollup(graph: Graph, column: Column) -> bool:
    """A function that we cannot see into counts as a rollup if it is named like `zip_to_state`."""
    return any(
        _ROLLUP_NAME.search(name)
        and not any(f.name == name and f.body for f in graph.project.functions)
        for name in column.functions
    )


def _reshapes(node: exp.Expr) -> bool:
    if isinstance(node, _ARRAY_NODES):
        return node.find(exp.Column) is not None
    return call_name(node) == "unnest"


Role = Literal["primary", "secondary", "flag"]
_ROLES: tuple[Role, ...] = ("primary", "secondary", "flag")
_FLAG_VALUES = frozenset({"AMBIGUOUS", "CONSISTENT", "INCONSISTENT"})
_PICKS = frozenset(
    {"min", "max", "mode", "any_value", "first", "last", "arg_min", "arg_max", "min_by", "max_by"}
    | {"array_agg", "string_agg", "group_concat"}
)


class Partners(NamedTuple):
    """Columns that together settle a disagreement between records.

    A primary value is picked by a fixed rule, as in `MIN(dob)`. A secondary one is filled only when
    the records disagree, and a flag says whether they did.
    """

    role: Role
    primary: Node | None
    secondary: Node | None
    flag: Node | None


class _Disagreement(NamedTuple):
    """The table that groups the records, and the columns on which they may disagree."""

    table: str
    sources: frozenset[Node]


class _Part(NamedTuple):
    disagreement: _Disagreement
    role: Role


def partners(graph: Graph) -> dict[Node, Partners]:
    """Each column that has partners: those of its own table, or else where they are computed."""
    parts: dict[Node, _Part] = {}
    members: dict[tuple[_Part, str | None], list[Node]] = {}
    for node, column in columns_in_order(graph.project):
        if part := _part(node, column, parts):
            parts[node] = part
            members.setdefault((part, node.table), []).append(node)
            if not is_plain_copy(column):
                members.setdefault((part, None), []).append(node)

    def member(part: _Part, table: str) -> Node | None:
        nodes = members.get((part, table)) or members.get((part, None), [])
        sources = {source.column for source in part.disagreement.sources}
        return min(nodes, key=lambda node: node.column not in sources, default=None)

    found = {}
    for node, (disagreement, role) in parts.items():
        group = [member(_Part(disagreement, other), node.table) for other in _ROLES]
        if role != "primary" or node == group[0]:
            group[_ROLES.index(role)] = node
            if sum(partner is not None for partner in group) > 1:
                found[node] = Partners(role, *group)
    return found


def _part(node: Node, column: Column, parts: dict[Node, _Part]) -> _Part | None:
    if len(column.derivations) != 1:
        return None
    sources = [Node(read.table, read.column) for read in column.reads]
    if is_plain_copy(column):
        return parts.get(sources[0])
    tree = computation(column.derivations[0])
    flowing = frozenset(Node(read.table, read.column) for read in column.reads if read.kind.flows)
    if _is_secondary(tree):
        return _Part(_Disagreement(node.table, flowing), "secondary")
    if _is_pick(tree) and any(read.kind is EdgeKind.AGGREGATION for read in column.reads):
        return _Part(_Disagreement(node.table, flowing), "primary")
    if not _is_flag(tree):
        return None
    if _tests_agreement(tree):
        return _Part(_Disagreement(node.table, frozenset(sources)), "flag")
    read_parts = [parts[source] for source in sources if source in parts]
    disagreements = {part.disagreement for part in read_parts}
    says_so = any(text.name.upper() in _FLAG_VALUES for text in tree.find_all(exp.Literal))
    if len(disagreements) == 1 and (
        says_so or any(part.role == "secondary" for part in read_parts)
    ):
        return _Part(disagreements.pop(), "flag")
    return None


def _is_pick(tree: exp.Expr) -> bool:
    while isinstance(tree, (exp.Bracket, exp.Filter, exp.WithinGroup, exp.IgnoreNulls)):
        tree = unwrapped(tree.this)
    return function_name(tree) in _PICKS


def _tests_agreement(tree: exp.Expr) -> bool:
    """Whether it compares MIN(x) with MAX(x), or COUNT(DISTINCT x) with a small number."""
    for comparison in tree.find_all(exp.Predicate, exp.Nullif):
        sides = [unwrapped(side) for side in comparison.iter_expressions()]
        if {function_name(side) for side in sides} == {"min", "max"}:
            return len({side.find(exp.Column) for side in sides}) == 1
        counts = any(function_name(side) == "count" and side.find(exp.Distinct) for side in sides)
        if counts and any(side.is_number and side.name in ("1", "2") for side in sides):
            return True
    return False


def _results(tree: exp.Expr) -> Iterator[exp.Expr]:
    """What a CASE or an IF may return, apart from NULL."""
    branches = tree.args["ifs"] if isinstance(tree, exp.Case) else [tree]
    values = [branch.args.get(key) for branch in branches for key in ("true", "false")]
    for value in filter(None, (*values, tree.args.get("default"))):
        if not isinstance(unwrapped(value), exp.Null):
            yield unwrapped(value)


def _is_secondary(tree: exp.Expr) -> bool:
    if isinstance(tree, (exp.Case, exp.If)):
        results = list(_results(tree))
        return len(results) == 1 and _is_pick(results[0]) and _tests_agreement(tree)
    return isinstance(tree, exp.Nullif) and _tests_agreement(tree)


def _is_flag(tree: exp.Expr) -> bool:
    if isinstance(tree, (exp.Case, exp.If)):
        return all(isinstance(result, (exp.Literal, exp.Boolean)) for result in _results(tree))
    return isinstance(tree, (exp.Predicate, exp.Not))
