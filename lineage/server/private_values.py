"""What a page may not show: redacted values never, and personal ones only when clicked."""

import hmac
import json
import re
import secrets
from collections.abc import Collection, Iterable, Iterator
from functools import cached_property
from threading import Lock
from typing import Any

from lineage.dictionary.page_context import ProjectFacts
from lineage.graph.column_graph import Node, build_graph, edges_into, edges_out_of
from lineage.graph.tags import flowing_tags
from lineage.graph_search import reachable
from lineage.model import EdgeKind, fault
from lineage.model.quality import RAW
from lineage.tracer.results import Values
from lineage.tracer.step_names import StepNames

_PERSONAL = ("pii", "phi")
_VALUE_IN_MESSAGE = re.compile(r"""(?s)(?<!\w)(?:['"].*['"]|\d[\w.:-]*)""")
_LONGEST_NAME = 1500
"""Of a row's values in an address."""
_MOST_KEPT = 64 << 20
"""The characters of all the values that wait for a click."""


class Vault:
    """Keeps values in memory under handles that tell nothing of them. The oldest are forgotten."""

    def __init__(self) -> None:
        self._key, self._lock, self._size = secrets.token_bytes(), Lock(), 0
        self._texts: dict[str, str] = {}

    def keep(self, value: object) -> str:
        """Equal values get different handles, or one click would give away the others."""
        text, handle = json.dumps(value), secrets.token_hex(12)
        return self._store(handle, text)

    def name(self, value: object) -> str:
        """The same handle each time, for an address."""
        text = json.dumps(value)
        return self._store(hmac.digest(self._key, text.encode(), "sha256")[:12].hex(), text)

    def _store(self, handle: str, text: str) -> str:
        with self._lock:
            self._size += 0 if self._texts.pop(handle, None) else len(text) + 200
            self._texts[handle] = text
            while self._size > _MOST_KEPT and len(self._texts) > 1:
                self._size -= len(self._texts.pop(next(iter(self._texts)))) + 200
        return handle

    def open(self, handle: str) -> Any:
        if (text := self._texts.get(handle)) is None:
            message = "this address holds no private values, and the server has forgotten them"
            raise fault(message, fix="reload the page, and choose the value again")
        return json.loads(text)


class Privacy:
    """All values and all names of rows pass through here on their way to the browser."""

    def __init__(self, facts: ProjectFacts, vault: Vault) -> None:
        self._facts, self.vault = facts, vault
        # A story also passes through the tables that a selection leaves without a page.
        self._graph = build_graph(facts.to_query) if facts.project.whole else facts.graph

    def is_masked(self, table: str, column: str) -> bool:
        """A temporary table has no tags, and may hold a copy of any column that has."""
        is_known = table in self._graph.project.tables
        return Node(table, column) in self._masked if is_known else bool(self._masked)

    def may_hold_redacted(self, table: str, column: str) -> bool:
        return column == RAW and table in self._redacted

    def without_redacted(self, table: str, column: str, text: str | None) -> str | None:
        if not (text and self.may_hold_redacted(table, column)):
            return text
        members, redacted = json.loads(text), self._redacted[table]
        kept = {name: value for name, value in members.items() if name.lower() not in redacted}
        return text if kept == members else json.dumps(kept, ensure_ascii=False)

    def shown(self, table: str, column: str, text: str | None) -> object:
        """For JSON: the text, null, or `{"masked": HANDLE}`. Even a NULL is masked."""
        text = self.without_redacted(table, column, text)
        return self.masked(text) if self.is_masked(table, column) else text

    def masked(self, text: str | None) -> dict[str, str]:
        return {"masked": self.vault.keep(text)}

    def without_values(self, message: str) -> str:
        """An engine names the text or number at which it failed, and does not say whose it is."""
        return _VALUE_IN_MESSAGE.sub("…", message) if self._masked or self._redacted else message

    def row_name(self, table: str, values: Values) -> str:
        """For an address: the identifying values as JSON, or a handle if they may not be there."""
        text = json.dumps(values, ensure_ascii=False, separators=(",", ":"))
        tests = self.is_masked, self.may_hold_redacted
        is_private = any(test(table, column) for test in tests for column in values)
        return self.vault.name(values) if is_private or len(text) > _LONGEST_NAME else text

    def row_values(self, name: str) -> Values:
        """The reverse of `row_name`. Raises LineageError."""
        try:
            values = json.loads(name) if name.startswith("{") else self.vault.open(name)
            if values and all(one is None or isinstance(one, str) for one in values.values()):
                return dict(values)
        except (ValueError, AttributeError):
            pass
        raise fault("this address names no row", fix="choose the row again")

    @cached_property
    def _redacted(self) -> dict[str, Collection[str]]:
        """By journal. Until the next run, it still holds what was redacted since the last."""
        rules = (table.ruleset for table in self._facts.to_query.tables.values())
        journals = (one.rejects for one in rules if one and one.rejects)
        return {one.journal: one.redacted for one in journals if one.redacted}

    @cached_property
    def _masked(self) -> set[Node]:
        """The columns that a tag flows to, and their sources, which a story would show."""
        graph, tables = self._graph, self._graph.project.tables
        tags = {
            node: [tag for tag in found if tag.flows and tag.name.casefold() in _PERSONAL]
            for node, found in flowing_tags(graph).items()
        }
        tagged = [node for node, found in tags.items() if found and node.column]
        origins = [n for n in tagged if any(tag.origin.table == n.table for tag in tags[n])]

        def sources(node: Node) -> Iterator[Node]:
            return (edge.source for edge in edges_into(graph, node) if edge.kind.flows)

        def copies(node: Node) -> Iterator[Node]:
            for edge in edges_out_of(graph, node):
                is_journaled = edge.kind.flows and tables[edge.target.table].journal_of
                if edge.kind is EdgeKind.IDENTITY or is_journaled:
                    yield edge.target

        def struct(node: Node) -> Iterable[Node]:
            column = tables[node.table].by_name.get(node.column or "")
            return [Node(node.table, column.field_of)] if column and column.field_of else ()

        masked = {*reachable([*tagged, *reachable(reachable(origins, sources), copies)], struct)}
        return masked | {*self._overwritten(masked)} if masked else masked

    def _overwritten(self, masked: set[Node]) -> Iterator[Node]:
        """The columns in which a script had such a value for a while. A story shows that too."""
        project = self._facts.to_query.as_run
        names = StepNames(project)
        for step in project.script_steps:
            for column in project.tables[step].by_name:
                if not masked.isdisjoint(names.origins([(step, column)])):
                    yield Node(names.of(step), column)
