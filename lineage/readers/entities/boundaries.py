"""What lies beyond the project: steps and imports, which are gaps; exports and exposures."""

from collections.abc import Iterable, Mapping
from dataclasses import replace

from lineage.model import Diagnostics, Gap, Table
from lineage.model.dbt_nodes import Consumer
from lineage.model.edges import EdgeKind, Read
from lineage.model.masking import masked_text
from lineage.model.quality import Mart
from lineage.readers.definitions import Definitions
from lineage.readers.entities import quality_mart
from lineage.readers.entities.marts import require_evidence
from lineage.readers.entities.specs import Specs
from lineage.readers.yaml.key_schema import Entries, Word

_KINDS = {"entities": "entity", "marts": "mart", "metrics": "metric"}
_TABLES = {"entity": "silver.{}", "mart": "gold.mart_{}"}


def read_outside(by_kind: Mapping[str, list[Entries]], specs: Specs) -> None:
    """An import is no gap if the other project is read too."""
    for step in (one for document in by_kind["steps"] for one in document.get("steps", ())):
        reads, writes = (
            tuple(map(str.lower, step.get(k, {}).values())) for k in ("inputs", "outputs")
        )
        reason = f"the step {step['use']} runs outside code"
        fix = "write it as a SQL view, or build its tables yourself"
        specs.gaps.append(Gap(step.at, reason, fix, reads, writes))
        specs.outside |= {("entity", name.rpartition(".")[2]): (name,) for name in writes}
    own = {
        (what, name)
        for key, what in _KINDS.items()
        for document in by_kind["spec" if key == "entities" else key]
        for name in document[key]
    }
    for project, given in (pair for one in by_kind["imports"] for pair in one["imports"].items()):
        named = {(what, name) for key, what in _KINDS.items() for name in given.get(key, ())} - own
        tables = {(w, n): (_TABLES[w].format(n),) if w in _TABLES else () for w, n in sorted(named)}
        specs.outside |= tables
        if tables:
            reason = f"the project {project} defines {', '.join(name for _, name in tables)}"
            writes = tuple(name for names in tables.values() for name in names)
            fix = "name that project's folder too, with another -m"
            specs.gaps.append(Gap(project.at, reason, fix, (), writes, changes_rows=False))
    for document in by_kind["retrieval"]:
        reason, fix = "another tool builds the indexes of these profiles", "nothing needs to change"
        specs.gaps.append(Gap(document.at, reason, fix, changes_rows=False))


def _tables(given: Entries, made: Definitions, specs: Specs) -> Iterable[tuple[str, Word, str]]:
    """What a list of entities, marts and metrics names, and the tables that hold each."""
    marts = sorted(made.marts.values(), key=lambda mart: (not mart.is_declared, mart.cost))

    def homes(metric: str) -> list[str]:
        own = [mart.table for mart in marts if metric in mart.measures][:1]
        return own or [home for part in made.metrics[metric].parts for home in homes(part)]

    for what, name in ((what, name) for key, what in _KINDS.items() for name in given.get(key, ())):
        if name in (quality_mart.NAME, *quality_mart.RESERVED_METRICS):
            yield what, name, _TABLES["mart"].format(quality_mart.NAME)
        elif (what, name) in specs.outside:
            yield from ((what, name, table) for table in specs.outside[what, name])
        elif what == "metric" and name not in specs.unreachable:
            specs.find(what, name, specs.metrics)
            yield from ((what, name, table) for table in homes(name))
        elif what != "metric":
            specs.find(what, name, specs.entities if what == "entity" else specs.marts)
            yield what, name, _TABLES[what].format(name)


def mark_exports(given: Entries, made: Definitions, specs: Specs) -> None:
    facts: dict[str, list[str]] = {}
    for what, name, table in _tables(given, made, specs):
        facts.setdefault(table, []).append(f"the {what} {name}")
    label = f"exported by {given['name']}" if "name" in given else "exported"
    made.tables = [
        replace(table, facts=(*table.facts, (label, ", ".join(facts[table.name]))))
        if isinstance(table, Table) and table.name in facts
        else table
        for table in made.tables
    ]


def read_exposure(name: Word, given: Entries, made: Definitions, specs: Specs) -> Consumer:
    reads: list[Read] = []
    by_table: dict[str, Mart] = {mart.table: mart for mart in made.marts.values()}
    for what, own, table in _tables(given["depends_on"], made, specs):
        names = _columns(own, made) if what == "metric" and table in by_table else []
        names = [one for one in names if one in by_table[table].dimensions]
        reads += [Read(table, one, EdgeKind.AGGREGATION) for one in names]
        reads += [] if names else [Read(table, None, EdgeKind.IDENTITY)]
        if mart := specs.marts.get(table.removeprefix("gold.mart_")):
            require_evidence(given, mart, specs)
    return Consumer(
        "exposure",
        str(name),
        f"exposure.{name}",
        name.at,
        owner=given["owner"],
        url=masked_text(given.get("url", "")),
        facts=(("type", str(given["kind"])),),
        reads=tuple(dict.fromkeys(reads)),
        uses=tuple(f"metric:{own}" for own in given["depends_on"].get("metrics", ())),
    )


def _columns(name: str, made: Definitions) -> list[str]:
    metric = made.metrics[name]
    if metric.parts:
        return [one for part in metric.parts for one in _columns(part, made)]
    return list(metric.columns)


def add_consumers(consumers: Iterable[Consumer], definitions: Definitions) -> None:
    others = definitions.consumers

    def together(tables: Mapping[str, Table], diagnostics: Diagnostics) -> dict[str, Consumer]:
        own = (replace(c, reads=tuple(r for r in c.reads if r.table in tables)) for c in consumers)
        return others(tables, diagnostics) | {one.unique_id: one for one in own}

    definitions.consumers = together
