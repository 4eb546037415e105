"""CHECK and EXCLUDE constraints and indexes: reading them, and finding them again by name."""

from collections.abc import Callable, Collection
from dataclasses import replace
from itertools import count

from sqlglot import exp

from lineage.model import Index, LineageError, Location
from lineage.model.table import OURS, THEIRS, Clash, Constraint, ConstraintKind
from lineage.readers.sql.child_tables import read_key
from lineage.readers.sql.cursor import Cursor, Name
from lineage.readers.sql.script import Script
from lineage.readers.sql.script_table import ScriptTable, TypeRules
from lineage.sql import trees
from lineage.sql.parse.tokens import written

_LONGEST_NAME = 63
_ATTRIBUTES = ("NO INHERIT", "NOT VALID", "NOT ENFORCED", "ENFORCED", "NOT DEFERRABLE")


def read_check(item: Cursor, name: str, owner: ScriptTable | TypeRules, script: Script) -> None:
    """What follows CHECK."""
    inside = item.group()
    blank = Constraint(ConstraintKind.CHECK, name, inside.start)
    check = _parsed(blank, inside, lambda: replace(blank, condition=inside.expression()))
    _add_check(check, item, owner, script, "check")


def read_not_null(item: Cursor, name: str, column: str, owner: ScriptTable, script: Script) -> None:
    """What follows PostgreSQL 18's NOT NULL for a column that is declared elsewhere."""
    _add_check(not_null_check(name, column, item.start), item, owner, script, "not_null")


def not_null_check(name: str, column: str, at: Location) -> Constraint:
    return Constraint(ConstraintKind.CHECK, name, at, is_set(column))


def is_set(column: str) -> exp.Expr:
    """Unlike IS NOT NULL, it does not look into a row."""
    return exp.NullSafeNEQ(this=trees.column(column), expression=exp.null())


def _add_check(
    check: Constraint, item: Cursor, owner: ScriptTable | TypeRules, script: Script, suffix: str
) -> None:
    attributes = set(iter(lambda: item.take(*_ATTRIBUTES), ""))
    if "NOT ENFORCED" in attributes:
        return
    if "NOT VALID" in attributes:
        script.writes_before[check.location] = script.write_count
    if isinstance(owner, ScriptTable):
        _unqualify(check, owner.name.relation)
        words = [owner.name.relation, *(() if check.columns[1:] else check.columns)]
    else:
        words = [owner.name.rpartition(".")[2]]
    owner.constraints += (
        replace(
            check,
            name=check.name or chosen_name(words, suffix, [c.name for c in owner.constraints]),
            inheritable="NO INHERIT" not in attributes,
            validated="NOT VALID" not in attributes,
        ),
    )


def read_exclusion(item: Cursor, name: str, table: ScriptTable) -> None:
    """What follows EXCLUDE."""
    using = item.identifier() if item.take("USING") else "btree"
    elements = item.group().items()
    item.until(("WHERE",))
    blank = Constraint(ConstraintKind.EXCLUSION, name, item.start, using=using)

    def parse() -> Constraint:
        keys = tuple(read_key(element.until(("WITH",))) for element in elements)
        clashes = tuple(_clash(element) for element in elements if element.expect("WITH"))
        condition = item.group().expression() if item.take("WHERE") else None
        return replace(blank, keys=keys, clashes=clashes, condition=condition)

    _add_indexed(_parsed(blank, item, parse), table, "excl")


def _clash(element: Cursor) -> Clash:
    operator = element.rest()
    if not operator:
        raise operator.unexpected("an operator")
    text, tokens = operator.text, operator.tokens
    operator.tokens = [*written(OURS, tokens[0]), *tokens, *written(THEIRS, tokens[-1])]
    return Clash(text, operator.expression())


