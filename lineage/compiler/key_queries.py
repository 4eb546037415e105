"""The key checks, as plain SELECT trees over a set of incoming rows.

The order is PRIMARY KEY, FOREIGN KEY, DUPLICATE. Every function takes over the query it is given.
"""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace

from sqlglot import exp

from lineage.compiler.incoming_rows import Incoming, as_text, as_type, bytewise, stored_kind
from lineage.model import Column, DataType, ForeignKey, Project, Table, TableKind
from lineage.model.datatype import BOOLEAN, TEXT
from lineage.model.loading import EachValue
from lineage.model.quality import DUPLICATE, FOREIGN_KEY, KEY_FAULT, PRIMARY_KEY, RECORDED_AT
from lineage.sql import trees
from lineage.sql.explicit import explicit_expression
from lineage.sql.natural_order import natural_key

REASON = "_lineage_reason"
"""Why the row is turned away; NULL when it is kept."""
KEPT = ("_lineage_kept_file", "_lineage_kept_record")
"""For a DUPLICATE, FILE and RECORD of the row that holds its key."""
DUPLICATED = "_lineage_duplicated"
"""True on a kept row that had duplicates."""

Rows = exp.Query | exp.Table

_RANK, _TAKEN = "_lineage_rank", "_lineage_taken"
_UNORDERED = frozenset({"json", "jsonb", "xml", "point"})
_PLAIN = frozenset({"date", "timestamp", "timestamptz", "boolean", "uuid"})


def checked_foreign_keys(table: Table, project: Project) -> list[ForeignKey]:
    """Those that judge incoming rows, since their other table is complete before. Not a view's."""
    if not table.foreign_keys or stored_kind(table) != TableKind.TABLE:
        return []
    names = list(project.tables)
    earlier = set(names[: names.index(table.name)])
    return [key for key in table.foreign_keys if key.table in earlier]


def late_foreign_keys(table: Table, project: Project) -> list[ForeignKey]:
    """The others, which are checked at the end."""
    checked = checked_foreign_keys(table, project)
    return [key for key in table.foreign_keys if key not in checked and key.table in project.tables]


def judged_rows(
    incoming: Incoming, rows: Rows, extra: Sequence[str] = (), *, beside_stored: bool = False
) -> exp.Select:
    """Select the complete rows' columns, `extra`, REASON, KEPT and DUPLICATED.

    Of the rows with one key, the first by FILE, RECORD and then the other columns is kept. With
    `beside_stored`, a row that the table already holds comes before them all.
    """
    passed = [*incoming.types, *extra]
    kept_types = [incoming.types[name] if name else TEXT for name in incoming.origin]
    checked = _checked(incoming, rows, passed, beside_stored)
    if not incoming.table.primary_key:
        for alias, datatype in zip((*KEPT, DUPLICATED), (*kept_types, BOOLEAN), strict=True):
            nothing = as_type(exp.null(), datatype)
            checked.append("expressions", exp.Alias(this=nothing, alias=trees.identifier(alias)))
        return checked

    def ranked(name: str) -> exp.Expr:
        return trees.column(name, "ranked")

    is_taken = ranked(_TAKEN) if beside_stored else None
    is_later = exp.GT(this=ranked(_RANK), expression=exp.Literal.number(1))
    passes = trees.is_null(ranked(REASON))
    loses = trees.any_of(filter(None, (is_taken, is_later)))
    is_duplicate = trees.all_of([passes.copy(), loses.copy()])
    values = incoming.columns("ranked", passed)
    values[REASON] = trees.case(
        (is_duplicate.copy(), trees.literal(DUPLICATE)), otherwise=ranked(REASON)
    )
    values |= {name: trees.case((is_duplicate.copy(), ranked(name))) for name in KEPT}
    values[DUPLICATED] = trees.all_of([passes, exp.not_(loses), ranked(DUPLICATED)])
    inner = _ranked(incoming, checked, passed, beside_stored)
    return trees.typed_select(values, trees.aliased(inner, "ranked"))


