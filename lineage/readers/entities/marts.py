"""Marts: an entity widened by the rows that it refers to and by its dates' grains; and rollups."""

from collections.abc import Mapping
from dataclasses import replace
from typing import Any

from sqlglot import exp

from lineage.model import Column, DataType, Layer, Location, Table, did_you_mean
from lineage.model.datatype import BOOLEAN
from lineage.model.error_classes import GuardrailError, MissingReference
from lineage.model.loading import FILE, RECORD
from lineage.model.quality import VALID_FROM, VALID_TO, Audit, Mart
from lineage.readers.entities import quality_mart
from lineage.readers.entities.entity_tables import readers_of, stored_facts
from lineage.readers.entities.field_types import DATE, JSON, TIMESTAMP
from lineage.readers.entities.mappings import require_zone
from lineage.readers.entities.metric_specs import (
    Metrics,
    check_filters,
    find_measure,
    require_no_level,
    with_formulas,
)
from lineage.readers.entities.quality_rules import generated_name
from lineage.readers.entities.specs import (
    DIRECT,
    EntitySpec,
    Relationship,
    Specs,
    partition_column,
    require_joinable,
)
from lineage.readers.yaml.key_schema import Entries, Word
from lineage.sql import trees
from lineage.sql.parse.parser import sql
from lineage.sql.trees import column, columns, count_rows, equals, is_set, select


def widen(name: Word, given: Entries, specs: Specs) -> "Wide":
    """Raises LineageError."""
    base = specs.built(given["base"])
    if specs.entity(given["grain"]) is not base:
        message = f"a mart has one row for each row of its base, {base.name}"
        raise GuardrailError.of(message, given["grain"].at, f"write `grain: {base.name}`")
    _check_reading(base, given, given["base"].at, "write `reading: current` on the mart")
    require_evidence(given, given, specs)
    wide = Wide(name, base, specs, readers_of(given))
    for step in given.get("flatten", ()):
        if "via" in step:
            wide.join(step)
        else:
            wide.add_role(step)
    base.in_marts |= {own: kind for own, one in wide.columns.items() if (kind := one.declared_type)}
    return wide


def read_mart(wide: "Wide", given: Entries, specs: Specs, metrics: Metrics) -> tuple[Mart, Table]:
    """Raises LineageError."""
    name, base = wide.name, wide.base
    measures = _measures(given, wide, specs, metrics)
    query = select(wide.values, trees.table(base.table, "base"), base.is_current("base"))
    query.set("joins", wide.joins)
    grain = " ".join(base.given["grain"].split())
    table = _table(
        name, given, wide.columns, measures, query=query, grain=grain, audits=tuple(wide.audits)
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
        origins=tuple(wide.origins.items()),
    )
    return mart, table


def _table(
    name: Word, given: Entries, listed: dict[str, Column], measures: tuple[str, ...], **more: Any
) -> Table:
    if name in (quality_mart.NAME, f"{quality_mart.NAME}_history"):
        message = f'"{name}" is the name of a table of the quality mart'
        raise GuardrailError.of(message, name.at, "give yours another name")
    for written in given.get("partition_by", ()):
        find_column(name, listed, Word.placed(partition_column(written), written.at))
    facts = {
        "measures": ", ".join(measures),
        "partitioned by": ", ".join(given.get("partition_by", ())),
        "materialization": given.get("materialization", ""),
    }
    return Table(
        "gold",
        f"mart_{name}",
        name.at,
        columns=tuple(listed.values()),
        layer=Layer.GOLD,
        description=given.get("description", "").strip(),
        facts=stored_facts(given, *facts.items()),
        tags=tuple(given.get("tags", ())),
        owner=given.get("owner", ""),
        readable_by=readers_of(given),
        **more,
    )


def find_column(mart: str, listed: Mapping[str, Column], name: Word) -> Column:
    if name.lower() not in listed:
        fix = did_you_mean(name, listed, "name a field of the base, or a joined one")
        raise MissingReference.of(f'the mart {mart} has no column "{name}"', name.at, fix)
    return listed[name.lower()]