def read_key_columns(item: Cursor, name: str, table: ScriptTable, suffix: str) -> tuple[str, ...]:
    """The list after PRIMARY KEY or UNIQUE. WITHOUT OVERLAPS makes it no key, but an exclusion."""
    parts = item.group().items()
    if any(part.peek() == "(" for part in parts):  # MySQL's key on an expression
        return ()
    columns = tuple(part.identifier() for part in parts)
    if not (parts and parts[-1].take("WITHOUT OVERLAPS")):
        return columns
    ours, theirs, keys = exp.column(OURS), exp.column(THEIRS), tuple(map(trees.column, columns))
    overlaps = Clash("&&", exp.ArrayOverlaps(this=ours, expression=theirs))
    clashes = (*[Clash("=", ours.eq(theirs))] * (len(columns) - 1), overlaps)
    words = [table.name.relation, *(columns if suffix == "key" else ())]
    name = name or chosen_name(words, suffix, _names(table))
    is_filled = trees.call("isempty", keys[-1].copy()).not_()
    is_whole = exp.and_(is_filled, *map(is_set, () if suffix == "key" else columns))
    table.constraints += (
        Constraint(ConstraintKind.EXCLUSION, name, item.start, None, keys, clashes, "gist"),
        Constraint(ConstraintKind.CHECK, name, item.start, is_whole, inheritable=False),
    )
    return ()


def read_unique(item: Cursor, name: str, table: ScriptTable, column: str = "") -> None:
    """What follows UNIQUE, after a column or by itself."""
    nulls_distinct = item.take("NULLS NOT DISTINCT", "NULLS DISTINCT") != "NULLS NOT DISTINCT"
    if not column:
        item.until(("(",))
        if not item:
            return
    columns = (column,) if column else read_key_columns(item, name, table, "key")
    if not columns:
        return
    if nulls_distinct:
        name = name or "_".join([table.name.relation, *columns, "key"])
        table.indexes.append(Index(name, columns, unique=True))
    else:
        unique = Constraint(ConstraintKind.UNIQUE, name, item.start, nulls_distinct=False)
        _add_indexed(replace(unique, keys=tuple(map(trees.column, columns))), table, "key")


def create_index(cursor: Cursor, script: Script, modifiers: Collection[str]) -> None:
    """One that is partial or on an expression matters only if it is unique."""
    cursor.take("CONCURRENTLY")
    if_missing = cursor.take("IF NOT EXISTS")
    name = "" if cursor.peek() == "ON" else cursor.name().relation
    cursor.until(("ON",))
    cursor.expect("ON ONLY", "ON TABLE", "ON")
    table = cursor.name()
    using = cursor.identifier() if cursor.take("USING") else ""
    if "COLUMNSTORE" in modifiers:
        return
    keys = cursor.group().items()
    include = cursor.names() if cursor.take("INCLUDE") else ()
    nulls_distinct = not cursor.take("NULLS NOT DISTINCT")
    cursor.until(("WHERE",))
    is_plain = not any(key.peek() == "(" or key.peek(1) in ("(", ".") for key in keys)
    is_unique = "UNIQUE" in modifiers
    blank = Constraint(ConstraintKind.UNIQUE, name, cursor.start, nulls_distinct=nulls_distinct)

    def parse() -> Constraint:
        condition = cursor.until(("TABLESPACE",)).expression() if cursor.take("WHERE") else None
        return replace(blank, keys=tuple(map(read_key, keys)), condition=condition)

    def add(scripted: ScriptTable) -> None:
        if if_missing and name in _names(scripted):
            return
        if is_plain and not cursor and (nulls_distinct or not is_unique):
            columns = tuple(key.identifier() for key in keys)
            own = name or "_".join([table.relation, *columns, "idx"])
            method = "" if using == "btree" else using
            scripted.indexes.append(Index(own, columns, method, include, is_unique))
        elif is_unique:
            _add_indexed(_parsed(blank, cursor, parse), scripted, "idx")

    script.change(table, cursor.start, add)


