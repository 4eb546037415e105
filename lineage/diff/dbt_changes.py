"""Two versions of a dbt project, matched by `unique_id`, and the edits that no SQL shows."""

import json
import re
from collections.abc import Collection, Iterator
from dataclasses import replace
from functools import partial

from lineage.diff.change_list import Change, ChangeClass, Finding
from lineage.diff.dbt_environment import Environment, Pair
from lineage.diff.model_side import Matching
from lineage.graph.column_graph import Node
from lineage.model import UNKNOWN_COLUMNS, Project, Table, TableKind
from lineage.readers.dbt.jinja_branches import Piece, bare, pieces
from lineage.readers.dbt.node_state import NodeState, node_states

_ADDITIVE, _WIDENING, _, _RESTATING, _BREAKING = ChangeClass
_TESTS = ("test", "unit_test")
_LEAVES_ROWS = frozenset(
    {
        "access",
        "contract",
        "deprecation_date",
        "grants",
        "latest_version",
        "on_configuration_change",
    }
    | {"freshness", "loaded_at_field", "loaded_at_query", "maturity", "url"}
    | {"cluster_by", "dist", "sort", "sort_type", "labels", "query_tag", "snowflake_warehouse"}
)
"""Settings that leave every value as it is."""


class DbtComparison:
    def __init__(self, old: Project, new: Project) -> None:
        self._old, self._new = node_states(old), node_states(new)
        self._old_tables, self._tables = _by_unique_id(old), _by_unique_id(new)
        self._pairs = {key: (self._old[key], n) for key, n in self._new.items() if key in self._old}
        stored = [pair for pair in self._pairs.values() if pair[0].relation_name]
        built = (pair for pair in stored if pair[0].resource_type != "source")
        self._is_elsewhere = Environment(filter(_is_placed_alike, built)).differs
        self._environment = Environment(pair for pair in stored if not self._is_moved(*pair))
        self._kept = {
            table.name: key
            for key, table in self._tables.items()
            if key in self._old_tables and key in self._pairs
        }
        self.matching = self._match(new)

    def _match(self, new: Project) -> Matching:
        same_code = {name for name, key in self._kept.items() if self._has_same_code(key)}
        unknown = {name for name, key in self._kept.items() if self._is_unknown(key)}
        untouched: set[str] = set()
        for name, table in new.tables.items():
            is_same = name in same_code or (not table.dbt and table.kind is TableKind.EXTERNAL)
            inputs = (one for one in table.inputs if one != name)
            if is_same and not table.calls and untouched.issuperset(inputs):
                untouched.add(name)
        unedited = (name for name in untouched & same_code if self._has_same_settings(name))
        return Matching(
            {self._old_tables[key].name: name for name, key in self._kept.items()},
            self._environment.names,
            frozenset(same_code),
            frozenset((*unedited, *unknown)),
            {
                name: self._environment.translation(*self._pairs[key]).of_tree
                for name, key in self._kept.items()
            },
        )

    def _is_unknown(self, key: str) -> bool:
        """One side lacks its SQL, or the catalog that gives a source or a seed its columns."""
        kinds = self._old_tables[key].kind, self._tables[key].kind
        return TableKind.EXTERNAL in kinds or _lacks_sql(*self._pairs[key])

    def _has_same_code(self, key: str) -> bool:
        was, now = self._pairs[key]
        if now.resource_type == "source":
            before, after = _columns(self._old_tables[key]), _columns(self._tables[key])
            return not before or not after or before == after
        return not _edited_codes(was, now) and self._environment.compiles_alike(was, now)

    def _has_same_settings(self, name: str) -> bool:
        key = self._kept[name]
        return not self._settings(key) and _keys(self._old_tables[key]) == _keys(self._tables[key])

    def _is_moved(self, was: NodeState, now: NodeState) -> bool:
        if was.relation == now.relation:
            return False
        if now.resource_type == "source" and not self._is_elsewhere:
            return True
        return not _is_placed_alike((was, now))

    def _settings(self, key: str) -> dict[str, tuple[object, object]]:
        """The settings that differ, each with its old and its new value."""
        was, now = self._pairs[key]
        before, after = (side.settings(rendered=not self._is_elsewhere) for side in (was, now))
        return {
            name: (before.get(name), after.get(name))
            for name in before | after
            if before.get(name) != after.get(name)
            and not (self._is_elsewhere and _follows_target(name, was, now))
        }

    def modified(self) -> tuple[str, ...]:
        """The nodes that are new or edited, with or without an effect."""
        return tuple(
            key
            for key, now in self._new.items()
            if key not in self._old
            or self._old[key].whole != now.whole
            or self._old[key].edited_macros(now)
            or self._settings(key)
            or self._is_moved(*self._pairs[key])
            or (key not in self._tables and self._old[key].parents != now.parents)
        )

    def findings(self, compared: Collection[str | None]) -> Iterator[Finding]:
        """`compared` has the tables in which other comparisons have found a change."""
        for name, key in self._kept.items():
            yield from self._of_table(self._tables[key], *self._pairs[key], name in compared)
        for key, node in (self._old | self._new).items():
            is_table = key in self._tables or key in self._old_tables
            if not is_table and (found := self._of_other_node(key)):
                subject = f"{node.resource_type.replace('_', ' ')}:{node.name}"
                location = node.location if key in self._new else None
                yield Finding(Change(found[0], subject, found[1], None, location), consumer=key)

    def _of_table(
        self, table: Table, was: NodeState, now: NodeState, is_compared: bool
    ) -> Iterator[Finding]:
        change = partial(Change, entity=table.name, location=now.location)
        restated = partial(Finding, nodes=(Node(table.name, None),), backfill=None)
        if self._is_moved(was, now) and table.kind is not TableKind.EPHEMERAL:
            before, after = (".".join(filter(None, side.relation)) for side in (was, now))
            change_class = _RESTATING if now.resource_type == "source" else _BREAKING
            moved = change(change_class, f"table:{table.name}", "stored under another name")
            finding = restated(replace(moved, before=before, after=after))
            yield (
                finding if change_class is _RESTATING else replace(finding, backfill=(table.name,))
            )
        for name, (earlier, later) in self._settings(now.unique_id).items():
            if name == "materialized" and self._old_tables[now.unique_id].kind != table.kind:
                continue  # told as a change of its kind
            if name == "contract" and (breach := _breach(was, now)):
                broken = change(_BREAKING, f"config:{table.name}", breach)
                yield restated(broken, backfill=())
                continue
            edit = change(_RESTATING, f"config:{table.name}", f"{name} changed")
            edit = replace(edit, before=_shown(earlier), after=_shown(later))
            is_harmless = name in _LEAVES_ROWS
            yield Finding(replace(edit, change_class=_ADDITIVE)) if is_harmless else restated(edit)
        if detail := _unseen_edit(was, now, is_compared):
            yield restated(change(_RESTATING, f"rows:{table.name}", detail))

    def _of_other_node(self, key: str) -> tuple[ChangeClass, str] | None:
        was, now = self._old.get(key), self._new.get(key)
        node = now or self._old[key]
        kind, is_test = node.resource_type.replace("_", " "), node.resource_type in _TESTS
        if node.resource_type in ("analysis", "function"):
            return None  # the first builds nothing, and the second has a comparison of its own
        if not (was and now):
            if is_test and not self._pairs.keys() >= set(node.parents):
                return None  # it comes or goes with its table
            gone = _WIDENING if is_test else _RESTATING if kind == "operation" else _BREAKING
            return (_ADDITIVE, f"{kind} added") if now else (gone, f"{kind} dropped")
        edits = list(self._settings(key))
        edits += ["code"] * bool(_edited_codes(was, now))
        edits += ["inputs"] * (was.parents != now.parents)
        is_harmless = is_test or kind == "exposure"
        detail = f"{', '.join(edits)} changed"
        return (_ADDITIVE if is_harmless else _RESTATING, detail) if edits else None


