"""The audits of an entity: each selects the rows that must stop a run."""

from collections.abc import Iterator

from sqlglot import exp

from lineage.model import Diagnostics
from lineage.model.loading import FILE, RECORD
from lineage.model.quality import (
    INGESTED_AT,
    ROW_ID,
    SOURCE,
    SOURCE_RELATION,
    VERDICTS,
    Audit,
    Disposition,
)
from lineage.readers.entities.entity_queries import EntityQueries
from lineage.readers.entities.quality_rules import Subject, assertion, generated_name
from lineage.readers.entities.specs import DIRECT, EntitySpec
from lineage.sql import trees
from lineage.sql.parse.parser import sql
from lineage.sql.trees import column, columns, select, union_all

_PLACE = (FILE, RECORD)


def entity_audits(queries: EntityQueries, diagnostics: Diagnostics) -> tuple[Audit, ...]:
    """In the order in which they run."""
    spec = queries.spec
    found = [_ingestion(spec)] if spec.ingestion else []
    found += _failing_rules(queries)
    if spec.sources[1:]:
        found.append(_collision(queries))
    if not spec.order:
        found.append(_repeated_key(queries))
    if spec.journal:
        found.append(_conservation(spec, spec.journal))
    found += _direct_values(spec)
    found += _assertions(spec, {audit.name for audit in found}, diagnostics)
    return tuple(found)


def _nth_of(partition: list[exp.Expr], function: exp.Expr | None = None) -> exp.Expr:
    order = [exp.Ordered(this=column(name), nulls_first=False) for name in _PLACE]
    return trees.over(function or exp.RowNumber(), partition, order)


def _ingestion(spec: EntitySpec) -> Audit:
    problem = sql(
        "CASE WHEN _load_id IS NULL THEN '_load_id is empty' "
        "WHEN _source_row_id IS NULL THEN '_source_row_id is empty' "
        "WHEN _ingested_at IS NULL THEN '_ingested_at is empty, or not a timestamp' "
        "WHEN nth > 1 THEN 'an earlier row has its _source_row_id' END",
        nth=_nth_of([column(SOURCE), column(ROW_ID)]),
    )
    rows = trees.aliased(select(columns(_PLACE) | {"problem": problem}, VERDICTS), "checked")
    return Audit(
        f"{spec.name}_ingestion_metadata",
        select(columns((*_PLACE, "problem")), rows, sql("problem IS NOT NULL")),
        "this row cannot be identified or ordered",
        "correct the file, or leave the column out of it, and the loader supplies it",
        spec.at,
    )


def _failing_rules(queries: EntityQueries) -> Iterator[Audit]:
    spec = queries.spec
    for one in spec.rules_with(Disposition.FAIL):
        rule = one.rule
        if spec.has_rules:
            fired = sql("_won AND _stops AND name = ANY(_fired)", name=rule.name)
            fix = f"correct the row, or relax the rule at {rule.location}"
        elif one in queries.firing:  # a strict cast spares no loser
            fired = sql("_stops AND name = ANY(_fired)", name=rule.name)
            fix = f"correct the row, or give {spec.name} a quarantine block to reject such rows"
        else:
            continue
        problem = f"this row fails {rule.name}: {rule.fires_when}"
        query = select(columns(_PLACE), VERDICTS, fired)
        yield Audit(f"{spec.name}_{rule.name}", query, problem, fix, rule.location)


def _keyed(
    queries: EntityQueries, where: str, other: exp.Expr, differs: str, *within: str
) -> exp.Select:
    """The rows with a whole key that differ from `other`, a value over the rows of that key."""
    key = {name: column(queries.name("key", name)) for name in queries.spec.key}
    whole = [sql(where), *(sql("x IS NOT NULL", x=value) for value in key.values())]
    window = _nth_of([*(value.copy() for value in key.values()), *map(column, within)], other)
    values = columns((*_PLACE, SOURCE)) | key | {"_place": window}
    rows = trees.aliased(select(values, VERDICTS, trees.all_of(whole)), "keyed")
    return select(columns((*_PLACE, *key)), rows, sql(differs))


