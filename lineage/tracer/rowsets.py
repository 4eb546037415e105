"""Sets of rows that the engine remembers, and the conditions that test against them.

A row has no identity of its own in a view. We name rows by the values of the columns that a query
looks at instead: rows that agree on those are alike to that query, so nothing is lost or gained.
"""

from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Self

from sqlglot import exp

from lineage.model import DataType, Location
from lineage.model.datatype import BOOLEAN, TEXT
from lineage.sql import trees
from lineage.sql.annotations import set_type, type_of
from lineage.tracer.operators.rows_and_columns import Rows, Variable, operand, selecting_as
from lineage.transpile import native

Where = tuple[exp.Expr, ...]
"""Conditions that must all hold."""
Listed = dict[exp.Expr, frozenset[exp.Expr]]
"""For some expressions, all the constants that they may equal."""


@dataclass(frozen=True, eq=False)
class RowSet(Rows):
    """Remembered rows, whose columns are `k0`, `k1` and so on."""

    name: str
    held: tuple[Variable, ...]
    size: int
    as_text: frozenset[Variable] = frozenset()
    """Those of a type that the engine cannot compare."""
    with_nulls: frozenset[Variable] = frozenset()
    values: Mapping[Variable, Sequence[str]] = field(default_factory=dict)
    """All the values of some columns that have few, which let the engine skip most of a table."""
    to_hash: frozenset[Variable] = frozenset()
    """Those with NULLs beside other values, if the engine needs a plain `=` on them to be quick."""
    omitted: frozenset[Variable] = frozenset()
    """Those that its SQL leaves out."""

    is_part = True

    def __deepcopy__(self, memo: object) -> Self:
        return self

    @property
    def columns(self) -> tuple[Variable, ...]:
        return tuple(variable for variable in self.held if variable not in self.omitted)

    def only(self, wanted: Iterable[Variable]) -> "RowSet":
        return replace(self, omitted=frozenset(self.held).difference(wanted))

    def constants(self, variable: Variable, compared: exp.Expr) -> list[exp.Expr]:
        """All the values of a column, or none if they are not listed.

        A literal takes the type of what it is `compared` with, so that must be the column's.
        """
        ours, theirs = variable.type, type_of(compared)
        if ours and theirs and ours != theirs:
            are_numbers = ours.is_integer and theirs.is_number
            if not (are_numbers or (ours.is_text and theirs.is_text)):
                return []
        return [_literal(one, ours) for one in self.values.get(variable, ())]

    def column(self, variable: Variable) -> exp.Expr:
        datatype = TEXT if variable in self.as_text else variable.type
        return trees.column(f"k{self.held.index(variable)}", self.name, datatype)

    def renamed(self, held: Sequence[Variable]) -> "RowSet":
        """The same table, as the values of other variables."""
        new = dict(zip(self.held, held, strict=True))
        return replace(
            self,
            held=tuple(held),
            as_text=frozenset(new[one] for one in self.as_text),
            with_nulls=frozenset(new[one] for one in self.with_nulls),
            to_hash=frozenset(new[one] for one in self.to_hash),
            values={new[one]: values for one, values in self.values.items()},
        )

    def table(self) -> exp.Table:
        return exp.Table(this=trees.identifier(self.name))

    def sql(self) -> exp.Select:
        values = {variable.name: self.column(variable) for variable in self.columns}
        for variable in self.as_text - self.omitted:
            values[variable.name] = trees.typed_cast(values[variable.name], variable.type or TEXT)
        return selecting_as(values, self.table())

    def has(self, *conditions: exp.Expr) -> exp.Expr:
        query = trees.select_from(self.table(), [exp.true()])
        return exp.Exists(
            this=query.where(trees.all_of(conditions), copy=False) if conditions else query
        )


def as_text(value: exp.Expr) -> exp.Expr:
    """The engine's own text for a value."""
    return native(trees.typed_cast(value, TEXT))


@dataclass(frozen=True, eq=False)
class _Membership:
    rows: RowSet
    columns: tuple[Variable, ...]
    wildcards: Mapping[Variable, Variable]

    def __deepcopy__(self, memo: object) -> Self:
        return self


