"""INHERITS. A parent holds only its own rows, so each query that reads it gets a union."""

from collections import defaultdict
from collections.abc import Iterator, Sequence

from sqlglot import exp

from lineage.model import UNKNOWN_COLUMNS, Column, Function, TableKind
from lineage.model.constraints import Constraint, ConstraintKind
from lineage.model.quality import FILE, RECORD
from lineage.model.table import HIDDEN_OUTPUTS
from lineage.readers.sql.column_edits import in_place_of
from lineage.readers.sql.cursor import Name
from lineage.readers.sql.script import Reference, Script, ScriptTable
from lineage.sql import trees
from lineage.sql.names import table_references
from lineage.sql.trees import identifier, union_all


class ParentRead:
    """One place that reads a parent without ONLY."""

    def __init__(self, parent: Reference, heirs: Sequence[ScriptTable], tree: exp.Query) -> None:
        self.parent, self.tree = parent, tree
        self.heirs: list[Reference] = []
        for heir in heirs:
            node = exp.table_(heir.name.relation, heir.name.schema, quoted=True)
            own = Reference(heir.name, parent.location, (), heir, node, len(heir.edits))
            self.heirs.append(own)
        self._branches: list[tuple[exp.Select, ScriptTable | None]] = []

    def insert_union(self, script: Script) -> None:
        """Put the union in the parent's place. Its select lists wait for `list_columns`."""
        node = self.parent.node
        assert node is not None
        for column in self.tree.find_all(exp.Column):
            for part in ("db", "catalog") if column.table == node.name else ():
                column.set(part, None)
        family = in_place_of(node)
        for member in (self.parent, *self.heirs):
            assert member.node is not None
            if sample := node.args.get("sample"):
                member.node.set("sample", sample.copy())
            self._branches.append((trees.select_from(member.node), script.target(member)))
        self._union = union_all([branch for branch, _ in self._branches])
        family.set("this", self._union)

    def list_columns(self, columns: Sequence[Column]) -> None:
        """Select the parent's columns, and FILE and RECORD if the query asks for them."""
        names = [column.name for column in columns if not column.hidden]
        if UNKNOWN_COLUMNS in names:
            return
        asked = {column.name for column in self.tree.find_all(exp.Column)}
        origin = [name for name in (FILE, RECORD) if name in asked and name not in names]
        for branch, table in self._branches:
            outputs: list[exp.Expr] = [trees.column(name) for name in names]
            for name in origin:
                value = exp.null() if table and table.writes else exp.column(name)
                outputs.append(exp.Alias(this=value, alias=identifier(name)))
            branch.set("expressions", outputs)
        self._union.meta[HIDDEN_OUTPUTS] = origin


def with_inherited_checks(table: ScriptTable, script: Script) -> list[Constraint]:
    """Its own constraints, and the checks of its ancestors that it does not repeat."""
    found, line = list(table.constraints), [table]
    for heir in line:
        for parent in filter(None, map(script.target, heir.parents)):
            parent = script.find(parent.name) or parent if parent.replaced else parent
            line += [] if parent in line else [parent]
            names = {one.name for one in found}
            checks = (one for one in parent.constraints if one.kind is ConstraintKind.CHECK)
            found += (one for one in checks if one.inheritable and one.name not in names)
    return found


def parent_reads(script: Script) -> defaultdict[ScriptTable | Function, list[ParentRead]]:
    """By the table or function that reads. A table's writes get references to the heirs."""
    found: defaultdict[ScriptTable | Function, list[ParentRead]] = defaultdict(list)
    for table in script.tables:
        for write in table.writes:
            reads = list(_reads(write.references, write.query, table, script))
            write.references += (heir for read in reads for heir in read.heirs)
            found[table] += reads
    for function in script.functions.values():
        if body := function.body:
            references = [
                Reference(Name("", n.db, n.name), function.location, function.search_path, None, n)
                for n in table_references(body, script.dialect)
            ]
            found[function] += _reads(references, body, None, script)
    return found


def _reads(
    references: Sequence[Reference], tree: exp.Query, reader: ScriptTable | None, script: Script
) -> Iterator[ParentRead]:
    for reference in references:
        parent, node = script.target(reference), reference.node
        if not (parent and node):
            continue
        if node.args.get("only"):
            node.set("only", None)  # a table of the model holds no rows but its own
            if parent.partition_keys:  # but for this one, which has none in PostgreSQL
                in_place_of(node).set("this", trees.select_from(node).where("FALSE", copy=False))
        elif heirs := _heirs(parent, reference, reader):
            yield ParentRead(reference, heirs, tree)


def _heirs(
    parent: ScriptTable, reference: Reference, reader: ScriptTable | None
) -> list[ScriptTable]:
    """A view reads them all. A statement takes no rows that its own file adds only later."""
    if not reader or reader.kind is not TableKind.TABLE or reference.heirs is None:
        return parent.descendants()
    file = reference.location.file

    def comes_later(heir: ScriptTable) -> bool:
        return bool(heir.writes) and all(write.location.file == file for write in heir.writes)

    then = [heir for heir, filled in reference.heirs.items() if filled or not comes_later(heir)]
    elsewhere = [h for h in parent.descendants() if h.file.name != file and not comes_later(h)]
    return list(dict.fromkeys((*then, *elsewhere)))