def _collision(queries: EntityQueries) -> Audit:
    spec = queries.spec
    return Audit(
        f"{spec.name}_source_collision",
        _keyed(queries, "TRUE", sql("first_value(_source)"), "_source <> _place"),
        "another source has a row with this key",
        "make the sources' keys differ, for example with a concat step in each mapping",
        spec.at,
    )


def _repeated_key(queries: EntityQueries) -> Audit:
    spec = queries.spec
    is_kept = (
        "NOT _rejected AND (_won OR NOT _replayed)"
        if spec.has_history
        else "_won AND NOT _rejected"
    )
    return Audit(
        f"{spec.name}_key_unique",
        _keyed(queries, is_kept, exp.RowNumber(), "_place > 1", *[INGESTED_AT] * spec.has_history),
        f"an earlier row {'of its delivery ' * spec.has_history}has this key",
        f"correct the row, or give {spec.name} a dedupe block",
        spec.at,
    )


def _conservation(spec: EntitySpec, journal: str) -> Audit:
    """Each row is owed once: by Bronze to the verdicts, and by a winner to one of two tables."""

    def entries(
        source: exp.Expr, account: str, amount: int, rows: exp.Expr | str, where: str = ""
    ) -> exp.Select:
        values = {SOURCE: source, **columns((ROW_ID, *_PLACE))}
        values |= {"account": trees.literal(account), "amount": trees.literal(amount)}
        return select(values, rows, sql(where) if where else None)

    own = column(SOURCE) if spec.sources[1:] else trees.literal(spec.sources[0].name)
    rejects = entries(column(SOURCE_RELATION), "routed", -1, trees.table(journal, "reject"))
    is_winner = sql(
        "_won AND _source = reject.source_relation AND won._source_row_id = reject._source_row_id"
    )
    has_won = trees.exists(trees.table(VERDICTS, "won"), is_winner)
    rejects.where(sql("resolved_at IS NULL AND x", x=has_won), copy=False)
    book = [
        *(entries(trees.literal(one.name), "judged", 1, one.table) for one in spec.sources),
        entries(column(SOURCE), "judged", -1, VERDICTS, "NOT _replayed"),
        entries(column(SOURCE), "routed", 1, VERDICTS, "_won"),
        entries(own, "routed", -1, spec.table),
        rejects,
    ]
    values = {name: sql("min(x)", x=column(name)) for name in _PLACE}
    query = select(values, trees.aliased(union_all(book), "book"))
    trees.grouped(query, map(column, (SOURCE, ROW_ID, "account")))
    return Audit(
        f"{spec.name}_conservation",
        query.having(sql("sum(amount) <> 0"), copy=False),
        "this row is not exactly one of kept, rejected and deduplicated",
        f"remove whatever else changes {spec.table} or {journal}, and run again",
        spec.at,
    )


def _direct_values(spec: EntitySpec) -> Iterator[Audit]:
    for name in spec.mapped:
        if stating := [one for one in spec.sources if "direct" in one.mapped.get(name, ())]:
            tests = [sql("a IS DISTINCT FROM b", a=column(name), b=column(name + DIRECT))]
            if spec.sources[1:]:
                tests.append(trees.is_in(column(SOURCE), (trees.literal(s.name) for s in stating)))
            yield Audit(
                generated_name(spec.name, name, "reconcile"),
                select(columns(_PLACE), spec.table, trees.all_of(tests)),
                f"the recipe of {name} does not give the value that this row states",
                'correct the row or the recipe, or remove "direct"',
                spec.spellings[name + DIRECT].at,
            )


def _assertions(spec: EntitySpec, taken: set[str], diagnostics: Diagnostics) -> Iterator[Audit]:
    for name, datatype in spec.mapped.items():
        given = spec.fields[name].get("assert", {})
        for key in (key for key, value in given.items() if value is not False):
            with diagnostics.collecting():
                test = assertion(Subject(name, datatype), key, given)
                own = generated_name(spec.name, name, key)
                yield Audit(
                    own + "_assert" * (own in taken),
                    select(columns(_PLACE), spec.table, test.fires),
                    f"this row breaks what is asserted of {name}: {test.fires_when}",
                    f"correct the row, or change the assert at {given.at}",
                    given.at,
                )
