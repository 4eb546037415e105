"""Reconcile checks: two measurements side by side, for each key."""

import re
from typing import NamedTuple

from sqlglot import exp

from lineage.model import Column, Layer, Table
from lineage.model.error_classes import GuardrailError
from lineage.model.loading import FILE, RECORD
from lineage.model.quality import Audit, Disposition, Reconciliation
from lineage.readers.entities import field_types
from lineage.readers.entities.specs import EntitySpec, Specs
from lineage.readers.yaml.key_schema import Entries, Word
from lineage.sql import trees
from lineage.sql.parse.parser import sql
from lineage.sql.trees import column, columns, select, union_all

AGGREGATES = {
    "sum": "sum(x)",
    "count": "count(x)",
    "min": "min(x)",
    "max": "max(x)",
    "avg": "round(avg(x), 12)",  # engines keep different numbers of places
}
_COLUMN = r"(?P<entity>\w+)\.(?P<column>\w+)"
_PLAIN = re.compile(_COLUMN)
_GROUPED = re.compile(
    rf"(?P<how>\w+) ?\( ?{_COLUMN} ?\) by (?P<keys>\w+(?: ?, ?\w+)*)", re.IGNORECASE
)
_DESCRIPTIONS = {
    "left_value": "The left side's value for this key.",
    "right_value": "The right side's value for this key.",
    "difference": "The absolute difference.",
    "within_tolerance": "Both sides have a value, and they differ by no more than the tolerance.",
}


class _Side(NamedTuple):
    spec: EntitySpec
    aggregate: str | None
    column: str
    keys: tuple[str, ...]

    def __str__(self) -> str:
        value = f"{self.spec.name}.{self.column}"
        return f"{self.aggregate}({value}) by {', '.join(self.keys)}" if self.aggregate else value


def read_check(given: Entries, specs: Specs) -> tuple[Reconciliation, Table]:
    """Raises LineageError."""
    name, left, right = (
        str(given["name"]),
        _side(given["left"], specs),
        _side(given["right"], specs),
    )
    _check_keys(left, right, given)
    if name in (one.rule.name for one in left.spec.rules):
        message = f'{left.spec.name} already has a rule called "{name}"'
        raise GuardrailError.of(message, given["name"].at, "give the check another name")
    disposition, tolerance = Disposition(given["on_fail"]), field_types.number(given["tolerance"])
    settings = (
        ("left", str(left)),
        ("right", str(right)),
        ("tolerance", f"{tolerance.normalize():f}"),
    )
    check = Reconciliation(
        name, f"silver.{name}__reconcile", str(left.spec.name), disposition, given.at, settings
    )
    audit = Audit(
        f"{name}_reconcile",
        _offenders(check.table, left, right),
        f"{left} and {right} differ by more than {tolerance}, or one has no value",
        f"correct the rows of that key, or relax the check at {given.at}",
        given.at,
        blocking=disposition is Disposition.FAIL,
    )
    return check, Table(
        "silver",
        f"{name}__reconcile",
        given.at,
        columns=tuple(Column(n, given.at, description=text) for n, text in _DESCRIPTIONS.items()),
        query=_comparison(left, right, field_types.number_node(tolerance)),
        audits=(audit,),
        layer=Layer.SILVER,
        description=f"Compares {left} with {right}.",
        grain=f"one row per {', '.join(left.keys)}",
        facts=(("tolerance", str(tolerance)), ("on failure", str(disposition))),
    )


