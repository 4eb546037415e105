"""Splitting a model's tables into operators: key checks and journals, CTEs and set operations."""

from collections.abc import Iterable
from dataclasses import replace
from itertools import count

from sqlglot import exp

from lineage.compiler import key_queries
from lineage.compiler.incoming_rows import Incoming, stored_kind
from lineage.model import Project, Table, TableKind
from lineage.model.datatype import BOOLEAN, TEXT
from lineage.model.loading import FILE, RECORD, FileName, FileSource, RecordNumber
from lineage.sql import trees
from lineage.sql.annotations import set_type, type_of
from lineage.sql.dependencies import upstream
from lineage.sql.types.coercion import common_type, settled
from lineage.tracer.operators.kinds import (
    Branch,
    Combine,
    Filter,
    Group,
    KeyChecked,
    Opaque,
    Projection,
)
from lineage.tracer.operators.query_scope import CannotSplit, Cte, Scope, SplitQuery, source_of
from lineage.tracer.operators.rows_and_columns import (
    Definition,
    Rows,
    Stability,
    Variable,
    stability,
    variable_for,
    variables,
)
from lineage.tracer.operators.split_select import first_outputs, generated, limited, split_select


def split_tables(project: Project, names: Iterable[str]) -> dict[str, Definition]:
    """The definitions of these tables and of all that they need, in the project's order."""
    definitions: dict[str, Definition] = {}
    ranks = count(1)
    scope = Scope(project, definitions.__getitem__, _split_query, ranks.__next__)
    wanted = upstream(names, project)
    wanted |= {project.tables[name].reject_journal or name for name in wanted}
    for table in (table for name, table in project.tables.items() if name in wanted):
        outputs = stored_variables(table)
        is_stored = stored_kind(table) != TableKind.VIEW
        definition = definitions[table.name] = Definition(outputs, table, is_stored=is_stored)
        if table.query:
            definition.rows, definition.outputs = _split_table(table, scope)
            definition.is_superset = definition.rows.is_superset and not is_stored
        definition.rank = next(ranks)
    return definitions


def split_alone(query: exp.Query, project: Project) -> tuple[Rows, dict[str, Variable]]:
    """An explicit query over the tables as they are, and its columns. Raises CannotSplit."""

    def stored(name: str) -> Definition:
        table = project.tables[name]
        return Definition(stored_variables(table), table, is_stored=True)

    split = _split_query(query.copy(), Scope(project, stored, _split_query, count(1).__next__))
    return split.rows, dict(zip(query.named_selects, split.outputs, strict=True))


def _split_table(table: Table, scope: Scope) -> tuple[Rows, dict[str, Variable]]:
    try:
        return _split_rows(table, scope)
    except CannotSplit as reason:
        origin = scope.project.tables[table.journal_of or table.name]
        sources = tuple(source_of(scope.definition_of(name)) for name in tables_read(origin))
        outputs = stored_variables(table)
        is_volatile = bool(origin.query and stability(origin.query) == Stability.VOLATILE)
        return Opaque(sources, tuple(outputs.values()), str(reason), is_volatile), outputs


def stored_variables(table: Table) -> dict[str, Variable]:
    return {column.name: Variable(column.stored_type) for column in table.columns}


def tables_read(table: Table) -> list[str]:
    return sorted({read.table for read in table.all_reads} - {table.name})


def _split_rows(table: Table, scope: Scope) -> tuple[Rows, dict[str, Variable]]:
    checked = scope.project.tables[table.journal_of or table.name]
    if is_history(table, scope.project):
        raise CannotSplit("keeps the counts of earlier runs, whose rows may be gone")
    if any(read.table == table.name for read in table.row_reads):
        raise CannotSplit("reads its own table")
    incoming = Incoming(checked, scope.project)
    split = _split_query(incoming.complete(incoming.query()), scope)
    named = dict(zip(incoming.types, split.outputs, strict=True))
    if checked.validation.action == "stop":
        return split.rows, {name: named[name] for name in table.by_name}
    if split.rows.is_superset or any(
        named[name].stability == Stability.VOLATILE for name in checked.primary_key
    ):
        raise CannotSplit("checks keys that change each time they are computed")
    file, record = (incoming.types[name] if name else TEXT for name in incoming.origin)
    types = {
        key_queries.REASON: TEXT,
        key_queries.KEPT[0]: file,
        key_queries.KEPT[1]: record,
        key_queries.DUPLICATED: BOOLEAN,
    }
    verdict = {name: Variable(datatype) for name, datatype in types.items()}
    judged = KeyChecked(split.rows, incoming, named, verdict)
    reason = verdict[key_queries.REASON].node()
    row: dict[str, exp.Expr] = {name: named[name].node() for name in checked.by_name}
    if table.journal_of:
        told = [verdict[name].node() for name in (key_queries.REASON, *key_queries.KEPT)]
        row, passes = key_queries.journal_values(incoming, row, told), trees.is_set(reason)
    else:
        passes = trees.is_null(reason)
        had_duplicates = verdict[key_queries.DUPLICATED].node()
        for name, flagged in key_queries.flagged_values(incoming, None).items():
            flagged = trees.substitute(flagged, {n: named[n].node() for n in checked.by_name})
            value = trees.case((had_duplicates.copy(), flagged), otherwise=row[name])
            row[name] = set_type(value, incoming.types[name])
    outputs = {name: variable_for(value) for name, value in row.items()}
    values = {outputs[name]: value for name, value in row.items()}
    return Projection(Filter(judged, (passes,), "key checks"), values), outputs


_SOURCES: dict[str, FileSource] = {FILE: FileName(), RECORD: RecordNumber()}