def _by_unique_id(project: Project) -> dict[str, Table]:
    return {table.dbt.unique_id: table for table in project.tables.values() if table.dbt}


def _columns(source: Table) -> dict[str, object]:
    """Empty unless a catalog gave them."""
    is_known = source.kind is not TableKind.EXTERNAL and UNKNOWN_COLUMNS not in source.by_name
    return {column.name: column.type for column in source.columns if is_known}


def _keys(table: Table) -> tuple[object, ...]:
    required = {column.name for column in table.columns if column.not_null}
    return table.primary_key, sorted(key.columns for key in table.foreign_keys), required


def _breach(was: NodeState, now: NodeState) -> str:
    """How the new side breaks the old side's contract, beyond what its SQL shows."""
    before, after = was.contract, now.contract
    if before and not after:
        return "its contract is no longer enforced"
    retyped = (
        f"{name} from {old} to {after[name]}"
        for name, old in before.items()
        if after.get(name, old).partition("(")[0] != old.partition("(")[0]
    )
    return (names := ", ".join(retyped)) and f"its contract changes the type of {names}"


def _lacks_sql(*sides: NodeState) -> bool:
    return any(side.is_sql and side.code and not side.compiled for side in sides)


def _is_placed_alike(pair: Pair) -> bool:
    before, after = (side.placement for side in pair)
    return all(before[key] == after[key] or _follows_target(key, *pair) for key in after)