def has_plain_key(incoming: Incoming) -> bool:
    """Whether a join finds the equal keys that a window does. An array may hold a NULL."""
    types = [incoming.types[name] for name in incoming.table.primary_key]
    return bool(types) and all(t and (t.is_number or t.is_text or t.name in _PLAIN) for t in types)


def doubtful_rows(incoming: Incoming, rows: exp.Table, *, beside_stored: bool) -> exp.Select:
    """The rows that fail a check, or share their key with one that does. Only they need ranking."""
    key = incoming.table.primary_key
    fails = [trees.is_set(trees.column(REASON, "checked"))]
    fails += [trees.column(_TAKEN, "checked")] if beside_stored else []
    failures = exp.Count(this=trees.when(trees.any_of(fails), trees.literal(1)))
    doubts = [(trees.count_rows(), 1), (failures, 0)]
    checked = trees.aliased(_checked(incoming, rows, key, beside_stored), "checked")
    keys = trees.typed_select(incoming.columns("checked", key), checked)
    trees.grouped(keys, incoming.columns("checked", key).values()).having(
        trees.any_of(exp.GT(this=n, expression=trees.literal(most)) for n, most in doubts),
        copy=False,
    )
    ours, doubted = (incoming.columns(of, key).values() for of in ("staged", "doubted"))
    found = trees.typed_select(
        incoming.columns("staged", incoming.types), trees.aliased(rows, "staged")
    )
    same = trees.all_of(map(trees.equals, ours, doubted))
    trees.left_join(found, trees.aliased(keys, "doubted"), same)
    is_doubted = trees.is_set(trees.column(key[0], "doubted"))
    has_null = (trees.is_null(part.copy()) for part in ours)
    return found.where(trees.any_of([is_doubted, *has_null]), copy=False)


def undoubted_rows(incoming: Incoming, rows: exp.Table, judged: exp.Table) -> exp.Select:
    """The table's rows from those that `doubtful_rows` left out, once the others are judged."""
    table = incoming.table
    ours, theirs = (incoming.columns(of, table.primary_key).values() for of in ("staged", "judged"))
    rivals = trees.typed_select({"found": exp.true()}, trees.aliased(judged, "judged"))
    rivals.where(trees.all_of(map(trees.equals, ours, theirs)), copy=False)
    passes = [*(trees.is_set(part.copy()) for part in ours), exp.Not(this=exp.Exists(this=rivals))]
    found = trees.typed_select(
        incoming.columns("staged", table.by_name), trees.aliased(rows, "staged")
    )
    return found.where(trees.all_of(passes), copy=False)


def kept_rows(incoming: Incoming, judged: Rows) -> exp.Select:
    """The table's rows, from the judged ones."""
    values = incoming.columns("judged", incoming.table.by_name)
    for name, flagged in flagged_values(incoming, "judged").items():
        had_duplicates = trees.column(DUPLICATED, "judged")
        values[name] = trees.case((had_duplicates, flagged), otherwise=values[name])
    rows = trees.typed_select(values, trees.aliased(judged, "judged"))
    return rows.where(trees.is_null(trees.column(REASON, "judged")), copy=False)


def journaled_rows(incoming: Incoming, judged: Rows) -> exp.Select:
    """The journal's rows, from the judged ones."""
    verdict = [trees.column(name, "judged") for name in (REASON, *KEPT)]
    values = journal_values(incoming, incoming.columns("judged", incoming.table.by_name), verdict)
    rows = trees.typed_select(values, trees.aliased(judged, "judged"))
    return rows.where(trees.is_set(trees.column(REASON, "judged")), copy=False)


def journal_values(
    incoming: Incoming, row: Mapping[str, exp.Expr], verdict: Sequence[exp.Expr]
) -> dict[str, exp.Expr]:
    """Each column of the journal, given a failed row and its reason, kept FILE and kept RECORD."""
    journal = incoming.project.tables[incoming.table.validation.journal or ""]
    added = dict(zip(KEY_FAULT, verdict, strict=True))
    added[RECORDED_AT] = exp.CurrentTimestamp()
    return {
        column.name: row.get(column.name)
        or as_type(added.get(column.name) or exp.null(), column.stored_type or column.type)
        for column in journal.columns
    }


