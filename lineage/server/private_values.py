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
from lineage.graph.column_graph import Node, edges_into, edges_out_of
from lineage.graph_search import reachable
from lineage.model import EdgeKind, fault
from lineage.model.quality import RAW
from lineage.tracer.results import Values

_PERSONAL = ("pii", "phi")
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

    def is_masked(self, table: str, column: str) -> bool:
        return Node(table, column) in self._masked

    def may_hold_redacted(self, table: str, column: str) -> bool:
        return column == RAW and table in self._redacted

    def shown(self, table: str, column: str, text: str | None) -> object:
        """For JSON: the text, null, or `{"masked": HANDLE}`. Even a NULL is masked."""
        if text and self.may_hold_redacted(table, column):
            text = _without(self._redacted[table], text)
        return self.masked(text) if self.is_masked(table, column) else text

    def masked(self, text: str | None) -> dict[str, str]:
        return {"masked": self.vault.keep(text)}

    def without_quoted(self, message: str) -> str:
        """An engine quotes the value at which it failed, and does not say whose it is."""
        is_private = self._masked or self._redacted
        return re.sub(r"""(?s)(?<!\w)['"].*['"]""", '"…"', message) if is_private else message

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
        """Where a tag flows to; and what it was made from, or its story would give it away."""
        graph, tables = self._facts.graph, self._facts.project.tables
        tags = {
            node: [tag for tag in found if tag.flows and tag.name.casefold() in _PERSONAL]
            for node, found in self._facts.tags.items()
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

        return {*reachable([*tagged, *reachable(reachable(origins, sources), copies)], struct)}


def _without(redacted: Collection[str], raw: str) -> str:
    members = json.loads(raw)
    kept = {name: value for name, value in members.items() if name.lower() not in redacted}
    return raw if kept == members else json.dumps(kept, ensure_ascii=False)
