"""INHERITS. A parent holds only its own rows, so each query that reads it gets a union."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field

from sqlglot import exp

from lineage.model import UNKNOWN_COLUMNS, Function, TableKind
from lineage.model.constraints import Constraint, ConstraintKind
from lineage.model.quality import FILE, RECORD
from lineage.model.table import HIDDEN_OUTPUTS
from lineage.readers.sql.column_edits import in_place_of
from lineage.readers.sql.cursor import Name
from lineage.readers.sql.script import Draft, Reference, Script
from lineage.sql.names import table_references
from lineage.sql.trees import identifier, union_all


@dataclass(eq=False)
class FamilyRead:
    """One place that reads a parent without ONLY."""

    parent: Reference
    heirs: list[Reference]
    tree: exp.Query
    _branches: list[tuple[exp.Select, Draft | None]] = field(default_factory=list)
    _union: exp.Query = field(init=False)

    def unite(self, script: Script) -> None:
        """Put the union in the parent's place. Its select lists wait for `spell`."""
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
            branch = exp.Select(expressions=[exp.Star()], from_=exp.From(this=member.node))
            self._branches.append((branch, script.target(member)))
        self._union = union_all([branch for branch, _ in self._branches])
        family.set("this", self._union)

    def spell(self, names: Sequence[str]) -> None:
        """Select the parent's columns, and FILE and RECORD if the query asks for them."""
        if UNKNOWN_COLUMNS in names:
            return
        asked = {column.name for column in self.tree.find_all(exp.Column)}
        origin = [name for name in (FILE, RECORD) if name in asked and name not in names]
        for branch, draft in self._branches:
            outputs: list[exp.Expr] = [exp.column(identifier(name)) for name in names]
            for name in origin:
                value = exp.null() if draft and draft.fills else exp.column(name)
                outputs.append(exp.Alias(this=value, alias=identifier(name)))
            branch.set("expressions", outputs)
        self._union.meta[HIDDEN_OUTPUTS] = origin


def with_inherited_checks(draft: Draft, script: Script) -> list[Constraint]:
    """Its own constraints, and the checks of its ancestors that it does not repeat."""
    found, line = list(draft.constraints), [draft]
    for heir in line:
        for parent in filter(None, map(script.target, heir.parents)):
            parent = script.find(parent.name) or parent if parent.replaced else parent
            line += [] if parent in line else [parent]
            names = {one.name for one in found}
            checks = (one for one in parent.constraints if one.kind is ConstraintKind.CHECK)
            found += (one for one in checks if one.inheritable and one.name not in names)
    return found


def family_reads(script: Script) -> defaultdict[Draft | Function, list[FamilyRead]]:
    """By the table or function that reads. A table's fills get references to the heirs."""
    found: defaultdict[Draft | Function, list[FamilyRead]] = defaultdict(list)
    for draft in script.drafts:
        for fill in draft.fills:
            reads = list(_reads(fill.references, fill.query, draft, script))
            fill.references += (heir for read in reads for heir in read.heirs)
            found[draft] += reads
    for function in script.functions.values():
        references = [
            Reference(Name("", n.db, n.name), function.location, function.search_path, None, n)
            for n in (table_references(function.body, script.dialect) if function.body else ())
        ]
        if function.body:
            found[function] += _reads(references, function.body, None, script)
    return found


def _reads(
    references: Sequence[Reference], tree: exp.Query, reader: Draft | None, script: Script
) -> Iterator[FamilyRead]:
    for reference in references:
        parent, node = script.target(reference), reference.node
        if not (parent and node):
            continue
        if node.args.get("only"):
            node.set("only", None)  # a table of the model holds no rows but its own
            if parent.partition_keys:  # but for this one, which has none in PostgreSQL
                nothing = in_place_of(node)
                nothing.set(
                    "this", exp.select("*").from_(node, copy=False).where("FALSE", copy=False)
                )
        elif heirs := _heirs(parent, reference, reader):
            yield family_read(reference, heirs, tree)


def _heirs(parent: Draft, reference: Reference, reader: Draft | None) -> list[Draft]:
    """A view reads them all. A statement takes no rows that its own file adds only later."""
    if not reader or reader.kind is not TableKind.TABLE or reference.heirs is None:
        return parent.descendants()
    file = reference.location.file

    def comes_later(heir: Draft) -> bool:
        return bool(heir.fills) and all(fill.location.file == file for fill in heir.fills)

    then = [heir for heir, filled in reference.heirs.items() if filled or not comes_later(heir)]
    elsewhere = [h for h in parent.descendants() if h.file.name != file and not comes_later(h)]
    return list(dict.fromkeys((*then, *elsewhere)))


def family_read(parent: Reference, heirs: Sequence[Draft], tree: exp.Query) -> FamilyRead:
    def refer(heir: Draft) -> Reference:
        node = exp.table_(heir.name.relation, heir.name.schema, quoted=True)
        return Reference(heir.name, parent.location, (), heir, node, len(heir.edits))

    return FamilyRead(parent, list(map(refer, heirs)), tree)
