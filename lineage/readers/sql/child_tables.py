"""Partitions, which are the rows of a parent within bounds, and INHERITS, read as a union."""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from itertools import takewhile

from sqlglot import exp

from lineage.graph_search import reachable
from lineage.model import UNKNOWN_COLUMNS, Column, Function, TableKind, fault
from lineage.model.loading import FILE, RECORD
from lineage.model.table import HIDDEN_OUTPUTS, Constraint, ConstraintKind
from lineage.model.versions import Effect
from lineage.readers.sql.column_edits import in_place_of
from lineage.readers.sql.cursor import Cursor, Name
from lineage.readers.sql.script import Script
from lineage.readers.sql.script_table import Partition, Reference, ScriptTable, Write
from lineage.readers.sql.unfollowed import not_followed
from lineage.sql import trees
from lineage.sql.names import table_references
from lineage.sql.trees import all_of, call, identifier, union_all

_Families = defaultdict[ScriptTable, dict[ScriptTable, Partition]]
"""For each partitioned table, its partitions."""
_ENDLESS = ("MINVALUE", "MAXVALUE")


def read_key(item: Cursor) -> exp.Expr:
    """One key of an index or of partitions, without its collation, operator class and order."""
    item.skip()
    while item.peek() in (".", "(") or item.peek(-1) == ".":
        item.skip()
    return item.part(0, item.at).expression()


def read_partition(cursor: Cursor, parent: Reference) -> Partition:
    """DEFAULT, or FOR VALUES and the bounds."""
    kind = cursor.expect("DEFAULT", "FOR VALUES FROM", "FOR VALUES IN", "FOR VALUES WITH")
    if kind == "DEFAULT":
        return Partition(parent, "default")
    items = cursor.group().items()
    if kind.endswith("IN"):
        return Partition(parent, "list", [item.expression() for item in items])
    if kind.endswith("WITH"):
        given = {item.expect("MODULUS", "REMAINDER"): item.expression() for item in items}
        return Partition(parent, "hash", [given[word] for word in sorted(given)])
    cursor.expect("TO")
    return Partition(parent, "range", _limits(items), _limits(cursor.group().items()))


def _limits(items: list[Cursor]) -> list[exp.Expr]:
    return [exp.var(word) if (word := i.take(*_ENDLESS)) else i.expression() for i in items]


def holds_inserted_rows(table: ScriptTable, script: Script) -> bool:
    """Whether it is a partition into which an INSERT into an ancestor may have put rows."""
    _, *ancestors = reachable([table], lambda one: filter(None, [_partitioned(one, script)]))
    return any(ancestor.inserts for ancestor in ancestors)


def _partitioned(table: ScriptTable, script: Script) -> ScriptTable | None:
    """The table of which this one is a partition."""
    return script.target(table.partition.parent) if table.partition else None


def note_lost_rows(table: ScriptTable, what: str, statement: Cursor, script: Script) -> None:
    """A partition that leaves takes its rows out of its parent."""
    parent = _partitioned(table, script)
    if parent and holds_inserted_rows(table, script):
        not_followed(statement, script, f"the {what} of the partition {table.name}", parent.name)


def define_partitions(script: Script) -> None:
    """Give each partition its query, and its topmost ancestor whatever statements put into it."""
    families: _Families = defaultdict(dict)
    for table in script.tables:
        if table.partition and not (table.replaced or table.broken or table.dropped_in):
            with script.diagnostics.collecting():
                families[_parent(table, table.partition, script)][table] = table.partition
    parents = {table: parent for parent, family in families.items() for table in family}
    for parent, family in families.items():
        for table, partition in family.items():
            if table.writes or table.changes:
                _move_writes(table, parents, families)
            _define(table, partition, parent, list(family.values()))
    for parent, family in families.items():
        if parent.partition_keys and all(p.kind in ("list", "range") for p in family.values()):
            label, fits = f"{parent.name.relation}_partitions", _in_any(family.values(), parent)
            bounds = Constraint(ConstraintKind.PARTITIONS, label, parent.location, fits)
            parent.constraints += (bounds,)


def _parent(table: ScriptTable, partition: Partition, script: Script) -> ScriptTable:
    parent = script.target(partition.parent)
    if parent and parent.replaced:
        parent = script.find(parent.name)
    if parent and (parent.partition_keys or parent.broken):
        return parent
    table.broken = True
    raise fault(
        f"{table.name} is a partition of {partition.parent.name}, which is no partitioned table",
        partition.parent.location,
        "add its CREATE TABLE statement, with PARTITION BY, to the model",
    )


