"""The quality mart, its history and its metrics."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from functools import reduce

from sqlglot import exp

from lineage.model import Column, Layer, Location, Table
from lineage.model.datatype import BIGINT, TEXT
from lineage.model.quality import (
    ACCOUNTING_ROW,
    FAILED_RULES,
    FLAGS,
    SOURCE_RELATION,
    TIME_GRAINS,
    Entity,
    Mart,
    Metric,
    Reconciliation,
)
from lineage.sql import trees
from lineage.sql.parse.parser import sql
from lineage.sql.trees import column, columns, count_rows, identifier, literal, select, union_all

NAME = "data_quality"
_RELATION = f"mart_{NAME}"
_LABELS = {
    "entity": "The entity.",
    "mapping": "Its sources and its name.",
    "rule": f"A rule, a reconcile check, or {ACCOUNTING_ROW} for the entity's accounting row.",
    "disposition": "What happens to a row that fires the rule.",
}
_COUNTS = {
    "rows_evaluated": "In an accounting row: the rows that were kept or rejected.",
    "rows_failed": "The rows that fired the rule, or the keys that are out of tolerance.",
    "rows_quarantined": "In an accounting row: the rows that were rejected.",
    "rows_deduped": "In an accounting row: the rows that lost their key to another.",
}
_RUN = {
    "run_id": "The run that made these counts.",
    "run_date": "The day of that run, in UTC.",
    **{f"run_{grain}": f"The start of that {grain}." for grain in TIME_GRAINS},
}
RATE = "quality_quarantine_rate"
RESERVED_METRICS = (*(f"quality_{name}" for name in _COUNTS), RATE)


def by_grain(role: str, value: exp.Expr) -> dict[str, exp.Expr]:
    template = "CAST(date_trunc(grain, CAST(x AS timestamp)) AS date)"
    return {f"{role}_{grain}": sql(template, grain=grain, x=value) for grain in TIME_GRAINS}


def quality_tables(entities: Mapping[str, Entity], checks: Iterable[Reconciliation]) -> list[Table]:
    """The mart and its history; neither without a rule or a check."""
    judged = [entity for entity in entities.values() if entity.feeds and entity.rules]
    checks = list(checks)
    branches = [branch for entity in judged for branch in (_accounting(entity), _by_rule(entity))]
    branches += [_of_check(check, entities[check.entity]) for check in checks]
    if not branches:
        return []
    at = judged[0].location if judged else checks[0].location
    described = _LABELS | _COUNTS | _RUN
    values = columns((*_LABELS, *_COUNTS))
    values |= {"run_id": sql("CAST(LOCALTIMESTAMP AS text)"), "run_date": sql("CURRENT_DATE")}
    values |= by_grain("run", sql("CURRENT_DATE"))
    mart = Table(
        "gold",
        _RELATION,
        at,
        columns=tuple(Column(name, at, description=text) for name, text in described.items()),
        query=trees.with_steps(select(values, "counts"), {"counts": union_all(branches)}),
        history=f"gold.{_RELATION}_history",
        grain_columns=("entity", "rule"),
        layer=Layer.GOLD,
        description="Where each entity's rows went, and how many fired each rule.",
        grain="one row per entity, and one per rule or check",
    )
    history = Table(
        "gold",
        f"{_RELATION}_history",
        at,
        columns=mart.columns,
        query=select(columns(described), mart.name),
        journal_of=mart.name,
        layer=Layer.GOLD,
        description=f"The rows of {mart.name} after each run that built it.",
        grain="one row per run, entity and rule",
    )
    return [mart, history]


def quality_mart(table: Table) -> Mart:
    dimensions = (*_LABELS, *_RUN)
    return Mart(NAME, table.name, table.location, RESERVED_METRICS, dimensions, ("run",))


def quality_metrics(at: Location) -> Iterator[Metric]:
    for name, text in _COUNTS.items():
        yield Metric(f"quality_{name}", at, text, "sum", column(name))
    ratio = ("quality_rows_quarantined", "quality_rows_evaluated")
    yield Metric(RATE, at, "The share of the evaluated rows that were rejected.", ratio=ratio)


def _row(entity: Entity, rule: exp.Expr, disposition: exp.Expr, **counts: exp.Expr) -> trees.Values:
    mapping = f"{'+'.join(feed.name for feed in entity.feeds)}->{entity.name}"
    labels = (literal(entity.name), literal(mapping), rule, disposition)
    return {name: trees.cast(value, TEXT) for name, value in zip(_LABELS, labels, strict=True)} | {
        name: counts.get(name) or trees.cast(literal(0), BIGINT) for name in _COUNTS
    }


def _count(source: exp.Expr | str, where: exp.Expr | None = None) -> exp.Expr:
    return exp.Subquery(this=select({"size": count_rows()}, source, where))


def _sum(terms: Sequence[exp.Expr]) -> exp.Expr:
    return reduce(lambda total, term: exp.Add(this=total, expression=term), terms)


def _accounting(entity: Entity) -> exp.Select:
    """The losers are what is left of the rows that Bronze has, or that only the journal has."""
    kept = _count(entity.table)
    counts = {"rows_evaluated": kept}
    delivered = [_count(feed.table) for feed in entity.feeds]
    if quarantine := entity.quarantine:
        rejected = _count(quarantine.journal, sql("resolved_at IS NULL"))
        counts = {"rows_evaluated": _sum([kept, rejected]), "rows_quarantined": rejected.copy()}
        delivered += _only_journaled(entity, quarantine.journal)
    if entity.dedupe or entity.has_history:
        counts["rows_deduped"] = sql("a - b", a=_sum(delivered), b=counts["rows_evaluated"])
    return select(_row(entity, literal(ACCOUNTING_ROW), literal(ACCOUNTING_ROW), **counts))


def _only_journaled(entity: Entity, journal: str) -> Iterator[exp.Expr]:
    """A count for each feed, since PostgreSQL is quick only with NOT EXISTS outside any OR."""
    for feed in entity.feeds:
        same = sql("loaded._source_row_id = reject._source_row_id")
        where = sql(
            "source_relation = name AND (resolved_at IS NULL OR resolved_at = last_evaluated_at) "
            "AND NOT present",
            name=feed.name,
            present=trees.exists(trees.table(feed.table, "loaded"), same),
        )
        yield _count(trees.table(journal, "reject"), where)
    is_fed = trees.is_in(column(SOURCE_RELATION), (literal(feed.name) for feed in entity.feeds))
    yield _count(journal, sql("resolved_at IS NULL AND NOT x", x=is_fed))


def _by_rule(entity: Entity) -> exp.Select:
    def names(listed: str, table: str, where: str) -> exp.Select:
        return select({"rule": sql("unnest(x)", x=column(listed))}, table, sql(where))

    fired = [names(FLAGS, entity.table, "NOT _quality_ok")]
    if entity.quarantine:
        fired.append(names(FAILED_RULES, entity.quarantine.journal, "resolved_at IS NULL"))
    rows = [
        exp.Tuple(expressions=[literal(rule.name), literal(rule.disposition)])
        for rule in entity.rules
    ]
    keys = columns(("rule", "disposition"), "rules")
    alias = exp.TableAlias(this=identifier("rules"), columns=list(map(identifier, keys)))
    values = _row(entity, *keys.values(), rows_failed=sql("count(fired.rule)"))
    query = select(values, exp.Values(expressions=rows, alias=alias))
    source = trees.aliased(union_all(fired), "fired")
    trees.left_join(query, source, sql("fired.rule = rules.rule"))
    trees.grouped(query, (key.copy() for key in keys.values()))
    if latent := [literal(rule.name) for rule in entity.rules if rule.is_latent]:
        is_latent = trees.is_in(column("rule", "rules"), latent)
        query.having(sql("NOT x OR count(fired.rule) > 0", x=is_latent), copy=False)
    return query


def _of_check(check: Reconciliation, entity: Entity) -> exp.Select:
    values = _row(entity, literal(check.name), literal(check.disposition), rows_failed=count_rows())
    return select(values, check.table, sql("NOT within_tolerance"))
