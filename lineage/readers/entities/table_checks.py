"""Checks of whole tables: coverage of a relationship, bounds on a mart's totals, and freshness.

Each is a table with a row for each thing that it judges, and an audit of that table.
"""

from collections.abc import Iterable, Iterator
from datetime import timedelta

from sqlglot import exp

from lineage.model import Column, DataType, Layer, Table, TableKind
from lineage.model.error_classes import GuardrailError, SpecParseError
from lineage.model.quality import INGESTED_AT, Audit, Disposition, Reconciliation
from lineage.readers.entities import field_types
from lineage.readers.entities.quality_rules import bounded
from lineage.readers.entities.reconcile import AGGREGATES
from lineage.readers.entities.specs import EntitySpec, Source, Specs, duration, require_joinable
from lineage.readers.yaml.key_schema import Entries, Word
from lineage.sql import trees
from lineage.sql.parse.parser import sql
from lineage.sql.trees import column, columns, select

Checked = tuple[Reconciliation, Table]


def _checked(
    kind: str, name: str, of: str, rows: exp.Select, what: str, datatype: DataType, given: Entries
) -> Checked:
    """`rows` has the keys, and last the value that `given` bounds. `of` is the table it is of."""
    *keys, value = rows.named_selects
    if {value, "within_tolerance"} & {*keys}:
        raise GuardrailError.of(f'this check adds a column "{value}"', given.at, "rename the field")
    test, schema = bounded(column(value), datatype, what, given), of.partition(".")[0]
    assert test.fires
    passes = sql("NOT COALESCE(x, FALSE)", x=test.fires)
    disposition = Disposition(given["on_fail"])
    settings = (("fails when", test.fires_when),)
    table = f"{schema}.{name}__{kind}"
    audit = Audit(
        f"{name}_{kind}",
        select(columns((*keys, value)), table, sql("NOT within_tolerance")),
        test.fires_when,
        f"correct the rows, or relax the check at {given.at}",
        given.at,
        blocking=disposition is Disposition.FAIL,
    )
    texts = {value: f"{what[0].upper()}{what[1:]}.", "within_tolerance": "The check passes."}
    values = columns((*keys, value)) | {"within_tolerance": passes}
    check = Reconciliation(name, table, of.partition(".")[2], disposition, given.at, settings, kind)
    return check, Table(
        schema,
        f"{name}__{kind}",
        given.at,
        columns=tuple(Column(own, given.at, description=text) for own, text in texts.items()),
        query=select(values, trees.aliased(rows, "measured")),
        audits=(audit,),
        layer=Layer(schema),
        description=f"A check of {of}, which fails where {test.fires_when}.",
        grain=f"one row per {', '.join(keys)}" if keys else "one row",
        facts=(("on failure", str(disposition)),),
    )


def read_coverage(given: Entries, specs: Specs) -> Checked:
    relationship = specs.relationship(given["relationship"])
    require_joinable(relationship, specs, given["relationship"])
    child, parent = relationship.child, relationship.parent
    specs.built(Word.placed(child.name, given.at))
    keys, via = list(dict.fromkeys(relationship.via.values())), relationship.via
    counted = sql("count(x)", x=column(next(iter(via)), "child"))
    parents = select(columns(keys), parent.table, parent.is_current()).distinct()
    rows = select(columns(keys, "parent") | {"matched": counted}, trees.aliased(parents, "parent"))
    matches = [trees.equals(column(a, "child"), column(b, "parent")) for a, b in via.items()]
    matches += filter(None, [child.is_current("child")])
    trees.left_join(rows, trees.table(child.table, "child"), trees.all_of(matches))
    trees.grouped(rows, columns(keys, "parent").values())
    what = f"the number of rows of {child.name} that refer to it"
    bounds = Entries(given.at, **({"min": 1} | given))
    return _checked(
        "coverage", given["name"], parent.table, rows, what, DataType("numeric"), bounds
    )


def read_assertion(given: Entries, mart: Table, measure: Column, keys: list[str]) -> Checked:
    agg, datatype = given["agg"], measure.declared_type
    assert datatype
    if agg in ("sum", "avg") and not datatype.is_number:
        fix = "name a number, or count it"
        raise GuardrailError.of(f"{measure.name} has no {agg}", given["measure"].at, fix)
    rows = select(
        columns(keys) | {"value": sql(AGGREGATES[agg], x=column(measure.name))}, mart.name
    )
    if keys:
        trees.grouped(rows, map(column, keys))
    name = f"{mart.relation.removeprefix('mart_')}_{given['name']}"
    datatype = datatype if agg in ("min", "max") else DataType("numeric")
    return _checked(
        "assert", name, mart.name, rows, f"the {agg} of {measure.name}", datatype, given
    )


def freshness_views(entities: Iterable[EntitySpec]) -> Iterator[Table]:
    """Views, since a source grows stale while nothing runs. None stops a run."""
    stated: dict[str, Entries] = {}
    for spec, source in ((own, one) for own in entities for one in own.sources):
        if not (given := source.given.get("freshness")) or not spec.is_whole:
            continue
        if not spec.ingestion:
            message = f"freshness needs the time of each delivery, which {spec.name} does not keep"
            raise GuardrailError.of(message, given.at, f"give {spec.name} dedupe or quarantine")
        if duration(given["error_after"]) < duration(given["warn_after"]):
            raise SpecParseError.of('"warn_after" is the longer time', given.at, "swap them")
        first = stated.setdefault(source.table, given)
        if any(duration(first[key]) != duration(given[key]) for key in given):
            message = f"two mappings give {source.name} different values of freshness"
            raise GuardrailError.of(message, given.at, f"make it that of {first.at}")
        if first is given:
            yield _freshness(source, given)


def _freshness(source: Source, given: Entries) -> Table:
    def is_within(key: str) -> exp.Expr:
        hours = duration(given[key]) // timedelta(hours=1)
        template = "last_ingested_at >= timezone('UTC', now()) - n * INTERVAL '1 hour'"
        return sql(template, n=hours)

    latest = {"last_ingested_at": sql("max(x)", x=field_types.iso_timestamp(column(INGESTED_AT)))}
    status = sql(
        "CASE WHEN a THEN 'pass' WHEN b THEN 'warn' ELSE 'error' END",
        a=is_within("warn_after"),
        b=is_within("error_after"),
    )
    text = f"`warn` after {given['warn_after']}, `error` after {given['error_after']}, or `pass`."
    relation = f"{source.name.lower()}__freshness"
    late = select(columns((*latest, "status")), f"silver.{relation}", sql("status <> 'pass'"))
    problem = f"{source.name} has had no delivery for {given['warn_after']}"
    rows = trees.aliased(select(latest, source.table), "latest")
    return Table(
        "silver",
        relation,
        given.at,
        TableKind.VIEW,
        columns=(Column("status", given.at, description=text),),
        query=select(columns(latest) | {"status": status}, rows),
        audits=(Audit(relation, late, problem, "load its files", given.at, blocking=False),),
        layer=Layer.SILVER,
        description=f"Whether the latest delivery of {source.name} is overdue, as of now.",
        grain="one row",
    )