def with_loaded_rejects(project: Project) -> Project:
    """Each such journal as a table that was loaded, just before the table that reads it back."""
    tables: dict[str, Table] = {}
    for table in project.tables.values():
        if name := table.reject_journal:
            journal = project.tables[name]
            columns = (
                replace(one, source=_SOURCES.get(one.name), derivations=())
                for one in journal.columns
            )
            tables[name] = replace(journal, columns=tuple(columns), query=None, row_rules=())
        tables.setdefault(table.name, table)
    return replace(project, tables=tables)


def is_history(table: Table, project: Project) -> bool:
    return bool(table.journal_of and project.tables[table.journal_of].history)


def _split_query(query: exp.Expr, scope: Scope) -> SplitQuery:
    """Takes an explicit tree, and changes it. Raises CannotSplit."""
    if clause := query.args.get("with_"):
        scope = _with_ctes(clause.pop(), scope)
    if isinstance(query, exp.Select):
        return split_select(query, scope)
    if isinstance(query, exp.SetOperation):
        split = _set_operation(query, scope)
    elif isinstance(query, exp.Subquery):
        split = _split_query(query.this, scope)
    elif isinstance(query, exp.Values):
        split = _values(query, scope)
    else:
        raise CannotSplit(f"uses {query.key.upper()}")
    for key in query.args["order"].expressions if query.args.get("order") else []:
        if not key.this.is_int:
            raise CannotSplit("orders a set operation by an expression")
        key.set("this", split.outputs[int(key.this.name) - 1].node())
    return limited(split, query, scope)


def _values(values: exp.Values, scope: Scope) -> SplitQuery:
    columns = zip(*(row.expressions for row in values.expressions), strict=True)
    types = {f"column{at}": common_type(map(type_of, cells)) for at, cells in enumerate(columns, 1)}
    names = list(map(trees.identifier, types))
    values.set("alias", exp.TableAlias(this=trees.identifier("lineage_values"), columns=names))
    rows, named = generated(values, values, types, scope)
    return SplitQuery(rows, tuple(named.values()))


def _with_ctes(clause: exp.With, scope: Scope) -> Scope:
    if clause.args.get("search") or clause.args.get("cycle"):
        raise CannotSplit("has a recursive CTE with SEARCH or CYCLE")
    names = [node.alias for node in clause.expressions]
    for at, node in enumerate(clause.expressions):
        read = {table.name for table in node.this.find_all(exp.Table) if not table.db}
        if read.intersection(names[at + 1 :]):
            raise CannotSplit("has a CTE that reads a later one")
        columns = node.alias_column_names or [one.alias for one in first_outputs(node.this)]
        outer = (cte.definition.free for name, cte in scope.ctes.items() if name in read)
        free = frozenset(variables([node.this]).union(*outer))
        definition = Definition({}, is_recursive=node.alias in read, free=free)
        if definition.is_recursive:
            types = (settled(type_of(output.unalias())) for output in first_outputs(node.this))
            definition.outputs = {n: Variable(t) for n, t in zip(columns, types, strict=True)}
        scope = replace(scope, ctes={**scope.ctes, node.alias: Cte(node, definition)})
        split = _split_query(node.this.copy(), scope)
        is_volatile = any(one.stability == Stability.VOLATILE for one in split.outputs)
        if definition.is_recursive and (split.rows.is_superset or is_volatile):
            raise CannotSplit("repeats something that changes each time it is computed")
        definition.is_superset = split.rows.is_superset
        definition.outputs = dict(zip(columns, split.outputs, strict=True))
        definition.rows, definition.rank = split.rows, scope.next_rank()
    return scope


def _set_operation(root: exp.SetOperation, scope: Scope) -> SplitQuery:
    """A run of UNIONs becomes one operator, however many branches it has."""
    chain = [root]
    while _continues(chain[-1].this, chain[-1]):
        chain.append(chain[-1].this)
    if any(operation.args.get("by_name") for operation in chain):
        raise CannotSplit("unites its branches by name")
    queries = [chain[-1].this, *(operation.expression for operation in reversed(chain))]
    branches = [_split_query(query, scope).branch for query in queries]
    columns = list(zip(*(branch.outputs for branch in branches), strict=True))
    outputs = tuple(
        Variable(settled(common_type(v.type for v in column)), max(v.stability for v in column))
        for column in columns
    )
    typed = tuple(_typed(branch, outputs) for branch in branches)
    distinct = bool(root.args.get("distinct"))
    if isinstance(root, exp.Union):
        rows = Combine(exp.Union, False, typed, outputs)
        return SplitQuery(Group(rows, outputs) if distinct else rows, outputs)
    if any(branch.rows.is_superset for branch in typed) or any(v.stability for v in outputs):
        raise CannotSplit("compares rows that change each time they are computed")
    return SplitQuery(Combine(type(root), distinct, typed, outputs), outputs)


def _continues(left: exp.Expr, operation: exp.SetOperation) -> bool:
    if not (isinstance(left, exp.Union) and isinstance(operation, exp.Union)):
        return False
    has_clauses = any(left.args.get(key) for key in ("with_", "order", "limit", "offset"))
    return not has_clauses and left.args.get("distinct") == operation.args.get("distinct")


def _typed(branch: Branch, outputs: tuple[Variable, ...]) -> Branch:
    """The branch with its columns in the types of the whole."""
    casts, converted = {}, []
    for own, whole in zip(branch.outputs, outputs, strict=True):
        if whole.type and own.type != whole.type:
            cast = trees.typed_cast(own.node(), whole.type)
            own = Variable(whole.type, own.stability)
            casts[own] = cast
        converted.append(own)
    return Branch(Projection(branch.rows, casts) if casts else branch.rows, tuple(converted))