def read_rollup(
    name: Word, given: Entries, mart: Mart, of: Table, specs: Specs, metrics: Metrics
) -> Table:
    """Raises LineageError."""
    kept = [find_column(mart.name, of.by_name, word) for word in given["keep"]]
    listed = {one.name: replace(one, location=name.at) for one in kept}
    keys, values = tuple(listed), columns(listed)
    shown = list(keys)
    for word in given["measures"]:
        whole = find_measure(word, specs, metrics).metric
        for metric in (
            specs.find("metric", Word.placed(part, word.at), metrics).metric
            for part in whole.ratio or [word]
        ):
            is_plain = not (metric.filters or metric.picks or metric.name in keys)
            if word not in mart.measures or metric.aggregate not in _ADDING_UP or not is_plain:
                raise GuardrailError.of(
                    f"a rollup of {mart.name} cannot store {word}: its totals would not add up",
                    word.at,
                    f"list only additive measures of {mart.name}, without filter or cumulative",
                )
            values[metric.name] = trees.call(
                metric.aggregate, (metric.expression or exp.Star()).copy()
            )
            listed[metric.name] = Column(metric.name, word.at, description=metric.description)
            shown += metric.columns if metric.aggregate in ("min", "max") else ()
    for own in shown:
        _check_audience(name, readers_of(given), own, specs.guarded.get((mart.name, own)))
    query = trees.grouped(select(values, of.name), map(column, keys))
    grain = f"one row per {', '.join(keys)}"
    return _table(name, given, listed, (), query=query, grain=grain, grain_columns=keys)


_ADDING_UP = ("sum", "count", "min", "max")


def require_evidence(asking: Entries, mart: Entries, specs: Specs) -> None:
    for step in mart.get("flatten", ()) if asking.get("requires_evidence") == "locked" else ():
        if "via" in step and (origin := specs.relationship(step["via"]).imported_from):
            message = f"this asks for locked evidence, and {step['via']} comes from {origin}"
            fix = 'check the relationship, and remove its "imported_from"'
            raise GuardrailError.of(message, asking["requires_evidence"].at, fix)


def _check_reading(spec: EntitySpec, given: Entries, at: Location, fix: str) -> None:
    stated = [given[key] for key in ("reading", "as_of") if key in given]
    if spec.has_history and not stated:
        message = f"{spec.name} has a row for each version, so this would repeat rows and sums"
        raise GuardrailError.of(message, at, fix)
    if len(stated) > spec.has_history:
        message = "this has both as_of and reading" if stated[1:] else f"{spec.name} has no history"
        raise GuardrailError.of(message, stated[-1].at, "remove this key")


def _check_audience(
    mart: Word, readers: tuple[str, ...] | None, name: str, allowed: tuple[str, ...] | None
) -> None:
    if allowed is not None and (others := sorted({*(readers or ())} - {*allowed})):
        message = f"{mart} would show {name}, which is pii, to {', '.join(others)}"
        raise GuardrailError.of(message, mart.at, "grant it only to roles that its entity names")


def _measures(given: Entries, wide: "Wide", specs: Specs, metrics: Metrics) -> tuple[str, ...]:
    listed = given.get("measures", ())
    for name in listed:
        if not (grain := find_measure(name, specs, metrics).grain):
            message = f"{name} reads several entities, and no one mart can answer it"
            raise GuardrailError.of(message, name.at, "list each of its parts in its own mart")
        if grain is not wide.base:
            message = f"{name} measures {grain.name}, and would be repeated or lost in this mart"
            raise GuardrailError.of(
                message, name.at, f"list it in a mart with `base: {grain.name}`"
            )
    if listed and not wide.roles:
        fix = 'add one to "flatten", as in `{date: placed_at, role: placed}`'
        raise GuardrailError.of("a mart with measures needs a date role", listed[0].at, fix)
    names = with_formulas(listed, metrics)
    for measured in filter(None, map(metrics.get, names)):
        for own in measured.metric.columns if measured.metric.aggregate else ():
            wide.find(Word.placed(own, measured.metric.location))
        check_filters(measured.given, lambda own: wide.columns[own].declared_type)
        if specs.catalog and measured.metric.name in listed:
            require_no_level(measured)
    return names


