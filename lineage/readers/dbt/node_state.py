"""Each node of a manifest as its author wrote it, apart from where and when dbt compiled it.

Only `plan` needs this, so it is read from the manifest's text when it is asked for.
"""

import re
from collections.abc import Iterator, Mapping
from contextlib import suppress
from dataclasses import dataclass
from datetime import UTC, datetime
from functools import cached_property
from typing import Any, NamedTuple

import msgspec

from lineage.graph_search import reachable
from lineage.model import Location, Project

Json = dict[str, Any]

_GROUPS = (
    *("nodes", "sources", "functions", "unit_tests"),
    *("exposures", "metrics", "semantic_models", "saved_queries"),
)
_PROPERTIES = {
    "model": ("latest_version", "access", "deprecation_date", "contract"),
    "source": ("quoting", "freshness", "loaded_at_field", "loaded_at_query", "external"),
    "function": ("arguments", "returns"),
    "unit_test": ("model", "given", "expect", "overrides", "versions"),
    "exposure": ("type", "maturity", "url"),
    "metric": ("type", "type_params", "filter", "calculation_method", "expression", "filters"),
    "semantic_model": ("model", "defaults", "entities", "dimensions", "measures", "primary_entity"),
    "saved_query": ("query_params",),
}
_PROSE = frozenset(
    {"description", "docs", "fqn", "group", "label", "meta", "metadata", "owner", "persist_docs"}
    | {"enabled", "indexes", "tags"}
)
"""What changes nothing for those who query the warehouse."""
_PLACE = ("database", "schema", "alias", "target_database", "target_schema")
_SOURCE_PLACE = ("unrendered_database", "unrendered_schema", "identifier")
_NAMES_RELATIONS = re.compile(r"macro\.(?!dbt\.).*generate_(database|schema|alias)_name")
_OF_DBT = re.compile(r"macro\.dbt(_(?!utils|date|expectations)[a-z]+)?\.\w+__|macro\.dbt\.")
"""dbt's and its adapter's own, which change with their versions."""


class Relation(NamedTuple):
    database: str
    schema: str
    name: str


@dataclass(frozen=True)
class Invocation:
    """The run of dbt that wrote a manifest."""

    manifest: Json

    @property
    def id(self) -> str:
        return str(self._metadata.get("invocation_id") or "")

    @cached_property
    def times(self) -> tuple[datetime, datetime] | None:
        """Its start and its end."""
        keys = ("run_started_at", "invocation_started_at", "generated_at")
        written = [str(self._metadata[key]) for key in keys if self._metadata.get(key)]
        with suppress(ValueError):
            times = [datetime.fromisoformat(one).replace(tzinfo=UTC) for one in written]
            return min(times), max(times)
        return None

    @cached_property
    def macros(self) -> Json:
        return _part(self.manifest, "macros")

    def macro(self, key: str) -> str:
        """Its code, or nothing."""
        return str(_part(self.macros, key).get("macro_sql", ""))

    @cached_property
    def naming_macros(self) -> list[str]:
        named = sorted(filter(_NAMES_RELATIONS.fullmatch, self.macros))
        return ["".join(self.macro(key).split()) for key in named]

    @property
    def _metadata(self) -> Json:
        return _part(self.manifest, "metadata")


