"""Metrics, and marts: an entity widened by the rows that it refers to and by its dates' grains."""

from collections.abc import Iterable, Iterator
from typing import NamedTuple

from sqlglot import exp

from lineage.model import Column, DataType, Diagnostics, Layer, Location, Table, did_you_mean
from lineage.model.datatype import BOOLEAN
from lineage.model.error_classes import (
    GuardrailError,
    MissingReference,
    SpecParseError,
    TypeCheckError,
)
from lineage.model.loading import FILE, RECORD
from lineage.model.quality import Audit, Mart, Metric
from lineage.readers.entities import quality_mart
from lineage.readers.entities.field_types import DATE, JSON, TIMESTAMP
from lineage.readers.entities.quality_mart import RESERVED_METRICS
from lineage.readers.entities.quality_rules import generated_name
from lineage.readers.entities.specs import (
    EntitySpec,
    Relationship,
    Specs,
    claim,
    partition_column,
    require_joinable,
)
from lineage.readers.entities.user_expressions import read_expression, type_in
from lineage.readers.yaml.key_schema import Entries, Word
from lineage.sql import trees
from lineage.sql.parse.parser import sql
from lineage.sql.trees import column, columns, count_rows, equals, is_set, select

_SIDES = ("numerator", "denominator")


class Measured(NamedTuple):
    metric: Metric
    grain: EntitySpec


Metrics = dict[str, Measured | None]


def read_metrics(documents: list[Entries], specs: Specs, diagnostics: Diagnostics) -> Metrics:
    found: Metrics = {}
    claimed: dict[Word, Entries] = {}
    for name, given in (pair for document in documents for pair in document["metrics"].items()):
        with diagnostics.collecting():
            claim("metric", name, found)
            if name in RESERVED_METRICS:
                message = f'"{name}" is a metric of the quality mart'
                raise GuardrailError.of(message, name.at, "give yours another name")
            if given and given.is_whole:
                claimed[name] = given
    for name, given in sorted(claimed.items(), key=lambda pair: "ratio" in pair[1]):
        with diagnostics.collecting():
            for other in given.get("requires_metrics", ()):
                specs.find("metric", other, dict.fromkeys(found, True))
            is_additive = given["additivity"] == "additive"
            found[name] = (
                _additive(name, given, specs) if is_additive else _ratio(name, given, specs, found)
            )
    return found


def _require_keys(name: Word, given: Entries, wanted: list[str], barred: list[str]) -> None:
    missing = [key for key in wanted if key not in given]
    extra = [key for key in barred if key in given]
    if missing or extra:
        message = f"{name} {'lacks' if missing else 'cannot have'} {', '.join(missing or extra)}"
        fix = "give an additive metric grain, agg and expr; give any other a ratio"
        raise SpecParseError.of(message, name.at, fix)


def _additive(name: Word, given: Entries, specs: Specs) -> Measured:
    measured = [] if given.get("agg") == "count" else ["expr"]
    _require_keys(name, given, ["agg", "grain", *measured], barred=["ratio"])
    spec, tree = specs.built(given["grain"]), None
    if "expr" in given:
        tree = read_expression(given["expr"], spec, is_rule=False)
        kind = type_in(tree, spec)
        is_number = not kind or kind.is_number
        is_ordered = not kind or kind.name not in ("boolean", "json")
        if not {"sum": is_number, "count": True}.get(given["agg"], is_ordered):
            message = f"{given['agg']} cannot take a value of the type {kind}"
            raise TypeCheckError.of(message, given["expr"].at, "measure a number, or count")
    formula = f"{given['agg']}({tree.sql('postgres', comments=False) if tree else '*'})"
    settings = (("grain", str(spec.name)), ("formula", formula))
    text = given.get("description", "")
    return Measured(Metric(str(name), name.at, text, given["agg"], tree, None, settings), spec)