def _parsed(blank: Constraint, source: Cursor, parse: Callable[[], Constraint]) -> Constraint:
    """Lineage needs no constraint, so only what must enforce one fails on its syntax."""
    try:
        return parse()
    except LineageError:
        return replace(blank, unread=" ".join(source.text.split()) or "()")


def _unqualify(constraint: Constraint, relation: str) -> None:
    """It must outlast its table's name, and serve the tables that copy it."""
    for tree in constraint.expressions:
        for node in tree.find_all(exp.Column):
            for part in ("table", "db", "catalog") if node.table == relation else ():
                node.set(part, None)


def _add_indexed(constraint: Constraint, table: ScriptTable, suffix: str) -> None:
    _unqualify(constraint, table.name.relation)
    name = constraint.name or index_name(constraint, table.name.relation, suffix, _names(table))
    table.constraints += (replace(constraint, name=name),)


def index_name(index: Constraint, relation: str, suffix: str, taken: Collection[str]) -> str:
    def word(key: exp.Expr) -> str:
        if isinstance(key, exp.Column | exp.Anonymous):
            return key.name
        return key.sql_name().lower() if isinstance(key, exp.Func) else "expr"

    return chosen_name([relation, *(word(key.unnest()) for key in index.keys)], suffix, taken)


def chosen_name(words: list[str], suffix: str, taken: Collection[str]) -> str:
    """The name that PostgreSQL gives, by which a later statement may drop it.

    >>> chosen_name(["orders", "amount"], "check", ["orders_amount_check"])
    'orders_amount_check1'
    """

    def numbered(number: int) -> str:
        parts, ending = [words[0], "_".join(words[1:])], f"{suffix}{number or ''}"
        while len((name := "_".join(filter(None, (*parts, ending)))).encode()) > _LONGEST_NAME:
            longer = len(parts[1].encode()) >= len(parts[0].encode())
            parts[longer] = parts[longer][:-1]
        return name

    return next(name for name in map(numbered, count()) if name not in taken)


def _names(table: ScriptTable) -> list[str]:
    return [*(index.name for index in table.indexes), *(one.name for one in table.constraints)]


def change_constraint(owner: ScriptTable | TypeRules, name: str, verb: str, action: Cursor) -> None:
    """DROP, VALIDATE or RENAME the constraint or the index of this name."""
    new = action.identifier() if verb == "RENAME" and action.expect("TO") else name
    owner.constraints = tuple(
        replace(one, name=new, validated=one.validated or verb == "VALIDATE")
        if one.name == name
        else one
        for one in owner.constraints
        if one.name != name or verb != "DROP"
    )
    if isinstance(owner, ScriptTable):
        stays = verb != "DROP"
        if name == owner.primary_key_name:
            owner.primary_key_name = new if stays else ""
            if not stays:
                owner.primary_key, owner.dropped_primary_key = (), owner.primary_key
        owner.foreign_keys = [
            key._replace(name=new if stays else "", holds=key.holds and stays)
            if key.name == name
            else key
            for key in owner.foreign_keys
        ]
        owner.indexes = [
            replace(index, name=new) if index.name == name else index
            for index in owner.indexes
            if index.name != name or verb != "DROP"
        ]


def drop_indexes(cursor: Cursor, script: Script) -> None:
    cursor.take("CONCURRENTLY")
    cursor.take("IF EXISTS")
    for item in cursor.items():
        _change_index(item.name(), "DROP", item, script)


def alter_index(cursor: Cursor, script: Script) -> None:
    cursor.take("IF EXISTS")
    _change_index(cursor.name(), cursor.take("RENAME"), cursor, script)


def _change_index(index: Name, verb: str, cursor: Cursor, script: Script) -> None:
    name = index.relation
    for place in index.schemas(script.search_path):
        for table in script.tables if verb else ():
            if table.name.schema == place and table.is_there and name in _names(table):
                return change_constraint(table, name, verb, cursor)
    return None
