"""Creating and removing functions, types and extensions, touching only what we made."""

from collections.abc import Collection, Sequence
from dataclasses import replace

from lineage.compiler.dependencies import checksum
from lineage.compiler.dialects import Support
from lineage.model import fault, table_name
from lineage.runtime.bookkeeping.kept_access import KeptAccess
from lineage.runtime.bookkeeping.ledger import SCHEMA, Ledger

_MACROS = ("macro", "table macro")
_ROUTINES = ("function", "aggregate", *_MACROS)


class OwnFunctions:
    def __init__(self, ledger: Ledger, access: KeptAccess) -> None:
        self.ledger, self.engine, self._access = ledger, ledger.engine, access
        self._functions: set[str] | None = None
        self._routines = {e.name for e in ledger.objects.values() if e.kind in _ROUTINES}

    def provide(self, support: Support) -> None:
        """Create a function, type or extension, unless it is there as we want it."""
        key = support.kind, table_name(support.schema, support.name), support.drop
        entry = self.ledger.objects.get(key)
        is_there = self._is_there(*key[:2])
        if entry and entry.checksum == checksum(support.create) and is_there:
            return
        if support.kind in _ROUTINES and is_there and key[1] not in self._routines:
            raise fault(
                f"the function {key[1]} already exists in {self.engine.label}, "
                "and lineage did not create it",
                fix="rename or drop it yourself, or give the model's function another name",
            )
        self.engine.ensure_schema(support.schema)
        self.engine.apply(support.create)
        self._routines.add(key[1])
        self.ledger.enter(*key, checksum(support.create), removal=support.drop)

    def withdraw(self, wanted: Sequence[Support], in_use: Collection[str], *, unused: bool) -> None:
        """Drop the model's functions and types that have changed, and perhaps the `unused` ones.

        Those `in_use` by a table that stays, and our own helpers, are replaced in place instead.
        """
        named = {table_name(s.schema, s.name): s for s in wanted}
        current = {(table_name(s.schema, s.name), s.drop, checksum(s.create)) for s in wanted}
        for entry in self.ledger.newest_first(lambda e: e.kind in (*_ROUTINES, "type")):
            if (entry.name, entry.owner, entry.checksum) in current:
                continue
            successor = named.get(entry.name)
            if entry.name in in_use or entry.name.startswith((f"{SCHEMA}.", "hll_")):
                if successor and entry.kind in _MACROS:
                    self._outdate_tables()
            elif unused or successor:
                if successor and entry.kind in _ROUTINES:
                    self._access.take_from_function(successor.schema, successor.name)
                if self._is_there(entry.kind, entry.name):
                    self.engine.apply(entry.removal)
                self.ledger.remove(entry)

    def _outdate_tables(self) -> None:
        """A macro that we now write in another way may have given wrong values before."""
        for entry in list(self.ledger.tables.values()):
            if not entry.is_loaded:
                self.ledger.put(replace(entry, input_state=""))

    def _is_there(self, kind: str, name: str) -> bool:
        """As the run found it. Only routines are looked up."""
        if kind not in _ROUTINES:
            return True
        if self._functions is None:
            self._functions = self.engine.functions()
        return self.engine.key(name) in self._functions