@dataclass(frozen=True, eq=False)
class NodeState:
    unique_id: str
    entry: Json
    invocation: Invocation

    @property
    def resource_type(self) -> str:
        return self.unique_id.partition(".")[0]

    @property
    def name(self) -> str:
        return self._text("name")

    @property
    def location(self) -> Location:
        return Location(self._text("original_file_path").replace("\\", "/"))

    @property
    def code(self) -> str:
        """For a seed, the checksum of its file."""
        if self.resource_type == "seed":
            return str(_part(self.entry, "checksum").get("checksum"))
        return self._text("raw_code", "raw_sql")

    @property
    def compiled(self) -> str:
        return self._text("compiled_code", "compiled_sql")

    @property
    def is_sql(self) -> bool:
        return self.resource_type != "seed" and self._text("language") in ("", "sql")

    @property
    def parents(self) -> list[str]:
        return sorted(_part(self.entry, "depends_on").get("nodes") or ())

    @cached_property
    def macros(self) -> Mapping[str, str]:
        """The code of all those that it calls, directly or not."""
        known = self.invocation.macros

        def called(entry: Json) -> Iterator[str]:
            return filter(known.__contains__, _part(entry, "depends_on").get("macros") or ())

        keys = reachable(called(self.entry), lambda key: called(known[key]))
        return {key: self.invocation.macro(key) for key in keys}

    @cached_property
    def own_macros(self) -> dict[str, str]:
        """Those of the project and its packages."""
        return {key: code for key, code in self.macros.items() if not _OF_DBT.match(key)}

    def edited_macros(self, other: "NodeState") -> list[str]:
        """Compiling a node finds more of its macros, so one side may list fewer than it has."""
        keys = self.macros.keys() | other.macros.keys()
        return sorted(
            key for key in keys if self.invocation.macro(key) != other.invocation.macro(key)
        )

    @property
    def relation(self) -> Relation:
        name = self._text("identifier", "alias", "name")
        return Relation(self._text("database"), self._text("schema"), name)

    @property
    def relation_name(self) -> str:
        """As compiled SQL spells it."""
        return self._text("relation_name")

    @property
    def placement(self) -> Json:
        """What its author wrote to decide its relation."""
        if self.resource_type == "source":
            return {key: self.entry.get(key) for key in _SOURCE_PLACE}
        written = {key: self._written.get(key) for key in _PLACE}
        return written | {"macros": self.invocation.naming_macros}

    @property
    def contract(self) -> dict[str, str]:
        """The types of its columns, if they are enforced."""
        is_enforced = _part(self.entry, "contract").get("enforced")
        columns = _part(self.entry, "columns") if is_enforced else {}
        return {name: str(_part(columns, name).get("data_type")).lower() for name in columns}

    def settings(self, *, rendered: bool) -> Json:
        """Its config and properties. A config that is not `rendered` may still hold Jinja."""
        config = _part(self.entry, "config") if rendered else {}
        found = {key: config.get(key, value) for key, value in self._written.items()}
        properties = _PROPERTIES.get(self.resource_type, ())
        found |= {key: self.entry.get(key) for key in properties}
        return dict(_without_prose({k: v for k, v in found.items() if k not in _PLACE}))

    @property
    def whole(self) -> tuple[object, ...]:
        """All that its author wrote, but for its settings and macros."""
        columns = _part(self.entry, "columns")
        described = {name: column.get("description") for name, column in columns.items()}
        prose = [(self.entry.get(key), self._written.get(key)) for key in sorted(_PROSE)]
        parts = [self.entry.get(key) for key in ("entities", "dimensions", "measures")]
        return self.code, described, prose, parts

    @property
    def _written(self) -> Json:
        return _part(self.entry, "unrendered_config")

    def _text(self, *keys: str) -> str:
        return next((str(self.entry[key]) for key in keys if self.entry.get(key)), "")


def node_states(project: Project) -> dict[str, NodeState]:
    """By `unique_id`, of all the project's manifests."""
    states: dict[str, NodeState] = {}
    for text in (text for name, text in project.texts.items() if name.lower().endswith(".json")):
        with suppress(msgspec.DecodeError):  # reading the project has reported it
            invocation = Invocation(msgspec.json.decode(text, type=Json))
            for group in _GROUPS:
                entries = _part(invocation.manifest, group).items()
                states |= {
                    k: NodeState(k, e, invocation) for k, e in entries if isinstance(e, dict)
                }
    return states


def _part(entry: Json, key: str) -> Json:
    found = entry.get(key)
    return found if isinstance(found, dict) else {}


def _without_prose(value: Any) -> Any:
    """And without what is not set, since each version of dbt adds such keys."""
    if isinstance(value, list):
        return list(map(_without_prose, value))
    if not isinstance(value, dict):
        return value
    kept = ((key, _without_prose(one)) for key, one in value.items() if key not in _PROSE)
    return {key: one for key, one in kept if one not in (None, "", [], {})}