class Wide:
    """A mart's columns and joins."""

    def __init__(
        self, name: Word, base: EntitySpec, specs: Specs, readers: tuple[str, ...] | None
    ) -> None:
        self.name, self.base, self._spec, self._readers = name, base, specs, readers
        self.origins: dict[str, str] = {}
        self._fields: dict[str, tuple[EntitySpec, str]] = {}
        self.values: dict[str, exp.Expr] = {}
        self.columns: dict[str, Column] = {}
        self.joins: list[exp.Join] = []
        self.audits: list[Audit] = []
        self.roles: list[str] = []
        self.settings = [("base", str(base.name))]
        self._aliases = {base.table: "base"}
        self._add_fields(base, "base", "", name.at)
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
        matches = [
            equals(column(ours, self._aliases[child.table]), column(theirs, alias))
            for ours, theirs in relationship.via.items()
        ]
        matches += filter(None, [self._in_force(step, parent, alias)])
        source = trees.table(parent.table, alias)
        self.joins.append(exp.Join(this=source, side="LEFT", on=trees.all_of(matches)))
        read = "".join(f", {k} {step[k]}" for k in ("as_of", "reading", "role_of") if k in step)
        self.settings.append(
            (f"join {step['prefix']}", f"{parent.name} on {relationship.via}{read}")
        )
        self._aliases.setdefault(parent.table, alias)
        self._add_fields(parent, alias, step["prefix"], step.at)
        if not set(parent.key) <= set(relationship.via.values()):
            self.audits.append(self._one_match(relationship, step))

    def _in_force(self, step: Entries, parent: EntitySpec, alias: str) -> exp.Expr | None:
        """Which version of the parent is joined."""
        fix = "add `as_of: <a date of the base>` to this join, or `reading: current`"
        _check_reading(parent, step, step.at, fix)
        if "as_of" not in step:
            return parent.is_current(alias)
        return sql(
            "moment >= since AND (until IS NULL OR moment < until)",
            moment=self.values[self._date(step["as_of"]).name],
            since=column(VALID_FROM, alias),
            until=column(VALID_TO, alias),
        )

    def _add_fields(self, spec: EntitySpec, alias: str, prefix: str, at: Location) -> None:
        for field, datatype in spec.mapped.items():
            if field.endswith(DIRECT) and field not in map(str.lower, spec.given["fields"]):
                continue
            name, label = prefix + field, spec.fields[field].get("classification")
            if label == "secret":
                message = f"the mart {self.name} would publish {spec.name}.{field}, which is secret"
                raise GuardrailError.of(
                    message, at, "move the field to an entity that no mart reads"
                )
            if label == "pii":
                self._spec.guarded[self.name, name] = readers_of(spec.given)
                _check_audience(self.name, self._readers, name, readers_of(spec.given))
            self._add(name, column(field, alias), datatype, at)
            self.origins[name], self._fields[name] = f"{spec.name}.{field}", (spec, field)

    def _date(self, name: Word) -> Column:
        source = self.find(name)
        if source.declared_type not in (DATE, TIMESTAMP):
            fix = "name a date or a timestamp"
            raise GuardrailError.of(f'"{source.name}" is not a date', name.at, fix)
        if self._spec.catalog and source.name in self._fields:
            require_zone(*self._fields[source.name])
        return source

    def add_role(self, step: Entries) -> None:
        source = self._date(step["date"])
        for name, value in quality_mart.by_grain(step["role"], self.values[source.name]).items():
            text = f"The start of the {name.rpartition('_')[2]} of {source.name}."
            self._add(name, value, DATE, step.at, text)
            self.origins[name] = f"{self.origins.get(source.name)} as {step['role']}"
        self.settings.append((f"role {step['role']}", source.name))
        self.roles.append(str(step["role"]))

    def find(self, name: Word) -> Column:
        return find_column(self.name, self.columns, name)

    def _add(
        self, name: str, value: exp.Expr, kind: DataType, at: Location, text: str = ""
    ) -> None:
        if name in self.values:
            message = f'the mart {self.name} would have two columns called "{name}"'
            raise GuardrailError.of(message, at, "choose another prefix or role")
        self.values[name], self.columns[name] = value, Column(name, at, kind, text)

    def _one_match(self, relationship: Relationship, step: Entries) -> Audit:
        """The joined columns are not the parent's key, so nothing else keeps them unique."""
        names, parent = list(relationship.via.values()), relationship.parent
        copies = trees.over(count_rows(), list(map(column, names)))
        filled = trees.all_of(is_set(column(name)) for name in names)
        shown = (FILE, RECORD, *names)
        if "as_of" in step:  # 2 for a version that starts before an earlier one has ended
            order = [exp.Ordered(this=column(VALID_FROM), nulls_first=False)]
            ended = sql("lag(COALESCE(valid_to, CAST('9999-12-31' AS timestamp)))")
            ended = trees.over(ended, list(map(column, names)), order)
            copies = sql("CASE WHEN valid_from < x THEN 2 END", x=ended)
        elif is_current := parent.is_current():
            filled = trees.all_of([filled, is_current])
        rows = select(columns(shown) | {"_place": copies}, parent.table, filled)
        return Audit(
            generated_name("mart", self.name, relationship.name, "to_one"),
            select(columns(shown), trees.aliased(rows, "parents"), sql("_place > 1")),
            f"another row of {parent.name} has these values, so the mart would repeat its rows",
            f"give them a unique rule that quarantines, or join on the key of {parent.name}",
            step.at,
        )
