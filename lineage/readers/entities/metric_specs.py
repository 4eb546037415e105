"""Metrics: an aggregate of one entity's rows, or a formula over other metrics."""

from collections.abc import Callable, Iterable, Iterator, Mapping
from dataclasses import replace
from decimal import Decimal
from graphlib import CycleError, TopologicalSorter
from typing import NamedTuple

from sqlglot import exp

from lineage.model import DataType, Diagnostics
from lineage.model.error_classes import GuardrailError, SpecParseError, TypeCheckError
from lineage.model.quality import Disposition, Mart, Metric, MetricInput, Predicate
from lineage.readers.entities import field_types
from lineage.readers.entities.field_types import DATE, JSON, TIMESTAMP
from lineage.readers.entities.quality_mart import RESERVED_METRICS
from lineage.readers.entities.recipes import require_alike, require_grain
from lineage.readers.entities.specs import EntitySpec, Specs, claim, named
from lineage.readers.entities.user_expressions import Row, read_expression, type_in
from lineage.readers.yaml.key_schema import Entries, Word
from lineage.sql import trees

_SIDES = ("numerator", "denominator")
_AGGREGATES = {
    "additive": ("sum", "count", "min", "max"),
    "semi_additive": ("sum", "count", "min", "max", "avg", "count_distinct"),
    "distinct_count": ("count_distinct",),
}
_MEASURING = ["agg", "expr", "filter", "semi_additive", "cumulative"]


class Measured(NamedTuple):
    metric: Metric
    grain: EntitySpec | None
    """None for a formula over the metrics of several entities."""
    given: Entries


Metrics = dict[str, Measured | None]


def read_metrics(documents: list[Entries], specs: Specs, diagnostics: Diagnostics) -> Metrics:
    found: Metrics = {}
    claimed: dict[Word, Entries] = {}
    for name, given in named(documents, "metrics"):
        with diagnostics.collecting():
            claim("metric", name, found)
            if name in RESERVED_METRICS:
                message = f'"{name}" is a metric of the quality mart'
                raise GuardrailError.of(message, name.at, "give yours another name")
            if given and given.is_whole:
                claimed[name] = _with_template(given, specs)
    for name in _in_order(claimed, diagnostics):
        with diagnostics.collecting(), specs.following("metric", name):
            given = claimed[name]
            if lacking := _lacking(given, specs, found):
                specs.unreachable[name] = lacking
                message = f"{name} is left out: it needs {lacking}, which no mapped field gives"
                diagnostics.warn(message, name.at, f"map a field with `canonical: {lacking}`")
            else:
                is_formula = given.get("additivity") in ("ratio", "non_additive")
                metric, grain = (
                    _formula(name, given, specs, found)
                    if is_formula
                    else _aggregate(name, given, specs)
                )
                settings = (("grain", str(grain.name) if grain else ""), _setting(metric, grain))
                text, owner = given.get("description", ""), given.get("owner", "")
                metric = replace(metric, description=text, owner=owner, settings=settings)
                found[name] = Measured(metric, grain, given)
    return found


def _setting(metric: Metric, grain: EntitySpec | None) -> tuple[str, str]:
    """Its formula, in the catalog's names, which outlast the renaming of a field."""
    if grain and metric.aggregate and metric.expression:
        names = {field: trees.column(own) for own, field in grain.by_canonical.items()}
        metric = replace(metric, expression=trees.substitute(metric.expression, names))
    return "formula", str(metric)


def _with_template(given: Entries, specs: Specs) -> Entries:
    name, templates = given.get("template"), specs.catalog.get("metric_templates", {})
    template = specs.find("metric template", name, templates) if name else {}
    return Entries(given.at, **(template | {key: one for key, one in given.items() if one != []}))


def _needed(given: Entries) -> list[Word]:
    inputs = given.get("derived", {}).get("inputs", {}).values()
    sides = (given["ratio"][side] for side in _SIDES if "ratio" in given)
    return [*given.get("requires_metrics", ()), *sides, *(one["metric"] for one in inputs)]


def _in_order(claimed: Mapping[Word, Entries], diagnostics: Diagnostics) -> list[Word]:
    """Each after those that it reads, and otherwise as written."""
    order: TopologicalSorter[Word] = TopologicalSorter(dict.fromkeys(claimed, ()))
    for name, given in claimed.items():
        order.add(name, *(other for other in _needed(given) if other in claimed))
    own = {name: name for name in claimed}
    try:
        return [own[name] for name in order.static_order()]
    except CycleError as error:
        message = f"these metrics are computed from each other: {' → '.join(error.args[1])}"
        diagnostics.error(message, error.args[1][0].at, "remove one", GuardrailError.__name__)
        return []