def _follows_target(setting: str, was: NodeState, now: NodeState) -> bool:
    """dbt records what `config()` gave in the model's own file, and not how that was written."""
    asks = re.search(r"\btarget\.|\benv_var\b", now.code)
    return bool(
        was.code == now.code and asks and re.search(rf"\b{re.escape(setting)}\s*=", now.code)
    )


def _shown(value: object) -> str:
    return "" if value is None else value if isinstance(value, str) else json.dumps(value)


def _edited_codes(was: NodeState, now: NodeState) -> list[tuple[list[Piece], list[Piece]]]:
    """Its own code and that of its macros, where they differ in more than layout."""
    macros = (key for key in was.edited_macros(now) if key in was.own_macros | now.own_macros)
    codes = [(was.code, now.code)]
    codes += [(was.invocation.macro(key), now.invocation.macro(key)) for key in macros]
    if not (was.is_sql and now.is_sql):
        return [([Piece("", one)], [Piece("", other)]) for one, other in codes if one != other]
    pairs = ((list(pieces(one)), list(pieces(other))) for one, other in codes if one != other)
    return [(before, after) for before, after in pairs if before != after]


def _unseen_edit(was: NodeState, now: NodeState, is_compared: bool) -> str:
    """An edit that comparing the compiled SQL cannot find."""
    if not (edits := _edited_codes(was, now)):
        return ""
    if now.resource_type == "seed":
        return "the seed's file changed" * (was.code != now.code)
    if not (was.is_sql and now.is_sql):
        return "its Python code changed" * (not is_compared)
    if _lacks_sql(was, now):
        return "its code changed, and one side has no compiled SQL"
    own = {piece for side in (was, now) for piece in pieces(side.code)}
    has_branches = any(piece.conditions for piece in own)
    compiled = bare(was.compiled), bare(now.compiled)
    for before, after in edits:
        for piece in set(before) ^ set(after):
            # A tag or a macro outside the branches may give what only a branch uses.
            may_be_left_out = piece.conditions or (
                has_branches and not (piece.is_sql and piece in own)
            )
            is_left_out = piece.is_sql and piece.text not in compiled[piece in after]
            if may_be_left_out and (is_left_out or not is_compared):
                return "a branch that dbt did not compile changed"
    return ""