def member(
    rows: RowSet,
    values: Mapping[Variable, exp.Expr] | None = None,
    wildcards: Mapping[Variable, Variable] | None = None,
) -> exp.Expr:
    """True when the set has a row with these values, NULL matching NULL.

    By default, the values are the set's own variables. A column matches anything where the
    set's column `wildcards[column]` is 1.
    """
    values = {variable: variable.node() for variable in rows.held} if values is None else values
    name = "_".join((rows.name, *(str(rows.held.index(variable)) for variable in values)))
    test = exp.Anonymous(this=name, expressions=list(values.values()))
    test.meta["membership"] = _Membership(rows, tuple(values), wildcards or {})
    return set_type(test, BOOLEAN)


def is_on_line(file: Variable, record: Variable, line: Location) -> Where:
    file_name, number = trees.literal(line.file), exp.Literal.number(line.line)
    return as_tests({file.node(): frozenset([file_name]), record.node(): frozenset([number])})


def as_tests(keys: Listed) -> Where:
    """Conditions that are known to name few rows, unlike the model's own."""
    tests = []
    for value, constants in keys.items():
        members = (one.copy() for one in sorted(constants, key=str))
        tests.append(trees.is_in(operand(value.copy()), members))
        tests[-1].meta["is_listed"] = True
    return tuple(tests)


def tested_set(condition: exp.Expr) -> tuple[RowSet, dict[Variable, exp.Expr]] | None:
    """The set and the values, if the condition is a plain `member`."""
    found: _Membership | None = condition.meta_get("membership")
    if not found or found.wildcards:
        return None
    return found.rows, dict(zip(found.columns, condition.expressions, strict=True))


def weakened(where: Iterable[exp.Expr], may_use: Callable[[exp.Expr], bool]) -> Where:
    """What the conditions imply, when only some expressions may be used."""
    implied = []
    for condition in where:
        if may_use(condition):
            implied.append(condition)
        elif tested := tested_set(condition):
            rows, values = tested
            kept = {k: v.copy() for k, v in values.items() if may_use(v)}
            implied.append(member(rows, kept))
    return tuple(implied)


def spell_out(tree: exp.Expr) -> exp.Expr:
    """Write each `member` of a tree as SQL, in place."""
    for node in reversed([n for n in tree.find_all(exp.Anonymous) if n.meta_get("membership")]):
        node.replace(exp.Paren(this=_test(node.meta["membership"], node.expressions)))
    return tree


def _test(membership: _Membership, values: Sequence[exp.Expr]) -> exp.Expr:
    rows = membership.rows
    same, shortcuts = [], []
    for variable, value in zip(membership.columns, values, strict=True):
        value = as_text(value) if variable in rows.as_text else operand(value)
        # A plain = lets the engine hash, so it is used wherever it means the same.
        equal = exp.NullSafeEQ if variable in rows.with_nulls else exp.EQ
        test: exp.Expr = equal(this=rows.column(variable), expression=value)
        if flag := membership.wildcards.get(variable):
            test = trees.any_of([trees.equals(rows.column(flag), exp.Literal.number(1)), test])
        elif isinstance(value, exp.Column) and (constants := rows.constants(variable, value)):
            shortcuts.append(trees.is_in(value.copy(), constants))
        elif variable in rows.to_hash:
            column = rows.column(variable)
            some = trees.select_from(rows.table(), [column]).where(trees.is_set(column.copy()))
            filler = set_type(some.limit(1).subquery(), type_of(column))
            filled = (
                exp.Coalesce(this=one.copy(), expressions=[filler.copy()])
                for one in (column, value)
            )
            same.append(trees.equals(*filled))
        same.append(test)
    return trees.all_of([*shortcuts, rows.has(*same)])


def is_listable(datatype: DataType | None) -> bool:
    """Whether its values can be written as literals that compare exactly as they do."""
    is_decimal = datatype and datatype.name == "numeric" and datatype.sizes
    names = "text", "varchar", "date", "timestamp", "timestamptz", "uuid"
    return bool(datatype and (datatype.is_integer or is_decimal or datatype.name in names))


def _literal(text: str, datatype: DataType | None) -> exp.Expr:
    if datatype is None or datatype.is_text:
        return exp.Literal.string(text)
    if datatype.is_integer:
        return exp.Literal.number(text)
    # Without a cast it takes the column's own type, which may be finer than the model says.
    return native(set_type(exp.Literal.string(text), datatype))