def _side(written: Word, specs: Specs) -> _Side:
    text = " ".join(written.split())
    matched = _PLAIN.fullmatch(text) or _GROUPED.fullmatch(text)
    found = matched.groupdict() if matched else {}
    how = found.get("how", "").lower() or None
    if not found or how not in (None, *AGGREGATES):
        fix = f"write entity.column, or sum(entity.column) by a, b, with {', '.join(AGGREGATES)}"
        raise GuardrailError.of(f'"{text}" is not a side of a reconcile check', written.at, fix)
    spec = specs.built(Word.placed(found["entity"], written.at))
    named = re.findall(r"\w+", found["keys"]) if how else spec.key
    value, *keys = (spec.column(name, written.at) for name in (found["column"], *named))
    if how != "count" and field_types.family(spec.types[value]) not in ("int", "decimal"):
        message = f"{spec.name}.{value} is not a number, so it has no difference"
        raise GuardrailError.of(message, written.at, "compare numbers, or count it")
    return _Side(spec, how, value, tuple(dict.fromkeys(keys)))


def _check_keys(left: _Side, right: _Side, given: Entries) -> None:
    if set(left.keys) != set(right.keys):
        raise GuardrailError.of(
            f"the left is keyed by {', '.join(left.keys)}, the right by {', '.join(right.keys)}",
            given.at,
            "group both by the same names",
        )
    for name in left.keys:
        families = {field_types.family(side.spec.types[name]) for side in (left, right)}
        if len(families) > 1 or "variant" in families or name in _DESCRIPTIONS:
            fix = (
                f"give it one type on both sides, and a name other than {', '.join(_DESCRIPTIONS)}"
            )
            raise GuardrailError.of(f'the sides cannot be matched by "{name}"', given.at, fix)


def _comparison(left: _Side, right: _Side, tolerance: exp.Expr) -> exp.Select:
    """Grouping a union matches NULL with NULL, which PostgreSQL's FULL JOIN cannot."""
    sides = {"left_value": left, "right_value": right}
    branches = []
    for own, side in sides.items():
        value = sql(AGGREGATES.get(side.aggregate or "", "x"), x=column(side.column))
        values = columns(left.keys) | {name: value if name == own else exp.null() for name in sides}
        branch = select(values, side.spec.table, side.spec.is_current())
        branches.append(trees.grouped(branch, map(column, left.keys)) if side.aggregate else branch)
    paired = columns(left.keys) | {name: sql("max(x)", x=column(name)) for name in sides}
    steps = {
        "sides": union_all(branches),
        "paired": trees.grouped(select(paired, "sides"), map(column, left.keys)),
    }
    difference = sql("abs(left_value - right_value)")
    within = sql("COALESCE(x <= tolerance, FALSE)", x=difference, tolerance=tolerance)
    values = columns((*left.keys, *sides)) | {"difference": difference, "within_tolerance": within}
    averaged = [name for name, side in sides.items() if side.aggregate == "avg"]
    for name in averaged and (*averaged, "difference"):  # shown as floats, once compared exactly
        values[name] = sql("CAST(x AS double precision)", x=values[name])
    return trees.with_steps(select(values, "paired"), steps)


def _offenders(table: str, left: _Side, right: _Side) -> exp.Select:
    """The rows behind each key that is out of tolerance.

    A window pairs them with their key: on PostgreSQL, a join that matches NULL takes every pair.
    """
    measured = ("left_value", "right_value")
    keyed = (*left.keys, FILE, RECORD)
    blanks = {FILE: sql("CAST(NULL AS varchar)"), RECORD: sql("CAST(NULL AS bigint)")}
    failed = columns(left.keys) | blanks | columns(measured) | {"difference": trees.literal(1)}
    branches = [select(failed, table, sql("NOT within_tolerance"))]
    for name in dict.fromkeys((left.spec.table, right.spec.table)):
        values = columns(keyed) | {name: exp.null() for name in measured}
        branches.append(select(values | {"difference": trees.literal(0)}, name))
    spread = {
        name: trees.over(sql("max(x)", x=column(name)), list(map(column, left.keys)))
        for name in (*measured, "difference")
    }
    rows = select(columns(keyed) | spread, trees.aliased(union_all(branches), "listed"))
    is_behind = sql("difference = 1 AND _file IS NOT NULL")
    return select(columns((*keyed, *measured)), trees.aliased(rows, "paired"), is_behind)