def flagged_values(incoming: Incoming, of: str | None) -> dict[str, exp.Expr]:
    """What changes in a kept row that had duplicates: its flag, and what is generated from it."""
    flag = incoming.table.validation.duplicate_flag
    if not flag:
        return {}
    changed = {flag: as_type(trees.literal(DUPLICATE), incoming.types[flag])}
    for name, value in incoming.generated.items():
        if any(node.name == flag for node in value.find_all(exp.Column)):
            changed[name] = trees.substitute(value, incoming.columns(of, incoming.types) | changed)
    return changed


def failure_probes(incoming: Incoming, rows: exp.Table, beside_stored: bool) -> list[exp.Select]:
    """Queries that return a row exactly if a check fails. They cost far less than judging."""
    table = incoming.table
    probes = []
    if checked_foreign_keys(table, incoming.project) or (beside_stored and table.primary_key):
        checked = _checked(incoming, rows, [], beside_stored)
        failures = [trees.is_set(trees.column(REASON, "checked"))]
        if beside_stored and table.primary_key:
            failures.append(trees.column(_TAKEN, "checked"))
        probe = trees.typed_select({"found": exp.true()}, trees.aliased(checked, "checked"))
        probes.append(probe.where(trees.any_of(failures), copy=False))
    if table.primary_key:
        key = list(incoming.columns("candidate", table.primary_key).values())
        repeats = exp.GT(this=trees.count_rows(), expression=exp.Literal.number(1))
        fails = trees.any_of([repeats, *(trees.is_null(part.copy()) for part in key)])
        probe = trees.typed_select({"found": exp.true()}, trees.aliased(rows, "candidate"))
        probes.append(probe.group_by(*key, copy=False).having(fails, copy=False))
    return [probe.limit(1, copy=False) for probe in probes]


def orphans(incoming: Incoming, rows: Rows, key: ForeignKey, names: Iterable[str]) -> exp.Select:
    """These columns of the rows that fail one foreign key."""
    join, fails = _parent_lookup(incoming, key, "parent")
    found = trees.typed_select(
        incoming.columns("candidate", names), trees.aliased(rows, "candidate")
    )
    found.append("joins", join)
    return found.where(fails, copy=False)


def lost_to_held(incoming: Incoming, judged: exp.Table) -> exp.Expr:
    """Whether the stored row `held` has the key of a judged row that is its DUPLICATE."""
    held, lost = (
        incoming.columns(of, incoming.table.primary_key).values() for of in ("held", "judged")
    )
    is_duplicate = trees.equals(trees.column(REASON, "judged"), trees.literal(DUPLICATE))
    losers = trees.typed_select({"found": exp.true()}, trees.aliased(judged, "judged"))
    losers.where(trees.all_of([is_duplicate, *map(trees.equals, held, lost)]), copy=False)
    return exp.Exists(this=losers)


def arrival_order(incoming: Incoming, of: str, names: Iterable[str]) -> list[exp.Ordered]:
    """An order by these columns that is the same on every engine, and under every locale."""
    keys = []
    for name, value in incoming.columns(of, dict.fromkeys(names)).items():
        datatype = incoming.types[name] or DataType("")
        if datatype.name.startswith("hll"):
            continue
        if datatype.name in _UNORDERED:
            value, datatype = as_text(value), TEXT
        if datatype.is_text and name == incoming.origin[0]:
            keys.append(exp.Ordered(this=_naturally(value, incoming), nulls_first=False))
        if datatype.is_text:
            value = bytewise(value)
        keys.append(exp.Ordered(this=value, nulls_first=False))
    return keys


def _naturally(file: exp.Expr, incoming: Incoming) -> exp.Expr:
    """The table need not have FILE among its own columns, so the key is typed over another."""
    holder = replace(incoming.table, columns=(Column("file", incoming.table.location, TEXT),))
    key = explicit_expression(natural_key(trees.column("file")), holder, incoming.project)
    return trees.substitute(key, {"file": file})