def _define(
    table: ScriptTable, partition: Partition, parent: ScriptTable, family: list[Partition]
) -> None:
    name, at = parent.name, partition.parent.location
    node = exp.table_(name.relation, name.schema, name.database or None, quoted=True)
    query = exp.select("*").from_(node, copy=False)
    if test := _test(partition, parent, family):
        query.where(test, copy=False)
    source = Reference(name, at, (), parent, node, len(parent.edits))
    table.definition, table.inserts, table.columns = Write(query, at, [source]), [], []
    table.declared = True
    repeated = {one.name for one in parent.constraints}
    table.constraints = tuple(c for c in table.constraints if c.name not in repeated)
    table.edits = [e for e in table.edits if list(e.changes or ()) == ["description"]]


def _move_writes(
    table: ScriptTable, parents: dict[ScriptTable, ScriptTable], families: _Families
) -> None:
    """The root would pass a row on to any partition, so it must check that this one may have it."""
    root, seen, tests = table, set(), []
    while root in parents and root not in seen:  # linking reports a cycle
        seen.add(root)
        child, root = root, parents[root]
        partition, family = families[root][child], list(families[root].values())
        if partition.kind != "hash" and (test := _test(partition, root, family)):
            tests.append(test)
    fits = exp.paren(all_of(tests)).is_(exp.true())
    name, at = str(table.name), table.location
    bounds = Constraint(ConstraintKind.PARTITIONS, name, at, fits, validated=False)
    root.inserts += [replace(_for_parent(write, table), bounds=bounds) for write in table.writes]
    for write in table.changes:  # it leaves the rows of the other partitions alone
        effect = Effect.DELETE if write.effect is Effect.REPLACE else write.effect
        own = _for_parent(write, table) if effect is Effect.INSERT else write
        root.changes.append(replace(own, effect=effect, partial=True, edits_seen=None))
    table.changes = []


def _for_parent(write: Write, partition: ScriptTable) -> Write:
    """A table that was attached may have the parent's columns in another order."""
    is_listed = all(isinstance(column, Column) for column in partition.columns)
    names = write.columns or (tuple(partition.stored_names) if is_listed else ())
    return replace(write, columns=names, by_name=write is partition.definition, edits_seen=None)


def _test(partition: Partition, parent: ScriptTable, family: list[Partition]) -> exp.Expr | None:
    keys, values = parent.partition_keys, partition.values
    if not keys:
        return None
    if partition.kind == "default":
        others = [other for other in family if other.kind != "default"]
        return _in_any(others, parent).not_() if others else None
    if partition.kind == "hash":
        operands = [exp.Literal.string(str(parent.name)), *values, *keys]
        return call("satisfies_hash_partition", *(operand.copy() for operand in operands))
    if partition.kind == "list":
        listed = [value for value in values if not isinstance(value, exp.Null)]
        tests: list[exp.Expr] = [keys[0].isin(*listed)] if listed else []
        tests += [keys[0].is_(exp.null())] if len(listed) < len(values) else []
        return exp.or_(*tests or [exp.false()])
    limits = [_beyond(keys, values, is_lower=True), _beyond(keys, partition.upper, is_lower=False)]
    return exp.and_(*(key.is_(exp.null()).not_() for key in keys), *filter(None, limits))


def _in_any(partitions: Iterable[Partition], parent: ScriptTable) -> exp.Expr:
    tests = (_test(partition, parent, []) for partition in partitions)
    return exp.paren(exp.or_(*tests, wrap=False)).is_(exp.true())


def _beyond(keys: list[exp.Expr], limits: Sequence[exp.Expr], is_lower: bool) -> exp.Expr | None:
    """Keys are compared as a row, up to the first MINVALUE or MAXVALUE."""
    given = list(takewhile(lambda limit: not isinstance(limit, exp.Var), limits))
    excludes_equal = is_lower == any(limit.name == "MAXVALUE" for limit in limits[len(given) :][:1])
    strict, loose = (exp.GT, exp.GTE) if is_lower else (exp.LT, exp.LTE)
    test: exp.Expr | None = None
    for key, limit in reversed(list(zip(keys, given, strict=False))):
        compare = strict if test or excludes_equal else loose
        own = compare(this=key.copy(), expression=limit.copy())
        test = exp.or_(own, exp.and_(key.eq(limit), test)) if test else own
    return test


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


def parent_reads(script: Script) -> defaultdict[Write | Function, list[ParentRead]]:
    """By the write or function that reads. A write gets references to the heirs."""
    found: defaultdict[Write | Function, list[ParentRead]] = defaultdict(list)
    for table in script.tables:
        for write in table.all_writes:
            found[write] = list(_reads(write.references, write.query, table, script))
            write.references += (heir for read in found[write] for heir in read.heirs)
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