def _lacking(given: Entries, specs: Specs, found: Metrics) -> str | None:
    """A canonical field that it needs, and that this project does not have."""
    for other in _needed(given):
        if other in specs.unreachable:
            return specs.unreachable[other]
        specs.find("metric", other, found)
    for name in given.get("requires", ()):
        home = specs.find("canonical field", name, specs.canonical)["entity"]
        spec = specs.entity(home) if home in specs.entities or not specs.is_whole else None
        if not (spec and spec.sources and name.lower() in spec.by_canonical):
            specs.note_outside("entity", home)
            return str(name)
    return None


def _require_keys(name: Word, given: Entries, wanted: list[str], barred: list[str]) -> None:
    missing = [key for key in wanted if key not in given]
    extra = [key for key in barred if key in given]
    if missing or extra:
        message = f"{name} {'lacks' if missing else 'cannot have'} {', '.join(missing or extra)}"
        fix = (
            "give a ratio or non_additive metric only ratio or derived; give any other grain, agg "
            "and expr, and a semi_additive one also semi_additive"
        )
        raise SpecParseError.of(message, name.at, fix)


def _one_key(given: Entries, *keys: str) -> str:
    if sum(key in given for key in keys) != 1:
        raise SpecParseError.of(f"this needs either {' or '.join(keys)}", given.at, "give it one")
    return next(str(given[key]) for key in keys if key in given)


def _aggregate(name: Word, given: Entries, specs: Specs) -> tuple[Metric, EntitySpec]:
    is_level = given.get("additivity") == "semi_additive"
    wanted = ["additivity", "agg", "grain", *["expr"] * (given.get("agg") != "count")]
    barred = ["ratio", "derived", "cumulative" if is_level else "semi_additive"]
    _require_keys(name, given, wanted + ["semi_additive"] * is_level, barred)
    agg, spec = given["agg"], specs.built(given["grain"])
    if agg not in _AGGREGATES[given["additivity"]]:
        raise GuardrailError.of(
            f"{name} cannot be {given['additivity']} with `agg: {agg}`",
            agg.at,
            "write avg as a ratio of a sum and a count; count_distinct goes with distinct_count",
        )
    filters = tuple(map(_predicate, given.get("filter", ())))
    metric = Metric(str(name), name.at, "", str(agg), _value(name, given, spec, specs))
    check_filters(given, spec.mapped.get)
    if level := given.get("semi_additive"):
        over = spec.column(level["over"], level["over"].at)
        metric = replace(metric, over=over, picks=str(level["rule"]))
    if running := given.get("cumulative"):
        span, picks = _one_key(running, "window", "grain_to_date"), running.get("period_agg")
        metric = replace(metric, span=span, picks="avg" if picks == "average" else picks or "last")
    return replace(metric, filters=filters), spec


def _value(name: Word, given: Entries, spec: EntitySpec, specs: Specs) -> exp.Expr | None:
    if "expr" not in given:
        return None
    written = given["expr"]
    required = {own.lower(): specs.canonical[own] for own in given.get("requires", ())}
    require_grain(name, required, spec.name, name.at)
    known = spec.in_marts | spec.mapped
    fields = {own: field for own, field in spec.by_canonical.items() if own not in spec.mapped}
    row = Row(spec.at, known | {own: spec.types[field] for own, field in fields.items()})
    tree = read_expression(written, row)
    tree = trees.substitute(tree, {own: trees.column(field) for own, field in fields.items()})
    require_alike(
        tree,
        {own: spec.meanings[own] for own in map(spec.by_canonical.get, required) if own},
        written.at,
    )
    kind = type_in(tree, row)
    is_number = not kind or kind.is_number
    is_ordered = not kind or kind.name not in ("boolean", "json")
    suits = {"sum": is_number, "avg": is_number, "count": True, "count_distinct": kind != JSON}
    if not suits.get(given["agg"], is_ordered):
        message = f"{given['agg']} cannot take a value of the type {kind}"
        raise TypeCheckError.of(message, written.at, "measure a number, or count")
    return tree


def _predicate(given: Entries) -> Predicate:
    op, values, other = given["op"], tuple(map(str, given.get("values", ()))), given.get("column")
    is_valid = len(values) == 1 or (values and op in ("in", "not_in"))
    if op == "is_null":
        is_valid = is_valid and values[0].lower() in ("true", "false")
    if (values or op not in ("eq", "ne")) if other else not is_valid:
        fix = "give in and not_in a list, is_null true or false, and others one value or a column"
        raise SpecParseError.of(f"this filter has the wrong values for {op}", given.at, fix)
    listed = (values[0].lower() == "true",) if op == "is_null" else values
    return Predicate(given["dimension"].lower(), str(op), listed, other and other.lower())


def check_filters(given: Entries, type_of: Callable[[str], DataType | None]) -> None:
    for one in given.get("filter", ()):
        if one["op"] != "is_null" and (datatype := type_of(one["dimension"].lower())):
            for word in one.get("values", ()):
                field_types.constant(word, datatype)