def _ratio(name: Word, given: Entries, specs: Specs, found: Metrics) -> Measured:
    _require_keys(name, given, ["ratio"], barred=["agg", "expr"])
    over, under = (specs.find("metric", given["ratio"][side], found) for side in _SIDES)
    grain = specs.entity(given["grain"]) if "grain" in given else over.grain
    if over.metric.ratio or under.metric.ratio or not over.grain is under.grain is grain:
        message = f"{name} must divide two additive metrics of its own grain"
        raise GuardrailError.of(message, name.at, f"define both on {grain.name}")
    ratio = over.metric.name, under.metric.name
    settings = (("grain", str(grain.name)), ("formula", " / ".join(ratio)))
    text = given.get("description", "")
    return Measured(Metric(str(name), name.at, text, ratio=ratio, settings=settings), grain)


def with_ratios(names: Iterable[str], metrics: Metrics) -> tuple[str, ...]:
    """These metrics, the parts of the ratios among them, and every ratio of those."""
    known = {name: one.metric for name, one in metrics.items() if one}
    parts = {part for name in names for part in known[name].ratio or (name,)}
    return tuple(name for name, one in known.items() if parts.issuperset(one.ratio or (name,)))


def entity_marts(metrics: Metrics) -> Iterator[Mart]:
    """An entity answers for its own metrics when no mart can."""
    by_grain: dict[str, list[Measured]] = {}
    for one in filter(None, metrics.values()):
        by_grain.setdefault(one.grain.table, []).append(one)
    for table, measured in by_grain.items():
        spec = measured[0].grain
        measures = tuple(one.metric.name for one in measured)
        dimensions = tuple(name for name, kind in spec.mapped.items() if kind != JSON)
        yield Mart(table, table, spec.at, measures, dimensions, is_declared=False)


def read_mart(name: Word, given: Entries, specs: Specs, metrics: Metrics) -> tuple[Mart, Table]:
    """Raises LineageError."""
    if name in (quality_mart.NAME, f"{quality_mart.NAME}_history"):
        message = f'"{name}" is the name of a table of the quality mart'
        raise GuardrailError.of(message, name.at, "give yours another name")
    base = specs.built(given["base"])
    if specs.entity(given["grain"]) is not base:
        message = f"a mart has one row for each row of its base, {base.name}"
        raise GuardrailError.of(message, given["grain"].at, f"write `grain: {base.name}`")
    wide = _Wide(name, base, specs)
    for step in given.get("flatten", ()):
        if "via" in step:
            wide.join(step)
        else:
            wide.add_role(step)
    for written in given.get("partition_by", ()):
        wide.find(Word.placed(partition_column(written), written.at))
    measures = _measures(given, wide, specs, metrics)
    query = select(wide.values, trees.table(base.table, "base"))
    query.set("joins", wide.joins)
    partitioned = [("partitioned by", ", ".join(given.get("partition_by", ())))]
    table = Table(
        "gold",
        f"mart_{name}",
        name.at,
        columns=tuple(wide.columns.values()),
        query=query,
        audits=tuple(wide.audits),
        layer=Layer.GOLD,
        description=given.get("description", "").strip(),
        grain=" ".join(base.given["grain"].split()),
        facts=tuple(fact for fact in (("measures", ", ".join(measures)), *partitioned) if fact[1]),
        tags=tuple(given.get("tags", ())),
        owner=given.get("owner", ""),
    )
    dimensions = tuple(own for own, one in wide.columns.items() if one.declared_type != JSON)
    settings = (*wide.settings, *(("measure", str(one)) for one in given.get("measures", ())))
    mart = Mart(
        str(name),
        table.name,
        name.at,
        measures,
        dimensions,
        tuple(wide.roles),
        given.get("cost_hint", 1),
        settings=settings,
    )
    return mart, table


def _measures(given: Entries, wide: "_Wide", specs: Specs, metrics: Metrics) -> tuple[str, ...]:
    listed = given.get("measures", ())
    for name in listed:
        grain = specs.find("metric", name, metrics).grain
        if grain is not wide.base:
            message = f"{name} measures {grain.name}, and would be repeated or lost in this mart"
            raise GuardrailError.of(
                message, name.at, f"list it in a mart with `base: {grain.name}`"
            )
    if listed and not wide.roles:
        fix = 'add one to "flatten", as in `{date: placed_at, role: placed}`'
        raise GuardrailError.of("a mart with measures needs a date role", listed[0].at, fix)
    return with_ratios(listed, metrics)


