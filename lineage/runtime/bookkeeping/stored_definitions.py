"""Whether a table is defined as it was when it was built, by its stored fingerprint.

Two notes beside the fingerprint tell an edit of the model from an upgrade of lineage or sqlglot.
"""

from collections.abc import Iterator
from dataclasses import replace
from functools import cached_property
from importlib.metadata import distributions

import sqlglot
from sqlglot import exp

from lineage.compiler.dependencies import VERSION, Stored, stored_fingerprint
from lineage.compiler.merged_rows import merge_audits
from lineage.model import Project, Table
from lineage.runtime.bookkeeping import format_1
from lineage.runtime.bookkeeping.ledger import Ledger, TableEntry
from lineage.sql.fingerprints import checksum, combine, spelling_of

_MODEL_TEXT = "model text"
"""For a loaded table with formulas: the versions that read the model, and the model's text."""
_SPELLING = "spelling"
"""For a query or a function: all else that decides our SQL for it, and how the model spells it."""


class StoredDefinitions:
    def __init__(self, project: Project, ledger: Ledger) -> None:
        self._project, self._ledger = project, ledger
        self._fingerprints: dict[Table, Stored] = {}

    def is_unchanged(self, table: Table) -> bool:
        """Whether the table was built, and means what it meant then."""
        return self._as_built(table) is not None

    def has_new_layout(self, table: Table) -> bool:
        """Whether it must be created again, though it is unchanged. See `Stored.layout`."""
        stored = self._stored(table)
        return stored is not None and stored.layout != self._fingerprint(table).layout

    def is_respelt(self, table: Table) -> bool:
        """For an unchanged table: whether new aliases or the like explain why our SQL is new."""
        return self._has_new_spelling(table.name, *self._spelling(table))

    def is_function_respelt(self, name: str) -> bool:
        """The same, for a function that an unchanged table calls."""
        return self._has_new_spelling(f"{name}()", *self._function_spelling(name))

    def store(self, table: Table, entry: TableEntry) -> None:
        """Write the entry of a new or unchanged table, with its fingerprint of today's version."""
        fingerprint = self._fingerprint(self._as_built(table) or table)
        self._ledger.raise_format()
        self._ledger.put(replace(entry, definition=str(fingerprint)))
        if table.loading and (table.audits or _formulas(table)):
            self._ledger.set_note(_MODEL_TEXT, table.name, f"{self._versions} {self._model_text}")
        elif table.query and not table.journal_of:
            self._ledger.set_note(_SPELLING, table.name, " ".join(self._spelling(table)))

    def store_function(self, name: str) -> None:
        if any(function.name == name for function in self._project.functions):
            self._ledger.set_note(_SPELLING, f"{name}()", " ".join(self._function_spelling(name)))

    def _as_built(self, table: Table) -> Table | None:
        return next(filter(self._matches, self._with_dropped_keys(table)), None)

    def _with_dropped_keys(self, table: Table) -> Iterator[Table]:
        """Itself, and then as it was before DROP CONSTRAINT, which needs no new load."""
        yield table
        if table.keys_before_drops:
            primary_key, keys = table.keys_before_drops
            known = {name: one.primary_key for name, one in self._project.tables.items()}
            keys = tuple(
                replace(key, referenced=key.referenced or known.get(key.table, ())) for key in keys
            )
            yield replace(table, primary_key=primary_key, foreign_keys=keys)

    def _matches(self, table: Table) -> bool:
        entry = self._ledger.tables.get(table.name)
        if entry and format_1.wrote(entry):
            return entry.definition == format_1.fingerprint(table, self._project)
        if not (stored := self._stored(table)):
            return False
        now = self._fingerprint(table)
        return stored.declared == now.declared and (
            stored.computed == now.computed or self._is_only_parsed_differently(table)
        )

    def _is_only_parsed_differently(self, table: Table) -> bool:
        """A loaded table's files may be gone, so an upgrade must not count as a change to it."""
        versions, _, text = self._ledger.note(_MODEL_TEXT, table.name).partition(" ")
        return bool(table.loading) and text == self._model_text and versions != self._versions

    def _stored(self, table: Table) -> Stored | None:
        entry = self._ledger.tables.get(table.name)
        number, *digests = entry.definition.split(":") if entry else [""]
        return Stored(*digests) if number == str(VERSION) else None

    def _fingerprint(self, table: Table) -> Stored:
        if table not in self._fingerprints:
            self._fingerprints[table] = stored_fingerprint(table, self._project)
        return self._fingerprints[table]

    def _has_new_spelling(self, name: str, context: str, spelling: str) -> bool:
        noted_context, _, noted_spelling = self._ledger.note(_SPELLING, name).partition(" ")
        return noted_context == context and noted_spelling != spelling

    def _spelling(self, table: Table) -> tuple[str, str]:
        rules = (rule.condition for _, own in table.cast_rules for rule in own)
        audits = (audit.name for audit in merge_audits(table, self._project))
        context = combine(self._context, spelling_of(*rules), *audits)
        return context.digest.hex(), spelling_of(table.query, *_formulas(table)).digest.hex()

    def _function_spelling(self, name: str) -> tuple[str, str]:
        texts = (one.definition for one in self._project.functions if one.name == name)
        return self._context, checksum(*texts)

    @cached_property
    def _context(self) -> str:
        types = self._project.types.items()
        return checksum(self._versions, sorted((n, str(t), t.labels) for n, t in types))

    @cached_property
    def _versions(self) -> str:
        ours = [installed.version for installed in distributions(name="medallion-lineage")]
        return ",".join((*ours[:1], sqlglot.__version__))  # type: ignore[attr-defined]

    @cached_property
    def _model_text(self) -> str:
        return checksum(*sorted(self._project.texts.values()))


def _formulas(table: Table) -> list[exp.Expr]:
    return [tree for c in table.columns for tree in (c.generated, c.default) if tree]