def _checked(
    incoming: Incoming, rows: Rows, passed: Sequence[str], beside_stored: bool
) -> exp.Select:
    """Adds the reason that a row gives by itself, and the stored row that has its key."""
    table = incoming.table
    key = incoming.columns("candidate", table.primary_key)
    failures, joins = [], []
    if key:
        failures.append(
            (trees.any_of(map(trees.is_null, key.values())), trees.literal(PRIMARY_KEY))
        )
    for number, foreign in enumerate(checked_foreign_keys(table, incoming.project), 1):
        join, fails = _parent_lookup(incoming, foreign, f"parent_{number}")
        joins.append(join)
        failures.append((fails, trees.literal(FOREIGN_KEY)))
    values = incoming.columns("candidate", passed)
    values[REASON] = trees.case(*failures) if failures else as_type(exp.null(), TEXT)
    if beside_stored and key:
        held = incoming.columns("held", key)
        same = trees.all_of(trees.equals(held[name], key[name].copy()) for name in key)
        joins.append(
            exp.Join(this=trees.aliased(trees.stored(table), "held"), side="LEFT", on=same)
        )
        values[_TAKEN] = trees.is_set(trees.column(table.primary_key[0], "held"))
        values |= {
            alias: trees.column(name or "", "held")
            for alias, name in zip(KEPT, incoming.origin, strict=True)
        }
    checked = trees.typed_select(values, trees.aliased(rows, "candidate"))
    checked.set("joins", joins)
    return checked


def _parent_lookup(incoming: Incoming, key: ForeignKey, alias: str) -> tuple[exp.Join, exp.Expr]:
    """A join that never multiplies rows, and the condition under which it found no parent."""
    parent = incoming.project.tables[key.table]
    theirs = Incoming(parent, incoming.project)
    source: Rows = trees.stored(parent)
    if parent.kind != TableKind.TABLE or set(parent.primary_key) != set(key.referenced):
        source = trees.typed_select(_keys(theirs, key, "parent"), trees.aliased(source, "parent"))
        source.set("distinct", exp.Distinct())
    ours = incoming.columns("candidate", key.columns)
    pairs = zip(_keys(theirs, key, alias).values(), ours.values(), strict=True)
    same = trees.all_of(trees.equals(left, right.copy()) for left, right in pairs)
    fails = [trees.is_null(trees.column(key.referenced[0], alias))]
    if not key.is_parent:  # as in SQL, a reference with a NULL in it refers to nothing
        fails += map(trees.is_set, ours.values())
    return exp.Join(this=trees.aliased(source, alias), side="LEFT", on=same), trees.all_of(fails)


def _keys(parent: Incoming, key: ForeignKey, of: str) -> dict[str, exp.Expr]:
    known = parent.table.by_name
    return {
        name: trees.column(name, of, known[name].stored_type if name in known else None)
        for name in key.referenced
    }


def _ranked(
    incoming: Incoming, checked: exp.Select, passed: Sequence[str], beside_stored: bool
) -> exp.Select:
    """Adds each row's place among those that pass with its key, and the first of them."""
    table = incoming.table
    deciding = list(filter(None, incoming.origin))
    if not table.loading or any(isinstance(c.source, EachValue) for c in table.columns):
        deciding += [c.name for c in table.columns if not c.generated]

    def over(function: exp.Expr, *, ordered: bool = True) -> exp.Expr:
        peers = incoming.columns("checked", (*table.primary_key, REASON)).values()
        names = [name for name in deciding if name not in table.primary_key] if ordered else []
        order = arrival_order(incoming, "checked", names)
        return trees.over(function, list(peers), order)

    values = incoming.columns("checked", (*passed, REASON, *([_TAKEN] if beside_stored else [])))
    values[_RANK] = over(exp.RowNumber())
    for alias, name in zip(KEPT, incoming.origin, strict=True):
        if not name:
            values[alias] = as_type(exp.null(), TEXT)
            continue
        values[alias] = over(exp.FirstValue(this=incoming.columns("checked", [name])[name]))
        if beside_stored:
            held = trees.column(_TAKEN, "checked"), trees.column(alias, "checked")
            values[alias] = trees.case(held, otherwise=values[alias])
    copies = over(trees.count_rows(), ordered=False)
    values[DUPLICATED] = exp.GT(this=copies, expression=exp.Literal.number(1))
    return trees.typed_select(values, trees.aliased(checked, "checked"))