class _Wide:
    def __init__(self, name: Word, base: EntitySpec, specs: Specs) -> None:
        self.name, self.base, self._spec = name, base, specs
        self.values: dict[str, exp.Expr] = {}
        self.columns: dict[str, Column] = {}
        self.joins: list[exp.Join] = []
        self.audits: list[Audit] = []
        self.roles: list[str] = []
        self.settings = [("base", str(base.name))]
        self._aliases = {base.table: "base"}
        for field, datatype in base.mapped.items():
            self._add(field, column(field, "base"), datatype, name.at)
        if base.has_rules:
            flagged, text = sql("NOT base._quality_ok"), "A rule flagged the row."
            self._add("has_quality_flags", flagged, BOOLEAN, name.at, text)

    def join(self, step: Entries) -> None:
        via = step["via"]
        relationship = self._spec.relationship(via)
        child, parent = relationship.child, relationship.parent
        if relationship.cardinality == "one_to_many":
            message = f"{via} leads to many rows, so the mart would repeat those of {child.name}"
            raise GuardrailError.of(message, via.at, f"start the mart from {parent.name}")
        if child.table not in self._aliases:
            message = f"{via} starts at {child.name}, which this mart has not joined"
            raise GuardrailError.of(
                message, via.at, f"first flatten a relationship to {child.name}"
            )
        require_joinable(relationship, self._spec, via)
        alias = f"{parent.name[:50]}_{len(self.joins) + 1}"
        matches = (
            equals(column(ours, self._aliases[child.table]), column(theirs, alias))
            for ours, theirs in relationship.via.items()
        )
        source = trees.table(parent.table, alias)
        self.joins.append(exp.Join(this=source, side="LEFT", on=trees.all_of(matches)))
        self.settings.append((f"join {step['prefix']}", f"{parent.name} on {relationship.via}"))
        self._aliases.setdefault(parent.table, alias)
        for field, datatype in parent.mapped.items():
            self._add(step["prefix"] + field, column(field, alias), datatype, step.at)
        if not set(parent.key) <= set(relationship.via.values()):
            self.audits.append(self._one_match(relationship, step.at))

    def add_role(self, step: Entries) -> None:
        source = self.find(step["date"])
        if source.declared_type not in (DATE, TIMESTAMP):
            fix = "name a date or a timestamp"
            raise GuardrailError.of(f'"{source.name}" is not a date', step["date"].at, fix)
        for name, value in quality_mart.by_grain(step["role"], self.values[source.name]).items():
            text = f"The start of the {name.rpartition('_')[2]} of {source.name}."
            self._add(name, value, DATE, step.at, text)
        self.settings.append((f"role {step['role']}", source.name))
        self.roles.append(str(step["role"]))

    def find(self, name: Word) -> Column:
        if name.lower() not in self.columns:
            fix = did_you_mean(name, self.columns, "name a field of the base, or a joined one")
            raise MissingReference.of(f'the mart {self.name} has no column "{name}"', name.at, fix)
        return self.columns[name.lower()]

    def _add(
        self, name: str, value: exp.Expr, kind: DataType, at: Location, text: str = ""
    ) -> None:
        if name in self.values:
            message = f'the mart {self.name} would have two columns called "{name}"'
            raise GuardrailError.of(message, at, "choose another prefix or role")
        self.values[name], self.columns[name] = value, Column(name, at, kind, text)

    def _one_match(self, relationship: Relationship, at: Location) -> Audit:
        """The joined columns are not the parent's key, so nothing else keeps them unique."""
        names, parent = list(relationship.via.values()), relationship.parent
        copies = trees.over(count_rows(), list(map(column, names)))
        filled = trees.all_of(is_set(column(name)) for name in names)
        shown = (FILE, RECORD, *names)
        rows = select(columns(shown) | {"_place": copies}, parent.table, filled)
        return Audit(
            generated_name("mart", self.name, relationship.name, "to_one"),
            select(columns(shown), trees.aliased(rows, "parents"), sql("_place > 1")),
            f"another row of {parent.name} has these values, so the mart would repeat its rows",
            f"give them a unique rule that quarantines, or join on the key of {parent.name}",
            at,
        )
