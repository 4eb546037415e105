"""Carrying owners, grants and policies over from what a run drops to what takes its place."""

import json
from collections.abc import Collection

from lineage.db import EngineError
from lineage.db.postgres_access import (
    Access,
    Policy,
    as_access,
    policies_using,
    read_access,
    restore_access,
)
from lineage.model import Project, fault, table_name
from lineage.runtime.bookkeeping.ledger import Ledger

_KIND = "access"
"""Of the entries in which an incremental run leaves what is still to be given back."""

_Key = tuple[str, str, bool]
"""The schema, the name, and whether it is a function's."""


class KeptAccess:
    def __init__(self, ledger: Ledger, project: Project) -> None:
        self._ledger, self._engine, self._project = ledger, ledger.engine, project
        self._policies: list[Policy] = []
        self._owed: dict[_Key, list[Access]] = {
            tuple(json.loads(entry.name)): [as_access(one) for one in json.loads(entry.removal)]
            for entry in ledger.objects.values()
            if entry.kind == _KIND
        }

    def keeps(self, table: str) -> bool:
        return self._engine.has_roles and table in self._project.tables

    def take_from_table(self, name: str) -> None:
        """Call it before the table or view is dropped."""
        if self.keeps(name):
            table = self._project.tables[name]
            self._take((table.schema or "public", table.relation, False))

    def take_from_function(self, schema: str | None, name: str) -> None:
        """Call it before any function of this name is dropped."""
        if self._engine.has_roles:
            self._take((schema or "public", name, True))

    def _take(self, key: _Key) -> None:
        found = self._read(key)
        self._owed.setdefault(key, found)
        for access in found:
            for policy in policies_using(self._engine, access):
                if table_name(policy.schema, policy.table) in self._ledger.tables:
                    self._engine.apply(policy.drop)
                    self._policies.append(policy)

    @property
    def may_refuse(self) -> bool:
        """Whether `give_back` may yet stop the run, so that nothing must be committed before."""
        owed = (access for overloads in self._owed.values() for access in overloads)
        return bool(self._policies) or any(a.row_security or a.options for a in owed)

    def give_back(self, *, is_last: bool) -> None:
        """To all that is there again. The bookkeeping keeps the rest. Raises LineageError."""
        for key, before in list(self._owed.items()):
            found = self._read(key)
            for now in found:
                if earlier := _predecessor(now, before, found):
                    self._restore(key[0], earlier, now)
            if found and (is_last or not key[2]):  # more overloads may come
                del self._owed[key]
        while self._policies:
            self._create(self._policies.pop())
        owed = {json.dumps(key): json.dumps(before) for key, before in self._owed.items()}
        for entry in self._ledger.newest_first(lambda e: e.kind == _KIND):
            if owed.pop(entry.name, None) is None:
                self._ledger.remove(entry)
        for name, before_text in owed.items():
            self._ledger.enter(_KIND, name, "", "", removal=before_text)

    def _read(self, key: _Key) -> list[Access]:
        return read_access(self._engine, *key[:2], is_routine=key[2])

    def _restore(self, schema: str, before: Access, now: Access) -> None:
        if before.kind != now.kind and (guard := _guard(before)):
            raise fault(
                f"{now.name} has {guard}, which a {now.kind.lower()} cannot keep",
                fix="undo the change of its kind; or turn that off yourself, and run again",
            )
        try:
            restore_access(self._engine, schema, before, now)
        except EngineError as error:
            message = f"{now.name} cannot keep its owner, grants and options: {error.message}"
            raise fault(message, fix=error.fix or "change that yourself, and run again") from None

    def _create(self, policy: Policy) -> None:
        try:
            self._engine.apply(policy.create)
        except EngineError as error:
            name = table_name(policy.schema, policy.table)
            table = self._project.tables.get(name)
            raise fault(
                f"the policy {policy.name} on {name} cannot be kept: {error.message}",
                table.location if table else None,
                "undo the change to the model; or alter or drop the policy, and run again",
            ) from None


def _predecessor(now: Access, before: list[Access], found: Collection[Access]) -> Access | None:
    """A function whose parameters have changed follows an overload that is gone."""
    names = {access.name for access in found}
    same = (access for access in before if access.name == now.name)
    return next(same, None) or next((a for a in before if a.name not in names), None)


def _guard(access: Access) -> str:
    """What hides rows from some roles, and only this kind of relation can have."""
    if access.row_security:
        return "row-level security"
    settings = dict(option.lower().split("=", 1) for option in access.options)
    is_off = settings.get("security_invoker", "'off'").startswith(("'of", "'f", "'n", "'0"))
    return "" if is_off else "security_invoker"