def _formula(
    name: Word, given: Entries, specs: Specs, found: Metrics
) -> tuple[Metric, EntitySpec | None]:
    kind, other = ("derived", "ratio") if "derived" in given else ("ratio", "derived")
    _require_keys(name, given, [kind], [other, *_MEASURING])
    if "grain" in given:
        specs.entity(given["grain"])
    if kind == "ratio":
        parts = over, under = [specs.find("metric", given["ratio"][s], found) for s in _SIDES]
        metric = Metric(str(name), name.at, ratio=(over.metric.name, under.metric.name))
        if set(over.metric.filters) != set(under.metric.filters):
            message = f"{name} divides metrics that measure different rows"
            raise GuardrailError.of(message, name.at, "give both the same filter")
        if specs.catalog and not given["ratio"].get("includes_zero_denominator"):
            _require_no_zero(name, under)
    else:
        listed = given["derived"]["inputs"]
        parts = [specs.find("metric", one["metric"], found) for one in listed.values()]
        inputs = tuple(
            MetricInput(
                alias.lower(),
                str(one["metric"]),
                _one_key(one["offset"], "window", "to_grain") if "offset" in one else "",
            )
            for alias, one in listed.items()
        )
        row = Row(name.at, {one.alias: DataType("numeric") for one in inputs})
        tree = read_expression(given["derived"]["expr"], row)
        metric = Metric(str(name), name.at, expression=tree, inputs=inputs)
    return metric, parts[0].grain if all(one.grain is parts[0].grain for one in parts) else None


def _require_no_zero(name: Word, under: Measured) -> None:
    """Refuses a ratio if a row could add to its numerator and nothing to its denominator."""
    metric, spec = under.metric, under.grain
    if not (spec and metric.aggregate and metric.expression):
        return
    field = metric.expression.name if isinstance(metric.expression, exp.Column) else ""
    rules = [one.rule for one in spec.rules if one.rule.columns == (field,)]
    rules = [rule for rule in rules if rule.disposition is not Disposition.FLAG]
    if metric.aggregate.startswith("count"):
        is_required = field in spec.fields and spec.fields[field].get("required")
        is_sure = is_required or "not_null" in (r.kind for r in rules)
    else:
        lows = (rule.limits.low for rule in rules if rule.limits)
        is_sure = any(isinstance(low, Decimal) and low > 0 for low in lows)
    if not (is_sure or any(one.dimension == field for one in metric.filters)):
        raise GuardrailError.of(
            f"{name} does not say whether it counts the rows that add nothing to {metric.name}",
            name.at,
            "filter such rows from both metrics, or write `includes_zero_denominator: true`",
        )


def require_no_level(measured: Measured) -> None:
    """Refuses a plain sum of daily balances, which an entity with a date in its key holds."""
    metric, spec = measured.metric, measured.grain
    assert spec
    for date in spec.key if metric.aggregate == "sum" and not metric.over else ():
        if spec.types[date] in (DATE, TIMESTAMP):
            raise GuardrailError.of(
                f"{spec.name} has a row for each {date}, so its sum is no total",
                metric.location,
                f"make it semi_additive, with `semi_additive: {{over: {date}, rule: last}}`",
            )


def find_measure(name: Word, specs: Specs, metrics: Metrics) -> Measured:
    if lacking := specs.unreachable.get(name):
        message = f"{name} needs {lacking}, which no mapped field gives"
        raise GuardrailError.of(message, name.at, f"map a field with `canonical: {lacking}`")
    return specs.find("metric", name, metrics)


def with_formulas(names: Iterable[str], metrics: Metrics) -> tuple[str, ...]:
    """These metrics, the parts of the formulas among them, and every formula of those."""
    known = {name: one.metric for name, one in metrics.items() if one}

    def parts(name: str) -> set[str]:
        return {leaf for part in known[name].parts for leaf in parts(part)} or {name}

    listed = {leaf for name in names for leaf in parts(name)}
    return tuple(name for name in known if parts(name) <= listed)


def entity_marts(metrics: Metrics) -> Iterator[Mart]:
    """An entity answers for its own metrics when no mart can."""
    measured = [one for one in metrics.values() if one and one.metric.aggregate]
    for table, spec in {one.grain.table: one.grain for one in measured if one.grain}.items():
        dimensions = tuple(name for name, kind in spec.mapped.items() if kind != JSON)
        own = (one.metric for one in measured if one.grain is spec)
        names = [m.name for m in own if {*m.columns} <= {*spec.mapped} and not m.span]
        yield Mart(
            table,
            table,
            spec.at,
            with_formulas(names, metrics),
            dimensions,
            is_declared=False,
            origins=tuple((name, f"{spec.name}.{name}") for name in dimensions),
            has_history=spec.has_history,
        )
