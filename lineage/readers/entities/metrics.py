"""Additive metrics, and ratios of them."""

from collections.abc import Iterable, Iterator
from typing import NamedTuple

from lineage.model import Diagnostics
from lineage.model.measures import Mart, Metric
from lineage.model.refusals import GuardrailError, SpecParseError, TypeCheckError
from lineage.readers.entities.drafts import Draft
from lineage.readers.entities.expressions import read_expression, type_in
from lineage.readers.entities.scorecard import RESERVED_METRICS
from lineage.readers.entities.specs import Spec, claim
from lineage.readers.entities.types import JSON
from lineage.readers.shapes import Entries, Word

_SIDES = ("numerator", "denominator")


class Measured(NamedTuple):
    metric: Metric
    grain: Draft


Metrics = dict[str, Measured | None]


def read_metrics(documents: list[Entries], spec: Spec, diagnostics: Diagnostics) -> Metrics:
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
                spec.find("metric", other, dict.fromkeys(found, True))
            is_additive = given["additivity"] == "additive"
            found[name] = (
                _additive(name, given, spec) if is_additive else _ratio(name, given, spec, found)
            )
    return found


def _require_keys(name: Word, given: Entries, wanted: list[str], barred: list[str]) -> None:
    missing = [key for key in wanted if key not in given]
    extra = [key for key in barred if key in given]
    if missing or extra:
        message = f"{name} {'lacks' if missing else 'cannot have'} {', '.join(missing or extra)}"
        fix = "give an additive metric grain, agg and expr; give any other a ratio"
        raise SpecParseError.of(message, name.at, fix)


def _additive(name: Word, given: Entries, spec: Spec) -> Measured:
    measured = [] if given.get("agg") == "count" else ["expr"]
    _require_keys(name, given, ["agg", "grain", *measured], barred=["ratio"])
    draft, tree = spec.built(given["grain"]), None
    if "expr" in given:
        tree = read_expression(given["expr"], draft, is_rule=False)
        kind = type_in(tree, draft)
        is_number = not kind or kind.is_integer or kind.is_float or kind.name == "numeric"
        is_ordered = not kind or kind.name not in ("boolean", "json")
        if not {"sum": is_number, "count": True}.get(given["agg"], is_ordered):
            message = f"{given['agg']} cannot take a value of the type {kind}"
            raise TypeCheckError.of(message, given["expr"].at, "measure a number, or count")
    formula = f"{given['agg']}({tree.sql('postgres', comments=False) if tree else '*'})"
    settings = (("grain", str(draft.name)), ("formula", formula))
    text = given.get("description", "")
    return Measured(Metric(str(name), name.at, text, given["agg"], tree, None, settings), draft)


def _ratio(name: Word, given: Entries, spec: Spec, found: Metrics) -> Measured:
    _require_keys(name, given, ["ratio"], barred=["agg", "expr"])
    over, under = (spec.find("metric", given["ratio"][side], found) for side in _SIDES)
    grain = spec.entity(given["grain"]) if "grain" in given else over.grain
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
        draft = measured[0].grain
        measures = tuple(one.metric.name for one in measured)
        dimensions = tuple(name for name, kind in draft.mapped.items() if kind != JSON)
        yield Mart(table, table, draft.at, measures, dimensions, is_declared=False)
